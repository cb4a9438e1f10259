//! Surveys: answering them and, for staff, opening them and reading their results.

use askama::Template;
use protocol::{AnswerSurvey, EditSurvey, GetSurveys, Me, SurveyEdit, SurveyView};
use site::Time;

use super::shown::Clipped;
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

/// `hpcsite survey show` has them all.
const MOST_COMMENTS: usize = 100;

#[derive(Template)]
#[template(path = "surveys.html")]
struct List<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    surveys: Vec<SurveyView>,
}

#[derive(Template)]
#[template(path = "survey.html")]
struct One<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    survey: SurveyView,
}

impl One<'_> {
    fn was_chosen(&self, question: &usize, score: &u8) -> bool {
        self.v.form.text(&format!("q{question}")) == score.to_string()
    }
}

fn survey(v: &Visit) -> Outcome<SurveyView> {
    let found = v
        .call(GetSurveys {
            name: Some(v.part("survey").to_owned()),
        })?
        .pop();
    found.ok_or_else(|| Problem::missing("there is no such survey", "check the address"))
}

fn edit(v: &Visit, name: &str, edit: SurveyEdit, done: &str) -> Outcome {
    let edited = v.call(EditSurvey {
        name: name.to_owned(),
        edit,
    })?;
    let notes: String = edited
        .notes
        .iter()
        .take(5)
        .map(|note| format!(" The {note}."))
        .collect();
    v.done(
        &format!("/surveys/{}", edited.survey.name),
        &format!("{done}{notes}"),
    )
}

pub fn list(v: &Visit) -> Outcome {
    v.page(
        "Surveys",
        &List {
            v,
            me: v.me()?,
            surveys: v.call(GetSurveys::default())?,
        },
    )
}

pub fn page(v: &Visit) -> Outcome {
    let survey = survey(v)?;
    v.page(
        &format!("Survey {}", survey.name),
        &One {
            v,
            me: v.me()?,
            survey,
        },
    )
}

pub fn open(v: &Visit) -> Outcome {
    let questions = v
        .form
        .text("questions")
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let closes = v
        .form
        .read("closes", |day| Time::parse_end(day, v.zone()))?;
    let open = SurveyEdit::Open {
        questions: questions.map(str::to_owned).collect(),
        invite: v.form.list("invite")?,
        closes,
    };
    edit(
        v,
        v.form.text("name"),
        open,
        "The survey is open, and its people are invited.",
    )
}

pub fn import(v: &Visit) -> Outcome {
    let file = v
        .form
        .file
        .clone()
        .ok_or_else(|| Problem::invalid("there is nothing to import", "choose a CSV file"))?;
    let held = v.form.read("held", |day| Time::parse(day, v.zone()))?;
    edit(
        v,
        v.form.text("into"),
        SurveyEdit::Import {
            file: file.into(),
            asked: v.form.number("asked")?,
            held,
        },
        "The answers are counted.",
    )
}

pub fn close(v: &Visit) -> Outcome {
    edit(
        v,
        v.part("survey"),
        SurveyEdit::Close,
        "The survey is closed.",
    )
}

pub fn answer(v: &Visit) -> Outcome {
    let survey = survey(v)?;
    let scores =
        (1..=survey.questions.len()).map(|question| v.form.number(&format!("q{question}")));
    v.call(AnswerSurvey {
        name: survey.name,
        scores: scores.collect::<Outcome<_>>()?,
        comment: v.form.text("comment").to_owned(),
    })?;
    v.done("/", "Thank you. Your answer is counted, without your name.")
}
