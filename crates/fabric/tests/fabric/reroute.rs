//! New tables, and the proof that they are safe.

use hpcsite_fabric::reroute::{prove, reroute};
use hpcsite_fabric::routing::Tables;
use hpcsite_fabric::traffic::Flow;
use hpcsite_fabric::{Cable, Port, SwitchId};

use crate::*;

fn flows(fabric: &Fabric, of_jobs: &[&str], seed: u64) -> Vec<Flow> {
    jobs(fabric, of_jobs, seed)
        .into_iter()
        .flat_map(|job| job.flows)
        .collect()
}

fn dump(fabric: &Fabric, tables: &Tables) -> String {
    let mut text = Vec::new();
    tables.write(fabric, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn two_flows_on_one_uplink_are_parted_by_one_entry() {
    let fabric = of("fat-tree:radix=4");
    let present = Tables::modelled(&fabric).unwrap();
    let traffic = flows(&fabric, &["n0,n2:ring", "n1,n4:ring"], 1);
    let it = reroute(&fabric, &present, &traffic, None).unwrap();
    assert_eq!(
        (
            it.before.unwrap().bytes,
            it.after.unwrap().bytes,
            it.changes.len()
        ),
        (2e9, 1e9, 1)
    );
    assert_eq!(
        reroute(&fabric, &present, &traffic, Some(0.16))
            .unwrap()
            .tables,
        present
    );
}

#[test]
fn the_hottest_link_never_gets_hotter_nor_passes_the_bound() {
    let mut damaged = of("fat-tree:radix=6,levels=3,pods=4");
    damaged.cables.truncate(68);
    let fabrics = [
        "fat-tree:radix=8,leaves=6",
        "fat-tree:radix=6,levels=3,taper=2,pods=2",
        "mesh:5x5",
    ]
    .map(of);
    for fabric in fabrics.into_iter().chain([parsed(&printed(&damaged))]) {
        let (present, mut relieved) = (Tables::modelled(&fabric).unwrap(), 0);
        for seed in 0..20 {
            let it = reroute(
                &fabric,
                &present,
                &flows(
                    &fabric,
                    &["10:permutation", "8:stencil", "6:all-reduce"],
                    seed,
                ),
                None,
            )
            .unwrap();
            let (before, after) = (it.before.unwrap().seconds, it.after.unwrap().seconds);
            assert!(
                it.lower_bound_seconds * 0.999_999 <= after && after <= before * 1.000_001,
                "{} {seed}",
                fabric.title
            );
            relieved += usize::from(after < before * 0.99);
        }
        assert!(relieved >= 5, "{}: {relieved}", fabric.title);
    }
}

#[test]
fn a_full_tree_of_two_levels_carries_a_permutation_with_no_link_shared() {
    for spec in ["fat-tree:radix=12", "fat-tree:radix=16"] {
        let fabric = of(spec);
        let (present, job) = (
            Tables::modelled(&fabric).unwrap(),
            format!("{}:permutation", fabric.hosts.len()),
        );
        for seed in 0..5 {
            let it = reroute(&fabric, &present, &flows(&fabric, &[&job], seed), None).unwrap();
            assert_eq!(it.after.unwrap().bytes, 1e9, "{spec} {seed}");
        }
    }
}

#[test]
fn short_cuts_are_taken_only_where_they_close_no_credit_loop() {
    // A mesh's tables, on a fabric that also has a cable from each edge to the one across.
    let (mesh, mut torus) = (parsed(&printed(&of("mesh:5x5"))), of("mesh:5x5"));
    for (a, b, number) in (0..5).flat_map(|nth| [(nth, 20 + nth, 6), (5 * nth, 5 * nth + 4, 7)]) {
        let ends = [a, b].map(|switch| Port {
            switch: SwitchId(switch),
            number,
        });
        torus.cables.push(Cable {
            ends,
            ..torus.cables[0]
        });
    }
    torus
        .switches
        .iter_mut()
        .for_each(|switch| switch.ports = 7);
    let torus = parsed(&printed(&torus));
    let present = Tables::parse(
        &dump(&mesh, &Tables::modelled(&of("mesh:5x5")).unwrap()),
        &torus,
    )
    .unwrap();
    for seed in 0..20 {
        let it = reroute(
            &torus,
            &present,
            &flows(&torus, &["25:permutation:3"], seed),
            None,
        )
        .unwrap();
        assert!(it.changes.iter().any(|change| change.to_port > 5), "{seed}");
    }
}

#[test]
fn tables_come_back_from_their_file() {
    let fabric = parsed(&printed(&of("fat-tree:radix=4,levels=3")));
    let tables = Tables::modelled(&fabric).unwrap();
    assert_eq!(Tables::parse(&dump(&fabric, &tables), &fabric), Ok(tables));
}

#[test]
fn unsafe_or_stale_tables_are_refused_with_the_switch() {
    let ring = of("torus:5");
    let error = prove(&ring, &Tables::modelled(&ring).unwrap())
        .unwrap_err()
        .cause;
    assert!(
        error.contains("credit loop") && error.matches('[').count() == 5,
        "{error}"
    );

    let fabric =
        parsed(&printed(&of("fat-tree:radix=4,leaves=2")).replace("[1]\t\"S", "[1](77)\t\"S"));
    let text = dump(&fabric, &Tables::modelled(&fabric).unwrap());
    for (text, expected) in [
        (
            text.replacen("0x0003 003", "", 1),
            "switch leaf0 has no route to n2 (LID 3)",
        ),
        (
            text.replacen("0x0001 001", "0x0001 002", 1),
            "switch leaf0 sends by port 2, which does not lead to n0",
        ),
        (
            text.replacen("0x0001 001", "0x0001 003", 1),
            "sends round in a circle on the way to n0",
        ),
        (
            text.replacen("0x0001 001", "0x0001 009", 1),
            "line 2: switch leaf0 has no port 9",
        ),
        (
            text.replacen("0077", "0078", 1),
            "LID 1 is that of port 0x78 here, and of 0x77 in the fabric",
        ),
        (
            text[..text.rfind("Unicast").unwrap()].into(),
            "no table for switch spine0",
        ),
    ] {
        let error = Tables::parse(&text, &fabric)
            .and_then(|tables| reroute(&fabric, &tables, &[], None))
            .unwrap_err();
        assert!(error.cause.contains(expected), "{error}");
    }
}
