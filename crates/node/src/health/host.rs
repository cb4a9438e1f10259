//! Checks of the processors, the memory, the file systems and the processes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use protocol::words::counted;
use site::Bytes;
use site::limits::LEAST_MEMORY_PERCENT;

use super::ruling::CLOCK_TOLERANCE;
use super::{Exam, Finding, Patient};
use crate::root::kib_field;
use crate::sys;

/// In `/` and `/tmp`, unless the site file asks for more, or they are small.
const USUAL_FREE: Bytes = Bytes::from_mib(100);

pub fn cores(exam: &Exam) -> Finding {
    let Some(topology) = exam.topology() else {
        return Finding::unknown("the kernel lists no processors");
    };
    let (cores, threads) = (topology.cores.len() as u32, topology.cpus().len() as u32);
    let cpu =
        (exam.patient.kind.as_ref()).and_then(|kind| Some((kind.cores(), kind.cpu.as_ref()?)));
    match cpu {
        Some((wanted, _)) if cores < wanted => {
            Finding::Fail(format!("{cores} of {wanted} cores are online"))
        }
        Some((wanted, cpu)) if threads < wanted * cpu.threads_per_core => Finding::Fail(format!(
            "{threads} of {} hardware threads are online",
            wanted * cpu.threads_per_core
        )),
        _ => Finding::Pass(format!(
            "{}, {}",
            counted(cores, "core"),
            counted(threads, "thread")
        )),
    }
}

pub fn memory(exam: &Exam) -> Finding {
    let facts = exam.root().text("proc/meminfo").unwrap_or_default();
    let Some(total) = kib_field(&facts, "MemTotal").map(Bytes) else {
        return Finding::unknown("the kernel does not say how much there is");
    };
    match exam.patient.kind.as_ref().map(|kind| kind.memory) {
        Some(wanted) if total.0 < wanted.0 / 100 * LEAST_MEMORY_PERCENT => {
            Finding::Fail(format!("{total} of {wanted} of memory"))
        }
        _ => Finding::Pass(total.to_string()),
    }
}

fn unescaped(word: &str) -> String {
    // The backslash comes last, so that it begins no other.
    let escapes = [
        ("\\040", " "),
        ("\\011", "\t"),
        ("\\012", "\n"),
        ("\\134", "\\"),
    ];
    (escapes.iter()).fold(word.to_owned(), |word, (code, meant)| {
        word.replace(code, meant)
    })
}

/// The folder, the type and the options of each line of an fstab, or of `/proc/mounts`.
pub fn mounts(table: &str) -> impl DoubleEndedIterator<Item = (PathBuf, &str, Vec<&str>)> {
    table.lines().filter_map(|line| {
        // Within a word a `#` is no remark, and only these part words.
        let words = line.split([' ', '\t']).filter(|word| !word.is_empty());
        let mut words = words.take_while(|word| !word.starts_with('#')).skip(1);
        let folder = unescaped(words.next()?);
        let (kind, options) = (words.next()?, words.next().unwrap_or_default());
        (folder.starts_with('/')).then(|| (folder.into(), kind, options.split(',').collect()))
    })
}

/// Those of the site file, and those that the fstab has mounted at every boot.
pub fn wanted_mounts(patient: &Patient) -> BTreeSet<PathBuf> {
    let fstab = patient.root.text("etc/fstab").unwrap_or_default();
    let is_optional = |option: &&str| ["noauto", "nofail", "x-systemd.automount"].contains(option);
    let listed = mounts(&fstab)
        .filter(|(_, kind, options)| *kind != "swap" && !options.iter().any(is_optional));
    let listed = listed.map(|(folder, ..)| folder);
    listed
        .chain(patient.health.mounts.iter().cloned())
        .collect()
}

pub fn mount(exam: &Exam, path: &Path) -> Finding {
    let (root, shown) = (exam.root(), path.display());
    let Some(mounted) = root.text("proc/mounts") else {
        return Finding::unknown("the kernel lists no mounts");
    };
    // Asking comes first, since that is what makes an automounter mount.
    let answer = sys::space(&root.path(path), exam.limit);
    let mounted = root.text("proc/mounts").unwrap_or(mounted);
    // Only once it has answered is it safe to follow its links.
    let real = answer
        .as_ref()
        .ok()
        .and_then(|_| root.path(path).canonicalize().ok());
    let is_it = |folder: &PathBuf| folder == path || Some(folder) == real.as_ref();
    let Some((_, kind, options)) = mounts(&mounted).rfind(|(folder, ..)| is_it(folder)) else {
        return Finding::Fail(format!("{shown} is not mounted"));
    };
    let fstab = root.text("etc/fstab").unwrap_or_default();
    let should_be_writable =
        mounts(&fstab).any(|(folder, _, options)| folder == path && !options.contains(&"ro"));
    match answer {
        Err(error) if error.kind() == ErrorKind::TimedOut => Finding::Hung,
        // The server has answered, and has no regard for this user.
        Err(error) if error.kind() != ErrorKind::PermissionDenied => {
            Finding::Fail(format!("{shown} cannot be read: {error}"))
        }
        _ if should_be_writable && options.contains(&"ro") => {
            Finding::Fail(format!("{shown} has become read-only"))
        }
        _ => Finding::Pass(format!("{shown} ({kind})")),
    }
}

/// Each folder, and the least that the site file wants free there.
pub fn wanted_space(patient: &Patient) -> BTreeMap<PathBuf, Option<Bytes>> {
    let usual = ["/", "/tmp"].map(|path| (PathBuf::from(path), None));
    let asked = (patient.health.free.iter()).map(|(path, least)| (path.clone(), Some(*least)));
    usual.into_iter().chain(asked).collect()
}

pub fn space(exam: &Exam, path: &Path, least: Option<Bytes>) -> Finding {
    let shown = path.display();
    let space = match sys::space(&exam.root().path(path), exam.limit) {
        Ok(space) => space,
        Err(error) if error.kind() == ErrorKind::TimedOut => return Finding::Hung,
        Err(error) => return Finding::Unknown(format!("{shown} cannot be read: {error}")),
    };
    // A read-only image is full by nature.
    let is_read_only = || {
        let mounted = exam.root().text("proc/mounts").unwrap_or_default();
        let holders = mounts(&mounted).filter(|(folder, ..)| path.starts_with(folder));
        let holder = holders.max_by_key(|(folder, ..)| folder.components().count());
        holder.is_some_and(|(.., options)| options.contains(&"ro"))
    };
    let (free, wanted) = (
        Bytes(space.free),
        least.unwrap_or(USUAL_FREE.min(Bytes(space.total / 20))),
    );
    if free >= wanted && !space.out_of_inodes {
        Finding::Pass(format!("{shown} has {free} free"))
    } else if least.is_none() && is_read_only() {
        Finding::Needless
    } else if space.out_of_inodes {
        Finding::Fail(format!("{shown} has no inodes left"))
    } else {
        Finding::Fail(format!("{shown} has {free} free, and needs {wanted}"))
    }
}

pub fn clock(_: &Exam) -> Finding {
    match sys::clock_error() {
        Some(error) if error <= CLOCK_TOLERANCE.into() => {
            Finding::Pass(format!("kept to within {} ms", error.as_millis()))
        }
        _ => Finding::unknown("nothing keeps it, and only the centre can tell whether it is right"),
    }
}

pub fn daemons(exam: &Exam) -> Finding {
    /// The kernel keeps so much of a name.
    const NAME_BYTES: usize = 15;
    let wanted = BTreeSet::from_iter(exam.patient.health.daemons.iter().map(String::as_str));
    if wanted.is_empty() {
        return Finding::Needless;
    }
    if exam.processes().lineage(1).next().is_none() {
        return Finding::unknown("this user cannot see the others' processes");
    }
    let runs = |name: &str| {
        let short = name.get(..NAME_BYTES).unwrap_or(name);
        exam.processes().iter().any(|process| process.name == short)
    };
    let missing = wanted.iter().filter(|name| !runs(name));
    Finding::of(
        missing
            .map(|name| format!("{name} is not running"))
            .collect(),
        Vec::from_iter(wanted.iter().copied()).join(", "),
    )
}

pub fn kernel(exam: &Exam) -> Finding {
    let Some(release) = exam.root().text("proc/sys/kernel/osrelease") else {
        return Finding::unknown("it does not say its release");
    };
    let mut denied = exam.patient.health.deny_kernels.iter();
    match denied.find(|kernels| kernels.contains(&release)) {
        Some(kernels) => Finding::Fail(format!("kernel {release} is denied ({kernels})")),
        None => Finding::Pass(release),
    }
}

#[test]
fn a_mount_may_have_any_character_in_its_source_and_its_folder() {
    let table = "# a /b nfs ro\n\
                 sshfs#ann@head: /c#\u{a0}d fuse rw # remark\n\
                 head:/e /f\\040g\\011\\134040 nfs ro,soft 0 0\n";
    assert_eq!(
        Vec::from_iter(mounts(table)),
        [
            ("/c#\u{a0}d".into(), "fuse", vec!["rw"]),
            ("/f g\t\\040".into(), "nfs", vec!["ro", "soft"])
        ]
    );
}
