//! A scheduler with a clock and no money.

use std::sync::Arc;

use hpcsite_sched::*;
use site::{Seconds, Site, Time, Wiring};

pub struct Free;

impl Credit for Free {
    fn covers(&self, offer: Offer) -> bool {
        offer.owner.project.as_str() != "broke"
    }
}

impl Purse for Free {
    fn hold(&mut self, _: JobId, offer: Offer) -> f64 {
        offer.totals.cores.into()
    }
}

pub struct Rig {
    pub sched: Scheduler,
    pub now: Time,
}

pub fn owner(user: &str, project: &str) -> Owner {
    Owner {
        user: user.parse().unwrap(),
        project: project.parse().unwrap(),
    }
}

/// One task of `cores` cores.
pub fn ask(cores: u32, minutes: u64) -> Ask {
    Ask {
        cores_per_task: Some(cores),
        time_limit: Some(Seconds(minutes * 60)),
        ..Ask::default()
    }
}

pub fn on(partition: &str, ask: Ask) -> Ask {
    Ask {
        partitions: vec![partition.to_owned()],
        ..ask
    }
}

pub fn over(nodes: u32, ask: Ask) -> Ask {
    Ask {
        nodes: Some(nodes),
        ..ask
    }
}

impl Rig {
    /// Nodes `n1`… of 8 cores, 8 GiB and 2 GPUs, all in `main`, and whatever `more` adds. Only
    /// age gives priority, unless `more` has a `[priority]`.
    pub fn new(nodes: u32, more: &str) -> Rig {
        let priority = if more.contains("[priority]") {
            ""
        } else {
            "[priority]\nweights = { fair_share = 0, age = 1000, size = 0, partition = 0 }"
        };
        Rig::of(&format!(
            "format = 1\n[site]\nname = 't'\ntimezone = 'UTC'\nstand_ins = true\n\
             [nodes.a]\nnames = 'n[1-{nodes}]'\ncpu = {{ sockets = 1, cores = 8 }}\nmemory = '8 GiB'\ngpu = {{ model = 'v100', count = 2 }}\n\
             [partitions.main]\nnodes = 'n[1-{nodes}]'\nmax_time = '30d'\nrate = '1 SU/core-min'\ndefault = true\n{priority}\n{more}"
        ))
    }

    pub fn of(site: &str) -> Rig {
        let site = Site::parse(site).unwrap_or_else(|errors| panic!("{errors}"));
        Rig {
            sched: Scheduler::new(Arc::new(site), JobId(1)),
            now: Time(1_000_000),
        }
    }

    /// With `leaf` nodes to a switch, and `pod` switches to a group.
    pub fn wired(mut self, leaf: u32, pod: u32) -> Rig {
        let nodes = self.sched.site().nodes.len() as u32;
        let wiring = Wiring {
            switches: (0..nodes).map(|node| node / leaf).collect(),
            groups: (0..nodes.div_ceil(leaf))
                .map(|switch| switch / pod)
                .collect(),
            ..Wiring::default()
        };
        self.sched = self.sched.on(Some(wiring));
        self
    }

    pub fn submit(&mut self, ask: Ask) -> JobId {
        self.submit_with(ask, |_| ())
    }

    pub fn submit_with(&mut self, ask: Ask, change: impl FnOnce(&mut Job)) -> JobId {
        let me = owner("u", "p");
        let mut job = Job::new(
            "job",
            me.clone(),
            self.sched.admit(&ask, &me).unwrap().demand,
            self.now,
        );
        change(&mut job);
        self.sched.submit(job, &[], self.now)
    }

    pub fn array(&mut self, ask: Ask, tasks: &str, throttle: Option<u32>) -> JobId {
        self.submit_with(ask, |job| {
            job.array = Some(ArrayPart {
                parent: job.id,
                tasks: tasks.parse().unwrap(),
                throttle,
            })
        })
    }

    /// Submits a job that must start at once.
    #[track_caller]
    pub fn start(&mut self, ask: Ask) -> JobId {
        let id = self.submit(ask);
        assert_eq!(self.pass(), [id]);
        id
    }

    pub fn effects(&mut self) -> Vec<Effect> {
        self.sched.schedule(self.now, &mut Free);
        self.sched.take_effects()
    }

    /// The jobs that a pass starts.
    pub fn pass(&mut self) -> Vec<JobId> {
        self.effects()
            .into_iter()
            .filter_map(|effect| {
                if let Effect::Start(id) = effect {
                    Some(id)
                } else {
                    None
                }
            })
            .collect()
    }

    pub fn wait(&mut self, minutes: u64) {
        self.now = self.after(minutes);
    }

    pub fn after(&self, minutes: u64) -> Time {
        self.now + Seconds(minutes * 60)
    }

    pub fn end(&mut self, id: JobId, succeeded: bool) {
        self.sched.finish(id, succeeded, self.now).unwrap();
    }

    pub fn job(&self, id: JobId) -> &Job {
        self.sched.job(id).unwrap()
    }

    pub fn reason(&self, id: JobId) -> Option<Reason> {
        self.sched.survey(self.now, &Free).standing(self.job(id)).0
    }

    pub fn nodes_of(&self, id: JobId) -> Vec<(&str, u32)> {
        self.job(id)
            .run
            .as_ref()
            .unwrap()
            .shares
            .iter()
            .map(|share| (share.node.as_str(), share.tasks))
            .collect()
    }

    pub fn names(&self, ids: &[JobId]) -> Vec<String> {
        ids.iter()
            .map(|&id| self.job(id).reference().to_string())
            .collect()
    }
}

/// The table that has jobs placed so. The rig's wiring stands in for its topology.
pub fn placed(placement: &str) -> String {
    format!("[fabric]\ntopology = 'fat-tree:radix=8,levels=3'\nplacement = '{placement}'\n")
}
