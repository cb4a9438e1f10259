//! Surveys. An answer only adds to counts, so nothing ties it to who gave it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Time, UserName};

use crate::Raw;

/// TARA's, each with the word that a spreadsheet may have for it.
pub const USUAL_QUESTIONS: [(&str, &str); 7] = [
    ("Cluster performance", "performance"),
    ("Cluster stability", "stability"),
    ("Cluster capacity", "capacity"),
    ("Usage satisfaction", "usage"),
    ("Support response time", "response time"),
    ("Support troubleshooting", "troubleshooting"),
    ("Service satisfaction", "service"),
];

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Survey {
    pub name: String,
    /// A report has the surveys that were opened in its period.
    pub opened: Time,
    pub closes: Time,
    pub questions: Vec<Question>,
    /// Those who were asked in some other way, and whose answers are imported.
    pub asked_elsewhere: u64,
    pub answers: u64,
    /// In alphabetical order, which says nothing of when each came.
    pub comments: Vec<String>,
    /// The digests of what has been imported.
    pub imports: Vec<String>,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// How many gave each score, from 1 to 5.
    pub counts: [u64; 5],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SurveyView {
    pub name: String,
    pub opened: Time,
    pub closes: Time,
    pub open: bool,
    pub questions: Vec<String>,
    /// Whether the caller is invited, and has yet to answer.
    pub may_answer: bool,
    /// Only for staff and reviewers.
    pub results: Option<Results>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Results {
    pub invited: u64,
    pub answers: u64,
    /// Null if it is not known how many were asked.
    pub response_percent: Option<f64>,
    /// The mean of the questions' means. Means and spreads are rounded to two decimals.
    pub overall: Option<f64>,
    pub questions: Vec<Scores>,
    pub comments: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scores {
    pub question: String,
    /// How many gave each score, from 1 to 5.
    pub counts: [u64; 5],
    pub mean: Option<f64>,
    /// The sample's standard deviation.
    pub spread: Option<f64>,
}

/// The surveys that the caller is invited to or, for staff, all; newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetSurveys {
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditSurvey {
    pub name: String,
    pub edit: SurveyEdit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum SurveyEdit {
    /// With no questions it has the usual ones, and with nobody named it invites every member of
    /// an open project. By default it closes in 30 days.
    Open {
        questions: Vec<String>,
        invite: Vec<UserName>,
        closes: Option<Time>,
    },
    Invite {
        users: Vec<UserName>,
    },
    Close,
    /// Adds a spreadsheet's answers, a row each. If there is no such survey, this makes a closed
    /// one with the usual questions, held at `held`.
    Import {
        file: Raw,
        asked: Option<u64>,
        held: Option<Time>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SurveyEdited {
    pub survey: SurveyView,
    /// What in a file had no effect.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnswerSurvey {
    pub name: String,
    /// One for each question, from 1 to 5, or `None` to pass.
    pub scores: Vec<Option<u8>>,
    pub comment: String,
}

impl Question {
    fn weighed(&self, value: impl Fn(f64) -> f64) -> f64 {
        (1..)
            .zip(self.counts)
            .map(|(score, count)| value(f64::from(score)) * count as f64)
            .sum()
    }

    fn mean(&self) -> Option<f64> {
        let count = self.weighed(|_| 1.0);
        (count > 0.0).then(|| self.weighed(|score| score) / count)
    }

    fn spread(&self) -> Option<f64> {
        let (mean, count) = (self.mean()?, self.weighed(|_| 1.0));
        (count > 1.0).then(|| (self.weighed(|score| (score - mean).powi(2)) / (count - 1.0)).sqrt())
    }
}

impl Survey {
    /// `invited` counts those who were asked here.
    pub fn results(&self, invited: u64) -> Results {
        let round = |value: f64| (value * 100.0).round() / 100.0;
        let means: Vec<_> = self.questions.iter().filter_map(Question::mean).collect();
        let invited = invited.saturating_add(self.asked_elsewhere);
        let scores = |question: &Question| Scores {
            question: question.text.clone(),
            counts: question.counts,
            mean: question.mean().map(round),
            spread: question.spread().map(round),
        };
        Results {
            invited,
            answers: self.answers,
            response_percent: (invited >= self.answers.max(1))
                .then(|| round(100.0 * self.answers as f64 / invited as f64)),
            overall: (!means.is_empty())
                .then(|| round(means.iter().sum::<f64>() / means.len() as f64)),
            questions: self.questions.iter().map(scores).collect(),
            comments: self.comments.clone(),
        }
    }
}
