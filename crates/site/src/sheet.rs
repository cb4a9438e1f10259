//! Tables as spreadsheets save them: any encoding and separator, with title and blank rows.

use crate::{ParseError, Su, limits, text};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// Beyond this many, a file's faults are only counted.
const MOST_FAULTS: usize = 100;
/// What the rows under a table are called.
const SUMMARIES: [&str; 7] = [
    "total",
    "totals",
    "grandtotal",
    "sum",
    "mean",
    "average",
    "รวม",
];
/// How far down the headings may be.
const TITLE_ROWS: usize = 20;

/// A column's usual heading, followed by the others that people give it. Letter case, spaces and
/// anything in brackets do not count.
pub type Headings<'a> = &'a [&'a str];

pub struct Sheet {
    /// For each column that was asked for, where it is and its heading as written.
    columns: Vec<Option<(usize, String)>>,
    /// The columns that nobody asked for, likewise.
    unknown: Vec<(usize, String)>,
    pub rows: Vec<Row>,
    /// The lines of the totals under them.
    summaries: Vec<u64>,
    separator: u8,
}

pub struct Row {
    pub line: u64,
    cells: Vec<String>,
}

impl Row {
    fn first(&self) -> Option<&String> {
        self.cells.iter().find(|cell| !cell.is_empty())
    }
}

fn bare(heading: &str) -> String {
    let name = heading.split(['(', '[']).next().unwrap_or_default();
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // Text in memory, with rows of any length, gives the reader nothing to fail on.
    let rows = reader.into_records().flatten().map(|record| {
        let at = record
            .position()
            .map_or((1, 0), |at| (at.line(), at.byte() as usize));
        let blank_before = text
            .as_bytes()
            .iter()
            .skip(at.1)
            .take_while(|&&byte| byte == b'\n')
            .count();
        Row {
            line: at.0 + blank_before as u64,
            cells: record.iter().map(clean).collect(),
        }
    });
    rows.filter(|row| row.first().is_some_and(|cell| !cell.starts_with("```")))
}

/// Without the padding around it, and the marks that keep a spreadsheet from reading it.
fn clean(cell: &str) -> String {
    let cell =
        cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    let quoted = cell
        .strip_prefix('=')
        .unwrap_or(cell)
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    let guarded = cell
        .strip_prefix('\'')
        .filter(|rest| rest.starts_with(['=', '+', '-', '@']));
    quoted.or(guarded).unwrap_or(cell).to_owned()
}

/// All that is wrong with a file, as one error. Each fault has its line.
pub fn faults(mut faults: Vec<String>) -> Result<(), ParseError> {
    if faults.len() > MOST_FAULTS {
        faults.splice(
            MOST_FAULTS..,
            [format!("and {} more", faults.len() - MOST_FAULTS)],
        );
    }
    match faults.is_empty() {
        true => Ok(()),
        false => Err(ParseError::new(
            format!("the file has faults:\n  {}", faults.join("\n  ")),
            "nothing was changed; mend these and import it again",
        )),
    }
}

impl Sheet {
    /// The first of `columns` must be there.
    pub fn read(bytes: &[u8], columns: &[Headings]) -> Result<Sheet, ParseError> {
        if bytes.len() > limits::SHEET_BYTES {
            let cause = format!("the file is larger than {} MiB", limits::SHEET_BYTES >> 20);
            return Err(ParseError::new(cause, "split it"));
        }
        if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            return Err(ParseError::new(
                "this is a workbook",
                "save its sheet as CSV in UTF-8",
            ));
        }
        let text = text::decode(bytes).map_err(|error| {
            ParseError::new(
                format!("line {} is not UTF-8 or UTF-16 text", error.line),
                "save the sheet as CSV in UTF-8",
            )
        })?;
        let known = (columns.iter()).map(|names| names.iter().map(|name| bare(name)).collect());
        let known: Vec<Vec<String>> = known.collect();
        let column_of = |cell: &str| {
            let cell = bare(cell);
            known.iter().position(|names| names.contains(&cell))
        };
        let candidates = SEPARATORS.into_iter().flat_map(|separator| {
            let top = rows(&text, separator).take(TITLE_ROWS).enumerate();
            top.map(move |(index, row)| (separator, index, row))
        });
        let best = candidates
            .filter(|(.., row)| row.cells.iter().any(|cell| column_of(cell) == Some(0)))
            .min_by_key(|(.., row)| {
                std::cmp::Reverse(row.cells.iter().filter_map(|cell| column_of(cell)).count())
            });
        let Some((separator, index, headings)) = best else {
            let usual: Vec<_> = columns
                .iter()
                .filter_map(|names| names.first().copied())
                .collect();
            let cause = format!(
                "no row has the heading {}",
                text::quoted(usual.first().unwrap_or(&""))
            );
            return Err(ParseError::new(
                cause,
                format!("start the table with headings from: {}", usual.join(", ")),
            ));
        };
        let mut sheet = Sheet {
            columns: vec![None; columns.len()],
            unknown: Vec::new(),
            summaries: Vec::new(),
            // Headings may come again, where two files were joined.
            rows: rows(&text, separator)
                .skip(index + 1)
                .filter(|row| row.cells != headings.cells)
                .collect(),
            separator,
        };
        while let Some(row) = sheet.rows.pop_if(|row| {
            row.first()
                .is_some_and(|cell| SUMMARIES.contains(&bare(cell).as_str()))
        }) {
            sheet.summaries.push(row.line);
        }
        let width = headings.cells.len();
        for (at, heading) in headings
            .cells
            .into_iter()
            .enumerate()
            .filter(|(_, cell)| !cell.is_empty())
        {
            let Some(column) = column_of(&heading) else {
                sheet.unknown.push((at, heading));
                continue;
            };
            if let Some((_, first)) = sheet.columns[column].replace((at, heading.clone())) {
                let cause = format!(
                    "line {}: {} and {} mean the same column",
                    headings.line,
                    text::quoted(&first),
                    text::quoted(&heading)
                );
                return Err(ParseError::new(cause, "remove or rename one"));
            }
        }
        match sheet
            .rows
            .iter()
            .find(|row| row.cells.iter().skip(width).any(|cell| !cell.is_empty()))
        {
            Some(row) => Err(ParseError::new(
                format!("line {} has more cells than there are headings", row.line),
                format!(
                    "put quotes around a cell that has {:?} in it",
                    char::from(separator)
                ),
            )),
            None => Ok(sheet),
        }
    }

    /// A line for each column or row that has no effect.
    pub fn notes(&self) -> Vec<String> {
        let columns = self
            .unknown
            .iter()
            .map(|(_, heading)| format!("column {} has no effect", text::quoted(heading)));
        columns
            .chain(
                self.summaries
                    .iter()
                    .map(|line| format!("line {line} sums up the others, and has no effect")),
            )
            .collect()
    }

    /// `None` if the sheet has no such column, or the cell is empty.
    pub fn cell<'a>(&self, row: &'a Row, column: usize) -> Option<&'a str> {
        let (at, _) = self.columns.get(column)?.as_ref()?;
        row.cells
            .get(*at)
            .map(String::as_str)
            .filter(|cell| !matches!(*cell, "" | "-"))
    }

    /// The cells of the columns that nobody asked for, each with its heading, unless they are empty.
    pub fn other_cells<'a>(&'a self, row: &'a Row) -> impl Iterator<Item = (&'a str, &'a str)> {
        let cell = |(at, heading): &'a (usize, String)| {
            Some((heading.as_str(), row.cells.get(*at)?.as_str()))
        };
        self.unknown
            .iter()
            .filter_map(cell)
            .filter(|(_, cell)| !cell.is_empty())
    }

    pub fn has(&self, column: usize) -> bool {
        self.columns.get(column).is_some_and(Option::is_some)
    }

    /// What a column's heading has in brackets, as `GB` in `Storage (GB)`.
    pub fn unit(&self, column: usize) -> Option<&str> {
        let (_, heading) = self.columns.get(column)?.as_ref()?;
        heading.split(['(', ')', '[', ']']).nth(1)
    }

    /// An amount with or without marks between its thousands. One mark before three digits could
    /// be either, so it is read only where commas part the cells, and points are thus decimal.
    pub fn amount(&self, cell: &str) -> Result<Su, ParseError> {
        let number: String = cell
            .chars()
            .filter(|&c| !c.is_whitespace() && !"'’_".contains(c))
            .collect();
        let number = number.trim_end_matches(['s', 'S', 'u', 'U']);
        let marks: Vec<_> = number.match_indices([',', '.']).collect();
        let thousands = match marks[..] {
            [(at, mark)] if number.len() - at == 4 && !number.starts_with('0') && at <= 3 => {
                match (self.separator, mark) {
                    (b',', ",") => ",",
                    (b',', _) => return cell.parse(),
                    _ => {
                        return Err(ParseError::about(
                            cell,
                            "could have thousands or decimals",
                            "write it without a mark between its thousands",
                        ));
                    }
                }
            }
            [(_, first), _, ..] => first,
            _ => return number.parse(),
        };
        let whole = number
            .split(if thousands == "," { '.' } else { ',' })
            .next()
            .unwrap_or_default();
        match whole.split(thousands).skip(1).all(|group| group.len() == 3) {
            true => number.replace(thousands, "").parse(),
            false => cell.parse(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: [Headings; 2] = [&["project", "account"], &["su"]];

    #[test]
    fn finds_the_table_under_a_title_with_any_separator() {
        for separator in [",", ";", "\t", "|"] {
            let text =
                "\u{feff}Projects of 2019\r\n\r\n ACCOUNT ,Notes,SU (year)\r\n,,\r\n\r\np1,x,5\r\nTotal:,,5\r\n```\r\n"
                    .replace(',', separator);
            let sheet = Sheet::read(text.as_bytes(), &COLUMNS).unwrap();
            let [row] = &sheet.rows[..] else {
                panic!("{separator}")
            };
            assert_eq!(
                (row.line, sheet.cell(row, 0), sheet.cell(row, 1)),
                (6, Some("p1"), Some("5"))
            );
            assert_eq!(
                (sheet.unknown.len(), &*sheet.unknown[0].1, sheet.unit(1)),
                (1, "Notes", Some("year"))
            );
        }
    }

    #[test]
    fn says_what_is_wrong_with_a_table() {
        for (text, cause) in [
            ("a,b\n1,2", "no row has"),
            ("project,account\n", "the same column"),
            ("project,su\np,1,000", "line 2 has more"),
            ("PK\x03\x04", "workbook"),
        ] {
            let error = Sheet::read(text.as_bytes(), &COLUMNS).err().unwrap();
            assert!(error.cause.contains(cause), "{error}");
        }
    }

    #[test]
    fn reads_thousands_only_where_they_cannot_be_decimals() {
        let [commas, semicolons] = ["project,su", "project;su"]
            .map(|text| Sheet::read(text.as_bytes(), &COLUMNS).unwrap());
        for (cell, millionths) in [
            ("1,000,000", 1e12),
            ("1.000,5", 1000.5e6),
            ("1 000 SU", 1e9),
            ("0,125", 0.125e6),
            ("2,5", 2.5e6),
        ] {
            assert_eq!(semicolons.amount(cell), Ok(Su(millionths as i64)), "{cell}");
        }
        assert_eq!(commas.amount("100,000"), Ok(Su::whole(100_000)));
        for cell in ["100,000", "100.000", "1,0,0", "1E+06", "many"] {
            assert!(semicolons.amount(cell).is_err(), "{cell}");
        }
    }
}
