//! Submitting from a form. Nothing is queued until its price has been shown.

use askama::Template;
use protocol::words::counted;
use protocol::{Digest, GetProjects, Launched, Me, ProjectView, Stage, SubmitScript};
use site::{Seconds, Time};

use super::field::Field;
use super::shown::{Sentence, Shown};
use crate::reply::{Outcome, Problem};
use crate::visit::Visit;

/// The fields that are sbatch's options, under the options' names.
const OPTIONS: [&str; 10] = [
    "account",
    "partition",
    "time",
    "nodes",
    "ntasks",
    "cpus-per-task",
    "gpus",
    "mem",
    "array",
    "job-name",
];

#[derive(Template)]
#[template(path = "submit.html")]
struct Submit<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    projects: Vec<ProjectView>,
    starters: Vec<site::Template>,
    script: String,
    priced: Option<Launched>,
}

impl Submit<'_> {
    fn project_field(&self) -> Field {
        let field = self.v.field("account", "Project").or(self
            .me
            .default_project
            .as_ref()
            .map_or("", |name| name.as_str()));
        self.projects.iter().fold(
            field,
            |field, ProjectView { name, balance, .. }| match balance.unlimited {
                true => field.choice(name, name),
                false => field.choice(
                    name,
                    format_args!("{name}: {} SU left", balance.remaining_su.shown()),
                ),
            },
        )
    }

    fn partition_field(&self) -> Field {
        let field = self
            .v
            .field("partition", "Partition")
            .choice("", "As the script says");
        let open = self.v.site.partitions.iter().filter(|one| {
            one.projects.is_empty()
                || one
                    .projects
                    .iter()
                    .any(|name| self.me.projects.contains(name))
        });
        open.fold(field, |field, one| {
            field.choice(&one.name, format_args!("{}: {}", one.name, one.rate))
        })
    }
}

pub fn wait(launched: &Launched) -> String {
    match launched.start.map(|start| start.since(Time::now())) {
        None => "Unknown".to_owned(),
        Some(wait) if wait > Seconds::MINUTE => format!(
            "{}{}",
            wait.shown(),
            if launched.jobs_waiting > 0 {
                " or more"
            } else {
                ""
            }
        ),
        Some(_) if launched.jobs_waiting > 0 => "Perhaps none".to_owned(),
        Some(_) => "None".to_owned(),
    }
}

pub fn line(launched: &Launched) -> String {
    match (launched.start, launched.jobs_waiting) {
        (None, _) => "nodes that it needs are out of service".to_owned(),
        (_, 0) => "no other job waits there".to_owned(),
        (_, waiting) => format!("{} there may go first", counted(waiting, "waiting job")),
    }
}

/// Of all that was typed, so that a form that is edited after pricing is priced again.
fn fingerprint(v: &Visit) -> String {
    Digest::of(&[v.form.encode(&["csrf", "confirm", "once"]).as_bytes()]).to_string()
}

fn show(v: &Visit, priced: Option<Launched>) -> Outcome {
    let (me, starters) = (v.me()?, super::starters::all(&v.site));
    let mut projects = v.call(GetProjects {
        name: None,
        member: Some(me.user.clone()),
    })?;
    projects.retain(|project| project.stage == Stage::Active);
    let wanted = v.query.given("template").unwrap_or("hello");
    let script = starters
        .iter()
        .find(|starter| starter.name == wanted)
        .map(|starter| starter.script.clone());
    let script = script
        .ok_or_else(|| Problem::missing("there is no such template", "the guide lists them"))?;
    v.page(
        "Submit a job",
        &Submit {
            v,
            me,
            projects,
            starters,
            script,
            priced,
        },
    )
}

pub fn page(v: &Visit) -> Outcome {
    show(v, None)
}

pub fn send(v: &Visit) -> Outcome {
    let mut options = shlex::split(v.form.text("options")).ok_or_else(|| {
        Problem::invalid("a quote in the other options is not closed", "close it")
    })?;
    options.extend(
        OPTIONS
            .iter()
            .filter_map(|name| Some(format!("--{name}={}", v.form.given(name)?))),
    );
    let test_only = v.form.text("confirm") != fingerprint(v);
    let script = format!("{}\n", v.form.text("script"));
    let launched = v.call(SubmitScript {
        script,
        options,
        folder: v.form.given("folder").map(str::to_owned),
        test_only,
    })?;
    match launched.job {
        Some(_) => to_job(v, launched),
        None => show(v, Some(launched)),
    }
}

pub fn to_job(v: &Visit, launched: Launched) -> Outcome {
    match launched.job {
        Some(job) => v.done(&format!("/jobs/{job}"), &format!("Submitted job {job}.")),
        None => Err(Problem::invalid(
            "nothing was submitted",
            "take --test-only out of its options",
        )),
    }
}
