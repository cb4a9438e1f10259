use std::time::Duration;

use hpcsite_node::bench::{self, Effort, judge};
use hpcsite_node::topology::Topology;
use hpcsite_node::{Root, affinity::Task};
use protocol::{BenchRate, BenchRun, BenchTest};

use crate::storm::{self, Storm, assert_has};

/// A CS-Storm node's run, in which these GPUs have half their speed.
fn run(slow: &[usize]) -> BenchRun {
    let gpus = storm::topology().gpus.into_iter().enumerate();
    let rates = gpus.map(|(index, gpu)| BenchRate {
        test: BenchTest::HostToGpu,
        device: format!("G{index}"),
        path: gpu.slot.path,
        rate: if slow.contains(&index) {
            6e9
        } else {
            12e9 - index as f64 * 1e6
        },
        past: None,
        siblings: None,
        slow: false,
    });
    BenchRun {
        at: site::Time(0),
        rates: rates.collect(),
        unknown: Vec::new(),
        suspects: Vec::new(),
    }
}

fn judged(mut run: BenchRun, past: &[BenchRun], others: &[BenchRun]) -> BenchRun {
    judge(&mut run, past, others);
    run
}

#[test]
fn the_pci_tree_names_the_part() {
    for (slow, expected) in [
        (&[][..], &[][..]),
        (
            &[5],
            &["G5 the GPU at 0000:16:00.0, or its seat in the slot"],
        ),
        (
            &[2, 3],
            &["G2, G3 the card or the switch at 0000:07:00.0, which carries both"],
        ),
        (
            &[4, 5, 6, 7],
            &["G4, G5, G6, G7 the cable to the riser at 0000:11:00.0 or, rarely, the riser"],
        ),
        // Neighbours by number, on two cards.
        (
            &[1, 2],
            &[
                "G1 the GPU at 0000:06:00.0, or its seat in the slot",
                "G2 the GPU at 0000:09:00.0, or its seat in the slot",
            ],
        ),
    ] {
        let suspects = judged(run(slow), &[], &[]).suspects;
        let measured = ": host to GPU at 6.0 GB/s, against 12.0 GB/s for its siblings; suspect";
        assert_eq!(
            Vec::from_iter(suspects.iter().map(|one| one.replace(measured, ""))),
            expected
        );
    }
    assert_eq!(
        judged(run(&Vec::from_iter(0..8)), &[], &[]).suspects.len(),
        2
    );
}

#[test]
fn what_slows_all_alike_is_found_by_the_past_or_by_other_nodes() {
    let all = || run(&Vec::from_iter(0..16));
    assert!(
        judged(all(), &[run(&[]), run(&[])], &[])
            .suspects
            .is_empty()
    );
    assert_has(&judged(all(), &[], &[run(&[])]).suspects[0], "all 16 GPUs");
    // However long it lasts, it does not become the norm.
    let mut past = vec![run(&[]); 3];
    for _ in 0..25 {
        past.insert(0, judged(all(), &past, &[]));
    }
    assert_has(
        &past[0].suspects[0],
        "6.0 GB/s, against 12.0 GB/s before; suspect the host's memory",
    );

    let file = tempfile::NamedTempFile::new().unwrap();
    bench::keep(file.path(), &past[0], &vec![run(&[]); 200]).unwrap();
    let kept = bench::history(file.path());
    assert_eq!(
        (kept.len(), &kept[0].suspects),
        (bench::KEPT, &past[0].suspects)
    );
}

#[test]
fn every_device_is_measured_or_said_to_be_unknown() {
    let storm = Storm::new();
    let mut node = Topology::from_sysfs(&Root::host()).unwrap();
    let allowed = Task::this().unwrap().cpus;
    node.cores.retain(|core| core.threads.meets(&allowed));
    node.cores.truncate(2);
    node.gpus = Topology::from_sysfs(&storm.root()).unwrap().gpus[..2].to_vec();
    storm.gpu(1, "error 2");
    let effort = Effort {
        array_bytes: 1 << 16,
        arithmetic: Duration::ZERO,
        copy_bytes: 1 << 20,
    };
    let run = bench::measure(&node, effort, &storm.driver()).unwrap();
    let tests = Vec::from_iter(
        run.rates
            .iter()
            .filter(|rate| rate.rate > 0.0)
            .map(|rate| rate.test),
    );
    assert!(tests.contains(&BenchTest::Memory) && tests.contains(&BenchTest::FloatingPoint));
    let copy = run.rates.last().unwrap();
    // The stand-in takes at least 5 ms for each copy.
    assert!(
        copy.device == "GPU-k80-0" && copy.rate <= f64::from(1 << 20) / 0.005,
        "{copy:?}"
    );
    assert_eq!(run.unknown, ["host to GPU-k80-1: CUDA error 2"]);
    let run = bench::measure(&node, effort, "libmissing.so").unwrap();
    assert_eq!(run.unknown, ["host to GPU: libmissing.so cannot be loaded"]);
}
