//! Slurm's dialect: its options, scripts, value syntaxes and report formats.
//!
//! Nothing here talks to a centre. Words go in and operations come out; views go in and text
//! comes out.
//!
//! ```
//! use hpcsite_slurm::options::{Options, SRUN};
//!
//! let options = Options::from_args(&SRUN, ["-ln4", "--kill-on-bad=1", "hostname", "-s"])?;
//! assert_eq!(hpcsite_slurm::ask(&options)?.tasks, Some(4));
//! assert!(options.has("label"));
//! assert_eq!(options.parse("kill-on-bad-exit", hpcsite_slurm::syntax::yes_or_no)?, Some(true));
//! assert_eq!(options.operands, ["hostname", "-s"]);
//! # Ok::<(), hpcsite_slurm::options::OptionError>(())
//! ```

pub mod accounting;
mod ask;
pub mod bill;
pub mod config;
mod export;
pub mod format;
pub mod live;
mod manual;
pub mod options;
pub mod report;
mod script;
pub mod settings;
mod submit;
pub mod syntax;

use protocol::RefusalKind;

pub use self::ask::ask;
pub use self::export::Export;
pub use self::manual::manual;
pub use self::script::{Directive, Script};
pub use self::submit::{Batch, Submitter, allocation};

/// The release of Slurm whose commands these follow.
pub const DIALECT: &str = "22.05.8";

/// What `--version` prints. Clients read it to choose their options, so it starts as Slurm's does.
pub fn version() -> String {
    format!("slurm {DIALECT} (hpcsite {})", env!("CARGO_PKG_VERSION"))
}

/// Slurm's words for a refusal, which scripts and clients look for.
pub fn error_text(kind: RefusalKind) -> &'static str {
    match kind {
        RefusalKind::Denied => "Access/permission denied",
        RefusalKind::Invalid | RefusalKind::Missing | RefusalKind::Conflict => "Invalid argument",
        RefusalKind::UnknownJob => "Invalid job id specified",
        RefusalKind::JobOver => "Job/step already completing or completed",
        RefusalKind::JobState => "Requested operation is presently disabled",
        RefusalKind::Project => "Invalid account or account/partition combination specified",
        RefusalKind::Partition => "Invalid partition name specified",
        RefusalKind::TimeLimit => "Requested time limit is invalid (missing or exceeds some limit)",
        RefusalKind::Feature => "Invalid feature specification",
        RefusalKind::Gpu => "Invalid generic resource (gres) specification",
        RefusalKind::Node => "Invalid node name specified",
        RefusalKind::Licence => "Invalid license specification",
        RefusalKind::Reservation => "Requested reservation is invalid",
        RefusalKind::Dependency => "Job dependency problem",
        RefusalKind::TooLarge => "Requested node configuration is not available",
        RefusalKind::Limit | RefusalKind::Wallet => {
            "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
        }
        RefusalKind::Unavailable => "Resource temporarily unavailable",
    }
}
