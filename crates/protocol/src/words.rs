//! Phrases that the command line and the portal share.

use ledger::{Allocation, Balance, Tariff};
use site::{Bytes, Combine, Rate, Seconds, Su, Unit};

pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

pub fn resources(
    Allocation {
        nodes,
        cores,
        gpus,
        memory,
    }: Allocation,
) -> String {
    let gpus = if gpus > 0 {
        format!(", {}", counted(gpus, "GPU"))
    } else {
        String::new()
    };
    format!(
        "{}, {}{gpus}, {}",
        counted(nodes, "node"),
        counted(cores, "core"),
        rounded(memory)
    )
}

pub fn rounded(bytes: Bytes) -> Bytes {
    Bytes::from_mib(Bytes(bytes.0.saturating_add(Bytes::MIB.0 / 2)).mib().max(1))
}

/// Such as `1.25 SU/core-min × 20 cores × 15 min = 375 SU`.
pub fn arithmetic(rate: &Rate, allocation: Allocation, time: Seconds) -> String {
    let terms = rate.terms.iter().map(|term| match term.unit {
        Unit::Core => format!("{term} × {}", counted(allocation.cores, "core")),
        Unit::Node => format!("{term} × {}", counted(allocation.nodes, "node")),
        Unit::Gpu => format!("{term} × {}", counted(allocation.gpus, "GPU")),
        Unit::Gib => format!("{term} × {}", allocation.memory),
    });
    let terms: Vec<_> = terms.collect();
    let per_time = match (&terms[..], rate.combine) {
        ([term], _) => term.clone(),
        (_, Combine::Sum) => format!("({})", terms.join(" + ")),
        (_, Combine::Max) => format!("max({})", terms.join(", ")),
    };
    format!(
        "{per_time} × {time} = {} SU",
        Tariff::new(rate, allocation).price(time)
    )
}

pub fn left(balance: &Balance) -> String {
    match (balance.unlimited, balance.held_su) {
        (true, _) => format!("no limit; {} SU used", balance.used_su),
        (false, Su::ZERO) => format!("{} SU", balance.remaining_su),
        (false, held) => format!(
            "{} SU, of which running jobs hold {held} SU",
            balance.remaining_su
        ),
    }
}
