//! From options to a request for resources.

use std::collections::BTreeSet;

use sched::{Ask, GpuAsk, MemoryAsk};
use site::{Bytes, NodeName, ParseError, Seconds};

use crate::options::{Given, OptionError, Options};
use crate::syntax::{self, GpuCount};

/// What the options of `sbatch`, `srun` or `salloc` ask for.
pub fn ask(options: &Options) -> Result<Ask, OptionError> {
    let count = |name| options.parse(name, syntax::count);
    let nodes = options.parse("nodes", syntax::range)?;
    let (gpus, gpu_model) = gpus(options)?;
    let reservation = options
        .get("reservation")
        .filter(|given| !given.text().is_empty());
    let mut ask = Ask {
        partitions: items(options, "partition", syntax::text)?,
        time_limit: options
            .parse("time", syntax::duration)?
            .map(|time| time.unwrap_or(Seconds::ZERO)),
        nodes: nodes.as_ref().map(|range| *range.start()),
        max_nodes: nodes
            .filter(|range| range.start() < range.end())
            .map(|range| *range.end()),
        tasks: count("ntasks")?,
        tasks_per_node: count("ntasks-per-node")?,
        cores_per_task: count("cpus-per-task")?,
        cores_per_gpu: count("cpus-per-gpu")?,
        memory: memory(options)?,
        gpus,
        gpu_model,
        exclusive: exclusive(options)?,
        constraint: options
            .parse("constraint", syntax::constraint)?
            .unwrap_or_default(),
        only: only(options)?,
        excluded: options
            .parse("exclude", syntax::hosts)?
            .into_iter()
            .flatten()
            .collect(),
        licences: items(options, "licenses", syntax::licence)?,
        reservation: reservation
            .map(|given| given.parse(str::parse))
            .transpose()?,
        nice: options
            .parse("nice", syntax::nice)?
            .unwrap_or(if options.has("nice") { 100 } else { 0 }),
    };
    match strongest(options, &["cpus-per-task", "cpus-per-gpu"])? {
        Some(given) if given.is("cpus-per-task") => ask.cores_per_gpu = None,
        _ => ask.cores_per_task = None,
    }
    if let Some(given) = options.get("ntasks-per-gpu") {
        tie_tasks_to_gpus(&mut ask, given)?;
    }
    Ok(ask)
}

/// The items of an option's last use.
fn items<T>(
    options: &Options,
    name: &str,
    parse: fn(&str) -> Result<T, ParseError>,
) -> Result<Vec<T>, OptionError> {
    Ok(options
        .parse(name, |list| syntax::items(list).map(parse).collect())?
        .unwrap_or_default())
}

/// Of options that exclude each other, the one from the strongest source. Two from the same
/// source are a mistake.
fn strongest<'o>(options: &'o Options, names: &[&str]) -> Result<Option<&'o Given>, OptionError> {
    let Some(last) = options.last_of(names) else {
        return Ok(None);
    };
    let source = |given: &Given| std::mem::discriminant(&given.origin);
    let rival = options
        .all_of(names)
        .find(|g| !g.is(last.option.long) && source(g) == source(last));
    match rival {
        Some(rival) => {
            let (one, other) = (rival.option.long, last.option.long);
            Err(last.error(
                format!("--{one} and --{other} are mutually exclusive"),
                "keep one",
            ))
        }
        None => Ok(Some(last)),
    }
}

fn memory(options: &Options) -> Result<MemoryAsk, OptionError> {
    let Some(given) = strongest(options, &["mem", "mem-per-cpu", "mem-per-gpu"])? else {
        return Ok(MemoryAsk::Share);
    };
    Ok(match (given.option.long, given.parse(syntax::memory)?) {
        (_, Bytes::ZERO) => MemoryAsk::All,
        ("mem", size) => MemoryAsk::PerNode(size),
        ("mem-per-cpu", size) => MemoryAsk::PerCore(size),
        (_, size) => MemoryAsk::PerGpu(size),
    })
}

/// Scripts often say the same thing twice, as in `--gres=gpu:2 --gpus-per-task=1`. The option from
/// the strongest source decides, and among equals the one that ties GPUs to tasks, then to nodes.
fn gpus(options: &Options) -> Result<(Option<GpuAsk>, Option<String>), OptionError> {
    const FROM_LOOSEST: [&str; 4] = ["gpus", "gres", "gpus-per-node", "gpus-per-task"];
    let Some(last) = options.last_of(&FROM_LOOSEST) else {
        return Ok((None, None));
    };
    let source = |given: &Given| std::mem::discriminant(&given.origin);
    let (mut ask, mut named_model) = (None, None);
    for given in FROM_LOOSEST.iter().filter_map(|name| options.get(name)) {
        let GpuCount { model, count } = given.parse(if given.is("gres") {
            syntax::gres
        } else {
            syntax::gpus
        })?;
        if source(given) != source(last) || count == 0 {
            continue;
        }
        let this = match given.option.long {
            "gpus" => GpuAsk::Total(count),
            "gpus-per-task" => GpuAsk::PerTask(count),
            _ => GpuAsk::PerNode(count),
        };
        if let Some(earlier) = ask.replace(this)
            && total_gpus(earlier, options)? != total_gpus(this, options)?
        {
            let cause = format!(
                "--{} and another option ask for different GPUs",
                given.option.long
            );
            return Err(given.error(
                cause,
                "keep one, or give --nodes and --ntasks to match both",
            ));
        }
        named_model = model.or(named_model);
    }
    Ok((ask, named_model))
}

fn total_gpus(gpus: GpuAsk, options: &Options) -> Result<u64, OptionError> {
    let count = |name| Ok::<_, OptionError>(options.parse(name, syntax::count)?.map(u64::from));
    let nodes = options
        .parse("nodes", syntax::range)?
        .map_or(1, |range| u64::from(*range.start()));
    let tasks = count("ntasks")?.unwrap_or(nodes * count("ntasks-per-node")?.unwrap_or(1));
    Ok(match gpus {
        GpuAsk::Total(count) => count.into(),
        GpuAsk::PerNode(count) => nodes * u64::from(count),
        GpuAsk::PerTask(count) => tasks.saturating_mul(count.into()),
    })
}

/// `--ntasks-per-gpu` derives the tasks from the GPUs, or the GPUs from the tasks.
fn tie_tasks_to_gpus(ask: &mut Ask, given: &Given) -> Result<(), OptionError> {
    let each = given.parse(syntax::count)?;
    let (tasks, gpus) = match (ask.gpus, ask.tasks) {
        (Some(GpuAsk::Total(gpus)), _) => (&mut ask.tasks, gpus),
        (Some(GpuAsk::PerNode(gpus)), _) => (&mut ask.tasks_per_node, gpus),
        (None, Some(tasks)) => {
            ask.gpus = Some(GpuAsk::Total(tasks.div_ceil(each)));
            return Ok(());
        }
        _ => {
            return Err(given.error(
                "--ntasks-per-gpu has nothing to count",
                "add --gpus or --gres",
            ));
        }
    };
    let derived = gpus.saturating_mul(each);
    if *tasks.get_or_insert(derived) != derived {
        let cause = format!("--ntasks-per-gpu gives {derived} tasks, and another option differs");
        return Err(given.error(cause, "keep one of them"));
    }
    Ok(())
}

fn exclusive(options: &Options) -> Result<bool, OptionError> {
    match options.get("exclusive") {
        Some(given) if matches!(given.text(), "" | "node" | "exclusive" | "1") => Ok(true),
        Some(given) => Err(given.error(
            format!(
                "--exclusive={} is not supported",
                site::text::printable(given.text())
            ),
            "plain --exclusive takes whole nodes",
        )),
        None => Ok(false),
    }
}

fn only(options: &Options) -> Result<BTreeSet<NodeName>, OptionError> {
    let nodes = match options.last_of(&["nodelist", "nodefile"]) {
        Some(file) if file.is("nodefile") => file.parse(|path| {
            let hosts = syntax::hosts(&std::path::Path::new(".").join(path).to_string_lossy())?;
            match hosts.is_empty() {
                true => Err(ParseError::about(
                    path,
                    "names no host",
                    "put one on each line",
                )),
                false => Ok(hosts),
            }
        })?,
        Some(list) => list.parse(syntax::hosts)?,
        None => Vec::new(),
    };
    Ok(nodes.into_iter().collect())
}
