//! The common failures, recognised from what a job wrote and how it was run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, FixRule, NodeType, Partition, Seconds, Site};

pub const MEMORY: &str = "out of memory";
pub const TIME: &str = "time limit";
pub const COMMAND: &str = "missing command";
pub const MODULE: &str = "missing module";
pub const PARTITION: &str = "wrong partition";
const LMOD_ERROR: &str = "Lmod has detected the following error:";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fix {
    /// Such as `out of memory`, or the name of the site's rule.
    pub failure: String,
    /// The line that shows it, if it is not the job's record that does.
    pub seen: Option<String>,
    pub fix: String,
}

/// What is known of a job that has run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run<'a> {
    pub partition: &'a str,
    pub gpus: u32,
    pub memory_per_node: Bytes,
    pub time_limit: Seconds,
    pub exit_code: u8,
    pub out_of_memory: bool,
    pub out_of_time: bool,
}

/// Each failure, the lines that show it, and its fix.
#[rustfmt::skip]
const KNOWN: &[(&str, &[&str], &str)] = &[
    ("out of GPU memory", &["cuda out of memory", "cuda_error_out_of_memory", "cuda error: out of memory", "hip out of memory"],
        "The GPU's own memory ran out, which --mem does not raise. Use a smaller batch or model, or more GPUs."),
    (MEMORY, &["oom-kill", "oom_kill", "memoryerror", "std::bad_alloc", "cannot allocate memory", "cannot allocate vector", "exceeded job memory limit", "out of memory"],
        "Ask for more memory with --mem, such as twice as much."),
    (TIME, &["due to time limit"],
        "Ask for longer with --time, or have it save its work on a --signal."),
    (MODULE, &["module(s) are unknown", "unable to locate a modulefile", "module(s) * exist but cannot be loaded"],
        "Find the module's exact name, and what must be loaded before it, with `hpcsite software search NAME`."),
    ("no module command", &["module: command not found", "module: not found"],
        "Start the script with #!/bin/bash -l, so that its shell knows `module`."),
    ("missing package", &["no module named", "there is no package called"],
        "Load the module, or activate the environment, that has this package in the script itself."),
    ("missing library", &["error while loading shared libraries"],
        "Load the modules that the program was built with."),
    (COMMAND, &["command not found", ": not found", "execve(): * no such file"],
        "Check its spelling, load its module in the script, or give its path, such as ./program."),
    ("full quota", &["quota exceeded", "no space left on device"],
        "Delete what you no longer need (`du -sh *` shows what is large), or ask for more storage with `hpcsite proposal top-up`."),
    (PARTITION, &["illegal instruction"],
        "The program was built for another processor. Build it in a job on this partition, or run it on the one that it was built for."),
    (PARTITION, &["invalid partition", "requested node configuration is not available", "requested time limit is invalid"],
        "`sinfo` lists the partitions, with their nodes and time limits. Name one that fits with --partition."),
];

#[rustfmt::skip]
const NO_GPU: &[&str] = &[
    "no cuda-capable device", "no cuda gpus are available", "cuda_error_no_device", "found no nvidia driver",
    "no devices were found", "nvidia-smi has failed", "torch.cuda.is_available() is false", "no hip gpus are available",
    "libcuda.so*cannot open", "nvidia-smi: *not found",
];

/// Whether `line` has the pieces of `pattern` in order. Both are in lower case.
fn has(line: &str, pattern: &str) -> bool {
    let rest = pattern
        .split('*')
        .try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1));
    rest.is_some()
}

/// The lines that no failure has explained yet, each also in lower case.
struct Lines<'a>(Vec<(&'a str, String)>);

impl Lines<'_> {
    /// The last line that matches. None that does can show a second, vaguer failure.
    fn take(&mut self, patterns: &[impl AsRef<str>]) -> Option<String> {
        let patterns: Vec<_> = patterns
            .iter()
            .map(|pattern| pattern.as_ref().to_lowercase())
            .collect();
        let matching = self.0.extract_if(.., |(_, line)| {
            patterns.iter().any(|pattern| has(line, pattern))
        });
        matching
            .last()
            .map(|(line, _)| line.trim().chars().take(200).collect())
    }
}

/// Lmod folds its errors, often just before the module's name.
fn unfolded(text: &str) -> String {
    let mut errors = text.split(LMOD_ERROR);
    let first = errors.next().unwrap_or_default().to_owned();
    errors.fold(first, |all, error| {
        all + LMOD_ERROR + &error.replacen('\n', " ", 1)
    })
}

/// The fixes for a job's output, or for what a user has pasted. The site's own come first.
pub fn recognise(site: &Site, text: &str, run: Option<&Run>) -> Vec<Fix> {
    let text = unfolded(text);
    let lines = text
        .split(['\n', '\r'])
        .map(|line| (line, line.to_lowercase()));
    let mut lines = Lines(lines.collect());
    let own = site
        .desk
        .fixes
        .iter()
        .filter_map(|rule| own_fix(rule, &mut lines, run));
    let mut fixes: Vec<_> = own.collect();
    if run.is_none_or(|run| run.gpus == 0) {
        fixes.extend(lines.take(NO_GPU).map(|seen| no_gpu(site, seen, run)));
    }
    for (failure, patterns, fix) in KNOWN {
        fixes.extend(
            lines
                .take(patterns)
                .map(|seen| Fix::new(failure, Some(seen), fix)),
        );
    }
    fixes.extend(run.and_then(|run| outgrown(site, run)));
    fixes
}

impl Fix {
    pub fn new(failure: &str, seen: Option<String>, fix: impl ToString) -> Fix {
        Fix {
            failure: failure.to_owned(),
            seen,
            fix: fix.to_string(),
        }
    }
}

fn own_fix(rule: &FixRule, lines: &mut Lines, run: Option<&Run>) -> Option<Fix> {
    let is_there = rule.partitions.is_empty()
        || run.is_some_and(|run| rule.partitions.iter().any(|name| name == run.partition));
    let ended_so = rule
        .exit_code
        .is_none_or(|code| run.is_some_and(|run| run.exit_code == code));
    (is_there && ended_so).then_some(())?;
    let seen = match rule.output.is_empty() {
        true => None,
        false => Some(lines.take(&rule.output)?),
    };
    Some(Fix::new(&rule.name, seen, &rule.fix))
}

fn has_node(site: &Site, partition: &Partition, suits: impl Fn(&NodeType) -> bool) -> bool {
    partition
        .nodes
        .iter()
        .any(|&node| suits(site.type_of(node)))
}

/// Those that suit and are open to every project, unless the job's own suits.
fn elsewhere(site: &Site, own: &str, suits: impl Fn(&Partition) -> bool) -> Option<String> {
    let is_open = |one: &&Partition| one.projects.is_empty() || one.name.as_str() == own;
    let found = site
        .partitions
        .iter()
        .filter(is_open)
        .filter(|one| suits(one));
    let names: Vec<_> = found.map(|one| one.name.as_str()).collect();
    let (first, others) = names.split_first().filter(|_| !names.contains(&own))?;
    Some(match others {
        [] => format!("--partition={first}"),
        _ => format!("--partition={first} (or {})", others.join(", ")),
    })
}

fn no_gpu(site: &Site, seen: String, run: Option<&Run>) -> Fix {
    let has_gpus = |partition: &Partition| has_node(site, partition, |node| node.gpu.is_some());
    let own = run.map_or("", |run| run.partition);
    let (failure, fix) = match elsewhere(site, own, has_gpus) {
        Some(options) if run.is_some() => (
            PARTITION,
            format!("Partition {own} has no GPUs. Use {options}, with --gpus=1."),
        ),
        Some(options) => (
            "no GPU requested",
            format!("A job gets a GPU only if it asks: add --gpus=1, with {options}."),
        ),
        None if site.partitions.iter().any(has_gpus) => (
            "no GPU requested",
            "A job gets a GPU only if it asks: add --gpus=1.".to_owned(),
        ),
        None => (
            "no GPU",
            "This centre has no GPUs. Tell the program to use the CPU.".to_owned(),
        ),
    };
    Fix::new(failure, Some(seen), fix)
}

/// For a job that had all that its partition gives, and needed more.
fn outgrown(site: &Site, run: &Run) -> Option<Fix> {
    let (what, options) = match run {
        Run {
            out_of_time: true, ..
        } => (
            "time",
            elsewhere(site, run.partition, |one| one.max_time > run.time_limit)?,
        ),
        Run {
            out_of_memory: true,
            ..
        } => {
            let is_larger =
                |one: &Partition| has_node(site, one, |node| node.memory > run.memory_per_node);
            ("memory", elsewhere(site, run.partition, is_larger)?)
        }
        _ => return None,
    };
    let fix = format!(
        "It had all the {what} that partition {} gives. For more, use {options}.",
        run.partition
    );
    Some(Fix::new(PARTITION, None, fix))
}
