//! Finds and measures processes through `/proc`.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use nix::unistd::Pid;

use crate::host::{kib_field, read};
use crate::sys;

static KERNEL_LISTS_CHILDREN: LazyLock<bool> =
    LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

/// Every process below this one. For a subreaper that includes the orphans.
pub fn descendants() -> Vec<Pid> {
    with_descendants(vec![Pid::this()]).split_off(1)
}

/// `roots`, followed by every process below them.
pub fn with_descendants(mut roots: Vec<Pid>) -> Vec<Pid> {
    let mut scanned = (!*KERNEL_LISTS_CHILDREN).then(children_by_parent);
    let mut seen: HashSet<Pid> = roots.iter().copied().collect();
    let mut next = 0;
    while let Some(&pid) = roots.get(next) {
        let children = match &mut scanned {
            Some(by_parent) => by_parent.remove(&pid).unwrap_or_default(),
            None => listed_children(pid),
        };
        roots.extend(children.into_iter().filter(|&child| seen.insert(child)));
        next += 1;
    }
    roots
}

fn listed_children(pid: Pid) -> Vec<Pid> {
    let mut children = Vec::new();
    for thread in numbered_entries(&format!("/proc/{pid}/task")) {
        let list = read(format!("/proc/{pid}/task/{thread}/children"));
        children.extend(list.split(' ').filter_map(parse_pid));
    }
    children
}

fn children_by_parent() -> HashMap<Pid, Vec<Pid>> {
    let mut by_parent = HashMap::<_, Vec<_>>::new();
    for pid in numbered_entries("/proc") {
        // The name, in parentheses, may hold anything. After it come the state and the parent.
        let stat = read(format!("/proc/{pid}/stat"));
        let after_name = stat.rsplit(") ").next().unwrap_or_default();
        if let Some(parent) = after_name.split(' ').nth(1).and_then(parse_pid) {
            by_parent.entry(parent).or_default().push(pid);
        }
    }
    by_parent
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = Pid> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?))
}

fn parse_pid(text: &str) -> Option<Pid> {
    text.parse().ok().map(Pid::from_raw)
}

/// Kills every process that was started with `entry` in its environment, and all below them.
pub fn kill_marked(entry: &[u8]) {
    let is_marked = |pid: &Pid| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|own| own == entry)
    };
    // Repeated, for the children forked between a look and its kill.
    let mut killed = HashSet::from([Pid::this()]);
    loop {
        let mut victims = with_descendants(numbered_entries("/proc").filter(is_marked).collect());
        victims.retain(|&pid| killed.insert(pid));
        if victims.is_empty() {
            return;
        }
        for pid in victims {
            sys::kill(pid, libc::SIGKILL);
        }
    }
}

/// Resident memory that no file backs, counting a shared page in each process. Cheap to read.
pub fn resident_bytes(pid: Pid) -> u64 {
    let status = read(format!("/proc/{pid}/status"));
    let kib = |key| kib_field(&status, key).unwrap_or(0);
    (kib("RssAnon") + kib("RssShmem")) * 1024
}

/// The same with each shared page split among its users. The kernel walks every page for this.
pub fn proportional_bytes(pid: Pid) -> u64 {
    let rollup = read(format!("/proc/{pid}/smaps_rollup"));
    let kib = |key| kib_field(&rollup, key);
    match (kib("Pss_Anon"), kib("Pss_Shmem"), kib("Pss")) {
        (Some(anonymous), Some(shared), _) => (anonymous + shared) * 1024,
        (.., Some(with_files)) => resident_bytes(pid).min(with_files * 1024),
        _ => resident_bytes(pid),
    }
}
