//! Projects and proposals.

use protocol::Scope::{Money, Projects, Read};
use protocol::*;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use site::{Bytes, ProjectName, Su, Time, UserName};

use super::{Endpoint, Limit, Nothing, endpoint, paging};
use crate::reply::Outcome;
use crate::visit::Visit;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Listing {
    member: Option<UserName>,
    /// The `next` of the page before.
    after: Option<u64>,
    limit: Option<Limit>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewProject {
    name: ProjectName,
    #[serde(default)]
    description: String,
    #[serde(default)]
    field: String,
    #[serde(default)]
    institution: String,
    #[serde(default)]
    members: Vec<UserName>,
    #[serde(default)]
    leads: Vec<UserName>,
    shares: Option<u32>,
    #[serde(default)]
    unlimited: bool,
    /// Its first grant, which lasts until its end.
    su: Option<Su>,
    #[serde(default)]
    storage_bytes: Bytes,
    ends: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    description: Option<String>,
    field: Option<String>,
    institution: Option<String>,
    shares: Option<u32>,
    storage_bytes: Option<Bytes>,
    /// Null lets it go on for ever.
    #[serde(default, deserialize_with = "given")]
    ends: Option<Option<Time>>,
}

/// Tells a null from a field that was left out.
fn given<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<Time>>, D::Error> {
    Option::deserialize(field).map(Some)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Seat {
    #[serde(default)]
    lead: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cap {
    /// Null lifts the cap.
    su: Option<Su>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limitless {
    unlimited: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cite {
    citation: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Close {
    /// What the project achieved.
    #[serde(default)]
    report: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Import {
    csv: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Proposals {
    pending: Option<bool>,
    project: Option<String>,
    /// The `next` of the page before.
    after: Option<u64>,
    limit: Option<Limit>,
}

/// What is left out is as asked.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    su: Option<Su>,
    storage_bytes: Option<Bytes>,
    ends: Option<Time>,
    /// Trimming needs one.
    #[serde(default)]
    note: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Note {
    note: String,
}

fn edit(visit: &Visit, edit: ProjectEdit) -> EditProject {
    EditProject {
        name: visit.part("project").to_owned(),
        edit,
    }
}

fn decide(visit: &Visit, verdict: Verdict, note: String) -> Outcome<Decide> {
    Ok(Decide {
        proposal: ProposalId(visit.parsed("id")?),
        verdict,
        note,
    })
}

fn add(visit: &Visit, new: NewProject) -> Outcome<ProjectView> {
    let NewProject {
        name,
        description,
        field,
        institution,
        members,
        leads,
        shares,
        unlimited,
        su,
        storage_bytes,
        ends,
    } = new;
    let grant = su.map(|su| (su, ledger::Period { starts: None, ends }));
    let profile = Profile {
        field,
        institution,
        storage_bytes,
        ends,
        ..Profile::default()
    };
    visit.pay(AddProject {
        name,
        description,
        members,
        leads,
        shares: shares.unwrap_or(1),
        unlimited,
        grant,
        profile,
    })
}

fn change(
    visit: &Visit,
    Change {
        description,
        field,
        institution,
        shares,
        storage_bytes,
        ends,
    }: Change,
) -> Outcome<ProjectView> {
    visit.call(edit(
        visit,
        ProjectEdit::Set(Settings {
            description,
            field,
            institution,
            shares,
            storage: storage_bytes,
            ends,
            unlimited: None,
        }),
    ))
}

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        endpoint(
            "GET /projects",
            Read,
            "The projects that you can see, by name",
            |visit,
             Listing {
                 member,
                 after,
                 limit,
             }| {
                Ok(paging(after, limit).of(visit.call(GetProjects { name: None, member })?))
            },
        ),
        endpoint(
            "POST /projects",
            Money,
            "Add a project, with its wallet",
            add,
        ),
        endpoint(
            "GET /projects/{project}",
            Read,
            "A project with its members, balance and grants",
            |visit, Nothing {}| visit.project(),
        ),
        endpoint(
            "PATCH /projects/{project}",
            Projects,
            "Change a project's settings",
            change,
        ),
        endpoint(
            "PUT /projects/{project}/limit",
            Money,
            "Hold a project to its grants, or free it of them",
            |visit, Limitless { unlimited }| {
                visit.pay(edit(
                    visit,
                    ProjectEdit::Set(Settings {
                        unlimited: Some(unlimited),
                        ..Settings::default()
                    }),
                ))
            },
        ),
        endpoint(
            "PUT /projects/{project}/members/{user}",
            Projects,
            "Add a member, or change whether they lead",
            |visit, Seat { lead }| {
                visit.call(edit(
                    visit,
                    ProjectEdit::Add {
                        users: vec![visit.parsed("user")?],
                        lead,
                    },
                ))
            },
        ),
        endpoint(
            "DELETE /projects/{project}/members/{user}",
            Projects,
            "Remove a member",
            |visit, Nothing {}| {
                visit.call(edit(
                    visit,
                    ProjectEdit::Remove {
                        users: vec![visit.parsed("user")?],
                    },
                ))
            },
        ),
        endpoint(
            "PUT /projects/{project}/members/{user}/cap",
            Projects,
            "Cap a member's share",
            |visit, Cap { su }| {
                visit.call(edit(
                    visit,
                    ProjectEdit::Cap {
                        user: visit.parsed("user")?,
                        su,
                    },
                ))
            },
        ),
        endpoint(
            "POST /projects/{project}/members/{user}/default",
            Projects,
            "Make it the member's default project",
            |visit, Nothing {}| {
                visit.call(edit(
                    visit,
                    ProjectEdit::Default {
                        user: Some(visit.parsed("user")?),
                    },
                ))
            },
        ),
        endpoint(
            "POST /projects/{project}/publications",
            Projects,
            "Add a publication",
            |visit, Cite { citation }| visit.call(edit(visit, ProjectEdit::Publish { citation })),
        ),
        endpoint(
            "DELETE /projects/{project}/publications/{number}",
            Projects,
            "Remove a publication, by its number from 1",
            |visit, Nothing {}| {
                visit.call(edit(
                    visit,
                    ProjectEdit::Unpublish {
                        number: visit.parsed("number")?,
                    },
                ))
            },
        ),
        endpoint(
            "POST /projects/{project}/close",
            Money,
            "Close a project, and return what is left",
            |visit, Close { report }| visit.pay(edit(visit, ProjectEdit::Close { report })),
        ),
        endpoint(
            "POST /projects/{project}/reopen",
            Projects,
            "Open a closed project again",
            |visit, Nothing {}| visit.call(edit(visit, ProjectEdit::Reopen)),
        ),
        endpoint(
            "POST /imports/preview",
            Projects,
            "What importing a spreadsheet would change",
            |visit, Import { csv }| {
                visit.call(ImportProjects {
                    file: csv.into(),
                    apply: false,
                })
            },
        )
        .large(),
        endpoint(
            "POST /imports",
            Money,
            "Import projects and members from a spreadsheet",
            |visit, Import { csv }| {
                visit.pay(ImportProjects {
                    file: csv.into(),
                    apply: true,
                })
            },
        )
        .large(),
        endpoint(
            "GET /proposals",
            Read,
            "The proposals that you can see, newest first",
            |visit,
             Proposals {
                 pending,
                 project,
                 after,
                 limit,
             }| {
                visit.call(GetProposals {
                    pending_only: pending == Some(true),
                    project,
                    paging: paging(after, limit),
                })
            },
        ),
        endpoint(
            "POST /proposals",
            Projects,
            "Ask for a project, a top-up or a renewal",
            |visit, ask: Propose| visit.call(ask),
        ),
        endpoint(
            "GET /proposals/{id}",
            Read,
            "A proposal and its decision",
            |visit, Nothing {}| {
                visit.call(GetProposal {
                    proposal: ProposalId(visit.parsed("id")?),
                })
            },
        ),
        endpoint(
            "POST /proposals/{id}/approve",
            Money,
            "Approve a proposal, whole or trimmed",
            |visit,
             Approval {
                 su,
                 storage_bytes,
                 ends,
                 note,
             }| {
                visit.pay(decide(
                    visit,
                    Verdict::Approve {
                        su,
                        storage: storage_bytes,
                        ends,
                    },
                    note,
                )?)
            },
        ),
        endpoint(
            "POST /proposals/{id}/decline",
            Projects,
            "Decline a proposal",
            |visit, Note { note }| visit.call(decide(visit, Verdict::Decline, note)?),
        ),
        endpoint(
            "POST /proposals/{id}/withdraw",
            Projects,
            "Take back a proposal of your own",
            |visit, Nothing {}| visit.call(decide(visit, Verdict::Withdraw, String::new())?),
        ),
    ]
}
