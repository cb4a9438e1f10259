//! `hpcsite run`, from nothing.

use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::harness::*;

#[test]
fn the_example_runs_in_an_empty_home_and_is_charged_to_a_starter_project() {
    let centre = Centre::empty();
    let ran = centre.run(&[
        "run",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/hello.sbatch"),
    ]);
    assert_eq!(ran.status, 0, "{ran:#?}");
    for part in [
        "Described this host",
        "Made the project starter",
        "stays up",
        " down`",
    ] {
        assert_has(&ran.stderr, part);
    }
    for part in [
        "Hello from job 1 of project starter",
        "Working: 3 of 3",
        "1 node, 1 core",
        "1 SU/core-min × 1 core × ",
    ] {
        assert_has(&ran.stdout, part);
    }
    let receipt = centre.json(&["job", "receipt", "1"]);
    let millionths = (receipt["runs"][0]["elapsed_s"].as_i64().unwrap() * 1_000_000 + 30) / 60;
    assert!(millionths >= 50_000, "the script sleeps for 3 s");
    assert_has(
        &ran.stdout,
        &format!("Charged    {} SU to starter", site::Su(millionths)),
    );
    assert_has(
        &ran.stdout,
        &format!("Left       {} SU", site::Su(1_000_000_000_000 - millionths)),
    );
}

#[test]
fn it_exits_as_the_job_did_and_keeps_json_apart_from_the_jobs_output() {
    let centre = Centre::start();
    centre.write("slurm-1.out", "left by an earlier centre\n");
    centre.write("job.sh", "#!/bin/sh\necho out $1\necho err >&2\nexit 7\n");
    let ran = centre.run(&["run", "-e", "errors", "--json", "job.sh", "--json"]);
    let receipt: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.status, &receipt["state"]), (7, &"FAILED".into()));
    for part in ["out --json\n", "err\n", "failed, with exit status 7"] {
        assert_has(&ran.stderr, part);
    }
    assert!(!ran.stderr.contains("earlier centre"));
    assert_eq!(centre.run(&["run", "--no-such-option", "job.sh"]).status, 2);
}

#[test]
fn ctrl_c_cancels_the_job_and_still_gives_a_receipt() {
    let centre = Centre::start();
    let mut command = centre.command(&["run", "--wrap", "touch started; sleep 600"]);
    let log = std::fs::File::create(centre.work().join("log")).unwrap();
    let child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    eventually("the job has started", || {
        centre.work().join("started").exists() && centre.read("log").contains("Submitted")
    });
    signal(child.id(), Signal::SIGINT);
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!(ran.status, 128 + 15);
    assert_has(&ran.stdout, "CANCELLED");
}

#[test]
fn why_explains_a_wait_and_an_end() {
    let centre = Centre::start();
    let running = centre.submit(&["-n", "7"], "sleep 600");
    let [wide, long] =
        [["-n8", "-t5"], ["-n1", "-t50"]].map(|options| centre.submit(&options, "true"));
    let why = centre.ok(&["job", "why", &long]);
    for part in [
        "higher priority",
        "1 job is ahead",
        "It should start by",
        "It would start now with --time=00:0",
    ] {
        assert_has(&why, part);
    }
    assert_eq!(
        centre.json(&["job", "why", &wide])["in_the_way"][0]["job"],
        *running
    );

    for (options, command, state, words) in [
        (
            &["-t", "0:01"][..],
            "sleep 600",
            "TIMEOUT",
            "such as --time=",
        ),
        (
            &["-o", "no/such/folder/out"],
            "true",
            "FAILED",
            "could not be started",
        ),
        (&[], "no-such-command", "FAILED", "did not find"),
    ] {
        centre.run(&["scancel", &running]);
        let job = centre.submit(options, command);
        centre.await_state(&job, state);
        assert_has(&centre.ok(&["job", "why", &job]), words);
    }
    assert_has(
        &centre.refused(&["job", "why", "999"]),
        "there is no job 999",
    );
}
