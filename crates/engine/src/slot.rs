//! A supervisor's folder in the spool: its two sockets, its journal and the current script.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};

use crate::{Outcome, Raw, RunId, User, channel, socket};

/// Set aside when the slot is made, so that an outcome can be kept on a full disk.
const JOURNAL_BYTES: usize = 4096;
/// Jobs must reach their script and step socket, but may list nothing.
pub const FOLDER_MODE: u32 = 0o711;

/// What a supervisor's journal says of its run. It is written before the run's first process
/// starts, so a run that no journal names has not begun.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub run: RunId,
    pub started_at: i64,
    pub cgroup: Option<Raw>,
    pub outcome: Option<Outcome>,
}

pub struct Listeners {
    /// For the daemon alone.
    pub control: UnixListener,
    /// Anyone may connect; the supervisor then looks at who did.
    pub steps: UnixListener,
}

#[derive(Clone)]
pub struct Slot(pub PathBuf);

impl Slot {
    /// Makes a slot under a name of its own, with the sockets for its supervisor to inherit.
    pub fn create(spool: &Path) -> io::Result<(Self, Listeners)> {
        let slot = Self(spool.join(format!("{:012x}", fastrand::u64(..1 << 48))));
        DirBuilder::new().mode(0o700).create(&slot.0)?;
        let listeners = slot.furnish().inspect_err(|_| slot.remove())?;
        Ok((slot, listeners))
    }

    fn furnish(&self) -> io::Result<Listeners> {
        let mut options = File::options();
        options.write(true).create_new(true).mode(0o600);
        let mut journal = options.open(self.journal())?;
        journal.write_all(&[b'\n'; JOURNAL_BYTES])?;
        let listeners = Listeners {
            control: listen(&self.control_socket(), 0o600)?,
            steps: listen(&self.step_socket(), 0o666)?,
        };
        fs::set_permissions(&self.0, Permissions::from_mode(FOLDER_MODE))?;
        Ok(listeners)
    }

    pub fn control_socket(&self) -> PathBuf {
        self.0.join("control")
    }

    pub fn step_socket(&self) -> PathBuf {
        self.0.join("steps")
    }

    pub fn script(&self) -> PathBuf {
        self.0.join("slurm_script")
    }

    fn journal(&self) -> PathBuf {
        self.0.join("journal")
    }

    pub fn open_journal(&self) -> io::Result<Journal> {
        File::options()
            .write(true)
            .open(self.journal())
            .map(Journal)
    }

    /// The journal's run. It has the first line to itself and is the same in each rewrite, so it
    /// can be read even while the entry is being replaced, or was cut short.
    pub fn read_run(&self) -> Option<RunId> {
        let journal = fs::read(self.journal()).ok()?;
        serde_json::from_slice(journal.split(|&byte| byte == b'\n').next()?).ok()
    }

    pub fn read_journal(&self) -> Option<Entry> {
        let journal = fs::read(self.journal()).ok()?;
        channel::decode(journal.split(|&byte| byte == b'\n').nth(1)?).ok()
    }

    /// Writes the script where only `user` can read it.
    ///
    /// Rewriting the last run's file is much cheaper than making one, but only safe when it was
    /// the same user's: another could have kept it open.
    pub fn write_script(&self, script: &[u8], user: &User, same_user: bool) -> io::Result<()> {
        let reopened = same_user.then(|| File::options().write(true).open(self.script()));
        let mut file = match reopened {
            Some(Ok(file)) => file,
            _ => self.create_script(user)?,
        };
        file.write_all(script)?;
        file.set_len(script.len() as u64)?;
        file.set_permissions(Permissions::from_mode(0o700))
    }

    fn create_script(&self, user: &User) -> io::Result<File> {
        let _ = fs::remove_file(self.script());
        let mut options = File::options();
        options.write(true).create_new(true).mode(0o700);
        let file = options.open(self.script())?;
        if geteuid().is_root() {
            fchown(&file, Some(user.uid), Some(user.gid))?;
        }
        Ok(file)
    }

    /// A slot that cannot be removed now is removed at the next restart.
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn listen(path: &Path, mode: u32) -> io::Result<UnixListener> {
    let listener = socket::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(mode))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Two lines, rewritten in place. It is never synced: it has to survive processes, not the host.
pub struct Journal(File);

impl Journal {
    pub fn write(&self, entry: &Entry) -> io::Result<()> {
        let mut lines = serde_json::to_vec(&entry.run)?;
        lines.push(b'\n');
        channel::encode(entry, &mut lines);
        self.0.write_all_at(&lines, 0)
    }

    pub fn is_deleted(&self) -> bool {
        self.0.metadata().is_ok_and(|file| file.nlink() == 0)
    }

    pub fn clear(&self) -> io::Result<()> {
        self.0.write_all_at(b"\n", 0)
    }
}
