//! hpcsite and its peers, measured in one run.

mod desk;
mod dump;
mod fabric;
mod figure;
mod history;
mod images;
mod jobs;
mod money;
mod nodes;
mod portal;
mod queue;
mod readers;
mod recovery;
mod rehearsal;
mod software;
mod storage;
mod twin;
mod visitor;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::part::{self, Part};
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::slurm::{PACKAGES as SLURM, Slurm};
use crate::workspace;
use figure::Figure;
use history::History;

type Benchmark = fn(&mut Bench) -> Result<Vec<Figure>>;

/// What the parts of one run share.
pub struct Bench {
    binary: PathBuf,
    history: Option<History>,
}

impl Bench {
    fn history(&mut self) -> Result<&History> {
        let made = self.history.take();
        let history = made.map_or_else(|| History::new(&self.binary), Ok)?;
        Ok(self.history.insert(history))
    }
}

pub const PARTS: &[Part<Benchmark>] = &[
    Part {
        name: "idle",
        about: "time to start a job, and memory, on an idle machine",
        packages: &[SLURM],
        run: |bench| jobs::idle(&bench.binary),
    },
    Part {
        name: "rate",
        about: "empty jobs a second",
        packages: &[SLURM],
        run: |bench| jobs::rate(&bench.binary),
    },
    Part {
        name: "queue",
        about: "100,000 pending jobs on 10,000 nodes",
        packages: &[SLURM],
        run: |bench| queue::run(&bench.binary),
    },
    Part {
        name: "bill",
        about: "pricing a dump, beside pandas",
        packages: &[&["python3-venv", "time"]],
        run: |bench| money::bill(&bench.binary),
    },
    Part {
        name: "ledger",
        about: "importing 10 million runs, and sbalance afterwards",
        packages: &[SLURM, &["jq"]],
        run: |bench| money::ledger(bench.history()?),
    },
    Part {
        name: "portal",
        about: "pages, a year's report and 200 readers, with those runs stored",
        packages: &[SLURM, &["jq"]],
        run: |bench| portal::run(bench.history()?),
    },
    Part {
        name: "recovery",
        about: "a restart, a backup, a restore and a promotion, with those runs stored",
        packages: &[SLURM, &["jq"]],
        run: |bench| recovery::run(bench.history()?),
    },
    Part {
        name: "desk",
        about: "taking in mail, and the board and searches with 100,000 tickets",
        packages: &[],
        run: |bench| desk::run(&bench.binary),
    },
    Part {
        name: "node",
        about: "a check, the task prolog, memory beside STREAM, and 216,000 stacks",
        packages: &[nodes::PACKAGES],
        run: |bench| nodes::run(&bench.binary),
    },
    Part {
        name: "agents",
        about: "an agent beside the node exporter, and a centre that hears 10,000",
        packages: &[nodes::agents::PACKAGES],
        run: |bench| nodes::agents::run(&bench.binary),
    },
    Part {
        name: "software",
        about: "searching 10,000 modules beside Lmod's spider, and recording a load",
        packages: &[&["lmod"]],
        run: |bench| software::run(&bench.binary),
    },
    Part {
        name: "images",
        about: "500 downloads of an image beside nginx, a revision's size, and boot files",
        packages: &[images::PACKAGES],
        run: |bench| images::run(&bench.binary),
    },
    Part {
        name: "easy",
        about: "replaying the KTH log, beside AccaSim",
        packages: &[&["time"]],
        run: |bench| twin::easy(&bench.binary),
    },
    Part {
        name: "replay",
        about: "replaying a million jobs under TARA's policy",
        packages: &[&["time"]],
        run: |bench| twin::tara(&bench.binary),
    },
    Part {
        name: "isolation",
        about: "what keeping jobs apart on a fat tree costs and gains, in the twin",
        packages: &[],
        run: |bench| twin::isolation(&bench.binary),
    },
    Part {
        name: "rehearsal",
        about: "six workloads on a real Slurm and in the twin; takes a quarter of an hour",
        packages: &[SLURM],
        run: |bench| rehearsal::run(&bench.binary),
    },
    Part {
        name: "flows",
        about: "fair rates beside SimGrid, and a million flows",
        packages: &[&["g++", "libsimgrid-dev", "time"]],
        run: |bench| fabric::flows(&bench.binary),
    },
    Part {
        name: "reroute",
        about: "the hottest link of 1,296 nodes, beside OpenSM's ftree",
        packages: &[crate::infiniband::PACKAGES],
        run: |bench| fabric::reroute(&bench.binary),
    },
    Part {
        name: "scan",
        about: "scanning a million files, beside du, gdu, dua and fd",
        packages: &[&["fd-find", "gdu", "time"]],
        run: |bench| storage::scan(&bench.binary),
    },
    Part {
        name: "inodes",
        about: "a scan's memory with ten million files, which need 12 GB themselves",
        packages: &[&["time"]],
        run: |bench| storage::scan_memory(&bench.binary),
    },
    Part {
        name: "fio",
        about: "storage bench, beside fio",
        packages: &[&["fio"]],
        run: |bench| storage::beside_fio(&bench.binary),
    },
    Part {
        name: "map",
        about: "rank mapping, beside Scotch",
        packages: &[&["scotch"]],
        run: |bench| fabric::mapping::run(&bench.binary),
    },
];

/// Prints a Markdown table. A missed target is shown, but only a wrong answer is a failure.
pub fn run(names: &[&str]) -> Result<()> {
    let parts = part::choose(PARTS, names)?;
    let mut bench = Bench {
        binary: workspace::hpcsite("release")?,
        history: None,
    };
    let mut figures = Vec::new();
    for Part {
        name, about, run, ..
    } in parts
    {
        eprintln!("{name}: {about}");
        let measured = run(&mut bench).context(*name)?;
        measured.iter().for_each(|figure| eprintln!("  {figure}"));
        figures.extend(measured);
    }
    println!("\n{}\n\n{}", machine()?, figure::HEADING);
    figures.iter().for_each(|figure| println!("{figure}"));
    Ok(())
}

fn machine() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let model = cpus.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(": ")).unzip().1;
    Ok(format!(
        "{} cores of {}, Linux {}.",
        std::thread::available_parallelism()?,
        model.unwrap_or(std::env::consts::ARCH),
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
    ))
}

/// Slurm on one node of 40 cores, tuned for throughput, with root in account `p1`.
fn tuned_slurm(scratch: &Scratch) -> Result<Slurm<'_>> {
    let slurm = Slurm::with_policy(scratch, include_str!("../../files/bench/tuned.conf"))?;
    slurm.add_account("p1")?;
    Ok(slurm)
}

/// How long a command takes to succeed, with its output thrown away.
fn time(command: &mut Command) -> Result<Duration> {
    let began = Instant::now();
    let status = command.stdout(Stdio::null()).status()?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(began.elapsed())
}

fn median(samples: usize, sample: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    let samples = std::iter::repeat_with(sample).take(samples);
    let mut samples = samples.collect::<Result<Vec<_>>>()?;
    samples.sort();
    Ok(samples[samples.len() / 2])
}

/// A command that prints JSON, on one core.
struct Pinned {
    time: Duration,
    peak_memory: u64,
    json: serde_json::Value,
}

/// Its time is the median of `samples`.
fn pinned(shell: &Shell, samples: usize, line: &str) -> Result<Pinned> {
    let line = format!("exec /usr/bin/time -f %M -o peak taskset -c 0 {line} > json 2> remarks");
    Ok(Pinned {
        time: median(samples, || time(shell.command("sh").args(["-c", &line])))?,
        peak_memory: shell.read("peak")?.trim().parse::<u64>()? << 10,
        json: serde_json::from_str(&shell.read("json")?)?,
    })
}

/// Shares `0..count` among threads.
fn in_parallel(
    threads: usize,
    count: usize,
    work: impl Fn(&mut dyn Iterator<Item = usize>) -> Result<()> + Sync,
) -> Result<()> {
    std::thread::scope(|scope| {
        let work = &work;
        let spawn = |first| scope.spawn(move || work(&mut (first..count).step_by(threads)));
        let threads: Vec<_> = (0..threads).map(spawn).collect();
        threads.into_iter().try_for_each(join)
    })
}

fn join<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    let outcome = thread.join();
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A process's proportional set size in bytes: a page that several share is divided among them.
fn pss(pid: i32) -> Result<u64> {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
    let kib = rollup.lines().find_map(|line| line.strip_prefix("Pss:"));
    let kib = kib
        .context("no Pss in smaps_rollup")?
        .trim_end_matches("kB");
    Ok(kib.trim().parse::<u64>()? << 10)
}
