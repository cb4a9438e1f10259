//! Real accounts, which only root can switch between. The centre's own tests cover the same rules
//! for any user.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::{User, geteuid};

use crate::harness::*;

/// Two accounts that every Linux has.
const USERS: [&str; 2] = ["nobody", "daemon"];

/// Runs a copy of the binary that anyone can reach, as `user`.
fn run_as(centre: &Centre, user: &str, args: &[&str]) -> Ran {
    let program = centre.work().join("hpcsite");
    if !program.exists() {
        assert!(
            Command::new("install")
                .arg(BINARY)
                .arg(&program)
                .status()
                .unwrap()
                .success()
        );
    }
    let user = User::from_name(user).unwrap().unwrap();
    centre
        .command_of(&program, args)
        .uid(user.uid.as_raw())
        .gid(user.gid.as_raw())
        .output()
        .unwrap()
        .into()
}

#[test]
fn one_user_cannot_cancel_read_or_spend_what_is_anothers() {
    if !geteuid().is_root() {
        return eprintln!("not run: it needs root");
    }
    let [ann, bob] = USERS;
    let centre = Centre::start();
    centre.ok(&["project", "add", "anns", "--member", ann, "--grant", "1000"]);
    assert_has(
        &run_as(&centre, bob, &["run", "--wrap", "true"]).stderr,
        "not a member of any project",
    );
    centre.ok(&["project", "add", "bobs", "--member", bob, "--grant", "1000"]);
    let submitted = run_as(
        &centre,
        ann,
        &[
            "sbatch",
            "--parsable",
            "--comment=secret",
            "--wrap",
            "id -un; sleep 600 # secret",
        ],
    );
    let job = submitted.stdout.trim();
    eventually("it runs as its submitter", || {
        centre.read("slurm-1.out") == format!("{ann}\n")
    });
    assert_eq!(
        centre.work().join("slurm-1.out").metadata().unwrap().uid(),
        User::from_name(ann).unwrap().unwrap().uid.as_raw()
    );

    for line in [
        "scancel 1",
        "scontrol hold 1",
        "scontrol write batch_script 1 -",
        "srun --jobid=1 --overlap true",
        "job receipt 1",
        "job why 1",
        "sbatch -A anns --wrap true",
        "wallet statement anns",
        "wallet grant bobs 5",
        "wallet transfer anns bobs 5",
        "project member add anns daemon",
        "reload",
        "down",
    ] {
        let ran = run_as(&centre, bob, &line.split(' ').collect::<Vec<_>>());
        assert!(
            ran.status != 0 && ran.stderr.contains("error"),
            "{line}: {ran:?}"
        );
    }
    assert_has(&run_as(&centre, bob, &["squeue"]).stdout, ann);
    for line in [
        "scontrol show job 1",
        "squeue --json",
        "sacct -a --json",
        "sbalance -d",
    ] {
        let ran = run_as(&centre, bob, &line.split(' ').collect::<Vec<_>>());
        assert!(
            ran.status == 0 && !ran.stdout.contains("secret"),
            "{line}: {ran:?}"
        );
    }
    let search = run_as(
        &centre,
        bob,
        &[
            "run",
            "--wrap",
            "grep -rl 'sec''ret' $HPCSITE_HOME 2>/dev/null | grep -v /bin/; echo searched",
        ],
    );
    assert!(search.stdout.starts_with("searched"), "{search:?}");
    assert_eq!(centre.json(&["job", "why", job])["state"], "RUNNING");

    // A job's files are opened as its user, so root's are out of reach.
    centre.write("roots", "kept");
    assert_ne!(
        run_as(
            &centre,
            bob,
            &["run", "-o", "roots", "--wrap", "echo overwritten"]
        )
        .status,
        0
    );
    assert_eq!(centre.read("roots"), "kept");
}

#[test]
fn a_centre_that_root_did_not_start_serves_its_owner_alone() {
    if !geteuid().is_root() {
        return eprintln!("not run: it needs root");
    }
    let [owner, other] = USERS;
    let centre = Centre::empty();
    std::fs::set_permissions(centre.home(), std::fs::Permissions::from_mode(0o777)).unwrap();
    assert_has(
        &run_as(&centre, owner, &["run", "--wrap", "id -un"]).stdout,
        &format!("{owner}\n"),
    );
    assert_has(
        &run_as(&centre, other, &["squeue"]).stderr,
        "serves nobody else",
    );
    assert_eq!(run_as(&centre, owner, &["down"]).status, 0);
}
