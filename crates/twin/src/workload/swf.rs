//! The Standard Workload Format: a header of `;` lines, and eighteen numbers for each job.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use sched::Owner;
use site::text::quoted;
use site::{Seconds, Time, limits};

use super::{Job, MOST_FAULTS, Oddity, Workload, note};

/// The format has no field for GPUs, so a log with this note has them in the executable's.
const GPU_NOTE: &str = "field 14 is the number of GPUs";
/// Up to the job's status. A log may leave out the later ones.
const FEWEST_FIELDS: usize = 11;
/// About three centuries, in seconds.
const LARGEST: i64 = 10_000_000_000;
const CANCELLED: i64 = 5;

#[derive(Default)]
struct Log {
    start: i64,
    nodes: Option<u32>,
    has_gpus: bool,
    /// By their numbers.
    partitions: BTreeMap<i64, u32>,
    owners: FxHashMap<(i64, i64), u32>,
}

fn number(word: &str) -> Option<i64> {
    let decimal = || {
        word.replace(',', ".")
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .map(|number| number.round() as i64)
    };
    word.parse()
        .ok()
        .or_else(decimal)
        .filter(|number| (-LARGEST..LARGEST).contains(number))
}

impl Log {
    fn heading(&mut self, line: &str, workload: &mut Workload) {
        let Some((key, value)) = line.split_once(':') else {
            return;
        };
        let mut words = value.split_whitespace();
        let first = words.next().unwrap_or_default();
        let size = || first.parse().ok().filter(|&size| size > 0);
        match key.trim().to_lowercase().as_str() {
            "maxprocs" => workload.processors = size(),
            "conversion" => workload.is_ours = first == "hpcsite",
            "maxnodes" => self.nodes = size(),
            "unixstarttime" => self.start = number(first).unwrap_or(0),
            "timezonestring" => workload.zone = TimeZone::get(first).ok(),
            "note" => self.has_gpus |= value.trim() == GPU_NOTE,
            "partition" => self
                .partitions
                .extend(number(first).zip(words.next().map(|name| workload.partition(name)))),
            _ => {}
        }
    }

    fn job(&mut self, fields: [i64; 18], workload: &mut Workload) {
        let [
            _,
            submit,
            wait,
            run,
            given,
            _,
            _,
            asked,
            limit,
            memory,
            status,
            user,
            group,
            executable,
            _,
            partition,
            ..,
        ] = fields;
        let count = |number: i64| u32::try_from(number.max(0)).unwrap_or(u32::MAX);
        let time = |seconds: i64| Seconds(seconds.max(0).unsigned_abs()).min(limits::DURATION);
        let cores = count(if given > 0 { given } else { asked });
        let left_out = match status {
            // These are the pieces of a job that has a line of its own as well.
            2..=4 => Some(Oddity::Interrupted),
            CANCELLED if run <= 0 => Some(Oddity::NeverRan),
            _ => (submit < 0 || run < 0 || cores == 0).then_some(Oddity::MissingValue),
        };
        if let Some(oddity) = left_out {
            return note(&mut workload.counts, oddity);
        }
        if status == CANCELLED {
            note(&mut workload.counts, Oddity::CancelledWhileRunning);
        }
        let owner = *self
            .owners
            .entry((user, group))
            .or_insert_with(|| workload.owner(numbered(user, group)));
        workload.add(Job {
            submitted: Time(self.start + submit),
            runs_for: time(run),
            limit: time(limit),
            waited: (wait >= 0).then(|| time(wait)),
            cores,
            nodes: 0,
            gpus: if self.has_gpus { count(executable) } else { 0 },
            memory_per_core: count(memory).div_ceil(1024),
            owner,
            partition: self.partitions.get(&partition).copied(),
        });
    }
}

/// A log has numbers for names.
pub(crate) fn numbered(user: i64, group: i64) -> Owner {
    let plain = "letters and digits make a name";
    Owner {
        user: format!("user{}", user.max(0)).parse().expect(plain),
        project: format!("group{}", group.max(0)).parse().expect(plain),
    }
}

/// The usual line, of nothing but small whole numbers and spaces, which is read much sooner so.
fn plain_fields(line: &[u8]) -> Option<[i64; 18]> {
    let (mut fields, mut words) = ([0; 18], line.split(|&byte| byte == b' '));
    for field in &mut fields {
        let word = words.find(|word| !word.is_empty())?;
        let (sign, digits) = word
            .strip_prefix(b"-")
            .map_or((1, word), |digits| (-1, digits));
        if !(1..10).contains(&digits.len()) || !digits.iter().all(u8::is_ascii_digit) {
            return None;
        }
        *field = sign
            * digits
                .iter()
                .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    }
    words.all(<[u8]>::is_empty).then_some(fields)
}

fn fields(line: &str) -> Result<[i64; 18], String> {
    let (mut fields, mut count) = ([-1; 18], 0);
    let separator =
        |c: char| c.is_whitespace() || c == ';' || c == ',' && !line.contains([' ', '\t']);
    for (field, word) in fields
        .iter_mut()
        .zip(line.split(separator).filter(|word| !word.is_empty()))
    {
        count += 1;
        *field = number(word).ok_or_else(|| format!("field {count}, {}, is not a number that a log could have; write -1 for what is not known", quoted(word)))?;
    }
    match count {
        FEWEST_FIELDS.. => Ok(fields),
        _ => Err(format!(
            "it has {count} of the 18 fields of a job; mend it, or begin it with ;"
        )),
    }
}

pub fn read(
    mut text: impl BufRead,
    workload: &mut Workload,
    faults: &mut Vec<String>,
) -> io::Result<()> {
    let (mut log, mut bytes, mut number) = (Log::default(), Vec::new(), 0);
    while faults.len() < MOST_FAULTS && text.read_until(b'\n', &mut bytes)? > 0 {
        if let Some(fields) = plain_fields(bytes.trim_ascii_end()) {
            number += 1;
            log.job(fields, workload);
            bytes.clear();
            continue;
        }
        for line in String::from_utf8_lossy(&bytes).trim_end().split('\r') {
            number += 1;
            let line = line.trim_start_matches('\u{feff}').trim();
            match line.strip_prefix([';', '#']) {
                Some(heading) => log.heading(heading, workload),
                None if line.is_empty() => {}
                None => match fields(line) {
                    Ok(fields) => log.job(fields, workload),
                    Err(fault) => faults.push(format!("line {number}: {fault}")),
                },
            }
        }
        bytes.clear();
    }
    workload.processors = workload.processors.or(log.nodes);
    Ok(())
}

/// Users and projects become numbers, so the file names nobody.
pub fn write<'a>(
    out: &mut dyn Write,
    workload: &Workload,
    processors: u64,
    jobs: impl Iterator<Item = &'a Job> + Clone,
) -> io::Result<()> {
    let (count, start) = (
        jobs.clone().count(),
        jobs.clone().next().map_or(0, |job| job.submitted.0),
    );
    writeln!(
        out,
        "; Version: 2.2\n; Conversion: hpcsite\n; MaxJobs: {count}\n; MaxRecords: {count}\n; UnixStartTime: {start}\n; MaxProcs: {processors}"
    )?;
    if let Some(zone) = workload.zone.as_ref().and_then(TimeZone::iana_name) {
        writeln!(out, "; TimeZoneString: {zone}")?;
    }
    writeln!(out, "; Note: {GPU_NOTE}")?;
    for (number, name) in (1..).zip(&workload.partitions) {
        writeln!(out, "; Partition: {number} {}", site::text::printable(name))?;
    }
    let (mut users, mut groups) = (FxHashMap::default(), FxHashMap::default());
    for (number, job) in (1_u64..).zip(jobs) {
        let Owner { user, project } = &workload.owners[job.owner as usize];
        let (next_user, next_group) = (users.len() + 1, groups.len() + 1);
        let (user, group) = (
            users.entry(user).or_insert(next_user),
            groups.entry(project).or_insert(next_group),
        );
        let (submit, wait) = (
            job.submitted.0 - start,
            job.waited.map_or(-1, |wait| wait.0.cast_signed()),
        );
        let memory = if job.memory_per_core > 0 {
            i64::from(job.memory_per_core) * 1024
        } else {
            -1
        };
        let partition = job.partition.map_or(-1, |place| i64::from(place) + 1);
        let Job {
            runs_for: Seconds(run),
            limit: Seconds(limit),
            cores,
            gpus,
            ..
        } = job;
        writeln!(
            out,
            "{number} {submit} {wait} {run} {cores} -1 -1 {cores} {limit} {memory} 1 {user} {group} {gpus} -1 {partition} -1 -1"
        )?;
    }
    Ok(())
}
