//! The site file's part on the helpdesk: when it works, what it promises, and what it knows.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::civil;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Seconds, UserName};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Desk {
    /// From Monday. At least one is worked.
    pub days: [bool; 7],
    /// In order and apart; never empty.
    pub hours: Vec<Range<civil::Time>>,
    pub holidays: BTreeSet<civil::Date>,
    /// For L1, and for a ticket that is not graded yet.
    pub l1: Targets,
    pub l2: Targets,
    /// How much silence closes a resolved ticket.
    pub close_after: Seconds,
    /// Each field, and who knows it.
    pub experts: Vec<(String, Vec<UserName>)>,
    pub fixes: Vec<FixRule>,
}

/// In working time. Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Targets {
    pub respond_s: Seconds,
    pub resolve_s: Seconds,
}

/// A failure that the site knows of. Every condition that it has must hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FixRule {
    pub name: String,
    /// One of these is in a line of the output, in any letter case. `*` stands for anything.
    pub output: Vec<String>,
    pub exit_code: Option<u8>,
    pub partitions: Vec<String>,
    pub fix: String,
}

impl Desk {
    /// A field as the site spells it, and its experts.
    pub fn field(&self, name: &str) -> Option<&(String, Vec<UserName>)> {
        let name = name.trim().to_lowercase();
        self.experts
            .iter()
            .find(|(field, _)| field.to_lowercase() == name)
    }
}
