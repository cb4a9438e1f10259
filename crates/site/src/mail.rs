//! The site file's part on mail: the centre's address, its users' addresses, and its servers.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ParseError, Seconds, UserName};

/// One mailbox, such as `ann@example.org`. It is safe in a header and in an SMTP command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Address(String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mail {
    /// What users write to, and what the centre's mail comes from.
    pub address: Address,
    /// A user's address is their name at this domain, unless `users` has another.
    pub domain: String,
    /// The first of each is written to, and all are recognised.
    pub users: BTreeMap<UserName, Vec<Address>>,
    pub smtp: Option<MailServer>,
    pub imap: Option<MailServer>,
    pub imap_folder: String,
    pub maildir: Option<PathBuf>,
    pub poll: Seconds,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MailServer {
    pub host: String,
    pub port: u16,
    pub security: Security,
    /// Whom to sign in as, and the file of their password.
    pub login: Option<(String, PathBuf)>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Security {
    Tls,
    StartTls,
    None,
}

impl Address {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What is before the `@`, and what is after it.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('@').unwrap_or_default()
    }

    /// Mail systems take no notice of letter case, and nor do people.
    pub fn is(&self, other: &Address) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl FromStr for Address {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Address, ParseError> {
        let dotted = |part: &str, marks: &str| {
            let allowed = |c: char| match c.is_ascii() {
                true => c.is_ascii_alphanumeric() || marks.contains(c),
                false => !c.is_control() && !c.is_whitespace(),
            };
            part.split('.')
                .all(|word| !word.is_empty() && word.chars().all(allowed))
        };
        let is_valid = |(name, domain)| dotted(name, "!#$%&'*+-/=?^_`{|}~") && dotted(domain, "-_");
        match text.len() <= 254 && text.split_once('@').is_some_and(is_valid) {
            true => Ok(Address(text.to_owned())),
            false => Err(ParseError::about(
                text,
                "is not a mail address",
                "write it like \"ann@example.org\"",
            )),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Address, ParseError> {
        text.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Mail {
    pub fn address_of(&self, user: &UserName) -> Option<Address> {
        match self.users.get(user) {
            Some(addresses) => addresses.first().cloned(),
            None => (user.as_str().parse().ok())
                .or_else(|| format!("{user}@{}", self.domain).parse().ok()),
        }
    }

    /// Whose address this is. It does not prove who wrote from it.
    pub fn user_at(&self, address: &Address) -> Option<UserName> {
        let has_it = |(_, own): &(_, &Vec<Address>)| own.iter().any(|own| own.is(address));
        if let Some((user, _)) = self.users.iter().find(has_it) {
            return Some(user.clone());
        }
        let (name, domain) = address.parts();
        let user = name.to_lowercase().parse().ok()?;
        // If the site has said where a user is, their name at its domain may be someone else.
        (domain.eq_ignore_ascii_case(&self.domain) && !self.users.contains_key(&user))
            .then_some(user)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_can_carry_no_header_and_no_second_recipient() {
        for text in ["ann@example.org", "o'neil+hpc@localhost", "แอน@example.org"] {
            assert_eq!(text.parse::<Address>().unwrap().as_str(), text);
        }
        for text in [
            "ann",
            "ann@",
            "a@b@c",
            "a b@c",
            "a@b\r\nBcc: c",
            "a@b,c",
            "a@b>",
            "a..b@c",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
