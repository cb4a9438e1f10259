//! What keeps a centre at its duty: backups, a standby host, alarms, suites and maintenance.

use std::ops::Range;
use std::path::PathBuf;

use jiff::civil;
use jiff::tz::TimeZone;

use crate::{ClusterName, NodeName, PartitionName, ProjectName, Seconds, Time, UserName};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Duty {
    pub backups: Option<Backups>,
    pub standby: Option<Standby>,
    pub alarms: Alarms,
    pub suites: Vec<Suite>,
    pub production: ProductionRules,
    pub windows: Vec<Window>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backups {
    /// `None` for the one in the home.
    pub folder: Option<PathBuf>,
    pub every: Seconds,
    pub keep: Retention,
}

/// The newest so many, and the newest of each of so many days, weeks and months that have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub last: u32,
    pub daily: u32,
    pub weekly: u32,
    pub monthly: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standby {
    /// Each as `host:port`. Either may be the primary.
    pub hosts: [String; 2],
    pub key_file: PathBuf,
    /// Nothing is acknowledged or acted on before the standby has it.
    pub lossless: bool,
    /// A program and its arguments, after which goes the host that it is to switch off.
    pub fence: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Alarms {
    /// Users or addresses. With none, the administrators.
    pub to: Vec<String>,
    /// It has a URL, which is usually a secret.
    pub webhook_file: Option<PathBuf>,
}

/// A run that recurs every day, each time with a deadline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suite {
    pub name: String,
    /// In order.
    pub times: Vec<civil::Time>,
    /// A line of shell.
    pub command: String,
    /// Further options for sbatch.
    pub options: Vec<String>,
    pub folder: Option<PathBuf>,
    /// `None` for whoever started the centre.
    pub user: Option<UserName>,
    pub project: ProjectName,
    pub partition: PartitionName,
    pub nodes: u32,
    pub time: Seconds,
    /// After each of its times.
    pub deadline: Seconds,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProductionRules {
    /// The cluster that can take the suites over from the site's own.
    pub standby: Option<ClusterName>,
    /// How long a cluster may be unfit before the suites leave it.
    pub shift_after: Seconds,
    /// How far ahead nodes are reserved.
    pub ahead: Seconds,
    /// How long before a cycle other jobs are taken off its nodes.
    pub clear: Seconds,
}

/// A time in which nodes run nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    pub name: String,
    pub during: Range<Time>,
    /// Empty for all.
    pub nodes: Vec<NodeName>,
    /// `None` for the site's own.
    pub cluster: Option<ClusterName>,
    pub about: String,
    /// How long before it users are told.
    pub notice: Seconds,
}

impl Standby {
    /// The host of an address, without its port.
    pub fn host_of(address: &str) -> &str {
        address.rsplit_once(':').map_or(address, |(host, _)| host)
    }

    /// An address on either of the two hosts, as it is on each. Any other floats between them.
    pub fn on_each(&self, address: &str) -> Option<[String; 2]> {
        let (host, port) = address.rsplit_once(':')?;
        let hosts = self.hosts.each_ref().map(|own| Standby::host_of(own));
        hosts
            .contains(&host)
            .then(|| hosts.map(|host| format!("{host}:{port}")))
    }
}

impl Duty {
    /// Wherever the centre may be listening, if the site file gives it `address`.
    pub fn places(&self, address: &str) -> Vec<String> {
        let both = self.standby.as_ref().and_then(|pair| pair.on_each(address));
        both.map_or_else(|| vec![address.to_owned()], Vec::from)
    }
}

impl Suite {
    /// When its cycles are due, in order. Each of its times comes once a day, even if the clocks
    /// skip it or repeat it.
    pub fn cycles(&self, within: Range<Time>, zone: &TimeZone) -> Vec<Time> {
        let first = (within.start - Seconds::DAY).civil(zone);
        let days = std::iter::successors(first.map(|at| at.date()), |day| day.tomorrow().ok());
        let moments = days.flat_map(|day| self.times.iter().map(move |&at| day.to_datetime(at)));
        let mut cycles = Vec::from_iter(
            moments
                .map_while(|moment| Some(Time(zone.to_timestamp(moment).ok()?.as_second())))
                .take_while(|&due| due < within.end + Seconds::DAY)
                .filter(|due| within.contains(due)),
        );
        cycles.sort_unstable();
        cycles.dedup();
        cycles
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_that_the_clocks_skip_or_repeat_is_due_once() {
        let text = crate::example("cs-storm")
            .unwrap()
            .replace("\"01:00\"", "\"02:30\"");
        let site = crate::Site::parse(
            &text
                .replace("nodes = 9", "nodes = 1")
                .replace("nodes = 11", "nodes = 1"),
        )
        .unwrap();
        let zone = jiff::tz::TimeZone::get("Europe/Zurich").unwrap();
        for (day, first) in [("2026-03-29", "03:30:00"), ("2026-10-25", "02:30:00")] {
            let within = crate::Time::parse(day, &zone).unwrap()
                ..crate::Time::parse_end(day, &zone).unwrap();
            let cycles = site.duty.suites[1].cycles(within, &zone);
            let shown = Vec::from_iter(cycles.iter().map(|due| due.show(&zone)));
            assert_eq!(
                shown,
                [first, "13:00:00"].map(|time| format!("{day} {time}"))
            );
        }
    }
}
