//! The few lines of a build's log that say why it failed.

use std::collections::VecDeque;
use std::io::BufRead;

use crate::render::{clipped, one_line};

/// Of the causes, the first: later errors follow from them. Of the verdicts, the last.
const CAUSES: usize = 5;
const VERDICTS: usize = 3;
const LONGEST: usize = 240;

/// What compilers, linkers, build systems, shells and Lmod say.
#[rustfmt::skip]
const CAUSE: [&str; 13] = [
    ": error", "error #", "fatal error", "undefined reference", "cannot find -l", "cmake error", ": *** ", "command not found",
    "no such file or directory", "permission denied", "no space left", "segmentation fault", "module(s) are unknown",
];
/// What EasyBuild, Apptainer, Python, hpcsite and the engines end with.
#[rustfmt::skip]
const VERDICT: [&str; 6] = ["error:", "fatal:", "slurmstepd", "killed", "traceback", "hpcsite:"];

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Line {
    pub number: usize,
    pub text: String,
}

/// If no line stands out, the last ones.
pub fn of(log: impl BufRead) -> Vec<Line> {
    let (mut causes, mut verdicts, mut last) = (Vec::new(), VecDeque::new(), VecDeque::new());
    let keep = |lines: &mut VecDeque<Line>, line: Line| {
        lines.retain(|old| old.text != line.text);
        lines.push_back(line);
        lines.drain(..lines.len().saturating_sub(VERDICTS));
    };
    for (bytes, number) in log.split(b'\n').map_while(Result::ok).zip(1..) {
        let text = String::from_utf8_lossy(&bytes);
        let text = clipped(&one_line(&site::text::unstyled(&text)), LONGEST);
        let (lower, line) = (text.to_lowercase(), Line { number, text });
        if lower.starts_with("== ") {
            // A command that EasyBuild saw succeed has caused nothing, whatever it said.
            if lower.contains("command completed successfully") || lower.contains("info starting ")
            {
                causes.clear();
            }
        } else if VERDICT.iter().any(|start| lower.starts_with(start)) {
            keep(&mut verdicts, line);
        } else if CAUSE.iter().any(|part| lower.contains(part)) {
            if causes.len() < CAUSES && causes.iter().all(|old: &Line| old.text != line.text) {
                causes.push(line);
            }
        } else if !lower.is_empty() {
            keep(&mut last, line);
        }
    }
    causes.extend(verdicts);
    causes.sort_by_key(|line| line.number);
    if causes.is_empty() {
        last.into()
    } else {
        causes
    }
}
