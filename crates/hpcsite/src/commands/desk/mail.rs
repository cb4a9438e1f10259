//! `desk ingest` and `desk mail`.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use jiff::tz::TimeZone;
use protocol::words::counted;
use protocol::{
    GetMail, GetSetAside, IncomingMail, IngestMail, Ingested, Intake, MailRoom, Raw, RefusalKind,
    RetryMail, SendMail,
};
use site::text::printable;

use super::said;
use super::writing::{save, slurp};
use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

/// `EX_TEMPFAIL`: a mail server keeps the mail, and delivers it again later.
const TRY_LATER: u8 = 75;

#[derive(clap::Args)]
pub struct Ingest {
    /// A saved mail [default: stdin]
    file: Option<PathBuf>,
    /// Take it in even if it looks like an automatic reply
    #[arg(long)]
    anyway: bool,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Try all that is unsent again now
    Retry,
    /// Write a mail that was set aside to stdout
    Get {
        /// Its number, from `desk mail`
        number: u64,
    },
    /// Send a notice through the outbox; its arguments are those that Slurm gives its MailProg
    Send {
        /// An address, or a user's name; of several, with commas between, each
        #[arg(required = true, value_delimiter = ',')]
        to: Vec<String>,
        /// The mail's subject
        #[arg(long, short, value_name = "TEXT")]
        subject: String,
        /// The mail's body [default: the subject]
        #[arg(long)]
        text: Option<String>,
    },
}

pub fn ingest(global: &Global, Ingest { file, anyway }: Ingest) -> Outcome {
    let bytes = match file {
        Some(path) => slurp(&path.to_string_lossy(), File::open(&path))?,
        None if io::stdin().is_terminal() => Vec::new(),
        None => slurp("the mail", Ok(io::stdin()))?,
    };
    if bytes.trim_ascii().is_empty() {
        return Err(Failure::new(
            "there is no mail to take in",
            "give one on stdin, as in `hpcsite desk ingest < mail.eml`",
        ));
    }
    let mails = vec![IncomingMail {
        bytes: Raw(bytes),
        is_cut: false,
    }];
    let taken = Client::connect().and_then(|mut client| client.call(IngestMail { mails, anyway }));
    // Whatever is wrong with the centre or its set-up, the mail must not bounce for it.
    let taken = taken.map_err(|failure| match failure.refusal {
        Some(RefusalKind::Limit) => failure,
        _ => Failure {
            status: TRY_LATER,
            ..failure
        },
    })?;
    let one @ Ingested {
        outcome,
        ticket,
        automatic,
    } = taken
        .first()
        .ok_or_else(|| Failure::plain("the centre took nothing in"))?;
    let ticket = ticket.map(|ticket| ticket.to_string()).unwrap_or_default();
    let line = match outcome {
        Intake::Opened => format!("Opened ticket {ticket}."),
        Intake::Added => format!("Added to ticket {ticket}."),
        Intake::Duplicate => format!("Ticket {ticket} has this mail already."),
        Intake::SetAside => format!(
            "Set aside as {}.",
            automatic.map_or("automatic", |kind| kind.name())
        ),
    };
    said(global, one, line)
}

pub fn main(global: &Global, command: Option<Command>) -> Outcome {
    let mut client = Client::connect()?;
    match command {
        None => {
            let (room, zone) = (client.call(GetMail)?, client.zone()?);
            output::report(global.json, &room, |out, room| write_room(out, room, &zone))
        }
        Some(Command::Get { number }) => save(&client.call(GetSetAside { id: number })?),
        Some(Command::Retry) => {
            let count = client.call(RetryMail)?;
            said(
                global,
                &count,
                format!("Trying {} again.", counted(count, "mail")),
            )
        }
        Some(Command::Send { to, subject, text }) => {
            let text = text.unwrap_or_else(|| subject.clone());
            for to in &to {
                client.call(SendMail {
                    to: to.clone(),
                    subject: subject.clone(),
                    text: text.clone(),
                })?;
            }
            said(
                global,
                &to,
                "It is in the outbox. `hpcsite desk mail` shows what is not sent.".to_owned(),
            )
        }
    }
}

fn write_room(out: &mut dyn Write, room: &MailRoom, zone: &TimeZone) -> io::Result<()> {
    room.faults
        .iter()
        .try_for_each(|fault| writeln!(out, "Fault: {}", printable(fault)))?;
    match room.sends {
        true => writeln!(
            out,
            "The outbox has {} waiting and {} given up.",
            room.waiting, room.failed
        )?,
        false => writeln!(
            out,
            "No mail is sent, since the site file has no [mail.smtp]."
        )?,
    }
    if !room.outbox.is_empty() {
        let rows = room.outbox.iter().map(|mail| {
            let next = mail
                .next_try
                .map_or("given up".to_owned(), |next| next.show(zone));
            [
                mail.to.to_string(),
                mail.subject.clone(),
                mail.attempts.to_string(),
                next,
                mail.error.clone().unwrap_or_default(),
            ]
        });
        output::table(out, ["To", "Subject", ">Tries", "Next", "Why"], rows)?;
    }
    if !room.set_aside.is_empty() {
        writeln!(out, "\nSet aside:")?;
        let rows = room.set_aside.iter().map(|mail| {
            let from = mail.from.as_ref().map_or("-", |from| from.as_str());
            [
                mail.id.to_string(),
                mail.at.show(zone),
                mail.kind.name().to_owned(),
                from.to_owned(),
                mail.subject.clone(),
            ]
        });
        output::table(out, [">Number", "When", "As", "From", "Subject"], rows)?;
    }
    Ok(())
}
