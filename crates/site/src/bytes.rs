//! Amounts of memory and storage.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ParseError;
use crate::decimal::{prefix_power, quantity};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(transparent)]
pub struct Bytes(pub u64);

impl Bytes {
    pub const ZERO: Self = Self(0);
    pub const KIB: Self = Self(1 << 10);
    pub const MIB: Self = Self(1 << 20);
    pub const GIB: Self = Self(1 << 30);

    pub const fn from_mib(mib: u64) -> Self {
        Self(mib.saturating_mul(Self::MIB.0))
    }

    /// Whole mebibytes, rounded down.
    pub const fn mib(self) -> u64 {
        self.0 / Self::MIB.0
    }
}

/// `GiB` is binary and `GB` is decimal. A bare `G` is binary, as it is to Slurm and to `free`.
impl FromStr for Bytes {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let scale = |unit: &str| match (unit.strip_suffix("ib"), unit.strip_suffix('b')) {
            _ if unit.is_empty() => None,
            (Some(prefix), _) => Some(1024u64.pow(prefix_power(prefix)?)),
            (_, Some(prefix)) => Some(1000u64.pow(prefix_power(prefix)?)),
            _ => Some(1024u64.pow(prefix_power(unit)?)),
        };
        let bytes = quantity(text, scale);
        bytes
            .map(Self)
            .map_err(|fault| fault.error(text, "a size with a unit", "\"192 GiB\""))
    }
}

/// In the largest binary unit that fits, rounded down to two decimals.
impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog2() / 10;
        let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
        let hundredths = (u128::from(self.0) * 100) >> (10 * power);
        let number = format!("{}.{:02}", hundredths / 100, hundredths % 100);
        f.pad(&format!(
            "{} {unit}",
            number.trim_end_matches('0').trim_end_matches('.')
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_binary_and_decimal_units() {
        for (text, bytes) in [
            ("192 GiB", 192 << 30),
            ("256 GB", 256_000_000_000),
            ("1.5tib", 3 << 39),
            ("4G", 4 << 30),
            ("1,5 KiB", 1536),
            ("12 B", 12),
        ] {
            assert_eq!(text.parse(), Ok(Bytes(bytes)), "{text}");
        }
        for text in ["192", "GiB", "-1 GiB", "1,024 MiB", "99 EiB", "4 gallons"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn shows_the_largest_unit() {
        let shown = [0, 100 << 20, 3 << 39, u64::MAX].map(|bytes| Bytes(bytes).to_string());
        assert_eq!(shown, ["0 B", "100 MiB", "1.5 TiB", "15.99 EiB"]);
    }
}
