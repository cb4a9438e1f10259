//! Names that have been checked once, so that they are safe wherever they are written.

use std::{borrow::Borrow, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{ParseError, limits};

/// Checks a name that goes into Slurm's configuration, `sacctmgr`'s arguments and shells.
pub(crate) fn check_plain(text: &str, kind: &str) -> Result<(), ParseError> {
    let valid = text.len() <= limits::NAME_LENGTH
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'));
    if valid {
        return Ok(());
    }
    let remedy = format!(
        "use at most {} letters, digits, '-', '_' and '.', starting with a letter or digit",
        limits::NAME_LENGTH
    );
    Err(ParseError::about(
        text,
        format_args!("is not a valid {kind} name"),
        remedy,
    ))
}

/// Directories choose user names, so far more is allowed: `ann@example.org`, `LAB\ann`, `host$`.
fn check_user(text: &str, kind: &str) -> Result<(), ParseError> {
    let valid = (1..=256).contains(&text.len())
        && !text.starts_with(['-', '.'])
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.@$\\+".contains(c));
    if valid {
        return Ok(());
    }
    let remedy = "give the login name, as `id -un` prints it";
    Err(ParseError::about(
        text,
        format_args!("is not a valid {kind} name"),
        remedy,
    ))
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $kind:literal, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = ParseError;

            fn from_str(text: &str) -> Result<Self, ParseError> {
                $check(text, $kind).map(|()| Self(text.into()))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Parser(std::marker::PhantomData))
            }
        }
    };
}

/// Parses a name where it lies in the input, which saves a copy for each of a long queue's rows.
struct Parser<T>(std::marker::PhantomData<T>);

impl<T: FromStr<Err = ParseError>> de::Visitor<'_> for Parser<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

name!(ClusterName, "cluster", check_plain);
name!(NodeName, "node", check_plain);
name!(PartitionName, "partition", check_plain);
name!(
    /// What Slurm calls an account.
    ProjectName,
    "project",
    check_plain
);
name!(ReservationName, "reservation", check_plain);
name!(UserName, "user", check_user);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_cannot_carry_syntax() {
        assert!("proj2032".parse::<ProjectName>().is_ok());
        for text in [
            "",
            "-x",
            "..",
            "a b",
            "a,b",
            "a=b",
            "a\n",
            "$(a)",
            &"a".repeat(65),
        ] {
            assert!(text.parse::<ProjectName>().is_err(), "{text}");
        }
        assert!(serde_json::from_str::<ProjectName>("\"a b\"").is_err());
    }

    #[test]
    fn user_names_are_what_directories_give() {
        for text in ["ann@example.org", "LAB\\ann", "host$", "1000", "_apt"] {
            assert_eq!(text.parse::<UserName>().unwrap().as_str(), text);
        }
        assert!("ann,bob".parse::<UserName>().is_err());
    }
}
