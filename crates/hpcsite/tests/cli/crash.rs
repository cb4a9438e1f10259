//! `kill -9` of the real daemon, at random moments.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use crate::harness::*;

#[test]
fn every_acknowledged_job_runs_once_and_is_charged_once() {
    let centre = Centre::start();
    let done = AtomicBool::new(false);
    let submit = |submitter: usize| {
        let mut acknowledged = Vec::new();
        for number in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
            let token = format!("{submitter}-{number}");
            let nap = if number % 8 == 0 { 1 } else { 0 };
            let script = format!("echo {token} $SLURM_JOB_ID >> ran; sleep {nap}");
            let ran = centre.run(&["sbatch", "--parsable", "-o", "/dev/null", "--wrap", &script]);
            acknowledged.extend((ran.status == 0).then(|| (token, ran.stdout.trim().to_owned())));
            thread::sleep(Duration::from_millis(20));
        }
        acknowledged
    };
    let acknowledged: Vec<_> = thread::scope(|scope| {
        let submitters = [0, 1].map(|submitter| scope.spawn(move || submit(submitter)));
        let killer = scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(2);
            for _ in 0..30 {
                thread::sleep(Duration::from_micros(random.u64(..250_000)));
                centre.kill_daemon();
                centre.ok(&["up"]);
            }
        });
        let killed = killer.join();
        done.store(true, Ordering::Relaxed);
        killed.unwrap();
        submitters
            .into_iter()
            .flat_map(|submitter| submitter.join().unwrap())
            .collect()
    });
    eventually("the queue is empty", || {
        centre.ok(&["squeue", "-h"]).is_empty()
    });

    let (log, mut ran) = (centre.read("ran"), BTreeMap::new());
    for (token, job) in log.lines().filter_map(|line| line.split_once(' ')) {
        assert_eq!(ran.insert(token, job), None, "{token} ran twice");
    }
    assert!(!acknowledged.is_empty());
    for (token, job) in &acknowledged {
        assert_eq!(
            ran.get(token.as_str()),
            Some(&job.as_str()),
            "{token} was acknowledged as job {job}"
        );
    }
    let history = centre.ok(&["sacct", "-nPXD", "-o", "State,ElapsedRaw"]);
    let seconds = history.lines().map(|line| {
        line.strip_prefix("COMPLETED|")
            .expect(line)
            .parse::<u64>()
            .unwrap()
    });
    let balance = &centre.json(&["project", "show", "p1"])["balance"];
    assert_eq!(
        (
            history.lines().count(),
            &balance["used_su"],
            &balance["held_su"]
        ),
        (ran.len(), &seconds.sum::<u64>().into(), &0.into())
    );
    centre.ok(&["wallet", "audit"]);
}

#[test]
fn a_job_that_ends_while_the_daemon_is_dead_is_settled_and_its_waiter_answered() {
    let centre = Centre::start();
    let script = "touch started; while ! test -e go; do sleep 0.05; done; touch done; exit 3";
    let log = std::fs::File::create(centre.work().join("log")).unwrap();
    let mut waiter = centre
        .command(&["sbatch", "--wait", "--wrap", script])
        .stdout(log)
        .spawn()
        .unwrap();
    eventually("it has started", || {
        centre.work().join("started").exists() && !centre.read("log").is_empty()
    });
    centre.kill_daemon();
    centre.write("go", "");
    eventually("it has ended", || centre.work().join("done").exists());
    centre.ok(&["up"]);
    assert_eq!(waiter.wait().unwrap().code(), Some(3));
}

#[test]
fn a_run_whose_supervisor_dies_too_ends_as_a_free_node_failure() {
    let centre = Centre::start();
    let job = centre.submit(&[], "sleep 1; echo $PPID $$ > pids; exec sleep 600");
    eventually("it has started", || centre.read("pids").ends_with('\n'));
    centre.kill_daemon();
    centre
        .read("pids")
        .split_whitespace()
        .for_each(|pid| signal(pid.parse().unwrap(), nix::sys::signal::Signal::SIGKILL));
    centre.ok(&["up"]);
    centre.await_state(&job, "NODE_FAIL");
    assert_eq!(
        centre.json(&["job", "receipt", &job])["wallet"]["available_su"],
        1_000_000
    );
}
