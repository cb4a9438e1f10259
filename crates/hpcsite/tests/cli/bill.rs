//! `bill`, with no centre running.

use std::fs;

use crate::harness::{Centre, SMALL_SITE};

const DUMP: &str = "JobID|User|Account|Partition|End|Elapsed|Timelimit|State|AllocTRES\n\
    1|ann|p1|main|2021-01-31T23:00:00|00:00:10|00:05:00|COMPLETED|billing=120,cpu=2\n\
    2|=1+1|p2|old|2021-02-01T01:00:00|00:02:00|00:05:00|FAILED|billing=1,cpu=3\n";

fn with_dump() -> Centre {
    let centre = Centre::empty();
    fs::write(centre.home().join("site.toml"), SMALL_SITE).unwrap();
    centre.write("dump", DUMP);
    centre
}

#[test]
fn prices_a_dump_as_csv_and_as_json() {
    let centre = with_dump();
    let bill = ["bill", "dump", "--rate", "old=0.5 SU/core-min"];
    let csv = centre.ok(&[&bill[..], &["--csv", "--by", "month,user"]].concat());
    assert_eq!(
        csv,
        "month,user,runs,su,lost_by_slurm_su\n2021-01,ann,1,20,0\n2021-02,'=1+1,1,3,1\n"
    );
    let json = centre.json(&bill);
    assert_eq!(
        [&json["total_su"], &json["accounts"]["p2"], &json["runs"]],
        [23, 3, 2]
    );
}

#[test]
fn an_unknown_partition_gives_no_total() {
    let centre = with_dump();
    let input = fs::File::open(centre.work().join("dump")).unwrap();
    let ran = crate::harness::Ran::from(
        centre
            .command(&["bill", "-"])
            .stdin(input)
            .output()
            .unwrap(),
    );
    assert_eq!((ran.status, ran.stdout.as_str()), (1, ""));
    assert!(ran.stderr.contains("stdin:3: partition \"old\""), "{ran:?}");
}
