//! A mapping, as each launcher reads it.

use std::fmt::Write;

/// A mapping, and what the files must know of its nodes.
pub struct Launch<'a> {
    /// For each rank, a position in `names`.
    pub node_of: &'a [u32],
    pub names: Vec<&'a str>,
    pub cores_per_rank: u32,
}

type Writer = fn(&Launch) -> String;

/// Each file's name, how it is used, and what writes it.
pub const FILES: [(&str, &str, Writer); 3] = [
    ("rankfile", "mpirun --rankfile {} PROGRAM", rankfile),
    (
        "hostfile",
        "SLURM_HOSTFILE={} srun --distribution=arbitrary PROGRAM",
        hostfile,
    ),
    (
        "MPICH_RANK_ORDER",
        "MPICH_RANK_REORDER_METHOD=3 MPICH_RANK_REORDER_FILE={} srun PROGRAM",
        rank_order,
    ),
];

/// Open MPI's. The ranks of a node get its cores in order.
fn rankfile(
    Launch {
        node_of,
        names,
        cores_per_rank,
    }: &Launch,
) -> String {
    let (mut text, mut taken) = (String::new(), vec![0_u64; names.len()]);
    for (rank, &node) in node_of.iter().enumerate() {
        let (first, cores) = (taken[node as usize], u64::from(*cores_per_rank));
        taken[node as usize] += cores;
        let last = if cores > 1 {
            format!("-{}", first + cores - 1)
        } else {
            String::new()
        };
        let _ = writeln!(
            text,
            "rank {rank}={} slot={first}{last}",
            names[node as usize]
        );
    }
    text
}

/// Slurm's: a line for each rank.
fn hostfile(Launch { node_of, names, .. }: &Launch) -> String {
    node_of
        .iter()
        .flat_map(|&node| [names[node as usize], "\n"])
        .collect()
}

/// Cray MPICH's: the ranks in the order in which they fill the allocation, with a line for each node.
fn rank_order(Launch { node_of, names, .. }: &Launch) -> String {
    let mut lines = vec![String::new(); names.len()];
    for (rank, &node) in node_of.iter().enumerate() {
        let line = &mut lines[node as usize];
        let _ = write!(line, "{}{rank}", if line.is_empty() { "" } else { "," });
    }
    lines.join("\n") + "\n"
}
