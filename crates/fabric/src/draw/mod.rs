//! A fabric as SVG, plain or as a heat map.

mod layout;

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use site::Layout;
use site::text::printable;

use self::layout::Point;
use crate::{Fabric, LinkId, SwitchId};

/// With more switches than this, lines would hide each other, and a matrix is drawn.
const MOST_DRAWN: usize = 600;
const MOST_NAMED: usize = 40;
const MATRIX_CELLS: usize = 96;
const MARGIN: f64 = 64.0;
const HEAD: f64 = 96.0;
const INK: &str = "#182230";
const IDLE: &str = "#d5dae2";
/// From cool to hot, and from light to dark, so that it also reads without colour.
const RAMP: [&str; 5] = ["#9fd3c0", "#e6c866", "#ec9a52", "#d1493f", "#7a1230"];
const KINDS: [&str; 4] = ["#6b7686", "#2563c9", "#c8590a", "#0d8a6a"];

fn escaped(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// The cables between two switches, or two ranges of them.
#[derive(Default)]
struct Bundle {
    cables: usize,
    /// A position in the key.
    kind: usize,
    /// Of its busiest link.
    seconds: f64,
}

struct Picture<'a> {
    fabric: &'a Fabric,
    /// The bytes on each link, for a heat map.
    loads: Option<&'a [f64]>,
    peak: f64,
    kinds: Vec<&'static str>,
    body: String,
}

/// With `loads`, the bytes on each link, it is a heat map.
pub fn svg(fabric: &Fabric, loads: Option<&[f64]>) -> String {
    let mut kinds: Vec<_> = fabric.cables.iter().map(|cable| cable.kind).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let peak = loads
        .and_then(|loads| fabric.hottest(loads, 1).pop())
        .map_or(0.0, |link| link.seconds);
    let mut picture = Picture {
        fabric,
        loads,
        peak,
        kinds: kinds.iter().map(|kind| kind.name()).collect(),
        body: String::new(),
    };
    // Writing to a string cannot fail.
    picture.page().unwrap_or_default()
}

impl Picture<'_> {
    fn seconds(&self, link: LinkId) -> f64 {
        self.loads
            .map_or(0.0, |loads| self.fabric.seconds(link, loads[link.index()]))
    }

    fn heat(&self, seconds: f64) -> &'static str {
        match seconds > 0.0 {
            true => {
                RAMP[((seconds / self.peak * RAMP.len() as f64 - 1e-6) as usize)
                    .min(RAMP.len() - 1)]
            }
            false => IDLE,
        }
    }

    fn colour(&self, bundle: &Bundle) -> &'static str {
        if self.loads.is_some() {
            self.heat(bundle.seconds)
        } else {
            KINDS[bundle.kind % KINDS.len()]
        }
    }

    /// By `key` of the switches that a link leaves and reaches, the hottest last.
    fn bundles(
        &self,
        key: &dyn Fn(usize, usize) -> (usize, usize),
    ) -> Vec<((usize, usize), Bundle)> {
        let mut bundles: BTreeMap<_, Bundle> = BTreeMap::new();
        for link in (0..self.fabric.trunks() as u32).map(LinkId) {
            let [from, to] = self.fabric.ports_of(link).map(|port| port.switch.index());
            let (bundle, kind) = (
                bundles.entry(key(from, to)).or_default(),
                self.fabric.cables[link.index() / 2].kind.name(),
            );
            bundle.cables += link.index() % 2;
            bundle.kind = bundle.kind.max(
                self.kinds
                    .iter()
                    .position(|&known| known == kind)
                    .unwrap_or(0),
            );
            bundle.seconds = bundle.seconds.max(self.seconds(link));
        }
        let mut bundles: Vec<_> = bundles.into_iter().collect();
        bundles.sort_by(|(_, a), (_, b)| a.seconds.total_cmp(&b.seconds).then(a.kind.cmp(&b.kind)));
        bundles
    }

    fn page(&mut self) -> Result<String, fmt::Error> {
        let fabric = self.fabric;
        let is_matrix = fabric.switches.len() > MOST_DRAWN;
        let (wide, tall) = if is_matrix {
            self.matrix()?
        } else {
            self.graph()?
        };
        let title = escaped(&fabric.title);
        let (width, height) = (
            (wide + 2.0 * MARGIN)
                .max(760.0)
                .max(10.0 * title.len() as f64 + 48.0)
                .round(),
            (tall + HEAD + 2.0 * MARGIN).round(),
        );
        let how = match (is_matrix, self.loads) {
            (true, _) => "A cell is the links from the switches of its row to those of its column.",
            (false, Some(_)) => "A switch has the colour of its busiest link to a node.",
            (false, None) => "A dark switch has nodes.",
        };
        let mut page = String::new();
        writeln!(
            page,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}" role="img">"#
        )?;
        writeln!(
            page,
            r##"<title>{title}</title><rect width="100%" height="100%" fill="#fff"/>"##
        )?;
        writeln!(
            page,
            r#"<text x="24" y="32" font-size="17" font-weight="bold">{title}</text>"#
        )?;
        writeln!(
            page,
            r#"<text x="24" y="54">Nodes: {}. Switches: {}. Links: {}. {how}</text>"#,
            fabric.hosts.len(),
            fabric.switches.len(),
            fabric.cables.len()
        )?;
        let steps = (1..).zip(RAMP).map(|(step, colour)| {
            (
                format!(
                    "≤ {:.1} ms",
                    1e3 * self.peak * f64::from(step) / RAMP.len() as f64
                ),
                colour,
            )
        });
        let key: Vec<_> = match self.loads {
            Some(_) => [("Busy: never".to_owned(), IDLE)]
                .into_iter()
                .chain(steps)
                .collect(),
            None => self
                .kinds
                .iter()
                .map(|kind| kind.to_string())
                .zip(KINDS)
                .collect(),
        };
        let mut x = 24;
        for (label, colour) in key {
            writeln!(
                page,
                r#"<rect x="{x}" y="68" width="11" height="11" rx="2" fill="{colour}"/><text x="{}" y="78">{label}</text>"#,
                x + 16
            )?;
            x += 36 + 7 * label.chars().count();
        }
        writeln!(
            page,
            "<g transform=\"translate({:.0} {})\">\n{}</g>\n</svg>",
            (width - wide) / 2.0,
            HEAD + MARGIN,
            self.body
        )?;
        Ok(page)
    }

    /// Switches and lines. Gives its size.
    fn graph(&mut self) -> Result<Point, fmt::Error> {
        let (fabric, points) = (self.fabric, layout::points(self.fabric));
        let bundles = self.bundles(&|from, to| (from.min(to), from.max(to)));
        let thin = (16.0 / (bundles.len() as f64).sqrt()).clamp(0.35, 1.6);
        for ((a, b), bundle) in bundles.iter().filter(|((a, b), _)| a != b) {
            let ((x1, y1), (x2, y2), (a, b)) = (
                points[*a],
                points[*b],
                (&fabric.switches[*a], &fabric.switches[*b]),
            );
            // A line that would run through other switches is bowed.
            let is_in_line = |&(x, y): &Point| {
                ((x - x1) * (y2 - y1) - (y - y1) * (x2 - x1)).abs() < 1.0
                    && (x - x1) * (x - x2) + (y - y1) * (y - y2) < -1.0
            };
            let bow = if a.level == b.level && points.iter().any(is_in_line) {
                (44.0 / ((x2 - x1).powi(2) + (y2 - y1).powi(2)).sqrt()).min(0.16)
            } else {
                0.0
            };
            let (x, y) = (
                (x1 + x2) / 2.0 + bow * (y2 - y1),
                (y1 + y2) / 2.0 - bow * (x2 - x1),
            );
            let hot = if bundle.seconds > 0.0 {
                1.0 + 1.5 * bundle.seconds / self.peak
            } else {
                1.0
            };
            let (width, colour) = (
                thin * hot * (bundle.cables as f64).sqrt().min(3.0),
                self.colour(bundle),
            );
            let busy = self
                .loads
                .map(|_| format!(", busy for up to {:.1} ms", 1e3 * bundle.seconds))
                .unwrap_or_default();
            let tip = escaped(&format!(
                "{} to {}, links: {}{busy}",
                a.name, b.name, bundle.cables
            ));
            writeln!(
                self.body,
                r#"<path d="M{x1:.0} {y1:.0}Q{x:.0} {y:.0} {x2:.0} {y2:.0}" fill="none" stroke="{colour}" stroke-width="{width:.2}"><title>{tip}</title></path>"#
            )?;
        }
        let mut busiest = vec![0.0_f64; points.len()];
        for (index, end) in fabric.endpoints.iter().enumerate() {
            let (up, most) = (fabric.uplink(index), &mut busiest[end.at.switch.index()]);
            *most = most.max(self.seconds(up)).max(self.seconds(up.reversed()));
        }
        let is_crowded = match fabric.layout() {
            Some(Layout::Grid(grid)) => grid.sides.len() > 2,
            Some(Layout::FatTree(_)) | None => false,
            Some(_) => fabric.groups() > 1,
        };
        let is_named = points.len() <= MOST_NAMED && !is_crowded;
        for ((switch, nodes), ((x, y), seconds)) in fabric
            .switches
            .iter()
            .zip(fabric.populations())
            .zip(points.iter().zip(busiest))
        {
            let fill = match (nodes, self.loads) {
                (0, _) => "#fff",
                (_, Some(_)) => self.heat(seconds),
                (_, None) => INK,
            };
            let (name, radius) = (escaped(&switch.name), if is_named { 9 } else { 5 });
            writeln!(
                self.body,
                r#"<circle cx="{x:.0}" cy="{y:.0}" r="{radius}" fill="{fill}" stroke="{INK}"><title>{name}, links to nodes: {nodes}</title></circle>"#
            )?;
            if is_named {
                let short = escaped(&switch.name.chars().take(18).collect::<String>());
                let y = if switch.level > 0 { y - 15.0 } else { y + 24.0 };
                writeln!(
                    self.body,
                    r##"<text x="{x:.0}" y="{y:.0}" text-anchor="middle" stroke="#fff" stroke-width="3" paint-order="stroke">{short}</text>"##
                )?;
            }
        }
        Ok(points.iter().fold((0.0, 0.0), |(wide, tall), &(x, y)| {
            (x.max(wide), y.max(tall))
        }))
    }

    /// Senders down the side, and receivers along the top. Gives its size.
    fn matrix(&mut self) -> Result<Point, fmt::Error> {
        let (fabric, pitch) = (self.fabric, 8);
        let each = fabric.switches.len().div_ceil(MATRIX_CELLS);
        let cells = fabric.switches.len().div_ceil(each);
        let (name, size) = (
            |cell: usize| escaped(&fabric[SwitchId((cell * each) as u32)].name),
            cells * pitch,
        );
        writeln!(
            self.body,
            r#"<rect x="48" width="{size}" height="{size}" fill="none" stroke="{IDLE}"/>"#
        )?;
        for ((row, column), bundle) in self.bundles(&|from, to| (from / each, to / each)) {
            let (x, y, colour) = (48 + column * pitch, row * pitch, self.colour(&bundle));
            writeln!(
                self.body,
                r#"<rect x="{x}" y="{y}" width="7" height="7" fill="{colour}"><title>{each} switches from {}, to as many from {}</title></rect>"#,
                name(row),
                name(column)
            )?;
        }
        for cell in (0..cells).step_by(12) {
            writeln!(
                self.body,
                r#"<text x="42" y="{}" text-anchor="end">{name}</text><text x="{}" y="-8">{name}</text>"#,
                cell * pitch + 8,
                48 + cell * pitch,
                name = name(cell)
            )?;
        }
        Ok((size as f64 + 48.0, size as f64))
    }
}
