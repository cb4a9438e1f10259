//! Carrying out a plan, and undoing it if Slurm does not come back.
//!
//! The former files go into a folder called `unfinished` before anything changes, and it gets its
//! lasting name only at the end. So an apply that was stopped can be finished, or undone, by the next.

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::Serialize;
use site::{Manage, Seconds, Site, SlurmFile};

use super::files::install;
use super::plan::{Plan, path_of};
use crate::live::{Access, Slurm};

const PAUSE: Duration = Duration::from_millis(250);

/// How Slurm is made to take its new files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// That is left to the administrator.
    Nothing,
    Reconfigure,
    Restart,
}

pub struct Options {
    pub files_only: bool,
    /// How long the restart command may take, and then the controller to answer.
    pub patience: Seconds,
}

#[derive(Debug, Serialize)]
pub struct Applied {
    pub action: Action,
    pub backup: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error(
        "the site file does not let hpcsite change Slurm's files; set manage = \"everything\" under [slurm]"
    )]
    NotManaged,
    #[error("cannot read {}; run this as root", .0.display())]
    Unread(PathBuf),
    #[error(
        "Slurm would not accept these files; correct what `hpcsite slurm plan` marks as breaking"
    )]
    WouldBreak,
    #[error(
        "this needs a restart, and nothing has been changed; name a command in restart under [slurm], or use --files-only and restart Slurm yourself"
    )]
    NoWayToRestart,
    #[error("something else is changing {}; try again", .0.display())]
    Busy(PathBuf),
    #[error("cannot prepare {}: {cause}; nothing has been changed", folder.display())]
    Unprepared { folder: PathBuf, cause: io::Error },
    #[error("{cause}; the former files are back{}", if *.checked { ", and the controller answers" } else { "" })]
    RolledBack { cause: String, checked: bool },
    #[error(
        "{cause}; the former files are back, but {then}; look in slurmctld's log, and start it"
    )]
    StillDown { cause: String, then: String },
    #[error("{cause}; then the former files could not be put back: {then}; copy them from {}", backup.display())]
    Stuck {
        cause: String,
        then: io::Error,
        backup: PathBuf,
    },
}

pub(super) fn unfinished(conf: &Path) -> PathBuf {
    conf.with_file_name("hpcsite-backups").join("unfinished")
}

/// `None` if there was nothing to do.
pub fn apply(plan: &Plan, site: &Site, options: &Options) -> Result<Option<Applied>, ApplyError> {
    if site.slurm.manage != Manage::Everything {
        return Err(ApplyError::NotManaged);
    } else if let Some(path) = plan.unread.first() {
        return Err(ApplyError::Unread(path.clone()));
    } else if plan.concerns.iter().any(|concern| concern.breaks) {
        return Err(ApplyError::WouldBreak);
    } else if plan.is_empty() {
        return Ok(None);
    }
    let folder = plan.conf.parent().unwrap_or(Path::new("/"));
    let unprepared = |cause| ApplyError::Unprepared {
        folder: folder.to_owned(),
        cause,
    };
    let lock = fs::create_dir_all(folder)
        .and_then(|()| File::open(folder))
        .map_err(unprepared)?;
    let is_locked_by_another = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
    if is_locked_by_another
        || plan
            .files
            .iter()
            .any(|file| fs::read(&file.path).ok() != file.before)
    {
        return Err(ApplyError::Busy(folder.to_owned()));
    }

    let slurm = Slurm {
        time_limit: options.patience,
        ..Slurm::new(Some(&plan.conf), Access::ReadWrite)
    };
    let work = Work {
        plan,
        site,
        before: match plan.conf.exists() && !options.files_only {
            true => Controllers::ask(&slurm),
            false => Controllers::default(),
        },
        slurm,
        backup: unfinished(&plan.conf),
    };
    let action = if options.files_only {
        Action::Nothing
    } else {
        work.action()?
    };
    work.back_up(action).map_err(unprepared)?;
    let result = match work.write().and_then(|()| work.act(action)) {
        Ok(()) => Ok(()),
        Err(cause) => Err(work.roll_back(cause, action)),
    };
    if let Err(stuck @ ApplyError::Stuck { .. }) = result {
        return Err(stuck);
    }
    let name = jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H%M%S%.3fZ")
        .to_string();
    let lasting = work.backup.with_file_name(name);
    let backup = if fs::rename(&work.backup, &lasting).is_ok() {
        lasting
    } else {
        work.backup
    };
    result.map(|()| Some(Applied { action, backup }))
}

struct Work<'a> {
    plan: &'a Plan,
    site: &'a Site,
    slurm: Slurm,
    before: Controllers,
    backup: PathBuf,
}

/// By their roles, such as `Slurmctld(primary)`.
#[derive(Default)]
pub struct Controllers {
    up: Vec<String>,
    down: Vec<String>,
}

impl Controllers {
    fn ask(slurm: &Slurm) -> Controllers {
        Controllers::read(&slurm.output("scontrol", &["ping"]).unwrap_or_default())
    }

    pub fn read(said: &str) -> Controllers {
        let roles = |state| {
            let lines = said.lines().filter(|line| line.contains(state));
            Vec::from_iter(lines.filter_map(|line| Some(line.split_once(' ')?.0.to_owned())))
        };
        Controllers {
            up: roles("is UP"),
            down: roles("is DOWN"),
        }
    }
}

impl Work<'_> {
    /// A file whose presence says that Slurm is still owed `action`.
    fn owed(&self, action: Action) -> PathBuf {
        self.backup
            .join(format!("action-{action:?}").to_lowercase())
    }

    /// A file whose presence says that there was no `file` before.
    fn absent(&self, file: SlurmFile) -> PathBuf {
        self.backup.join(format!("{file}.absent"))
    }

    fn action(&self) -> Result<Action, ApplyError> {
        let can_restart = !self.site.slurm.restart.is_empty();
        let is_running = !self.before.up.is_empty();
        let needs_restart = self.plan.restart || self.owed(Action::Restart).exists();
        match (is_running, needs_restart, can_restart) {
            (true, false, _) => Ok(Action::Reconfigure),
            (_, _, true) => Ok(Action::Restart),
            (true, true, false) => Err(ApplyError::NoWayToRestart),
            (false, _, false) => Ok(Action::Nothing),
        }
    }

    fn back_up(&self, action: Action) -> io::Result<()> {
        // Private, because slurmdbd.conf holds a password.
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.backup)?;
        for planned in &self.plan.files {
            let (copy, absent) = (
                self.backup.join(planned.file.name()),
                self.absent(planned.file),
            );
            match &planned.before {
                _ if copy.exists() || absent.exists() => {}
                Some(before) => install(&copy, planned.file, before, &self.site.slurm.user)?,
                None => File::create(absent)?.sync_all()?,
            }
        }
        File::create(self.owed(action))?;
        File::open(&self.backup)?.sync_all()
    }

    fn write(&self) -> Result<(), String> {
        // slurm.conf last, since it is what makes Slurm look at the others.
        self.plan.files.iter().rev().try_for_each(|planned| {
            install(
                &planned.path,
                planned.file,
                planned.after.as_bytes(),
                &self.site.slurm.user,
            )
            .map_err(|error| format!("cannot write {}: {error}", planned.path.display()))
        })
    }

    fn roll_back(&self, cause: String, action: Action) -> ApplyError {
        let restore = |file: SlurmFile| {
            let path = path_of(file, &self.plan.conf);
            match fs::read(self.backup.join(file.name())) {
                Ok(before) if fs::read(&path).is_ok_and(|now| now == before) => Ok(()),
                Ok(before) => install(&path, file, &before, &self.site.slurm.user),
                Err(_) if self.absent(file).exists() && path.exists() => fs::remove_file(&path),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                Err(error) => Err(error),
            }
        };
        if let Err(then) = SlurmFile::ALL.into_iter().try_for_each(restore) {
            return ApplyError::Stuck {
                cause,
                then,
                backup: self.backup.clone(),
            };
        }
        if action == Action::Nothing || !self.plan.conf.exists() {
            return ApplyError::RolledBack {
                cause,
                checked: false,
            };
        }
        // A controller that died of the new files cannot be asked to read the old ones.
        let can_restart = action == Action::Reconfigure && !self.site.slurm.restart.is_empty();
        match self.act(action).or_else(|then| {
            if can_restart {
                self.act(Action::Restart)
            } else {
                Err(then)
            }
        }) {
            Ok(()) => ApplyError::RolledBack {
                cause,
                checked: true,
            },
            Err(then) => ApplyError::StillDown { cause, then },
        }
    }

    fn act(&self, action: Action) -> Result<(), String> {
        match action {
            Action::Nothing => return Ok(()),
            Action::Reconfigure => drop(
                self.slurm
                    .output("scontrol", &["reconfigure"])
                    .map_err(|error| error.to_string())?,
            ),
            Action::Restart => self.restart()?,
        }
        // Twice, as a controller may answer once and then die of what it has read.
        let stays = || {
            self.answers() && {
                thread::sleep(4 * PAUSE);
                self.answers()
            }
        };
        self.patiently(|| stays().then_some(())).ok_or_else(|| {
            format!(
                "the controller did not answer within {}",
                self.slurm.time_limit
            )
        })
    }

    /// A controller that has died is not made up for by its backup, nor the other way round.
    fn answers(&self) -> bool {
        let now = Controllers::ask(&self.slurm);
        !now.up.is_empty() && !now.down.iter().any(|role| self.before.up.contains(role))
    }

    fn restart(&self) -> Result<(), String> {
        let Some((program, args)) = self.site.slurm.restart.split_first() else {
            return Err("there is no restart command".into());
        };
        // A file and not a pipe, which the daemons that it starts would hold open.
        let log = self.backup.join("restart.log");
        let spawned = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .and_then(|log| {
                Command::new(program)
                    .args(args)
                    .env("SLURM_CONF", &self.plan.conf)
                    .process_group(0)
                    .stdin(Stdio::null())
                    .stdout(log.try_clone()?)
                    .stderr(log)
                    .spawn()
            });
        let mut child = spawned.map_err(|error| format!("cannot run {program}: {error}"))?;
        match self.patiently(|| child.try_wait().ok().flatten()) {
            Some(status) if status.success() => Ok(()),
            Some(status) => {
                let said =
                    String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
                Err(format!(
                    "{program} ended with {status} ({})",
                    said.lines().last().unwrap_or("it said nothing")
                ))
            }
            None => {
                let _ = killpg(Pid::from_raw(child.id() as i32), Signal::SIGKILL);
                let _ = child.wait();
                Err(format!(
                    "{program} did not finish in {}",
                    self.slurm.time_limit
                ))
            }
        }
    }

    fn patiently<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let started = Instant::now();
        loop {
            match attempt() {
                None if started.elapsed() < self.slurm.time_limit.into() => thread::sleep(PAUSE),
                found => return found,
            }
        }
    }
}
