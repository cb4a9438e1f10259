//! Made-up logs, for the rules. The lab reads real ones.

use hpcsite_storage::darshan::parse;
use protocol::IoPattern::*;
use protocol::IoReport;
use protocol::IoTrouble::{self, Metadata, NotCollective, Small, Striping, Unaligned};

const GIB: u64 = 1 << 30;

/// Each record is a rank, a file's number, and counters.
fn log(records: &[(i32, u32, String)]) -> String {
    let mut text =
        "# darshan log version: 3.41\n# jobid: 7\n# nprocs: 64\n# run time: 100.5\n\n".to_owned();
    for (rank, file, counters) in records {
        for (counter, value) in counters.split(' ').filter_map(|it| it.split_once('=')) {
            let module = counter
                .split('_')
                .next()
                .unwrap()
                .replace("MPIIO", "MPI-IO");
            text += &format!(
                "{module}\t{rank}\t{file}\t{counter}\t{value}\t/scratch/my run/{file}.h5\t/scratch\tlustre\n"
            );
        }
    }
    text
}

fn judge(records: &[(i32, u32, String)]) -> (IoReport, Vec<IoTrouble>) {
    let report = parse(log(records).as_bytes()).unwrap().report(Some(16));
    let troubles = report.findings.iter().map(|found| found.trouble).collect();
    (report, troubles)
}

fn wrote(bytes: u64, writes: u64, more: &str) -> String {
    format!("POSIX_BYTES_WRITTEN={bytes} POSIX_WRITES={writes} POSIX_F_WRITE_TIME=10 {more}")
}

#[test]
fn each_pattern_gets_its_stripes() {
    let each: Vec<_> = (0..64)
        .map(|rank| {
            (
                rank,
                rank as u32,
                wrote(4 * GIB, 1024, "LUSTRE_STRIPE_WIDTH=8"),
            )
        })
        .collect();
    let lone = wrote(8 * GIB, 1, &format!("POSIX_SLOWEST_RANK_BYTES={}", 8 * GIB));
    for (records, pattern, stripes, troubles) in [
        (
            vec![(
                -1,
                1,
                wrote(100 * GIB, 25_600, "LUSTRE_COMP1_STRIPE_COUNT=1"),
            )],
            SharedFile,
            "16 -S 4M",
            vec![Striping],
        ),
        (
            vec![(0, 1, wrote(GIB, 1024, "")), (5, 1, wrote(GIB, 1024, ""))],
            SharedFile,
            "2 -S 1M",
            vec![],
        ),
        (each, FilePerProcess, "1 -S 4M", vec![Striping]),
        // Every rank opened it, and one wrote it.
        (
            vec![(-1, 1, lone)],
            OneWriter,
            "4 -S 16M",
            vec![IoTrouble::OneWriter],
        ),
    ] {
        let (report, found) = judge(&records);
        assert_eq!((report.pattern, found), (Some(pattern), troubles));
        assert_eq!(
            report.setstripe.unwrap(),
            format!("lfs setstripe -c {stripes} '/scratch/my run'")
        );
    }
}

#[test]
fn small_unaligned_and_metadata_heavy_io_are_named() {
    let scattered = "POSIX_SIZE_WRITE_1K_10K=90000 POSIX_FILE_NOT_ALIGNED=80000";
    let shared = |more: &str| judge(&[(-1, 1, wrote(GIB, 100_000, more))]).1;
    assert_eq!(shared(scattered), [Small, Unaligned, NotCollective]);
    assert_eq!(
        shared(&format!("{scattered} MPIIO_COLL_WRITES=640")),
        [Small, Unaligned]
    );
    assert_eq!(shared("POSIX_OPENS=50000 POSIX_F_META_TIME=30"), [Metadata]);
    assert_eq!(
        shared("POSIX_SIZE_WRITE_1K_10K=2000 POSIX_FILE_NOT_ALIGNED=-1"),
        []
    );
}

#[test]
fn a_log_that_is_not_whole_is_refused() {
    let text = log(&[(-1, 1, wrote(GIB, 1, ""))]);
    let fault = |text: &str| parse(text.as_bytes()).unwrap_err().cause;
    assert!(fault(&text[..text.len() - 45]).starts_with("line 8 is not a whole record"));
    assert!(fault(&text.repeat(2)).contains("second log"));
    assert!(fault("hello").contains("no nprocs"));
    assert!(fault(&(log(&[]) + "total_POSIX_OPENS: 2")).contains("only totals"));
}
