//! A line through points, in few bytes.

pub type Point = (i32, i32);

/// A point this near the line between its neighbours adds nothing that could be seen.
const TOLERANCE: f64 = 1.5;

/// SVG path data, in relative steps.
pub fn path(points: &[Point]) -> String {
    let Some(&(x, y)) = points.first() else {
        return String::new();
    };
    let kept = simplified(points);
    let steps = kept
        .windows(2)
        .map(|pair| format!(" {} {}", pair[1].0 - pair[0].0, pair[1].1 - pair[0].1));
    format!("m{x} {y}{}", steps.collect::<String>()).replace(" -", "-")
}

/// Douglas and Peucker's method: keep the point furthest from the chord, and look at both sides.
fn simplified(points: &[Point]) -> Vec<Point> {
    let mut kept = vec![0];
    let mut chords = vec![(0, points.len() - 1)];
    while let Some((from, to)) = chords.pop() {
        let furthest = (from + 1..to)
            .map(|at| (distance(points[at], points[from], points[to]), at))
            .max_by(|a, b| a.0.total_cmp(&b.0));
        match furthest {
            Some((distance, at)) if distance > TOLERANCE => chords.extend([(at, to), (from, at)]),
            _ => kept.push(to),
        }
    }
    kept.into_iter().map(|at| points[at]).collect()
}

fn distance(point: Point, from: Point, to: Point) -> f64 {
    let offset = |(x, y): Point| (f64::from(x - from.0), f64::from(y - from.1));
    let ((x, y), (dx, dy)) = (offset(point), offset(to));
    let along = ((x * dx + y * dy) / (dx * dx + dy * dy).max(1.0)).clamp(0.0, 1.0);
    ((x - along * dx).powi(2) + (y - along * dy).powi(2)).sqrt()
}

#[cfg(test)]
mod tests {
    #[test]
    fn straight_stretches_merge_and_a_spike_stays() {
        let points = [(0, 50), (10, 50), (20, 50), (21, 0), (22, 50), (40, 50)];
        assert_eq!(super::path(&points), "m0 50 20 0 1-50 1 50 18 0");
    }
}
