//! Slurm's three ways of choosing columns: `-o "%.8i %j"`, `-O JobID:8,Name` and
//! `--format=JobID%8,JobName`.

mod cell;

use std::cmp::Ordering;
use std::io::{self, Write};
use std::iter::repeat_n;

use site::{ParseError, suggest};

pub use self::cell::{Cell, Style, Tres};

/// The widest that a column may be made.
const WIDEST: usize = 10_000;
/// The width `#`, until the rows are known.
const FITTED: usize = usize::MAX;
const NARROWEST_FITTED: usize = 9;

/// Something that can be shown about a row of type `R`.
pub struct Field<R> {
    /// Its names in `-O` or `--format`, separated by spaces.
    pub names: &'static str,
    /// Its letter in `-o`.
    pub letter: Option<char>,
    pub header: &'static str,
    /// Its usual width in a ruled table. A negative one aligns left.
    pub width: i32,
    pub cell: for<'r> fn(&'r R) -> Cell<'r>,
    /// False of what Slurm records and hpcsite does not.
    pub recorded: bool,
}

impl<R> Field<R> {
    /// A field of `squeue`, `sinfo` or `sprio`. A space for `letter` means it has none.
    pub const fn listed(
        letter: char,
        names: &'static str,
        header: &'static str,
        cell: for<'r> fn(&'r R) -> Cell<'r>,
    ) -> Self {
        Self {
            names,
            letter: if letter == ' ' { None } else { Some(letter) },
            header,
            width: -20,
            cell,
            recorded: true,
        }
    }

    /// A field of `sacct`, `sshare` or `sacctmgr`, which is named by its header.
    pub const fn ruled(
        header: &'static str,
        width: i32,
        cell: for<'r> fn(&'r R) -> Cell<'r>,
    ) -> Self {
        Self {
            names: header,
            letter: None,
            header,
            width,
            cell,
            recorded: true,
        }
    }

    pub const fn unrecorded(header: &'static str) -> Self {
        let width = if header.len() > 10 {
            header.len() as i32
        } else {
            10
        };
        Self {
            recorded: false,
            ..Self::ruled(header, width, |_| Cell::EMPTY)
        }
    }

    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or(self.header)
    }

    pub const fn named(self, names: &'static str) -> Self {
        Self { names, ..self }
    }
}

/// What goes between and around the cells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame {
    /// Only what the format string says.
    Free,
    /// Fixed widths under a rule, with `+` marking what was cut.
    Ruled,
    /// For programs: nothing is padded or cut.
    Delimited { delimiter: String, trailing: bool },
}

struct Column<'f, R> {
    field: &'f Field<R>,
    /// Zero is as wide as each value, and [`FITTED`] as wide as the widest.
    width: usize,
    right: bool,
    suffix: String,
}

/// The columns of a report.
pub struct Layout<'f, R> {
    prefix: String,
    columns: Vec<Column<'f, R>>,
    frame: Frame,
}

impl<'f, R> Layout<'f, R> {
    /// Reads `%[[.]width]letter` with any text between, or `%all`.
    pub fn letters(format: &str, fields: &'f [Field<R>]) -> Result<Self, ParseError> {
        if format.eq_ignore_ascii_case("%all") {
            return Ok(Self::everything(fields));
        }
        let mut layout = Self {
            prefix: String::new(),
            columns: Vec::new(),
            frame: Frame::Free,
        };
        let mut rest = format;
        while let Some((text, after)) = rest.split_once('%') {
            layout.literal(text);
            if let Some(after) = after.strip_prefix('%') {
                layout.literal("%");
                rest = after;
                continue;
            }
            let (right, width, after) = size(after)?;
            let mut letters = after.chars();
            let field = by_letter(fields, letters.next().unwrap_or('%'))?;
            layout.columns.push(Column {
                field,
                width: width.unwrap_or(0),
                right,
                suffix: "".into(),
            });
            rest = letters.as_str();
        }
        layout.literal(rest);
        Ok(layout)
    }

    /// Reads `name[:[.][width][suffix]],...`.
    pub fn names(format: &str, fields: &'f [Field<R>]) -> Result<Self, ParseError> {
        if format.eq_ignore_ascii_case("all") {
            return Ok(Self::everything(fields));
        }
        let column = |item: &str| {
            let (name, shape) = item.split_once(':').unwrap_or((item, "20"));
            let (right, width, suffix) = size(shape)?;
            let field = by_name(fields, name.trim())?;
            Ok(Column {
                field,
                width: width.unwrap_or(0),
                right,
                suffix: suffix.into(),
            })
        };
        // Open OnDemand's list begins with a space and a comma.
        let columns = format
            .split(',')
            .filter(|item| !item.trim().is_empty())
            .map(column);
        let columns = columns.collect::<Result<_, ParseError>>()?;
        Ok(Self {
            prefix: String::new(),
            columns,
            frame: Frame::Free,
        })
    }

    /// Reads `Name[%[-]width],...`, or `ALL`.
    pub fn table(format: &str, fields: &'f [Field<R>], frame: Frame) -> Result<Self, ParseError> {
        let column = |field, width: i32| Column {
            field,
            width: width.unsigned_abs() as usize,
            right: width > 0,
            suffix: "".into(),
        };
        let mut columns = Vec::new();
        for item in format.split([',', ' ']).filter(|item| !item.is_empty()) {
            let (name, width) = item
                .split_once('%')
                .map_or((item, None), |(n, w)| (n, Some(w)));
            if name.eq_ignore_ascii_case("all") {
                columns.extend(fields.iter().map(|field| column(field, field.width)));
                continue;
            }
            let field = by_name(fields, name)?;
            let width = width.map_or(Some(field.width), |width| width.parse().ok());
            let width = width.filter(|width: &i32| width.unsigned_abs() as usize <= WIDEST);
            columns.push(column(field, width.ok_or_else(|| bad_width(item))?));
        }
        Ok(Self {
            prefix: String::new(),
            columns,
            frame,
        })
    }

    fn everything(fields: &'f [Field<R>]) -> Self {
        let column = |field| Column {
            field,
            width: 0,
            right: false,
            suffix: String::new(),
        };
        let frame = Frame::Delimited {
            delimiter: "|".into(),
            trailing: false,
        };
        Self {
            prefix: String::new(),
            columns: fields.iter().map(column).collect(),
            frame,
        }
    }

    fn literal(&mut self, text: &str) {
        self.columns
            .last_mut()
            .map_or(&mut self.prefix, |column| &mut column.suffix)
            .push_str(text);
    }

    pub fn fields(&self) -> impl Iterator<Item = &'f Field<R>> {
        self.columns.iter().map(|column| column.field)
    }

    pub fn print<'r>(
        &mut self,
        rows: &'r [R],
        header: bool,
        style: &Style,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        for column in self
            .columns
            .iter_mut()
            .filter(|column| column.width == FITTED)
        {
            let widths = rows
                .iter()
                .map(|row| (column.field.cell)(row).text(style).chars().count());
            column.width = widths.fold(column.field.header.len().max(NARROWEST_FITTED), usize::max);
        }
        let mut buffers = (String::new(), String::new());
        let mut line = |cell: &dyn Fn(&Column<R>) -> Cell<'r>| {
            self.compose(cell, style, &mut buffers);
            out.write_all(buffers.0.as_bytes())
        };
        if header {
            // Unlike a value, a header that is too long is cut without a mark.
            line(&|column| match column.field.header.get(..column.width) {
                Some(cut) if self.frame == Frame::Ruled && column.width > 0 => cut.into(),
                _ => column.field.header.into(),
            })?;
        }
        if header && self.frame == Frame::Ruled {
            line(&|column| "-".repeat(column.width).into())?;
        }
        rows.iter()
            .try_for_each(|row| line(&|column| (column.field.cell)(row)))
    }

    /// Leaves one line in `line`. The buffers are kept between rows, since there may be millions.
    fn compose<'r>(
        &self,
        cell: &dyn Fn(&Column<R>) -> Cell<'r>,
        style: &Style,
        (line, text): &mut (String, String),
    ) {
        line.clone_from(&self.prefix);
        for (index, column) in self.columns.iter().enumerate() {
            let cell = cell(column);
            text.clear();
            cell.write(style, text);
            match &self.frame {
                Frame::Free => {
                    column.fit(text, cell.is_text().then_some(""), line);
                    line.push_str(&column.suffix);
                }
                Frame::Ruled => {
                    column.fit(text, Some("+"), line);
                    line.push(' ');
                }
                Frame::Delimited {
                    delimiter,
                    trailing,
                } => {
                    line.push_str(text);
                    if *trailing || index + 1 < self.columns.len() {
                        line.push_str(delimiter);
                    }
                }
            }
        }
        line.push('\n');
    }
}

impl<R> Column<'_, R> {
    /// Pads `text` to the width. Given a `cut_mark`, what is too long is cut and ends with it.
    fn fit(&self, text: &str, cut_mark: Option<&str>, line: &mut String) {
        let length = text.chars().count();
        if let Some(mark) = cut_mark.filter(|_| self.width > 0 && length > self.width) {
            line.extend(text.chars().take(self.width - mark.len()));
            return line.push_str(mark);
        }
        let padding = self.width.saturating_sub(length);
        let (before, after) = if self.right {
            (padding, 0)
        } else {
            (0, padding)
        };
        line.extend(repeat_n(' ', before));
        line.push_str(text);
        line.extend(repeat_n(' ', after));
    }
}

/// Reads `[.][width]`, and returns whether to align right, the width and the rest.
fn size(text: &str) -> Result<(bool, Option<usize>, &str), ParseError> {
    let unaligned = text.strip_prefix(['.', '-']).unwrap_or(text);
    if let Some(rest) = unaligned.strip_prefix('#') {
        return Ok((text.starts_with('.'), Some(FITTED), rest));
    }
    let rest = unaligned.trim_start_matches(|c: char| c.is_ascii_digit());
    let width = match &unaligned[..unaligned.len() - rest.len()] {
        "" => None,
        digits => Some(
            digits
                .parse()
                .ok()
                .filter(|&w| w <= WIDEST)
                .ok_or_else(|| bad_width(digits))?,
        ),
    };
    Ok((text.starts_with('.'), width, rest))
}

fn bad_width(text: &str) -> ParseError {
    ParseError::about(
        text,
        "has no valid width",
        format!("give a number up to {WIDEST}"),
    )
}

fn by_letter<R>(fields: &[Field<R>], letter: char) -> Result<&Field<R>, ParseError> {
    fields
        .iter()
        .find(|field| field.letter == Some(letter))
        .ok_or_else(|| {
            let letters: String = fields.iter().filter_map(|field| field.letter).collect();
            ParseError::about(
                &format!("%{letter}"),
                "is not a field",
                format!("use one of {letters}"),
            )
        })
}

/// The field with this name in any letter case, or else the first whose name starts so.
fn by_name<'f, R>(fields: &'f [Field<R>], name: &str) -> Result<&'f Field<R>, ParseError> {
    let names = || {
        fields
            .iter()
            .flat_map(|field| field.names.split(' ').map(move |n| (n, field)))
    };
    let starts_so = |known: &str| {
        !name.is_empty()
            && known
                .get(..name.len())
                .is_some_and(|s| s.eq_ignore_ascii_case(name))
    };
    let exact = names().find(|(known, _)| known.eq_ignore_ascii_case(name));
    let found = exact.or_else(|| names().find(|(known, _)| starts_so(known)));
    found.map(|(_, field)| field).ok_or_else(|| {
        let remedy = match suggest::nearest(name, names().map(|(known, _)| known)) {
            Some(meant) => format!("did you mean {meant}?"),
            None => "docs/slurm-options.md lists the fields".into(),
        };
        ParseError::new(
            format!("Invalid field requested: {}", site::text::quoted(name)),
            remedy,
        )
    })
}

/// Sorts by fields such as `P,-p`: letters or names, each descending after a `-`.
pub fn sort<R>(rows: &mut Vec<R>, order: &str, fields: &[Field<R>]) -> Result<(), ParseError> {
    let mut keys = Vec::new();
    for item in order.split(',').filter(|item| !item.is_empty()) {
        let name = item.trim_start_matches(['+', '-', '#']);
        let field = match name.chars().collect::<Vec<_>>()[..] {
            [letter] => by_letter(fields, letter)?,
            _ => by_name(fields, name)?,
        };
        keys.push((field, item.starts_with('-')));
    }
    // Each cell is made once, not once for every comparison.
    let cells = rows
        .iter()
        .flat_map(|row| keys.iter().map(move |(field, _)| (field.cell)(row)));
    let cells: Vec<_> = cells.collect();
    let compare = |a: usize, b: usize| {
        let by_key = keys.iter().enumerate().map(|(key, &(_, descending))| {
            let order = cells[a * keys.len() + key].partial_cmp(&cells[b * keys.len() + key]);
            let order = order.unwrap_or(Ordering::Equal);
            if descending { order.reverse() } else { order }
        });
        by_key
            .into_iter()
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    };
    let mut places: Vec<_> = (0..rows.len()).collect();
    places.sort_by(|&a, &b| compare(a, b));
    let mut unsorted: Vec<_> = rows.drain(..).map(Some).collect();
    rows.extend(
        places
            .into_iter()
            .filter_map(|place| unsorted[place].take()),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    type Row = (u32, &'static str);

    const FIELDS: &[Field<Row>] = &[
        Field::listed('i', "JobID", "JOBID", |row| row.0.into()),
        Field::listed('j', "Name", "NAME", |row| row.1.into()),
    ];

    fn printed(layout: Result<Layout<Row>, ParseError>) -> String {
        let style = Style::from_environment();
        let mut out = Vec::new();
        layout
            .unwrap()
            .print(&[(12345, "long\nname")], true, &style, &mut out)
            .unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn text_is_cut_and_escaped_but_numbers_are_not() {
        assert_eq!(
            printed(Layout::letters("<%.3i|%7j>%%", FIELDS)),
            "<JOB|NAME   >%\n<12345|long\\nn>%\n"
        );
        assert_eq!(
            printed(Layout::names("jobid:.6;,name:", FIELDS)),
            " JOBID;NAME\n 12345;long\\nname\n"
        );
    }

    #[test]
    fn tables_are_ruled_or_delimited() {
        let table = |frame| printed(Layout::table("job%6,Name%-5", FIELDS, frame));
        assert_eq!(
            table(Frame::Ruled),
            " JOBID NAME  \n------ ----- \n 12345 long+ \n"
        );
        let frame = Frame::Delimited {
            delimiter: "|".into(),
            trailing: true,
        };
        assert_eq!(table(frame), "JOBID|NAME|\n12345|long\\nname|\n");
    }

    #[test]
    fn unknown_fields_and_huge_widths_are_refused() {
        for format in ["%z", "%", "%99999999999999999999i"] {
            assert!(Layout::letters(format, FIELDS).is_err(), "{format}");
        }
        assert!(Layout::table("Name%-2147483648", FIELDS, Frame::Ruled).is_err());
    }

    #[test]
    fn rows_sort_by_several_fields() {
        let mut rows = vec![(9, "b"), (10, "a"), (100, "b")];
        sort(&mut rows, "j,-i", FIELDS).unwrap();
        assert_eq!(rows, [(10, "a"), (100, "b"), (9, "b")]);
    }
}
