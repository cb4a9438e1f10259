//! The racks from the front, as SVG.

use askama::Template;

use super::{Layout, Rack};

const UNIT: u32 = 8;
const RACK_WIDTH: u32 = 96;
const GAP: u32 = 24;
const RACKS_A_ROW: u32 = 8;
/// Above the first row, and under each for its labels.
const HEAD: u32 = 72;
const FOOT: u32 = 76;
const KEY_WIDTH: u32 = 120;
const COLOURS: [&str; 6] = [
    "#2563c9", "#c8590a", "#0d8a6a", "#8b4fc7", "#c23a6b", "#6b7686",
];

#[derive(Template)]
#[template(path = "racks.svg")]
struct Drawing<'a> {
    title: String,
    layout: &'a Layout,
    width: u32,
    height: u32,
    key: Vec<(u32, u32, &'a str, &'static str)>,
    racks: Vec<Placed<'a>>,
}

struct Placed<'a> {
    rack: &'a Rack,
    x: u32,
    y: u32,
    /// The top, height and colour of each enclosure, and the nodes of its stack.
    boxes: Vec<(u32, u32, &'static str, &'a str)>,
    /// The length of its bar of power.
    fed: Option<u32>,
}

impl Layout {
    /// Such as "7 racks, bound by power".
    pub fn in_words(&self) -> String {
        let count = self.racks.len();
        format!(
            "{count} rack{}, bound by {}",
            if count == 1 { "" } else { "s" },
            self.bound_by.name()
        )
    }

    pub fn svg(&self, site_name: &str) -> String {
        let mut types: Vec<&str> = Vec::new();
        for stack in self.racks.iter().flat_map(|rack| &rack.stacks) {
            types.extend(Some(stack.node_type.as_str()).filter(|name| !types.contains(name)));
        }
        let colour = |name: &str| {
            COLOURS[types.iter().position(|known| *known == name).unwrap_or(0) % COLOURS.len()]
        };
        let (count, tall) = (self.racks.len() as u32, self.rack_height * UNIT);
        let width = GAP + count.clamp(4, RACKS_A_ROW) * (RACK_WIDTH + GAP);
        let keys_a_row = (width - GAP) / KEY_WIDTH;
        let head = HEAD + (types.len() as u32).saturating_sub(1) / keys_a_row * GAP;
        let place = |(index, rack): (u32, _)| {
            let (mut top, mut boxes, rack): (_, _, &Rack) = (tall, Vec::new(), rack);
            for stack in &rack.stacks {
                for _ in 0..stack.enclosures {
                    top -= stack.height * UNIT;
                    boxes.push((
                        top,
                        stack.height * UNIT,
                        colour(&stack.node_type),
                        stack.nodes.as_str(),
                    ));
                }
            }
            Placed {
                rack,
                x: GAP + index % RACKS_A_ROW * (RACK_WIDTH + GAP),
                y: head + index / RACKS_A_ROW * (tall + FOOT),
                boxes,
                fed: self
                    .rack_power_kw
                    .map(|limit| (rack.power_kw / limit * f64::from(RACK_WIDTH)).round() as u32),
            }
        };
        let entry = |(index, &name): (u32, _)| {
            (
                GAP + index % keys_a_row * KEY_WIDTH,
                54 + index / keys_a_row * GAP,
                name,
                colour(name),
            )
        };
        let drawing = Drawing {
            title: format!("{site_name}: {}", self.in_words()),
            layout: self,
            width,
            height: head + count.div_ceil(RACKS_A_ROW) * (tall + FOOT),
            key: (0..).zip(&types).map(entry).collect(),
            racks: (0..).zip(&self.racks).map(place).collect(),
        };
        drawing.to_string()
    }
}
