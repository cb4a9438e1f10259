//! The published machines, by computation.

use hpcsite_twin::plan::{Bound, Plan};
use site::{Site, Su, hostlist};

fn plan_of(text: &str) -> Plan {
    Plan::of(
        &Site::parse(text).unwrap_or_else(|errors| panic!("{errors}")),
        0.7,
        Some(Su::whole(1_000_000_000)),
    )
}

fn example(name: &str) -> &'static str {
    site::example(name).unwrap()
}

#[test]
fn tara_has_its_published_table() {
    let plan = plan_of(example("tara"));
    let rows = plan.types.iter().chain([&plan.total]);
    let rows: Vec<_> = rows
        .map(|row| {
            format!(
                "{} {} {} {:.2} {} {:.2}",
                row.name,
                row.nodes,
                row.cores,
                row.memory_tib,
                row.gpus,
                row.rpeak_tflops.unwrap()
            )
        })
        .collect();
    let published = [
        "compute 60 2400 11.25 0 184.32",
        "memory 8 1536 24.00 0 103.22",
        "gpu 2 80 0.75 4 28.00",
        "dgx 3 120 1.50 24 187.20",
        "total 73 4136 37.50 28 502.74",
    ];
    assert_eq!(rows, published);
    // The preemptible partitions sell the same nodes again, and add nothing.
    assert_eq!(
        plan.supply.su_a_year,
        Su::whole((2400 + 1920 + 2 * 130 + 3 * 815) * 525_600)
    );
    assert_eq!((plan.problems, plan.missing), (vec![], vec![]));
}

#[test]
fn power_fills_taras_racks_long_before_they_are_full() {
    let plan = plan_of(example("tara"));
    let (layout, power) = (plan.racks.unwrap(), plan.power.unwrap());
    assert_eq!((layout.bound_by, power.peak_kw), (Bound::Power, 77.7));
    assert!(
        layout
            .racks
            .iter()
            .all(|rack| rack.power_kw <= 10.0 && rack.units <= 42)
    );
    assert!(
        layout.racks.iter().map(|rack| rack.units).sum::<u32>()
            < layout.racks.len() as u32 * 42 / 2
    );
    let mut placed: Vec<_> = layout
        .racks
        .iter()
        .flat_map(|rack| &rack.stacks)
        .flat_map(|stack| hostlist::expand(&stack.nodes).unwrap())
        .collect();
    assert_eq!(placed.len(), 75);
    placed.sort();
    placed.dedup();
    assert_eq!(placed.len(), 75);
    // Idle, the nodes draw 21.16 kW of their 65.7.
    assert_eq!(
        (power.mean_kw, power.cost_a_year),
        (64.338, Some(3_607_044.0))
    );
}

#[test]
fn cs_storm_and_the_xc40_have_their_published_sizes() {
    let [storm, xc40] = ["cs-storm", "xc40"].map(|name| plan_of(example(name)));
    assert_eq!(
        (
            storm.types[0].nodes,
            storm.total.gpus,
            xc40.total.nodes,
            xc40.total.cores
        ),
        (12, 192, 384, 13_824)
    );
    let cabinets = xc40.racks.unwrap();
    assert_eq!(
        (
            cabinets.racks.len(),
            cabinets.racks[0].power_kw,
            cabinets.bound_by
        ),
        (2, 96.672, Bound::Height)
    );
    assert_eq!((storm.problems, xc40.problems), (vec![], vec![]));
}

#[test]
fn what_does_not_fit_or_is_not_known_is_named() {
    for (from, to, problem) in [
        (
            "power = \"120 kW\"",
            "power = \"70 kW\"",
            "the room can feed 70 kW",
        ),
        (
            "cooling = \"146 kW\"",
            "cooling = \"70 kW\"",
            "the room can cool 70 kW",
        ),
        (
            "racks = 10",
            "racks = 5",
            "for their power, and the room has 5",
        ),
        (
            "rack_power = \"10 kW\"",
            "rack_power = \"3 kW\"",
            "an enclosure of dgx, of 3 units and 3.5 kW",
        ),
    ] {
        let problems = plan_of(&example("tara").replace(from, to)).problems;
        assert!(
            matches!(&problems[..], [only] if only.contains(problem)),
            "{problems:?}"
        );
    }
    let plan = plan_of(
        &example("tara")
            .replace(", peak = \"7 TFlop/s\"", "")
            .replace("power = \"400 W\"", ""),
    );
    assert_eq!(
        plan.missing,
        [
            "for Rpeak, add gpu.peak to [nodes.gpu]",
            "for power and racks, add power to [nodes.frontend]"
        ]
    );
    assert!(plan.total.rpeak_tflops.is_none() && plan.power.is_none() && plan.racks.is_none());
}
