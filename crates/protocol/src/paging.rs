//! Long lists, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<u64>,
    pub limit: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Give it as `after` for the next page. It is null on the last.
    pub next: Option<u64>,
}

impl Default for Paging {
    fn default() -> Paging {
        Paging::first(50)
    }
}

impl Paging {
    pub const LARGEST: u32 = 1000;

    pub fn first(limit: u32) -> Paging {
        Paging { after: None, limit }
    }

    pub fn size(self) -> usize {
        self.limit.clamp(1, Paging::LARGEST) as usize
    }

    /// A page from rows with their keys. It takes one row more than fits, to know of a next page.
    pub fn by_key<T>(self, mut rows: Vec<(u64, T)>) -> Page<T> {
        let more = rows.len() > self.size();
        rows.truncate(self.size());
        Page {
            next: rows.last().filter(|_| more).map(|&(key, _)| key),
            items: rows.into_iter().map(|(_, row)| row).collect(),
        }
    }

    /// A page of a whole list, by position.
    pub fn of<T>(self, all: impl IntoIterator<Item = T>) -> Page<T> {
        let skipped = usize::try_from(self.after.unwrap_or(0)).unwrap_or(usize::MAX);
        self.by_key((1..).zip(all).skip(skipped).take(self.size() + 1).collect())
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Page<U> {
        Page {
            items: self.items.into_iter().map(change).collect(),
            next: self.next,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_cover_a_list_once_and_the_last_says_so() {
        let page = |after| Paging { after, limit: 2 }.of(["a", "b", "c", "d"]);
        assert_eq!(
            (page(None).items, page(None).next),
            (vec!["a", "b"], Some(2))
        );
        assert_eq!(
            (page(Some(2)).items, page(Some(2)).next),
            (vec!["c", "d"], None)
        );
        assert!(page(Some(u64::MAX)).items.is_empty());
    }
}
