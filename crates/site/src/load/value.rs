//! Reads values out of the parsed TOML. A fault is noted and reading goes on, so that one run
//! finds them all: `None` means absent or already reported.

use std::cell::RefCell;
use std::ops::Range;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::diagnostic::{Finding, Severity};
use crate::keys::{self, Key, Shape};
use crate::text::quoted;
use crate::{ParseError, Seconds, Su, limits, suggest};

pub type Findings = RefCell<Vec<Finding>>;

/// A value in the file, and the shape it should have.
#[derive(Clone)]
pub struct Value<'a> {
    findings: &'a Findings,
    pub key: &'a str,
    key_span: Range<usize>,
    toml: &'a Spanned<DeValue<'a>>,
    shape: &'static Shape,
}

/// A table whose keys have been checked.
#[derive(Default)]
pub struct Table<'a> {
    values: Vec<Value<'a>>,
    /// Keys that were suggested for misspelt ones, and so are not also reported as missing.
    meant: Vec<&'static str>,
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.values.iter().find(|value| value.key == key)
    }

    pub fn lacks(&self, key: &str) -> bool {
        self.get(key).is_none() && !self.meant.contains(&key)
    }

    /// The table under `key`, which is empty if there is none.
    pub fn table(&self, key: &str) -> Self {
        self.get(key).and_then(Value::table).unwrap_or_default()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.expect(DeValue::as_bool)
    }

    pub fn count(&self, key: &str) -> Option<u32> {
        self.get(key)?.count()
    }

    pub fn choice(&self, key: &str) -> Option<&'static str> {
        self.get(key)?.choice()
    }

    pub fn parse<T: FromStr<Err = ParseError>>(&self, key: &str) -> Option<T> {
        self.get(key)?.read(str::parse)
    }

    pub fn duration(&self, key: &str, at_least: Seconds) -> Option<Seconds> {
        self.get(key)?.read(|text| match text.parse()? {
            length if (at_least..=limits::DURATION).contains(&length) => Ok(length),
            _ => {
                let remedy = format!("give from {at_least} to {}", limits::DURATION);
                Err(ParseError::about(text, "is out of range", remedy))
            }
        })
    }

    /// The strings of a list, each with its own place.
    pub fn items(&self, key: &str) -> Vec<Value<'a>> {
        self.get(key).map(Value::items).unwrap_or_default()
    }

    pub fn parse_each<T: FromStr<Err = ParseError>>(&self, key: &str) -> Vec<T> {
        self.read_each(key, str::parse)
    }

    pub fn read_each<T>(&self, key: &str, read: impl Fn(&str) -> Result<T, ParseError>) -> Vec<T> {
        let items = self.items(key);
        items.iter().filter_map(|item| item.read(&read)).collect()
    }
}

impl<'a> Value<'a> {
    pub fn root(toml: &'a Spanned<DeValue<'a>>, findings: &'a Findings) -> Self {
        Self {
            findings,
            key: "",
            key_span: 0..0,
            toml,
            shape: &keys::FILE,
        }
    }

    fn note(&self, severity: Severity, span: Range<usize>, fault: ParseError) {
        self.findings.borrow_mut().push(Finding {
            severity,
            span,
            fault,
        });
    }

    pub fn error(&self, cause: impl Into<String>, remedy: impl Into<String>) {
        self.note(
            Severity::Error,
            self.toml.span(),
            ParseError::new(cause, remedy),
        );
    }

    pub fn warn(&self, cause: impl Into<String>, remedy: impl Into<String>) {
        self.note(
            Severity::Warning,
            self.toml.span(),
            ParseError::new(cause, remedy),
        );
    }

    /// Reports a fault at this value.
    pub fn check<T>(&self, result: Result<T, ParseError>) -> Option<T> {
        result
            .map_err(|fault| self.error(fault.cause, fault.remedy))
            .ok()
    }

    /// Reads the name that this value stands under.
    pub fn read_key<T>(&self, read: impl FnOnce(&'a str) -> Result<T, ParseError>) -> Option<T> {
        read(self.key)
            .map_err(|fault| self.note(Severity::Error, self.key_span.clone(), fault))
            .ok()
    }

    fn expect<T>(&self, take: impl FnOnce(&'a DeValue<'a>) -> Option<T>) -> Option<T> {
        let taken = take(self.toml.get_ref());
        if taken.is_none() {
            let cause = format!("this is not a valid value for {}", quoted(self.key));
            let is_bare = matches!(self.shape, Shape::Flag | Shape::Count { .. });
            let quotes = if is_bare && self.toml.get_ref().is_str() {
                ", without quotes"
            } else {
                ""
            };
            self.error(
                cause,
                format!("it should be {}{quotes}", self.shape.describe()),
            );
        }
        taken
    }

    pub fn read<T>(&self, read: impl FnOnce(&'a str) -> Result<T, ParseError>) -> Option<T> {
        self.check(read(self.expect(DeValue::as_str)?.trim()))
    }

    /// With the space around it.
    pub fn whole_text(&self) -> Option<&'a str> {
        self.expect(DeValue::as_str)
    }

    pub fn count(&self) -> Option<u32> {
        let Shape::Count { min, max } = *self.shape else {
            return None;
        };
        self.expect(|toml| {
            integer(toml)?
                .try_into()
                .ok()
                .filter(|n| (min..=max).contains(n))
        })
    }

    fn choice(&self) -> Option<&'static str> {
        let Shape::Choice(words) = self.shape else {
            return None;
        };
        self.expect(|toml| {
            let text = toml.as_str()?.trim();
            words
                .iter()
                .copied()
                .find(|word| word.eq_ignore_ascii_case(text))
        })
    }

    /// Takes a float by its digits, so that it is exact.
    pub fn amount(&self) -> Option<Su> {
        let digits = self.expect(|toml| match toml {
            DeValue::String(text) => Some(text.to_string()),
            DeValue::Float(float) => Some(float.as_str().to_owned()),
            _ => integer(toml).map(|whole| whole.to_string()),
        })?;
        let amount = self.check(digits.parse())?;
        self.expect(|_| (amount >= Su::ZERO).then_some(amount))
    }

    fn children(&self, table: &'a DeTable<'a>, shape: &'static Shape) -> Vec<Self> {
        let findings = self.findings;
        let children = table.iter().map(|(key, toml)| Self {
            findings,
            key: key.get_ref(),
            key_span: key.span(),
            toml,
            shape,
        });
        children.collect()
    }

    pub fn is_list(&self) -> bool {
        self.toml.get_ref().is_array()
    }

    /// The items of a list, or this value if it stands alone.
    pub fn items(&self) -> Vec<Self> {
        match self.toml.get_ref().as_array() {
            Some(items) => items
                .iter()
                .map(|toml| Self {
                    toml,
                    ..self.clone()
                })
                .collect(),
            None => vec![self.clone()],
        }
    }

    /// The keys of a table that is read, and has its faults reported, elsewhere.
    pub fn keys(&self) -> Vec<&'a str> {
        let entries = self.toml.get_ref().as_table().into_iter().flatten();
        entries.map(|(key, _)| key.get_ref().as_ref()).collect()
    }

    /// The entries of a table whose keys the site chooses.
    pub fn named(&self) -> Option<Vec<Self>> {
        let Shape::Named(shape) = self.shape else {
            return None;
        };
        Some(self.children(self.expect(DeValue::as_table)?, shape))
    }

    /// Opens a table, reporting the keys it should not have and those it lacks.
    pub fn table(&self) -> Option<Table<'a>> {
        let Shape::Table(keys) = *self.shape else {
            return None;
        };
        let mut table = Table::default();
        for child in self.children(self.expect(DeValue::as_table)?, self.shape) {
            match keys.iter().find(|key| key.name == child.key) {
                Some(key) => table.values.push(Self {
                    shape: &key.shape,
                    ..child
                }),
                None => table.meant.extend(child.report_unknown(keys)),
            }
        }
        for key in keys
            .iter()
            .filter(|key| key.required && table.lacks(key.name))
        {
            let owner = if self.key.is_empty() {
                "the file".into()
            } else {
                quoted(self.key)
            };
            let remedy = match key.shape {
                Shape::Named(_) => format!("add a [{}.NAME] table", key.name),
                Shape::Table(_) => format!("add a [{}] table", key.name),
                _ => format!("add {}, {}", key.name, key.shape.describe()),
            };
            self.error(format!("{owner} has no \"{}\"", key.name), remedy);
        }
        Some(table)
    }

    /// Returns the key that was probably meant.
    fn report_unknown(&self, keys: &'static [Key]) -> Option<&'static str> {
        let names = || keys.iter().map(|key| key.name);
        let meant = suggest::nearest(self.key, names());
        let remedy = match (meant, keys::FILE.home_of(self.key)) {
            (Some(meant), _) => format!("did you mean \"{meant}\"?"),
            (None, Some(home)) if home.is_empty() => "it belongs at the top of the file".into(),
            (None, Some(home)) => format!("it belongs in [{}]", home.join(".")),
            (None, None) => format!(
                "the keys here are {}",
                names().collect::<Vec<_>>().join(", ")
            ),
        };
        let fault = ParseError::new(format!("unknown key {}", quoted(self.key)), remedy);
        self.note(Severity::Error, self.key_span.clone(), fault);
        meant
    }
}

pub fn integer(toml: &DeValue) -> Option<u64> {
    let integer = toml.as_integer()?;
    u64::from_str_radix(integer.as_str(), integer.radix()).ok()
}
