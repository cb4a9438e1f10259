//! What runs on a node: the checks, the prolog, the memory test and the merging of stacks.

pub mod agents;

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use node::Root;
use node::bench::Effort;
use node::topology::Topology;

use super::figure::{Amount, Figure, Target};
use super::{median, time};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::shell::{Shell, tool};
use crate::workspace;

pub const PACKAGES: &[&str] = &["libmpich-dev", "mpich"];
const RANKS: u32 = 216_000;

fn milliseconds(count: u64) -> Target {
    Target::Under(Amount::Time(std::time::Duration::from_millis(count)))
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let centre = Centre::new(&scratch, scratch.shell(), binary)?;
    let shell = &centre.shell.with("REPOSITORY", workspace::root());
    shell.ok("mkdir lib && bash $REPOSITORY/crates/node/tests/storm-node.sh storm && \
              cc -shared -fPIC -DSTATE='\"none\"' -o lib/libnvidia-ml.so.1 $REPOSITORY/crates/node/tests/nvidia.c")?;
    let mut figures = vec![memory(shell)?];
    figures.extend(checks(shell)?.into_iter().chain(prolog(&centre)?));
    figures.push(stacks(shell)?);
    Ok(figures)
}

fn checks(shell: &Shell) -> Result<Vec<Figure>> {
    let shell = shell.with("LD_LIBRARY_PATH", shell.folder().join("lib"));
    shell.ok("hpcsite --site host.toml init && cp $REPOSITORY/examples/cs-storm.toml .")?;
    let figure = |(what, options): (&str, &str)| {
        let mut check = shell.command("hpcsite");
        check.args(["node", "check"]).args(options.split(' '));
        let took = Amount::Time(median(41, || time(&mut check))?);
        Ok(Figure::new(format!("A full `node check` of {what}"), took).target(milliseconds(50)))
    };
    let sites = [
        ("this host", "--site=host.toml"),
        (
            "a CS-Storm node's files",
            "--site=cs-storm.toml --root=storm",
        ),
    ];
    sites.into_iter().map(figure).collect()
}

/// The whole script that Slurm runs, for the last of sixteen tasks.
fn prolog(centre: &Centre) -> Result<Vec<Figure>> {
    let folder = centre.shell.folder().display();
    centre.write_site(&format!(
        "{}\n[slurm]\nhooks = '{folder}'\ng2g = 2",
        crate::centre::SMALL_SITE
    ))?;
    centre.shell.ok("hpcsite node hooks")?;
    let sixteen = Vec::from_iter((0..16).map(|number| number.to_string())).join(",");
    let task = (centre
        .shell
        .with("SLURM_JOB_ID", "1")
        .with("SLURM_STEP_ID", "0"))
    .with("SLURM_LOCALID", "15")
    .with("SLURM_GTIDS", &sixteen)
    .with("CUDA_VISIBLE_DEVICES", &sixteen);
    let storm = task.with("HPCSITE_TOPOLOGY", "storm");
    ensure!(
        storm
            .ok("./task-prolog")?
            .contains("export MV2_IBA_HCA=mlx5_1"),
        "the prolog placed nothing"
    );
    let figure = |(what, shell): (&str, Shell)| {
        let took = Amount::Time(median(101, || time(&mut shell.command("./task-prolog")))?);
        Ok(Figure::new(format!("The task prolog, on {what}"), took).target(milliseconds(5)))
    };
    [("this host", task), ("a CS-Storm node's files", storm)]
        .into_iter()
        .map(figure)
        .collect()
}

fn memory(shell: &Shell) -> Result<Figure> {
    let folder = workspace::cache().join("stream");
    if !folder.join("stream").exists() {
        std::fs::create_dir_all(&folder)?;
        tool(
            Command::new("bash")
                .arg(workspace::file("nodes/build-stream.sh"))
                .current_dir(&folder),
        )?;
    }
    let topology = Topology::from_sysfs(&Root::host()).context("no sysfs")?;
    let length = Effort::for_node(&Root::host(), &topology).array_bytes / size_of::<f64>();
    let stream = (shell.with("OMP_NUM_THREADS", topology.cores.len().to_string()))
        .with("OMP_PLACES", "cores")
        .with("OMP_PROC_BIND", "spread");
    let (mut ours, mut theirs) = (0.0_f64, 0.0_f64);
    for _ in 0..3 {
        let run = shell.json("hpcsite node bench --force --afresh")?;
        let rates = run["rates"].as_array().context("no rates")?.iter();
        ours = ours.max(
            rates
                .filter(|rate| rate["test"] == "memory")
                .filter_map(|rate| rate["rate"].as_f64())
                .sum(),
        );
        theirs = theirs.max(
            stream
                .ok(&format!("{}/stream {length}", folder.display()))?
                .parse()?,
        );
    }
    let figure = Figure::new("`node bench`, bytes of memory", Amount::PerSecond(ours));
    Ok(figure
        .beside("STREAM's triad", Amount::PerSecond(theirs))
        .target(Target::RatioAtLeast(0.9)))
}

/// No node has merged anything: every rank's stack is written out in full.
fn stacks(shell: &Shell) -> Result<Figure> {
    const STUCK: u32 = 141_421;
    let mut records = String::new();
    for rank in 0..RANKS {
        let (node, stack) = (format!("nid{:05}", rank / 36), rank % 36);
        let call = if rank == STUCK {
            "PMPI_Recv"
        } else {
            ["PMPI_Allreduce", "PMPI_Waitall", "PMPI_Barrier"][fastrand::usize(..3)]
        };
        let own = (0..8).map(|depth| format!("solver::Level{depth}::relax(Grid const&, double)"));
        let polling = (0..8).map(|depth| format!("progress_{depth}_{}", fastrand::u8(..4)));
        let start = ["_start", "__libc_start_main", "main"]
            .map(str::to_owned)
            .into_iter();
        for frame in start.chain(own).chain([call.to_owned()]).chain(polling) {
            writeln!(records, "{node}\tframe\t{stack}\t{frame}")?;
        }
        writeln!(
            records,
            "{node}\tthread\t{stack}\t0\t{rank}\t{RANKS}\t{}\tmain\trunning\t",
            4000 + stack
        )?;
    }
    shell.write("records", &records)?;
    let line = "job stacks --from records --svg tree.svg";
    let tree = shell.ok(&format!("hpcsite {line}"))?;
    let expected =
        format!("{RANKS} ranks, 4 distinct stacks.\nOdd one out: rank {STUCK}, in MPI_Recv");
    ensure!(tree.starts_with(&expected), "{tree}");
    let took = median(3, || time(shell.command("hpcsite").args(line.split(' '))))?;
    Ok(
        Figure::new("Merging 216,000 stacks of 20 frames", Amount::Time(took))
            .target(milliseconds(2000)),
    )
}
