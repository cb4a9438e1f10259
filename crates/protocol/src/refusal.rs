//! Why the centre did not do what was asked.

use ledger::MoneyError;
use sched::Misfit;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{cause}")]
pub struct Refusal {
    pub kind: RefusalKind,
    pub cause: String,
    /// Empty if the cause already says what to do.
    pub remedy: String,
}

/// Fine enough for Slurm's commands to give the message that Slurm would.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RefusalKind {
    /// The caller may not do this.
    Denied,
    Invalid,
    /// There is no such proposal, token or file.
    Missing,
    /// It is at odds with what has been done already.
    Conflict,
    UnknownJob,
    /// The job has ended.
    JobOver,
    /// The job is not in a state that allows it: running rather than pending, or the reverse.
    JobState,
    /// There is no such project, or the caller is not a member of it.
    Project,
    Partition,
    TimeLimit,
    Feature,
    Gpu,
    Node,
    Licence,
    Reservation,
    Dependency,
    TooLarge,
    Limit,
    Wallet,
    /// The centre cannot record anything just now, as on a full disk. Nothing was done.
    Unavailable,
}

impl Refusal {
    pub fn new(kind: RefusalKind, cause: impl ToString, remedy: impl Into<String>) -> Refusal {
        Refusal {
            kind,
            cause: cause.to_string(),
            remedy: remedy.into(),
        }
    }
}

impl From<site::ParseError> for Refusal {
    fn from(error: site::ParseError) -> Refusal {
        Refusal::new(RefusalKind::Invalid, error.cause, error.remedy)
    }
}

impl From<Misfit> for Refusal {
    fn from(misfit: Misfit) -> Refusal {
        let kind = match misfit {
            Misfit::UnknownPartition { .. } => RefusalKind::Partition,
            Misfit::Restricted { .. } => RefusalKind::Project,
            Misfit::TimeLimit { .. } => RefusalKind::TimeLimit,
            Misfit::UnknownFeature { .. } => RefusalKind::Feature,
            Misfit::UnknownGpu { .. } => RefusalKind::Gpu,
            Misfit::UnknownNode(_) => RefusalKind::Node,
            Misfit::UnknownLicence { .. } | Misfit::TooManyLicences { .. } => RefusalKind::Licence,
            Misfit::Reservation(_) => RefusalKind::Reservation,
            Misfit::Contradiction(_) => RefusalKind::Invalid,
            Misfit::TooLarge { .. } => RefusalKind::TooLarge,
            Misfit::Limit(_) => RefusalKind::Limit,
        };
        Refusal::new(kind, &misfit, misfit.remedy())
    }
}

impl From<MoneyError> for Refusal {
    fn from(error: MoneyError) -> Refusal {
        let kind = match error {
            MoneyError::NoWallet(_) => RefusalKind::Project,
            _ => RefusalKind::Wallet,
        };
        Refusal::new(kind, &error, error.remedy())
    }
}
