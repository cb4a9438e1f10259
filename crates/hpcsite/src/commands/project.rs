//! `project`: projects and their members.

mod people;
mod show;

use protocol::{AddProject, EditProject, GetProjects, Profile, ProjectEdit, Settings};
use site::{Bytes, ProjectName, Su, UserName};

pub use self::people::read_sheet;
use self::show::{write_list, write_project};
use super::Global;
use super::wallet::{PeriodArgs, end_of};
use crate::client::Client;
use crate::failure::{Failure, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Add a project, with its wallet
    Add(Add),
    /// List the projects that you can see
    List,
    /// Show a project's members, balance and grants
    Show {
        /// The project's name
        name: String,
    },
    /// Change a project's description, shares, limit or last day
    Set(Set),
    /// Add and remove members
    #[command(subcommand)]
    Member(Membership),
    /// List what came of a project
    #[command(subcommand)]
    Publication(Publication),
    /// Close a project: cancel its pending jobs, and return what is left of its SU
    Close {
        /// The project's name
        name: String,
        /// What it achieved, for its final statement
        #[arg(
            long,
            value_name = "TEXT",
            default_value = "",
            hide_default_value = true
        )]
        report: String,
    },
    /// Open a closed project again, with an empty wallet
    Reopen {
        /// The project's name
        name: String,
    },
    /// Add projects and members from a spreadsheet's CSV, after a preview
    Import(people::Import),
    /// Take someone who leaves out of every project, with their pending jobs, tokens and sign-ins
    Leave(people::Leave),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Publication {
    /// Add a citation or a DOI
    Add {
        /// The project's name
        project: String,
        /// As it is to appear in reports
        citation: String,
    },
    /// Remove one, by its number in `project show`
    Remove {
        /// The project's name
        project: String,
        /// Its number
        number: u32,
    },
}

#[derive(clap::Args)]
pub struct About {
    /// Its field of research
    #[arg(long)]
    field: Option<String>,
    /// Its university, institute or company
    #[arg(long, value_name = "TEXT")]
    institution: Option<String>,
    /// The storage that it is awarded, such as 200GiB
    #[arg(long, value_name = "SIZE")]
    storage: Option<Bytes>,
    /// The last day on which its jobs may start, or none
    #[arg(long, value_name = "DATE")]
    last_day: Option<String>,
}

impl About {
    fn settings(self, zone: &jiff::tz::TimeZone) -> Outcome<Settings> {
        let end = |day: String| {
            end_of(
                Some(day).filter(|day| !day.eq_ignore_ascii_case("none")),
                zone,
            )
        };
        Ok(Settings {
            field: self.field,
            institution: self.institution,
            storage: self.storage,
            ends: self.last_day.map(end).transpose()?,
            ..Settings::default()
        })
    }
}

#[derive(clap::Args)]
pub struct Add {
    /// The project's name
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
    #[arg(long, default_value_t = 1, value_name = "N")]
    shares: u32,
    /// Its title, or a line on its work
    #[arg(
        long,
        default_value = "",
        hide_default_value = true,
        value_name = "TEXT"
    )]
    description: String,
    #[command(flatten)]
    about: About,
}

#[derive(clap::Args)]
#[group(id = "change", required = true, multiple = true, args = ["description", "shares", "unlimited", "limited", "field", "institution", "storage", "last_day"])]
pub struct Set {
    /// The project's name
    name: String,
    /// Its title, or a line on its work
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Its part of the machine under fair share, relative to other projects'
    #[arg(long, value_name = "N")]
    shares: Option<u32>,
    /// Never refuse its jobs for want of SU
    #[arg(long)]
    unlimited: bool,
    /// Hold it to its grants again
    #[arg(long, conflicts_with = "unlimited")]
    limited: bool,
    #[command(flatten)]
    about: About,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Membership {
    /// Add users to a project, or change whether they lead it
    Add {
        /// The project's name
        project: String,
        /// Their user names, with spaces or commas between
        #[arg(required = true, value_delimiter = ',')]
        users: Vec<UserName>,
        /// They also manage its members and jobs
        #[arg(long)]
        lead: bool,
    },
    /// Take users out of a project. Their pending jobs are cancelled; their past use stays
    Remove {
        /// The project's name
        project: String,
        /// Their user names, with spaces or commas between
        #[arg(required = true, value_delimiter = ',')]
        users: Vec<UserName>,
    },
    /// Limit what one member may spend of a project, counting what they have spent
    Cap {
        /// The project's name
        project: String,
        /// The member
        user: UserName,
        /// An amount, or none
        su: String,
    },
    /// Make a project the one that pays for your jobs that name none
    Default {
        /// The project's name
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
            about,
        }) => {
            let about = about.settings(&zone)?;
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
                profile: Profile {
                    field: about.field.unwrap_or_default(),
                    institution: about.institution.unwrap_or_default(),
                    storage_bytes: about.storage.unwrap_or_default(),
                    ends: about.ends.flatten(),
                    ..Profile::default()
                },
            })?
        }
        Command::Set(Set {
            name,
            description,
            shares,
            unlimited,
            limited,
            about,
        }) => client.amend(edit(
            name,
            ProjectEdit::Set(Settings {
                description,
                shares,
                unlimited: (unlimited || limited).then_some(unlimited),
                ..about.settings(&zone)?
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
        Command::Member(Membership::Cap { project, user, su }) => {
            let su = (!su.eq_ignore_ascii_case("none"))
                .then(|| su.parse())
                .transpose();
            client.amend(edit(
                project,
                ProjectEdit::Cap {
                    user,
                    su: su.map_err(|error: site::ParseError| Failure::from(error).usage())?,
                },
            ))?
        }
        Command::Publication(Publication::Add { project, citation }) => {
            client.call(edit(project, ProjectEdit::Publish { citation }))?
        }
        Command::Publication(Publication::Remove { project, number }) => {
            client.call(edit(project, ProjectEdit::Unpublish { number }))?
        }
        Command::Close { name, report } => {
            let project = client.amend(edit(name, ProjectEdit::Close { report }))?;
            output::note(format_args!(
                "`hpcsite statement {}` gives its final statement.",
                project.name
            ));
            project
        }
        Command::Reopen { name } => client.amend(edit(name, ProjectEdit::Reopen))?,
        Command::Import(args) => return people::import(global, &mut client, args),
        Command::Leave(args) => return people::leave(global, &mut client, args),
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
