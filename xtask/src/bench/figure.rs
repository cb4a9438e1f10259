//! One row of the table of results.

use std::fmt;
use std::time::Duration;

pub const HEADING: &str = "| Figure | hpcsite | Beside | Ratio | Target |\n|---|--:|---|--:|---|";

pub struct Figure {
    what: String,
    ours: Amount,
    peer: Option<(String, Amount)>,
    targets: Vec<Target>,
}

#[derive(Clone, Copy)]
pub enum Amount {
    Time(Duration),
    Bytes(u64),
    PerSecond(f64),
    /// From 0 to 1.
    Share(f64),
}

#[derive(Clone, Copy)]
pub enum Target {
    /// Our amount over the peer's.
    RatioAtLeast(f64),
    RatioAtMost(f64),
    Under(Amount),
    Over(Amount),
    /// Of the peer's amount.
    Within(Amount),
}

impl Figure {
    pub fn new(what: impl Into<String>, ours: Amount) -> Figure {
        Figure {
            what: what.into(),
            ours,
            peer: None,
            targets: Vec::new(),
        }
    }

    pub fn beside(mut self, peer: impl Into<String>, theirs: Amount) -> Figure {
        self.peer = Some((peer.into(), theirs));
        self
    }

    pub fn target(mut self, target: Target) -> Figure {
        self.targets.push(target);
        self
    }

    fn ratio(&self) -> Option<f64> {
        let (_, theirs) = self.peer.as_ref()?;
        Some(self.ours.value() / theirs.value())
    }

    fn verdict(&self, target: Target) -> String {
        let (ours, ratio) = (self.ours.value(), self.ratio().unwrap_or(f64::NAN));
        let (wanted, met) = match target {
            Target::RatioAtLeast(least) => (format!("≥ {}", times(least)), ratio >= least),
            Target::RatioAtMost(most) => (format!("≤ {}", times(most)), ratio <= most),
            Target::Under(most) => (format!("< {most}"), ours < most.value()),
            Target::Over(least) => (format!("> {least}"), ours > least.value()),
            Target::Within(most) => (
                format!("± {most}"),
                (ours - ours / ratio).abs() <= most.value(),
            ),
        };
        format!("{wanted}: {}", if met { "met" } else { "**missed**" })
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let peer = self.peer.iter();
        let peer: String = peer
            .map(|(name, amount)| format!("{name}: {amount}"))
            .collect();
        let ratio = self.ratio().map(times).unwrap_or_default();
        let verdicts: Vec<_> = self
            .targets
            .iter()
            .map(|&target| self.verdict(target))
            .collect();
        let Figure { what, ours, .. } = self;
        write!(
            f,
            "| {what} | {ours} | {peer} | {ratio} | {} |",
            verdicts.join("; ")
        )
    }
}

impl Amount {
    pub fn rate(count: usize, time: Duration) -> Amount {
        Amount::PerSecond(count as f64 / time.as_secs_f64())
    }

    pub fn max(self, other: Amount) -> Amount {
        if other.value() > self.value() {
            other
        } else {
            self
        }
    }

    fn value(self) -> f64 {
        match self {
            Amount::Time(time) => time.as_secs_f64(),
            Amount::Bytes(bytes) => bytes as f64,
            Amount::PerSecond(value) | Amount::Share(value) => value,
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scale, unit) = match (self, self.value()) {
            (Amount::Time(_), ..1.0) => (1e-3, " ms"),
            (Amount::Time(_), _) => (1.0, " s"),
            (Amount::Bytes(_), ..1e6) => (1e3, " kB"),
            (Amount::Bytes(_), _) => (1e6, " MB"),
            (Amount::PerSecond(_), ..1e5) => (1.0, "/s"),
            (Amount::PerSecond(_), _) => (1e6, " M/s"),
            (Amount::Share(_), _) => (0.01, "%"),
        };
        write!(f, "{}{unit}", rounded(self.value() / scale))
    }
}

fn times(ratio: f64) -> String {
    match ratio {
        ..0.2 => format!("1/{}", rounded(1.0 / ratio)),
        _ => format!("{}×", rounded(ratio)),
    }
}

/// To about three digits, which is more than a run repeats.
fn rounded(value: f64) -> f64 {
    let scale = match value {
        ..10.0 => 100.0,
        ..100.0 => 10.0,
        _ => 1.0,
    };
    (value * scale).round() / scale
}
