//! `software plan` and `apply`, and what apply's jobs run.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use protocol::words::counted;
use sched::JobId;
use serde::Serialize;
use site::text::shell_word;
use site::{Origin, ProjectName, Site};
use software::{Order, Plan, Step, gist, setup};

use super::Stack;
use crate::commands::Global;
use crate::commands::jobs::{self, Pause, Queued};
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Submit the builds and leave. Each publishes its own module
    #[arg(long)]
    no_wait: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Published,
    Queued,
    Failed,
    /// Something that it needs has failed.
    Skipped,
}

/// What has come of one step.
#[derive(Serialize)]
struct Progress {
    module: String,
    state: State,
    job: Option<JobId>,
    log: Option<PathBuf>,
    /// Why it failed: on the spot, or else by its log.
    cause: Option<String>,
    lines: Vec<gist::Line>,
}

fn tell_of_the_rest(plan: &Plan) -> ExitCode {
    for module in &plan.undeclared {
        output::note(format_args!(
            "{module} is no longer declared. It stays until `hpcsite software remove`."
        ));
    }
    for fault in &plan.faults {
        Failure::from(fault.clone()).report("");
    }
    ExitCode::from(u8::from(!plan.faults.is_empty()))
}

pub fn plan(global: &Global) -> Outcome {
    let Stack { site, tree, .. } = Stack::find()?;
    let plan = Plan::make(&site, &tree)?;
    output::report(global.json, &plan, write_plan)?;
    Ok(tell_of_the_rest(&plan))
}

fn write_plan(out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
    for change in &plan.files {
        let verb = if change.text.is_some() {
            "write"
        } else {
            "remove"
        };
        writeln!(out, "{verb:<9}{}", change.path.display())?;
    }
    for step in &plan.steps {
        let earlier = step.needs.iter().chain(&step.follows);
        let earlier = Vec::from_iter(earlier.map(|&at| plan.steps[at].label()));
        let lists =
            [("with", &step.builds), ("after", &earlier)].map(|(word, list)| match list.len() {
                0 => String::new(),
                1..=3 => format!(", {word} {}", list.join(" and ")),
                count => format!(", {word} {count} other modules"),
            });
        writeln!(
            out,
            "{:<9}{}{}",
            step.action,
            step.label(),
            String::from_iter(lists)
        )?;
    }
    let [missing, there] =
        [plan.steps.len(), plan.published].map(|count| counted(count as u64, "module"));
    writeln!(out, "{missing} to publish, and {there} there already.")
}

pub fn build() -> Outcome {
    let order: Order = serde_json::from_reader(io::stdin()).map_err(|error| {
        Failure::new(
            format!("that is no order: {error}"),
            "use `hpcsite software apply`",
        )
        .usage()
    })?;
    order.carry_out()?;
    output::print(|out| writeln!(out, "Published {}.", order.declared.module))
}

/// The project that pays, once it is sure that the plan's jobs can run.
fn payer<'a>(site: &'a Site, plan: &Plan) -> Outcome<Option<&'a ProjectName>> {
    let software = &site.software;
    let builds = |step: &Step| matches!(step.order.declared.origin, Origin::Easyconfig(_));
    let allows_root = (software.easybuild.iter())
        .any(|word| word.starts_with("--allow-use-as-root"))
        || std::env::var_os("EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES").is_some();
    if nix::unistd::geteuid().is_root() && !allows_root && plan.steps.iter().any(builds) {
        return Err(Failure::new(
            "EasyBuild does not build as root",
            "run this as the account that owns the software's root, or add --allow-use-as-root-and-accept-consequences to easybuild under [software]",
        ));
    }
    match (plan.steps.iter().any(|step| step.is_job), &software.project) {
        (false, _) => Ok(None),
        (true, Some(project)) => Ok(Some(project)),
        (true, None) => Err(Failure::new(
            "builds are jobs, and no project pays for them",
            "add project = \"NAME\" under [software]",
        )),
    }
}

/// The options that put a job on a node of this type, where it is least likely to be displaced.
fn placement(site: &Site, node_type: &str, project: &ProjectName) -> Outcome<Vec<String>> {
    let is_one = |node: &site::NodeId| site.type_of(*node).name == node_type;
    let open = (site.partitions.iter())
        .filter(|one| one.projects.is_empty() || one.projects.contains(project));
    let suitable = open.filter(|partition| partition.nodes.iter().any(is_one));
    let best = suitable.min_by_key(|one| {
        (
            !one.preempted_by.is_empty(),
            std::cmp::Reverse(one.max_time),
        )
    });
    let partition = best.ok_or_else(|| {
        let cause = format!("no partition that {project} may use has {node_type} nodes");
        Failure::new(cause, "add it to one's projects")
    })?;
    // An adopted Slurm may not have the types as features.
    let constraint =
        (!partition.nodes.iter().all(is_one)).then(|| format!("--constraint={node_type}"));
    Ok([format!("--partition={}", partition.name)]
        .into_iter()
        .chain(constraint)
        .collect())
}

struct Applying<'a> {
    stack: &'a Stack,
    project: Option<&'a ProjectName>,
    /// The jobs of an earlier apply, which this one takes up.
    queued: Vec<Queued>,
    progress: Vec<Progress>,
}

impl Applying<'_> {
    fn start(&mut self, step: &Step) {
        let mut progress = Progress {
            module: step.label(),
            state: State::Skipped,
            job: None,
            log: None,
            cause: None,
            lines: Vec::new(),
        };
        let has_failed =
            |&at: &usize| matches!(self.progress[at].state, State::Failed | State::Skipped);
        if !step.needs.iter().any(has_failed) {
            match self.begin(step) {
                Ok(None) => progress.state = State::Published,
                Ok(job) => (progress.state, progress.job) = (State::Queued, job),
                Err(Failure { cause, remedy, .. }) => {
                    let cause = [cause, remedy].join("\n").trim_end().to_owned();
                    (progress.state, progress.cause) = (State::Failed, Some(cause));
                }
            }
        }
        progress.log = progress.job.map(|job| self.log(step, &job.to_string()));
        tell(&progress);
        self.progress.push(progress);
    }

    fn log(&self, step: &Step, job: &str) -> PathBuf {
        let name = step.label().replace(['/', ' '], "-");
        self.stack.tree.logs().join(format!("{name}.{job}.log"))
    }

    /// Returns its job, unless it is done already.
    fn begin(&self, step: &Step) -> Outcome<Option<JobId>> {
        let name = format!("build {}", step.label());
        if let Some(earlier) = self.queued.iter().find(|job| job.name == name) {
            return Ok(Some(earlier.id));
        }
        let (site, mut order) = (&self.stack.site, step.order.clone());
        order.fetch()?;
        let Some(project) = self.project.filter(|_| step.is_job) else {
            return Ok(order.carry_out().map(|()| None)?);
        };
        let mut options = site.software.build.clone();
        options.extend([
            format!("--account={project}"),
            format!("--job-name={name}"),
            format!("--output={}", self.log(step, "%j").display()),
            format!("--chdir={}", self.stack.tree.logs().display()),
            "--kill-on-invalid-dep=yes".to_owned(),
        ]);
        if let Some(node_type) = &step.node_type {
            options.extend(placement(site, node_type, project)?);
        }
        let waits = [("afterok", &step.needs), ("afterany", &step.follows)].into_iter();
        let waits = waits.flat_map(|(kind, steps)| {
            let jobs = steps.iter().filter_map(|&at| self.progress[at].job);
            jobs.map(move |job| format!("{kind}:{job}"))
        });
        let waits = Vec::from_iter(waits).join(",");
        options.extend((!waits.is_empty()).then(|| format!("--dependency={waits}")));
        let script = format!(
            "#!/bin/sh\nexec {} software build <<'ORDER'\n{}\nORDER\n",
            shell_word(&std::env::current_exe()?.to_string_lossy()),
            serde_json::to_string(&order).map_err(Failure::plain)?
        );
        jobs::submit(options.into_iter().map(OsString::from).collect(), &script).map(Some)
    }

    /// The tree says what has been published, whatever became of the job.
    fn wait(&mut self, plan: &Plan, project: &ProjectName) -> Outcome<()> {
        let mut pause = Pause::new();
        while self.progress.iter().any(|one| one.state == State::Queued) {
            pause.take();
            let queued = jobs::queued(&format!("--account={project}")).map_err(|failure| {
                Failure::new(
                    failure.cause,
                    "the builds go on; apply again to wait for them",
                )
            })?;
            for (at, step) in plan.steps.iter().enumerate() {
                let is_live = |one: &Progress| queued.iter().any(|job| Some(job.id) == one.job);
                let states = Vec::from_iter(step.needs.iter().map(|&at| self.progress[at].state));
                let progress = &mut self.progress[at];
                if progress.state != State::Queued || is_live(progress) {
                    continue;
                }
                progress.state = match step.order.is_published() {
                    true => State::Published,
                    false if states.iter().any(|&state| state != State::Published) => {
                        State::Skipped
                    }
                    false => State::Failed,
                };
                let log = progress
                    .log
                    .as_ref()
                    .filter(|_| progress.state == State::Failed);
                let log = log.and_then(|log| File::open(log).ok());
                progress.lines = log.map_or(Vec::new(), |log| gist::of(BufReader::new(log)));
                tell(progress);
            }
        }
        Ok(())
    }
}

fn tell(progress: &Progress) {
    let Progress { module, job, .. } = progress;
    let job = job.map(|job| job.to_string()).unwrap_or_default();
    output::note(match (progress.state, &progress.cause, &progress.log) {
        (State::Published, ..) => format!("Published {module}."),
        (State::Queued, ..) => format!("Job {job} makes {module}."),
        (State::Skipped, ..) => format!("Skipped {module}: something that it needs has failed."),
        (State::Failed, Some(cause), _) => format!("FAILED {module}: {}", output::paragraph(cause)),
        (State::Failed, None, log) => {
            let lines =
                (progress.lines.iter()).map(|line| format!("\n{:>7}: {}", line.number, line.text));
            let log = log.clone().unwrap_or_default();
            format!(
                "FAILED {module}; `hpcsite job why {job}` says how it ended. In {}:{}",
                log.display(),
                String::from_iter(lines)
            )
        }
    });
}

pub fn apply(global: &Global, Args { no_wait }: Args) -> Outcome {
    let stack = Stack::find()?;
    let plan = Plan::make(&stack.site, &stack.tree)?;
    let project = payer(&stack.site, &plan)?;
    let queued = project.map(|project| jobs::queued(&format!("--account={project}")));
    let mut applying = Applying {
        stack: &stack,
        project,
        queued: queued.transpose()?.unwrap_or_default(),
        progress: Vec::new(),
    };
    setup::apply(&stack.tree, &plan.files)?;
    plan.steps.iter().for_each(|step| applying.start(step));
    if let Some(project) = project.filter(|_| !no_wait) {
        applying.wait(&plan, project)?;
    }
    let status = tell_of_the_rest(&plan);
    stack.hint_at_init();
    let count = |state| {
        applying
            .progress
            .iter()
            .filter(|one| one.state == state)
            .count()
    };
    let [published, queued, failed, skipped] = [
        State::Published,
        State::Queued,
        State::Failed,
        State::Skipped,
    ]
    .map(count);
    output::report(global.json, &applying.progress, |out, _| {
        let counts = [
            (queued, "queued"),
            (failed, "failed"),
            (skipped, "skipped"),
            (plan.published, "there already"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let rest = String::from_iter(counts.map(|(count, what)| format!(", {count} {what}")));
        writeln!(out, "{published} published{rest}.")
    })?;
    Ok(if failed + skipped > 0 {
        ExitCode::FAILURE
    } else {
        status
    })
}
