//! Which switch and node of the intended fabric each one that was found is.
//!
//! Real switches seldom have the names of a plan, so they are known by what is cabled to them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::{Fabric, HostId, Port, SwitchId};

/// For each of the found fabric's, a position in the intended one's.
pub struct Pairing {
    pub hosts: Vec<Option<usize>>,
    pub switches: Vec<Option<usize>>,
    /// The nodes' names were of no use.
    pub by_place: bool,
}

/// For a found switch and an intended one: the cables that they have alike, and how many of those
/// are on the very same port.
type Votes = BTreeMap<(SwitchId, SwitchId), (u32, u32)>;

struct Switches {
    partners: Vec<Option<SwitchId>>,
    is_taken: Vec<bool>,
}

impl Switches {
    /// Whether both were still free.
    fn pair(&mut self, found: SwitchId, intended: SwitchId) -> bool {
        let are_free = self.partners[found.index()].is_none() && !self.is_taken[intended.index()];
        if are_free {
            self.partners[found.index()] = Some(intended);
            self.is_taken[intended.index()] = true;
        }
        are_free
    }

    /// Pairs the likeliest first, and says how many.
    fn elect(&mut self, votes: Votes) -> usize {
        let mut votes: Vec<_> = votes.into_iter().collect();
        votes.sort_by_key(|&(_, count)| Reverse(count));
        votes
            .into_iter()
            .filter(|&((found, intended), _)| self.pair(found, intended))
            .count()
    }
}

fn vote(votes: &mut Votes, found: SwitchId, intended: SwitchId, is_exact: bool) {
    let (alike, exact) = votes.entry((found, intended)).or_default();
    (*alike, *exact) = (*alike + 1, *exact + u32::from(is_exact));
}

impl Pairing {
    pub fn of(found: &Fabric, intended: &Fabric) -> Pairing {
        let mut switches = Switches {
            partners: vec![None; found.switches.len()],
            is_taken: vec![false; intended.switches.len()],
        };
        let by_guid: HashMap<_, _> = intended
            .switch_ids()
            .filter_map(|id| Some((intended[id].guid?, id)))
            .collect();
        for switch in found.switch_ids() {
            if let Some(&same) = found[switch].guid.and_then(|guid| by_guid.get(&guid)) {
                switches.pair(switch, same);
            }
        }

        let mut hosts = vec![None; found.hosts.len()];
        for host in intended.host_ids() {
            if let Some(same) = found.host_named(&intended[host].name) {
                hosts[same.0 as usize] = Some(host);
            }
        }
        let by_place = hosts.iter().all(Option::is_none);
        if by_place {
            let (ours, theirs) = (leaves_in_order(found), leaves_in_order(intended));
            ours.into_iter()
                .zip(theirs)
                .for_each(|(found, intended)| _ = switches.pair(found, intended));
            hosts = hosts_by_place(found, intended, &switches.partners);
        }
        let mut votes = Votes::new();
        for (host, same) in found
            .host_ids()
            .zip(&hosts)
            .filter_map(|(host, same)| Some((host, (*same)?)))
        {
            for (ours, theirs) in found[host]
                .endpoints
                .clone()
                .zip(intended[same].endpoints.clone())
            {
                let (ours, theirs) = (found.endpoints[ours].at, intended.endpoints[theirs].at);
                vote(
                    &mut votes,
                    ours.switch,
                    theirs.switch,
                    ours.number == theirs.number,
                );
            }
        }
        switches.elect(votes);
        while switches.elect(neighbours(found, intended, &switches)) > 0 {}
        Pairing {
            hosts: hosts
                .iter()
                .map(|host| host.map(|host| host.0 as usize))
                .collect(),
            switches: switches
                .partners
                .iter()
                .map(|switch| switch.map(SwitchId::index))
                .collect(),
            by_place,
        }
    }
}

/// The switches that have nodes, in the order of their first nodes' names.
fn leaves_in_order(fabric: &Fabric) -> Vec<SwitchId> {
    let mut is_listed = vec![false; fabric.switches.len()];
    let switches = fabric.endpoints.iter().map(|end| end.at.switch);
    switches
        .filter(|switch| {
            fabric[*switch].level == 0 && !std::mem::replace(&mut is_listed[switch.index()], true)
        })
        .collect()
}

/// A node is taken for the one that is meant to be on its port, or else for another of its switch.
fn hosts_by_place(
    found: &Fabric,
    intended: &Fabric,
    partners: &[Option<SwitchId>],
) -> Vec<Option<HostId>> {
    let first_port =
        |fabric: &Fabric, host: HostId| fabric.endpoints[fabric[host].endpoints.start].at;
    let mut free: BTreeMap<Port, HostId> = intended
        .host_ids()
        .map(|host| (first_port(intended, host), host))
        .collect();
    let place = |host| {
        let port = first_port(found, host);
        Some(Port {
            switch: partners[port.switch.index()]?,
            ..port
        })
    };
    let mut hosts: Vec<_> = found
        .host_ids()
        .map(|host| free.remove(&place(host)?))
        .collect();
    for (host, same) in found
        .host_ids()
        .zip(&mut hosts)
        .filter(|(_, same)| same.is_none())
    {
        *same = place(host).and_then(|port| {
            let (&any, _) = free
                .range(
                    Port { number: 0, ..port }..Port {
                        number: u32::MAX,
                        ..port
                    },
                )
                .next()?;
            free.remove(&any)
        });
    }
    hosts
}

/// Unpaired switches, by their cables to those that are paired.
fn neighbours(found: &Fabric, intended: &Fabric, switches: &Switches) -> Votes {
    let mut votes = Votes::new();
    for (ours, theirs) in found
        .switch_ids()
        .zip(&switches.partners)
        .filter_map(|(ours, theirs)| Some((ours, (*theirs)?)))
    {
        for our_bundle in found
            .hops(ours)
            .chunk_by(|a, b| a.to == b.to)
            .filter(|bundle| switches.partners[bundle[0].to.index()].is_none())
        {
            for their_bundle in intended
                .hops(theirs)
                .chunk_by(|a, b| a.to == b.to)
                .filter(|bundle| !switches.is_taken[bundle[0].to.index()])
            {
                for hop in our_bundle.iter().take(their_bundle.len()) {
                    let port = found.ports_of(hop.link)[0].number;
                    let is_exact = their_bundle
                        .iter()
                        .any(|hop| intended.ports_of(hop.link)[0].number == port);
                    vote(&mut votes, hop.to, their_bundle[0].to, is_exact);
                }
            }
        }
    }
    votes
}
