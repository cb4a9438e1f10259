//! Exemptions from the purge: `storage exempt`, `exemptions`, `grant` and `decline`.

use std::io::{self, Write};
use std::path::PathBuf;

use jiff::tz::TimeZone;
use protocol::{AskExemption, DecideExemption, Exemption, GetStorage};
use site::Time;

use crate::client::Client;
use crate::commands::Global;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Args)]
pub struct Ask {
    /// A file or a folder in scratch
    path: PathBuf,
    /// Its last day, within a year
    #[arg(long, value_name = "DATE")]
    until: String,
    /// Why it must stay there
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

#[derive(clap::Args)]
pub struct Grant {
    /// Its number, from `storage exemptions`
    id: u64,
    /// Another last day than was asked for
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// For whoever asked
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    note: String,
}

#[derive(clap::Args)]
pub struct Decline {
    /// Its number, from `storage exemptions`
    id: u64,
    /// For whoever asked
    #[arg(long, value_name = "TEXT")]
    note: String,
}

fn write(out: &mut dyn Write, all: &[Exemption], zone: &TimeZone) -> io::Result<()> {
    let row = |it: &Exemption| {
        let (user, state) = (it.user.to_string(), it.state.name().to_owned());
        [
            it.id.to_string(),
            user,
            state,
            it.until.last_day(zone),
            it.path.clone(),
            it.reason.clone(),
            it.note.clone(),
        ]
    };
    output::table(
        out,
        [
            ">Id",
            "User",
            "State",
            "Stays until",
            "Path",
            "Reason",
            "Note",
        ],
        all.iter().map(row),
    )
}

fn show(global: &Global, exemption: &Exemption, zone: &TimeZone) -> Outcome {
    output::report(global.json, exemption, |out, it| {
        write(out, std::slice::from_ref(it), zone)
    })
}

pub fn ask(
    global: &Global,
    Ask {
        path,
        until,
        reason,
    }: Ask,
) -> Outcome {
    let (site, mut client) = (super::site()?, Client::connect()?);
    path.symlink_metadata().map_err(|error| {
        Failure::new(
            format!("cannot find {}: {error}", path.display()),
            "check the name",
        )
    })?;
    let (area, within) = storage::path::in_scratch(&site.storage, &path)?;
    let path = (area.path.join(within).into_os_string().into_string())
        .map_err(|_| Failure::new("that path is not UTF-8", "ask for the folder above it"))?;
    let until = Time::parse_end(&until, &site.timezone)?;
    let exemption = client.call(AskExemption {
        path,
        until,
        reason,
    })?;
    output::note("An administrator will decide. The files stay meanwhile.");
    show(global, &exemption, &site.timezone)
}

pub fn list(global: &Global) -> Outcome {
    let mut client = Client::connect()?;
    let (view, zone) = (client.call(GetStorage)?, client.zone()?);
    output::report(global.json, &view.exemptions, |out, all| {
        write(out, all, &zone)
    })
}

fn decide(global: &Global, id: u64, grant: bool, until: Option<String>, note: String) -> Outcome {
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    let until = until.map(|day| Time::parse_end(&day, &zone)).transpose()?;
    show(
        global,
        &client.call(DecideExemption {
            id,
            grant,
            until,
            note,
        })?,
        &zone,
    )
}

pub fn grant(global: &Global, Grant { id, until, note }: Grant) -> Outcome {
    decide(global, id, true, until, note)
}

pub fn decline(global: &Global, Decline { id, note }: Decline) -> Outcome {
    decide(global, id, false, None, note)
}
