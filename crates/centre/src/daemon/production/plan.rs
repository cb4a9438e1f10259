//! Which nodes each cycle and each window is to have. It only works things out.

use std::collections::BTreeSet;
use std::ops::Range;

use sched::Reservation;
use site::{NodeName, ReservationName, Time, UserName};

use super::system::Survey;

/// Reservations of any other name are somebody else's.
pub const PREFIX: &str = "hpcsite-";

#[derive(Clone, Debug)]
pub struct Want {
    pub name: ReservationName,
    pub during: Range<Time>,
    pub user: UserName,
    pub need: Need,
}

#[derive(Clone, Debug)]
pub enum Need {
    /// For maintenance. Empty for all.
    These(Vec<NodeName>),
    /// So many of a partition. It lasts until `rather_until`, if nothing is in the way.
    Some {
        count: usize,
        partition: String,
        rather_until: Time,
    },
    /// Its job is running, so it stays as it is.
    Same,
}

fn overlap(reservation: &Reservation, during: &Range<Time>) -> bool {
    reservation.start < during.end && during.start < reservation.end
}

/// The nodes that reservations other than `name` have at some time in `during`.
fn taken<'a>(
    reservations: impl Iterator<Item = &'a Reservation>,
    name: &ReservationName,
    during: &Range<Time>,
) -> BTreeSet<&'a NodeName> {
    let others = reservations.filter(|other| other.name != *name && overlap(other, during));
    others.flat_map(|other| &other.nodes).collect()
}

pub fn is_ours(reservation: &Reservation) -> bool {
    reservation.name.as_str().starts_with(PREFIX)
}

/// The reservations for those of `wants` that can be met. An earlier want goes before a later one,
/// and each keeps as many of the nodes that it has as it can.
pub fn place(survey: &Survey, wants: &[Want]) -> Vec<Reservation> {
    let (ours, theirs): (Vec<_>, Vec<_>) = survey.reservations.iter().partition(|one| is_ours(one));
    let mut placed = Vec::<Reservation>::new();
    for Want {
        name,
        during,
        user,
        need,
    } in wants
    {
        let present = ours.iter().find(|one| one.name == *name);
        let fixed = || theirs.iter().copied().chain(&placed);
        let (nodes, end) = match need {
            Need::Same => {
                placed.extend(present.map(|&present| present.clone()));
                continue;
            }
            Need::These(nodes) if nodes.is_empty() => {
                (survey.nodes.keys().cloned().collect(), during.end)
            }
            Need::These(nodes) => (nodes.iter().cloned().collect(), during.end),
            Need::Some {
                count,
                partition,
                rather_until,
            } => {
                let (closed, wanted_later) = (
                    taken(fixed(), name, during),
                    taken(ours.iter().copied(), name, during),
                );
                let staying = survey.tenants.iter().filter(|job| job.until > during.start);
                let busy = BTreeSet::from_iter(staying.flat_map(|job| &job.nodes));
                // Jobs fill nodes from the first on, so the last are the least in the way.
                let mut free = Vec::from_iter(survey.nodes.iter().rev().filter(|(name, node)| {
                    !node.is_out && node.partitions.contains(partition) && !closed.contains(name)
                }));
                free.sort_by_cached_key(|(name, node)| {
                    let is_new = present.is_none_or(|present| !present.nodes.contains(*name));
                    (
                        is_new,
                        wanted_later.contains(name),
                        busy.contains(name),
                        node.partitions.len(),
                    )
                });
                let Some(chosen) = free.get(..*count) else {
                    continue;
                };
                let nodes = BTreeSet::from_iter(chosen.iter().map(|(name, _)| (*name).clone()));
                let longer = during.end..*rather_until;
                let in_the_way = taken(fixed().chain(ours.iter().copied()), name, &longer);
                let can_stretch = nodes.iter().all(|node| !in_the_way.contains(node));
                (
                    nodes,
                    if can_stretch {
                        during.end.max(*rather_until)
                    } else {
                        during.end
                    },
                )
            }
        };
        placed.push(Reservation {
            name: name.clone(),
            start: during.start,
            end,
            nodes,
            users: vec![user.clone()],
            projects: Vec::new(),
            maintenance: matches!(need, Need::These(_)),
        });
    }
    placed
}

#[cfg(test)]
mod tests {
    use site::hostlist;

    use super::super::system::Node;
    use super::*;

    fn want(name: &str, during: Range<i64>, need: Need) -> Want {
        Want {
            name: format!("{PREFIX}{name}").parse().unwrap(),
            during: Time(during.start)..Time(during.end),
            user: "ops".parse().unwrap(),
            need,
        }
    }

    fn some(count: usize, rather_until: i64) -> Need {
        let (partition, rather_until) = ("main".to_owned(), Time(rather_until));
        Need::Some {
            count,
            partition,
            rather_until,
        }
    }

    /// Places them, makes that so, and shows each as `nodes@end`.
    fn settle(survey: &mut Survey, wants: &[Want]) -> String {
        let placed = place(survey, wants);
        survey.reservations.retain(|one| !is_ours(one));
        survey.reservations.extend(placed.clone());
        let shown = placed
            .iter()
            .map(|one| format!("{}@{}", hostlist::fold(&one.nodes), one.end.0));
        Vec::from_iter(shown).join(" ")
    }

    #[test]
    fn cycles_keep_their_nodes_and_lose_only_those_that_are_out() {
        let node = Node {
            partitions: ["main".to_owned()].into(),
            ..Node::default()
        };
        let name = |number| format!("n{number}").parse::<NodeName>().unwrap();
        let survey = &mut Survey {
            nodes: (1..=5).map(|number| (name(number), node.clone())).collect(),
            ..Survey::default()
        };
        let mut wants = vec![
            want("a", 0..10, some(2, 0)),
            want("b", 5..20, some(2, 0)),
            want("c", 20..30, some(4, 0)),
        ];
        assert_eq!(settle(survey, &wants), "n[4-5]@10 n[2-3]@20 n[2-5]@30");

        survey.nodes.get_mut(&name(5)).unwrap().is_out = true;
        assert_eq!(settle(survey, &wants), "n[1,4]@10 n[2-3]@20 n[1-4]@30");

        (wants[0].need, wants[1].need) = (some(2, 15), some(2, 25));
        assert_eq!(settle(survey, &wants), "n[1,4]@15 n[2-3]@20 n[1-4]@30");

        wants.insert(0, want("work", 25..40, Need::These(vec![name(1)])));
        assert_eq!(settle(survey, &wants), "n1@40 n[1,4]@15 n[2-3]@20");
    }
}
