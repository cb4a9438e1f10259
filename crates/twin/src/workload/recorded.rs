//! Runs that a centre or a Slurm has recorded.

use std::io::{self, Read};

use jiff::tz::TimeZone;
use ledger::Allocation;
use protocol::State;
use sched::Owner;
use site::{ParseError, Seconds, Time};
use slurm::accounting::{Calendar, DUMP_COMMAND, Reader, Row};

use super::{Job, MOST_FAULTS, Oddity, Workload, note};

pub struct Recorded<'a> {
    pub owner: Owner,
    /// Empty if it is not known.
    pub partition: &'a str,
    pub state: State,
    pub submitted: Time,
    pub started: Option<Time>,
    pub elapsed: Seconds,
    pub limit: Option<Seconds>,
    pub allocation: Allocation,
}

impl Workload {
    pub fn add_run(&mut self, run: Recorded) {
        let Allocation {
            nodes,
            cores,
            gpus,
            memory,
        } = run.allocation;
        let left_out = match run.state {
            // The rehearsal interrupts jobs by its own rules.
            State::Preempted | State::NodeFail | State::Requeued => Some(Oddity::Interrupted),
            state if state.is_live() => Some(Oddity::StillRunning),
            _ => (cores == 0).then_some(Oddity::MissingValue),
        };
        if let Some(oddity) = left_out {
            return note(&mut self.counts, oddity);
        }
        if run.state == State::Cancelled {
            note(&mut self.counts, Oddity::CancelledWhileRunning);
        }
        let job = Job {
            submitted: run.submitted,
            runs_for: run.elapsed.min(site::limits::DURATION),
            limit: run.limit.unwrap_or_default().min(site::limits::DURATION),
            waited: run.started.map(|started| started.since(run.submitted)),
            cores,
            nodes: if nodes > 1 { nodes } else { 0 },
            gpus,
            memory_per_core: u32::try_from(memory.mib() / u64::from(cores)).unwrap_or(u32::MAX),
            owner: self.owner(run.owner),
            partition: (!run.partition.is_empty()).then(|| self.partition(run.partition)),
        };
        self.add(job);
    }

    fn add_row(&mut self, row: &Row) -> Result<(), ParseError> {
        if row.is_step {
            return Ok(());
        }
        if row.never_ran {
            note(
                &mut self.counts,
                if row.state.is_live() {
                    Oddity::StillRunning
                } else {
                    Oddity::NeverRan
                },
            );
            return Ok(());
        }
        let submitted = row.submit.ok_or_else(|| {
            ParseError::new(
                format!("job {} has no Submit", row.job_id),
                format!("save the dump with {DUMP_COMMAND}"),
            )
        })?;
        let or_unknown = |name| {
            Some(name)
                .filter(|name: &&str| !name.is_empty())
                .map_or("unknown", |name| name.trim_end_matches('+'))
        };
        self.add_run(Recorded {
            owner: Owner {
                user: or_unknown(row.user).parse()?,
                project: or_unknown(row.account).parse()?,
            },
            partition: row.partition,
            state: row.state,
            submitted,
            started: row.start,
            elapsed: row.elapsed,
            limit: row.time_limit,
            allocation: row.allocation,
        });
        Ok(())
    }
}

pub fn read(
    text: impl Read,
    zone: &TimeZone,
    workload: &mut Workload,
    faults: &mut Vec<String>,
) -> io::Result<()> {
    let mut reader = Reader::saved(text, Calendar::new(zone.clone()))?;
    while let Some(row) = reader
        .next_row()
        .transpose()
        .filter(|_| faults.len() < MOST_FAULTS)
    {
        let added = row.map_err(|fault| fault.to_string()).and_then(|row| {
            workload
                .add_row(&row)
                .map_err(|error| format!("line {}: {error}", row.line))
        });
        faults.extend(added.err());
    }
    Ok(())
}
