//! A fabric while it is put together, and the structure that is then found in it.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::OnceLock;

use site::{Bandwidth, ParseError, limits};

use super::{
    Cable, Endpoint, Fabric, Hop, Host, HostId, LinkId, LinkKind, Origin, Port, Switch, SwitchId,
};

/// Twice this still fits in the byte that holds a distance.
const MOST_DEEP: u32 = 126;

#[derive(Default)]
pub struct Draft {
    pub switches: Vec<Switch>,
    pub hosts: Vec<Host>,
    pub endpoints: Vec<Endpoint>,
    pub cables: Vec<Cable>,
    pub notes: Vec<String>,
}

/// A key that sorts `n2` before `n10`.
pub fn naturally(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| {
        (
            if run[0].is_ascii_digit() {
                run.len()
            } else {
                0
            },
            run.to_vec(),
        )
    })
    .collect()
}

impl Draft {
    pub fn add_switch(&mut self, switch: Switch) -> SwitchId {
        self.switches.push(switch);
        SwitchId(self.switches.len() as u32 - 1)
    }

    /// Gives a switch one more port.
    pub fn next_port(&mut self, switch: SwitchId) -> Port {
        let ports = &mut self.switches[switch.index()].ports;
        *ports += 1;
        Port {
            switch,
            number: *ports,
        }
    }

    pub fn connect(&mut self, a: SwitchId, b: SwitchId, speed: Bandwidth, kind: LinkKind) {
        let ends = [self.next_port(a), self.next_port(b)];
        self.cables.push(Cable { ends, speed, kind });
    }

    /// Its endpoints must follow.
    pub fn add_host(&mut self, name: String, is_named: bool) {
        let next = self.endpoints.len();
        self.hosts.push(Host {
            name,
            is_named,
            endpoints: next..next,
        });
    }

    /// Cables the newest host to a port, and gives it the next address.
    pub fn attach(&mut self, at: Port, speed: Bandwidth) -> &mut Endpoint {
        let (host, lid) = (self.hosts.len() - 1, self.endpoints.len() as u32 + 1);
        self.hosts[host].endpoints.end += 1;
        self.endpoints.push_mut(Endpoint {
            host: HostId(host as u32),
            at,
            speed,
            lids: lid..lid + 1,
            guid: None,
            position: lid - 1,
        })
    }

    /// For a draft whose switches already have their levels and groups.
    pub fn finish(self, title: String, origin: Origin) -> Fabric {
        let mut hops = Vec::with_capacity(2 * self.cables.len());
        for (cable, index) in self.cables.iter().zip(0..) {
            let [a, b] = cable.ends.map(|end| end.switch);
            if a != b {
                hops.extend([(a, b, LinkId(2 * index)), (b, a, LinkId(2 * index + 1))]);
            }
        }
        hops.sort_unstable();
        let first_hop = (0..=self.switches.len())
            .map(|switch| hops.partition_point(|hop| hop.0.index() < switch) as u32);
        let speeds = (self.cables.iter().map(|cable| cable.speed))
            .chain(self.endpoints.iter().map(|end| end.speed));
        Fabric {
            title,
            origin,
            first_hop: first_hop.collect(),
            hops: hops.iter().map(|&(_, to, link)| Hop { to, link }).collect(),
            capacities: speeds.flat_map(|speed| [speed.0 as f64; 2]).collect(),
            switches: self.switches,
            hosts: self.hosts,
            endpoints: self.endpoints,
            cables: self.cables,
            notes: self.notes,
            names: OnceLock::new(),
            distances: OnceLock::new(),
        }
    }

    /// For a draft that was read from a file, and may have any shape.
    pub fn examine(self, title: String, origin: Origin) -> Result<Fabric, ParseError> {
        if self.switches.len() > limits::FABRIC_SWITCHES {
            let cause = format!("it has more than {} switches", limits::FABRIC_SWITCHES);
            return Err(ParseError::new(cause, "give one subnet at a time"));
        }
        if self.hosts.is_empty() {
            return Err(ParseError::new(
                "no node is cabled to a switch",
                "give the whole fabric, with its nodes",
            ));
        }
        let mut fabric = self.finish(title, origin);
        fabric.find_islands()?;
        fabric.find_levels();
        fabric.find_groups();
        let mut order: Vec<_> = (0..fabric.endpoints.len()).collect();
        order.sort_by_key(|&end| {
            let at = fabric.endpoints[end].at;
            (fabric[at.switch].group, at)
        });
        for (end, position) in order.into_iter().zip(0..) {
            fabric.endpoints[end].position = position;
        }
        Ok(fabric)
    }
}

impl Fabric {
    /// Breadth first from `starts`, through switches that `admits` and that have no depth yet.
    fn flood(
        &self,
        starts: &[SwitchId],
        depths: &mut [Option<u32>],
        admits: impl Fn(&Switch) -> bool,
    ) -> Vec<SwitchId> {
        let mut reached = Vec::new();
        let mut queue: VecDeque<_> = starts.iter().map(|&start| (start, 0)).collect();
        while let Some((switch, depth)) = queue.pop_front() {
            if depths[switch.index()].is_none() && admits(&self[switch]) {
                depths[switch.index()] = Some(depth);
                reached.push(switch);
                queue.extend(self.hops(switch).iter().map(|hop| (hop.to, depth + 1)));
            }
        }
        reached
    }

    fn components(
        &self,
        depths: &mut [Option<u32>],
        admits: impl Fn(&Switch) -> bool,
    ) -> Vec<Vec<SwitchId>> {
        let all = self
            .switch_ids()
            .map(|start| self.flood(&[start], depths, &admits));
        all.filter(|component| !component.is_empty()).collect()
    }

    /// How many endpoints each switch has.
    pub(crate) fn populations(&self) -> Vec<u32> {
        let mut counts = vec![0; self.switches.len()];
        self.endpoints
            .iter()
            .for_each(|end| counts[end.at.switch.index()] += 1);
        counts
    }

    fn find_islands(&mut self) -> Result<(), ParseError> {
        let mut depths = vec![None; self.switches.len()];
        let mut islands = self.components(&mut depths, |_| true);
        if let Some(far) = depths.iter().position(|&depth| depth > Some(MOST_DEEP)) {
            let cause = format!(
                "switch {} is more than {MOST_DEEP} links from another",
                self.switches[far].name
            );
            return Err(ParseError::new(
                cause,
                "check the file: InfiniBand itself reaches only 64",
            ));
        }
        let populations = self.populations();
        islands.sort_by_cached_key(|island| {
            Reverse(
                island
                    .iter()
                    .map(|switch| populations[switch.index()])
                    .sum::<u32>(),
            )
        });
        for (island, number) in islands.iter().zip(0..) {
            island
                .iter()
                .for_each(|switch| self.switches[switch.index()].island = number);
        }
        Ok(())
    }

    /// A spine may have a subnet manager or a few servers on it, and is still no leaf.
    fn find_levels(&mut self) {
        let populations = self.populations();
        let is_leaf = |&switch: &SwitchId| {
            let own = populations[switch.index()];
            let fuller = self
                .hops(switch)
                .iter()
                .filter(|hop| populations[hop.to.index()] > 2 * own);
            own > 0 && 2 * fuller.count() <= self.hops(switch).len()
        };
        let leaves: Vec<_> = self.switch_ids().filter(is_leaf).collect();
        let mut depths = vec![None; self.switches.len()];
        self.flood(&leaves, &mut depths, |_| true);
        for (switch, depth) in self.switches.iter_mut().zip(depths) {
            switch.level = depth.unwrap_or(0);
        }
    }

    /// A pod is what holds together without the switches above the second level.
    fn find_groups(&mut self) {
        let pods = self.components(&mut vec![None; self.switches.len()], |switch| {
            switch.level < 2
        });
        for (pod, number) in pods.iter().zip(0..) {
            pod.iter()
                .for_each(|switch| self.switches[switch.index()].group = Some(number));
        }
    }
}
