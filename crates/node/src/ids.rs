//! Sets of small numbers, written as the kernel writes them: `0-11,24-35`.

use std::{fmt, str::FromStr};

use site::ParseError;

/// The most that a typed list may hold.
const MOST: usize = 1 << 16;

/// Hardware threads, GPUs or ranks, in rising order.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ids(Vec<u32>);

impl Ids {
    /// From hexadecimal, as one number or in hwloc's groups of 32 bits: `0x00ff,,0x0000000f`.
    pub fn from_mask(mask: &str) -> Option<Ids> {
        let mut ids = Vec::new();
        for (group, text) in (0..).zip(mask.trim().rsplit(',')) {
            let digits = text.trim_start_matches("0x").chars().rev();
            for (place, digit) in (0..).zip(digits) {
                let bits = digit.to_digit(16)?;
                let set = (0..4).filter(|bit| bits >> bit & 1 == 1);
                ids.extend(set.map(|bit| group * 32 + place * 4 + bit));
            }
        }
        Some(ids.into_iter().collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().copied()
    }

    pub fn contains(&self, id: u32) -> bool {
        self.0.binary_search(&id).is_ok()
    }

    pub fn meets(&self, other: &Ids) -> bool {
        self.iter().any(|id| other.contains(id))
    }

    pub fn within(&self, other: &Ids) -> Ids {
        Ids(self.iter().filter(|&id| other.contains(id)).collect())
    }

    /// Its first ranges, for where a long list would not fit.
    pub fn brief(&self, ranges: usize) -> String {
        let shown = self.ranges().take(ranges).flatten().copied().collect();
        let more = self.ranges().nth(ranges).map_or("", |_| ",…");
        format!("{}{more}", Ids(shown))
    }

    fn ranges(&self) -> impl Iterator<Item = &[u32]> {
        self.0.chunk_by(|a, b| b - a == 1)
    }
}

impl FromIterator<u32> for Ids {
    fn from_iter<I: IntoIterator<Item = u32>>(ids: I) -> Ids {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        ids.dedup();
        Ids(ids)
    }
}

impl FromStr for Ids {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Ids, ParseError> {
        let wrong = |fault| ParseError::about(text, fault, "write it like 0-11,24");
        let mut ids = Vec::new();
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            match [first, last].map(|end| end.trim().parse::<u32>()) {
                [Ok(first), Ok(last)] if first <= last => {
                    ids.extend((first..=last).take(MOST + 1));
                }
                _ => return Err(wrong("is not a list of numbers")),
            }
            if ids.len() > MOST {
                return Err(wrong("has more numbers than any node needs"));
            }
        }
        Ok(ids.into_iter().collect())
    }
}

impl fmt::Display for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, range) in self.ranges().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            match range {
                [first, .., last] => write!(f, "{comma}{first}-{last}")?,
                _ => write!(f, "{comma}{}", range[0])?,
            }
        }
        Ok(())
    }
}

impl serde::Serialize for Ids {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_masks_are_read() {
        let list: Ids = "8, 0-3,2,9".parse().unwrap();
        assert_eq!(list.to_string(), "0-3,8-9");
        assert_eq!(list.brief(1), "0-3,…");
        for (mask, ids) in [
            ("0x0000000f,,0x00000100", "8,64-67"),
            ("0x0F00000001", "0,32-35"),
            ("0x0", ""),
        ] {
            assert_eq!(Ids::from_mask(mask).unwrap().to_string(), ids);
        }
        for wrong in ["3-1", "a", "-1", "0-4294967295"] {
            assert!(wrong.parse::<Ids>().is_err(), "{wrong}");
        }
    }
}
