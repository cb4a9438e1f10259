//! Reads what `sacct` prints, one row at a time, in constant memory.
//!
//! ```
//! use hpcsite_slurm::accounting::Reader;
//!
//! let dump = "JobID|Account|Elapsed|AllocTRES\n7_2|p1|01:00:00|cpu=4,node=1\n";
//! let mut reader = Reader::live(dump.as_bytes());
//! while let Some(row) = reader.next_row()? {
//!     assert_eq!((row.account, row.allocation.cores, row.elapsed.0), ("p1", 4, 3600));
//! }
//! # Ok::<(), hpcsite_slurm::accounting::Fault>(())
//! ```

mod column;
mod layout;
mod lines;
mod row;
mod value;

use std::io::Read;
use std::ops::Range;

use jiff::tz::TimeZone;
use site::ParseError;
use site::text::quoted;

pub use self::column::Column;
use self::layout::Layout;
use self::lines::Lines;
pub use self::lines::unpack;
pub use self::row::{JobNumber, Measured, Row};
pub use self::value::{Calendar, DateOrder};

/// The columns that fill a [`Row`], with the free text last.
const FORMAT: &str = "Cluster,JobID,JobIDRaw,User,Account,Partition,Submit,Start,End,ElapsedRaw,\
                      TimelimitRaw,State,ExitCode,AllocTRES,NodeList,JobName";

/// The command that saves a dump with everything that a bill needs.
pub const DUMP_COMMAND: &str = "sacct -a -X -D -P --noconvert -S 1970-01-02 -E now \
    -o Cluster,JobID,User,Account,Partition,Submit,Start,End,Elapsed,Timelimit,State,AllocTRES";

/// How many lines may come before the header.
const MOST_TITLES: u64 = 100;

/// The options that make `sacct` print what [`Reader::live`] expects. Add those that choose jobs.
///
/// Slurm escapes nothing, and a job's name may hold line breaks and any delimiter that its owner
/// can foresee. With one that is new each time, no name can pass for a row.
pub fn sacct_options() -> Vec<String> {
    let unforeseen: String = (0..16).map(|_| fastrand::char('\x10'..='\x19')).collect();
    let options = ["-P", "-X", "-D", "--noconvert"].map(str::to_owned);
    let shape = [
        format!("--delimiter=\x1f{unforeseen}"),
        format!("--format={FORMAT}"),
    ];
    options.into_iter().chain(shape).collect()
}

/// A line that could not be read. Reading may go on after it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {error}")]
pub struct Fault {
    pub line: u64,
    pub error: ParseError,
}

/// Lines after the header that are neither rows nor blank, such as a spreadsheet's totals.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PassedOver {
    pub count: u64,
    pub first_line: u64,
    pub first_text: String,
}

pub struct Reader<'a> {
    lines: Lines<'a>,
    calendar: Calendar,
    /// Straight from `sacct`, so whatever is odd is a fault.
    live: bool,
    layout: Option<Layout>,
    /// The current row, and where its cells lie.
    text: String,
    cells: Vec<Range<usize>>,
    line: u64,
    passed_over: Option<PassedOver>,
    done: bool,
}

impl<'a> Reader<'a> {
    /// For the output of a running `sacct`, with a header, and with times in UTC or Unix seconds.
    pub fn live(input: impl Read + 'a) -> Self {
        Self::new(
            Lines::new(Box::new(input)),
            Calendar::new(TimeZone::UTC),
            true,
        )
    }

    /// For a file: parsable or of fixed width, perhaps gzipped, perhaps saved by a spreadsheet.
    pub fn saved(input: impl Read + 'a, calendar: Calendar) -> std::io::Result<Self> {
        Ok(Self::new(Lines::new(unpack(input)?), calendar, false))
    }

    fn new(lines: Lines<'a>, calendar: Calendar, live: bool) -> Self {
        Self {
            lines,
            calendar,
            live,
            layout: None,
            text: String::new(),
            cells: Vec::new(),
            line: 0,
            passed_over: None,
            done: false,
        }
    }

    /// The next row, or `None` at the end.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, Fault> {
        let found = self.advance();
        let line = self.line;
        let fault = |error| Fault { line, error };
        match (found.map_err(fault)?, &self.layout) {
            (true, Some(layout)) => layout
                .row(&self.text, &self.cells, &self.calendar, line)
                .map(Some)
                .map_err(fault),
            _ => Ok(None),
        }
    }

    pub fn passed_over(&self) -> Option<&PassedOver> {
        self.passed_over.as_ref()
    }

    /// Moves to the next line that is a row, and splits it.
    fn advance(&mut self) -> Result<bool, ParseError> {
        loop {
            self.text.clear();
            self.line = self.lines.number() + 1;
            if !self.append_line()? {
                return match std::mem::replace(&mut self.done, true) || self.layout.is_some() {
                    true => Ok(false),
                    false => Err(self.no_header()),
                };
            }
            if self.split()? {
                return Ok(true);
            }
        }
    }

    fn append_line(&mut self) -> Result<bool, ParseError> {
        if self.done {
            return Ok(false);
        }
        let appended = self.lines.append_to(&mut self.text).map_err(|error| {
            self.done = true;
            ParseError::new(
                format!("cannot read on: {error}"),
                "copy the dump again, or make a new one",
            )
        })?;
        if appended && self.live && !self.lines.was_terminated() {
            return Err(cut_short());
        }
        Ok(appended)
    }

    /// Whether the current line is a row. If not, it is a header or can be left out.
    fn split(&mut self) -> Result<bool, ParseError> {
        while let Some(layout) = &self.layout {
            layout.split(&self.text, &mut self.cells);
            if self.cells.len() == 1
                && layout.ends_in_free_text()
                && (self.live || layout.is_slurms_own())
                && !self.is_complaint()
            {
                // The rest of a name with a line break in it.
                self.pass_over();
                return Ok(false);
            }
            if !layout.may_be_row(&self.text, &self.cells) {
                break;
            }
            if !layout.breaks_in_free_text(&self.text, &self.cells) {
                return Ok(true);
            }
            self.text.push(' ');
            if self.text.len() > lines::LONGEST || !self.append_line()? {
                return Err(cut_short());
            }
        }
        self.read_other_line().map(|()| false)
    }

    fn is_complaint(&self) -> bool {
        !self.live && self.text.starts_with("sacct: error")
    }

    fn read_other_line(&mut self) -> Result<(), ParseError> {
        if self.is_complaint() {
            return Err(ParseError::about(
                &self.text,
                "means that jobs may be missing",
                "make the dump again",
            ));
        }
        if !self.text.contains(char::is_alphanumeric) {
            if let Some(layout) = &mut self.layout {
                layout.take_widths_from(&self.text);
            }
        } else if let Some(layout) =
            Layout::from_header(&self.text).filter(|_| !self.live || self.layout.is_none())
        {
            self.layout = Some(layout);
        } else if self.layout.is_none() {
            if self.live || self.line > MOST_TITLES {
                self.done = true;
                return Err(self.no_header());
            }
        } else if self.live
            || self
                .layout
                .as_ref()
                .is_some_and(|layout| layout.names_partition(&self.text, &self.cells))
        {
            return Err(ParseError::about(
                &self.text,
                "has no job id",
                "correct the line, or make the dump again",
            ));
        } else {
            self.pass_over();
        }
        Ok(())
    }

    fn pass_over(&mut self) {
        if self.text.contains(char::is_alphanumeric) {
            let first = || PassedOver {
                count: 0,
                first_line: self.line,
                first_text: quoted(&self.text),
            };
            self.passed_over.get_or_insert_with(first).count += 1;
        }
    }

    fn no_header(&mut self) -> ParseError {
        self.line = 1;
        ParseError::new(
            "there is no header with JobID among its columns",
            row::dump_again(),
        )
    }
}

fn cut_short() -> ParseError {
    ParseError::new("the row is cut short", "make the dump again")
}

#[cfg(test)]
mod tests;
