//! What is wrong with a file, and where.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Serialize;

use crate::{ParseError, text};

/// How many are drawn for a terminal. The data has them all.
const MOST_SHOWN: usize = 100;
/// How many characters of a line are kept.
const MOST_QUOTED: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    pub severity: Severity,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    pub message: String,
    pub remedy: String,
    #[serde(skip)]
    source: String,
    #[serde(skip)]
    marked: Range<usize>,
}

/// Everything found in one file, in the order of its lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Diagnostics {
    #[serde(skip)]
    file: String,
    list: Vec<Diagnostic>,
}

/// A diagnostic whose place is still a range of bytes.
pub(crate) struct Finding {
    pub severity: Severity,
    pub span: Range<usize>,
    pub fault: ParseError,
}

impl Diagnostics {
    pub(crate) fn locate(text: &str, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| finding.span.start);
        let (mut line, mut column, mut line_start, mut reached) = (1, 1, 0, 0);
        let place = |Finding {
                         severity,
                         span,
                         fault,
                     }| {
            let start = text.floor_char_boundary(span.start);
            for (offset, c) in text[reached..start].char_indices() {
                column += 1;
                if c == '\n' {
                    (line, column, line_start) = (line + 1, 1, reached + offset + 1);
                }
            }
            reached = start;
            let source: String = text[line_start..]
                .chars()
                .take_while(|&c| c != '\n')
                .take(MOST_QUOTED)
                .collect();
            let within = |at: usize| source.floor_char_boundary(at.max(start) - line_start);
            let marked = within(start)..within(span.end);
            let ParseError {
                cause: message,
                remedy,
            } = fault;
            Diagnostic {
                severity,
                line,
                column,
                message,
                remedy,
                source,
                marked,
            }
        };
        Self {
            file: "site.toml".into(),
            list: findings.into_iter().map(place).collect(),
        }
    }

    /// Names the file in what is shown.
    pub fn in_file(self, path: &Path) -> Self {
        Self {
            file: text::printable(&path.to_string_lossy()).into_owned(),
            ..self
        }
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Diagnostic> {
        self.list.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn errors(&self) -> usize {
        self.iter()
            .filter(|found| found.severity == Severity::Error)
            .count()
    }
}

impl Diagnostic {
    fn draw(&self, file: &str) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        // Replaced byte for byte, so that the mark stays under its word.
        let harmless = |c: char| match c {
            _ if c == '\t' || !c.is_control() => c.to_string(),
            _ => "?".repeat(c.len_utf8()),
        };
        let snippet = Snippet::source(self.source.chars().map(harmless).collect::<String>())
            .path(file)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(self.marked.clone()));
        let report = level
            .primary_title(text::printable(&self.message))
            .element(snippet)
            .element(Level::HELP.message(text::printable(&self.remedy)));
        Renderer::plain().render(&[report])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown: Vec<_> = self
            .iter()
            .take(MOST_SHOWN)
            .map(|d| d.draw(&self.file))
            .collect();
        if self.list.len() > MOST_SHOWN {
            let more = self.list.len() - MOST_SHOWN;
            shown.push(format!(
                "and {more} more, which `hpcsite check --json` lists"
            ));
        }
        f.write_str(&shown.join("\n\n"))
    }
}

impl std::error::Error for Diagnostics {}
