//! The user's side of the helpdesk: known answers first, and then a ticket.

use askama::Template;
use protocol::{
    DropAnswer, GetAnswers, GetHelp, Help, KnownAnswer, ListTickets, OpenTicket, Paging, Ticket,
};
use sched::JobRef;

use super::shown::{Badge, Clipped, Dated};
use super::ticket::uploads;
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

const MOST_ANSWERS: u32 = 10;

#[derive(Template)]
#[template(path = "help.html")]
struct Page<'a> {
    v: &'a Visit<'a>,
    is_staff: bool,
    help: Help,
    /// Whether what is known has been shown, so that the ticket can be sent.
    is_checked: bool,
    answers: Vec<KnownAnswer>,
    tickets: Vec<Ticket>,
    next: Option<String>,
}

fn job(v: &Visit) -> Outcome<Option<JobRef>> {
    let typed = if v.form.typed("job").is_some() {
        &v.form
    } else {
        &v.query
    };
    let parse = |text: &str| {
        text.parse().map_err(|_| {
            Problem::invalid(
                format!("{} is not a job's id", site::text::quoted(text)),
                "write it like 12 or 12_3",
            )
        })
    };
    typed.given("job").map(parse).transpose()
}

fn help(v: &Visit) -> Outcome<Help> {
    let question = [v.form.text("subject"), v.form.text("text")].join("\n");
    v.call(GetHelp {
        question,
        job: job(v)?,
    })
}

fn show(v: &Visit, help: Help, is_checked: bool) -> Outcome {
    let answers = v.call(GetAnswers {
        search: v.query.text("q").to_owned(),
        paging: Paging::first(MOST_ANSWERS),
    })?;
    let tickets = v.call(ListTickets {
        own: true,
        paging: v.paging()?,
        ..ListTickets::default()
    })?;
    let page = Page {
        v,
        is_staff: v.me()?.staff,
        help,
        is_checked,
        answers: answers.items,
        next: v.onward(tickets.next),
        tickets: tickets.items,
    };
    v.page("Help", &page)
}

pub fn page(v: &Visit) -> Outcome {
    show(v, help(v).unwrap_or_default(), v.sent("send"))
}

pub fn check(v: &Visit) -> Outcome {
    show(v, help(v)?, true)
}

pub fn send(v: &Visit) -> Outcome {
    let ticket = v.call(OpenTicket {
        subject: v.form.text("subject").to_owned(),
        text: v.form.text("text").to_owned(),
        job: job(v)?,
        attachments: uploads(v),
    })?;
    v.done(
        &format!("/tickets/{}", ticket.id),
        "Your ticket is with the helpdesk. Replies appear on this page.",
    )
}

pub fn withdraw(v: &Visit) -> Outcome {
    v.call(DropAnswer {
        answer: v.parsed("id")?,
    })?;
    v.done("/help", "The answer is withdrawn.")
}
