//! Where each switch goes in a picture.

use std::f64::consts::TAU;

use site::{Grid, Layout, Xc40};

use crate::Fabric;
use crate::graph::coordinates;

pub type Point = (f64, f64);

/// The room between two switches in a row.
const PITCH: f64 = 64.0;

/// From the top left, by switch.
pub fn points(fabric: &Fabric) -> Vec<Point> {
    let points = match fabric.layout() {
        Some(Layout::Grid(grid)) => of_grid(fabric, grid),
        _ if fabric.switches.iter().any(|switch| switch.level > 0) => in_levels(fabric),
        _ => in_rings(fabric),
    };
    let least = |of: fn(&Point) -> f64| points.iter().map(of).fold(f64::INFINITY, f64::min);
    let (left, top) = (least(|point| point.0), least(|point| point.1));
    points.iter().map(|(x, y)| (x - left, y - top)).collect()
}

/// The last two sides are a plane. The side before leads into the page, and the others lay such
/// blocks out beside and below each other.
fn of_grid(fabric: &Fabric, grid: &Grid) -> Vec<Point> {
    let (mut steps, mut size): (Vec<Point>, Point) = (Vec::new(), (0.0, 0.0));
    let pitch = grid.sides.len().checked_sub(3).map_or(PITCH, |depth| {
        PITCH.max(30.0 * f64::from(grid.sides[depth]))
    });
    for (nth, &side) in grid.sides.iter().rev().enumerate() {
        let step = match nth {
            0 => (pitch, 0.0),
            1 => (0.0, pitch),
            2 => (24.0, -17.0),
            _ if nth % 2 == 1 => (size.0 + pitch, 0.0),
            _ => (0.0, size.1 + pitch),
        };
        size = (
            size.0 + step.0.abs() * f64::from(side - 1),
            size.1 + step.1.abs() * f64::from(side - 1),
        );
        steps.insert(0, step);
    }
    let point = |switch: u32| {
        let place = coordinates(&grid.sides, switch).into_iter().map(f64::from);
        place.zip(&steps).fold((0.0, 0.0), |(x, y), (along, step)| {
            (x + along * step.0, y + along * step.1)
        })
    };
    fabric.switch_ids().map(|switch| point(switch.0)).collect()
}

/// A row for each level, with the leaves at the bottom.
fn in_levels(fabric: &Fabric) -> Vec<Point> {
    let mut order: Vec<_> = fabric.switch_ids().collect();
    order.sort_by_key(|&switch| {
        (
            fabric[switch].level,
            fabric[switch].island,
            fabric[switch].group,
        )
    });
    let rows: Vec<_> = order
        .chunk_by(|&a, &b| fabric[a].level == fabric[b].level)
        .collect();
    let widest = rows.iter().map(|row| row.len()).max().unwrap_or(1) as f64;
    let width = (widest * 2.0 * PITCH).min(1400.0).max(widest * 16.0);
    let mut points = vec![(0.0, 0.0); order.len()];
    for (level, row) in rows.iter().enumerate() {
        for (nth, switch) in row.iter().enumerate() {
            points[switch.index()] = (
                width * (nth as f64 + 0.5) / row.len() as f64,
                -(level as f64) * (width / 6.0).max(170.0),
            );
        }
    }
    points
}

/// The groups stand in a ring. Each is a ring itself, or an XC40's rows and columns.
fn in_rings(fabric: &Fabric) -> Vec<Point> {
    let on_ring = |nth: usize, count: usize, pitch: f64| {
        let (radius, angle) = (
            if count > 1 {
                pitch / 2.0 / (TAU / 2.0 / count as f64).sin()
            } else {
                0.0
            },
            TAU * nth as f64 / count as f64,
        );
        (radius * angle.sin(), -radius * angle.cos())
    };
    let mut order: Vec<_> = fabric.switch_ids().collect();
    order.sort_by_key(|&switch| fabric[switch].group);
    let groups: Vec<_> = order
        .chunk_by(|&a, &b| fabric[a].group == fabric[b].group)
        .collect();
    let pitch = if order.len() > 40 { 20.0 } else { PITCH };
    let in_group = |nth: usize, count: usize| match fabric.layout() {
        Some(Layout::Xc40(_)) => {
            let (pitch, blades) = (
                if groups.len() > 1 { 24.0 } else { 56.0 },
                Xc40::BLADES as usize,
            );
            (
                pitch * ((nth % blades) as f64 - 7.5),
                pitch * ((nth / blades) as f64 - 2.5),
            )
        }
        _ => on_ring(nth, count, pitch),
    };
    let reach = groups
        .iter()
        .map(|group| in_group(0, group.len()))
        .map(|(x, y)| (x * x + y * y).sqrt())
        .fold(0.0, f64::max);
    let mut points = vec![(0.0, 0.0); order.len()];
    for (nth, group) in groups.iter().enumerate() {
        let middle = on_ring(nth, groups.len(), 2.0 * reach + PITCH);
        for (nth, switch) in group.iter().enumerate() {
            let (x, y) = in_group(nth, group.len());
            points[switch.index()] = (middle.0 + x, middle.1 + y);
        }
    }
    points
}
