//! Derives every balance again from the entries and the runs, and names what differs.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ProjectName, Su, UserName};

use crate::{Account, Entry, EntryKind, RunId, Wallet};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Difference {
    /// An entry's postings do not sum to zero.
    Unbalanced { entry: u64, sum: Su },
    /// An account does not have what its entries add up to.
    Balance {
        project: ProjectName,
        account: Account,
        stored: Su,
        derived: Su,
    },
    /// A run was not charged what its rate, allocation and time come to.
    Charge {
        project: ProjectName,
        run: RunId,
        job: String,
        posted: Su,
        derived: Su,
    },
    /// More was refunded for a run than it was charged.
    Refund {
        project: ProjectName,
        run: RunId,
        job: String,
        excess: Su,
    },
    /// A wallet does not hold the worst cases of its running jobs.
    Hold {
        project: ProjectName,
        stored: Su,
        derived: Su,
    },
    /// A grant has less than nothing, or less than is held on it.
    Overdrawn {
        project: ProjectName,
        account: Account,
        by: Su,
    },
    /// An entry charges or refunds a run that the project does not have.
    Orphan { project: ProjectName, run: RunId },
    /// What a member is said to have spent, which their cap is held against, is not what their runs cost.
    Member {
        project: ProjectName,
        user: UserName,
        stored: Su,
        derived: Su,
    },
}

/// Feed it every entry, then every run, then finish it with the wallets.
#[derive(Default)]
pub struct Audit {
    balances: BTreeMap<(ProjectName, Account), Su>,
    /// What each run was charged, and refunded.
    runs: BTreeMap<(RunId, ProjectName), (Su, Su)>,
    held: BTreeMap<ProjectName, Su>,
    differences: Vec<Difference>,
}

impl Audit {
    pub fn entry(&mut self, number: u64, entry: &Entry) {
        let sum = entry.postings.iter().map(|posting| posting.amount).sum();
        if sum != Su::ZERO {
            self.differences
                .push(Difference::Unbalanced { entry: number, sum });
        }
        for posting in &entry.postings {
            *self
                .balances
                .entry((posting.project.clone(), posting.account))
                .or_default() += posting.amount;
            if let (Account::Spent, Some(run)) = (posting.account, entry.run) {
                let (charged, refunded) =
                    self.runs.entry((run, posting.project.clone())).or_default();
                match entry.kind {
                    EntryKind::Refund => *refunded -= posting.amount,
                    _ => *charged += posting.amount,
                }
            }
        }
    }

    /// A run that has ended, with its price worked out afresh.
    pub fn settled(
        &mut self,
        project: &ProjectName,
        run: RunId,
        job: impl fmt::Display,
        derived: Su,
    ) {
        let (posted, refunded) = self
            .runs
            .remove(&(run, project.clone()))
            .unwrap_or_default();
        if posted != derived {
            self.differences.push(Difference::Charge {
                project: project.clone(),
                run,
                job: job.to_string(),
                posted,
                derived,
            });
        }
        if refunded > posted {
            self.differences.push(Difference::Refund {
                project: project.clone(),
                run,
                job: job.to_string(),
                excess: refunded - posted,
            });
        }
    }

    /// A run that goes on, with its worst case worked out afresh.
    pub fn running(&mut self, project: &ProjectName, worst_case: Su) {
        *self.held.entry(project.clone()).or_default() += worst_case;
    }

    pub fn finish(mut self, wallets: &BTreeMap<ProjectName, Wallet>) -> Vec<Difference> {
        for (project, wallet) in wallets {
            let project = || project.clone();
            for (account, stored) in wallet.accounts() {
                let derived = self
                    .balances
                    .remove(&(project(), account))
                    .unwrap_or_default();
                if stored != derived {
                    self.differences.push(Difference::Balance {
                        project: project(),
                        account,
                        stored,
                        derived,
                    });
                }
            }
            for grant in wallet.grants.iter().filter(|grant| grant.free() < Su::ZERO) {
                self.differences.push(Difference::Overdrawn {
                    project: project(),
                    account: Account::Grant(grant.id),
                    by: -grant.free(),
                });
            }
            let derived = self.held.remove(&project()).unwrap_or_default();
            if wallet.held != derived {
                self.differences.push(Difference::Hold {
                    project: project(),
                    stored: wallet.held,
                    derived,
                });
            }
        }
        let unknown = self
            .balances
            .into_iter()
            .filter(|&(_, derived)| derived != Su::ZERO);
        self.differences.extend(
            unknown.map(|((project, account), derived)| Difference::Balance {
                project,
                account,
                stored: Su::ZERO,
                derived,
            }),
        );
        self.differences.extend(
            self.runs
                .into_iter()
                .filter(|(_, (charged, refunded))| charged != refunded)
                .map(|((run, project), _)| Difference::Orphan { project, run }),
        );
        self.differences
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Difference::Unbalanced { entry, sum } => {
                write!(f, "entry {entry} sums to {sum} SU, not to 0")
            }
            Difference::Balance {
                project,
                account,
                stored,
                derived,
            } => {
                write!(
                    f,
                    "{project}: {account} stands at {stored} SU, but its entries come to {derived} SU"
                )
            }
            Difference::Charge {
                project,
                job,
                posted,
                derived,
                ..
            } => {
                write!(
                    f,
                    "{project}: job {job} was charged {posted} SU, but its run comes to {derived} SU"
                )
            }
            Difference::Refund {
                project,
                job,
                excess,
                ..
            } => {
                write!(
                    f,
                    "{project}: job {job} was refunded {excess} SU more than it was charged"
                )
            }
            Difference::Hold {
                project,
                stored,
                derived,
            } => {
                write!(
                    f,
                    "{project}: {stored} SU is held, but its running jobs come to {derived} SU"
                )
            }
            Difference::Overdrawn {
                project,
                account,
                by,
            } => write!(f, "{project}: {account} is overdrawn by {by} SU"),
            Difference::Orphan { project, run } => write!(
                f,
                "{project}: there are entries for run {}, which it does not have",
                run.0
            ),
            Difference::Member {
                project,
                user,
                stored,
                derived,
            } => write!(
                f,
                "{project}: {user} is said to have spent {stored} SU, but their runs come to {derived} SU"
            ),
        }
    }
}
