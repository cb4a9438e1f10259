//! What the state does for suites and maintenance, and for a store that has come from elsewhere.

use std::collections::BTreeSet;

use protocol::{Cause, RefusalKind};
use sched::{Hold, Job, JobId, Reservation};
use site::duty::{Suite, Window};
use site::{ReservationName, Seconds, Time, hostlist};

use super::{Centre, Done, refuse};

impl Centre {
    /// The runs that this store has as going were another host's, so none may be launched again.
    /// What a backup has as waiting may have run since, so it is held for its owner to decide.
    pub fn arrive(&mut self, is_restored: bool, now: Time) -> store::Result<()> {
        for running in self.live.values_mut().filter_map(|live| live.run.as_mut()) {
            running.record.detail.boot.clear();
            self.store.put_run(&running.record)?;
        }
        if is_restored && !self.is_on_slurm() {
            for id in Vec::from_iter(self.live.keys().copied()) {
                (self.sched).edit(id, now, |job| job.hold = job.hold.or(Some(Hold::User)));
            }
            let mut roster = self.store.roster()?;
            roster
                .reached
                .values_mut()
                .for_each(|reached| *reached = now + Seconds(1));
            self.store.put_roster(&roster)?;
        }
        let what = if is_restored {
            "restored the centre from a backup"
        } else {
            "promoted this host"
        };
        self.log(&self.host.owner, None, what.to_owned(), now)?;
        self.apply_effects(now)
    }

    /// Whether there is anyone to pay for it yet.
    pub fn can_run(&self, suite: &Suite) -> bool {
        self.projects.contains_key(&suite.project)
    }

    /// Makes a reservation or replaces the one of its name, whatever runs on its nodes.
    pub fn impose(&mut self, reservation: Reservation, now: Time) -> Done {
        let before = self.sched.unreserve(&reservation.name);
        if let Err(error) = self.sched.reserve(reservation.clone(), true, now) {
            let _ = before.map(|before| self.sched.reserve(before, true, now));
            return refuse(RefusalKind::Reservation, error, "");
        }
        Ok(self.store.put_reservation(&reservation)?)
    }

    pub fn lift(&mut self, name: &ReservationName) -> store::Result<()> {
        self.sched.unreserve(name);
        self.store.delete_reservation(name)
    }

    pub fn running_jobs(&self) -> impl Iterator<Item = (&Job, &sched::Run)> {
        self.sched
            .jobs()
            .filter_map(|job| Some((&**job, job.run.as_ref()?)))
    }

    /// Sends a running job back to the queue or, if it cannot go back, cancels it.
    pub fn displace(&mut self, id: JobId, now: Time) -> store::Result<()> {
        let (Some(job), Some(live)) = (self.sched.job(id), self.live.get(&id)) else {
            return Ok(());
        };
        let by = self.host.owner.clone();
        match self.check_requeueable(job, &live.spec.spec.details) {
            Ok(()) => self.stop(
                id,
                Cause::Requeued { by },
                self.site().scheduling.kill_wait,
                now,
            )?,
            Err(_) => self.cancel(id, &by, now)?,
        }
        self.apply_effects(now)
    }

    /// Cancels a job only if it is still waiting.
    pub fn withdraw(&mut self, id: JobId, now: Time) -> store::Result<()> {
        if self.sched.job(id).is_some_and(|job| job.run.is_none()) {
            self.cancel(id, &self.host.owner.clone(), now)?;
        }
        self.apply_effects(now)
    }

    /// Tells every member of a project, once for each time and set of nodes that a window is given.
    pub fn announce_window(&mut self, window: &Window, now: Time) -> store::Result<()> {
        let site = self.site().clone();
        let cluster = window.cluster.as_ref().unwrap_or(&site.name);
        let nodes = match window.nodes.is_empty() {
            true => cluster.to_string(),
            false => format!("{} of {cluster}", hostlist::fold(&window.nodes)),
        };
        let [from, until] =
            [window.during.start, window.during.end].map(|at| at.show(&site.timezone));
        let when = format!("From {from} until {until}, {nodes} will run no jobs.");
        if self
            .store
            .swap_mark(&format!("maintenance {}", window.name), &when)?
            == when
        {
            return Ok(());
        }
        let text = format!(
            "{when}\n\n{}\n\nA job starts before then only if its time limit lets it end in time, so a shorter --time may help. Waiting jobs keep their places.",
            window.about
        );
        let open = self
            .projects
            .values()
            .filter(|project| project.profile.closed.is_none());
        let members = open
            .flat_map(|project| &project.members)
            .map(|member| member.user.clone());
        let subject = format!("Maintenance of {cluster} from {from}");
        (BTreeSet::from_iter(members).iter())
            .try_for_each(|user| self.notify(user, &subject, &text, now))
    }
}
