//! Slurm's patterns for the names of input and output files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// What Slurm prints for `%a` outside an array.
const NO_ARRAY_TASK: u32 = u32::MAX - 1;
const WIDEST_PADDING: usize = 10;

/// What a pattern's letters stand for.
#[derive(Clone, Copy, Debug, Default)]
pub struct PatternFacts<'a> {
    pub job: u64,
    /// The array's job id and this task's index.
    pub array: Option<(u64, u32)>,
    pub name: &'a str,
    pub user: &'a str,
    pub node: &'a str,
    /// The node's position in the step.
    pub node_index: u32,
    pub task: u32,
    /// `None` is the batch script.
    pub step: Option<u32>,
}

/// Expands `%j %J %A %a %x %u %N %n %t %s %%`, where numbers may be padded as in `%4j`.
///
/// As in Slurm, a backslash anywhere turns expansion off and an unknown letter is kept as written.
/// A relative pattern gives a relative path.
pub fn output_path(pattern: &[u8], facts: &PatternFacts<'_>) -> PathBuf {
    let mut path = Vec::with_capacity(pattern.len() + 16);
    if pattern.contains(&b'\\') {
        path.extend(pattern.iter().filter(|&&byte| byte != b'\\'));
    } else {
        let mut rest = pattern;
        while let Some((&byte, after)) = rest.split_first() {
            rest = after;
            match (byte == b'%').then(|| expand(after, facts)).flatten() {
                Some((text, used)) => {
                    path.extend(text.bytes());
                    rest = &after[used..];
                }
                None => path.push(byte),
            }
        }
    }
    OsString::from_vec(path).into()
}

/// The text for what follows a `%`, and how many bytes that took.
fn expand(spec: &[u8], facts: &PatternFacts<'_>) -> Option<(String, usize)> {
    let digits = spec.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let width = spec[..digits].iter().fold(0, |width, digit| {
        WIDEST_PADDING.min(width * 10 + usize::from(digit - b'0'))
    });
    let padded = |number: u64| format!("{number:0width$}");
    let text = match (spec.get(digits)?, facts.step) {
        (b'%', _) => "%".to_owned(),
        (b'j', _) | (b'J', None) => padded(facts.job),
        (b'J', Some(step)) => format!("{}.{step}", padded(facts.job)),
        (b'A', _) => padded(facts.array.map_or(facts.job, |(parent, _)| parent)),
        (b'a', _) => padded(facts.array.map_or(NO_ARRAY_TASK, |(_, task)| task).into()),
        (b's', Some(step)) => padded(step.into()),
        (b's', None) => "batch".to_owned(),
        (b'n', _) => padded(facts.node_index.into()),
        (b't', _) => padded(facts.task.into()),
        (b'N', _) => facts.node.to_owned(),
        (b'u', _) => facts.user.to_owned(),
        (b'x', _) => facts.name.to_owned(),
        _ => return None,
    };
    Some((text, digits + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_expand_as_in_slurm() {
        let batch = PatternFacts {
            job: 128,
            name: "fit%j",
            user: "ada",
            node: "n1",
            ..PatternFacts::default()
        };
        let task = PatternFacts {
            array: Some((120, 8)),
            step: Some(2),
            task: 3,
            node_index: 1,
            ..batch
        };
        for (pattern, facts, path) in [
            ("slurm-%j.out", batch, "slurm-128.out"),
            ("%x-%u-%N", batch, "fit%j-ada-n1"),
            ("%A_%a", batch, "128_4294967294"),
            ("%J.%s", batch, "128.batch"),
            ("%A_%3a.%J", task, "120_008.128.2"),
            ("%5j-%2t-%n-%s", task, "00128-03-1-2"),
            ("%99999999999999999999999j", batch, "0000000128"),
            ("100%%j %q %4", batch, "100%j %q %4"),
            ("\\%j-%x", batch, "%j-%x"),
        ] {
            assert_eq!(output_path(pattern.as_bytes(), &facts).as_os_str(), path);
        }
    }
}
