//! What the portal parses without a library. Its files are taken in alone, since they are private.

#[path = "../../../crates/portal/src/cookies.rs"]
mod cookies;
#[path = "../../../crates/portal/src/api/numbers.rs"]
mod numbers;

use serde::de::IgnoredAny;

use crate::{show, text};

pub fn cookie(input: &[u8]) {
    if let Some(value) = cookies::find(text(input).lines(), "session") {
        assert!(!value.is_empty() && !value.contains(';'));
    }
}

/// Respelling neither mends nor breaks JSON, and a second one changes nothing.
pub fn body(input: &[u8]) {
    let (given, is_json) = (text(input), |text: &str| {
        serde_json::from_str::<IgnoredAny>(text).is_ok()
    });
    if let Some(plain) = show(numbers::plainly(&given)) {
        assert_eq!(is_json(&given), is_json(&plain), "as {plain:?}");
        if is_json(&plain) {
            assert_eq!(numbers::plainly(&plain).unwrap(), plain);
        }
    }
}
