//! Submitting with `sbatch`, and stopping with `scancel`.

use crate::harness::{Centre, Ran, eventually};

#[test]
fn the_command_line_beats_variables_which_beat_directives() {
    let centre = Centre::start();
    centre.write(
        "job.sh",
        "#!/bin/sh\n#SBATCH -H -t 3 -J script --comment=script\ntrue\n",
    );
    let mut command = centre.command(&["sbatch", "-t1", "job.sh"]);
    command
        .env("SBATCH_TIMELIMIT", "2")
        .env("SBATCH_JOB_NAME", "variable");
    assert_eq!(
        Ran::from(command.output().unwrap()).stdout,
        "Submitted batch job 1\n"
    );
    assert_eq!(
        centre.ok(&["squeue", "-ho", "%A %l %j %k"]),
        "1 1:00 variable script\n"
    );
}

#[test]
fn a_script_saved_on_windows_runs_once_on_two_nodes() {
    let centre = Centre::start();
    centre.write(
        "job.sh",
        "\u{feff}#!/bin/sh\r\n#SBATCH -N2 -n8\r\necho $SLURM_NTASKS $1\r\n",
    );
    let ran = centre.run(&["sbatch", "--wait", "job.sh", "--word"]);
    assert_eq!((ran.status, ran.stderr.lines().count()), (0, 1), "{ran:#?}");
    assert_eq!(centre.read("slurm-1.out"), "8 --word\n");
}

#[test]
fn wait_exits_as_the_job_did() {
    let centre = Centre::start();
    let ran = centre.run(&[
        "sbatch",
        "--parsable",
        "-M",
        "test",
        "-W",
        "--wrap",
        "exit 3",
    ]);
    assert_eq!((ran.status, ran.stdout.as_str()), (3, "1;test\n"));
    let killed = centre.run(&["sbatch", "-W", "--wrap", "kill -9 $$"]);
    assert_eq!(killed.status, 1);
}

#[test]
fn mistakes_get_slurms_status_and_a_remedy() {
    let centre = Centre::start();
    centre.write("stray.sh", "#!/bin/sh\n#SBATCH --time=10 minutes\ntrue\n");
    for (args, status, message) in [
        (
            "stray.sh",
            255,
            "line 2 of the script: stray word \"minutes\"",
        ),
        ("--tiem=5 stray.sh", 255, "did you mean --time?"),
        ("absent.sh", 1, "Unable to open file absent.sh"),
        (
            "-p nowhere --wrap true",
            1,
            "submission failed: Invalid partition name specified",
        ),
        (
            "-c 5 --wrap true",
            1,
            "Requested node configuration is not available",
        ),
        ("-M other --wrap true", 1, "this centre is test"),
    ] {
        let ran = centre.run(&Vec::from_iter(
            ["sbatch"].into_iter().chain(args.split(' ')),
        ));
        assert!(
            ran.status == status && ran.stderr.contains(message),
            "{args}: {ran:#?}"
        );
    }
    assert!(
        centre
            .run(&["sbatch", "--test-only", "--wrap", "true"])
            .stderr
            .contains("300 SU")
    );
    assert_eq!(centre.ok(&["sacct", "-n"]), "");
}

#[test]
fn export_chooses_the_environment() {
    let centre = Centre::start();
    let args = [
        "sbatch",
        "-W",
        "-o",
        "%x.txt",
        "--export=A,C=3",
        "--wrap",
        "echo $A-$B-$C",
    ];
    assert!(
        centre
            .command(&args)
            .envs([("A", "1"), ("B", "2")])
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(centre.read("wrap.txt"), "1--3\n");
}

#[test]
fn scancel_takes_tasks_and_filters() {
    let centre = Centre::start();
    centre.submit(&["-H", "-a", "1-9"], "true");
    let other = centre.submit(&["-H", "-J", "other"], "true");
    centre.ok(&["scancel", "1_[2-4,9]"]);
    assert_eq!(centre.ok(&["squeue", "-hj1", "-o%i"]), "1_[1,5-8]\n");
    for blank in [
        &["scancel"][..],
        &["scancel", "-u", ""],
        &["scancel", "--me", ""],
    ] {
        centre.refused(blank);
    }
    centre.ok(&["scancel", "--name=wrap", "--state=pending"]);
    assert_eq!(centre.ok(&["squeue", "-ho%i"]).trim(), other);
    centre.ok(&["scancel", "1", "999"]);
    assert!(
        centre
            .refused(&["scancel", "-s", "USR1", "999"])
            .contains("Invalid job id specified")
    );
}

#[test]
fn scancel_signals_the_script() {
    let centre = Centre::start();
    let job = centre.submit(
        &[],
        "trap 'exit 7' USR1; echo ready; while :; do sleep 0.1; done",
    );
    eventually("the trap is set", || {
        centre.read("slurm-1.out") == "ready\n"
    });
    centre.ok(&["scancel", &job, "--batch", "--signal", "USR1"]);
    centre.await_state(&job, "FAILED");
    assert_eq!(centre.ok(&["sacct", "-nPX", "-o", "ExitCode"]), "7:0\n");
}
