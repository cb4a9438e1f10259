//! `desk`: asking for help, and the board.

mod ask;
mod mail;
mod show;
mod writing;

use protocol::*;
use sched::JobRef;
use site::{Su, Time, UserName};

use self::writing::Text;
use super::Global;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Ask for help; known fixes and answers are shown first
    Ask(ask::Args),
    /// Search the answers to earlier questions
    Answers {
        /// Words that must all be in the answer
        words: Vec<String>,
    },
    /// List or search your tickets or, for staff, everyone's
    #[command(alias = "search")]
    List(show::List),
    /// Show a ticket and what has been said on it
    Show {
        /// The ticket's number
        ticket: TicketId,
    },
    /// Write an attachment to stdout
    File {
        /// Its number, from `show`
        number: u64,
    },
    /// Add to your own ticket or, for staff, reply to its user
    Reply {
        /// The ticket's number
        ticket: TicketId,
        #[command(flatten)]
        text: Text,
        /// For staff: the next move is the user's, so the targets stop
        #[arg(long)]
        wait: bool,
    },
    /// Say that your ticket is solved, which closes it
    Solved {
        /// The ticket's number
        ticket: TicketId,
    },
    /// Say that a solution did not help, which sends the ticket back
    StillBroken {
        /// The ticket's number
        ticket: TicketId,
    },
    /// Staff: show the seven columns
    Board {
        /// Only this expert's tickets
        #[arg(long, value_name = "USER")]
        expert: Option<UserName>,
    },
    /// Staff: set a ticket's level, field or expert; the card moves by itself
    #[command(alias = "grade")]
    Set {
        /// The ticket's number
        ticket: TicketId,
        #[command(flatten)]
        grading: Grade,
    },
    /// Staff: move a card
    Move {
        /// The ticket's number
        ticket: TicketId,
        /// issue, pending, progress, resolved, waiting, escalated or closed
        column: Column,
    },
    /// Staff: add an internal note, which the user never sees
    Note {
        /// The ticket's number
        ticket: TicketId,
        #[command(flatten)]
        text: Text,
    },
    /// Staff: resolve a ticket, which mails the solution
    Resolve {
        /// The ticket's number
        ticket: TicketId,
        #[command(flatten)]
        text: Text,
    },
    /// Staff: merge a ticket into another, whose replies then reach both users
    Merge {
        /// The ticket's number
        ticket: TicketId,
        /// The number of the ticket that stays
        into: TicketId,
    },
    /// Staff: attach the evidence of one of the user's jobs
    Attach {
        /// The ticket's number
        ticket: TicketId,
        /// A job, an array, or a task such as 12_3
        job: JobRef,
    },
    /// Staff: refund a ticket's job, and tell the user
    Refund {
        /// The ticket's number
        ticket: TicketId,
        /// Which, if it has several
        #[arg(long)]
        job: Option<JobRef>,
        /// How much [default: all that it was charged]
        #[arg(long)]
        su: Option<Su>,
    },
    /// Staff: make a resolved ticket an answer that every user can find
    Publish {
        /// The ticket's number
        ticket: TicketId,
        /// In place of its subject
        #[arg(long, value_name = "TEXT")]
        question: Option<String>,
        /// In place of its solution, which may name people or their files
        #[arg(long, value_name = "TEXT")]
        answer: Option<String>,
    },
    /// Staff: withdraw an answer
    Unpublish {
        /// The number of the ticket that it was made from
        answer: TicketId,
    },
    /// Staff: count the tickets of a period, their times and the targets met
    Figures {
        /// The first day [default: the beginning]
        #[arg(long, alias = "from", value_name = "DATE")]
        since: Option<String>,
        /// The last day [default: today]
        #[arg(long, alias = "to", value_name = "DATE")]
        until: Option<String>,
    },
    /// Staff: take in a mail from stdin; exits with 75 if it should be tried again later
    Ingest(mail::Ingest),
    /// Staff: show the outbox, and the mail that was set aside
    Mail {
        #[command(subcommand)]
        command: Option<mail::Command>,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Grade {
    /// L1 is routine, L2 takes over a week or changes the system, L3 is policy
    #[arg(long)]
    level: Option<TicketLevel>,
    /// It goes to the least busy expert of this field
    #[arg(long)]
    field: Option<String>,
    /// Who is to answer it
    #[arg(long, value_name = "USER")]
    expert: Option<UserName>,
    /// Whose ticket it is, if it came from an address that the site does not know
    #[arg(long)]
    user: Option<UserName>,
    /// A new subject
    #[arg(long, value_name = "TEXT")]
    subject: Option<String>,
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let connect = Client::connect;
    let (ticket, work) = match command {
        Command::Ask(args) => return ask::main(global, args),
        Command::Answers { words } => return ask::answers(global, &words.join(" ")),
        Command::List(list) => return show::list(global, list),
        Command::Show { ticket } => return show::ticket(global, ticket),
        Command::Board { expert } => return show::board(global, expert),
        Command::Ingest(args) => return mail::ingest(global, args),
        Command::Mail { command } => return mail::main(global, command),
        Command::File { number } => {
            let file = connect()?.call(GetAttachment {
                attachment: AttachmentId(number),
            })?;
            return writing::save(&file.content);
        }
        Command::Figures { since, until } => {
            let mut client = connect()?;
            let zone = client.zone()?;
            let figures = client.call(GetTicketFigures {
                since: since.map(|day| Time::parse(&day, &zone)).transpose()?,
                until: until.map(|day| Time::parse_end(&day, &zone)).transpose()?,
            })?;
            return output::report(global.json, &figures, show::figures);
        }
        Command::Attach { ticket, job } => {
            let ticket = connect()?.call(AttachJob { ticket, job })?;
            return said(
                global,
                &ticket,
                format!("Ticket {} has the evidence of job {job}.", ticket.id),
            );
        }
        Command::Refund { ticket, job, su } => {
            let moved = connect()?.amend(RefundTicket { ticket, job, su })?;
            return said(global, &moved, format!("Refunded {} SU.", moved.su));
        }
        Command::Unpublish { answer } => {
            connect()?.call(DropAnswer { answer })?;
            return said(global, &answer, format!("Answer {answer} is withdrawn."));
        }
        Command::Reply { ticket, text, wait } => {
            match (text.read()?, wait || connect()?.call(WhoAmI)?.staff) {
                (writing, true) => (
                    ticket,
                    TicketWork::Reply {
                        writing,
                        waits: wait,
                    },
                ),
                (writing, false) => (ticket, TicketWork::Write(writing)),
            }
        }
        Command::Solved { ticket } => (ticket, TicketWork::Say(Word::Solved)),
        Command::StillBroken { ticket } => (ticket, TicketWork::Say(Word::StillBroken)),
        Command::Set { ticket, grading } => {
            let Grade {
                level,
                field,
                expert,
                user,
                subject,
            } = grading;
            (
                ticket,
                TicketWork::Set(Grading {
                    level,
                    field,
                    expert,
                    user,
                    subject,
                }),
            )
        }
        Command::Move { ticket, column } => (ticket, TicketWork::Move(column)),
        Command::Note { ticket, text } => (ticket, TicketWork::Note(text.read()?)),
        Command::Resolve { ticket, text } => (ticket, TicketWork::Resolve(text.read()?)),
        Command::Merge { ticket, into } => (ticket, TicketWork::Merge { into }),
        Command::Publish {
            ticket,
            question,
            answer,
        } => (ticket, TicketWork::Publish { question, answer }),
    };
    perform(global, WorkTicket { ticket, work })
}

fn perform(global: &Global, work: WorkTicket) -> Outcome {
    let mut client = Client::connect()?;
    let is_for_user = matches!(work.work, TicketWork::Reply { .. } | TicketWork::Resolve(_));
    let is_published = matches!(work.work, TicketWork::Publish { .. });
    let ticket = client.call(work)?.id;
    let TicketSheet {
        ticket, is_mailed, ..
    } = client.call(GetTicket { ticket })?;
    if is_for_user && !is_mailed {
        output::warn(
            "this is on the ticket, but was not mailed: the site has no [mail.smtp], or the user has no address",
        );
    }
    let expert = ticket
        .expert
        .as_ref()
        .map(|expert| format!(", with {expert}"));
    let line = match is_published {
        true => format!("Every user can now find answer {}.", ticket.id),
        false => format!(
            "Ticket {}: {}{}.",
            ticket.id,
            ticket.column.title(),
            expert.unwrap_or_default()
        ),
    };
    said(global, &ticket, line)
}

fn said(global: &Global, data: &impl serde::Serialize, line: String) -> Outcome {
    output::report(global.json, data, |out, _| writeln!(out, "{line}"))
}
