//! One live run: its limits, its ending, and the sweep that leaves no process behind.

use std::io;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::PollFd;
use nix::unistd::Pid;

use super::child::{self, Script};
use super::clients::Clients;
use super::job::{Job, after};
use super::memory::Sampler;
use super::{notice, private};
use crate::cgroup::Cgroup;
use crate::outcome::unix_now;
use crate::sys::{self, Reaped, Usage};
use crate::{
    Ending, Outcome, RunId, SignalTarget, StepRecord, StoppedBy, Warning, Work, processes,
};

/// For helpers such as `tee` to finish writing after the script has ended.
const LINGER: Duration = Duration::from_millis(200);
const SWEEP_EVERY: Duration = Duration::from_millis(20);
/// After this long, what has survived KILL is stuck in the kernel or is not ours to signal.
const GIVE_UP: Duration = Duration::from_secs(60);
const LONGEST_EPILOGUE: Duration = Duration::from_secs(3600);
const WAIT_FOR_OWNER: Duration = Duration::from_secs(30);

pub struct Run {
    job: Job,
    script: Option<Script>,
    clients: Clients,
    time_limit_s: Option<u64>,
    /// Taken when it is sent.
    warning: Option<Warning>,
    stopped_by: Option<StoppedBy>,
    /// Known once the script has ended or the allocation is over. The sweep follows.
    ending: Option<Ending>,
    kill_at: Option<Instant>,
    /// Writes the notice of the stop, and so is spared by it.
    scribe: Option<Pid>,
    has_children: bool,
    usage: Usage,
    memory: Sampler,
    epilogue: Option<Epilogue>,
}

/// Stages out and cleans up after a run whose outcome is known. No stop or signal reaches it.
struct Epilogue {
    pid: Pid,
    deadline: Instant,
    outcome: Outcome,
}

impl Run {
    pub fn start(job: Job) -> io::Result<Self> {
        let script = Self::first_process(&job);
        let script = script.inspect_err(|_| {
            job.cgroup.iter().for_each(Cgroup::remove);
            private::epilogue(&job);
        })?;
        Ok(Self {
            script,
            clients: Clients::new(&job),
            time_limit_s: job.launch.time_limit_s,
            warning: job.launch.warning,
            stopped_by: None,
            ending: None,
            kill_at: None,
            scribe: None,
            has_children: true,
            usage: Usage::default(),
            memory: Sampler::new(job.started),
            epilogue: None,
            job,
        })
    }

    fn first_process(job: &Job) -> io::Result<Option<Script>> {
        if let Some(cgroup) = &job.cgroup {
            cgroup.create(&job.all_cpus(), job.launch.memory_limit_bytes())?;
        }
        match &job.launch.work {
            Work::Batch(batch) => Script::spawn(job, batch).map(Some),
            Work::Allocation => Ok(None),
        }
    }

    pub fn id(&self) -> RunId {
        self.job.launch.run
    }

    pub fn admit(&mut self, client: UnixStream) {
        self.clients.admit(&self.job, client);
    }

    pub fn client_fds(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.clients.fds()
    }

    pub fn steps(&self) -> &[StepRecord] {
        self.clients.records()
    }

    pub fn take_step_news(&mut self) -> Vec<StepRecord> {
        self.clients.take_news()
    }

    pub fn left_nothing(&self) -> bool {
        !self.has_children
    }

    pub fn set_time_limit(&mut self, seconds: u64) {
        self.time_limit_s = Some(seconds);
        if (self.warn_at_for(self.job.launch.warning)).is_some_and(|at| at > Instant::now()) {
            self.warning = self.job.launch.warning;
        }
    }

    pub fn signal(&mut self, signal: i32, target: SignalTarget) {
        let pids = match target {
            SignalTarget::Batch => self.script.iter().map(|script| script.pid).collect(),
            SignalTarget::Full => self.processes(),
            SignalTarget::Steps => return self.clients.signal(&self.job, None, signal),
            SignalTarget::Step(id) => return self.clients.signal(&self.job, Some(id), signal),
        };
        pids.into_iter().for_each(|pid| sys::kill(pid, signal));
    }

    pub fn stop(&mut self, by: StoppedBy, grace_s: u64) {
        let kill_at = after(Instant::now(), grace_s);
        self.kill_at = Some(self.kill_at.map_or(kill_at, |at| at.min(kill_at)));
        if self.stopped_by.is_some() || self.ending.is_some() || self.epilogue.is_some() {
            return;
        }
        self.stopped_by = Some(by);
        self.scribe = child::spawn_scribe(&self.job, &notice::job_stopped(&self.job.launch, by));
        self.clients.close(&self.job, Some(by));
        let signal = match by {
            StoppedBy::Memory => libc::SIGKILL,
            _ => libc::SIGTERM,
        };
        self.terminate(signal);
        if self.script.is_none() {
            self.ending = Some(Ending::Signalled(signal));
        }
    }

    fn terminate(&self, signal: i32) {
        for pid in self.processes() {
            sys::kill(pid, signal);
            // A stopped process would not see the signal.
            sys::kill(pid, libc::SIGCONT);
        }
    }

    fn processes(&self) -> Vec<Pid> {
        let mut processes = processes::descendants();
        let spared = [self.scribe, self.epilogue.as_ref().map(|it| it.pid)];
        processes.retain(|&pid| !spared.contains(&Some(pid)));
        processes
    }

    /// Deals with everything that is due, and gives the outcome once nothing is left running.
    pub fn advance(&mut self, ready_clients: &[bool]) -> Option<Outcome> {
        self.clients.hear(&self.job, ready_clients);
        if self.epilogue.is_some() {
            return self.await_epilogue();
        }
        if let Some(ending) = self.clients.take_release() {
            self.terminate(libc::SIGHUP);
            self.conclude(ending);
        }
        let now = Instant::now();
        self.keep_time(now);
        self.reap();
        self.clients.advance(&self.job, now);

        let abandoned = self.kill_at.is_some_and(|at| now > at + GIVE_UP);
        let finished = self.ending.is_some() && !self.has_children;
        let outcome = (finished || abandoned).then(|| self.finish())?;
        let command = private::epilogue(&self.job);
        let Some(Ok(pid)) = command.map(|command| child::spawn_epilogue(&self.job, &command))
        else {
            return Some(outcome);
        };
        self.epilogue = Some(Epilogue {
            deadline: now + LONGEST_EPILOGUE,
            pid,
            outcome,
        });
        None
    }

    /// A script that succeeded fails after all if its results did not come back.
    fn await_epilogue(&mut self) -> Option<Outcome> {
        let &Epilogue { pid, deadline, .. } = self.epilogue.as_ref()?;
        let is_done = loop {
            match sys::reap() {
                Reaped::Child(child, ending, _) if child == pid => {
                    break ending == Ending::Exited(0);
                }
                Reaped::Child(..) => {}
                Reaped::StillRunning if Instant::now() < deadline => return None,
                _ => {
                    sys::kill(pid, libc::SIGKILL);
                    self.has_children = true;
                    break false;
                }
            }
        };
        let mut outcome = self.epilogue.take()?.outcome;
        let is_staged = (self.job.launch.private.as_ref()).is_some_and(|it| it.is_staged);
        if is_staged && !is_done && outcome.ending == Ending::Exited(0) {
            outcome.ending = Ending::Exited(1);
        }
        Some(outcome)
    }

    fn keep_time(&mut self, now: Instant) {
        let due = |at: Option<Instant>| at.is_some_and(|at| at <= now);
        if due(self.warn_at())
            && let Some(warning) = self.warning.take()
        {
            let target = match warning.batch_only {
                true => SignalTarget::Batch,
                false => SignalTarget::Steps,
            };
            self.signal(warning.signal, target);
        }
        if due(self.time_up_at()) {
            self.stop(StoppedBy::TimeLimit, self.job.launch.kill_wait_s);
        }
        if due(self.owner_due_at()) {
            let cause = "no salloc or srun came to use the allocation";
            self.conclude(Ending::LaunchFailed(cause.into()));
        }
        if due(Some(self.memory.next)) {
            self.memory.sample();
            self.enforce_memory();
        }
        if due(self.kill_at) {
            self.job.cgroup.iter().for_each(Cgroup::kill);
            self.signal(libc::SIGKILL, SignalTarget::Full);
        }
    }

    fn enforce_memory(&mut self) {
        let exceeded = match (&self.job.cgroup, self.job.launch.memory_limit_bytes()) {
            (_, None) => false,
            (Some(cgroup), Some(_)) => cgroup.ran_out_of_memory(),
            (None, Some(limit)) => self.memory.peak_bytes > limit,
        };
        if exceeded {
            self.stop(StoppedBy::Memory, 0);
        }
    }

    fn reap(&mut self) {
        self.has_children = loop {
            let (pid, ending, usage) = match sys::reap() {
                Reaped::Child(pid, ending, usage) => (pid, ending, usage),
                Reaped::StillRunning => break true,
                Reaped::NoChildren => break false,
            };
            if self.scribe.take_if(|scribe| *scribe == pid).is_some() {
                continue;
            }
            self.usage.add(usage);
            // The kernel's own kill must be seen before the death that it caused is.
            self.enforce_memory();
            match self.script.take_if(|script| script.pid == pid) {
                Some(script) => {
                    let complaint = (ending != Ending::Exited(0)).then(|| script.complaint());
                    self.conclude(complaint.flatten().map_or(ending, Ending::LaunchFailed));
                }
                None => self.clients.task_ended(pid, ending, usage),
            }
        };
    }

    /// Fixes the ending. What still runs keeps the grace of a stop, or else gets only a moment.
    fn conclude(&mut self, ending: Ending) {
        self.clients.close(&self.job, self.stopped_by);
        self.kill_at.get_or_insert_with(|| Instant::now() + LINGER);
        if self.stopped_by == Some(StoppedBy::Memory) {
            self.ending = Some(Ending::Signalled(libc::SIGKILL));
        }
        self.ending.get_or_insert(ending);
    }

    fn finish(&mut self) -> Outcome {
        self.job.cgroup.iter().for_each(Cgroup::remove);
        Outcome {
            started_at: self.job.started_at,
            ended_at: unix_now().max(self.job.started_at),
            elapsed_ms: self.job.started.elapsed().as_millis() as u64,
            ending: (self.ending.take()).unwrap_or(Ending::Signalled(libc::SIGKILL)),
            stopped_by: self.stopped_by,
            cpu_user_ms: self.usage.user_us / 1000,
            cpu_system_ms: self.usage.system_us / 1000,
            peak_memory_bytes: self.usage.peak_memory_bytes.max(self.memory.peak_bytes),
            steps: self.clients.finish(),
            lost_because: None,
        }
    }

    pub fn next_deadline(&self) -> Instant {
        if let Some(epilogue) = &self.epilogue {
            return epilogue.deadline;
        }
        let sweep_at = (self.kill_at).map(|at| at.max(Instant::now() + SWEEP_EVERY));
        let deadlines = [
            self.warn_at(),
            self.time_up_at(),
            self.owner_due_at(),
            self.clients.next_deadline(),
            sweep_at,
        ];
        (deadlines.into_iter().flatten()).fold(self.memory.next, Instant::min)
    }

    fn is_winding_up(&self) -> bool {
        self.kill_at.is_some()
    }

    fn time_up_at(&self) -> Option<Instant> {
        let limit_s = self.time_limit_s.filter(|_| !self.is_winding_up())?;
        Some(after(self.job.started, limit_s))
    }

    fn warn_at(&self) -> Option<Instant> {
        self.warn_at_for(self.warning)
    }

    /// Never in the first second: the script needs the chance to set its trap.
    fn warn_at_for(&self, warning: Option<Warning>) -> Option<Instant> {
        let seconds = self.time_limit_s?.saturating_sub(warning?.before_s);
        Some(after(self.job.started, seconds.max(1)))
    }

    fn owner_due_at(&self) -> Option<Instant> {
        let waiting = self.clients.awaits_owner() && !self.is_winding_up();
        waiting.then(|| self.job.started + WAIT_FOR_OWNER)
    }
}
