//! What happens between `fork` and `exec`.
//!
//! Whatever touches the job's files is done here, as the job's user. The supervisor never waits
//! for it, so a path that blocks holds up only a process that can be killed.

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::SigSet;
use nix::sys::stat::{Mode, umask};
use nix::unistd::{self, Gid, Pid, Uid};

use super::environment::Environment;
use super::job::Job;
use super::private;
use crate::step::Request;
use crate::{Batch, Launch, Raw, User, Work, output_path, sys};

/// Why a process could not be started, in words for its user.
#[derive(Debug, thiserror::Error)]
#[error("{action}: {}{hint}", .cause.desc())]
struct Failure {
    action: String,
    cause: Errno,
    hint: &'static str,
}

trait Doing<T> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T, Failure>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: impl FnOnce() -> String) -> Result<T, Failure> {
        self.map_err(|error| Failure {
            action: action(),
            cause: (error.into().raw_os_error()).map_or(Errno::EINVAL, Errno::from_raw),
            hint: "",
        })
    }
}

/// The batch script's first process.
pub struct Script {
    pub pid: Pid,
    complaints: PipeReader,
}

impl Script {
    pub fn spawn(job: &Job, batch: &Batch) -> io::Result<Self> {
        let program = Program::new(&script_command(job, batch), &Environment::for_batch(job));
        let cpus =
            (job.launch.nodes.first()).map_or(Vec::new(), |node| job.cpus(node, &node.cores));
        let (reader, writer) = unistd::pipe2(OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
        let pid = sys::fork(|| {
            sys::close_descriptors(Some(writer.as_fd()));
            let Err(failure) = run_script(job, batch, &cpus, &program);
            let _ = unistd::write(&writer, failure.to_string().as_bytes());
            complain(&failure)
        })?;
        Ok(Self {
            pid,
            complaints: reader.into(),
        })
    }

    /// Once the process has ended: why it never became the script, if it did not.
    pub fn complaint(mut self) -> Option<String> {
        let mut text = Vec::new();
        let _ = self.complaints.read_to_end(&mut text);
        (!text.is_empty()).then(|| String::from_utf8_lossy(&text).into_owned())
    }
}

fn run_script(
    job: &Job,
    batch: &Batch,
    cpus: &[usize],
    program: &Program,
) -> Result<Infallible, Failure> {
    let launch = &job.launch;
    // So that `kill 0` in the script does not reach the supervisor.
    let this = Pid::from_raw(0);
    unistd::setpgid(this, this).doing(|| "cannot start a process group".into())?;
    confine(job, cpus)?;
    enter(launch.work_dir.as_path(), launch.umask)?;

    let stdout = open_output(&stdout_path(launch, batch), batch.append)?;
    let stderr = match &batch.stderr {
        Some(pattern) => Some(open_output(&expand(launch, pattern), batch.append)?),
        None => None,
    };
    (unistd::dup2_stdout(&stdout))
        .and(unistd::dup2_stderr(stderr.as_ref().unwrap_or(&stdout)))
        .doing(|| "cannot redirect the output".into())?;
    if let Some(path) = batch.stdin.as_ref().map(|pattern| expand(launch, pattern)) {
        File::open(&path)
            .and_then(|stdin| Ok(unistd::dup2_stdin(stdin)?))
            .doing(|| format!("cannot open the input file {}", path.display()))?;
    }
    program
        .exec(job)
        .doing(|| format!("cannot run the script's interpreter {}", program.name()))
}

/// Reads the `#!` line as the kernel would, so that the spool may be mounted `noexec`.
fn script_command(job: &Job, batch: &Batch) -> Vec<Raw> {
    let first_line = batch.script.0.split(|&byte| byte == b'\n').next();
    let line = first_line.and_then(|line| line.strip_prefix(b"#!"));
    let line = line.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
    let words = line
        .unwrap_or(b"/bin/sh")
        .splitn(2, u8::is_ascii_whitespace);
    (private::prologue(job).into_iter())
        .chain(words.map(|word| word.trim_ascii().into()))
        .chain([job.slot.script().into()])
        .chain(batch.args.iter().cloned())
        .collect()
}

fn expand(launch: &Launch, pattern: &Raw) -> PathBuf {
    match &pattern.0[..] {
        b"none" => "/dev/null".into(),
        pattern => (launch.work_dir.as_path()).join(output_path(pattern, &launch.pattern_facts())),
    }
}

fn stdout_path(launch: &Launch, batch: &Batch) -> PathBuf {
    match (&batch.stdout, launch.array) {
        (Some(pattern), _) => expand(launch, pattern),
        (None, Some(_)) => expand(launch, &"slurm-%A_%a.out".into()),
        (None, None) => expand(launch, &"slurm-%j.out".into()),
    }
}

/// Always for appending, so that several writers of one file do not overwrite each other.
fn open_output(path: &Path, keep: bool) -> Result<File, Failure> {
    let truncate = if keep { 0 } else { libc::O_TRUNC };
    let mut options = File::options();
    options.append(true).create(true).custom_flags(truncate);
    let opened = options.open(path);
    (opened.doing(|| format!("cannot open the output file {}", path.display()))).map_err(
        |failure| match failure.cause {
            Errno::ENOENT => Failure {
                hint: "; create its folder before submitting",
                ..failure
            },
            _ => failure,
        },
    )
}

/// What `srun` sent along for one task.
pub struct Descriptors {
    pub input: OwnedFd,
    pub output: OwnedFd,
    pub error: OwnedFd,
    /// Stays open under its present number.
    pub pmi: Option<OwnedFd>,
    /// `input` is to become the task's controlling terminal.
    pub terminal: bool,
}

/// Starts one task of a step in a session of its own, by which its processes are found later.
pub fn spawn_task(
    job: &Job,
    request: &Request,
    environment: &Environment,
    cpus: &[usize],
    descriptors: &Descriptors,
) -> io::Result<Pid> {
    let program = Program::new(&request.command, environment);
    let run = || -> Result<Infallible, Failure> {
        (unistd::dup2_stdin(&descriptors.input))
            .and(unistd::dup2_stdout(&descriptors.output))
            .and(unistd::dup2_stderr(&descriptors.error))
            .doing(|| "cannot redirect the output".into())?;
        let pmi = descriptors.pmi.as_ref().map(AsFd::as_fd);
        sys::close_descriptors(pmi);
        if let Some(socket) = pmi {
            fcntl(socket, FcntlArg::F_SETFD(FdFlag::empty()))
                .doing(|| "cannot pass on the PMI socket".into())?;
        }
        unistd::setsid().doing(|| "cannot start a session".into())?;
        confine(job, cpus)?;
        // Only as the user: root could take a terminal that is not the user's to give.
        if descriptors.terminal {
            sys::take_terminal().doing(|| "cannot use the terminal".into())?;
        }
        enter(request.work_dir.as_path(), request.umask)?;
        program
            .exec(job)
            .doing(|| format!("execve(): {}", program.name()))
    };
    sys::fork(|| {
        let Err(failure) = run();
        complain(&failure)
    })
}

/// Where a batch job's standard error goes.
fn stderr_path(launch: &Launch) -> Option<PathBuf> {
    let Work::Batch(batch) = &launch.work else {
        return None;
    };
    Some(match &batch.stderr {
        Some(pattern) => expand(launch, pattern),
        None => stdout_path(launch, batch),
    })
}

/// Runs a command as the job's user, but outside its limits, which may be what ended it.
pub fn spawn_epilogue(job: &Job, command: &[Raw]) -> io::Result<Pid> {
    let (launch, program) = (
        &job.launch,
        Program::new(command, &Environment::for_batch(job)),
    );
    sys::fork(|| {
        sys::close_descriptors(None);
        if become_user(&launch.user).is_ok() {
            umask(Mode::from_bits_truncate(launch.umask));
            let mut options = File::options();
            options.append(true).custom_flags(libc::O_NONBLOCK);
            if let Some(errors) = stderr_path(launch).and_then(|path| options.open(path).ok()) {
                let _ = unistd::dup2_stderr(errors);
            }
            let _ = program.exec(job);
        }
        1
    })
}

/// Adds a line to a batch job's standard error.
pub fn spawn_scribe(job: &Job, line: &str) -> Option<Pid> {
    let (launch, path) = (&job.launch, stderr_path(&job.launch)?);
    let scribe = sys::fork(|| {
        sys::close_descriptors(None);
        unistd::alarm::set(5);
        let mut options = File::options();
        options.append(true).custom_flags(libc::O_NONBLOCK);
        let written = (become_user(&launch.user).and_then(|()| options.open(&path)))
            .and_then(|mut file| file.write_all(format!("{line}\n").as_bytes()));
        written.is_err().into()
    });
    scribe.ok()
}

/// Like Slurm, exits with the error's number.
fn complain(failure: &Failure) -> i32 {
    let line = format!("slurmstepd: error: {failure}\n");
    let _ = io::stderr().write_all(line.as_bytes());
    failure.cause as i32
}

fn confine(job: &Job, cpus: &[usize]) -> Result<(), Failure> {
    if let Some(cgroup) = &job.cgroup {
        (cgroup.enter()).doing(|| format!("cannot join {}", cgroup.0.display()))?;
    }
    if !cpus.is_empty() {
        let mut set = CpuSet::new();
        (cpus.iter().try_for_each(|&cpu| set.set(cpu)))
            .and_then(|()| sched_setaffinity(Pid::from_raw(0), &set))
            .doing(|| format!("cannot move to the CPUs {cpus:?}"))?;
    }
    let user = &job.launch.user;
    become_user(user).doing(|| format!("cannot become the user {}", user.name))
}

fn become_user(user: &User) -> io::Result<()> {
    let (uid, gid) = (Uid::from_raw(user.uid), Gid::from_raw(user.gid));
    if uid != unistd::geteuid() {
        unistd::initgroups(&CString::new(user.name.as_str())?, gid)?;
        unistd::setgid(gid)?;
        unistd::setuid(uid)?;
    } else if uid.is_root() {
        unistd::setgid(gid)?;
    }
    Ok(())
}

fn enter(work_dir: &Path, mask: u32) -> Result<(), Failure> {
    umask(Mode::from_bits_truncate(mask));
    unistd::chdir(work_dir)
        .doing(|| format!("cannot enter the working directory {}", work_dir.display()))
}

/// A command made ready for `execve` before the fork, where touching memory is cheaper.
struct Program {
    argv: Vec<CString>,
    environment: Vec<CString>,
    search_path: Vec<u8>,
}

impl Program {
    fn new(command: &[Raw], environment: &Environment) -> Self {
        Self {
            argv: command
                .iter()
                .map(|word| c_string(word.0.clone()))
                .collect(),
            environment: environment.entries().map(c_string).collect(),
            search_path: environment.get("PATH").unwrap_or_default().to_vec(),
        }
    }

    fn file(&self) -> &OsStr {
        OsStr::from_bytes(self.argv.first().map_or(&[], |word| word.as_bytes()))
    }

    fn name(&self) -> impl std::fmt::Display {
        self.file().display()
    }

    /// Looks on the job's `PATH` and then, as Slurm does, in the working directory.
    fn locate(&self) -> PathBuf {
        if self.file().as_bytes().contains(&b'/') {
            return self.file().into();
        }
        let is_program = |path: &PathBuf| {
            fs::metadata(path).is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
        };
        std::env::split_paths(OsStr::from_bytes(&self.search_path))
            .map(|folder| folder.join(self.file()))
            .find(is_program)
            .unwrap_or_else(|| self.file().into())
    }

    fn exec(&self, job: &Job) -> nix::Result<Infallible> {
        let (soft, hard) = job.setup.open_files;
        setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?;
        sys::restore_default_action(libc::SIGPIPE);
        SigSet::empty().thread_set_mask()?;
        let path = c_string(self.locate().into_os_string().into_vec());
        unistd::execve(&path, &self.argv, &self.environment)
    }
}

/// Ends at the first NUL, as the string would for any program that received it.
fn c_string(mut bytes: Vec<u8>) -> CString {
    if let Some(end) = bytes.iter().position(|&byte| byte == 0) {
        bytes.truncate(end);
    }
    CString::new(bytes).unwrap_or_default()
}
