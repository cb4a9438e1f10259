//! The helpdesk's errands: what takes a job's output or a mail's parsing, off the state's thread.

use desk::fix::{Run, recognise};
use desk::mail::{Letter, jobs_named};
use protocol::words::counted;
use protocol::{
    Column, Explanation, GetAnswers, GetBoard, GetHelp, GetMail, GetReceipt, Help, IncomingMail,
    IngestMail, Ingested, Matter, Paging, ReadOutput, Refusal, RefusalKind, Reply, Request, State,
    Subject,
};
use sched::JobRef;
use site::{Bytes, Time, limits};

use super::{Done, Errand};
use crate::state::Arrival;

const MOST_ANSWERS: u32 = 3;
/// Of the overdue tickets, how many are named among the matters that need attention.
const MOST_OVERDUE: usize = 8;

impl Errand<'_> {
    pub(super) fn run_for_desk(&self, request: Request) -> Done<Reply> {
        let caller = self.caller.clone();
        Ok(match request {
            Request::GetHelp(get) => Reply::GetHelp(self.help(*get)?.into()),
            Request::IngestMail(ingest) => Reply::IngestMail(self.ingest(*ingest)?.into()),
            Request::OpenTicket(ask) => {
                let evidence = ask
                    .job
                    .map(|job| self.evidence(job, Some(&caller.name)))
                    .transpose()?;
                let ticket = self
                    .door
                    .change(move |centre, now| centre.open_ticket(&caller, *ask, evidence, now))?;
                Reply::OpenTicket(ticket.into())
            }
            Request::AttachJob(attach) => {
                let sheet = self.call(protocol::GetTicket {
                    ticket: attach.ticket,
                })?;
                let evidence = self.evidence(attach.job, sheet.ticket.requester.user.as_ref())?;
                let ticket = self.door.change(move |centre, now| {
                    centre.attach_evidence(&caller, attach.ticket, evidence, now)
                })?;
                Reply::AttachJob(ticket.into())
            }
            _ => {
                return Err(Refusal::new(
                    RefusalKind::Invalid,
                    "that operation is not an errand",
                    "",
                ));
            }
        })
    }

    fn help(&self, GetHelp { question, job }: GetHelp) -> Done<Help> {
        let why = job.map(|job| self.diagnose(job)).transpose()?;
        let (summary, mut fixes) = why
            .map(|why| (Some(why.summary), why.fixes))
            .unwrap_or_default();
        for mut fix in recognise(&self.site, &question, None) {
            if fixes.iter().all(|known| known.failure != fix.failure) {
                fix.fix = self.fix_by_module(&fix).unwrap_or(fix.fix);
                fixes.push(fix);
            }
        }
        let seen = fixes.iter().map(|fix| fix.failure.as_str());
        let search = seen
            .chain([question.as_str()])
            .collect::<Vec<_>>()
            .join("\n");
        let answers = match search.trim().is_empty() {
            true => Vec::new(),
            false => {
                self.call(GetAnswers {
                    search,
                    paging: Paging::first(MOST_ANSWERS),
                })?
                .items
            }
        };
        Ok(Help {
            summary,
            fixes,
            answers,
        })
    }

    /// Explains a job, with the failures that its output shows if the caller may read that.
    pub(super) fn diagnose(&self, job: JobRef) -> Done<Explanation> {
        let mut why = self.explain(job)?;
        let receipt = (!why.state.is_live())
            .then(|| self.call(GetReceipt { job }).ok())
            .flatten();
        // Of an array, the last task that failed.
        let runs = receipt.map(|receipt| receipt.runs).unwrap_or_default();
        let Some(last) = runs
            .iter()
            .max_by_key(|run| (run.state == why.state, run.started))
        else {
            return Ok(why);
        };
        let task = last.job.parse().unwrap_or(job);
        let read = |errors| {
            self.output(&ReadOutput {
                job: task,
                errors,
                offset: None,
            })
            .ok()
        };
        let output = read(false);
        let errors = output
            .as_ref()
            .is_none_or(|output| output.errors_apart)
            .then(|| read(true))
            .flatten();
        let text: Vec<_> = output
            .into_iter()
            .chain(errors)
            .map(|output| output.text)
            .collect();
        let run = Run {
            partition: last.partition.as_str(),
            gpus: last.allocation.gpus,
            memory_per_node: Bytes(
                last.allocation.memory.0 / u64::from(last.allocation.nodes.max(1)),
            ),
            time_limit: last.time_limit_s,
            exit_code: last.exit.code,
            out_of_memory: last.state == State::OutOfMemory,
            out_of_time: last.state == State::Timeout,
        };
        for mut fix in recognise(&self.site, &text.join("\n"), Some(&run)) {
            let named = self.fix_by_module(&fix);
            let seen = fix
                .seen
                .iter()
                .map(|line| format!("Its output says: {line}"));
            why.details.extend(seen);
            // The record's own advice has the job's numbers in it, and so is the better.
            match why
                .fixes
                .iter_mut()
                .find(|known| known.failure == fix.failure && known.seen.is_none())
            {
                Some(known) => {
                    known.seen = fix.seen;
                    if let Some(named) = named {
                        why.advice.retain(|line| *line != known.fix);
                        why.advice.insert(0, named.clone());
                        known.fix = named;
                    }
                }
                None => {
                    fix.fix = named.unwrap_or(fix.fix);
                    why.advice
                        .insert(why.fixes.len().min(why.advice.len()), fix.fix.clone());
                    why.fixes.push(fix);
                }
            }
        }
        Ok(why)
    }

    fn ingest(&self, IngestMail { mails, anyway }: IngestMail) -> Done<Vec<Ingested>> {
        if mails
            .iter()
            .any(|mail| mail.bytes.0.len() > limits::MAIL_BYTES)
        {
            let cause = format!("the mail is over {} MiB", limits::MAIL_BYTES >> 20);
            return Err(Refusal::new(
                RefusalKind::Limit,
                cause,
                "leave large files on the cluster, and say where",
            ));
        }
        let arrivals: Vec<_> = mails
            .into_iter()
            .map(|mail| self.arrival(mail, anyway))
            .collect();
        self.door.change(move |centre, now| {
            arrivals
                .into_iter()
                .map(|arrival| centre.take_mail(arrival, now))
                .collect()
        })
    }

    fn arrival(&self, mail: IncomingMail, anyway: bool) -> Arrival {
        let settings = self.site.mail.as_ref();
        let mut letter = Letter::read(&mail.bytes.0, settings.map(|settings| &settings.address));
        letter.automatic.take_if(|_| anyway);
        let user = settings
            .zip(letter.from.as_ref())
            .and_then(|(settings, from)| settings.user_at(from));
        let named = match letter.automatic.is_some() || letter.unreadable {
            true => Vec::new(),
            false => jobs_named(&format!("{}\n{}", letter.subject, letter.text)),
        };
        // A number that is no job's is only a number.
        let evidence = named
            .iter()
            .filter_map(|job| self.evidence(job.parse().ok()?, user.as_ref()).ok());
        Arrival {
            evidence: evidence.collect(),
            mail,
            letter,
        }
    }

    pub(super) fn desk_matters(&self, now: Time) -> Done<Vec<Matter>> {
        let (board, mail) = (self.call(GetBoard::default())?, self.call(GetMail)?);
        let matter = |urgent, about, text| Matter {
            urgent,
            about,
            text,
        };
        let cards = board.columns.iter().flat_map(|column| &column.tickets);
        let mut late: Vec<_> = cards.filter(|ticket| ticket.is_overdue(now)).collect();
        late.sort_by_key(|ticket| ticket.due);
        late.truncate(MOST_OVERDUE);
        let named = late.iter().map(|ticket| {
            matter(
                true,
                Subject::Ticket(ticket.id),
                format!("ticket {} is overdue: {}", ticket.id, ticket.subject),
            )
        });
        let counts = [
            (
                true,
                Subject::Desk,
                board.overdue.saturating_sub(late.len() as u64),
                "more ticket",
                "overdue",
            ),
            (
                false,
                Subject::Desk,
                board.columns[Column::Issue as usize].count,
                "ticket",
                "in Issue, for someone to look at",
            ),
            (
                true,
                Subject::Mail,
                mail.failed,
                "mail",
                "not sent, and given up",
            ),
        ];
        let counts = counts.into_iter().filter(|(_, _, count, ..)| *count > 0);
        let counts = counts.map(|(urgent, about, count, noun, what)| {
            matter(urgent, about, format!("{} {what}", counted(count, noun)))
        });
        let faults = mail
            .faults
            .into_iter()
            .map(|fault| matter(true, Subject::Mail, fault));
        Ok(faults.chain(named).chain(counts).collect())
    }
}
