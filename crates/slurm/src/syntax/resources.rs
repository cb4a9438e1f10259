//! How resources are asked for.

use std::ops::RangeInclusive;

use sched::Constraint;
use site::{Bytes, NodeName, ParseError, hostlist, limits};

use super::{count, number};

/// Reads `4G` or `500`. Units are binary however they are spelt, and the default is MiB.
pub fn memory(text: &str) -> Result<Bytes, ParseError> {
    let error = || {
        ParseError::about(
            text,
            "is not an amount of memory",
            "write it like 500M or 4G",
        )
    };
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = match lower[number.len()..].split_at_checked(1) {
        None => "m",
        Some((unit @ ("k" | "m" | "g" | "t"), "" | "b" | "ib")) => unit,
        _ => return Err(error()),
    };
    let bytes: Bytes = format!("{number}{unit}").parse().map_err(|_| error())?;
    if bytes > limits::MEMORY_PER_NODE {
        return Err(ParseError::about(
            text,
            "is more than any node has",
            "check its unit",
        ));
    }
    Ok(Bytes::from_mib(bytes.0.div_ceil(Bytes::MIB.0)))
}

/// Reads `4` or `2-8`.
pub fn range(text: &str) -> Result<RangeInclusive<u32>, ParseError> {
    let (least, most) = text.split_once('-').unwrap_or((text, text));
    Some(count(least)?..=count(most)?)
        .filter(|range| !range.is_empty())
        .ok_or_else(|| ParseError::about(text, "runs backwards", "put the smaller number first"))
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuCount {
    pub model: Option<String>,
    pub count: u32,
}

/// Reads `2` or `v100:2`.
pub fn gpus(text: &str) -> Result<GpuCount, ParseError> {
    if text.contains(',') {
        return Err(ParseError::about(
            text,
            "names several kinds",
            "ask for one model of GPU",
        ));
    }
    let (model, count) = text
        .split_once(':')
        .map_or((None, text), |(m, n)| (Some(m.into()), n));
    Ok(GpuCount {
        model,
        count: number(count)?,
    })
}

/// Reads `gpu`, `gpu:2`, `gpu:v100`, `gpu:v100:2` or `none`.
pub fn gres(text: &str) -> Result<GpuCount, ParseError> {
    let plain = text
        .strip_prefix("gres:")
        .or(text.strip_prefix("gres/"))
        .unwrap_or(text);
    let (kind, rest) = plain.split_once([':', '=']).unwrap_or((plain, "1"));
    match kind.to_ascii_lowercase().as_str() {
        "none" | "" => Ok(GpuCount::default()),
        "gpu" if rest.contains([':', ',']) || !rest.contains(char::is_alphabetic) => gpus(rest),
        "gpu" => Ok(GpuCount {
            model: Some(rest.into()),
            count: 1,
        }),
        _ => Err(ParseError::about(
            text,
            "is not a GPU",
            "the only generic resource is gpu",
        )),
    }
}

/// Reads `matlab` or `matlab:2`.
pub fn licence(text: &str) -> Result<(String, u32), ParseError> {
    let (name, wanted) = text.split_once([':', '*']).unwrap_or((text, "1"));
    Ok((name.to_owned(), count(wanted)?))
}

/// Reads a host list or, as Slurm does if there is a `/` in it, a file of them.
pub fn hosts(text: &str) -> Result<Vec<NodeName>, ParseError> {
    if !text.contains('/') {
        return hostlist::expand(text)?
            .iter()
            .map(|name| name.parse())
            .collect();
    }
    let unreadable = |cause: &dyn std::fmt::Display| {
        ParseError::about(
            text,
            format_args!("cannot be read ({cause})"),
            "give a file of hosts",
        )
    };
    let bytes = std::fs::File::open(text).and_then(crate::Script::slurp);
    let bytes = bytes.map_err(|error| unreadable(&error))?;
    if bytes.len() > limits::SCRIPT_BYTES {
        return Err(unreadable(&"it is too large"));
    }
    let list = site::text::decode(&bytes).map_err(|error| unreadable(&error))?;
    let lines: Vec<_> = list
        .lines()
        .filter_map(|line| line.split('#').next())
        .collect();
    hostlist::expand(&lines.join(","))?
        .iter()
        .map(|name| name.parse())
        .collect()
}

/// Bounds on an expression, since multiplying out parentheses can grow exponentially.
const MOST_ALTERNATIVES: usize = 256;
const LONGEST_CONSTRAINT: usize = 1024;

/// Reads features joined by `&`, `,` and `|`, with parentheses. As in Slurm, operators apply from
/// left to right.
pub fn constraint(text: &str) -> Result<Constraint, ParseError> {
    let error = |fault| ParseError::about(text, fault, "write it like avx512&(v100|a100)");
    if text.contains(['[', '*', '!']) {
        return Err(error(
            "uses counts, brackets or negation, which are not supported",
        ));
    }
    if text.len() > LONGEST_CONSTRAINT {
        return Err(error("is too long"));
    }
    let compact = text.replace(char::is_whitespace, "");
    if compact.is_empty() {
        return Ok(Constraint::default());
    }
    match expression(&compact) {
        Some((alternatives, "")) => Ok(Constraint { alternatives }),
        _ => Err(error("is not a constraint, or is too involved")),
    }
}

type Alternatives = Vec<Vec<String>>;

fn expression(text: &str) -> Option<(Alternatives, &str)> {
    let (mut left, mut rest) = operand(text)?;
    while let Some(after) = rest.strip_prefix(['&', ',', '|']) {
        let (right, next) = operand(after)?;
        if rest.starts_with('|') {
            left.extend(right);
        } else {
            let both = left
                .iter()
                .flat_map(|a| right.iter().map(move |b| [&a[..], b].concat()));
            left = both.take(MOST_ALTERNATIVES + 1).collect();
        }
        if left.len() > MOST_ALTERNATIVES {
            return None;
        }
        rest = next;
    }
    Some((left, rest))
}

fn operand(text: &str) -> Option<(Alternatives, &str)> {
    if let Some(inside) = text.strip_prefix('(') {
        let (alternatives, rest) = expression(inside)?;
        return Some((alternatives, rest.strip_prefix(')')?));
    }
    let (feature, rest) = text.split_at(text.find(['&', ',', '|', '(', ')']).unwrap_or(text.len()));
    (!feature.is_empty()).then(|| (vec![vec![feature.to_owned()]], rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_binary_and_rounds_up_to_a_mebibyte() {
        for (text, mib) in [
            ("500", 500),
            ("4G", 4096),
            ("4gb", 4096),
            ("1.5G", 1536),
            ("1K", 1),
        ] {
            assert_eq!(memory(text), Ok(Bytes::from_mib(mib)), "{text}");
        }
        for text in ["", "G", "-1", "4X", "4Gigs", "99999999T"] {
            assert!(memory(text).is_err(), "{text}");
        }
    }

    #[test]
    fn gres_names_gpus() {
        for (text, model, count) in [
            ("gpu", None, 1),
            ("gpu:2", None, 2),
            ("gpu:2080ti", Some("2080ti"), 1),
            ("gres/gpu:v100:4", Some("v100"), 4),
            ("none", None, 0),
        ] {
            assert_eq!(
                gres(text),
                Ok(GpuCount {
                    model: model.map(Into::into),
                    count
                }),
                "{text}"
            );
        }
        assert!(gres("mps:100").is_err() && gres("gpu:1,nic:1").is_err());
    }

    #[test]
    fn constraints_are_multiplied_out() {
        for (text, flat) in [("a,b", "a&b"), ("a&(b|c)", "a&b|a&c"), ("a|b&c", "a&c|b&c")] {
            assert_eq!(constraint(text).unwrap().to_string(), flat);
        }
        for text in ["a&", "(a", "a)", "[a*2&b]", &["(a|b)"; 20].join("&")] {
            assert!(constraint(text).is_err(), "{text}");
        }
    }
}
