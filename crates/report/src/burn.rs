//! A wallet's past and future, in a picture and in a sentence.

use chart::{Series, Stroke, TimeChart, Unit};
use jiff::tz::TimeZone;
use protocol::{Burn, Level, Outlook};
use site::Su;

use crate::figure::{plotted, whole};

/// Its balance, and dashed where that is heading. An unlimited wallet shows what it has used.
pub fn burn_down(burn: &Burn, zone: &TimeZone) -> String {
    let series = |stroke, levels: &[Level]| Series {
        name: "",
        stroke,
        points: levels
            .iter()
            .map(|level| (level.at, plotted(level.su)))
            .collect(),
    };
    let what = match burn.outlook {
        Outlook::Unlimited => "SU used by",
        _ => "SU left to",
    };
    TimeChart {
        label: &format!("{what} {} over time. {}", burn.project, outlook(burn, zone)),
        zone,
        unit: Unit::Number,
        series: vec![
            series(Stroke::Area, &burn.history),
            series(Stroke::Projection, &burn.forecast),
        ],
    }
    .svg()
}

/// Such as "At 1,200 SU a day, it runs dry on 2019-11-03."
pub fn outlook(burn: &Burn, zone: &TimeZone) -> String {
    let is_idle = burn.su_per_day == Su::ZERO;
    let daily = whole(burn.su_per_day);
    let pace = match is_idle {
        true => "If it stays idle".to_owned(),
        false => format!("At {daily} SU a day"),
    };
    match burn.outlook {
        Outlook::Unlimited if is_idle => "It has no limit.".to_owned(),
        Outlook::Unlimited => format!("It has no limit, and uses {daily} SU a day."),
        Outlook::Over => "The project has ended.".to_owned(),
        Outlook::Empty => "It has nothing to spend.".to_owned(),
        Outlook::Lasts if is_idle => "It has spent nothing lately.".to_owned(),
        Outlook::Lasts => format!("{pace}, it lasts for more than ten years."),
        Outlook::RunsDry { at } => format!("{pace}, it runs dry on {}.", at.day(zone)),
        Outlook::Unspent { at, su } => format!(
            "{pace}, about {} SU will be unspent when its time is up on {}.",
            whole(su),
            at.last_day(zone)
        ),
    }
}

#[cfg(test)]
mod tests {
    use site::Time;

    use super::*;

    #[test]
    fn a_year_of_uneven_spending_is_a_small_picture_that_says_when_it_ends() {
        let level = |day: i64, su| Level {
            at: Time(day * 86_400),
            su: Su::whole(su),
        };
        let history = (0..366_i64).scan(9_000_000, |left, day| {
            *left -= (day * day * 7919 % 97).pow(3) / 12;
            Some(level(day, *left))
        });
        let history: Vec<_> = history.collect();
        let dry = level(400, 0);
        let burn = Burn {
            project: "p".parse().unwrap(),
            su_per_day: Su(20_000_400_000),
            runs_dry: Some(dry.at),
            outlook: Outlook::RunsDry { at: dry.at },
            forecast: vec![history[365], dry],
            history,
        };
        let svg = burn_down(&burn, &TimeZone::UTC);
        assert!(svg.len() < 4000, "{}", svg.len());
        assert!(
            svg.contains("At 20,000 SU a day, it runs dry on 1971-02-05."),
            "{svg}"
        );
    }
}
