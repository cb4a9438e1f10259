//! The fields of forms. Each shows again what was typed in it, if its form was refused.

use std::fmt::Display;

use askama::Template;
use askama::filters::{HtmlSafe, Safe};
use protocol::Secret;

use crate::visit::Visit;

#[derive(Template)]
#[template(path = "field.html")]
pub struct Field {
    name: &'static str,
    label: &'static str,
    kind: &'static str,
    hint: String,
    typed: Option<String>,
    initial: String,
    required: bool,
    /// Each with its value and its text.
    choices: Vec<(String, String)>,
}

impl HtmlSafe for Field {}

impl Visit<'_> {
    /// No two on a page may share a name.
    pub(super) fn field(&self, name: &'static str, label: &'static str) -> Field {
        Field {
            name,
            label,
            kind: "text",
            hint: String::new(),
            typed: self
                .form
                .typed(name)
                .or(self.query.typed(name))
                .map(str::to_owned),
            initial: String::new(),
            required: false,
            choices: Vec::new(),
        }
    }

    /// What every form that is posted carries.
    pub(super) fn guard(&self) -> Safe<String> {
        Safe(format!(
            r#"<input type="hidden" name="csrf" value="{}">"#,
            self.form_token().unwrap_or_default()
        ))
    }

    /// What a form that moves money carries as well: see [`Visit::call_for_form`].
    pub(super) fn once(&self) -> Safe<String> {
        let key = Secret::new().map(|secret| secret.reveal().to_owned());
        Safe(format!(
            r#"<input type="hidden" name="once" value="{}">"#,
            key.unwrap_or_default()
        ))
    }
}

impl Field {
    /// An input's type, or `prose` or `code` for several lines.
    pub fn kind(self, kind: &'static str) -> Field {
        Field { kind, ..self }
    }

    pub fn hint(self, hint: impl Display) -> Field {
        Field {
            hint: hint.to_string(),
            ..self
        }
    }

    /// What it has until something is typed.
    pub fn or(self, initial: impl Display) -> Field {
        Field {
            initial: initial.to_string(),
            ..self
        }
    }

    pub fn required(self) -> Field {
        Field {
            required: true,
            ..self
        }
    }

    pub fn choice(mut self, value: impl Display, text: impl Display) -> Field {
        self.choices.push((value.to_string(), text.to_string()));
        Field {
            kind: "select",
            ..self
        }
    }

    pub fn choices<T: Display>(self, values: impl IntoIterator<Item = T>) -> Field {
        values
            .into_iter()
            .fold(self, |field, value| field.choice(&value, &value))
    }

    fn value(&self) -> &str {
        self.typed
            .as_deref()
            .filter(|_| self.kind != "password")
            .unwrap_or(&self.initial)
    }
}
