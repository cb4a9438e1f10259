//! What each job's processes have used since the sample before.

use std::collections::BTreeMap;

use nix::unistd::{SysconfVar, sysconf};
use site::Bytes;

use super::JobSample;
use crate::Root;
use crate::processes::{Member, Process, Scope};
use crate::root::field;
use crate::topology::Topology;

/// A launcher's child is a job's only from its `exec`, so a stranger is looked at this often.
const LOOKS: u8 = 3;

/// CPU ticks, bytes read, bytes written and system calls. Each takes in the children that the
/// process has waited for.
type Used = [u64; 4];

struct Followed {
    member: Member,
    uid: u32,
    process: Process,
    used: Used,
}

pub struct Jobs {
    scope: Scope,
    followed: BTreeMap<u32, Followed>,
    /// The other processes, and how many more looks each gets.
    strangers: BTreeMap<u32, u8>,
    newest_pid: Option<u32>,
    tick_ms: u64,
    page: u64,
}

fn setting(name: SysconfVar, usual: u64) -> u64 {
    sysconf(name)
        .ok()
        .flatten()
        .map_or(usual, |value| value.unsigned_abs().max(1))
}

fn used_by(root: &Root, process: &Process) -> Used {
    let io = root
        .text(&format!("proc/{}/io", process.pid))
        .unwrap_or_default();
    let count = |key| {
        field(&io, key)
            .and_then(|count| count.parse().ok())
            .unwrap_or(0)
    };
    let ticks = process.ticks.saturating_add(process.child_ticks);
    [
        ticks,
        count("rchar"),
        count("wchar"),
        count("syscr").saturating_add(count("syscw")),
    ]
}

impl Jobs {
    pub fn new(scope: Scope) -> Jobs {
        Jobs {
            scope,
            followed: BTreeMap::new(),
            strangers: BTreeMap::new(),
            newest_pid: None,
            tick_ms: 1000 / setting(SysconfVar::CLK_TCK, 100),
            page: setting(SysconfVar::PAGE_SIZE, 4096),
        }
    }

    /// Follows the processes that have joined a job. `/proc` is listed only if a pid has been used.
    fn discover(&mut self, root: &Root, newest_pid: Option<u32>) {
        let since = std::mem::replace(&mut self.newest_pid, newest_pid);
        if newest_pid.is_none() || since != newest_pid {
            // A pid that was given out meanwhile is another process's now.
            let is_reused = |pid: u32| match since.zip(newest_pid) {
                Some((since, newest)) if since < newest => (since + 1..=newest).contains(&pid),
                Some((since, newest)) => pid > since || pid <= newest,
                None => true,
            };
            let looks = |pid| {
                self.strangers
                    .get(&pid)
                    .filter(|_| !is_reused(pid))
                    .copied()
            };
            let pids = root.numbered("proc", "").into_iter();
            let pids = pids.filter(|pid| !self.followed.contains_key(pid));
            self.strangers = pids.map(|pid| (pid, looks(pid).unwrap_or(LOOKS))).collect();
        }
        self.strangers.retain(|&pid, looks| {
            if *looks == 0 {
                return true;
            }
            let Some(process) = Process::read(root, pid) else {
                return false;
            };
            *looks = if process.is_kernel { 0 } else { *looks - 1 };
            // A child may have been started with no environment.
            let parents = || Some(self.followed.get(&process.parent)?.member.clone());
            let member =
                (!process.is_kernel).then(|| self.scope.member(root, pid).or_else(parents));
            let Some((member, uid)) = member.flatten().and_then(|m| Some((m, process.uid(root)?)))
            else {
                return true;
            };
            let process = Process {
                ticks: 0,
                ..process
            };
            let used = Used::default();
            self.followed.insert(
                pid,
                Followed {
                    member,
                    uid,
                    process,
                    used,
                },
            );
            false
        });
    }

    pub fn sample(
        &mut self,
        root: &Root,
        topology: &Topology,
        newest_pid: Option<u32>,
    ) -> Vec<JobSample> {
        self.discover(root, newest_pid);
        let before = std::mem::take(&mut self.followed);
        let mut parents = BTreeMap::new();
        let mut ended = Vec::new();
        let mut jobs = BTreeMap::<_, (JobSample, Used, BTreeMap<u32, u64>)>::new();
        for (pid, old) in before {
            let key = (old.member.job, old.uid);
            parents.insert(pid, old.process.parent);
            let now = Process::read(root, pid).filter(|now| now.started == old.process.started);
            let Some(process) = now else {
                ended.push((key, pid, old.used));
                continue;
            };
            let used = used_by(root, &process);
            let (job, grown, ranks) = jobs.entry(key).or_default();
            for at in 0..used.len() {
                grown[at] = grown[at].saturating_add(used[at].saturating_sub(old.used[at]));
            }
            if let Some(rank) = old.member.rank {
                let ticks: &mut u64 = ranks.entry(rank).or_default();
                *ticks = ticks.saturating_add(process.ticks.saturating_sub(old.process.ticks));
            }
            job.attempt = job.attempt.max(old.member.attempt);
            let resident = process.resident_pages.saturating_mul(self.page);
            job.memory.0 = job.memory.0.saturating_add(resident);
            job.running += u32::from(process.state == b'R');
            job.blocked += u32::from(process.state == b'D');
            let gpu = |index| topology.scheduled_gpu(index, old.member.is_embedded);
            job.gpus
                .extend(old.member.gpus.iter().filter_map(gpu).map(|at| at as u32));
            self.followed.insert(
                pid,
                Followed {
                    process,
                    used,
                    ..old
                },
            );
        }
        // All that a child used passes to whoever waits for it, and part of that is counted already.
        for (key, pid, counted) in ended {
            let lineage = std::iter::successors(Some(pid), |pid| parents.get(pid).copied());
            let has_heir = lineage
                .take(parents.len() + 1)
                .any(|pid| self.followed.contains_key(&pid));
            if let Some((_, grown, _)) = jobs.get_mut(&key).filter(|_| has_heir) {
                *grown = std::array::from_fn(|at| grown[at].saturating_sub(counted[at]));
            }
        }
        let milliseconds =
            |ticks: u64| u32::try_from(ticks.saturating_mul(self.tick_ms)).unwrap_or(u32::MAX);
        let samples = jobs
            .into_iter()
            .map(|((job, uid), (mut sample, grown, ranks))| {
                let [ticks, read, written, calls] = grown;
                sample.gpus.sort_unstable();
                sample.gpus.dedup();
                JobSample {
                    job,
                    uid,
                    cpu_ms: ticks.saturating_mul(self.tick_ms),
                    read: Bytes(read),
                    written: Bytes(written),
                    calls,
                    ranks: ranks
                        .into_iter()
                        .map(|(rank, ticks)| (rank, milliseconds(ticks)))
                        .collect(),
                    ..sample
                }
            });
        samples.collect()
    }
}
