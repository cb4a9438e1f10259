//! `--export`: which of the submitter's variables a job gets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::str::FromStr;

use site::ParseError;

/// Without `ALL`, Slurm starts from the user's login environment. These stand in for it.
const LOGIN: [&str; 7] = [
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "PATH",
    "LANG",
    "XDG_STATE_HOME",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Export {
    all: bool,
    /// Each with its new value, or none to keep the submitter's.
    named: Vec<(String, Option<String>)>,
}

impl Default for Export {
    fn default() -> Self {
        Self {
            all: true,
            named: Vec::new(),
        }
    }
}

impl FromStr for Export {
    type Err = ParseError;

    fn from_str(list: &str) -> Result<Self, ParseError> {
        let mut export = Self {
            all: false,
            named: Vec::new(),
        };
        let mut quote = None;
        let items = list.split(|c| {
            if matches!(c, '"' | '\'') && quote.is_none_or(|open| open == c) {
                quote = quote.xor(Some(c));
            }
            c == ',' && quote.is_none()
        });
        for item in items.filter(|item| !item.is_empty()) {
            let (name, value) = item
                .split_once('=')
                .map_or((item, None), |(n, v)| (n, Some(v)));
            match (name.to_ascii_uppercase().as_str(), value) {
                ("ALL", None) => export.all = true,
                ("NONE" | "NIL", None) => {}
                _ if name.is_empty() || name.contains(char::is_whitespace) => {
                    let remedy = "write it like ALL,NAME=value";
                    return Err(ParseError::about(item, "does not name a variable", remedy));
                }
                _ => export
                    .named
                    .push((name.into(), value.map(|value| unquoted(value).into()))),
            }
        }
        Ok(export)
    }
}

fn unquoted(value: &str) -> &str {
    let inside = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(value)
}

impl Export {
    /// The job's environment. It always has the variables by which Slurm's commands find their way.
    pub fn apply(&self, submitters: &[(OsString, OsString)]) -> BTreeMap<OsString, OsString> {
        let wanted = |name: &str| {
            LOGIN.contains(&name)
                || ["SLURM_", "HPCSITE_"]
                    .iter()
                    .any(|prefix| name.starts_with(prefix))
                || self.named.iter().any(|(named, _)| named == name)
        };
        let kept = submitters
            .iter()
            .filter(|(name, _)| self.all || name.to_str().is_some_and(wanted));
        let set = self
            .named
            .iter()
            .filter_map(|(name, value)| Some((name.into(), value.as_ref()?.into())));
        kept.cloned().chain(set).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exported(list: &str) -> String {
        let own = [("A", "1"), ("B", "2"), ("HOME", "/h")].map(|(k, v)| (k.into(), v.into()));
        let job = list.parse::<Export>().unwrap().apply(&own);
        let pairs: Vec<_> = job
            .iter()
            .map(|(k, v)| format!("{}={}", k.display(), v.display()))
            .collect();
        pairs.join(" ")
    }

    #[test]
    fn chooses_and_sets_variables() {
        assert_eq!(exported("ALL,B=9"), "A=1 B=9 HOME=/h");
        assert_eq!(exported("NONE"), "HOME=/h");
        assert_eq!(exported("A,C='x,y=z'"), "A=1 C=x,y=z HOME=/h");
        assert!("ALL, A=1".parse::<Export>().is_err());
    }
}
