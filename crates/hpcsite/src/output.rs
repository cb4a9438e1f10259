//! Data to stdout, and everything else to stderr. Unlike `println!`, nothing here panics when the
//! reader has gone.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use site::text::printable;

use crate::failure::Outcome;

/// Progress, a warning or a hint.
pub fn note(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// A warning, which may quote what someone else wrote.
pub fn warn(text: impl Display) {
    note(format_args!("warning: {}", paragraph(&text.to_string())));
}

/// Makes text safe for a terminal, and keeps its lines.
pub fn paragraph(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Prints what `write` writes, through a buffer.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
    let mut out = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub fn json(data: &impl Serialize) -> Outcome {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, data)?;
        writeln!(out)
    })
}

/// Prints `data` as JSON if that was asked for, and otherwise as `text` writes it.
pub fn report<T: Serialize>(
    as_json: bool,
    data: &T,
    text: impl FnOnce(&mut dyn Write, &T) -> io::Result<()>,
) -> Outcome {
    if as_json {
        json(data)
    } else {
        print(|out| text(out, data))
    }
}

/// Columns as wide as their cells. A heading that starts with `>` aligns its column to the right.
pub fn table<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let mut lines = vec![headings.map(|heading| heading.trim_start_matches('>').to_owned())];
    let safe = |cell: String| match printable(&cell) {
        Cow::Borrowed(_) => cell,
        Cow::Owned(changed) => changed,
    };
    lines.extend(rows.into_iter().map(|row| row.map(safe)));
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| line[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    let (mut text, spaces) = (
        String::new(),
        " ".repeat(widths.into_iter().max().unwrap_or(0)),
    );
    for line in &lines {
        text.clear();
        for ((cell, width), heading) in line.iter().zip(widths).zip(headings) {
            let padding = &spaces[..width - cell.chars().count()];
            text.extend(match heading.starts_with('>') {
                true => [padding, cell, "  "],
                false => [cell, padding, "  "],
            });
        }
        writeln!(out, "{}", text.trim_end())?;
    }
    Ok(())
}

/// Lines, or one JSON array, printed as the items come, since there may be millions.
pub struct Listing {
    out: io::BufWriter<io::Stdout>,
    /// `None` for JSON.
    heading: Option<String>,
    is_empty: bool,
    outcome: io::Result<()>,
}

impl Listing {
    pub fn new(as_json: bool, heading: String) -> Listing {
        Listing {
            out: io::BufWriter::new(io::stdout()),
            heading: (!as_json).then_some(heading),
            is_empty: true,
            outcome: Ok(()),
        }
    }

    pub fn add(&mut self, item: &impl Serialize, line: impl FnOnce() -> String) {
        if self.outcome.is_err() {
            return;
        }
        self.outcome = match (&self.heading, std::mem::take(&mut self.is_empty)) {
            (Some(heading), true) => writeln!(self.out, "{heading}\n{}", line()),
            (Some(_), false) => writeln!(self.out, "{}", line()),
            (None, is_first) => writeln!(self.out, "{}", if is_first { '[' } else { ',' })
                .and_then(|()| Ok(serde_json::to_writer(&mut self.out, item)?)),
        };
    }

    pub fn finish(mut self, if_empty: &str) -> Outcome {
        self.outcome?;
        match (self.heading, self.is_empty) {
            (Some(_), true) => note(if_empty),
            (Some(_), false) => {}
            (None, is_empty) => writeln!(self.out, "{}]", if is_empty { '[' } else { '\n' })?,
        }
        self.out.flush()?;
        Ok(ExitCode::SUCCESS)
    }
}
