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
    // When a short job's end reaches slurmdbd before its start, its record is bare for a moment.
    if row.partition.is_empty() {
        return Err(lacks("Partition"));
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn read(row: &str) -> Result<Option<SlurmRun>, ParseError> {
        let dump = format!(
            "JobID|JobIDRaw|User|Account|Partition|Submit|Start|End|ElapsedRaw|State|AllocTRES\n{row}\n"
        );
        slurm_run(&Reader::live(dump.as_bytes()).next_row().unwrap().unwrap())
    }

    #[test]
    fn a_task_is_keyed_by_its_own_id_and_a_bare_record_is_no_run_yet() {
        let run =
            read("5_1|6|ann|p|main|1700000000|1700000001|Unknown|9|RUNNING|billing=2,cpu=2,node=1")
                .unwrap()
                .unwrap();
        assert_eq!(
            (run.job, run.array, run.ended, run.billing),
            (JobId(6), Some(JobId(5)), None, 2)
        );
        assert_eq!(
            read("7|7|ann|p|main|1700000000|None|1700000001|0|CANCELLED by 0|"),
            Ok(None)
        );
        let bare = read("8|8|ann|p||1700000000|1700000001|1700000002|1|COMPLETED|cpu=1,node=1");
        assert_eq!(bare.unwrap_err().cause, "job 8 has no Partition");
    }
}
