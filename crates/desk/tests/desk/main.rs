mod finding;
mod mail;
mod moves;

use site::{Site, Time};

/// TARA, with a lunch break and a holiday on Tuesday 16 July 2019.
fn tara() -> Site {
    let text = [site::example("tara").unwrap(), include_str!("desk.toml")].concat();
    Site::parse(&text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// A time in July 2019, whose 15th is a Monday.
fn july(day_and_time: &str) -> Time {
    Time::parse(&format!("2019-07-{day_and_time}"), &tara().timezone).unwrap()
}
