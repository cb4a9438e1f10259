//! Numbers as pages show them.

use site::{Seconds, Su};

/// With thousands separators, and rounded to at most two decimals: `1,234.5`.
pub fn amount(su: Su) -> String {
    aligned(su)
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

/// As [`amount`], but always with two decimals, for a column.
pub fn aligned(su: Su) -> String {
    let hundredths = (su.0.unsigned_abs() + 5_000) / 10_000;
    price(su.0.signum() * hundredths as i64, count)
}

/// As [`amount`], but without the decimals of 100 SU or more.
pub fn whole(su: Su) -> String {
    match su.0.unsigned_abs() {
        0..100_000_000 => amount(su),
        _ => amount(Su::whole(
            su.0.saturating_add(su.0.signum() * 500_000) / 1_000_000,
        )),
    }
}

/// With thousands separators.
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// Core-seconds or GPU-seconds as hours, with a decimal only while there are few.
pub fn hours(seconds: u64) -> String {
    match seconds {
        1..36_000 => format!("{:.1}", seconds as f64 / 3600.0),
        _ => count(seconds.saturating_add(1800) / 3600),
    }
}

pub fn percent(percent: f64) -> String {
    format!("{percent:.1}%")
}

/// In percent. Nothing is no part of nothing.
pub fn share(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// In its two largest units.
pub fn duration(Seconds(seconds): Seconds) -> String {
    let unit = match seconds {
        0..3600 => 1,
        3600..86_400 => 60,
        _ => 3600,
    };
    Seconds(seconds / unit * unit).to_string()
}

/// Hundredths of a currency. `whole` writes what is before the point.
pub fn price(hundredths: i64, whole: fn(u64) -> String) -> String {
    let (sign, size) = (
        if hundredths < 0 { "-" } else { "" },
        hundredths.unsigned_abs(),
    );
    format!("{sign}{}.{:02}", whole(size / 100), size % 100)
}

/// With thousands separators and every decimal, for sums that must be seen to add up.
pub fn exact(su: Su) -> String {
    let sign = if su < Su::ZERO { "-" } else { "" };
    let plain = su.to_string();
    let decimals = plain.find('.').map_or("", |point| &plain[point..]);
    format!("{sign}{}{decimals}", count(su.0.unsigned_abs() / 1_000_000))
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
