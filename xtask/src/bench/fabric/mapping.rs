//! `fabric map` and Scotch on the same graphs, both judged by the count of hops here.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::timed;
use crate::bench::figure::{Amount, Figure, Target};
use crate::infiniband;
use crate::scratch::Scratch;
use crate::shell::Shell;

/// For each rank, the bytes that it sends to each partner and gets back.
type Graph = Vec<BTreeMap<usize, u64>>;

#[derive(Clone, Copy)]
enum Machine {
    /// Three levels of switches with 16 ports: 8 nodes on a leaf, and 8 leaves in a pod.
    Tree {
        pods: usize,
    },
    Torus {
        side: usize,
    },
}

impl Machine {
    fn nodes(self) -> usize {
        match self {
            Machine::Tree { pods } => 64 * pods,
            Machine::Torus { side } => side.pow(3),
        }
    }

    /// For hpcsite, and for Scotch.
    fn descriptions(self) -> (String, String) {
        match self {
            Machine::Tree { pods } => (
                format!("fat-tree:radix=16,levels=3,pods={pods}"),
                format!("tleaf 3 {pods} 2 8 2 8 2"),
            ),
            Machine::Torus { side } => (
                format!("torus:{side}x{side}x{side}"),
                format!("torus3D {side} {side} {side}"),
            ),
        }
    }

    fn hops(self, a: usize, b: usize) -> usize {
        match self {
            _ if a == b => 0,
            Machine::Tree { .. } => {
                2 + 2 * usize::from(a / 8 != b / 8) + 2 * usize::from(a / 64 != b / 64)
            }
            Machine::Torus { side } => {
                let gaps = [1, side, side * side]
                    .map(|stride| (a / stride % side).abs_diff(b / stride % side));
                2 + gaps.iter().map(|&gap| gap.min(side - gap)).sum::<usize>()
            }
        }
    }

    fn hop_bytes(self, graph: &Graph, node_of: &[usize]) -> u64 {
        let edges = graph
            .iter()
            .enumerate()
            .flat_map(|(a, partners)| partners.iter().map(move |(&b, &bytes)| (a, b, bytes)));
        edges
            .map(|(a, b, bytes)| bytes * self.hops(node_of[a], node_of[b]) as u64)
            .sum()
    }
}

fn join(graph: &mut Graph, a: usize, b: usize, bytes: u64) {
    graph[a].insert(b, bytes);
    graph[b].insert(a, bytes);
}

fn stencil(sides: &[usize]) -> Graph {
    let (mut graph, mut stride) = (vec![BTreeMap::new(); sides.iter().product()], 1);
    for side in sides {
        (0..graph.len())
            .filter(|rank| rank / stride % side + 1 < *side)
            .for_each(|rank| join(&mut graph, rank, rank + stride, 100));
        stride *= side;
    }
    graph
}

fn shuffled(graph: &Graph, dice: &mut Rng) -> Graph {
    let mut names: Vec<_> = (0..graph.len()).collect();
    dice.shuffle(&mut names);
    let mut renamed = vec![BTreeMap::new(); graph.len()];
    for (a, partners) in graph.iter().enumerate() {
        partners
            .iter()
            .for_each(|(&b, &bytes)| join(&mut renamed, names[a], names[b], bytes));
    }
    renamed
}

/// Random points in a cube, each joined to its six nearest, as the parts of an unstructured mesh are.
fn mesh(ranks: usize, dice: &mut Rng) -> Graph {
    let points: Vec<[f64; 3]> = (0..ranks).map(|_| [(); 3].map(|()| dice.f64())).collect();
    let mut graph = vec![BTreeMap::new(); ranks];
    for (a, [x, y, z]) in points.iter().enumerate() {
        let distance = |[u, v, w]: &[f64; 3]| {
            ((x - u) * (x - u) + (y - v) * (y - v) + (z - w) * (z - w)).to_bits()
        };
        let mut others: Vec<_> = points.iter().map(distance).zip(0..).collect();
        others
            .select_nth_unstable(7)
            .0
            .iter()
            .filter(|(_, b)| *b != a)
            .for_each(|&(_, b)| join(&mut graph, a, b, dice.u64(20..200)));
    }
    graph
}

/// Each rank joins three earlier ones, and prefers those that have many partners.
fn hubs(ranks: usize, dice: &mut Rng) -> Graph {
    let (mut graph, mut ends) = (vec![BTreeMap::new(); ranks], vec![0]);
    for a in 1..ranks {
        for b in [(); 3].map(|()| ends[dice.usize(..ends.len())]) {
            join(&mut graph, a, b, dice.u64(20..200));
            ends.extend([a, b]);
        }
    }
    graph
}

pub fn run(binary: &Path) -> Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let shell = infiniband::shell(&scratch, binary)?;
    let dice = &mut Rng::with_seed(1);
    let (tree, torus) = (Machine::Tree { pods: 8 }, Machine::Torus { side: 8 });
    let mut figures = Vec::new();
    for (what, graph, machine) in [
        (
            "a 32 x 32 x 16 stencil, 512 nodes of a tree",
            stencil(&[32, 32, 16]),
            tree,
        ),
        (
            "a 96 x 80 stencil, 384 nodes of a tree",
            stencil(&[96, 80]),
            Machine::Tree { pods: 6 },
        ),
        (
            "a 64 x 64 stencil, 4,096 nodes of a torus",
            stencil(&[64, 64]),
            Machine::Torus { side: 16 },
        ),
        (
            "a shuffled 16 x 16 x 16 stencil, 512 nodes of a torus",
            shuffled(&stencil(&[16, 16, 16]), dice),
            torus,
        ),
        (
            "a mesh of 512 ranks, 512 nodes of a torus",
            mesh(512, dice),
            torus,
        ),
        (
            "a mesh of 16,384 ranks, 512 nodes of a tree",
            mesh(16_384, dice),
            tree,
        ),
        (
            "a mesh of 4,096 ranks, 512 nodes of a torus",
            mesh(4096, dice),
            torus,
        ),
        (
            "4,096 ranks with hubs, 512 nodes of a tree",
            hubs(4096, dice),
            tree,
        ),
    ] {
        let ([ours, theirs], [our_time, their_time]) = compare(&shell, &graph, machine)?;
        figures.extend([
            Figure::new(format!("Hop-bytes of {what}"), ours)
                .beside("Scotch", theirs)
                .target(Target::RatioAtMost(1.0)),
            Figure::new("The time to map it", our_time)
                .beside("Scotch", their_time)
                .target(Target::RatioAtMost(1.0)),
        ]);
    }
    Ok(figures)
}

/// Hop-bytes, and times.
fn compare(shell: &Shell, graph: &Graph, machine: Machine) -> Result<([Amount; 2], [Amount; 2])> {
    let mut matrix = String::from("source,destination,bytes\n");
    let mut source = format!(
        "0\n{} {}\n0 010\n",
        graph.len(),
        graph.iter().map(BTreeMap::len).sum::<usize>()
    );
    for (a, partners) in graph.iter().enumerate() {
        write!(source, "{}", partners.len())?;
        for (b, bytes) in partners {
            writeln!(matrix, "{a},{b},{bytes}")?;
            write!(source, " {bytes} {b}")?;
        }
        source.push('\n');
    }
    let (spec, target) = machine.descriptions();
    shell.write("matrix.csv", &matrix)?;
    shell.write("source.grf", &source)?;
    shell.write("target.tgt", &target)?;

    let our_time = timed(
        shell,
        7,
        &format!("hpcsite fabric map {spec} --matrix matrix.csv --write ours"),
    )?;
    let nodes = |line: &str| -> Result<Vec<usize>> {
        Ok(shell
            .ok(line)?
            .lines()
            .map(str::parse)
            .collect::<Result<_, _>>()?)
    };
    let is_balanced = |node_of: &[usize]| {
        let mut counts = vec![0; machine.nodes()];
        node_of.iter().for_each(|&node| counts[node] += 1);
        counts
            .iter()
            .all(|&count| count == graph.len() / machine.nodes())
    };
    let ours = nodes("tr -d n < ours/hostfile")?;
    ensure!(is_balanced(&ours), "a node has too many ranks");

    // Scotch cuts better with some tolerance, but may then overfill a node. It is given its best
    // result that can be run, or if there is none its strictest.
    let mut tries = Vec::new();
    for tolerance in ["0.001", "0.01", "0.03", "0.05", "0"] {
        let line = format!("scotch_gmap -cq -Cd -b{tolerance} source.grf target.tgt theirs");
        let theirs = nodes(&format!("{line} && tail -n +2 theirs | sort -n | cut -f2"))?;
        tries.push((
            is_balanced(&theirs),
            machine.hop_bytes(graph, &theirs),
            line,
        ));
    }
    let best = tries.iter().filter(|(is_balanced, ..)| *is_balanced).min();
    let (is_balanced, theirs, line) = best.unwrap_or(&tries[0]);
    eprintln!(
        "  {line}{}",
        if *is_balanced { "" } else { " overfills nodes" }
    );
    Ok((
        [machine.hop_bytes(graph, &ours), *theirs].map(Amount::Bytes),
        [our_time, timed(shell, 7, line)?].map(Amount::Time),
    ))
}
