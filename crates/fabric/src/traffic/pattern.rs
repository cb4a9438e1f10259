//! The traffic of typical programs.

use std::fmt;
use std::str::FromStr;

use fastrand::Rng;
use site::{ParseError, suggest};

use super::{Matrix, Transfer, check_flows};
use crate::graph::strides;

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    /// To the neighbours in a grid of ranks. With no sides, that of three which is nearest a cube.
    Stencil {
        sides: Vec<u32>,
        periodic: bool,
    },
    AllToAll,
    /// By recursive halving and then doubling, as MPI libraries reduce long vectors.
    AllReduce,
    /// To the rank so many further on. A shift of 1 is also a ring's all-reduce.
    Shift(u32),
    /// To a random partner, in each of so many permutations.
    Permutation(u32),
    /// The last ranks are servers, and the others stripe their writes over them.
    Io {
        servers_percent: u32,
    },
}

const NAMES: [&str; 7] = [
    "stencil",
    "all-to-all",
    "all-reduce",
    "ring",
    "shift",
    "permutation",
    "io",
];
/// The servers that one client writes to.
const STRIPES: u32 = 4;

impl FromStr for Pattern {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let lower = text.to_ascii_lowercase();
        let (name, detail) = lower.split_once(':').unwrap_or((&lower, ""));
        let detail = detail.trim();
        let wrong = |example: &str| {
            ParseError::about(text, "is not a pattern", format!("write it like {example}"))
        };
        let number = |digits: &str, default, most, example| match digits.parse() {
            _ if digits.is_empty() => Ok(default),
            Ok(number @ 1..) if number <= most => Ok(number),
            _ => Err(wrong(example)),
        };
        Ok(
            match (name.trim().replace(['-', '_'], "").as_str(), detail) {
                ("stencil", _) => {
                    let sides = detail
                        .trim_end_matches("periodic")
                        .trim_end_matches([',', ' ']);
                    let side = |side: &str| side.trim().parse().ok().filter(|&side| side > 0);
                    let sides: Option<Vec<u32>> = sides.split_terminator('x').map(side).collect();
                    let sides = sides
                        .filter(|sides| sides.len() <= 8)
                        .ok_or_else(|| wrong("stencil:8x8x4 or stencil:16x16,periodic"))?;
                    Pattern::Stencil {
                        sides,
                        periodic: detail.ends_with("periodic"),
                    }
                }
                ("alltoall", "") => Pattern::AllToAll,
                ("allreduce", "") => Pattern::AllReduce,
                ("ring", "") => Pattern::Shift(1),
                ("shift", _) => Pattern::Shift(number(detail, 1, u32::MAX, "shift:16")?),
                ("permutation", _) => {
                    Pattern::Permutation(number(detail, 1, u32::MAX, "permutation:10")?)
                }
                ("io", _) => Pattern::Io {
                    servers_percent: number(
                        detail.trim_end_matches('%'),
                        5,
                        99,
                        "io:5%, the share of servers",
                    )?,
                },
                _ => {
                    return Err(match suggest::nearest(name, NAMES) {
                        Some(meant) => wrong(meant),
                        None => ParseError::about(
                            text,
                            "is not a pattern",
                            format!("choose from {}", NAMES.join(", ")),
                        ),
                    });
                }
            },
        )
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stencil { sides, periodic } => {
                let sides: Vec<_> = sides.iter().map(u32::to_string).collect();
                let details = [
                    sides.join("x"),
                    if *periodic {
                        "periodic".into()
                    } else {
                        String::new()
                    },
                ]
                .join(",");
                f.write_str(format!("stencil:{}", details.trim_matches(',')).trim_end_matches(':'))
            }
            Self::AllToAll => f.write_str("all-to-all"),
            Self::AllReduce => f.write_str("all-reduce"),
            Self::Shift(by) => write!(f, "shift:{by}"),
            Self::Permutation(count) => write!(f, "permutation:{count}"),
            Self::Io { servers_percent } => write!(f, "io:{servers_percent}%"),
        }
    }
}

/// The three factors of `ranks` that have the least sum, longest first.
fn cube(ranks: u32) -> Vec<u32> {
    let divisors: Vec<u32> = (1..=ranks.isqrt())
        .filter(|&side| ranks.is_multiple_of(side))
        .collect();
    let pairs = divisors
        .iter()
        .flat_map(|&c| divisors.iter().map(move |&b| (b, c)));
    let boxes = (pairs.filter(|&(b, c)| b >= c && (ranks / c).is_multiple_of(b)))
        .map(|(b, c)| vec![ranks / c / b, b, c]);
    let cube = boxes
        .filter(|sides| sides[0] >= sides[1])
        .min_by_key(|sides| sides.iter().map(|&side| u64::from(side)).sum::<u64>());
    cube.unwrap_or_default()
}

impl Pattern {
    /// What the busiest rank sends in one step.
    pub const STEP_BYTES: f64 = 1e9;

    /// How many ranks it is for, if it says.
    pub fn ranks(&self) -> Option<u64> {
        match self {
            Self::Stencil { sides, .. } if !sides.is_empty() => Some(
                sides
                    .iter()
                    .map(|&side| side.into())
                    .fold(1, u64::saturating_mul),
            ),
            _ => None,
        }
    }

    /// One step of it.
    pub fn matrix(&self, ranks: u32, seed: u64) -> Result<Matrix, ParseError> {
        if let Some(needed) = self.ranks().filter(|&needed| needed != u64::from(ranks)) {
            let cause = format!("{self} has {needed} ranks, and the job has {ranks}");
            return Err(ParseError::new(
                cause,
                "change its sides, or leave them out",
            ));
        }
        let partners = match self {
            Self::Stencil { sides, .. } => 2 * sides.len().max(3) as u32,
            Self::AllToAll => ranks.saturating_sub(1),
            Self::AllReduce => ranks.max(1).ilog2() + 1,
            Self::Shift(_) => 1,
            Self::Permutation(count) => *count,
            Self::Io { .. } => STRIPES,
        };
        check_flows(u64::from(ranks) * u64::from(partners))?;
        let mut transfers = Vec::new();
        if ranks > 1 {
            self.send(ranks, seed, &mut |from, to, bytes| {
                transfers.push(Transfer { from, to, bytes })
            });
        }
        transfers.retain(|transfer| transfer.from != transfer.to);
        let mut sent = vec![0.0; ranks as usize];
        transfers
            .iter()
            .for_each(|transfer| sent[transfer.from as usize] += transfer.bytes);
        let scale = Self::STEP_BYTES / sent.into_iter().fold(0.0, f64::max);
        transfers
            .iter_mut()
            .for_each(|transfer| transfer.bytes *= scale);
        Ok(Matrix { ranks, transfers })
    }

    /// Sizes are relative.
    fn send(&self, ranks: u32, seed: u64, send: &mut dyn FnMut(u32, u32, f64)) {
        let mut exchange = |a, b, size| {
            send(a, b, size);
            send(b, a, size);
        };
        match *self {
            Self::Stencil {
                ref sides,
                periodic,
            } => {
                let sides = if sides.is_empty() {
                    &cube(ranks)
                } else {
                    sides
                };
                for (&side, stride) in sides.iter().zip(strides(sides)) {
                    for rank in 0..ranks {
                        match rank / stride % side {
                            along if along + 1 < side => exchange(rank, rank + stride, 1.0),
                            along if periodic => exchange(rank, rank - along * stride, 1.0),
                            _ => {}
                        }
                    }
                }
            }
            Self::AllToAll => (0..ranks).for_each(|a| (0..a).for_each(|b| exchange(a, b, 1.0))),
            Self::AllReduce => {
                // Ranks beyond a power of two first hand their vectors to a neighbour.
                let (rounds, extra) = (ranks.ilog2(), ranks - (1 << ranks.ilog2()));
                let rank = |nth: u32| if nth < extra { 2 * nth } else { nth + extra };
                (0..extra).for_each(|nth| exchange(2 * nth, 2 * nth + 1, 1.0));
                for distance in (0..rounds).map(|round| 1 << round) {
                    for nth in (0..1 << rounds).filter(|nth| nth & distance == 0) {
                        exchange(rank(nth), rank(nth + distance), 1.0 / f64::from(distance));
                    }
                }
            }
            Self::Shift(by) => {
                (0..ranks).for_each(|rank| send(rank, (rank + by % ranks) % ranks, 1.0))
            }
            Self::Permutation(count) => {
                let (mut order, mut dice): (Vec<_>, _) =
                    ((0..ranks).collect(), Rng::with_seed(seed));
                for _ in 0..count {
                    // One cycle through them all, so that no rank draws itself.
                    dice.shuffle(&mut order);
                    order
                        .iter()
                        .zip(order.iter().cycle().skip(1))
                        .for_each(|(&from, &to)| send(from, to, 1.0));
                }
            }
            Self::Io { servers_percent } => {
                let servers = ((u64::from(ranks) * u64::from(servers_percent) / 100) as u32).max(1);
                let (clients, stripes) = (ranks - servers, STRIPES.min(servers));
                for stripe in 0..clients * stripes {
                    send(stripe / stripes, clients + stripe % servers, 1.0);
                }
            }
        }
    }
}
