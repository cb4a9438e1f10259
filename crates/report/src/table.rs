//! A table of figures.

use askama::Template;

#[derive(Template)]
#[template(path = "table.html")]
pub struct Table {
    pub caption: &'static str,
    /// The first is over the rows' names.
    pub headings: Vec<String>,
    pub rows: Vec<Row>,
    pub total: Option<Row>,
}

pub struct Row {
    pub name: String,
    /// In small print, under the name.
    pub note: String,
    pub figures: Vec<String>,
}

impl Table {
    pub fn new(
        caption: &'static str,
        headings: &[&str],
        rows: impl IntoIterator<Item = Row>,
    ) -> Table {
        Table {
            caption,
            headings: headings.iter().map(|&heading| heading.to_owned()).collect(),
            rows: rows.into_iter().collect(),
            total: None,
        }
    }

    pub fn with_total(self, total: Row) -> Table {
        let total = Some(total);
        Table { total, ..self }
    }
}

impl Row {
    pub fn new(name: impl Into<String>, figures: impl IntoIterator<Item = String>) -> Row {
        Row {
            name: name.into(),
            note: String::new(),
            figures: figures.into_iter().collect(),
        }
    }
}
