//! What goes into the outbox, and how long it stays.

use engine::Ending;
use protocol::MailEvent::*;
use protocol::*;
use site::{Seconds, Su, Time};
use store::Outgoing;

use crate::rig::{Rig, job};

pub fn site() -> String {
    let tara =
        site::example("tara")
            .unwrap()
            .replacen("[site]", "[site]\nsupport = ['bob', 'cho']", 1);
    tara + include_str!("desk.toml")
}

/// It is Saturday evening, and `ann` is in `p`.
pub fn centre(grant: i64) -> Rig {
    let mut rig = Rig::new(&site());
    rig.project("p", &["ann"], grant);
    assert_eq!(subjects(&mut rig), ["ann: tara: you are now in project p"]);
    rig
}

/// Empties the outbox of what is due, as a server that takes everything would.
pub fn sent(rig: &mut Rig) -> Vec<Outgoing> {
    let store = rig.centre.store();
    let due = store.due_mail(rig.now).unwrap();
    due.iter()
        .for_each(|queued| store.delete_mail(queued.id).unwrap());
    rig.turn();
    due.into_iter().map(|queued| queued.mail).collect()
}

pub fn subjects(rig: &mut Rig) -> Vec<String> {
    sent(rig)
        .iter()
        .map(|mail| format!("{}: {}", mail.to.parts().0, mail.subject))
        .collect()
}

fn mailing(events: &[MailEvent]) -> Submission {
    let mut submission = job("compute", 1, 100);
    submission.details.mail.events = events.to_vec();
    submission
}

#[test]
fn a_job_mails_what_was_asked_for_and_no_reminder_outlives_it() {
    let mut rig = centre(1_000_000);
    let id = rig.submit("ann", mailing(&[Begin, Fail, TimeUsed(50), TimeUsed(90)]));
    assert_eq!(subjects(&mut rig), ["ann: Job 1 (job) has started"]);
    rig.wait(3000);
    assert_eq!(
        subjects(&mut rig),
        ["ann: Job 1 (job) has used 50% of its time limit"]
    );
    rig.end(id, Ending::Exited(3), None);
    let quiet = rig.submit("ann", mailing(&[Fail, TimeLimit]));
    rig.end(quiet, Ending::Exited(0), None);
    rig.wait(9000);
    assert_eq!(
        subjects(&mut rig),
        ["ann: Job 1 (job) failed, with exit status 3"]
    );

    let warnings = Rig::tara(1_000_000)
        .call("ann", mailing(&[End]))
        .unwrap()
        .warnings;
    assert_eq!(
        warnings,
        ["--mail-type has no effect: this centre sends no mail"]
    );
}

#[test]
fn an_array_mails_once_unless_each_task_is_asked_for() {
    for (events, count) in [(&[Begin, End][..], 2), (&[Begin, End, ArrayTasks], 6)] {
        let (mut rig, mut array) = (centre(1_000_000), mailing(events));
        array.array = Some(ArrayAsk {
            tasks: "1-3".parse().unwrap(),
            throttle: None,
        });
        array.details.mail.to = vec!["cho".to_owned()];
        rig.submit("ann", array);
        for view in rig.call("root", GetQueue::default()).unwrap() {
            let outcome = crate::rig::outcome(rig.now, rig.now, Ending::Exited(0), None);
            let run = engine::RunId {
                job: view.job.id.0,
                attempt: 0,
            };
            rig.centre
                .hear(&engine::Event::Ended(run, outcome), rig.now)
                .unwrap();
        }
        let subjects = subjects(&mut rig);
        assert_eq!(subjects.len(), count, "{subjects:?}");
        assert!(
            subjects
                .iter()
                .all(|subject| subject.starts_with("c.lee: Job 1"))
        );
    }
}

#[test]
fn a_low_wallet_is_told_once_until_it_has_been_filled() {
    let mut rig = centre(1000);
    let move_money = |rig: &mut Rig, movement| {
        rig.call(
            "root",
            MoveMoney {
                movement,
                reason: String::new(),
            },
        )
        .unwrap();
        rig.wait(60);
    };
    let take = |su| Movement::Revoke {
        project: "p".to_owned(),
        amount: Su::whole(su),
    };
    move_money(&mut rig, take(1000));
    assert_eq!(
        subjects(&mut rig),
        ["ann: tara: project p has no SU to spend"]
    );
    rig = rig.restart();
    rig.wait(60);
    assert_eq!(sent(&mut rig), []);
    move_money(
        &mut rig,
        Movement::Grant {
            project: "p".to_owned(),
            amount: Su::whole(5),
            period: ledger::Period::ALWAYS,
        },
    );
    move_money(&mut rig, take(5));
    assert_eq!(
        subjects(&mut rig),
        [
            "ann: tara: project p has been granted 5 SU",
            "ann: tara: project p has no SU to spend"
        ]
    );
}

#[test]
fn a_proposal_goes_to_its_reviewers_and_the_decision_to_its_applicant() {
    let mut rig = centre(1000);
    let ask = Propose {
        kind: ProposalKind::Project,
        project: "q".parse().unwrap(),
        description: String::new(),
        field: String::new(),
        institution: String::new(),
        members: Vec::new(),
        case: "More.".to_owned(),
        su: Su::whole(5),
        storage_bytes: Default::default(),
        ends: None,
    };
    let proposal = rig.call("ann", ask).unwrap().id;
    rig.call(
        "root",
        Decide {
            proposal,
            verdict: Verdict::Decline,
            note: "No room.".to_owned(),
        },
    )
    .unwrap();
    let mails = sent(&mut rig);
    assert_eq!(
        mails
            .iter()
            .map(|mail| mail.to.as_str())
            .collect::<Vec<_>>(),
        ["root@example.org", "ann@example.org"]
    );
    assert!(mails[1].text.contains("No room."));
}

#[test]
fn a_mail_is_tried_ever_less_often_and_given_up_after_five_days() {
    let mut rig = centre(1000);
    rig.centre
        .notify(&"ann".parse().unwrap(), "Lost", "", rig.now)
        .unwrap();
    rig = rig.restart();
    assert_eq!(sent(&mut rig), [], "it was not committed");
    rig.centre
        .notify(&"ann".parse().unwrap(), "Hello", "", rig.now)
        .unwrap();
    let (written, mut tries) = (rig.now, Vec::new());
    while let Some(next) = rig.centre.store().next_mail_due().unwrap() {
        let queued = rig.centre.store().due_mail(next).unwrap().remove(0);
        rig.centre
            .put_off_mail(&queued, "busy", false, next)
            .unwrap();
        tries.push(next);
    }
    let pauses: Vec<_> = tries
        .windows(2)
        .map(|pair| pair[1].since(pair[0]).0)
        .collect();
    assert_eq!(
        (&pauses[..3], pauses.last()),
        (&[10, 20, 40][..], Some(&3600))
    );
    assert_eq!(
        tries
            .last()
            .map(|last: &Time| last.since(written).0 / Seconds::DAY.0),
        Some(5)
    );
    assert_eq!(rig.call("bob", GetMail).unwrap().failed, 1);
    assert_eq!(rig.call("bob", RetryMail).unwrap(), 1);
    assert_eq!(subjects(&mut rig), ["ann: Hello"]);
}
