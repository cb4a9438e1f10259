//! `run`: the main job. Starts a centre if need be, submits, streams, and prints the receipt.

mod tail;

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use centre::Home;
use nix::sys::signal::{SigSet, Signal};
use protocol::{Action, Control, GetReceipt, JobView, State, Submitted, Until, Why};
use sched::JobRef;
use slurm::{Batch, Submitter};

use self::tail::Tail;
use super::sbatch_args::{SbatchArgs, misuse};
use super::{Global, receipt, up};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output::{self, note};

/// A larger array's output is left in its files.
const MOST_TASKS_SHOWN: u32 = 100;
const POLL: Duration = Duration::from_millis(40);

pub fn main(mut global: Global, args: SbatchArgs) -> Outcome {
    let options = args.parse(&mut global, true)?;
    if let Some(text) = options.information() {
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    if options.operands.is_empty()
        && !options.has("wrap")
        && io::IsTerminal::is_terminal(&io::stdin())
    {
        return Err(Failure::new(
            "there is no script to run",
            "try `hpcsite run SCRIPT`, or `hpcsite run --wrap 'COMMAND'`",
        )
        .usage());
    }
    let Batch {
        mut submission,
        warnings,
        ..
    } = Batch::read(options, &Submitter::current()?, io::stdin()).map_err(misuse)?;
    submission.starter = !submission.test_only;

    let home = Home::find()?;
    let (mut client, started) = up::ensure(&global, &home)?;
    let tasks = submission.array.as_ref().map(|array| array.tasks.clone());
    let (test_only, mut tails) = (
        submission.test_only,
        Tails::new(&submission.details, global.json),
    );
    let outcome = client.call(submission).and_then(|submitted| {
        warnings
            .iter()
            .chain(&submitted.warnings)
            .for_each(|warning| note(format_args!("warning: {warning}")));
        if test_only {
            return super::quote::show(&global, &submitted.quote);
        }
        let job = JobRef::from(submitted.id);
        cancel_on_interrupt(&home, job)?;
        announce(&submitted);
        match tasks {
            None => follow(&home, job, &mut tails)?,
            Some(tasks) if tasks.len() <= MOST_TASKS_SHOWN => {
                tasks.iter().try_for_each(|task| {
                    follow(
                        &home,
                        JobRef {
                            task: Some(task),
                            ..job
                        },
                        &mut tails,
                    )
                })?
            }
            Some(_) => note("That is too many tasks to show here; each has its output file."),
        }
        conclude(&global, &mut client, job)
    });
    if started || outcome.is_ok() {
        note(format_args!(
            "The centre stays up in {}; stop it with `{} down`.",
            home.path().display(),
            up::own_name()
        ));
    }
    outcome
}

fn announce(
    Submitted {
        id,
        project,
        quote,
        starter_grant,
        ..
    }: &Submitted,
) {
    if let Some(grant) = starter_grant {
        note(format_args!(
            "Made the project {project} for you, with {grant} SU."
        ));
    }
    note(format_args!(
        "Submitted job {id} to partition {}; it can cost {project} at most {} SU.",
        quote.partition, quote.su
    ));
}

/// The first Ctrl-C cancels the job, and the receipt follows. A second leaves at once.
fn cancel_on_interrupt(home: &Home, job: JobRef) -> io::Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block()?;
    let home = home.clone();
    thread::spawn(move || {
        let _ = signals.wait();
        note(format_args!("Cancelling job {job}."));
        let cancel = Control {
            jobs: vec![job.into()],
            action: Action::Cancel,
        };
        match Client::to(home).and_then(|mut client| client.call(cancel)) {
            Ok(_) => drop(signals.wait()),
            Err(failure) => drop(failure.report("")),
        }
        std::process::exit(130);
    });
    Ok(())
}

/// Streams one job or task from its start to its end, through any requeues.
fn follow(home: &Home, job: JobRef, tails: &mut Tails) -> Outcome<()> {
    let (sender, news) = mpsc::channel();
    let waiter = home.clone();
    thread::spawn(move || {
        let mut client = Client::eventually(waiter);
        for until in [Until::Started, Until::Ended] {
            let _ = sender.send(
                client
                    .as_mut()
                    .map_err(|failure| Failure::plain(&failure.cause))
                    .and_then(|client| client.wait(job, until)),
            );
        }
    });
    let first = news.recv_timeout(Duration::from_secs(1)).or_else(|_| {
        if let Ok(why) = Client::to(home.clone()).and_then(|mut client| client.call(Why { job })) {
            note(format_args!(
                "{} `hpcsite job why {job}` says more, and Ctrl-C cancels it.",
                site::text::printable(&why.summary)
            ));
        }
        news.recv()
    });
    tails.watch(&first.map_err(Failure::plain)??);
    loop {
        let last = news.recv_timeout(POLL);
        tails.copy()?;
        match last {
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Err(failure)) => return Err(failure),
            Ok(Ok(_)) | Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

fn conclude(global: &Global, client: &mut Client, job: JobRef) -> Outcome {
    let ended = client.wait(job, Until::Ended)?;
    let receipt = client.call(GetReceipt { job })?;
    output::report(global.json, &receipt, |out, receipt| {
        writeln!(out)?;
        receipt::write(out, receipt)
    })?;
    if ended.state != State::Completed {
        let why = client.call(Why { job })?;
        [why.summary]
            .iter()
            .chain(&why.advice)
            .for_each(|line| note(site::text::printable(line)));
    }
    Ok(ExitCode::from(ended.exit_status()))
}

/// The output files being followed.
struct Tails {
    submitted: SystemTime,
    /// What files that will be appended to held before.
    skipped: Vec<(std::path::PathBuf, u64)>,
    /// With JSON on stdout, the job's output goes to stderr.
    all_to_stderr: bool,
    open: Vec<(Tail, bool)>,
}

impl Tails {
    fn new(details: &protocol::Details, all_to_stderr: bool) -> Tails {
        let appended = [&details.stdout, &details.stderr]
            .into_iter()
            .flatten()
            .filter(|_| details.append == Some(true));
        let paths = appended.map(|pattern| details.work_dir.as_path().join(pattern.as_path()));
        let skipped = paths
            .filter_map(|path| Some((path.clone(), path.metadata().ok()?.len())))
            .collect();
        Tails {
            submitted: SystemTime::now(),
            skipped,
            all_to_stderr,
            open: Vec::new(),
        }
    }

    fn watch(&mut self, view: &JobView) {
        let Some(run) = &view.run else { return };
        let files = [(&run.stdout, self.all_to_stderr), (&run.stderr, true)];
        self.open.retain(|(tail, _)| {
            files.iter().any(|(path, _)| {
                path.as_ref()
                    .is_some_and(|path| tail.path() == path.as_path())
            })
        });
        for (path, to_stderr) in files {
            if let Some(path) = path
                .as_ref()
                .map(|path| path.as_path())
                .filter(|path| self.open.iter().all(|(tail, _)| tail.path() != *path))
            {
                let skip = self
                    .skipped
                    .iter()
                    .find(|(skipped, _)| skipped == path)
                    .map_or(0, |&(_, length)| length);
                self.open
                    .push((Tail::new(path, skip, self.submitted), to_stderr));
            }
        }
    }

    fn copy(&mut self) -> io::Result<()> {
        self.open
            .iter_mut()
            .try_for_each(|(tail, to_stderr)| match to_stderr {
                true => tail.copy(&mut io::stderr()),
                false => tail
                    .copy(&mut io::stdout())
                    .and_then(|()| io::stdout().flush()),
            })
    }
}
