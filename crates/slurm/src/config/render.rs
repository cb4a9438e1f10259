//! From a site to Slurm's five files.

use std::collections::HashMap;

use site::limits::LEAST_MEMORY_PERCENT;
use site::{
    Combine, Favour, NodeId, ParseError, Placement, Role, Seconds, Site, SlurmFile, SlurmVersion,
};

use super::document::{Document, Entry, Faults, Pair, Place};
use super::{Target, machine, topology, verbatim};
use crate::syntax::Elapsed;

const BANNER: &str =
    "# Written by hpcsite from the site file. Edit that: `hpcsite slurm apply` replaces this.";

/// What Slurm runs in the site's folder of hooks.
pub const TASK_PROLOG: &str = "task-prolog";
pub const EPILOG: &str = "epilog";
pub const HEALTH_CHECK: &str = "health-check";

/// Slurm's files, as a site would have them.
pub struct Rendered {
    pub files: Vec<(SlurmFile, Document)>,
    /// Where Slurm cannot do just what the site file says.
    pub warnings: Vec<String>,
}

pub fn render(site: &Site, target: &Target) -> Result<Rendered, Faults> {
    let mut faults = Faults::default();
    faults.note(&Place::whole("the site file"), check_names(site));
    let values = values(site, target);
    let switches = faults
        .note(&Place::whole("fabric.file"), topology::switches(site))
        .unwrap_or_default();
    let mut files = Vec::new();
    for file in SlurmFile::ALL {
        let place = Place::whole(file);
        let mut entries = vec![Entry::Remark(BANNER.to_owned())];
        let records = |records: Vec<Vec<Pair>>| records.into_iter().map(Entry::Record);
        match file {
            SlurmFile::Slurm => {
                entries.extend(filled(include_str!("templates/slurm.conf"), file, &values));
                entries.push(Entry::Remark(String::new()));
                entries.extend(records(machine::nodes(site, &mut faults)));
                entries.push(Entry::Remark(String::new()));
                entries.push(Entry::Remark(format!(
                    "# A billing of {} is 1 SU a minute.",
                    site.slurm.billing_scale
                )));
                entries.extend(records(machine::partitions(site, &mut faults)));
            }
            SlurmFile::Slurmdbd => entries.extend(filled(
                include_str!("templates/slurmdbd.conf"),
                file,
                &values,
            )),
            SlurmFile::Cgroup => {
                entries.extend(filled(include_str!("templates/cgroup.conf"), file, &values))
            }
            SlurmFile::Topology => entries.extend(records(switches.records.clone())),
            SlurmFile::Gres => entries.extend(records(machine::gres(site, target))),
        }
        let mut document = Document {
            entries: entries
                .into_iter()
                .map(|entry| (place.clone(), entry))
                .collect(),
        };
        verbatim::add_lines(&mut document, file, site, &mut faults);
        files.push((file, document));
    }
    faults.or(Rendered {
        files,
        warnings: [warnings(site, target.version), switches.warnings].concat(),
    })
}

/// A template's entries, less each setting that needs a value which is `None`.
fn filled(template: &str, file: SlurmFile, values: &HashMap<&str, Option<String>>) -> Vec<Entry> {
    let fill = |pattern: &str| {
        let mut parts = pattern.split(['{', '}']);
        let mut value = parts.next()?.to_owned();
        while let (Some(name), Some(text)) = (parts.next(), parts.next()) {
            value += values[name].as_deref()?;
            value += text;
        }
        Some(value)
    };
    let template = Document::parse(template, &Place::whole(file), &mut Faults::default());
    let entries = template
        .entries
        .into_iter()
        .filter_map(|(_, entry)| match entry {
            Entry::Setting(pair) => Some(Entry::Setting(Pair {
                value: fill(&pair.value)?,
                ..pair
            })),
            other => Some(other),
        });
    entries.collect()
}

#[rustfmt::skip]
fn values(site: &Site, target: &Target) -> HashMap<&'static str, Option<String>> {
    fn always(value: impl ToString) -> Option<String> {
        Some(value.to_string())
    }
    let only_if = |condition: bool, value: &str| condition.then(|| value.to_owned());
    let either = |condition: bool, this: &str, that: &str| always(if condition { this } else { that });
    let (slurm, priority, folders) = (&site.slurm, &site.priority, &site.slurm.folders);
    let (stand_ins, cgroups, database) = (site.stand_ins, slurm.cgroups, &slurm.database);
    let controller = controller(site);
    let accounting = slurm.accounting_host.as_deref().unwrap_or(controller);
    let is_local = |host| stand_ins && host == "localhost";
    let has_gpus = site.node_types.iter().any(|kind| kind.role == Role::Compute && kind.gpu.is_some())
        || site.partitions.iter().flat_map(|partition| &partition.rate.terms).any(|term| term.unit == site::Unit::Gpu);
    let preempts = site.partitions.iter().any(|partition| !partition.preempted_by.is_empty());
    let licences: Vec<_> = site.licences.iter().map(|licence| format!("{}:{}", licence.name, licence.count)).collect();
    // Backfill must see as far as the longest job, and Slurm lets it see thirty days.
    let longest = site.partitions.iter().map(|partition| partition.max_time).max().unwrap_or_default();
    let window = longest.clamp(Seconds::DAY, Seconds(30 * Seconds::DAY.0)).0 / Seconds::MINUTE.0;
    let hook = |name| Some(slurm.hooks.as_ref()?.join(name).display().to_string());
    HashMap::from([
        ("cluster",           always(site.name.as_str().to_lowercase())),
        ("controller",        either(is_local(controller), "localhost(127.0.0.1)", controller)),
        ("backup_controller", slurm.backup_controller.clone()),
        ("accounting_host",   either(is_local(accounting), "127.0.0.1", accounting)),
        ("dbd_host",          always(accounting)),
        ("dbd_address",       only_if(is_local(accounting), "127.0.0.1")),
        ("controller_port",   always(slurm.ports.controller)),
        ("accounting_port",   always(slurm.ports.accounting)),
        ("node_port",         always(slurm.ports.node)),
        ("user",              always(&slurm.user)),
        ("munge_socket",      slurm.munge_socket.as_ref().map(|path| path.display().to_string())),
        ("communication",     only_if(stand_ins, "NoCtldInAddrAny,NoInAddrAny")),
        ("dbd_communication", only_if(stand_ins, "NoInAddrAny")),
        // Otherwise Slurm refuses a node whose kernel has kept any of its memory.
        ("controller_parameters", only_if(!stand_ins, &format!("enable_configless,node_reg_mem_percent={LEAST_MEMORY_PERCENT}"))),
        ("slurmd_parameters", only_if(stand_ins, "config_overrides")),
        ("mail_program",      only_if(stand_ins, "/bin/true")),
        ("state",             always(folders.state.display())),
        ("spool",             always(if stand_ins { folders.spool.join("%n") } else { folders.spool.clone() }.display())),
        // PMIx makes a folder there for each step, which two nodes on one host cannot share.
        ("scratch",           stand_ins.then(|| folders.spool.join("%n").display().to_string())),
        ("run",               always(folders.run.display())),
        ("log",               always(folders.log.display())),
        ("slurmd",            either(stand_ins, "slurmd-%n", "slurmd")),
        ("proctrack",         either(cgroups, "proctrack/cgroup", "proctrack/pgid")),
        ("task_plugin",       if cgroups { always("task/cgroup,task/affinity") } else { either(stand_ins, "task/none", "task/affinity") }),
        ("gather",            either(cgroups, "jobacct_gather/cgroup", "jobacct_gather/linux")),
        ("cgroup_plugin",     only_if(target.version >= CGROUPS_SWITCH_OFF && !may_use_cgroups(site), "disabled")),
        ("constrain",         only_if(cgroups, "yes")),
        ("mpi",               either(target.pmix, "pmix", "pmi2")),
        ("kill_wait",         always(site.scheduling.kill_wait.0.min(machine::MOST_U16))),
        ("max_requeues",      always(site.scheduling.max_requeues).filter(|_| target.version >= MAX_BATCH_REQUEUE)),
        ("task_prolog",       hook(TASK_PROLOG)),
        ("epilog",            hook(EPILOG).filter(|_| site.storage.temporary.is_some())),
        ("health_check",      hook(HEALTH_CHECK).filter(|_| site.health.scheduled)),
        ("health_interval",   always(site.health.interval.0).filter(|_| site.health.scheduled && slurm.hooks.is_some())),
        ("window",            always(window)),
        ("plan_depth",        always(site.scheduling.plan_depth)),
        // Otherwise a job's --switches is given up after five minutes.
        ("switch_wait",       either(site.fabric.placement == Placement::Isolated, &format!(",max_switch_wait={}", longest.0), "")),
        ("topology",          only_if(site.fabric.placement == Placement::Spread, "Dragonfly")),
        ("gres_types",        only_if(has_gpus, "gpu")),
        ("tres",              only_if(has_gpus, "gres/gpu")),
        ("licences",          only_if(!licences.is_empty(), &licences.join(","))),
        ("preempt_type",      only_if(preempts, "preempt/partition_prio")),
        ("preempt_mode",      only_if(preempts, "REQUEUE")),
        ("fair_share",        always(priority.weights.fair_share)),
        ("age",               always(priority.weights.age)),
        ("size",              always(priority.weights.size)),
        ("partition",         always(priority.weights.partition)),
        ("max_age",           always(Elapsed(priority.max_age))),
        ("half_life",         always(Elapsed(priority.half_life))),
        ("favour_small",      only_if(priority.favour == Favour::Small, "YES")),
        ("priority_flags",    only_if(combines(site, Combine::Max), "MAX_TRES")),
        ("database_host",     always(&database.host)),
        ("database_port",     always(database.port)),
        ("database",          always(&database.name)),
        ("database_user",     always(&database.user)),
        ("password",          target.password.clone()),
    ])
}

/// The first release with `MaxBatchRequeue`. Before it, the number is always five.
const MAX_BATCH_REQUEUE: SlurmVersion = SlurmVersion(23, 2);

const HEALTH_CHECK_TIMEOUT: SlurmVersion = SlurmVersion(26, 5);
/// From here on, slurmd sets cgroups up even if no plugin uses them, and dies where it cannot.
const CGROUPS_SWITCH_OFF: SlurmVersion = SlurmVersion(24, 11);

/// A verbatim line, or a file that one includes, may choose one of their plugins.
fn may_use_cgroups(site: &Site) -> bool {
    let verbatim = site.slurm.verbatim.files.get(&SlurmFile::Slurm);
    let mut lines = (verbatim.into_iter().flatten()).map(|line| line.trim().to_lowercase());
    // Slurm tracks processes by cgroup unless it is told otherwise.
    let may = |line: String| {
        line.contains("cgroup") || line.starts_with("include") || line == "proctracktype="
    };
    site.slurm.cgroups || lines.any(may)
}

fn controller(site: &Site) -> &str {
    let first = |role| {
        (0..site.nodes.len() as u32)
            .map(NodeId)
            .find(|&id| site.type_of(id).role == role)
    };
    let chosen = [Role::Management, Role::Login, Role::Compute]
        .into_iter()
        .find_map(first)
        .filter(|_| !site.stand_ins);
    let chosen = chosen.map_or("localhost", |id| site.node(id).name.as_str());
    site.slurm.controller.as_deref().unwrap_or(chosen)
}

/// Whether some rate has several terms, combined in this way.
fn combines(site: &Site, combine: Combine) -> bool {
    let mut rates = site.partitions.iter().map(|partition| &partition.rate);
    rates.any(|rate| {
        rate.combine == combine
            && rate
                .terms
                .iter()
                .any(|term| term.unit != rate.terms[0].unit)
    })
}

fn check_names(site: &Site) -> Result<(), ParseError> {
    let partitions = site
        .partitions
        .iter()
        .map(|partition| partition.name.as_str());
    let mut nodes = site.nodes.iter().map(|node| node.name.as_str());
    let reserved = partitions
        .chain(nodes.clone())
        .find(|name| name.eq_ignore_ascii_case("default"));
    match reserved.or_else(|| nodes.find(|name| name.eq_ignore_ascii_case("all"))) {
        Some(name) => Err(ParseError::about(
            name,
            "has a meaning of its own to Slurm",
            "choose another name",
        )),
        None => Ok(()),
    }
}

fn warnings(site: &Site, version: SlurmVersion) -> Vec<String> {
    let mut warnings = machine::unwanted_preemption(site);
    if combines(site, Combine::Max) && combines(site, Combine::Sum) {
        warnings.push("Slurm takes the largest term of every rate or of none, so it counts less than hpcsite charges where a rate is a sum".into());
    }
    if let Some(folder) =
        (site.slurm.hooks.as_ref()).filter(|folder| !folder.join(TASK_PROLOG).exists())
    {
        warnings.push(format!(
            "{} has no {TASK_PROLOG} on this host, and a node without it can start no task; run `hpcsite node hooks` on each",
            folder.display()
        ));
    }
    let hooks = (site.slurm.hooks.as_ref()).filter(|_| site.storage.temporary.is_some());
    if let Some(folder) = hooks.filter(|folder| !folder.join(EPILOG).exists()) {
        warnings.push(format!(
            "{} has no {EPILOG} on this host, and a node without it is drained after its first job; run `hpcsite node hooks` on each",
            folder.display()
        ));
    }
    if version < MAX_BATCH_REQUEUE && site.scheduling.max_requeues != 5 {
        warnings.push(format!(
            "max_requeues has no effect before Slurm {MAX_BATCH_REQUEUE}: it is always 5"
        ));
    }
    let is_checked = site.health.scheduled && site.slurm.hooks.is_some();
    if version >= HEALTH_CHECK_TIMEOUT && is_checked && site.health.interval <= Seconds::MINUTE {
        warnings.push(format!(
            "Slurm {version} logs an error unless its HealthCheckTimeout, a minute by default, is shorter than interval under [health]; lengthen that"
        ));
    }
    if site.scheduling.kill_wait.0 > machine::MOST_U16 {
        warnings.push(format!(
            "kill_wait is cut to {} s, the most that Slurm takes",
            machine::MOST_U16
        ));
    }
    warnings
}
