//! The text of a mail that has only HTML. No markup survives, so none is ever shown.
//!
//! The parser's own conversion loses `<div>` lines, `<pre>` and quotations, which are what an
//! error message and its history are written in.

use mail_parser::decoders::html::add_html_token;

const BLOCKS: [&str; 14] = [
    "blockquote",
    "div",
    "h1",
    "h2",
    "h3",
    "h4",
    "hr",
    "li",
    "ol",
    "p",
    "pre",
    "table",
    "tr",
    "ul",
];
const UNSEEN: [&str; 4] = ["script", "style", "template", "title"];

#[derive(Default)]
struct Writer {
    text: String,
    line: String,
    quotes: usize,
    is_preformatted: bool,
    link: Option<String>,
}

pub fn to_text(markup: &str) -> String {
    let lower = markup.to_ascii_lowercase();
    let after = |from: usize, end: &str| {
        lower[from..]
            .find(end)
            .map_or(lower.len(), |at| from + at + end.len())
    };
    let (mut out, mut at) = (Writer::default(), 0);
    while let Some(start) = lower[at..].find('<').map(|found| at + found) {
        out.words(&markup[at..start]);
        let rest = &lower[start + 1..];
        if !rest.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)) {
            out.line.push('<');
            at = start + 1;
            continue;
        }
        at = after(start, if rest.starts_with("!--") { "-->" } else { ">" });
        let opens = !rest.starts_with('/');
        let name = rest
            .trim_start_matches('/')
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default();
        if opens && UNSEEN.contains(&name) {
            at = after(after(at, &format!("</{name}")), ">");
        }
        out.tag(name, opens, &markup[start..at]);
    }
    out.words(&markup[at..]);
    out.end_line();
    out.text
}

fn unescaped(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (entity, rest) = piece.split_at(
            piece
                .find(';')
                .filter(|&end| end < 32)
                .map_or(0, |end| end + 1),
        );
        add_html_token(&mut plain, format!("&{entity}").as_bytes(), false);
        plain.push_str(rest);
    }
    plain
}

impl Writer {
    fn words(&mut self, markup: &str) {
        for c in unescaped(markup).chars() {
            match c {
                '\n' if self.is_preformatted => self.end_line(),
                '\u{a0}' => self.line.push(' '),
                _ if self.is_preformatted || !c.is_ascii_whitespace() => self.line.push(c),
                _ if self.line.is_empty() || self.line.ends_with(' ') => {}
                _ => self.line.push(' '),
            }
        }
    }

    fn tag(&mut self, name: &str, opens: bool, whole: &str) {
        if name == "br" || BLOCKS.contains(&name) && !self.line.is_empty() {
            self.end_line();
        }
        match (name, opens) {
            ("blockquote", true) => self.quotes += 1,
            ("blockquote", false) => self.quotes = self.quotes.saturating_sub(1),
            ("pre", _) => self.is_preformatted = opens,
            ("li", true) => self.line.push_str("- "),
            ("td" | "th", false) => self.line.push(' '),
            ("a", true) => {
                self.link = whole
                    .split(['"', '\''])
                    .find(|part| part.starts_with("http"))
                    .map(unescaped)
            }
            // Where a link leads is part of what it says.
            ("a", false) => {
                if let Some(link) = self
                    .link
                    .take()
                    .filter(|link| !self.line.ends_with(link.trim_end_matches('/')))
                {
                    self.line.push_str(&format!(" <{link}>"));
                }
            }
            _ => {}
        }
    }

    fn end_line(&mut self) {
        let mark = if self.quotes > 0 { "> " } else { "" };
        self.text.extend([mark, self.line.trim_end(), "\n"]);
        self.line.clear();
    }
}
