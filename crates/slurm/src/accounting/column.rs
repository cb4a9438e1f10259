//! The columns of `sacct` that mean something here.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Cluster,
    JobId,
    JobIdRaw,
    JobName,
    User,
    Account,
    Partition,
    Submit,
    Start,
    End,
    Elapsed,
    ElapsedRaw,
    Timelimit,
    TimelimitRaw,
    State,
    ExitCode,
    AllocTres,
    AllocCpus,
    AllocNodes,
    NodeList,
}

/// Columns that are not read, but in which a user can put the delimiter.
const OTHER_FREE_TEXT: [&str; 11] = [
    "comment",
    "admincomment",
    "systemcomment",
    "constraints",
    "workdir",
    "submitline",
    "extra",
    "wckey",
    "stdin",
    "stdout",
    "stderr",
];

impl Column {
    pub(super) const COUNT: usize = Self::NodeList as usize + 1;

    pub(super) fn headed(heading: &str) -> Option<Self> {
        Some(match letters(heading).as_str() {
            "cluster" => Self::Cluster,
            "jobid" => Self::JobId,
            "jobidraw" => Self::JobIdRaw,
            "jobname" => Self::JobName,
            "user" => Self::User,
            "account" => Self::Account,
            "partition" => Self::Partition,
            "submit" => Self::Submit,
            "start" => Self::Start,
            "end" => Self::End,
            "elapsed" => Self::Elapsed,
            "elapsedraw" => Self::ElapsedRaw,
            "timelimit" => Self::Timelimit,
            "timelimitraw" => Self::TimelimitRaw,
            "state" => Self::State,
            "exitcode" => Self::ExitCode,
            "alloctres" => Self::AllocTres,
            "alloccpus" | "ncpus" => Self::AllocCpus,
            "allocnodes" | "nnodes" => Self::AllocNodes,
            "nodelist" => Self::NodeList,
            _ => return None,
        })
    }

    /// As `sacct --format` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cluster => "Cluster",
            Self::JobId => "JobID",
            Self::JobIdRaw => "JobIDRaw",
            Self::JobName => "JobName",
            Self::User => "User",
            Self::Account => "Account",
            Self::Partition => "Partition",
            Self::Submit => "Submit",
            Self::Start => "Start",
            Self::End => "End",
            Self::Elapsed => "Elapsed",
            Self::ElapsedRaw => "ElapsedRaw",
            Self::Timelimit => "Timelimit",
            Self::TimelimitRaw => "TimelimitRaw",
            Self::State => "State",
            Self::ExitCode => "ExitCode",
            Self::AllocTres => "AllocTRES",
            Self::AllocCpus => "AllocCPUS",
            Self::AllocNodes => "NNodes",
            Self::NodeList => "NodeList",
        }
    }
}

pub(super) fn is_free_text(heading: &str) -> bool {
    let heading = letters(heading);
    heading == "jobname" || OTHER_FREE_TEXT.contains(&heading.as_str())
}

/// Whether a column's values are lists with commas in them.
pub(super) fn is_list(heading: &str) -> bool {
    let heading = letters(heading);
    heading.contains("tres") || heading == "nodelist" || heading == "partition"
}

/// People retype `JobID` as `Job ID` and `job_id`.
fn letters(heading: &str) -> String {
    heading
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|c| c.to_ascii_lowercase())
        .collect()
}
