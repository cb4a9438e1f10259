//! `software usage` and `deprecate`.

use protocol::{DeprecateModule, GetSoftwareUse, ModuleUse, UnusedModule};
use site::Time;

use crate::client::Client;
use crate::commands::Global;
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Usage {
    /// Show each user of this module, or of every version of it
    module: Option<String>,
    /// The first day to count [default: a year ago]
    #[arg(long, alias = "from", value_name = "DATE")]
    since: Option<String>,
    /// Show what nobody has loaded since then
    #[arg(long)]
    unused: bool,
}

#[derive(clap::Args)]
pub struct Deprecate {
    /// One version, or a name alone for all
    module: String,
    /// What to use instead, and by when
    #[arg(required_unless_present = "undo")]
    message: Vec<String>,
    /// Take it back
    #[arg(long, conflicts_with = "message")]
    undo: bool,
}

pub fn usage(
    global: &Global,
    Usage {
        module,
        since,
        unused,
    }: Usage,
) -> Outcome {
    let mut client = Client::connect()?;
    let (zone, is_by_user) = (client.zone()?, module.is_some());
    let since = since.map(|day| Time::parse(&day, &zone)).transpose()?;
    let uses = client.call(GetSoftwareUse { module, since })?;
    match uses.recorded_since {
        None => output::warn(
            "no load is on record; logins must source the init.sh that `hpcsite software apply` writes",
        ),
        Some(first) if first > uses.since => output::note(format_args!(
            "Loads have been recorded only since {}.",
            first.day(&zone)
        )),
        Some(_) => {}
    }
    output::report(global.json, &uses, |out, uses| {
        if unused {
            let row = |one: &UnusedModule| {
                [
                    one.module.clone(),
                    one.last.map_or("never".to_owned(), |last| last.day(&zone)),
                ]
            };
            output::table(out, ["Module", "Last loaded"], uses.unused.iter().map(row))
        } else if is_by_user {
            let pairs =
                (uses.used.iter()).flat_map(|one| one.users.iter().map(move |by| (one, by)));
            let rows = pairs.map(|(one, by)| {
                [
                    one.module.clone(),
                    by.user.to_string(),
                    by.jobs.to_string(),
                    by.last.day(&zone),
                ]
            });
            output::table(out, ["Module", "User", ">Jobs", "Last"], rows)
        } else {
            let row = |one: &ModuleUse| {
                let latest = Vec::from_iter(one.users.iter().take(4).map(|by| by.user.as_str()));
                let (users, last) = (one.users.len().to_string(), one.last.day(&zone));
                [
                    one.module.clone(),
                    users,
                    one.jobs.to_string(),
                    last,
                    latest.join(", "),
                ]
            };
            let headings = ["Module", ">Users", ">Jobs", "Last", "Latest users"];
            output::table(out, headings, uses.used.iter().map(row))
        }
    })
}

pub fn deprecate(
    global: &Global,
    Deprecate {
        module,
        message,
        undo,
    }: Deprecate,
) -> Outcome {
    let (mut client, name) = (
        Client::connect()?,
        site::text::printable(&module).into_owned(),
    );
    let message = (!undo).then(|| message.join(" "));
    let users = client.call(DeprecateModule { module, message })?;
    let sends = users.is_empty() || client.call(protocol::GetMail)?.sends;
    output::report(global.json, &users, |out, users| {
        let users = Vec::from_iter(users.iter().map(|user| user.as_str())).join(", ");
        match (undo, users.is_empty(), sends) {
            (true, ..) => writeln!(out, "{name} is not deprecated."),
            (_, true, _) => writeln!(out, "{name} is deprecated. Nobody needs to be told."),
            (.., true) => writeln!(
                out,
                "{name} is deprecated. Its recent users are mailed: {users}."
            ),
            _ => writeln!(
                out,
                "{name} is deprecated. This centre sends no mail, so tell its recent users: {users}."
            ),
        }
    })
}
