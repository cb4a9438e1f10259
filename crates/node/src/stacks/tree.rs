//! Merging records into one tree, and finding the ranks that are unlike the rest.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use site::text::printable;

use super::CRASHED;
use crate::Ids;
use crate::processes::Launch;

/// Frames beyond it are left out, so that nothing here recurses without end.
const DEEPEST: usize = 256;
/// More than any job has. A larger count is taken for unknown, since each missing rank is listed.
const MOST_RANKS: u32 = 1 << 24;

/// What goes into a tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Every thread, and not only each rank's first.
    pub threads: bool,
    /// Also what lies below a call of MPI, where ranks that wait alike poll in many places.
    pub full: bool,
    /// By default the ranks of `mpirun`, or else those of the newest step.
    pub step: Option<u32>,
}

#[derive(Debug, Serialize)]
pub struct Tree {
    pub ranks: Ids,
    /// How many were started, if that is known.
    pub expected: Option<u32>,
    #[serde(skip)]
    pub launch: Launch,
    pub roots: Vec<Branch>,
    /// The distinct stacks of the ranks' first threads, the commonest first.
    pub classes: Vec<Class>,
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Serialize)]
pub struct Branch {
    pub frame: String,
    pub ranks: Ids,
    /// Whether only odd ones out come this way.
    pub odd: bool,
    /// What the kernel says of the threads whose stacks end here.
    pub waits: BTreeMap<String, Ids>,
    /// The commonest first.
    pub branches: Vec<Branch>,
}

#[derive(Debug, Serialize)]
pub struct Class {
    /// The outermost first.
    pub frames: Vec<String>,
    pub ranks: Ids,
    pub odd: bool,
    /// Where its first rank runs.
    pub node: String,
    pub pid: u32,
}

/// Something that is so of some ranks or, with none, of the whole.
#[derive(Debug, Serialize)]
pub struct Remark {
    pub ranks: Ids,
    pub text: String,
}

/// A place in the tree of every stack that has been read. The first is the root.
#[derive(Default)]
struct Place {
    parent: u32,
    name: u32,
    depth: usize,
    is_closed: bool,
}

struct Thread {
    place: u32,
    launch: Launch,
    rank: u32,
    is_main: bool,
    /// Positions among the words.
    node: u32,
    wait: u32,
    note: u32,
    pid: u32,
}

/// Takes records in any order of nodes.
pub struct Merger {
    style: Style,
    words: Vec<String>,
    numbers: FxHashMap<String, u32>,
    places: Vec<Place>,
    children: FxHashMap<(u32, u32), u32>,
    /// For each node's each stack, the place that its frames have reached.
    stacks: FxHashMap<(u32, u32), u32>,
    threads: Vec<Thread>,
    expected: BTreeMap<Launch, u32>,
    notes: Vec<String>,
}

/// What every stack begins with.
fn is_start(frame: &str) -> bool {
    frame == "_start"
        || frame.starts_with("__libc_start")
        || ["clone", "__clone", "__clone3", "clone3", "start_thread"].contains(&frame)
}

/// The name of a call of MPI, in C's or in Fortran's spelling.
fn mpi_call(frame: &str) -> Option<&str> {
    let name = frame.strip_prefix(['P', 'p']).unwrap_or(frame);
    (name.starts_with("MPI_") || name.starts_with("mpi_") && name.ends_with('_')).then_some(name)
}

impl Merger {
    pub fn new(style: Style) -> Merger {
        Merger {
            style,
            words: Vec::new(),
            numbers: FxHashMap::default(),
            places: vec![Place::default()],
            children: FxHashMap::default(),
            stacks: FxHashMap::default(),
            threads: Vec::new(),
            expected: BTreeMap::new(),
            notes: Vec::new(),
        }
    }

    fn word(&mut self, word: &str) -> u32 {
        if let Some(&number) = self.numbers.get(word) {
            return number;
        }
        let number = self.words.len() as u32;
        self.words.push(printable(word).into_owned());
        self.numbers.insert(word.to_owned(), number);
        number
    }

    fn below(&mut self, parent: u32, frame: &str) -> u32 {
        let Place {
            depth, is_closed, ..
        } = self.places[parent as usize];
        if is_closed || depth >= DEEPEST {
            return parent;
        } else if depth <= 2 && is_start(frame) {
            return 0;
        } else if parent == 0 && frame.starts_with("?? in libc.so") {
            // The same, on a host that lacks the C library's debugging symbols.
            return 0;
        }
        let call = mpi_call(frame);
        let (name, count) = (self.word(call.unwrap_or(frame)), self.places.len() as u32);
        let place = *self.children.entry((parent, name)).or_insert(count);
        if place == count {
            self.places.push(Place {
                parent,
                name,
                depth: depth + 1,
                is_closed: call.is_some() && !self.style.full,
            });
        }
        place
    }

    /// `None` if the line is no record.
    pub fn read(&mut self, line: &str) -> Option<()> {
        let mut fields = line.split('\t').map(str::trim);
        let (node, kind) = (fields.next()?, fields.next()?);
        if kind == "note" {
            self.notes
                .push(printable(&format!("{node}: {}", fields.next()?)).into_owned());
            return Some(());
        }
        let stack = (self.word(node), fields.next()?.parse().ok()?);
        let place = self.stacks.get(&stack).copied().unwrap_or(0);
        if kind == "frame" {
            let place = self.below(place, fields.next()?);
            self.stacks.insert(stack, place);
            return Some(());
        }
        let launch = fields.next().filter(|_| kind == "thread")?.parse().ok()?;
        let mut number = || fields.next()?.parse::<u32>().ok();
        let (rank, expected, pid) = (number()?, number()?, number()?);
        let expected = if expected <= MOST_RANKS { expected } else { 0 };
        let (is_main, wait) = (fields.next()? == "main", fields.next()?);
        let thread = Thread {
            place: if place == 0 {
                self.below(0, "(no stack)")
            } else {
                place
            },
            node: stack.0,
            wait: self.word(wait),
            note: self.word(fields.next().unwrap_or_default()),
            launch,
            rank,
            is_main,
            pid,
        };
        self.threads.push(thread);
        let known = self.expected.entry(launch).or_default();
        *known = expected.max(*known);
        Some(())
    }

    fn text(&self, word: u32) -> &str {
        &self.words[word as usize]
    }

    /// From a place up to, and without, the root.
    fn lineage(&self, place: u32) -> impl Iterator<Item = u32> {
        let parent = |&place: &u32| Some(self.places[place as usize].parent);
        std::iter::successors(Some(place), parent).take_while(|&place| place != 0)
    }

    /// `None` if no rank was found, or none of the step that was asked for.
    pub fn finish(mut self) -> Option<Tree> {
        let has_crashed = |thread: &&Thread| self.text(thread.note).starts_with(CRASHED);
        let crashed = self
            .threads
            .iter()
            .find(has_crashed)
            .map(|thread| thread.launch);
        let newest = self.expected.keys().next_back().copied();
        let launch = self.style.step.map(Launch::Step).or(crashed).or(newest)?;
        let expected = Some(*self.expected.get(&launch)?).filter(|&count| count > 0);
        let mut threads = std::mem::take(&mut self.threads);
        threads.retain(|thread| thread.launch == launch && (thread.is_main || self.style.threads));
        threads.sort_unstable_by_key(|thread| (thread.place, thread.rank));

        let ranks: Ids = threads.iter().map(|thread| thread.rank).collect();
        let classes = self.classes(&threads, ranks.len());
        let odd: Ids = (classes.iter().filter(|class| class.odd))
            .flat_map(|class| class.ranks.iter())
            .collect();
        let remarks = self.remarks(&threads, &ranks, expected, launch);
        Some(Tree {
            roots: self.branches(&threads, &odd),
            remarks,
            ranks,
            expected,
            launch,
            classes,
        })
    }

    /// The odd ones out are those that crashed or else, while most agree, the few that do not.
    fn classes(&self, threads: &[Thread], ranks: usize) -> Vec<Class> {
        let mut groups = BTreeMap::<_, Vec<&Thread>>::new();
        for thread in threads.iter().filter(|thread| thread.is_main) {
            let has_crashed = self.text(thread.note).starts_with(CRASHED);
            groups
                .entry((has_crashed, thread.place))
                .or_default()
                .push(thread);
        }
        let any_crashed = groups.keys().any(|&(has_crashed, _)| has_crashed);
        let largest = groups.values().map(Vec::len).max().unwrap_or(0);
        let is_few = |count: usize| count * 2 <= largest && count <= (ranks / 4).max(1);
        let few: usize = groups
            .values()
            .map(Vec::len)
            .filter(|&count| is_few(count))
            .sum();
        let class = |((has_crashed, place), group): ((bool, u32), Vec<&Thread>)| {
            let names = self
                .lineage(place)
                .map(|place| self.places[place as usize].name);
            let mut frames: Vec<_> = names.map(|name| self.text(name).to_owned()).collect();
            frames.reverse();
            Class {
                frames,
                ranks: group.iter().map(|thread| thread.rank).collect(),
                odd: if any_crashed {
                    has_crashed
                } else {
                    is_few(group.len()) && few * 2 < ranks
                },
                node: self.text(group[0].node).to_owned(),
                pid: group[0].pid,
            }
        };
        let mut classes: Vec<_> = groups.into_iter().map(class).collect();
        classes.sort_by_key(|class| (std::cmp::Reverse(class.ranks.len()), class.ranks.first()));
        classes
    }

    fn branches(&self, threads: &[Thread], odd: &Ids) -> Vec<Branch> {
        let mut ranks = vec![Vec::new(); self.places.len()];
        let mut waits = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for group in threads.chunk_by(|a, b| a.place == b.place) {
            for place in self.lineage(group[0].place) {
                ranks[place as usize].extend(group.iter().map(|thread| thread.rank));
            }
            let waits = waits.entry(group[0].place).or_default();
            group
                .iter()
                .for_each(|thread| waits.entry(thread.wait).or_default().push(thread.rank));
        }
        // A place comes after its parent, so going backwards finishes each before it is needed.
        let mut below: Vec<Vec<Branch>> = self.places.iter().map(|_| Vec::new()).collect();
        let mut take = |place: usize, below: &mut [Vec<Branch>]| {
            let mut branches = std::mem::take(&mut below[place]);
            branches.sort_by_key(|branch| {
                (std::cmp::Reverse(branch.ranks.len()), branch.ranks.first())
            });
            (branches, Ids::from_iter(std::mem::take(&mut ranks[place])))
        };
        for (at, place) in self.places.iter().enumerate().skip(1).rev() {
            let (branches, ranks) = take(at, &mut below);
            let waits = waits.remove(&(at as u32)).into_iter().flatten();
            let waits =
                waits.map(|(wait, ranks)| (self.text(wait).to_owned(), Ids::from_iter(ranks)));
            let odd = ranks.iter().all(|rank| odd.contains(rank));
            if !ranks.is_empty() {
                below[place.parent as usize].push(Branch {
                    frame: self.text(place.name).to_owned(),
                    odd,
                    waits: waits.collect(),
                    ranks,
                    branches,
                });
            }
        }
        take(0, &mut below).0
    }

    fn remarks(
        &self,
        threads: &[Thread],
        ranks: &Ids,
        expected: Option<u32>,
        launch: Launch,
    ) -> Vec<Remark> {
        let mut noted = BTreeMap::<_, Vec<_>>::new();
        for thread in threads
            .iter()
            .filter(|thread| !self.text(thread.note).is_empty())
        {
            noted
                .entry(self.text(thread.note))
                .or_default()
                .push(thread.rank);
        }
        let missing: Vec<_> = (0..expected.unwrap_or(0))
            .filter(|&rank| !ranks.contains(rank))
            .collect();
        noted.extend((!missing.is_empty()).then_some(("ended, or could not be reached", missing)));
        let noted = noted
            .into_iter()
            .map(|(text, ranks)| (ranks, text.to_owned()));
        let others = self.expected.keys().filter_map(|&other| match other {
            Launch::Step(step) if other != launch => Some(step),
            _ => None,
        });
        let others = Some(Ids::from_iter(others)).filter(|steps| !steps.is_empty());
        let others = others.map(|steps| format!("It also runs step {steps}; --step shows another"));
        let of_whole = self
            .notes
            .iter()
            .cloned()
            .chain(others)
            .map(|text| (Vec::new(), text));
        let remark = |(ranks, text): (Vec<u32>, String)| Remark {
            ranks: ranks.into_iter().collect(),
            text,
        };
        noted.chain(of_whole).map(remark).collect()
    }
}
