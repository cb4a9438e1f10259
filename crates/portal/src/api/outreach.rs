//! Surveys and courses.

use protocol::Scope::{Admin, Money, Projects, Read};
use protocol::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Time, UserName};

use super::{Endpoint, Nothing, Paged, endpoint, paging};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewSurvey {
    name: String,
    /// By default the usual seven.
    #[serde(default)]
    questions: Vec<String>,
    /// By default every member of an open project.
    #[serde(default)]
    invite: Vec<UserName>,
    /// By default in 30 days.
    closes: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Invitation {
    users: Vec<UserName>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ballot {
    /// From 1 to 5 for each question in order, or null to pass it.
    scores: Vec<Option<u8>>,
    #[serde(default)]
    comment: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ballots {
    csv: String,
    /// How many people were asked.
    asked: Option<u64>,
    held: Option<Time>,
}

#[derive(Serialize, JsonSchema)]
struct Counted {
    survey: SurveyView,
    /// What in the file had no effect.
    notes: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Attendance {
    users: Vec<UserName>,
    attended: bool,
}

#[derive(Serialize, JsonSchema)]
struct Calendar {
    ics: String,
}

fn only<T>(mut found: Vec<T>) -> Outcome<T> {
    found
        .pop()
        .ok_or_else(|| Problem::missing("there is no such thing", "check the address"))
}

fn survey(visit: &Visit, edit: SurveyEdit) -> Outcome<SurveyEdited> {
    visit.call(EditSurvey {
        name: visit.part("survey").to_owned(),
        edit,
    })
}

fn course(visit: &Visit) -> Outcome<CourseView> {
    only(visit.call(GetCourses {
        name: Some(visit.part("course").to_owned()),
    })?)
}

fn edit(visit: &Visit, edit: CourseEdit) -> EditCourse {
    EditCourse {
        name: visit.part("course").to_owned(),
        edit,
    }
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint(
            "GET /surveys",
            Read,
            "The surveys that you can see, newest first",
            |visit, Paged { after, limit }| {
                Ok(paging(after, limit).of(visit.call(GetSurveys::default())?))
            },
        ),
        endpoint(
            "POST /surveys",
            Admin,
            "Open a survey",
            |visit,
             NewSurvey {
                 name,
                 questions,
                 invite,
                 closes,
             }| {
                Ok(visit
                    .call(EditSurvey {
                        name,
                        edit: SurveyEdit::Open {
                            questions,
                            invite,
                            closes,
                        },
                    })?
                    .survey)
            },
        ),
        endpoint(
            "GET /surveys/{survey}",
            Read,
            "A survey and, for staff, its results",
            |visit, Nothing {}| {
                only(visit.call(GetSurveys {
                    name: Some(visit.part("survey").to_owned()),
                })?)
            },
        ),
        endpoint(
            "POST /surveys/{survey}/invitations",
            Admin,
            "Invite more people",
            |visit, Invitation { users }| Ok(survey(visit, SurveyEdit::Invite { users })?.survey),
        ),
        endpoint(
            "POST /surveys/{survey}/answers",
            Projects,
            "Answer, once and anonymously",
            |visit, Ballot { scores, comment }| {
                visit
                    .call(AnswerSurvey {
                        name: visit.part("survey").to_owned(),
                        scores,
                        comment,
                    })
                    .map(Nothing::from)
            },
        ),
        endpoint(
            "POST /surveys/{survey}/imports",
            Admin,
            "Add a spreadsheet's answers",
            |visit, Ballots { csv, asked, held }| {
                survey(
                    visit,
                    SurveyEdit::Import {
                        file: csv.into(),
                        asked,
                        held,
                    },
                )
                .map(|SurveyEdited { survey, notes }| Counted { survey, notes })
            },
        )
        .large(),
        endpoint(
            "POST /surveys/{survey}/close",
            Admin,
            "Take no more answers",
            |visit, Nothing {}| Ok(survey(visit, SurveyEdit::Close)?.survey),
        ),
        endpoint(
            "GET /courses",
            Read,
            "The courses, those to come first",
            |visit, Paged { after, limit }| {
                Ok(paging(after, limit).of(visit.call(GetCourses::default())?))
            },
        ),
        endpoint(
            "POST /courses",
            Money,
            "Announce a course, with its project and reservation",
            |visit, plan: AddCourse| visit.pay(plan),
        ),
        endpoint(
            "GET /courses/{course}",
            Read,
            "A course",
            |visit, Nothing {}| course(visit),
        ),
        endpoint(
            "GET /courses/{course}/calendar",
            Read,
            "A course as an iCalendar file",
            |visit, Nothing {}| {
                Ok(Calendar {
                    ics: report::calendar(&course(visit)?, &visit.site.name, Time::now()),
                })
            },
        ),
        endpoint(
            "PUT /courses/{course}/seats/{user}",
            Projects,
            "Sign up, or join the waiting list",
            |visit, Nothing {}| {
                visit.call(edit(
                    visit,
                    CourseEdit::Join {
                        user: Some(visit.parsed("user")?),
                    },
                ))
            },
        ),
        endpoint(
            "DELETE /courses/{course}/seats/{user}",
            Projects,
            "Give up a place",
            |visit, Nothing {}| {
                visit.call(edit(
                    visit,
                    CourseEdit::Leave {
                        user: Some(visit.parsed("user")?),
                    },
                ))
            },
        ),
        endpoint(
            "POST /courses/{course}/attendance",
            Projects,
            "Record who came",
            |visit, Attendance { users, attended }| {
                visit.call(edit(visit, CourseEdit::Attend { users, attended }))
            },
        ),
        endpoint(
            "POST /courses/{course}/cancel",
            Money,
            "Cancel a course, and close its project",
            |visit, Nothing {}| visit.pay(edit(visit, CourseEdit::Cancel)),
        ),
    ]
}
