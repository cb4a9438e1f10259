//! Reading `darshan-parser`'s lines: module, rank, record, counter, value, file, mount and type.

use std::io::{BufRead, Read};

use super::Profile;
use crate::{Doing, Error, Result};

const REMEDY: &str = "give all that `darshan-parser LOG` prints, with no option";
const LONGEST_LINE: u64 = 1 << 20;
/// The classes of size up to 100 KiB.
const SMALL: [&str; 4] = ["_0_100", "_100_1K", "_1K_10K", "_10K_100K"];

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let line = rest.trim_start();
    let (word, later) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    *rest = later;
    word
}

impl Profile {
    fn heading(&mut self, line: &str) {
        self.is_partial |= line.contains("contains incomplete data");
        let Some((key, value)) = line.split_once(':') else {
            return;
        };
        match (key.trim(), value.trim()) {
            ("jobid", value) => self.job = value.parse().ok(),
            ("nprocs", value) => self.processes = value.parse().unwrap_or(0),
            ("run time", value) => self.run_s = value.parse().unwrap_or(0.0),
            _ => {}
        }
    }

    /// `None` if it is a record of a module that is read, and is not whole.
    fn record(&mut self, mut rest: &str) -> Option<()> {
        let module = word(&mut rest);
        if !["POSIX", "STDIO", "MPI-IO", "LUSTRE"].contains(&module) {
            return Some(());
        }
        let (rank, id) = (word(&mut rest).parse().ok()?, word(&mut rest).parse().ok()?);
        let (_, counter) = word(&mut rest).split_once('_')?;
        let is_layout = ["OSTS", "STRIPE_WIDTH", "STRIPE_COUNT", "OST_ID_0"];
        let is_layout = is_layout.iter().any(|name| counter.ends_with(name));
        // These may be words, or nan.
        if module == "LUSTRE" && !is_layout || counter.contains("VARIANCE") {
            return Some(());
        }
        let value: f64 = word(&mut rest)
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite())?;
        let separator = if rest.contains('\t') { '\t' } else { ' ' };
        let (rest, file_system) = rest.trim().rsplit_once(separator)?;
        let (path, _mount) = rest.trim_end().rsplit_once(separator)?;
        if path.starts_with("<STD") {
            return Some(());
        }
        let file = self.files.entry(id).or_default();
        if file.path.is_empty() {
            (file.path, file.file_system) = (path.trim_end().into(), file_system.into());
        }
        // A counter that Darshan could not keep is -1.
        let (seconds, count) = (value.max(0.0), value as u64);
        let add = |sum: &mut u64| *sum = sum.saturating_add(count);
        match (module, counter) {
            ("LUSTRE", "OSTS") => self.targets = self.targets.max(count),
            ("LUSTRE", "OST_ID_0" | "COMP1_OST_ID_0") => {
                file.target = (value >= 0.0).then_some(count)
            }
            ("LUSTRE", _) if counter.ends_with("OST_ID_0") => {}
            ("LUSTRE", _) => file.stripes = file.stripes.max(count),
            ("MPI-IO", "COLL_READS" | "COLL_WRITES" | "SPLIT_READS" | "SPLIT_WRITES") => {
                add(&mut self.collective)
            }
            ("MPI-IO", "INDEP_READS" | "INDEP_WRITES" | "NB_READS" | "NB_WRITES") => {
                add(&mut self.independent)
            }
            ("MPI-IO", _) => {}
            (_, "BYTES_READ" | "BYTES_WRITTEN") => {
                add(file.by_rank.entry(rank).or_default());
                add(if counter == "BYTES_READ" {
                    &mut self.bytes_read
                } else {
                    &mut self.bytes_written
                });
            }
            (_, "FASTEST_RANK_BYTES" | "SLOWEST_RANK_BYTES") => {
                file.one_ranks_bytes = file.one_ranks_bytes.max(count)
            }
            (_, "OPENS" | "STATS") => add(&mut self.metadata_calls),
            (_, "F_READ_TIME" | "F_WRITE_TIME" | "F_META_TIME") => {
                let is_data = counter != "F_META_TIME";
                *(if is_data {
                    &mut self.data_s
                } else {
                    &mut self.metadata_s
                }) += seconds;
                file.seconds += seconds;
                if rank >= 0 {
                    *self.own_s.entry(rank).or_default() += seconds;
                }
            }
            ("POSIX", "READS" | "WRITES") => [&mut self.accesses, &mut file.accesses]
                .into_iter()
                .for_each(add),
            ("POSIX", "FILE_NOT_ALIGNED") => add(&mut self.unaligned),
            ("POSIX", "FILE_ALIGNMENT") => file.alignment = count,
            ("POSIX", _)
                if counter.starts_with("SIZE_") && SMALL.iter().any(|it| counter.ends_with(it)) =>
            {
                add(&mut self.small)
            }
            _ => {}
        }
        Some(())
    }
}

pub fn parse(mut text: impl BufRead) -> Result<Profile> {
    let reading = || "read it";
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'#', 0, ..] | [0, b'#', ..] =
        text.fill_buf().doing(reading)?
    {
        let mut bytes = Vec::new();
        text.read_to_end(&mut bytes).doing(reading)?;
        let text =
            site::text::decode(&bytes).map_err(|cause| Error::new(cause.to_string(), REMEDY))?;
        return parse_lines(&mut text.as_bytes());
    }
    parse_lines(&mut text)
}

fn parse_lines(text: &mut dyn BufRead) -> Result<Profile> {
    let (mut profile, mut bytes, mut has_totals) = (Profile::default(), Vec::new(), false);
    for number in 1_u64.. {
        bytes.clear();
        if text
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut bytes)
            .doing(|| "read it")?
            == 0
        {
            break;
        }
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim();
        has_totals |= line.starts_with("total_") || line.starts_with("# total_bytes");
        match line.strip_prefix('#') {
            Some(heading) if heading.contains("darshan log version") && profile.processes > 0 => {
                return Err(Error::new(
                    format!("line {number} begins a second log"),
                    "give one at a time",
                ));
            }
            Some(heading) => profile.heading(heading),
            None => profile.record(line).ok_or_else(|| {
                let cause = format!(
                    "line {number} is not a whole record: {}",
                    site::text::quoted(line)
                );
                Error::new(cause, REMEDY)
            })?,
        }
    }
    match (profile.processes, profile.files.is_empty() && has_totals) {
        (0, _) => Err(Error::new(
            "it is not darshan-parser's output: it has no nprocs",
            REMEDY,
        )),
        (_, true) => Err(Error::new("it has only totals", REMEDY)),
        _ => Ok(profile),
    }
}
