//! Between the centre's records and the engine's: orders out, and reports back.

use std::path::PathBuf;

use engine::{BootId, Ending, Launch, RunId, StepRecord, StopCause, StoppedBy};
use protocol::{Details, Exit, Raw, State, Step, Usage, Work};
use sched::{GpuAsk, JobId, MemoryAsk};
use site::{Bytes, Seconds, Time};
use store::RunRecord;

use super::Centre;
use super::runs::stop_cause;

/// What the engine is to do, now that it has been committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// [`Centre::launch`] has the particulars.
    Launch(RunId),
    Stop {
        run: RunId,
        cause: StopCause,
        grace: Seconds,
    },
    Signal {
        run: RunId,
        signal: i32,
        target: engine::SignalTarget,
    },
    SetTimeLimit {
        run: RunId,
        limit: Seconds,
    },
    Forget(RunId),
}

pub fn engine_run(record: &RunRecord) -> RunId {
    RunId {
        job: record.job.0,
        attempt: record.attempt,
    }
}

impl Centre {
    /// The runs that the store has as running, each with the boot in which it was launched.
    pub fn unfinished_runs(&self) -> Vec<(RunId, BootId)> {
        let records = self
            .live
            .values()
            .filter_map(|live| Some(&live.run.as_ref()?.record));
        let mut runs: Vec<_> = records
            .map(|record| (engine_run(record), BootId(record.detail.boot.clone())))
            .collect();
        runs.sort_by_key(|&(run, _)| run);
        runs
    }

    /// The orders about a run that a daemon may have committed and then died before giving.
    pub fn orders_to_repeat(&self, run: RunId, now: Time) -> Vec<Order> {
        let id = JobId(run.job);
        let Some(record) = self.running(id).map(|running| &running.record) else {
            return Vec::new();
        };
        let leaving = self
            .sched
            .job(id)
            .and_then(|job| job.run.as_ref()?.leaving)
            .unwrap_or(now);
        let stop = record.detail.cause.as_ref().map(|cause| Order::Stop {
            run,
            cause: stop_cause(cause),
            grace: leaving.since(now),
        });
        [Order::SetTimeLimit {
            run,
            limit: record.time_limit,
        }]
        .into_iter()
        .chain(stop)
        .collect()
    }

    pub fn note_step_socket(&mut self, run: RunId, socket: Option<PathBuf>) {
        if let Some(running) = self.running_mut(JobId(run.job)) {
            running.step_socket = socket;
        }
    }

    /// Everything that the engine needs to start a run, unless the run is over already.
    pub fn launch(&self, run: RunId) -> store::Result<Option<Launch>> {
        let id = JobId(run.job);
        let (Some(job), Some(live), Some(running)) =
            (self.sched.job(id), self.live.get(&id), self.running(id))
        else {
            return Ok(None);
        };
        let (site, spec, record) = (self.site(), &live.spec.spec, &running.record);
        let details = &spec.details;
        let (script, environment) = self.store.script_and_environment(live.spec.id)?;
        let array = job
            .array
            .as_ref()
            .zip(spec.array)
            .and_then(|(part, range)| {
                Some(engine::ArrayTask {
                    parent: part.parent.0,
                    task: part.tasks.single()?,
                    min: range.first,
                    max: range.last,
                    step: range.step,
                    count: range.count,
                })
            });
        let nodes = record.detail.shares.iter().map(|share| engine::Node {
            name: share.node.to_string(),
            tasks: share.tasks,
            cores: share.cores.clone(),
            gpus: share.gpus.clone(),
            memory_bytes: share.memory.0,
        });
        let licences: Vec<_> = job
            .demand
            .licences
            .iter()
            .map(|(name, count)| format!("{name}:{count}"))
            .collect();
        let unless_empty = |text: String| Some(text).filter(|text| !text.is_empty());
        Ok(Some(Launch {
            run,
            array,
            name: job.name.to_string(),
            cluster: site.name.to_string(),
            partition: record.partition.to_string(),
            project: job.owner.project.to_string(),
            user: engine::User {
                name: spec.submitter.name.to_string(),
                uid: spec.submitter.uid,
                gid: spec.submitter.gid,
            },
            umask: details.umask,
            submit_dir: details.submit_dir.clone(),
            submit_host: details.submit_host.clone(),
            work_dir: details.work_dir.clone(),
            environment: environment
                .0
                .split(|&byte| byte == 0)
                .filter(|entry| !entry.is_empty())
                .map(Into::into)
                .collect(),
            private: Some(engine::Private {
                parent: site.storage.temporary().to_owned().into(),
                shared: site.storage.shared.clone().map(Into::into),
                is_staged: storage::stage::is_mentioned(&script.0),
            }),
            work: work(details, script, run.attempt),
            nodes: nodes.collect(),
            stand_ins: site.stand_ins,
            request: request(details, job.demand.shape.cores_per_task),
            time_limit_s: Some(record.time_limit.0),
            kill_wait_s: site.scheduling.kill_wait.0,
            warning: details.warning.map(|warning| engine::Warning {
                signal: warning.signal,
                before_s: warning.before.0,
                batch_only: warning.batch,
            }),
            restart_count: run.attempt,
            reservation: job.demand.reservation.as_ref().map(ToString::to_string),
            licences: unless_empty(licences.join(",")),
            dependency: unless_empty(job.dependencies.to_string()),
        }))
    }
}

fn work(details: &Details, script: Raw, attempt: u32) -> engine::Work {
    match details.work {
        Work::Allocation => engine::Work::Allocation,
        Work::Batch => engine::Work::Batch(engine::Batch {
            script,
            args: details.arguments.clone(),
            stdin: details.stdin.clone(),
            stdout: details.stdout.clone(),
            stderr: details.stderr.clone(),
            append: details.append.unwrap_or(attempt > 0),
        }),
    }
}

fn request(details: &Details, cores_per_task: u32) -> engine::Request {
    let ask = &details.ask;
    let mut request = engine::Request {
        ntasks: ask.tasks,
        cpus_per_task: ask
            .cores_per_task
            .or(ask.cores_per_gpu)
            .map(|_| cores_per_task),
        ntasks_per_node: ask.tasks_per_node,
        ..engine::Request::default()
    };
    match ask.memory {
        MemoryAsk::PerNode(bytes) => request.memory_per_node_bytes = Some(bytes.0),
        MemoryAsk::PerCore(bytes) => request.memory_per_cpu_bytes = Some(bytes.0),
        MemoryAsk::Share | MemoryAsk::PerGpu(_) | MemoryAsk::All => {}
    }
    match ask.gpus {
        Some(GpuAsk::Total(gpus)) => request.gpus = Some(gpus),
        Some(GpuAsk::PerNode(gpus)) => request.gpus_per_node = Some(gpus),
        Some(GpuAsk::PerTask(gpus)) => request.gpus_per_task = Some(gpus),
        None => {}
    }
    request
}

pub fn exit_of(ending: &Ending) -> Exit {
    match *ending {
        Ending::Exited(code) => Exit {
            code: code as u8,
            signal: 0,
        },
        Ending::Signalled(signal) => Exit {
            code: 0,
            signal: signal as u8,
        },
        Ending::LaunchFailed(_) | Ending::Lost => Exit { code: 1, signal: 0 },
    }
}

pub fn state_of(ending: &Ending, stopped_by: Option<StoppedBy>) -> State {
    match (stopped_by, ending) {
        (_, Ending::Lost) => State::NodeFail,
        (Some(StoppedBy::TimeLimit), _) => State::Timeout,
        (Some(StoppedBy::Memory), _) => State::OutOfMemory,
        (Some(StoppedBy::Request(_)), _) => State::Cancelled,
        (None, Ending::Exited(0)) => State::Completed,
        (None, _) => State::Failed,
    }
}

pub fn usage_of(cpu_user_ms: u64, cpu_system_ms: u64, peak_memory_bytes: u64) -> Usage {
    Usage {
        cpu_user_ms,
        cpu_system_ms,
        peak_memory: Bytes(peak_memory_bytes),
    }
}

pub fn step_of(step: &StepRecord) -> Step {
    let end = step.end.as_ref();
    Step {
        id: step.id,
        name: step.name.clone(),
        state: end.map_or(State::Running, |end| state_of(&end.ending, end.stopped_by)),
        exit: end.map(|end| exit_of(&end.ending)).unwrap_or_default(),
        started: Time(step.started_at),
        ended: end.map(|end| Time(end.ended_at)),
        nodes: step.nodes.clone(),
        tasks: step.tasks,
        cores: step.cores,
        usage: end
            .map(|end| usage_of(end.cpu_user_ms, end.cpu_system_ms, end.peak_memory_bytes))
            .unwrap_or_default(),
    }
}
