//! Production suites and maintenance windows, on the embedded engine. The lab has them on Slurm.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use jiff::tz::TimeZone;
use serde_json::{Value, json};
use site::{Seconds, Time};

use crate::harness::*;

fn shown(after: u64) -> String {
    (Time::now() + Seconds(after)).show(&TimeZone::UTC)
}

/// On one of the two nodes, so many seconds from now.
fn suite(centre: &Centre, name: &str, after: u64, command: &str, deadline: &str) -> String {
    let (time, folder) = (&shown(after)[11..], centre.work());
    format!(
        "[suites.{name}]\ntimes = '{time}'\ncommand = '{command}'\nfolder = {folder:?}\n\
         project = 'p1'\npartition = 'main'\nnodes = 1\ntime = '1min'\ndeadline = '{deadline}'\n"
    )
}

fn declare(centre: &Centre, tables: &str) {
    fs::write(
        centre.home().join("site.toml"),
        format!("{SMALL_SITE}{tables}"),
    )
    .unwrap();
    centre.ok(&["reload"]);
}

fn await_cycle(centre: &Centre, state: &str) -> Value {
    eventually(state, || {
        centre.json(&["suite"])["cycles"][0]["state"] == state
    });
    centre.json(&["suite"])
}

fn reserved(centre: &Centre) -> usize {
    centre
        .ok(&words("scontrol show reservation"))
        .matches("ReservationName=hpcsite-")
        .count()
}

#[test]
fn a_cycle_displaces_what_is_in_its_way_and_runs_once_through_kills() {
    let centre = Centre::start();
    let hog = centre.submit(&words("-N2 --exclusive -t60"), "sleep 600");
    centre.await_state(&hog, "RUNNING");
    declare(
        &centre,
        &suite(
            &centre,
            "forecast",
            15,
            "echo $HPCSITE_CYCLE >> ran",
            "10min",
        ),
    );
    eventually("it has its node", || reserved(&centre) > 0);
    let mut random = fastrand::Rng::with_seed(3);
    eventually("it has run", || {
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..400)));
        centre.kill_daemon();
        centre.ok(&["up"]);
        !centre.read("ran").is_empty()
    });
    let report = await_cycle(&centre, "on_time");
    assert_eq!(
        (&report["suites"][0]["share_on_time"], &report["alarms"]),
        (&json!(1.0), &json!([]))
    );
    assert_eq!(centre.read("ran").lines().count(), 1);
    let runs = ["sacct", "-nPXD", "-o", "State", "-j", &hog];
    eventually("the other job goes on", || {
        centre.ok(&runs) == "REQUEUED\nRUNNING\n"
    });
    declare(&centre, "");
    eventually("nothing is reserved", || reserved(&centre) == 0);
}

#[test]
fn a_cycle_that_has_no_nodes_and_then_fails_raises_alarms_by_webhook() {
    let (centre, hook) = (Centre::start(), TcpListener::bind("127.0.0.1:0").unwrap());
    let file = centre.work().join("hook");
    centre.write(
        "hook",
        format!("http://{}/secret\n", hook.local_addr().unwrap()),
    );
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    let (heard, posts) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for (number, stream) in hook.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let head = (&mut stream)
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty());
            let lengths = head.filter_map(|line| {
                line.to_lowercase()
                    .strip_prefix("content-length: ")?
                    .parse::<usize>()
                    .ok()
            });
            let mut body = vec![0; lengths.sum()];
            stream.read_exact(&mut body).unwrap();
            // The first has to be sent again.
            let status = if number == 0 { 503 } else { 200 };
            write!(
                stream.get_mut(),
                "HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n"
            )
            .unwrap();
            let _ = heard.send(serde_json::from_slice::<Value>(&body).unwrap()["text"].to_string());
        }
    });
    centre.ok(&words(
        "scontrol update NodeName=n[1-2] State=DRAIN Reason=fans",
    ));
    declare(
        &centre,
        &format!(
            "[alarms]\nwebhook_file = {file:?}\n{}",
            suite(&centre, "forecast", 15, "exit 3", "10min")
        ),
    );
    let report = await_cycle(&centre, "due");
    assert_eq!(report["clusters"][0]["fit"], false);
    assert_has(&centre.ok(&["status"]), "is about to be late");
    centre.ok(&words("scontrol update NodeName=n1 State=RESUME"));
    assert_eq!(
        await_cycle(&centre, "failed")["suites"][0]["share_on_time"],
        0.0
    );
    let next = || {
        posts
            .recv_timeout(std::time::Duration::from_secs(120))
            .unwrap()
    };
    let [first, again] = [next(), next()];
    assert_has(&first, "about to be late: no cluster has the nodes");
    assert_eq!(first, again);
    while !next().contains("failed: job 1 on test ended as FAILED") {}
}

#[test]
fn a_window_keeps_long_jobs_off_its_nodes_and_lets_short_ones_through() {
    let centre = Centre::start();
    declare(
        &centre,
        &format!(
            "[maintenance.disks]\nstarts = '{}'\nlasts = '1h'\nabout = 'New disks.'",
            shown(1800)
        ),
    );
    eventually("it is reserved", || reserved(&centre) == 1);
    let long = centre.submit(&["-t60"], "true");
    centre.ok(&words("sbatch --wait -t5 --wrap true"));
    assert_has(&centre.ok(&["job", "why", &long]), "reservation");
    centre.ok(&["down"]);
    fs::write(centre.home().join("site.toml"), SMALL_SITE).unwrap();
    centre.ok(&["up"]);
    centre.await_state(&long, "COMPLETED");
}

#[test]
fn check_refuses_suites_that_need_the_spare_node() {
    let centre = Centre::empty();
    let storm = site::example("cs-storm").unwrap();
    for (from, to, why) in [
        (
            "nodes = 11",
            "nodes = 12",
            "ensemble would take 12 of the nodes, and with one of each type out there are 11",
        ),
        (
            "\"2h\"",
            "\"2h 1min\"",
            "at 03:00, forecast and ensemble would take 20",
        ),
        ("\"13:00\"", "\"23:30\"", "at 00:00, forecast and ensemble"),
        ("\"13:00\"", "\"25:00\"", "not a time of day"),
    ] {
        centre.write("site.toml", storm.replace(from, to));
        let ran = centre.run(&["check", "site.toml"]);
        assert_eq!(ran.status, 1);
        assert_has(&(ran.stdout + &ran.stderr), why);
    }
}
