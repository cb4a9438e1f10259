//! Chooses whom to preempt: the fewest jobs that make room, and of those the youngest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use site::{NodeId, Time};

use crate::search::Search;
use crate::timeline::Timeline;
use crate::{JobId, Scheduler};

/// How many sets of victims are tried in search of the very best, before a greedy choice is made.
const SETS_TRIED: usize = 20_000;

struct Candidate {
    job: JobId,
    cores: u32,
    nodes: Vec<NodeId>,
}

/// A job that preemption can make room for.
pub(crate) struct Case<'a> {
    timeline: &'a Timeline,
    search: &'a Search<'a>,
    window: Range<Time>,
    /// Youngest first. Sets of victims are positions in this list.
    candidates: Vec<Candidate>,
    /// The candidates on each node that has any.
    on_node: BTreeMap<NodeId, Vec<usize>>,
    /// The slots still missing once the jobs that are leaving anyway have gone.
    missing: u64,
    leaving: Vec<JobId>,
}

impl<'a> Case<'a> {
    /// `None` if even displacing every job that may be displaced would not let the job start.
    pub fn new(
        scheduler: &Scheduler,
        timeline: &'a Timeline,
        search: &'a Search<'a>,
        now: Time,
    ) -> Option<Case<'a>> {
        let window = search
            .window(now)
            .filter(|window| timeline.has_licences(search, window))?;
        let cluster = search.cluster;
        let mut running: Vec<_> = scheduler
            .preemptible
            .iter()
            .filter_map(|id| {
                let run = scheduler.job(*id)?.run.as_ref()?;
                let below = cluster
                    .site
                    .partition(scheduler.partition_of(run)?)
                    .preempted_by
                    .contains(&search.partition);
                below.then_some((*id, run))
            })
            .collect();
        running.sort_by_key(|&(id, run)| Reverse((run.started, id)));

        let mut case = Case {
            timeline,
            search,
            window,
            candidates: Vec::new(),
            on_node: BTreeMap::new(),
            missing: 0,
            leaving: Vec::new(),
        };
        let mut nodes = BTreeSet::new();
        for (job, run) in running {
            let usable = run.shares.iter().filter_map(|share| {
                cluster.usable_node(cluster.node_named(&share.node)?.into(), search.partition)
            });
            let usable: Vec<NodeId> = usable.filter(|&node| search.allows(node)).collect();
            nodes.extend(&usable);
            if run.leaving.is_some() {
                case.leaving.push(job);
            } else if !usable.is_empty() {
                usable.iter().for_each(|&node| {
                    case.on_node
                        .entry(node)
                        .or_default()
                        .push(case.candidates.len())
                });
                case.candidates.push(Candidate {
                    job,
                    cores: run.shares[0].resources().cores,
                    nodes: usable,
                });
            }
        }
        if nodes.is_empty() {
            return None;
        }
        nodes.extend(search.candidates());
        let found: u64 = nodes.iter().map(|&node| case.slots(node, &|_| false)).sum();
        case.missing = u64::from(search.demand.shape.layout.slots()).saturating_sub(found);
        let has_slots = case.gain_on(case.on_node.keys().copied(), &|_| true) >= case.missing;
        (has_slots && (!cluster.isolates() || case.fits_without(&case.everyone()))).then_some(case)
    }

    fn everyone(&self) -> Vec<JobId> {
        self.candidates
            .iter()
            .map(|candidate| candidate.job)
            .collect()
    }

    fn fits_without(&self, victims: &[JobId]) -> bool {
        let gone = [victims, &self.leaving].concat();
        self.timeline.fits_without(self.search, &self.window, &gone)
    }

    /// Where jobs are kept apart, enough slots are not yet a place. This spares whoever can be
    /// spared, oldest first.
    fn victims_for_links(&self) -> Vec<JobId> {
        let mut victims = self.everyone();
        for place in (0..victims.len()).rev() {
            let spared = victims.remove(place);
            if !self.fits_without(&victims) {
                victims.insert(place, spared);
            }
        }
        victims
    }

    pub fn victims(&self) -> Vec<JobId> {
        if self.search.cluster.isolates() {
            return self.victims_for_links();
        }
        let greedy = self.greedy();
        let best = self.best_of_at_most(greedy.len()).unwrap_or(greedy);
        best.into_iter()
            .map(|index| self.candidates[index].job)
            .collect()
    }

    fn slots(&self, node: NodeId, chosen: &dyn Fn(usize) -> bool) -> u64 {
        let here = self
            .on_node
            .get(&node)
            .into_iter()
            .flatten()
            .filter(|&&index| chosen(index));
        let gone: Vec<JobId> = here
            .map(|&index| self.candidates[index].job)
            .chain(self.leaving.iter().copied())
            .collect();
        self.timeline
            .slots_without(self.search, node, &self.window, &gone)
            .into()
    }

    fn gain_on(&self, nodes: impl Iterator<Item = NodeId>, chosen: &dyn Fn(usize) -> bool) -> u64 {
        nodes
            .map(|node| self.slots(node, chosen) - self.slots(node, &|_| false))
            .sum()
    }

    fn nodes_of(&self, set: &[usize]) -> impl Iterator<Item = NodeId> + use<> {
        let nodes = set.iter().flat_map(|&index| &self.candidates[index].nodes);
        nodes.copied().collect::<BTreeSet<_>>().into_iter()
    }

    /// The slots that displacing `set` adds.
    fn gain(&self, set: &[usize]) -> u64 {
        self.gain_on(self.nodes_of(set), &|index| set.contains(&index))
    }

    /// Tries every set, smallest first, and among sets of one size those whose oldest job is
    /// youngest first. Gives up after [`SETS_TRIED`].
    fn best_of_at_most(&self, size: usize) -> Option<Vec<usize>> {
        let count = self.candidates.len();
        let sets = (0..=size).flat_map(|size| {
            std::iter::successors(Some((0..size).collect()), move |set: &Vec<usize>| {
                next_set(set, count)
            })
        });
        sets.take(SETS_TRIED)
            .find(|set| self.gain(set) >= self.missing)
    }

    /// Clears the nodes that give the most for each victim, then spares whoever can be spared,
    /// oldest first.
    fn greedy(&self) -> Vec<usize> {
        let mut moves: Vec<(u64, Vec<usize>)> = Vec::new();
        for here in self.on_node.values() {
            let mut largest_first = here.clone();
            largest_first.sort_by_key(|&index| Reverse(self.candidates[index].cores));
            moves.extend((1..=here.len()).map(|count| {
                (
                    self.gain(&largest_first[..count]).min(self.missing),
                    largest_first[..count].to_vec(),
                )
            }));
        }
        moves.retain(|(gain, _)| *gain > 0);
        moves.sort_by(|(a_gain, a), (b_gain, b)| {
            let by_yield = (b_gain * a.len() as u64).cmp(&(a_gain * b.len() as u64));
            by_yield.then_with(|| a.iter().max().cmp(&b.iter().max()))
        });

        let mut chosen = BTreeSet::new();
        let mut gained = 0;
        let gain_near = |set: &[usize], chosen: &BTreeSet<usize>| {
            self.gain_on(self.nodes_of(set), &|index| chosen.contains(&index))
        };
        for (_, set) in &moves {
            if gained >= self.missing {
                break;
            }
            let before = gain_near(set, &chosen);
            chosen.extend(set);
            gained += gain_near(set, &chosen) - before;
        }
        for index in chosen.clone().into_iter().rev() {
            let before = gain_near(&[index], &chosen);
            chosen.remove(&index);
            match gained - (before - gain_near(&[index], &chosen)) {
                left if left >= self.missing => gained = left,
                _ => drop(chosen.insert(index)),
            }
        }
        chosen.into_iter().collect()
    }
}

/// The set after `set`, an ascending choice from `0..count`, in colexicographic order.
fn next_set(set: &[usize], count: usize) -> Option<Vec<usize>> {
    let raised =
        (0..set.len()).find(|&at| set[at] + 1 < set.get(at + 1).copied().unwrap_or(count))?;
    Some(
        (0..raised)
            .chain([set[raised] + 1])
            .chain(set[raised + 1..].iter().copied())
            .collect(),
    )
}
