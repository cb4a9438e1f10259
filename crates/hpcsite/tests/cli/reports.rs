//! `report`, `statement` and `demo`.

use std::io::BufReader;
use std::path::Path;
use std::process::{Child, Stdio};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::harness::*;

const HOSTILE: &str = "=cmd(<script>\"a,b\")";

/// Eight cores for six hours of 1 July 2019 in Bangkok, and four for two hours into August.
const DUMP: &str = "\
JobID|User|Account|Partition|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES
1|ann|p1|main|2019-07-01T00:00:00|2019-07-01T02:00:00|2019-07-01T08:00:00|06:00:00|12:00:00|COMPLETED|billing=8,cpu=8,mem=1G,node=2
2|bob|p1|main|2019-07-31T23:00:00|2019-07-31T23:00:00|2019-08-01T01:00:00|02:00:00|12:00:00|FAILED|billing=4,cpu=4,mem=1G,node=1
";

fn with_history() -> Centre {
    let site = SMALL_SITE
        .replace("timezone = \"UTC\"", "timezone = \"Asia/Bangkok\"")
        .replace("stand_ins = true", "engine = \"slurm\"");
    let site = site + "[charging]\ncurrency = 'THB'\nprice_per_su = 0.025\n";
    let centre = Centre::empty();
    std::fs::write(centre.home().join("site.toml"), site).unwrap();
    // The centre must not find any Slurm that this host has.
    let up = centre.command(&["up"]).env("PATH", centre.work()).output();
    assert!(up.unwrap().status.success());
    centre.ok(&[
        "project",
        "add",
        "p1",
        "--grant",
        "1000000",
        "--description",
        HOSTILE,
    ]);
    centre.write("dump", DUMP);
    centre.ok(&["slurm", "sync", "--dump", "dump"]);
    centre
}

#[test]
fn a_month_is_reported_in_the_sites_time_zone_and_text_stays_text() {
    let centre = with_history();
    let july = centre.json(&["report", "--month", "2019-07"]);
    let machine = &july["machine"];
    assert_eq!(machine["core_use"]["allocated_s"], (8 * 6 + 4) * 3600);
    assert_eq!(machine["core_use"]["capacity_s"], 8 * 31 * 86_400);
    assert_eq!(machine["peak_day"]["core_use"]["percent"], 25.0);
    assert_eq!(
        [&july["total"]["runs"], &july["waits"]["mean_s"]],
        [1, 7200]
    );

    centre.ok(&["report", "--year", "2019"]);
    let page = centre.read("test-2019.html");
    assert_has(&page, "test: 2019 in review");
    assert_has(&page, "=cmd(");
    for absent in ["<script", "style=", " id=", "href=", "src=", "Simulated"] {
        assert!(!page.contains(absent), "{absent}");
    }
    let csv = centre.ok(&["report", "--year", "2019", "--csv"]);
    assert_has(
        &csv,
        "project,p1,description,\"'=cmd(<script>\"\"a,b\"\")\"\n",
    );
    assert_has(&csv, "day,2019-08-01,allocated_core_s,14400\n");
    assert_has(
        &centre.ok(&["report", "--year", "2018", "-o", "-"]),
        "Nothing ran",
    );
}

#[test]
fn a_statement_is_priced_and_agrees_with_the_wallets() {
    let centre = with_history();
    let text = centre.ok(&["statement", "p1", "--month", "2019-07"]);
    assert_has(&text, "p1: statement for July 2019");
    assert_has(&text, "172800  4,320.00 THB");
    let august = centre.json(&["statement", "p1", "--month", "2019-08"]);
    let listed = centre.json(&[
        "wallet",
        "statement",
        "p1",
        "--from",
        "2019-08-01",
        "--to",
        "2019-08-31",
    ]);
    assert_eq!(
        [&august["charged_su"], &listed["lines"][0]["su"]],
        [-28800; 2]
    );
    assert_eq!(august["closing_su"], listed["closing_su"]);

    centre.ok(&[
        "statement",
        "--all",
        "--into",
        "out",
        "--month",
        "2019-08",
        "--csv",
    ]);
    assert_has(
        &centre.read("out/p1-2019-08.csv"),
        ",user,bob,28800,720.00,THB\n",
    );
    let life = centre.ok(&["statement", "p1", "--html"]);
    assert_has(&life, "798,400");
    assert!(!life.contains("<script"));
}

#[test]
fn a_period_that_makes_no_sense_is_refused_with_a_remedy() {
    let centre = Centre::start();
    for (args, status, message) in [
        ("report --year 19", 2, "write it like 2019"),
        ("report --month 2019-13", 2, "write it like 2019-07"),
        ("report --month 2019-07-15", 2, "is not a month"),
        ("report --to 2019-07-15", 2, "add --from"),
        (
            "report --from 2019-07-15 --to 2019-07-01",
            1,
            "ends before it begins",
        ),
        ("report -o no/such/folder", 1, "cannot write no/such/folder"),
        ("statement p1 --csv --html", 2, "choose one"),
        ("statement p2", 1, "p2"),
    ] {
        let ran = centre.run(&args.split(' ').collect::<Vec<_>>());
        assert_eq!(ran.status, status, "{args}: {ran:#?}");
        assert_has(&ran.stderr, message);
    }
    let all = centre.json(&["report", "--from", "0001-01-01", "--to", "9999-01-01"]);
    assert_eq!(all["total"]["runs"], 0);
}

/// Stopped even if the test fails.
struct Demo(Child);

impl Drop for Demo {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            signal(self.0.id(), Signal::SIGTERM);
            self.0.wait().unwrap();
        }
    }
}

#[test]
fn the_demo_is_a_real_centre_and_leaves_nothing() {
    let centre = Centre::empty();
    let mut command = centre.command(&["demo", "--days", "14", "--json"]);
    let mut demo = Demo(
        command
            .env("TMPDIR", centre.work())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let said = serde_json::Deserializer::from_reader(BufReader::new(demo.0.stdout.take().unwrap()));
    let started: Value = said.into_iter().next().unwrap().unwrap();
    let home = Path::new(started["home"].as_str().unwrap());
    let ask = |args: &[&str]| {
        let ran = Ran::from(
            centre
                .command(args)
                .env("HPCSITE_HOME", home)
                .output()
                .unwrap(),
        );
        assert_eq!(ran.status, 0, "{args:?}: {ran:#?}");
        ran.stdout
    };
    let status = || serde_json::from_str::<Value>(&ask(&["status", "--json"])).unwrap();

    eventually("its jobs run", || {
        status()["running_jobs"].as_u64() > Some(10)
    });
    assert_eq!([&status()["projects"], &status()["nodes_out"]], [54, 1]);
    assert_has(started["link"].as_str().unwrap(), "http://");
    let board: Value = serde_json::from_str(&ask(&["desk", "board", "--json"])).unwrap();
    let counts = board["columns"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(counts.map(|column| &column["count"])),
        [1; 7]
    );
    let last = ask(&["statement", "proj2014"]);
    assert_has(&last, "proj2014: final statement (simulated)");
    assert_has(&last, "1. A placeholder for a paper");
    assert_has(&ask(&["wallet", "audit"]), "no differences");
    assert_has(
        &ask(&["report", "--from", "2000-01-01", "-o", "-"]),
        "Simulated.",
    );

    signal(demo.0.id(), Signal::SIGINT);
    assert!(demo.0.wait().unwrap().success());
    assert!(!home.exists() && !centre.home().join("store.db").exists());
}
