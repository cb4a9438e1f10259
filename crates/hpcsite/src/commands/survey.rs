//! `survey`: asking users how the centre is doing.

use std::io::{self, Write};
use std::path::PathBuf;

use jiff::tz::TimeZone;
use protocol::{AnswerSurvey, EditSurvey, GetSurveys, SurveyEdit, SurveyView};
use site::text::printable;
use site::{ParseError, UserName};

use super::Global;
use super::project::read_sheet;
use super::wallet::{end_of, start_of};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Open a survey, and invite people to it
    #[command(aliases = ["add", "new"])]
    Open {
        /// The survey's name
        name: String,
        /// A question, scored from 1 to 5; repeat it [default: seven on the cluster and its support]
        #[arg(long, value_name = "TEXT")]
        question: Vec<String>,
        /// Whom to ask [default: every member of an open project]
        #[arg(long, value_name = "USER", value_delimiter = ',')]
        invite: Vec<UserName>,
        /// Its last day [default: in 30 days]
        #[arg(long, value_name = "DATE")]
        closes: Option<String>,
    },
    /// Invite more people
    Invite {
        /// The survey's name
        name: String,
        /// Their user names, with spaces or commas between
        #[arg(required = true, value_delimiter = ',')]
        users: Vec<UserName>,
    },
    /// Answer a survey, once and anonymously
    Answer {
        /// The survey's name
        name: String,
        /// From 1 to 5 for each question in order, or - to pass it
        #[arg(required = true, value_delimiter = ',', value_parser = score)]
        scores: Vec<Score>,
        /// Anything more that you would like to say
        #[arg(
            long,
            default_value = "",
            hide_default_value = true,
            value_name = "TEXT"
        )]
        comment: String,
    },
    /// Add answers from a spreadsheet's CSV, making the survey if need be
    Import {
        /// The survey's name
        name: String,
        /// A row for each person, and columns headed by the questions or q1, q2 and so on
        file: PathBuf,
        /// How many people were asked, for the response rate
        #[arg(long, alias = "invited", value_name = "N")]
        asked: Option<u64>,
        /// When it was held, which decides the report that it is in [default: today]
        #[arg(long, value_name = "DATE")]
        held: Option<String>,
    },
    /// Take no more answers
    Close {
        /// The survey's name
        name: String,
    },
    /// List the surveys that you can see
    List,
    /// Show a survey's questions or, to staff, its results
    #[command(alias = "results")]
    Show {
        /// The survey's name
        name: String,
    },
}

#[derive(Clone)]
pub struct Score(Option<u8>);

fn score(text: &str) -> Result<Score, ParseError> {
    match text.parse() {
        Ok(score @ 1..=5) => Ok(Score(Some(score))),
        _ if text == "-" => Ok(Score(None)),
        _ => Err(ParseError::about(
            text,
            "is not a score",
            "give 1 to 5, or - to pass",
        )),
    }
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    let show = |survey: &SurveyView| {
        output::report(global.json, survey, |out, survey| {
            write_survey(out, survey, &zone)
        })
    };
    let (name, edit, file) = match command {
        Command::List => {
            return output::report(
                global.json,
                &client.call(GetSurveys::default())?,
                |out, all| write_list(out, all, &zone),
            );
        }
        Command::Show { name } => {
            return show(&client.call(GetSurveys { name: Some(name) })?.swap_remove(0));
        }
        Command::Answer {
            name,
            scores,
            comment,
        } => {
            client.call(AnswerSurvey {
                name,
                scores: scores.into_iter().map(|Score(score)| score).collect(),
                comment,
            })?;
            return output::report(
                global.json,
                &serde_json::json!({ "answered": true }),
                |out, _| writeln!(out, "Thank you. Your answer is counted, without your name."),
            );
        }
        Command::Open {
            name,
            question,
            invite,
            closes,
        } => (
            name,
            SurveyEdit::Open {
                questions: question,
                invite,
                closes: end_of(closes, &zone)?,
            },
            None,
        ),
        Command::Invite { name, users } => (name, SurveyEdit::Invite { users }, None),
        Command::Close { name } => (name, SurveyEdit::Close, None),
        Command::Import {
            name,
            file,
            asked,
            held,
        } => (
            name,
            SurveyEdit::Import {
                file: read_sheet(&file)?,
                asked,
                held: start_of(held, &zone)?,
            },
            Some(file),
        ),
    };
    let place = file
        .map(|file| format!("{}: ", file.display()))
        .unwrap_or_default();
    let edited = client
        .call(EditSurvey { name, edit })
        .map_err(|failure| Failure {
            cause: place + &failure.cause,
            ..failure
        })?;
    edited.notes.iter().for_each(output::warn);
    show(&edited.survey)
}

fn state(survey: &SurveyView, zone: &TimeZone) -> String {
    match survey.open {
        true => format!("open until {}", survey.closes.last_day(zone)),
        false => "closed".to_owned(),
    }
}

fn write_list(out: &mut dyn Write, surveys: &[SurveyView], zone: &TimeZone) -> io::Result<()> {
    if surveys.is_empty() {
        output::note("There are none. Staff open one with `hpcsite survey open NAME`.");
    }
    let rows = surveys.iter().map(|survey| {
        let own = survey
            .may_answer
            .then(|| "You have yet to answer.".to_owned());
        [
            survey.name.clone(),
            survey.opened.day(zone),
            state(survey, zone),
            survey
                .results
                .as_ref()
                .map(report::survey_in_words)
                .or(own)
                .unwrap_or_default(),
        ]
    });
    output::table(out, ["Survey", "Opened", "State", "Answers"], rows)
}

fn write_survey(out: &mut dyn Write, survey: &SurveyView, zone: &TimeZone) -> io::Result<()> {
    writeln!(out, "Survey {} is {}.", survey.name, state(survey, zone))?;
    if survey.may_answer {
        output::note(format_args!(
            "Answer with a score from 1 (poor) to 5 (excellent) for each: hpcsite survey answer {} SCORE...",
            survey.name
        ));
    }
    let Some(results) = &survey.results else {
        return (1..)
            .zip(&survey.questions)
            .try_for_each(|(number, text)| writeln!(out, "  {number}. {}", printable(text)));
    };
    writeln!(out, "{}\n", report::survey_in_words(results))?;
    let figure = |value: Option<f64>| value.map_or("-".to_owned(), |value| format!("{value:.2}"));
    let rows = results.questions.iter().map(|one| {
        [
            one.question.clone(),
            one.counts.iter().sum::<u64>().to_string(),
            figure(one.mean),
            figure(one.spread),
        ]
    });
    output::table(out, ["Question", ">Answers", ">Mean", ">Spread"], rows)?;
    results
        .comments
        .iter()
        .try_for_each(|comment| writeln!(out, "\n> {}", printable(comment)))
}
