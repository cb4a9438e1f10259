//! A store of each released format, which every later version must open whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use engine::Ending;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use protocol::*;
use sched::{Condition, Dependencies, GpuAsk, JobId, MemoryAsk};
use site::{Bytes, Seconds, Su};
use store::Store;

use crate::rig::*;

const SITE: &str = concat!(include_str!("simulation.toml"), include_str!("desk.toml"));

fn kept(format: usize) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{format}.db.gz"))
}

fn unpack(format: usize, folder: &Path) -> PathBuf {
    let path = folder.join("store.db");
    let packed = File::open(kept(format)).expect("run `cargo test -- --ignored keep_a_store`");
    let mut store = File::create(&path).unwrap();
    io::copy(&mut GzDecoder::new(packed), &mut store).unwrap();
    path
}

#[test]
fn every_format_opens_with_its_money_jobs_and_tickets() {
    for format in 1..=store::FORMAT {
        let folder = tempfile::tempdir().unwrap();
        let path = unpack(format, folder.path());
        let rig = &mut Rig::over(Store::open(&path).unwrap(), SITE);
        rig.wait(30);
        rig.audit();
        assert_eq!(
            rig.balance("p").remaining_su,
            Su::whole(10_000 + 500 - 60 + 10)
        );
        assert_eq!(rig.view(JobId(1)).state, State::Failed);
        assert_eq!(rig.view(JobId(2)).state, State::Running);
        assert_eq!(rig.view(JobId(3)).state, State::Pending);
        assert_eq!(rig.call("root", GetCluster).unwrap().reservations.len(), 1);
        assert_eq!(
            rig.call("root", GetTicketFigures::default())
                .unwrap()
                .opened,
            1
        );
        rig.end(JobId(2), Ending::Exited(0), None);
        rig.audit();
    }
}

#[test]
fn the_audit_names_a_member_whose_total_has_been_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = unpack(store::FORMAT, folder.path());
    let by_hand = rusqlite::Connection::open(&path).unwrap();
    by_hand.execute_batch("UPDATE spending SET su = 0").unwrap();
    let mut rig = Rig::over(Store::open(&path).unwrap(), SITE);
    let differences = rig.call("root", RunAudit).unwrap().differences;
    assert_eq!(
        Vec::from_iter(differences.iter().map(ToString::to_string)),
        ["p: ann is said to have spent 0 SU, but their runs come to 50 SU"]
    );
}

#[test]
#[ignore = "writes into the source tree; run it once for each new format"]
fn keep_a_store_of_this_format() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    fill(Rig::over(Store::open(&path).unwrap(), SITE));
    let mut packed = GzEncoder::new(
        File::create_new(kept(store::FORMAT)).unwrap(),
        Compression::best(),
    );
    packed.write_all(&fs::read(path).unwrap()).unwrap();
    packed.finish().unwrap();
}

fn fill(mut rig: Rig) {
    rig.project("p", &["ann", "bob"], 10_000);
    let tomorrow = rig.now + Seconds::DAY;
    let money = |movement| MoveMoney {
        movement,
        reason: "why".into(),
    };
    let period = ledger::Period {
        starts: None,
        ends: Some(tomorrow),
    };
    rig.call(
        "root",
        money(Movement::Grant {
            project: "p".into(),
            amount: Su::whole(500),
            period,
        }),
    )
    .unwrap();
    let failed = rig.submit("ann", job("main", 2, 5));
    rig.wait(30);
    rig.end(failed, Ending::Exited(3), None);
    rig.call(
        "root",
        money(Movement::Refund {
            job: failed.into(),
            amount: Some(Su::whole(10)),
        }),
    )
    .unwrap();

    rig.call(
        "root",
        SetNodes {
            nodes: vec!["c3".parse().unwrap()],
            state: NodeChange::Drain {
                reason: "fan".into(),
            },
        },
    )
    .unwrap();
    rig.call(
        "root",
        Reserve {
            name: Some("class".parse().unwrap()),
            start: tomorrow,
            end: tomorrow + Seconds::HOUR,
            nodes: NodeChoice::Count(1, None),
            users: vec![person("bob").name],
            projects: Vec::new(),
            maintenance: false,
            ignore_jobs: false,
        },
    )
    .unwrap();

    let running = rig.submit("bob", job("low", 1, 5));
    rig.submit(
        "bob",
        Submission {
            hold: true,
            dependencies: Dependencies::new([Condition::AfterOk(running.into())], false),
            ..job("low", 1, 5)
        },
    );
    let mut array = Submission {
        array: Some(ArrayAsk {
            tasks: "1-5:2".parse().unwrap(),
            throttle: Some(1),
        }),
        ..job("main", 1, 5)
    };
    array.details.ask.gpus = Some(GpuAsk::PerNode(1));
    array.details.ask.memory = MemoryAsk::PerCore(Bytes::GIB);
    array.details.ask.licences = vec![("ansys".into(), 1)];
    array.set_environment([("A", "b")]);
    rig.submit("ann", array);
    crate::helpdesk::take(&mut rig, "ann", "Subject: Help", "It broke.");
}
