//! What a browser sends in a query or a form.

use std::str::FromStr;

use site::ParseError;

use crate::reply::{Outcome, Problem};

#[derive(Clone, Debug, Default)]
pub struct Form {
    fields: Vec<(String, String)>,
    /// An upload, as it was saved.
    pub file: Option<Vec<u8>>,
    /// Every upload, under the name that it had.
    pub uploads: Vec<(String, hyper::body::Bytes)>,
}

impl Form {
    pub fn decode(bytes: &[u8]) -> Form {
        let mut form = Form::default();
        form_urlencoded::parse(bytes).for_each(|(name, value)| form.add(name.into_owned(), &value));
        form
    }

    pub fn add(&mut self, name: String, value: &str) {
        self.fields.push((name, value.replace("\r\n", "\n")));
    }

    /// Exactly as it was typed, if the form had the field at all.
    pub fn typed(&self, name: &str) -> Option<&str> {
        self.fields
            .iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value.as_str())
    }

    /// Empty if it was left blank.
    pub fn text(&self, name: &str) -> &str {
        self.typed(name).unwrap_or_default().trim()
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    /// Of checkboxes that share a name.
    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.fields
            .iter()
            .filter(move |(known, _)| known == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn read<T>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, ParseError>,
    ) -> Outcome<Option<T>> {
        Ok(self.given(name).map(parse).transpose()?)
    }

    pub fn optional<T: FromStr<Err = ParseError>>(&self, name: &str) -> Outcome<Option<T>> {
        self.read(name, str::parse)
    }

    /// `label` is what the page calls the field.
    pub fn required<T: FromStr<Err = ParseError>>(&self, name: &str, label: &str) -> Outcome<T> {
        self.optional(name)?
            .ok_or_else(|| Problem::invalid(format!("{label} is missing"), "fill it in"))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Outcome<Option<T>> {
        self.read(name, |text| {
            text.parse()
                .map_err(|_| ParseError::about(text, "is not a whole number", "write it in digits"))
        })
    }

    /// Names apart by commas or spaces.
    pub fn list<T: FromStr<Err = ParseError>>(&self, name: &str) -> Outcome<Vec<T>> {
        let items = self
            .text(name)
            .split(|c: char| c.is_whitespace() || c == ',' || c == ';');
        Ok(items
            .filter(|item| !item.is_empty())
            .map(str::parse)
            .collect::<Result<_, _>>()?)
    }

    /// As a query, without some fields.
    pub fn encode(&self, without: &[&str]) -> String {
        let kept = self
            .fields
            .iter()
            .filter(|(name, _)| !without.contains(&name.as_str()));
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(kept)
            .finish()
    }
}
