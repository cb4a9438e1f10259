//! cgroup v2, used only inside a subtree that was delegated to the daemon.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, statfs};
use nix::unistd::{AccessFlags, access};

use crate::host::read;
use crate::{RunId, sys};

const MOUNT: &str = "/sys/fs/cgroup";
/// A cgroup that hands controllers down may hold no process, so the daemon lives in this child.
const DAEMON_LEAF: &str = "daemon";

/// A subtree that is the daemon's to manage.
pub struct Delegation {
    pub root: PathBuf,
    /// systemd does not delegate `cpuset` to users by default.
    pub cpuset: bool,
}

impl Delegation {
    /// Looks without changing anything. The error says why there is none.
    pub fn find() -> Result<Self, String> {
        let root = match std::env::var_os("HPCSITE_CGROUP") {
            Some(named) => PathBuf::from(named),
            None => own_if_delegated()?,
        };
        let shown = root.display();
        if !is_cgroup2(&root) {
            return Err(format!("{shown} is not a cgroup v2 folder"));
        }
        // Every cgroup has this file but the root of the hierarchy.
        if !root.join("cgroup.type").exists() {
            return Err(format!("{shown} is the host's root cgroup"));
        }
        if access(&root.join("cgroup.subtree_control"), AccessFlags::W_OK).is_err() {
            return Err(format!("{shown} is not writable"));
        }
        let controllers = read(root.join("cgroup.controllers"));
        let has = |name| controllers.split(' ').any(|listed| listed == name);
        if !has("memory") {
            return Err(format!("{shown} has no memory controller"));
        }
        let this_process = std::process::id().to_string();
        if (read(root.join("cgroup.procs")).lines()).any(|pid| pid != this_process) {
            return Err(format!("{shown} also holds other processes"));
        }
        let cpuset = has("cpuset");
        Ok(Self { root, cpuset })
    }

    /// Moves this process aside and hands the controllers down to future runs.
    pub fn claim(self) -> Result<Self, String> {
        let leaf = self.root.join(DAEMON_LEAF);
        let controllers = if self.cpuset {
            "+memory +cpuset"
        } else {
            "+memory"
        };
        fs::create_dir_all(&leaf)
            .and_then(|()| set(&leaf, "cgroup.procs", "0"))
            .and_then(|()| set(&self.root, "cgroup.subtree_control", controllers))
            .map_err(|error| format!("{} cannot be set up: {error}", self.root.display()))?;
        Ok(self)
    }
}

fn own_if_delegated() -> Result<PathBuf, String> {
    let membership = read("/proc/self/cgroup");
    let own = membership
        .lines()
        .find_map(|line| line.strip_prefix("0::/"));
    let Some(own) = own.filter(|_| is_cgroup2(Path::new(MOUNT))) else {
        return Err(format!("{MOUNT} is not cgroup v2"));
    };
    let mut own = Path::new(MOUNT).join(own);
    if own.ends_with(DAEMON_LEAF) {
        own.pop();
    }
    let marks = [c"trusted.delegate", c"user.delegate"];
    if marks.iter().any(|mark| sys::attribute_is_set(&own, mark)) {
        Ok(own)
    } else {
        Err(format!("{} is not delegated", own.display()))
    }
}

fn is_cgroup2(path: &Path) -> bool {
    statfs(path).is_ok_and(|found| found.filesystem_type() == CGROUP2_SUPER_MAGIC)
}

fn set(cgroup: &Path, file: &str, value: &str) -> io::Result<()> {
    let mut file = File::options().write(true).open(cgroup.join(file))?;
    file.write_all(value.as_bytes())
}

/// For the files that depend on the kernel's age, its options or the delegated controllers.
fn set_if_present(cgroup: &Path, file: &str, value: &str) -> io::Result<()> {
    match set(cgroup, file, value) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

/// The cgroup of one run.
pub struct Cgroup(pub PathBuf);

impl Cgroup {
    pub fn of(root: &Path, run: RunId) -> Self {
        Self(root.join(format!("job-{run}")))
    }

    pub fn create(&self, cpus: &[usize], memory_bytes: Option<u64>) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let cpus: Vec<_> = cpus.iter().map(usize::to_string).collect();
        set_if_present(&self.0, "cpuset.cpus", &cpus.join(","))?;
        set_if_present(&self.0, "memory.oom.group", "1")?;
        if let Some(bytes) = memory_bytes {
            set(&self.0, "memory.max", &bytes.to_string())?;
            set_if_present(&self.0, "memory.swap.max", "0")?;
        }
        Ok(())
    }

    /// Moves the calling process in.
    pub fn enter(&self) -> io::Result<()> {
        set(&self.0, "cgroup.procs", "0")
    }

    /// Kills every member at once, from Linux 5.14. Callers also kill process by process.
    pub fn kill(&self) {
        let _ = set(&self.0, "cgroup.kill", "1");
    }

    pub fn ran_out_of_memory(&self) -> bool {
        let events = read(self.0.join("memory.events"));
        let kills = events
            .lines()
            .find_map(|line| line.strip_prefix("oom_kill "));
        kills.is_some_and(|kills| kills != "0")
    }

    /// Waits a moment for members that have been killed but are still on their way out.
    pub fn remove(&self) {
        for _ in 0..20 {
            match fs::remove_dir(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                _ => return,
            }
        }
    }
}
