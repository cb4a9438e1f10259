//! `--mail-type`, on the embedded engine.

use std::sync::Arc;

use protocol::MailEvent::{
    ArrayTasks, Begin, End, Fail, InvalidDepend, Requeue, TimeLimit, TimeUsed,
};
use protocol::{Cause, JobMail, MailEvent, Spec, State};
use sched::{Job, JobId, JobRef};
use site::{Seconds, Su, Time};
use store::Outgoing;

use super::{address_for, notice, sending};
use crate::state::Centre;
use crate::state::why::how;

/// A job that wants mail.
struct Subscriber {
    job: Arc<Job>,
    spec: Arc<Spec>,
}

impl Subscriber {
    fn wants(&self, event: MailEvent) -> bool {
        self.spec.details.mail.events.contains(&event)
    }

    /// Whether its mail is about its array as a whole.
    fn is_whole_array(&self) -> bool {
        self.job.array.is_some() && !self.wants(ArrayTasks)
    }

    fn name(&self) -> JobRef {
        match self.is_whole_array() {
            true => self.job.root().into(),
            false => self.job.reference(),
        }
    }
}

impl Centre {
    /// For a submission.
    pub(in crate::state) fn mail_warning(&self, mail: &JobMail) -> Option<String> {
        let is_in_vain = !mail.events.is_empty() && sending(self.site()).is_none();
        is_in_vain.then(|| "--mail-type has no effect: this centre sends no mail".to_owned())
    }

    fn subscriber(&self, id: JobId, job: Option<&Arc<Job>>) -> Option<Subscriber> {
        sending(self.site())?;
        let spec = &self.live.get(&id)?.spec.spec;
        let job = job.filter(|_| !spec.details.mail.events.is_empty())?;
        Some(Subscriber {
            job: job.clone(),
            spec: spec.clone(),
        })
    }

    fn job_notices(&self, to: &Subscriber, news: &str, more: &str) -> Vec<Outgoing> {
        let (name, owner) = (to.name(), [to.job.owner.user.to_string()]);
        let subject = format!("Job {name} ({}) {news}", to.job.name);
        let link = self.link(&format!("/jobs/{name}"));
        let text = format!(
            "On {}, job {name} {news}.{more}\n\n`hpcsite job why {name}` says more.{link}",
            self.site().name
        );
        let named = &to.spec.details.mail.to;
        let recipients = if named.is_empty() { &owner[..] } else { named };
        let write = |to: &String| {
            sending(self.site())
                .and_then(|mail| notice(mail, address_for(mail, to)?, &subject, &text))
        };
        recipients.iter().take(10).filter_map(write).collect()
    }

    fn tell_of_job(
        &mut self,
        to: &Subscriber,
        news: &str,
        more: &str,
        now: Time,
    ) -> store::Result<()> {
        self.job_notices(to, news, more)
            .into_iter()
            .try_for_each(|notice| self.post(Some(notice), now))
    }

    pub(in crate::state) fn mail_start(&mut self, id: JobId) -> store::Result<()> {
        let Some(to) = self.subscriber(id, self.sched.job(id)) else {
            return Ok(());
        };
        let Some(run) = &to.job.run else {
            return Ok(());
        };
        if to.is_whole_array()
            && !self
                .store
                .swap_mark(&format!("began {}", to.name()), "yes")?
                .is_empty()
        {
            return Ok(());
        }
        for &event in &to.spec.details.mail.events {
            match event {
                Begin => self.tell_of_job(
                    &to,
                    "has started",
                    &format!(" It may run for {}.", run.time_limit),
                    run.started,
                )?,
                // It waits in the outbox, from which the run's end takes it back.
                TimeUsed(percent) => {
                    let at = run.started + Seconds(run.time_limit.0 * u64::from(percent) / 100);
                    let notices = self.job_notices(
                        &to,
                        &format!("has used {percent}% of its time limit"),
                        "",
                    );
                    notices
                        .iter()
                        .try_for_each(|notice| self.store.queue_mail(notice, at, Some(id)))?;
                    self.pending.has_mail = true;
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(in crate::state) fn mail_requeue(&mut self, id: JobId, now: Time) -> store::Result<()> {
        let Some(to) = self.subscriber(id, self.sched.job(id)) else {
            return Ok(());
        };
        self.store.take_back_mail(id, now)?;
        match to.wants(Requeue) && !to.is_whole_array() {
            true => self.tell_of_job(&to, "was sent back to the queue", "", now),
            false => Ok(()),
        }
    }

    /// For a record that has just been stored as ended.
    pub(in crate::state) fn mail_end(&mut self, job: &Arc<Job>, now: Time) -> store::Result<()> {
        let Some(to) = self.subscriber(job.id, Some(job)) else {
            return Ok(());
        };
        self.store.take_back_mail(job.id, now)?;
        let Some(ending) = self.store.job(job.id)?.and_then(|record| record.ending) else {
            return Ok(());
        };
        let (states, news, more) = if !to.is_whole_array() {
            let runs = self.store.runs_of(job)?;
            let (exit, charge) = (
                runs.last().map(|run| run.detail.exit),
                runs.iter().map(|run| run.charge).sum::<Su>(),
            );
            let news = how(
                ending.state,
                ending.cause.as_ref(),
                exit.unwrap_or_default(),
            );
            (vec![ending.state], news, format!(" It cost {charge} SU."))
        } else if self.sched.parts(to.name()).next().is_none() {
            self.store.swap_mark(&format!("began {}", to.name()), "")?;
            let states: Vec<_> = self
                .store
                .endings(job.root())?
                .into_iter()
                .map(|(_, state)| state)
                .collect();
            let kinds = State::ALL
                .into_iter()
                .filter(|state| states.contains(state));
            let kinds: Vec<_> = kinds.map(State::name).collect();
            (
                states,
                format!("has ended, with tasks {}", kinds.join(" and ")),
                String::new(),
            )
        } else {
            return Ok(());
        };
        let is_wanted = to.wants(End)
            || to.wants(Fail) && states.iter().any(|&state| state != State::Completed)
            || to.wants(TimeLimit) && states.contains(&State::Timeout)
            || to.wants(InvalidDepend) && ending.cause == Some(Cause::DependencyNeverSatisfied);
        match is_wanted {
            true => self.tell_of_job(&to, &news, &more, now),
            false => Ok(()),
        }
    }
}
