//! `sbalance`: what is left in the caller's wallets, laid out as ThaiSC's command of that name does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;

use jiff::tz::TimeZone;
use protocol::{GetProjects, GetUsage, ProjectView, UsageRow};
use serde::Serialize;
use site::text::csv_cell;
use site::{Su, Time};
use slurm::options::{Options, SBALANCE};
use slurm::settings::keyword;
use slurm::syntax::{self, Tense};

use super::common::{self, among};
use crate::failure::{Failure, Outcome};
use crate::output;

pub fn main(args: Vec<OsString>) -> Outcome {
    common::run(&SBALANCE, args, report)
}

/// An unlimited wallet has no allocation, and nothing that remains of one.
#[derive(Serialize)]
struct Wallet<'a> {
    account: &'a str,
    description: &'a str,
    unit: &'static str,
    allocation: Option<Su>,
    remaining: Option<Su>,
    remaining_percent: Option<f64>,
    used: Su,
    held: Su,
}

#[derive(Serialize)]
struct Use<'a> {
    account: &'a str,
    user: &'a str,
    unit: &'static str,
    used_percent: Option<f64>,
    used: Su,
}

#[derive(Clone, Copy)]
struct Unit {
    name: &'static str,
    size: i64,
}

impl Unit {
    fn of(self, amount: Su) -> Su {
        Su(amount.0 / self.size)
    }
}

fn report(options: &Options) -> Outcome {
    let format = match options.last_of(&["format", "table", "csv", "json"]) {
        Some(given) if given.is("format") => {
            given.parse(|text| keyword(text, &["table", "csv", "json"]))?
        }
        Some(given) => given.option.long,
        None => "table",
    };
    let unit = match options.last_of(&["kilo", "million"]) {
        Some(given) if given.is("kilo") => Unit {
            name: "kSU",
            size: 1000,
        },
        Some(_) => Unit {
            name: "MSU",
            size: 1_000_000,
        },
        None => Unit {
            name: "SU",
            size: 1,
        },
    };
    let moment = |text: &str| syntax::moment(text, Time::now(), &TimeZone::system(), Tense::Past);
    let since = options.parse("start", moment)?;
    let accounts = options.list("account", syntax::text)?;

    let mut client = common::connect(options)?;
    let mut projects = client.call(GetProjects::default())?;
    projects.retain(|project| among(&accounts, project.name.as_str()));
    if let Some(name) = accounts
        .iter()
        .find(|name| projects.iter().all(|p| p.name.as_str() != *name))
    {
        return Err(Failure::new(
            format!("you are in no project called {name}"),
            "`sbalance` lists yours",
        ));
    }
    let by_user = options.has("detail");
    let usage = (by_user || since.is_some())
        .then(|| client.call(GetUsage { since }))
        .transpose()?;

    let write = |out: &mut dyn Write| {
        if by_user {
            let uses = projects
                .iter()
                .flat_map(|p| uses(p, usage.as_deref().unwrap_or_default(), unit));
            return write_uses(out, format, unit, &uses.collect::<Vec<_>>());
        }
        let wallets: Vec<_> = projects
            .iter()
            .map(|p| wallet(p, usage.as_deref(), unit))
            .collect();
        write_wallets(out, format, unit, &wallets, options.has("verbose"))
    };
    let Some(path) = options.value("output") else {
        return output::print(write);
    };
    let written = File::create(path).and_then(|mut file| write(&mut file));
    written.map_err(|error| {
        Failure::new(format!("cannot write {path}: {error}"), "give another file")
    })?;
    Ok(ExitCode::SUCCESS)
}

/// `usage` is given if only part of the wallet's life is to be counted.
fn wallet<'a>(project: &'a ProjectView, usage: Option<&[UsageRow]>, unit: Unit) -> Wallet<'a> {
    let balance = &project.balance;
    let limited = |amount| (!balance.unlimited).then_some(unit.of(amount));
    let ours = |rows| rows_of(project, rows).iter().map(|r| r.su).sum();
    Wallet {
        account: project.name.as_str(),
        description: &project.description,
        unit: unit.name,
        allocation: limited(balance.allocation_su),
        remaining: limited(balance.remaining_su),
        remaining_percent: percent(balance.remaining_su, project),
        used: unit.of(usage.map_or(balance.used_su, ours)),
        held: unit.of(balance.held_su),
    }
}

/// The centre sorts `usage` by project.
fn rows_of<'a>(project: &ProjectView, usage: &'a [UsageRow]) -> &'a [UsageRow] {
    let rest = &usage[usage.partition_point(|row| row.project < project.name)..];
    &rest[..rest.partition_point(|row| row.project == project.name)]
}

/// Every member, and everyone else who has spent some of the wallet.
fn uses<'a>(project: &'a ProjectView, usage: &'a [UsageRow], unit: Unit) -> Vec<Use<'a>> {
    let members = project
        .members
        .iter()
        .map(|member| (member.user.as_str(), Su::ZERO));
    let spent = rows_of(project, usage)
        .iter()
        .map(|r| (r.user.as_str(), r.su));
    let by_user: std::collections::BTreeMap<_, _> = members.chain(spent).collect();
    let entry = |(user, su)| Use {
        account: project.name.as_str(),
        user,
        unit: unit.name,
        used_percent: percent(su, project),
        used: unit.of(su),
    };
    by_user.into_iter().map(entry).collect()
}

/// Of the project's allocation, to two decimals.
fn percent(part: Su, project: &ProjectView) -> Option<f64> {
    let whole = project.balance.allocation_su;
    let known = !project.balance.unlimited && whole > Su::ZERO;
    known.then(|| (part.0 as f64 / whole.0 as f64 * 10_000.0).round() / 100.0)
}

fn percent_cell(percent: Option<f64>) -> String {
    percent.map_or("-".into(), |percent| format!("{percent:.2}"))
}

fn write_wallets(
    out: &mut dyn Write,
    format: &str,
    unit: Unit,
    wallets: &[Wallet],
    with_holds: bool,
) -> io::Result<()> {
    let amount = |amount: Option<Su>| amount.map_or("unlimited".into(), |su| su.to_string());
    let cells = |wallet: &Wallet| {
        [
            wallet.account.into(),
            wallet.description.into(),
            amount(wallet.allocation),
            amount(wallet.remaining),
            percent_cell(wallet.remaining_percent),
            wallet.used.to_string(),
            wallet.held.to_string(),
        ]
    };
    let headings = [
        "Account",
        "Description",
        ">Allocation(SU)",
        ">Remaining(SU)",
        ">Remaining(%)",
        ">Used(SU)",
        ">Held(SU)",
    ];
    if with_holds {
        return write_rows(out, format, unit, headings, wallets, cells);
    }
    let [usual @ .., _] = headings;
    write_rows(out, format, unit, usual, wallets, |wallet| {
        let [usual @ .., _] = cells(wallet);
        usual
    })
}

fn write_uses(out: &mut dyn Write, format: &str, unit: Unit, uses: &[Use]) -> io::Result<()> {
    write_rows(
        out,
        format,
        unit,
        ["Account", "User", ">Used(%)", ">Used(SU)"],
        uses,
        |row| {
            [
                row.account.into(),
                row.user.into(),
                percent_cell(row.used_percent),
                row.used.to_string(),
            ]
        },
    )
}

/// A heading that starts with `>` marks a column of numbers.
fn write_rows<T: Serialize, const N: usize>(
    out: &mut dyn Write,
    format: &str,
    unit: Unit,
    headings: [&str; N],
    rows: &[T],
    cells: impl Fn(&T) -> [String; N],
) -> io::Result<()> {
    let headings = headings.map(|heading| heading.replace("SU", unit.name));
    let headings = headings.each_ref().map(String::as_str);
    match format {
        "json" => writeln!(out, "{}", serde_json::to_string_pretty(rows)?),
        "csv" => {
            writeln!(out, "{}", headings.join(",").replace('>', ""))?;
            let safe = |(cell, heading): (String, &str)| match heading.starts_with('>') {
                true => cell,
                false => csv_cell(&cell).into_owned(),
            };
            rows.iter().try_for_each(|row| {
                let line: Vec<_> = cells(row).into_iter().zip(headings).map(safe).collect();
                writeln!(out, "{}", line.join(","))
            })
        }
        _ => output::table(out, headings, rows.iter().map(cells)),
    }
}
