//! Starting, stopping and reloading.

use std::fs;

use crate::harness::*;

#[test]
fn two_daemons_cannot_share_a_home() {
    let centre = Centre::start();
    let pid = centre.json(&["status"])["pid"].to_string();
    assert_has(
        &centre.refused(&["serve"]),
        &format!("as process {pid}; two cannot share a home"),
    );
    assert_has(&centre.ok(&["up"]), "already up");
    centre.ok(&["down"]);
    assert_has(&centre.refused(&["status"]), "hpcsite up");

    let racers = [(); 4].map(|()| {
        centre
            .command(&["up", "--json"])
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap()
    });
    let pids = racers.map(|racer| {
        serde_json::from_slice::<serde_json::Value>(&racer.wait_with_output().unwrap().stdout)
            .unwrap()["pid"]
            .clone()
    });
    assert!(pids.iter().all(|pid| *pid == pids[0]), "{pids:?}");
}

#[test]
fn a_home_remembers_a_site_file_that_is_kept_elsewhere() {
    let centre = Centre::empty();
    centre.write("mine.toml", SMALL_SITE);
    centre.ok(&["up", "--site", "mine.toml"]);
    centre.ok(&["down"]);
    assert_eq!(centre.json(&["up"])["name"], "test");
    centre.ok(&["init", "--force"]);
    assert_eq!(centre.read("mine.toml"), SMALL_SITE);
}

#[test]
fn a_home_may_have_a_path_of_any_length() {
    let centre = Centre::empty();
    let home = centre
        .home()
        .join("long ".repeat(40))
        .join("longer".repeat(30));
    let run = |args: &[&str]| {
        Ran::from(
            centre
                .command(args)
                .env("HPCSITE_HOME", &home)
                .output()
                .unwrap(),
        )
    };
    let ran = run(&["run", "--wrap", "srun echo deep"]);
    assert_eq!(run(&["down"]).status, 0);
    assert_has(&ran.stdout, "deep\n");
}

#[test]
fn reload_keeps_jobs_running_and_refuses_to_strand_one() {
    let centre = Centre::start();
    let site_file = centre.home().join("site.toml");
    let job = centre.submit(&["-w", "n2"], "while ! test -e go; do sleep 0.1; done");
    centre.await_state(&job, "RUNNING");
    for (site, complaint) in [
        (
            SMALL_SITE.replace("n[1-2]", "n1"),
            "job 1: it runs on n2, which would be gone",
        ),
        (SMALL_SITE.replace("max_time", "max_tme"), "max_time"),
    ] {
        fs::write(&site_file, site).unwrap();
        assert_has(&centre.refused(&["reload"]), complaint);
    }
    fs::write(&site_file, SMALL_SITE.replace("n[1-2]", "n[2-9]")).unwrap();
    centre.ok(&["reload"]);
    assert_eq!(centre.json(&["status"])["nodes"], 8);
    centre.write("go", "");
    centre.await_state(&job, "COMPLETED");
}

#[test]
fn init_and_check_need_no_daemon_and_lose_no_file() {
    let centre = Centre::empty();
    assert_has(&centre.refused(&["check"]), "hpcsite init");
    assert_has(
        &centre.ok(&["init", "--example", "tara"]),
        "73 nodes, 4136 cores, 28 GPUs, 37.5 TiB",
    );
    assert_has(&centre.refused(&["init"]), "--force");
    assert_eq!(centre.json(&["check"])["site"]["nodes"], 73);
    centre.ok(&["init", "--force"]);
    assert_eq!(centre.json(&["doctor"])["ok"], true);

    centre.write(
        "bad.toml",
        SMALL_SITE
            .replace("memory", "memroy")
            .replace("\"1h\"", "\"soon\""),
    );
    let ran = centre.run(&["check", "--site", "bad.toml", "--json"]);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let lines: Vec<_> = report["diagnostics"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| found["line"].as_u64().unwrap())
        .collect();
    assert_eq!((ran.status, lines), (1, vec![10, 13]));
    assert_eq!(centre.run(&["doctor", "--site", "bad.toml"]).status, 1);
}

#[test]
fn links_completions_and_man_pages_are_made() {
    let centre = Centre::start();
    fs::create_dir(centre.work().join("bin")).unwrap();
    centre.write("bin/sinfo", "someone else's");
    centre.ok(&["link", "bin"]);
    assert_eq!(centre.read("bin/sinfo"), "someone else's");
    let ran = Ran::from(
        centre
            .command_of(&centre.work().join("bin/sbalance"), &[])
            .output()
            .unwrap(),
    );
    assert_has(&ran.stdout, "p1");

    assert_has(&centre.ok(&["completions", "bash"]), "--cpus-per-task");
    centre.ok(&["man", "man"]);
    assert_has(&centre.read("man/hpcsite-wallet-refund.1"), "reason");
    assert_has(&centre.read("man/hpcsite-sbatch.1"), "dependency");
}
