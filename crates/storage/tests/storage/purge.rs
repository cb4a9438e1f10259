use std::fs::{self, FileTimes};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use hpcsite_storage::purge::{
    Owner, Purge, Report, Restore, Restored, Spared, Surroundings, area_named,
};
use hpcsite_storage::{Error, Result, Walk};
use rustix::fs::OFlags;
use site::{Seconds, Site, Time};

use crate::{DAY, deep_file, in_days, listing, odd_name, set_times, site, write};

const ANY: u64 = u64::MAX;

/// A scratch area of 60 days, with a warning of 7 and a grace of 14, beside a folder outside it.
struct Rig {
    _folder: tempfile::TempDir,
    scratch: PathBuf,
    outside: PathBuf,
    site: Site,
    began: Time,
    around: Around,
}

type Meanwhile = Box<dyn FnOnce(&mut Vec<Spared>) + Send>;

#[derive(Default)]
struct Around {
    spared: Vec<Spared>,
    warnings: usize,
    cannot_warn: bool,
    asked: usize,
    /// Happens once a run has counted, and has the first file to move in its hand.
    meanwhile: Option<Meanwhile>,
}

impl Surroundings for Around {
    fn spared(&mut self) -> Result<Vec<Spared>> {
        self.asked += 1;
        if let Some(event) = self.meanwhile.take_if(|_| self.asked == 2) {
            event(&mut self.spared);
        }
        Ok(self.spared.clone())
    }

    fn warn(&mut self, owners: &[&Owner]) -> Result {
        self.warnings += owners.len();
        if self.cannot_warn {
            Err(Error::new("no mail", ""))
        } else {
            Ok(())
        }
    }
}

fn scratch_site(path: &Path, rule: &str) -> Site {
    site(&format!(
        "storage.areas.scratch = {{ path = {path:?}, purge = {{ {rule} }} }}"
    ))
}

impl Rig {
    fn new(files: &[&str]) -> Rig {
        let folder = tempfile::tempdir().unwrap();
        let [scratch, outside] =
            ["scratch", "outside"].map(|name| folder.path().canonicalize().unwrap().join(name));
        fs::create_dir(&scratch).unwrap();
        write(outside.join("p/f"), "theirs");
        files
            .iter()
            .for_each(|name| write(scratch.join(name), name));
        Rig {
            site: scratch_site(&scratch, "after = '60d', spare = 'kept/always'"),
            began: Time::now(),
            around: Around::default(),
            _folder: folder,
            scratch,
            outside,
        }
    }

    /// An hour into that day, to be clear of the seconds that a test takes.
    fn day(&self, day: u64) -> Time {
        self.began + Seconds(day * DAY + 3600 + day * 600)
    }

    fn try_apply(&mut self, day: u64, allowed: u64) -> Result<Report> {
        let (storage, now) = (&self.site.storage, self.day(day));
        self.around.asked = 0;
        Purge::new(storage, &storage.areas[0], Walk::default(), now)?
            .apply(&mut self.around, allowed)
    }

    fn apply(&mut self, day: u64) -> Report {
        self.try_apply(day, ANY).unwrap()
    }

    fn restore(&self, path: &str, to: Option<&Path>) -> Restored {
        Restore::new(&self.site.storage, &self.scratch.join(path), None)
            .unwrap()
            .run(to)
            .unwrap()
    }

    fn names(&self) -> Vec<String> {
        listing(&self.scratch)
            .keys()
            .map(|path| path.display().to_string())
            .collect()
    }
}

#[test]
fn nothing_young_exempt_or_outside_is_touched_and_all_else_comes_back() {
    let mut all_moved = 0;
    for seed in 0..40 {
        let (mut rig, mut dice) = (Rig::new(&[]), Rng::with_seed(seed));
        let mut folders = vec![
            (rig.scratch.clone(), false),
            (rig.scratch.join("kept/always"), true),
        ];
        let mut doomed = Vec::new();
        for nth in 0..80 {
            let (parent, is_spared) = dice.choice(&folders).unwrap().clone();
            fs::create_dir_all(&parent).unwrap();
            // Names that begin with others' must not share their fate.
            let path = match dice.u8(..8) {
                0 => parent
                    .join(odd_name())
                    .with_added_extension(nth.to_string()),
                _ => parent.join("a".repeat(nth + 1)),
            };
            let shield = match dice.u8(..12) {
                0 => Some(Spared::Job(path.clone())),
                1 => Some(Spared::Until(path.clone(), rig.day(dice.u64(108..400)))),
                _ => None,
            };
            let is_spared = is_spared || shield.is_some();
            rig.around.spared.extend(shield);
            let mut used = 0;
            match dice.u8(..10) {
                0..3 => {
                    folders.push((path, is_spared));
                    continue;
                }
                3 => symlink(rig.outside.join(dice.choice(["p", "p/f"]).unwrap()), &path).unwrap(),
                _ => {
                    write(&path, "x".repeat(nth));
                    used = dice.choice([0, 0, 46, 47, 48, 49, 100, 9000]).unwrap();
                    let set = dice
                        .choice([FileTimes::set_accessed, FileTimes::set_modified])
                        .unwrap();
                    set_times(&path, set(FileTimes::new(), in_days(used)));
                }
            }
            if !is_spared && used + 60 <= 107 {
                doomed.push(path.strip_prefix(&rig.scratch).unwrap().to_owned());
            }
        }
        let inodes = |root: &Path| -> Vec<_> {
            let facts = listing(root)
                .into_keys()
                .map(|path| root.join(path).symlink_metadata().unwrap());
            facts
                .map(|it| (it.ino(), it.len(), it.mtime(), it.mode()))
                .collect()
        };
        let (before, outside, same) = (
            listing(&rig.scratch),
            inodes(&rig.outside),
            inodes(&rig.scratch),
        );

        assert_eq!(rig.apply(100).moved.files, 0, "nobody has been warned yet");
        let moved = rig.apply(107).moved.files;
        let mut expected = before.clone();
        expected.retain(|path, _| !doomed.contains(path));
        assert_eq!(
            (listing(&rig.scratch), moved),
            (expected.clone(), doomed.len() as u64),
            "seed {seed}"
        );
        if seed % 2 == 0 {
            assert_eq!(rig.restore("", None).amount.files, moved);
            assert_eq!(
                (listing(&rig.scratch), inodes(&rig.scratch)),
                (before, same),
                "seed {seed}"
            );
        } else {
            rig.around.spared.push(Spared::Job(rig.scratch.clone()));
            assert_eq!(
                [120, 121].map(|day| rig.apply(day).deleted.files),
                [0, moved]
            );
            assert_eq!(
                (listing(&rig.scratch), rig.restore("", None).amount.files),
                (expected, 0)
            );
        }
        assert_eq!(inodes(&rig.outside), outside);
        all_moved += moved;
    }
    assert!(all_moved > 300);
}

#[test]
fn a_dry_run_writes_nothing() {
    let mut rig = Rig::new(&["p/f"]);
    let storage = &rig.site.storage;
    let purge = Purge::new(storage, &storage.areas[0], Walk::default(), rig.day(100)).unwrap();
    let report = purge.dry_run(&mut rig.around).unwrap();
    assert_eq!((report.survey.coming.files, rig.around.warnings), (1, 0));
    assert!(!rig.scratch.join(".hpcsite").exists());
}

#[test]
fn no_file_goes_before_a_warning_of_it_has_had_its_time() {
    let mut rig = Rig::new(&["p/old", "p/later", "p/exempt"]);
    set_times(
        rig.scratch.join("p/later"),
        FileTimes::new().set_accessed(in_days(70)),
    );
    rig.around
        .spared
        .push(Spared::Until(rig.scratch.join("p/exempt"), rig.day(200)));
    rig.around.cannot_warn = true;
    assert!(rig.try_apply(80, ANY).is_err());
    rig.around = Around {
        spared: rig.around.spared.clone(),
        ..Around::default()
    };
    // Nobody runs it for a while, twice. The warning that they had told of neither file.
    let runs = [100, 103, 106, 107, 150, 156, 157, 300, 307];
    let seen = runs.map(|day| (rig.apply(day).moved.files, rig.around.warnings));
    assert_eq!(
        seen,
        [
            (0, 1),
            (0, 1),
            (0, 1),
            (1, 1),
            (0, 2),
            (0, 2),
            (1, 2),
            (0, 3),
            (1, 3)
        ]
    );
}

#[test]
fn a_shorter_limit_needs_a_new_warning() {
    let mut rig = Rig::new(&["p/old", "p/new"]);
    set_times(
        rig.scratch.join("p/new"),
        FileTimes::new().set_accessed(in_days(90)),
    );
    rig.apply(100);
    rig.site = scratch_site(&rig.scratch, "after = '6d'");
    assert_eq!([107, 114].map(|day| rig.apply(day).moved.files), [0, 2]);
}

#[test]
fn old_times_keep_neither_an_unpacked_archive_nor_a_moved_tree_from_being_new() {
    let mut rig = Rig::new(&["p/unpacked"]);
    let long_ago = std::time::UNIX_EPOCH;
    set_times(
        rig.scratch.join("p/unpacked"),
        FileTimes::new()
            .set_accessed(long_ago)
            .set_modified(long_ago),
    );
    assert_eq!(
        [0, 7, 14].map(|day| rig.apply(day).survey.owners.len()),
        [0; 3]
    );

    // A tree whose files' ctimes are old too takes real time.
    rig.site = scratch_site(&rig.scratch, "after = '2s', warn = '1s'");
    let written = Time(rig.outside.join("p/f").metadata().unwrap().ctime());
    while Time::now() < written + Seconds(5) {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    fs::rename(rig.outside.join("p"), rig.scratch.join("p/moved")).unwrap();
    let storage = &rig.site.storage;
    let purge = Purge::new(
        storage,
        &storage.areas[0],
        Walk::default(),
        written + Seconds(2),
    )
    .unwrap();
    let survey = purge.dry_run(&mut rig.around).unwrap().survey;
    assert_eq!((survey.all.files, survey.coming.files), (2, 1));
}

#[test]
fn each_file_is_judged_again_just_before_it_moves() {
    type Event = fn(&Path, &Path, &mut Vec<Spared>);
    let events: [(Event, &[&str]); 6] = [
        (
            |scratch, _, _| {
                set_times(
                    scratch.join("p/f"),
                    FileTimes::new().set_accessed(in_days(106)),
                )
            },
            &["p/f"],
        ),
        (
            |scratch, _, spared| spared.push(Spared::Job(scratch.join("p"))),
            &["p/f"],
        ),
        (
            |scratch, _, _| fs::remove_file(scratch.join("p/f")).unwrap(),
            &[],
        ),
        (
            |scratch, outside, _| {
                write(outside.join("new"), "new");
                fs::rename(outside.join("new"), scratch.join("p/f")).unwrap();
            },
            &["p/f"],
        ),
        // Its folder leaves the area, and a link takes its place.
        (
            |scratch, outside, _| {
                fs::rename(scratch.join("p"), outside.join("rescued")).unwrap();
                symlink(outside.join("rescued"), scratch.join("p")).unwrap();
            },
            &["p"],
        ),
        (
            |scratch, outside, _| {
                fs::remove_dir_all(scratch.join("p")).unwrap();
                symlink(outside.join("p"), scratch.join("p")).unwrap();
            },
            &["p"],
        ),
    ];
    for (nth, (event, left)) in events.into_iter().enumerate() {
        let mut rig = Rig::new(&["p/f"]);
        rig.apply(100);
        let (scratch, outside) = (rig.scratch.clone(), rig.outside.clone());
        rig.around.meanwhile = Some(Box::new(move |spared| event(&scratch, &outside, spared)));
        let report = rig.apply(107);
        assert_eq!(
            (
                report.survey.going.files,
                report.moved.files,
                report.left.vanished
            ),
            (1, 0, 1),
            "{nth}"
        );
        assert_eq!(rig.names(), left, "{nth}");
        assert_eq!(listing(&rig.outside).len(), 1 + usize::from(nth == 4));
    }
}

#[test]
fn a_jobs_folder_is_spared_by_whatever_link_it_was_named() {
    let mut rig = Rig::new(&["p/run/f", "p/run2/f"]);
    symlink(rig.scratch.join("p"), rig.outside.join("mine")).unwrap();
    rig.around.spared = vec![
        Spared::Job(rig.outside.join("mine/run/")),
        Spared::Job("/".into()),
    ];
    rig.apply(100);
    assert_eq!(
        (rig.apply(107).survey.in_use.files, rig.names()),
        (1, vec!["p/run/f".to_owned()])
    );
}

#[test]
fn far_more_than_usual_stops_it_until_that_many_are_allowed() {
    let mut rig = Rig::new(&[]);
    let fill = |name: &str, count, used| {
        for nth in 0..count {
            let path = rig.scratch.join(format!("{name}/{nth}"));
            write(&path, "");
            set_times(path, FileTimes::new().set_accessed(in_days(used)));
        }
    };
    [("first", 10, 0), ("second", 120, 100), ("third", 900, 200)]
        .into_iter()
        .for_each(|it| fill(it.0, it.1, it.2));
    assert_eq!(
        [100, 107, 200].map(|day| rig.try_apply(day, 0).unwrap().moved.files),
        [0, 10, 0]
    );

    let stopped = rig.try_apply(207, 119).unwrap();
    assert!(
        stopped
            .brake
            .unwrap()
            .contains("over 5 times the usual 10 files")
    );
    assert_eq!(
        (
            rig.names().len(),
            rig.try_apply(207, 120).unwrap().moved.files
        ),
        (1020, 120)
    );
    rig.site = scratch_site(&rig.scratch, "after = '1d'");
    rig.apply(210);
    let stopped = rig.try_apply(230, 0).unwrap();
    assert!(
        stopped
            .brake
            .unwrap()
            .contains("over 20% of the area's 900 files")
    );
    assert_eq!(
        (
            stopped.deleted.files,
            rig.restore("second", None).amount.files
        ),
        (0, 120)
    );
}

#[test]
fn restore_overwrites_nothing_and_follows_no_link() {
    let mut rig = Rig::new(&["p/taken", "p/gone/f", "p/linked/f"]);
    fs::hard_link(
        rig.scratch.join("p/gone/f"),
        rig.scratch.join("p/gone/twin"),
    )
    .unwrap();
    deep_file(&rig.scratch.join("p/gone"), OFlags::CREATE).unwrap();
    rig.apply(100);
    assert_eq!(rig.apply(107).moved.files, 5);
    write(rig.scratch.join("p/taken"), "newer");
    fs::remove_dir_all(rig.scratch.join("p/gone")).unwrap();
    fs::remove_dir(rig.scratch.join("p/linked")).unwrap();
    symlink(&rig.outside, rig.scratch.join("p/linked")).unwrap();

    let done = rig.restore("p", None);
    assert_eq!((done.amount.files, done.left.failed), (3, 2));
    assert_eq!(fs::read(rig.scratch.join("p/taken")).unwrap(), b"newer");
    assert!(deep_file(&rig.scratch.join("p/gone"), OFlags::RDONLY).is_some());
    assert_eq!(listing(&rig.outside).len(), 1);
    assert_eq!(rig.restore("p/taken", Some(&rig.outside)).amount.files, 1);
    assert_eq!(fs::read(rig.outside.join("taken")).unwrap(), b"p/taken");

    let log = fs::read_to_string(rig.scratch.join(".hpcsite/purge.log")).unwrap();
    let lines: Vec<serde_json::Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let count = |action| lines.iter().filter(|line| line["action"] == action).count();
    assert_eq!(["warn", "move", "restore", "left"].map(count), [1, 5, 6, 2]);
}

#[test]
fn only_scratch_is_purged() {
    let rig = Rig::new(&[]);
    let refusal = |areas: String, name: &Path| {
        let storage = site(&areas).storage;
        let purge = area_named(&storage, name)
            .and_then(|area| Purge::new(&storage, area, Walk::default(), Time::now()));
        purge.err().unwrap().cause
    };
    let (link, home) = (
        rig.scratch.join("link"),
        format!("storage.areas.home.path = {:?}\n", rig.outside),
    );
    let scratch = format!("storage.areas.scratch = {{ path = {link:?}, purge.after = '60d' }}\n");
    assert!(refusal(home.clone(), "/".as_ref()).contains("not one of the site's areas"));
    assert!(refusal(home.clone(), &rig.outside).contains("is a home area"));
    for (target, cause) in [
        ("/".as_ref(), "the system's"),
        (&*rig.outside.join("p"), "overlaps the area home"),
    ] {
        symlink(target, &link).unwrap();
        assert!(refusal(home.clone() + &scratch, "scratch".as_ref()).contains(cause));
        fs::remove_file(&link).unwrap();
    }
}

#[test]
fn a_holding_area_that_someone_else_could_have_made_is_refused() {
    let mut rig = Rig::new(&["p/f"]);
    let own = rig.scratch.join(".hpcsite");
    symlink(&rig.outside, &own).unwrap();
    assert!(
        rig.try_apply(100, ANY)
            .unwrap_err()
            .cause
            .contains("only its administrator")
    );
    fs::remove_file(&own).unwrap();
    fs::create_dir(&own).unwrap();
    fs::set_permissions(&own, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    assert!(rig.try_apply(100, ANY).is_err());
}
