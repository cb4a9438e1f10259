//! Backups, restores, and stores that are damaged or old.

use std::fs;
use std::os::unix::fs::FileExt;

use serde_json::{Value, json};

use crate::harness::*;

fn balance(centre: &Centre) -> Value {
    centre.json(&["project", "show", "p1"])["balance"].clone()
}

fn scheduled(centre: &Centre) -> Vec<String> {
    let listed = centre.json(&["backup"]);
    let files = listed.as_array().unwrap().iter();
    files
        .map(|one| one["file"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_backup_of_a_busy_centre_comes_back_and_runs_nothing_twice() {
    let centre = Centre::start();
    centre.ok(&words("sbatch --wait --wrap true"));
    let script = "echo $SLURM_JOB_ID >> ran; until [ -e go ]; do sleep 0.05; done";
    let [running, waiting] =
        [(); 2].map(|()| centre.submit(&["-N2", "--exclusive", "--requeue"], script));
    eventually("it has begun", || centre.read("ran") == "2\n");
    centre.write("nodes.csv", "node,mac\nn1,52:54:00:00:00:01\n");
    centre.ok(&words("node import nodes.csv"));
    let used = balance(&centre)["used_su"].clone();
    let taken = centre.json(&["backup", "all.tar"]);
    assert_eq!(
        (
            &taken["verified"]["runs"],
            &taken["verified"]["differences"]
        ),
        (&json!(2), &json!([]))
    );
    centre.write("go", "");
    centre.await_state(&waiting, "COMPLETED");

    let (fresh, file) = (Centre::empty(), centre.work().join("all.tar"));
    fresh.ok(&["restore", file.to_str().unwrap()]);
    fresh.ok(&["up"]);
    fresh.await_state(&running, "PENDING");
    assert_eq!(
        fresh.ok(&words("squeue -h -o %r")),
        "JobHeldUser\nJobHeldUser\n"
    );
    assert_eq!(
        (&balance(&fresh)["used_su"], centre.read("ran").as_str()),
        (&used, "2\n3\n")
    );
    assert_has(&fresh.ok(&words("node export")), "52:54:00:00:00:01");
    fresh.ok(&["wallet", "audit"]);
    fresh.ok(&["scontrol", "release", &waiting]);
    fresh.await_state(&waiting, "COMPLETED");
}

#[test]
fn nothing_is_written_over() {
    let centre = Centre::start();
    centre.write("notes", "mine");
    assert_has(&centre.refused(&["backup", "notes"]), "is not a backup");
    for _ in 0..2 {
        centre.ok(&["backup", "one.tar"]);
    }
    assert_has(&centre.refused(&["restore", "one.tar"]), "hpcsite down");
    centre.ok(&words("project add later --grant 5"));
    centre.ok(&["down"]);
    assert_has(
        &centre.refused(&["restore", "one.tar"]),
        "has a centre already",
    );
    let restored = centre.json(&words("restore one.tar --replace"));
    let aside = Centre::empty();
    let kept = std::path::Path::new(restored["set_aside"][0].as_str().unwrap());
    fs::copy(kept.join("store.db"), aside.home().join("store.db")).unwrap();
    fs::write(aside.home().join("site.toml"), SMALL_SITE).unwrap();
    for (home, status) in [(&centre, 1), (&aside, 0)] {
        home.ok(&["up"]);
        assert_eq!(home.run(&words("project show later")).status, status);
    }
}

#[test]
fn a_spoilt_backup_is_refused_and_restores_nothing() {
    let (centre, fresh) = (Centre::start(), Centre::empty());
    centre.ok(&["backup", "one.tar"]);
    let whole = fs::read(centre.work().join("one.tar")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for (bytes, why) in [
        (&flipped[..], "not as it was written"),
        (&whole[..whole.len() / 2], "cut short"),
        (b"some other file", "no backup"),
        (b"", "no backup"),
    ] {
        fresh.write("bad.tar", bytes);
        assert_has(&fresh.refused(&words("backup --verify bad.tar")), why);
        assert_has(&fresh.refused(&["restore", "bad.tar"]), why);
        assert_eq!(
            fs::read_dir(fresh.home()).unwrap().count(),
            1,
            "only the lock"
        );
    }
}

#[test]
fn damage_is_left_alone_and_answered_with_the_newest_good_backup() {
    let rule = "[backup]\nevery = '1s'\nkeep = { last = 2, daily = 0, weekly = 0, monthly = 0 }";
    let centre = Centre::with_site(&format!("{SMALL_SITE}{rule}"));
    let mut seen = std::collections::BTreeSet::new();
    eventually("several have been taken, and thinned", || {
        let present = scheduled(&centre);
        seen.extend(present.clone());
        seen.len() >= 5 && present.len() == 2
    });
    assert!(centre.json(&["status"])["backed_up"].is_u64());
    centre.ok(&["down"]);
    let (backups, store) = (scheduled(&centre), centre.home().join("store.db"));
    fs::write(&backups[0], "rotten").unwrap();
    let whole = fs::read(&store).unwrap();
    let spoil = |offset| {
        fs::File::options()
            .write(true)
            .open(&store)
            .unwrap()
            .write_all_at(&[0xee; 4096], offset)
    };
    let damages: [&dyn Fn() -> std::io::Result<()>; 5] = [
        &|| spoil(0),
        &|| spoil(whole.len() as u64 / 8192 * 4096),
        &|| fs::write(&store, &whole[..whole.len() / 2]),
        &|| fs::write(&store, ""),
        &|| fs::remove_file(&store),
    ];
    for damage in damages {
        damage().unwrap();
        let before = fs::read(&store).ok();
        let said = centre.refused(&["up"]);
        assert_has(&said, "is damaged");
        assert_has(&said, &backups[1]);
        assert!(fs::read(&store).ok() == before);
        assert_eq!(centre.json(&["restore"])["file"], backups[1]);
    }
    centre.ok(&["up"]);
    assert_eq!(balance(&centre)["remaining_su"], 1_000_000);
}

fn kept(name: &str) -> String {
    format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn a_backup_of_each_released_format_is_restored() {
    let centre = Centre::empty();
    centre.ok(&["restore", &kept("backup-1.tar.gz")]);
    centre.ok(&["up"]);
    let [used, left] =
        ["used_su", "remaining_su"].map(|field| balance(&centre)[field].as_u64().unwrap());
    assert!(used > 0 && used + left == 1_000_000);
    assert_has(&centre.ok(&words("node export")), "52:54:00:00:00:01");
    centre.ok(&["wallet", "audit"]);
    centre.ok(&["check", &kept("site-1.toml")]);
}

#[test]
#[ignore = "writes into the source tree; run it once for each new format"]
fn keep_a_backup_of_this_format() {
    let centre = Centre::start();
    centre.ok(&["sbatch", "--wait", "--wrap", "sleep 2"]);
    centre.write("nodes.csv", "node,mac\nn1,52:54:00:00:00:01\n");
    centre.ok(&words("node import nodes.csv"));
    centre.ok(&["backup", "one.tar"]);
    let file = fs::File::create_new(kept("backup-1.tar.gz")).unwrap();
    let mut packed = flate2::write::GzEncoder::new(file, flate2::Compression::best());
    std::io::copy(
        &mut fs::File::open(centre.work().join("one.tar")).unwrap(),
        &mut packed,
    )
    .unwrap();
    packed.finish().unwrap();
}

#[test]
fn an_upgrade_backs_up_before_it_migrates() {
    let centre = Centre::empty();
    let old = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../centre/tests/formats/1.db.gz"
    );
    let mut store = fs::File::create(centre.home().join("store.db")).unwrap();
    std::io::copy(
        &mut flate2::read::GzDecoder::new(fs::File::open(old).unwrap()),
        &mut store,
    )
    .unwrap();
    fs::write(centre.home().join("site.toml"), SMALL_SITE).unwrap();
    for _ in 0..2 {
        centre.ok(&["up"]);
        centre.ok(&["down"]);
    }
    let backups = fs::read_dir(centre.home().join("backups")).unwrap();
    let [backup] = &Vec::from_iter(backups.map(|entry| entry.unwrap().path()))[..] else {
        panic!("there is not exactly one");
    };
    let fresh = Centre::empty();
    fresh.ok(&["restore", backup.to_str().unwrap()]);
    // SQLite's header has the format.
    let format = |centre: &Centre| fs::read(centre.home().join("store.db")).unwrap()[63];
    assert!(format(&fresh) == 1 && format(&centre) > 1);
}
