//! Why money cannot move as asked.

use site::{ProjectName, Su};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    #[error("there is no project named {0}")]
    NoWallet(ProjectName),
    #[error("the amount must be more than 0 SU")]
    NotPositive,
    #[error(
        "{project} would have had more than the {} SU that one wallet can",
        site::limits::AMOUNT
    )]
    TooMuch { project: ProjectName },
    #[error("the grant would be over before it could be spent")]
    EmptyPeriod,
    #[error("{project} has only {free} SU that is not spent, expired or held by running jobs")]
    Insufficient { project: ProjectName, free: Su },
    #[error("only {0} SU of that charge has not been refunded")]
    ExceedsCharge(Su),
    #[error("a transfer needs two different projects")]
    SameWallet,
}

impl MoneyError {
    pub fn remedy(&self) -> &'static str {
        match self {
            MoneyError::NoWallet(_) => "hpcsite project list shows the projects",
            MoneyError::NotPositive => "to take SU back, use hpcsite wallet revoke",
            MoneyError::TooMuch { .. } => {
                "make the wallet unlimited instead, with hpcsite project set --unlimited"
            }
            MoneyError::EmptyPeriod => "give it an end after its start, and after now",
            MoneyError::Insufficient { .. } | MoneyError::ExceedsCharge(_) => {
                "give that amount or less"
            }
            MoneyError::SameWallet => "name the project that gives, and then the one that receives",
        }
    }
}
