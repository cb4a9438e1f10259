//! `scontrol`: shows and changes jobs, nodes and reservations.

mod show;

use std::ffi::OsString;
use std::fs;
use std::process::ExitCode;

use protocol::{Action, Control, GetScript, GetStatus, Reload, Unreserve};
use slurm::options::{Options, SCONTROL};
use slurm::settings::{self, Settings, keyword};
use slurm::syntax::{self, JobSelector};

use super::common;
use crate::failure::{Failure, Outcome};
use crate::output;

#[rustfmt::skip]
const VERBS: &[&str] = &[
    "show", "hold", "uhold", "release", "requeue", "requeuehold", "update", "create", "delete",
    "write", "ping", "reconfigure", "version", "help",
];

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SCONTROL, args, dispatch)
}

fn dispatch(options: &Options) -> Outcome {
    let words = common::operands(options);
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let Some((verb, rest)) = words.split_first() else {
        return Err(Failure::new(
            "no command is given",
            "`scontrol --help` lists them",
        ));
    };
    let act = |action| control(options, common::selectors(rest.iter().copied())?, action);
    match (keyword(verb, VERBS)?, rest) {
        ("show", _) => show::show(options, rest),
        ("hold", _) => act(Action::Hold { as_user: false }),
        ("uhold", _) => act(Action::Hold { as_user: true }),
        ("release", _) => act(Action::Release),
        ("requeue", _) => act(Action::Requeue { hold: false }),
        ("requeuehold", _) => act(Action::Requeue { hold: true }),
        ("update", _) => update(options, rest),
        ("create", _) => create(options, rest),
        ("delete", _) => delete(options, rest),
        ("write", [what, job, file @ ..]) if file.len() < 2 => {
            keyword(what, &["batch_script"])?;
            write_script(options, job, file.first().copied())
        }
        ("ping", []) => ping(options),
        ("reconfigure", []) => {
            common::connect(options)?.call(Reload { site_file: None })?;
            Ok(ExitCode::SUCCESS)
        }
        ("version", []) => output::print(|out| writeln!(out, "{}", slurm::version())),
        ("help", []) => output::print(|out| out.write_all(SCONTROL.help().as_bytes())),
        (verb, _) => Err(Failure::new(
            format!("wrong number of arguments for {verb}"),
            "`scontrol --help` shows what it takes",
        )),
    }
}

fn control(options: &Options, jobs: Vec<JobSelector>, action: Action) -> Outcome {
    if jobs.is_empty() || jobs.iter().any(|job| job.step.is_some()) {
        return Err(Failure::new(
            "this acts on whole jobs",
            "give their ids, such as 12 or 12_3",
        ));
    }
    let selections = jobs.iter().map(|job| job.selection.clone()).collect();
    let results = common::connect(options)?.call(Control {
        jobs: selections,
        action,
    })?;
    let mut status = ExitCode::SUCCESS;
    for (job, result) in jobs.iter().zip(results) {
        if let Err(refusal) = result {
            status =
                common::in_slurms_words(&format!("job {job}"), refusal.into()).report("scontrol: ");
        }
    }
    Ok(status)
}

fn update(options: &Options, words: &[&str]) -> Outcome {
    let (words, entity) = with_entity(words, &["JobId", "NodeName"])?;
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    if entity == "JobId" {
        let (jobs, update) = settings::job_update(&words)?;
        return control(options, jobs, Action::Update(update.into()));
    }
    let change = settings::node_update(&words)?;
    common::connect(options)?.call(change)?;
    Ok(ExitCode::SUCCESS)
}

/// Finds which of `entities` the words are about. `job 12` is another way to write `JobId=12`.
fn with_entity(words: &[&str], entities: &[&'static str]) -> Outcome<(Vec<String>, &'static str)> {
    let words: Vec<String> = match words {
        [key, name, rest @ ..] if !key.contains('=') && !name.contains('=') => {
            [format!("{key}={name}")]
                .into_iter()
                .chain(rest.iter().map(|&w| w.into()))
                .collect()
        }
        _ => words.iter().map(|&word| word.into()).collect(),
    };
    let key_of = |word: &String| keyword(word.split_once('=')?.0, entities).ok();
    let entity = words.iter().find_map(key_of).ok_or_else(|| {
        let remedy = format!(
            "give {}=...; partitions and hardware are changed in the site file",
            entities.join("=... or ")
        );
        Failure::new("No valid entity in the command", remedy)
    })?;
    Ok((words, entity))
}

fn create(options: &Options, words: &[&str]) -> Outcome {
    let settings = match words {
        [entity, rest @ ..] if !entity.contains('=') => {
            keyword(entity, &["reservation"]).map(|_| rest)?
        }
        _ => words,
    };
    let request = settings::reservation(settings)?;
    let reservation = common::connect(options)?.call(request)?;
    output::report(options.has("json"), &reservation, |out, reservation| {
        writeln!(out, "Reservation created: {}", reservation.name)
    })
}

fn delete(options: &Options, words: &[&str]) -> Outcome {
    let (words, key) = with_entity(words, &["ReservationName"])?;
    let settings = Settings::read(words.iter().map(String::as_str), &[key])?;
    let name = settings.get(key).unwrap_or_default().parse()?;
    common::connect(options)?.call(Unreserve { name })?;
    Ok(ExitCode::SUCCESS)
}

fn write_script(options: &Options, job: &str, file: Option<&str>) -> Outcome {
    let job = syntax::job(job)?;
    let script = common::connect(options)?.call(GetScript { job })?;
    if file == Some("-") {
        return common::print_script(&script);
    }
    let file = file.map_or(format!("slurm-{job}.sh"), str::to_owned);
    fs::write(&file, script.0).map_err(|error| {
        Failure::new(format!("cannot write {file}: {error}"), "give another file")
    })?;
    output::print(|out| writeln!(out, "batch script for job {job} written to {file}"))
}

fn ping(options: &Options) -> Outcome {
    let status = common::connect(options).and_then(|mut client| client.call(GetStatus));
    let state = if status.is_ok() { "UP" } else { "DOWN" };
    let host = nix::unistd::gethostname().unwrap_or_default();
    let host = host.to_string_lossy();
    let ping = serde_json::json!({ "hostname": host, "pinged": state });
    let printed = output::report(options.has("json"), &ping, |out, _| {
        writeln!(out, "Slurmctld(primary) at {host} is {state}")
    });
    status.and(printed)
}
