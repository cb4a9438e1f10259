//! What proves who someone is to the portal: one-time links, sign-ins and tokens.
//!
//! Whoever asks for a key makes its secret, and sends only the digest. So the centre never stores
//! a secret, and none crosses the wire from a login node.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use site::{ParseError, Seconds, Time, UserName};

use crate::{Refusal, RefusalKind};

/// 256 random bits, as text. It has no `Debug`, so it cannot reach a log by accident.
#[derive(Clone)]
pub struct Secret(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub [u8; 32]);

impl Secret {
    pub fn new() -> Result<Secret, Refusal> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(|error| {
            Refusal::new(
                RefusalKind::Unavailable,
                format!("the kernel gave no random bytes: {error}"),
                "try again",
            )
        })?;
        Ok(Secret(Digest(bytes).to_string()))
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&[self.0.as_bytes()])
    }
}

impl Digest {
    /// SHA-256 of the parts, with a NUL between two.
    pub fn of(parts: &[&[u8]]) -> Digest {
        Digest(Sha256::digest(parts.join(&0)).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// What a token may be used for. It never allows more than its owner's role does. Stored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "TokenScope")]
pub enum Scope {
    Read,
    Jobs,
    Projects,
    Tickets,
    Money,
    Admin,
    Metrics,
}

impl Scope {
    pub const ALL: [Scope; 7] = [
        Scope::Read,
        Scope::Jobs,
        Scope::Projects,
        Scope::Tickets,
        Scope::Money,
        Scope::Admin,
        Scope::Metrics,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Scope::Read => "read",
            Scope::Jobs => "jobs",
            Scope::Projects => "projects",
            Scope::Tickets => "tickets",
            Scope::Money => "money",
            Scope::Admin => "admin",
            Scope::Metrics => "metrics",
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Scope::Read => "Read jobs, projects, wallets and reports",
            Scope::Jobs => "Submit, change and cancel jobs",
            Scope::Projects => {
                "File proposals, manage members and publications, sign up and answer surveys"
            }
            Scope::Tickets => "Open tickets and work on them, and take in and send mail",
            Scope::Money => "Move SU: grants, refunds, approvals, imports and closings",
            Scope::Admin => "Change nodes and reservations, reload, and manage tokens and surveys",
            Scope::Metrics => "Read /metrics",
        }
    }
}

impl FromStr for Scope {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Scope, ParseError> {
        let found = Scope::ALL
            .into_iter()
            .find(|scope| scope.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| {
            ParseError::about(
                text,
                "is not a scope",
                format!("choose from {}", Scope::ALL.map(Scope::name).join(", ")),
            )
        })
    }
}

/// Stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyKind {
    /// Good for one sign-in.
    Link,
    Session,
    Token,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddLink {
    pub digest: Digest,
    /// Someone else than the caller, for whom the centre's owner vouches.
    pub user: Option<UserName>,
    pub lifetime: Seconds,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddToken {
    pub digest: Digest,
    pub name: String,
    pub scopes: Vec<Scope>,
    pub lifetime: Seconds,
}

/// A key without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Token")]
pub struct KeyView {
    pub id: u64,
    pub user: UserName,
    pub name: String,
    pub scopes: Vec<Scope>,
    pub created: Time,
    pub expires: Time,
}

/// The caller's tokens or, for an administrator, everyone's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GetTokens;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RevokeToken {
    pub id: u64,
}

/// Does a change once, however often it is asked for under this key by this user.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Once {
    pub key: String,
    /// Of what was asked, so that a key that comes again with something else is refused.
    pub fingerprint: Digest,
    pub request: crate::Request,
}
