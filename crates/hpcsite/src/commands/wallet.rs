//! `wallet`: money.

use std::io::{self, Write};
use std::process::ExitCode;

use jiff::tz::TimeZone;
use ledger::Period;
use protocol::{
    AuditReport, GetStatement, MoveMoney, Movement, Reconciliation, RunAudit, Statement,
    StatementLine,
};
use sched::JobRef;
use site::text::csv_cell;
use site::{Su, Time};

use super::receipt::{self, counted};
use super::sbatch_args::SbatchArgs;
use super::{Global, quote};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Give a project service units
    Grant {
        /// The project's name
        project: String,
        /// How many service units
        #[arg(allow_negative_numbers = true)]
        su: Su,
        #[command(flatten)]
        period: PeriodArgs,
        #[command(flatten)]
        reason: Reason,
    },
    /// Take back service units that were granted by mistake
    Revoke {
        /// The project's name
        project: String,
        /// How many service units
        su: Su,
        #[command(flatten)]
        reason: Reason,
    },
    /// Give back what a job was charged
    Refund {
        /// A job, an array, or a task such as 12_3
        job: JobRef,
        /// Only this much [default: all of it]
        su: Option<Su>,
        #[command(flatten)]
        reason: Reason,
    },
    /// Move service units between projects; they keep their expiry dates
    Transfer {
        /// The project that gives
        from: String,
        /// The project that gets
        to: String,
        /// How many service units
        su: Su,
        #[command(flatten)]
        reason: Reason,
    },
    /// List a wallet's entries, and what each user spent
    Statement {
        /// The project's name
        project: String,
        /// The first day or moment
        #[arg(long, alias = "since", value_name = "DATE")]
        from: Option<String>,
        /// The last day, or the moment before which to stop
        #[arg(long, alias = "until", value_name = "DATE")]
        to: Option<String>,
        /// Print the entries as CSV
        #[arg(long)]
        csv: bool,
    },
    /// Derive every balance again from the runs and the entries, and name any difference
    Audit,
    /// Price a job from the site file alone
    Quote(SbatchArgs),
}

#[derive(clap::Args)]
pub struct Reason {
    /// Why, for the statement
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "TEXT"
    )]
    reason: String,
}

#[derive(clap::Args)]
pub struct PeriodArgs {
    /// The first day or moment of the grant, in the site's time zone
    #[arg(long, value_name = "DATE", alias = "start")]
    starts: Option<String>,
    /// Its last day, or the moment at which it expires
    #[arg(long, value_name = "DATE", aliases = ["end", "expires"])]
    ends: Option<String>,
}

impl PeriodArgs {
    pub fn for_grant(self, has_grant: bool, zone: &TimeZone) -> Outcome<Period> {
        let period = Period {
            starts: start_of(self.starts, zone)?,
            ends: end_of(self.ends, zone)?,
        };
        match has_grant || period == Period::ALWAYS {
            true => Ok(period),
            false => Err(Failure::new(
                "--starts and --ends are the dates of a grant",
                "add --grant SU",
            )
            .usage()),
        }
    }
}

pub fn start_of(date: Option<String>, zone: &TimeZone) -> Outcome<Option<Time>> {
    let time = date.map(|date| Time::parse(&date, zone)).transpose();
    time.map_err(|error| Failure::from(error).usage())
}

pub fn end_of(date: Option<String>, zone: &TimeZone) -> Outcome<Option<Time>> {
    let time = date.map(|date| Time::parse_end(&date, zone)).transpose();
    time.map_err(|error| Failure::from(error).usage())
}

pub fn main(global: Global, command: Command) -> Outcome {
    let (movement, Reason { reason }) = match command {
        Command::Quote(args) => return quote::main(global, args),
        Command::Audit => return audit(&global),
        Command::Statement {
            project,
            from,
            to,
            csv,
        } => {
            let mut client = Client::connect()?;
            let zone = client.zone()?;
            let statement = client.call(GetStatement {
                project,
                since: start_of(from, &zone)?,
                until: end_of(to, &zone)?,
                ..GetStatement::default()
            })?;
            let write = if csv { write_csv } else { write_statement };
            return output::report(global.json, &statement, |out, statement| {
                write(out, statement, &zone)
            });
        }
        Command::Grant {
            project,
            su,
            period,
            reason,
        } => (
            Movement::Grant {
                project,
                amount: su,
                period: period.for_grant(true, &Client::connect()?.zone()?)?,
            },
            reason,
        ),
        Command::Revoke {
            project,
            su,
            reason,
        } => (
            Movement::Revoke {
                project,
                amount: su,
            },
            reason,
        ),
        Command::Refund { job, su, reason } => (Movement::Refund { job, amount: su }, reason),
        Command::Transfer {
            from,
            to,
            su,
            reason,
        } => (
            Movement::Transfer {
                from,
                to,
                amount: su,
            },
            reason,
        ),
    };
    let verb = match movement {
        Movement::Grant { .. } => "Granted",
        Movement::Revoke { .. } => "Revoked",
        Movement::Refund { .. } => "Refunded",
        Movement::Transfer { .. } => "Transferred",
    };
    output::report(
        global.json,
        &Client::connect()?.amend(MoveMoney { movement, reason })?,
        |out, moved| {
            writeln!(out, "{verb} {} SU.", moved.su)?;
            moved.wallets.iter().try_for_each(|(project, balance)| {
                let upcoming = if balance.upcoming_su > Su::ZERO {
                    format!(", and {} SU to come", balance.upcoming_su)
                } else {
                    String::new()
                };
                writeln!(out, "{project} has {}{upcoming}.", receipt::left(balance))
            })
        },
    )
}

fn audit(global: &Global) -> Outcome {
    let mut client = Client::connect()?;
    // On Slurm, the counters must be read again. Staff who may not ask for that get the last ones.
    let faults = client
        .call(protocol::SyncSlurm::default())
        .map(|synced| synced.faults)
        .unwrap_or_default();
    faults.iter().for_each(output::warn);
    let report = client.call(RunAudit)?;
    output::report(
        global.json,
        &report,
        |out,
         AuditReport {
             wallets,
             entries,
             runs,
             differences,
             slurm,
             runaways,
         }| {
            write_reconciliation(out, slurm)?;
            runaways.iter().try_for_each(|job| writeln!(out, "Job {job} is a runaway, and has been charged up to its limit; `sacctmgr show runawayjobs` closes it."))?;
            differences
                .iter()
                .try_for_each(|difference| writeln!(out, "{difference}"))?;
            let found = if differences.is_empty() {
                "no differences".to_owned()
            } else {
                counted(differences.len() as u64, "difference")
            };
            let entries = if *entries == 1 {
                "1 entry".to_owned()
            } else {
                format!("{entries} entries")
            };
            writeln!(
                out,
                "Checked {} against {entries} and {}: {found}.",
                counted(*wallets as u64, "wallet"),
                counted(*runs, "run")
            )
        },
    )?;
    Ok(ExitCode::from(u8::from(!report.differences.is_empty())))
}

fn write_reconciliation(out: &mut dyn Write, wallets: &[Reconciliation]) -> io::Result<()> {
    if wallets.is_empty() {
        return Ok(());
    }
    let rows = wallets.iter().map(|row| {
        let [a, b, c, d, e, f] = [
            row.charged_su,
            row.uncharged_su,
            row.weights_su,
            row.running_su,
            row.unrecorded_su,
            row.counter_su,
        ]
        .map(|su| su.to_string());
        let [allows, left] = [row.slurm_allows_su, row.remaining_su]
            .map(|su| su.map_or("unlimited".to_owned(), |su| su.to_string()));
        [
            row.project.to_string(),
            row.cluster.to_string(),
            a,
            b,
            c,
            d,
            e,
            f,
            allows,
            left,
        ]
    });
    output::table(
        out,
        [
            "Project",
            "Cluster",
            ">Charged",
            ">+Free",
            ">+Weights",
            ">+Running",
            ">+Unrecorded",
            ">=Counter",
            ">Slurm allows",
            ">Ledger has",
        ],
        rows,
    )?;
    writeln!(
        out,
        "\nSlurm's counter also has free runs and time past a limit, its own integer weights, and running jobs."
    )?;
    writeln!(
        out,
        "What no run accounts for is purged history, a counter that was reset or decays, or its rounding.\n"
    )
}

const HEADINGS: [&str; 8] = [
    "Date",
    "Entry",
    "Job",
    "User",
    ">Amount(SU)",
    ">Balance(SU)",
    "By",
    "Reason",
];

fn cells(line: &StatementLine, unlimited: bool, zone: &TimeZone) -> [String; 8] {
    let name =
        |user: &Option<site::UserName>| user.as_ref().map(ToString::to_string).unwrap_or_default();
    let balance = if unlimited {
        String::new()
    } else {
        line.balance_su.to_string()
    };
    [
        line.at.show(zone),
        line.kind.to_string(),
        line.job.clone().unwrap_or_default(),
        name(&line.user),
        line.su.to_string(),
        balance,
        name(&line.author),
        line.reason.clone(),
    ]
}

fn write_statement(out: &mut dyn Write, statement: &Statement, zone: &TimeZone) -> io::Result<()> {
    let Statement {
        project,
        unlimited,
        opening_su,
        closing_su,
        lines,
        users,
        ..
    } = statement;
    match unlimited {
        true => writeln!(out, "Statement of {project}, which has no limit\n")?,
        false => writeln!(
            out,
            "Statement of {project}: from {opening_su} SU to {closing_su} SU\n"
        )?,
    }
    output::table(
        out,
        HEADINGS,
        lines.iter().map(|line| cells(line, *unlimited, zone)),
    )?;
    if users.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    output::table(
        out,
        ["User", ">Used(SU)"],
        users
            .iter()
            .map(|row| [row.user.to_string(), row.su.to_string()]),
    )
}

fn write_csv(out: &mut dyn Write, statement: &Statement, zone: &TimeZone) -> io::Result<()> {
    writeln!(
        out,
        "{}",
        HEADINGS
            .map(|heading| heading.trim_start_matches('>'))
            .join(",")
    )?;
    statement.lines.iter().try_for_each(|line| {
        let cells = cells(line, statement.unlimited, zone);
        // The right-aligned columns are numbers, whose minus sign is no formula.
        let cells = cells.iter().zip(HEADINGS).map(|(cell, heading)| {
            if heading.starts_with('>') {
                cell.into()
            } else {
                csv_cell(cell)
            }
        });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join(","))
    })
}
