//! The node's processes, and the jobs that they belong to.
//!
//! A process is a job's if it was started with that job's variables, which both engines set. A user
//! can forge those, so whatever is counted for a job is kept apart by user.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Ids, Root};

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    /// `R`, `S`, `D` and so on.
    pub state: u8,
    pub parent: u32,
    pub is_kernel: bool,
    /// Its own CPU time, and that of the children which it has waited for.
    pub ticks: u64,
    pub child_ticks: u64,
    /// In ticks since the boot.
    pub started: u64,
    pub resident_pages: u64,
}

impl Process {
    pub fn read(root: &Root, pid: u32) -> Option<Process> {
        Process::parse(&root.text(&format!("proc/{pid}/stat"))?)
    }

    pub(crate) fn parse(stat: &str) -> Option<Process> {
        const KERNEL_THREAD: u64 = 0x0020_0000;
        // The name, in parentheses, may hold anything.
        let (head, rest) = stat.rsplit_once(") ")?;
        let (pid, name) = head.split_once(" (")?;
        let fields: Vec<_> = rest.split(' ').take(22).collect();
        // As proc(5) numbers them.
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        Some(Process {
            pid: pid.parse().ok()?,
            name: name.to_owned(),
            state: rest.bytes().next()?,
            parent: number(4)? as u32,
            is_kernel: number(9)? & KERNEL_THREAD != 0,
            ticks: number(14)?.saturating_add(number(15)?),
            child_ticks: number(16)?.saturating_add(number(17)?),
            started: number(22)?,
            resident_pages: number(24)?,
        })
    }

    pub fn uid(&self, root: &Root) -> Option<u32> {
        let folder = root.path(format!("proc/{}", self.pid));
        Some(folder.metadata().ok()?.uid())
    }

    /// Its arguments, with a space between two.
    pub fn command(&self, root: &Root) -> String {
        let line = root.text(&format!("proc/{}/cmdline", self.pid));
        line.unwrap_or_default().replace('\0', " ")
    }
}

/// Every process but zombies and the kernel's own, by pid.
pub struct Table(Vec<Process>);

impl Table {
    pub fn read(root: &Root) -> Table {
        let pids = root.numbered("proc", "").into_iter();
        let all = pids.filter_map(|pid| Process::read(root, pid));
        Table(
            all.filter(|one| !one.is_kernel && one.state != b'Z')
                .collect(),
        )
    }

    pub fn iter(&self) -> impl Iterator<Item = &Process> {
        self.0.iter()
    }

    /// A process, its parent, and so on up.
    pub fn lineage(&self, pid: u32) -> impl Iterator<Item = &Process> {
        let find = |pid| {
            let at = self.0.binary_search_by_key(&pid, |process| process.pid);
            at.ok().map(|at| &self.0[at])
        };
        // Pids that were used again while the table was read could close a circle.
        std::iter::successors(find(pid), move |process| find(process.parent)).take(self.0.len())
    }
}

/// Which jobs count, where several centres or stand-in nodes share a host. `None` is any.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub cluster: Option<String>,
    pub node: Option<String>,
    /// That of an embedded centre.
    pub home: Option<PathBuf>,
}

/// A process's place in its job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// A task of an array has an id of its own.
    pub job: u64,
    /// How often the job had been requeued.
    pub attempt: u32,
    pub node: Option<String>,
    pub launch: Launch,
    pub rank: Option<u32>,
    /// How many ranks its launch has.
    pub ranks: Option<u32>,
    /// The job's on this node, as the scheduler numbers them.
    pub gpus: Ids,
    pub is_embedded: bool,
}

/// What started a process. The later in this order, the likelier that it is the one to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Launch {
    Script,
    Step(u32),
    Mpirun,
}

/// Slurm numbers the batch script, and other steps that are none, from the top.
pub(crate) fn is_real_step(step: u32) -> bool {
    step < 0xffff_fff0
}

impl std::fmt::Display for Launch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Launch::Script => f.write_str("script"),
            Launch::Step(step) => write!(f, "{step}"),
            Launch::Mpirun => f.write_str("mpirun"),
        }
    }
}

impl std::str::FromStr for Launch {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Launch, Self::Err> {
        match text {
            "script" => Ok(Launch::Script),
            "mpirun" => Ok(Launch::Mpirun),
            step => step.parse().map(Launch::Step),
        }
    }
}

impl Scope {
    pub fn member(&self, root: &Root, pid: u32) -> Option<Member> {
        let environment = root.bytes(&format!("proc/{pid}/environ"))?;
        let entries: Vec<_> = environment.split(|&byte| byte == 0).collect();
        let bytes = |name: &str| {
            let mut entries = entries.iter();
            entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
        };
        let text = |name: &str| str::from_utf8(bytes(name)?).ok();
        let number = |name: &str| text(name)?.parse::<u32>().ok();
        let job = text("SLURM_JOB_ID")?.parse().ok()?;
        let is = |wanted: &Option<String>, name| {
            (wanted.as_ref()).is_none_or(|wanted| {
                text(name).is_some_and(|found| found.eq_ignore_ascii_case(wanted))
            })
        };
        let is_home = |home: &PathBuf| {
            let found = bytes("HPCSITE_HOME").map(|found| Path::new(OsStr::from_bytes(found)));
            let real = |path: &Path| path.canonicalize().ok();
            found.is_some_and(|found| {
                found == home || real(found).is_some_and(|found| Some(found) == real(home))
            })
        };
        if !is(&self.cluster, "SLURM_CLUSTER_NAME")
            || !is(&self.node, "SLURMD_NODENAME")
            || !self.home.as_ref().is_none_or(is_home)
        {
            return None;
        }
        let step = number("SLURM_STEP_ID").filter(|&step| is_real_step(step));
        let (launch, rank, ranks) = match step {
            _ if text("OMPI_COMM_WORLD_RANK").is_some() => (
                Launch::Mpirun,
                number("OMPI_COMM_WORLD_RANK"),
                number("OMPI_COMM_WORLD_SIZE"),
            ),
            _ if text("MPI_LOCALRANKID").is_some() => {
                (Launch::Mpirun, number("PMI_RANK"), number("PMI_SIZE"))
            }
            Some(step) => (
                Launch::Step(step),
                number("SLURM_PROCID"),
                number("SLURM_STEP_NUM_TASKS"),
            ),
            None => (Launch::Script, None, None),
        };
        let gpus = text("SLURM_STEP_GPUS").or(text("SLURM_JOB_GPUS"));
        Some(Member {
            job,
            attempt: number("SLURM_RESTART_COUNT").unwrap_or(0),
            node: text("SLURMD_NODENAME").map(str::to_owned),
            launch,
            rank,
            ranks,
            gpus: gpus.and_then(|gpus| gpus.parse().ok()).unwrap_or_default(),
            is_embedded: text("HPCSITE_STEP_SOCKET").is_some(),
        })
    }

    /// The processes of `table` that are jobs'.
    pub fn members<'a>(&self, root: &Root, table: &'a Table) -> Vec<(&'a Process, Member)> {
        let member = |process: &'a Process| Some((process, self.member(root, process.pid)?));
        table.iter().filter_map(member).collect()
    }
}
