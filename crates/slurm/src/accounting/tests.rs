use std::io::Write;

use protocol::State;
use site::{Bytes, Seconds, Time};

use super::*;

const HEADER: &str = "JobID|JobName|Account|Partition|Start|Elapsed|State|AllocTRES";

/// Each row as `id name account cores seconds`, or its fault.
fn rows(mut reader: Reader) -> Vec<String> {
    let mut rows = Vec::new();
    loop {
        rows.push(match reader.next_row() {
            Ok(Some(row)) => format!(
                "{} {} {} {} {}",
                row.job_id, row.name, row.account, row.allocation.cores, row.elapsed.0
            ),
            Ok(None) => return rows,
            Err(fault) => format!("line {}: {}", fault.line, fault.error.cause),
        });
    }
}

fn saved(dump: &[u8]) -> Vec<String> {
    rows(Reader::saved(dump, Calendar::new(TimeZone::UTC)).unwrap())
}

/// What `sacct` prints for [`sacct_options`], given rows with bars in them.
fn printed(row: &str, name: &str) -> String {
    let options = sacct_options();
    let delimiter = options
        .iter()
        .find_map(|option| option.strip_prefix("--delimiter="))
        .unwrap();
    format!(
        "{}\n{}{name}\n",
        FORMAT.replace(',', delimiter),
        row.replace('|', delimiter)
    )
}

const LIVE_ROW: &str = "lab|40_3|43|ann|p1|gpu|1700000000|1700000060|Unknown|90|30|SUSPENDED|2:9|\
                        billing=7,cpu=8,gres/gpu:a=1,gres/gpu:b=2,mem=1536M,node=2|g[1-2]|";

#[test]
fn reads_every_field_of_a_live_row() {
    let dump = printed(LIVE_ROW, "fit");
    let mut reader = Reader::live(dump.as_bytes());
    let row = reader.next_row().unwrap().unwrap();
    assert_eq!(
        (row.cluster, row.raw_id, row.array()),
        ("lab", Some(43), Some((40, 3)))
    );
    assert_eq!((row.start, row.end), (Some(Time(1_700_000_060)), None));
    assert_eq!(
        (row.elapsed, row.time_limit, row.state),
        (Seconds(90), Some(Seconds(1800)), State::Running)
    );
    assert_eq!(
        row.allocation,
        ledger::Allocation {
            nodes: 2,
            cores: 8,
            gpus: 3,
            memory: Bytes::from_mib(1536)
        }
    );
    assert_eq!(
        (row.billing, row.node_list, row.exit.code, row.exit.signal),
        (Some(7), "g[1-2]", 2, 9)
    );
    assert_eq!(reader.next_row(), Ok(None));
}

#[test]
fn live_output_that_stops_anywhere_within_a_line_is_a_fault() {
    let dump = printed(LIVE_ROW, "fit");
    for end in (0..dump.len()).filter(|&end| !dump[..end].ends_with('\n')) {
        assert!(
            Reader::live(&dump.as_bytes()[..end]).next_row().is_err(),
            "{end}"
        );
    }
}

#[test]
fn a_name_cannot_pass_for_a_row() {
    let forged = format!(
        "x\n{}y\n\n7\nsacct: error: z",
        LIVE_ROW.replace('|', "\x1f")
    );
    assert_eq!(
        rows(Reader::live(printed(LIVE_ROW, &forged).as_bytes())),
        ["40_3 x p1 8 90"]
    );
}

#[test]
fn reads_a_dump_however_it_was_saved() {
    let plain =
        format!("{HEADER}\n9|fit|p1|main|2021-03-04T05:06:07|01:00:00|COMPLETED|cpu=4,node=1\n");
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(plain.as_bytes()).unwrap();
    let dumps = [
        packed.finish().unwrap(),
        format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}Jobs in March\n\n{plain}\nTotal|||||\n").replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        plain.replace('\n', "|\n").into(),
        plain.replace("2021-03-04T05:06:07", "44259.2125").into(),
        plain.replace('|', "^|^").into(),
        plain.replace('|', ",").into(),
        plain.to_lowercase().replace('|', " ; ").into(),
        b"Job ID,job_name,Account,Start,Elapsed,AllocTRES\n9,\"fit\",p1,14/03/2021 5:06,1:00:00 AM,\"cpu=4,node=1\"".into(),
        b"JobID         JobName  Account  AllocCPUS    Elapsed      State \n\
          ---------- ---------- -------- ---------- ---------- ---------- \n\
          9                 fit       p1          4   01:00:00 OUT_OF_ME+ \n".into(),
    ];
    for dump in dumps {
        assert_eq!(
            saved(&dump),
            ["9 fit p1 4 3600"],
            "{}",
            String::from_utf8_lossy(&dump)
        );
    }
}

#[test]
fn names_may_hold_the_delimiter_and_line_breaks() {
    let rest = "p1|main|Unknown|00:00:05|FAILED|cpu=1";
    let dump = format!("{HEADER}\n1|a|b|{rest}\n2|c\nd|{rest}\n3|\"e|{rest}\n");
    assert_eq!(
        saved(dump.as_bytes()),
        ["1 a|b p1 1 5", "2 c d p1 1 5", "3 \"e p1 1 5"]
    );
}

#[test]
fn each_bad_line_is_named_and_reading_goes_on() {
    let dump = format!(
        "{HEADER}\n1|a|p1|main\n2|a|p1|main|None|1:30|FAILED|cpu=1\n3|a|p1|main|01/02/2021 08:00|00:00:01|FAILED|cpu=1\n|a|p1|main|None|00:00:01|FAILED|cpu=1\n"
    );
    let found = saved(dump.as_bytes());
    let expected = [
        "line 2: the row is cut short",
        "line 3: Elapsed \"1:30\" is not a time",
        "line 4: Start \"01/02/2021 08:00\" could have the day",
        "line 5: \"|a|p1",
    ];
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn waiting_ranges_count_their_tasks() {
    let dump = format!("{HEADER}\n77_[60-89,91-94,96-98]|a|p1|main|Unknown|00:00:00|PENDING|\n");
    let mut reader = Reader::live(dump.as_bytes());
    let row = reader.next_row().unwrap().unwrap();
    assert_eq!((row.jobs(), row.never_ran), (37, true));
}

proptest::proptest! {
    #[test]
    fn no_damage_makes_it_panic(delimiter in "[|,;\t ]|é:", at in 0..150usize, cut in 0..30usize, junk in "[|,\"\n\r é+_.:=\\[0-9-]{0,6}") {
        let dump = format!("{HEADER}\n9_1|fit|p1|main|2021-03-04T05:06:07|1-01:00:00|COMPLETED|cpu=4,mem=1.5G,node=1\n").replace('|', &delimiter).into_bytes();
        let damaged = [&dump[..at.min(dump.len())], junk.as_bytes(), dump.get(at + cut..).unwrap_or_default()].concat();
        assert!(saved(&damaged).len() <= 9);
    }
}
