//! Reading answers out of a spreadsheet: a row for each person, and a column for each question.

use protocol::{Survey, USUAL_QUESTIONS};
use site::ParseError;
use site::sheet::{self, Sheet};
use site::text::quoted;

pub struct Answer {
    pub scores: Vec<Option<u8>>,
    pub comment: String,
}

/// Such as `4`, `4.0`, `4/5` or `4 - Good`.
fn score(cell: &str) -> Result<Option<u8>, ()> {
    let number = cell
        .split([' ', '/', '(', '=', ':'])
        .next()
        .unwrap_or_default();
    let (whole, decimals) = number.split_once(['.', ',']).unwrap_or((number, ""));
    match whole.parse() {
        Ok(score @ 1..=5) if decimals.chars().all(|digit| digit == '0') => Ok(Some(score)),
        _ if ["n/a", "na"].contains(&cell.to_lowercase().as_str()) => Ok(None),
        _ => Err(()),
    }
}

/// The answers, and what in the file has no effect.
pub fn read(file: &[u8], survey: &Survey) -> Result<(Vec<Answer>, Vec<String>), ParseError> {
    let names = (1..).zip(&survey.questions).map(|(number, question)| {
        let text = &question.text;
        let usual = USUAL_QUESTIONS
            .iter()
            .find(|(usual, _)| usual == text)
            .map(|(_, word)| (*word).to_owned());
        [
            text.clone(),
            format!("q{number}"),
            format!("{number}. {text}"),
            format!("q{number}. {text}"),
        ]
        .into_iter()
        .chain(usual)
        .collect()
    });
    let names: Vec<Vec<String>> = names
        .chain([vec!["comment".to_owned(), "comments".to_owned()]])
        .collect();
    let names: Vec<Vec<&str>> = names
        .iter()
        .map(|names| names.iter().map(String::as_str).collect())
        .collect();
    let sheet = Sheet::read(file, &names.iter().map(Vec::as_slice).collect::<Vec<_>>())?;

    let questions = || {
        survey
            .questions
            .iter()
            .map(|question| quoted(&question.text))
            .enumerate()
    };
    let missing = questions().filter(|&(column, _)| !sheet.has(column));
    let mut faults: Vec<_> = missing
        .map(|(column, text)| format!("no column is headed {text} or q{}", column + 1))
        .collect();
    let mut answers = Vec::new();
    for row in &sheet.rows {
        let scores = questions().map(|(column, text)| {
            let cell = sheet.cell(row, column)?;
            let fault = |()| {
                faults.push(format!(
                    "line {}, {text}: {} is not a score; give 1 to 5, or leave it blank",
                    row.line,
                    quoted(cell)
                ))
            };
            score(cell).map_err(fault).ok()?
        });
        let answer = Answer {
            scores: scores.collect(),
            comment: sheet
                .cell(row, survey.questions.len())
                .unwrap_or_default()
                .to_owned(),
        };
        answers.extend(Some(answer).filter(|answer| {
            answer.scores.iter().any(Option::is_some) || !answer.comment.is_empty()
        }));
    }
    sheet::faults(faults)?;
    match answers.is_empty() {
        true => Err(ParseError::new(
            "the file has headings and no answers",
            "add a row for each person",
        )),
        false => Ok((answers, sheet.notes())),
    }
}
