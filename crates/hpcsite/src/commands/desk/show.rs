//! Tickets as a terminal shows them.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::words::counted;
use protocol::{
    Column, GetBoard, GetTicket, ListTickets, Paging, Ticket, TicketEntry, TicketEntryKind,
    TicketFigures, TicketId, TicketSheet,
};
use site::text::printable;
use site::{Time, UserName};

use crate::client::Client;
use crate::commands::Global;
use crate::failure::Outcome;
use crate::output::{self, paragraph};

/// What a list shows unless it is told otherwise.
const SCREENFUL: u32 = 50;

#[derive(clap::Args)]
pub struct List {
    /// Words that must all be in the ticket, in any language
    words: Vec<String>,
    /// issue, pending, progress, resolved, waiting, escalated or closed
    #[arg(long)]
    column: Option<Column>,
    /// Only this expert's tickets
    #[arg(long, value_name = "USER")]
    expert: Option<UserName>,
    /// Only those that have missed a target
    #[arg(long)]
    overdue: bool,
    /// How many, from the newest [default: 50, or all as JSON]
    #[arg(long, short = 'n', value_name = "N")]
    lines: Option<u32>,
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

pub fn indented(text: &str) -> String {
    let text = paragraph(&text.replace('\t', "    "));
    let lines = text
        .lines()
        .map(|line| format!("    {line}").trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}

fn due(ticket: &Ticket, zone: &TimeZone) -> String {
    let mark = if ticket.is_overdue(Time::now()) {
        " (overdue)"
    } else {
        ""
    };
    or_dash(
        ticket
            .due
            .map(|due| format!("{:.16}{mark}", due.show(zone))),
    )
}

fn table(out: &mut dyn Write, tickets: &[Ticket], zone: &TimeZone) -> io::Result<()> {
    let row = |ticket: &Ticket| {
        [
            ticket.id.to_string(),
            ticket
                .merged_into
                .map_or(ticket.column.word().to_owned(), |into| format!("in {into}")),
            or_dash(ticket.level),
            or_dash(ticket.expert.as_ref()),
            due(ticket, zone),
            ticket.requester.to_string(),
            ticket.subject.chars().take(70).collect(),
        ]
    };
    output::table(
        out,
        [
            ">Ticket", "Column", "Level", "Expert", "Due", "From", "Subject",
        ],
        tickets.iter().map(row),
    )
}

pub fn list(global: &Global, list: List) -> Outcome {
    let mut client = Client::connect()?;
    let most = list
        .lines
        .unwrap_or(if global.json { u32::MAX } else { SCREENFUL });
    // The shell has taken the quotes off a phrase.
    let terms = list
        .words
        .iter()
        .map(|word| match word.contains(' ') && list.words.len() > 1 {
            true => format!("\"{word}\""),
            false => word.clone(),
        });
    let search = terms.collect::<Vec<_>>().join(" ");
    let tickets = client.pages(most as usize, |paging| ListTickets {
        search: search.clone(),
        column: list.column,
        expert: list.expert.clone(),
        overdue: list.overdue,
        own: false,
        paging: Paging {
            limit: paging.limit.min(most),
            ..paging
        },
    })?;
    if list.lines.is_none() && tickets.len() == most as usize {
        output::note(format_args!("These are the newest {most}; -n shows more."));
    }
    let zone = client.zone()?;
    output::report(global.json, &tickets, |out, tickets| {
        table(out, tickets, &zone)
    })
}

pub fn board(global: &Global, expert: Option<UserName>) -> Outcome {
    let mut client = Client::connect()?;
    let (board, zone) = (client.call(GetBoard { expert })?, client.zone()?);
    output::report(global.json, &board, |out, board| {
        for one in &board.columns {
            writeln!(out, "{} ({})", one.column.title(), one.count)?;
            let shown = if one.column == Column::Closed { 3 } else { 10 };
            for ticket in one.tickets.iter().take(shown) {
                let late = if ticket.is_overdue(Time::now()) {
                    "overdue since"
                } else {
                    "due"
                };
                let facts = [
                    ticket.level.map(|level| level.to_string()),
                    ticket.expert.as_ref().map(UserName::to_string),
                    ticket
                        .due
                        .map(|due| format!("{late} {:.16}", due.show(&zone))),
                ];
                let facts: String = facts
                    .iter()
                    .flatten()
                    .map(|fact| format!(", {fact}"))
                    .collect();
                writeln!(
                    out,
                    "{:>6}  {:.60} ({}{facts})",
                    ticket.id.0,
                    printable(&ticket.subject),
                    printable(&ticket.requester.to_string())
                )?;
            }
            if one.count > shown as u64 {
                writeln!(out, "        and {} more", one.count - shown as u64)?;
            }
        }
        Ok(())
    })
}

pub fn ticket(global: &Global, ticket: TicketId) -> Outcome {
    let mut client = Client::connect()?;
    let (sheet, zone) = (client.call(GetTicket { ticket })?, client.zone()?);
    output::report(
        global.json,
        &sheet,
        |out,
         TicketSheet {
             ticket, entries, ..
         }| {
            writeln!(out, "Ticket {}: {}", ticket.id, printable(&ticket.subject))?;
            let facts = [
                ("Column", Some(ticket.column.title().to_owned())),
                (
                    "Now part of",
                    ticket.merged_into.map(|into| format!("ticket {into}")),
                ),
                ("From", Some(ticket.requester.to_string())),
                (
                    "User",
                    ticket
                        .requester
                        .address
                        .as_ref()
                        .and(ticket.requester.user.as_ref())
                        .map(UserName::to_string),
                ),
                ("Level", ticket.level.map(|level| level.to_string())),
                ("Field", ticket.field.clone()),
                ("Expert", ticket.expert.as_ref().map(UserName::to_string)),
                (
                    "Jobs",
                    (!ticket.jobs.is_empty()).then(|| ticket.jobs.join(", ")),
                ),
                ("Due", ticket.due.map(|_| due(ticket, &zone))),
            ];
            for (label, fact) in facts {
                fact.iter()
                    .try_for_each(|fact| writeln!(out, "  {label:<12}{}", printable(fact)))?;
            }
            entries
                .iter()
                .try_for_each(|entry| write_entry(out, entry, &zone))?;
            ticket.closes.iter().try_for_each(|closes| {
            writeln!(out, "\nDid that help? `hpcsite desk solved {0}` or `hpcsite desk still-broken {0}`. It closes by itself at {1:.16}.", ticket.id, closes.show(&zone))
        })
        },
    )
}

fn write_entry(out: &mut dyn Write, entry: &TicketEntry, zone: &TimeZone) -> io::Result<()> {
    let (at, author) = (entry.at.show(zone), printable(&entry.author));
    if entry.kind == TicketEntryKind::Change {
        return writeln!(out, "\n{at:.16}  {author} {}", printable(&entry.text));
    }
    writeln!(
        out,
        "\n{at:.16}  {author}, {}:\n{}",
        entry.kind.name(),
        indented(&entry.text)
    )?;
    if !entry.quoted.is_empty() {
        writeln!(
            out,
            "    [{} quoted; --json has them]",
            counted(entry.quoted.lines().count() as u64, "line")
        )?;
    }
    for file in &entry.attachments {
        writeln!(
            out,
            "    [file {}: {}, {}]",
            file.id.0,
            printable(&file.name),
            counted(file.bytes, "byte")
        )?;
    }
    entry
        .original
        .iter()
        .try_for_each(|id| writeln!(out, "    [file {}: the mail as it came]", id.0))?;
    entry.exhibits.iter().try_for_each(|exhibit| {
        writeln!(out, "\n  {}:\n{}", exhibit.title, indented(&exhibit.text))
    })
}

pub fn figures(out: &mut dyn Write, figures: &TicketFigures) -> io::Result<()> {
    let TicketFigures {
        opened,
        by_level: [l1, l2, l3],
        ungraded,
        response,
        resolution,
    } = figures;
    writeln!(
        out,
        "{} opened: {l1} at L1, {l2} at L2, {l3} at L3 and {ungraded} ungraded.\n",
        counted(*opened, "ticket")
    )?;
    let rows = [("First reply", response), ("Solution", resolution)].map(|(name, timing)| {
        [
            name.to_owned(),
            timing.reached.to_string(),
            or_dash(timing.median_s),
            or_dash(timing.ninth_decile_s),
            timing.met.to_string(),
            timing.missed.to_string(),
        ]
    });
    output::table(
        out,
        [
            "Working time until",
            ">Tickets",
            ">Median",
            ">9 in 10",
            ">Target met",
            ">Missed",
        ],
        rows,
    )
}
