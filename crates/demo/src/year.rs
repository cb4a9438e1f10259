//! The history: one event after another, with this in the engine's place.

mod money;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use centre::{Fault, Order};
use engine::{Ending, Outcome, RunId, StoppedBy};
use fastrand::Rng;
use protocol::{Action, Control, NodeChange, NodeChoice, Person, Reserve, SetNodes};
use sched::{JobId, JobRef};
use site::{Seconds, Time};

use crate::Result;
use crate::cast::{self, Project, name};
use crate::driver::Driver;
use crate::workload::{self, BUSIEST, Plan, STREAMS};

const SEED: u64 = 2019;
/// Nodes that fail for two days, and the fractions of the history at which they do.
const FAILURES: [(&str, f64); 3] = [
    ("tara-c-007", 0.21),
    ("tara-g-002", 0.48),
    ("tara-c-031", 0.77),
];
/// The last runs end within this long of the present, so that real ones can take their place.
const CHANGEOVER: Seconds = Seconds(20 * 60);
/// Everything happens on a tenth of a minute, so that charges have few decimals to read.
const TICK: Seconds = Seconds(6);

fn on_tick(time: Time) -> Time {
    time + Seconds((-time.0).rem_euclid(TICK.0 as i64) as u64)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// By position among the projects.
    Begin(usize),
    /// By position in [`STREAMS`].
    Arrive(usize),
    End(RunId),
    Fail(&'static str),
    Mend(&'static str),
    /// A day of maintenance is announced.
    Announce,
    /// So that the queue moves when nothing else happens.
    Wake,
    CloseQueue,
}

struct Job {
    stream: usize,
    plan: Plan,
    /// Its present run, and when that started.
    run: Option<(RunId, Time)>,
}

pub struct Year {
    driver: Driver,
    projects: Vec<Project>,
    random: Rng,
    first: Time,
    last: Time,
    agenda: BTreeSet<(Time, Event)>,
    /// Each stream's mean seconds between submissions.
    intervals: [f64; STREAMS.len()],
    jobs: BTreeMap<JobId, Job>,
}

impl Year {
    pub fn new(
        site_file: &str,
        caller: &Person,
        work_dir: &Path,
        days: u16,
        last: Time,
    ) -> Result<Year> {
        let last = on_tick(last - TICK);
        let first = last - Seconds(u64::from(days) * Seconds::DAY.0);
        let mut random = Rng::with_seed(SEED);
        let mut year = Year {
            driver: Driver::new(site_file, caller, work_dir, first)?,
            projects: cast::projects(&caller.name, &mut random),
            intervals: STREAMS
                .each_ref()
                .map(|stream| stream.interval(&mut random)),
            random,
            first,
            last,
            agenda: BTreeSet::new(),
            jobs: BTreeMap::new(),
        };
        let beginnings = year.projects.iter().enumerate();
        let events = beginnings
            .map(|(index, project)| (project.begins, Event::Begin(index)))
            .chain((0..STREAMS.len()).map(|stream| (0.0, Event::Arrive(stream))))
            .chain(FAILURES.map(|(node, when)| (when, Event::Fail(node))))
            .chain([(0.55, Event::Announce)]);
        for (when, event) in events.collect::<Vec<_>>() {
            year.plan(year.moment(when), event);
        }
        year.plan(last - CHANGEOVER, Event::CloseQueue);
        Ok(year)
    }

    pub fn play(&mut self) -> Result {
        while let Some((at, event)) = self.agenda.pop_first().filter(|&(at, _)| at <= self.last) {
            self.driver.now = at;
            self.happen(event)?;
            self.obey()?;
        }
        self.driver.now = self.last;
        Ok(())
    }

    pub fn finish(self) -> (Driver, Vec<Project>) {
        (self.driver, self.projects)
    }

    fn plan(&mut self, at: Time, event: Event) {
        self.agenda.insert((on_tick(at), event));
    }

    fn moment(&self, progress: f64) -> Time {
        self.first + Seconds((self.last.since(self.first).0 as f64 * progress) as u64)
    }

    fn progress(&self, time: Time) -> f64 {
        time.since(self.first).0 as f64 / self.last.since(self.first).0 as f64
    }

    fn happen(&mut self, event: Event) -> Result {
        let now = self.driver.now;
        match event {
            Event::Begin(project) => self.add_project(project),
            Event::Arrive(stream) => {
                self.plan_arrival(stream);
                self.submit(stream)
            }
            Event::End(run) => self.end(run, None),
            Event::Fail(node) => {
                self.plan(now + Seconds(2 * Seconds::DAY.0), Event::Mend(node));
                let reason = "it stopped answering".to_owned();
                self.set_node(node, NodeChange::Down { reason })
            }
            Event::Mend(node) => self.set_node(node, NodeChange::Resume),
            Event::Announce => {
                let start = self.moment(self.progress(now) + 0.02);
                let end = start + Seconds::DAY;
                self.plan(end, Event::Wake);
                let maintenance = Reserve {
                    name: Some(name("maintenance")),
                    start,
                    end,
                    nodes: NodeChoice::All(None),
                    users: vec![self.driver.caller.name.clone()],
                    projects: Vec::new(),
                    maintenance: true,
                    ignore_jobs: true,
                };
                self.driver.administer(maintenance).map(drop)
            }
            Event::Wake => Ok(()),
            Event::CloseQueue => {
                self.agenda
                    .retain(|(_, event)| !matches!(event, Event::Arrive(_)));
                let pending = self.jobs.extract_if(.., |_, job| job.run.is_none());
                let jobs = pending.map(|(id, _)| JobRef::from(id).into()).collect();
                let action = Action::Cancel;
                self.driver.administer(Control { jobs, action }).map(drop)
            }
        }
    }

    fn set_node(&mut self, node: &str, state: NodeChange) -> Result {
        let nodes = vec![name(node)];
        self.driver.administer(SetNodes { nodes, state })
    }

    /// Candidates come at the busiest rate, and each is kept as often as its hour is that busy.
    fn plan_arrival(&mut self, stream: usize) {
        let mut at = self.driver.now;
        loop {
            let gap = -(1.0 - self.random.f64()).ln() * self.intervals[stream] / BUSIEST;
            at = at + Seconds(gap as u64 + 1);
            if self.random.f64() * BUSIEST < workload::activity(at, self.progress(at)) {
                self.plan(at, Event::Arrive(stream));
                return;
            }
        }
    }

    fn submit(&mut self, stream: usize) -> Result {
        let queue = self
            .jobs
            .values()
            .filter(|job| job.stream == stream && job.run.is_none());
        if queue.count() >= STREAMS[stream].patience {
            return Ok(());
        }
        let (mut random, now) = (self.random.fork(), self.driver.now);
        let eagerness = |project: &Project| self.eagerness(project, &STREAMS[stream], now);
        let Some(project) = workload::weighted(&self.projects, eagerness, &mut random) else {
            return Ok(());
        };
        let user = project.members[random.usize(..project.members.len())].clone();
        let (ask, plan) = STREAMS[stream].draw(&mut random);
        let job_name = format!("{}-{:03}", project.job_name, random.u32(1..1000));
        let submission = self.driver.job(&job_name, &project.name, ask);
        if !money::can_afford(&mut self.driver, project, self.first, self.last)? {
            return Ok(());
        }
        match self.driver.call(&user, submission) {
            Ok(submitted) => drop(self.jobs.insert(
                submitted.id,
                Job {
                    stream,
                    plan,
                    run: None,
                },
            )),
            // People do ask for what they cannot have.
            Err(Fault::Refused(_)) => {}
            Err(fault) => return Err(fault.into()),
        }
        Ok(())
    }

    /// Does what the centre orders, until it orders nothing that changes anything.
    fn obey(&mut self) -> Result {
        let mut has_stopped = true;
        while std::mem::take(&mut has_stopped) {
            for order in self.driver.turn()? {
                match order {
                    Order::Launch(run) => self.launch(run),
                    Order::Stop { run, cause, .. } => {
                        self.end(run, Some(cause))?;
                        has_stopped = true;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn launch(&mut self, run: RunId) {
        let (Some(job), now) = (self.jobs.get_mut(&JobId(run.job)), self.driver.now) else {
            return;
        };
        let latest = (self.last - Seconds(self.random.u64(..CHANGEOVER.0))).max(now);
        if now + job.plan.length > latest {
            (job.plan.ending, job.plan.stopped_by) = (Ending::Exited(0), None);
        }
        job.run = Some((run, now));
        let end = latest.min(now + job.plan.length);
        self.plan(end, Event::End(run));
    }

    /// A run that has been stopped is still on the agenda, and is passed over when its time comes.
    fn end(&mut self, run: RunId, stop: Option<engine::StopCause>) -> Result {
        let (id, now) = (JobId(run.job), self.driver.now);
        let Some(job) = self.jobs.get_mut(&id) else {
            return Ok(());
        };
        let Some((_, started)) = job.run.take_if(|(present, _)| *present == run) else {
            return Ok(());
        };
        let (ending, stopped_by) = match stop {
            Some(cause) => (Ending::Signalled(15), Some(StoppedBy::Request(cause))),
            None => (job.plan.ending.clone(), job.plan.stopped_by),
        };
        let (cores, elapsed_ms) = (u64::from(job.plan.cores), now.since(started).0 * 1000);
        let outcome = Outcome {
            started_at: started.0,
            ended_at: now.0,
            elapsed_ms,
            ending,
            stopped_by,
            cpu_user_ms: elapsed_ms * cores / 100 * self.random.u64(55..97),
            cpu_system_ms: elapsed_ms * cores / 100,
            peak_memory_bytes: (cores * self.random.u64(200..3000)) << 20,
            steps: Vec::new(),
            lost_because: None,
        };
        if stop != Some(engine::StopCause::Preempted) {
            self.jobs.remove(&id);
        }
        self.driver
            .centre
            .hear(&engine::Event::Ended(run, outcome), now)?;
        match stopped_by {
            Some(StoppedBy::Memory) if self.random.u32(..5) == 0 => {
                money::refund(&mut self.driver, id)
            }
            _ => Ok(()),
        }
    }
}
