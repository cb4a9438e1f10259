//! One ticket: what has been said, its evidence, and what staff can do to it.

use askama::Template;
use hyper::header;
use protocol::*;
use site::Time;

use super::field::Field;
use super::shown::{Badge, Clipped, Dated};
use crate::reply::{self, Headers, Outcome, Problem, Response};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "ticket.html")]
struct Page<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    sheet: TicketSheet,
    now: Time,
}

impl Badge for Column {
    fn looks(&self) -> (&'static str, &'static str) {
        (
            ["warn", "warn", "live", "good", "warn", "live", ""][*self as usize],
            self.title(),
        )
    }
}

impl Page<'_> {
    fn is_own(&self) -> bool {
        self.sheet.ticket.requester.user.as_ref() == Some(&self.me.user)
    }

    fn solution(&self) -> Option<&str> {
        let mut entries = self.sheet.entries.iter();
        entries
            .rfind(|entry| entry.kind == TicketEntryKind::Solution)
            .map(|entry| entry.text.as_str())
    }

    fn level(&self) -> Field {
        let field = self
            .v
            .field("level", "Level")
            .or(or_blank(self.sheet.ticket.level));
        let field = field.choice("", "Not graded").choice("L1", "L1: routine");
        field
            .choice("L2", "L2: over a week, or a change")
            .choice("L3", "L3: policy")
    }

    fn field(&self) -> Field {
        let field = self
            .v
            .field("field", "Field")
            .or(or_blank(self.sheet.ticket.field.as_ref()));
        field
            .choice("", "None")
            .choices(self.v.site.desk.experts.iter().map(|(name, _)| name))
    }

    fn expert(&self) -> Field {
        let site = &self.v.site;
        let mut staff: Vec<_> = site
            .support
            .iter()
            .chain(&site.admins)
            .chain([&self.me.user])
            .collect();
        staff.sort();
        staff.dedup();
        let present = self.sheet.ticket.expert.as_ref();
        let unchosen = present.map_or("The field's least busy".to_owned(), |expert| {
            format!("{expert}, unless the field changes")
        });
        self.v
            .field("expert", "Expert")
            .choice("", unchosen)
            .choices(staff)
    }
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn class_of(kind: &TicketEntryKind) -> &'static str {
    match kind {
        TicketEntryKind::Solution => "solution",
        TicketEntryKind::Reply => "reply",
        _ if kind.is_internal() => "internal",
        _ => "",
    }
}

pub fn uploads(v: &Visit) -> Vec<Upload> {
    let files = v.form.uploads.iter().filter(|(name, _)| !name.is_empty());
    files
        .map(|(name, bytes)| Upload {
            name: name.clone(),
            content: bytes.to_vec().into(),
        })
        .collect()
}

pub fn page(v: &Visit) -> Outcome {
    let sheet = v.call(GetTicket {
        ticket: v.parsed("id")?,
    })?;
    v.page(
        &format!("Ticket {}", sheet.ticket.id),
        &Page {
            v,
            me: v.me()?,
            sheet,
            now: Time::now(),
        },
    )
}

fn work(v: &Visit, work: TicketWork, done: &str) -> Outcome {
    let ticket = v.call(WorkTicket {
        ticket: v.parsed("id")?,
        work,
    })?;
    v.done(&format!("/tickets/{}", ticket.id), done)
}

fn writing(v: &Visit) -> Writing {
    Writing {
        text: v.form.typed("text").unwrap_or_default().to_owned(),
        attachments: uploads(v),
    }
}

/// The requester's form.
pub fn write(v: &Visit) -> Outcome {
    match v.form.text("do") {
        "solved" => work(
            v,
            TicketWork::Say(Word::Solved),
            "Good to hear. The ticket is closed.",
        ),
        "broken" => work(
            v,
            TicketWork::Say(Word::StillBroken),
            "The ticket is back with the helpdesk.",
        ),
        _ => work(
            v,
            TicketWork::Write(writing(v)),
            "Your message is with the helpdesk.",
        ),
    }
}

/// The staff's form. Nothing goes to the user unless the button that was pressed says so.
pub fn answer(v: &Visit) -> Outcome {
    let writing = writing(v);
    match v.form.text("do") {
        "reply" => work(
            v,
            TicketWork::Reply {
                writing,
                waits: false,
            },
            "You have replied.",
        ),
        "wait" => work(
            v,
            TicketWork::Reply {
                writing,
                waits: true,
            },
            "You have replied, and the targets have stopped.",
        ),
        "resolve" => work(v, TicketWork::Resolve(writing), "The ticket is resolved."),
        _ => work(
            v,
            TicketWork::Note(writing),
            "The note is added. Only staff see it.",
        ),
    }
}

pub fn grade(v: &Visit) -> Outcome {
    let grading = Grading {
        level: v.form.optional("level")?,
        field: v.form.given("field").map(str::to_owned),
        expert: v.form.optional("expert")?,
        user: v.form.optional("user")?,
        subject: v.form.given("subject").map(str::to_owned),
    };
    work(v, TicketWork::Set(grading), "The ticket is changed.")
}

pub fn shift(v: &Visit) -> Outcome {
    work(
        v,
        TicketWork::Move(v.form.required("to", "the column")?),
        "The ticket is moved.",
    )
}

pub fn merge(v: &Visit) -> Outcome {
    work(
        v,
        TicketWork::Merge {
            into: v.form.required("into", "the other ticket")?,
        },
        "The tickets are merged.",
    )
}

pub fn publish(v: &Visit) -> Outcome {
    let [question, answer] =
        ["question", "answer"].map(|name| v.form.given(name).map(str::to_owned));
    work(
        v,
        TicketWork::Publish { question, answer },
        "Every user can now find this answer under Help.",
    )
}

pub fn attach(v: &Visit) -> Outcome {
    let job = v
        .form
        .text("job")
        .parse()
        .map_err(|_| Problem::invalid("that is not a job's id", "write it like 12 or 12_3"))?;
    let ticket = v.call(AttachJob {
        ticket: v.parsed("id")?,
        job,
    })?;
    v.done(
        &format!("/tickets/{}", ticket.id),
        &format!("The evidence of job {job} is attached."),
    )
}

pub fn refund(v: &Visit) -> Outcome {
    let ticket = v.parsed("id")?;
    let moved = v.call_for_form(RefundTicket {
        ticket,
        job: v.form.text("refunded").parse().ok(),
        su: v.form.optional("su")?,
    })?;
    v.done(
        &format!("/tickets/{ticket}"),
        &format!("Refunded {} SU.", moved.su),
    )
}

pub fn attachment(v: &Visit) -> Outcome {
    let file = v.call(GetAttachment {
        attachment: AttachmentId(v.parsed("number")?),
    })?;
    Ok(saved(&file.name, file.content))
}

/// Whatever a stranger's file claims to be, a browser only saves it.
pub fn saved(name: &str, content: Raw) -> Response {
    let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    reply::content("application/octet-stream", content.0).with(
        header::CONTENT_DISPOSITION,
        &format!("attachment; filename*=UTF-8''{name}"),
    )
}
