//! The rows and fields of `sinfo`.

use std::collections::HashMap;
use std::rc::Rc;

use protocol::{ClusterView, NodeView, PartitionView};
use sched::{Outage, Reservation};
use site::{Bytes, ParseError, Time};

use super::{folded, joined};
use crate::format::{Cell, Field, Layout, Style};

pub const SHORT: &str = "%#P %.5a %.10l %.6D %.6t %N";
pub const LONG: &str = "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N";
pub const SUMMARY: &str = "%#P %.5a %.10l %.16F %N";
pub const BY_NODE: &str = "%#N %.6D %.#P %6t";
pub const LONG_BY_NODE: &str = "%#N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E";
pub const REASONS: &str = "%20E %9u %19H %N";
pub const LONG_REASONS: &str = "%20E %12U %19H %6t %N";
pub const RESERVATIONS: &str = "%15n %.8t %.20S %.20e %.12d  %N";

/// In the order in which `sinfo` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeState {
    Down,
    Draining,
    Drained,
    Maintenance,
    Reserved,
    Mixed,
    Allocated,
    Idle,
}

/// What `sinfo --states` accepts for states that no node here is ever in.
const UNUSED: &str = "comp completing fail failing future futr unk unknown plnd planned cloud inval \
    no_respond npc perfctrs power_down powering_down powered_down power_up reboot";

impl NodeState {
    pub fn of(node: &NodeView, cluster: &ClusterView) -> Self {
        let busy = node.allocated.cores > 0;
        let maintains =
            |r: &Reservation| r.maintenance && Some(&r.name) == node.reservation.as_ref();
        match &node.outage {
            Some(Outage { down: true, .. }) => Self::Down,
            Some(_) if busy => Self::Draining,
            Some(_) => Self::Drained,
            None if node.allocated.cores >= node.total.cores => Self::Allocated,
            None if busy => Self::Mixed,
            None if cluster.reservations.iter().any(maintains) => Self::Maintenance,
            None if node.reservation.is_some() => Self::Reserved,
            None => Self::Idle,
        }
    }

    /// Its short name and its long one.
    fn names(self) -> [&'static str; 2] {
        match self {
            Self::Down => ["down", "down"],
            Self::Draining => ["drng", "draining"],
            Self::Drained => ["drain", "drained"],
            Self::Maintenance => ["maint", "maint"],
            Self::Reserved => ["resv", "reserved"],
            Self::Mixed => ["mix", "mixed"],
            Self::Allocated => ["alloc", "allocated"],
            Self::Idle => ["idle", "idle"],
        }
    }

    pub fn name(self) -> &'static str {
        self.names()[1]
    }

    /// The states that a word of `--states` selects. Flags after it, as in `drain*`, add nothing.
    pub fn parse(text: &str) -> Result<Vec<Self>, ParseError> {
        use NodeState::*;
        let all = [
            Down,
            Draining,
            Drained,
            Maintenance,
            Reserved,
            Mixed,
            Allocated,
            Idle,
        ];
        let word = text
            .trim_end_matches(['*', '~', '#', '!', '%', '$', '@', '^', '-'])
            .to_lowercase();
        let named = |state: &Self| match word.as_str() {
            "all" => true,
            "drain" => matches!(state, Draining | Drained),
            "alloc" | "allocated" => matches!(state, Mixed | Allocated),
            word => state.names().contains(&word),
        };
        let states: Vec<_> = all.into_iter().filter(named).collect();
        if states.is_empty() && !UNUSED.split(' ').any(|unused| unused == word) {
            let remedy = "use idle, mix, alloc, drain, down, resv or maint";
            return Err(ParseError::about(text, "is not a node state", remedy));
        }
        Ok(states)
    }

    fn cell(self, long: bool) -> Cell<'static> {
        // `sinfo` sorts by `-t`, so the first state has the highest rank.
        Cell::Ranked(
            Self::Idle as u64 - self as u64,
            self.names()[usize::from(long)].into(),
        )
    }
}

/// Nodes that look alike in the chosen columns. It always has at least one.
pub struct NodeRow {
    cluster: Rc<ClusterView>,
    partition: usize,
    nodes: Vec<u32>,
}

impl NodeRow {
    /// A row for each node of each partition.
    pub fn each(cluster: &Rc<ClusterView>) -> impl Iterator<Item = Self> {
        cluster
            .partitions
            .iter()
            .enumerate()
            .flat_map(move |(partition, view)| {
                view.nodes.iter().map(move |&n| Self {
                    cluster: cluster.clone(),
                    partition,
                    nodes: vec![n],
                })
            })
    }

    /// Joins the rows that differ only in columns that count or list nodes.
    pub fn merge(rows: Vec<Self>, layout: &Layout<Self>, style: &Style) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        let mut places = HashMap::new();
        for row in rows {
            let mut look = String::new();
            for field in layout
                .fields()
                .filter(|f| !f.letter.is_some_and(|l| "ACDFN".contains(l)))
            {
                (field.cell)(&row).write(style, &mut look);
                look.push('\n');
            }
            let place = *places.entry(look).or_insert(merged.len());
            match merged.get_mut(place) {
                Some(alike) => alike.nodes.extend(row.nodes),
                None => merged.push(row),
            }
        }
        for row in &mut merged {
            row.nodes.sort_unstable();
            row.nodes.dedup();
        }
        merged
    }

    pub fn partition(&self) -> &PartitionView {
        &self.cluster.partitions[self.partition]
    }

    pub fn node(&self) -> &NodeView {
        &self.cluster.nodes[self.nodes[0] as usize]
    }

    pub fn state(&self) -> NodeState {
        NodeState::of(self.node(), &self.cluster)
    }

    fn all(&self) -> impl Iterator<Item = &NodeView> {
        self.nodes
            .iter()
            .map(|&index| &self.cluster.nodes[index as usize])
    }

    /// Allocated, idle, other and total, where `share` gives a node's allocated and total.
    fn tally(&self, columns: usize, share: fn(&NodeView) -> (u32, u32)) -> Cell<'_> {
        let mut counts = [0u64; 4];
        for node in self.all() {
            let (used, total) = share(node);
            counts[0] += u64::from(used);
            counts[if node.outage.is_none() { 1 } else { 2 }] +=
                u64::from(total.saturating_sub(used));
            counts[3] += u64::from(total);
        }
        counts.map(|count| count.to_string())[..columns]
            .join("/")
            .into()
    }

    fn partition_cell(&self, mark: &str) -> Cell<'_> {
        let PartitionView { name, default, .. } = self.partition();
        let name = format!("{name}{}", if *default { mark } else { "" });
        Cell::Ranked(self.partition as u64, name.into())
    }

    fn outage<'r, T: Into<Cell<'r>>>(
        &'r self,
        fact: fn(&'r Outage) -> T,
        absent: &'static str,
    ) -> Cell<'r> {
        Cell::or(self.node().outage.as_ref().map(fact), absent)
    }
}

fn whole_node(node: &NodeView) -> (u32, u32) {
    ((node.allocated.cores > 0).into(), 1)
}

/// `count` of a node's GPUs, as `gpu:v100:2`.
pub(super) fn gres(node: &NodeView, count: u32) -> Cell<'static> {
    Cell::or(
        node.gpu_model
            .as_ref()
            .map(|model| format!("gpu:{model}:{count}")),
        "(null)",
    )
}

pub(super) fn free_memory(node: &NodeView) -> Bytes {
    Bytes(node.total.memory.saturating_sub(node.allocated.memory))
}

pub(super) fn preempt_mode(partition: &PartitionView) -> &'static str {
    if partition.preempted_by.is_empty() {
        "OFF"
    } else {
        "REQUEUE"
    }
}

pub(super) fn sharing(partition: &PartitionView) -> &'static str {
    if partition.whole_nodes {
        "EXCLUSIVE"
    } else {
        "NO"
    }
}

#[rustfmt::skip]
pub const FIELDS: &[Field<NodeRow>] = &[
    Field::listed('P', "Partition", "PARTITION", |r| r.partition_cell("*")),
    Field::listed('R', "PartitionName", "PARTITION", |r| r.partition_cell("")),
    Field::listed('l', "Time", "TIMELIMIT", |r| Cell::Clock(r.partition().max_time)),
    Field::listed('L', "DefaultTime", "DEFAULTTIME", |r| Cell::Clock(r.partition().default_time)),
    Field::listed('h', "OverSubscribe", "OVERSUBSCRIBE", |r| sharing(r.partition()).into()),
    Field::listed('M', "PreemptMode", "PREEMPT_MODE", |r| preempt_mode(r.partition()).into()),
    Field::listed('I', "PriorityJobFactor", "PRIO_JOB_FACTOR", |r| r.partition().priority.into()),
    Field::listed(' ', "Rate", "RATE", |r| r.partition().rate.to_string().into()),
    Field::listed('N', "NodeList", "NODELIST", |r| folded(r.all().map(|node| &node.name), "").ranked(r.nodes[0].into())),
    Field::listed('n', "NodeHost", "HOSTNAMES", |r| r.node().name.as_str().into()),
    Field::listed('o', "NodeAddr", "NODE_ADDR", |r| r.node().name.as_str().into()),
    Field::listed('D', "Nodes", "NODES", |r| (r.nodes.len() as u64).into()),
    Field::listed('A', "NodeAI", "NODES(A/I)", |r| r.tally(2, whole_node)),
    Field::listed('F', "NodeAIOT", "NODES(A/I/O/T)", |r| r.tally(4, whole_node)),
    Field::listed('C', "CPUsState", "CPUS(A/I/O/T)", |r| r.tally(4, |node| (node.allocated.cores, node.total.cores))),
    Field::listed('T', "StateLong State StateComplete", "STATE", |r| r.state().cell(true)),
    Field::listed('t', "StateCompact", "STATE", |r| r.state().cell(false)),
    Field::listed('E', "Reason", "REASON", |r| r.outage(|outage| outage.reason.as_str(), "none")),
    Field::listed('H', "TimeStamp", "TIMESTAMP", |r| r.outage(|outage| outage.since, "Unknown")),
    Field::listed('u', "User", "USER", |r| r.outage(|outage| outage.author.as_str(), "Unknown")),
    Field::listed('U', "UserLong", "USER", |r| r.outage(|outage| outage.author.as_str(), "Unknown")),
    Field::listed('i', "Reservation", "RESERVATION", |r| joined(&r.node().reservation, "")),
    Field::listed('c', "CPUs", "CPUS", |r| r.node().total.cores.into()),
    Field::listed('X', "Sockets", "SOCKETS", |r| r.node().sockets.into()),
    Field::listed('Y', "Cores", "CORES", |r| r.node().cores_per_socket.into()),
    Field::listed('Z', "Threads", "THREADS", |r| r.node().threads_per_core.into()),
    Field::listed('z', "SocketCoreThread", "S:C:T", |r| format!("{}:{}:{}", r.node().sockets, r.node().cores_per_socket, r.node().threads_per_core).into()),
    Field::listed('m', "Memory", "MEMORY", |r| Bytes(r.node().total.memory).mib().into()),
    Field::listed(' ', "AllocMem", "ALLOCMEM", |r| Bytes(r.node().allocated.memory).mib().into()),
    Field::listed('e', "FreeMem", "FREE_MEM", |r| free_memory(r.node()).mib().into()),
    Field::listed('G', "Gres", "GRES", |r| gres(r.node(), r.node().total.gpus)),
    Field::listed(' ', "GresUsed", "GRES_USED", |r| gres(r.node(), r.node().allocated.gpus)),
    Field::listed('f', "Features", "AVAIL_FEATURES", |r| joined(&r.node().features, "(null)")),
    Field::listed('b', "features_act", "ACTIVE_FEATURES", |r| joined(&r.node().features, "(null)")),
    Field::listed('V', "Cluster", "CLUSTER", |r| r.cluster.name.as_str().into()),
    // What clients ask for, and is the same everywhere here.
    Field::listed('a', "Available", "AVAIL", |_| "up".into()),
    Field::listed('s', "Size", "JOB_SIZE", |_| "1-infinite".into()),
    Field::listed('r', "Root", "ROOT", |_| "no".into()),
    Field::listed('g', "Groups", "GROUPS", |_| "all".into()),
    Field::listed('S', "AllocNodes", "ALLOCNODES", |_| "all".into()),
    Field::listed('B', "MaxCPUsPerNode", "MAX_CPUS_PER_NODE", |_| "UNLIMITED".into()),
    Field::listed('p', "PriorityTier", "PRIO_TIER", |_| 1.into()),
    Field::listed('w', "Weight", "WEIGHT", |_| 1.into()),
    Field::listed('d', "Disk", "TMP_DISK", |_| 0.into()),
    Field::listed('O', "CPUsLoad", "CPU_LOAD", |_| "N/A".into()),
    Field::listed('v', "Version", "VERSION", |_| crate::DIALECT.into()),
];

pub(super) fn reservation_state(reservation: &Reservation) -> &'static str {
    if (reservation.start..reservation.end).contains(&Time::now()) {
        "ACTIVE"
    } else {
        "INACTIVE"
    }
}

#[rustfmt::skip]
pub const RESERVATION_FIELDS: &[Field<Reservation>] = &[
    Field::listed('n', "Name", "RESV_NAME", |r| Cell::from(r.name.as_str()).ranked(0)),
    Field::listed('t', "State", "STATE", |r| reservation_state(r).into()),
    Field::listed('S', "StartTime", "START_TIME", |r| r.start.into()),
    Field::listed('e', "EndTime", "END_TIME", |r| r.end.into()),
    Field::listed('d', "Duration", "DURATION", |r| Cell::Elapsed(r.end.since(r.start))),
    Field::listed('N', "NodeList", "NODELIST", |r| folded(&r.nodes, "")),
];

#[cfg(test)]
mod tests {
    use super::NodeState::{self, *};

    #[test]
    fn state_flags_are_understood() {
        assert_eq!(NodeState::parse("mix-"), Ok(vec![Mixed]));
        assert_eq!(NodeState::parse("IDLE~"), Ok(vec![Idle]));
        assert_eq!(NodeState::parse("drain*"), Ok(vec![Draining, Drained]));
        assert!(NodeState::parse("busy").is_err());
    }
}
