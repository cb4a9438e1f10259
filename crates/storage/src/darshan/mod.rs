//! What a job did with its files, from the text that `darshan-parser` prints.

mod advice;
mod find;
mod text;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub use self::find::{find, read};
pub use self::text::parse;

/// The counters that matter, over the POSIX and STDIO modules unless they say otherwise.
#[derive(Debug, Default)]
pub struct Profile {
    pub job: Option<u64>,
    processes: u64,
    run_s: f64,
    /// Darshan ran out of room for records.
    is_partial: bool,
    files: FxHashMap<u64, File>,
    bytes_read: u64,
    bytes_written: u64,
    /// These three are of POSIX alone, which has the sizes.
    accesses: u64,
    small: u64,
    unaligned: u64,
    metadata_calls: u64,
    data_s: f64,
    metadata_s: f64,
    /// By rank, in files that were not folded.
    own_s: BTreeMap<i64, f64>,
    /// Of MPI-IO.
    collective: u64,
    independent: u64,
    /// Of the Lustre that it ran on, if the log says.
    targets: u64,
}

#[derive(Debug, Default)]
struct File {
    path: String,
    file_system: String,
    /// Bytes by rank. Darshan folds the records of a file that every rank opened into rank -1.
    by_rank: BTreeMap<i64, u64>,
    /// The most that the fastest or the slowest rank moved, in a folded record.
    one_ranks_bytes: u64,
    accesses: u64,
    alignment: u64,
    stripes: u64,
    /// The index of its first Lustre target.
    target: Option<u64>,
    seconds: f64,
}

impl File {
    fn bytes(&self) -> u64 {
        self.by_rank
            .values()
            .fold(0, |sum, &bytes| sum.saturating_add(bytes))
    }
}
