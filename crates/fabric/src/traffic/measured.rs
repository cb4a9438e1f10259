//! Traffic that was measured: a table, a square matrix, or the files of Open MPI's monitoring.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use site::sheet::{Headings, Sheet};
use site::{Bytes, ParseError, limits};

use super::{Matrix, Transfer, check_flows};
use crate::formats::{Faults, in_file, read_text};

const COLUMNS: [Headings; 3] = [
    &["source", "src", "from", "sender", "source rank", "src rank"],
    &[
        "destination",
        "dst",
        "dest",
        "to",
        "receiver",
        "target",
        "destination rank",
        "dst rank",
    ],
    &["bytes", "size", "volume", "traffic", "weight"],
];
const FORM: &str = "write a row for each pair, under the headings source,destination,bytes";
/// More than all the world's links carry in a year.
const MOST_BYTES: f64 = 1e24;

#[derive(Debug, Default, PartialEq)]
pub struct Measured {
    pub matrix: Matrix,
    /// If it is between nodes and not ranks, the name that each of its ranks stands for.
    pub names: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Reader {
    measured: Measured,
    numbers: HashMap<String, u32>,
    has_ranks: bool,
    faults: Faults,
}

impl Measured {
    /// A file, or a folder of Open MPI's `NAME.RANK.prof`.
    pub fn read(path: &Path) -> Result<Measured, ParseError> {
        if !path.is_dir() {
            return Measured::parse(&read_text(path)?).map_err(|fault| in_file(path, fault));
        }
        let files = profiles(path).map_err(|fault| in_file(path, fault))?;
        let mut reader = Reader::default();
        for file in &files {
            reader.monitoring(&read_text(file)?);
            std::mem::take(&mut reader.faults)
                .or(())
                .map_err(|fault| in_file(file, fault))?;
        }
        if reader.measured.matrix.ranks as usize > files.len() {
            return Err(in_file(path, no_profile(files.len())));
        }
        reader.measured.matrix.ranks = files.len() as u32;
        reader.finish().map_err(|fault| in_file(path, fault))
    }

    pub fn parse(text: &str) -> Result<Measured, ParseError> {
        let mut reader = Reader::default();
        if text
            .lines()
            .take(20)
            .any(|line| line.starts_with("# POINT TO POINT") || monitored(line).is_some())
        {
            reader.monitoring(text);
        } else if reader.plain(text).is_none() {
            reader = Reader::default();
            reader.sheet(text)?;
        }
        reader.finish()
    }
}

fn no_profile(rank: usize) -> ParseError {
    ParseError::new(
        format!("it has no file NAME.{rank}.prof"),
        "gather the files that Open MPI's monitoring wrote for every rank",
    )
}

/// One for each rank, in order.
fn profiles(folder: &Path) -> Result<Vec<PathBuf>, ParseError> {
    let entries = fs::read_dir(folder)
        .map_err(|error| ParseError::new(format!("cannot be read: {error}"), "check the name"))?;
    let rank = |path: &Path| {
        path.file_name()?
            .to_str()?
            .strip_suffix(".prof")?
            .rsplit('.')
            .next()?
            .parse::<usize>()
            .ok()
    };
    let mut files: Vec<_> = entries
        .flatten()
        .filter_map(|entry| Some((rank(&entry.path())?, entry.path())))
        .collect();
    files.sort();
    match files
        .iter()
        .enumerate()
        .find(|(expected, (rank, _))| rank != expected)
    {
        Some((expected, &(rank, _))) if rank < expected => Err(ParseError::new(
            format!("it has two files of rank {rank}"),
            "keep each run in a folder of its own",
        )),
        Some((expected, _)) => Err(no_profile(expected)),
        None if files.is_empty() => Err(no_profile(0)),
        None => Ok(files.into_iter().map(|(_, path)| path).collect()),
    }
}

/// `E 0 1 4096 bytes 2 msgs sent`: its kind, and the three numbers.
fn monitored(line: &str) -> Option<[&str; 4]> {
    let mut words = line.split_ascii_whitespace();
    let found = [words.next()?, words.next()?, words.next()?, words.next()?];
    (found[0].len() == 1 && words.next() == Some("bytes")).then_some(found)
}

fn unquoted(cell: &str) -> &str {
    let inside = cell
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inside.unwrap_or(cell)
}

impl Reader {
    fn rank(&mut self, cell: &str) -> Result<u32, ParseError> {
        // NumPy writes even ranks as 2.000e+00.
        let rank = match cell.parse::<f64>() {
            Ok(rank) if rank.fract() == 0.0 && (0.0..limits::FLOWS as f64).contains(&rank) => {
                self.has_ranks = true;
                rank as u32
            }
            number if number.is_ok() || cell.is_empty() => {
                return Err(ParseError::about(
                    cell,
                    "is neither a rank nor a node",
                    "count ranks from 0",
                ));
            }
            _ => *self.numbers.entry(cell.to_owned()).or_insert_with(|| {
                self.measured.names.push(cell.to_owned());
                self.measured.names.len() as u32 - 1
            }),
        };
        if self.has_ranks && !self.numbers.is_empty() {
            let cause = format!(
                "the matrix has both ranks and names, such as {}",
                site::text::quoted(&self.measured.names[0])
            );
            return Err(ParseError::new(cause, "use one or the other"));
        }
        self.measured.matrix.ranks = self.measured.matrix.ranks.max(rank + 1);
        Ok(rank)
    }

    fn add(&mut self, line: usize, [from, to]: [&str; 2], bytes: Result<f64, ParseError>) {
        let transfer = bytes.and_then(|bytes| match bytes {
            0.0..=MOST_BYTES => Ok(Transfer {
                from: self.rank(from)?,
                to: self.rank(to)?,
                bytes,
            }),
            _ => Err(ParseError::new(
                format!("{bytes:e} is not a number of bytes"),
                "give from 0 to 1e24",
            )),
        });
        let transfer = self.faults.note(line, transfer);
        self.measured
            .matrix
            .transfers
            .extend(transfer.filter(|transfer| transfer.bytes > 1.0 / MOST_BYTES));
    }

    /// Collectives are counted again on their own lines, `C`, which are therefore left out.
    fn monitoring(&mut self, text: &str) {
        for (line, text) in (1..).zip(text.lines()) {
            let amount = |bytes: &str| {
                bytes.parse().map_err(|_| {
                    ParseError::about(
                        bytes,
                        "is not a number",
                        "give the file as Open MPI wrote it",
                    )
                })
            };
            match monitored(text) {
                Some(["E" | "I" | "S", from, to, bytes]) => {
                    self.add(line, [from, to], amount(bytes))
                }
                Some(["R", to, from, bytes]) => self.add(line, [from, to], amount(bytes)),
                None if text.starts_with(['E', 'I', 'S', 'R']) => {
                    self.faults.add(
                        line,
                        ParseError::about(
                            text,
                            "is cut short",
                            "give the file as Open MPI wrote it",
                        ),
                    );
                }
                _ => {}
            }
        }
    }

    /// What programs write: three columns in the usual order, or a square. `None` for the rest.
    fn plain(&mut self, text: &str) -> Option<()> {
        const SEPARATORS: [char; 4] = ['\t', ';', '|', ','];
        // A spreadsheet pads its rows with empty cells.
        let is_space = |c: char| c.is_whitespace() && c != '\t';
        let lines =
            (text.lines()).map(|line| line.trim_matches(is_space).trim_end_matches(SEPARATORS));
        let rows = (1..)
            .zip(lines)
            .skip_while(|(_, line)| line.is_empty() || line.starts_with('#'))
            // Further down, a row that starts with #N/A is no comment.
            .filter(|(_, line)| !line.is_empty() && !line.starts_with("# "));
        let (_, first) = rows.clone().next()?;
        let separator = SEPARATORS
            .into_iter()
            .find(|&mark| first.contains(mark))
            .unwrap_or(' ');
        let cells = |line| {
            str::split(line, separator)
                .map(|cell| unquoted(cell.trim()))
                .filter(move |cell| separator != ' ' || !cell.is_empty())
        };
        // In what a spreadsheet saves without commas, a point before three digits may mark thousands.
        let is_ambiguous = |cell: &str| {
            !matches!(separator, ',' | ' ')
                && cell
                    .split_once('.')
                    .is_some_and(|(_, rest)| rest.len() == 3)
        };
        let number = |cell: &str| cell.parse::<f64>().ok().filter(|_| !is_ambiguous(cell));
        let heads: Vec<_> = cells(first).collect();
        let is_heading = |(cell, names): (&&str, Headings)| {
            names.iter().any(|name| name.eq_ignore_ascii_case(cell))
        };
        let has_headings = heads.len() == 3 && heads.iter().zip(COLUMNS).all(is_heading);
        let is_labelled = heads.first()?.is_empty();
        let has_no_self_talk = || {
            (rows.clone().enumerate())
                .all(|(nth, (_, line))| cells(line).nth(nth).and_then(number) == Some(0.0))
        };
        let is_square = !has_headings
            && rows.clone().take(heads.len() + 1).count() == heads.len()
            && (heads.len() != 3 || is_labelled || has_no_self_talk());
        if is_square {
            let numbers: Vec<_> = (0..heads.len()).map(|rank| rank.to_string()).collect();
            let labels: Vec<_> = if is_labelled {
                heads[1..].to_vec()
            } else {
                numbers.iter().map(String::as_str).collect()
            };
            for ((line, row), own) in rows.skip(is_labelled.into()).zip(&labels) {
                let mut cells = cells(row);
                let from = if is_labelled { cells.next()? } else { own };
                for to in &labels {
                    self.add(line, [from, to], Ok(number(cells.next()?)?));
                }
                cells.next().is_none().then_some(())?;
            }
            return Some(());
        }
        for (line, row) in rows.skip(has_headings.into()) {
            let mut cells = cells(row);
            let (ends, bytes) = ([cells.next()?, cells.next()?], number(cells.next()?)?);
            (cells.next().is_none() && ends.iter().all(|end| !end.is_empty() && end.is_ascii()))
                .then_some(())?;
            self.add(line, ends, Ok(bytes));
        }
        Some(())
    }

    /// What spreadsheets save.
    fn sheet(&mut self, text: &str) -> Result<(), ParseError> {
        if text.len() > limits::SHEET_BYTES {
            return Err(ParseError::new(
                "a matrix of over 4 MiB must be three plain columns, or a square of numbers",
                FORM,
            ));
        }
        let sheet = Sheet::read(text.as_bytes(), &COLUMNS)?;
        if let Some(column) = (1..3).find(|&column| !sheet.has(column)) {
            return Err(ParseError::new(
                format!("there is no column {}", COLUMNS[column][0]),
                FORM,
            ));
        }
        let unit = sheet
            .unit(2)
            .map_or(Ok(Bytes(1)), |unit| format!("1 {unit}").parse())?;
        for row in &sheet.rows {
            let [from, to, amount] =
                [0, 1, 2].map(|column| sheet.cell(row, column).unwrap_or_default());
            let bytes = match amount.parse::<f64>() {
                Ok(number) if !amount.contains('.') || amount.contains(['e', 'E']) => {
                    Ok(number * unit.0 as f64)
                }
                _ if amount.ends_with(['B', 'b']) => {
                    amount.parse::<Bytes>().map(|bytes| bytes.0 as f64)
                }
                _ => (sheet
                    .amount(amount)
                    .map(|millionths| millionths.0 as f64 / 1e6 * unit.0 as f64))
                .map_err(|_| {
                    ParseError::about(
                        amount,
                        "is not plainly a number of bytes",
                        "write it like 1500000 or 1.5 MB",
                    )
                }),
            };
            self.add(row.line as usize, [from, to], bytes);
        }
        self.measured.notes = sheet.notes();
        Ok(())
    }

    fn finish(self) -> Result<Measured, ParseError> {
        let measured = self.faults.or(self.measured)?;
        check_flows(measured.matrix.transfers.len() as u64)?;
        match measured.matrix.ranks {
            0 => Err(ParseError::new("it has no traffic", FORM)),
            _ => Ok(measured),
        }
    }
}
