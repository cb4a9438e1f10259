//! The state of a rehearsal, and its events.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use ledger::{Fate as Ending, Hold, Ledger, RunId, Tariff};
use protocol::Digest;
use rustc_hash::FxHashMap;
use sched::{Effect, JobId, Offer, Outage, Reservation, Scheduler};
use site::{NodeId, PartitionId, Role, Seconds, Site, Time, Wiring};

use super::route::{Route, Router, tariff};
use super::{Fate, Lost, Meter, Policy, Replay, Settings};
use crate::workload::{Oddity, Workload, note};

/// Jobs between two words of progress, which is also when the journal is emptied.
const STRIDE: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    /// A job's run, by its number, has done its work, or its time of grace is over.
    Ends(JobId, RunId),
    Leaves(JobId, RunId),
    Fails(NodeId),
    Mended(NodeId),
    /// A maintenance window is over.
    Wake,
}

/// A job that the scheduler has.
struct Live {
    /// Its position in the workload.
    index: usize,
    route: Rc<Route>,
    /// The seconds of work that it has yet to do, at the workload's pace.
    left: f64,
    queued: Time,
    failures: u32,
    run: Option<Run>,
}

struct Run {
    id: RunId,
    partition: PartitionId,
    tariff: Tariff,
    hold: Hold,
}

/// Every wallet is unlimited, so that the queue shows the machine and not the budgets.
struct Purse<'a> {
    site: &'a Site,
    ledger: &'a mut Ledger,
    live: &'a mut FxHashMap<JobId, Live>,
    runs: &'a mut u64,
    now: Time,
}

impl sched::Credit for Purse<'_> {
    fn covers(&self, _: Offer) -> bool {
        true
    }
}

impl sched::Purse for Purse<'_> {
    fn hold(&mut self, job: JobId, offer: Offer) -> f64 {
        let tariff = tariff(self.site, offer.partition, offer.totals);
        let hold = self.ledger.hold(
            &offer.owner.project,
            tariff.price(offer.time_limit),
            self.now,
        );
        *self.runs += 1;
        if let Some(live) = self.live.get_mut(&job) {
            live.run = Some(Run {
                id: RunId(*self.runs),
                partition: offer.partition,
                tariff,
                hold,
            });
        }
        tariff.weight(offer.totals.cores)
    }
}

pub struct Stage<'a> {
    site: Arc<Site>,
    workload: &'a Workload,
    settings: Settings,
    sched: Scheduler,
    ledger: Ledger,
    router: Router,
    now: Time,
    events: BinaryHeap<Reverse<(Time, Event)>>,
    /// The events that are not a node's failure or mending, which would go on for ever.
    awaited: usize,
    live: FxHashMap<JobId, Live>,
    running: usize,
    busy_cores: u64,
    runs: u64,
    /// Each node's own, by its name, so that it fails at the same times on two machines that have it.
    dice: FxHashMap<NodeId, Rng>,
    nodes_down: usize,
    name: Arc<str>,
    effects: Vec<Effect>,
    result: Replay,
}

impl<'a> Stage<'a> {
    pub fn new(
        site: Site,
        wiring: Option<Wiring>,
        workload: &'a Workload,
        settings: Settings,
    ) -> Stage<'a> {
        let (site, now) = (
            Arc::new(site),
            workload.jobs.first().map_or(Time(0), |job| job.submitted),
        );
        let (sched, mut ledger) = (
            Scheduler::new(site.clone(), JobId(1)).on(wiring),
            Ledger::default(),
        );
        let mut sched = if settings.policy == Policy::Fcfs {
            sched.without_backfill()
        } else {
            sched
        };
        for owner in &workload.owners {
            ledger.open(&owner.project, true);
            sched.set_shares(owner.project.clone(), 1);
        }
        let result = Replay {
            policy: settings.policy,
            fates: vec![Fate::default(); workload.jobs.len()],
            since: now,
            until: now,
            core_s: vec![0; site.node_types.len()],
            preempted: Lost::default(),
            failed: Lost::default(),
            su: site::Su::ZERO,
            counts: workload.counts.clone(),
            meter: Meter::new(now),
            longest_queue: 0,
            overloaded: false,
            scenes: Vec::new(),
        };
        let (router, events, live, dice) = (
            Router::new(&site),
            BinaryHeap::new(),
            FxHashMap::default(),
            FxHashMap::default(),
        );
        Stage {
            site,
            workload,
            settings,
            sched,
            ledger,
            router,
            now,
            events,
            awaited: 0,
            live,
            running: 0,
            busy_cores: 0,
            runs: 0,
            dice,
            nodes_down: 0,
            name: "".into(),
            effects: Vec::new(),
            result,
        }
    }

    fn set_the_scene(&mut self) {
        let site = self.site.clone();
        for (number, window) in site.twin.maintenance.iter().enumerate() {
            let (start, nodes) = (
                self.now + window.after,
                window
                    .nodes
                    .iter()
                    .map(|&node| site.node(node).name.clone())
                    .collect(),
            );
            let name = format!("maintenance{number}")
                .parse()
                .expect("letters and digits make a name");
            let booking = Reservation {
                name,
                start,
                end: start + window.lasts,
                nodes,
                users: Vec::new(),
                projects: Vec::new(),
                maintenance: true,
            };
            self.expect(booking.end, Event::Wake);
            self.sched
                .reserve(booking, true, self.now)
                .expect("the site file's windows do not overlap");
        }
        let nodes = (0..site.nodes.len() as u32)
            .map(NodeId)
            .filter(|&node| site.type_of(node).role == Role::Compute);
        for node in nodes.filter(|_| site.twin.failures.is_some()) {
            let digest = Digest::of(&[
                site.node(node).name.as_str().as_bytes(),
                &self.settings.seed.to_le_bytes(),
            ]);
            self.dice.insert(
                node,
                Rng::with_seed(u64::from_le_bytes(digest.0.as_chunks().0[0])),
            );
            self.doom(node);
        }
    }

    pub fn play(mut self, progress: &mut dyn FnMut(usize)) -> Replay {
        self.set_the_scene();
        let (jobs, mut next) = (&self.workload.jobs, 0);
        while next < jobs.len() || !self.live.is_empty() && self.awaited + self.nodes_down > 0 {
            let times = [
                self.submission(next),
                self.events.peek().map(|&Reverse((time, _))| time),
            ];
            let Some(now) = times.into_iter().flatten().min() else {
                break;
            };
            self.now = now;
            let waiting = self.live.len() - self.running;
            self.result
                .meter
                .advance(self.now, [self.busy_cores, waiting as u64]);
            self.result.longest_queue = self.result.longest_queue.max(waiting);
            if waiting > self.settings.longest_queue
                || self
                    .now
                    .since(self.result.until.max(jobs[jobs.len() - 1].submitted))
                    > site::limits::DURATION + site::limits::DURATION
            {
                self.result.overloaded = true;
                break;
            }
            while let Some(&Reverse((_, event))) = self
                .events
                .peek()
                .filter(|Reverse((time, _))| *time == self.now)
            {
                self.events.pop();
                self.happen(event);
            }
            while self.submission(next) == Some(self.now) {
                if next * self.settings.scenes / jobs.len() > self.result.scenes.len() {
                    self.note_scene();
                }
                self.arrive(next);
                next += 1;
                if next.is_multiple_of(STRIDE) {
                    self.ledger.take_changes();
                    progress(next);
                }
            }
            if next == jobs.len() && self.settings.backlog.is_some() {
                break;
            }
            self.schedule();
        }
        (0..self.live.len()).for_each(|_| note(&mut self.result.counts, Oddity::NeverStarted));
        self.result.su = self
            .ledger
            .wallets()
            .values()
            .map(|wallet| wallet.spent)
            .sum();
        self.result
    }

    /// When a job of the workload is submitted, as far as is known now.
    fn submission(&self, index: usize) -> Option<Time> {
        let job = self.workload.jobs.get(index)?;
        match self.settings.backlog {
            None => Some(job.submitted),
            Some(backlog) => (self.live.len() - self.running < backlog).then_some(self.now),
        }
    }

    fn note_scene(&mut self) {
        let mut running = Vec::from_iter(
            self.sched
                .jobs()
                .filter_map(|job| Some((job.id, job.run.as_ref()?))),
        );
        running.sort_unstable_by_key(|&(id, _)| id);
        let nodes = |(_, run): (_, &sched::Run)| {
            let nodes = run
                .shares
                .iter()
                .map(|share| self.sched.node_named(&share.node));
            nodes.flatten().collect()
        };
        self.result
            .scenes
            .push(running.into_iter().map(nodes).collect());
    }

    fn expect(&mut self, time: Time, event: Event) {
        self.awaited += usize::from(!matches!(event, Event::Fails(_) | Event::Mended(_)));
        self.events.push(Reverse((time, event)));
    }

    fn doom(&mut self, node: NodeId) {
        if let Some((dice, failures)) = self.dice.get_mut(&node).zip(self.site.twin.failures) {
            let life = Seconds(crate::exponential(dice, failures.every.0 as f64) as u64 + 1);
            self.expect(self.now + life, Event::Fails(node));
        }
    }

    fn happen(&mut self, event: Event) {
        self.awaited -= usize::from(!matches!(event, Event::Fails(_) | Event::Mended(_)));
        let is_current = |job, run| {
            self.live
                .get(&job)
                .and_then(|live| live.run.as_ref())
                .is_some_and(|own| own.id == run)
        };
        match event {
            Event::Ends(job, run) if is_current(job, run) => self.end(job, Ending::Ordinary),
            Event::Leaves(job, run) if is_current(job, run) => self.end(job, Ending::Preempted),
            Event::Ends(..) | Event::Leaves(..) | Event::Wake => {}
            Event::Fails(node) => {
                let author = self.workload.owners[0].user.clone();
                self.sched.set_outage(
                    node,
                    Some(Outage {
                        down: true,
                        reason: String::new(),
                        author,
                        since: self.now,
                    }),
                );
                self.nodes_down += 1;
                for job in self.sched.jobs_on(node).collect::<Vec<_>>() {
                    self.end(job, Ending::NodeFailure);
                }
                self.expect(
                    self.now
                        + self
                            .site
                            .twin
                            .failures
                            .map_or(Seconds::ZERO, |failures| failures.repair),
                    Event::Mended(node),
                );
            }
            Event::Mended(node) => {
                self.sched.set_outage(node, None);
                self.nodes_down -= 1;
                self.doom(node);
            }
        }
    }

    fn arrive(&mut self, index: usize) {
        let job = &self.workload.jobs[index];
        let Some(route) = self.router.route(&self.sched, self.workload, job) else {
            return note(&mut self.result.counts, Oddity::TooWide);
        };
        let left = job.runs_for.0 as f64;
        for (oddity, is) in [
            (Oddity::Moved, route.moved),
            (Oddity::Split, left * route.slowest > route.longest.0 as f64),
        ] {
            is.then(|| note(&mut self.result.counts, oddity));
        }
        self.submit(Live {
            index,
            route,
            left,
            queued: self.now,
            failures: 0,
            run: None,
        });
    }

    fn submit(&mut self, live: Live) {
        let (job, route) = (&self.workload.jobs[live.index], &live.route);
        let limit = job.limit.0 as f64 - (job.runs_for.0 as f64 - live.left);
        let time_limit =
            Seconds((limit * route.slowest).ceil() as u64).clamp(Seconds(1), route.longest);
        let (owner, demand) = (
            self.workload.owners[job.owner as usize].clone(),
            route.demand(time_limit),
        );
        let id = self.sched.submit(
            sched::Job::new(self.name.clone(), owner, demand, self.now),
            &[],
            self.now,
        );
        self.live.insert(id, live);
    }

    fn schedule(&mut self) {
        let now = self.now;
        self.sched.schedule(
            now,
            &mut Purse {
                site: &self.site,
                ledger: &mut self.ledger,
                live: &mut self.live,
                runs: &mut self.runs,
                now,
            },
        );
        self.sched.move_effects(&mut self.effects);
        self.effects.reverse();
        while let Some(effect) = self.effects.pop() {
            let (Effect::Start(id) | Effect::Preempt { victim: id, .. }) = effect else {
                continue;
            };
            let Some((live, run)) = self
                .live
                .get(&id)
                .and_then(|live| Some((live, live.run.as_ref()?)))
            else {
                continue;
            };
            if let Effect::Preempt { grace, .. } = effect {
                self.expect(now + grace, Event::Leaves(id, run.id));
            } else if let Some(placed) = self.sched.job(id).and_then(|job| job.run.as_ref()) {
                let needs = Seconds(
                    (live.left * live.route.slowness[run.partition.0 as usize]).round() as u64,
                );
                self.result.fates[live.index].waited.0 += now.since(live.queued).0;
                self.busy_cores += u64::from(placed.totals().cores);
                self.running += 1;
                self.expect(now + needs.min(placed.time_limit), Event::Ends(id, run.id));
            }
        }
    }

    /// Charges a run, and retires its job or queues it again.
    fn end(&mut self, id: JobId, ending: Ending) {
        let Some((mut live, job)) = self.live.remove(&id).zip(self.sched.job(id)) else {
            return;
        };
        let Some((run, placed)) = live.run.take().zip(job.run.as_ref()) else {
            return;
        };
        let (now, result) = (self.now, &mut self.result);
        let (elapsed, cores) = (now.since(placed.started), u64::from(placed.totals().cores));
        for share in &placed.shares {
            let kind = self
                .sched
                .node_named(&share.node)
                .map_or(0, |node| self.site.node(node).node_type);
            result.core_s[kind] += share.cores.len() as u64 * elapsed.0;
        }
        let charge = run.tariff.price(ledger::billable(
            elapsed,
            placed.time_limit,
            ending.is_free(&self.site.charging),
        ));
        self.ledger
            .settle(&job.owner.project, run.id, run.hold, charge, now);
        let fate = &mut result.fates[live.index];
        (fate.ran, fate.su, live.queued, result.until) =
            (fate.ran + elapsed, fate.su + charge, now, now);
        (self.running, self.busy_cores) = (self.running - 1, self.busy_cores - cores);

        if ending == Ending::Ordinary {
            let slowness = live.route.slowness[run.partition.0 as usize];
            live.left -= elapsed.0 as f64 / slowness;
            self.sched.finish(id, true, now);
            return if (live.left * slowness).round() >= 1.0 {
                self.submit(live)
            } else {
                fate.partition = Some(run.partition)
            };
        }
        let lost = if ending == Ending::Preempted {
            &mut result.preempted
        } else {
            &mut result.failed
        };
        *lost = Lost {
            runs: lost.runs + 1,
            core_s: lost.core_s + cores * elapsed.0,
        };
        live.failures += u32::from(ending == Ending::NodeFailure);
        if live.failures > self.site.scheduling.max_requeues {
            self.sched.finish(id, false, now);
            return note(&mut result.counts, Oddity::FailedTooOften);
        }
        self.sched.requeue(id, now);
        self.live.insert(id, live);
    }
}
