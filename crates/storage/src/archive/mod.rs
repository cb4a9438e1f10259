//! A folder as a few large tar files, for a tape tier.
//!
//! The index says where each file's bytes are and what they sum to, so one file is found with no
//! volume read, and comes back from one volume alone.

mod pack;
mod recall;

use serde::{Deserialize, Serialize};
use site::Time;

pub use self::pack::{Packed, pack};
pub use self::recall::{Archive, Recalled};

/// Written last, so an archive that has it is complete.
const INDEX: &str = "index.jsonl";
/// For `sha256sum -c`.
const SUMS: &str = "SHA256SUMS";
const FORMAT: u32 = 1;

/// The index's first line. Stored.
#[derive(Serialize, Deserialize)]
struct Heading {
    format: u32,
    source: String,
    packed: Time,
}

/// Each other line. A folder comes before all that is in it. Stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    /// As [`crate::path::escape`] writes it.
    pub path: String,
    pub kind: Kind,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub modified: Time,
    /// What a symbolic link says, or the path of a hard link's first name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Data>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    Folder,
    Symlink,
}

/// Stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Data {
    pub volume: u32,
    pub offset: u64,
    pub bytes: u64,
    pub sha256: String,
}

fn volume_name(number: u32) -> String {
    format!("{number:05}.tar")
}
