//! What a scheduler must know of a fabric, and what its placements come to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use site::{NodeId, ParseError, Placement, Site, Wiring};

use crate::SiteFabric;
use crate::traffic::{Job, Model, Pattern};

/// Jobs that run at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct Crowding {
    /// For each job, the time of its communication over what its nodes' own links would allow.
    pub stretches: Vec<f64>,
    /// Cables between switches that several jobs use in the same direction.
    pub shared_links: usize,
}

/// `None` if the site takes any nodes, so that its fabric need not be read.
pub fn wiring(site: &Site) -> Result<Option<Wiring>, ParseError> {
    if site.fabric.placement == Placement::Any {
        return Ok(None);
    }
    Ok(SiteFabric::of(site)?.map(|fabric| fabric.wiring(site)))
}

impl SiteFabric {
    /// Nodes that are not on the fabric count as one more switch, in a group of its own.
    fn wiring(&self, site: &Site) -> Wiring {
        let (mut wiring, grid) = (Wiring::default(), self.fabric.grid());
        let (mut switches, mut groups) = (BTreeMap::new(), BTreeMap::new());
        for place in (0..site.nodes.len() as u32).map(|node| self.place(NodeId(node))) {
            let switch = *switches.entry(place).or_insert_with(|| {
                let next = groups.len() as u32;
                let group = groups.entry(place.map(|place| place.group));
                wiring.groups.push(*group.or_insert(next));
                let coordinates = place.map(|place| self.fabric.coordinates(place.switch));
                wiring
                    .coordinates
                    .extend(grid.map(|_| coordinates.unwrap_or_default()));
                wiring.groups.len() as u32 - 1
            });
            wiring.switches.push(switch);
        }
        wiring.rings.extend(
            grid.filter(|grid| grid.wraps)
                .iter()
                .flat_map(|grid| &grid.sides),
        );
        wiring
    }

    /// Every job runs `pattern` on its nodes in the order given, under the fabric's usual routing.
    /// Nodes that are not on the fabric send nothing.
    pub fn crowding(
        &self,
        jobs: &[Vec<NodeId>],
        pattern: &Pattern,
    ) -> Result<Crowding, ParseError> {
        let model = Model::usual(&self.fabric);
        let job = |nodes: &Vec<NodeId>| {
            let hosts: Vec<_> = nodes.iter().filter_map(|&node| self.host(node)).collect();
            let matrix = pattern.matrix(hosts.len() as u32, model.seed)?;
            Ok(Job::new(String::new(), &hosts, &matrix, 1))
        };
        let jobs = jobs
            .iter()
            .map(job)
            .collect::<Result<Vec<_>, ParseError>>()?;
        let simulation = model.simulate(&self.fabric, &jobs)?;
        let stretch =
            |(job, outcome): (&Job, &crate::traffic::JobOutcome)| match job.flows.is_empty() {
                true => 1.0,
                false => (outcome.seconds / self.unhindered(job)).max(1.0),
            };
        Ok(Crowding {
            stretches: jobs.iter().zip(&simulation.jobs).map(stretch).collect(),
            shared_links: simulation.shared_links,
        })
    }

    /// The seconds that a job's busiest node takes to send or receive its bytes through one port.
    fn unhindered(&self, job: &Job) -> f64 {
        let mut bytes = FxHashMap::<_, f64>::default();
        for flow in &job.flows {
            for end in [(flow.from, true), (flow.to, false)] {
                *bytes.entry(end).or_default() += flow.bytes;
            }
        }
        let most = bytes.into_values().fold(0.0, f64::max);
        self.fabric.seconds(self.fabric.uplink(0), most)
    }
}
