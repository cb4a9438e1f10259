//! The tasks of one step.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Instant;

use nix::unistd::{Pid, getsid};

use super::child::{self, Descriptors};
use super::environment::Environment;
use super::job::{Job, after};
use super::notice;
use super::placement::Placement;
use crate::outcome::unix_now;
use crate::step::Request;
use crate::step::wire::{Answer, Placed};
use crate::sys::{self, Usage};
use crate::{Ending, StepEnd, StepRecord, StopCause, StoppedBy, processes};

pub struct Step {
    id: u32,
    request: Request,
    placement: Placement,
    environment: Environment,
    started: Instant,
    /// The lowest rank that has not been started. Beyond the last, once no more may be.
    next_rank: usize,
    ranks: HashMap<Pid, u32>,
    /// Each task leads a session, which may outlast it.
    sessions: HashSet<Pid>,
    worst: Option<Ending>,
    usage: Usage,
    stopped_by: Option<StoppedBy>,
    kill_at: Option<Instant>,
    /// The whole run is ending, and its grace time applies instead of any kill of ours.
    left_to_run: bool,
    answers: Vec<Answer>,
}

impl Step {
    pub fn new(job: &Job, id: u32, request: Request, placement: Placement) -> Self {
        let launch = &job.launch;
        let placed = Placed {
            step: id,
            nodes: node_names(job, &placement),
            task_nodes: placement.tasks.iter().map(|task| task.share).collect(),
            pmi: request.pmi && placement.tasks.len() > 1,
            job_name: launch.name.clone(),
            user: launch.user.name.clone(),
            array: launch.pattern_facts().array,
        };
        Self {
            id,
            environment: Environment::for_step(job, id, &request, &placement),
            request,
            placement,
            started: Instant::now(),
            next_rank: 0,
            ranks: HashMap::new(),
            sessions: HashSet::new(),
            worst: None,
            usage: Usage::default(),
            stopped_by: None,
            kill_at: None,
            left_to_run: false,
            answers: vec![Answer::Placed(placed)],
        }
    }

    /// `salloc`'s command has none.
    pub fn id(&self) -> Option<u32> {
        (!self.request.interactive).then_some(self.id)
    }

    pub fn parent(&self) -> Option<u32> {
        self.request.parent
    }

    pub fn record(&self, job: &Job) -> Option<StepRecord> {
        let shares = self.placement.shares.iter();
        Some(StepRecord {
            id: self.id()?,
            name: self.request.name.clone(),
            nodes: node_names(job, &self.placement),
            tasks: self.placement.tasks.len() as u32,
            cores: shares.map(|share| share.cores.len() as u32).sum(),
            started_at: unix_now(),
            end: None,
        })
    }

    /// The resources that other steps must wait for.
    pub fn holding(&self) -> Option<&Placement> {
        (!self.request.interactive && !self.request.shape.overlap).then_some(&self.placement)
    }

    pub fn take_answers(&mut self) -> Vec<Answer> {
        std::mem::take(&mut self.answers)
    }

    pub fn start_task(&mut self, job: &Job, descriptors: Vec<OwnedFd>) {
        let mut descriptors = descriptors.into_iter();
        let streams = [(); 3].map(|()| descriptors.next());
        let pmi = descriptors.next();
        let rank = self.next_rank;
        let Some(task) = self.placement.tasks.get(rank) else {
            return;
        };
        self.next_rank += 1;
        (self.environment).set_task(job, &self.request, &self.placement, rank);
        if let Some(socket) = &pmi {
            (self.environment).set_pmi(socket.as_raw_fd(), rank, self.placement.tasks.len());
        }
        let node = &job.launch.nodes[self.placement.shares[task.share].node];
        let cpus = job.cpus(node, &task.cores);
        let terminal = self.request.terminal && rank == 0;
        let spawned = match streams {
            [Some(input), Some(output), Some(error)] => {
                let descriptors = Descriptors {
                    input,
                    output,
                    error,
                    pmi,
                    terminal,
                };
                child::spawn_task(job, &self.request, &self.environment, &cpus, &descriptors)
            }
            _ => Err(io::Error::other("its streams did not arrive")),
        };
        match spawned {
            Ok(pid) => {
                self.ranks.insert(pid, rank as u32);
                self.sessions.insert(pid);
            }
            Err(error) => {
                let cause = format!("task {rank} could not be started: {error}");
                (self.answers).push(Answer::Notice(format!("slurmstepd: error: {cause}")));
                self.worst = Some(Ending::LaunchFailed(cause));
                self.kill();
            }
        }
    }

    pub fn has_task(&self, pid: Pid) -> bool {
        self.ranks.contains_key(&pid)
    }

    pub fn task_ended(&mut self, pid: Pid, ending: Ending, usage: Usage) {
        let Some(rank) = self.ranks.remove(&pid) else {
            return;
        };
        self.usage.add(usage);
        let failed = ending.exit_code() != 0;
        if (self.worst.as_ref()).is_none_or(|worst| worst.exit_code() < ending.exit_code()) {
            self.worst = Some(ending.clone());
        }
        self.answers.push(Answer::TaskEnded { rank, ending });
        if failed && self.request.kill_on_bad_exit && self.stopped_by.is_none() {
            self.kill_at = Some(Instant::now());
        }
    }

    pub fn signal(&self, signal: i32) {
        let is_ours = |pid: &Pid| {
            self.has_task(*pid) || getsid(Some(*pid)).is_ok_and(|id| self.sessions.contains(&id))
        };
        let members = processes::descendants().into_iter().filter(is_ours);
        for pid in processes::with_descendants(members.collect()) {
            sys::kill(pid, signal);
        }
    }

    pub fn stop(&mut self, job: &Job, by: StoppedBy, grace_s: u64) {
        self.announce(job, by);
        if grace_s == 0 {
            self.kill();
        } else {
            self.signal(libc::SIGTERM);
            self.kill_at = Some(after(Instant::now(), grace_s));
        }
    }

    /// The client has gone.
    pub fn abandon(&mut self) {
        (self.stopped_by).get_or_insert(StoppedBy::Request(StopCause::Cancelled));
        if !self.left_to_run {
            self.kill();
        }
    }

    pub fn end_with_run(&mut self, job: &Job, by: Option<StoppedBy>) {
        self.announce(job, by.unwrap_or(StoppedBy::Request(StopCause::Cancelled)));
        self.left_to_run = true;
        // A shell at a terminal ignores TERM, and would sit out the whole grace time.
        if self.request.terminal {
            (self.ranks.keys()).for_each(|&task| sys::kill(task, libc::SIGHUP));
        }
    }

    fn announce(&mut self, job: &Job, by: StoppedBy) {
        self.next_rank = usize::MAX;
        if self.stopped_by.is_none() && !self.request.interactive {
            let subject = format!("STEP {}.{}", job.launch.run.job, self.id);
            let node = &job.launch.nodes[self.placement.shares[0].node].name;
            (self.answers).push(Answer::Notice(notice::stopped(&subject, node, by)));
        }
        self.stopped_by.get_or_insert(by);
    }

    fn kill(&mut self) {
        self.next_rank = usize::MAX;
        self.kill_at = None;
        self.signal(libc::SIGKILL);
    }

    pub fn keep_time(&mut self, job: &Job, now: Instant) {
        if self.is_over() {
            return;
        }
        if self.kill_at.is_some_and(|at| at <= now) {
            self.stop(job, StoppedBy::Request(StopCause::Cancelled), 0);
        } else if self.time_up_at().is_some_and(|at| at <= now) {
            self.stop(job, StoppedBy::TimeLimit, job.launch.kill_wait_s);
        }
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.kill_at.or(self.time_up_at())
    }

    fn time_up_at(&self) -> Option<Instant> {
        let limit_s = self
            .request
            .time_limit_s
            .filter(|_| self.stopped_by.is_none())?;
        Some(after(self.started, limit_s))
    }

    pub fn is_over(&self) -> bool {
        self.ranks.is_empty() && self.next_rank >= self.placement.tasks.len()
    }

    /// Kills what the tasks left behind, and sums up.
    pub fn end(&self) -> StepEnd {
        if !self.left_to_run {
            self.signal(libc::SIGKILL);
        }
        StepEnd {
            ended_at: unix_now(),
            elapsed_ms: self.started.elapsed().as_millis() as u64,
            ending: (self.worst.clone()).unwrap_or(Ending::Signalled(libc::SIGKILL)),
            stopped_by: self.stopped_by,
            cpu_user_ms: self.usage.user_us / 1000,
            cpu_system_ms: self.usage.system_us / 1000,
            peak_memory_bytes: self.usage.peak_memory_bytes,
        }
    }
}

fn node_names(job: &Job, placement: &Placement) -> Vec<String> {
    let shares = placement.shares.iter();
    (shares.map(|share| job.launch.nodes[share.node].name.clone())).collect()
}
