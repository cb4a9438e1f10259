//! `node exec --crash-stacks`: what a job leaves when one of its ranks crashes.
//!
//! The crashed rank is held, so its launcher knows nothing yet and the others are still where they
//! were. The first watcher to make the job's folder does the work, and any others wait for it.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use node::processes::{Launch, Member, Scope};
use node::stacks::{Style, watch};
use node::{Ids, Root, replace_file};
use slurm::live::{Access, Slurm};

use super::stacks::{Reach, Way, merge};
use crate::failure::{Failure, Outcome};
use crate::output;

/// The first argument with which a watcher is started.
pub const ARGUMENT: &str = "__watch";
const ORPHAN: &str = "orphan";
/// Ranks that run one code often crash together.
const GATHERING: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(900);
const MOST_CORES: usize = 10;
/// Written last, so it also says that all is done.
const RECORDS: &str = "stacks.records";

fn membership() -> Outcome<Member> {
    let member = Scope::default().member(&Root::host(), std::process::id());
    member.ok_or_else(|| Failure::plain("this is not part of a job"))
}

fn start(args: &[&str]) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0("hpcsite")
        .arg(ARGUMENT)
        .args(args)
        .stdin(Stdio::null());
    command
}

/// Gives this process a watcher, which is no child of its: a program may wait for all of those.
pub fn watch_this() -> Outcome<()> {
    membership()?;
    watch::consent();
    let mut parent = start(&[&std::process::id().to_string()])
        .stdout(Stdio::piped())
        .spawn()?;
    let ready = parent
        .stdout
        .take()
        .map(|mut said| said.read_exact(&mut [0]));
    parent.wait()?;
    ready
        .and_then(Result::ok)
        .ok_or_else(|| Failure::plain("this process cannot be traced"))
}

pub fn main(args: &[OsString]) -> ExitCode {
    let process = args
        .first()
        .and_then(|pid| pid.to_str())
        .unwrap_or_default();
    let outcome = match (process.parse(), args.len()) {
        (Ok(_), 1) => start(&[process, ORPHAN])
            .spawn()
            .map(drop)
            .map_err(Failure::from),
        (Ok(process), _) => keep_watch(process),
        (Err(_), _) => Err(Failure::plain("a watcher needs a process").usage()),
    };
    outcome.map_or_else(
        |failure| failure.report("hpcsite: "),
        |()| ExitCode::SUCCESS,
    )
}

fn keep_watch(process: u32) -> Outcome<()> {
    let ready = || drop(io::stdout().write_all(b"\n"));
    let Some(_held) = watch::watch(process, ready)? else {
        return Ok(());
    };
    let member = membership()?;
    let mut name = format!("crash-{}", member.job);
    if let Launch::Step(step) = member.launch {
        name += &format!(".{step}");
    }
    if member.attempt > 0 {
        name += &format!("-{}", member.attempt);
    }
    let folder = std::path::absolute(name)?;
    // A core file holds all that its program had in memory.
    match std::fs::DirBuilder::new().mode(0o700).create(&folder) {
        Ok(()) => {
            std::thread::sleep(GATHERING);
            let records = record(&member, &folder);
            let kept = records.as_deref().unwrap_or_default();
            replace_file(&folder.join(RECORDS), kept.as_bytes(), 0o600)?;
            records.map(drop)
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let began = Instant::now();
            while !folder.join(RECORDS).exists() && began.elapsed() < LONGEST_WAIT {
                std::thread::sleep(GATHERING);
            }
            Ok(())
        }
        Err(error) => Err(Failure::plain(format!(
            "a rank has crashed, and {} cannot be made: {error}",
            folder.display()
        ))),
    }
}

/// Writes the tree, its picture and the core files, and returns the records.
fn record(member: &Member, folder: &Path) -> Outcome<String> {
    let nodes = std::env::var("SLURM_JOB_NUM_NODES")
        .ok()
        .and_then(|nodes| nodes.parse().ok());
    let way = match nodes {
        _ if member.is_embedded => Way::Here(std::env::var_os("HPCSITE_HOME").map(PathBuf::from)),
        Some(nodes @ 2..) => Way::Slurm(Slurm::new(None, Access::ReadOnly), nodes),
        _ => Way::Here(None),
    };
    let reach = Reach {
        id: member.job,
        owner: None,
        way,
    };
    let mut records = reach.gather(&[])?;
    let tree = |records: &str| {
        merge(records, Style::default())
            .0
            .ok_or_else(|| Failure::plain("no rank was found"))
    };
    let write = |records: &str| -> Outcome<_> {
        let tree = tree(records)?;
        std::fs::write(folder.join("stacks.txt"), tree.to_string())?;
        std::fs::write(folder.join("stacks.svg"), tree.svg())?;
        Ok(tree)
    };
    // Core files can take long enough for the job's time to run out.
    let mut first = write(&records)?;
    first.classes.sort_by_key(|class| !class.odd);
    let ranks: Ids = first
        .classes
        .iter()
        .take(MOST_CORES)
        .filter_map(|class| class.ranks.first())
        .collect();
    let options = [
        format!("--ranks={ranks}"),
        format!("--launch={}", first.launch),
        "--cores".to_owned(),
    ];
    let options: Vec<OsString> = options
        .into_iter()
        .map(Into::into)
        .chain([folder.into()])
        .collect();
    records += &reach.gather(&options)?;
    let (tree, folder) = (write(&records)?, folder.display());
    output::note(format_args!(
        "hpcsite: job {} has crashed. {tree}\nThis, a picture and core files are in {folder}.",
        member.job
    ));
    Ok(records)
}
