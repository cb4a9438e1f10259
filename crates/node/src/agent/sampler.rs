//! From the kernel's counters to a sample.

use std::time::Instant;

use site::{Bytes, Time};

use super::Sample;
use super::jobs::Jobs;
use super::kernel::{self, Kernel, Row};
use crate::Root;
use crate::gpu::Sensors;
use crate::processes::Scope;
use crate::root::kib_field;
use crate::topology::Topology;

/// After so many samples the hardware is looked for again, since drivers can come late.
const SURVEY_EVERY: u32 = 60;
const SECTOR: u64 = 512;

/// The counts since the boot of CPU ticks, and of the network's, the fabric's and the disks' bytes.
type Counts = [Option<[u64; 2]>; 4];

pub struct Sampler {
    root: Root,
    kernel: Kernel,
    topology: Topology,
    /// Those that are hardware. What passes a bridge or a bond also passes one of these.
    interfaces: Vec<String>,
    sensors: Sensors,
    jobs: Jobs,
    before: (Instant, Counts),
    taken: u32,
}

fn add_up<'a>(
    rows: impl Iterator<Item = Row<'a>>,
    columns: [usize; 2],
    unit: u64,
) -> Option<[u64; 2]> {
    let pairs = rows
        .map(|(_, counts)| columns.map(|at| counts.get(at).map_or(0, |n| n.wrapping_mul(unit))));
    pairs.reduce(|[a, b], [c, d]| [a.wrapping_add(c), b.wrapping_add(d)])
}

impl Sampler {
    /// Takes the counts that the first sample is held against.
    pub fn new(root: &Root, scope: Scope, sensors: Sensors) -> Sampler {
        let mut sampler = Sampler {
            root: root.clone(),
            kernel: Kernel::open(root),
            topology: Topology::default(),
            interfaces: Vec::new(),
            sensors,
            jobs: Jobs::new(scope),
            before: (Instant::now(), Counts::default()),
            taken: 0,
        };
        sampler.sample(Time::now());
        sampler
    }

    fn survey(&mut self) {
        self.kernel = Kernel::open(&self.root);
        self.topology = Topology::from_sysfs(&self.root).unwrap_or_default();
        self.interfaces = crate::health::interfaces(&self.root);
        self.sensors.try_again();
    }

    fn counts(&mut self) -> Counts {
        let Kernel {
            stat,
            network,
            disks,
            ports,
            ..
        } = &mut self.kernel;
        let cpu = kernel::cpus(stat.read()).next().and_then(|(_, ticks)| {
            let all = (ticks.get(..8)?.iter()).try_fold(0_u64, |sum, &one| sum.checked_add(one))?;
            Some([all - ticks[3] - ticks[4], all])
        });
        let is_counted = |(name, _): &Row| match &self.interfaces[..] {
            [] => *name != "lo",
            hardware => hardware.iter().any(|one| one == name),
        };
        let network = add_up(
            kernel::interfaces(network.read()).filter(is_counted),
            [0, 8],
            1,
        );
        let ports = ports.iter_mut().map(|(_, files)| {
            let words = files
                .iter_mut()
                .filter_map(|file| file.read().trim().parse().ok());
            ("", words.collect())
        });
        let is_stacked = |name: &str| {
            ["dm-", "md", "zram"]
                .iter()
                .any(|kind| name.starts_with(kind))
        };
        let disks = kernel::disks(disks.read()).filter(|(name, _)| !is_stacked(name));
        [
            cpu,
            network,
            add_up(ports, [0, 1], 4),
            add_up(disks, [2, 6], SECTOR),
        ]
    }

    pub fn sample(&mut self, at: Time) -> Sample {
        if self.taken.is_multiple_of(SURVEY_EVERY) {
            self.survey();
        }
        self.taken = self.taken.wrapping_add(1);
        let now = (Instant::now(), self.counts());
        let before = std::mem::replace(&mut self.before, now);
        // A count that has gone down was reset, and says nothing.
        let [cpu, network, fabric, disk] = std::array::from_fn(|at| {
            let ([a, b], [c, d]) = now.1[at].zip(before.1[at])?;
            Some([a.checked_sub(c)?, b.checked_sub(d)?])
        });
        let facts = self.kernel.memory.read();
        let memory = kib_field(facts, "MemTotal").zip(kib_field(facts, "MemAvailable"));
        let newest_pid = self.kernel.load.read().split_ascii_whitespace().nth(4);
        let newest_pid = newest_pid.and_then(|pid| pid.parse().ok());
        Sample {
            at,
            span_ms: u32::try_from((now.0 - before.0).as_millis()).unwrap_or(u32::MAX),
            cpu,
            memory: memory.map(|(all, free)| [all.saturating_sub(free), all].map(Bytes)),
            network: network.map(|both| both.map(Bytes)),
            fabric: fabric.map(|both| both.map(Bytes)),
            disk: disk.map(|both| both.map(Bytes)),
            gpus: (self.topology.gpus.iter())
                .map(|gpu| self.sensors.read(gpu).0)
                .collect(),
            jobs: self.jobs.sample(&self.root, &self.topology, newest_pid),
        }
    }
}
