//! Data to stdout, and everything else to stderr. Unlike `println!`, nothing here panics when the
//! reader has gone.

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
    lines.extend(
        rows.into_iter()
            .map(|row| row.map(|cell| printable(&cell).into_owned())),
    );
    let widths: [usize; N] = std::array::from_fn(|column| {
        lines
            .iter()
            .map(|line| line[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    for line in &lines {
        let cells = line
            .iter()
            .zip(widths)
            .zip(headings)
            .map(|((cell, width), heading)| {
                let padding = " ".repeat(width - cell.chars().count());
                if heading.starts_with('>') {
                    padding + cell
                } else {
                    format!("{cell}{padding}")
                }
            });
        writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}
