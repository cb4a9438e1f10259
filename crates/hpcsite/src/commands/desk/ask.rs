//! `desk ask` and `desk answers`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use protocol::{GetAnswers, GetHelp, Help, KnownAnswer, OpenTicket};
use sched::JobRef;
use site::text::printable;

use super::writing::Text;
use crate::client::Client;
use crate::commands::Global;
use crate::failure::Outcome;
use crate::output::{self, paragraph};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    text: Text,
    /// One of your jobs; staff get its script, output, reason, receipt and nodes
    #[arg(long)]
    job: Option<JobRef>,
    /// A line that sums it up [default: the text's first line, or what happened to the job]
    #[arg(long, short, value_name = "TEXT")]
    subject: Option<String>,
    /// Send it without asking, even if a fix is known; so it is when stdin is not a terminal
    #[arg(long, short)]
    yes: bool,
}

pub fn main(
    global: &Global,
    Args {
        text,
        job,
        subject,
        yes,
    }: Args,
) -> Outcome {
    let (mut client, writing) = (Client::connect()?, text.read()?);
    let first_line = || {
        writing
            .text
            .trim()
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(120)
            .collect()
    };
    let question = format!(
        "{}\n{}",
        subject.as_deref().unwrap_or_default(),
        writing.text
    );
    let subject = subject.unwrap_or_else(first_line);
    let help = client.call(GetHelp { question, job })?;
    if !(help.fixes.is_empty() && help.answers.is_empty()) {
        write_help(&mut io::stderr(), &help)?;
        if !yes && io::stdin().is_terminal() && !is_still_wanted()? {
            output::note("Nothing was sent.");
            return Ok(ExitCode::SUCCESS);
        }
    }
    let ticket = client.call(OpenTicket {
        subject,
        text: writing.text,
        job,
        attachments: writing.attachments,
    })?;
    let evidence = job.map(|job| format!(", with the evidence of job {job}"));
    let line = format!(
        "Ticket {0} is with the helpdesk{1}. `hpcsite desk show {0}` follows it.",
        ticket.id,
        evidence.unwrap_or_default()
    );
    super::said(global, &ticket, line)
}

fn is_still_wanted() -> io::Result<bool> {
    write!(io::stderr(), "Send the ticket all the same? [y/N] ")?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(line.trim_start().starts_with(['y', 'Y']))
}

fn write_help(out: &mut dyn Write, help: &Help) -> io::Result<()> {
    for fix in &help.fixes {
        writeln!(out, "This looks like: {}", printable(&fix.failure))?;
        fix.seen
            .iter()
            .try_for_each(|line| writeln!(out, "  > {}", printable(line)))?;
        writeln!(out, "  {}\n", paragraph(&fix.fix))?;
    }
    write_answers(out, &help.answers)
}

fn write_answers(out: &mut dyn Write, answers: &[KnownAnswer]) -> io::Result<()> {
    answers.iter().try_for_each(
        |KnownAnswer {
             id,
             question,
             answer,
             ..
         }| {
            writeln!(
                out,
                "Answer {id}: {}\n{}\n",
                printable(question),
                super::show::indented(answer)
            )
        },
    )
}

pub fn answers(global: &Global, search: &str) -> Outcome {
    let answers = Client::connect()?.pages(usize::MAX, |paging| GetAnswers {
        search: search.to_owned(),
        paging,
    })?;
    if answers.is_empty() {
        output::note("No answer is known. `hpcsite desk ask` puts the question to the helpdesk.");
    }
    output::report(global.json, &answers, |out, answers| {
        write_answers(out, answers)
    })
}
