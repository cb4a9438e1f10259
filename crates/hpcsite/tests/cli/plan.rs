//! `plan`, and the examples.

use crate::harness::*;

#[test]
fn each_example_is_planned_with_no_centre_and_runs_a_job() {
    for (example, figure, value) in [
        ("tara", "cores", 4136),
        ("cs-storm", "gpus", 192),
        ("xc40", "nodes", 384),
    ] {
        let centre = Centre::empty();
        centre.ok(&["init", "--example", example]);
        assert_eq!(
            centre.json(&["plan", "--svg", "racks.svg"])["total"][figure],
            value
        );
        assert_has(&centre.read("racks.svg"), &format!("<title>{example}: "));
        assert!(!centre.home().join("store.db").exists());
        assert_has(
            &centre.ok(&["run", "--time=1", "--wrap", "echo hello"]),
            "hello",
        );
    }
}

#[test]
fn a_years_supply_is_set_against_what_is_granted() {
    let centre = Centre::start();
    centre.ok(&["down"]);
    let supply = &centre.json(&["plan", "--utilisation", "50%"])["supply"];
    assert_eq!(
        (&supply["expected_su"], &supply["granted_su"]),
        (&(8 * 60 * 525_600 / 2).into(), &1_000_000.into())
    );
    assert_has(
        &centre.run(&["plan", "--utilisation", "0.7"]).stderr,
        "write 70",
    );
    assert_has(
        &centre.refused(&["plan", "--svg", "racks.svg"]),
        "add power to [nodes.small]",
    );
}
