//! `__stage`: what the engines run before and after a job's script.
//!
//! The embedded engine uses `in` and `out`. On Slurm, the TaskProlog uses `prolog` and the Epilog
//! `epilog`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use slurm::live::Slurm;
use storage::stage::{self, Directives, Ended, Manifest};

use crate::failure::{Failure, Outcome};
use crate::output;

const FOLDER: &str = "HPCSITE_STAGE";
/// On Slurm: the job's id and its manifest, if it has one, for its steps on other nodes.
const STAGED: &str = "HPCSITE_STAGED";
/// Slurm may cut a longer line of a TaskProlog's output.
const LONGEST_LINE: usize = 4000;
/// The only status at which the TaskProlog fails its task.
const REFUSED: u8 = 3;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn job() -> String {
    variable("SLURM_JOB_ID").unwrap_or_default()
}

fn named(path: &OsString) -> Option<&Path> {
    Some(Path::new(path)).filter(|_| !path.is_empty())
}

pub fn main(args: &[OsString]) -> ExitCode {
    super::walking::allow_deep_trees();
    let of_job =
        |prefix: &OsString| PathBuf::from(OsString::from_iter([prefix.clone(), job().into()]));
    let outcome = match args {
        [verb, private, shared, script, command @ ..] if verb == "in" => {
            stage_in(named(private), named(shared), script.as_ref(), command)
        }
        [verb, private] if verb == "out" => {
            let ended = stage::end(private.as_ref());
            lines_of(&ended)
                .iter()
                .for_each(|line| output::note(output::paragraph(line)));
            // What was not staged is no result, even if it could not be removed.
            Ok(ExitCode::from(u8::from(ended.kept.is_some())))
        }
        [verb, prefix, shared, spool] if verb == "prolog" => {
            let mut lines = Vec::new();
            let outcome = prolog(&of_job(prefix), named(shared), spool.as_ref(), &mut lines);
            if let Err(failure) = &outcome {
                let said = format!("error: {}\nhint: {}", failure.cause, failure.remedy);
                lines.extend(
                    output::paragraph(&said)
                        .lines()
                        .map(|line| format!("print hpcsite: {line}")),
                );
            }
            output::print(|out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))
                .map(|_| ExitCode::from(outcome.map_or(REFUSED, |()| 0)))
        }
        [verb, prefix] if verb == "epilog" => epilog(&of_job(prefix)),
        _ => Err(Failure::plain("only an engine runs this").usage()),
    };
    outcome.unwrap_or_else(|failure| failure.report("hpcsite: "))
}

/// `None` if the script stages nothing.
fn manifest(script: &[u8], private: &Path, shared: Option<&Path>) -> Outcome<Option<Manifest>> {
    let directives = Directives::parse(script, &variable)?;
    let stages = directives.is_shared || !directives.transfers.is_empty();
    Ok(stages
        .then(|| Manifest::new(job(), directives, private, shared))
        .transpose()?)
}

/// Becomes the script, so that signals for the batch shell reach it.
fn stage_in(
    private: Option<&Path>,
    shared: Option<&Path>,
    script: &Path,
    command: &[OsString],
) -> Outcome {
    let private = private.ok_or_else(|| {
        Failure::new(
            "this job has no private folder to stage in",
            "an administrator should check temporary in [storage]",
        )
    })?;
    let (program, args) = command
        .split_first()
        .ok_or_else(|| Failure::plain("there is no script"))?;
    let mut command = Command::new(program);
    if let Some(manifest) = manifest(&std::fs::read(script)?, private, shared)? {
        let amount = manifest.stage_in(private)?.unwrap_or_default();
        output::note(format_args!("hpcsite: staged in {amount}"));
        command.env(FOLDER, manifest.folder);
    }
    let cause = command.args(args).exec();
    Err(Failure::plain(format!(
        "cannot run the script's interpreter {}: {cause}",
        program.display()
    )))
}

fn lines_of(ended: &Ended) -> Vec<String> {
    let has_staged = ended
        .manifest
        .as_ref()
        .is_some_and(|it| !it.directives.transfers.is_empty());
    let missing = ended
        .missing
        .iter()
        .map(|path| format!("warning: there was no {} to stage out", path.display()));
    let faults = ended
        .faults
        .iter()
        .map(|fault| format!("error: {}", fault.cause));
    let host = nix::unistd::gethostname().unwrap_or_default();
    let last = match &ended.kept {
        Some(kept) => Some(format!(
            "the staged files are kept on {}, in {}",
            host.display(),
            kept.display()
        )),
        None => has_staged.then(|| format!("staged out {}", ended.amount)),
    };
    missing
        .chain(faults)
        .chain(last)
        .map(|line| format!("hpcsite: {line}"))
        .collect()
}

/// From slurmd's spool or, if that is not where the site file says, from the controller.
fn batch_script(spool: &Path) -> Outcome<Vec<u8>> {
    let (file, node) = (
        format!("job{:0>5}/slurm_script", job()),
        variable("SLURMD_NODENAME").unwrap_or_default(),
    );
    let spooled = [spool.join(&file), spool.join(node).join(&file)];
    if let Some(script) = spooled.iter().find_map(|path| std::fs::read(path).ok()) {
        return Ok(script);
    }
    let mut scontrol = Command::new(Slurm::program("scontrol")?);
    let said = scontrol
        .args(["write", "batch_script", &job(), "-"])
        .output()?;
    match said.status.success() && !said.stdout.is_empty() {
        true => Ok(said.stdout),
        false => Err(Failure::new(
            "the job's script cannot be read, to see what it stages",
            "an administrator should check spool in [slurm.folders]",
        )),
    }
}

/// For each task. It fails only a job that would otherwise run without its files.
fn prolog(
    private: &Path,
    shared: Option<&Path>,
    spool: &Path,
    lines: &mut Vec<String>,
) -> Outcome<()> {
    let made = stage::make_private(private);
    let inherited =
        variable(STAGED).and_then(|it| Some(it.strip_prefix(&format!("{}:", job()))?.to_owned()));
    if let Some(json) = inherited {
        let first = serde_json::from_str::<Manifest>(&json).ok();
        if let Some(first) = first.filter(|it| !it.directives.is_shared) {
            made?;
            Manifest {
                is_first: false,
                ..first
            }
            .stage_in(private)?;
        }
        return Ok(());
    }
    lines.push(format!("unset {FOLDER}"));
    lines.extend(
        made.is_ok()
            .then(|| format!("export TMPDIR={}", private.display())),
    );
    let script =
        match (variable("ENVIRONMENT").as_deref() == Some("BATCH")).then(|| batch_script(spool)) {
            // An allocation that was made from inside a batch job has no script.
            Some(Err(_)) if variable("SLURM_STEP_ID").is_some() => return Ok(()),
            Some(script) => script?,
            None => return Ok(()),
        };
    let manifest = manifest(&script, private, shared)?;
    let line = format!("export {STAGED}={}:{}", job(), serde_json::json!(manifest));
    if line.len() > LONGEST_LINE {
        return Err(Failure::new(
            "the script's #HPCSITE lines are too long for Slurm",
            "stage a folder, or use *",
        ));
    }
    lines.push(line);
    if let Some(manifest) = manifest {
        made?;
        let amount = manifest.stage_in(private)?.unwrap_or_default();
        lines.extend(
            manifest
                .directives
                .warnings
                .iter()
                .map(|it| format!("print hpcsite: warning: {it}")),
        );
        lines.extend([
            format!("print hpcsite: staged in {amount}"),
            format!("export {FOLDER}={}", manifest.folder.display()),
        ]);
    }
    Ok(())
}

/// Slurm runs it as root, and has closed the job's output by then.
fn epilog(private: &Path) -> Outcome {
    let id = |name| variable(name)?.parse().ok();
    let (uid, gid) = (id("SLURM_JOB_UID").zip(id("SLURM_JOB_GID")))
        .ok_or_else(|| Failure::plain("this is not Slurm's Epilog"))?;
    centre::daemon::deputy::become_user(&centre::daemon::person(uid, gid)?)
        .map_err(Failure::plain)?;
    if !std::fs::symlink_metadata(private)
        .is_ok_and(|it| it.is_dir() && std::os::unix::fs::MetadataExt::uid(&it) == uid)
    {
        return Ok(ExitCode::SUCCESS);
    }
    let ended = stage::end(private);
    if let Some(manifest) = ended
        .manifest
        .as_ref()
        .filter(|_| !ended.faults.is_empty() || !ended.missing.is_empty())
    {
        let mut options = std::fs::File::options();
        let mut file = options
            .append(true)
            .create(true)
            .open(manifest.work_dir.join(format!("slurm-{}.stage", job())))?;
        std::io::Write::write_all(&mut file, (lines_of(&ended).join("\n") + "\n").as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}
