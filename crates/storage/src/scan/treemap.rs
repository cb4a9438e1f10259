//! A scan's first two levels of folders, as rectangles with the areas of their bytes.

use std::fmt::Write;

use site::Bytes;

use super::{Amount, Part, Scan, named};

const WIDTH: f64 = 1200.0;
const HEIGHT: f64 = 720.0;
const TITLE: f64 = 36.0;
/// The height of a line of text, and the width of a letter.
const LINE: f64 = 18.0;
const LETTER: f64 = 7.4;
/// A folder with less than this many square pixels joins the rest.
const LEAST_AREA: f64 = 150.0;
/// A dark shade for a folder's heading, and a light one for what is in it.
const COLOURS: [(&str, &str); 6] = [
    ("#2563c9", "#cfe0fa"),
    ("#b54f08", "#fadcc3"),
    ("#0b7a5e", "#c5ebdf"),
    ("#7d43b8", "#e4d3f5"),
    ("#b3305f", "#f7d0de"),
    ("#596373", "#dde1e7"),
];

#[derive(Clone, Copy)]
struct Rect {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

/// Bruls, Huizing and van Wijk's method: a row grows while its worst shape gets more square.
fn squarify(sizes: &[f64], mut room: Rect) -> Vec<Rect> {
    let scale = room.width * room.height / sizes.iter().sum::<f64>();
    let areas: Vec<_> = sizes.iter().map(|size| size * scale).collect();
    let (mut rects, mut rest) = (Vec::new(), &areas[..]);
    while !rest.is_empty() {
        let side = room.width.min(room.height);
        let depth = |row: &[f64]| row.iter().sum::<f64>() / side;
        let worst = |row: &[f64]| {
            let square = depth(row).powi(2);
            (row.iter().map(|area| (area / square).max(square / area))).fold(0.0, f64::max)
        };
        let ends = |&count: &usize| worst(&rest[..=count]) > worst(&rest[..count]);
        let (row, later) = rest.split_at((1..rest.len()).find(ends).unwrap_or(rest.len()));
        let (depth, is_column, mut at) = (depth(row), room.width >= room.height, room);
        for length in row.iter().map(|area| area / depth) {
            (at.width, at.height) = if is_column {
                (depth, length)
            } else {
                (length, depth)
            };
            rects.push(at);
            *(if is_column { &mut at.y } else { &mut at.x }) += length;
        }
        match is_column {
            true => (room.x, room.width) = (room.x + depth, room.width - depth),
            false => (room.y, room.height) = (room.y + depth, room.height - depth),
        }
        rest = later;
    }
    rects
}

/// The parts that can be seen in `room`, and one for the rest of `whole`.
fn tiles(parts: &[Part], whole: Amount, room: Rect) -> Vec<(Part, Rect)> {
    let least = LEAST_AREA / (room.width * room.height) * whole.bytes as f64;
    let seen = parts
        .iter()
        .take_while(|part| part.amount.bytes as f64 >= least);
    let (mut parts, mut rest) = (seen.cloned().collect::<Vec<_>>(), named("the rest"));
    rest.amount = parts.iter().fold(whole, |left, part| Amount {
        files: left.files - part.amount.files,
        bytes: left.bytes.saturating_sub(part.amount.bytes),
    });
    parts.push(rest);
    parts.retain(|part| part.amount.bytes > 0);
    let sizes: Vec<_> = parts.iter().map(|part| part.amount.bytes as f64).collect();
    parts.into_iter().zip(squarify(&sizes, room)).collect()
}

fn markup(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn tile(svg: &mut String, part: &Part, at: Rect, fill: &str, ink: &str) {
    let Rect {
        x,
        y,
        width,
        height,
    } = at;
    let _ = write!(
        svg,
        r##"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}" stroke="#fff"><title>{}: {}</title></rect>"##,
        markup(&part.name),
        part.amount
    );
    let room = ((width - 8.0) / LETTER) as usize;
    let full = format!("{}, {}", part.name, Bytes(part.amount.bytes));
    let label = match (full.chars().count(), part.name.chars().count()) {
        _ if height < LINE || room < 3 => return,
        (length, _) if length <= room => full,
        (_, length) if length <= room => part.name.clone(),
        _ => part.name.chars().take(room - 1).chain(['…']).collect(),
    };
    let (x, y, label) = (x + 4.0, y + 14.0, markup(&label));
    let _ = writeln!(
        svg,
        r#"<text x="{x:.1}" y="{y:.1}" fill="{ink}">{label}</text>"#
    );
}

impl Scan {
    pub fn treemap(&self) -> String {
        let title = markup(&format!("{}: {}", self.path, self.amount));
        let mut svg = format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12" role="img"><title>{title}</title><rect width="100%" height="100%" fill="#fff"/><text x="4" y="24" font-size="18">{title}</text>"##
        );
        let room = Rect {
            x: 0.0,
            y: TITLE,
            width: WIDTH,
            height: HEIGHT - TITLE,
        };
        let projects = tiles(&self.by_project, self.amount, room);
        for ((project, at), (dark, light)) in projects.into_iter().zip(COLOURS.iter().cycle()) {
            tile(&mut svg, &project, at, dark, "#fff");
            let inner = Rect {
                x: at.x + 3.0,
                y: at.y + LINE + 2.0,
                width: at.width - 6.0,
                height: at.height - LINE - 5.0,
            };
            if inner.width.min(inner.height) > LINE && !project.within.is_empty() {
                for (part, at) in tiles(&project.within, project.amount, inner) {
                    tile(&mut svg, &part, at, light, "#1b2330");
                }
            }
        }
        svg + "</svg>\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rectangles_have_their_areas_and_fill_the_room() {
        let sizes = [6.0, 6.0, 4.0, 3.0, 2.0, 2.0, 1.0];
        let room = Rect {
            x: 0.0,
            y: 0.0,
            width: 6.0,
            height: 4.0,
        };
        let rects = squarify(&sizes, room);
        for (index, (a, size)) in rects.iter().zip(sizes).enumerate() {
            assert!((a.width * a.height - size).abs() < 1e-9);
            assert!(a.x + a.width < 6.001 && a.y + a.height < 4.001);
            assert!((a.width / a.height).max(a.height / a.width) < 3.0);
            let is_before = |b: &Rect| b.x + b.width < a.x + 1e-9 || b.y + b.height < a.y + 1e-9;
            assert!(rects[..index].iter().all(is_before));
        }
    }
}
