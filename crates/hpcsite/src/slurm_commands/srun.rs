//! `srun`: tasks, as a step of the enclosing job or of a new one.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use engine::step::{self, Gpus, Shape};
use protocol::{Filter, GetQueue};
use sched::{GpuAsk, JobRef};
use site::ParseError;
use slurm::options::{Options, Origin, SRUN};
use slurm::{Submitter, syntax};

use super::allocation::{Allocation, Target, Voice, patience, step_request};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

const MPI_TYPES: &str = "MPI plugin types are...\n\tnone\n\tpmi2\n";

/// Options that shape a job, and that a step of an existing one has no use for.
const JOB_ONLY: [&str; 16] = [
    "account",
    "partition",
    "constraint",
    "licenses",
    "reservation",
    "dependency",
    "begin",
    "hold",
    "nice",
    "signal",
    "comment",
    "wckey",
    "cpus-per-gpu",
    "mem",
    "mem-per-cpu",
    "mem-per-gpu",
];

pub fn main(args: Vec<OsString>) -> Outcome {
    let options = read_options(args)?;
    let mpi_types = (options.value("mpi") == Some("list")).then(|| MPI_TYPES.into());
    if let Some(text) = options.information().or(mpi_types) {
        return output::print(|out| out.write_all(text.as_bytes()));
    }
    if options.operands.is_empty() {
        return Err(Failure::new(
            "No command given to execute",
            "name one, as in `srun hostname` or `srun --pty bash`",
        ));
    }
    match existing_job(&options)? {
        Some(target) => in_job(&options, &target),
        None => in_new_job(&options),
    }
}

pub fn read_options(args: Vec<OsString>) -> Outcome<Options> {
    let in_job = env::var_os("SLURM_JOB_ID").is_some();
    let variable = |name: &str| {
        // There these describe the job. A step follows the job without having to ask for them.
        let facts = ["SLURM_JOB_NAME", "SLURM_GPUS", "SLURM_MEM_PER_"];
        let is_fact = in_job && facts.iter().any(|fact| name.starts_with(fact));
        let own = name
            .strip_prefix("SLURM_")
            .and_then(|rest| env::var(format!("SRUN_{rest}")).ok());
        own.or_else(|| env::var(name).ok().filter(|_| !is_fact))
    };
    Ok(Options::new(&SRUN, args, variable)?)
}

/// The job named by `--jobid`, or else the one that this process runs in.
fn existing_job(options: &Options) -> Outcome<Option<Target>> {
    if let Some(job) = options.parse("jobid", syntax::job)? {
        return look_up(job, "see `squeue` for your running jobs").map(Some);
    }
    let Ok(id) = env::var("SLURM_JOB_ID") else {
        return Ok(None);
    };
    let job = syntax::job(&id)?;
    // The supervisor is asked directly, so that a job's steps do not depend on the centre.
    match env::var_os(step::SOCKET_VARIABLE) {
        Some(socket) => Ok(Some(Target {
            job: job.id.0,
            socket: socket.into(),
        })),
        None => look_up(job, "unset SLURM_JOB_ID to get a new job").map(Some),
    }
}

fn look_up(job: JobRef, remedy: &str) -> Outcome<Target> {
    let filter = Filter {
        jobs: vec![job],
        ..Filter::default()
    };
    let views = Client::connect()?.call(GetQueue {
        filter,
        ..GetQueue::default()
    })?;
    let mut named = (views.iter()).filter(|view| job.task.is_some() || view.job.id == job.id);
    named.find_map(Target::of).ok_or_else(|| {
        let cause =
            format!("Unable to confirm allocation for job {job}: no such job of yours is running");
        Failure::new(cause, remedy)
    })
}

fn in_job(options: &Options, target: &Target) -> Outcome {
    let unused = JOB_ONLY.iter().filter_map(|name| options.get(name));
    let unused = unused
        .filter(|given| given.origin == Origin::CommandLine)
        .map(|given| {
            format!(
                "--{} has no effect on a step, which shares its job's",
                given.option.long
            )
        });
    Voice(options).warn(options.warnings().into_iter().chain(unused));
    Voice(options).detail(format_args!("running a step of job {}", target.job));

    let ask = slurm::ask(options)?;
    let mut request = request(options, &Submitter::current()?)?;
    request.time_limit_s = ask
        .time_limit
        .map(|limit| limit.0)
        .filter(|&seconds| seconds > 0);
    let enclosing = |name| env::var(name).ok().and_then(|id| id.parse::<u64>().ok());
    if enclosing("SLURM_JOB_ID") == Some(target.job) {
        request.parent = enclosing("SLURM_STEP_ID").and_then(|id| id.try_into().ok());
    }
    request.shape = Shape {
        nodes: ask
            .nodes
            .map(|least| (least, ask.max_nodes.unwrap_or(least))),
        node_list: ask.only.iter().map(ToString::to_string).collect(),
        exclude: ask.excluded.iter().map(ToString::to_string).collect(),
        gpus: gpus(options, ask.gpus),
        ..request.shape
    };
    target.run(&request, &streams(options)?).map(ExitCode::from)
}

pub fn in_new_job(options: &Options) -> Outcome {
    Voice(options).warn(options.warnings());
    let submitter = Submitter::current()?;
    let (request, streams) = (request(options, &submitter)?, streams(options)?);
    let mut submission = slurm::allocation(options, &submitter)?;
    if request.shape.overcommit {
        let ask = &mut submission.details.ask;
        (ask.tasks, ask.tasks_per_node) = (None, None);
    }
    let allocation = Allocation::obtain(options, submission)?;
    let ran = allocation.target.run(&request, &streams);
    allocation.release(ran)
}

/// What a step is asked, whether or not its job is new.
fn request(options: &Options, submitter: &Submitter) -> Outcome<step::Request> {
    let ask = slurm::ask(options)?;
    let program = options
        .operands
        .first()
        .map(Path::new)
        .and_then(Path::file_name);
    let program = program.unwrap_or_default().to_string_lossy();
    let kill_on_bad_exit = options.parse("kill-on-bad-exit", syntax::yes_or_no)?;
    Ok(step::Request {
        name: options.value("job-name").unwrap_or(&program).into(),
        shape: Shape {
            tasks: ask.tasks,
            tasks_per_node: ask.tasks_per_node,
            cpus_per_task: ask.cores_per_task,
            exact: options.has("exact") || ask.exclusive && env::var_os("SLURM_JOB_ID").is_some(),
            overlap: options.has("overlap"),
            overcommit: options.has("overcommit"),
            cyclic: options.parse("distribution", is_cyclic)?.unwrap_or(false),
            unbound: options.parse("cpu-bind", is_unbound)?.unwrap_or(false),
            ..Shape::default()
        },
        kill_on_bad_exit: kill_on_bad_exit.unwrap_or(options.has("kill-on-bad-exit")),
        terminal: options.has("pty"),
        pmi: options
            .parse("mpi", wants_pmi)?
            .unwrap_or(!options.has("pty")),
        ..step_request(options, submitter, &options.operands)?
    })
}

fn streams(options: &Options) -> Outcome<step::Options> {
    let redirection = options.last_of(&["input", "output", "error", "label"]);
    if let Some(given) = redirection.filter(|_| options.has("pty")) {
        let cause = format!("--pty and --{} cannot be used together", given.option.long);
        return Err(given.error(cause, "keep one of them").into());
    }
    let pattern = |name| options.value(name).map(Into::into);
    Ok(step::Options {
        input: pattern("input"),
        output: pattern("output"),
        error: pattern("error"),
        append: options
            .parse("open-mode", syntax::appends)?
            .unwrap_or(false),
        label: options.has("label"),
        unbuffered: options.has("unbuffered"),
        quiet: options.has("quiet"),
        interrupt_at_once: options.has("disable-status") || options.has("quit-on-interrupt"),
        patience: patience(options)?,
    })
}

fn gpus(options: &Options, ask: Option<GpuAsk>) -> Option<Gpus> {
    match ask {
        Some(GpuAsk::Total(count)) => Some(Gpus::Total(count)),
        Some(GpuAsk::PerNode(count)) => Some(Gpus::PerNode(count)),
        Some(GpuAsk::PerTask(count)) => Some(Gpus::PerTask(count)),
        // `--gres=none` and its like, as opposed to saying nothing.
        None => (options.last_of(&["gres", "gpus", "gpus-per-node"])).map(|_| Gpus::PerNode(0)),
    }
}

/// Only the first level of `--distribution`, over nodes, has any meaning here.
fn is_cyclic(method: &str) -> Result<bool, ParseError> {
    match method.split([':', ',']).next() {
        Some("cyclic") => Ok(true),
        Some("block" | "*") => Ok(false),
        _ => Err(ParseError::about(
            method,
            "is not supported",
            "use block or cyclic",
        )),
    }
}

fn is_unbound(types: &str) -> Result<bool, ParseError> {
    syntax::items(types).try_fold(false, |unbound, kind| match kind {
        "no" | "none" => Ok(true),
        "q" | "quiet" | "v" | "verbose" | "core" | "cores" | "thread" | "threads" | "rank" => {
            Ok(unbound)
        }
        _ => Err(ParseError::about(
            kind,
            "is not supported",
            "use cores or none",
        )),
    })
}

fn wants_pmi(kind: &str) -> Result<bool, ParseError> {
    match kind {
        "none" => Ok(false),
        "pmi2" => Ok(true),
        _ => Err(ParseError::about(
            kind,
            "is not supported",
            "start Open MPI programs with mpirun; MPICH programs need no --mpi",
        )),
    }
}
