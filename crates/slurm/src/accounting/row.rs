//! One row of accounting: a run, a step of one, or a job that never ran.

use ledger::{Allocation, Fate};
use protocol::{Exit, State};
use site::{ParseError, Seconds, Time, Unit};

use super::value::{self, Tres};
use super::{Calendar, Column, DUMP_COMMAND};

/// What the dump has no column for is empty, zero or `None`; see [`Row::has`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// In the input, from 1.
    pub line: u64,
    pub cluster: &'a str,
    /// As Slurm shows it: `12`, `12_3`, `12_[4-9%2]`, `12+1` or `12.batch`.
    pub job_id: &'a str,
    pub number: JobNumber,
    /// JobIDRaw: each task of an array and each part of a heterogeneous job has its own.
    pub raw_id: Option<u32>,
    pub user: &'a str,
    pub account: &'a str,
    /// A job that has not started may list several.
    pub partition: &'a str,
    pub name: &'a str,
    pub submit: Option<Time>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// Leaves out time suspended.
    pub elapsed: Seconds,
    /// `None` if it is unlimited, or the partition's.
    pub time_limit: Option<Seconds>,
    /// A suspended job counts as running.
    pub state: State,
    pub allocation: Allocation,
    pub measured: Measured,
    /// Slurm's own price of a minute, which it cuts to an integer.
    pub billing: Option<u64>,
    pub node_list: &'a str,
    pub exit: Exit,
    pub is_step: bool,
    pub never_ran: bool,
    /// Values of fixed width end in `+` where they were cut.
    pub fixed_width: bool,
    /// A bit for each [`Column`] that the dump has.
    columns: u32,
}

/// What a JobID says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JobNumber {
    Plain(u32),
    Task {
        parent: u32,
        task: u32,
    },
    /// Tasks that have not started, which share one row.
    Tasks {
        parent: u32,
    },
    /// A part of a heterogeneous job.
    Part {
        leader: u32,
        offset: u32,
    },
}

/// Which parts of the allocation the row gives. The others are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measured {
    cores: bool,
    nodes: bool,
    gpus: bool,
    memory: bool,
}

impl Measured {
    pub fn includes(self, unit: Unit) -> bool {
        match unit {
            Unit::Core => self.cores,
            Unit::Node => self.nodes,
            Unit::Gpu => self.gpus,
            Unit::Gib => self.memory,
        }
    }
}

/// The text of a row, by [`Column`].
#[derive(Default)]
pub(super) struct Cells<'a> {
    texts: [&'a str; Column::COUNT],
    /// A bit for each column that has been set.
    present: u32,
}

impl<'a> Cells<'a> {
    #[inline]
    pub fn set(&mut self, column: Column, text: &'a str) {
        self.texts[column as usize] = text;
        self.present |= 1 << column as u32;
    }

    #[inline]
    pub fn get(&self, column: Column) -> Option<&'a str> {
        (self.present >> column as u32 & 1 == 1).then(|| self.text(column))
    }

    #[inline]
    fn text(&self, column: Column) -> &'a str {
        self.texts[column as usize]
    }

    /// `None` if the column is missing or the cell says nothing.
    #[inline(always)]
    fn read<T>(
        &self,
        column: Column,
        read: impl FnOnce(&'a str) -> Result<T, ParseError>,
    ) -> Result<Option<T>, ParseError> {
        match self.get(column) {
            Some(cell) if !value::is_blank(cell) => read(cell)
                .map(Some)
                .map_err(|error| in_column(column, error)),
            _ => Ok(None),
        }
    }
}

#[cold]
fn in_column(column: Column, error: ParseError) -> ParseError {
    ParseError::new(format!("{} {}", column.name(), error.cause), error.remedy)
}

impl<'a> Row<'a> {
    pub(super) fn read(
        cells: &Cells<'a>,
        fixed_width: bool,
        calendar: &Calendar,
        line: u64,
    ) -> Result<Self, ParseError> {
        let id_column = if cells.get(Column::JobId).is_some() {
            Column::JobId
        } else {
            Column::JobIdRaw
        };
        let job_id = cells.text(id_column);
        let (number, step) = value::job_id(job_id).map_err(|error| in_column(id_column, error))?;
        let (user, partition) = (cells.text(Column::User), cells.text(Column::Partition));
        // Steps have no partition. That still tells after a spreadsheet has made the number 12 of
        // step 12.0, or a data frame has made 12.0 of job 12.
        let is_step = match (step, cells.get(Column::Partition).map(value::is_blank)) {
            (Some("0"), Some(false)) => cells.get(Column::User).is_some_and(value::is_blank),
            (None, Some(true)) => {
                value::is_blank(user) && value::is_blank(cells.text(Column::Timelimit))
            }
            _ => step.is_some(),
        };

        let time = |column| {
            cells
                .read(column, |cell| calendar.time(cell))
                .map(Option::flatten)
        };
        let (submit, start, end) = (
            time(Column::Submit)?,
            time(Column::Start)?,
            time(Column::End)?,
        );
        let elapsed = match cells.read(Column::ElapsedRaw, value::count)? {
            Some(seconds) => Some(Seconds(seconds)),
            None => cells.read(Column::Elapsed, value::duration)?,
        };
        let time_limit = match cells.get(Column::TimelimitRaw) {
            Some(_) => cells.read(Column::TimelimitRaw, |cell| {
                value::limit(cell, value::minutes)
            })?,
            None => cells.read(Column::Timelimit, |cell| {
                value::limit(cell, value::duration)
            })?,
        };
        let is_unfinished = cells.get(Column::End).is_some() && end.is_none();
        let state = cells
            .read(Column::State, value::state)?
            .unwrap_or(if is_unfinished {
                State::Running
            } else {
                State::Completed
            });

        let tres = cells.read(Column::AllocTres, value::tres)?;
        let is_whole = tres.is_some_and(|tres| tres.is_whole);
        let Tres {
            cores,
            nodes,
            gpus,
            memory,
            billing,
            ..
        } = tres.unwrap_or_default();
        let or_column = |count: Option<u32>, column| {
            count.map_or_else(|| cells.read(column, value::count), |count| Ok(Some(count)))
        };
        let (cores, nodes) = (
            or_column(cores, Column::AllocCpus)?,
            or_column(nodes, Column::AllocNodes)?,
        );

        let has_no_start = cells.get(Column::Start).is_some() && start.is_none();
        let has_nothing =
            cores == Some(0) || (cells.get(Column::AllocTres).is_some() && tres.is_none());
        let never_ran = state == State::Pending
            || (elapsed.unwrap_or_default() == Seconds::ZERO
                && (has_no_start
                    || has_nothing
                    || partition.contains(',')
                    || matches!(number, JobNumber::Tasks { .. })));
        let has_column = |column| cells.get(column).is_some();
        if !never_ran && !is_step {
            if elapsed.is_none() && (has_column(Column::Elapsed) || has_column(Column::ElapsedRaw))
            {
                return Err(ParseError::new(
                    "Elapsed is empty",
                    "fill it in, or make the dump again",
                ));
            }
            if job_id.ends_with('+') {
                return Err(in_column(id_column, value::truncated(job_id)));
            }
        }
        let node_list = cells.text(Column::NodeList);
        Ok(Self {
            line,
            cluster: cells.text(Column::Cluster),
            job_id,
            number,
            raw_id: cells.text(Column::JobIdRaw).parse().ok(),
            user,
            account: cells.text(Column::Account),
            partition,
            name: cells.text(Column::JobName),
            submit,
            start,
            end,
            elapsed: elapsed.unwrap_or_default(),
            time_limit: time_limit.flatten(),
            state,
            allocation: Allocation {
                nodes: nodes.unwrap_or(0),
                cores: cores.unwrap_or(0),
                gpus: gpus.unwrap_or(0),
                memory: memory.unwrap_or_default(),
            },
            measured: Measured {
                cores: cores.is_some(),
                nodes: nodes.is_some(),
                gpus: is_whole || gpus.is_some(),
                memory: is_whole || memory.is_some(),
            },
            // Slurm leaves out a billing of zero.
            billing: billing.or(is_whole.then_some(0)),
            node_list: if node_list == "None assigned" {
                ""
            } else {
                node_list
            },
            exit: value::exit(cells.text(Column::ExitCode)),
            is_step,
            never_ran,
            fixed_width,
            columns: cells.present,
        })
    }

    /// Whether the dump has a column, or another that says the same.
    pub fn has(&self, column: Column) -> bool {
        let has = |column| self.columns >> column as u32 & 1 == 1;
        match column {
            Column::Elapsed => has(column) || has(Column::ElapsedRaw),
            Column::Timelimit => has(column) || has(Column::TimelimitRaw),
            _ => has(column),
        }
    }

    /// The array's id and this task's index in it.
    pub fn array(&self) -> Option<(u32, u32)> {
        match self.number {
            JobNumber::Task { parent, task } => Some((parent, task)),
            _ => None,
        }
    }

    /// How many jobs the row stands for: more than one if it is a range of waiting tasks.
    pub fn jobs(&self) -> u64 {
        let tasks = self
            .job_id
            .split_once("_[")
            .and_then(|(_, tasks)| crate::syntax::array(tasks).ok());
        tasks.map_or(1, |array| array.tasks.len().into())
    }

    pub fn fate(&self) -> Fate {
        self.state.fate()
    }

    /// A value of this row, unless a column of fixed width cut it.
    pub fn uncut(&self, column: Column, value: &'a str) -> Result<&'a str, ParseError> {
        if self.fixed_width && value.ends_with('+') {
            Err(in_column(column, value::truncated(value)))
        } else {
            Ok(value)
        }
    }
}

pub(super) fn dump_again() -> String {
    format!("make the dump with: {DUMP_COMMAND}")
}
