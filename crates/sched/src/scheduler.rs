//! The live jobs, and every way in which they come, change and go.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use site::{NodeId, NodeName, PartitionId, ProjectName, Seconds, Site, Time, Wiring};

use crate::cluster::{Claims, Cluster};
use crate::fair_share::FairShare;
use crate::limits::{self, Tallies};
use crate::owners::{OwnerId, Owners};
use crate::pass::Pass;
use crate::queue::{Class, ClassId, Queue};
use crate::watch::Watchers;
use crate::{
    Ceiling, Ended, Job, JobId, JobRef, Outage, Owner, Progress, Resources, Run, Standing, TaskSet,
    Usage, priority,
};

/// What the caller must do or record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A record is new, or is not what it was.
    Changed(JobId),
    /// Some tasks of record `from` now have the record `to`.
    Split { from: JobId, to: JobId },
    /// Launch the job's run.
    Start(JobId),
    /// Stop `victim` within `grace`, to make room for `by`.
    Preempt {
        victim: JobId,
        by: JobId,
        grace: Seconds,
    },
    /// Cancel the job: its dependencies cannot be met, and it asked not to wait for ever.
    Abandon(JobId),
}

/// The live records of one array.
#[derive(Default)]
struct Family {
    records: BTreeSet<JobId>,
    running: u32,
}

/// A live job, and where the indexes have it.
pub(crate) struct Record {
    pub job: Arc<Job>,
    pub owner: OwnerId,
    /// While it is eligible and waits.
    class: Option<ClassId>,
}

pub struct Scheduler {
    pub(crate) jobs: FxHashMap<JobId, Record>,
    owners: Owners,
    pub(crate) cluster: Cluster,
    pub(crate) queue: Queue,
    pub(crate) fair_share: FairShare,
    pub(crate) tallies: Tallies,
    pub(crate) watchers: Watchers,
    /// The running jobs that another partition may displace.
    pub(crate) preemptible: BTreeSet<JobId>,
    /// For each partition; see [`priority::levels`].
    pub(crate) levels: Vec<u32>,
    /// Whether a job may start while one before it in its partition waits.
    pub(crate) backfills: bool,
    pub(crate) effects: Vec<Effect>,
    /// Jobs whose start their watchers have yet to hear of. They hear after the pass, which
    /// counts on the queue only shrinking.
    pub(crate) started_roots: Vec<JobId>,
    /// The last pass, for its memory.
    pub(crate) spare_pass: Option<Box<Pass>>,
    families: FxHashMap<JobId, Family>,
    /// The jobs that wait only for their begin time.
    sleepers: BTreeSet<(Time, JobId)>,
    next_id: JobId,
}

impl Scheduler {
    pub fn new(site: Arc<Site>, next_id: JobId) -> Scheduler {
        Scheduler {
            jobs: FxHashMap::default(),
            owners: Owners::default(),
            spare_pass: None,
            queue: Queue::default(),
            fair_share: FairShare::new(site.priority.half_life),
            tallies: Tallies::default(),
            watchers: Watchers::default(),
            preemptible: BTreeSet::new(),
            levels: priority::levels(&site),
            backfills: true,
            effects: Vec::new(),
            started_roots: Vec::new(),
            families: FxHashMap::default(),
            sleepers: BTreeSet::new(),
            next_id,
            cluster: Cluster::new(site),
        }
    }

    /// With jobs placed on this fabric as the site file says. Call it before any job is taken up.
    pub fn on(mut self, wiring: Option<Wiring>) -> Scheduler {
        wiring
            .into_iter()
            .for_each(|wiring| self.cluster.connect(wiring));
        self
    }

    /// Takes up stored jobs and usage. Returns the jobs that this site could not run, each with
    /// the cause; unless there are none, the scheduler must not be used.
    pub fn restore(
        &mut self,
        jobs: impl IntoIterator<Item = Arc<Job>>,
        usage: impl IntoIterator<Item = (Owner, Usage)>,
        now: Time,
    ) -> Vec<(JobRef, String)> {
        let mut stranded = Vec::new();
        let mut flows: FxHashMap<Owner, f64> = FxHashMap::default();
        for job in jobs {
            if let Some(cause) = self.strands(&job) {
                stranded.push((job.reference(), cause));
                continue;
            }
            if let Some(run) = &job.run {
                *flows.entry(job.owner.clone()).or_default() += run.weight;
            }
            self.enter(job, now);
        }
        for (owner, usage) in usage {
            self.fair_share.restore(
                self.owners.enrol(&owner),
                usage,
                flows.get(&owner).copied().unwrap_or(0.0),
                now,
            );
        }
        stranded
    }

    pub fn site(&self) -> &Arc<Site> {
        &self.cluster.site
    }

    /// Strictly in order, for comparison: once `plan_depth` jobs of a partition wait, no later one starts.
    pub fn without_backfill(self) -> Scheduler {
        Scheduler {
            backfills: false,
            ..self
        }
    }

    pub fn next_id(&self) -> JobId {
        self.next_id
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// As [`Scheduler::take_effects`], for a caller that keeps its list from pass to pass.
    pub fn move_effects(&mut self, into: &mut Vec<Effect>) {
        into.append(&mut self.effects);
    }

    pub fn job(&self, id: JobId) -> Option<&Arc<Job>> {
        self.jobs.get(&id).map(|record| &record.job)
    }

    pub(crate) fn class_of(&self, job: &Job) -> Option<(ClassId, &Class)> {
        let id = self.jobs.get(&job.id)?.class?;
        let class = self.queue.class(id)?;
        // The caller may be asking about a change that it has yet to make.
        (class.key.demand == job.demand && class.owner == job.owner).then_some((id, class))
    }

    /// Every pending and running record, in no order.
    pub fn jobs(&self) -> impl ExactSizeIterator<Item = &Arc<Job>> {
        self.jobs.values().map(|record| &record.job)
    }

    /// The live records of the job, array or task that `target` names by its root.
    pub fn parts(&self, target: JobRef) -> impl Iterator<Item = &Arc<Job>> {
        let family = self.families.get(&target.id);
        let ids = family
            .into_iter()
            .flat_map(|family| family.records.iter().copied());
        let ids = ids.chain(family.is_none().then_some(target.id));
        ids.filter_map(|id| self.job(id))
            .filter(move |job| job.belongs_to(target))
    }

    /// The limit on queued jobs that `count` more would pass.
    pub fn submission_ceiling(&self, owner: &Owner, count: u32) -> Option<Ceiling> {
        let owner = self.owners.find(owner);
        self.tallies
            .ceiling(&self.site().limits, owner, &limits::of_submission(count))
    }

    /// Queues a job whose demand has been admitted. `past` is what has already ended of the jobs
    /// that it depends on.
    pub fn submit(&mut self, mut job: Job, past: &[Ended], now: Time) -> JobId {
        let id = self.take_id();
        job.id = id;
        if let Some(array) = &mut job.array {
            array.parent = id;
        }
        let depends = !job.dependencies.terms.is_empty();
        self.enter(Arc::new(job), now);
        self.effects.push(Effect::Changed(id));
        if depends {
            self.review_dependencies(id, past, now);
        }
        id
    }

    /// Queues again, under its old id, a job that had ended.
    pub fn revive(&mut self, job: Job, now: Time) {
        self.effects.push(Effect::Changed(job.id));
        self.enter(Arc::new(job), now);
    }

    /// Brings a record's new dependencies up to date with the `past` and the present.
    pub fn review_dependencies(&mut self, id: JobId, past: &[Ended], now: Time) {
        let mut pieces = vec![id];
        for ended in past {
            pieces = pieces
                .into_iter()
                .flat_map(|piece| self.observe(piece, ended, now))
                .collect();
        }
        pieces
            .into_iter()
            .for_each(|piece| self.conclude(piece, now));
    }

    /// Changes a record. A new demand must have been admitted.
    pub fn edit(&mut self, id: JobId, now: Time, change: impl FnOnce(&mut Job)) {
        let Some(mut job) = self.leave(id) else {
            return;
        };
        let (was_impossible, name) = (
            job.dependencies.progress() == Progress::Impossible,
            job.name.clone(),
        );
        let heirs = self.watchers.remove_name(&job);
        change(Arc::make_mut(&mut job));
        let abandon = job.dependencies.cancel_if_impossible
            && !was_impossible
            && job.dependencies.progress() == Progress::Impossible;
        let renamed = job.name != name;
        self.enter(job, now);
        self.effects.push(Effect::Changed(id));
        self.effects.extend(abandon.then_some(Effect::Abandon(id)));
        if renamed {
            heirs
                .into_iter()
                .chain([id])
                .for_each(|heir| self.conclude(heir, now));
        }
    }

    /// Gives those of `tasks` that record `id` has a record of their own, and returns its id:
    /// `id` itself if they are all that it has, and `None` if it has none of them.
    pub fn split(&mut self, id: JobId, tasks: &TaskSet, now: Time) -> Option<JobId> {
        let job = self.job(id)?;
        let tasks = job.array.as_ref()?.tasks.intersection(tasks);
        if tasks.is_empty() || tasks.len() == job.count() {
            return (!tasks.is_empty()).then_some(id);
        }
        let mut piece = Job::clone(job);
        piece.id = self.take_id();
        piece.array.as_mut()?.tasks = tasks.clone();
        let piece_id = piece.id;
        // The piece enters first, so that the class that both are in lives on.
        self.enter(Arc::new(piece), now);
        self.effects.push(Effect::Split {
            from: id,
            to: piece_id,
        });
        self.edit(id, now, |job| {
            job.array
                .iter_mut()
                .for_each(|array| array.tasks.remove(&tasks))
        });
        Some(piece_id)
    }

    pub(crate) fn split_first(&mut self, id: JobId, now: Time) -> JobId {
        let first = self
            .job(id)
            .and_then(|job| job.array.as_ref()?.tasks.first());
        first
            .and_then(|task| self.split(id, &TaskSet::one(task), now))
            .unwrap_or(id)
    }

    /// Notes that a running job has been told to stop, and will be gone by `deadline`.
    pub fn expect_to_leave(&mut self, id: JobId, deadline: Time, now: Time) {
        self.edit(id, now, |job| {
            job.run
                .iter_mut()
                .for_each(|run| run.leaving = Some(deadline.min(run.until())))
        });
    }

    /// Frees what a job's run had, and puts the job back in the queue with the age it had.
    pub fn requeue(&mut self, id: JobId, now: Time) {
        self.stop_meter(id, now);
        self.edit(id, now, |job| {
            job.restarts += u32::from(job.run.take().is_some())
        });
    }

    /// Removes a record for good, whether it ran or not.
    pub fn finish(&mut self, id: JobId, succeeded: bool, now: Time) -> Option<Arc<Job>> {
        self.stop_meter(id, now);
        let job = self.leave(id)?;
        if self.watchers.is_empty() {
            return Some(job);
        }
        for heir in self.watchers.remove_name(&job) {
            self.conclude(heir, now);
        }
        let tasks = job.array.as_ref().map(|array| array.tasks.clone());
        self.notify_watchers(
            job.root(),
            Some(&Ended {
                root: job.root(),
                tasks,
                succeeded,
            }),
            now,
        );
        Some(job)
    }

    /// When a pass is next due even if nothing happens.
    pub fn next_wake(&self, now: Time) -> Option<Time> {
        let edges = self
            .reservations()
            .flat_map(|reservation| [reservation.start, reservation.end]);
        let begins = self.sleepers.first().map(|&(time, _)| time);
        let news = (!self.started_roots.is_empty()).then_some(now);
        // Priorities drift, and with them which job is first and what may be backfilled.
        let drift = (!self.queue.is_empty()).then(|| now + Seconds(5));
        edges
            .filter(|&time| time > now)
            .chain(begins)
            .chain(news)
            .chain(drift)
            .min()
    }

    pub(crate) fn wake(&mut self, now: Time) {
        for root in std::mem::take(&mut self.started_roots) {
            self.notify_watchers(root, None, now);
        }
        while let Some(&(_, id)) = self.sleepers.first().filter(|&&(time, _)| time <= now) {
            self.edit(id, now, |_| ());
        }
    }

    pub fn set_shares(&mut self, project: ProjectName, shares: u32) {
        let project = self.owners.enrol_project(&project);
        self.fair_share.set_shares(project, shares);
    }

    /// What to store of an owner's use whenever one of their runs starts or ends.
    pub fn usage(&self, owner: &Owner) -> Usage {
        self.fair_share.usage(self.owners.find(owner))
    }

    pub fn standing(&self, project: &ProjectName, member: Option<&Owner>, now: Time) -> Standing {
        let (project, reading) = (
            self.owners.find_project(project),
            self.fair_share.reading(now),
        );
        let member = member.map(|owner| self.owners.find(owner).member);
        self.fair_share.standing(project, member, reading)
    }

    /// The node of this name, if it is one that runs jobs.
    pub fn node_named(&self, name: &NodeName) -> Option<NodeId> {
        self.cluster.node_named(name)
    }

    pub fn outage(&self, node: NodeId) -> Option<&Outage> {
        self.cluster.outage(node)
    }

    /// Drains a node, or with `None` resumes it.
    pub fn set_outage(&mut self, node: NodeId, outage: Option<Outage>) {
        self.cluster.set_outage(node, outage);
    }

    pub fn allocated(&self, node: NodeId) -> Resources {
        let pool = self.cluster.pool(node.into());
        pool.total - pool.free
    }

    pub fn jobs_on(&self, node: NodeId) -> impl Iterator<Item = JobId> + '_ {
        self.cluster
            .pool(node.into())
            .tenants
            .iter()
            .map(|tenant| tenant.job)
    }

    pub fn licences_in_use(&self, name: &str) -> u32 {
        let wanted = [(name.to_owned(), 0)];
        let pools = self
            .cluster
            .licences(&wanted)
            .map(|(id, _)| self.cluster.pool(id));
        pools.map(|pool| (pool.total - pool.free).cores).sum()
    }

    pub(crate) fn partition_of(&self, run: &Run) -> Option<PartitionId> {
        self.site().partition_named(run.partition.as_str())
    }

    pub(crate) fn running_tasks(&self, array: JobId) -> u32 {
        self.families.get(&array).map_or(0, |family| family.running)
    }

    fn take_id(&mut self) -> JobId {
        let id = self.next_id;
        self.next_id = JobId(id.0 + 1);
        id
    }

    fn stop_meter(&mut self, id: JobId, now: Time) {
        if let Some(record) = self.jobs.get(&id)
            && let Some(run) = &record.job.run
        {
            self.fair_share.change_flow(record.owner, -run.weight, now);
        }
    }

    /// Gives a waiting record of one job its run, on `claims`.
    pub(crate) fn begin_run(
        &mut self,
        id: JobId,
        run: Run,
        claims: Claims,
        partition: PartitionId,
    ) {
        let Some(record) = self.jobs.get_mut(&id) else {
            return;
        };
        if let Some(class) = record.class.take() {
            self.queue.remove(&record.job, class);
        }
        self.fair_share
            .change_flow(record.owner, run.weight, run.started);
        self.tallies
            .add(record.owner, &limits::of_run(run.totals()));
        self.cluster.move_in(id, &run, claims);
        if let Some(array) = &record.job.array {
            self.families.entry(array.parent).or_default().running += 1;
        }
        if !self
            .cluster
            .site
            .partition(partition)
            .preempted_by
            .is_empty()
        {
            self.preemptible.insert(id);
        }
        Arc::make_mut(&mut record.job).run = Some(run);
        self.effects
            .extend([Effect::Changed(id), Effect::Start(id)]);
        if !self.watchers.is_empty() {
            self.started_roots.push(record.job.root());
        }
    }

    /// Puts a record into every index that its state calls for. [`Scheduler::leave`] undoes it.
    fn enter(&mut self, mut job: Arc<Job>, now: Time) {
        let (owner, mut class) = (self.owners.enrol(&job.owner), None);
        self.tallies.add(owner, &limits::of_submission(job.count()));
        if let Some(array) = &job.array {
            let family = self.families.entry(array.parent).or_default();
            family.records.insert(job.id);
            family.running += u32::from(job.run.is_some());
        }
        if let Some(run) = &job.run {
            let claims = self.cluster.claims_of(&job.demand, run);
            self.cluster.move_in(job.id, run, claims);
            self.tallies.add(owner, &limits::of_run(run.totals()));
            if self
                .partition_of(run)
                .is_some_and(|id| !self.site().partition(id).preempted_by.is_empty())
            {
                self.preemptible.insert(job.id);
            }
        } else {
            class = self.line_up(&mut job, owner, now);
        }
        self.watchers.add(&job, &self.jobs);
        self.jobs.insert(job.id, Record { job, owner, class });
    }

    fn line_up(&mut self, job: &mut Arc<Job>, owner: OwnerId, now: Time) -> Option<ClassId> {
        let free_to_go = job.hold.is_none() && job.dependencies.progress() == Progress::Met;
        // A job that has been eligible stays so if the clock is set back.
        let due = job.not_before <= now.max(job.eligible.unwrap_or(now));
        let eligible = (free_to_go && due).then(|| job.eligible.unwrap_or(now));
        if job.eligible != eligible {
            Arc::make_mut(job).eligible = eligible;
        }
        if free_to_go && !due {
            self.sleepers.insert((job.not_before, job.id));
        }
        let traits = || crate::admit::traits(&self.cluster, &self.levels, job);
        let class = self.queue.insert(job, owner, traits)?;
        let shared = &self.queue.class(class)?.key.demand;
        if !Arc::ptr_eq(shared, &job.demand)
            && let Some(job) = Arc::get_mut(job)
        {
            job.demand = shared.clone();
        }
        Some(class)
    }

    fn leave(&mut self, id: JobId) -> Option<Arc<Job>> {
        let Record { job, owner, class } = self.jobs.remove(&id)?;
        self.tallies
            .remove(owner, &limits::of_submission(job.count()));
        if let Some(family) = self.families.get_mut(&job.root()) {
            family.records.remove(&id);
            family.running -= u32::from(job.run.is_some());
            if family.records.is_empty() {
                self.families.remove(&job.root());
            }
        }
        if let Some(run) = &job.run {
            self.cluster.move_out(id, run);
            self.tallies.remove(owner, &limits::of_run(run.totals()));
            self.preemptible.remove(&id);
        } else if let Some(class) = class {
            self.queue.remove(&job, class);
        } else {
            self.sleepers.remove(&(job.not_before, id));
        }
        Some(job)
    }
}
