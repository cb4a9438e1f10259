//! `fabric`, which needs no centre.

use crate::harness::*;

#[test]
fn a_fabric_is_designed_described_and_checked() {
    let centre = Centre::empty();
    let it = centre.json(&words("fabric describe torus:4x4x4 --svg torus.svg"));
    assert_eq!(
        [&it["nodes"], &it["switches"], &it["diameter"]],
        [64, 64, 6]
    );
    assert_has(&centre.read("torus.svg"), "<title>torus:4x4x4</title>");
    assert_has(
        &centre.refused(&words("fabric describe fat-tree:radix=7,levels=3")),
        "set radix to 6 or 8",
    );

    centre.ok(&words("init --example tara"));
    assert_has(
        &centre.ok(&words("fabric design --cables cables.csv")),
        "radix=36,levels=2,leaves=6",
    );
    assert_eq!(
        centre.read("cables.csv"),
        centre.ok(&words("fabric export --format cables"))
    );
    let cabled = centre.ok(&words("fabric export --format ibsim"));
    centre.write("right", &cabled);
    assert_has(
        &centre.ok(&words("fabric check right")),
        "0 faults in 200 cables",
    );
    centre.write("slow", cabled.replacen("4xEDR", "4xQDR", 19));
    let ran = centre.run(&words("fabric check slow"));
    assert_eq!(ran.status, 1);
    assert_has(
        &ran.stdout,
        "leaf0[19]  the link to spine0[1] runs at 4xQDR",
    );
    assert!(!centre.home().join("store.db").exists());
}

#[test]
fn jobs_from_squeue_are_simulated_and_rerouted() {
    let centre = Centre::empty();
    centre.write(
        "jobs",
        "JOBID NODELIST\n  17 n[0,2]\n  18 n[1,4] ring\n  19 n7\n",
    );
    let it = centre.json(&words(
        "fabric simulate fat-tree:radix=4 --jobs jobs --flows flows.csv",
    ));
    assert_eq!(
        (
            &it["jobs"][1]["name"],
            &it["jobs"][1]["slowdown"],
            &it["shared_links"]
        ),
        (&"18".into(), &2.0.into(), &1.into())
    );
    assert_has(&centre.read("flows.csv"), "\n17,n0,n2,1000000000,6.25,");
    assert_has(
        &centre.ok(&words("fabric reroute fat-tree:radix=4 --jobs jobs")),
        "Lighter by   50%",
    );
    assert_eq!(
        centre
            .run(&words(
                "fabric reroute fat-tree:radix=4 --jobs jobs --write new"
            ))
            .status,
        2
    );
}

#[test]
fn a_matrix_is_mapped_only_onto_an_allocation_that_it_fits() {
    let centre = Centre::empty();
    centre.write("m.csv", "source,destination,bytes\n0,2,100\n1,3,100\n");
    let map = "fabric map mesh:4 --matrix m.csv --write out --nodes";
    assert_has(
        &centre.refused(&words(&format!("{map} n[0-2]"))),
        "4 ranks do not match the allocation's 3 nodes",
    );
    assert!(!centre.work().join("out").exists());
    let it = centre.json(&words(&format!("{map} n0,n3")));
    assert_eq!(
        [&it["before"]["hop_bytes"], &it["after"]["hop_bytes"]],
        [1000.0, 0.0]
    );
    assert!(
        ["n0\nn3\nn0\nn3\n", "n3\nn0\nn3\nn0\n"].contains(&centre.read("out/hostfile").as_str())
    );

    centre.write("named.csv", "source,destination,bytes\nn0,n3,100\n");
    assert_has(
        &centre.refused(&words(
            "fabric simulate mesh:4 --matrix named.csv --nodes n[0-1]",
        )),
        "n3, outside the allocation",
    );
}
