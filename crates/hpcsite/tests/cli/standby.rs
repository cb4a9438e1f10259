//! Two homes on loopback play two management hosts.

use std::fs;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;

use crate::harness::*;

/// A primary, and a standby that has caught up. `more` goes under `[standby]`.
fn pair(more: &str) -> [Centre; 2] {
    let (standby, free) = (
        Centre::empty(),
        [(); 2].map(|()| TcpListener::bind(own_loopback()).unwrap()),
    );
    let hosts = free.map(|port| port.local_addr().unwrap().to_string());
    let more = more.replace("{work}", standby.work().to_str().unwrap());
    let key = standby.work().join("key");
    let site = format!("{SMALL_SITE}[standby]\nhosts = {hosts:?}\nkey_file = {key:?}\n{more}\n");
    let primary = Centre::with_site(&site);
    fs::write(standby.home().join("site.toml"), site).unwrap();
    standby.ok(&["standby"]);
    await_in_step(&primary);
    [primary, standby]
}

/// An address that no other test binds, so that its ports stay free while a daemon is down.
fn own_loopback() -> (std::net::Ipv4Addr, u16) {
    (
        [
            127,
            fastrand::u8(1..),
            fastrand::u8(..),
            fastrand::u8(1..255),
        ]
        .into(),
        0,
    )
}

fn await_in_step(primary: &Centre) {
    eventually("the standby has everything", || {
        let standby = &primary.json(&["status"])["standby"];
        standby["following"] == true && standby["lag_ms"] == 0
    });
}

fn has(centre: &Centre, project: &str) -> bool {
    centre.run(&["project", "show", project]).status == 0
}

fn pid(centre: &Centre) -> u32 {
    centre.json(&["status"])["pid"].as_u64().unwrap() as u32
}

#[test]
fn a_standby_takes_over_only_when_told_that_it_may_and_the_old_primary_follows() {
    let [first, second] = pair("");
    let job = first.submit(&["--no-requeue"], "echo $$ >> ran; exec sleep 600");
    eventually("it has begun", || first.read("ran").ends_with('\n'));
    first.write("nodes.csv", "node,mac\nn1,52:54:00:00:00:01\n");
    first.ok(&words("node import nodes.csv"));
    eventually("files follow too", || {
        second.ok(&words("node export")).contains("n1:")
    });
    await_in_step(&first);
    assert_eq!(second.json(&["status"])["following"], true);
    assert_has(&second.refused(&["promote"]), "no way to fence");
    assert_has(
        &second.refused(&words("promote --other-is-off")),
        "still answers",
    );

    second.ok(&["down"]);
    first.ok(&words("project add unseen --grant 1"));
    first.kill_daemon();
    assert_has(&first.refused(&["up"]), "cannot tell whether");
    assert_has(&second.refused(&["up"]), "is a standby");
    second.ok(&words("promote --other-is-off"));
    second.await_state(&job, "NODE_FAIL");
    second.ok(&words("project add newer --grant 1"));
    assert!(!has(&second, "unseen"));
    assert_has(&first.refused(&["up"]), "has taken over");

    first.ok(&["standby"]);
    await_in_step(&second);
    let job = format!("/proc/{}/exe", first.read("ran").trim());
    eventually("the job that it had is ended", || {
        fs::read_link(&job).is_err()
    });
    let kept = fs::read_dir(first.home().join("backups"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(
        first.json(&["backup", "--verify", kept.path().to_str().unwrap()])["verified"]["wallets"],
        2
    );

    // A planned change back loses nothing, and keeps the process.
    let standing_by = pid(&first);
    second.ok(&words("project add last --grant 1"));
    second.ok(&["down"]);
    second.ok(&["standby"]);
    assert_eq!(first.json(&["promote"])["pid"], standing_by);
    assert!(has(&first, "newer") && has(&first, "last") && !has(&first, "unseen"));
    first.ok(&["wallet", "audit"]);
}

#[test]
fn a_fence_must_succeed() {
    let [first, second] = pair("fence = ['sh', '{work}/fence']");
    second.write("fence", "exit 3");
    assert_has(&second.refused(&["promote"]), "did not fence");
    second.write("fence", "true");
    assert_has(&second.refused(&["promote"]), "still answers");
    second.write(
        "fence",
        format!("echo $1 > fenced; kill -9 {}; sleep 1", pid(&first)),
    );
    second.ok(&["promote"]);
    assert!(second.read("fenced").starts_with("127.") && has(&second, "p1"));
}

#[test]
fn a_standby_that_cannot_read_its_store_says_so_and_fences_nobody() {
    let [first, second] = pair("fence = ['sh', '{work}/fence']");
    second.write("fence", "touch fenced");
    first.kill_daemon();
    second.ok(&["down"]);
    let store = second.home().join("store.db");
    let mut bytes = fs::read(&store).unwrap();
    // The last byte of SQLite's `user_version`. Its journal would write that again.
    bytes[63] = 99;
    fs::write(store, bytes).unwrap();
    fs::remove_file(centre::Home::at(&second.home()).unwrap().standby_journal()).unwrap();
    assert_has(&second.ok(&["standby"]), "cannot take over");
    assert_has(&second.refused(&["promote"]), "has format 99");
    assert!(!second.work().join("fenced").exists());
}

#[test]
fn a_primary_that_was_only_frozen_stops_when_it_wakes() {
    let [first, second] = pair("lossless = true");
    let frozen = pid(&first);
    signal(frozen, Signal::SIGSTOP);
    let promoted = second.run(&words("promote --other-is-off"));
    signal(frozen, Signal::SIGCONT);
    assert_eq!(promoted.status, 0, "{promoted:?}");
    first.refused(&words("project add split --grant 1"));
    let home = centre::Home::at(&first.home()).unwrap();
    eventually("it has stopped", || !home.is_held().unwrap());
    assert_has(&fs::read_to_string(home.log()).unwrap(), "has taken over");
}

#[test]
fn a_lossless_centre_refuses_changes_while_its_standby_is_away() {
    let [first, second] = pair("lossless = true");
    second.ok(&["down"]);
    eventually("it says so", || {
        first.ok(&["status"]).contains("must reach the standby")
    });
    assert_has(
        &first.refused(&words("project add p2 --grant 1")),
        "lossless = false",
    );
    second.ok(&["standby"]);
    await_in_step(&first);
    first.ok(&words("sbatch --wait --wrap true"));
}

#[test]
fn no_acknowledged_change_is_lost_whichever_host_is_killed_when() {
    let hosts = pair("lossless = true");
    let (done, mut random) = (AtomicBool::new(false), fastrand::Rng::with_seed(1));
    let (acknowledged, primary) = std::thread::scope(|scope| {
        let adder = scope.spawn(|| {
            let names = (0..).map(|number| format!("q{number}"));
            let add = |name: &String| {
                hosts
                    .iter()
                    .any(|host| host.run(&["project", "add", name, "--grant", "1"]).status == 0)
            };
            Vec::from_iter(
                names
                    .take_while(|_| !done.load(Ordering::Relaxed))
                    .filter(add),
            )
        });
        let killer = scope.spawn(|| {
            let [mut primary, mut standby] = hosts.each_ref();
            for _ in 0..8 {
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..300)));
                standby.kill_daemon();
                if random.bool() {
                    primary.kill_daemon();
                    standby.ok(&words("promote --other-is-off"));
                    (primary, standby) = (standby, primary);
                }
                standby.ok(&["standby"]);
                eventually("it follows", || {
                    primary.json(&["status"])["standby"]["following"] == true
                });
            }
            primary
        });
        let primary = killer.join();
        done.store(true, Ordering::Relaxed);
        (adder.join().unwrap(), primary.unwrap())
    });
    let listed = primary.ok(&words("project list --json"));
    assert!(acknowledged.len() > 8);
    for name in acknowledged {
        assert_has(&listed, &format!("\"{name}\""));
    }
    primary.ok(&["backup", "proof.tar"]);
}

#[test]
fn a_primary_that_has_lost_its_store_spoils_no_standby() {
    let [first, second] = pair("");
    first.ok(&["down"]);
    first.ok(&["up"]);
    await_in_step(&first);
    second.ok(&["down"]);
    let store = first.home().join("store.db");
    let file = fs::File::options().write(true).open(&store).unwrap();
    let middle = file.metadata().unwrap().len() / 8192 * 4096;
    std::os::unix::fs::FileExt::write_all_at(&file, &[0xee; 16384], middle).unwrap();
    second.ok(&["standby"]);
    let home = centre::Home::at(&first.home()).unwrap();
    eventually("it has stopped", || !home.is_held().unwrap());
    for ending in ["db", "db-wal"] {
        assert_has(&first.refused(&["up"]), "is damaged");
        let _ = fs::remove_file(store.with_extension(ending));
    }
    assert_has(&first.refused(&["up"]), "it is missing");
    second.ok(&words("promote --other-is-off"));
    second.ok(&["backup", "proof.tar"]);
    assert!(has(&second, "p1"));
}

#[test]
fn the_older_of_two_hosts_is_not_promoted_and_fences_nothing() {
    let [first, second] = pair("fence = ['touch', '{work}/fenced']");
    first.ok(&["backup", "early.tar"]);
    second.ok(&["down"]);
    first.ok(&words("project add unseen --grant 1"));
    assert_has(&first.run(&["down"]).stderr, "may lack the latest");
    first.ok(&["standby"]);
    assert_has(&second.refused(&["promote"]), "has a newer store");
    assert_has(&second.refused(&["squeue"]), "is a standby");
    first.ok(&words("promote --other-is-off"));
    assert_has(&second.refused(&["promote"]), "has a newer store");
    assert!(!second.work().join("fenced").exists() && has(&first, "unseen"));

    first.ok(&["down"]);
    first.ok(&words("restore early.tar --replace"));
    assert_has(&first.refused(&["up"]), "cannot tell whether");
}

#[test]
fn a_site_file_that_is_wrong_bars_only_its_own_host_from_pacemaker() {
    let folder = tempfile::tempdir().unwrap();
    let codes = "OCF_ERR_ARGS=2 OCF_ERR_INSTALLED=5 OCF_ERR_CONFIGURED=6";
    fs::write(folder.path().join("ocf-shellfuncs"), codes).unwrap();
    fs::write(folder.path().join("site.toml"), "wrong").unwrap();
    let agent = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging/ocf/centre");
    let ended = std::process::Command::new("sh")
        .args([agent, "start"])
        .env_remove("HPCSITE_SITE")
        .env("OCF_FUNCTIONS_DIR", folder.path())
        .env("OCF_RESKEY_home", folder.path())
        .env("OCF_RESKEY_program", env!("CARGO_BIN_EXE_hpcsite"))
        .status();
    assert_eq!(ended.unwrap().code(), Some(2));
}
