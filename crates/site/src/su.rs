//! Money.

use std::{fmt, iter, ops, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use crate::decimal::{Decimal, Fault};
use crate::{ParseError, limits};

/// An amount in millionths of a service unit.
///
/// The operators saturate, which suits totals for display. Books are kept with
/// [`Su::checked_add`] and [`Su::checked_sub`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Su(pub i64);

const MILLION: u64 = 1_000_000;

impl Su {
    pub const ZERO: Self = Self(0);

    pub const fn whole(units: i64) -> Self {
        Self(units.saturating_mul(MILLION as i64))
    }

    pub fn checked_add(self, other: Self) -> Option<Self> {
        self.0.checked_add(other.0).map(Self)
    }

    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.0.checked_sub(other.0).map(Self)
    }

    fn parse_up_to(text: &str, ceiling: u64) -> Result<Self, ParseError> {
        let error = |fault: Fault| match fault {
            Fault::TooLarge => ParseError::about(
                text,
                "is too large",
                format!("the most is {} SU", limits::AMOUNT),
            ),
            _ => fault.error(text, "an amount of SU", "300 or 0.50"),
        };
        let (sign, unsigned) = match text.trim().strip_prefix('-') {
            Some(rest) => (-1, rest),
            None => (1, text.trim()),
        };
        let (number, unit) = Decimal::split(unsigned).map_err(error)?;
        if !unit.is_empty() && !unit.eq_ignore_ascii_case("su") {
            return Err(error(Fault::NotANumber));
        }
        match number
            .times(MILLION)
            .filter(|&(millionths, _)| millionths <= ceiling)
        {
            Some((millionths, true)) => Ok(Self(sign * millionths as i64)),
            Some(_) => Err(ParseError::about(
                text,
                "is finer than a millionth",
                "use at most 6 decimals",
            )),
            None => Err(error(Fault::TooLarge)),
        }
    }
}

impl FromStr for Su {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse_up_to(text, limits::AMOUNT.0.unsigned_abs())
    }
}

/// The shortest exact decimal, without the unit.
impl fmt::Display for Su {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.unsigned_abs();
        let digits = format!("{}.{:06}", size / MILLION, size % MILLION);
        f.pad_integral(
            self.0 >= 0,
            "",
            digits.trim_end_matches('0').trim_end_matches('.'),
        )
    }
}

/// In JSON, a bare number with every digit: it never passes through a float.
impl Serialize for Su {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return serializer.serialize_i64(self.0);
        }
        RawValue::from_string(self.to_string())
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Su {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return i64::deserialize(deserializer).map(Self);
        }
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let text = raw.get().trim_matches('"');
        let plain = without_exponent(text);
        Self::parse_up_to(plain.as_deref().unwrap_or(text), i64::MAX as u64)
            .map_err(de::Error::custom)
    }
}

/// JSON libraries write a millionth as `1e-6`. This moves the point, and so stays exact.
fn without_exponent(text: &str) -> Option<String> {
    let (number, exponent) = text.split_once(['e', 'E'])?;
    let exponent = isize::from(exponent.parse::<i8>().ok()?);
    let (sign, number) = number.split_at(usize::from(number.starts_with('-')));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let zeros = "0".repeat(exponent.unsigned_abs());
    let digits = format!("{zeros}{whole}{fraction}{zeros}");
    let (whole, fraction) =
        digits.split_at_checked((zeros.len() + whole.len()).checked_add_signed(exponent)?)?;
    Some(format!("{sign}{whole}.{fraction}"))
}

impl ops::Add for Su {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl ops::Sub for Su {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl ops::Neg for Su {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl ops::AddAssign for Su {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl ops::SubAssign for Su {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl iter::Sum for Su {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, ops::Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_exact_amounts() {
        for (text, millionths) in [
            ("300", 300_000_000),
            ("0.50", 500_000),
            ("0,125 su", 125_000),
            ("-0.000001", -1),
        ] {
            assert_eq!(text.parse(), Ok(Su(millionths)), "{text}");
        }
        for text in [
            "1,000",
            "1,000,000",
            "1e3",
            "0.0000001",
            "1000000000001",
            "NaN",
            "",
            ".",
        ] {
            assert!(text.parse::<Su>().is_err(), "{text}");
        }
    }

    #[test]
    fn json_may_have_exponents() {
        let read = |text| serde_json::from_str::<Su>(text).ok();
        assert_eq!(
            ["1e-6", "-2.5E+3", "1e-7", "1e99"].map(read),
            [Some(Su(1)), Some(Su::whole(-2500)), None, None]
        );
    }

    #[test]
    fn shows_the_shortest_decimal() {
        let shown = format!(
            "{}|{:8}|{:<5}|{}",
            Su::whole(300),
            Su(831_850_000),
            Su(-500_000),
            Su(0)
        );
        assert_eq!(shown, "300|  831.85|-0.5 |0");
    }

    proptest::proptest! {
        #[test]
        fn survives_json_and_postcard(millionths in -i64::MAX..=i64::MAX) {
            let amount = Su(millionths);
            let json = serde_json::to_string(&amount).unwrap();
            assert_eq!(json, amount.to_string());
            assert_eq!(serde_json::from_str::<Su>(&json).unwrap(), amount);
            assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&amount).unwrap()), Ok(amount));
        }
    }
}
