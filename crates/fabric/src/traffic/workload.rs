//! From what is said of jobs to their nodes and traffic.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use fastrand::Rng;
use site::{ParseError, hostlist};

use super::{Job, Matrix, Measured, Pattern, check_flows};
use crate::formats::{Faults, in_file, read_text};
use crate::{Fabric, HostId};

#[derive(Clone, Debug, PartialEq)]
pub enum Traffic {
    Pattern(Pattern),
    /// `matrix:PATH`.
    Measured(PathBuf),
}

impl FromStr for Traffic {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.strip_prefix("matrix:") {
            Some(path) => Ok(Traffic::Measured(path.into())),
            None => text.parse().map(Traffic::Pattern),
        }
    }
}

/// A job, as it was asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    pub name: Option<String>,
    /// A host list, or a count. `None` is as many as its traffic is for, or else all.
    pub nodes: Option<String>,
    pub traffic: Option<Traffic>,
}

impl FromStr for Request {
    type Err = ParseError;

    /// `NODES` or `NODES:TRAFFIC`.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (nodes, traffic) = text
            .split_once(':')
            .map_or((text, None), |(nodes, traffic)| (nodes, Some(traffic)));
        Ok(Request {
            name: None,
            nodes: Some(nodes.trim().to_owned()),
            traffic: traffic.map(str::parse).transpose()?,
        })
    }
}

impl Request {
    /// From lines of a name, a host list and perhaps traffic, as `squeue -o '%i %N'` prints them.
    pub fn read_all(path: &Path) -> Result<Vec<Request>, ParseError> {
        let (text, mut faults, mut requests) = (read_text(path)?, Faults::default(), Vec::new());
        for (line, text) in (1..)
            .zip(text.lines())
            .filter(|(_, text)| !text.trim_start().starts_with('#'))
        {
            let words: Vec<_> = text
                .split(|c: char| c.is_whitespace() || c == '|')
                .filter(|word| !word.is_empty())
                .collect();
            let form =
                "write lines like `1234 n[01-16] stencil`, as squeue -h -t R -o '%i %N' does";
            let request = match words[..] {
                [] => continue,
                [_, nodes, ..]
                    if ["nodelist", "nodes"].contains(&nodes.to_ascii_lowercase().as_str()) =>
                {
                    continue;
                }
                [name, nodes] => Ok((name, nodes, None)),
                [name, nodes, traffic] => {
                    traffic.parse().map(|traffic| (name, nodes, Some(traffic)))
                }
                _ => Err(ParseError::about(text, "is not a job and its nodes", form)),
            };
            let request = request.map(|(name, nodes, traffic)| Request {
                name: Some(name.into()),
                nodes: Some(nodes.into()),
                traffic,
            });
            requests.extend(faults.note(line, request));
        }
        faults.or(requests).map_err(|fault| in_file(path, fault))
    }
}

/// A job with its nodes, and its traffic still between ranks.
pub struct Allocation {
    pub name: String,
    pub hosts: Vec<HostId>,
    pub matrix: Matrix,
    pub ranks_per_node: u32,
    /// The matrix named nodes, and each stands as one rank.
    pub is_by_node: bool,
    pub notes: Vec<String>,
}

impl Allocation {
    pub fn job(&self) -> Job {
        Job::new(
            self.name.clone(),
            &self.hosts,
            &self.matrix,
            self.ranks_per_node,
        )
    }
}

/// What holds for every job, unless it says otherwise.
pub struct Workload {
    pub traffic: Traffic,
    /// By default, what its traffic's ranks and its nodes make it.
    pub ranks_per_node: Option<u32>,
    /// Jobs that give only a count get random nodes, and not the first that are free.
    pub scatter: bool,
    pub seed: u64,
}

impl Workload {
    pub fn allocate(
        &self,
        fabric: &Fabric,
        requests: &[Request],
    ) -> Result<Vec<Allocation>, ParseError> {
        let named = |(nth, request): (usize, &Request)| {
            request
                .name
                .clone()
                .unwrap_or_else(|| (nth + 1).to_string())
        };
        let names: Vec<_> = requests.iter().enumerate().map(named).collect();
        let of_job = |nth: usize, fault: ParseError| match requests.len() {
            1 => fault,
            _ => ParseError::new(format!("job {}: {}", names[nth], fault.cause), fault.remedy),
        };
        let mut is_taken = vec![false; fabric.hosts.len()];
        let mut lists = Vec::new();
        for (nth, request) in requests.iter().enumerate() {
            let list = request
                .nodes
                .as_ref()
                .filter(|nodes| nodes.parse::<usize>().is_err());
            let hosts = list
                .map(|list| fabric.find_hosts(list))
                .transpose()
                .map_err(|fault| of_job(nth, fault))?;
            hosts
                .iter()
                .flatten()
                .for_each(|host| is_taken[host.0 as usize] = true);
            lists.push(hosts);
        }
        let mut free: Vec<_> = fabric
            .host_ids()
            .filter(|host| !is_taken[host.0 as usize])
            .collect();
        if self.scatter {
            Rng::with_seed(self.seed).shuffle(&mut free);
        }
        let (mut free, mut allocations, mut transfers) = (&free[..], Vec::new(), 0);
        for (nth, (request, hosts)) in requests.iter().zip(lists).enumerate() {
            let allocation = self
                .one(fabric, request, hosts, &mut free, nth)
                .map_err(|fault| of_job(nth, fault))?;
            transfers += allocation.matrix.transfers.len() as u64;
            check_flows(transfers)?;
            allocations.push(Allocation {
                name: names[nth].clone(),
                ..allocation
            });
        }
        Ok(allocations)
    }

    fn one(
        &self,
        fabric: &Fabric,
        request: &Request,
        listed: Option<Vec<HostId>>,
        free: &mut &[HostId],
        nth: usize,
    ) -> Result<Allocation, ParseError> {
        let count = request.nodes.as_ref().and_then(|count| count.parse().ok());
        let left = free.len() as u64;
        let mut hosts = |by_default: Option<usize>| match listed.clone() {
            Some(hosts) if !hosts.is_empty() => Ok(hosts),
            _ => take(free, count.or(listed.as_ref().map(Vec::len)).or(by_default)),
        };
        let (
            hosts,
            Measured {
                matrix,
                names,
                mut notes,
            },
        ) = match request.traffic.as_ref().unwrap_or(&self.traffic) {
            Traffic::Pattern(pattern) => {
                let each = self.ranks_per_node.unwrap_or(1);
                let hosts = hosts(
                    pattern
                        .ranks()
                        .map(|ranks| ranks.div_ceil(each.into()).min(left) as usize),
                )?;
                let ranks = pattern
                    .ranks()
                    .unwrap_or(hosts.len() as u64 * u64::from(each));
                check_flows(ranks)?;
                (
                    hosts,
                    Measured {
                        matrix: pattern.matrix(ranks as u32, self.seed.wrapping_add(nth as u64))?,
                        ..Measured::default()
                    },
                )
            }
            Traffic::Measured(path) => {
                let measured = Measured::read(path)?;
                match measured.names.is_empty() {
                    true => (hosts(None)?, measured),
                    false => (
                        by_name(fabric, &measured.names, listed.as_deref(), count)
                            .map_err(|fault| in_file(path, fault))?,
                        measured,
                    ),
                }
            }
        };
        let is_by_node = !names.is_empty();
        if is_by_node && self.ranks_per_node.is_some() {
            notes.push("--ranks-per-node has no effect on a matrix between nodes".into());
        }
        let ranks_per_node = if is_by_node {
            1
        } else {
            self.share(matrix.ranks, hosts.len() as u32)?
        };
        Ok(Allocation {
            name: String::new(),
            hosts,
            matrix,
            ranks_per_node,
            is_by_node,
            notes,
        })
    }

    /// The ranks on each node. Only the last may have fewer, and only if the number was given.
    fn share(&self, ranks: u32, nodes: u32) -> Result<u32, ParseError> {
        let cause = match self.ranks_per_node {
            None if ranks.is_multiple_of(nodes) => return Ok(ranks / nodes),
            Some(each) if ranks.div_ceil(each) == nodes => return Ok(each),
            None => {
                format!("the traffic's {ranks} ranks do not match the allocation's {nodes} nodes")
            }
            Some(each) => format!(
                "the traffic's {ranks} ranks, at {each} a node, need {} nodes, and the allocation has {nodes}",
                ranks.div_ceil(each)
            ),
        };
        Err(ParseError::new(
            cause,
            "give the job's own nodes with --nodes, and --ranks-per-node if the last is not full",
        ))
    }
}

/// The next free nodes, in the fabric's order as a scheduler would list them.
fn take(free: &mut &[HostId], count: Option<usize>) -> Result<Vec<HostId>, ParseError> {
    let (left, count) = (free.len(), count.unwrap_or(free.len()));
    let taken = free.split_off(..count).filter(|taken| !taken.is_empty());
    let mut hosts = taken.map(<[_]>::to_vec).ok_or_else(|| {
        ParseError::new(
            format!("it asks for {count} nodes, and {left} are free"),
            "give from 1 to that many, or a host list",
        )
    })?;
    hosts.sort_unstable();
    Ok(hosts)
}

/// The nodes that a matrix names, which must be in the allocation if there is one.
fn by_name(
    fabric: &Fabric,
    names: &[String],
    listed: Option<&[HostId]>,
    count: Option<usize>,
) -> Result<Vec<HostId>, ParseError> {
    let hosts = names
        .iter()
        .map(|name| fabric.find_host(name))
        .collect::<Result<Vec<_>, _>>()?;
    let allowed: rustc_hash::FxHashSet<_> = listed.unwrap_or(&hosts).iter().collect();
    let outside: Vec<_> = hosts
        .iter()
        .filter(|host| !allowed.contains(host))
        .map(|&host| &fabric[host].name)
        .collect();
    let cause = match count {
        _ if !outside.is_empty() => format!(
            "it has traffic of {}, outside the allocation",
            hostlist::fold(outside)
        ),
        Some(count) if count != hosts.len() => format!(
            "it names {} nodes, and the allocation has {count}",
            hosts.len()
        ),
        _ => return Ok(hosts),
    };
    Err(ParseError::new(
        cause,
        "give the nodes that it was measured on, or none",
    ))
}
