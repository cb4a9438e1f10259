//! What the areas hold, what the purge spares, and how jobs use their files.

use sched::JobRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{AreaKind, Bytes, Seconds, Time, UserName};

use crate::words::counted;

/// The areas, with the folders that the caller may know of: staff all, and others their own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetStorage;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StorageView {
    pub areas: Vec<AreaUse>,
    /// The latest warning about the caller's files in each area, while it matters.
    pub notices: Vec<PurgeNotice>,
    pub exemptions: Vec<Exemption>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AreaUse {
    pub kind: AreaKind,
    /// Whether the file system is told of the quotas. If not, they are only measured.
    pub enforced: bool,
    pub purge_after_s: Option<Seconds>,
    pub whole: StorageUse,
    /// Each day's bytes, the oldest first.
    pub history: Vec<(Time, u64)>,
    /// The fullest first.
    pub folders: Vec<StorageUse>,
}

/// Of an area, or of a user's or a project's folder in one.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct StorageUse {
    pub name: String,
    pub path: String,
    /// Null if it never was, and then the amounts are 0.
    pub measured: Option<Time>,
    pub bytes: u64,
    pub files: u64,
    pub limit_bytes: Option<u64>,
    pub limit_files: Option<u64>,
    /// The trend over 30 days. Null until there are two days' measurements.
    pub growth_bytes_a_day: Option<i64>,
    /// When that trend reaches a limit, if within ten years.
    pub full: Option<Time>,
}

impl StorageUse {
    /// Of the nearer limit.
    pub fn percent(&self) -> Option<u64> {
        let of = |used: u64, limit: Option<u64>| {
            Some((u128::from(used) * 100 / u128::from(limit?.max(1))) as u64)
        };
        of(self.bytes, self.limit_bytes).max(of(self.files, self.limit_files))
    }

    pub fn growth(&self) -> String {
        self.growth_bytes_a_day.map_or("-".to_owned(), |bytes| {
            let sign = if bytes < 0 { '-' } else { '+' };
            format!("{sign}{}", Bytes(bytes.unsigned_abs()))
        })
    }

    pub fn full_on(&self, zone: &jiff::tz::TimeZone) -> String {
        match self.full {
            None => "-".to_owned(),
            full if full <= self.measured => "now".to_owned(),
            Some(full) => full.day(zone),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Time,
    pub bytes: u64,
    pub files: u64,
}

/// Records what a walk of an area found. A day's last one counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub area: String,
    pub whole: Sample,
    /// On its file system.
    pub free_bytes: u64,
    pub folders: Vec<(String, Sample)>,
}

/// Stored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PurgeNotice {
    pub area: String,
    pub user: UserName,
    pub files: u64,
    pub bytes: u64,
    /// They have been moved to the holding area, rather than being about to be.
    pub held: bool,
    /// When the first may be moved or, if they are held, deleted.
    pub from: Time,
}

impl PurgeNotice {
    pub fn in_words(&self, zone: &jiff::tz::TimeZone) -> String {
        let (files, bytes) = (counted(self.files, "unused file"), Bytes(self.bytes));
        let (area, day) = (&self.area, self.from.day(zone));
        match self.held {
            true => {
                format!("{files} of yours ({bytes}) left {area}, and can be restored until {day}")
            }
            false => format!("{files} of yours ({bytes}) will leave {area} from {day} on"),
        }
    }
}

/// Keeps and mails the notices, and names the users who could not be mailed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AnnouncePurge {
    pub notices: Vec<PurgeNotice>,
}

/// For the log, since only root can write the purge's own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NoteRestore {
    pub path: String,
    pub files: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskExemption {
    /// The full path of a file or a folder in a scratch area.
    pub path: String,
    pub until: Time,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExemptionState {
    /// The files stay meanwhile.
    Pending,
    Granted,
    Declined,
}

impl ExemptionState {
    pub fn name(self) -> &'static str {
        ["pending", "granted", "declined"][self as usize]
    }
}

/// Stored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Exemption {
    pub id: u64,
    pub user: UserName,
    pub path: String,
    pub reason: String,
    pub state: ExemptionState,
    /// The files stay until then. Declining brings it forward, but leaves time for a warning.
    pub until: Time,
    pub note: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DecideExemption {
    pub id: u64,
    pub grant: bool,
    /// Another end than was asked for.
    pub until: Option<Time>,
    /// For whoever asked. Declining needs one.
    pub note: String,
}

/// Every path that has had an exemption, and its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetSpared;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IoPattern {
    OneWriter,
    SharedFile,
    FilePerProcess,
}

impl IoPattern {
    pub fn name(self) -> &'static str {
        ["one writer", "shared file", "file per process"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IoTrouble {
    OneWriter,
    Straggler,
    Small,
    Unaligned,
    NotCollective,
    Striping,
    Metadata,
}

/// Stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IoFinding {
    pub trouble: IoTrouble,
    pub text: String,
    pub advice: String,
}

/// What Darshan saw of one program. Stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IoReport {
    /// Null if it moved no data.
    pub pattern: Option<IoPattern>,
    pub processes: u64,
    pub files: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// For the mean process.
    pub io_s: f64,
    pub run_s: f64,
    /// Null unless it may have run on Lustre.
    pub setstripe: Option<String>,
    pub findings: Vec<IoFinding>,
    /// Darshan had no room for all its files.
    pub is_partial: bool,
}

impl IoReport {
    /// Whether it took under a hundredth of the run, even if one process did all of it.
    pub fn is_slight(&self) -> bool {
        let is_serial = self.pattern == Some(IoPattern::OneWriter);
        let seconds = self.io_s
            * if is_serial {
                self.processes as f64
            } else {
                1.0
            };
        let has_straggler = (self.findings.iter()).any(|it| it.trouble == IoTrouble::Straggler);
        seconds > 0.0 && seconds < self.run_s / 100.0 && !has_straggler
    }
}

/// Keeps it for the job's report.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordIo {
    pub job: JobRef,
    pub report: IoReport,
}
