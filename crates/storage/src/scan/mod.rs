//! What a tree holds, by owner, project, age and size.

mod treemap;

use std::ops::{AddAssign, ControlFlow};
use std::path::Path;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use serde::Serialize;
use site::{Seconds, Time};

use crate::dir::{Dir, Facts};
use crate::walk::{Entry, Visitor, locked};
use crate::{Doing, Missed, Result, Walk, path};

const DAY: u64 = Seconds::DAY.0;
/// Each class has what is under its bound, and not in the one before.
const AGES: [(&str, u64); 7] = [
    ("under 1 day", DAY),
    ("1 to 7 days", 7 * DAY),
    ("7 to 30 days", 30 * DAY),
    ("30 to 60 days", 60 * DAY),
    ("60 to 180 days", 180 * DAY),
    ("180 days to 1 year", 365 * DAY),
    ("over 1 year", u64::MAX),
];
const SIZES: [(&str, u64); 7] = [
    ("empty", 1),
    ("under 4 KiB", 4 << 10),
    ("4 to 64 KiB", 64 << 10),
    ("64 KiB to 1 MiB", 1 << 20),
    ("1 to 64 MiB", 64 << 20),
    ("64 MiB to 1 GiB", 1 << 30),
    ("over 1 GiB", u64::MAX),
];
/// Clocks of a cluster differ by less.
pub(crate) const SKEW: Seconds = Seconds::HOUR;
/// The folders that are counted apart, on the first level and on the second.
const MOST_FOLDERS: [usize; 2] = [100_000, 20_000];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Amount {
    pub files: u64,
    pub bytes: u64,
}

impl Amount {
    pub(crate) fn of(facts: &Facts) -> Amount {
        Amount {
            files: 1,
            bytes: facts.size,
        }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Amount) {
        self.files += more.files;
        self.bytes = self.bytes.saturating_add(more.bytes);
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let files = protocol::words::counted(self.files, "file");
        write!(f, "{files} ({})", site::Bytes(self.bytes))
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Part {
    pub name: String,
    #[serde(flatten)]
    pub amount: Amount,
    pub disk_bytes: u64,
    #[serde(skip)]
    within: Vec<Part>,
}

impl Part {
    fn add(&mut self, amount: Amount, disk_bytes: u64) {
        self.amount += amount;
        self.disk_bytes = self.disk_bytes.saturating_add(disk_bytes);
    }

    fn merge(&mut self, other: &Part) {
        self.add(other.amount, other.disk_bytes);
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Scan {
    pub path: String,
    /// Of plain files, each counted once however many names it has.
    #[serde(flatten)]
    pub amount: Amount,
    /// The blocks that those take.
    pub disk_bytes: u64,
    pub folders: u64,
    /// Symbolic links, sockets and the like.
    pub others: u64,
    /// Further names of files that were counted.
    pub hard_links: u64,
    /// Files with a time in the future. They count as new.
    pub future: u64,
    pub by_owner: Vec<Part>,
    /// By folder at the top. `.` has what is in none.
    pub by_project: Vec<Part>,
    pub by_age: Vec<Part>,
    pub by_size: Vec<Part>,
    pub missed: Missed,
}

/// The inodes that have been met, 64 to an entry, since they come in runs.
#[derive(Default)]
pub(crate) struct Inodes(FxHashMap<u64, u64>);

impl Inodes {
    /// Whether it is new.
    pub fn insert(&mut self, inode: u64) -> bool {
        let is_new = !self.contains(inode);
        *self.0.entry(inode >> 6).or_default() |= 1 << (inode & 63);
        is_new
    }

    pub fn contains(&self, inode: u64) -> bool {
        (self.0.get(&(inode >> 6))).is_some_and(|bits| bits >> (inode & 63) & 1 == 1)
    }
}

/// The folders of the first two levels. The root is the first.
struct Places {
    /// Each with its parent, and what is in it but in none of the others.
    all: Vec<(usize, Part)>,
    on_level: [usize; 2],
}

#[derive(Clone, Copy)]
struct Mark {
    place: usize,
    depth: usize,
}

#[derive(Default)]
struct Counts {
    folders: u64,
    others: u64,
    hard_links: u64,
    future: u64,
    owners: FxHashMap<u32, Part>,
    ages: [Part; AGES.len()],
    sizes: [Part; SIZES.len()],
}

struct Counter<'a> {
    now: Time,
    linked: &'a Mutex<Inodes>,
    places: &'a Mutex<Places>,
    counts: Counts,
    /// What its latest place has yet to be told.
    run: (usize, Part),
}

impl Counter<'_> {
    fn turn_to(&mut self, place: usize) {
        let (last, part) = std::mem::replace(&mut self.run, (place, Part::default()));
        locked(self.places).all[last].1.merge(&part);
    }
}

impl Visitor for Counter<'_> {
    type Mark = Mark;

    fn folder(&mut self, entry: &Entry<Mark>) -> Option<Mark> {
        self.counts.folders += 1;
        let Mark { mut place, depth } = entry.folder.mark;
        if depth == 0 || depth == 1 && place != 0 {
            let mut places = locked(self.places);
            if places.on_level[depth] < MOST_FOLDERS[depth] {
                places.on_level[depth] += 1;
                places.all.push((place, named(path::escape(entry.name))));
                place = places.all.len() - 1;
            }
        }
        let depth = depth + 1;
        Some(Mark { place, depth })
    }

    fn file(&mut self, Entry { folder, facts, .. }: &Entry<Mark>) -> ControlFlow<()> {
        if !facts.is_plain() {
            self.counts.others += 1;
        } else if facts.links > 1 && !locked(self.linked).insert(facts.inode) {
            self.counts.hard_links += 1;
        } else {
            if self.run.0 != folder.mark.place {
                self.turn_to(folder.mark.place);
            }
            let class = |classes: &[(&str, u64)], value| {
                classes[..classes.len() - 1].partition_point(|class| class.1 <= value)
            };
            let (counts, used) = (&mut self.counts, facts.last_used());
            counts.future += u64::from(used > self.now + SKEW);
            for part in [
                &mut self.run.1,
                counts.owners.entry(facts.uid).or_default(),
                &mut counts.ages[class(&AGES, self.now.since(used).0)],
                &mut counts.sizes[class(&SIZES, facts.size)],
            ] {
                part.add(Amount::of(facts), facts.disk);
            }
        }
        ControlFlow::Continue(())
    }
}

fn named(name: impl Into<String>) -> Part {
    Part {
        name: name.into(),
        ..Part::default()
    }
}

fn largest_first(mut parts: Vec<Part>) -> Vec<Part> {
    parts.sort_unstable_by(|a, b| (b.amount.bytes.cmp(&a.amount.bytes)).then(a.name.cmp(&b.name)));
    parts
}

impl Places {
    fn into_projects(mut self) -> Vec<Part> {
        let mut projects = Vec::new();
        // A folder comes after its parent.
        while let Some((parent, mut part)) = self.all.pop() {
            part.within = largest_first(part.within);
            if parent != 0 {
                self.all[parent].1.merge(&part);
                self.all[parent].1.within.push(part);
            } else if !self.all.is_empty() || part.amount.files > 0 {
                projects.push(part);
            }
        }
        largest_first(projects)
    }
}

pub fn scan(root: &Path, walk: &Walk, now: Time) -> Result<Scan> {
    let dir = Dir::open(root).doing(|| format!("scan {}", root.display()))?;
    let linked = Mutex::default();
    let places = Mutex::new(Places {
        all: vec![(0, named("."))],
        on_level: [0; 2],
    });
    let mut counters = walk.visitors(|| Counter {
        now,
        linked: &linked,
        places: &places,
        counts: Counts::default(),
        run: Default::default(),
    });
    let missed = walk.run(dir, Mark { place: 0, depth: 0 }, &mut counters);
    let mut all = Counts {
        ages: AGES.map(|class| named(class.0)),
        sizes: SIZES.map(|class| named(class.0)),
        ..Counts::default()
    };
    for mut counter in counters {
        counter.turn_to(0);
        let one = counter.counts;
        all.folders += one.folders;
        all.others += one.others;
        all.hard_links += one.hard_links;
        all.future += one.future;
        for (uid, part) in one.owners {
            let owner = all.owners.entry(uid);
            owner
                .or_insert_with(|| named(crate::user_name(uid)))
                .merge(&part);
        }
        let classes = all.ages.iter_mut().chain(&mut all.sizes);
        (classes.zip(one.ages.iter().chain(&one.sizes))).for_each(|(sum, part)| sum.merge(part));
    }
    let mut total = Part::default();
    all.sizes.iter().for_each(|part| total.merge(part));
    let places = places.into_inner().unwrap_or_else(|lost| lost.into_inner());
    Ok(Scan {
        path: path::show(root, b""),
        amount: total.amount,
        disk_bytes: total.disk_bytes,
        folders: all.folders,
        others: all.others,
        hard_links: all.hard_links,
        future: all.future,
        by_owner: largest_first(all.owners.into_values().collect()),
        by_project: places.into_projects(),
        by_age: all.ages.into(),
        by_size: all.sizes.into(),
        missed,
    })
}
