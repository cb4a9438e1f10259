use std::fs::{self, FileTimes};
use std::io::Write;
use std::os::unix::fs::symlink;

use hpcsite_storage::scan::{Amount, Part, scan};
use hpcsite_storage::{Progress, Walk};
use rustix::fs::OFlags;
use site::{Seconds, Time};

use crate::{DAY, deep_file, in_days, odd_name, set_times, write};

fn files_of(parts: &[Part]) -> Vec<(&str, u64)> {
    let parts = parts.iter().filter(|part| part.amount.files > 0);
    parts.map(|part| (&*part.name, part.amount.files)).collect()
}

#[test]
fn every_plain_file_counts_once_whatever_its_name_or_depth() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let root = folder.path();
    write(root.join("rice/a/big"), [0; 5000]);
    fs::hard_link(root.join("rice/a/big"), root.join("rice/again")).unwrap();
    write(root.join(odd_name()).join("<b>"), [0; 300]);
    write(root.join("loose"), "1234");
    write(outside.path().join("theirs"), "12345678");
    symlink(outside.path(), root.join("rice/link")).unwrap();
    let mut deep = deep_file(&root.join("rice"), OFlags::WRONLY | OFlags::CREATE).unwrap();
    deep.write_all(b"12").unwrap();
    (0..3000).for_each(|nth| write(root.join(format!("many/{nth}")), ""));
    set_times(
        root.join("loose"),
        FileTimes::new().set_accessed(in_days(500)),
    );

    for threads in [1, 2, 7] {
        let progress = Progress::default();
        let walk = Walk {
            threads,
            rate: None,
            progress: Some(&progress),
        };
        let found = scan(root, &walk, Time::now() + Seconds(40 * DAY)).unwrap();
        assert_eq!(
            found.amount,
            Amount {
                files: 3004,
                bytes: 5306
            }
        );
        assert_eq!(
            (found.folders, found.hard_links, found.others, found.future),
            (34, 1, 1, 1)
        );
        assert_eq!(
            files_of(&found.by_project),
            [
                ("rice", 2),
                (r"new\x0aline \xff\\ -rf", 1),
                (".", 1),
                ("many", 3000)
            ]
        );
        assert_eq!(
            files_of(&found.by_age),
            [("under 1 day", 1), ("30 to 60 days", 3003)]
        );
        assert_eq!(
            files_of(&found.by_size),
            [("empty", 3000), ("under 4 KiB", 3), ("4 to 64 KiB", 1)]
        );
        assert_eq!((progress.entries(), progress.share()), (3040, 1.0));
        assert!(
            found
                .treemap()
                .contains("<title>rice: 2 files (4.88 KiB)</title>")
        );
    }
}

#[test]
fn a_tree_that_churns_is_never_left_by_a_link() {
    let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    write(outside.path().join("theirs"), "bytes");
    let (swapped, aside) = (folder.path().join("d"), folder.path().join("aside"));
    (0..200).for_each(|nth| write(folder.path().join(format!("stay/{nth}")), ""));
    std::thread::scope(|scope| {
        let churn = scope.spawn(|| {
            for _ in 0..1000 {
                write(swapped.join("f"), "");
                fs::rename(&swapped, &aside).unwrap();
                symlink(outside.path(), &swapped).unwrap();
                fs::remove_dir_all(&aside).unwrap();
                fs::remove_file(&swapped).unwrap();
            }
        });
        while !churn.is_finished() {
            let found = scan(folder.path(), &Walk::default(), Time::now()).unwrap();
            assert!(found.amount.files >= 200);
            assert_eq!((found.amount.bytes, found.missed.failed), (0, 0));
        }
    });
}
