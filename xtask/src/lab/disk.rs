//! A centre whose home is on a small tmpfs, which fills.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::check;
use crate::centre::{Centre, SMALL_SITE};
use crate::scratch::Scratch;
use crate::shell::{Shell, eventually};

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    fs::create_dir(scratch.join("home"))?;
    // A mount namespace belongs to one thread and its children, and takes the mount with it.
    let in_namespace = || {
        nix::sched::unshare(nix::sched::CloneFlags::CLONE_NEWNS)?;
        let mount = "mount --make-rprivate / && mount -t tmpfs -o size=16m,mode=755 lab ../home";
        scratch.shell().ok(mount)?;
        let centre = Centre::embedded(&scratch, binary, SMALL_SITE)?;
        let outcome = fill_and_free(&centre);
        centre.shell.run("hpcsite down --cancel-jobs")?;
        outcome
    };
    std::thread::scope(|scope| scope.spawn(in_namespace).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn fill_and_free(centre: &Centre) -> Result<()> {
    let shell = &centre.shell;
    let states = "sacct -nXP -o JobID,State | xargs";
    let job = "until [ -e go ]; do sleep 0.1; done; sleep 1; echo $SLURM_JOB_ID >> ran";
    for _ in 0..2 {
        shell.ok(&format!("sbatch -p devel -c4 --wrap '{job}'"))?;
    }
    shell.awaits(states, "1|RUNNING 2|PENDING")?;

    check("a full disk refuses new work", || {
        fill(shell)?;
        shell.refused("sbatch --wrap true", "is full")
    })?;
    check("a running job still ends and is settled", || {
        shell.ok("touch go")?;
        shell.awaits(states, "1|COMPLETED 2|PENDING")
    })?;
    check("a daemon killed on a full disk loses nothing", || {
        fill(shell)?;
        shell.ok(&format!("kill -9 {}", centre.status("pid")?))?;
        shell.ok("rm ../home/ballast")?;
        eventually(|| centre.up())?;
        shell.awaits(states, "1|COMPLETED 2|COMPLETED")
    })?;
    check("a running centre recovers when room is made", || {
        fill(shell)?;
        shell.refused("sbatch --wrap true", "is full")?;
        shell.ok("rm ../home/ballast")?;
        shell.ok(&format!("sbatch --wait --wrap '{job}'"))
    })?;
    check("each job ran once and was charged once", || {
        shell.prints("xargs < ran", "1 2 3")?;
        shell.ok("hpcsite wallet audit").map(drop)
    })
}

fn fill(shell: &Shell) -> Result<()> {
    shell.refused("cat /dev/zero >> ../home/ballast", "No space left")
}
