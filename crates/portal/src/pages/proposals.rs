//! Filing proposals, and deciding them.

use askama::Template;
use protocol::{
    Decide, GetProjects, GetProposal, GetProposals, Me, ProjectView, Proposal, ProposalId,
    ProposalKind, ProposalState, Propose, Verdict,
};
use site::{Su, Time};

use super::project::TABS;
use super::shown::{Badge, Clipped, Shown};
use crate::reply::Outcome;
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "propose.html")]
struct Form<'a> {
    v: &'a Visit<'a>,
    title: &'a str,
    kind: ProposalKind,
    /// The one that asks for more.
    project: Option<ProjectView>,
}

#[derive(Template)]
#[template(path = "proposals.html")]
struct List<'a> {
    v: &'a Visit<'a>,
    proposals: Vec<Proposal>,
    next: Option<String>,
    pending_only: bool,
}

#[derive(Template)]
#[template(path = "proposal.html")]
struct One<'a> {
    v: &'a Visit<'a>,
    me: &'a Me,
    proposal: Proposal,
    /// If it exists, and the reader may see it.
    project: Option<ProjectView>,
}

impl Form<'_> {
    /// What an SU buys here, for someone who has never met one.
    fn worth(&self) -> String {
        let usual = self.v.site.partition(self.v.site.default_partition());
        format!("Partition {} costs {}", usual.name, usual.rate)
    }

    fn term(&self) -> String {
        format!(
            "Blank for {} days{}",
            self.v.site.projects.term.0 / 86_400,
            if self.project.is_some() { " more" } else { "" }
        )
    }
}

/// The form is sent to its own address, so this holds for both showing and filing it.
fn kind_of(v: &Visit) -> ProposalKind {
    match v.query.text("kind") {
        "top_up" => ProposalKind::TopUp,
        "renewal" => ProposalKind::Renewal,
        _ => ProposalKind::Project,
    }
}

pub fn form(v: &Visit) -> Outcome {
    let kind = kind_of(v);
    let project = match kind {
        ProposalKind::Project => None,
        _ => v.call(GetProjects::named(v.query.text("project")))?.pop(),
    };
    let title = project
        .as_ref()
        .map_or("Propose a project".to_owned(), |project| {
            format!("Ask for a {} of {}", kind.name(), project.name)
        });
    v.page(
        &title,
        &Form {
            v,
            title: &title,
            kind,
            project,
        },
    )
}

pub fn file(v: &Visit) -> Outcome {
    let (kind, form) = (kind_of(v), &v.form);
    let named_in = if kind == ProposalKind::Project {
        form
    } else {
        &v.query
    };
    let proposal = v.call(Propose {
        kind,
        project: named_in.required("project", "the short name")?,
        description: form.text("description").to_owned(),
        field: form.text("field").to_owned(),
        institution: form.text("institution").to_owned(),
        members: form.list("members")?,
        case: form.text("case").to_owned(),
        su: form.optional("su")?.unwrap_or(Su::ZERO),
        storage_bytes: form.optional("storage")?.unwrap_or_default(),
        ends: form.read("ends", |day| Time::parse_end(day, v.zone()))?,
    })?;
    v.done(
        &format!("/proposals/{}", proposal.id),
        "Your proposal is with the reviewers. Their decision will appear on this page.",
    )
}

pub fn list(v: &Visit) -> Outcome {
    let pending_only = v.query.given("pending").is_some();
    let page = v.call(GetProposals {
        pending_only,
        project: None,
        paging: v.paging()?,
    })?;
    v.page(
        "Proposals",
        &List {
            v,
            next: v.onward(page.next),
            proposals: page.items,
            pending_only,
        },
    )
}

pub fn page(v: &Visit) -> Outcome {
    let proposal = v.call(GetProposal {
        proposal: ProposalId(v.parsed("id")?),
    })?;
    let project = v
        .call(GetProjects::named(proposal.asked.project.as_str()))
        .unwrap_or_default()
        .pop();
    v.page(
        &format!("Proposal {}", proposal.id),
        &One {
            v,
            me: v.me()?,
            proposal,
            project,
        },
    )
}

pub fn decide(v: &Visit) -> Outcome {
    let verdict = match v.form.text("verdict") {
        "decline" => Verdict::Decline,
        "withdraw" => Verdict::Withdraw,
        _ => Verdict::Approve {
            su: v.form.optional("su")?,
            storage: v.form.optional("storage")?,
            ends: v.form.read("ends", |day| Time::parse_end(day, v.zone()))?,
        },
    };
    let decide = Decide {
        proposal: ProposalId(v.parsed("id")?),
        verdict,
        note: v.form.text("note").to_owned(),
    };
    let proposal = v.call_for_form(decide)?;
    v.done(
        &format!("/proposals/{}", proposal.id),
        &format!("The proposal is {}.", proposal.state.name()),
    )
}
