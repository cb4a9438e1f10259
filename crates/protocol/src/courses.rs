//! Training: courses, their seats, and who came.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ParseError, ProjectName, Su, Time, UserName};

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CourseLevel {
    Information,
    Entry,
    Advanced,
}

impl CourseLevel {
    pub const ALL: [CourseLevel; 3] = [
        CourseLevel::Information,
        CourseLevel::Entry,
        CourseLevel::Advanced,
    ];

    pub fn name(self) -> &'static str {
        ["information", "entry", "advanced"][self as usize]
    }
}

impl FromStr for CourseLevel {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<CourseLevel, ParseError> {
        let found = CourseLevel::ALL
            .into_iter()
            .find(|level| level.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            ParseError::about(
                text,
                "is not a level",
                "choose information, entry or advanced",
            )
        })
    }
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddCourse {
    /// Also that of its project and its reservation.
    pub name: ProjectName,
    pub title: String,
    pub level: CourseLevel,
    pub starts: Time,
    pub ends: Time,
    pub capacity: u32,
    #[serde(default)]
    pub place: String,
    #[serde(default)]
    pub about: String,
    /// They lead its project, and take attendance.
    #[serde(default)]
    pub teachers: Vec<UserName>,
    /// For its project's wallet. With none, it has no project.
    #[serde(default)]
    pub su: Su,
    /// How many nodes are reserved for it while it lasts.
    #[serde(default)]
    pub nodes: u32,
    /// Where those are; by default in the default partition.
    #[serde(default)]
    pub partition: Option<String>,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Course {
    pub plan: AddCourse,
    /// In the order of signing up. Those beyond its capacity wait for a place.
    pub seats: Vec<CourseSeat>,
    pub cancelled: bool,
}

/// Stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CourseSeat {
    pub user: UserName,
    pub attended: bool,
}

impl AddCourse {
    /// What its jobs give to sbatch, if it has a project.
    pub fn job_options(&self) -> Option<String> {
        let mut options = vec![format!("--account={}", self.name)];
        options.extend((self.nodes > 0).then(|| format!("--reservation={}", self.name)));
        options.extend(
            self.partition
                .iter()
                .map(|partition| format!("--partition={partition}")),
        );
        (self.su > Su::ZERO).then(|| options.join(" "))
    }
}

impl Course {
    /// Those who have a place, and those who wait for one.
    pub fn split(&self) -> (&[CourseSeat], &[CourseSeat]) {
        self.seats
            .split_at(self.seats.len().min(self.plan.capacity as usize))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Enrolment {
    Enrolled,
    Waiting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CourseView {
    pub course: AddCourse,
    pub cancelled: bool,
    pub enrolled: u32,
    pub waiting: u32,
    pub attended: u32,
    /// The caller's own.
    pub enrolment: Option<Enrolment>,
    /// Only for its teachers and staff. Those beyond its capacity wait.
    pub seats: Option<Vec<CourseSeat>>,
}

/// Those to come first, the soonest first, and then the past ones, the latest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetCourses {
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EditCourse {
    pub name: String,
    pub edit: CourseEdit,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CourseEdit {
    /// `None` is the caller. Teachers and staff may name anyone.
    Join {
        user: Option<UserName>,
    },
    Leave {
        user: Option<UserName>,
    },
    /// Someone who came without signing up is added.
    Attend {
        users: Vec<UserName>,
        attended: bool,
    },
    Cancel,
}

/// The courses of one level in a report's period.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Training {
    pub level: CourseLevel,
    pub courses: u64,
    pub places: u64,
    pub enrolled: u64,
    pub attended: u64,
}
