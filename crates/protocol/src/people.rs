//! People: who they are to the centre, what they changed, and their coming and going.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use site::{ProjectName, ReservationName, Time, UserName};

use crate::{Paging, Person, ProposalId, Raw};

impl Person {
    /// No account has this number: to the kernel it means none.
    const GUEST: u32 = u32::MAX;

    /// Someone with no account on this host, such as a manager. They can do all but run jobs.
    pub fn guest(name: UserName) -> Person {
        Person {
            name,
            uid: Person::GUEST,
            gid: Person::GUEST,
        }
    }

    pub fn is_guest(&self) -> bool {
        self.uid == Person::GUEST
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhoAmI;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    pub user: UserName,
    pub administrator: bool,
    /// An administrator, or support.
    pub staff: bool,
    /// Whether they decide proposals, as administrators do too.
    pub reviewer: bool,
    /// False for someone with no account on the host.
    pub runs_jobs: bool,
    pub projects: Vec<ProjectName>,
    pub leads: Vec<ProjectName>,
    pub default_project: Option<ProjectName>,
}

/// The log of who changed what, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GetChanges {
    /// Without it, only staff may ask.
    pub project: Option<String>,
    pub user: Option<UserName>,
    pub paging: Paging,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeLine {
    pub at: Time,
    pub user: UserName,
    pub project: Option<ProjectName>,
    pub what: String,
}

/// Takes someone who leaves out of everything. Their running jobs finish, and their use stays.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RemovePerson {
    pub user: UserName,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Departure {
    pub user: UserName,
    pub applied: bool,
    pub projects: Vec<ProjectName>,
    /// On Slurm, they go when the associations do, and are not counted here.
    pub pending_jobs: u64,
    /// Tokens, links and sign-ins.
    pub keys: u64,
    pub proposals: Vec<ProposalId>,
    pub reservations: Vec<ReservationName>,
    pub courses: Vec<ProjectName>,
    /// What an administrator must still see to.
    pub notes: Vec<String>,
}

/// Projects and members from a spreadsheet's CSV. It takes all of the file or none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportProjects {
    pub file: Raw,
    /// Without it, this is a preview.
    pub apply: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ImportPlan {
    pub applied: bool,
    pub projects: Vec<ImportedProject>,
    /// What in the file has no effect.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ImportedProject {
    pub project: ProjectName,
    pub new: bool,
    /// Empty if the project is as the file has it already.
    pub changes: Vec<String>,
}

impl Departure {
    /// A line for each kind of thing that they are taken out of.
    pub fn lines(&self) -> Vec<String> {
        fn list(label: &str, items: &[impl ToString]) -> Option<String> {
            let items: Vec<_> = items.iter().map(ToString::to_string).collect();
            (!items.is_empty()).then(|| format!("{label}: {}", items.join(", ")))
        }
        let count = |label, count| (count > 0).then(|| format!("{label}: {count}"));
        let lines = [
            list("Projects", &self.projects),
            count("Pending jobs", self.pending_jobs),
            count("Tokens and sign-ins", self.keys),
            list("Pending proposals", &self.proposals),
            list("Reservations", &self.reservations),
            list("Courses", &self.courses),
        ];
        lines.into_iter().flatten().collect()
    }
}
