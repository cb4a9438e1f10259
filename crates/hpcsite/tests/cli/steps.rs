//! `srun`, `salloc` and `sinteract`.

use std::io::Write;
use std::process::{Child, Stdio};

use nix::sys::signal::Signal;

use crate::harness::{Centre, Ran, assert_has, eventually, me, signal, words};

/// `command`, followed by a shell that runs `script`.
fn shell<'a>(command: &'a str, script: &'a str) -> Vec<&'a str> {
    [words(command), vec!["sh", "-c", script]].concat()
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

fn spawn(centre: &Centre, args: &[&str]) -> Child {
    let mut command = centre.command(args);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

fn with_input(centre: &Centre, args: &[&str], input: &str) -> Ran {
    let child = spawn(centre, args);
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    finish(child)
}

fn await_line(centre: &Centre, file: &str) -> String {
    eventually(file, || centre.read(file).ends_with('\n'));
    centre.read(file).trim().to_owned()
}

#[test]
fn tasks_spread_over_nodes_and_know_their_places() {
    let centre = Centre::start();
    let script = "echo $SLURMD_NODENAME $SLURM_NODEID $SLURM_LOCALID $SLURM_PROCID/$SLURM_NTASKS";
    let block = centre.ok(&shell("srun -l -N2 -n4", script));
    assert_eq!(
        sorted(&block),
        [
            "0: n1 0 0 0/4",
            "1: n1 0 1 1/4",
            "2: n2 1 0 2/4",
            "3: n2 1 1 3/4"
        ]
    );
    let cyclic = centre.ok(&shell("srun -N2 -n4 -m cyclic", script));
    assert_eq!(
        sorted(&cyclic),
        ["n1 0 0 0/4", "n1 0 1 2/4", "n2 1 0 1/4", "n2 1 1 3/4"]
    );
    assert_eq!(centre.ok(&words("srun -O -n20 echo")), "\n".repeat(20));
    centre.await_state("1", "COMPLETED");
}

#[test]
fn the_worst_task_decides_the_exit_status() {
    let centre = Centre::start();
    for (args, status, message) in [
        (
            shell("srun -n3", "exit $SLURM_PROCID"),
            2,
            "n1: task 2: Exited with exit code 2",
        ),
        (shell("srun", "kill -TERM $$"), 143, "task 0: Terminated"),
        (
            words("srun no-such-program"),
            2,
            "no-such-program: No such file or directory",
        ),
        (
            shell("srun -n2 -K", "[ $SLURM_PROCID = 1 ] || sleep 600; false"),
            137,
            "task 0: Killed",
        ),
        (shell("srun -t 0:01", "sleep 600"), 143, "DUE TO TIME LIMIT"),
        (
            words("salloc srun -t 0:01 sleep 600"),
            143,
            "*** STEP 6.0 ON n1 CANCELLED",
        ),
    ] {
        let ran = centre.run(&args);
        assert_eq!(ran.status, status, "{ran:#?}");
        assert_has(&ran.stderr, message);
    }
    centre.await_state("1", "FAILED");
    centre.await_state("5", "TIMEOUT");
}

#[test]
fn what_cannot_run_is_refused_with_its_cause() {
    let centre = Centre::start();
    for (command, message) in [
        ("srun", "No command given"),
        (
            "srun -n9 true",
            "Unable to allocate resources: Requested node configuration",
        ),
        ("srun --mpi=pmix true", "with mpirun"),
        ("srun --x11 true", "No DISPLAY"),
        ("srun --pty -l true", "--pty and --label"),
        ("srun --jobid=99 true", "no such job of yours"),
        ("srun -o no/folder/%t true", "no/folder/0"),
        (
            "salloc -n2 srun -n3 true",
            "More processors requested than permitted",
        ),
        ("salloc -w n1 srun -w n2 true", "n2 is not in this job"),
    ] {
        assert_has(&centre.refused(&words(command)), message);
    }
}

#[test]
fn streams_go_where_they_are_sent() {
    let centre = Centre::start();
    let to_all = with_input(&centre, &words("srun -l -n2 cat"), "a\nb");
    assert_eq!(sorted(&to_all.stdout), ["0: a", "0: b", "1: a", "1: b"]);
    let to_one = with_input(&centre, &words("srun -l -n2 -i 1 cat"), "a\n");
    assert_eq!(to_one.stdout, "1: a\n");

    let script = "echo out $SLURM_PROCID; echo err >&2";
    assert_eq!(
        centre.ok(&shell("srun -n2 -J fit -o %x-%J-%t -e errors", script)),
        ""
    );
    assert_eq!(centre.read("fit-3.0-1"), "out 1\n");
    assert_eq!(centre.read("errors"), "err\nerr\n");

    let whole_lines = centre.ok(&words("srun -n4 seq 100000 199999"));
    assert_eq!(
        whole_lines.lines().filter(|line| line.len() == 6).count(),
        400_000
    );
}

#[test]
fn a_step_has_the_environment_and_folder_it_asks_for() {
    let centre = Centre::start();
    let args = shell("srun -D / --export=NEW=b", "echo \"$OLD,$NEW,$(pwd)\"");
    let ran = Ran::from(centre.command(&args).env("OLD", "a").output().unwrap());
    assert_eq!(ran.stdout, ",b,/\n");
}

#[test]
fn steps_wait_for_busy_cores_unless_they_overlap() {
    let centre = Centre::start();
    let script = "
        srun -n1 --exact sh -c 'echo >first; until [ -e go ]; do sleep 0.05; done' &
        until [ -s first ]; do sleep 0.05; done
        srun -n1 --exact echo beside
        srun -n2 --overlap echo over
        srun -n2 --immediate true || echo busy
        srun -n2 sh -c 'test -e go && echo after' 2>waiting &
        until [ -s waiting ]; do sleep 0.05; done
        touch go; wait";
    let output = centre.ok(&shell("salloc -n2", script));
    assert_eq!(output, "beside\nover\nover\nbusy\nafter\nafter\n");
    assert_has(
        &centre.read("waiting"),
        "step creation temporarily disabled",
    );
}

#[test]
fn a_step_does_not_wait_for_the_steps_around_it() {
    let centre = Centre::start();
    let innermost = centre.ok(&shell("srun srun -I srun -I", "echo $SLURM_STEP_ID"));
    assert_eq!(innermost, "2\n");
}

#[test]
fn steps_start_while_the_centre_is_down_and_are_recorded() {
    let centre = Centre::start();
    let script = "echo >ready; until [ -e go ]; do sleep 0.05; done; srun -J late echo; echo >done";
    let job = centre.submit(&["-n2"], script);
    await_line(&centre, "ready");
    let daemon = centre.json(&["status"])["pid"].as_u64().unwrap();
    signal(daemon as u32, Signal::SIGKILL);
    centre.write("go", "");
    await_line(&centre, "done");
    centre.ok(&["up"]);
    centre.await_state(&job, "COMPLETED");
    let history = centre.ok(&words("sacct -nP -j 1 -o jobid,jobname,ntasks,state"));
    assert_has(&history, "1.0|late|2|COMPLETED");
}

#[test]
fn srun_passes_signals_on_and_takes_its_job_with_it() {
    let centre = Centre::start();
    let script = "trap 'echo >got' USR1; echo $$ >pid; while :; do sleep 0.05; done";
    let srun = spawn(&centre, &shell("srun", script));
    let task = await_line(&centre, "pid");
    signal(srun.id(), Signal::SIGUSR1);
    await_line(&centre, "got");
    signal(srun.id(), Signal::SIGKILL);
    finish(srun);
    eventually("the task is gone", || {
        !std::fs::exists(format!("/proc/{task}")).unwrap()
    });
    centre.await_state("1", "FAILED");
}

#[test]
fn a_detached_allocation_takes_steps_until_it_is_cancelled() {
    let centre = Centre::start();
    assert_has(
        &centre.run(&words("salloc -N2 -n8 --no-shell")).stderr,
        "Granted job allocation 1",
    );
    assert_eq!(
        centre.ok(&shell("srun --jobid=1 -n1 -w n2", "echo $SLURMD_NODENAME")),
        "n2\n"
    );
    assert_has(
        &centre.refused(&words("srun --immediate true")),
        "Requested nodes are busy",
    );

    let step = spawn(
        &centre,
        &shell("srun --jobid=1 -n1", "echo >ready; sleep 600"),
    );
    await_line(&centre, "ready");
    centre.ok(&["scancel", "1.1"]);
    assert_has(&finish(step).stderr, "*** STEP 1.1 ON n1 CANCELLED");

    let queued = spawn(&centre, &words("srun echo at last"));
    eventually("job 3 is queued", || {
        centre.ok(&words("squeue -h -t PD -o %i")) == "3\n"
    });
    centre.ok(&["scancel", "1"]);
    assert_eq!(finish(queued).stdout, "at last\n");
}

#[test]
fn salloc_exits_as_its_command_did() {
    let centre = Centre::start();
    let ran = centre.run(&shell(
        "salloc -N2",
        "echo $SLURM_JOB_NODELIST ${SLURM_STEP_ID-none}; exit 4",
    ));
    assert_eq!((ran.status, &*ran.stdout), (4, "n[1-2] none\n"));
    assert_has(&ran.stderr, "salloc: Relinquishing job allocation 1");
    centre.await_state("1", "FAILED");
}

#[test]
fn sinteract_asks_who_pays_and_gives_a_terminal() {
    let centre = Centre::start();
    centre.ok(&["project", "add", "p2", "--member", &me(), "--grant", "1000"]);
    let script = "test -t 0 && : </dev/tty && echo \"$SLURM_JOB_ACCOUNT $SLURM_JOB_NAME\"";
    let args = [
        vec!["sinteract", "--job-name", "two words"],
        shell("-t1", script),
    ]
    .concat();
    let ran = with_input(&centre, &args, "7\n2\n");
    assert_has(&ran.stdout, "p2 two words\r\n");
    assert_has(&ran.stderr, "'7' is not on the list");

    assert_eq!(with_input(&centre, &["sinteract"], "q\n").status, 0);
    assert_has(&centre.refused(&["sinteract"]), "name one with -A");
    assert_eq!(
        with_input(&centre, &words("sinteract --account p1"), "exit 3\n").status,
        3
    );
}

#[test]
fn a_terminal_ends_with_its_input() {
    let centre = Centre::start();
    let shell_ran = with_input(&centre, &["sinteract"], "echo $((6 * 7))\n");
    assert_has(&shell_ran.stdout, "42\r\n");
    let args = [vec!["sinteract"], shell("-t1", "cat; cat; exit 3")].concat();
    assert_eq!(with_input(&centre, &args, "no line end").status, 3);
}
