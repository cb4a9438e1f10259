//! The portal's part of the site file: where it listens, and how people sign in.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::str::FromStr;

use crate::{ParseError, Seconds};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Portal {
    pub enabled: bool,
    /// `None` is a free port on loopback.
    pub listen: Option<SocketAddr>,
    /// Where browsers find it, if that is not where it listens.
    pub url: Option<PublicUrl>,
    pub tls: Option<Tls>,
    /// How long a sign-in lasts.
    pub session: Seconds,
    pub oidc: Option<Oidc>,
    pub ldap: Option<Ldap>,
}

/// Files in PEM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Oidc {
    /// What the button calls the provider.
    pub label: String,
    pub issuer: String,
    pub client_id: String,
    pub secret_file: Option<PathBuf>,
    /// The claim that holds the login name.
    pub claim: String,
    /// The claim must end in this, which is then taken off.
    pub suffix: String,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ldap {
    pub url: String,
    pub base: String,
    /// The attribute that holds the login name.
    pub attribute: String,
    /// What an entry must also match.
    pub filter: String,
    /// Whom to search as, and the file of their password. `None` searches anonymously.
    pub searcher: Option<(String, PathBuf)>,
    pub start_tls: bool,
    pub ca_file: Option<PathBuf>,
}

/// A job script that the site offers as a starting point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    pub name: String,
    pub about: String,
    pub script: String,
}

/// Such as `https://hpc.example.org/portal`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicUrl {
    pub secure: bool,
    /// In lower case, with its port unless that is the scheme's own.
    pub host: String,
    /// Empty, or with a slash before it and none after.
    pub path: String,
}

impl PublicUrl {
    pub fn origin(&self) -> String {
        let scheme = if self.secure { "https" } else { "http" };
        format!("{scheme}://{}", self.host)
    }

    pub fn is_loopback(&self) -> bool {
        let name = match self.host.strip_prefix('[') {
            Some(rest) => rest.split(']').next(),
            None => self.host.split(':').next(),
        };
        name.is_some_and(|name| {
            name == "localhost"
                || name
                    .parse()
                    .is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        })
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.origin(), self.path)
    }
}

impl FromStr for PublicUrl {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let error = || {
            ParseError::about(
                text,
                "is not a web address",
                "write it like \"https://hpc.example.org/portal\"",
            )
        };
        let (scheme, rest) = text.split_once("://").ok_or_else(error)?;
        let (secure, own_port) = match scheme.to_ascii_lowercase().as_str() {
            "https" => (true, ":443"),
            "http" => (false, ":80"),
            _ => return Err(error()),
        };
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let only = |text: &str, marks: &str| {
            text.chars()
                .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        if host.is_empty() || !only(host, "-.:[]") || !only(path, "-._~/") || path.contains("//") {
            return Err(error());
        }
        Ok(PublicUrl {
            secure,
            host: host
                .strip_suffix(own_port)
                .unwrap_or(host)
                .to_ascii_lowercase(),
            path: path.trim_end_matches('/').to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_kept_as_a_browser_sends_it() {
        let url: PublicUrl = "HTTPS://HPC.example.org:443/a/b/".parse().unwrap();
        assert_eq!(url.to_string(), "https://hpc.example.org/a/b");
        assert!(!url.is_loopback());
        assert!(
            "http://[::1]:80"
                .parse::<PublicUrl>()
                .unwrap()
                .is_loopback()
        );
        for text in [
            "hpc.example.org",
            "ftp://a",
            "http://",
            "http://a/?b",
            "http://a@b",
            "http://a//b",
        ] {
            assert!(text.parse::<PublicUrl>().is_err(), "{text}");
        }
    }
}
