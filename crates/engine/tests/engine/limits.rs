//! Time, memory, cores and stray processes.

use hpcsite_engine::{Ending, SignalTarget, StopCause, StoppedBy, Warning, Work, host, step};

use crate::harness::{Host, batch, is_alive, run, until};

const CANCELLED: Option<StoppedBy> = Some(StoppedBy::Request(StopCause::Cancelled));
const SPIN: &str = "echo >ready; while :; do sleep 0.05; done";

#[test]
fn the_time_limit_warns_then_terminates_then_kills() {
    let mut host = Host::new();
    let mut job = host.job(
        1,
        &format!("trap 'echo warned' USR1; trap 'echo term' TERM; {SPIN}"),
    );
    job.kill_wait_s = 2;
    job.warning = Some(Warning {
        signal: libc::SIGUSR1,
        before_s: 1,
        batch_only: true,
    });
    host.engine.launch(job);
    host.line_of("ready");
    host.engine.set_time_limit(run(1), 2);
    let (_, outcome) = host.ended();
    assert_eq!(outcome.stopped_by, Some(StoppedBy::TimeLimit));
    assert_eq!(outcome.ending, Ending::Signalled(9));
    let output = host.read("slurm-1.out");
    for expected in [
        "warned\n",
        "term\n",
        "*** JOB 1 ON n1 CANCELLED AT",
        "DUE TO TIME LIMIT ***",
    ] {
        assert!(output.contains(expected), "{expected} in {output}");
    }
}

#[test]
fn a_child_keeps_its_grace_after_the_script_has_died() {
    let mut host = Host::new();
    host.start(
        1,
        &format!("(trap 'sleep 0.5; echo >saved; exit' TERM; {SPIN}) & wait"),
    );
    host.line_of("ready");
    host.engine.stop(run(1), StopCause::Preempted, 60);
    host.engine.stop(run(1), StopCause::Cancelled, u64::MAX);
    let (_, outcome) = host.ended();
    assert_eq!(
        outcome.stopped_by,
        Some(StoppedBy::Request(StopCause::Preempted))
    );
    assert_eq!(host.read("saved"), "\n");
}

#[test]
fn a_signal_for_the_steps_misses_the_script() {
    let mut host = Host::new();
    host.start(1, &format!("trap 'exit 5' USR2; {SPIN}"));
    host.line_of("ready");
    host.engine
        .signal(run(1), libc::SIGKILL, SignalTarget::Steps);
    host.engine
        .signal(run(1), libc::SIGUSR2, SignalTarget::Batch);
    assert_eq!(host.ended().1.ending, Ending::Exited(5));
}

#[test]
fn a_process_that_forked_twice_is_not_left_behind() {
    let mut host = Host::new();
    let script = "(setsid env -i /bin/sh -c 'trap \"\" TERM; echo $$ >pid; exec sleep 600' &)
                  until [ -s pid ]; do sleep 0.01; done";
    assert_eq!(host.complete(host.job(1, script)).ending, Ending::Exited(0));
    assert!(!is_alive(&host.line_of("pid")));
}

#[test]
fn an_output_file_that_blocks_can_still_be_cancelled() {
    let mut host = Host::new();
    nix::unistd::mkfifo(
        &host.home.path().join("fifo"),
        nix::sys::stat::Mode::S_IRWXU,
    )
    .unwrap();
    let mut job = host.job(1, "");
    batch(&mut job).stdout = Some("fifo".into());
    host.engine.launch(job);
    host.engine.stop(run(1), StopCause::Cancelled, 30);
    assert_eq!(host.ended().1.stopped_by, CANCELLED);
}

const HOLD_30_MB: &str = "held=$(head -c 30000000 /dev/zero | tr '\\0' x)";

#[test]
fn too_much_memory_ends_the_job() {
    let mut host = Host::new();
    let mut job = host.job(1, &format!("{HOLD_30_MB}; {SPIN}"));
    job.nodes[0].memory_bytes = 16 << 20;
    let outcome = host.complete(job);
    assert_eq!(outcome.stopped_by, Some(StoppedBy::Memory));
    assert!(
        host.read("slurm-1.out")
            .contains("exceeded memory limit (16 MiB)")
    );
}

#[test]
fn shared_pages_count_once_and_use_is_recorded() {
    let mut host = Host::new();
    let script = format!("{HOLD_30_MB}; for i in $(seq 20); do (sleep 1.5; :) & done; wait");
    let mut job = host.job(1, &script);
    job.nodes[0].memory_bytes = 300 << 20;
    let outcome = host.complete(job);
    assert_eq!(
        (outcome.ending, outcome.stopped_by),
        (Ending::Exited(0), None)
    );
    assert!((30_000_000..300 << 20).contains(&outcome.peak_memory_bytes));
    assert!(outcome.cpu_user_ms + outcome.cpu_system_ms > 0);
}

#[test]
fn each_core_is_its_own() {
    let mut host = Host::new();
    let cores = host::detect().cores.min(4);
    let allowed = (0..cores).map(|core| {
        let mut job = host.job(1, "grep Cpus_allowed_list /proc/self/status");
        job.nodes[0].cores = vec![core];
        host.complete(job);
        host.read("slurm-1.out")
    });
    assert_eq!(
        allowed.collect::<std::collections::HashSet<_>>().len(),
        cores as usize
    );
}

#[test]
fn an_allocation_lasts_as_long_as_its_owner() {
    let mut host = Host::new();
    let attach = |host: &mut Host, job| {
        let mut launch = host.job(job, "");
        launch.work = Work::Allocation;
        host.engine.launch(launch);
        let socket = host.engine.step_socket(run(job)).unwrap();
        assert!(step::Allocation::attach(&socket, job + 100).is_err());
        let owner = step::Allocation::attach(&socket, job).unwrap();
        assert!(step::Allocation::attach(&socket, job).is_err());
        owner
    };
    assert_eq!(attach(&mut host, 1).release(3), None);
    assert_eq!(host.ended().1.ending, Ending::Exited(3));

    drop(attach(&mut host, 2));
    assert_eq!(host.ended().1.ending, Ending::Signalled(libc::SIGHUP));

    let owner = attach(&mut host, 3);
    host.engine.stop(run(3), StopCause::Cancelled, 30);
    assert_eq!(host.ended().1.stopped_by, CANCELLED);
    assert_eq!(owner.release(0), CANCELLED);
    (1..=3).for_each(|job| host.engine.forget(run(job)));
    until("an empty spool", || host.slots() == 0);
}
