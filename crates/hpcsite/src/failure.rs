//! How a command fails: with a cause, a remedy and an exit status.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use protocol::{Refusal, RefusalKind};
use slurm::options::OptionError;

use crate::output;

pub type Outcome<T = ExitCode> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    /// Empty if there is nothing to say.
    pub cause: String,
    pub remedy: String,
    pub status: u8,
    /// Set if it was the centre that refused.
    pub refusal: Option<RefusalKind>,
}

impl Failure {
    pub fn new(cause: impl Display, remedy: impl Display) -> Failure {
        Failure {
            cause: cause.to_string(),
            remedy: remedy.to_string(),
            status: 1,
            refusal: None,
        }
    }

    /// For an error whose own text says what to do.
    pub fn plain(cause: impl Display) -> Failure {
        Failure::new(cause, "")
    }

    /// Marks it as wrong usage.
    pub fn usage(self) -> Failure {
        Failure { status: 2, ..self }
    }

    /// Prints it to stderr, each part behind `prefix`.
    pub fn report(&self, prefix: &str) -> ExitCode {
        for (label, text) in [("error", &self.cause), ("hint", &self.remedy)] {
            if !text.is_empty() {
                output::note(format_args!("{prefix}{label}: {}", output::paragraph(text)));
            }
        }
        ExitCode::from(self.status)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure {
            refusal: Some(refusal.kind),
            ..Failure::new(refusal.cause, refusal.remedy)
        }
    }
}

impl From<site::ParseError> for Failure {
    fn from(error: site::ParseError) -> Failure {
        Failure::new(error.cause, error.remedy)
    }
}

impl From<OptionError> for Failure {
    fn from(OptionError { origin, fault }: OptionError) -> Failure {
        Failure::new(format_args!("{origin}{}", fault.cause), fault.remedy)
    }
}

impl From<site::LoadError> for Failure {
    fn from(error: site::LoadError) -> Failure {
        Failure::plain(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        match error.kind() {
            // The reader, such as `head`, has all that it wants. A shell would say 128 + SIGPIPE.
            io::ErrorKind::BrokenPipe => Failure {
                status: 141,
                ..Failure::plain("")
            },
            _ => Failure::plain(error),
        }
    }
}
