//! `run`: the main job. Starts a centre if need be, submits, streams, and prints the receipt.

mod real_slurm;
mod tail;

use std::io;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use centre::Home;
use nix::sys::signal::{SigSet, Signal};
use protocol::{
    Action, Control, Explanation, GetReceipt, Receipt, State, Submission, Submitted, Until, Why,
};
use sched::JobRef;
use slurm::{Batch, Submitter};

use self::tail::Tails;
use super::sbatch_args::{SbatchArgs, misuse};
use super::{Global, receipt, up};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output::{self, note};

/// A larger array's output is left in its files.
const MOST_TASKS_SHOWN: u32 = 100;
const POLL: Duration = Duration::from_millis(40);

pub fn main(mut global: Global, args: SbatchArgs) -> Outcome {
    let (options, typed) = args.parse(&mut global, true)?;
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
    let remote = Client::to(home.clone())
        .is_err()
        .then(|| Client::remote(home.clone()))
        .flatten();
    let (mut client, started) =
        remote.map_or_else(|| up::ensure(&global, &home), |client| Ok((client, false)))?;
    warnings.iter().for_each(output::warn);
    (crate::modules::warnings(&submission.script.0).iter()).for_each(output::warn);
    let tails = Tails::new(&submission.details, global.json);
    let real = crate::on_slurm::find();
    let outcome = match &real {
        Some(_) if submission.test_only => Err(Failure::new(
            "on Slurm, `run` does not take --test-only",
            "use `sbatch --test-only`, or `hpcsite wallet quote`",
        )
        .usage()),
        Some(slurm) => real_slurm::run(&global, slurm, &mut client, typed, &submission, tails),
        None => run_here(&global, &home, &mut client, submission, tails),
    };
    if started || (outcome.is_ok() && real.is_none()) {
        note(format_args!(
            "The centre stays up in {}; stop it with `{} down`.",
            home.path().display(),
            up::own_name()
        ));
    }
    outcome
}

fn run_here(
    global: &Global,
    home: &Home,
    client: &mut Client,
    submission: Submission,
    mut tails: Tails,
) -> Outcome {
    let (test_only, tasks) = (
        submission.test_only,
        submission.array.as_ref().map(|array| array.tasks.clone()),
    );
    let submitted = client.call(submission)?;
    submitted.warnings.iter().for_each(output::warn);
    if test_only {
        return super::quote::show(global, &submitted.quote);
    }
    let job = JobRef::from(submitted.id);
    let cancel = Control {
        jobs: vec![job.into()],
        action: Action::Cancel,
    };
    cancel_on_interrupt(job, || Client::connect()?.call(cancel).map(drop))?;
    announce(&submitted);
    match tasks {
        None => follow(home, job, &mut tails)?,
        Some(tasks) if tasks.len() <= MOST_TASKS_SHOWN => tasks.iter().try_for_each(|task| {
            follow(
                home,
                JobRef {
                    task: Some(task),
                    ..job
                },
                &mut tails,
            )
        })?,
        Some(_) => note("That is too many tasks to show here; each has its output file."),
    }
    let ended = client.wait(job, Until::Ended)?;
    let receipt = client.call(GetReceipt { job })?;
    show_receipt(global, client, job, &receipt).map(|()| ExitCode::from(ended.exit_status()))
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
fn cancel_on_interrupt(
    job: JobRef,
    cancel: impl FnOnce() -> Outcome<()> + Send + 'static,
) -> io::Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block()?;
    thread::spawn(move || {
        let _ = signals.wait();
        note(format_args!("Cancelling job {job}."));
        match cancel() {
            Ok(()) => drop(signals.wait()),
            Err(failure) => drop(failure.report("")),
        }
        std::process::exit(130);
    });
    Ok(())
}

fn tell_of_wait(job: JobRef, why: Outcome<Explanation>) {
    if let Ok(why) = why {
        note(format_args!(
            "{} `hpcsite job why {job}` says more, and Ctrl-C cancels it.",
            site::text::printable(&why.summary)
        ));
    }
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
        tell_of_wait(
            job,
            Client::connect().and_then(|mut client| client.call(Why { job })),
        );
        news.recv()
    });
    if let Some(run) = first.map_err(Failure::plain)??.run {
        tails.watch(
            &[run.stdout, run.stderr].map(|path| path.map(|path| path.as_path().to_owned())),
        );
    }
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

/// Prints the receipt and, unless the job completed, why it did not.
fn show_receipt(
    global: &Global,
    client: &mut Client,
    job: JobRef,
    receipt: &Receipt,
) -> Outcome<()> {
    output::report(global.json, receipt, |out, receipt| {
        writeln!(out)?;
        receipt::write(out, receipt)
    })?;
    if receipt.state != State::Completed {
        let why = super::job::explain(client, job)?;
        [why.summary]
            .iter()
            .chain(&why.advice)
            .for_each(|line| note(site::text::printable(line)));
    }
    Ok(())
}
