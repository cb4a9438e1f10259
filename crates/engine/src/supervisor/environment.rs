//! The variables that Slurm gives a job and its tasks.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStrExt;

use site::hostlist;

use super::job::Job;
use super::placement::Placement;
use crate::slot::Slot;
use crate::step::{Request, SOCKET_VARIABLE};
use crate::{Node, Raw};

/// `SLURM_*` variables that are a user's settings, not facts about an enclosing job.
const SETTINGS: [&str; 4] = [
    "SLURM_CONF",
    "SLURM_TIME_FORMAT",
    "SLURM_INTERACTIVE_",
    "SLURM_EXPORT_ENV",
];
const DEFAULT_PATH: &[u8] = b"/usr/local/bin:/usr/bin:/bin";
const MIB: u64 = 1 << 20;

/// The entry that every process of a slot's run starts with, and no other process has.
pub fn marker(slot: &Slot) -> Vec<u8> {
    let socket = slot.step_socket();
    [
        SOCKET_VARIABLE.as_bytes(),
        b"=",
        socket.as_os_str().as_bytes(),
    ]
    .concat()
}

#[derive(Clone)]
pub struct Environment(BTreeMap<Vec<u8>, Vec<u8>>);

impl Environment {
    pub fn for_batch(job: &Job) -> Self {
        let mut environment = Self::for_job(job, &job.launch.environment);
        environment.set_bytes("PWD", &job.launch.work_dir.0);
        environment.set("ENVIRONMENT", "BATCH");
        if let Some(node) = job.launch.nodes.first() {
            environment.set_node(node, 0, node.cores.len());
            environment.set_gpus(&node.gpus);
        }
        for name in ["SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS"] {
            environment.set(name, 0);
        }
        environment
    }

    /// What all tasks of a step share.
    pub fn for_step(job: &Job, id: u32, request: &Request, placement: &Placement) -> Self {
        let mut environment = Self::for_job(job, &request.environment);
        environment.set_bytes("PWD", &request.work_dir.0);
        if request.interactive {
            return environment;
        }
        let (shares, tasks) = (&placement.shares, placement.tasks.len());
        let names = shares
            .iter()
            .map(|share| &job.launch.nodes[share.node].name);
        let per_node = repeats(shares.iter().map(|share| share.ranks.len()));
        environment.set_all(&["SLURM_STEP_ID", "SLURM_STEPID"], id);
        environment.set("SLURM_STEP_NODELIST", hostlist::fold(names));
        environment.set_all(&["SLURM_STEP_NUM_NODES", "SLURM_NNODES"], shares.len());
        environment.set_all(
            &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", "SLURM_NPROCS"],
            tasks,
        );
        environment.set_all(
            &["SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"],
            per_node,
        );
        environment.set_if("SLURM_CPUS_PER_TASK", request.shape.cpus_per_task);
        environment.set("SLURM_SRUN_COMM_HOST", "127.0.0.1");
        environment.set("SLURM_LAUNCH_NODE_IPADDR", "127.0.0.1");
        environment
    }

    /// Turns a step's environment into that of one task.
    pub fn set_task(&mut self, job: &Job, request: &Request, placement: &Placement, rank: usize) {
        let task = &placement.tasks[rank];
        let share = &placement.shares[task.share];
        self.set_node(&job.launch.nodes[share.node], task.share, share.cores.len());
        self.set_gpus(&task.gpus);
        if !request.interactive {
            self.set("SLURM_PROCID", rank);
            self.set("SLURM_LOCALID", task.local);
            self.set("SLURM_GTIDS", list(&share.ranks));
            let cpus = job.cpus(&job.launch.nodes[share.node], &share.cores);
            self.set("HPCSITE_STEP_CPUS", list(&cpus));
            let gpus = Some(&share.gpus).filter(|gpus| !gpus.is_empty());
            self.set_if("SLURM_STEP_GPUS", gpus.map(|gpus| list(gpus)));
        }
    }

    pub fn set_pmi(&mut self, socket: RawFd, rank: usize, size: usize) {
        self.set("PMI_FD", socket);
        self.set("PMI_RANK", rank);
        self.set("PMI_SIZE", size);
    }

    fn for_job(job: &Job, inherited: &[Raw]) -> Self {
        let variables = inherited.iter().filter_map(|entry| {
            let (name, value) = entry
                .0
                .split_at(entry.0.iter().position(|&byte| byte == b'=')?);
            Some((name.to_vec(), value[1..].to_vec()))
        });
        let mut environment = Self(variables.collect());
        let own = job.launch.run.job.to_string();
        let is_inside = environment.get("ENVIRONMENT") == Some(b"BATCH")
            && environment.get("SLURM_JOB_ID") == Some(own.as_bytes());
        environment.drop_enclosing_job(job);
        environment
            .0
            .retain(|name, _| is_inside || name != b"HPCSITE_STAGE");
        for name in ["PMI_FD", "PMI_RANK", "PMI_SIZE"] {
            environment.0.remove(name.as_bytes());
        }
        environment.set_identity(job);
        environment.set_resources(job);
        environment.set_tools(job, is_inside);
        environment
    }

    fn drop_enclosing_job(&mut self, job: &Job) {
        let own = job.launch.run.job.to_string();
        if (self.get("SLURM_JOB_ID")).is_some_and(|id| id != own.as_bytes()) {
            let is_setting = |name: &[u8]| {
                SETTINGS
                    .iter()
                    .any(|kept| name.starts_with(kept.as_bytes()))
            };
            (self.0).retain(|name, _| !name.starts_with(b"SLURM_") || is_setting(name));
        }
    }

    fn set_identity(&mut self, job: &Job) {
        let launch = &job.launch;
        self.set_all(&["SLURM_JOB_ID", "SLURM_JOBID"], launch.run.job);
        self.set("SLURM_JOB_NAME", &launch.name);
        self.set("SLURM_CLUSTER_NAME", &launch.cluster);
        self.set("SLURM_JOB_PARTITION", &launch.partition);
        self.set("SLURM_JOB_ACCOUNT", &launch.project);
        self.set("SLURM_JOB_USER", &launch.user.name);
        self.set("SLURM_JOB_UID", launch.user.uid);
        self.set("SLURM_JOB_GID", launch.user.gid);
        self.set_bytes("SLURM_SUBMIT_DIR", &launch.submit_dir.0);
        self.set("SLURM_SUBMIT_HOST", &launch.submit_host);
        self.set("SLURM_JOB_START_TIME", job.started_at);
        let end = |limit_s| job.started_at.saturating_add_unsigned(limit_s);
        self.set_if("SLURM_JOB_END_TIME", launch.time_limit_s.map(end));
        let restarts = Some(launch.restart_count).filter(|&count| count > 0);
        self.set_if("SLURM_RESTART_COUNT", restarts);
        self.set_if("SLURM_JOB_RESERVATION", launch.reservation.as_ref());
        self.set_if("SLURM_JOB_LICENSES", launch.licences.as_ref());
        self.set_if("SLURM_JOB_DEPENDENCY", launch.dependency.as_ref());
        if let Some(array) = launch.array {
            self.set("SLURM_ARRAY_JOB_ID", array.parent);
            self.set("SLURM_ARRAY_TASK_ID", array.task);
            self.set("SLURM_ARRAY_TASK_MIN", array.min);
            self.set("SLURM_ARRAY_TASK_MAX", array.max);
            self.set("SLURM_ARRAY_TASK_STEP", array.step);
            self.set("SLURM_ARRAY_TASK_COUNT", array.count);
        }
    }

    fn set_resources(&mut self, job: &Job) {
        let (nodes, asked) = (&job.launch.nodes, &job.launch.request);
        let names = hostlist::fold(nodes.iter().map(|node| &node.name));
        self.set_all(&["SLURM_JOB_NODELIST", "SLURM_NODELIST"], names);
        self.set_all(&["SLURM_JOB_NUM_NODES", "SLURM_NNODES"], nodes.len());
        let cores = || nodes.iter().map(|node| node.cores.len());
        self.set("SLURM_JOB_CPUS_PER_NODE", repeats(cores()));
        let tasks = || nodes.iter().map(|node| node.tasks as usize);
        if asked.ntasks.or(asked.ntasks_per_node).is_some() {
            self.set_all(&["SLURM_NTASKS", "SLURM_NPROCS"], tasks().sum::<usize>());
            self.set("SLURM_TASKS_PER_NODE", repeats(tasks()));
        } else {
            // As many as would fit, which is what `mpirun` then starts.
            let per_task = asked.cpus_per_task.unwrap_or(1).max(1) as usize;
            let fitting = cores().map(|cores| (cores / per_task).max(1));
            self.set("SLURM_TASKS_PER_NODE", repeats(fitting));
        }
        self.set_if("SLURM_CPUS_PER_TASK", asked.cpus_per_task);
        self.set_if("SLURM_NTASKS_PER_NODE", asked.ntasks_per_node);
        let mib = |bytes: Option<u64>| bytes.map(|bytes| bytes.div_ceil(MIB));
        self.set_if("SLURM_MEM_PER_NODE", mib(asked.memory_per_node_bytes));
        self.set_if("SLURM_MEM_PER_CPU", mib(asked.memory_per_cpu_bytes));
        self.set_if("SLURM_GPUS", asked.gpus);
        self.set_if("SLURM_GPUS_PER_NODE", asked.gpus_per_node);
        self.set_if("SLURM_GPUS_PER_TASK", asked.gpus_per_task);
        let first = nodes.first().filter(|node| !node.gpus.is_empty());
        self.set_if("SLURM_JOB_GPUS", first.map(|node| list(&node.gpus)));
    }

    fn set_tools(&mut self, job: &Job, is_inside: bool) {
        self.set_bytes("HPCSITE_HOME", &job.setup.home.0);
        self.set_bytes(
            SOCKET_VARIABLE,
            job.slot.step_socket().as_os_str().as_bytes(),
        );
        let bin_dir = &job.setup.bin_dir.0[..];
        let inherited = self
            .get("PATH")
            .unwrap_or(DEFAULT_PATH)
            .split(|&byte| byte == b':');
        let mut path = vec![bin_dir];
        path.extend(inherited.filter(|folder| *folder != bin_dir));
        self.set_bytes("PATH", &path.join(&b':'));

        match &job.private {
            // A step keeps what its script has chosen.
            Some(folder) if !is_inside => self.set_bytes("TMPDIR", folder.as_os_str().as_bytes()),
            _ => self.set_default("TMPDIR", "/tmp"),
        }
        // Open MPI 4 and 5 would bind ranks from core 0 of the host, whatever the job was given.
        self.set_default("OMPI_MCA_hwloc_base_binding_policy", "none");
        self.set_default("PRTE_MCA_hwloc_default_binding_policy", "none");
        if job.launch.stand_ins {
            // Many ranks share each real core, and one that spins starves those it waits for.
            self.set_default("OMPI_MCA_mpi_yield_when_idle", "1");
        }
        if job.launch.nodes.len() > 1 {
            // Open MPI names its shared memory by host and local rank, so stand-ins would collide.
            self.set_default("OMPI_MCA_btl", "self,tcp");
            self.set_default("OMPI_MCA_btl_tcp_if_include", "lo");
            self.set_default("OMPI_MCA_oob_tcp_if_include", "lo");
        }
    }

    fn set_node(&mut self, node: &Node, index: usize, cores: usize) {
        self.set_all(&["SLURMD_NODENAME", "SLURM_TOPOLOGY_ADDR"], &node.name);
        self.set("SLURM_NODEID", index);
        self.set("SLURM_CPUS_ON_NODE", cores);
    }

    /// An empty list hides every GPU, where no variable would show them all.
    fn set_gpus(&mut self, gpus: &[u32]) {
        let names = [
            "CUDA_VISIBLE_DEVICES",
            "ROCR_VISIBLE_DEVICES",
            "GPU_DEVICE_ORDINAL",
        ];
        self.set_all(&names, list(gpus));
        if gpus.is_empty() {
            self.0.remove(&b"SLURM_GPUS_ON_NODE"[..]);
        } else {
            self.set("SLURM_GPUS_ON_NODE", gpus.len());
            // CUDA's own order is fastest first, which differs from ours among unlike GPUs.
            self.set_default("CUDA_DEVICE_ORDER", "PCI_BUS_ID");
        }
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name.as_bytes()).map(Vec::as_slice)
    }

    pub fn entries(&self) -> impl Iterator<Item = Vec<u8>> {
        (self.0.iter()).map(|(name, value)| [name, &b"="[..], value].concat())
    }

    fn set_bytes(&mut self, name: &str, value: &[u8]) {
        self.0.insert(name.into(), value.into());
    }

    fn set(&mut self, name: &str, value: impl Display) {
        self.0.insert(name.into(), value.to_string().into());
    }

    fn set_all(&mut self, names: &[&str], value: impl Display) {
        names.iter().for_each(|name| self.set(name, &value));
    }

    fn set_if(&mut self, name: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.set(name, value));
    }

    fn set_default(&mut self, name: &str, value: &str) {
        self.0.entry(name.into()).or_insert_with(|| value.into());
    }
}

fn list(numbers: &[impl ToString]) -> String {
    let numbers: Vec<_> = numbers.iter().map(ToString::to_string).collect();
    numbers.join(",")
}

/// Slurm's shorthand for a count on each node: `4(x2),3`.
fn repeats(counts: impl Iterator<Item = usize>) -> String {
    let counts: Vec<_> = counts.collect();
    let groups = counts.chunk_by(usize::eq).map(|group| match group.len() {
        1 => group[0].to_string(),
        times => format!("{}(x{times})", group[0]),
    });
    groups.collect::<Vec<_>>().join(",")
}
