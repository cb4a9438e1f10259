//! Faults that are put into a fabric, and must be found.

use hpcsite_fabric::check;

use crate::*;

const SPEC: &str = "fat-tree:radix=4,levels=3";

fn findings(text: &str, intended: &Fabric) -> Vec<String> {
    let findings = check::against(&parsed(text), intended).findings;
    findings
        .iter()
        .map(|found| format!("{}: {} {}", found.fault.name(), found.at, found.detail))
        .collect()
}

#[test]
fn switches_are_known_by_their_cables_and_nodes_by_their_places() {
    let text = printed(&of(SPEC));
    let renamed = text
        .replace("leaf", "edge-")
        .replace("spine", "z")
        .replace("core", "a")
        .replace("\"n", "\"node");
    assert_eq!(findings(&renamed, &of(SPEC)), [""; 0]);
    assert_eq!(findings(&text, &parsed(&text)), [""; 0]);
    let lacking = unplug(&renamed, [("10000001", 1), ("20000004", 1)]);
    assert_eq!(
        findings(&lacking, &of(SPEC)),
        ["missing: n2 has no link to edge-1[1]"]
    );
}

#[test]
fn missing_miswired_and_slow_links_are_named() {
    let mut fabric = of(SPEC);
    let (a, b) = (fabric.cables[0].ends[1], fabric.cables[4].ends[1]);
    (fabric.cables[0].ends[1], fabric.cables[4].ends[1]) = (b, a);
    (fabric.endpoints[8].at, fabric.endpoints[15].at) =
        (fabric.endpoints[15].at, fabric.endpoints[8].at);
    fabric.cables[9].speed = "1xEDR".parse().unwrap();
    fabric.cables.pop();
    assert_eq!(
        findings(&printed(&fabric), &of(SPEC)),
        [
            "missing: spine7[4] has no link to core3[4]",
            "miswired: n8 goes to leaf7[2], and should go to leaf4[1]",
            "miswired: n15 goes to leaf4[1], and should go to leaf7[2]",
            "miswired: leaf0[3] goes to spine2[1], and should go to spine0[1]",
            "miswired: leaf2[3] goes to spine0[1], and should go to spine2[1]",
            "slow: leaf4[4] the link to spine5[1] runs at 1xEDR (3.13 GB/s), not 4xEDR (12.5 GB/s)",
        ]
    );
    assert_eq!(check::alone(&parsed(&printed(&fabric))).findings.len(), 1);
}

#[test]
fn a_switch_that_is_gone_or_cut_off_is_one_finding() {
    let (three, two) = (
        "fat-tree:radix=4,leaves=3,spines=2",
        "fat-tree:radix=4,leaves=2,spines=2",
    );
    assert_eq!(
        findings(&printed(&of(two)), &of(three)),
        ["missing: leaf2 this switch was not found, nor its 4 cables, among them those of n[4-5]"]
    );
    let mut fabric = of(three);
    fabric.cables.truncate(4);
    assert_eq!(
        findings(&printed(&fabric), &of(three))[0],
        "cut off: leaf2 has no path to the rest, nor have n[4-5]"
    );
}

#[test]
fn a_topology_conf_says_only_where_nodes_are() {
    let intended = parsed(
        "SwitchName=a Nodes=n[0-2]\nSwitchName=b Nodes=n[3,5-7]\nSwitchName=top Switches=a,b",
    );
    assert_eq!(
        findings(&printed(&of("fat-tree:radix=8,leaves=2")), &intended),
        [
            "miswired: n3 goes to leaf0, and should go to leaf1",
            "unexpected: n4 has a link to leaf1 that is not intended"
        ]
    );
}
