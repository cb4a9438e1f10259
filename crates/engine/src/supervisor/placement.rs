//! Lays a step's tasks over the job's nodes, cores and GPUs. Knows nothing of processes.

use std::cmp::Reverse;

use crate::step::{Gpus, Shape};
use crate::{Launch, Node};

/// Slurm's default `MaxTasksPerNode`, which bounds `--overcommit`.
const MOST_TASKS_PER_NODE: usize = 512;

/// Has at least one share and one task.
#[derive(Debug)]
pub struct Placement {
    pub shares: Vec<Share>,
    /// By rank.
    pub tasks: Vec<Task>,
}

/// The part of one node that a step has.
#[derive(Clone, Debug)]
pub struct Share {
    /// An index into the job's nodes.
    pub node: usize,
    pub cores: Vec<u32>,
    pub gpus: Vec<u32>,
    /// Whether the step asked for its GPUs, and so keeps them from others that ask.
    holds_gpus: bool,
    pub ranks: Vec<u32>,
}

#[derive(Debug)]
pub struct Task {
    pub share: usize,
    pub local: usize,
    pub cores: Vec<u32>,
    pub gpus: Vec<u32>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unplaced {
    /// It will fit once other steps have ended.
    Busy,
    Never(String),
}

/// One task with all that the job has on its first node.
pub fn interactive(job: &Launch) -> Result<Placement, Unplaced> {
    let shape = Shape {
        tasks: Some(1),
        overcommit: true,
        unbound: true,
        ..Shape::default()
    };
    place(job, &shape, &[])
}

/// `taken` is what running steps hold.
pub fn place(job: &Launch, shape: &Shape, taken: &[&Placement]) -> Result<Placement, Unplaced> {
    let candidates = candidates(job, shape)?;
    // The job's --cpus-per-task carries over unless the step has more tasks than that allows.
    let widths = match shape.cpus_per_task {
        Some(cores) => [cores; 2],
        None => [job.request.cpus_per_task.unwrap_or(1), 1],
    };
    let demands = widths.map(|cores| Demand::new(job, shape, &candidates, cores.max(1) as usize));
    let mut fitting =
        (demands.iter()).filter_map(|demand| Some((demand, demand.fit(&candidates, &[])?)));
    let Some((demand, when_idle)) = fitting.next() else {
        return Err(Unplaced::Never(demands[1].why_not(&candidates)));
    };
    if shape.overlap || taken.is_empty() {
        return Ok(when_idle);
    }
    demand.fit(&candidates, taken).ok_or(Unplaced::Busy)
}

/// The job's nodes that the step may use, those it named first.
fn candidates(job: &Launch, shape: &Shape) -> Result<Vec<usize>, Unplaced> {
    let never = |cause| Err(Unplaced::Never(cause));
    let is_ours = |name: &&String| job.nodes.iter().any(|node| node.name == **name);
    if let Some(stranger) = shape.node_list.iter().find(|name| !is_ours(name)) {
        return never(format!(
            "Requested node configuration is not available: {stranger} is not in this job"
        ));
    }
    let name = |index: &usize| &job.nodes[*index].name;
    let (mut nodes, others): (Vec<_>, Vec<_>) = (0..job.nodes.len())
        .filter(|index| !shape.exclude.contains(name(index)))
        .partition(|index| shape.node_list.contains(name(index)));
    let least = shape.nodes.map_or(1, |(least, _)| least.max(1) as usize);
    if nodes.len() < least {
        nodes.extend(others);
    }
    match nodes.len() {
        count if count < least => never(format!("Only allocated {count} nodes asked for {least}")),
        _ => Ok(nodes),
    }
}

/// A shape with its gaps filled from the job.
#[derive(Clone, Copy)]
struct Demand<'a> {
    job: &'a Launch,
    shape: &'a Shape,
    nodes: usize,
    cores_per_task: usize,
}

impl<'a> Demand<'a> {
    fn new(job: &'a Launch, shape: &'a Shape, candidates: &[usize], cores_per_task: usize) -> Self {
        let most_nodes = shape.nodes.map(|(least, most)| most.max(least));
        let filled_nodes = (shape.tasks.zip(shape.tasks_per_node))
            .filter(|_| shape.nodes.is_none())
            .map(|(tasks, per_node)| tasks.div_ceil(per_node.max(1)));
        let limits = [most_nodes, filled_nodes, shape.tasks]
            .into_iter()
            .flatten();
        let nodes = limits.fold(candidates.len(), |nodes, most| nodes.min(most as usize));
        Self {
            job,
            shape,
            nodes: nodes.max(1),
            cores_per_task,
        }
    }

    fn is_exact(&self) -> bool {
        self.shape.exact || self.shape.cpus_per_task.is_some()
    }

    /// The tasks that a node gets when the step does not say how many there are in all.
    fn usual_tasks(&self, node: &Node) -> usize {
        let asked = &self.job.request;
        let from_job = asked.ntasks.or(asked.ntasks_per_node).map(|_| node.tasks);
        self.shape.tasks_per_node.or(from_job).unwrap_or(1).max(1) as usize
    }

    fn gpus_per_node(&self) -> Option<usize> {
        match self.shape.gpus? {
            Gpus::Total(gpus) => Some((gpus as usize).div_ceil(self.nodes)),
            Gpus::PerNode(gpus) => Some(gpus as usize),
            Gpus::PerTask(_) => None,
        }
    }

    fn gpus_per_task(&self) -> Option<usize> {
        match self.shape.gpus? {
            Gpus::PerTask(gpus) => Some(gpus as usize),
            _ => None,
        }
    }

    /// What other steps have left of a node.
    fn free(&self, node: usize, taken: &[&Placement]) -> Share {
        let Node { cores, gpus, .. } = &self.job.nodes[node];
        let mut free = Share {
            node,
            cores: cores.clone(),
            gpus: gpus.clone(),
            holds_gpus: self.shape.gpus.is_some(),
            ranks: Vec::new(),
        };
        let shares = taken.iter().flat_map(|placement| &placement.shares);
        for held in shares.filter(|share| share.node == node) {
            free.cores.retain(|core| !held.cores.contains(core));
            if held.holds_gpus && free.holds_gpus {
                free.gpus.retain(|gpu| !held.gpus.contains(gpu));
            }
        }
        free
    }

    /// How many tasks fit on what is free of a node.
    fn room(&self, free: &Share) -> usize {
        let untouched = free.cores.len() == self.job.nodes[free.node].cores.len();
        if !(untouched || self.is_exact()) || self.gpus_per_node() > Some(free.gpus.len()) {
            return 0;
        }
        let by_cores = match self.shape.overcommit && !free.cores.is_empty() {
            true => MOST_TASKS_PER_NODE,
            false => free.cores.len() / self.cores_per_task,
        };
        let by_gpus = (self.gpus_per_task()).and_then(|each| free.gpus.len().checked_div(each));
        let by_request = self.shape.tasks_per_node.map(|tasks| tasks as usize);
        [by_gpus, by_request]
            .into_iter()
            .flatten()
            .fold(by_cores, usize::min)
    }

    fn fit(&self, candidates: &[usize], taken: &[&Placement]) -> Option<Placement> {
        let mut free: Vec<_> = candidates
            .iter()
            .map(|&node| self.free(node, taken))
            .collect();
        free.retain(|share| self.room(share) > 0);
        let counts = self.count_tasks(free.get(..self.nodes)?).or_else(|| {
            free.sort_by_key(|share| Reverse(self.room(share)));
            free[..self.nodes].sort_by_key(|share| share.node);
            self.count_tasks(&free[..self.nodes])
        })?;
        free.truncate(self.nodes);
        Some(self.lay_out(free, &counts))
    }

    /// How many tasks each node gets: as in the job if that adds up, else evenly.
    fn count_tasks(&self, shares: &[Share]) -> Option<Vec<usize>> {
        let room: Vec<_> = shares.iter().map(|share| self.room(share)).collect();
        let nodes = shares.iter().map(|share| &self.job.nodes[share.node]);
        let usual: Vec<_> = nodes.map(|node| self.usual_tasks(node)).collect();
        let usual_total = usual.iter().sum();
        let total = (self.shape.tasks).map_or(usual_total, |tasks| tasks.max(1) as usize);
        if total > room.iter().sum() {
            return None;
        }
        if total == usual_total && usual.iter().zip(&room).all(|(tasks, room)| tasks <= room) {
            return Some(usual);
        }
        let mut counts = vec![0; shares.len()];
        deal(&room).take(total).for_each(|share| counts[share] += 1);
        Some(counts)
    }

    fn lay_out(&self, mut shares: Vec<Share>, counts: &[usize]) -> Placement {
        for (share, &tasks) in shares.iter_mut().zip(counts) {
            if self.is_exact() {
                share.cores.truncate(tasks * self.cores_per_task);
            }
            let for_tasks = self.gpus_per_task().map(|each| tasks * each);
            (share.gpus).truncate(self.gpus_per_node().or(for_tasks).unwrap_or(usize::MAX));
        }
        let order: Vec<usize> = match self.shape.cyclic {
            true => deal(counts).collect(),
            false => (0..counts.len())
                .flat_map(|share| vec![share; counts[share]])
                .collect(),
        };
        let inherited = self
            .job
            .request
            .gpus_per_task
            .filter(|_| self.shape.gpus.is_none());
        let gpus_each = self.gpus_per_task().or(inherited.map(|gpus| gpus as usize));
        let tasks = (0..).zip(order).map(|(rank, index)| {
            let (share, tasks) = (&mut shares[index], counts[index]);
            let local = share.ranks.len();
            share.ranks.push(rank);
            // A task gets a slice of its own only when the slices use up the share.
            let slice = |all: &[u32], each: Option<usize>| match each {
                Some(each) if each * tasks == all.len() => all[local * each..][..each].to_vec(),
                _ => all.to_vec(),
            };
            Task {
                share: index,
                local,
                cores: slice(
                    &share.cores,
                    Some(self.cores_per_task).filter(|_| !self.shape.unbound),
                ),
                gpus: slice(&share.gpus, gpus_each),
            }
        });
        Placement {
            tasks: tasks.collect(),
            shares,
        }
    }

    fn why_not(&self, candidates: &[usize]) -> String {
        let nodes = || candidates.iter().map(|&node| &self.job.nodes[node]);
        let shape = Shape {
            gpus: None,
            ..self.shape.clone()
        };
        let without_gpus = Demand {
            shape: &shape,
            ..*self
        };
        if without_gpus.fit(candidates, &[]).is_some() {
            let gpus: usize = nodes().map(|node| node.gpus.len()).sum();
            format!("Invalid generic resource (gres) specification: the job has {gpus} GPUs")
        } else {
            let cores: usize = nodes().map(|node| node.cores.len()).sum();
            format!(
                "More processors requested than permitted: the job has {cores} cores on {} nodes; \
                 ask for fewer tasks, or add --overcommit",
                candidates.len()
            )
        }
    }
}

/// Deals round the nodes, passing over each once it has had its count.
fn deal(counts: &[usize]) -> impl Iterator<Item = usize> {
    let rounds = counts.iter().copied().max().unwrap_or(0);
    (0..rounds).flat_map(move |round| (0..counts.len()).filter(move |&node| counts[node] > round))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Six tasks on two nodes, each with four cores and two GPUs.
    fn job() -> Launch {
        let node = |name: &str, tasks| Node {
            name: name.into(),
            tasks,
            cores: vec![4, 5, 6, 7],
            gpus: vec![0, 1],
            memory_bytes: 0,
        };
        let mut job = Launch {
            nodes: vec![node("a", 4), node("b", 2)],
            ..Launch::default()
        };
        job.request.ntasks = Some(6);
        job
    }

    fn shape(edit: impl FnOnce(&mut Shape)) -> Shape {
        let mut shape = Shape::default();
        edit(&mut shape);
        shape
    }

    /// Each task as its node and cores.
    fn show(job: &Launch, placement: &Placement) -> String {
        let tasks = placement.tasks.iter().map(|task| {
            let cores: String = task.cores.iter().map(u32::to_string).collect();
            format!(
                "{}{cores}",
                job.nodes[placement.shares[task.share].node].name
            )
        });
        tasks.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn tasks_are_laid_out() {
        let job = job();
        for (shape, expected) in [
            (Shape::default(), "a4 a5 a6 a7 b4567 b4567"),
            (shape(|s| s.tasks = Some(1)), "a4567"),
            (shape(|s| (s.tasks, s.exact) = (Some(3), true)), "a4 a5 b4"),
            (
                shape(|s| (s.tasks, s.cpus_per_task) = (Some(3), Some(2))),
                "a45 a67 b45",
            ),
            (
                shape(|s| (s.cyclic, s.exact) = (true, true)),
                "a4 b4 a5 b5 a6 a7",
            ),
            (shape(|s| s.tasks_per_node = Some(1)), "a4567 b4567"),
            (shape(|s| s.node_list = vec!["b".into()]), "b4567 b4567"),
            (
                shape(|s| (s.exclude, s.exact) = (vec!["a".into()], true)),
                "b4 b5",
            ),
        ] {
            assert_eq!(
                show(&job, &place(&job, &shape, &[]).unwrap()),
                expected,
                "{shape:?}"
            );
        }
    }

    #[test]
    fn what_can_never_fit_is_refused_with_its_cause() {
        for (shape, cause) in [
            (shape(|s| s.tasks = Some(u32::MAX)), "More processors"),
            (shape(|s| s.cpus_per_task = Some(5)), "More processors"),
            (shape(|s| s.nodes = Some((3, 3))), "Only allocated 2 nodes"),
            (
                shape(|s| s.node_list = vec!["c".into()]),
                "c is not in this job",
            ),
            (
                shape(|s| s.gpus = Some(Gpus::PerNode(3))),
                "the job has 4 GPUs",
            ),
        ] {
            let refusal = place(&job(), &shape, &[]).unwrap_err();
            assert!(
                matches!(&refusal, Unplaced::Never(why) if why.contains(cause)),
                "{refusal:?}"
            );
        }
    }

    #[test]
    fn each_gpu_is_given_once_and_then_steps_wait() {
        let job = job();
        let one = shape(|s| (s.tasks, s.exact, s.gpus) = (Some(1), true, Some(Gpus::PerTask(1))));
        let mut running = Vec::new();
        for expected in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let next = place(&job, &one, &running.iter().collect::<Vec<_>>()).unwrap();
            assert_eq!((next.shares[0].node, next.tasks[0].gpus[0]), expected);
            running.push(next);
        }
        let taken: Vec<_> = running.iter().collect();
        assert_eq!(place(&job, &one, &taken).unwrap_err(), Unplaced::Busy);
        assert_eq!(
            place(&job, &Shape::default(), &taken).unwrap_err(),
            Unplaced::Busy
        );
        assert!(place(&job, &shape(|s| s.overlap = true), &taken).is_ok());
    }
}
