//! Prices, as a site file writes them. The ledger does the arithmetic.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{ParseError, Seconds, Su, limits};

/// What a partition charges, such as `1 SU/core-min + 10 SU/gpu-hour`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    pub terms: Vec<Term>,
    pub combine: Combine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Combine {
    Sum,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Term {
    pub price: Su,
    pub unit: Unit,
    pub per: Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Core,
    Node,
    Gpu,
    Gib,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    Second,
    Minute,
    Hour,
    Day,
}

impl Period {
    pub const fn seconds(self) -> u64 {
        match self {
            Self::Second => 1,
            Self::Minute => 60,
            Self::Hour => 3600,
            Self::Day => 86_400,
        }
    }

    fn named(name: &str) -> Option<Self> {
        let length = Seconds::of_unit(name)?;
        [Self::Second, Self::Minute, Self::Hour, Self::Day]
            .into_iter()
            .find(|period| period.seconds() == length.0)
    }
}

impl FromStr for Rate {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.trim().to_ascii_lowercase();
        let inside = |rest| str::trim_start(rest).strip_prefix('(')?.strip_suffix(')');
        let (combine, terms): (_, Vec<_>) = match lower.strip_prefix("max").and_then(inside) {
            Some(list) => (Combine::Max, split_list(list)),
            None => (Combine::Sum, text.split('+').collect()),
        };
        if terms.len() > limits::RATE_TERMS {
            let remedy = format!("use at most {}", limits::RATE_TERMS);
            return Err(ParseError::about(text, "has too many terms", remedy));
        }
        Ok(Self {
            terms: terms
                .into_iter()
                .map(str::parse)
                .collect::<Result<_, _>>()?,
            combine,
        })
    }
}

/// Splits at the commas between terms, which unlike decimal commas do not follow a digit.
fn split_list(list: &str) -> Vec<&str> {
    let mut previous = ' ';
    list.split(|c| !std::mem::replace(&mut previous, c).is_ascii_digit() && c == ',')
        .collect()
}

impl FromStr for Term {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let error = |fault: &str, remedy: &str| ParseError::about(text.trim(), fault, remedy);
        let shape = || error("is not a rate", "write it like \"1.25 SU/core-min\"");
        let (price, rest) = text.split_once('/').ok_or_else(shape)?;
        let rest = rest.trim().to_ascii_lowercase();
        let (unit, per) = rest.split_once(['-', '/', ' ']).ok_or_else(shape)?;
        let unit = match unit.trim() {
            "core" | "cpu" => Unit::Core,
            "node" => Unit::Node,
            "gpu" => Unit::Gpu,
            "gib" => Unit::Gib,
            _ => {
                return Err(error(
                    "prices an unknown thing",
                    "use core, node, gpu or GiB",
                ));
            }
        };
        let per = Period::named(per.trim())
            .ok_or_else(|| error("has an unknown period", "use sec, min, hour or day"))?;
        let price = price.parse()?;
        if !(Su::ZERO..=limits::PRICE).contains(&price) {
            let remedy = format!("a price runs from 0 to {} SU", limits::PRICE);
            return Err(error("is out of range", &remedy));
        }
        Ok(Self { price, unit, per })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms: Vec<_> = self.terms.iter().map(Term::to_string).collect();
        match self.combine {
            Combine::Sum => f.pad(&terms.join(" + ")),
            Combine::Max => f.pad(&format!("max({})", terms.join(", "))),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} SU/{}-{}", self.price, self.unit, self.per))
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Core => "core",
            Self::Node => "node",
            Self::Gpu => "gpu",
            Self::Gib => "GiB",
        })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Second => "sec",
            Self::Minute => "min",
            Self::Hour => "hour",
            Self::Day => "day",
        })
    }
}

macro_rules! stored_as_text {
    ($($type:ty),*) => {$(
        impl TryFrom<String> for $type {
            type Error = ParseError;

            fn try_from(text: String) -> Result<Self, ParseError> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    )*};
}

stored_as_text!(Rate, Term);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_reads_back() {
        for text in [
            "1.25 SU/core-min",
            "1 SU/core-min + 10 SU/gpu-hour",
            "max(1 SU/core-min, 0.25 SU/GiB-min)",
        ] {
            assert_eq!(text.parse::<Rate>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn reads_loose_spellings_and_refuses_nonsense() {
        let rate: Rate = "MAX (0,5 su / CPU-Hours,2 SU/node-d)".parse().unwrap();
        assert_eq!(rate.to_string(), "max(0.5 SU/core-hour, 2 SU/node-day)");
        for text in [
            "",
            "1",
            "1 SU/core",
            "-1 SU/core-min",
            "1 SU/rack-min",
            "max()",
        ] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
