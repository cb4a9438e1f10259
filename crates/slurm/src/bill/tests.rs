use site::Su;

use super::*;

const HEADER: &str =
    "JobID|User|Account|Partition|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES";

/// A row of user ann in project chem, from `id partition day elapsed state tres`. It is submitted
/// and starts on that day of May 2021, with a limit of ten hours.
fn row(words: &str) -> String {
    let [id, partition, day, elapsed, state, tres] = words.split(' ').collect::<Vec<_>>()[..]
    else {
        panic!("{words}")
    };
    let at = format!("2021-05-{day}T20:00:00");
    format!("{id}|ann|chem|{partition}|{at}|{at}|Unknown|{elapsed}|10:00:00|{state}|{tres}\n")
}

fn dump(rows: &[&str]) -> String {
    format!(
        "{HEADER}\n{}",
        rows.iter().map(|words| row(words)).collect::<String>()
    )
}

fn price(dumps: &[&str], by: &[By]) -> Result<Bill, Unpriced> {
    let text = site::example("tara")
        .unwrap()
        .replace("Asia/Bangkok", "Europe/Zurich");
    let site = Site::parse(&text).unwrap();
    let mut tally = Tally::new(&site, &[], by);
    for dump in dumps {
        tally.read(
            "dump",
            Ok(dump.as_bytes()),
            Calendar::new(site.timezone.clone()),
        );
    }
    tally.finish()
}

fn su(text: &str) -> Su {
    text.parse().unwrap()
}

#[test]
fn every_run_of_a_requeued_job_pays_once() {
    let dump = dump(&[
        "31 memory-preempt 01 02:00:00 PREEMPTED billing=3,cpu=6,node=1",
        "31.batch  01 02:00:01 CANCELLED cpu=6,node=1",
        "31 memory-preempt 02 02:00:00 REQUEUED billing=3,cpu=6,node=1",
        "31 memory-preempt 03 00:37:17 COMPLETED billing=3,cpu=6,node=1",
        "31.0  03 00:37:00 COMPLETED cpu=6,node=1",
    ]);
    let bill = price(&[&dump, &dump], &[]).unwrap();
    assert_eq!(
        (bill.total.su, bill.total.runs, bill.repeats),
        (su("831.85"), 3, 3)
    );
}

#[test]
fn prices_each_kind_of_run() {
    let dump = dump(&[
        "40_[5-14%2] compute 01 00:00:00 PENDING ",
        "41+0 compute 01 00:02:00 COMPLETED billing=1000,cpu=10,node=1",
        "41+1 memory 01 00:02:00 COMPLETED billing=3,cpu=3,node=1",
        "43 gpu 01 00:03:00 TIMEOUT billing=80,cpu=80,gres/gpu=4,node=2",
        "44 dgx 01 05:00:00 NODE_FAIL billing=815,cpu=40,node=1",
        "45 memory-preempt 01 00:04:00 FAILED cpu=1,node=1",
        "46 gpu,dgx 01 00:00:00 CANCELLED ",
    ]);
    let bill = price(&[&dump], &[By::Partition]).unwrap();
    let sums: Vec<_> = bill
        .groups
        .iter()
        .map(|group| format!("{} {} {}", group.labels[0].1, group.sum.su, group.sum.lost))
        .collect();
    assert_eq!(
        sums,
        [
            "compute 20 0",
            "dgx 0 0",
            "gpu 780 0",
            "memory 7.5 1.5",
            "memory-preempt 2 2"
        ]
    );
    assert_eq!(bill.accounts["chem"], su("809.5"));
    assert_eq!(
        (bill.never_ran, bill.free_runs, bill.billing_disagrees),
        (11, 1, 1)
    );
}

#[test]
fn a_runaway_pays_to_its_limit_unless_a_later_dump_has_it_closed() {
    let open = dump(&["50 compute 31 90-00:00:00 RUNNING cpu=1"]);
    let bill = price(&[&open], &[]).unwrap();
    assert_eq!(
        (bill.total.su, bill.runaways[0].job.as_str()),
        (su("600"), "50")
    );
    let closed = dump(&["50 compute 31 05:00:00 COMPLETED cpu=1"]);
    for dumps in [[&open, &closed], [&closed, &open]] {
        let bill = price(&dumps.map(String::as_str), &[By::Month]).unwrap();
        assert_eq!((bill.total.su, bill.runaways.len()), (su("300"), 0));
        assert_eq!(bill.groups[0].labels[0].1, "2021-06");
    }
}

#[test]
fn the_hour_that_repeats_is_charged_by_elapsed() {
    let dump = format!(
        "{HEADER}\n60|ann|chem|compute|2021-10-31T02:30:00|2021-10-31T02:40:00|2021-10-31T02:10:00|00:30:00|UNLIMITED|COMPLETED|cpu=2\n"
    );
    assert_eq!(price(&[&dump], &[By::Month]).unwrap().total.su, su("60"));
}

#[test]
fn a_changed_repeat_is_named() {
    let dump = dump(&[
        "61 compute 01 00:01:00 FAILED cpu=1",
        "61 compute 01 00:02:00 FAILED cpu=1",
    ]);
    let bill = price(&[&dump], &[]).unwrap();
    assert!(bill.total.su == su("1") && bill.warnings[0].starts_with("dump:3: job 61"));
}

#[test]
fn a_dump_without_rows_is_named() {
    let bill = price(&[&dump(&[])], &[]).unwrap();
    assert!(bill.total.runs == 0 && bill.warnings[0].starts_with("dump has no rows"));
}

#[test]
fn what_cannot_be_priced_is_named() {
    let fixed = |row: &str| {
        format!(
            "JobID    Account  Partition  AllocCPUS   Elapsed\n------ --------- ---------- ---------- ---------\n{row}\n"
        )
    };
    for (dump, expected) in [
        (
            dump(&["70 bigmem 01 00:01:00 FAILED cpu=1"]),
            "dump:2: partition \"bigmem\" of cluster \"tara\" has no rate (runs: 1)",
        ),
        (
            "JobID|Account|AllocCPUS\n1|chem|4\n".into(),
            "no Partition or Elapsed column; make the dump with: sacct -a",
        ),
        (
            fixed("1      astronom+    compute          4  00:01:00"),
            "dump:3: Account \"astronom+\" was cut",
        ),
        (
            fixed("1           chem        gpu         40  00:01:00"),
            "charges by the node",
        ),
        (String::new(), "there is no header"),
    ] {
        let found = price(&[&dump], &[]).unwrap_err().to_string();
        assert!(found.contains(expected), "{found}");
    }
    let cut = fixed("1           chem memory-pr+          4  00:01:00");
    assert_eq!(price(&[&cut], &[]).unwrap().total.su, su("2"));
}
