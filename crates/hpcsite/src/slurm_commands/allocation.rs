//! What `srun` and `salloc` share: getting an allocation, and running a step in it.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use engine::{StopCause, StoppedBy, step};
use protocol::{Action, Await, Control, JobView, State, Submission, Until};
use sched::JobRef;
use slurm::options::Options;
use slurm::{Export, Submitter, syntax};

use super::common;
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

/// A job that starts within this long is not worth announcing as queued.
const PROMPTLY: Duration = Duration::from_millis(300);

/// Progress lines in one command's name, unless `--quiet` was given.
#[derive(Clone, Copy)]
pub struct Voice<'a>(pub &'a Options);

impl Voice<'_> {
    pub fn say(self, line: impl Display) {
        if !self.0.has("quiet") {
            output::note(format_args!("{}: {line}", self.0.command().name));
        }
    }

    pub fn detail(self, line: impl Display) {
        if self.0.has("verbose") {
            self.say(line);
        }
    }

    pub fn warn(self, warnings: impl IntoIterator<Item = String>) {
        if !self.0.has("quiet") {
            common::warn(self.0, warnings);
        }
    }
}

/// A running job, as far as a step needs to know it.
pub struct Target {
    pub job: u64,
    pub socket: PathBuf,
}

impl Target {
    pub fn of(view: &JobView) -> Option<Target> {
        let run = view.run.as_ref().filter(|_| view.state == State::Running)?;
        Some(Target {
            job: view.job.id.0,
            socket: run.step_socket.as_ref()?.as_path().into(),
        })
    }

    /// Gives the status that the command should exit with.
    pub fn run(&self, request: &step::Request, options: &step::Options) -> Outcome<u8> {
        match step::run(&self.socket, self.job, request, options) {
            Ok(end) => Ok(end.ending.exit_code() as u8),
            Err(error @ (step::Error::Refused(_) | step::Error::Busy)) => Err(Failure::plain(
                format!("Unable to create step for job {}: {error}", self.job),
            )),
            Err(error) => Err(Failure::plain(format!("job {}: {error}", self.job))),
        }
    }
}

/// A job that lasts as long as this process holds it.
pub struct Allocation<'a> {
    pub target: Target,
    job: JobRef,
    owner: step::Allocation,
    client: Client,
    voice: Voice<'a>,
}

impl<'a> Allocation<'a> {
    /// Submits and waits. If this process dies meanwhile, the centre cancels the job.
    pub fn obtain(options: &'a Options, submission: Submission) -> Outcome<Allocation<'a>> {
        let voice = Voice(options);
        let patience = patience(options)?;
        let mut client = Client::connect()?;
        let submitted = client
            .call(submission)
            .map_err(|failure| common::in_slurms_words("Unable to allocate resources", failure))?;
        voice.warn(submitted.warnings);
        let job = JobRef {
            id: submitted.id,
            task: None,
        };
        let view = await_start(&mut client, job, patience, voice)?;
        let target = Target::of(&view).ok_or_else(|| {
            let cause = format!("Job allocation {job} has been revoked");
            Failure::new(cause, format!("`hpcsite job why {job}` says why"))
        })?;
        let owner = step::Allocation::attach(&target.socket, target.job)
            .map_err(|error| Failure::plain(format!("cannot use job allocation {job}: {error}")))?;
        let nodes = view
            .run
            .iter()
            .flat_map(|run| &run.shares)
            .map(|share| &share.node);
        voice.detail(format_args!(
            "job {job} runs on {}",
            site::hostlist::fold(nodes)
        ));
        Ok(Allocation {
            target,
            job,
            owner,
            client,
            voice,
        })
    }

    pub fn detach(self) {
        self.owner.detach();
    }

    /// Ends the job as its command ended.
    pub fn release(mut self, ran: Outcome<u8>) -> Outcome {
        let job = self.job;
        let status = *ran.as_ref().unwrap_or(&1);
        if let Some(by) = self.owner.release(status.into()) {
            let cause = match by {
                StoppedBy::TimeLimit => "has exceeded its time limit",
                StoppedBy::Memory => "has exceeded its memory limit",
                StoppedBy::Request(StopCause::Preempted) => "was preempted",
                StoppedBy::Request(StopCause::NodeDown) => "has lost a node",
                StoppedBy::Request(_) => "was cancelled",
            };
            (self.voice).say(format_args!(
                "Job {job} {cause} and its allocation has been revoked."
            ));
            return ran.map(|status| status.max(1).into());
        }
        // So that the next command finds the job settled. A centre that is down settles it later.
        let until = Until::Ended;
        let _ = self.client.call(Await { job, until });
        ran.map(ExitCode::from)
    }
}

fn await_start(
    client: &mut Client,
    job: JobRef,
    patience: Option<Duration>,
    voice: Voice<'_>,
) -> Outcome<JobView> {
    thread::scope(|scope| {
        // Nothing is ever sent: the end of the wait drops the sender.
        let (waiting, waited) = mpsc::channel::<()>();
        let timer = scope.spawn(move || {
            let slow = waited.recv_timeout(patience.unwrap_or(PROMPTLY));
            let slow = slow == Err(RecvTimeoutError::Timeout);
            if slow && patience.is_some() {
                cancel(job)?;
                return Err(Failure::new(
                    "Unable to allocate resources: Requested nodes are busy",
                    "leave out --immediate to wait for them",
                ));
            }
            if slow {
                voice.say(format_args!("job {job} queued and waiting for resources"));
            }
            Ok(slow)
        });
        let view = client.wait(job, Until::Started);
        drop(waiting);
        let announced = timer.join().unwrap_or(Ok(false))?;
        if announced && view.as_ref().is_ok_and(|view| view.state == State::Running) {
            voice.say(format_args!("job {job} has been allocated resources"));
        }
        view
    })
}

fn cancel(job: JobRef) -> Outcome<()> {
    let control = Control {
        jobs: vec![job.into()],
        action: Action::Cancel,
    };
    Client::connect()?.call(control).map(drop)
}

/// `--immediate`, which is one second if it has no value.
pub fn patience(options: &Options) -> Outcome<Option<Duration>> {
    let seconds = options.parse("immediate", syntax::number)?.unwrap_or(1);
    let patience = Duration::from_secs(seconds.max(1).into());
    Ok(options.has("immediate").then_some(patience))
}

/// A step that runs `command` in the submitter's surroundings, with its shape left to the job.
pub fn step_request(
    options: &Options,
    submitter: &Submitter,
    command: &[OsString],
) -> Outcome<step::Request> {
    let export: Export = options.parse("export", str::parse)?.unwrap_or_default();
    let mut environment = export.apply(&submitter.environment);
    if options.has("x11") {
        let is_x11 = |name: &OsString| name == "DISPLAY" || name == "XAUTHORITY";
        environment.extend(
            submitter
                .environment
                .iter()
                .filter(|(name, _)| is_x11(name))
                .cloned(),
        );
        if !environment.contains_key(&OsString::from("DISPLAY")) {
            return Err(Failure::new(
                "No DISPLAY variable set, cannot setup x11 forwarding",
                "log in with `ssh -X`, or leave out --x11",
            ));
        }
    }
    let entries = (environment.into_iter()).map(|(name, value)| [name, value].join("=".as_ref()));
    let work_dir = submitter
        .directory
        .join(options.value("chdir").unwrap_or_default());
    Ok(step::Request {
        command: command.iter().cloned().map(Into::into).collect(),
        environment: entries.map(Into::into).collect(),
        work_dir: work_dir.components().collect::<PathBuf>().into(),
        umask: submitter.umask,
        ..step::Request::default()
    })
}
