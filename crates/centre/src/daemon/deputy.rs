//! Doing something with one user's rights and no more.
//!
//! The daemon starts its own binary again. That process becomes the user for good, does one deed
//! and exits, so a bad path or a dead mount can harm only it.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{self, Pid, User};
use protocol::{Person, Raw, Refusal, RefusalKind, Submission, SubmitScript, wire};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slurm::live::Slurm;
use slurm::options::{OptionError, Options, SBATCH};
use slurm::{Batch, Submitter};

/// The first argument with which the daemon starts a deputy.
pub const ARGUMENT: &str = "__deputy";
const PATIENCE: Duration = Duration::from_secs(30);
/// The most of a file in one reply.
const EXCERPT: u64 = 16 << 10;
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

type Done<T> = Result<T, Refusal>;

#[derive(Serialize, Deserialize)]
enum Deed {
    Read(Raw, Option<u64>),
    Parse(SubmitScript),
    Run(Program),
}

/// One of Slurm's commands.
#[derive(Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub conf: Option<PathBuf>,
    pub args: Vec<String>,
    pub stdin: Raw,
    pub folder: String,
}

#[derive(Serialize, Deserialize)]
pub struct Printed {
    pub out: String,
    pub errors: String,
}

#[derive(Serialize, Deserialize)]
pub struct Excerpt {
    pub bytes: Raw,
    pub offset: u64,
    pub size: u64,
}

/// A piece of a plain file that `owner` owns, from `offset` or else at its end.
pub(super) fn read(owner: &Person, path: &Path, offset: Option<u64>) -> Done<Excerpt> {
    delegate(owner, Deed::Read(path.to_owned().into(), offset))
}

/// What `sbatch` would submit, and what it would warn of.
pub(super) fn parse(user: &Person, job: &SubmitScript) -> Done<(Submission, Vec<String>)> {
    delegate(user, Deed::Parse(job.clone()))
}

/// One of Slurm's commands. `input` is what it reads, and the folder that it runs in.
pub(super) fn run_slurm(
    slurm: &Slurm,
    user: &Person,
    name: &str,
    args: Vec<String>,
    input: Option<(Vec<u8>, String)>,
) -> Done<Printed> {
    let (stdin, folder) = input.unwrap_or((Vec::new(), "/".to_owned()));
    let program = Program {
        path: Slurm::program(name).map_err(failed)?,
        conf: (slurm.conf.clone()).or_else(|| std::env::var_os("SLURM_CONF").map(Into::into)),
        args,
        stdin: stdin.into(),
        folder,
    };
    delegate(user, Deed::Run(program))
}

impl Printed {
    /// What `sbatch --parsable` has submitted.
    pub(super) fn job(&self) -> Option<sched::JobId> {
        let id = self.out.lines().last()?.split(';').next()?;
        id.trim().parse().ok().map(sched::JobId)
    }
}

fn failed(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        RefusalKind::Unavailable,
        format!("cannot act as that user: {cause}"),
        "tell an administrator",
    )
}

static IS_DISMISSED: AtomicBool = AtomicBool::new(false);

/// For a process whose program is not hpcsite, and so cannot be started again as a deputy.
pub(super) fn dismiss() {
    IS_DISMISSED.store(true, Ordering::Relaxed);
}

fn delegate<T: DeserializeOwned + Send + 'static>(user: &Person, deed: Deed) -> Done<T> {
    if IS_DISMISSED.load(Ordering::Relaxed) {
        return Err(failed("there is no daemon"));
    }
    // This names the daemon's own image even after an upgrade has replaced the file.
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0("hpcsite")
        .arg(ARGUMENT)
        .env_clear()
        .current_dir("/")
        .process_group(0);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .map_err(failed)?;
    let (group, order) = (
        Pid::from_raw(child.id().cast_signed()),
        (user.clone(), deed),
    );
    let (tell, told) = mpsc::channel();
    let talk = move || {
        let sent = child.stdin.take().map(|stdin| wire::send(stdin, &order));
        let reply = child
            .stdout
            .take()
            .map(|stdout| wire::receive::<Done<T>>(stdout, wire::MAX_REQUEST));
        let _ = tell.send(
            sent.transpose()
                .and(reply.unwrap_or(Err(wire::WireError::Closed))),
        );
        let _ = child.wait();
    };
    std::thread::Builder::new().spawn(talk).map_err(failed)?;
    match told.recv_timeout(PATIENCE) {
        Ok(reply) => reply.map_err(failed)?,
        Err(_) => {
            let _ = killpg(group, Signal::SIGKILL);
            Err(Refusal::new(
                RefusalKind::Unavailable,
                "a file system or Slurm did not answer in time",
                "see whether it took effect before you repeat it",
            ))
        }
    }
}

/// The deputy's whole life.
pub fn main() -> ExitCode {
    fn reply(result: Done<impl Serialize>) -> ExitCode {
        let mut out = io::stdout().lock();
        ExitCode::from(u8::from(
            wire::send(&mut out, &result).is_err() || out.flush().is_err(),
        ))
    }
    let Ok((user, deed)) = wire::receive::<(Person, Deed)>(io::stdin(), wire::MAX_REQUEST) else {
        return ExitCode::FAILURE;
    };
    let account = match become_user(&user) {
        Ok(account) => account,
        Err(errno) => return reply(Err::<(), _>(failed(errno))),
    };
    match deed {
        Deed::Read(path, offset) => reply(excerpt(path.as_path(), user.uid, offset)),
        Deed::Parse(job) => reply(batch(job, account)),
        Deed::Run(program) => reply(execute(program, account)),
    }
}

/// For good.
pub fn become_user(user: &Person) -> nix::Result<Option<User>> {
    let (uid, gid) = (user.uid.into(), user.gid.into());
    let account = User::from_uid(uid)?;
    if unistd::geteuid() != uid {
        match account
            .as_ref()
            .and_then(|account| CString::new(account.name.as_str()).ok())
        {
            Some(name) => unistd::initgroups(&name, gid)?,
            None => unistd::setgroups(&[gid])?,
        }
        unistd::setgid(gid)?;
        unistd::setuid(uid)?;
    }
    Ok(account)
}

/// What a login would start with.
fn environment(account: Option<User>) -> Vec<(OsString, OsString)> {
    let mut variables = vec![("PATH", PATH.into()), ("LANG", "C.UTF-8".into())];
    if let Some(User {
        name, dir, shell, ..
    }) = account
    {
        variables.extend([
            ("USER", name.clone().into()),
            ("LOGNAME", name.into()),
            ("HOME", dir.into()),
            ("SHELL", shell.into()),
        ]);
    }
    variables
        .into_iter()
        .map(|(name, value)| (name.into(), value))
        .collect()
}

fn excerpt(path: &Path, owner: u32, offset: Option<u64>) -> Done<Excerpt> {
    let refusal = |kind, fault: &dyn std::fmt::Display| {
        Refusal::new(
            kind,
            format!("cannot show {}: {fault}", path.display()),
            "only a plain file that the job's owner owns is shown",
        )
    };
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Refusal::new(
            RefusalKind::Missing,
            format!("there is no file {}", path.display()),
            "the job may not have made it yet, or it has been moved",
        ),
        _ if path.is_symlink() => refusal(RefusalKind::Denied, &"it is a link"),
        _ => refusal(RefusalKind::Denied, &error),
    };
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let file = File::options()
        .read(true)
        .custom_flags(flags.bits())
        .open(path)
        .map_err(unreadable)?;
    // Checking what was opened also catches hard links, and links among the folders above it.
    let facts = file.metadata().map_err(unreadable)?;
    if !facts.is_file() || facts.uid() != owner {
        return Err(refusal(
            RefusalKind::Denied,
            &"it is someone else's, or is not a plain file",
        ));
    }
    let size = facts.len();
    let mut offset = offset.map_or(size.saturating_sub(EXCERPT), |offset| offset.min(size));
    let mut bytes = vec![0; EXCERPT.min(size - offset) as usize];
    let length = file.read_at(&mut bytes, offset).map_err(unreadable)?;
    bytes.truncate(length);
    // An excerpt neither begins nor ends inside a character.
    let torn = bytes
        .iter()
        .take(3)
        .take_while(|&&byte| offset > 0 && byte & 0xc0 == 0x80)
        .count();
    bytes.drain(..torn);
    offset += torn as u64;
    let tail = bytes
        .utf8_chunks()
        .last()
        .map_or(&[][..], |chunk| chunk.invalid());
    let unfinished = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    bytes.truncate(bytes.len() - if unfinished { tail.len() } else { 0 });
    Ok(Excerpt {
        bytes: bytes.into(),
        offset,
        size,
    })
}

fn batch(job: SubmitScript, account: Option<User>) -> Done<(Submission, Vec<String>)> {
    let invalid = |OptionError { origin, fault }| {
        Refusal::new(
            RefusalKind::Invalid,
            format!("{origin}{}", fault.cause),
            fault.remedy,
        )
    };
    let home = account
        .as_ref()
        .map_or(Path::new("/"), |account| &account.dir);
    let typed = job.folder.unwrap_or_default();
    let directory: PathBuf = home
        .join(
            typed
                .strip_prefix('~')
                .map_or(&*typed, |rest| rest.trim_start_matches('/')),
        )
        .components()
        .collect();
    std::env::set_current_dir(&directory).map_err(|error| {
        Refusal::new(
            RefusalKind::Invalid,
            format!("cannot work in {}: {error}", directory.display()),
            "name a folder of your own",
        )
    })?;
    let options = Options::new(&SBATCH, &job.options, |_| None).map_err(invalid)?;
    let submitter = Submitter {
        directory,
        environment: environment(account),
        command_line: format!("sbatch {}", job.options.join(" ")),
        ..Submitter::current().map_err(invalid)?
    };
    if let Some(word) = options.operands.first() {
        return Err(Refusal::new(
            RefusalKind::Invalid,
            format!("{word:?} is not an option"),
            "write each like --time=10, and give the script apart",
        ));
    }
    if options.has("wrap") || job.options.iter().any(|word| word.contains('\0')) {
        return Err(Refusal::new(
            RefusalKind::Invalid,
            "an option is --wrap, or has a NUL in it",
            "take it out; commands go into the script",
        ));
    }
    // A browser ends every line with CRLF, which is no fault of the writer's.
    let script = job.script.replace("\r\n", "\n");
    let batch = Batch::read(options, &submitter, script.as_bytes()).map_err(invalid)?;
    match ["wait", "help", "usage", "version"]
        .into_iter()
        .find(|name| batch.options.has(name))
    {
        Some(name) => Err(Refusal::new(
            RefusalKind::Invalid,
            format!("--{name} needs a terminal"),
            "leave it out",
        )),
        None => Ok((batch.submission, batch.warnings)),
    }
}

fn execute(program: Program, account: Option<User>) -> Done<Printed> {
    let folder = program.path.parent().unwrap_or(Path::new("/usr/bin"));
    let mut command = Command::new(&program.path);
    command
        .args(program.args)
        .current_dir(program.folder)
        .envs(environment(account));
    command
        .env("PATH", format!("{PATH}:{}", folder.display()))
        .envs(program.conf.map(|conf| ("SLURM_CONF", conf)));
    // A job inherits these, so times are numbers only where nothing is submitted.
    if command.get_args().any(|word| word == "--test-only") {
        command.env("SLURM_TIME_FORMAT", "%s");
    }
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    // If it has given up already, it has said why.
    let _ = child
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(&program.stdin.0));
    let output = child.wait_with_output().map_err(failed)?;
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match output.status.success() {
        true => Ok(Printed { out, errors }),
        false => Err(Refusal::new(
            RefusalKind::Invalid,
            format!("Slurm refused: {}", errors.trim()),
            "",
        )),
    }
}
