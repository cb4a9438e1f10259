//! Asking for a project, for more SU, or for more time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, ProjectName, Su, Time, UserName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ProposalId(pub u64);

impl std::fmt::Display for ProposalId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProposalKind {
    /// A new project, which the applicant will lead.
    #[default]
    Project,
    /// More SU or storage, until the project's end.
    TopUp,
    /// A later end, and the SU for it.
    Renewal,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Propose {
    #[serde(default)]
    pub kind: ProposalKind,
    pub project: ProjectName,
    /// A new project's title.
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub field: String,
    #[serde(default)]
    pub institution: String,
    /// Who else is in a new project.
    #[serde(default)]
    pub members: Vec<UserName>,
    /// What the work is, and why it needs this much.
    pub case: String,
    pub su: Su,
    /// On top of what the project has.
    #[serde(default)]
    pub storage_bytes: Bytes,
    /// By default a new project or a renewal gets the site's term.
    #[serde(default)]
    pub ends: Option<Time>,
}

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProposalState {
    Pending,
    Approved,
    /// Approved, with less than was asked for.
    Trimmed,
    Declined,
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub id: ProposalId,
    pub applicant: UserName,
    pub filed: Time,
    pub asked: Propose,
    pub state: ProposalState,
    pub decision: Option<Decision>,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub by: UserName,
    pub at: Time,
    pub note: String,
    pub award: Option<Award>,
}

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Award {
    pub su: Su,
    pub storage_bytes: Bytes,
    pub ends: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decide {
    pub proposal: ProposalId,
    pub verdict: Verdict,
    /// For the applicant. Trimming and declining need one.
    pub note: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Verdict {
    /// `None` is as asked.
    Approve {
        su: Option<Su>,
        storage: Option<Bytes>,
        ends: Option<Time>,
    },
    Decline,
    /// By the applicant.
    Withdraw,
}

/// The proposals that the caller may read, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetProposals {
    pub pending_only: bool,
    pub project: Option<String>,
    pub paging: crate::Paging,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetProposal {
    pub proposal: ProposalId,
}

impl ProposalKind {
    pub fn name(self) -> &'static str {
        match self {
            ProposalKind::Project => "new project",
            ProposalKind::TopUp => "top-up",
            ProposalKind::Renewal => "renewal",
        }
    }
}

impl ProposalState {
    pub fn name(self) -> &'static str {
        match self {
            ProposalState::Pending => "pending",
            ProposalState::Approved => "approved",
            ProposalState::Trimmed => "trimmed",
            ProposalState::Declined => "declined",
            ProposalState::Withdrawn => "withdrawn",
        }
    }
}
