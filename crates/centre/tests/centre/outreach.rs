//! Surveys and courses.

use engine::Ending;
use protocol::*;
use site::{Seconds, Su};

use crate::notices::{self, subjects};
use crate::rig::*;

fn survey(rig: &mut Rig, edit: SurveyEdit) -> Result<Results, Refusal> {
    let edited = rig.call(
        "root",
        EditSurvey {
            name: "s".to_owned(),
            edit,
        },
    )?;
    Ok(edited.survey.results.unwrap())
}

fn import(file: &str, asked: Option<u64>) -> SurveyEdit {
    SurveyEdit::Import {
        file: file.into(),
        asked,
        held: None,
    }
}

fn report(rig: &mut Rig) -> Report {
    let (since, until) = (
        rig.now - Seconds(30 * Seconds::DAY.0),
        rig.now + Seconds::DAY,
    );
    rig.call("root", GetReport { since, until }).unwrap()
}

#[test]
fn taras_question_means_give_its_overall_mean() {
    // Of 25 people, this many gave 5 to each question, and the rest 4.
    let fives = [21, 7, 1, 12, 18, 18, 18];
    let rows = (0..25).map(|person| {
        fives
            .map(|many| if person < many { "5" } else { "4" })
            .join(",")
    });
    let headings = "Performance,Stability,Capacity,Usage satisfaction,q5,6. Support troubleshooting,service satisfaction (1-5)";
    let file = [headings.to_owned()]
        .into_iter()
        .chain(rows)
        .collect::<Vec<_>>()
        .join("\n");
    let mut rig = Rig::tara(1);
    let results = survey(&mut rig, import(&file, Some(100))).unwrap();
    let means: Vec<_> = results
        .questions
        .iter()
        .map(|one| one.mean.unwrap())
        .collect();
    assert_eq!(means, [4.84, 4.28, 4.04, 4.48, 4.72, 4.72, 4.72]);
    assert_eq!(
        (
            results.overall,
            results.response_percent,
            results.questions[2].spread
        ),
        (Some(4.54), Some(25.0), Some(0.2))
    );
    assert_eq!(
        survey(&mut rig, import(&file.replace(',', ";"), None))
            .unwrap_err()
            .kind,
        RefusalKind::Conflict
    );
    assert_eq!(report(&mut rig).surveys[0].results, Some(results));
}

#[test]
fn each_invited_user_answers_once_and_leaves_no_name() {
    let mut rig = Rig::tara(1);
    rig.project("q", &["ann", "bob"], 1);
    survey(
        &mut rig,
        SurveyEdit::Open {
            questions: vec!["Speed".to_owned(), "Help".to_owned()],
            invite: Vec::new(),
            closes: None,
        },
    )
    .unwrap();
    let mut answer = |who, scores: &[Option<u8>]| {
        let answer = AnswerSurvey {
            name: "s".to_owned(),
            scores: scores.to_vec(),
            comment: "Fine".to_owned(),
        };
        rig.call(who, answer).map_err(|refusal| refusal.kind)
    };
    for scores in [
        &[Some(6), None][..],
        &[Some(0), None],
        &[None, None],
        &[Some(1)],
    ] {
        assert_eq!(answer("ann", scores), Err(RefusalKind::Invalid));
    }
    let given = [Some(2), None];
    assert_eq!(
        [
            answer("ann", &given),
            answer("ann", &given),
            answer("cho", &given)
        ],
        [Ok(()), Err(RefusalKind::Conflict), Err(RefusalKind::Denied)]
    );
    assert_eq!(
        rig.call("ann", GetSurveys::default()).unwrap()[0].results,
        None
    );
    assert!(
        rig.call("root", GetChanges::default())
            .unwrap()
            .items
            .iter()
            .all(|line| line.user.as_str() == "root")
    );
    assert!(!format!("{:?}", rig.centre.store().survey("s").unwrap()).contains("ann"));

    let faults = survey(&mut rig, import("speed\n7\n4.5", None))
        .unwrap_err()
        .cause;
    assert!(
        ["no column is headed \"Help\"", "line 2", "line 3"]
            .iter()
            .all(|fault| faults.contains(fault)),
        "{faults}"
    );
    let results = survey(&mut rig, SurveyEdit::Close).unwrap();
    assert_eq!(
        (results.answers, results.response_percent, results.overall),
        (1, Some(50.0), Some(2.0))
    );
    assert!(!rig.call("bob", GetSurveys::default()).unwrap()[0].may_answer);
    assert_eq!(
        report(&mut rig).surveys[0]
            .results
            .as_ref()
            .unwrap()
            .comments,
        [""; 0]
    );
}

/// Two hours, from two days on, for two people, with two nodes.
fn plan(rig: &Rig) -> AddCourse {
    let starts = rig.now + Seconds(2 * Seconds::DAY.0);
    let (ends, teachers) = (starts + Seconds(7200), vec![person("tea").name]);
    let (place, about, title) = (String::new(), String::new(), "First steps".to_owned());
    AddCourse {
        name: "first".parse().unwrap(),
        title,
        level: CourseLevel::Entry,
        starts,
        ends,
        capacity: 2,
        place,
        about,
        teachers,
        su: Su::whole(5000),
        nodes: 2,
        partition: None,
    }
}

fn course(rig: &mut Rig, who: &str, edit: CourseEdit) -> CourseView {
    rig.call(
        who,
        EditCourse {
            name: "first".to_owned(),
            edit,
        },
    )
    .unwrap()
}

fn project(rig: &mut Rig) -> ProjectView {
    rig.call("root", GetProjects::named("first"))
        .unwrap()
        .remove(0)
}

fn reservations(rig: &mut Rig) -> usize {
    rig.call("root", GetCluster).unwrap().reservations.len()
}

#[test]
fn a_course_fills_runs_and_ends_by_itself() {
    let mut rig = Rig::tara(1);
    rig.call("root", plan(&rig)).unwrap();
    let joined = ["ann", "bob", "cho"].map(|who| {
        course(&mut rig, who, CourseEdit::Join { user: None })
            .enrolment
            .unwrap()
    });
    assert_eq!(
        joined,
        [Enrolment::Enrolled, Enrolment::Enrolled, Enrolment::Waiting]
    );
    assert_eq!(
        course(&mut rig, "bob", CourseEdit::Leave { user: None }).seats,
        None
    );
    let members: Vec<_> = project(&mut rig)
        .members
        .into_iter()
        .map(|member| member.user.to_string())
        .collect();
    assert_eq!(members, ["ann", "cho", "tea"]);

    let mut exercise = job("compute", 1, 10);
    exercise.details.ask.reservation = Some("first".parse().unwrap());
    let exercise = rig.submit("cho", exercise);
    assert_eq!(rig.view(exercise).state, State::Pending);
    let mut rig = rig.restart();
    rig.wait(2 * Seconds::DAY.0);
    rig.wait(60);
    rig.end(exercise, Ending::Exited(0), None);
    course(
        &mut rig,
        "tea",
        CourseEdit::Attend {
            users: vec![person("cho").name, person("dee").name],
            attended: true,
        },
    );
    let late = rig.submit("dee", job("compute", 1, 3000));

    rig.wait(2 * Seconds::DAY.0);
    assert_eq!(
        (reservations(&mut rig), project(&mut rig).stage),
        (0, Stage::Expired)
    );
    rig.end(late, Ending::Exited(0), None);
    assert_eq!(
        (project(&mut rig).stage, rig.balance("first").remaining_su),
        (Stage::Closed, Su::ZERO)
    );
    assert_eq!(
        report(&mut rig).training[1],
        Training {
            level: CourseLevel::Entry,
            courses: 1,
            places: 2,
            enrolled: 2,
            attended: 2
        }
    );
    rig.audit();
}

#[test]
fn a_refused_or_cancelled_course_leaves_nothing_open() {
    let mut rig = Rig::tara(1_000_000_000);
    rig.submit("ann", job("memory", 192, 5 * 24 * 60));
    let all = AddCourse {
        nodes: 8,
        partition: Some("memory".to_owned()),
        ..plan(&rig)
    };
    assert_eq!(
        rig.call("root", all).unwrap_err().kind,
        RefusalKind::Reservation
    );
    assert!(rig.call("root", GetProjects::named("first")).is_err());
    rig.call(
        "root",
        AddCourse {
            nodes: 1,
            ..plan(&rig)
        },
    )
    .unwrap();
    assert_eq!(reservations(&mut rig), 1);
    course(&mut rig, "tea", CourseEdit::Cancel);
    assert_eq!(
        (reservations(&mut rig), project(&mut rig).stage),
        (0, Stage::Closed)
    );
    rig.audit();
}

#[test]
fn the_report_counts_the_tickets_of_its_period() {
    let rig = &mut notices::centre(1);
    crate::helpdesk::take(rig, "ann", "Subject: Help", "It broke.");
    assert_eq!(report(rig).tickets.opened, 1);
    rig.wait(31 * Seconds::DAY.0);
    assert_eq!(report(rig).tickets.opened, 0);
}

#[test]
fn invitations_places_and_cancellations_are_mailed_once() {
    let rig = &mut notices::centre(1);
    let open = SurveyEdit::Open {
        questions: Vec::new(),
        invite: Vec::new(),
        closes: None,
    };
    survey(rig, open).unwrap();
    survey(
        rig,
        SurveyEdit::Invite {
            users: vec![person("ann").name],
        },
    )
    .unwrap();
    assert_eq!(subjects(rig), ["ann: tara: how are we doing?"]);

    rig.call(
        "root",
        AddCourse {
            capacity: 1,
            ..plan(rig)
        },
    )
    .unwrap();
    for who in ["ann", "bob", "dee"] {
        course(rig, who, CourseEdit::Join { user: None });
    }
    subjects(rig);
    course(rig, "ann", CourseEdit::Leave { user: None });
    assert_eq!(
        subjects(rig),
        ["bob: tara: you have a place on First steps"]
    );
    course(rig, "tea", CourseEdit::Cancel);
    let mut told = subjects(rig);
    told.retain(|subject| subject.contains("First steps"));
    assert_eq!(
        told,
        ["bob", "dee"].map(|who| format!("{who}: tara: First steps is cancelled"))
    );
}
