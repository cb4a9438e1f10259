//! Projects, from their first day to their closing.

use ledger::{Balance, Grant, Period};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{Bytes, ProjectName, Su, Time, UserName};

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub user: UserName,
    /// Leads manage the project's members and jobs.
    pub lead: bool,
    /// Whether this project pays for the user's jobs that name none.
    pub default: bool,
    /// The most that they may spend of it, counting what they have spent.
    pub cap_su: Option<Su>,
}

/// What a project is about, and what it has to show. Stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Profile {
    /// Its field of research.
    pub field: String,
    pub institution: String,
    /// The space that it was awarded.
    pub storage_bytes: Bytes,
    /// No job starts from then on.
    pub ends: Option<Time>,
    /// It closes by itself at its end, as a course's does.
    pub temporary: bool,
    pub publications: Vec<Publication>,
    pub closed: Option<Closing>,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Publication {
    pub citation: String,
    pub added: Time,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Closing {
    pub at: Time,
    pub by: UserName,
    /// What the project achieved, in its lead's words.
    pub report: String,
    /// What was left in its wallet, and went back to the site.
    pub returned_su: Su,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Active,
    /// Past its end. A renewal makes it active again.
    Expired,
    Closed,
}

impl Profile {
    pub fn stage(&self, now: Time) -> Stage {
        match self.closed {
            Some(_) => Stage::Closed,
            None if self.ends.is_some_and(|ends| ends <= now) => Stage::Expired,
            None => Stage::Active,
        }
    }
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Stage::Active => "active",
            Stage::Expired => "expired",
            Stage::Closed => "closed",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectView {
    pub name: ProjectName,
    pub description: String,
    pub created: Time,
    pub shares: u32,
    pub members: Vec<Member>,
    pub balance: Balance,
    pub grants: Vec<Grant>,
    pub stage: Stage,
    pub profile: Profile,
    /// That it is low, in debt, near its end or past it.
    pub warnings: Vec<String>,
}

/// The projects that the caller may read, by name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetProjects {
    /// Only this one; refused if the caller may not read it.
    pub name: Option<String>,
    /// Only those that this user is a member of.
    pub member: Option<UserName>,
}

impl GetProjects {
    pub fn named(name: impl Into<String>) -> GetProjects {
        GetProjects {
            name: Some(name.into()),
            member: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddProject {
    pub name: ProjectName,
    pub description: String,
    pub members: Vec<UserName>,
    pub leads: Vec<UserName>,
    pub shares: u32,
    pub unlimited: bool,
    pub grant: Option<(Su, Period)>,
    /// Its publications and closing are not read.
    pub profile: Profile,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditProject {
    pub name: String,
    pub edit: ProjectEdit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ProjectEdit {
    Set(Settings),
    /// Adds users, or changes whether they lead.
    Add {
        users: Vec<UserName>,
        lead: bool,
    },
    /// Their pending jobs are cancelled. Their running jobs finish, and their past use stays.
    Remove {
        users: Vec<UserName>,
    },
    /// Makes it the default project of a member, or of the caller.
    Default {
        user: Option<UserName>,
    },
    /// `None` lifts the cap.
    Cap {
        user: UserName,
        su: Option<Su>,
    },
    Publish {
        citation: String,
    },
    /// Takes back a publication, by its number from 1.
    Unpublish {
        number: u32,
    },
    /// Cancels its pending jobs and returns what is left. It is refused while a job runs.
    Close {
        report: String,
    },
    Reopen,
}

/// `None` leaves a setting as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Settings {
    pub description: Option<String>,
    pub shares: Option<u32>,
    pub unlimited: Option<bool>,
    pub field: Option<String>,
    pub institution: Option<String>,
    pub storage: Option<Bytes>,
    /// `Some(None)` lets it go on for ever.
    pub ends: Option<Option<Time>>,
}
