//! What a task can tell of its step from inside, and how it takes its seat.

use std::io;

use super::{Cpus, Given, Granted, Seat};
use crate::processes::is_real_step;
use crate::topology::Topology;
use crate::{Ids, sys};

/// More than any node has hardware threads.
const MOST_TASKS: usize = 8192;

/// A process that a launcher has started, or is about to.
pub struct Task<'a> {
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    /// The CPUs that it may use now, and those of its launcher on this node.
    pub cpus: Ids,
    pub launcher_cpus: Ids,
}

impl Task<'_> {
    pub fn this() -> io::Result<Task<'static>> {
        let cpus = sys::affinity(0)?;
        let launcher = sys::affinity(nix::unistd::getppid().as_raw());
        Ok(Task {
            variable: &|name| std::env::var(name).ok(),
            launcher_cpus: launcher.unwrap_or_else(|_| cpus.clone()),
            cpus,
        })
    }

    fn number(&self, name: &str) -> Option<usize> {
        (self.variable)(name)?.trim().parse().ok()
    }

    fn pair(&self, rank: &str, count: &str) -> Option<(usize, usize)> {
        self.number(rank).zip(self.number(count))
    }

    /// Its local rank, and how many tasks its node has, if `mpirun` started it.
    fn by_mpirun(&self) -> Option<(usize, usize)> {
        self.pair("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE")
            .or_else(|| self.pair("MPI_LOCALRANKID", "MPI_LOCALNRANKS"))
            .or_else(|| self.pair("MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"))
    }

    /// The same if `srun` did. A batch script is no task.
    fn by_srun(&self) -> Option<(usize, usize)> {
        u32::try_from(self.number("SLURM_STEP_ID")?)
            .ok()
            .filter(|&step| is_real_step(step))?;
        let tasks = (self.variable)("SLURM_GTIDS")?.split(',').count();
        Some((self.number("SLURM_LOCALID")?, tasks))
    }

    /// Its local rank and how many tasks its node has, unless it is not a task at all.
    pub fn place(&self) -> Option<(usize, usize)> {
        let place = self.by_mpirun().or_else(|| self.by_srun());
        place.filter(|&(rank, tasks)| rank < tasks && tasks <= MOST_TASKS)
    }

    pub fn given(&self, topology: &Topology) -> Given {
        let (gpus, gpus_are_own) = self.gpus(topology);
        let tasks = self.place().map_or(1, |(_, tasks)| tasks);
        Given {
            tasks,
            cpus: self.cpus(tasks),
            gpus,
            gpus_are_own,
        }
    }

    fn cpus(&self, tasks: usize) -> Cpus {
        let width = self.number("SLURM_CPUS_PER_TASK");
        // Its own binding knows nothing of GPUs, and is within what it was given itself.
        if self.by_mpirun().is_some() {
            let both = self.cpus.iter().chain(self.launcher_cpus.iter());
            return Cpus::Pool(both.collect(), width);
        }
        let listed = (self.variable)("SLURM_CPU_BIND_LIST").unwrap_or_default();
        let masks: Option<Vec<_>> = listed.split(',').map(Ids::from_mask).collect();
        let masks = masks.filter(|masks| {
            let own = self.place().map_or(0, |(rank, _)| rank % masks.len());
            listed.starts_with("0x") && masks[own] == self.cpus
        });
        let step: Option<Ids> = (self.variable)("HPCSITE_STEP_CPUS").and_then(|s| s.parse().ok());
        let is_confined = (self.variable)("SLURM_CPU_BIND_TYPE")
            .is_some_and(|kind| !kind.is_empty() && !kind.starts_with("none"));
        match (masks, step) {
            // Slurm gives every task all the step's CPUs when they do not divide evenly.
            (Some(masks), _) if masks.iter().all(|mask| *mask == self.cpus) => {
                Cpus::Pool(self.cpus.clone(), width)
            }
            (Some(masks), _) => Cpus::Bound(masks),
            (None, Some(step)) if self.cpus.within(&step) == self.cpus => Cpus::Pool(step, width),
            // The others' CPUs cannot be known, so all reckon alike, as if each had every one.
            _ if is_confined && tasks > 1 => Cpus::Bound(vec![Ids::default()]),
            _ => Cpus::Pool(self.cpus.clone(), width),
        }
    }

    /// The GPUs that it may use, and whether they are its alone.
    fn gpus(&self, topology: &Topology) -> (Vec<Granted>, bool) {
        let variable = |name: &str| (self.variable)(name);
        let list = |text: String| -> Vec<String> {
            let items = text.split(',').map(str::trim);
            let real = items.filter(|item| !matches!(*item, "" | "NoDevFiles" | "-1"));
            real.map(str::to_owned).collect()
        };
        let is_embedded = variable("HPCSITE_STEP_SOCKET").is_some();
        let scheduled = variable("SLURM_STEP_GPUS").or_else(|| variable("SLURM_JOB_GPUS"));
        let scheduled = scheduled.map(list).unwrap_or_default();
        let visible = variable("ROCR_VISIBLE_DEVICES")
            .filter(|_| topology.gpus.first().is_some_and(|gpu| gpu.is_amd()))
            .or_else(|| variable("CUDA_VISIBLE_DEVICES"))
            .or_else(|| variable("ROCR_VISIBLE_DEVICES"));
        let labels = match visible {
            Some(visible) => list(visible),
            None if variable("SLURM_JOB_ID").is_some() => scheduled.clone(),
            None => (0..topology.gpus.len()).map(|at| at.to_string()).collect(),
        };
        // A cgroup hides the node's other GPUs, and the runtime then counts the job's from 0.
        // Either way it counts along the bus.
        let is_renumbered = labels.iter().any(|label| !scheduled.contains(label));
        let on_node = |index: &String| topology.scheduled_gpu(index.parse().ok()?, is_embedded);
        let mut counted: Vec<_> = match is_renumbered && !scheduled.is_empty() {
            true => scheduled.iter().map(on_node).collect(),
            false => (0..topology.gpus.len()).map(Some).collect(),
        };
        counted.sort_by_key(|gpu| gpu.unwrap_or(usize::MAX));
        let find = |label: &String| match label.parse::<usize>() {
            Ok(index) => *counted.get(index)?,
            Err(_) => (topology.gpus.iter()).position(|gpu| gpu.id().starts_with(label.as_str())),
        };
        let granted = labels.iter().map(|label| Granted {
            gpu: find(label),
            label: label.clone(),
        });
        let is_bound = ["SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND"]
            .into_iter()
            .any(|name| variable(name).is_some_and(|value| value != "none"));
        let is_part = labels.len() < scheduled.len();
        let are_own = self.by_mpirun().is_none() && (is_part || is_bound && !is_embedded);
        (granted.collect(), are_own)
    }
}

impl Seat {
    /// Moves a process to this seat's CPUs. Pid 0 is this one, which also takes its memory there.
    pub fn take(&self, pid: i32) -> io::Result<()> {
        if !self.cpus.is_empty() {
            sys::set_affinity(pid, &self.cpus)?;
        }
        // A kernel without NUMA refuses, and has no wrong memory to give.
        if let Some(domain) = self
            .memory
            .first()
            .filter(|_| pid == 0 && self.memory.len() == 1)
        {
            let _ = sys::prefer_memory(domain);
        }
        Ok(())
    }
}
