//! The fields of `sprio` and `sshare`.

use protocol::ShareView;
use sched::Priority;
use site::Weights;

use super::JobRow;
use crate::format::{Cell, Field};

pub const SHORT: &str = "%.15i %9r %.10Y %.10S %.10A %.10F %.10J %.10P";
pub const LONG: &str = "%.15i %9r %.8u %.10Y %.10S %.10A %.10B %.10F %.10J %.10P %.10Q %.11N %.20T";
pub const NORMALISED: &str = "%.15i %9r %10y %10a %10f %10j %10p";
pub const LONG_NORMALISED: &str = "%.15i %9r %.8u %10y %10a %10b %10f %10j %10p %10q %20t";

/// A pending job's factors or, with no job, the weights themselves.
pub struct PriorityRow {
    pub job: Option<JobRow>,
    pub weights: Weights,
}

impl PriorityRow {
    fn of_job<'r>(&'r self, cell: impl FnOnce(&'r JobRow) -> Cell<'r>) -> Cell<'r> {
        self.job.as_ref().map_or(Cell::EMPTY, cell)
    }

    fn most(&self) -> Priority {
        let Weights {
            fair_share,
            age,
            size,
            partition,
        } = self.weights;
        Priority {
            fair_share,
            age,
            size,
            partition,
            nice: 0,
        }
    }

    fn points(&self) -> Priority {
        self.job.as_ref().map_or(self.most(), |job| job.priority)
    }

    fn fraction(&self, factor: fn(Priority) -> u32) -> Cell<'_> {
        Cell::Fraction(
            f64::from(factor(self.points())) / f64::from(factor(self.most()).max(1)),
            7,
        )
    }
}

#[rustfmt::skip]
pub const FIELDS: &[Field<PriorityRow>] = &[
    Field::listed('i', "JobID", "JOBID", |r| r.job.as_ref().map_or("Weights".into(), |job| job.job.id.0.into())),
    Field::listed('r', "Partition", "PARTITION", |r| r.of_job(JobRow::partition)),
    Field::listed('u', "User", "USER", |r| r.of_job(|job| job.job.owner.user.as_str().into())),
    Field::listed('o', "Account", "ACCOUNT", |r| r.of_job(|job| job.job.owner.project.as_str().into())),
    Field::listed('Y', "Priority", "PRIORITY", |r| r.of_job(|job| job.slurm_priority().into())),
    Field::listed('y', "NormPriority", "PRIORITY", |r| r.of_job(|job| Cell::Fraction(job.slurm_priority() as f64 / f64::from(u32::MAX), 8))),
    Field::listed('A', "Age", "AGE", |r| r.points().age.into()),
    Field::listed('a', "NormAge", "AGE", |r| r.fraction(|of| of.age)),
    Field::listed('F', "FairShare", "FAIRSHARE", |r| r.points().fair_share.into()),
    Field::listed('f', "NormFairShare", "FAIRSHARE", |r| r.fraction(|of| of.fair_share)),
    Field::listed('J', "JobSize", "JOBSIZE", |r| r.points().size.into()),
    Field::listed('j', "NormJobSize", "JOBSIZE", |r| r.fraction(|of| of.size)),
    Field::listed('P', "PartitionFactor", "PARTITION", |r| r.points().partition.into()),
    Field::listed('p', "NormPartition", "PARTITION", |r| r.fraction(|of| of.partition)),
    Field::listed('N', "Nice", "NICE", |r| r.of_job(|job| job.priority.nice.into())),
    // Factors that Slurm has, and that weigh nothing here.
    Field::listed('S', "Site", "SITE", |_| 0.into()),
    Field::listed('B', "Assoc", "ASSOC", |_| 0.into()),
    Field::listed('b', "NormAssoc", "ASSOC", |_| Cell::Fraction(0.0, 7)),
    Field::listed('n', "QOSName", "QOSNAME", |r| r.of_job(|_| "normal".into())),
    Field::listed('Q', "QOS", "QOS", |_| 0.into()),
    Field::listed('q', "NormQOS", "QOS", |_| Cell::Fraction(0.0, 7)),
    Field::listed('T', "TRES", "TRES", |_| Cell::EMPTY),
    Field::listed('t', "NormTRES", "TRES", |_| Cell::EMPTY),
];

pub const SHARES: &str = "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare";
pub const LONG_SHARES: &str =
    "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS";

pub struct ShareRow {
    pub share: ShareView,
    /// Its depth in the tree, which `sshare` shows by indenting.
    pub depth: usize,
}

#[rustfmt::skip]
pub const SHARE_FIELDS: &[Field<ShareRow>] = &[
    Field::ruled("Account", -20, |r| format!("{}{}", " ".repeat(r.depth), r.share.project).into()),
    Field::ruled("User", 10, |r| Cell::or(r.share.user.as_ref().map(|user| user.as_str()), "")),
    Field::ruled("RawShares", 10, |r| r.share.standing.shares.into()),
    Field::ruled("NormShares", 11, |r| Cell::Fraction(r.share.standing.share_fraction, 6)),
    Field::ruled("RawUsage", 11, |r| Cell::Fraction(r.share.standing.usage, 0)),
    Field::ruled("NormUsage", 11, |r| Cell::Fraction(r.share.standing.usage_fraction, 6)),
    Field::ruled("EffectvUsage", 13, |r| Cell::Fraction(r.share.standing.usage_fraction, 6)),
    Field::ruled("FairShare", 10, |r| Cell::Fraction(r.share.standing.factor, 6)),
    Field::ruled("LevelFS", 10, |r| Cell::Fraction(r.share.standing.share_fraction / r.share.standing.usage_fraction, 6)),
    Field::ruled("Cluster", 10, |_| Cell::Cluster),
];
