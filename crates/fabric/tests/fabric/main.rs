mod check;
mod files;
mod map;
mod reroute;
mod shapes;
mod sites;
mod traffic;

use hpcsite_fabric::Fabric;
use hpcsite_fabric::formats::ibnetdiscover;
use hpcsite_fabric::traffic::{Job, Pattern, Request, Traffic, Workload};

fn of(spec: &str) -> Fabric {
    Fabric::of_spec(&spec.parse().unwrap())
}

/// As `ibnetdiscover` would print it, with the adapters' LIDs counted from 1.
fn printed(fabric: &Fabric) -> String {
    let mut text = Vec::new();
    ibnetdiscover::write(fabric, &mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    let parts = (0..).zip(text.split("# lid 0 "));
    (parts.map(|(lid, part)| {
        if lid == 0 {
            part.to_owned()
        } else {
            format!("# lid {lid} {part}")
        }
    }))
    .collect()
}

fn parsed(text: &str) -> Fabric {
    Fabric::parse(text, "found".into()).unwrap()
}

/// Each like `n[0-3]:stencil`. A count takes random nodes.
fn jobs(fabric: &Fabric, jobs: &[&str], seed: u64) -> Vec<Job> {
    let workload = Workload {
        traffic: Traffic::Pattern(Pattern::AllToAll),
        ranks_per_node: None,
        scatter: true,
        seed,
    };
    let requests: Vec<Request> = jobs.iter().map(|job| job.parse().unwrap()).collect();
    workload
        .allocate(fabric, &requests)
        .unwrap()
        .iter()
        .map(|allocation| allocation.job())
        .collect()
}

/// Takes out the cable between two ports, each given by its device's id and its number.
fn unplug(text: &str, ends: [(&str, u32); 2]) -> String {
    let is_of_it = |line: &&str| {
        ends.iter()
            .any(|(id, port)| line.contains(&format!("{id}\"[{port}]")))
    };
    let kept: String = text
        .lines()
        .filter(|line| !is_of_it(line))
        .flat_map(|line| [line, "\n"])
        .collect();
    assert_eq!(kept.lines().count() + 2, text.lines().count());
    kept
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!(
        (found / expected - 1.0).abs() < 1e-6,
        "{found} is not {expected}"
    );
}
