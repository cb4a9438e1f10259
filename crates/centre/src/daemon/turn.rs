//! The state's thread. Each turn takes all that has arrived, commits it once, and only then acts
//! and answers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use engine::{Engine, Event};
use protocol::{Person, Refusal, RefusalKind, Reloaded, Reply, Request, Status};
use sched::JobId;
use site::{Site, Time};

use super::disk::Disk;
use super::follower::{Asker, Nudge};
use super::holding::{Held, Holding};
use super::{Call, Error, Input, Verdict, log};
use crate::{Answer, Centre, Fault, Home, Order, is_read};

/// How long to wait before trying again after the store has failed, or on a full disk.
const RETRY: Duration = Duration::from_secs(1);
/// The longest sleep, in case the clock is set while a job waits for a time of day.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// The most inputs in one commit.
const GROUP: usize = 1024;
/// After a pass, the next waits this many times as long as it took, so that a huge queue cannot
/// starve submissions. Passes quicker than [`QUICK_PASS`] follow at once.
const REST_FACTOR: u32 = 3;
const QUICK_PASS: Duration = Duration::from_millis(2);

pub struct Daemon {
    centre: Centre,
    engine: Engine,
    follower: Sender<Nudge>,
    home: Home,
    /// The addresses for login nodes and for agents that the daemon was started with.
    listening: Option<String>,
    hearing: Option<String>,
    booting: Option<String>,
    /// Where the portal is, or why it could not start; and the settings that it started with.
    pub portal: Option<Result<String, String>>,
    portal_settings: site::Portal,
    pub postman: Option<super::postman::Postman>,
    pub stewards: Option<super::stewards::Stewards>,
    pub holding: Holding,
    pairing: Option<site::duty::Standby>,
    pub storekeeper: Option<super::storekeeper::Storekeeper>,
    disk: Disk,
    site_file: PathBuf,
    /// Why the site file on disk is not the one in force, if it is not.
    unapplied: Option<Refusal>,
    /// Why new work is refused, if it is.
    full: Option<Refusal>,
    /// What the engine has reported and the store does not have yet.
    unheard: Vec<Event>,
    waiting: BTreeMap<JobId, Vec<Call>>,
    passes: Passes,
}

struct Passes {
    /// Something has changed since the last one.
    wanted: bool,
    not_before: Instant,
    /// When time alone calls for one.
    due: Option<Time>,
    last: Duration,
    longest: Duration,
}

/// The calls of one turn.
#[derive(Default)]
struct Turn {
    changes: Vec<(super::Answerer, Result<Reply, Refusal>)>,
    tasks: Vec<(Sender<Verdict>, Verdict)>,
    reads: Vec<Call>,
    looks: Vec<super::Look>,
    stop: bool,
    halt: Option<Error>,
}

/// What to tell the caller, and whether the turn can go on.
fn sort_out<T>(result: Result<T, Fault>) -> (Result<T, Refusal>, store::Result<()>) {
    match result {
        Ok(value) => (Ok(value), Ok(())),
        Err(Fault::Refused(refusal)) => (Err(refusal), Ok(())),
        Err(Fault::Store(error)) => (
            Err(Refusal::new(RefusalKind::Unavailable, &error, "")),
            Err(error),
        ),
    }
}

/// Whether Slurm's accounts, limits or reservations may have to follow a change.
fn concerns_slurm(reply: &Reply) -> bool {
    use Reply::*;
    matches!(
        reply,
        AddProject(_)
            | EditProject(_)
            | MoveMoney(_)
            | AddCourse(_)
            | EditCourse(_)
            | RefundTicket(_)
            | Decide(_)
            | ImportProjects(_)
            | RemovePerson(_)
            | Once(_)
    )
}

impl Daemon {
    pub fn new(
        centre: Centre,
        engine: Engine,
        follower: Sender<Nudge>,
        home: &Home,
        site_file: PathBuf,
        unapplied: Option<Refusal>,
    ) -> Daemon {
        let passes = Passes {
            wanted: true,
            not_before: Instant::now(),
            due: None,
            last: Duration::ZERO,
            longest: Duration::ZERO,
        };
        Daemon {
            listening: super::remote::address(centre.site()),
            hearing: super::agents::address(centre.site()),
            booting: super::boot::address(centre.site()),
            portal: None,
            postman: None,
            stewards: None,
            holding: Holding::default(),
            pairing: centre.site().duty.standby.clone(),
            storekeeper: None,
            portal_settings: centre.site().portal.clone(),
            centre,
            engine,
            follower,
            home: home.clone(),
            disk: Disk::new(home),
            site_file,
            unapplied,
            full: None,
            unheard: Vec::new(),
            waiting: BTreeMap::new(),
            passes,
        }
    }

    /// Takes over the runs of the daemon before this one, wherever it stopped.
    pub fn recover(&mut self) -> Result<(), Error> {
        self.mark_engine();
        let runs = self.centre.unfinished_runs();
        let never_began = self.engine.recover(&runs).map_err(Error::Engine)?;
        let mut orders = Vec::from_iter(never_began.into_iter().map(Order::Launch));
        for (run, _) in runs {
            self.centre
                .note_step_socket(run, self.engine.step_socket(run));
            orders.extend(self.centre.orders_to_repeat(run, Time::now()));
        }
        let held = Held {
            orders,
            ..Held::default()
        };
        self.holding.add(&self.centre, held);
        Ok(self.release(Time::now())?)
    }

    pub fn run(&mut self, inbox: &Receiver<Input>) -> Result<(), Error> {
        loop {
            let first = match inbox.recv_timeout(self.sleep()) {
                Ok(input) => Some(input),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            if self.turn(first.into_iter().chain(inbox.try_iter().take(GROUP)))? {
                return Ok(());
            }
        }
    }

    /// For when it has been told to stop.
    pub fn finish(&mut self, unsaved: node::monitor::Unsaved) -> store::Result<()> {
        let store = self.centre.store();
        super::agents::save(store, self.centre.site(), unsaved, Time::now())?;
        store.commit()?;
        self.holding.flush(&self.centre);
        Ok(())
    }

    /// For when it cannot go on.
    pub fn abandon(&self) {
        self.centre.store().leave_as_it_is();
    }

    fn sleep(&self) -> Duration {
        if let Some(soon) = self.holding.look_again() {
            return soon;
        }
        if self.passes.wanted {
            return self
                .passes
                .not_before
                .saturating_duration_since(Instant::now());
        }
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let until =
            |due: Time| Duration::from_secs(due.0.max(0).unsigned_abs()).saturating_sub(now);
        self.passes
            .due
            .map_or(LONGEST_SLEEP, until)
            .min(LONGEST_SLEEP)
    }

    /// Returns whether to stop. It fails only if the state cannot even be read back.
    fn turn(&mut self, inputs: impl Iterator<Item = Input>) -> Result<bool, Error> {
        let now = Time::now();
        self.full = (self.disk.check()).or_else(|| self.holding.refusal(self.centre.site()));
        let mut turn = Turn::default();
        let taken = self.take_in(inputs, &mut turn, now);
        if let Some(why) = turn.halt {
            return Err(why);
        }
        let mut held = Held::default();
        let failure = match taken.and_then(|()| self.centre.commit()) {
            Ok(committed) => {
                self.unheard.clear();
                if let Some(postman) = &mut self.postman {
                    postman.wake(self.centre.site(), committed.has_mail);
                }
                if let Some(stewards) = &mut self.stewards {
                    stewards.wake(&self.centre);
                }
                if let Some(storekeeper) = &mut self.storekeeper {
                    storekeeper.wake(self.centre.site(), committed.is_amended);
                }
                (held.orders, held.news) = (committed.orders, committed.news);
                Ok(())
            }
            Err(error) if error.is_damage() => return Err(error.into()),
            Err(error) => {
                log(&error);
                if error.is_disk_full() {
                    self.disk.release();
                }
                self.centre.roll_back(now)?;
                (self.passes.wanted, self.passes.not_before) = (true, Instant::now() + RETRY);
                Err(Refusal::from(Fault::from(error)))
            }
        };
        for (answer, reply) in turn.changes {
            match failure.clone().and(reply) {
                // Neither is a promise that the standby has to keep.
                reply @ (Err(_) | Ok(Reply::Reload(_))) => {
                    drop(answer.send(reply.map(Answer::Now)))
                }
                Ok(reply) => held.replies.push((answer, reply)),
            }
        }
        let tasks = turn.tasks.into_iter();
        held.tasks
            .extend(tasks.map(|(done, result)| (done, failure.clone().and(result))));
        self.holding.add(&self.centre, held);
        self.release(now)?;
        turn.reads.into_iter().for_each(|call| self.read(call, now));
        turn.looks
            .into_iter()
            .for_each(|look| look(&self.centre, now));
        Ok(turn.stop)
    }

    /// Acts on each commit that is safe, and answers for it.
    fn release(&mut self, now: Time) -> store::Result<()> {
        while let Some(held) = self.holding.next(self.centre.site()) {
            held.orders
                .into_iter()
                .try_for_each(|order| self.give(order))?;
            for (answer, reply) in held.replies {
                if self.centre.is_on_slurm() && concerns_slurm(&reply) {
                    let _ = self.follower.send(Nudge::Changed);
                }
                let _ = answer.send(Ok(Answer::Now(reply)));
            }
            for (done, verdict) in held.tasks {
                let _ = done.send(verdict);
            }
            let waiters = held.news.iter().filter_map(|job| self.waiting.remove(job));
            for call in Vec::from_iter(waiters.flatten()) {
                self.read(call, now);
            }
        }
        Ok(())
    }

    fn take_in(
        &mut self,
        inputs: impl Iterator<Item = Input>,
        turn: &mut Turn,
        now: Time,
    ) -> store::Result<()> {
        self.unheard
            .iter()
            .try_for_each(|event| self.centre.hear(event, now))?;
        for input in inputs {
            self.passes.wanted |= match &input {
                Input::Call(call) => !is_read(&call.request),
                other => !matches!(other, Input::Look(_)),
            };
            match input {
                Input::Call(call) if is_read(&call.request) => turn.reads.push(call),
                Input::Call(Call {
                    caller,
                    request,
                    answer,
                }) => {
                    let (reply, stored) = sort_out(self.change(&caller, request, now));
                    turn.changes.push((answer, reply));
                    stored?;
                }
                Input::Task(task, done) => {
                    let (result, stored) = sort_out(task(&mut self.centre, now));
                    turn.tasks.push((done, result));
                    stored?;
                }
                Input::Look(look) => turn.looks.push(look),
                Input::HungUp(caller, job) => self.centre.abandon(&caller, job, now)?,
                Input::Engine(event) => {
                    if let Event::Ended(
                        run,
                        engine::Outcome {
                            lost_because: Some(cause),
                            ..
                        },
                    ) = &event
                    {
                        log(format_args!("job {} was lost: {cause}", run.job));
                    }
                    self.centre.hear(self.unheard.push_mut(event), now)?;
                }
                Input::Reload => {
                    let owner = self.centre.host().owner.clone();
                    let (reloaded, stored) = sort_out(self.reload(&owner, None, now));
                    reloaded.err().into_iter().for_each(log);
                    stored?;
                }
                Input::Stop => turn.stop = true,
                Input::Halt(why) => turn.halt = Some(why),
            }
        }
        if turn.stop {
            Ok(())
        } else {
            self.schedule(now)
        }
    }

    fn schedule(&mut self, now: Time) -> store::Result<()> {
        let passes = &mut self.passes;
        passes.wanted |= passes.due.is_some_and(|due| due <= now);
        let began = Instant::now();
        if !passes.wanted || began < passes.not_before {
            return Ok(());
        }
        if self.full.is_some() {
            passes.not_before = began + RETRY;
            return Ok(());
        }
        self.centre.schedule(now)?;
        passes.last = began.elapsed();
        passes.longest = passes.longest.max(passes.last);
        passes.not_before = if passes.last < QUICK_PASS {
            began
        } else {
            Instant::now() + (passes.last * REST_FACTOR).min(RETRY)
        };
        (passes.wanted, passes.due) = (false, self.centre.next_wake(now));
        Ok(())
    }

    fn change(&mut self, caller: &Person, request: Request, now: Time) -> Result<Reply, Fault> {
        match (&request, &self.full) {
            (Request::Submission(_), Some(full)) => Err(full.clone().into()),
            (Request::Reload(reload), _) => {
                self.centre.authorise(caller, &request)?;
                let other = reload
                    .site_file
                    .as_ref()
                    .map(|path| path.as_path().to_owned());
                Ok(Reply::Reload(self.reload(caller, other, now)?.into()))
            }
            _ => match self.holding.refusal(self.centre.site()) {
                Some(refusal) => Err(refusal.into()),
                None => self.centre.change(caller, request, now),
            },
        }
    }

    fn reload(
        &mut self,
        caller: &Person,
        other: Option<PathBuf>,
        now: Time,
    ) -> Result<Reloaded, Fault> {
        let path = other.unwrap_or_else(|| self.site_file.clone());
        let loaded = Site::load(&path).map_err(|error| {
            Refusal::new(
                RefusalKind::Invalid,
                error,
                "the centre goes on under the file that it had",
            )
        })?;
        let changed = self.centre.reload(loaded.site, &loaded.text, now)?;
        log(format_args!("read {} again", path.display()));
        if changed {
            self.centre.log(
                caller,
                None,
                format!("changed the site file, {}", path.display()),
                now,
            )?;
        }
        self.mark_engine();
        let _ = self.follower.send(Nudge::Changed);
        (self.site_file, self.unapplied) = (path.clone(), None);
        Ok(Reloaded {
            site_file: path.into(),
            changed,
        })
    }

    /// Lets a client tell at a glance whether Slurm's commands are Slurm's own here.
    fn mark_engine(&self) {
        let mark = self.home.slurm_mark();
        let _ = if self.centre.is_on_slurm() {
            std::fs::write(mark, "")
        } else {
            std::fs::remove_file(mark)
        };
    }

    fn read(&mut self, call: Call, now: Time) {
        if let Request::SyncSlurm(sync) = &call.request
            && self.centre.is_on_slurm()
            && self.centre.authorise(&call.caller, &call.request).is_ok()
        {
            return drop(self.follower.send(Nudge::Sync(Asker {
                sync: **sync,
                answer: call.answer,
            })));
        }
        let mut answer = self
            .centre
            .read(&call.caller, &call.request, now)
            .map_err(Refusal::from);
        match &mut answer {
            Ok(Answer::NotYet(job)) => return self.waiting.entry(*job).or_default().push(call),
            Ok(Answer::Now(Reply::GetStatus(status))) => self.complete(status),
            _ => {}
        }
        let _ = call.answer.send(answer);
    }

    /// Adds what only the daemon knows.
    fn complete(&self, status: &mut Status) {
        let (enforcement, site) = (self.engine.enforcement(), self.centre.site());
        status.site_file = self.site_file.clone().into();
        status.last_pass_us = self.passes.last.as_micros() as u64;
        status.longest_pass_us = self.passes.longest.as_micros() as u64;
        (status.enforcement, status.not_enforced) = match self.centre.is_on_slurm() {
            true => ("Slurm".to_owned(), Vec::new()),
            false => (enforcement.mode.to_string(), enforcement.not_enforced),
        };
        match &self.portal {
            Some(Err(cause)) => status.warnings.push(format!("there is no portal: {cause}")),
            started => status.portal = started.clone().and_then(Result::ok),
        }
        status.standby = self.holding.status(site);
        if let Some(stewards) = &self.stewards {
            status.backed_up = stewards.door.worries.backed_up();
            status.warnings.extend(stewards.door.worries.all());
        }
        if let Some(standby) = status.standby.as_ref().filter(|standby| !standby.following) {
            let host = &standby.host;
            (status.warnings).push(format!("the standby, {host}, is not following"));
        }
        let place = |standby: &Option<site::duty::Standby>| {
            standby.clone().map(|own| (own.hosts, own.key_file))
        };
        let changed = [
            (
                "listen under [slurm]",
                super::remote::address(site) != self.listening,
            ),
            (
                "listen under [monitoring]",
                super::agents::address(site) != self.hearing,
            ),
            (
                "the address under [boot]",
                super::boot::address(site) != self.booting,
            ),
            (
                "[standby]",
                place(&site.duty.standby) != place(&self.pairing),
            ),
            ("[portal]", site.portal != self.portal_settings),
        ];
        for (what, _) in changed.into_iter().filter(|(_, changed)| *changed) {
            status.warnings.push(format!(
                "{what} takes effect after `hpcsite down` and `hpcsite up`"
            ));
        }
        let unapplied = self.unapplied.iter().map(|refusal| {
            format!("the centre runs under its earlier site file, because {refusal}")
        });
        status
            .warnings
            .extend(unapplied.chain(self.full.iter().map(Refusal::to_string)));
    }

    fn give(&mut self, order: Order) -> store::Result<()> {
        match order {
            Order::Launch(run) => {
                self.centre
                    .launch(run)?
                    .into_iter()
                    .for_each(|launch| self.engine.launch(launch));
                self.centre
                    .note_step_socket(run, self.engine.step_socket(run));
            }
            Order::Stop { run, cause, grace } => self.engine.stop(run, cause, grace.0),
            Order::Signal {
                run,
                signal,
                target,
            } => self.engine.signal(run, signal, target),
            Order::SetTimeLimit { run, limit } => self.engine.set_time_limit(run, limit.0),
            Order::Forget(run) => self.engine.forget(run),
        }
        Ok(())
    }
}
