//! The state's thread. Each turn takes all that has arrived, commits it once, and only then acts
//! and answers.

mod passes;
mod reload;
mod status;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};

use engine::{Engine, Event};
use protocol::{Person, Refusal, RefusalKind, Reply, Request};
use sched::JobId;
use site::{Site, Time};

use super::disk::Disk;
use super::follower::{Asker, Nudge};
use super::holding::{Held, Holding};
use super::postman::Postman;
use super::stewards::Stewards;
use super::storekeeper::Storekeeper;
use super::{Call, Door, Error, Input, Verdict, log};
use crate::{Answer, Centre, Fault, Home, Order, is_read};
use passes::Passes;

/// The most inputs in one commit.
const GROUP: usize = 1024;

pub struct Daemon {
    centre: Centre,
    engine: Engine,
    follower: Sender<Nudge>,
    home: Home,
    /// Some settings are read only at the start.
    started_with: Arc<Site>,
    /// Where the portal is, or why it could not start.
    pub portal: Option<Result<String, String>>,
    postman: Postman,
    stewards: Stewards,
    pub holding: Holding,
    storekeeper: Storekeeper,
    door: Door,
    disk: Disk,
    site_file: PathBuf,
    /// Why the site file on disk is not the one in force, if it is not.
    unapplied: Option<Refusal>,
    /// Why new work is refused, if it is: the disk is full, or the standby is missing.
    no_work: Option<Refusal>,
    /// What the engine has reported and the store does not have yet.
    unheard: Vec<Event>,
    waiting: BTreeMap<JobId, Vec<Call>>,
    passes: Passes,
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

impl Drop for Daemon {
    fn drop(&mut self) {
        self.door.readers.close();
    }
}

impl Daemon {
    pub fn new(
        centre: Centre,
        engine: Engine,
        follower: Sender<Nudge>,
        door: &Door,
        home: &Home,
        site_file: PathBuf,
        unapplied: Option<Refusal>,
    ) -> Daemon {
        Daemon {
            started_with: centre.site().clone(),
            portal: None,
            postman: Postman::new(door.clone(), centre.host().owner.clone()),
            stewards: Stewards::new(home),
            holding: Holding::default(),
            storekeeper: Storekeeper::new(door.clone(), home),
            door: door.clone(),
            centre,
            engine,
            follower,
            home: home.clone(),
            disk: Disk::new(home),
            site_file,
            unapplied,
            no_work: None,
            unheard: Vec::new(),
            waiting: BTreeMap::new(),
            passes: Passes::new(),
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
            let sleep = (self.holding.look_again()).unwrap_or_else(|| self.passes.sleep());
            let first = match inbox.recv_timeout(sleep) {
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

    /// Returns whether to stop. It fails only if the state cannot even be read back.
    fn turn(&mut self, inputs: impl Iterator<Item = Input>) -> Result<bool, Error> {
        let now = Time::now();
        self.no_work = (self.disk.check()).or_else(|| self.holding.refusal(self.centre.site()));
        let mut turn = Turn::default();
        let taken = self.take_in(inputs, &mut turn, now);
        if let Some(why) = turn.halt {
            return Err(why);
        }
        let mut held = Held::default();
        let failure = match taken.and_then(|()| self.centre.commit()) {
            Ok(committed) => {
                self.unheard.clear();
                self.postman.wake(self.centre.site(), committed.has_mail);
                self.stewards.wake(&self.door, &self.centre);
                self.storekeeper
                    .wake(self.centre.site(), committed.is_amended);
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
                self.passes.put_off();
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
        self.door.readers.trim();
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
        if turn.stop || !self.passes.is_due(now) {
            return Ok(());
        }
        match self.no_work {
            Some(_) => self.passes.put_off(),
            None => self.passes.make(&mut self.centre, now)?,
        }
        Ok(())
    }

    fn change(&mut self, caller: &Person, request: Request, now: Time) -> Result<Reply, Fault> {
        match (&request, &self.no_work) {
            (Request::Submission(_), Some(refusal)) => Err(refusal.clone().into()),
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
