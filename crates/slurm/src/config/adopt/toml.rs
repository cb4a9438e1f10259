//! Writes a site file as a person would lay it out.

use std::fmt::Display;

use site::text::printable;

const WIDTH: usize = 100;

#[derive(Default)]
pub struct Toml {
    text: String,
    /// Held back until the table has a key.
    heading: String,
}

pub fn string(text: impl Display) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    };
    format!(
        "\"{}\"",
        text.to_string().chars().map(escape).collect::<String>()
    )
}

pub fn key(name: &str) -> String {
    if name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    {
        name.to_owned()
    } else {
        string(name)
    }
}

impl Toml {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A paragraph of one line.
    pub fn remark(&mut self, remark: &str) {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        self.text += &format!("{gap}# {}\n", printable(remark));
    }

    pub fn table(&mut self, path: &str) {
        self.heading = format!("\n[{path}]\n");
    }

    /// A key whose value is already TOML.
    pub fn raw(&mut self, name: &str, value: impl Display) {
        self.text += &std::mem::take(&mut self.heading);
        self.text += &format!("{} = {value}\n", key(name));
    }

    pub fn number(&mut self, name: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.raw(name, value));
    }

    pub fn string(&mut self, name: &str, value: Option<impl Display>) {
        value
            .into_iter()
            .for_each(|value| self.raw(name, string(value)));
    }

    pub fn list(&mut self, name: &str, items: &[impl Display]) {
        let items: Vec<_> = items.iter().map(string).collect();
        match items.join(", ") {
            line if name.len() + line.len() + 5 <= WIDTH => {
                self.raw(name, format_args!("[{line}]"))
            }
            _ => self.raw(name, format_args!("[\n    {},\n]", items.join(",\n    "))),
        }
    }

    pub fn list_if_any(&mut self, name: &str, items: &[impl Display]) {
        if !items.is_empty() {
            self.list(name, items);
        }
    }
}
