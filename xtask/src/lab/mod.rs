//! Tests against real components.

mod cgroup;
mod clients;
mod compare;
mod disk;
mod mpi;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::part::{self, Part};
use crate::scratch::Scratch;
use crate::slurm::PACKAGES as SLURM;
use crate::workspace;

/// It is given the `hpcsite` binary.
type Test = fn(&Path) -> Result<()>;

pub const PARTS: &[Part<Test>] = &[
    Part {
        name: "clients",
        about: "submitit, dask-jobqueue and Snakemake on the embedded engine",
        packages: &["python3-venv"],
        run: clients::run,
    },
    Part {
        name: "mpi",
        about: "Open MPI and MPICH inside jobs",
        packages: &["libmpich-dev", "libopenmpi-dev", "mpich", "openmpi-bin"],
        run: mpi::run,
    },
    Part {
        name: "cgroup",
        about: "the engine under cgroup v2, in a QEMU guest",
        packages: &["busybox-static", "cpio", "qemu-system-x86"],
        run: cgroup::run,
    },
    Part {
        name: "disk",
        about: "a centre whose disk fills",
        packages: &[],
        run: disk::run,
    },
    Part {
        name: "compare",
        about: "the same command lines on Slurm and on the embedded engine",
        packages: SLURM,
        run: compare::run,
    },
];

pub fn run(names: &[&str]) -> Result<()> {
    let parts = part::choose(PARTS, names)?;
    let binary = binary()?;
    let mut failed = Vec::new();
    for Part {
        name, about, run, ..
    } in parts
    {
        println!("{name}: {about}");
        let began = Instant::now();
        match run(&binary) {
            Ok(()) => println!("  passed in {:.0?}", began.elapsed()),
            Err(error) => {
                println!("  FAILED: {error:#}");
                failed.push(*name);
            }
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

/// Starts a private Slurm and leaves it running.
pub fn up() -> Result<()> {
    let scratch = Scratch::new()?;
    let slurm = compare::start_slurm(&scratch)?;
    eprintln!(
        "Slurm is running in {}, with root in account p1.\n\
         Stop it with `cargo xtask lab down`. To use it:\n",
        scratch.path().display()
    );
    print!("{}", slurm.shell.exports(&["SLURM_CONF"]));
    std::mem::forget(scratch);
    Ok(())
}

pub fn down() -> Result<()> {
    for scratch in Scratch::left_behind()? {
        eprintln!("stopping {}", scratch.path().display());
    }
    Ok(())
}

fn binary() -> Result<PathBuf> {
    workspace::build(&["build"], "hpcsite")
}

/// Runs one check, and says what it showed.
fn check<T>(claim: &str, test: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = test().with_context(|| claim.to_owned())?;
    println!("  ok  {claim}");
    Ok(outcome)
}
