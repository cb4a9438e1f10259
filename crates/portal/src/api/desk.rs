//! The helpdesk, and mail.

use protocol::Scope::{Money, Read, Tickets};
use protocol::*;
use sched::JobRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Su, UserName};

use super::{Endpoint, Limit, Nothing, endpoint, paging};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

/// Declares what an endpoint takes.
macro_rules! inputs {
    ($($name:ident { $($fields:tt)* })*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name { $($fields)* }
    )*};
}

inputs! {
    Question {
        #[serde(default)]
        question: String,
        job: Option<String>,
    }
    Asked {
        /// With a job it may be left out.
        #[serde(default)]
        subject: String,
        #[serde(default)]
        text: String,
        /// One of your own, whose evidence is attached for staff.
        job: Option<String>,
        #[serde(default)]
        attachments: Vec<Upload>,
    }
    Wanted {
        /// Words that must all be in it.
        search: Option<String>,
        column: Option<Column>,
        expert: Option<UserName>,
        overdue: Option<bool>,
        /// The `next` of the page before.
        after: Option<u64>,
        limit: Option<Limit>,
    }
    Search {
        search: Option<String>,
        /// The `next` of the page before.
        after: Option<u64>,
        limit: Option<Limit>,
    }
    Expert { expert: Option<UserName> }
    Said { word: Word }
    Replied {
        text: String,
        #[serde(default)]
        attachments: Vec<Upload>,
        /// The next move is the user's, so the targets stop.
        #[serde(default)]
        wait: bool,
    }
    Destination { column: Column }
    Other { into: TicketId }
    Named { job: String }
    Refund {
        /// Needed only if it has several.
        job: Option<String>,
        /// By default all that it was charged.
        su: Option<Su>,
    }
    Published {
        /// By default its subject.
        question: Option<String>,
        /// By default its solution.
        answer: Option<String>,
    }
    Delivered {
        mail: Raw,
        /// Even if it looks automatic.
        #[serde(default)]
        anyway: bool,
    }
}

#[derive(Serialize, JsonSchema)]
struct Refunded {
    su: Su,
}

#[derive(Serialize, JsonSchema)]
struct Retried {
    mails: u64,
}

#[derive(Serialize, JsonSchema)]
struct Original {
    mail: Raw,
}

fn job(text: &str) -> Outcome<JobRef> {
    text.parse().map_err(|_| {
        Problem::invalid(
            format!("{} is not a job's id", site::text::quoted(text)),
            "write it like 12 or 12_3",
        )
    })
}

fn job_if(text: Option<String>) -> Outcome<Option<JobRef>> {
    text.as_deref().map(job).transpose()
}

fn work(visit: &Visit, work: TicketWork) -> Outcome<Ticket> {
    visit.call(WorkTicket {
        ticket: visit.parsed("id")?,
        work,
    })
}

fn list(visit: &Visit, wanted: Wanted) -> Outcome<Page<Ticket>> {
    visit.call(ListTickets {
        search: wanted.search.unwrap_or_default(),
        column: wanted.column,
        expert: wanted.expert,
        overdue: wanted.overdue.unwrap_or_default(),
        own: false,
        paging: paging(wanted.after, wanted.limit),
    })
}

fn ingest(visit: &Visit, Delivered { mail, anyway }: Delivered) -> Outcome<Ingested> {
    if mail.0.trim_ascii().is_empty() {
        return Err(Problem::invalid(
            "the mail is empty",
            "send it whole, with its headers",
        ));
    }
    let mails = vec![IncomingMail {
        bytes: mail,
        is_cut: false,
    }];
    let taken = visit.call(IngestMail { mails, anyway })?.pop();
    taken.ok_or_else(|| Problem::internal("the centre took nothing in"))
}

#[rustfmt::skip]
pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint("GET /help", Read, "The known fixes and answers for a question or a job",
            |v, Question { question, job }| v.call(GetHelp { question, job: job_if(job)? })),
        endpoint("GET /answers", Read, "Answers to earlier questions, the nearest first",
            |v, Search { search, after, limit }| v.call(GetAnswers { search: search.unwrap_or_default(), paging: paging(after, limit) })),
        endpoint("DELETE /answers/{id}", Tickets, "Withdraw an answer",
            |v, Nothing {}| v.call(DropAnswer { answer: v.parsed("id")? }).map(Nothing::from)),

        endpoint("GET /tickets", Read, "Your tickets or, for staff, everyone's, newest first", list),
        endpoint("POST /tickets", Tickets, "Open a ticket",
            |v, Asked { subject, text, job, attachments }| v.call(OpenTicket { subject, text, job: job_if(job)?, attachments })).large(),
        endpoint("GET /tickets/{id}", Read, "A ticket, and what has been said on it",
            |v, Nothing {}| v.call(GetTicket { ticket: v.parsed("id")? })),
        endpoint("GET /attachments/{number}", Read, "A file on a ticket",
            |v, Nothing {}| v.call(GetAttachment { attachment: AttachmentId(v.parsed("number")?) })),
        endpoint("POST /tickets/{id}/messages", Tickets, "Add to your own ticket",
            |v, writing| work(v, TicketWork::Write(writing))).large(),
        endpoint("POST /tickets/{id}/verdict", Tickets, "Say whether your own ticket is solved",
            |v, Said { word }| work(v, TicketWork::Say(word))),

        endpoint("GET /board", Read, "The seven columns, and the first cards of each",
            |v, Expert { expert }| v.call(GetBoard { expert })),
        endpoint("GET /board/figures", Read, "A period's tickets, their times and the targets met",
            |v, period: GetTicketFigures| v.call(period)),
        endpoint("PATCH /tickets/{id}", Tickets, "Set a ticket's level, field, expert, user or subject",
            |v, grading| work(v, TicketWork::Set(grading))),
        endpoint("PUT /tickets/{id}/column", Tickets, "Move a card",
            |v, Destination { column }| work(v, TicketWork::Move(column))),
        endpoint("POST /tickets/{id}/replies", Tickets, "Reply to a ticket's user",
            |v, Replied { text, attachments, wait }| work(v, TicketWork::Reply { writing: Writing { text, attachments }, waits: wait })).large(),
        endpoint("POST /tickets/{id}/notes", Tickets, "Add an internal note",
            |v, writing| work(v, TicketWork::Note(writing))).large(),
        endpoint("POST /tickets/{id}/resolve", Tickets, "Resolve a ticket, and mail the solution",
            |v, writing| work(v, TicketWork::Resolve(writing))).large(),
        endpoint("POST /tickets/{id}/merge", Tickets, "Merge a ticket into another",
            |v, Other { into }| work(v, TicketWork::Merge { into })),
        endpoint("POST /tickets/{id}/publish", Tickets, "Make a resolved ticket an answer that every user can find",
            |v, Published { question, answer }| work(v, TicketWork::Publish { question, answer })),
        endpoint("POST /tickets/{id}/jobs", Tickets, "Attach the evidence of one of the user's jobs",
            |v, named: Named| v.call(AttachJob { ticket: v.parsed("id")?, job: job(&named.job)? })),
        endpoint("POST /tickets/{id}/refunds", Money, "Refund a ticket's job, and tell the user",
            |v, Refund { job, su }| Ok(Refunded { su: v.pay(RefundTicket { ticket: v.parsed("id")?, job: job_if(job)?, su })?.su })),

        endpoint("GET /mail", Read, "The outbox, the mail that was set aside, and any faults",
            |v, Nothing {}| v.call(GetMail)),
        endpoint("GET /mail/aside/{number}", Read, "A mail that was set aside, as it came",
            |v, Nothing {}| Ok(Original { mail: v.call(GetSetAside { id: v.parsed("number")? })? })),
        endpoint("POST /mail/inbox", Tickets, "Take in a mail", ingest).large(),
        endpoint("POST /mail/outbox", Tickets, "Send a notice",
            |v, mail: SendMail| v.call(mail).map(Nothing::from)),
        endpoint("POST /mail/retry", Tickets, "Try all that is unsent again now",
            |v, Nothing {}| Ok(Retried { mails: v.call(RetryMail)? })),
    ]
}
