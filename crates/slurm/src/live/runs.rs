//! Runs, from Slurm's accounting.

use jiff::tz::TimeZone;
use protocol::SlurmRun;
use sched::JobId;
use site::{ClusterName, ParseError, Time};

use super::{Slurm, SlurmError};
use crate::accounting::{Column, DUMP_COMMAND, JobNumber, Reader, Row, sacct_options};

/// Which runs to read.
#[derive(Clone, Copy, Debug)]
pub enum Period<'a> {
    /// Those that were running at some time between these two.
    Between(Time, Time),
    /// All that these jobs have had.
    Of(&'a [JobId]),
}

/// Refuses a row of a saved dump that lacks what a charge is worked out from, or that may have
/// had a name cut short.
pub fn check_columns(row: &Row) -> Result<(), ParseError> {
    let has_all = [
        Column::Elapsed,
        Column::User,
        Column::Account,
        Column::Partition,
        Column::State,
        Column::AllocTres,
    ]
    .into_iter()
    .all(|column| row.has(column));
    match has_all && !row.fixed_width {
        true => Ok(()),
        false => Err(ParseError::new(
            "the dump lacks columns, or is not parsable",
            format!("make it with `{DUMP_COMMAND},JobIDRaw`"),
        )),
    }
}

/// `None` for a step, or for a job that never ran.
pub fn slurm_run(row: &Row) -> Result<Option<SlurmRun>, ParseError> {
    if row.is_step || row.never_ran {
        return Ok(None);
    }
    let lacks = |column| {
        ParseError::new(
            format!("job {} has no {column}", row.job_id),
            format!("add {column} to sacct's --format"),
        )
    };
    let (own_id, array) = match row.number {
        JobNumber::Plain(id) => (Some(id), None),
        JobNumber::Task { parent, .. } | JobNumber::Tasks { parent } => (None, Some(parent)),
        JobNumber::Part { leader, offset } => (leader.checked_add(offset), Some(leader)),
    };
    let started = row.start.ok_or_else(|| lacks("Start"))?;
    Ok(Some(SlurmRun {
        job: JobId(
            row.raw_id
                .or(own_id)
                .ok_or_else(|| lacks("JobIDRaw"))?
                .into(),
        ),
        submitted: row.submit.ok_or_else(|| lacks("Submit"))?,
        label: row.job_id.to_owned(),
        array: array.map(|id| JobId(id.into())),
        name: row.name.to_owned(),
        user: row.user.parse()?,
        account: row.account.parse()?,
        partition: row.partition.to_owned(),
        state: row.state,
        exit: row.exit,
        started,
        ended: (!row.state.is_live()).then(|| row.end.unwrap_or(started + row.elapsed)),
        elapsed: row.elapsed,
        time_limit: row.time_limit,
        allocation: row.allocation,
        node_list: row.node_list.to_owned(),
        billing: row.billing.unwrap_or(0),
    }))
}

impl Slurm {
    /// The runs, and why each of those that cannot be charged to anyone cannot. If `sacct` fails
    /// or is cut short, none of what it printed is returned.
    pub fn runs(
        &self,
        cluster: &ClusterName,
        period: Period,
    ) -> Result<(Vec<SlurmRun>, Vec<String>), SlurmError> {
        let utc = |time: Time| time.show(&TimeZone::UTC).replace(' ', "T");
        let mut args = sacct_options();
        args.extend(["--allusers".to_owned(), format!("--clusters={cluster}")]);
        args.extend(match period {
            Period::Between(from, to) => vec![
                "--state=RUNNING".to_owned(),
                format!("--starttime={}", utc(from)),
                format!("--endtime={}", utc(to)),
            ],
            Period::Of(jobs) => vec![format!(
                "--jobs={}",
                jobs.iter()
                    .map(JobId::to_string)
                    .collect::<Vec<_>>()
                    .join(",")
            )],
        });
        self.stream("sacct", &args, |output| {
            let (mut reader, mut runs, mut unusable) =
                (Reader::live(output), Vec::new(), Vec::new());
            while let Some(row) = reader.next_row().map_err(|fault| fault.to_string())? {
                match slurm_run(&row) {
                    Ok(run) => runs.extend(run),
                    Err(error) => unusable.push(format!(
                        "job {} is not charged: {}",
                        row.job_id, error.cause
                    )),
                }
            }
            Ok((runs, unusable))
        })
    }
}
