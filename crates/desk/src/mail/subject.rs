//! What is read out of a subject or a text: a ticket's token, and the jobs that it names.

use crate::{Ticket, TicketId};

const LONGEST_SUBJECT: usize = 200;
const MOST_JOBS: usize = 3;
/// How many bytes from its word a job's id has ended.
const REACH: usize = 80;

/// What may stand before a job's id, and what may stand between the two.
const JOB_WORDS: [&str; 4] = ["job", "slurm-", "งาน", "จ๊อบ"];
const FILLERS: [&str; 9] = [
    "number",
    "ids",
    "id",
    "no.",
    "is",
    "was",
    "s",
    "หมายเลข",
    "เลขที่",
];

/// `[#12-3f9a01bc]`, or `[#12]` as someone might type it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub ticket: TicketId,
    pub key: Option<&'a str>,
}

impl Token<'_> {
    pub fn in_subject(subject: &str) -> Option<Token<'_>> {
        subject.split("[#").skip(1).find_map(|rest| {
            let (token, _) = rest.split_once(']')?;
            let (number, key) = token
                .split_once('-')
                .map_or((token, None), |(number, key)| (number, Some(key)));
            Some(Token {
                ticket: number.parse().ok()?,
                key,
            })
        })
    }
}

impl Ticket {
    /// The subject of mail about it.
    pub fn mail_subject(&self) -> String {
        format!("[#{}-{}] {}", self.id, self.key, self.subject)
    }
}

/// Text that is safe as a header's value.
pub fn one_line(text: &str) -> String {
    let words = text
        .split(|c: char| c.is_control() || c.is_whitespace())
        .filter(|word| !word.is_empty());
    words
        .collect::<Vec<_>>()
        .join(" ")
        .chars()
        .take(LONGEST_SUBJECT)
        .collect()
}

/// The first few ids in the likes of "job 12", "JobID=12_3" and "slurm-12.out".
pub fn jobs_named(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let mut places: Vec<_> = JOB_WORDS
        .iter()
        .flat_map(|word| text.match_indices(word))
        .collect();
    places.sort();
    let mut jobs = Vec::new();
    for (at, word) in places {
        let mut rest = &text[at + word.len()..text.floor_char_boundary(at + REACH)];
        while let Some(shorter) = (rest
            .strip_prefix([' ', '\n', '#', ':', '=', '_', '-', '(', '\u{a0}']))
        .or_else(|| FILLERS.iter().find_map(|filler| rest.strip_prefix(filler)))
        {
            rest = shorter;
        }
        let end = rest
            .find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(rest.len());
        let id = rest[..end].trim_end_matches('_').to_owned();
        if id
            .splitn(2, '_')
            .all(|number| number.parse::<u32>().is_ok())
            && !jobs.contains(&id)
        {
            jobs.push(id);
        }
        if jobs.len() == MOST_JOBS {
            break;
        }
    }
    jobs
}
