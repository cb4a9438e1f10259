//! `proposal`: asking for a project, a top-up or a renewal, and deciding.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use protocol::{
    Decide, GetProposal, GetProposals, Proposal, ProposalId, ProposalKind, Propose, Verdict,
};
use site::text::printable;
use site::{Bytes, ProjectName, Su, Time, UserName};

use super::Global;
use super::wallet::end_of;
use crate::client::Client;
use crate::failure::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Ask for a new project, which you will lead
    #[command(alias = "add")]
    New {
        #[command(flatten)]
        ask: Ask,
        /// Its title
        #[arg(
            long,
            alias = "title",
            default_value = "",
            hide_default_value = true,
            value_name = "TEXT"
        )]
        description: String,
        /// Its field of research
        #[arg(long, default_value = "", hide_default_value = true)]
        field: String,
        /// Its university, institute or company
        #[arg(
            long,
            default_value = "",
            hide_default_value = true,
            value_name = "TEXT"
        )]
        institution: String,
        /// Someone else in it; repeat it, or give a list with commas
        #[arg(long, value_name = "USER", value_delimiter = ',')]
        member: Vec<UserName>,
        #[command(flatten)]
        end: End,
    },
    /// Ask for more SU or storage for a project that you lead
    TopUp(Ask),
    /// Ask for more time for a project that you lead, and the SU for it
    Renew {
        #[command(flatten)]
        ask: Ask,
        #[command(flatten)]
        end: End,
    },
    /// List the proposals that you can see
    List {
        /// Only those that wait for a decision
        #[arg(long)]
        pending: bool,
    },
    /// Show a proposal and its decision
    Show {
        /// The proposal's number
        id: u64,
    },
    /// Approve a proposal as it is, or trimmed; this makes the project or adds to it
    Approve {
        /// The proposal's number
        id: u64,
        /// Fewer SU than were asked for
        #[arg(long)]
        su: Option<Su>,
        /// Less storage than was asked for
        #[arg(long, value_name = "SIZE")]
        storage: Option<Bytes>,
        #[command(flatten)]
        end: End,
        /// For the applicant; trimming needs one
        #[arg(
            long,
            default_value = "",
            hide_default_value = true,
            value_name = "TEXT"
        )]
        note: String,
    },
    /// Decline a proposal
    Decline {
        /// The proposal's number
        id: u64,
        /// Why, for the applicant
        #[arg(long, value_name = "TEXT")]
        note: String,
    },
    /// Take back a proposal of your own
    Withdraw {
        /// The proposal's number
        id: u64,
    },
}

#[derive(clap::Args)]
pub struct Ask {
    /// The project's name
    project: ProjectName,
    /// How many service units
    #[arg(long, default_value = "0", hide_default_value = true)]
    su: Su,
    /// How much more storage, such as 200GiB
    #[arg(long, value_name = "SIZE")]
    storage: Option<Bytes>,
    /// What the work is, and why it needs this much
    #[arg(long, value_name = "TEXT")]
    case: String,
}

#[derive(clap::Args)]
pub struct End {
    /// The project's last day [default: after the site's term]
    #[arg(long, value_name = "DATE", alias = "ends")]
    last_day: Option<String>,
}

impl Ask {
    fn for_a(self, kind: ProposalKind, ends: Option<Time>) -> Propose {
        Propose {
            kind,
            project: self.project,
            description: String::new(),
            field: String::new(),
            institution: String::new(),
            members: Vec::new(),
            case: self.case,
            su: self.su,
            storage_bytes: self.storage.unwrap_or_default(),
            ends,
        }
    }
}

pub fn main(global: &Global, command: Command) -> Outcome {
    let mut client = Client::connect()?;
    let zone = client.zone()?;
    let ends = |end: End| end_of(end.last_day, &zone);
    let decide = |id, verdict, note| Decide {
        proposal: ProposalId(id),
        verdict,
        note,
    };
    let proposal = match command {
        Command::List { pending } => {
            let all = client.pages(usize::MAX, |paging| GetProposals {
                pending_only: pending,
                project: None,
                paging,
            })?;
            return output::report(global.json, &all, |out, all| write_list(out, all, &zone));
        }
        Command::Show { id } => client.call(GetProposal {
            proposal: ProposalId(id),
        })?,
        Command::New {
            ask,
            description,
            field,
            institution,
            member,
            end,
        } => client.call(Propose {
            description,
            field,
            institution,
            members: member,
            ..ask.for_a(ProposalKind::Project, ends(end)?)
        })?,
        Command::TopUp(ask) => client.call(ask.for_a(ProposalKind::TopUp, None))?,
        Command::Renew { ask, end } => client.call(ask.for_a(ProposalKind::Renewal, ends(end)?))?,
        Command::Approve {
            id,
            su,
            storage,
            end,
            note,
        } => client.amend(decide(
            id,
            Verdict::Approve {
                su,
                storage,
                ends: ends(end)?,
            },
            note,
        ))?,
        Command::Decline { id, note } => client.call(decide(id, Verdict::Decline, note))?,
        Command::Withdraw { id } => client.call(decide(id, Verdict::Withdraw, String::new()))?,
    };
    output::report(global.json, &proposal, |out, proposal| {
        write_proposal(out, proposal, &zone)
    })
}

fn write_list(out: &mut dyn Write, proposals: &[Proposal], zone: &TimeZone) -> io::Result<()> {
    if proposals.is_empty() {
        output::note(
            "There are none. `hpcsite proposal new NAME --su SU --case TEXT` asks for a project.",
        );
    }
    let rows = proposals.iter().map(
        |Proposal {
             id,
             applicant,
             filed,
             asked,
             state,
             ..
         }| {
            [
                id.to_string(),
                filed.day(zone),
                applicant.to_string(),
                asked.kind.name().to_owned(),
                asked.project.to_string(),
                asked.su.to_string(),
                state.name().to_owned(),
            ]
        },
    );
    output::table(
        out,
        [
            ">Proposal",
            "Filed",
            "Applicant",
            "For a",
            "Project",
            ">Asked(SU)",
            "State",
        ],
        rows,
    )
}

fn write_proposal(out: &mut dyn Write, proposal: &Proposal, zone: &TimeZone) -> io::Result<()> {
    let Proposal {
        id,
        applicant,
        filed,
        asked,
        state,
        decision,
    } = proposal;
    let amounts = |su: Su, storage: Bytes, ends: Option<Time>| {
        let storage = (storage.0 > 0).then(|| format!(", {storage} of storage"));
        let until = ends.map(|ends| format!(", until {}", ends.last_day(zone)));
        format!(
            "{su} SU{}{}",
            storage.unwrap_or_default(),
            until.unwrap_or_default()
        )
    };
    writeln!(
        out,
        "Proposal {id}, a {} ({}): {}",
        asked.kind.name(),
        asked.project,
        state.name()
    )?;
    let members: Vec<_> = asked.members.iter().map(UserName::as_str).collect();
    let decided = |text: &dyn Fn(&protocol::Decision) -> Option<String>| {
        decision.as_ref().and_then(text).unwrap_or_default()
    };
    let lines = [
        ("Filed", format!("{} by {applicant}", filed.day(zone))),
        ("Title", asked.description.clone()),
        ("Field", asked.field.clone()),
        ("Institution", asked.institution.clone()),
        ("Members", members.join(", ")),
        ("Asked", amounts(asked.su, asked.storage_bytes, asked.ends)),
        (
            "Decided",
            decided(&|made| Some(format!("{} by {}", made.at.day(zone), made.by))),
        ),
        (
            "Awarded",
            decided(&|made| {
                made.award
                    .map(|award| amounts(award.su, award.storage_bytes, award.ends))
            }),
        ),
        ("Note", decided(&|made| Some(made.note.clone()))),
    ];
    for (label, text) in lines.iter().filter(|(_, text)| !text.is_empty()) {
        writeln!(out, "  {label:<12} {}", printable(text))?;
    }
    writeln!(out, "\n{}", output::paragraph(&asked.case))
}
