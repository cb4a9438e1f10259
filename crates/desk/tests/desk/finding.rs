use hpcsite_desk::fix::{Run, recognise};
use hpcsite_desk::search::{related, terms};
use site::Seconds;

use crate::tara;

#[test]
fn the_common_failures_are_told_apart() {
    let run = |partition, gpus| Run {
        partition,
        gpus,
        ..Run::default()
    };
    let no_gpu = "RuntimeError: No CUDA GPUs are available";
    for (line, run, failures) in [
        (
            "slurmstepd: error: Detected 1 oom-kill event(s)",
            run("compute", 0),
            "out of memory",
        ),
        (
            "torch: CUDA out of memory. Tried 2 GiB",
            run("dgx", 1),
            "out of GPU memory",
        ),
        (
            "*** JOB 7 ON n1 CANCELLED AT 12:00 DUE TO TIME LIMIT ***",
            run("compute", 0),
            "time limit",
        ),
        (
            "Lmod: The following module(s) are unknown: \"gromax\"",
            run("compute", 0),
            "missing module",
        ),
        (
            "job.sh: line 3: module: command not found",
            run("compute", 0),
            "no module command",
        ),
        (
            "job.sh: 3: gmx: not found",
            run("compute", 0),
            "missing command",
        ),
        (
            "cp: error writing 'a': Disk quota exceeded",
            run("compute", 0),
            "full quota",
        ),
        (no_gpu, run("compute", 0), "wrong partition"),
        (no_gpu, run("dgx", 0), "no GPU requested"),
        (no_gpu, run("dgx", 1), ""),
        ("LICENCE server 2 is down", run("compute", 0), "licence"),
        ("LICENCE server 2 is down", run("dgx", 0), ""),
        ("step 100: memory 3 GB, all found", run("compute", 0), ""),
    ] {
        let fixes = recognise(&tara(), &format!("starting\n{line}\n"), Some(&run));
        let named: Vec<_> = fixes.iter().map(|fix| fix.failure.as_str()).collect();
        assert_eq!(named.join(", "), failures, "{line}");
        assert!(fixes.iter().all(|fix| fix.seen.as_deref() == Some(line)));
    }
}

#[test]
fn a_job_that_outgrew_its_partition_is_shown_a_larger_one() {
    let fixes = |hours: u64| {
        let run = Run {
            partition: "devel",
            time_limit: Seconds(hours * 3600),
            out_of_time: true,
            ..Run::default()
        };
        recognise(&tara(), "", Some(&run))
    };
    assert!(fixes(1).is_empty());
    assert!(fixes(2)[0].fix.contains("--partition=compute"));
}

#[test]
fn answers_are_found_from_a_question_in_english_or_thai() {
    let known = [
        [
            "Installing Python packages",
            "Use pip in a virtual environment.",
        ],
        ["พื้นที่ดิสก์เต็ม", "ลบไฟล์ที่ไม่ใช้"],
        ["My job does not run", "Please ask for help."],
    ];
    let found = |question| related(question, known.to_vec(), |one| *one);
    assert_eq!(
        found("Hello, how can my job install a package?"),
        [known[0]]
    );
    assert_eq!(found("ทำไมดิสก์เต็มตลอดเลยครับ"), [known[1]]);
    assert!(found("the job that you run is slow").is_empty());
    assert_eq!(
        terms("GROMACS \"Out of\" ท\u{e4d}\u{e32}"),
        ["gromacs", "out of", "ทำ"]
    );
}
