//! Slurm's notation for many names at once: `tara-c-[001-058,060]`.

use std::fmt::Write;
use std::ops::RangeInclusive;

use crate::{ParseError, limits};

/// The most digits in a number that is counted through. Longer ones are only text.
const DIGITS: usize = 18;
/// The longest name that a list may expand to: a full domain name.
const NAME_BYTES: usize = 255;

enum Piece<'a> {
    Text(&'a str),
    Numbers(Vec<Run>),
}

/// Consecutive numbers, padded with zeros to `width`.
struct Run {
    numbers: RangeInclusive<u64>,
    width: usize,
}

/// Every name in `list`, in the order written. Commas or spaces separate its items.
pub fn expand(list: &str) -> Result<Vec<String>, ParseError> {
    let mut in_brackets = false;
    let items = list.split(|c: char| {
        in_brackets = c == '[' || (in_brackets && c != ']');
        !in_brackets && (c == ',' || c.is_whitespace())
    });
    let mut patterns = Vec::new();
    let mut total = 0u64;
    for item in items.filter(|item| !item.is_empty()) {
        let pieces = parse(item)?;
        total = total.saturating_add(pieces.iter().map(Piece::count).fold(1, u64::saturating_mul));
        if total > limits::HOSTLIST_NAMES as u64 {
            let fault = format!("has more than {} names", limits::HOSTLIST_NAMES);
            return Err(ParseError::about(list, fault, "check its ranges"));
        }
        patterns.push(pieces);
    }
    let mut names = Vec::with_capacity(total as usize);
    for pieces in &patterns {
        generate(pieces, "", &mut names);
    }
    Ok(names)
}

fn parse(item: &str) -> Result<Vec<Piece<'_>>, ParseError> {
    let error = |fault| ParseError::about(item, fault, "write it like node[01-16,20]");
    let mut pieces = Vec::new();
    let mut rest = item;
    let mut length = 0;
    while !rest.is_empty() {
        let (piece, after) = if let Some(open) = rest.strip_prefix('[') {
            let (inside, after) = open.split_once(']').ok_or_else(|| error("lacks a ']'"))?;
            let runs = inside.split(',').map(parse_run).collect::<Result<_, _>>();
            (Piece::Numbers(runs.map_err(error)?), after)
        } else {
            let (text, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
            if text.contains(']') {
                return Err(error("lacks a '['"));
            }
            (Piece::Text(text), after)
        };
        length += piece.shortest();
        if length > NAME_BYTES {
            return Err(error("is too long for a name"));
        }
        pieces.push(piece);
        rest = after;
    }
    Ok(pieces)
}

fn parse_run(text: &str) -> Result<Run, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let read = |digits| number(str::trim(digits)).ok_or("has a range that is not made of numbers");
    let numbers = read(first)?..=read(last)?;
    if numbers.is_empty() {
        return Err("has a range that runs backwards");
    }
    Ok(Run {
        numbers,
        width: first.trim().len(),
    })
}

fn number(digits: &str) -> Option<u64> {
    let plain = digits.len() <= DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
    digits.parse().ok().filter(|_| plain)
}

impl Piece<'_> {
    fn count(&self) -> u64 {
        let size = |run: &Run| run.numbers.end() - run.numbers.start() + 1;
        match self {
            Self::Text(_) => 1,
            Self::Numbers(runs) => runs.iter().map(size).fold(0, u64::saturating_add),
        }
    }

    fn shortest(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Numbers(runs) => runs.iter().map(|run| run.width).min().unwrap_or(0),
        }
    }
}

fn generate(pieces: &[Piece], prefix: &str, names: &mut Vec<String>) {
    match pieces {
        [] => names.push(prefix.to_owned()),
        [Piece::Text(text), rest @ ..] => generate(rest, &format!("{prefix}{text}"), names),
        [Piece::Numbers(runs), rest @ ..] => {
            for Run { numbers, width } in runs {
                for number in numbers.clone() {
                    generate(rest, &format!("{prefix}{number:0width$}"), names);
                }
            }
        }
    }
}

/// The short form of `names`. Order and padding are kept, so [`expand`] gives them back.
pub fn fold(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut groups: Vec<(String, Vec<Run>)> = Vec::new();
    for name in names {
        let name = name.as_ref();
        let prefix = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &name[prefix.len()..];
        let Some(n) = number(digits) else {
            groups.push((name.to_owned(), Vec::new()));
            continue;
        };
        let alone = Run {
            numbers: n..=n,
            width: digits.len(),
        };
        match groups
            .last_mut()
            .filter(|(last, runs)| last == prefix && !runs.is_empty())
        {
            Some((_, runs)) => match runs.last_mut().filter(|run| run.leads_to(n, digits)) {
                Some(run) => run.numbers = *run.numbers.start()..=n,
                None => runs.push(alone),
            },
            None => groups.push((prefix.to_owned(), vec![alone])),
        }
    }
    let mut list = String::new();
    for (prefix, runs) in &groups {
        let separator = if list.is_empty() { "" } else { "," };
        let ranges = runs
            .iter()
            .map(Run::to_string)
            .collect::<Vec<_>>()
            .join(",");
        let (open, close) = if ranges.contains([',', '-']) {
            ("[", "]")
        } else {
            ("", "")
        };
        let _ = write!(list, "{separator}{prefix}{open}{ranges}{close}");
    }
    list
}

impl Run {
    fn leads_to(&self, next: u64, digits: &str) -> bool {
        let padded_alike =
            digits.len() == self.width || (digits.len() > self.width && !digits.starts_with('0'));
        self.numbers.end() + 1 == next && padded_alike
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (first, last, width) = (self.numbers.start(), self.numbers.end(), self.width);
        write!(f, "{first:0width$}")?;
        if first == last {
            Ok(())
        } else {
            write!(f, "-{last:0width$}")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_padding_and_multiplies_ranges() {
        assert_eq!(expand("b04-[09-10]").unwrap(), ["b04-09", "b04-10"]);
        assert_eq!(expand("n[9-10]-ib, x").unwrap(), ["n9-ib", "n10-ib", "x"]);
        assert_eq!(expand("n[1-4]c[01-09]").unwrap().len(), 36);
    }

    #[test]
    fn folds_as_slurm_does() {
        for (names, list) in [
            ("n9 n10 n11 n13", "n[9-11,13]"),
            ("serv01 serv3", "serv[01,3]"),
            ("login a1 b1 b2", "login,a1,b[1-2]"),
        ] {
            assert_eq!(fold(names.split(' ')), list);
        }
    }

    #[test]
    fn refuses_bad_and_huge_lists() {
        for list in [
            "n[1-",
            "n1]",
            "n[]",
            "n[3-1]",
            "n[a-c]",
            "n[0-1000000]",
            "[0-9999][0-9999]",
        ] {
            assert!(expand(list).is_err(), "{list}");
        }
    }

    proptest::proptest! {
        #[test]
        fn folding_loses_nothing(names in proptest::collection::vec("[ab][0-2]{0,3}", 0..20)) {
            assert_eq!(expand(&fold(&names)).unwrap(), names);
        }
    }
}
