//! The values in `sacct`'s cells. Each reader takes Slurm's own spelling without allocating, and
//! only then tries what spreadsheets make of it.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use protocol::{Exit, State};
use site::{Bytes, ParseError, Seconds, Time, limits};

use super::JobNumber;
use super::row::dump_again;

/// Whether a cell is empty, or has what a spreadsheet or a data frame writes for nothing.
#[inline]
pub fn is_blank(cell: &str) -> bool {
    cell.len() <= 4
        && matches!(
            cell,
            "" | "-"
                | "NA"
                | "N/A"
                | "n/a"
                | "#N/A"
                | "NaN"
                | "nan"
                | "NaT"
                | "null"
                | "NULL"
                | "None"
        )
}

pub fn truncated(cell: &str) -> ParseError {
    ParseError::about(cell, "was cut to fit its column", dump_again())
}

#[cold]
fn not(cell: &str, what: &str) -> ParseError {
    if cell.ends_with('+') {
        truncated(cell)
    } else {
        ParseError::about(
            cell,
            format_args!("is not {what}"),
            "correct it, or make the dump again",
        )
    }
}

#[inline]
fn digits(text: &[u8]) -> Option<u64> {
    if !(1..20).contains(&text.len()) {
        return None;
    }
    text.iter().try_fold(0, |sum, byte| {
        byte.is_ascii_digit()
            .then(|| sum * 10 + u64::from(byte - b'0'))
    })
}

/// The number that `text` starts with, and the rest.
#[inline(always)]
fn leading<T: TryFrom<u64>>(text: &str) -> Option<(T, &str)> {
    let (mut number, mut length) = (0u64, 0);
    for byte in text.bytes().take_while(u8::is_ascii_digit) {
        number = number.wrapping_mul(10).wrapping_add((byte - b'0').into());
        length += 1;
    }
    let number = (1..20).contains(&length).then_some(number)?;
    Some((number.try_into().ok()?, &text[length..]))
}

/// A whole number. No count has a fraction, so `1,024` and `1.024` can only be grouped thousands.
#[inline]
pub fn count<T: TryFrom<u64>>(cell: &str) -> Result<T, ParseError> {
    let plain = digits(cell.as_bytes()).and_then(|number| number.try_into().ok());
    plain.map_or_else(|| dressed_count(cell), Ok)
}

#[cold]
fn dressed_count<T: TryFrom<u64>>(cell: &str) -> Result<T, ParseError> {
    let loosely = || {
        let (mut number, mut rest) = leading::<u64>(cell)?;
        // Without --noconvert, sacct writes 2048 as 2K, and rounds others past recovery.
        if rest == "K" {
            return number.checked_mul(1024);
        }
        while let Some(group) =
            rest.strip_prefix([',', '.', ' ', '\'', '\u{a0}', '\u{202f}', '\u{2019}'])
        {
            let (value, after) = leading::<u64>(group)?;
            match group.len() - after.len() {
                3 => number = number.checked_mul(1000)?.checked_add(value)?,
                _ if value == 0 && after.is_empty() => {}
                _ => return None,
            }
            rest = after;
        }
        rest.is_empty().then_some(number)
    };
    let number = loosely().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| {
        if cell.ends_with('K') {
            ParseError::about(cell, "was rounded by sacct", dump_again())
        } else {
            not(cell, "a whole number")
        }
    })
}

/// The job, and the name of the step if there is one.
pub fn job_id(cell: &str) -> Result<(JobNumber, Option<&str>), ParseError> {
    let read = || {
        let (id, rest) = leading(cell)?;
        let (number, rest) = match rest.as_bytes() {
            [b'_', b'[', ..] => (JobNumber::Tasks { parent: id }, ""),
            [b'_', b'0'..=b'9', ..] => leading(&rest[1..])
                .map(|(task, rest)| (JobNumber::Task { parent: id, task }, rest))?,
            [b'+', b'0'..=b'9', ..] => leading(&rest[1..])
                .map(|(offset, rest)| (JobNumber::Part { leader: id, offset }, rest))?,
            _ => (JobNumber::Plain(id), rest),
        };
        match rest {
            "" | "+" | "_+" => Some((number, None)),
            // A spreadsheet's 1.23E+07, which has lost digits.
            _ if rest.contains("E+") => None,
            _ => Some((number, Some(rest.strip_prefix(['.', ','])?))),
        }
    };
    read().ok_or_else(|| not(cell, "a job id"))
}

/// `[D-]HH:MM:SS`. Two parts are refused: a spreadsheet may have dropped the seconds.
#[inline]
pub fn duration(cell: &str) -> Result<Seconds, ParseError> {
    clock(cell.as_bytes()).map_or_else(
        || any_duration(cell),
        |[hours, minutes, seconds]| {
            Ok(Seconds(
                (u64::from(hours) * 60 + u64::from(minutes)) * 60 + u64::from(seconds),
            ))
        },
    )
}

/// `HH:MM:SS`.
#[inline(always)]
fn clock(text: &[u8]) -> Option<[u8; 3]> {
    let &[a, b, b':', c, d, b':', e, f] = text else {
        return None;
    };
    let [a, b, c, d, e, f] = [a, b, c, d, e, f].map(|byte| byte.wrapping_sub(b'0'));
    (a.max(b).max(d).max(f) < 10 && c.max(e) < 6).then(|| [a * 10 + b, c * 10 + d, e * 10 + f])
}

fn any_duration(cell: &str) -> Result<Seconds, ParseError> {
    let read = || {
        let (first, rest) = leading::<u32>(cell)?;
        let (days, first, rest) = match rest
            .strip_prefix('-')
            .or_else(|| rest.strip_prefix(" days "))
        {
            Some(clock) => leading::<u32>(clock).map(|(hours, rest)| (first, hours, rest))?,
            None => (0, first, rest),
        };
        let (second, rest) = leading::<u8>(rest.strip_prefix(':')?)?;
        let (third, rest) = leading::<u8>(rest.strip_prefix(':')?)?;
        let hours = match rest.trim_start() {
            "" => first,
            "AM" | "am" => first % 12,
            "PM" | "pm" => first % 12 + 12,
            _ => return None,
        };
        let seconds = ((u64::from(days) * 24 + u64::from(hours)) * 60 + u64::from(second)) * 60
            + u64::from(third);
        (second < 60 && third < 60).then_some(Seconds(seconds))
    };
    read().ok_or_else(|| not(cell, "a time such as 01:30:00 or 2-12:00:00"))
}

pub fn minutes(cell: &str) -> Result<Seconds, ParseError> {
    count::<u32>(cell).map(|minutes| Seconds(u64::from(minutes) * 60))
}

/// A time limit, or `None` if the job has none of its own.
#[inline]
pub fn limit(
    cell: &str,
    read: fn(&str) -> Result<Seconds, ParseError>,
) -> Result<Option<Seconds>, ParseError> {
    let begins = |word: &&str| {
        cell.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    if !cell.starts_with(|c: char| c.is_ascii_digit())
        && ["UNLIMITED", "Partition", "INVALID", "INFINITE"]
            .iter()
            .any(begins)
    {
        return Ok(None);
    }
    Ok(Some(read(cell)?).filter(|&limit| limit > Seconds::ZERO && limit <= limits::DURATION))
}

/// Slurm's states, the likeliest first, with their codes and what each means for a charge.
const STATES: [(&str, &str, State); 25] = [
    ("COMPLETED", "CD", State::Completed),
    ("FAILED", "F", State::Failed),
    ("CANCELLED", "CA", State::Cancelled),
    ("TIMEOUT", "TO", State::Timeout),
    ("RUNNING", "R", State::Running),
    ("PENDING", "PD", State::Pending),
    ("OUT_OF_MEMORY", "OOM", State::OutOfMemory),
    ("PREEMPTED", "PR", State::Preempted),
    ("REQUEUED", "RQ", State::Requeued),
    ("NODE_FAIL", "NF", State::NodeFail),
    ("BOOT_FAIL", "BF", State::NodeFail),
    ("COMPLETING", "CG", State::Completing),
    ("STAGE_OUT", "SO", State::Completing),
    ("SUSPENDED", "S", State::Running),
    ("CONFIGURING", "CF", State::Running),
    ("SIGNALING", "SI", State::Running),
    ("STOPPED", "ST", State::Running),
    ("DEADLINE", "DL", State::Timeout),
    // The record of a job before it changed size. Another follows for the rest.
    ("RESIZING", "RS", State::Completed),
    ("REVOKED", "RV", State::Cancelled),
    ("REQUEUE_HOLD", "RH", State::Requeued),
    ("REQUEUE_FED", "RF", State::Requeued),
    ("SPECIAL_EXIT", "SE", State::Requeued),
    ("RESV_DEL_HOLD", "RD", State::Pending),
    ("LAUNCH_FAILED", "LF", State::Failed),
];

pub fn state(cell: &str) -> Result<State, ParseError> {
    if cell == "COMPLETED" {
        return Ok(State::Completed);
    }
    // As in "CANCELLED by 1001" and "OUT_OF_ME+".
    let word = &cell[..cell
        .bytes()
        .take_while(|&byte| byte != b' ' && byte != b'+')
        .count()];
    let is_cut = cell.ends_with('+') && word.len() > 3;
    let named = |&&(name, code, _): &&(&str, &str, State)| {
        word.eq_ignore_ascii_case(name)
            || word.eq_ignore_ascii_case(code)
            || (is_cut && name.starts_with(word))
    };
    STATES
        .iter()
        .find(named)
        .map(|&(.., state)| state)
        .ok_or_else(|| not(cell, "a job state"))
}

/// Only for show, so a cell that a spreadsheet took for a time of day does no harm.
pub fn exit(cell: &str) -> Exit {
    let (code, signal) = cell.split_once(':').unwrap_or_default();
    Exit {
        code: code.parse().unwrap_or(0),
        signal: signal.parse().unwrap_or(0),
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tres {
    pub cores: Option<u32>,
    pub nodes: Option<u32>,
    pub gpus: Option<u32>,
    pub memory: Option<Bytes>,
    pub billing: Option<u64>,
    /// It was not cut, so what it leaves out is zero.
    pub is_whole: bool,
}

impl Tres {
    /// Takes the first item if it is one that every run has, in whole numbers. Returns the rest.
    #[inline]
    fn take_usual<'a>(&mut self, list: &'a str) -> Option<&'a str> {
        #[inline(always)]
        fn item<'a, T: TryFrom<u64>>(
            list: &'a str,
            name: &str,
            unit: &str,
        ) -> Option<(T, &'a str)> {
            let (number, rest) = leading(list.strip_prefix(name)?)?;
            match rest.strip_prefix(unit)? {
                "" => Some((number, "")),
                rest => Some((number, rest.strip_prefix(',')?)),
            }
        }
        let rest;
        match list.as_bytes().first()? {
            b'b' => {
                (self.billing, rest) =
                    item(list, "billing=", "").map(|(n, rest)| (Some(n), rest))?
            }
            b'c' => (self.cores, rest) = item(list, "cpu=", "").map(|(n, rest)| (Some(n), rest))?,
            b'n' => {
                (self.nodes, rest) = item(list, "node=", "").map(|(n, rest)| (Some(n), rest))?
            }
            _ => {
                let mib: u32;
                (mib, rest) = item(list, "mem=", "M")?;
                self.memory = Some(Bytes(u64::from(mib) << 20));
            }
        }
        Some(rest)
    }
}

/// `billing=260,cpu=80,gres/gpu:v100=4,gres/gpu=4,mem=768G,node=2`.
pub fn tres(cell: &str) -> Result<Tres, ParseError> {
    let mut tres = Tres {
        is_whole: !cell.ends_with('+'),
        ..Tres::default()
    };
    let mut rest = if tres.is_whole {
        cell
    } else {
        cell.rsplit_once(',').map_or("", |(whole, _)| whole)
    };
    let mut typed_gpus = None;
    let before = |text: &str, stop: u8| text.bytes().position(|byte| byte == stop);
    while !rest.is_empty() {
        if let Some(after) = tres.take_usual(rest) {
            rest = after;
            continue;
        }
        let item = &rest[..before(rest, b',').unwrap_or(rest.len())];
        rest = rest.get(item.len() + 1..).unwrap_or_default();
        let equals =
            before(item, b'=').ok_or_else(|| not(cell, "a list such as cpu=4,mem=8G,node=1"))?;
        let amount = &item[equals + 1..];
        let mut read = |name: &str| {
            match name {
                "cpu" => tres.cores = Some(count(amount)?),
                "node" => tres.nodes = Some(count(amount)?),
                "mem" => tres.memory = Some(memory(amount)?),
                "billing" => tres.billing = count(amount).ok(),
                "gres/gpu" => tres.gpus = Some(count(amount)?),
                _ if name.starts_with("gres/gpu:") => {
                    typed_gpus = Some(count::<u32>(amount)?.saturating_add(typed_gpus.unwrap_or(0)))
                }
                _ => return Ok(false),
            }
            Ok::<_, ParseError>(true)
        };
        if !read(&item[..equals])? {
            read(&item[..equals].trim().to_ascii_lowercase())?;
        }
    }
    tres.gpus = tres.gpus.or(typed_gpus.filter(|_| tres.is_whole));
    Ok(tres)
}

fn memory(amount: &str) -> Result<Bytes, ParseError> {
    let shift = |unit| {
        ["K", "M", "G", "T", "P"]
            .iter()
            .position(|&known| known == unit)
            .map(|index| 10 * (index + 1))
    };
    let exact = leading::<u64>(amount).and_then(|(number, unit)| {
        number.checked_mul(1 << shift(if unit.is_empty() { "M" } else { unit })?)
    });
    exact.map_or_else(
        || {
            amount
                .parse()
                .map_err(|_| not(amount, "an amount of memory"))
        },
        |bytes| Ok(Bytes(bytes)),
    )
}

/// Which comes first in `01/07/2019`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// How to read a dump's times, which carry no offset.
#[derive(Clone, Debug)]
pub struct Calendar {
    pub zone: TimeZone,
    pub order: Option<DateOrder>,
}

impl Calendar {
    pub fn new(zone: TimeZone) -> Self {
        Self { zone, order: None }
    }

    /// The hour that repeats in autumn is read as its first turn. No charge depends on which.
    pub(super) fn time(&self, cell: &str) -> Result<Option<Time>, ParseError> {
        let local = match slurms_time(cell.as_bytes()) {
            Some(local) => local,
            None if cell.eq_ignore_ascii_case("unknown")
                || cell.eq_ignore_ascii_case("none")
                || cell == "0" =>
            {
                return Ok(None);
            }
            None => match digits(cell.as_bytes()).filter(|_| (9..=10).contains(&cell.len())) {
                Some(seconds) => return Ok(Some(Time(seconds as i64))),
                None => match cell.parse::<jiff::Timestamp>() {
                    Ok(moment) => return Ok(Some(Time(moment.as_second()))),
                    Err(_) => self.retyped(cell)?,
                },
            },
        };
        let moment = self
            .zone
            .to_timestamp(local)
            .map_err(|_| not(cell, "a time"))?;
        Ok(Some(Time(moment.as_second())))
    }

    #[cold]
    fn retyped(&self, cell: &str) -> Result<DateTime, ParseError> {
        if let Some(local) = serial_date(cell) {
            return Ok(local);
        }
        let (date, clock) = cell.split_once([' ', 'T']).unwrap_or((cell, ""));
        let parts: Vec<_> = date.trim_end_matches(',').split(['/', '-', '.']).collect();
        let is_number = |part: &str| part.len() <= 2 && digits(part.as_bytes()).is_some();
        let year_first = match (self.order, &parts[..]) {
            (Some(order), &[a, b, year]) if is_number(a) && is_number(b) => {
                let (day, month) = if order == DateOrder::DayFirst {
                    (a, b)
                } else {
                    (b, a)
                };
                let century = if year.len() == 2 { "20" } else { "" };
                format!("{century}{year}-{month}-{day} {clock}")
            }
            _ => cell.to_owned(),
        };
        let time = Time::parse(&year_first, &TimeZone::UTC).map_err(|error| match parts[..] {
            [a, b, _] if self.order.is_none() && is_number(a) && is_number(b) => ParseError::about(
                cell,
                "could have the day or the month first",
                "say which with --dates day-first or --dates month-first",
            ),
            _ if cell.ends_with('+') => truncated(cell),
            _ => ParseError::about(cell, "is not a date and time", error.remedy),
        })?;
        time.civil(&TimeZone::UTC)
            .ok_or_else(|| not(cell, "a time"))
    }
}

/// A spreadsheet's own form of a date: the days since 1899, such as `43647.25`.
fn serial_date(cell: &str) -> Option<DateTime> {
    const UNIX_EPOCH: f64 = 25_569.0;
    let days = cell
        .replace(',', ".")
        .parse::<f64>()
        .ok()
        .filter(|days| (UNIX_EPOCH..100_000.0).contains(days))?;
    Time(((days - UNIX_EPOCH) * 86_400.0).round() as i64).civil(&TimeZone::UTC)
}

/// `2019-07-01T08:00:00`.
#[inline]
fn slurms_time(text: &[u8]) -> Option<DateTime> {
    let ([_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' '], time) = text.split_first_chunk()?
    else {
        return None;
    };
    let [hour, minute, second] = clock(time)?.map(u8::cast_signed);
    let two = |at: usize| digits(&text[at..at + 2]).map(|number| number as i8);
    let year = digits(&text[..4])? as i16;
    DateTime::new(year, two(5)?, two(8)?, hour, minute, second, 0).ok()
}
