//! Exact decimal numbers, as they come before a unit.

/// A number without a sign: `digits / 10^places`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal {
    digits: u128,
    places: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    NotANumber,
    /// `1,000` is one in half the world and a thousand in the other.
    AmbiguousComma,
    TooLarge,
}

impl Decimal {
    /// Reads the number that starts `text`, and returns what follows it, without leading space.
    pub fn split(text: &str) -> Result<(Self, &str), Fault> {
        let text = text.trim_start();
        let in_number = |c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | '_');
        let (number, rest) = text.split_at(text.find(|c| !in_number(c)).unwrap_or(text.len()));
        let number = number.replace('_', "");
        let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((&number, ""));
        let may_group = fraction.len() == 3 && !whole.trim_start_matches('0').is_empty();
        if number.contains(',') && (may_group || fraction.contains(['.', ','])) {
            return Err(Fault::AmbiguousComma);
        }
        if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
            return Err(Fault::NotANumber);
        }
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > 18 {
            return Err(Fault::NotANumber);
        }
        let digits = format!("0{whole}{fraction}")
            .parse()
            .map_err(|_| Fault::TooLarge)?;
        Ok((
            Self {
                digits,
                places: fraction.len() as u32,
            },
            rest.trim_start(),
        ))
    }

    pub fn is_zero(self) -> bool {
        self.digits == 0
    }

    /// The number times `unit`, rounded down, and whether that is exact. `None` on overflow.
    pub fn times(self, unit: u64) -> Option<(u64, bool)> {
        let product = self.digits.checked_mul(unit.into())?;
        let scale = 10u128.pow(self.places);
        Some((
            (product / scale).try_into().ok()?,
            product.is_multiple_of(scale),
        ))
    }
}

impl Fault {
    pub fn error(self, input: &str, what: &str, example: &str) -> crate::ParseError {
        let (fault, remedy) = match self {
            Self::NotANumber => (format!("is not {what}"), format!("write it like {example}")),
            Self::AmbiguousComma => (
                "has a comma that could mark thousands or decimals".into(),
                "leave out thousands separators, and use a point for decimals".into(),
            ),
            Self::TooLarge => ("is too large".into(), format!("write it like {example}")),
        };
        crate::ParseError::about(input, fault, remedy)
    }
}

/// Reads a number and a unit, such as `2.4 GHz`. `scale` gives the size of a lower-case unit.
pub(crate) fn quantity(text: &str, scale: impl Fn(&str) -> Option<u64>) -> Result<u64, Fault> {
    let (number, unit) = Decimal::split(text)?;
    let unit = scale(&unit.trim_end().to_ascii_lowercase()).ok_or(Fault::NotANumber)?;
    Ok(number.times(unit).ok_or(Fault::TooLarge)?.0)
}

/// The power of 1,000 or 1,024 that a lower-case prefix stands for.
pub(crate) fn prefix_power(prefix: &str) -> Option<u32> {
    ["", "k", "m", "g", "t", "p", "e"]
        .iter()
        .position(|&p| p == prefix)
        .map(|at| at as u32)
}
