//! Random submissions, cancellations, failures and restarts, against an engine that keeps its own
//! account of what it was told to run. `HPCSITE_SEEDS=1000` tries more seeds.

use std::collections::{BTreeMap, BTreeSet};

use engine::{Ending, Event, Launch, Outcome, RunId, StoppedBy};
use fastrand::Rng;
use hpcsite_centre::Order;
use ledger::Period;
use protocol::*;
use sched::{Condition, Dependencies, GpuAsk, JobId, JobRef, MemoryAsk, Reason, TaskSet};
use site::{Bytes, Seconds, Su, Time};

use crate::rig::*;

const SITE: &str = include_str!("simulation.toml");
const USERS: [&str; 3] = ["ann", "bob", "cy"];
const PROJECTS: [&str; 3] = ["p0", "p1", "p2"];
const NODES: [&str; 4] = ["c1", "c2", "c3", "g1"];
const NODE_MEMORY: u64 = 8 << 30;

struct Process {
    launch: Launch,
    started: Time,
    ends: Time,
    stopped_by: Option<StoppedBy>,
}

struct World {
    rig: Rig,
    random: Rng,
    running: BTreeMap<RunId, Process>,
    /// Kept, as a supervisor keeps it, until the centre says to forget it.
    ended: BTreeMap<RunId, Outcome>,
    launched: BTreeSet<RunId>,
    acknowledged: Vec<(JobId, u32)>,
    /// What each project should have been charged, by this file's own arithmetic.
    charged: BTreeMap<String, i64>,
    seen: BTreeSet<State>,
}

impl World {
    fn new(seed: u64) -> World {
        let mut rig = Rig::new(SITE);
        PROJECTS
            .into_iter()
            .for_each(|project| rig.project(project, &USERS, 4000));
        let (running, ended, launched, charged, seen) = Default::default();
        World {
            rig,
            random: Rng::with_seed(seed),
            running,
            ended,
            launched,
            acknowledged: Vec::new(),
            charged,
            seen,
        }
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn some_job(&mut self) -> JobRef {
        let recent = &self.acknowledged[self.acknowledged.len().saturating_sub(12)..];
        let (id, tasks) = self.random.choice(recent).copied().unwrap_or((JobId(1), 1));
        JobRef {
            id,
            task: (tasks > 1 && self.random.bool()).then(|| self.random.u32(..tasks)),
        }
    }

    fn submission(&mut self) -> Submission {
        let mut submission = job(
            self.pick(&["main", "main", "low", "low", "gpu"]),
            self.random.u32(1..=6),
            self.random.u64(1..=6),
        );
        submission.project = Some(self.pick(&PROJECTS).to_owned());
        let (target, tasks) = (self.some_job(), self.random.u32(2..8));
        let condition = self.pick(&[
            Condition::AfterOk(target),
            Condition::AfterAny(target),
            Condition::AfterNotOk(target),
            Condition::AfterCorr(target),
            Condition::After(target, Seconds(60)),
            Condition::Singleton,
        ]);
        let (ask, random) = (&mut submission.details.ask, &mut self.random);
        let mut sometimes = || random.u8(..5) == 0;
        ask.nodes = sometimes().then_some(2);
        ask.exclusive = sometimes() && sometimes();
        ask.gpus = sometimes().then_some(GpuAsk::PerNode(1));
        ask.memory = if sometimes() {
            MemoryAsk::PerNode(Bytes(5 << 30))
        } else {
            MemoryAsk::Share
        };
        ask.licences
            .extend(sometimes().then(|| ("ansys".to_owned(), 1)));
        submission.details.requeue = sometimes().then(&mut sometimes).map(|no| !no);
        submission.begin = sometimes().then_some(self.rig.now + Seconds(200));
        submission.array = sometimes().then(|| ArrayAsk {
            tasks: (0..tasks).collect::<TaskSet>(),
            throttle: sometimes().then_some(2),
        });
        if sometimes() {
            submission.dependencies = Dependencies {
                cancel_if_impossible: true,
                ..Dependencies::new([condition], false)
            };
        }
        submission
    }

    /// One thing that someone does. Refusals are part of the game.
    fn act(&mut self) {
        let (user, project, node) = (
            self.pick(&USERS),
            self.pick(&PROJECTS).to_owned(),
            self.pick(&NODES).parse().unwrap(),
        );
        let (job, amount, now) = (
            self.some_job(),
            Su::whole(self.random.i64(1..2000)),
            self.rig.now,
        );
        let limit = JobUpdate {
            time_limit: Some(TimeChange::To(Seconds(self.random.u64(30..400)))),
            ..JobUpdate::default()
        };
        let money = |movement| {
            Request::from(MoveMoney {
                movement,
                reason: String::new(),
            })
        };
        let control = |action| {
            Request::from(Control {
                jobs: vec![job.into()],
                action,
            })
        };
        let request = match self.random.u8(..40) {
            0..24 => {
                let submission = self.submission();
                let tasks = submission
                    .array
                    .as_ref()
                    .map_or(1, |array| array.tasks.len());
                return self.acknowledged.extend(
                    self.rig
                        .call(user, submission)
                        .ok()
                        .map(|submitted| (submitted.id, tasks)),
                );
            }
            24..27 => control(Action::Cancel),
            27 => control(Action::Hold { as_user: false }),
            28 => control(Action::Release),
            29 => control(Action::Requeue { hold: false }),
            30 => control(Action::Update(limit.into())),
            31 => SetNodes {
                nodes: vec![node],
                state: NodeChange::Down {
                    reason: "smoke".to_owned(),
                },
            }
            .into(),
            32..34 => SetNodes {
                nodes: NODES.map(|node| node.parse().unwrap()).into(),
                state: NodeChange::Resume,
            }
            .into(),
            34..36 => money(Movement::Grant {
                project,
                amount,
                period: Period {
                    starts: Some(now + Seconds(60)),
                    ends: Some(now + Seconds(600)),
                },
            }),
            36 => money(Movement::Transfer {
                from: project,
                to: "p0".to_owned(),
                amount,
            }),
            37 => money(Movement::Refund { job, amount: None }),
            38 => money(Movement::Revoke { project, amount }),
            _ => Reserve {
                name: None,
                start: now + Seconds(400),
                end: now + Seconds(600),
                nodes: NodeChoice::Named(vec![node]),
                users: Vec::new(),
                projects: Vec::new(),
                maintenance: true,
                ignore_jobs: false,
            }
            .into(),
        };
        let _ = self.rig.centre.change(&person("root"), request, now);
        self.rig.turn();
    }

    fn obey(&mut self) {
        let now = self.rig.now;
        for order in std::mem::take(&mut self.rig.orders) {
            match order {
                Order::Launch(run) => {
                    assert!(self.launched.insert(run), "run {run} was launched twice");
                    let launch = self.rig.centre.launch(run).unwrap().unwrap();
                    self.running.insert(
                        run,
                        Process {
                            launch,
                            started: now,
                            ends: now + Seconds(self.random.u64(..420)),
                            stopped_by: None,
                        },
                    );
                }
                Order::Stop { run, cause, grace } => {
                    self.running.get_mut(&run).into_iter().for_each(|process| {
                        process.ends = process.ends.min(now + grace);
                        process.stopped_by.get_or_insert(StoppedBy::Request(cause));
                    })
                }
                Order::SetTimeLimit { run, limit } => self
                    .running
                    .get_mut(&run)
                    .into_iter()
                    .for_each(|process| process.launch.time_limit_s = Some(limit.0)),
                Order::Forget(run) => drop(self.ended.remove(&run)),
                Order::Signal { .. } => {}
            }
        }
        self.check_that_nothing_is_given_twice();
    }

    fn check_that_nothing_is_given_twice(&self) {
        let (mut taken, mut memory, mut seats) = (BTreeSet::new(), BTreeMap::new(), 0);
        for Process { launch, .. } in self.running.values() {
            seats += usize::from(launch.licences.is_some());
            for node in &launch.nodes {
                let parts = node
                    .cores
                    .iter()
                    .map(|&core| ("core", core, 4))
                    .chain(node.gpus.iter().map(|&gpu| ("GPU", gpu, 2)));
                parts.for_each(|(kind, index, count)| {
                    assert!(
                        index < count && taken.insert((&node.name, kind, index)),
                        "{kind} {index} of {}",
                        node.name
                    )
                });
                *memory.entry(&node.name).or_insert(0) += node.memory_bytes;
            }
        }
        assert!(seats <= 2 && memory.values().all(|&used| used <= NODE_MEMORY));
    }

    /// Ends the processes whose time has come, and tells the centre.
    fn run_for(&mut self, seconds: u64) {
        self.rig.now = self.rig.now + Seconds(seconds);
        let now = self.rig.now;
        let limit =
            |process: &Process| process.started + Seconds(process.launch.time_limit_s.unwrap());
        for (run, process) in self
            .running
            .extract_if(.., |_, process| process.ends.min(limit(process)) <= now)
            .collect::<Vec<_>>()
        {
            let stopped_by = process
                .stopped_by
                .or((limit(&process) < process.ends).then_some(StoppedBy::TimeLimit));
            let end = process.ends.min(limit(&process) + Seconds(3));
            self.ended.insert(
                run,
                outcome(
                    process.started,
                    end,
                    Ending::Exited(self.random.i32(-4..2).max(0)),
                    stopped_by,
                ),
            );
        }
        self.report();
    }

    fn report(&mut self) {
        for (run, outcome) in self.ended.clone() {
            self.rig
                .centre
                .hear(&Event::Ended(run, outcome), self.rig.now)
                .unwrap();
        }
    }

    /// The daemon dies with what it has not committed, and the orders that it has not given.
    fn restart(mut self, host_crashed: bool) -> World {
        self.rig = self.rig.restart();
        let unfinished: Vec<RunId> = self
            .rig
            .centre
            .unfinished_runs()
            .into_iter()
            .map(|(run, _)| run)
            .collect();
        self.ended.retain(|run, _| unfinished.contains(run));
        for run in unfinished {
            if host_crashed {
                self.running.remove(&run);
                self.launched.insert(run);
                self.ended.insert(
                    run,
                    Outcome {
                        ended_at: self.rig.now.0,
                        ..Outcome::lost("crash")
                    },
                );
            } else if !self.launched.contains(&run) {
                self.rig.orders.push(Order::Launch(run));
            }
            self.rig
                .orders
                .extend(self.rig.centre.orders_to_repeat(run, self.rig.now));
        }
        self.obey();
        self
    }

    fn check_the_money(&mut self) {
        for project in self.rig.call("root", GetProjects::default()).unwrap() {
            assert!(
                project
                    .grants
                    .iter()
                    .all(|grant| grant.remaining >= grant.held && grant.held >= Su::ZERO),
                "{project:?}"
            );
            assert_eq!(
                project.grants.iter().map(|grant| grant.held).sum::<Su>(),
                project.balance.held_su
            );
        }
    }

    /// With every obstacle that people put up taken away, every job must come to its end.
    fn drain(&mut self) {
        self.rig
            .call(
                "root",
                SetNodes {
                    nodes: NODES.map(|node| node.parse().unwrap()).into(),
                    state: NodeChange::Resume,
                },
            )
            .unwrap();
        for project in PROJECTS.map(str::to_owned) {
            let movement = Movement::Grant {
                project,
                amount: Su::whole(10_000_000),
                period: Period::ALWAYS,
            };
            self.rig
                .call(
                    "root",
                    MoveMoney {
                        movement,
                        reason: String::new(),
                    },
                )
                .unwrap();
        }
        let jobs = self
            .acknowledged
            .iter()
            .map(|&(id, _)| JobRef::from(id).into())
            .collect();
        self.rig
            .call(
                "root",
                Control {
                    jobs,
                    action: Action::Release,
                },
            )
            .unwrap();
        for _ in 0..5000 {
            self.obey();
            let queue = self.rig.call("root", GetQueue::default()).unwrap();
            if queue.is_empty() {
                return;
            }
            let could_start = queue
                .iter()
                .any(|view| view.reason == Some(Reason::Resources));
            let reserved = !self
                .rig
                .call("root", GetCluster)
                .unwrap()
                .reservations
                .is_empty();
            assert!(
                !could_start || reserved || !self.running.is_empty(),
                "a job waits for an idle machine"
            );
            self.run_for(60);
            self.rig.turn();
        }
        panic!(
            "starved: {:#?}",
            self.rig.call("root", GetQueue::default()).unwrap()
        );
    }

    fn check_the_history(&mut self) {
        let history = self
            .rig
            .call(
                "root",
                GetHistory {
                    every_run: true,
                    ..GetHistory::default()
                },
            )
            .unwrap()
            .jobs;
        let (mut runs, mut tasks) = (
            BTreeSet::new(),
            BTreeMap::<JobId, BTreeMap<JobId, u32>>::new(),
        );
        for view in &history {
            self.seen.insert(view.state);
            tasks
                .entry(view.job.root())
                .or_default()
                .insert(view.job.id, view.job.count());
            let Some(run) = &view.run else { continue };
            assert!(runs.insert(RunId {
                job: view.job.id.0,
                attempt: run.attempt
            }));
            // The site's rates are per second, so that nothing here needs rounding.
            let per_second = match run.partition.as_str() {
                "main" => i64::from(view.allocation.cores) * 1_000_000,
                "low" => i64::from(view.allocation.cores) * 250_000,
                _ => i64::from(view.allocation.nodes) * 5_000_000,
            };
            let seconds = if view.state == State::NodeFail {
                0
            } else {
                run.elapsed.min(run.time_limit).0
            };
            *self
                .charged
                .entry(view.job.owner.project.to_string())
                .or_default() += per_second * seconds as i64;
        }
        assert_eq!(runs, self.launched);
        let counts: Vec<_> = tasks
            .into_iter()
            .map(|(root, records)| (root, records.values().sum()))
            .collect();
        assert_eq!(
            counts, self.acknowledged,
            "each acknowledged job and task has ended, once"
        );

        let (mut sum, mut posted) = (0, BTreeMap::<String, i64>::new());
        let visit = |_, entry: &ledger::Entry| {
            for posting in &entry.postings {
                sum += posting.amount.0;
                if (entry.kind, posting.account)
                    == (ledger::EntryKind::Charge, ledger::Account::Spent)
                {
                    *posted.entry(posting.project.to_string()).or_default() += posting.amount.0;
                }
            }
        };
        self.rig.centre.store().each_entry(visit).unwrap();
        self.charged.retain(|_, su| *su != 0);
        assert_eq!((sum, &posted), (0, &self.charged));
        self.rig.audit();
    }
}

fn simulate(seed: u64) -> BTreeSet<State> {
    let mut world = World::new(seed);
    for _ in 0..250 {
        world.act();
        if world.random.u8(..25) == 0 {
            world = world.restart(false);
        }
        world.obey();
        let seconds = world.random.u64(..90);
        world.run_for(seconds);
        match world.random.u8(..60) {
            0 => world = world.restart(true),
            1 | 2 => world = world.restart(false),
            3 => world.rig.centre.roll_back(world.rig.now).unwrap(),
            _ => {}
        }
        world.rig.turn();
        world.obey();
        world.check_the_money();
    }
    world.rig.audit();
    world.drain();
    world.check_the_history();
    world.seen
}

#[test]
fn nothing_is_given_twice_overdrawn_lost_or_starved() {
    let seeds = std::env::var("HPCSITE_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    let seen: BTreeSet<State> = (0..seeds)
        .inspect(|seed| println!("seed {seed}"))
        .flat_map(simulate)
        .collect();
    use State::*;
    assert_eq!(
        seen,
        [
            Completed, Failed, Cancelled, Timeout, NodeFail, Preempted, Requeued
        ]
        .into(),
        "every kind of end must occur"
    );
}
