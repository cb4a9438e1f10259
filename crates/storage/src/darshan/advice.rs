//! From counters to a pattern, its troubles and their remedies.

use std::collections::BTreeMap;

use protocol::words::counted;
use protocol::{IoFinding, IoPattern, IoReport, IoTrouble};
use site::{Bytes, text};

use super::{File, Profile};

/// One rank does it all if it does this much.
const NEARLY_ALL: f64 = 0.9;
/// Fewer calls than this cost nothing that matters.
const MANY: u64 = 1000;
/// The most stripes that are advised on a Lustre of unknown size.
const USUAL_TARGETS: u64 = 32;

fn share(part: u64, whole: u64) -> f64 {
    part.min(whole) as f64 / whole.max(1) as f64
}

impl File {
    /// The rank that moved nearly all of it, or -1 if that is not known. `None` if it is shared.
    fn sole_rank(&self) -> Option<i64> {
        let (&rank, &most) = self.by_rank.iter().max_by_key(|(_, bytes)| **bytes)?;
        let most = if rank < 0 { self.one_ranks_bytes } else { most };
        (share(most, self.bytes()) >= NEARLY_ALL).then_some(rank)
    }

    fn folder(&self) -> String {
        let (folder, _) = self.path.rsplit_once('/').unwrap_or((".", ""));
        text::as_typed(if folder.is_empty() { "/" } else { folder })
    }
}

impl Profile {
    /// The pattern in which most bytes moved, and its largest file.
    fn pattern(&self) -> Option<(IoPattern, &File)> {
        let (mut shared, mut by_rank) = (0_u64, BTreeMap::<i64, u64>::new());
        let owner = |file: &File| file.sole_rank().or((self.processes == 1).then_some(0));
        for file in self.files.values() {
            let sum =
                owner(file).map_or(&mut shared, |rank| by_rank.entry(rank.max(0)).or_default());
            *sum = sum.saturating_add(file.bytes());
        }
        let own = by_rank
            .values()
            .fold(0_u64, |sum, &bytes| sum.saturating_add(bytes));
        let pattern = match by_rank.values().max() {
            _ if shared >= own => IoPattern::SharedFile,
            Some(&most) if share(most, own) >= NEARLY_ALL => IoPattern::OneWriter,
            _ => IoPattern::FilePerProcess,
        };
        let of_pattern = (self.files.values())
            .filter(|file| file.bytes() > 0 && owner(file).is_none() == (shared >= own));
        Some((
            pattern,
            of_pattern.max_by_key(|file| (file.bytes(), &file.path))?,
        ))
    }

    /// A stripe for each GiB, as far as there are writers and targets; and one for a file of one
    /// of many processes. A stripe is as large as a usual access, from 1 to 16 MiB.
    fn striping(&self, pattern: IoPattern, file: &File, targets: Option<u32>) -> (u64, u64) {
        let known = Some(self.targets)
            .filter(|&count| count > 0)
            .or(targets.map(u64::from));
        let writers = match pattern {
            IoPattern::SharedFile => self.processes,
            // One client fills its link with a few targets.
            IoPattern::OneWriter => 4,
            IoPattern::FilePerProcess => 1,
        };
        let count = (file.bytes() / Bytes::GIB.0)
            .min(writers)
            .min(known.unwrap_or(USUAL_TARGETS));
        let access = Bytes(file.bytes().checked_div(file.accesses).unwrap_or(0))
            .mib()
            .clamp(1, 16);
        (count.max(1), 1 << access.ilog2())
    }

    /// `targets` is the size of the site's Lustre, for a log that does not have it.
    pub fn report(&self, targets: Option<u32>) -> IoReport {
        let io_s = (self.data_s + self.metadata_s) / self.processes.max(1) as f64;
        let mut report = IoReport {
            pattern: None,
            processes: self.processes,
            files: self.files.len() as u64,
            bytes_read: self.bytes_read,
            bytes_written: self.bytes_written,
            io_s,
            run_s: self.run_s,
            setstripe: None,
            findings: Vec::new(),
            is_partial: self.is_partial,
        };
        if let Some((pattern, file)) = self.pattern() {
            let (count, mib) = self.striping(pattern, file, targets);
            let is_lustre = file.stripes > 0 || ["lustre", "UNKNOWN"].contains(&&*file.file_system);
            report.pattern = Some(pattern);
            report.setstripe =
                is_lustre.then(|| format!("lfs setstripe -c {count} -S {mib}M {}", file.folder()));
            let striping = report
                .setstripe
                .as_deref()
                .and_then(|line| misstriped(pattern, file, count, line));
            let findings = [
                self.lone_writer(pattern),
                self.straggler(pattern),
                self.small(pattern),
                self.unaligned(file),
                self.uncollective(pattern),
                striping,
            ];
            report.findings.extend(findings.into_iter().flatten());
        }
        report.findings.extend(self.metadata());
        report
    }

    fn has_small(&self) -> bool {
        self.small >= MANY && share(self.small, self.accesses) >= 0.3
    }

    fn has_unaligned(&self) -> bool {
        self.unaligned >= MANY && share(self.unaligned, self.accesses) >= 0.5
    }

    fn lone_writer(&self, pattern: IoPattern) -> Option<IoFinding> {
        let bytes = Bytes(self.bytes_read.saturating_add(self.bytes_written));
        (pattern == IoPattern::OneWriter && self.processes > 1 && bytes >= Bytes::GIB).then(|| {
            IoFinding {
                trouble: IoTrouble::OneWriter,
                text: format!(
                    "One of {} processes moved nearly all of {bytes}.",
                    self.processes
                ),
                advice: "Have all write at once, with collective MPI-IO, parallel HDF5 or PnetCDF."
                    .into(),
            }
        })
    }

    fn straggler(&self, pattern: IoPattern) -> Option<IoFinding> {
        let mut times: Vec<_> = self
            .own_s
            .iter()
            .map(|(&rank, &seconds)| (seconds, rank))
            .collect();
        times.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (&(slowest, rank), &(usual, _)) = times.last().zip(times.get(times.len() / 2))?;
        let its_files = self
            .files
            .values()
            .filter(|file| file.by_rank.contains_key(&rank));
        let file = its_files.max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
        let place = file.target.filter(|_| file.stripes == 1);
        let place = place.map_or(String::new(), |index| {
            format!(" Its slowest file was on target {index}.")
        });
        (pattern == IoPattern::FilePerProcess && slowest >= 10.0 && slowest >= 5.0 * usual).then(|| IoFinding {
            trouble: IoTrouble::Straggler,
            text: format!("Process {rank} spent {slowest:.0} s in I/O, and the median one {usual:.0} s.{place}"),
            advice: "If it had no more to move than the others, tell the helpdesk: a disk or a server may be slow.".into(),
        })
    }

    fn small(&self, pattern: IoPattern) -> Option<IoFinding> {
        let advice = match pattern {
            IoPattern::SharedFile => "Gather them into accesses of 1 MiB or more.",
            _ => {
                "Buffer them to 1 MiB or more, or stage these files on the node's own disk with `#HPCSITE stage-in` and `stage-out`."
            }
        };
        let percent = 100.0 * share(self.small, self.accesses);
        self.has_small().then(|| IoFinding {
            trouble: IoTrouble::Small,
            text: format!(
                "{percent:.0}% of {} reads and writes were of 100 KiB or less.",
                self.accesses
            ),
            advice: advice.into(),
        })
    }

    fn unaligned(&self, file: &File) -> Option<IoFinding> {
        let block = Some(Bytes(file.alignment))
            .filter(|it| it.0 > 0)
            .unwrap_or(Bytes::MIB);
        let percent = 100.0 * share(self.unaligned, self.accesses);
        self.has_unaligned().then(|| IoFinding {
            trouble: IoTrouble::Unaligned,
            text: format!(
                "{percent:.0}% of {} reads and writes began inside a block of {block}.",
                self.accesses
            ),
            advice: format!(
                "Pad headers and records to a multiple of {block}; in HDF5, with H5Pset_alignment."
            ),
        })
    }

    fn uncollective(&self, pattern: IoPattern) -> Option<IoFinding> {
        let is_scattered =
            pattern == IoPattern::SharedFile && (self.has_small() || self.has_unaligned());
        let text = match self.independent {
            0 => "The processes shared a file without MPI-IO.".to_owned(),
            calls => format!(
                "The processes shared a file by {}.",
                counted(calls, "independent call")
            ),
        };
        (is_scattered && self.collective <= self.independent).then(|| IoFinding {
            trouble: IoTrouble::NotCollective,
            text,
            advice: "Use collective I/O, which merges and aligns them: MPI_File_write_all, or H5FD_MPIO_COLLECTIVE in HDF5.".into(),
        })
    }

    fn metadata(&self) -> Option<IoFinding> {
        let share = self.metadata_s / (self.metadata_s + self.data_s);
        let is_felt = self.metadata_calls >= MANY || self.metadata_s >= self.processes as f64;
        (share >= 0.3 && is_felt).then(|| IoFinding {
            trouble: IoTrouble::Metadata,
            text: format!(
                "{:.0}% of the time in I/O went on metadata, with {} opens and stats of {}.",
                100.0 * share,
                self.metadata_calls,
                counted(self.files.len() as u64, "file")
            ),
            advice: "Keep files open and use fewer, or stage them on the node's own disk with `#HPCSITE stage-in` and `stage-out`.".into(),
        })
    }
}

fn misstriped(pattern: IoPattern, file: &File, count: u64, line: &str) -> Option<IoFinding> {
    let is_narrow = (1..=count / 2).contains(&file.stripes);
    let is_wide = pattern == IoPattern::FilePerProcess && file.stripes > 1;
    (is_narrow || is_wide).then(|| IoFinding {
        trouble: IoTrouble::Striping,
        text: format!(
            "The largest file, with {} of I/O, had {}.",
            Bytes(file.bytes()),
            counted(file.stripes, "stripe")
        ),
        advice: format!("Before the file is made: {line}"),
    })
}
