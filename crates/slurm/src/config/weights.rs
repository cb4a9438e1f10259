//! Rates as `TRESBillingWeights`, and back.

use site::{Combine, ParseError, Period, Rate, Seconds, Su, Term, Unit};

const UNITS: [(Unit, &str); 4] = [
    (Unit::Core, "CPU"),
    (Unit::Gib, "Mem"),
    (Unit::Gpu, "GRES/gpu"),
    (Unit::Node, "Node"),
];

/// Weights are written to this many decimals, which only a scale that is too small needs.
const DECIMALS: usize = 9;
const ONE: u128 = 10u128.pow(DECIMALS as u32);
const MILLIONTHS: u128 = Su::whole(1).0 as u128;

/// The weights under which Slurm's billing is `scale` times the price of a minute.
pub fn of_rate(rate: &Rate, scale: u32) -> String {
    let weight = |term: &Term| {
        let per_minute = u128::from(term.price.0.unsigned_abs())
            * u128::from(Seconds::MINUTE.0)
            * u128::from(scale);
        per_minute * (ONE / MILLIONTHS) / u128::from(term.per.seconds())
    };
    let item = |(unit, name): (Unit, &str)| {
        let weights = rate
            .terms
            .iter()
            .filter(|term| term.unit == unit)
            .map(weight);
        let weight = weights.reduce(|a, b| {
            if rate.combine == Combine::Sum {
                a + b
            } else {
                a.max(b)
            }
        })?;
        let digits = format!("{}.{:0DECIMALS$}", weight / ONE, weight % ONE);
        let suffix = if unit == Unit::Gib { "G" } else { "" };
        Some(format!(
            "{name}={}{suffix}",
            digits.trim_end_matches('0').trim_end_matches('.')
        ))
    };
    UNITS
        .into_iter()
        .filter_map(item)
        .collect::<Vec<_>>()
        .join(",")
}

/// A rate at a scale of 1, and the weights that it could not take exactly.
pub struct Adopted {
    pub rate: Rate,
    pub inexact: Vec<String>,
}

/// `gpu_model` is the one model that the partition has, whose weight is then that of any GPU.
pub fn to_rate(
    weights: &str,
    combine: Combine,
    gpu_model: Option<&str>,
) -> Result<Adopted, ParseError> {
    let (mut terms, mut inexact) = (Vec::new(), Vec::new());
    let typed = gpu_model.map(|model| format!("gres/gpu:{model}"));
    for item in weights
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
    {
        let error = || {
            ParseError::about(
                item,
                "is not a billing weight",
                "write it like CPU=1.0 or Mem=0.25G",
            )
        };
        let (name, weight) = item.split_once('=').ok_or_else(error)?;
        let is_typed = typed
            .as_ref()
            .is_some_and(|typed| typed.eq_ignore_ascii_case(name));
        let unit = UNITS
            .iter()
            .find(|(_, known)| known.eq_ignore_ascii_case(name))
            .map(|&(unit, _)| unit)
            .or(is_typed.then_some(Unit::Gpu));
        let (numerator, denominator) =
            fraction(weight.trim_start_matches('-'), unit == Some(Unit::Gib)).ok_or_else(error)?;
        let millionths = (numerator * MILLIONTHS + denominator / 2) / denominator;
        let price = i64::try_from(millionths)
            .ok()
            .map(Su)
            .filter(|&price| price <= site::limits::PRICE);
        match (unit, price) {
            _ if numerator == 0 => {}
            (Some(unit), Some(price)) if !weight.starts_with('-') => {
                terms.push(Term {
                    price,
                    unit,
                    per: Period::Minute,
                });
                if millionths * denominator != numerator * MILLIONTHS {
                    inexact.push(item.to_owned());
                }
            }
            _ => inexact.push(item.to_owned()),
        }
    }
    if terms.is_empty() {
        // With no weights at all, Slurm bills one for each CPU.
        let price = Su::whole(weights.trim().is_empty().into());
        terms.push(Term {
            price,
            unit: Unit::Core,
            per: Period::Minute,
        });
    }
    terms.truncate(site::limits::RATE_TERMS);
    let combine = if terms.len() == 1 {
        Combine::Sum
    } else {
        combine
    };
    Ok(Adopted {
        rate: Rate { terms, combine },
        inexact,
    })
}

/// The weight of one unit, or of one GiB of memory. Slurm weighs memory by the MiB, and a suffix
/// spreads the weight over that many units.
fn fraction(weight: &str, is_memory: bool) -> Option<(u128, u128)> {
    let number = weight.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = weight[number.len()..].to_ascii_uppercase();
    let (whole, decimals) = number.split_once('.').unwrap_or((number, ""));
    let numerator = u128::from(format!("{whole}{decimals}").parse::<u64>().ok()?);
    let denominator = u128::from(10u64.checked_pow(decimals.len().try_into().ok()?)?);
    let power = ["", "K", "M", "G", "T", "P"]
        .iter()
        .position(|&known| known == suffix)?;
    Some(match (is_memory, power) {
        (true, 0) => (numerator << 10, denominator),
        (true, _) => (numerator << 30, denominator << (10 * power)),
        (false, _) => (numerator, denominator << (10 * power)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_become_weights() {
        for (rate, scale, weights) in [
            ("0.50 SU/core-min", 100, "CPU=50"),
            ("130 SU/node-min", 100, "Node=13000"),
            ("0 SU/core-min", 100, "CPU=0"),
            ("1 SU/core-hour + 1 SU/core-min", 300, "CPU=305"),
            (
                "max(2 SU/gpu-sec, 0.25 SU/GiB-min)",
                1,
                "Mem=0.25G,GRES/gpu=120",
            ),
        ] {
            assert_eq!(of_rate(&rate.parse().unwrap(), scale), weights);
        }
    }

    #[test]
    fn weights_become_rates() {
        for (weights, rate, inexact) in [
            ("", "1 SU/core-min", 0),
            ("CPU=0", "0 SU/core-min", 0),
            ("cpu=1.0,Mem=.25G", "1 SU/core-min + 0.25 SU/GiB-min", 0),
            ("Mem=0.25", "256 SU/GiB-min", 0),
            ("Mem=1T", "0.000977 SU/GiB-min", 1),
            (
                "GRES/gpu:a100=8,gres/gpu:t4=1,license/x=2,CPU=-1",
                "8 SU/gpu-min",
                3,
            ),
        ] {
            let adopted = to_rate(weights, Combine::Sum, Some("a100")).unwrap();
            assert_eq!(
                (adopted.rate.to_string().as_str(), adopted.inexact.len()),
                (rate, inexact)
            );
        }
        assert!(to_rate("CPU=lots", Combine::Sum, None).is_err());
    }
}
