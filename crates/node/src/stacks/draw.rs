//! A tree as text, and as a picture.

use std::fmt::{self, Write};

use protocol::words::counted;

use super::{Branch, Tree};
use crate::Ids;

/// How many ranges of ranks are written out. The JSON has them all.
const RANGES: usize = 6;
const MOST_ODD: usize = 10;
/// Of the picture. With more, nothing could be seen in it.
const MOST_BOXES: usize = 400;

/// Of the picture, in pixels.
const LETTER: f64 = 7.25;
const LINE: f64 = 17.0;
const PAD: f64 = 9.0;
const GAP: f64 = 26.0;

fn ranks(ranks: &Ids) -> String {
    match ranks.len() {
        1 => format!("rank {ranks}"),
        count if ranks.brief(RANGES).contains('…') || count > 8 => {
            format!("{count} ranks: {}", ranks.brief(RANGES))
        }
        _ => format!("ranks {ranks}"),
    }
}

impl Branch {
    /// This and what follows it before anything forks or ends.
    fn stem(&self) -> Vec<&Branch> {
        let only = |branch: &&'_ Branch| branch.waits.is_empty() && branch.branches.len() == 1;
        std::iter::successors(Some(self), |&branch| {
            only(&branch).then(|| &branch.branches[0])
        })
        .collect()
    }

    fn waits(&self) -> impl Iterator<Item = String> {
        self.waits
            .iter()
            .map(|(wait, which)| match *which == self.ranks {
                true => wait.clone(),
                false => format!("{wait}: {}", ranks(which)),
            })
    }

    /// `lead` goes before its first line, and `indent` before the others.
    fn write(
        &self,
        f: &mut fmt::Formatter<'_>,
        lead: &str,
        indent: &str,
        was_odd: bool,
    ) -> fmt::Result {
        let stem = self.stem();
        let last = stem[stem.len() - 1];
        let mark = if self.odd && !was_odd {
            "  <-- odd"
        } else {
            ""
        };
        writeln!(f, "{lead}{}  [{}]{mark}", self.frame, ranks(&self.ranks))?;
        stem[1..]
            .iter()
            .try_for_each(|branch| writeln!(f, "{indent}{}", branch.frame))?;
        last.waits()
            .try_for_each(|wait| writeln!(f, "{indent}({wait})"))?;
        for (at, branch) in last.branches.iter().enumerate() {
            let (lead, more) = if at + 1 == last.branches.len() {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            branch.write(
                f,
                &format!("{indent}{lead}"),
                &format!("{indent}{more}"),
                self.odd,
            )?;
        }
        Ok(())
    }
}

impl Tree {
    fn heading(&self) -> String {
        let stacks = counted(self.classes.len() as u64, "distinct stack");
        format!("{}, {stacks}", counted(self.ranks.len() as u64, "rank"))
    }

    /// What to look at first.
    fn findings(&self) -> Vec<String> {
        let usual = self.classes.iter().find(|class| !class.odd);
        let odd = self
            .classes
            .iter()
            .rev()
            .filter(|class| class.odd)
            .take(MOST_ODD)
            .map(|class| {
                let frames = class
                    .frames
                    .iter()
                    .zip(usual.iter().flat_map(|usual| &usual.frames));
                let shared = frames.take_while(|(own, usual)| own == usual).count();
                let own = class
                    .frames
                    .iter()
                    .skip(shared.min(class.frames.len() - 1))
                    .take(4);
                let own: Vec<_> = own.map(String::as_str).collect();
                let place = format!("pid {} on {}", class.pid, class.node);
                format!(
                    "Odd one out: {}, in {} ({place}).",
                    ranks(&class.ranks),
                    own.join(" > ")
                )
            });
        let remarks = self.remarks.iter().map(|remark| match remark.ranks.len() {
            0 => format!("{}.", remark.text),
            1 => format!("Rank {} {}.", remark.ranks, remark.text),
            _ => format!("Ranks {} {}.", remark.ranks.brief(RANGES), remark.text),
        });
        odd.chain(remarks).collect()
    }

    /// From left to right, with a box for each stretch of frames that the same ranks share.
    pub fn svg(&self) -> String {
        let mut picture = Picture::default();
        let mut top = PAD;
        for (at, line) in [self.heading()].iter().chain(&self.findings()).enumerate() {
            picture.text(PAD, top, if at == 0 { "head" } else { "note" }, line);
            top += LINE;
        }
        top += PAD;
        for root in &self.roots {
            top = picture.branch(root, PAD, top);
        }
        let (width, body) = ((picture.right + PAD).ceil(), picture.body);
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{top}\" viewBox=\"0 0 {width} {top}\" role=\"img\">\n\
             <title>{}</title>\n<style>\n{}</style>\n<rect class=\"page\" width=\"100%\" height=\"100%\"/>\n{body}</svg>\n",
            self.heading(),
            include_str!("tree.css")
        )
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}.", self.heading())?;
        self.findings()
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))?;
        self.roots.iter().try_for_each(|root| {
            writeln!(f)?;
            root.write(f, "", "", false)
        })
    }
}

#[derive(Default)]
struct Picture {
    body: String,
    right: f64,
    boxes: usize,
}

fn width(text: &str) -> f64 {
    (text.chars().count() as f64 * LETTER).ceil()
}

impl Picture {
    fn text(&mut self, left: f64, top: f64, class: &str, text: &str) {
        self.right = self.right.max(left + width(text));
        let (y, text) = (
            top + LINE - 4.0,
            text.replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;"),
        );
        let _ = writeln!(
            self.body,
            r#"<text class="{class}" x="{left}" y="{y}">{text}</text>"#
        );
    }

    /// Returns where the next one below it may begin.
    fn branch(&mut self, branch: &Branch, left: f64, top: f64) -> f64 {
        let stem = branch.stem();
        let last = stem[stem.len() - 1];
        let frames = stem
            .iter()
            .map(|branch| ("frame", branch.frame.chars().take(60).collect()));
        let waits = last.waits().map(|wait| ("wait", wait));
        let lines: Vec<(_, String)> = [("ranks", ranks(&branch.ranks))]
            .into_iter()
            .chain(frames)
            .chain(waits)
            .collect();
        let wide = lines
            .iter()
            .map(|(_, line)| width(line))
            .fold(0.0, f64::max)
            + 2.0 * PAD;
        let (high, class) = (
            lines.len() as f64 * LINE + PAD,
            if branch.odd { "odd" } else { "usual" },
        );
        let _ = writeln!(
            self.body,
            r#"<g class="{class}"><rect x="{left}" y="{top}" width="{wide}" height="{high}" rx="6"/>"#
        );
        for (at, (class, line)) in lines.iter().enumerate() {
            self.text(left + PAD, top + PAD / 2.0 + at as f64 * LINE, class, line);
        }
        self.body.push_str("</g>\n");
        (self.right, self.boxes) = (self.right.max(left + wide), self.boxes + 1);
        let (edge, mut next) = (left + wide, top);
        for (at, child) in last.branches.iter().enumerate() {
            if self.boxes >= MOST_BOXES && !child.odd && at > 0 {
                self.text(
                    edge + GAP,
                    next,
                    "note",
                    &format!("and {} more", last.branches.len() - at),
                );
                next += LINE + PAD;
                break;
            }
            let (from, to, half) = (top + LINE * 0.75, next + LINE * 0.75, GAP / 2.0);
            let _ = writeln!(
                self.body,
                r#"<path d="M{edge} {from}h{half}V{to}h{half}"/>"#
            );
            next = self.branch(child, edge + GAP, next);
        }
        next.max(top + high + PAD)
    }
}
