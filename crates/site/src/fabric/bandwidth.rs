//! The speed of a link.

use std::fmt;
use std::str::FromStr;

use crate::ParseError;
use crate::decimal::{Decimal, prefix_power};

/// Bytes of data a second, in each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bandwidth(pub u64);

/// InfiniBand's generations, and what one lane carries after its line code.
const LANES: [(&str, u64); 9] = [
    ("SDR", 250_000_000),
    ("DDR", 500_000_000),
    ("QDR", 1_000_000_000),
    ("FDR10", 1_250_000_000),
    ("FDR", 1_704_545_454),
    ("EDR", 3_125_000_000),
    ("HDR", 6_250_000_000),
    ("NDR", 12_500_000_000),
    ("XDR", 25_000_000_000),
];
/// The usual one first.
const WIDTHS: [u64; 5] = [4, 1, 2, 8, 12];

impl Bandwidth {
    /// What a link is taken to have when nothing says.
    pub const EDR: Self = Self(12_500_000_000);
    const RANGE: std::ops::RangeInclusive<u64> = 1_000..=1_000_000_000_000_000;

    /// From `EDR`, or from `4xEDR` as `ibnetdiscover` prints it.
    pub fn of_infiniband(text: &str) -> Option<Self> {
        let text = text.to_ascii_uppercase();
        let (width, generation) = match text.as_str() {
            "HDR100" => (2, "HDR"),
            "NDR200" => (2, "NDR"),
            text => match text.split_once('X').filter(|(width, _)| !width.is_empty()) {
                Some((width, generation)) => (width.parse().ok()?, generation),
                None => (4, text),
            },
        };
        let (_, lane) = LANES.iter().find(|(name, _)| *name == generation)?;
        WIDTHS.contains(&width).then(|| Self(width * lane))
    }

    /// Such as `4xEDR`, if InfiniBand has this speed.
    pub fn as_infiniband(self) -> Option<String> {
        WIDTHS.iter().find_map(|width| {
            let (name, _) = LANES.iter().find(|(_, lane)| width * lane == self.0)?;
            Some(format!("{width}x{name}"))
        })
    }
}

impl FromStr for Bandwidth {
    type Err = ParseError;

    /// A capital `B` is bytes, and a small one bits.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        if let Some(speed) = Self::of_infiniband(text.trim()) {
            return Ok(speed);
        }
        let speed = Decimal::split(text).ok().and_then(|(number, unit)| {
            let (prefix, rest) = unit.trim_end().split_at_checked(1)?;
            let bits = match rest {
                "B/s" | "Bps" => 8,
                "b/s" | "bps" | "bit/s" => 1,
                _ => return None,
            };
            let scale = 1000_u64.pow(prefix_power(&prefix.to_ascii_lowercase())?);
            Some(number.times(scale * bits)?.0 / 8)
        });
        let remedy = "write it like EDR, 100Gb/s or 12.5GB/s";
        (speed.filter(|speed| Self::RANGE.contains(speed)).map(Self))
            .ok_or_else(|| ParseError::about(text, "is not the speed of a link", remedy))
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} GB/s", (self.0 as f64 / 1e7).round() / 100.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_generations_bits_and_bytes() {
        for text in ["EDR", "4xedr", "HDR100", "100 Gb/s", "100Gbps", "12,5GB/s"] {
            assert_eq!(text.parse(), Ok(Bandwidth::EDR), "{text}");
        }
        assert_eq!("XDR".parse(), Ok(Bandwidth(100_000_000_000)));
        assert_eq!(Bandwidth(250_000_000).as_infiniband().unwrap(), "1xSDR");
        for text in ["100", "0Gb/s", "3xEDR", "fast", "100 G", "1é"] {
            assert!(text.parse::<Bandwidth>().is_err(), "{text}");
        }
    }
}
