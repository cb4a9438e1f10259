//! Which devices are slow, and what they have in common.

use protocol::{BenchRate, BenchRun, BenchTest};

/// A device is slow below this much of its own usual rate, or of its siblings', which differ more.
const OF_PAST: f64 = 0.90;
const OF_SIBLINGS: f64 = 0.85;
/// A past is the median of at least so many runs, and of at most so many.
const PAST_RUNS: (usize, usize) = (3, 20);

fn quantile(mut rates: Vec<f64>, fraction: f64) -> Option<f64> {
    rates.sort_by(f64::total_cmp);
    let at = (rates.len().checked_sub(1)? as f64 * fraction).ceil();
    rates.get(at as usize).copied()
}

/// Marks what is slow in `run`, given the node's earlier runs, newest first, and the latest of the
/// other nodes of its type.
pub fn judge(run: &mut BenchRun, past: &[BenchRun], others: &[BenchRun]) {
    let measured = run.rates.clone();
    for device in &mut run.rates {
        let is_alike = |other: &&BenchRate| other.test == device.test;
        // A slow run does not count, or a fault that lasted would become the norm.
        let own = past.iter().flat_map(|run| &run.rates).filter(is_alike);
        let own = own.filter(|own| own.device == device.device && !own.slow);
        let own: Vec<_> = own.take(PAST_RUNS.1).map(|own| own.rate).collect();
        let here = measured
            .iter()
            .filter(|other| other.device != device.device);
        let siblings = here.chain(others.iter().flat_map(|run| &run.rates));
        // Above the median, since one riser's fault slows half the GPUs of some nodes.
        let siblings = quantile(
            siblings.filter(is_alike).map(|one| one.rate).collect(),
            0.75,
        );
        device.past = Some(own)
            .filter(|own| own.len() >= PAST_RUNS.0)
            .and_then(|own| quantile(own, 0.5));
        device.siblings = siblings;
        let is_below =
            |norm: Option<f64>, share| norm.is_some_and(|norm| device.rate < norm * share);
        device.slow = is_below(device.past, OF_PAST) || is_below(siblings, OF_SIBLINGS);
    }
    let of = |test| Vec::from_iter(run.rates.iter().filter(move |rate| rate.test == test));
    let part =
        |rate: &BenchRate, part| format!("{}: {}; suspect {part}", rate.device, shortfall(&[rate]));
    let slow = |test, suspect| {
        of(test)
            .into_iter()
            .filter(|rate| rate.slow)
            .map(move |rate| part(rate, suspect))
    };
    run.suspects = slow(BenchTest::Memory, "a memory module or channel there")
        .chain(slow(
            BenchTest::FloatingPoint,
            "that processor's cooling or its power limit",
        ))
        .chain(blame(&of(BenchTest::HostToGpu)))
        .collect();
}

/// Of the slowest: `host to GPU at 6.0 GB/s, against 11.9 GB/s before`.
fn shortfall(slow: &[&BenchRate]) -> String {
    let Some(worst) = slow.iter().min_by(|a, b| a.rate.total_cmp(&b.rate)) else {
        return String::new();
    };
    let (norm, whose) = match worst.past.filter(|past| worst.rate < past * OF_PAST) {
        Some(past) => (past, "before"),
        None => (worst.siblings.unwrap_or_default(), "for its siblings"),
    };
    let (test, [rate, norm]) = (
        worst.test,
        [worst.rate, norm].map(|rate| worst.test.show(rate)),
    );
    format!("{} at {rate}, against {norm} {whose}", test.name())
}

/// For each group of slow GPUs, the lowest part of the PCI tree that has them all and no sound one.
fn blame(gpus: &[&BenchRate]) -> Vec<String> {
    let below = |path: &[String]| -> Vec<&BenchRate> {
        let gpus = gpus.iter().copied();
        gpus.filter(|gpu| gpu.path.starts_with(path)).collect()
    };
    if gpus.len() > 4 && gpus.iter().all(|gpu| gpu.slow) {
        let part = "the host's memory, its firmware's settings or the driver";
        return vec![format!(
            "all {} GPUs: {}; suspect {part}",
            gpus.len(),
            shortfall(gpus)
        )];
    }
    let mut suspects = Vec::new();
    for gpu in gpus.iter().filter(|gpu| gpu.slow) {
        let groups = (1..=gpu.path.len()).map(|depth| below(&gpu.path[..depth]));
        let mut groups = groups.filter(|group| group.iter().all(|gpu| gpu.slow));
        let group = groups.next().unwrap_or_else(|| vec![gpu]);
        let depth = (0..gpu.path.len()).take_while(|&at| {
            group
                .iter()
                .all(|other| other.path.get(at) == gpu.path.get(at))
        });
        let at = depth
            .last()
            .map_or("an unknown place", |depth| &gpu.path[depth]);
        let part = match group.len() {
            1 => format!("the GPU at {at}, or its seat in the slot"),
            2 => format!("the card or the switch at {at}, which carries both"),
            _ => format!("the cable to the riser at {at} or, rarely, the riser"),
        };
        let names: Vec<_> = group.iter().map(|gpu| gpu.device.as_str()).collect();
        let suspect = format!(
            "{}: {}; suspect {part}",
            names.join(", "),
            shortfall(&group)
        );
        if !suspects.contains(&suspect) {
            suspects.push(suspect);
        }
    }
    suspects
}
