//! Programs written for Slurm, unmodified, on the embedded engine with TARA's site file.

use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::{install, workspace};

const TARA: &str = include_str!("../../../examples/tara.toml");

pub fn run(binary: &Path) -> Result<()> {
    let python = install::python()?;
    let scratch = Scratch::new()?;
    let centre = Centre::embedded(&scratch, binary, TARA)?;
    let shell = centre.shell.with_programs(&python).with("USER", "root");
    let shell = shell.with("FILES", workspace::file("clients"));

    check(
        "submitit: results, arrays, two nodes, a failure, a cancellation",
        || shell.ok("python $FILES/use_submitit.py"),
    )?;
    check(
        "dask-jobqueue: scales up, computes in its jobs, scales down",
        || {
            shell.ok("python $FILES/use_dask.py")?;
            shell.awaits("squeue -h", "")?;
            shell.prints(
                "sacct -nXP --name=dask-worker -o Partition",
                "compute\ncompute",
            )
        },
    )?;
    check("Snakemake: runs a workflow's rules as jobs", || {
        shell.ok(
            "snakemake --snakefile $FILES/Snakefile --executor slurm --jobs 2 \
             --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 1",
        )?;
        let states = "sacct -nXP -o State -j $(cat a.txt),$(cat b.txt)";
        shell.prints(states, "COMPLETED\nCOMPLETED")
    })?;
    check("the wallet passes its audit", || {
        shell.ok("hpcsite wallet audit").map(drop)
    })
}
