//! `suite`: runs that may not be late, and the clusters that have them.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::{GetProduction, Production, Steer, UpgradeStage};
use site::{ClusterName, Seconds, Time};

use super::Global;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

const USUAL_PERIOD: Seconds = Seconds(30 * Seconds::DAY.0);
const LATEST: usize = 12;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show whether each cluster is fit for duty, the share on time, and the latest cycles and alarms
    Status {
        /// The first day to count [default: 30 days ago]
        #[arg(long, alias = "from", value_name = "DATE")]
        since: Option<String>,
        /// List every cycle and alarm since then
        #[arg(long)]
        all: bool,
    },
    /// Give the suites to a cluster
    Shift {
        /// The cluster that is to run them
        cluster: ClusterName,
        /// Even if it is not fit for duty
        #[arg(long)]
        force: bool,
    },
    /// Upgrade the two clusters in turn, while the suites go on
    #[command(subcommand)]
    Upgrade(Upgrade),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Upgrade {
    /// Take the cluster that stands by in hand
    Begin,
    /// Go on to the next stage, if this one has passed
    Next,
    /// Go back one stage
    Rollback,
}

pub fn main(global: &Global, command: Option<Command>) -> Outcome {
    let mut client = Client::connect()?;
    let steer = match command {
        None => return status(global, client, None, false),
        Some(Command::Status { since, all }) => return status(global, client, since, all),
        Some(Command::Shift { cluster: to, force }) => Steer::Shift { to, force },
        Some(Command::Upgrade(Upgrade::Begin)) => Steer::BeginUpgrade,
        Some(Command::Upgrade(Upgrade::Next)) => Steer::AdvanceUpgrade,
        Some(Command::Upgrade(Upgrade::Rollback)) => Steer::RollBackUpgrade,
    };
    let said = client.call(steer)?;
    output::report(
        global.json,
        &serde_json::json!({ "advice": said }),
        |out, _| writeln!(out, "{said}"),
    )
}

fn status(global: &Global, mut client: Client, since: Option<String>, all: bool) -> Outcome {
    let zone = client.zone()?;
    let since = since.map(|text| Time::parse(&text, &zone)).transpose()?;
    let since = since.unwrap_or(Time::now() - USUAL_PERIOD);
    let most = if all { usize::MAX } else { LATEST };
    output::report(
        global.json,
        &client.call(GetProduction { since })?,
        |out, production| {
            if production.suites.is_empty() && production.alarms.is_empty() {
                return writeln!(out, "The site file has no [suites.NAME].");
            }
            clusters(out, production)?;
            writeln!(out, "\nSince {}:", since.day(&zone))?;
            tables(out, production, &zone, most)
        },
    )
}

fn clusters(out: &mut dyn Write, production: &Production) -> io::Result<()> {
    for one in &production.clusters {
        let part = if one.has_suites {
            "has the suites"
        } else {
            "stands by"
        };
        let fitness = match one.fit {
            true => "fit for duty".to_owned(),
            false => format!(
                "NOT fit for duty: {}",
                output::paragraph(&one.faults.join("; "))
            ),
        };
        writeln!(out, "{} {part}, and is {fitness}.", one.cluster)?;
    }
    production.upgrade.iter().try_for_each(|upgrade| {
        let (first, second) = (&upgrade.first, &upgrade.second);
        let stage = match upgrade.stage {
            UpgradeStage::First => format!("1 of 3: {first} is being upgraded"),
            UpgradeStage::Proving => {
                format!("2 of 3: {first} is upgraded, and must show a cycle on time")
            }
            UpgradeStage::Second => format!("3 of 3: {second} is being upgraded"),
        };
        writeln!(out, "An upgrade is at stage {stage}.")
    })
}

fn tables(
    out: &mut dyn Write,
    production: &Production,
    zone: &TimeZone,
    most: usize,
) -> io::Result<()> {
    let or_dash = |text: Option<String>| text.unwrap_or("-".to_owned());
    let suites = production.suites.iter().map(|suite| {
        let [on_time, late, failed, missed] =
            [suite.on_time, suite.late, suite.failed, suite.missed].map(|count| count.to_string());
        let share = suite
            .share_on_time
            .map(|share| format!("{:.1}%", (share * 1000.0).floor() / 10.0));
        let next = suite.next_due.map(|due| due.show(zone));
        [
            suite.suite.clone(),
            or_dash(share),
            on_time,
            late,
            failed,
            missed,
            or_dash(next),
        ]
    });
    output::table(
        out,
        [
            "Suite", ">Share", ">On time", ">Late", ">Failed", ">Missed", "Next",
        ],
        suites,
    )?;
    let (cycles, alarms) = (&production.cycles, &production.alarms);
    if !cycles.is_empty() {
        let rows = cycles[cycles.len().saturating_sub(most)..]
            .iter()
            .map(|cycle| {
                [
                    cycle.due.show(zone),
                    cycle.suite.clone(),
                    cycle.state.name().to_owned(),
                    cycle.cluster.to_string(),
                    or_dash(cycle.job.map(|job| job.to_string())),
                    or_dash(cycle.ended.map(|end| end.since(cycle.due).to_string())),
                    cycle.remark.clone(),
                ]
            });
        writeln!(out)?;
        output::table(
            out,
            [
                "Due",
                "Suite",
                "State",
                "Cluster",
                ">Job",
                ">Ended after",
                "",
            ],
            rows,
        )?;
    }
    if !alarms.is_empty() {
        let rows = alarms[alarms.len().saturating_sub(most)..].iter();
        writeln!(out)?;
        output::table(
            out,
            ["Raised", "Alarm"],
            rows.map(|alarm| [alarm.at.show(zone), alarm.text.clone()]),
        )?;
    }
    Ok(())
}
