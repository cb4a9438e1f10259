//! The user guide, made from the site file.

use askama::Template;
use ledger::{Allocation, Tariff};
use site::{Bytes, Limit, NodeType, Partition, Role, Seconds, Site, Su};

use super::shown::Shown;
use crate::reply::Outcome;
use crate::visit::Visit;

pub const TABS: [(&str, &str); 3] = [
    ("/guide", "Guide"),
    ("/courses", "Training"),
    ("/surveys", "Surveys"),
];

#[derive(Template)]
#[template(path = "guide.html")]
struct Guide<'a> {
    v: &'a Visit<'a>,
    site: &'a Site,
    starters: Vec<site::Template>,
}

impl Guide<'_> {
    /// Each type that runs jobs, and how many there are.
    fn hardware(&self) -> Vec<(&NodeType, usize)> {
        let count = |index| {
            self.site
                .nodes
                .iter()
                .filter(|node| node.node_type == index)
                .count()
        };
        let kinds = self
            .site
            .node_types
            .iter()
            .enumerate()
            .filter(|(_, kind)| kind.role == Role::Compute);
        kinds.map(|(index, kind)| (kind, count(index))).collect()
    }

    fn logins(&self) -> Vec<&str> {
        let nodes = self
            .site
            .nodes
            .iter()
            .filter(|node| self.site.node_types[node.node_type].role == Role::Login);
        nodes.map(|node| node.name.as_str()).take(4).collect()
    }

    /// What an hour costs on one whole node of a partition's first type.
    fn node_hour(&self, partition: &Partition) -> Su {
        let whole = partition.nodes.first().map(|&node| self.site.type_of(node));
        let allocation = whole.map(|kind| Allocation {
            nodes: 1,
            cores: kind.cores(),
            gpus: kind.gpus(),
            memory: Bytes(kind.memory.0),
        });
        Tariff::new(&partition.rate, allocation.unwrap_or_default()).price(Seconds::HOUR)
    }

    fn notes(&self, partition: &Partition) -> String {
        let preemptors: Vec<_> = partition
            .preempted_by
            .iter()
            .map(|&id| self.site.partition(id).name.as_str())
            .collect();
        let projects: Vec<_> = partition
            .projects
            .iter()
            .map(|name| name.as_str())
            .collect();
        let notes = [
            partition.default.then(|| "The default.".to_owned()),
            partition
                .whole_nodes
                .then(|| "A job gets, and pays for, whole nodes.".to_owned()),
            (!preemptors.is_empty()).then(|| {
                format!(
                    "Jobs of {} may displace yours, with {} of warning.",
                    preemptors.join(" and "),
                    partition.grace_time
                )
            }),
            (!projects.is_empty()).then(|| format!("Only for {}.", projects.join(", "))),
        ];
        notes.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    fn limits(&self) -> Vec<String> {
        let lines = |who: &'static str, limit: Limit| {
            let all = [
                (limit.cores, "cores"),
                (limit.gpus, "GPUs"),
                (limit.running_jobs, "running jobs"),
                (limit.submitted_jobs, "jobs in the queue"),
            ];
            all.into_iter().filter_map(move |(most, what)| {
                Some(format!(
                    "One {who} may have {} {what} at a time.",
                    most?.shown()
                ))
            })
        };
        lines("user", self.site.limits.user)
            .chain(lines("project", self.site.limits.project))
            .collect()
    }
}

pub fn page(v: &Visit) -> Outcome {
    v.page(
        "User guide",
        &Guide {
            v,
            site: &v.site,
            starters: super::starters::all(&v.site),
        },
    )
}
