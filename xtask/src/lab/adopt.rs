//! Adopting a Slurm that was set up by hand, has a budget and history, and must not be changed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{check, compare};
use crate::centre::Centre;
use crate::scratch::Scratch;
use crate::workspace;

/// All that hpcsite could change: the files, the database and the controller.
const STATE: &str = "sha256sum ../etc/*; sacctmgr -nP show transactions; \
                     scontrol show config | grep -Ev 'as of|NEXT_JOB_ID'; \
                     scontrol show partition";

pub fn run(binary: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    let slurm = compare::start_slurm(&scratch)?;
    slurm.shell.ok(
        "sacctmgr -i add qos budget Flags=NoDecay GrpTRESMins=billing=5000 && \
         sacctmgr -i add account physics QOS=budget DefaultQOS=budget && \
         sacctmgr -i add user games account=physics",
    )?;
    slurm
        .shell
        .awaits("sshare -nPU -a -A physics -o User", "games")?;
    let job = "sbatch -W -n6 --wrap 'sleep 2'";
    slurm.shell.as_user("games").ok(job)?;
    let states = "sacct -nXP -u games -o State | xargs";
    slurm.shell.awaits(states, "COMPLETED")?;
    slurm.shell.ok(&format!("({STATE}) > before"))?;

    let watched = slurm.shell.with_programs(&wrap_slurms_commands(&scratch)?);
    let centre = Centre::new(&scratch, watched, binary)?;
    let shell = &centre.shell;
    // Six cores cost a tenth of an SU each second.
    let await_balance = || {
        let seconds = slurm
            .shell
            .ok("sacct -nXP -u games -o ElapsedRaw | jq -s add")?;
        let balance = r#"hpcsite project show physics --json |
            jq -r '"\(.members[].user) \(.balance.allocation_su) \(.balance.used_su * 10 | round)"'"#;
        shell.awaits(balance, &format!("games 5000 {seconds}"))
    };
    check(
        "init --from-slurm brings members, the budget and history",
        || {
            shell.ok("hpcsite doctor | grep -c 'init --from-slurm'")?;
            shell.ok("hpcsite init --from-slurm && hpcsite check")?;
            centre.up()?;
            await_balance()
        },
    )?;
    check("later jobs are followed", || {
        slurm.shell.as_user("games").ok(job)?;
        slurm.shell.awaits(states, "COMPLETED COMPLETED")?;
        shell.ok("hpcsite slurm sync")?;
        await_balance()
    })?;
    check(
        "nothing that an administrator does in hpcsite changes Slurm",
        || {
            shell.ok("hpcsite sbalance && hpcsite wallet audit && hpcsite slurm plan")?;
            shell.refused("hpcsite slurm apply", "manage")?;
            for line in [
                "hpcsite project add new --member daemon --grant 10",
                "hpcsite project member remove physics games",
                "hpcsite wallet grant physics 10",
            ] {
                // Whether it is refused or only recorded, it must not reach Slurm.
                shell.run(line)?;
            }
            shell.ok("hpcsite slurm sync --dry-run && hpcsite slurm sync --full")?;
            slurm.shell.ok(&format!("({STATE}) | diff before -"))
        },
    )?;
    check(
        "a partition with no DefaultTime is named as why a job is held",
        || {
            let job = slurm
                .shell
                .ok("scontrol create PartitionName=bare Nodes=n3 MaxTime=60 && \
            runuser -pu games -- sbatch --parsable -p bare --wrap true")?;
            shell.awaits(
                &format!("hpcsite job why {job} | grep -c 'has no DefaultTime'"),
                "1",
            )?;
            shell.refused(&format!("hpcsite job receipt {job}"), "has not started")?;
            shell
                .ok("hpcsite slurm sync --dry-run 2>&1 | grep -c 'give a DefaultTime to bare$'")
                .map(drop)
        },
    )?;
    check("every Slurm command that hpcsite ran only reads", || {
        let log = shell.read("../wrappers/log")?;
        ensure!(
            log.contains("sacct "),
            "the wrappers were passed by:\n{log}"
        );
        let writes: Vec<_> = log.lines().filter(|line| !only_reads(line)).collect();
        ensure!(writes.is_empty(), "it ran {writes:#?}");
        Ok(())
    })
}

/// Makes a folder of commands that note their arguments, and then run Slurm's own.
fn wrap_slurms_commands(scratch: &Scratch) -> Result<PathBuf> {
    let folder = scratch.join("wrappers");
    fs::create_dir(&folder)?;
    fs::copy(workspace::file("adopt/wrapper.sh"), folder.join("wrapper"))?;
    let names = "dpkg -L slurm-client | sed -n 's|^/usr/bin/||p'";
    for name in scratch.shell().ok(names)?.lines() {
        symlink("wrapper", folder.join(name))?;
    }
    Ok(folder)
}

fn only_reads(line: &str) -> bool {
    let mut words = line.split(' ').filter(|word| !word.starts_with('-'));
    line.ends_with(" --version")
        || matches!(
            (words.next(), words.next()),
            (Some("sacct" | "sinfo" | "sprio" | "squeue" | "sshare"), _)
                | (
                    Some("sacctmgr" | "scontrol"),
                    Some("show" | "list" | "ping" | "version")
                )
        )
}
