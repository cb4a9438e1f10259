//! Tests against real components.

mod adopt;
mod boot;
mod clients;
mod compare;
mod desk;
mod disk;
mod duty;
mod fabric;
mod guest;
mod images;
mod lanes;
mod mpi;
mod nodes;
mod on_slurm;
mod pacemaker;
mod portal;
mod power;
mod release;
mod sign_in;
mod software;
mod spare;
mod storage;
pub mod suite;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::browser::PACKAGES as BROWSER;
use crate::part::{self, Part};
use crate::scratch::Scratch;
use crate::slurm::PACKAGES as SLURM;
use crate::workspace;

/// It is given the `hpcsite` binary.
type Test = fn(&Path) -> Result<()>;

/// They would not fit the time that CI has.
const BY_NAME_ONLY: &[&str] = &["install", "pacemaker", "upgrade"];

pub const PARTS: &[Part<Test>] = &[
    Part {
        name: "clients",
        about: "submitit, dask-jobqueue and Snakemake on the embedded engine",
        packages: &[&["python3-venv"]],
        run: clients::run,
    },
    Part {
        name: "mpi",
        about: "Open MPI and MPICH inside jobs",
        packages: &[&["libmpich-dev", "libopenmpi-dev", "mpich", "openmpi-bin"]],
        run: mpi::run,
    },
    Part {
        name: "cgroup",
        about: "the engine under cgroup v2, in a QEMU guest",
        packages: &[&["busybox-static", "cpio", "qemu-system-x86"]],
        run: guest::cgroup,
    },
    Part {
        name: "quota",
        about: "quotas on XFS, in a QEMU guest",
        packages: &[&["busybox-static", "cpio", "qemu-system-x86", "xfsprogs"]],
        run: guest::quota,
    },
    Part {
        name: "storage",
        about: "folders, the purge and archives with real users; staging on both engines; Darshan",
        packages: &[SLURM, storage::PACKAGES],
        run: storage::run,
    },
    Part {
        name: "disk",
        about: "a centre whose disk fills",
        packages: &[],
        run: disk::run,
    },
    Part {
        name: "portal",
        about: "the portal in Chromium, the API under schemathesis, and the metrics",
        packages: &[BROWSER, &["curl", "prometheus"]],
        run: portal::run,
    },
    Part {
        name: "sign-in",
        about: "LDAP, OpenID Connect, TLS, and nginx in front",
        packages: &[BROWSER, &["curl", "nginx-light", "openssl", "slapd"]],
        run: sign_in::run,
    },
    Part {
        name: "desk",
        about: "the helpdesk with Exim and Dovecot, and its board in Chromium",
        packages: &[BROWSER, desk::PACKAGES],
        run: desk::run,
    },
    Part {
        name: "compare",
        about: "the same command lines on Slurm and on the embedded engine",
        packages: &[SLURM],
        run: compare::run,
    },
    Part {
        name: "slurm",
        about: "a centre on a real Slurm that hpcsite configured",
        packages: &[SLURM, &["curl", "jq", "libopenmpi-dev"]],
        run: on_slurm::run,
    },
    Part {
        name: "adopt",
        about: "adopting a Slurm that was set up by hand, without changing it",
        packages: &[SLURM, &["jq"]],
        run: adopt::run,
    },
    Part {
        name: "nodes",
        about: "Slurm's task prolog and health check, Prometheus, and the stacks of MPI programs",
        packages: &[SLURM, nodes::PACKAGES],
        run: nodes::run,
    },
    Part {
        name: "software",
        about: "a declared stack through EasyBuild and Lmod, on both engines",
        packages: &[SLURM, software::stack::PACKAGES],
        run: software::stack::run,
    },
    Part {
        name: "apptainer",
        about: "containers as modules, from files and a registry",
        packages: &[SLURM, software::containers::PACKAGES],
        run: software::containers::run,
    },
    Part {
        name: "notebook",
        about: "JupyterLab in a job, on both engines",
        packages: &[SLURM, software::notebook::PACKAGES],
        run: software::notebook::run,
    },
    Part {
        name: "fabric",
        about: "TARA's fabric under ibsim and OpenSM, and its files in Open MPI and Slurm",
        packages: &[SLURM, crate::infiniband::PACKAGES, fabric::PACKAGES],
        run: fabric::run,
    },
    Part {
        name: "images",
        about: "images from umoci and dnf, and builds that fail",
        packages: &[images::PACKAGES],
        run: images::run,
    },
    Part {
        name: "power",
        about: "IPMI against ipmi_sim, and Redfish against sushy-tools",
        packages: &[power::PACKAGES],
        run: power::run,
    },
    Part {
        name: "boot",
        about: "a QEMU guest is discovered, adopted and booted, runs a job and takes an overlay",
        packages: &[SLURM, boot::PACKAGES],
        run: boot::boot,
    },
    Part {
        name: "duty",
        about: "suites on two Slurm clusters, a restore that catches up, and a promoted standby",
        packages: &[SLURM, &["jq"]],
        run: duty::run,
    },
    Part {
        name: "spare",
        about: "Slurm's backup controller takes over, and hands back",
        packages: &[SLURM, &["jq"]],
        run: spare::run,
    },
    Part {
        name: "soak",
        about: "a short soak: 1,000 jobs through kills, full disks, clock jumps and failovers",
        packages: &[crate::soak::PACKAGES],
        run: |binary| crate::soak::run(binary, 1000),
    },
    Part {
        name: "release",
        about: "the tarball, the .deb and the .rpm, with their units and Pacemaker's agent",
        packages: &[crate::package::PACKAGES, release::PACKAGES],
        run: release::run,
    },
    Part {
        name: "install",
        about: "cargo install from a git URL; it runs only when named",
        packages: &[],
        run: release::install,
    },
    Part {
        name: "pacemaker",
        about: "a centre and its standby under Pacemaker; it runs only when named",
        packages: &[pacemaker::PACKAGES],
        run: pacemaker::run,
    },
    Part {
        name: "upgrade",
        about: "that guest under UEFI is upgraded and rolled back; it runs only when named",
        packages: &[SLURM, boot::PACKAGES],
        run: boot::upgrade,
    },
];

pub fn run(names: &[&str]) -> Result<()> {
    if names.is_empty() {
        let all = PARTS.iter().map(|part| part.name);
        return lanes::run(&Vec::from_iter(
            all.filter(|name| !BY_NAME_ONLY.contains(name)),
        ));
    }
    let parts = part::choose(PARTS, names)?;
    let binary = workspace::hpcsite("dev")?;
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

/// Starts a private Slurm with a centre on it, and leaves both running.
pub fn up() -> Result<()> {
    let scratch = Scratch::new()?;
    let (_, centre) = on_slurm::start(&scratch, &workspace::hpcsite("dev")?)?;
    centre.shell.ok(
        "hpcsite project add p1 --member root,games --grant 100000 && \
         hpcsite slurm sync && hpcsite link ../bin",
    )?;
    let folder = scratch.path().display();
    eprintln!(
        "Slurm and hpcsite are running in {folder}, with root and games in project p1.\n\
         `cargo xtask lab down` stops them. To try sinfo, sbatch, sbalance or hpcsite run:\n"
    );
    print!("{}", centre.shell.exports(&["HPCSITE_HOME", "SLURM_CONF"]));
    println!("export PATH='{folder}/bin':\"$PATH\"");
    std::mem::forget(scratch);
    Ok(())
}

pub fn down() -> Result<()> {
    for scratch in Scratch::left_behind()? {
        eprintln!("stopping {}", scratch.path().display());
    }
    Ok(())
}

/// Runs one check, and says what it showed.
fn check<T>(claim: &str, test: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = test().with_context(|| claim.to_owned())?;
    println!("  ok  {claim}");
    Ok(outcome)
}
