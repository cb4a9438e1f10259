//! JSON's other spellings of a number. To JSON Schema `60.0` and `6e1` are the integer 60, and
//! many languages write a millionth as `1e-06`, but the types that bodies are read into take only
//! plain digits. They are rewritten as text, so that no amount passes through a float.

use serde_json::value::RawValue;
use site::ParseError;

/// Those of an amount of SU. Nothing else has any.
const DECIMALS: usize = 6;
/// Those of the largest integer that a field holds.
const MOST_DIGITS: usize = 20;
/// Beyond that of any float.
const MOST_EXPONENT: i16 = 400;

/// The same JSON, with no exponent and no needless zero in any number.
pub fn plainly(json: &str) -> Result<String, ParseError> {
    let (mut plain, mut rest) = (String::with_capacity(json.len()), json);
    while let Some(start) = rest.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
        plain += &rest[..start];
        rest = &rest[start..];
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<&RawValue>();
        // The parser proper will say what is wrong with it.
        let Some(Ok(token)) = values.next() else {
            break;
        };
        let token = token.get();
        match token.starts_with('"') {
            true => plain += token,
            false => plain += &number(token)?,
        }
        rest = &rest[token.len()..];
    }
    Ok(plain + rest)
}

fn number(text: &str) -> Result<String, ParseError> {
    let refused = || {
        ParseError::new(
            format!("{} is too large or too fine", site::text::quoted(text)),
            format!("an amount has at most {DECIMALS} decimals"),
        )
    };
    let (sign, size) = text.split_at(usize::from(text.starts_with('-')));
    let (mantissa, exponent) = size.split_once(['e', 'E']).unwrap_or((size, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let shift = exponent
        .parse::<i16>()
        .ok()
        .filter(|by| (-MOST_EXPONENT..=MOST_EXPONENT).contains(by));
    let shift = shift.ok_or_else(refused)?;
    let zeros = "0".repeat(shift.unsigned_abs().into());
    let (digits, point) = match shift {
        ..0 => ([&zeros, whole, fraction].concat(), whole.len()),
        0.. => (
            [whole, fraction, &zeros].concat(),
            whole.len() + zeros.len(),
        ),
    };
    let (whole, fraction) = digits.split_at(point);
    match (
        whole.trim_start_matches('0'),
        fraction.trim_end_matches('0'),
    ) {
        (whole, fraction) if whole.len() > MOST_DIGITS || fraction.len() > DECIMALS => {
            Err(refused())
        }
        ("", "") => Ok("0".to_owned()),
        (whole, "") => Ok(format!("{sign}{whole}")),
        (whole, fraction) => Ok(format!("{sign}{whole:0>1}.{fraction}")),
    }
}

#[cfg(test)]
mod tests {
    use super::plainly;

    #[test]
    fn numbers_are_respelt_exactly_and_nothing_else_is_touched() {
        for (given, plain) in [
            ("[60.0, 6e1, 6E+1, 600e-1, -0.0]", "[60, 60, 60, 60, 0]"),
            (
                "[1e-06,-2.50,9007199254740993.0]",
                "[0.000001,-2.5,9007199254740993]",
            ),
            (r#"{"1.0\"2.0":1.0,"a":true}"#, r#"{"1.0\"2.0":1,"a":true}"#),
            ("[1.0, 01.0, 1.0]", "[1, 01.0, 1.0]"),
        ] {
            assert_eq!(plainly(given).unwrap(), plain);
        }
        for beyond in ["1e-7", "0.1234567", "1e20", "1e99999"] {
            assert!(plainly(beyond).is_err(), "{beyond}");
        }
    }
}
