//! What a machine needs of its room, and what the room has. Only `plan` and `twin` read it.

use std::fmt;
use std::str::FromStr;

use crate::ParseError;
use crate::decimal::{prefix_power, quantity};

/// Milliwatts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Power(pub u64);

/// Of one type of node. Each figure is the site's own, and may be missing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Physical {
    /// Of each node, at full load and idle.
    pub power: Option<Power>,
    pub idle_power: Option<Power>,
    /// The rack units of one enclosure, and how many nodes share it.
    pub height: Option<u32>,
    pub nodes_per_enclosure: u32,
    /// Of each node, in the room's currency.
    pub price: Option<f64>,
    /// How fast a job of several cores runs here, where 1 is as its workload says.
    pub efficiency: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Room {
    /// What it can feed to the machine, and the heat that it can take away.
    pub power: Option<Power>,
    pub cooling: Option<Power>,
    pub racks: Option<u32>,
    pub rack_power: Option<Power>,
    pub rack_height: u32,
    /// Of the switches and the storage, which are not nodes.
    pub other_power: Power,
    /// All the energy that the building uses, over the machine's.
    pub pue: f64,
    pub currency: String,
    pub price_per_kwh: Option<f64>,
}

impl Power {
    /// Ten gigawatts.
    const MOST: Power = Power(10_u64.pow(13));

    pub fn kilowatts(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

impl FromStr for Power {
    type Err = ParseError;

    /// `mW` is read as megawatts: nothing here is measured in milliwatts.
    fn from_str(text: &str) -> Result<Power, ParseError> {
        let scale = |unit: &str| 1000_u64.checked_pow(1 + prefix_power(unit.strip_suffix('w')?)?);
        match quantity(text, scale)
            .map_err(|fault| fault.error(text, "a power", "\"450 W\" or \"10 kW\""))?
        {
            milliwatts @ 1.. if milliwatts <= Power::MOST.0 => Ok(Power(milliwatts)),
            _ => Err(ParseError::about(
                text,
                "is out of range",
                "give more than 0 W, and at most 10 GW",
            )),
        }
    }
}

impl fmt::Display for Power {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} kW", (self.kilowatts() * 100.0).round() / 100.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_watts_in_any_case() {
        assert_eq!(
            ["503.5 W", "10kw", "1,5 MW"].map(str::parse),
            [503_500, 10_000_000, 1_500_000_000].map(|mw| Ok(Power(mw)))
        );
        for text in ["450", "0 W", "5 kWh", "1 EW", "-3 W"] {
            assert!(text.parse::<Power>().is_err(), "{text}");
        }
    }
}
