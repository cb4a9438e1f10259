//! What the storage system can take, what holds it back, and how long a checkpoint lasts.

use serde::Serialize;
use site::{Role, Site, StorageSystem, Tier};

use crate::tidy;

#[derive(Clone, Debug, Serialize)]
pub struct Storage {
    /// From the nodes to the disks. All that is written passes each.
    pub stages: Vec<Stage>,
    pub bottleneck: &'static str,
    pub gb_per_s: f64,
    pub capacity_tb: Option<f64>,
    /// What the site file's areas claim.
    pub areas_tb: f64,
    pub checkpoint_tb: f64,
    pub checkpoint_s: f64,
    pub burst_buffer: Option<Buffered>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stage {
    pub name: &'static str,
    pub count: u64,
    /// Of all of them.
    pub gb_per_s: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Buffered {
    pub capacity_tb: f64,
    /// Until the job can go on. What does not fit is written through at the same time.
    pub checkpoint_s: f64,
    /// Whether it holds all of one.
    pub fits: bool,
}

/// The memory of each compute node, in bytes.
fn memories(site: &Site) -> Vec<f64> {
    let types = site
        .nodes
        .iter()
        .map(|node| &site.node_types[node.node_type]);
    types
        .filter(|it| it.role == Role::Compute)
        .map(|it| it.memory.0 as f64)
        .collect()
}

/// The seconds in which each node's part passes a shared `rate`, and its own link.
fn seconds(parts: &[f64], rate: f64, system: &StorageSystem) -> f64 {
    let largest = parts.iter().copied().fold(0.0, f64::max);
    let slowest = system
        .client_bandwidth
        .map_or(0.0, |link| largest / link.0 as f64);
    slowest.max(parts.iter().sum::<f64>() / rate)
}

fn buffered(buffer: &Tier, parts: &[f64], rate: f64, system: &StorageSystem) -> Buffered {
    let (each, speed) = (
        buffer.capacity.map_or(0.0, |it| it.0 as f64),
        buffer.bandwidth.0 as f64,
    );
    let (count, all) = (
        buffer.count.map_or(parts.len() as f64, f64::from),
        parts.iter().sum::<f64>(),
    );
    let held = |part: f64| match buffer.count {
        Some(_) => part * (each * count / all).min(1.0),
        None => part.min(each),
    };
    let (inside, spilt): (Vec<_>, Vec<_>) = parts
        .iter()
        .map(|&part| (held(part), part - held(part)))
        .unzip();
    let filling = match buffer.count {
        // Both halves leave a node by one link.
        Some(_) => {
            seconds(&inside, speed * count, system).max(seconds(parts, f64::INFINITY, system))
        }
        None => inside.iter().copied().fold(0.0, f64::max) / speed,
    };
    Buffered {
        capacity_tb: tidy(each * count / 1e12),
        checkpoint_s: tidy(filling.max(seconds(&spilt, rate, system))),
        fits: spilt.iter().all(|&part| part == 0.0),
    }
}

impl Storage {
    pub fn of(site: &Site) -> Option<Storage> {
        let system = site.storage.system.as_ref()?;
        let share = f64::from(system.checkpoint_percent) / 100.0;
        let parts: Vec<_> = memories(site).iter().map(|memory| memory * share).collect();
        let clients = system.client_bandwidth.map(|bandwidth| Tier {
            count: None,
            capacity: None,
            bandwidth,
        });
        let tiers = [
            ("clients", clients),
            ("routers", system.routers),
            ("servers", Some(system.servers)),
            ("targets", Some(system.targets)),
        ];
        let stage = |(name, tier): (_, Option<Tier>)| {
            let count = tier?.count.map_or(parts.len() as u64, u64::from);
            let gb_per_s = tidy(count as f64 * tier?.bandwidth.0 as f64 / 1e9);
            Some(Stage {
                name,
                count,
                gb_per_s,
            })
        };
        let stages: Vec<_> = tiers.into_iter().filter_map(stage).collect();
        let narrowest = stages
            .iter()
            .min_by(|a, b| a.gb_per_s.total_cmp(&b.gb_per_s))?;
        let (rate, targets) = (narrowest.gb_per_s * 1e9, &system.targets);
        let areas = site.storage.areas.iter().filter_map(|area| area.capacity);
        Some(Storage {
            bottleneck: narrowest.name,
            gb_per_s: narrowest.gb_per_s,
            capacity_tb: (targets.capacity.zip(targets.count))
                .map(|(each, count)| tidy(each.0 as f64 * f64::from(count) / 1e12)),
            areas_tb: tidy(areas.fold(0.0, |sum, it| sum + it.0 as f64) / 1e12),
            checkpoint_tb: tidy(parts.iter().sum::<f64>() / 1e12),
            checkpoint_s: tidy(seconds(&parts, rate, system)),
            burst_buffer: system
                .burst_buffer
                .map(|buffer| buffered(&buffer, &parts, rate, system)),
            stages,
        })
    }
}
