//! From a command line, and perhaps a script, to a submission.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use nix::sys::stat::{Mode, umask};
use protocol::{Details, JobMail, Raw, Submission, Work};
use site::{ParseError, Time};

use crate::options::{OptionError, Options};
use crate::syntax::{self, Tense};
use crate::{Export, Script};

/// What a job inherits from the process that submits it.
#[derive(Clone, Debug, Default)]
pub struct Submitter {
    pub now: Time,
    pub host: String,
    pub directory: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    pub umask: u32,
    pub command_line: String,
}

impl Submitter {
    /// This process. Call it before starting threads: the umask can only be read by setting it.
    pub fn current() -> Result<Self, OptionError> {
        let directory = std::env::current_dir().map_err(|error| {
            ParseError::new(
                format!("cannot find the current directory: {error}"),
                "cd to another",
            )
        })?;
        let mask = umask(Mode::S_IRWXG | Mode::S_IRWXO);
        umask(mask);
        let words: Vec<_> = std::env::args_os().collect();
        Ok(Self {
            now: Time::now(),
            host: nix::unistd::gethostname()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            directory,
            environment: std::env::vars_os().collect(),
            umask: mask.bits(),
            command_line: words.join(OsStr::new(" ")).to_string_lossy().into_owned(),
        })
    }
}

/// A batch job, as `sbatch` understands its arguments.
#[derive(Clone, Debug)]
pub struct Batch {
    /// With the script's directives among them.
    pub options: Options,
    pub submission: Submission,
    pub warnings: Vec<String>,
}

impl Batch {
    /// Takes the script from `--wrap`, the first operand or else `stdin`.
    pub fn read(
        mut options: Options,
        submitter: &Submitter,
        stdin: impl Read,
    ) -> Result<Self, OptionError> {
        let (script, name) = script(&options, submitter, stdin)?;
        options.add_directives(&script.directives)?;
        if let Some(wrap) = options
            .get("wrap")
            .filter(|_| !script.directives.is_empty())
        {
            return Err(wrap.error(
                "--wrap is given inside a script",
                "write the command as a line",
            ));
        }
        let mut submission = submission(&options, submitter, &name)?;
        let path = |name| options.value(name).map(file_pattern);
        let details = &mut submission.details;
        (details.stdin, details.stdout, details.stderr) =
            (path("input"), path("output"), path("error"));
        details.append = options.parse("open-mode", syntax::appends)?;
        details.requeue = options
            .last_of(&["requeue", "no-requeue"])
            .map(|given| given.is("requeue"));
        if let Some(path) = options.operands.first() {
            details.command = submitter
                .directory
                .join(path)
                .components()
                .collect::<PathBuf>()
                .into();
        }
        submission.array = options.parse("array", syntax::array)?;
        submission.test_only = options.has("test-only");
        submission.dependencies.cancel_if_impossible = options
            .parse("kill-on-invalid-dep", syntax::yes_or_no)?
            .unwrap_or(false);
        submission.script = Raw(script.bytes);

        let mut warnings = script.warnings;
        if let Some(line) = script
            .foreign_directive
            .filter(|_| !options.has("ignore-pbs"))
        {
            warnings.push(format!(
                "line {line} is not read: rewrite #PBS and #BSUB as #SBATCH"
            ));
        }
        warnings.extend(options.warnings());
        Ok(Self {
            options,
            submission,
            warnings,
        })
    }
}

/// A job with no script, for `salloc`, or `srun` outside a job. The operands are its command.
pub fn allocation(options: &Options, submitter: &Submitter) -> Result<Submission, OptionError> {
    let program = options.operands.first();
    let name = program
        .filter(|_| options.command().name == "srun")
        .map(file_name);
    let mut submission = submission(options, submitter, name.as_deref().unwrap_or("interactive"))?;
    submission.details.work = Work::Allocation;
    submission.details.command = program.cloned().unwrap_or_default().into();
    Ok(submission)
}

/// The script, and the name that its job has by default.
fn script(
    options: &Options,
    submitter: &Submitter,
    stdin: impl Read,
) -> Result<(Script, String), OptionError> {
    let unreadable = |what: &str, error: io::Error| {
        let cause = format!(
            "Unable to open file {}: {error}",
            site::text::printable(what)
        );
        let remedy = "give the path of a script, or a command with --wrap";
        OptionError::in_script(ParseError::new(cause, remedy))
    };
    match (options.get("wrap"), options.operands.first()) {
        (Some(wrap), Some(_)) => Err(wrap.error(
            "Script arguments not permitted with --wrap option",
            "put the whole command in quotes",
        )),
        (Some(wrap), None) => Ok((Script::wrapping(wrap.text()), "wrap".into())),
        (None, Some(path)) => {
            let bytes = File::open(submitter.directory.join(path)).and_then(Script::slurp);
            let bytes = bytes.map_err(|error| unreadable(&path.to_string_lossy(), error))?;
            Ok((Script::parse(bytes)?, file_name(path)))
        }
        (None, None) => {
            let bytes = Script::slurp(stdin).map_err(|error| unreadable("/dev/stdin", error))?;
            Ok((Script::parse(bytes)?, "sbatch".into()))
        }
    }
}

fn file_name(path: &OsString) -> String {
    Path::new(path)
        .file_name()
        .unwrap_or(path)
        .to_string_lossy()
        .into_owned()
}

fn file_pattern(pattern: &str) -> Raw {
    if pattern.eq_ignore_ascii_case("none") {
        "/dev/null".into()
    } else {
        pattern.into()
    }
}

fn mail(options: &Options) -> Result<JobMail, OptionError> {
    let mut events = Vec::new();
    for given in options.all_of(&["mail-type"]) {
        given.parse(|list| syntax::add_mail_types(&mut events, list))?;
    }
    let to = options.parse("mail-user", syntax::mail_users)?;
    Ok(JobMail {
        events,
        to: to.unwrap_or_default(),
    })
}

/// What batch jobs and allocations have in common.
fn submission(
    options: &Options,
    submitter: &Submitter,
    default_name: &str,
) -> Result<Submission, OptionError> {
    let text = |name| {
        options
            .value(name)
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
    };
    let begin =
        |text: &str| syntax::moment(text, submitter.now, &TimeZone::system(), Tense::Future);
    let work_dir = submitter
        .directory
        .join(options.value("chdir").unwrap_or_default());
    let mut submission = Submission {
        name: text("job-name").unwrap_or_else(|| default_name.into()),
        project: text("account"),
        begin: options.parse("begin", begin)?,
        hold: options.has("hold"),
        dependencies: options
            .parse("dependency", syntax::dependencies)?
            .unwrap_or_default(),
        details: Details {
            ask: crate::ask(options)?,
            arguments: options
                .operands
                .iter()
                .skip(1)
                .cloned()
                .map(Raw::from)
                .collect(),
            submit_line: submitter.command_line.clone(),
            submit_host: submitter.host.clone(),
            submit_dir: submitter.directory.clone().into(),
            work_dir: work_dir.components().collect::<PathBuf>().into(),
            umask: submitter.umask,
            warning: options.parse("signal", syntax::warning)?,
            comment: text("comment").unwrap_or_default(),
            wckey: text("wckey").unwrap_or_default(),
            mail: mail(options)?,
            ..Details::default()
        },
        ..Submission::default()
    };
    let export: Export = options.parse("export", str::parse)?.unwrap_or_default();
    submission.set_environment(export.apply(&submitter.environment));
    Ok(submission)
}
