//! What a header says about the rows below it: how they split, and which cell is which.

use std::ops::Range;

use site::ParseError;

use super::column::{self, Column};
use super::row::{Cells, Row};
use super::{Calendar, cut_short};

pub struct Layout {
    header: String,
    splitting: Splitting,
    width: usize,
    /// The position of each [`Column`].
    positions: [Option<usize>; Column::COUNT],
    /// The same, without the gaps.
    present: Vec<(Column, usize)>,
    free_text: Vec<usize>,
    /// With commas as delimiters, the columns whose own commas may not have been quoted.
    lists: Vec<usize>,
    /// A column that the header has twice, so that either could be meant. NNodes and AllocNodes
    /// are not counted, as they rightly differ for a job that waits.
    doubled: Vec<(Column, usize)>,
}

enum Splitting {
    /// As `sacct -P` writes, or a spreadsheet, which also quotes.
    At(String),
    /// As plain `sacct` writes. The line of dashes below the header gives the widths.
    Fixed(Vec<Range<usize>>),
}

impl Layout {
    pub fn from_header(header: &str) -> Option<Self> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '"';
        let after_first = header.trim_start().trim_start_matches(is_word);
        let between = &after_first[..after_first.find(is_word).unwrap_or(0)];
        let delimiters = [between, "|", "\t", ";", ","]
            .into_iter()
            .filter(|d| !d.trim_matches(' ').is_empty());
        let splittings = delimiters.map(|delimiter| Splitting::At(delimiter.to_owned()));
        let layouts = splittings
            .chain([Splitting::Fixed(words(header))])
            .map(|splitting| Self::new(header, splitting));
        let known = |layout: &Self| layout.positions.iter().flatten().count();
        // The first of equals: `^|^` before `|`, and `|` before the spaces around it.
        let best = layouts.reduce(|best, next| {
            let is_tidier = known(&next) == known(&best) && matches!((&best.splitting, &next.splitting), (Splitting::At(a), Splitting::At(b)) if a.trim() == b);
            if known(&next) > known(&best) || is_tidier { next } else { best }
        })?;
        (known(&best) > 1 && best.job_position().is_some()).then_some(best)
    }

    fn new(header: &str, splitting: Splitting) -> Self {
        let mut layout = Self {
            header: header.to_owned(),
            splitting,
            width: 0,
            positions: [None; Column::COUNT],
            present: Vec::new(),
            free_text: Vec::new(),
            lists: Vec::new(),
            doubled: Vec::new(),
        };
        let mut cells = Vec::new();
        layout.split(header, &mut cells);
        layout.width = cells.len();
        for (position, heading) in cells.into_iter().map(|cell| &header[cell]).enumerate() {
            if let Some(column) = Column::headed(heading) {
                let first = *layout.positions[column as usize].get_or_insert(position);
                if first == position {
                    layout.present.push((column, position));
                } else if !matches!(column, Column::AllocCpus | Column::AllocNodes) {
                    layout.doubled.push((column, position));
                }
            }
            if column::is_free_text(heading) {
                layout.free_text.push(position);
            } else if column::is_list(heading) && layout.delimiter() == Some(",") {
                layout.lists.push(position);
            }
        }
        layout
    }

    /// Takes the widths from `rule`, if it is the line of dashes under a header of fixed width.
    pub fn take_widths_from(&mut self, rule: &str) {
        if self.delimiter().is_none() && rule.contains('-') {
            *self = Self::new(&self.header, Splitting::Fixed(words(rule)));
        }
    }

    fn delimiter(&self) -> Option<&str> {
        match &self.splitting {
            Splitting::At(delimiter) => Some(delimiter),
            Splitting::Fixed(_) => None,
        }
    }

    /// Whether the delimiter is one that no spreadsheet writes.
    pub fn is_slurms_own(&self) -> bool {
        !matches!(self.delimiter(), None | Some("," | ";" | "\t"))
    }

    pub fn ends_in_free_text(&self) -> bool {
        self.free_text.last() == Some(&(self.width - 1))
    }

    fn job_position(&self) -> Option<usize> {
        self.positions[Column::JobId as usize].or(self.positions[Column::JobIdRaw as usize])
    }

    pub fn split(&self, text: &str, cells: &mut Vec<Range<usize>>) {
        cells.clear();
        let delimiter = match &self.splitting {
            Splitting::At(delimiter) => delimiter,
            Splitting::Fixed(widths) => {
                let within = |at| text.floor_char_boundary(at);
                return cells.extend(
                    widths
                        .iter()
                        .map(|cell| within(cell.start)..within(cell.end)),
                );
            }
        };
        let may_quote = delimiter.len() == 1 && delimiter != "\x1f";
        if may_quote
            && text.contains('"')
            && split_quoted(text, delimiter, cells)
            && cells.len() >= self.width
        {
            return;
        }
        cells.clear();
        let mut start = 0;
        let mut cut = |at| {
            cells.push(start..at);
            start = at + delimiter.len();
        };
        match *delimiter.as_bytes() {
            [byte] => each_position(byte, text.as_bytes(), cut),
            _ => text
                .match_indices(delimiter.as_str())
                .for_each(|(at, _)| cut(at)),
        }
        cells.push(start..text.len());
        if cells.len() > self.width {
            self.join_lists(text, cells);
        }
    }

    /// Puts `cpu=4,node=1` and `n[1,3]` together again, after `--delimiter=,` took them apart.
    fn join_lists(&self, text: &str, cells: &mut Vec<Range<usize>>) {
        for &list in &self.lists {
            while cells.len() > self.width {
                let (so_far, next) = (&text[cells[list].clone()], &text[cells[list + 1].clone()]);
                let starts_another = |key: &str| {
                    so_far
                        .split(',')
                        .any(|item| item.split('=').next() == Some(key))
                };
                let continues = so_far.contains('=')
                    && next
                        .split_once('=')
                        .is_some_and(|(key, _)| !starts_another(key));
                if !continues && so_far.matches('[').count() <= so_far.matches(']').count() {
                    break;
                }
                cells[list].end = cells.remove(list + 1).end;
            }
        }
    }

    /// Whether a line has a job id where it should, or is too misshapen to tell.
    pub fn may_be_row(&self, text: &str, cells: &[Range<usize>]) -> bool {
        let is_id = |cell: &Range<usize>| {
            unwrapped(&text[cell.clone()]).starts_with(|c: char| c.is_ascii_digit())
        };
        let is_rule = || !text.contains(char::is_alphanumeric);
        match self.job_position() {
            Some(0) => is_id(&cells[0]),
            Some(position) if cells.len() == self.width => is_id(&cells[position]),
            _ => cells.len() > 1 && !is_rule() && Self::from_header(text).is_none(),
        }
    }

    /// Whether a line that has no job id is otherwise filled in like a run.
    pub fn names_partition(&self, text: &str, cells: &[Range<usize>]) -> bool {
        let cell =
            self.positions[Column::Partition as usize].and_then(|position| cells.get(position));
        self.delimiter().is_some()
            && cell.is_some_and(|cell| !unwrapped(&text[cell.clone()]).is_empty())
    }

    /// Whether a line stops in the middle of a name, which then goes on in the next.
    pub fn breaks_in_free_text(&self, text: &str, cells: &[Range<usize>]) -> bool {
        let last = cells.len() - 1;
        let is_open = || {
            !self.is_slurms_own()
                && self.delimiter().is_some()
                && text[cells[last].clone()].starts_with('"')
                && text.matches('"').count() % 2 == 1
        };
        (cells.len() < self.width && self.free_text.contains(&last)) || is_open()
    }

    pub fn row<'a>(
        &self,
        text: &'a str,
        cells: &[Range<usize>],
        calendar: &Calendar,
        line: u64,
    ) -> Result<Row<'a>, ParseError> {
        let Some(extra) = cells.len().checked_sub(self.width) else {
            return Err(cut_short());
        };
        if extra == 0 && self.doubled.is_empty() {
            let mut found = Cells::default();
            for &(column, position) in &self.present {
                found.set(column, unwrapped(&text[cells[position].clone()]));
            }
            return Row::read(&found, self.delimiter().is_none(), calendar, line);
        }
        // Slurm does not escape the delimiter, so the cells too many belong to some free text.
        let read = |wide: usize| {
            let cell = |position: usize| {
                let first = position + if position > wide { extra } else { 0 };
                let last = position + if position >= wide { extra } else { 0 };
                unwrapped(&text[cells[first].start..cells[last].end])
            };
            let mut found = Cells::default();
            for &(column, position) in &self.present {
                found.set(column, cell(position));
            }
            match self
                .doubled
                .iter()
                .find(|&&(column, position)| found.get(column) != Some(cell(position)))
            {
                Some((column, _)) => Err(ParseError::new(
                    format!("two columns called {} disagree", column.name()),
                    "remove or rename one",
                )),
                None => Row::read(&found, self.delimiter().is_none(), calendar, line),
            }
        };
        if extra == 0 {
            return read(self.width);
        }
        let is_padding = cells[self.width..]
            .iter()
            .all(|cell| text[cell.clone()].trim().is_empty());
        let places = self
            .free_text
            .iter()
            .copied()
            .chain(is_padding.then_some(self.width));
        let mut readings = places.filter_map(|wide| read(wide).ok());
        let remedy = "make the dump without names and comments, or with another --delimiter";
        let row = readings.next().ok_or_else(|| {
            ParseError::new(
                format!(
                    "the row has {} cells, and the header {}",
                    cells.len(),
                    self.width
                ),
                remedy,
            )
        })?;
        if readings.any(|other| {
            (other.account, other.user, other.partition) != (row.account, row.user, row.partition)
        }) {
            return Err(ParseError::new(
                "the delimiter is in a name or a comment, and the row can be read in two ways",
                remedy,
            ));
        }
        Ok(row)
    }
}

/// Finds a byte eight places at a time. Cells are too short for `memchr` to repay its setting up.
#[inline]
fn each_position(byte: u8, text: &[u8], mut found: impl FnMut(usize)) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, tail) = text.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let unlike = u64::from_le_bytes(word) ^ u64::from_ne_bytes([byte; 8]);
        // The high bit of each byte that is zero.
        let mut hits = !(((unlike & LOW_BITS) + LOW_BITS) | unlike | LOW_BITS);
        while hits != 0 {
            found(index * 8 + hits.trailing_zeros() as usize / 8);
            hits &= hits - 1;
        }
    }
    (text.len() - tail.len()..text.len())
        .filter(|&at| text[at] == byte)
        .for_each(found);
}

/// A cell without the spaces and quotes around it, or the marks that keep it text in a spreadsheet.
#[inline(always)]
fn unwrapped(cell: &str) -> &str {
    match cell.as_bytes() {
        [] | [b'0'..=b'9'] | [b'0'..=b'9' | b'A'..=b'z', .., b'0'..=b'z'] => cell,
        _ => unquoted(cell),
    }
}

fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    let quoted = cell
        .trim_start_matches('=')
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    quoted.unwrap_or(cell).trim_start_matches('\'').trim()
}

/// Splits as CSV does, keeping the quotes. False if a quoted cell is not closed properly.
fn split_quoted(text: &str, delimiter: &str, cells: &mut Vec<Range<usize>>) -> bool {
    let mut start = 0;
    for (at, _) in text.match_indices(delimiter).chain([(text.len(), "")]) {
        let cell = text[start..at].trim();
        if !cell.starts_with('"')
            || (cell.ends_with('"') && cell.matches('"').count().is_multiple_of(2))
        {
            cells.push(start..at);
            start = at + delimiter.len();
        }
    }
    start > text.len()
}

/// Where the runs of characters other than spaces lie.
fn words(line: &str) -> Vec<Range<usize>> {
    let mut start = 0;
    let place = |word: &str| {
        let range = start..start + word.len();
        start = range.end + 1;
        range
    };
    line.split(' ')
        .map(place)
        .filter(|word| !word.is_empty())
        .collect()
}
