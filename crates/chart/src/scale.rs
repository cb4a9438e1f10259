//! The axis of values.

use crate::frame::PLOT;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// Shown as `950`, `1.5k` or `20M`.
    #[default]
    Number,
    /// Its axis reaches at least 100.
    Percent,
}

impl Unit {
    pub(crate) fn show(self, value: f64) -> String {
        let (size, suffix) = match (self, value.abs()) {
            (Unit::Percent, _) => (1.0, "%"),
            (_, 1e12..) => (1e12, "T"),
            (_, 1e9..) => (1e9, "G"),
            (_, 1e6..) => (1e6, "M"),
            (_, 1e3..) => (1e3, "k"),
            _ => (1.0, ""),
        };
        format!("{}{suffix}", (value / size * 100.0).round() / 100.0 + 0.0)
    }
}

/// Round steps that take in zero and every value.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    step: f64,
    /// In steps.
    low: i32,
    high: i32,
}

impl Scale {
    pub fn over(values: impl Iterator<Item = f64>, unit: Unit) -> Scale {
        let least_top = if unit == Unit::Percent { 100.0 } else { 1.0 };
        let (low, high) = values
            .filter(|value| value.is_finite())
            .fold((0.0, least_top), |(low, high), value| {
                (value.min(low), value.max(high))
            });
        let rough = high / 4.0 - low / 4.0;
        let power = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 2.5, 5.0]
            .into_iter()
            .map(|factor| factor * power)
            .find(|&step| step >= rough)
            .unwrap_or(10.0 * power);
        Scale {
            step,
            low: (low / step).floor() as i32,
            high: (high / step).ceil() as i32,
        }
    }

    pub fn steps(self) -> impl Iterator<Item = f64> {
        (self.low..=self.high).map(move |steps| f64::from(steps) * self.step)
    }

    /// Pixels below the top of the plot.
    pub fn depth(self, value: f64) -> f64 {
        (f64::from(self.high) - value / self.step) / f64::from(self.high - self.low) * PLOT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_round_and_take_in_zero() {
        for (values, unit, expected) in [
            (&[69.6][..], Unit::Percent, "0% 25% 50% 75% 100%"),
            (&[5400.0], Unit::Number, "0 2k 4k 6k"),
            (&[-3e5, 9e6], Unit::Number, "-2.5M 0 2.5M 5M 7.5M 10M"),
            (&[0.0, f64::NAN], Unit::Number, "0 0.25 0.5 0.75 1"),
        ] {
            let steps = Scale::over(values.iter().copied(), unit).steps();
            let labels: Vec<_> = steps.map(|value| unit.show(value)).collect();
            assert_eq!(labels.join(" "), expected);
        }
    }
}
