//! Enclosures into racks, within each rack's power and height.

use serde::Serialize;
use site::{Power, Room, hostlist};

use super::Kind;

#[derive(Clone, Debug, Serialize)]
pub struct Layout {
    pub rack_power_kw: Option<f64>,
    pub rack_height: u32,
    /// The limit that would need more racks if it were the only one.
    pub bound_by: Bound,
    pub racks: Vec<Rack>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Power,
    Height,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Rack {
    pub power_kw: f64,
    pub units: u32,
    /// From the bottom up.
    pub stacks: Vec<Stack>,
    #[serde(skip)]
    power: Power,
}

/// Enclosures of one type, one on another.
#[derive(Clone, Debug, Serialize)]
pub struct Stack {
    pub node_type: String,
    pub nodes: String,
    pub enclosures: u32,
    /// Of each.
    pub height: u32,
}

/// A type of node, with what each of its enclosures takes.
struct Shape<'a> {
    kind: &'a Kind<'a>,
    node_power: u64,
    height: u32,
    nodes: usize,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Bound::Power => "power",
            Bound::Height => "height",
        }
    }
}

impl Shape<'_> {
    fn power(&self) -> u64 {
        self.node_power * self.nodes as u64
    }
}

impl Rack {
    /// Takes as many of `names` as fit, in whole enclosures, and returns the rest.
    fn fill<'a>(&mut self, room: &Room, shape: &Shape, names: &'a [&'a str]) -> &'a [&'a str] {
        let spare = room
            .rack_power
            .map_or(u64::MAX, |limit| limit.0 - self.power.0);
        let by_height = ((room.rack_height - self.units) / shape.height) as usize * shape.nodes;
        let by_power = usize::try_from(spare / shape.node_power).unwrap_or(usize::MAX);
        // Only the last enclosure may be partly empty.
        let (taken, rest) = names.split_at(match by_height.min(by_power) {
            most if most >= names.len() => names.len(),
            most => most / shape.nodes * shape.nodes,
        });
        if !taken.is_empty() {
            let enclosures = taken.len().div_ceil(shape.nodes) as u32;
            self.units += enclosures * shape.height;
            self.power.0 = self
                .power
                .0
                .saturating_add(shape.node_power.saturating_mul(taken.len() as u64));
            self.power_kw = self.power.kilowatts();
            self.stacks.push(Stack {
                node_type: shape.kind.of.name.clone(),
                nodes: hostlist::fold(taken),
                enclosures,
                height: shape.height,
            });
        }
        rest
    }
}

/// The types that take most of a rack go in first, and the others fill the gaps that they leave.
pub(super) fn lay_out(room: &Room, kinds: &[Kind], problems: &mut Vec<String>) -> Option<Layout> {
    let shapes = kinds.iter().map(|kind| {
        let physical = &kind.of.physical;
        let nodes = kind
            .names
            .len()
            .clamp(1, physical.nodes_per_enclosure as usize);
        Some(Shape {
            kind,
            node_power: physical.power?.0,
            height: physical.height?,
            nodes,
        })
    });
    let mut shapes: Vec<_> = shapes.collect::<Option<_>>()?;
    let of_power = |power: f64| room.rack_power.map_or(0.0, |limit| power / limit.0 as f64);
    let of_height = |units: f64| units / f64::from(room.rack_height);
    let share = |shape: &Shape| of_power(shape.power() as f64).max(of_height(shape.height.into()));
    shapes.sort_by(|a, b| share(b).total_cmp(&share(a)));

    let too_large = |shape: &&Shape| {
        shape.height > room.rack_height
            || room.rack_power.is_some_and(|limit| shape.power() > limit.0)
    };
    let refusals: Vec<_> = shapes
        .iter()
        .filter(too_large)
        .map(|shape| {
            format!(
                "no rack can take an enclosure of {}, of {} units and {}",
                shape.kind.of.name,
                shape.height,
                Power(shape.power())
            )
        })
        .collect();
    if !refusals.is_empty() {
        problems.extend(refusals);
        return None;
    }
    let mut racks: Vec<Rack> = Vec::new();
    for shape in &shapes {
        let mut names = racks.iter_mut().fold(&shape.kind.names[..], |names, rack| {
            rack.fill(room, shape, names)
        });
        while !names.is_empty() {
            names = racks.push_mut(Rack::default()).fill(room, shape, names);
        }
    }
    let needs = |part: &dyn Fn(&Rack) -> f64| racks.iter().map(part).sum::<f64>();
    let is_power =
        needs(&|rack| of_power(rack.power.0 as f64)) > needs(&|rack| of_height(rack.units.into()));
    let bound_by = if is_power {
        Bound::Power
    } else {
        Bound::Height
    };
    let short = room.racks.filter(|&has| (has as usize) < racks.len());
    problems.extend(short.map(|has| {
        format!(
            "the nodes take {} racks, for their {}, and the room has {has}",
            racks.len(),
            bound_by.name()
        )
    }));
    Some(Layout {
        rack_power_kw: room.rack_power.map(Power::kilowatts),
        rack_height: room.rack_height,
        bound_by,
        racks,
    })
}
