//! A job, a task or a step as one row, with the facts that several commands show.

use std::ops::Deref;
use std::rc::Rc;

use ledger::Allocation;
use nix::unistd::{Gid, Group};
use protocol::{Details, Exit, JobView, Raw, RunView, Selection, State, Step, Usage, Work};
use sched::{Dependency, GpuAsk, MemoryAsk, Progress, TaskSet};
use serde::{Serialize, Serializer};
use site::{Bytes, NodeName, Seconds, Time};

use super::{folded, joined};
use crate::format::{Cell, Tres};
use crate::syntax::{JobSelector, StepName};

#[derive(Clone, Debug)]
pub struct JobRow {
    view: Rc<JobView>,
    pub part: Part,
}

/// How much of a view a row is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Whole,
    /// One of the tasks of an array that wait together.
    Task(u32),
    Batch,
    /// A position in the run's steps.
    Step(usize),
}

impl From<JobView> for JobRow {
    fn from(view: JobView) -> Self {
        Self {
            view: view.into(),
            part: Part::Whole,
        }
    }
}

/// As its view, with the id that the row goes by.
impl Serialize for JobRow {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Named<'a> {
            job_id: String,
            #[serde(flatten)]
            view: &'a JobView,
        }
        Named {
            job_id: self.id(),
            view: &self.view,
        }
        .serialize(serializer)
    }
}

impl Deref for JobRow {
    type Target = JobView;

    fn deref(&self) -> &JobView {
        &self.view
    }
}

impl JobRow {
    fn with(&self, part: Part) -> Self {
        Self {
            view: self.view.clone(),
            part,
        }
    }

    fn tasks(&self) -> Option<&TaskSet> {
        self.job.array.as_ref().map(|array| &array.tasks)
    }

    /// A row for each task, or this row if it is not several.
    pub fn each_task(&self) -> Vec<Self> {
        match self.tasks().filter(|_| self.part == Part::Whole) {
            Some(tasks) => tasks
                .iter()
                .map(|task| self.with(Part::Task(task)))
                .collect(),
            None => vec![self.clone()],
        }
    }

    /// A row for the batch script, if there is one, and for each `srun`.
    pub fn steps(&self) -> impl Iterator<Item = Self> {
        let has_script = self.run.is_some() && self.details().work == Work::Batch;
        let steps = (0..self.run.as_ref().map_or(0, |run| run.steps.len())).map(Part::Step);
        has_script
            .then_some(Part::Batch)
            .into_iter()
            .chain(steps)
            .map(|part| self.with(part))
    }

    /// What of this row is among `wanted`: itself, some of its tasks, or nothing.
    pub fn narrow(&self, wanted: &[JobSelector]) -> Vec<Self> {
        let mut chosen = Vec::new();
        for JobSelector { selection, .. } in wanted {
            let is_root = selection.id == self.job.root();
            match (&selection.tasks, self.tasks()) {
                (None, _) if is_root || selection.id == self.job.id => return vec![self.clone()],
                (Some(named), Some(own)) if is_root => {
                    chosen.extend(named.intersection(own).iter())
                }
                _ => {}
            }
        }
        chosen.sort_unstable();
        chosen.dedup();
        chosen
            .into_iter()
            .map(|task| self.with(Part::Task(task)))
            .collect()
    }

    pub fn is_named_by(&self, selector: &JobSelector) -> bool {
        !self.narrow(std::slice::from_ref(selector)).is_empty()
    }

    /// The steps that `wanted` names, or all of them if it names the whole job.
    pub fn steps_among(&self, wanted: &[JobSelector]) -> Vec<Self> {
        let ours = |selector: &&JobSelector| self.is_named_by(selector);
        let all = wanted.iter().all(|selector| selector.step.is_none());
        let named = |row: &Self| {
            wanted
                .iter()
                .filter(ours)
                .any(|s| s.step.is_none() || s.step == row.step_name())
        };
        self.steps().filter(|row| all || named(row)).collect()
    }

    /// What to name in order to act on exactly this row's jobs.
    pub fn selection(&self) -> Selection {
        let tasks = match self.part {
            Part::Task(task) => Some(TaskSet::one(task)),
            _ => self.tasks().cloned(),
        };
        Selection {
            id: self.job.root(),
            tasks,
        }
    }

    pub fn is_on_any(&self, nodes: &[NodeName]) -> bool {
        self.run
            .iter()
            .flat_map(|run| &run.shares)
            .any(|share| nodes.contains(&share.node))
    }

    pub fn details(&self) -> &Details {
        &self.spec.details
    }

    fn step(&self) -> Option<&Step> {
        let Part::Step(index) = self.part else {
            return None;
        };
        self.run.as_ref()?.steps.get(index)
    }

    pub fn step_name(&self) -> Option<StepName> {
        let batch = (self.part == Part::Batch).then_some(StepName::Batch);
        self.step().map(|step| StepName::Number(step.id)).or(batch)
    }

    /// `3`, or `3-20%2` for tasks that wait together. `None` outside an array.
    pub fn task_list(&self) -> Option<String> {
        let array = self.job.array.as_ref()?;
        Some(match (self.part, array.throttle) {
            (Part::Task(task), _) => task.to_string(),
            (_, Some(most)) if array.tasks.len() > 1 => format!("{}%{most}", array.tasks),
            _ => array.tasks.to_string(),
        })
    }

    /// `12`, `12_3` or `12_[3-20%2]`, and `.0` after it for a step.
    pub fn id(&self) -> String {
        let root = self.job.root();
        self.with_step(match self.task_list() {
            Some(tasks) if tasks.contains(['-', ',']) => format!("{root}_[{tasks}]"),
            Some(task) => format!("{root}_{task}"),
            None => root.to_string(),
        })
    }

    pub(super) fn id_cell(&self) -> Cell<'_> {
        let task = self.tasks().and_then(TaskSet::first).unwrap_or(0);
        Cell::Ranked(self.job.root().0 << 24 | u64::from(task), self.id().into())
    }

    pub(super) fn raw_id(&self) -> String {
        self.with_step(self.job.id.to_string())
    }

    fn with_step(&self, id: String) -> String {
        match self.step_name() {
            Some(step) => format!("{id}.{step}"),
            None => id,
        }
    }

    pub(super) fn name(&self) -> &str {
        let own = if self.part == Part::Batch {
            "batch"
        } else {
            &*self.job.name
        };
        self.step().map_or(own, |step| &step.name)
    }

    /// A script that was stopped from outside counts as cancelled, whatever became of its job.
    pub fn own_state(&self) -> State {
        use State::{Cancelled, NodeFail, Preempted, Requeued, Timeout};
        match (self.part, self.state) {
            (Part::Batch, Timeout | NodeFail | Preempted | Requeued) => Cancelled,
            (_, state) => self.step().map_or(state, |step| step.state),
        }
    }

    pub(super) fn exit_code(&self) -> Cell<'_> {
        let exit = self
            .step()
            .map(|step| step.exit)
            .or(self.run.as_ref().map(|run| run.exit));
        let Exit { code, signal } = exit.unwrap_or_default();
        format!("{code}:{signal}").into()
    }

    pub(super) fn partition(&self) -> Cell<'_> {
        match (&self.run, &self.job.demand.partitions[..]) {
            (Some(run), _) => run.partition.as_str().into(),
            (None, [only]) => only.as_str().into(),
            (None, several) => joined(several, ""),
        }
    }

    pub(super) fn nodes(&self, absent: &'static str) -> Cell<'_> {
        let Some(run) = &self.run else {
            return absent.into();
        };
        let most = if self.part == Part::Batch {
            1
        } else {
            usize::MAX
        };
        match self.step() {
            Some(step) => folded(&step.nodes, absent),
            None => folded(
                run.shares.iter().take(most).map(|share| &share.node),
                absent,
            ),
        }
    }

    pub(super) fn first_node(&self) -> Option<&str> {
        Some(self.run.as_ref()?.shares.first()?.node.as_str())
    }

    /// The job's resources, or the part of them that this step has.
    pub(super) fn resources(&self) -> Allocation {
        let first = self.run.as_ref().and_then(|run| run.shares.first());
        match (self.step(), first.filter(|_| self.part == Part::Batch)) {
            (Some(step), _) => Allocation {
                nodes: step.nodes.len() as u32,
                cores: step.cores,
                ..self.allocation
            },
            (_, Some(share)) => {
                let own = share.resources();
                Allocation {
                    nodes: 1,
                    cores: own.cores,
                    gpus: own.gpus,
                    memory: share.memory,
                }
            }
            _ => self.allocation,
        }
    }

    pub(super) fn tres(&self) -> Cell<'_> {
        let Allocation {
            nodes,
            cores,
            gpus,
            memory,
        } = self.resources();
        Cell::Tres(Tres {
            cores: cores.into(),
            gpus: gpus.into(),
            memory,
            nodes,
        })
    }

    pub(super) fn task_count(&self) -> u32 {
        let own = if self.part == Part::Batch {
            1
        } else {
            self.job.demand.shape.layout.tasks()
        };
        self.step().map_or(own, |step| step.tasks)
    }

    pub(super) fn started(&self) -> Option<Time> {
        self.step()
            .map(|step| step.started)
            .or(self.run.as_ref().map(|run| run.started))
    }

    pub(super) fn finished(&self) -> Option<Time> {
        self.step().map_or(self.ended, |step| step.ended)
    }

    /// When it started or, if there is a plan, when it should.
    pub(super) fn start(&self) -> Option<Time> {
        let begin = Some(self.job.not_before).filter(|&begin| begin > Time::now());
        self.started()
            .or(self.planned.as_ref().map(|plan| plan.start))
            .or(begin)
    }

    /// When it ended, or when it would reach its limit.
    pub(super) fn end(&self) -> Option<Time> {
        self.finished()
            .or_else(|| Some(self.start()? + self.time_limit()))
    }

    pub fn elapsed(&self) -> Seconds {
        let Some(run) = &self.run else {
            return Seconds::ZERO;
        };
        let so_far = run.started + run.elapsed;
        self.step().map_or(run.elapsed, |step| {
            // Its ends are whole seconds, which can make it seem to outlast its run.
            step.ended
                .unwrap_or(so_far)
                .since(step.started)
                .min(run.elapsed)
        })
    }

    pub(super) fn time_limit(&self) -> Seconds {
        self.run
            .as_ref()
            .map_or(self.job.demand.time_limit, |run| run.time_limit)
    }

    /// A run's use includes its steps', so the script's CPU time is what they leave.
    pub(super) fn usage(&self) -> Usage {
        let Some(RunView { usage, steps, .. }) = self.run.as_deref() else {
            return Usage::default();
        };
        let less = |left: Usage, step: &Step| Usage {
            cpu_user_ms: left.cpu_user_ms.saturating_sub(step.usage.cpu_user_ms),
            cpu_system_ms: left.cpu_system_ms.saturating_sub(step.usage.cpu_system_ms),
            ..left
        };
        match self.part {
            Part::Batch => steps.iter().fold(*usage, less),
            _ => self.step().map_or(*usage, |step| step.usage),
        }
    }

    /// As in Slurm, 0 means held and any other job has at least 1.
    pub(super) fn slurm_priority(&self) -> i64 {
        if self.job.hold.is_some() {
            0
        } else {
            self.priority.total().max(1)
        }
    }

    /// The memory that was asked for, by node or by core, or else each node's share.
    pub(super) fn least_memory(&self) -> Bytes {
        match self.job.demand.shape.memory {
            MemoryAsk::PerNode(size) | MemoryAsk::PerCore(size) => size,
            _ => Bytes::from_mib(
                self.allocation.memory.mib() / u64::from(self.allocation.nodes.max(1)),
            ),
        }
    }

    /// The GPUs asked for in the way that `per` picks out, as `gres:gpu:v100:2`.
    pub(super) fn gres(&self, per: fn(u32) -> GpuAsk) -> Cell<'_> {
        let ask = &self.details().ask;
        let count = |(GpuAsk::Total(n) | GpuAsk::PerNode(n) | GpuAsk::PerTask(n))| n;
        let count = ask
            .gpus
            .map(count)
            .filter(|&count| Some(per(count)) == ask.gpus);
        let model = ask
            .gpu_model
            .as_ref()
            .map(|model| format!("{model}:"))
            .unwrap_or_default();
        Cell::or(count.map(|count| format!("gres:gpu:{model}{count}")), "N/A")
    }

    pub(super) fn dependency(&self) -> Cell<'_> {
        let term = |term: &Dependency| match term.progress {
            Progress::Met => None,
            Progress::Impossible => Some(format!("{}(failed)", term.condition)),
            _ => Some(format!("{}(unfulfilled)", term.condition)),
        };
        let dependencies = &self.job.dependencies;
        let terms: Vec<_> = dependencies.terms.iter().filter_map(term).collect();
        Cell::from(terms.join(if dependencies.any { "?" } else { "," })).or_if_empty("(null)")
    }

    pub(super) fn licences(&self) -> Cell<'_> {
        let licences = self.job.demand.licences.iter();
        joined(
            licences.map(|(name, count)| format!("{name}:{count}")),
            "(null)",
        )
    }

    pub(super) fn features(&self) -> Cell<'_> {
        self.job.demand.shape.constraint.to_string().into()
    }

    pub fn reservation(&self) -> &str {
        self.job
            .demand
            .reservation
            .as_ref()
            .map_or("", |name| name.as_str())
    }

    pub(super) fn group(&self) -> String {
        let gid = self.spec.submitter.gid;
        Group::from_gid(Gid::from_raw(gid))
            .ok()
            .flatten()
            .map_or(gid.to_string(), |group| group.name)
    }

    pub(super) fn stdin(&self) -> Cell<'_> {
        self.file(self.details().stdin.as_ref().unwrap_or(&"/dev/null".into()))
    }

    /// The file once the job runs, and until then its pattern.
    pub(super) fn stdout(&self) -> Cell<'_> {
        let usual = if self.job.array.is_some() {
            "slurm-%A_%a.out"
        } else {
            "slurm-%j.out"
        };
        let known = self.run.as_ref().and_then(|run| run.stdout.as_ref());
        self.file(
            known
                .or(self.details().stdout.as_ref())
                .unwrap_or(&usual.into()),
        )
    }

    pub(super) fn stderr(&self) -> Cell<'_> {
        let known = self.run.as_ref().and_then(|run| run.stderr.as_ref());
        known
            .or(self.details().stderr.as_ref())
            .map_or_else(|| self.stdout(), |path| self.file(path))
    }

    /// Empty for a job that has no script, or whose paths the reader may not see.
    fn file(&self, path: &Raw) -> Cell<'static> {
        let Details { work, work_dir, .. } = self.details();
        if *work != Work::Batch || work_dir.0.is_empty() {
            return Cell::EMPTY;
        }
        work_dir
            .as_path()
            .join(path.as_path())
            .to_string_lossy()
            .into_owned()
            .into()
    }
}
