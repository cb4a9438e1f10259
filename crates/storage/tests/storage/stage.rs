use std::fs;
use std::path::{Path, PathBuf};

use hpcsite_storage::stage::{Directives, Manifest, end, make_private};

use crate::{listing, write};

const SCRIPT: &str =
    "#HPCSITE stage-in in*\n#HPCSITE checkpoint state\n#HPCSITE stage-out *.h5 results\n";

fn job(root: &Path, script: &str) -> (PathBuf, Manifest) {
    let (private, directives) = (
        root.join("private"),
        Directives::parse(script.as_bytes(), &|_| None).unwrap(),
    );
    make_private(&private).unwrap();
    let manifest = Manifest::new("1".into(), directives, &private, None).unwrap();
    (
        private,
        Manifest {
            work_dir: root.join("work"),
            ..manifest
        },
    )
}

#[test]
fn a_checkpoint_comes_back_in_and_the_one_before_is_kept() {
    let root = tempfile::tempdir().unwrap();
    let work = root.path().join("work");
    write(work.join("input/a"), "a");
    for (run, staged) in [("first", 1), ("second", 2)] {
        let (private, manifest) = job(root.path(), SCRIPT);
        assert_eq!(manifest.stage_in(&private).unwrap().unwrap().files, staged);
        assert!(manifest.stage_in(&private).unwrap().is_none());
        write(manifest.folder.join("state/step"), run);
        write(manifest.folder.join(format!("{run}.h5")), "result");
        let ended = end(&private);
        assert!(ended.faults.is_empty() && ended.amount.files == 2 && !private.exists());
    }
    let read = |name| fs::read_to_string(work.join(name)).unwrap();
    assert_eq!(
        ["state/step", "state.previous/step", "results/first.h5"].map(read),
        ["second", "first", "result"]
    );
}

#[test]
fn what_was_only_half_staged_in_does_not_go_back() {
    let root = tempfile::tempdir().unwrap();
    write(root.path().join("work/state"), "good");
    let (private, manifest) = job(
        root.path(),
        "#HPCSITE checkpoint state\n#HPCSITE stage-in lost",
    );
    assert!(
        manifest
            .stage_in(&private)
            .unwrap_err()
            .cause
            .contains("no /")
    );
    write(manifest.folder.join("state"), "torn");
    end(&private);
    assert_eq!(listing(root.path()).len(), 1);
    assert_eq!(fs::read(root.path().join("work/state")).unwrap(), b"good");
}

#[test]
fn results_that_cannot_go_back_are_kept() {
    let root = tempfile::tempdir().unwrap();
    write(root.path().join("work/in"), "");
    write(
        root.path().join("work/results"),
        "a file, where a folder should be",
    );
    let (private, manifest) = job(root.path(), SCRIPT);
    manifest.stage_in(&private).unwrap();
    write(manifest.folder.join("a.h5"), "precious");
    write(manifest.folder.join("state"), "7");
    let ended = end(&private);
    assert_eq!(
        fs::read(ended.kept.unwrap().join("a.h5")).unwrap(),
        b"precious"
    );
    assert!(
        ended.faults.len() == 1 && root.path().join("work/state").exists() && !private.exists()
    );
}

#[test]
fn what_cannot_be_read_does_not_pass_for_missing() {
    // A link to itself fails for root too, as a sick file system would.
    let spoil = |path: PathBuf| std::os::unix::fs::symlink(&path, &path).unwrap();
    for results in ["out/a.h5", "out/*.h5"] {
        let root = tempfile::tempdir().unwrap();
        let (private, manifest) = job(root.path(), &format!("#HPCSITE stage-out {results}"));
        manifest.stage_in(&private).unwrap();
        spoil(manifest.folder.join("out"));
        let ended = end(&private);
        assert!(ended.missing.is_empty() && ended.kept.unwrap().exists());
    }
    let root = tempfile::tempdir().unwrap();
    write(root.path().join("work/state.previous"), "older");
    spoil(root.path().join("work/state"));
    let (private, manifest) = job(root.path(), "#HPCSITE checkpoint state");
    assert!(manifest.stage_in(&private).is_err());
}
