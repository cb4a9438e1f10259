//! The catalogue beside a running centre. The lab has the real Lmod.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::*;

/// Its software is set up, and has `tool/1.0` with the command `frob`.
fn centre() -> Centre {
    let centre = Centre::start();
    for folder in ["lmod/init", "tool/bin"] {
        fs::create_dir_all(centre.work().join(folder)).unwrap();
    }
    centre.write("lmod/init/bash", "module() { :; }");
    centre.write("tool/bin/frob", "#!/bin/sh");
    let frob = centre.work().join("tool/bin/frob");
    fs::set_permissions(frob, fs::Permissions::from_mode(0o755)).unwrap();
    let lmod = centre.work().join("lmod");
    let site = format!("{SMALL_SITE}[software]\nlmod = {lmod:?}");
    fs::write(centre.home().join("site.toml"), site).unwrap();
    centre.ok(&words(
        "software register tool/1.0 tool --about Frobnicates",
    ));
    centre
}

#[test]
fn a_job_is_warned_of_a_missing_module_and_told_which_has_its_command() {
    let centre = centre();
    let ran = centre.run(&["run", "--wrap", "false && module load tol; frob"]);
    assert_has(
        &ran.stderr,
        "there is no module \"tol\"; did you mean `module load tool/1.0`?",
    );
    assert_has(
        &centre.ok(&words("job why 1")),
        "frob is in a module. Put `module load tool/1.0`",
    );
    assert_has(
        &centre.ok(&words("software search frobnicats")),
        "  module load tool/1.0\n",
    );
}

#[test]
fn loads_are_counted_once_for_their_own_jobs_and_their_users_are_told() {
    let centre = centre();
    let mut sbatch = centre.command(&words("sbatch --wait --array=1-2 --wrap true"));
    assert!(
        sbatch
            .env("LOADEDMODULES", "tool/1.0")
            .output()
            .unwrap()
            .status
            .success()
    );
    centre.ok(&["down"]);
    let digest = "a".repeat(64);
    for (name, line) in [
        ("a", "1_2 box/1:tool/1.0"),
        ("b", "1_2 box/1"),
        ("c", "- tool/1.0"),
    ] {
        let file = centre.home().join(format!("software/loads/load-{name}"));
        fs::write(file, format!("{line} box/1@sha256-{digest}\n")).unwrap();
    }
    centre.ok(&["up"]);
    let tool = json!({ "module": "tool/1.0", "digest": null });
    let both = json!([{ "module": "box/1", "digest": format!("sha256:{digest}") }, tool]);
    assert_eq!(centre.json(&words("job receipt 1_2"))["software"], both);
    assert_eq!(
        centre.json(&words("job receipt 1_1"))["software"],
        json!([tool])
    );
    let used = &centre.json(&words("software usage tool"))["used"];
    assert_eq!(
        (&used[0]["jobs"], &used[0]["users"][0]["user"]),
        (&json!(1), &json!(me()))
    );

    assert_has(
        &centre.refused(&words("software deprecate tol/1.0 Old")),
        "did you mean tool/1.0?",
    );
    assert_eq!(
        centre.json(&words("software deprecate tool Use box")),
        json!([me()])
    );
    let ran = centre.run(&["sbatch", "--test-only", "--wrap", "module load tool/1.0"]);
    assert_has(&ran.stderr, "tool/1.0 is deprecated: Use box");
}

#[test]
fn a_projects_module_lies_behind_its_own_and_hides_none() {
    let centre = centre();
    assert_has(
        &centre.refused(&words("software register tool/1.0 tool -A p1")),
        "may not hide",
    );
    assert_has(
        &centre.refused(&words("software register tool/1.0 tool")),
        "--replace",
    );
    centre.ok(&words("software register tool/2.0 tool -A p1"));
    let found = || centre.json(&words("software search tool"));
    assert_eq!(
        found()["items"][1]["versions"][0]["load"],
        json!(["module load project/p1 tool/2.0"])
    );
    centre.ok(&words("software remove tool/2.0 -A p1"));
    assert_eq!(found()["total"], 1);
}

#[test]
fn a_request_is_a_ticket_of_level_two() {
    let ticket = Centre::start().json(&words("software request ORCA for spectra"));
    assert_eq!(
        (&ticket["level"], &ticket["subject"]),
        (&json!("L2"), &json!("Please install ORCA"))
    );
}
