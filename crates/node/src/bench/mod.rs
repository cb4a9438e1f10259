//! Regression tests: a link or a memory channel can lose its speed and still report all of it.

mod judge;
mod kernels;

use std::path::Path;
use std::sync::Barrier;
use std::time::Duration;
use std::{io, thread};

use protocol::{BenchRate, BenchRun, BenchTest};
use site::Time;

pub use self::judge::judge;
use crate::gpu::{Cuda, Sensors};
use crate::root::kib_field;
use crate::topology::Topology;
use crate::{Ids, Root, sys};

/// How many runs of a node are kept.
pub const KEPT: usize = 100;

/// How much work each test does.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Of each of the three arrays, over all cores.
    pub array_bytes: usize,
    pub arithmetic: Duration,
    pub copy_bytes: usize,
}

impl Effort {
    /// Arrays of at least four times the caches, by STREAM's rule, that leave memory to spare.
    pub fn for_node(root: &Root, topology: &Topology) -> Effort {
        let cache = |core: &crate::topology::Core| {
            let cpu = core.threads.first()?;
            let folder = format!("sys/devices/system/cpu/cpu{cpu}/cache/index3");
            let size: site::Bytes = root.value(&format!("{folder}/size"))?;
            let sharers: Ids = root.value(&format!("{folder}/shared_cpu_list"))?;
            (sharers.first() == Some(cpu)).then_some(size.0)
        };
        let caches: u64 = topology.cores.iter().filter_map(cache).sum();
        let memory = root.text("proc/meminfo").unwrap_or_default();
        let spare = kib_field(&memory, "MemAvailable").unwrap_or(u64::MAX) / 6;
        Effort {
            array_bytes: (4 * caches).max(512 << 20).min(spare) as usize,
            arithmetic: Duration::from_millis(100),
            copy_bytes: 64 << 20,
        }
    }
}

/// Measures every device, and judges nothing yet. The error is that the cores cannot all be had.
pub fn measure(topology: &Topology, effort: Effort, cuda: &str) -> io::Result<BenchRun> {
    let (all, allowed) = (topology.cpus(), sys::affinity(0)?);
    let cpus: Vec<_> = (topology.cores.iter())
        .filter_map(|core| core.threads.within(&allowed).first())
        .collect();
    if cpus.len() < topology.cores.len() {
        let cause = format!("this process may use only CPUs {allowed} of {all}");
        return Err(io::Error::other(cause));
    }
    let mut run = BenchRun {
        at: Time::now(),
        rates: Vec::new(),
        unknown: Vec::new(),
        suspects: Vec::new(),
    };
    let length = (effort.array_bytes / size_of::<f64>() / cpus.len()).max(1);
    let domain = |core: usize| topology.domains_of(&topology.cores[core].threads).first();
    let triads = on_each(&cpus, &|together| kernels::triad(length, together))?;
    run.rates
        .extend(summed(BenchTest::Memory, "domain", &triads, &|core| {
            domain(core).unwrap_or(0)
        }));
    let sums = on_each(&cpus, &|together| {
        kernels::arithmetic(effort.arithmetic, together)
    })?;
    let socket = |core: usize| topology.cores[core].socket;
    run.rates
        .extend(summed(BenchTest::FloatingPoint, "socket", &sums, &socket));
    copy_to_gpus(topology, effort, cuda, &mut run);
    Ok(run)
}

/// A thread on each CPU at once. Each gives the work that it did in a round, and each round's time.
fn on_each(
    cpus: &[u32],
    work: &(dyn Fn(&Barrier) -> kernels::Rounds + Sync),
) -> io::Result<Vec<kernels::Rounds>> {
    let together = &Barrier::new(cpus.len());
    thread::scope(|scope| {
        let start = |&cpu| {
            scope.spawn(move || {
                // Even a thread that cannot move must meet the others.
                let moved = sys::set_affinity(0, &Ids::from_iter([cpu]));
                let rounds = work(together);
                moved.map(|()| rounds)
            })
        };
        let threads: Vec<_> = cpus.iter().map(start).collect();
        let ended = |thread: thread::ScopedJoinHandle<_>| {
            (thread.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(ended).collect()
    })
}

/// For each group of cores, its best round. A round lasts until its slowest core is done.
fn summed(
    test: BenchTest,
    kind: &str,
    cores: &[kernels::Rounds],
    group_of: &dyn Fn(usize) -> u32,
) -> Vec<BenchRate> {
    let groups: Ids = (0..cores.len()).map(group_of).collect();
    let best = |group| {
        let own = (0..cores.len()).filter(|&core| group_of(core) == group);
        let own: Vec<_> = own.map(|core| &cores[core]).collect();
        let round = |round: usize| {
            let work: f64 = own.iter().map(|core| core[round].0).sum();
            work / own
                .iter()
                .map(|core| core[round].1.as_secs_f64())
                .fold(1e-9, f64::max)
        };
        let rate = (0..own[0].len()).map(round).fold(0.0, f64::max);
        unjudged(test, format!("{kind} {group}"), rate)
    };
    groups.iter().map(best).collect()
}

fn unjudged(test: BenchTest, device: String, rate: f64) -> BenchRate {
    BenchRate {
        test,
        device,
        path: Vec::new(),
        rate,
        past: None,
        siblings: None,
        slow: false,
    }
}

/// One at a time, so that each has its links to itself.
fn copy_to_gpus(topology: &Topology, effort: Effort, library: &str, run: &mut BenchRun) {
    let cuda = match topology.gpus.first() {
        None => return,
        Some(gpu) if gpu.is_amd() => Err("only CUDA is spoken".to_owned()),
        Some(_) => Cuda::open(library),
    };
    let mut cuda = match cuda {
        Ok(cuda) => cuda,
        Err(cause) => return run.unknown.push(format!("host to GPU: {cause}")),
    };
    let mut sensors = Sensors::new(&Root::host());
    for gpu in &topology.gpus {
        let cuda = &mut cuda;
        let copy = move || {
            let _ = sys::set_affinity(0, &gpu.slot.cpus);
            cuda.host_to_device(gpu.slot.address(), effort.copy_bytes)
        };
        let rate = thread::scope(|scope| scope.spawn(copy).join());
        let id = gpu.uuid.clone().unwrap_or_else(|| sensors.read(gpu).0.id);
        match rate.unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Ok(rate) => run.rates.push(BenchRate {
                path: gpu.slot.path.clone(),
                ..unjudged(BenchTest::HostToGpu, id, rate)
            }),
            Err(cause) => run.unknown.push(format!("host to {id}: {cause}")),
        }
    }
}

/// The runs in a node's own file, the newest first. A line that cannot be read is passed over.
pub fn history(path: &Path) -> Vec<BenchRun> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let lines = bytes.split(|&byte| byte == b'\n').rev();
    lines
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

/// Writes that file: `run`, after the latest of `past`.
pub fn keep(path: &Path, run: &BenchRun, past: &[BenchRun]) -> io::Result<()> {
    let mut lines = Vec::new();
    for run in past.iter().take(KEPT - 1).rev().chain([run]) {
        serde_json::to_writer(&mut lines, run)?;
        lines.push(b'\n');
    }
    crate::replace_file(path, &lines, 0o644)
}
