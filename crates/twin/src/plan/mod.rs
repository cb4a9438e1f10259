//! What a site file adds up to: hardware, service units, power and racks.

mod drawing;
mod racks;
mod storage;

use ledger::{Allocation, Tariff};
use serde::Serialize;
use site::{NodeType, Power, Role, Seconds, Site, Su};

pub use self::racks::{Bound, Layout, Rack, Stack};
pub use self::storage::Storage;
use crate::tidy;

const YEAR: Seconds = Seconds(365 * Seconds::DAY.0);

#[derive(Clone, Debug, Serialize)]
pub struct Plan {
    /// Both are of the nodes that run jobs.
    pub types: Vec<Hardware>,
    pub total: Hardware,
    /// The share of the year for which those nodes are taken to be busy.
    pub utilisation: f64,
    pub supply: Supply,
    /// These three count every node, and are null unless each type has the figures for them.
    pub power: Option<Energy>,
    pub racks: Option<Layout>,
    pub price: Option<f64>,
    pub currency: String,
    /// Null unless the site file has `[storage.system]`.
    pub storage: Option<Storage>,
    /// What does not fit.
    pub problems: Vec<String>,
    /// What could not be worked out, and the key that it needs.
    pub missing: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Hardware {
    pub name: String,
    pub nodes: u64,
    pub cores: u64,
    pub memory_tib: f64,
    pub gpus: u64,
    /// In double precision. A node with GPUs counts them alone.
    pub rpeak_tflops: Option<f64>,
    /// If it were always busy, at the rate of its first partition that cannot be preempted.
    pub su_a_year: Su,
}

#[derive(Clone, Debug, Serialize)]
pub struct Supply {
    pub su_a_year: Su,
    /// At the plan's utilisation.
    pub expected_su: Su,
    /// What projects have been granted and have yet to spend, if that is known.
    pub granted_su: Option<Su>,
    pub granted_percent: Option<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Energy {
    /// All of it becomes heat, so it is also the cooling that is needed.
    pub peak_kw: f64,
    pub mean_kw: f64,
    pub room_power_kw: Option<f64>,
    pub room_cooling_kw: Option<f64>,
    /// With the building's share.
    pub kwh_a_year: f64,
    pub cost_a_year: Option<f64>,
}

/// A type of node, and the names of its nodes.
struct Kind<'a> {
    of: &'a NodeType,
    names: Vec<&'a str>,
    su_a_year: Su,
}

fn kinds(site: &Site) -> Vec<Kind<'_>> {
    // A node sells its time once, however many partitions offer it.
    let mut rates = vec![None; site.nodes.len()];
    let mut partitions: Vec<_> = site.partitions.iter().collect();
    partitions.sort_by_key(|partition| !partition.preempted_by.is_empty());
    for partition in partitions {
        for node in &partition.nodes {
            rates[node.0 as usize].get_or_insert(&partition.rate);
        }
    }
    let mut kinds: Vec<_> = site
        .node_types
        .iter()
        .map(|of| Kind {
            of,
            names: Vec::new(),
            su_a_year: Su::ZERO,
        })
        .collect();
    for (node, rate) in site.nodes.iter().zip(rates) {
        let kind = &mut kinds[node.node_type];
        let whole = Allocation {
            nodes: 1,
            cores: kind.of.cores(),
            gpus: kind.of.gpus(),
            memory: kind.of.memory,
        };
        kind.names.push(node.name.as_str());
        kind.su_a_year += rate.map_or(Su::ZERO, |rate| Tariff::new(rate, whole).price(YEAR));
    }
    kinds
}

impl Kind<'_> {
    fn count(&self) -> f64 {
        self.names.len() as f64
    }

    /// Of one node, in flop/s.
    fn rpeak(&self) -> Option<f64> {
        match (&self.of.gpu, &self.of.cpu) {
            (Some(gpu), _) => Some(gpu.peak_flops? as f64 * f64::from(gpu.count)),
            (_, cpu) => cpu.as_ref().and_then(|cpu| {
                Some(
                    cpu.clock_hz? as f64
                        * f64::from(cpu.flops_per_cycle?)
                        * f64::from(self.of.cores()),
                )
            }),
        }
    }
}

fn hardware(name: &str, kinds: &[&Kind]) -> Hardware {
    let sum = |each: fn(&NodeType) -> u32| {
        kinds
            .iter()
            .map(|kind| kind.names.len() as u64 * u64::from(each(kind.of)))
            .sum()
    };
    let rpeak: Option<f64> = kinds
        .iter()
        .map(|kind| Some(kind.rpeak()? * kind.count()))
        .sum();
    Hardware {
        name: name.to_owned(),
        nodes: sum(|_| 1),
        cores: sum(NodeType::cores),
        memory_tib: tidy(
            kinds
                .iter()
                .map(|kind| kind.of.memory.0 as f64 * kind.count())
                .sum::<f64>()
                / (1_u64 << 40) as f64,
        ),
        gpus: sum(NodeType::gpus),
        rpeak_tflops: rpeak.map(|flops| tidy(flops / 1e12)),
        su_a_year: kinds.iter().map(|kind| kind.su_a_year).sum(),
    }
}

fn energy(site: &Site, kinds: &[Kind], utilisation: f64) -> Option<Energy> {
    let room = &site.room;
    let at = |load: f64| {
        let nodes = kinds.iter().map(|kind| {
            let busy = kind.of.physical.power?.kilowatts();
            let idle = kind.of.physical.idle_power.map_or(busy, Power::kilowatts);
            Some((idle + load * (busy - idle)) * kind.count())
        });
        Some(tidy(
            nodes.sum::<Option<f64>>()? + room.other_power.kilowatts(),
        ))
    };
    let mean_kw = at(utilisation)?;
    let kwh_a_year = (mean_kw * room.pue * (YEAR.0 / Seconds::HOUR.0) as f64).round();
    Some(Energy {
        peak_kw: at(1.0)?,
        mean_kw,
        room_power_kw: room.power.map(Power::kilowatts),
        room_cooling_kw: room.cooling.map(Power::kilowatts),
        kwh_a_year,
        cost_a_year: room.price_per_kwh.map(|price| (price * kwh_a_year).round()),
    })
}

fn missing(kinds: &[Kind]) -> Vec<String> {
    let line = |what: &str, keys: &str, lacks: fn(&Kind) -> bool| {
        let names: Vec<_> = kinds
            .iter()
            .filter(|kind| lacks(kind))
            .map(|kind| format!("[nodes.{}]", kind.of.name))
            .collect();
        (!names.is_empty()).then(|| format!("for {what}, add {keys} to {}", names.join(", ")))
    };
    let lines = [
        line("Rpeak", "cpu.clock and cpu.flops_per_cycle", |kind| {
            kind.of.role == Role::Compute && kind.of.gpu.is_none() && kind.rpeak().is_none()
        }),
        line("Rpeak", "gpu.peak", |kind| {
            kind.of.role == Role::Compute && kind.of.gpu.is_some() && kind.rpeak().is_none()
        }),
        line("power and racks", "power", |kind| {
            kind.of.physical.power.is_none()
        }),
        line("racks", "height", |kind| kind.of.physical.height.is_none()),
        line("the price", "price", |kind| {
            kind.of.physical.price.is_none()
        }),
    ];
    lines.into_iter().flatten().collect()
}

impl Plan {
    /// `utilisation` is from 0 to 1.
    pub fn of(site: &Site, utilisation: f64, granted_su: Option<Su>) -> Plan {
        let kinds = kinds(site);
        let working: Vec<_> = kinds
            .iter()
            .filter(|kind| kind.of.role == Role::Compute)
            .collect();
        let total = hardware("total", &working);
        let expected_su = Su::whole(
            (total.su_a_year.0 as f64 * utilisation / Su::whole(1).0 as f64).round() as i64,
        );
        let granted_percent = granted_su
            .filter(|_| expected_su > Su::ZERO)
            .map(|granted| tidy(100.0 * granted.0 as f64 / expected_su.0 as f64));

        let (power, mut problems) = (energy(site, &kinds, utilisation), Vec::new());
        for Energy {
            peak_kw,
            room_power_kw,
            room_cooling_kw,
            ..
        } in power.iter()
        {
            for (limit, what) in [(room_power_kw, "feed"), (room_cooling_kw, "cool")] {
                let short = limit.filter(|limit| limit < peak_kw);
                problems.extend(short.map(|limit| format!("the machine draws {peak_kw:.1} kW at full load, and the room can {what} {limit} kW")));
            }
        }
        Plan {
            types: working
                .iter()
                .map(|&kind| hardware(&kind.of.name, &[kind]))
                .collect(),
            supply: Supply {
                su_a_year: total.su_a_year,
                expected_su,
                granted_su,
                granted_percent,
            },
            total,
            utilisation,
            power,
            racks: racks::lay_out(&site.room, &kinds, &mut problems),
            price: kinds
                .iter()
                .map(|kind| Some(kind.of.physical.price? * kind.count()))
                .sum::<Option<f64>>()
                .map(tidy),
            storage: Storage::of(site),
            currency: site.room.currency.clone(),
            problems,
            missing: missing(&kinds),
        }
    }
}
