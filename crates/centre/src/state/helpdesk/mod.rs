//! The helpdesk: opening tickets, and keeping what is said on them.

mod answers;
mod grading;
mod inbox;
mod nodes;
mod software;
mod tend;
mod views;
mod work;

use desk::mail::one_line;
use desk::{Entry, EntryKind, Event, Exhibit, Requester, Ticket, TicketId, Upload};
use protocol::{OpenTicket, Person, Refusal, RefusalKind, Reply, Request, Secret};
use site::{Seconds, Time, UserName, limits};

pub use self::inbox::Arrival;
pub use self::nodes::NodeMatter;
pub(super) use self::tend::Agenda;
pub(super) use self::views::is_read;
use super::submit::check_text;
use super::{Centre, Done, Viewer, misrouted, refuse};

const LONGEST_MESSAGE: usize = 256 << 10;
const MOST_ATTACHMENTS: usize = 20;
/// How many tickets one user may open in an hour.
const MOST_HOURLY: u32 = 60;

/// What staff are shown of a job.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub job: String,
    pub owner: UserName,
    pub summary: String,
    pub exhibits: Vec<Exhibit>,
}

fn no_such_ticket(id: TicketId) -> Refusal {
    Refusal::new(
        RefusalKind::Missing,
        format!("there is no ticket {id} that you can see"),
        "`hpcsite desk list` shows them",
    )
}

fn check_sizes(text: &str, files: &[Upload]) -> Done {
    let bytes: usize = files.iter().map(|file| file.content.0.len()).sum();
    if text.len() > LONGEST_MESSAGE {
        let cause = format!("the text is longer than {} KiB", LONGEST_MESSAGE >> 10);
        return refuse(RefusalKind::Invalid, cause, "attach it as a file");
    }
    if files.len() > MOST_ATTACHMENTS || bytes > limits::MAIL_BYTES {
        let cause = format!(
            "a message takes at most {MOST_ATTACHMENTS} files, of {} MiB in all",
            limits::MAIL_BYTES >> 20
        );
        return refuse(
            RefusalKind::Limit,
            cause,
            "leave large files on the cluster, and say where",
        );
    }
    Ok(())
}

/// Refuses what is not the requester's own.
fn check_owner(requester: &Requester, evidence: &Evidence) -> Result<(), Refusal> {
    match requester.user.as_ref() == Some(&evidence.owner) {
        true => Ok(()),
        false => Err(Refusal::new(
            RefusalKind::Denied,
            format!(
                "job {} is {}'s, and the ticket is from {requester}",
                evidence.job, evidence.owner
            ),
            "only a user's own jobs are attached to their tickets",
        )),
    }
}

impl Centre {
    pub(super) fn change_desk(
        &mut self,
        caller: &Person,
        request: Request,
        now: Time,
    ) -> Done<Reply> {
        Ok(match request {
            Request::WorkTicket(work) => {
                Reply::WorkTicket(self.work_ticket(caller, *work, now)?.into())
            }
            Request::RefundTicket(refund) => {
                Reply::RefundTicket(self.refund_ticket(caller, &refund, now)?.into())
            }
            Request::DropAnswer(gone) => {
                Reply::DropAnswer(self.drop_answer(caller, gone.answer, now)?.into())
            }
            Request::RetryMail(_) => Reply::RetryMail(self.retry_mail(now)?.into()),
            Request::SendMail(mail) => Reply::SendMail(self.send_mail(&mail, now)?.into()),
            _ => return misrouted(),
        })
    }

    /// The rest of [`OpenTicket`], once its job's evidence has been gathered.
    pub fn open_ticket(
        &mut self,
        caller: &Person,
        ask: OpenTicket,
        evidence: Option<Evidence>,
        now: Time,
    ) -> Done<Ticket> {
        check_text("subject", ask.subject.len())?;
        check_sizes(&ask.text, &ask.attachments)?;
        let requester = Requester {
            user: Some(caller.name.clone()),
            address: None,
        };
        evidence
            .iter()
            .try_for_each(|evidence| check_owner(&requester, evidence))?;
        let summary = evidence.as_ref().map_or("", |evidence| &evidence.summary);
        let Some(subject) = [&ask.subject, summary]
            .map(one_line)
            .into_iter()
            .find(|subject| !subject.is_empty())
        else {
            return refuse(
                RefusalKind::Invalid,
                "the ticket has no subject",
                "say in a line what it is about, or name a job",
            );
        };
        if self
            .store
            .opened_by(&requester, now - Seconds::HOUR, MOST_HOURLY)?
            >= MOST_HOURLY.into()
            && !self.viewer(caller).is_staff()
        {
            let cause = format!("you have opened {MOST_HOURLY} tickets within an hour");
            return refuse(
                RefusalKind::Limit,
                cause,
                "add to one of them with `hpcsite desk reply`",
            );
        }
        let mut ticket = self.new_ticket(subject, requester, now)?;
        let entry = Entry::new(EntryKind::Message, &caller.name, ask.text.trim_end(), now);
        self.record(&ticket, entry, &ask.attachments, false)?;
        evidence
            .into_iter()
            .try_for_each(|evidence| self.add_evidence(&mut ticket, evidence, now))?;
        self.store.put_ticket(&ticket)?;
        self.acknowledge(&ticket, now)?;
        Ok(ticket)
    }

    /// The rest of [`protocol::AttachJob`].
    pub fn attach_evidence(
        &mut self,
        caller: &Person,
        id: TicketId,
        evidence: Evidence,
        now: Time,
    ) -> Done<Ticket> {
        let mut ticket = self.ticket_for(&self.viewer(caller), id)?;
        check_owner(&ticket.requester, &evidence)?;
        self.add_evidence(&mut ticket, evidence, now)?;
        self.store.put_ticket(&ticket)?;
        Ok(ticket)
    }

    fn add_evidence(&self, ticket: &mut Ticket, evidence: Evidence, now: Time) -> Done {
        let entry = Entry {
            exhibits: evidence.exhibits,
            ..Entry::new(
                EntryKind::Evidence,
                format!("job {}", evidence.job),
                evidence.summary,
                now,
            )
        };
        if !ticket.jobs.contains(&evidence.job) {
            ticket.jobs.push(evidence.job);
        }
        Ok(self.store.add_ticket_entry(ticket, &entry, false)?)
    }

    /// Not stored yet. Its field is that of the user's project, if the site has experts in that.
    fn new_ticket(&self, subject: String, requester: Requester, now: Time) -> Done<Ticket> {
        let project = requester
            .user
            .as_ref()
            .and_then(|user| self.projects.get(self.default_project(user)?));
        let field = project.and_then(|project| self.site().desk.field(&project.profile.field));
        let key = Secret::new()?.reveal().chars().take(8).collect();
        Ok(Ticket {
            field: field.map(|(name, _)| name.clone()),
            ..Ticket::open(
                self.store.next_ticket_id()?,
                subject,
                requester,
                key,
                self.site(),
                now,
            )
        })
    }

    fn ticket_for(&self, viewer: &Viewer, id: TicketId) -> Done<Ticket> {
        let ticket = self
            .store
            .ticket(id)?
            .filter(|ticket| viewer.reads_ticket(ticket));
        Ok(ticket.ok_or_else(|| no_such_ticket(id))?)
    }

    /// Stores an entry with its files, and returns it as it is stored.
    fn record(
        &self,
        ticket: &Ticket,
        mut entry: Entry,
        files: &[Upload],
        is_copy: bool,
    ) -> store::Result<Entry> {
        for file in files {
            entry.attachments.push(self.store.add_attachment(
                ticket.id,
                entry.kind.is_internal(),
                file,
            )?);
        }
        self.store.add_ticket_entry(ticket, &entry, is_copy)?;
        Ok(entry)
    }

    /// A line of a ticket's own history, for staff.
    pub(super) fn remark(
        &self,
        ticket: &Ticket,
        by: &str,
        what: String,
        now: Time,
    ) -> store::Result<()> {
        self.store
            .add_ticket_entry(ticket, &Entry::new(EntryKind::Change, by, what, now), false)
    }

    /// Applies an event, and stores the ticket.
    fn advance(
        &mut self,
        ticket: &mut Ticket,
        by: &str,
        event: Event,
        now: Time,
    ) -> store::Result<()> {
        let from = ticket.column;
        ticket.apply(event, self.site(), now);
        if ticket.column != from {
            self.remark(
                ticket,
                by,
                format!("moved it to {}", ticket.column.title()),
                now,
            )?;
        }
        self.agenda.wake_by(ticket.closes);
        self.store.put_ticket(ticket)
    }

    /// Takes in what someone outside the staff said on `ticket`. If that has been merged, it is the
    /// other card that moves, and only its own requester can call it solved.
    fn hear_out(&mut self, ticket: &mut Ticket, entry: &Entry, event: Event, now: Time) -> Done {
        let Some(mut card) = ticket
            .merged_into
            .map(|into| self.store.ticket(into))
            .transpose()?
            .flatten()
        else {
            self.tell_expert(ticket, entry, now)?;
            return Ok(self.advance(ticket, &entry.author, event, now)?);
        };
        self.store.put_ticket(ticket)?;
        if matches!(event, Event::Said(desk::Word::Solved)) && !card.requester.is(&ticket.requester)
        {
            return Ok(());
        }
        self.hear_out(&mut card, entry, event, now)
    }
}
