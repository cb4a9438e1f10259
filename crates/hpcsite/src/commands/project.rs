//! `project`: projects and their members.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::{AddProject, EditProject, GetProjects, Member, ProjectEdit, ProjectView};
use site::text::printable;
use site::{ProjectName, Su, Time, UserName};

use super::wallet::PeriodArgs;
use super::{Global, receipt};
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a project, with its wallet
    Add(Add),
    /// List the projects that you can see
    List,
    /// Show a project's members, balance and grants
    Show { name: String },
    /// Change a project's description, shares or limit
    Set(Set),
    /// Add and remove members
    #[command(subcommand)]
    Member(Membership),
}

#[derive(clap::Args)]
pub struct Add {
    name: ProjectName,
    /// A user who may charge jobs to it; repeat it, or give a list with commas
    #[arg(long, value_name = "USER", value_delimiter = ',')]
    member: Vec<UserName>,
    /// A member who also manages its members and jobs
    #[arg(long, value_name = "USER", value_delimiter = ',')]
    lead: Vec<UserName>,
    /// Its first grant
    #[arg(long, value_name = "SU", allow_negative_numbers = true)]
    grant: Option<Su>,
    #[command(flatten)]
    period: PeriodArgs,
    /// Never refuse its jobs for want of SU; their use is still recorded
    #[arg(long, conflicts_with = "grant")]
    unlimited: bool,
    /// Its part of the machine under fair share, relative to other projects'
    #[arg(long, default_value_t = 1)]
    shares: u32,
    #[arg(long, default_value = "", hide_default_value = true)]
    description: String,
}

#[derive(clap::Args)]
#[group(id = "change", required = true, multiple = true, args = ["description", "shares", "unlimited", "limited"])]
pub struct Set {
    name: String,
    #[arg(long)]
    description: Option<String>,
    /// Its part of the machine under fair share, relative to other projects'
    #[arg(long)]
    shares: Option<u32>,
    /// Never refuse its jobs for want of SU
    #[arg(long)]
    unlimited: bool,
    /// Hold it to its grants again
    #[arg(long, conflicts_with = "unlimited")]
    limited: bool,
}

#[derive(clap::Subcommand)]
pub enum Membership {
    /// Add users to a project, or change whether they lead it
    Add {
        project: String,
        #[arg(required = true, value_delimiter = ',')]
        users: Vec<UserName>,
        /// They also manage its members and jobs
        #[arg(long)]
        lead: bool,
    },
    /// Take users out of a project. Their pending jobs are cancelled; their past use stays
    Remove {
        project: String,
        #[arg(required = true, value_delimiter = ',')]
        users: Vec<UserName>,
    },
    /// Make a project the one that pays for your jobs that name none
    Default {
        project: String,
        /// Someone else's
        user: Option<UserName>,
    },
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    let edit = |name, edit| EditProject { name, edit };
    let project = match command {
        Command::List => {
            return output::report(
                global.json,
                &client.call(GetProjects::default())?,
                |out, projects| write_list(out, projects),
            );
        }
        Command::Show { name } => client.call(GetProjects::named(name))?.swap_remove(0),
        Command::Add(Add {
            name,
            member,
            lead,
            grant,
            period,
            unlimited,
            shares,
            description,
        }) => {
            let period = period.for_grant(grant.is_some(), &zone)?;
            warn_of_strangers(member.iter().chain(&lead));
            let grant = grant
                .filter(|&amount| amount != Su::ZERO)
                .map(|amount| (amount, period));
            client.amend(AddProject {
                name,
                description,
                members: member,
                leads: lead,
                shares,
                unlimited,
                grant,
                profile: Default::default(),
            })?
        }
        Command::Set(Set {
            name,
            description,
            shares,
            unlimited,
            limited,
        }) => client.amend(edit(
            name,
            ProjectEdit::Set(protocol::Settings {
                description,
                shares,
                unlimited: (unlimited || limited).then_some(unlimited),
                ..Default::default()
            }),
        ))?,
        Command::Member(Membership::Add {
            project,
            users,
            lead,
        }) => {
            warn_of_strangers(users.iter());
            client.amend(edit(project, ProjectEdit::Add { users, lead }))?
        }
        Command::Member(Membership::Remove { project, users }) => {
            client.amend(edit(project, ProjectEdit::Remove { users }))?
        }
        Command::Member(Membership::Default { project, user }) => {
            client.amend(edit(project, ProjectEdit::Default { user }))?
        }
    };
    output::report(global.json, &project, |out, project| {
        write_project(out, project, &zone)
    })
}

/// An account may be made after its project, so this is no error; but more often it is a typo.
fn warn_of_strangers<'a>(users: impl Iterator<Item = &'a UserName>) {
    for user in users.filter(|user| {
        user.as_str().parse::<u32>().is_err()
            && matches!(nix::unistd::User::from_name(user.as_str()), Ok(None))
    }) {
        output::warn(format_args!("this host has no account named {user} yet"));
    }
}

fn write_list(out: &mut dyn Write, projects: &[ProjectView]) -> io::Result<()> {
    if projects.is_empty() {
        output::note(
            "You are in no project. An administrator makes one with `hpcsite project add NAME --member USER --grant SU`.",
        );
    }
    let rows = projects.iter().map(
        |ProjectView {
             name,
             description,
             members,
             balance,
             ..
         }| {
            let remaining = if balance.unlimited {
                "unlimited".to_owned()
            } else {
                balance.remaining_su.to_string()
            };
            [
                name.to_string(),
                members.len().to_string(),
                balance.used_su.to_string(),
                balance.held_su.to_string(),
                remaining,
                description.clone(),
            ]
        },
    );
    output::table(
        out,
        [
            "Project",
            ">Members",
            ">Used(SU)",
            ">Held(SU)",
            ">Remaining(SU)",
            "Description",
        ],
        rows,
    )
}

fn write_project(out: &mut dyn Write, project: &ProjectView, zone: &TimeZone) -> io::Result<()> {
    let ProjectView {
        name,
        description,
        shares,
        members,
        balance,
        grants,
        ..
    } = project;
    writeln!(
        out,
        "Project {name}{}{}",
        if description.is_empty() { "" } else { ": " },
        printable(description)
    )?;
    let names: Vec<_> = members
        .iter()
        .map(|Member { user, lead, .. }| format!("{user}{}", if *lead { " (lead)" } else { "" }))
        .collect();
    writeln!(
        out,
        "  Members  {}",
        if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        }
    )?;
    writeln!(out, "  Shares   {shares}")?;
    writeln!(out, "  Used     {} SU", balance.used_su)?;
    writeln!(out, "  Left     {}", receipt::left(balance))?;
    for (label, amount) in [
        ("To come", balance.upcoming_su),
        ("Expired", balance.expired_su),
    ] {
        if amount > Su::ZERO {
            writeln!(out, "  {label}  {amount} SU")?;
        }
    }
    if grants.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    let show = |time: Option<Time>| time.map_or("-".to_owned(), |time| time.show(zone));
    let rows = grants.iter().map(|grant| {
        [
            grant.id.0.to_string(),
            grant.amount.to_string(),
            grant.remaining.to_string(),
            show(grant.period.starts),
            show(grant.period.ends),
        ]
    });
    output::table(
        out,
        [">  Grant", ">Amount(SU)", ">Left(SU)", "Starts", "Expires"],
        rows,
    )
}
