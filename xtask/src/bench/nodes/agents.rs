//! One agent beside Prometheus's node exporter, and a centre that hears 10,000.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use node::agent::{JobSample, Sample, await_moment};
use node::link::{Down, Key, Link, Up};
use protocol::{GpuReading, Throttle};
use site::{Bytes, Seconds, Time};

use super::milliseconds;
use crate::bench::figure::{Amount, Figure, Target};
use crate::bench::visitor::Visitor;
use crate::bench::{median, pss, time};
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::{Scratch, free_ports};
use crate::shell::eventually;

pub const PACKAGES: &[&str] = &["curl", "jq", "prometheus-node-exporter"];
const COLLECTORS: [&str; 6] = [
    "cpu",
    "diskstats",
    "infiniband",
    "loadavg",
    "meminfo",
    "netdev",
];
/// Enough to take in the agent's look at the hardware, which it has at every sixtieth.
const SCRAPES: u32 = 60;
const NODES: u32 = 10_000;
const INTERVAL: Seconds = Seconds(10);
const ROUNDS: u32 = 4;

/// Of all a process's threads, to the nanosecond.
fn cpu_time(pid: i32) -> Result<Duration> {
    let of = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat"))
            .ok()?
            .split(' ')
            .next()?
            .parse::<u64>()
            .ok()
    };
    Ok(Duration::from_nanos(
        fs::read_dir(format!("/proc/{pid}/task"))?
            .flatten()
            .filter_map(of)
            .sum(),
    ))
}

/// Shared pages count in full, since on a node nothing shares the agent's.
fn resident(pid: i32) -> Result<Amount> {
    let pages = fs::read_to_string(format!("/proc/{pid}/statm"))?;
    Ok(Amount::Bytes(
        pages
            .split(' ')
            .nth(1)
            .context("no statm")?
            .parse::<u64>()?
            * 4096,
    ))
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    Ok(beside_exporter(binary)?
        .into_iter()
        .chain(crowd(binary)?)
        .collect())
}

/// One agent only serves its metrics. The other also samples a job and reports to a centre, as often.
fn beside_exporter(binary: &Path) -> Result<Vec<Figure>> {
    let (scratch, port) = (Scratch::new()?, free_ports(4)?.start);
    let site = format!(
        "{SMALL_SITE}[monitoring]\nlisten = '127.0.0.1:{}'\ninterval = '1s'",
        port + 3
    );
    let shell = Centre::embedded(&scratch, binary, &site)?.shell;
    shell.ok("sbatch -w n1 -n2 --wrap 'srun sleep 600'")?;
    let addresses = [port, port + 1, port + 2].map(|port| format!("127.0.0.1:{port}"));
    let start = |name, command: &mut std::process::Command| {
        scratch.start(name, command)?;
        scratch.pids().pop().context(name)
    };
    let agent = start(
        "agent",
        shell
            .command("hpcsite")
            .args(["node", "agent", "--node=n1", "--metrics", &addresses[0]]),
    )?;
    let mut exporter = shell.command("prometheus-node-exporter");
    exporter.args([
        "--collector.disable-defaults",
        "--web.disable-exporter-metrics",
        "--no-collector.netdev.netlink",
        // Debian's build leaves out the loopback.
        "--collector.netdev.device-exclude=^$",
    ]);
    exporter
        .args(COLLECTORS.map(|name| format!("--collector.{name}")))
        .args(["--web.listen-address", &addresses[1]]);
    let mut alone = shell
        .with("HPCSITE_HOME", scratch.join("none"))
        .command("hpcsite");
    alone.args(["node", "agent", "--metrics", &addresses[2]]);
    let pids = [
        agent,
        start("exporter", &mut exporter)?,
        start("alone", &mut alone)?,
    ];

    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let series = |address: &String| -> Result<BTreeSet<String>> {
        let text = client
            .get(format!("http://{address}/metrics"))
            .call()?
            .body_mut()
            .read_to_string()?;
        let names = text
            .lines()
            .filter_map(|line| Some(line.rsplit_once(' ')?.0));
        // The exporter also describes itself, and names the disks.
        let is_reading = |name: &&str| {
            name.starts_with("node_") && !name.starts_with("node_scrape") && !name.contains("_info")
        };
        Ok(names.filter(is_reading).map(str::to_owned).collect())
    };
    let (ours, theirs) = (
        eventually(|| series(&addresses[0]))?,
        eventually(|| series(&addresses[1]))?,
    );
    ensure!(
        ours == theirs,
        "only one has {:?}",
        Vec::from_iter(ours.symmetric_difference(&theirs))
    );
    shell.awaits("hpcsite node status --json | jq -r '.[0].agent'", "live")?;

    let before = [cpu_time(pids[0])?, cpu_time(pids[1])?, cpu_time(pids[2])?];
    for _ in 0..SCRAPES {
        await_moment(Seconds(1));
        for address in &addresses {
            std::thread::sleep(Duration::from_millis(200));
            series(address)?;
        }
    }
    let spent = |at: usize| anyhow::Ok(Amount::Time((cpu_time(pids[at])? - before[at]) / SCRAPES));
    let mut figures = Vec::new();
    for (at, what) in [
        (2, format!("An agent that serves {} series", ours.len())),
        (
            0,
            "An agent that also follows a job, and reports".to_owned(),
        ),
    ] {
        let cpu = Figure::new(format!("{what}: CPU time for each scrape"), spent(at)?);
        let memory = Figure::new(format!("{what}: memory"), resident(pids[at])?);
        figures.extend([
            cpu.beside("node exporter", spent(1)?)
                .target(Target::RatioAtMost(0.2)),
            memory
                .beside("node exporter", resident(pids[1])?)
                .target(Target::RatioAtMost(0.5)),
        ]);
    }
    Ok(figures)
}

/// Of a node with four GPUs, and 32 ranks of a job that has ten nodes.
fn sample(node: u32, at: Time) -> Sample {
    let gpu = |index: u32| GpuReading {
        id: format!("GPU-{node:08x}-7fc3-5ae6-cddd-{index:012x}"),
        address: format!("0000:{:02x}:00.0", 24 + index),
        busy_percent: Some(fastrand::u32(..=100)),
        memory_used: Some(Bytes(fastrand::u64(..1 << 36))),
        power_w: Some(fastrand::u32(50..400)),
        clock_mhz: Some(1400),
        max_clock_mhz: Some(1400),
        temperature_c: Some(fastrand::u32(30..80)),
        ecc_corrected: Some(0),
        ecc_uncorrected: Some(0),
        throttles: Some(Vec::from_iter(
            node.is_multiple_of(997).then_some(Throttle::Heat),
        )),
    };
    let flow = || Some([0; 2].map(|_| Bytes(fastrand::u64(..1 << 34))));
    let job = JobSample {
        job: (node / 10).into(),
        uid: 1000,
        cpu_ms: 300_000,
        memory: Bytes::GIB,
        ranks: (0..32).map(|rank| (node % 10 * 32 + rank, 9000)).collect(),
        gpus: (0..4).collect(),
        ..JobSample::default()
    };
    Sample {
        at,
        span_ms: 10_000,
        cpu: Some([fastrand::u64(..32_000), 32_000]),
        memory: Some([Bytes::GIB, Bytes(1 << 38)]),
        network: flow(),
        fabric: flow(),
        disk: flow(),
        gpus: (0..4).map(gpu).collect(),
        jobs: vec![job],
    }
}

/// The real daemon, held to one core. Every agent has a connection and a key of its own.
fn crowd(binary: &Path) -> Result<Vec<Figure>> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)?;
    let (scratch, address) = (
        Scratch::new()?,
        format!("127.0.0.1:{}", free_ports(1)?.start),
    );
    let site = SMALL_SITE.replace("n[1-3]", &format!("n[1-{NODES}]"));
    let centre = Centre::embedded(
        &scratch,
        binary,
        &format!("{site}[monitoring]\nlisten = '{address}'"),
    )?;
    let (shell, pid) = (&centre.shell, centre.status("pid")? as i32);
    shell.ok(&format!(
        "taskset --all-tasks --cpu-list --pid $(taskset -cp {pid} | grep -oE '[0-9]+$') {pid}"
    ))?;
    let secret = Key::read(&scratch.join("home/nodes.secret"))?;
    let connect = |number| {
        let name = format!("n{number}").parse()?;
        Ok(Link::connect(&address, &name, &secret.of_node(&name))?)
    };
    let mut links = (1..=NODES).map(connect).collect::<Result<Vec<_>>>()?;

    await_moment(INTERVAL);
    let (before, began, mut longest) = (cpu_time(pid)?, Instant::now(), Duration::ZERO);
    for _ in 0..ROUNDS {
        let (at, moment) = (Time::now(), Instant::now());
        for (link, node) in links.iter_mut().zip(0..) {
            link.send(&Up::Samples(vec![sample(node, at)]))?;
        }
        for link in &mut links {
            ensure!(
                matches!(link.answer()?, Down::Taken(_)),
                "a sample was refused"
            );
        }
        longest = longest.max(moment.elapsed());
        await_moment(INTERVAL);
    }
    let share = (cpu_time(pid)? - before).as_secs_f64() / began.elapsed().as_secs_f64();
    let memory = pss(pid)?;
    shell.prints(
        "hpcsite node status --json | jq 'map(select(.gpu_percent != null)) | length'",
        &NODES.to_string(),
    )?;

    let token = shell.ok("hpcsite token add bench --scope metrics")?;
    let metrics = format!("{}/metrics/nodes", centre.portal()?.trim_end_matches('/'));
    let scrape = median(3, || {
        time(
            shell
                .command("curl")
                .args(["-fsS", "--oauth2-bearer", &token, &metrics]),
        )
    })?;
    let visitor = Visitor::sign_in(&centre, "root")?;
    let page = median(11, || Ok(visitor.visit("/admin/nodes?window=month")?.time))?;
    let stop = time(shell.command("hpcsite").arg("down"))?;
    Ok(vec![
        Figure::new(
            "10,000 agents at 10 s: the centre's use of one core",
            Amount::Share(share),
        )
        .target(Target::Under(Amount::Share(1.0))),
        Figure::new(
            "10,000 agents: until the last of one moment's samples is taken",
            Amount::Time(longest),
        )
        .target(milliseconds(10_000)),
        Figure::new("10,000 agents: the centre's memory", Amount::Bytes(memory)),
        Figure::new(
            "10,000 agents: a scrape of them all from the centre",
            Amount::Time(scrape),
        ),
        Figure::new("10,000 agents: the heat map's page", Amount::Time(page)),
        Figure::new(
            "10,000 agents: saving all their history, and stopping",
            Amount::Time(stop),
        ),
    ])
}
