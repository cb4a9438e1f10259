//! Processes of jobs that nothing on this node looks after any more. That asks no controller.
//!
//! A process names its job in its variables, which its user can forge. So it is not held against
//! the node if what the kernel keeps of it shows that no ended job can have left it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Exam, Finding};
use crate::Root;
use crate::processes::Process;

const DAEMONS: [&str; 3] = ["slurmd", "slurmctld", "slurmscriptd"];

/// The job of a slurmstepd, whose title is such as `slurmstepd: [12.batch]`.
fn stepped(root: &Root, process: &Process) -> Option<u64> {
    let title = process.command(root);
    title.split_once('[')?.1.split_once('.')?.0.parse().ok()
}

/// Whose login a process comes from, by ssh or cron, say. One that has a login cannot change it.
fn login(root: &Root, pid: impl std::fmt::Display) -> Option<u32> {
    root.value(&format!("proc/{pid}/loginuid"))
        .filter(|&uid| uid != u32::MAX)
}

/// The cgroups in which Slurm confines a process's job, whatever it names them.
fn confinement(root: &Root, process: &Process) -> Vec<String> {
    let cgroups = root.text(&format!("proc/{}/cgroup", process.pid));
    let lines = cgroups.iter().flat_map(|cgroups| cgroups.lines());
    lines
        .filter_map(|line| Some(line.split_once("/step_")?.0.to_owned()))
        .collect()
}

pub fn check(exam: &Exam) -> Finding {
    let (root, table) = (exam.root(), exam.processes());
    let Some(scope) = &exam.patient.jobs else {
        return Finding::Needless;
    };
    if root.is_host() && !nix::unistd::geteuid().is_root() && scope.home.is_none() {
        return Finding::unknown("only root can tell whose the processes are");
    }
    let steps = || table.iter().filter(|process| process.name == "slurmstepd");
    let mut live: BTreeSet<_> = steps().filter_map(|step| stepped(root, step)).collect();
    let mut live_cgroups: BTreeSet<_> = steps().flat_map(|step| confinement(root, step)).collect();
    let is_keeper = |process: &Process| {
        process.name == "slurmstepd" || process.command(root).contains(" __supervise")
    };
    let mut left = BTreeMap::<_, Vec<_>>::new();
    for (process, member) in scope.members(root, table) {
        if !live.contains(&member.job) && table.lineage(process.pid).any(is_keeper) {
            live.insert(member.job);
            live_cgroups.extend(confinement(root, process));
        }
        left.entry(member.job).or_default().push(process);
    }
    left.retain(|job, _| !live.contains(job));
    // Jobs have no login, unless someone started their daemon, and so this check, by hand.
    let ours = login(root, "self");
    // Slurm's daemons give a job's variables to its prolog and epilog, which run when it has no step.
    // As a container's first process, one would also be the parent of every orphan.
    let is_daemon = |process: &Process| process.pid != 1 && DAEMONS.contains(&&*process.name);
    let is_left = |process: &Process| {
        !table.lineage(process.pid).any(is_daemon) &&
        login(root, process.pid).is_none_or(|theirs| Some(theirs) == ours)
            && !(confinement(root, process).iter()).any(|cgroup| live_cgroups.contains(cgroup))
            // A job that ended while the table was read leaves nothing that is still there now.
            && Process::read(root, process.pid).is_some_and(|now| now.state != b'Z')
    };
    let faults = left.iter().filter_map(|(job, processes)| {
        let mut processes = processes.iter().filter(|process| is_left(process));
        let first = processes.next()?;
        let more = match processes.count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        Some(format!(
            "job {job} left {} (pid {}){more}",
            first.name, first.pid
        ))
    });
    Finding::of(faults.collect(), "none")
}
