//! Numbers as pages show them.

use site::Su;

/// With thousands separators, and rounded to at most two decimals: `1,234.5`.
pub fn amount(su: Su) -> String {
    let hundredths = (su.0.unsigned_abs() + 5_000) / 10_000;
    let sign = if su.0 < 0 && hundredths > 0 { "-" } else { "" };
    let decimals = format!(".{:02}", hundredths % 100);
    let decimals = decimals.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{}{decimals}", count(hundredths / 100))
}

/// With thousands separators.
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// For drawing only.
pub fn plotted(su: Su) -> f64 {
    su.0 as f64 / Su::whole(1).0 as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_grouped_and_rounded() {
        for (millionths, expected) in [
            (0, "0"),
            (-4_999, "0"),
            (999_995_000, "1,000"),
            (-1_234_500_000, "-1,234.5"),
            (100_001_002_050_000, "100,001,002.05"),
            (i64::MIN, "-9,223,372,036,854.78"),
        ] {
            assert_eq!(amount(Su(millionths)), expected);
        }
    }
}
