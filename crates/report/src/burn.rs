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
