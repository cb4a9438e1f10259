//! The death of the daemon, of a supervisor, and of the host.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use hpcsite_engine::{BootId, Ending, StopCause};
use nix::sys::signal::Signal;

use crate::harness::{Host, is_alive, run, signal, until};

const SLEEPER: &str = "echo $PPID >supervisor; setsid sleep 600 & echo $! >pid; wait";

#[test]
fn an_outcome_comes_again_until_it_is_forgotten() {
    let mut host = Host::new();
    host.start(1, "echo $PPID >supervisor; exit 3");
    let first = host.ended();
    for kill in [false, false, true, false] {
        let supervisor = host.line_of("supervisor");
        host = host.restart_after(|_| {
            if kill {
                signal(&supervisor, Signal::SIGKILL);
            }
        });
        assert_eq!(host.recover([1]), []);
        assert_eq!(host.ended(), first);
    }
    host.engine.forget(run(1));
    assert_eq!(host.slots(), 0);
}

#[test]
fn a_live_run_obeys_the_next_daemon() {
    let mut host = Host::new();
    host.start(1, SLEEPER);
    host.line_of("pid");
    host = host.restart_after(|_| {});
    assert_eq!(host.recover([1, 2]), [run(2)]);
    host.engine.stop(run(1), StopCause::Cancelled, 30);
    assert_eq!(host.ended().1.ending, Ending::Signalled(15));
    host.engine.forget(run(1));
}

#[test]
fn a_launch_still_in_the_socket_is_not_repeated() {
    let mut host = Host::new();
    host.complete(host.job(1, "echo $PPID >supervisor"));
    let supervisor = host.line_of("supervisor");
    signal(&supervisor, Signal::SIGSTOP);
    host.start(2, "echo >>ran");
    host = host.restart_after(|_| {});
    let waker = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(300));
        signal(&supervisor, Signal::SIGCONT);
    });
    assert_eq!(host.recover([2]), []);
    assert_eq!(host.ended().1.ending, Ending::Exited(0));
    assert_eq!(host.read("ran"), "\n");
    host.engine.forget(run(2));
    waker.join().unwrap();
}

#[test]
fn every_run_executes_once_whenever_the_daemon_dies() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut host = Host::new();
    let script = "echo $SLURM_JOB_ID >>ran";
    for round in 0..25 {
        let mut running: BTreeSet<u64> = (round * 6..round * 6 + 6).collect();
        let launched = random.usize(..=6);
        running
            .iter()
            .take(launched)
            .for_each(|&job| host.start(job, script));
        for _ in 0..random.usize(..=launched) {
            let (run, _) = host.ended();
            running.remove(&run.job);
            if random.bool() {
                host.engine.forget(run);
            }
        }
        host =
            host.restart_after(|_| std::thread::sleep(Duration::from_micros(random.u64(..2000))));
        for run in host.recover(running.iter().copied()) {
            host.start(run.job, script);
        }
        while !running.is_empty() {
            let (run, outcome) = host.ended();
            assert_eq!(outcome.ending, Ending::Exited(0));
            assert!(running.remove(&run.job));
            host.engine.forget(run);
        }
    }
    let mut ran: Vec<u64> = host
        .read("ran")
        .lines()
        .map(|id| id.parse().unwrap())
        .collect();
    ran.sort_unstable();
    assert_eq!(ran, (0..150).collect::<Vec<_>>());
}

#[test]
fn a_dead_supervisor_loses_its_run_and_leaves_no_process() {
    for daemon_is_down in [false, true] {
        let mut host = Host::new();
        host.start(1, SLEEPER);
        let (pid, supervisor) = (host.line_of("pid"), host.line_of("supervisor"));
        if daemon_is_down {
            host = host.restart_after(|_| signal(&supervisor, Signal::SIGKILL));
            assert_eq!(host.recover([1]), []);
        } else {
            signal(&supervisor, Signal::SIGKILL);
        }
        assert_eq!(host.ended().1.ending, Ending::Lost);
        until("the orphan's death", || !is_alive(&pid));
    }
}

#[test]
fn a_run_of_an_earlier_boot_is_lost_even_without_a_journal() {
    let mut host = Host::new();
    let never_began = host.engine.recover(&[(run(1), BootId("earlier".into()))]);
    assert_eq!(never_began.unwrap(), []);
    assert_eq!(host.ended().1.ending, Ending::Lost);
}

#[test]
fn a_run_that_the_store_does_not_know_is_killed() {
    let mut host = Host::new();
    host.start(1, SLEEPER);
    let pid = host.line_of("pid");
    host = host.restart_after(|home| fs::remove_file(home.join("pid")).unwrap());
    host.recover([]);
    until("an empty spool", || host.slots() == 0);
    assert!(!is_alive(&pid));
}

#[test]
fn a_supervisor_does_not_outlive_its_spool() {
    let mut host = Host::new();
    host.start(1, "echo $PPID >supervisor");
    host.ended();
    let supervisor = host.line_of("supervisor");
    drop(host);
    until("the supervisor's exit", || !is_alive(&supervisor));
}
