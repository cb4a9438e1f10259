//! The staff's side of the helpdesk: the board, searches, and the mail room.

use askama::Template;
use protocol::words::counted;
use protocol::{
    Column, GetBoard, GetMail, GetSetAside, GetTicket, ListTickets, MailRoom, RetryMail, Ticket,
    TicketBoard, TicketId, TicketWork, WorkTicket,
};
use site::{Time, UserName};

use super::shown::{Badge, Clipped, Dated, Sentence, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

const TABS: [(&str, &str); 3] = [
    ("/desk", "Board"),
    ("/desk/tickets", "All tickets"),
    ("/desk/mail", "Mail"),
];

#[derive(Template)]
#[template(path = "desk.html")]
struct Board<'a> {
    v: &'a Visit<'a>,
    board: TicketBoard,
    is_mine: bool,
    now: Time,
}

#[derive(Template)]
#[template(path = "desk-tickets.html")]
struct List<'a> {
    v: &'a Visit<'a>,
    tickets: Vec<Ticket>,
    next: Option<String>,
    now: Time,
}

#[derive(Template)]
#[template(path = "desk-mail.html")]
struct Room<'a> {
    v: &'a Visit<'a>,
    room: MailRoom,
}

impl Board<'_> {
    /// Keeps the filter in a link or a form.
    fn mine(&self) -> &'static str {
        if self.is_mine { "mine=1" } else { "" }
    }

    /// In its largest unit, since a card is narrow.
    fn span(&self, time: &Time) -> String {
        let span = time
            .since(self.now)
            .max(self.now.since(*time))
            .max(site::Seconds::MINUTE);
        span.to_string()
            .split(' ')
            .take(2)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl List<'_> {
    fn columns(&self) -> super::field::Field {
        let field = self.v.field("column", "Column").choice("", "Any");
        Column::ALL.iter().fold(field, |field, column| {
            field.choice(column.word(), column.title())
        })
    }
}

fn expert(v: &Visit) -> Outcome<Option<UserName>> {
    Ok(Some(v.me()?.user.clone()).filter(|_| v.query.given("mine").is_some()))
}

pub fn board(v: &Visit) -> Outcome {
    let expert = expert(v)?;
    let (is_mine, board) = (expert.is_some(), v.call(GetBoard { expert })?);
    v.page(
        "Helpdesk",
        &Board {
            v,
            board,
            is_mine,
            now: Time::now(),
        },
    )
}

pub fn shift(v: &Visit) -> Outcome {
    let (ticket, to) = v.form.text("move").split_once(':').unwrap_or_default();
    let (ticket, to): (TicketId, Column) = (ticket.parse()?, to.parse()?);
    if to == Column::Resolved && v.call(GetTicket { ticket })?.ticket.resolved.is_none() {
        return v.done(
            &format!("/tickets/{ticket}#f-text"),
            "Write the solution, and press Resolve to mail it.",
        );
    }
    v.call(WorkTicket {
        ticket,
        work: TicketWork::Move(to),
    })?;
    let query = v.query.given("mine").map_or("", |_| "mine=1&");
    // With the ticket in the query, the browser loads the page again and gives its card the focus.
    v.done(
        &format!("/desk?{query}moved={ticket}#t{ticket}"),
        &format!("Ticket {ticket} is now in {}.", to.title()),
    )
}

pub fn list(v: &Visit) -> Outcome {
    let page = v.call(ListTickets {
        search: v.query.text("q").to_owned(),
        column: v.query.optional("column")?,
        expert: expert(v)?,
        overdue: v.query.given("overdue").is_some(),
        own: false,
        paging: v.paging()?,
    })?;
    v.page(
        "Tickets",
        &List {
            v,
            next: v.onward(page.next),
            tickets: page.items,
            now: Time::now(),
        },
    )
}

pub fn mail(v: &Visit) -> Outcome {
    v.page(
        "Mail",
        &Room {
            v,
            room: v.call(GetMail)?,
        },
    )
}

pub fn retry(v: &Visit) -> Outcome {
    v.done(
        "/desk/mail",
        &format!("Trying {} again.", counted(v.call(RetryMail)?, "mail")),
    )
}

pub fn set_aside(v: &Visit) -> Outcome {
    let id = v.parsed("number")?;
    Ok(super::ticket::saved(
        &format!("mail-{id}.eml"),
        v.call(GetSetAside { id })?,
    ))
}
