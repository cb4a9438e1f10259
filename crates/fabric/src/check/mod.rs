//! A fabric as it was found, against the one that was meant.

mod pairing;

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;
use site::{Bandwidth, hostlist};

use self::pairing::Pairing;
use crate::{Fabric, HostId, Origin, Port, SwitchId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    CutOff,
    Missing,
    Miswired,
    Slow,
    Unexpected,
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::CutOff => "cut off",
            Self::Missing => "missing",
            Self::Miswired => "miswired",
            Self::Slow => "slow",
            Self::Unexpected => "unexpected",
        }
    }
}

impl Serialize for Fault {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub fault: Fault,
    /// A switch, a node or a port.
    pub at: String,
    pub detail: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// The cables that were found, the nodes' included.
    pub cables: usize,
    /// What is no fault, but should be known.
    pub notes: Vec<String>,
}

/// One end of a cable. Both fabrics' are numbered as the intended one's, and then the strangers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum End {
    Host(usize),
    Switch(usize, u32),
}

impl End {
    /// Without its port.
    fn device(self) -> End {
        match self {
            End::Switch(switch, _) => End::Switch(switch, 0),
            host => host,
        }
    }
}

#[derive(Clone, Copy)]
struct Wire {
    ends: [End; 2],
    speed: Bandwidth,
}

fn wires(
    fabric: &Fabric,
    host: &dyn Fn(HostId) -> usize,
    switch: &dyn Fn(SwitchId) -> usize,
) -> Vec<Wire> {
    let port = |port: Port| End::Switch(switch(port.switch), port.number);
    let of_nodes = fabric
        .endpoints
        .iter()
        .map(|end| ([End::Host(host(end.host)), port(end.at)], end.speed));
    let wires = of_nodes.chain(
        fabric
            .cables
            .iter()
            .map(|cable| (cable.ends.map(port), cable.speed)),
    );
    wires
        .map(|([a, b], speed)| Wire {
            ends: [a.min(b), a.max(b)],
            speed,
        })
        .collect()
}

/// Takes out of both lists the wires that have the same key, in pairs.
fn pair_off(
    meant: &mut Vec<Wire>,
    found: &mut Vec<Wire>,
    key: &dyn Fn(&Wire) -> [End; 2],
) -> Vec<[Wire; 2]> {
    let mut waiting: BTreeMap<_, Vec<Wire>> = BTreeMap::new();
    meant
        .drain(..)
        .rev()
        .for_each(|wire| waiting.entry(key(&wire)).or_default().push(wire));
    let mut pairs = Vec::new();
    found.retain(|&wire| {
        let partner = waiting.get_mut(&key(&wire)).and_then(Vec::pop);
        pairs.extend(partner.map(|partner| [partner, wire]));
        partner.is_none()
    });
    meant.extend(
        waiting
            .into_values()
            .flat_map(|wires| wires.into_iter().rev()),
    );
    pairs
}

fn speed_name(speed: Bandwidth) -> String {
    speed
        .as_infiniband()
        .map_or_else(|| speed.to_string(), |name| format!("{name} ({speed})"))
}

struct Checker<'a> {
    hosts: Vec<&'a str>,
    switches: Vec<&'a str>,
    verdict: Verdict,
}

impl<'a> Checker<'a> {
    fn new(hosts: Vec<&'a str>, switches: Vec<&'a str>, found: &Fabric) -> Self {
        let cables = found.cables.len() + found.endpoints.len();
        let mut checker = Checker {
            hosts,
            switches,
            verdict: Verdict {
                cables,
                ..Verdict::default()
            },
        };
        for island in found.islands() {
            let nodes = if island.nodes.is_empty() {
                String::new()
            } else {
                format!(", nor have {}", island.nodes)
            };
            checker.add(
                Fault::CutOff,
                island.switches.join(", "),
                format!("has no path to the rest{nodes}"),
            );
        }
        checker
    }

    fn name(&self, end: End) -> String {
        match end {
            End::Host(host) => self.hosts[host].to_owned(),
            End::Switch(switch, 0) => self.switches[switch].to_owned(),
            End::Switch(switch, port) => format!("{}[{port}]", self.switches[switch]),
        }
    }

    fn add(&mut self, fault: Fault, at: String, detail: String) {
        self.verdict.findings.push(Finding { fault, at, detail });
    }

    fn compare_speed(&mut self, found: &Wire, meant: Bandwidth) {
        if found.speed < meant {
            let detail = format!(
                "the link to {} runs at {}, not {}",
                self.name(found.ends[1]),
                speed_name(found.speed),
                speed_name(meant)
            );
            self.add(Fault::Slow, self.name(found.ends[0]), detail);
        }
    }

    /// Without a plan, links should be as fast as most are.
    fn compare_with_most(&mut self, found: &[Wire]) {
        for of_nodes in [true, false] {
            let wires = found
                .iter()
                .filter(|wire| matches!(wire.ends[0], End::Host(_)) == of_nodes);
            let mut counts: BTreeMap<Bandwidth, usize> = BTreeMap::new();
            wires
                .clone()
                .for_each(|wire| *counts.entry(wire.speed).or_default() += 1);
            if let Some((usual, _)) = counts.into_iter().max_by_key(|&(_, count)| count) {
                wires.for_each(|wire| self.compare_speed(wire, usual));
            }
        }
    }

    /// What is left once all that is right has been paired off.
    fn explain(&mut self, meant: Vec<Wire>, found: Vec<Wire>, has_ports: bool) {
        let place = |end: End| if has_ports { end } else { end.device() };
        let mut by_end: HashMap<End, Vec<usize>> = HashMap::new();
        for (index, wire) in meant.iter().enumerate().rev() {
            // A node in another's place is not that node, miswired.
            let own = if matches!(wire.ends[0], End::Host(_)) {
                &wire.ends[..1]
            } else {
                &wire.ends[..]
            };
            own.iter()
                .for_each(|&end| by_end.entry(place(end)).or_default().push(index));
        }
        let mut is_explained = vec![false; meant.len()];
        for wire in found {
            let instead = |(near, far): (End, End)| {
                let index = *by_end
                    .get(&place(near))?
                    .iter()
                    .rfind(|&&index| !is_explained[index])?;
                Some((index, near, far))
            };
            let [a, b] = wire.ends.map(place);
            match instead((a, b)).or_else(|| instead((b, a))) {
                Some((index, near, far)) => {
                    is_explained[index] = true;
                    let [first, second] = meant[index].ends.map(place);
                    let right = if first == near { second } else { first };
                    self.add(
                        Fault::Miswired,
                        self.name(near),
                        format!(
                            "goes to {}, and should go to {}",
                            self.name(far),
                            self.name(right)
                        ),
                    );
                }
                None => self.add(
                    Fault::Unexpected,
                    self.name(a),
                    format!("has a link to {} that is not intended", self.name(b)),
                ),
            }
        }
        for (wire, _) in meant
            .iter()
            .zip(is_explained)
            .filter(|(_, is_explained)| !is_explained)
        {
            let [a, b] = wire.ends.map(place);
            self.add(
                Fault::Missing,
                self.name(a),
                format!("has no link to {}", self.name(b)),
            );
        }
    }

    fn finish(mut self) -> Verdict {
        self.verdict.findings.sort_by_key(|finding| finding.fault);
        self.verdict
    }
}

/// With nothing to compare it with: islands, loops, and links that are slower than most.
pub fn alone(found: &Fabric) -> Verdict {
    let hosts = found.hosts.iter().map(|host| host.name.as_str()).collect();
    let mut checker = Checker::new(
        hosts,
        found
            .switches
            .iter()
            .map(|switch| switch.name.as_str())
            .collect(),
        found,
    );
    checker.compare_with_most(&wires(found, &|host| host.0 as usize, &SwitchId::index));
    for cable in found
        .cables
        .iter()
        .filter(|cable| cable.ends[0].switch == cable.ends[1].switch)
    {
        let [a, b] = cable.ends.map(|port| found.port_name(port));
        checker.add(
            Fault::Miswired,
            a,
            format!("goes to {b}, on the same switch"),
        );
    }
    checker.finish()
}

pub fn against(found: &Fabric, intended: &Fabric) -> Verdict {
    let Pairing {
        hosts,
        switches,
        by_place,
    } = Pairing::of(found, intended);
    // What was found goes by the name that it was found under.
    let mut host_names: Vec<_> = intended
        .hosts
        .iter()
        .map(|host| host.name.as_str())
        .collect();
    let mut switch_names: Vec<_> = intended
        .switches
        .iter()
        .map(|switch| switch.name.as_str())
        .collect();
    let hosts = renumber(
        &hosts,
        found.hosts.iter().map(|host| host.name.as_str()),
        &mut host_names,
    );
    let switches = renumber(
        &switches,
        found.switches.iter().map(|switch| switch.name.as_str()),
        &mut switch_names,
    );
    let mut checker = Checker::new(host_names, switch_names, found);
    if by_place {
        checker.verdict.notes.push(
            "the two have no node's name in common, so nodes were matched by where they are".into(),
        );
    }

    let mut meant = wires(intended, &|host| host.0 as usize, &SwitchId::index);
    let mut seen = wires(found, &|host| hosts[host.0 as usize], &|switch| {
        switches[switch.index()]
    });
    let has_ports = [found, intended]
        .iter()
        .all(|fabric| !matches!(fabric.origin, Origin::TopologyConf));
    let devices = |wire: &Wire| wire.ends.map(End::device);
    if has_ports {
        let exact = pair_off(&mut meant, &mut seen, &|wire| wire.ends);
        let moved = pair_off(&mut meant, &mut seen, &devices);
        exact
            .iter()
            .chain(&moved)
            .for_each(|[meant, seen]| checker.compare_speed(seen, meant.speed));
        if !moved.is_empty() {
            checker.verdict.notes.push(format!(
                "cables that join the right devices by other ports, which is no fault: {}",
                moved.len()
            ));
        }
    } else {
        // A topology.conf may have one switch for all the spines, and one port for each node.
        checker.compare_with_most(&seen);
        checker
            .verdict
            .notes
            .push("with a topology.conf, only the switch of each node is compared".into());
        [&mut meant, &mut seen]
            .into_iter()
            .for_each(|wires| wires.retain(|wire| matches!(wire.ends[0], End::Host(_))));
        let right: HashSet<_> = pair_off(&mut meant, &mut seen, &devices)
            .iter()
            .map(|[wire, _]| wire.ends[0])
            .collect();
        [&mut meant, &mut seen]
            .into_iter()
            .for_each(|wires| wires.retain(|wire| !right.contains(&wire.ends[0])));
    }

    // A switch that is not there is one finding, not one for each of its cables.
    let present: HashSet<_> = switches.iter().copied().collect();
    let cabled: HashSet<_> = seen.iter().map(|wire| wire.ends[0]).collect();
    for switch in (0..intended.switches.len()).filter(|switch| !present.contains(switch)) {
        let is_on_it = |wire: &mut Wire| {
            devices(wire).contains(&End::Switch(switch, 0))
                && !(matches!(wire.ends[0], End::Host(_)) && cabled.contains(&wire.ends[0]))
        };
        let lost: Vec<_> = meant.extract_if(.., is_on_it).collect();
        let nodes = lost
            .iter()
            .filter(|wire| matches!(wire.ends[0], End::Host(_)))
            .map(|wire| checker.name(wire.ends[0]));
        let mut nodes: Vec<_> = nodes.collect();
        nodes.dedup();
        let with = if nodes.is_empty() {
            String::new()
        } else {
            format!(", among them those of {}", hostlist::fold(nodes))
        };
        if has_ports || !lost.is_empty() {
            checker.add(
                Fault::Missing,
                checker.name(End::Switch(switch, 0)),
                format!(
                    "this switch was not found, nor its {} cables{with}",
                    lost.len()
                ),
            );
        }
    }
    checker.explain(meant, seen, has_ports);
    checker.finish()
}

/// Gives each thing that was found its partner's number, or else a new one, and notes its name.
fn renumber<'a>(
    partners: &[Option<usize>],
    found: impl Iterator<Item = &'a str>,
    names: &mut Vec<&'a str>,
) -> Vec<usize> {
    let number = |(partner, name): (&Option<usize>, &'a str)| {
        let number = partner.unwrap_or(names.len());
        names.resize(names.len().max(number + 1), name);
        names[number] = name;
        number
    };
    partners.iter().zip(found).map(number).collect()
}
