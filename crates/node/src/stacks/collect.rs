//! One node's part: the stacks of the ranks that run here.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use nix::sys::signal::Signal;
use site::text::printable;

use super::{CRASHED, watch};
use crate::processes::{Launch, Member, Process, Scope, Table};
use crate::{Ids, Root, program};

/// For one process's stacks, and for its core file.
const PATIENCE: Duration = Duration::from_secs(30);
const CORE_PATIENCE: Duration = Duration::from_secs(600);
const AT_ONCE: usize = 8;
/// How long a process has to go back to sleep after it was looked at.
const SETTLE: Duration = Duration::from_millis(50);
const LONGEST_NAME: usize = 200;

/// What only starts a rank, or waits for one.
#[rustfmt::skip]
const WRAPPERS: [&str; 19] = [
    "sh", "bash", "dash", "zsh", "tcsh", "slurm_script", "env", "time", "timeout", "numactl", "srun", "mpirun",
    "mpiexec", "orterun", "orted", "prterun", "prted", "hydra_pmi_proxy", "hpcsite",
];

pub struct Wanted<'a> {
    pub scope: &'a Scope,
    pub job: u64,
    /// Its owner. Nobody else's process is looked at, whatever it says of itself.
    pub uid: u32,
    /// What to call this node if a process does not say.
    pub node: &'a str,
    /// Without it only the kernel is asked, which cannot disturb anything.
    pub attach: bool,
}

struct Rank {
    process: Process,
    member: Member,
    /// What the kernel says that each thread waits for, by thread id.
    waits: BTreeMap<u32, String>,
    /// Its thread that has crashed, and with what.
    crash: Option<(u32, Signal)>,
}

/// The name of a system call that threads sleep in.
fn call_name(number: libc::c_long) -> Option<&'static str> {
    Some(match number {
        libc::SYS_futex => "futex",
        libc::SYS_read | libc::SYS_pread64 | libc::SYS_readv => "read",
        libc::SYS_write | libc::SYS_pwrite64 | libc::SYS_writev => "write",
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => "sleep",
        libc::SYS_wait4 | libc::SYS_waitid => "wait",
        libc::SYS_ppoll | libc::SYS_pselect6 | libc::SYS_epoll_pwait => "poll",
        libc::SYS_recvfrom | libc::SYS_recvmsg => "receive",
        libc::SYS_openat => "open",
        libc::SYS_flock | libc::SYS_fcntl => "lock",
        libc::SYS_fsync | libc::SYS_fdatasync => "sync",
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll | libc::SYS_select | libc::SYS_epoll_wait => "poll",
        #[cfg(target_arch = "x86_64")]
        libc::SYS_pause => "pause",
        _ => return None,
    })
}

/// Reading these files wakes nothing.
fn wait_of(root: &Root, pid: u32, thread: u32) -> Option<String> {
    let file = |name| format!("proc/{pid}/task/{thread}/{name}");
    let state = Process::parse(&root.text(&file("stat"))?)?.state;
    let call = root.value(&file("syscall")).and_then(call_name);
    // Some kernels name only their own entry, or nothing.
    let place = (root.text(&file("wchan")))
        .filter(|place| place != "0" && !place.starts_with("do_syscall"));
    let place = match (call, place) {
        (Some(call), Some(place)) if !place.starts_with(call) => format!(" in {call} ({place})"),
        (_, Some(place)) => format!(" in {place}"),
        (Some(call), None) => format!(" in {call}"),
        (None, None) => String::new(),
    };
    Some(match state {
        b'R' => "running".to_owned(),
        b'T' | b't' => "stopped".to_owned(),
        b'D' => format!("blocked{place}"),
        _ => format!("asleep{place}"),
    })
}

impl Wanted<'_> {
    /// For each rank the program itself: not what wraps it, and not what it has started.
    fn ranks(&self, root: &Root) -> Vec<Rank> {
        let table = Table::read(root);
        let mut members = self.scope.members(root, &table);
        members.retain(|(process, member)| {
            let is_ours = table
                .lineage(process.pid)
                .any(|one| one.pid == std::process::id() || watch::is_watcher(one));
            member.job == self.job && !is_ours && process.uid(root) == Some(self.uid)
        });
        let is_wrapper = |process: &Process| {
            let program = root
                .path(format!("proc/{}/exe", process.pid))
                .read_link()
                .unwrap_or_default();
            let name = program
                .file_name()
                .and_then(|name| name.to_str())
                .unwrap_or(&process.name);
            // Debian's are such as `mpiexec.hydra`.
            WRAPPERS.contains(&name.split('.').next().unwrap_or(name))
        };
        let wraps: Vec<_> = members
            .iter()
            .map(|(process, _)| is_wrapper(process))
            .collect();
        let place_of: BTreeMap<_, _> = (members.iter().zip(&wraps))
            .map(|((process, member), &wraps)| (process.pid, (member.launch, member.rank, wraps)))
            .collect();
        let crashes: Vec<_> = table.iter().filter_map(watch::held_by).collect();
        let parents: Ids = table.iter().map(|process| process.parent).collect();
        let is_chosen = |process: &Process, member: &Member, wraps: bool| {
            let mut above = table.lineage(process.parent);
            let is_helper = above
                .any(|one| place_of.get(&one.pid) == Some(&(member.launch, member.rank, false)));
            let is_launcher = ["srun", "hpcsite"].contains(&process.name.as_str());
            let has_crashed = |&(thread, _): &(u32, Signal)| {
                root.path(format!("proc/{}/task/{thread}", process.pid))
                    .exists()
            };
            crashes.iter().any(has_crashed)
                || !is_helper && !(wraps && (parents.contains(process.pid) || is_launcher))
        };
        let chosen = members.into_iter().zip(wraps);
        let chosen = chosen.filter(|((process, member), wraps)| is_chosen(process, member, *wraps));
        let rank = |((process, member), _): ((&Process, Member), bool)| {
            let pid = process.pid;
            let threads = root.numbered(&format!("proc/{pid}/task"), "").into_iter();
            let waits: BTreeMap<_, _> = threads
                .filter_map(|id| Some((id, wait_of(root, pid, id)?)))
                .collect();
            Rank {
                crash: crashes
                    .iter()
                    .copied()
                    .find(|(thread, _)| waits.contains_key(thread)),
                waits,
                process: process.clone(),
                member,
            }
        };
        chosen.map(rank).collect()
    }

    /// The records of this node. Every wait is read before anything is attached to.
    pub fn records(&self) -> String {
        let root = &Root::host();
        let ranks = self.ranks(root);
        let released = self
            .attach
            .then(|| watch::Released::of(root, ranks.iter().map(|rank| rank.process.pid)));
        let traces = in_parallel(&ranks, &|rank| match self.attach {
            true => trace(rank),
            false => Ok(BTreeMap::new()),
        });
        drop(released);
        if self.attach {
            std::thread::sleep(SETTLE);
        }
        let (mut records, mut stacks) = (String::new(), BTreeMap::new());
        for (rank, trace) in ranks.iter().zip(&traces) {
            let (pid, member) = (rank.process.pid, &rank.member);
            let node = printable(member.node.as_deref().unwrap_or(self.node));
            let crash = rank.crash;
            for (&thread, wait) in &rank.waits {
                let frames = trace.as_ref().ok().and_then(|threads| threads.get(&thread));
                let count = stacks.len();
                let stack = *stacks.entry((node.clone(), frames)).or_insert_with(|| {
                    for name in frames.into_iter().flatten() {
                        let _ = writeln!(records, "{node}\tframe\t{count}\t{name}");
                    }
                    count
                });
                let has_woken = || {
                    self.attach
                        && wait.contains("futex")
                        && wait_of(root, pid, thread).is_none_or(|now| now == "running")
                };
                let note = match (&crash, trace) {
                    (Some((crashed, signal)), _) if *crashed == thread => format!("{CRASHED}{signal}"),
                    _ if thread != pid => String::new(),
                    (_, Err(cause)) => cause.clone(),
                    _ if has_woken() => "slept in a futex and woke on being attached to, as after a wake-up that the kernel has lost".to_owned(),
                    _ => String::new(),
                };
                let launch = member.launch;
                // A rank that has crashed is where its crashed thread is.
                let is_main = thread == crash.as_ref().map_or(pid, |(crashed, _)| *crashed);
                let _ = writeln!(
                    records,
                    "{node}\tthread\t{stack}\t{launch}\t{}\t{}\t{pid}\t{}\t{wait}\t{note}",
                    member.rank.unwrap_or(0),
                    member.ranks.unwrap_or(0),
                    if is_main { "main" } else { "other" },
                );
            }
        }
        records
    }

    /// Writes `core.RANK` into `folder` for those of `wanted` that run here, and leaves them
    /// running. The records are notes of what could not be done.
    pub fn dump_cores(&self, launch: Launch, wanted: &Ids, folder: &Path) -> String {
        let root = &Root::host();
        let number = |rank: &Rank| rank.member.rank.unwrap_or(0);
        let mut ranks = self.ranks(root);
        ranks.retain(|rank| rank.member.launch == launch && wanted.contains(number(rank)));
        let _released = watch::Released::of(root, ranks.iter().map(|rank| rank.process.pid));
        let dump = |rank: &Rank| {
            let (core, pid) = (
                folder.join(format!("core.{}", number(rank))),
                rank.process.pid,
            );
            let mut command = Command::new("gcore");
            command
                .arg("-o")
                .arg(&core)
                .arg(pid.to_string())
                .env("DEBUGINFOD_URLS", "");
            let said = match program::run(command, CORE_PATIENCE) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    "gcore, which comes with gdb, is not installed".to_owned()
                }
                Err(error) => error.to_string(),
                Ok((_, said)) => said.lines().last().unwrap_or_default().to_owned(),
            };
            let made = std::fs::rename(core.with_added_extension(pid.to_string()), &core);
            made.map_err(|_| {
                format!(
                    "{}\tnote\trank {} has no core file: {}\n",
                    self.node,
                    number(rank),
                    printable(&said)
                )
            })
        };
        in_parallel(&ranks, &dump)
            .into_iter()
            .filter_map(Result::err)
            .collect()
    }
}

fn in_parallel<T: Send>(ranks: &[Rank], work: &(dyn Fn(&Rank) -> T + Sync)) -> Vec<T> {
    std::thread::scope(|scope| {
        let shares = ranks.chunks(ranks.len().div_ceil(AT_ONCE).max(1));
        let threads: Vec<_> =
            (shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(work))))).collect();
        let done = threads.into_iter().map(|thread| thread.join());
        done.flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// The frames of each thread, the outermost first. The error completes "rank 3 …".
fn trace(rank: &Rank) -> Result<BTreeMap<u32, Vec<String>>, String> {
    if rank.process.state == b'D' {
        return Err("was left alone, since attaching to a blocked process would hang".to_owned());
    }
    let mut command = Command::new("eu-stack");
    command.args(["--module", "--pid", &rank.process.pid.to_string()]);
    // It would otherwise fetch symbols over the network, for every rank.
    command.env("DEBUGINFOD_URLS", "").env("LC_ALL", "C");
    let said = match program::run(command, PATIENCE) {
        Ok((_, said)) => said,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err(
                "could not be read, since eu-stack is not installed; it comes with elfutils"
                    .to_owned(),
            );
        }
        Err(error) => return Err(format!("could not be read: {error}")),
    };
    match parse(&said) {
        threads if threads.values().any(|frames| !frames.is_empty()) => Ok(threads),
        _ if said.contains("not permitted") => {
            Err("could not be attached to; a debugger may have it, or kernel.yama.ptrace_scope forbids that".to_owned())
        }
        _ => Err(format!("could not be read: {}", printable(said.lines().last().unwrap_or_default()))),
    }
}

/// Reads lines such as `TID 7:` and `#1  0x00007f6aa6952e53 sleep@GLIBC_2.2.5 - /usr/lib/libc.so.6`.
pub fn parse(said: &str) -> BTreeMap<u32, Vec<String>> {
    let (mut threads, mut thread) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for line in said.lines() {
        if let Some(id) = line
            .strip_prefix("TID ")
            .and_then(|id| id.trim_end_matches(':').parse().ok())
        {
            thread = id;
        } else if let Some((_, frame)) = line
            .strip_prefix('#')
            .and_then(|line| line.split_once(" 0x"))
        {
            let frame = frame.trim_start_matches(|c: char| c.is_ascii_hexdigit());
            let (name, module) = frame.rsplit_once(" - ").unwrap_or((frame, ""));
            let name = match name.split('@').next().unwrap_or_default().trim() {
                "" => format!("?? in {}", module.rsplit('/').next().unwrap_or_default()),
                name => name.chars().take(LONGEST_NAME).collect(),
            };
            threads
                .entry(thread)
                .or_default()
                .push(printable(&name).into_owned());
        }
    }
    for frames in threads.values_mut() {
        frames.reverse();
        frames.dedup_by(|inner, outer| inner == outer && inner.starts_with("??"));
    }
    threads
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_and_addresses_are_left_out_of_a_stack() {
        let said = "PID 7 - process\nTID 7:\n\
            #0  0x00007f6aa694e503 clock_nanosleep@GLIBC_2.2.5 - /usr/lib/libc.so.6\n\
            #1  0x000055f51163a4af - /opt/a b/solver\n\
            #2  0x000055f511639f81 - /opt/a b/solver\n\
            #3  0x000055f511636558 Grid::step(int, double) - /opt/a b/solver\n\
            TID 8:\neu-stack: dwfl_thread_getframes tid 8: No such process\n";
        let threads = super::parse(said);
        assert_eq!(
            threads[&7],
            ["Grid::step(int, double)", "?? in solver", "clock_nanosleep"]
        );
        assert_eq!(threads.len(), 1);
    }
}
