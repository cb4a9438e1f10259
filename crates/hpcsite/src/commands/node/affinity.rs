//! `node affinity` and `node exec`. In a task they read no site file, which would take too long.

use std::ffi::OsString;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use node::affinity::{Cpus, G2g, Given, Granted, Plan, Task};
use node::topology::Topology;
use node::{Ids, Root};
use serde_json::json;

use crate::commands::{Global, crash};
use crate::failure::{Failure, Outcome};
use crate::output;

/// Has the step whose tasks the prolog has placed, so that `node exec` does not place them again.
const PLACED: &str = "HPCSITE_PLACED";
/// Slurm waits for a prolog for as long as it takes.
const PROLOG_SECONDS: u32 = 10;

#[derive(clap::Args)]
pub struct Shape {
    /// Read the node from hwloc's XML, or from a folder with a copy of its /sys and /proc
    #[arg(long, value_name = "PATH", env = "HPCSITE_TOPOLOGY")]
    topology: Option<PathBuf>,
    /// 1: a task sees its own GPU. 2: it sees all, with its own at its local rank. 0: it is left alone [default: G2G, or 1]
    #[arg(long, value_name = "N")]
    g2g: Option<G2g>,
    /// Tasks on this node [default: the step's, or one for each GPU]
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u16).range(1..=8192))]
    tasks: Option<u16>,
    /// Cores for each task [default: as many as keep it beside its GPU]
    #[arg(long, short = 'c', value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    cpus_per_task: Option<u16>,
    /// The CPUs to share out, such as 0-11 [default: the job's]
    #[arg(long, value_name = "LIST")]
    cpus: Option<Ids>,
    /// The GPUs to share out, such as 0-3 [default: the job's]
    #[arg(long, value_name = "LIST")]
    gpus: Option<Ids>,
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    shape: Shape,
    /// Print this node's lines for gres.conf instead
    #[arg(long)]
    gres: bool,
    /// Act as Slurm's TaskProlog: bind the task, and print its variables
    #[arg(long, conflicts_with = "gres")]
    prolog: bool,
}

#[derive(clap::Args)]
pub struct Exec {
    #[command(flatten)]
    shape: Shape,
    /// Which of this node's tasks it is [default: its launcher's word, or 0]
    #[arg(long, value_name = "N")]
    local_rank: Option<u16>,
    /// If a rank crashes, leave the job's stacks and a core file for each distinct one
    #[arg(long)]
    crash_stacks: bool,
    /// The program to run, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// A node, and a step's part of it.
struct Scene {
    topology: Topology,
    given: Given,
    /// The local rank, inside a task.
    rank: Option<usize>,
    /// Whether the topology is this host's, so that its CPUs can be bound to.
    is_here: bool,
}

impl Shape {
    fn g2g(&self) -> Outcome<G2g> {
        let from_job = || std::env::var("G2G").map_or(Ok(G2g::One), |text| text.parse());
        Ok(self.g2g.map_or_else(from_job, Ok)?)
    }

    fn scene(&self) -> Outcome<Scene> {
        let from_sysfs = |root: Root| {
            let cause = format!(
                "there is no {}",
                root.path("sys/devices/system/cpu/online").display()
            );
            Topology::from_sysfs(&root)
                .ok_or_else(|| Failure::new(cause, "give --topology an XML file from `lstopo`"))
        };
        let topology = match &self.topology {
            None => from_sysfs(Root::host())?,
            Some(folder) if folder.is_dir() => from_sysfs(Root::at(folder))?,
            Some(file) => Topology::from_hwloc_file(file)?,
        };
        let all = topology.cpus();
        let is_here = self.topology.is_none()
            || Root::host().value("sys/devices/system/cpu/online").as_ref() == Some(&all);
        let task = Task::this()?;
        let (mut given, place) = (task.given(&topology), task.place());
        if let Some(gpus) = &self.gpus {
            let count = topology.gpus.len();
            if let Some(stranger) = gpus.iter().find(|&gpu| gpu as usize >= count) {
                return Err(Failure::new(
                    format!("there is no GPU {stranger}"),
                    format!("this node has {count}, counted from 0"),
                ));
            }
            let granted = |index: u32| Granted {
                gpu: Some(index as usize),
                label: index.to_string(),
            };
            (given.gpus, given.gpus_are_own) = (gpus.iter().map(granted).collect(), false);
        }
        if let Some(cpus) = self
            .cpus
            .as_ref()
            .filter(|cpus| cpus.is_empty() || cpus.within(&all) != **cpus)
        {
            return Err(Failure::new(
                format!("\"{cpus}\" are not all CPUs of this node"),
                format!("it has {all}"),
            ));
        }
        let asked = self.cpus_per_task.map(usize::from);
        given.cpus = match (self.cpus.clone().or((!is_here).then_some(all)), given.cpus) {
            (Some(pool), Cpus::Pool(_, width)) | (None, Cpus::Pool(pool, width)) => {
                Cpus::Pool(pool, asked.or(width))
            }
            (Some(pool), Cpus::Bound(_)) => Cpus::Pool(pool, asked),
            (None, bound) => bound,
        };
        given.tasks = self.tasks.map_or(given.tasks, usize::from);
        Ok(Scene {
            topology,
            given,
            rank: place.map(|(rank, _)| rank),
            is_here,
        })
    }
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some()
}

pub fn show(
    global: &Global,
    Show {
        shape,
        gres,
        prolog,
    }: Show,
) -> Outcome {
    if prolog {
        nix::unistd::alarm::set(PROLOG_SECONDS);
        let said = as_prolog(&shape).unwrap_or_else(|failure| {
            format!(
                "print hpcsite: this task is not placed: {}\n",
                site::text::printable(&failure.cause)
            )
        });
        return output::print(|out| out.write_all(said.as_bytes()));
    }
    let (mut scene, g2g) = (shape.scene()?, shape.g2g()?);
    if gres {
        let lines = scene.topology.gres().into_iter();
        let lines: Vec<_> = lines
            .map(|line| format!("Name=gpu File={} Cores={}", line.files, line.cores))
            .collect();
        return output::report(global.json, &lines, |out, lines| {
            lines.iter().try_for_each(|line| writeln!(out, "{line}"))
        });
    }
    if shape.tasks.is_none() && scene.rank.is_none() {
        let gpus = Some(scene.given.gpus.len()).filter(|&gpus| gpus > 0);
        scene.given.tasks = gpus.unwrap_or(scene.topology.domains.len()).max(1);
    }
    let plan = Plan::new(&scene.topology, &scene.given);
    (0..plan.seats.len())
        .filter_map(|task| plan.warning(task))
        .for_each(output::warn);
    if !global.json {
        return output::print(|out| write_plan(out, &plan, g2g));
    }
    let tasks = plan.seats.iter().enumerate().map(|(task, seat)| {
        let variables = plan.variables(task, g2g, &is_set).into_iter();
        let granted = seat.gpu.map(|gpu| &plan.given.gpus[gpu]);
        let gpu = granted.and_then(|granted| plan.topology.gpus.get(granted.gpu?));
        json!({
            "local_rank": task,
            "cpus": seat.cpus,
            "memory": seat.memory,
            "gpu": granted.map(|granted| &granted.label),
            "gpu_address": gpu.map(|gpu| gpu.slot.address()),
            "gpu_distance": seat.gpu_distance,
            "card": seat.card.map(|card| &plan.topology.cards[card].name),
            "variables": serde_json::Map::from_iter(variables.map(|(name, value)| (name.to_owned(), value.into()))),
        })
    });
    output::json(&json!({ "topology": plan.topology, "tasks": Vec::from_iter(tasks) }))
}

fn write_plan(out: &mut dyn Write, plan: &Plan, g2g: G2g) -> io::Result<()> {
    let or_dash = |text: Option<String>| {
        text.filter(|text| !text.is_empty())
            .unwrap_or("-".to_owned())
    };
    let rows = plan.seats.iter().enumerate().map(|(task, seat)| {
        let granted = seat.gpu.map(|gpu| &plan.given.gpus[gpu]);
        let gpu = granted.and_then(|granted| plan.topology.gpus.get(granted.gpu?));
        [
            task.to_string(),
            or_dash(Some(seat.cpus.to_string())),
            or_dash(Some(seat.memory.to_string())),
            or_dash(granted.map(|granted| granted.label.clone())),
            or_dash(gpu.map(|gpu| gpu.slot.address().to_owned())),
            or_dash(seat.gpu_distance.map(|distance| distance.name().to_owned())),
            or_dash(seat.card.map(|card| plan.topology.cards[card].name.clone())),
        ]
    });
    output::table(
        out,
        [
            ">Task", "CPUs", "Memory", "GPU", "Address", "Distance", "Card",
        ],
        rows,
    )?;
    let variables = plan.variables(0, g2g, &is_set);
    if !variables.is_empty() {
        writeln!(out, "\nTask 0 gets:")?;
    }
    variables
        .into_iter()
        .try_for_each(|(name, value)| match value {
            Some(value) => writeln!(out, "  {name}={}", site::text::printable(&value)),
            None => writeln!(out, "  no {name}"),
        })
}

/// What slurmstepd is to do for the task that waits for this.
fn as_prolog(shape: &Shape) -> Outcome<String> {
    let (mut said, g2g) = (String::new(), shape.g2g()?);
    // A batch script's prolog must not narrow what its steps inherit.
    if g2g == G2g::Off || Task::this()?.place().is_none() {
        return Ok(said);
    }
    let scene = shape.scene()?;
    let (plan, rank) = (
        Plan::new(&scene.topology, &scene.given),
        scene.rank.unwrap_or(0),
    );
    let task = std::env::var("SLURM_TASK_PID")
        .ok()
        .and_then(|pid| pid.parse().ok());
    if let Some((seat, task)) = plan.seats.get(rank).zip(task).filter(|_| scene.is_here) {
        seat.take(task)?;
    }
    let step = (PLACED, std::env::var("SLURM_STEP_ID").ok());
    for (name, value) in plan.variables(rank, g2g, &is_set).into_iter().chain([step]) {
        let _ = match value {
            Some(value) => writeln!(said, "export {name}={}", site::text::printable(&value)),
            None => writeln!(said, "unset {name}"),
        };
    }
    said.extend(
        plan.warning(rank)
            .map(|warning| format!("print hpcsite: {warning}\n")),
    );
    Ok(said)
}

/// Takes this task's seat, and gives `command` its variables.
fn place(args: &Exec, g2g: G2g, command: &mut std::process::Command) -> Outcome<()> {
    let scene = args.shape.scene()?;
    let rank = args.local_rank.map(usize::from).or(scene.rank).unwrap_or(0);
    let plan = Plan::new(&scene.topology, &scene.given);
    let seat = plan.seats.get(rank).ok_or_else(|| {
        let cause = format!(
            "there is no local rank {rank} among {} tasks",
            plan.seats.len()
        );
        Failure::new(cause, "give --tasks too").usage()
    })?;
    if scene.is_here {
        seat.take(0)?;
    }
    for (name, value) in plan.variables(rank, g2g, &is_set) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    plan.warning(rank).into_iter().for_each(output::warn);
    Ok(())
}

pub fn exec(args: Exec) -> Outcome {
    let mut command = std::process::Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    let is_placed = is_set(PLACED) && std::env::var_os(PLACED) == std::env::var_os("SLURM_STEP_ID");
    let g2g = args.shape.g2g()?;
    // A task that is badly placed is better than one that fails.
    if g2g != G2g::Off && !is_placed {
        match place(&args, g2g, &mut command) {
            Err(failure) if failure.status == 2 => return Err(failure),
            Err(failure) => {
                output::warn(format_args!("this task is not placed: {}", failure.cause))
            }
            Ok(()) => {}
        }
    }
    if args.crash_stacks
        && let Err(failure) = crash::watch_this()
    {
        output::warn(format_args!(
            "a crash will leave no stacks: {}",
            failure.cause
        ));
    }
    let error = command.exec();
    Err(Failure {
        // As a shell would say.
        status: if error.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        },
        ..Failure::plain(format!("cannot run {}: {error}", args.command[0].display()))
    })
}
