//! `node agent`.

use std::ffi::OsString;
use std::net::{SocketAddr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use node::agent::{Agent, Sampler, await_moment};
use node::gpu::Sensors;
use site::{EngineKind, Monitoring, Role, Seconds};

use super::here::{Here, Listed, Which};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Also serve /metrics to Prometheus here, such as 0.0.0.0:9100
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<SocketAddr>,
}

pub fn log(line: &str) {
    output::note(format_args!("{:.0} {line}", jiff::Timestamp::now()));
}

pub fn main(args: Args) -> Outcome {
    let syncing = super::sync::start()?;
    let outcome = sample(args);
    // A booted node must still hear of the overlay that mends its site file.
    if let Some((syncing, failure)) = syncing.zip(outcome.as_ref().err()) {
        log(&format!("not sampling, since {}", failure.cause));
        let _ = syncing.join();
    }
    outcome
}

fn sample(Args { which, metrics }: Args) -> Outcome {
    let here = Here::find(which)?;
    let (centre, checked) = (
        here.uplink()?,
        here.listed
            .as_ref()
            .filter(|listed| is_ours_to_check(listed)),
    );
    if centre.is_none() && metrics.is_none() && checked.is_none() {
        return Err(Failure::new(
            "the agent has nobody to report to",
            "add [monitoring] to the site file, or give --metrics 127.0.0.1:9100",
        ));
    }
    let bind = |address| {
        let failure = |error| {
            Failure::new(
                format!("cannot listen on {address}: {error}"),
                "choose another with --metrics",
            )
        };
        TcpListener::bind(address).map_err(failure)
    };
    let exporter = metrics.map(bind).transpose()?;
    if let Some(listener) = &exporter {
        log(&format!(
            "serving http://{}/metrics",
            listener.local_addr()?
        ));
    }
    if let Some(listed) = checked {
        let (options, health) = (here.options(), &listed.site.health);
        let (interval, benches) = (health.interval, health.bench_interval.is_some());
        std::thread::Builder::new().spawn(move || check_regularly(&options, interval, benches))?;
    }
    let settings = here.site().and_then(|site| site.monitoring.as_ref());
    let agent = Agent {
        interval: settings.map_or(Monitoring::USUAL_INTERVAL, |settings| settings.interval),
        sampler: Sampler::new(&here.root, here.scope(), Sensors::new(&here.root)),
        name: here.name.to_string(),
        root: here.root.clone(),
        centre,
        exporter,
        log,
    };
    // A large site takes more memory than all the rest.
    drop(here);
    let Err(error) = agent.run();
    Err(error.into())
}

/// Whether the site wants this node checked, and Slurm does not do it.
fn is_ours_to_check(Listed { site, id, .. }: &Listed) -> bool {
    let by_slurm = site.engine == EngineKind::Slurm && site.slurm.hooks.is_some();
    site.health.scheduled && !(by_slurm && site.type_of(*id).role == Role::Compute)
}

/// Each round is a process of its own, which reads the site file anew and takes its hung checks
/// with it.
fn check_regularly(options: &[OsString], interval: Seconds, benches: bool) {
    let run = |words: [&str; 2]| {
        let mut command = Command::new("/proc/self/exe");
        let output = command
            .arg0("hpcsite")
            .arg("node")
            .args(words)
            .args(options)
            .stdin(Stdio::null())
            .output();
        output.map_or_else(
            |error| format!("cannot check this node: {error}"),
            |output| {
                let said =
                    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
                let gist = said.rsplit("\n\n").next().unwrap_or_default();
                gist.trim().replace('\n', " ")
            },
        )
    };
    let mut said = String::new();
    loop {
        let news = run(["check", "--act"]);
        if news != said {
            log(&news);
            said = news;
        }
        if benches {
            run(["bench", "--if-due"]);
        }
        await_moment(interval);
    }
}
