//! A real MPI program that deadlocks, and one that crashes, on both engines.

use std::path::Path;

use anyhow::{Result, ensure};

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::Shell;
use crate::workspace;

const SHAPE: &str = "-N2 --ntasks-per-node=2";
/// Each distinct stack of a tree, as its ranks, its frames and whether it is odd.
const CLASSES: &str =
    "--json | jq -r '.classes[] | [.ranks, .frames[:3][], .odd] | map(tostring) | join(\" \")'";

fn compile(shell: &Shell, library: &str) -> Result<()> {
    let shell = shell.with("SOURCE", workspace::file("nodes/stuck.c"));
    shell
        .ok(&format!(
            "mpicc.{library} -O0 -Wall -Werror -o stuck.{library} \"$SOURCE\""
        ))
        .map(drop)
}

pub fn embedded(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let root = Centre::embedded(&scratch, binary, SMALL_SITE)?.shell;
    root.ok("hpcsite project member add p1 games daemon")?;
    compile(&root, "openmpi").and_then(|()| compile(&root, "mpich"))?;
    check(
        "embedded: a deadlock under mpirun gives its tree, to its owner and root alone",
        || deadlock(&root, "mpirun.openmpi ./stuck.openmpi"),
    )?;
    check(
        "embedded: a crash under srun leaves its tree, and a core for each stack",
        || crash(&root, "srun hpcsite node exec --crash-stacks ./stuck.mpich"),
    )
}

pub fn on_slurm(root: &Shell, has_pmix: bool) -> Result<()> {
    let library = if has_pmix { "openmpi" } else { "mpich" };
    compile(root, library)?;
    // Stand-ins share one host's memory and cores.
    let root = &root
        .with("OMPI_MCA_btl", "self,tcp")
        .with("OMPI_MCA_btl_tcp_if_include", "lo")
        .with("OMPI_MCA_mpi_yield_when_idle", "1");
    let launch =
        &format!("srun --kill-on-bad-exit hpcsite node exec --crash-stacks ./stuck.{library}");
    check(
        "Slurm: a deadlock on two nodes gives its tree, though it is watched for a crash",
        || deadlock(root, launch),
    )?;
    check(
        "Slurm: a crash on two nodes leaves its tree, and a core for each stack",
        || crash(root, launch),
    )
}

fn deadlock(root: &Shell, launch: &str) -> Result<()> {
    let owner = root.as_user("games");
    let job = owner.ok(&format!(
        "sbatch --parsable {SHAPE} --wrap '{launch} deadlock'"
    ))?;
    let stacks = format!("hpcsite job stacks {job}");
    let expected = "0-1,3 main end_step MPI_Barrier false\n2 main exchange_halo MPI_Recv true";
    owner.awaits(&format!("{stacks} {CLASSES}"), expected)?;
    root.prints(&format!("{stacks} --svg tree.svg {CLASSES}"), expected)?;
    root.ok("grep -q exchange_halo tree.svg")?;
    root.as_user("daemon").refused(&stacks, "someone else's")?;
    owner.ok(&format!("scancel {job}"))?;
    owner.awaits(&format!("squeue -h -o %i | grep -cx {job} || true"), "0")
}

fn crash(root: &Shell, launch: &str) -> Result<()> {
    let owner = root.as_user("games");
    let ran = owner.run(&format!(
        "sbatch -Q --wait -o out {SHAPE} --wrap '{launch} crash'"
    ))?;
    let said = owner.read("out")?;
    ensure!(
        ran.status != 0
            && said.contains("Rank 1 crashed with SIGSEGV")
            && said.contains("task 1: Segmentation fault"),
        "{said}"
    );
    // Open MPI's handler of the signal comes below the function that crashed.
    let classes = format!(
        "hpcsite job stacks --from crash-*/stacks.records {CLASSES} | sed 's/fill_grid .*true/fill_grid true/'"
    );
    owner.prints(
        &classes,
        "0,2-3 main end_step MPI_Barrier false\n1 main fill_grid true",
    )?;
    owner.prints(
        "ls crash-*/ | xargs",
        "core.0 core.1 stacks.records stacks.svg stacks.txt",
    )?;
    let program = launch.rsplit(' ').next().unwrap_or_default();
    let inside = |rank| {
        format!(
            "(eu-stack -e {program} --core $(echo crash-*/core.{rank}) || true) | grep -oE 'fill_grid|end_step'"
        )
    };
    owner
        .prints(&inside(0), "end_step")
        .and_then(|()| owner.prints(&inside(1), "fill_grid"))
}
