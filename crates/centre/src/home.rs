//! The folder in which a centre lives.

use std::env;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

/// Where a centre that serves the whole host is looked for.
const SYSTEM: &str = "/var/lib/hpcsite";

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `HPCSITE_HOME`, else the system centre if there is one, else the user's state folder.
    pub fn find() -> io::Result<Home> {
        let variable = |name| {
            env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let system = Home::system();
        let system = system.store().exists().then_some(system.0);
        let state =
            || variable("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
        let path = variable("HPCSITE_HOME")
            .or(system)
            .or_else(|| Some(state()?.join("hpcsite")));
        Home::at(
            &path.ok_or_else(|| {
                io::Error::other("this user has no home folder; set HPCSITE_HOME")
            })?,
        )
    }

    /// That of a centre, or of a node's agent, that serves the whole host.
    pub fn system() -> Home {
        Home(SYSTEM.into())
    }

    pub fn at(path: &Path) -> io::Result<Home> {
        std::path::absolute(path).map(Home)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn site_file(&self) -> PathBuf {
        self.0.join("site.toml")
    }

    pub fn store(&self) -> PathBuf {
        self.0.join("store.db")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("centre.sock")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("centre.log")
    }

    pub fn spool(&self) -> PathBuf {
        self.0.join("spool")
    }

    /// Slurm's commands, as jobs find them.
    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    /// Exists while the centre's engine is Slurm.
    pub fn slurm_mark(&self) -> PathBuf {
        self.0.join("on-slurm")
    }

    /// The free port that the portal took, which it asks for again after a restart.
    pub fn portal_port(&self) -> PathBuf {
        self.0.join("portal.port")
    }

    /// What every node's key is derived from.
    pub fn node_secret(&self) -> PathBuf {
        self.0.join("nodes.secret")
    }

    /// Where a node keeps what it remembers of itself.
    pub fn node_state(&self, node: &str) -> PathBuf {
        self.0.join("nodes").join(node)
    }

    /// Where backups go, unless the site names a folder.
    pub fn backups(&self) -> PathBuf {
        self.0.join("backups")
    }

    /// Exists once a running centre has found its store damaged.
    pub fn damage_mark(&self) -> PathBuf {
        self.0.join("damaged")
    }

    /// Exists from a restore until the centre has started.
    pub fn restore_mark(&self) -> PathBuf {
        self.0.join("restored")
    }

    /// Exists from a promotion until the centre has started.
    pub fn promotion_mark(&self) -> PathBuf {
        self.0.join("promoted")
    }

    /// Whether this host is a primary or a standby.
    pub fn role(&self) -> PathBuf {
        self.0.join("role.json")
    }

    /// What a standby has taken in, and may not have in its store yet.
    pub fn standby_journal(&self) -> PathBuf {
        self.0.join("standby.journal")
    }

    /// What a running standby last knew of its primary.
    pub fn standby_news(&self) -> PathBuf {
        self.0.join("standby.json")
    }

    /// Space set aside for a full disk.
    pub fn reserve(&self) -> PathBuf {
        self.0.join("reserve")
    }

    /// Locked by the daemon for as long as it lives, and holds its process id.
    pub fn lock(&self) -> PathBuf {
        self.0.join("centre.pid")
    }

    /// Makes the folder if need be. Root's must let every user reach the socket.
    pub fn create(&self) -> io::Result<()> {
        use std::os::unix::fs::PermissionsExt;
        if self.0.is_dir() {
            return Ok(());
        }
        fs::create_dir_all(&self.0)?;
        let mode = if nix::unistd::geteuid().is_root() {
            0o755
        } else {
            0o700
        };
        fs::set_permissions(&self.0, fs::Permissions::from_mode(mode))
    }

    /// Whether a daemon holds this home, whatever its version or health.
    pub fn is_held(&self) -> io::Result<bool> {
        match File::open(self.lock()).map(|file| file.try_lock_shared()) {
            Ok(Err(TryLockError::WouldBlock)) => Ok(true),
            Ok(Ok(())) => Ok(false),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) | Ok(Err(TryLockError::Error(error))) => Err(error),
        }
    }

    /// The process that holds this home, if one does.
    pub fn holder(&self) -> io::Result<Option<i32>> {
        match self.is_held()? {
            true => Ok(fs::read_to_string(self.lock())?
                .trim()
                .parse()
                .ok()
                .filter(|&pid| pid > 0)),
            false => Ok(None),
        }
    }
}
