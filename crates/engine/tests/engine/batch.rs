//! What a script finds when it starts, and what is reported when it ends.

use std::fs;

use hpcsite_engine::{ArrayTask, Ending, Node};

use crate::harness::{Host, batch, until};

#[test]
fn endings_are_reported() {
    let mut host = Host::new();
    for (script, ending) in [
        ("", Ending::Exited(0)),
        ("#!/bin/sh\nexit 7", Ending::Exited(7)),
        ("#! /bin/sh -e \nfalse\nexit 0", Ending::Exited(1)),
        ("#!/usr/bin/env sh\nkill -USR1 $$", Ending::Signalled(10)),
        ("kill 0", Ending::Signalled(15)),
    ] {
        assert_eq!(
            host.complete(host.job(1, script)).ending,
            ending,
            "{script}"
        );
    }
}

#[test]
fn one_supervisor_serves_runs_in_turn_and_then_leaves() {
    let mut host = Host::new();
    host.complete(host.job(1, "echo $PPID # a longer script than the next\necho stale"));
    host.complete(host.job(2, "echo $PPID"));
    assert_eq!(
        host.read("slurm-1.out"),
        host.read("slurm-2.out") + "stale\n"
    );
    until("an empty spool", || host.slots() == 0);
}

#[test]
fn the_largest_script_runs_and_can_read_itself() {
    let mut host = Host::new();
    let mut script = "wc -c <\"$0\"; exit\n".to_owned();
    script += &"\u{1}".repeat((4 << 20) - script.len());
    host.complete(host.job(1, &script));
    assert_eq!(host.read("slurm-1.out").trim(), (4 << 20).to_string());
}

#[test]
fn slurms_variables_replace_those_of_an_enclosing_job() {
    let mut host = Host::new();
    let mut job = host.job(12, "env");
    let node = |name: &str, tasks| Node {
        name: name.into(),
        tasks,
        cores: vec![0, 1],
        gpus: vec![2, 3],
        memory_bytes: 0,
    };
    job.nodes = vec![node("n01", 2), node("n02", 2), node("n03", 1)];
    job.stand_ins = true;
    job.request.ntasks = Some(5);
    job.array = Some(ArrayTask {
        parent: 10,
        task: 2,
        ..ArrayTask::default()
    });
    let inherited = [
        "SLURM_JOB_ID=3",
        "SLURM_CPUS_PER_TASK=9",
        "SLURM_TIME_FORMAT=%s",
    ];
    job.environment.extend(inherited.map(Into::into));
    host.complete(job);

    let output = host.read("slurm-10_2.out");
    for expected in [
        "SLURM_JOB_ID=12",
        "SLURM_JOB_NODELIST=n[01-03]",
        "SLURM_TASKS_PER_NODE=2(x2),1",
        "SLURM_JOB_CPUS_PER_NODE=2(x3)",
        "SLURM_NTASKS=5",
        "SLURM_ARRAY_TASK_ID=2",
        "SLURMD_NODENAME=n01",
        "CUDA_VISIBLE_DEVICES=2,3",
        "SLURM_TIME_FORMAT=%s",
        &format!("PATH={}/bin:/usr/bin:/bin", host.home.path().display()),
    ] {
        assert!(
            output.lines().any(|line| line == expected),
            "{expected} in {output}"
        );
    }
    assert!(!output.contains("SLURM_CPUS_PER_TASK"));
}

#[test]
fn a_job_starts_clean() {
    let mut host = Host::new();
    let mut job = host.job(
        1,
        "echo \"[${CUDA_VISIBLE_DEVICES-unset}]\"; umask; ls /proc/self/fd",
    );
    job.environment.push("CUDA_VISIBLE_DEVICES=0".into());
    job.umask = 0o027;
    host.complete(job);
    // Descriptor 3 is the listing's own.
    assert_eq!(host.read("slurm-1.out"), "[]\n0027\n0\n1\n2\n3\n");

    host.complete(host.job(2, "exec cat /proc/self/status"));
    let status = host.read("slurm-2.out");
    assert!(status.contains("SigBlk:\t0000000000000000"), "{status}");
    let ignored = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:\t"));
    assert!(ignored.unwrap().ends_with("0000000"), "{status}");
}

#[test]
fn files_follow_their_patterns_and_any_bytes_arrive() {
    let mut host = Host::new();
    fs::write(host.home.path().join("in-7"), "input\n").unwrap();
    fs::write(host.home.path().join("test-007"), "old\n").unwrap();
    for (append, errors) in [(false, "input\n"), (true, "input\ninput\n")] {
        let mut job = host.job(7, "printf %s \"$1$ODD\" >odd; cat >&2");
        job.environment.push(b"ODD=\xfe"[..].into());
        let files = batch(&mut job);
        files.args = vec![b"a \xff"[..].into()];
        (files.stdin, files.stderr) = (Some("in-%j".into()), Some("%x-%3j".into()));
        files.append = append;
        host.complete(job);
        assert_eq!(host.read("test-007"), errors);
    }
    assert_eq!(
        fs::read(host.home.path().join("odd")).unwrap(),
        b"a \xff\xfe"
    );
}

#[test]
fn a_faulty_request_fails_with_its_cause() {
    let mut host = Host::new();
    let mut jobs = ["", "", "#!/no/such/python"].map(|script| host.job(1, script));
    batch(&mut jobs[0]).stdout = Some("logs/%j".into());
    jobs[1].work_dir = "/no/such/folder".into();
    let causes = [
        "create its folder",
        "directory /no/such/folder",
        "interpreter /no/such/python",
    ];
    for (job, cause) in jobs.into_iter().zip(causes) {
        let ending = host.complete(job).ending;
        assert!(
            matches!(&ending, Ending::LaunchFailed(why) if why.contains(cause)),
            "{ending:?}"
        );
    }
}
