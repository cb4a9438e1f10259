//! What `squeue`, `sinfo`, `sacct`, `scontrol` and the rest print and change.

use crate::harness::{Centre, me};

/// Runs a command whose arguments have no spaces.
fn ok(centre: &Centre, line: &str) -> String {
    centre.ok(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn squeue_lists_as_slurm_does() {
    let centre = Centre::start();
    let running = centre.submit(&["-n4"], "sleep 600");
    centre.await_state(&running, "RUNNING");
    centre.submit(&["-H", "-a", "3-5%2", "-J", "a\x1b[2Jlong name"], "true");
    centre.submit(&["-d", "afterok:1"], "true");

    let listing = ok(&centre, "squeue");
    let header =
        "             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)";
    assert_eq!(listing.lines().next(), Some(header));
    assert!(!listing.contains('\x1b'));
    assert_eq!(
        ok(&centre, "squeue -h -o %i|%t|%R|%E"),
        "3|PD|(Dependency)|afterok:1(unfulfilled)\n2_[3-5%2]|PD|(JobHeldUser)|(null)\n1|R|n1|(null)\n"
    );
    assert_eq!(ok(&centre, "squeue -hr -j 2 -o %i"), "2_3\n2_4\n2_5\n");
    assert_eq!(
        ok(
            &centre,
            "squeue -h -j 2_4,1 -S i -O JobArrayID:.4,NumCPUs:.2"
        ),
        "   1 4\n 2_4 1\n"
    );
    assert_eq!(
        ok(&centre, "sacct -nPX --array -j2 -o JobID"),
        "2_3\n2_4\n2_5\n"
    );
    assert_eq!(ok(&centre, "squeue -h --notme"), "");
    assert_eq!(ok(&centre, "squeue -h --running-under=1-0 -o %i"), "1\n");
    assert_eq!(ok(&centre, "squeue -h --running-over=1-0"), "");
    assert_eq!(ok(&centre, "squeue -hs -o %i"), "1.batch\n");
    assert_eq!(ok(&centre, "squeue -h -t suspended"), "");
    assert_eq!(centre.json(&["squeue", "-w", "n1"])[0]["job_id"], "1");
    assert!(
        centre
            .refused(&["squeue", "-j", "99"])
            .contains("Invalid job id specified")
    );
}

#[test]
fn sacct_shows_how_jobs_ended_and_what_they_cost() {
    let centre = Centre::start();
    assert_eq!(
        centre
            .run(&["sbatch", "-W", "--mem=1G", "--wrap", "exit 3"])
            .status,
        3
    );
    let held = centre.submit(&["-H"], "true");
    centre.ok(&["scancel", &held]);
    assert_eq!(
        ok(&centre, "sacct -j 1"),
        "JobID           JobName  Partition    Account  AllocCPUS      State ExitCode \n\
         ------------ ---------- ---------- ---------- ---------- ---------- -------- \n\
         1                  wrap       main         p1          1     FAILED      3:0 \n\
         1.batch           batch                    p1          1     FAILED      3:0 \n"
    );
    let uid = nix::unistd::geteuid();
    assert_eq!(
        ok(&centre, "sacct -nPX -s CA -o JobID,State,NodeList,Cluster"),
        format!("2|CANCELLED by {uid}|None assigned|test\n")
    );
    assert_eq!(
        ok(&centre, "sacct -nPX -j1 --noconvert -o AllocTRES"),
        "cpu=1,mem=1024M,node=1\n"
    );
    // A core costs 1 SU a second here.
    assert_eq!(
        ok(&centre, "sacct -nPX -j1 -o SU"),
        ok(&centre, "sacct -nPX -j1 -o ElapsedRaw")
    );
    assert!(ok(&centre, "sacct -B -j1").ends_with("#!/bin/sh\nexit 3\n"));
    assert!(
        centre
            .refused(&["sacct", "-o", "Elasped"])
            .contains("did you mean Elapsed?")
    );
}

#[test]
fn scontrol_changes_jobs() {
    let centre = Centre::start();
    let job = centre.submit(&["--begin=now+1hour"], "sleep 600");
    ok(&centre, "scontrol hold 1");
    ok(
        &centre,
        "scontrol update job 1 Name=renamed TimeLimit=7 StartTime=now",
    );
    let shown = ok(&centre, "scontrol show job 1 -o");
    for pair in [
        "JobName=renamed",
        "Reason=JobHeldUser",
        "TimeLimit=00:07:00",
        "Priority=0",
    ] {
        assert!(shown.split(' ').any(|word| word == pair), "{pair}: {shown}");
    }
    ok(&centre, "scontrol release 1");
    centre.await_state(&job, "RUNNING");
    ok(&centre, "scontrol requeuehold 1");
    centre.await_state(&job, "PENDING");
    assert_eq!(
        ok(&centre, "sacct -nPXD -j1 -o State"),
        "REQUEUED\nPENDING\n"
    );
    assert!(
        centre
            .refused(&["scontrol", "hold", "99"])
            .contains("Invalid job id specified")
    );
}

#[test]
fn sinfo_follows_drains_and_reservations() {
    let centre = Centre::start();
    assert_eq!(
        ok(&centre, "sinfo"),
        "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\n\
         main*        up    1:00:00      2   idle n[1-2]\n"
    );
    centre.ok(&[
        "scontrol",
        "update",
        "NodeName=n2",
        "State=DRAIN",
        "Reason=bad fan",
    ]);
    assert_eq!(ok(&centre, "sinfo -ho %t/%N"), "drain/n2\nidle/n1\n");
    assert_eq!(ok(&centre, "sinfo -aho %F/%C"), "0/1/1/2/0/4/4/8\n");
    assert!(ok(&centre, "sinfo -hR").starts_with("bad fan"));
    assert!(ok(&centre, "scontrol show node n2").contains("State=IDLE+DRAIN"));
    ok(&centre, "scontrol update node=n2 state=resume");

    let create = "scontrol create res Reservation=class Start=now Duration=60 Nodes=n1 Accounts=p1";
    assert_eq!(ok(&centre, create), "Reservation created: class\n");
    assert_eq!(ok(&centre, "sinfo -hNo %N/%T"), "n1/reserved\nn2/idle\n");
    assert!(ok(&centre, "scontrol show res class").contains("State=ACTIVE"));
    ok(&centre, "scontrol delete ReservationName=class");
    assert_eq!(ok(&centre, "sinfo -T"), "No reservations in the system\n");
}

#[test]
fn host_lists_and_help_need_no_centre() {
    let centre = Centre::empty();
    assert_eq!(
        ok(&centre, "scontrol show hostnames b04-[09-10]"),
        "b04-09\nb04-10\n"
    );
    assert_eq!(
        ok(&centre, "scontrol show hostlistsorted n10,n9,a"),
        "a,n[9-10]\n"
    );
    assert!(ok(&centre, "sbatch --help").contains("-t, --time=TIME"));
    assert!(ok(&centre, "sinfo --version").starts_with("slurm 22.05"));
    let ping = centre.run(&["scontrol", "ping"]);
    assert!(
        ping.status == 1 && ping.stdout.ends_with("is DOWN\n"),
        "{ping:#?}"
    );
}

#[test]
fn priorities_shares_and_accounts_are_listed() {
    let centre = Centre::start();
    ok(
        &centre,
        "scontrol update node=n[1-2] state=drain reason=test",
    );
    centre.submit(&["--nice=7"], "true");
    centre.submit(&["--begin=now+1hour"], "true");
    assert_eq!(ok(&centre, "sprio -h -o %i/%F/%P/%N"), "1/10000/1000/7\n");
    assert_eq!(ok(&centre, "sprio -hw -o %i/%F"), "Weights/10000\n");
    assert_eq!(
        ok(&centre, "sshare -nPU -o Account,User,FairShare"),
        format!("p1|{}|1.000000\n", me())
    );
    let accounts = format!(
        "sacctmgr -nP show users withassoc format=account,cluster,qos where user={}",
        me()
    );
    assert_eq!(ok(&centre, &accounts), "p1|test|normal\n");
    assert!(
        centre
            .refused(&["sacctmgr", "add", "account", "p2"])
            .contains("hpcsite project")
    );
}

#[test]
fn sbalance_writes_tables_csv_and_json() {
    let centre = Centre::start();
    centre.ok(&[
        "project",
        "add",
        "p2",
        "--member",
        &me(),
        "--grant",
        "1500",
        "--description",
        "=1,2",
    ]);
    assert_eq!(
        ok(&centre, "sbalance"),
        "Account  Description  Allocation(SU)  Remaining(SU)  Remaining(%)  Used(SU)\n\
         p1                           1000000        1000000        100.00         0\n\
         p2       =1,2                   1500           1500        100.00         0\n"
    );
    ok(&centre, "sbalance -kc -A p2 -o out.csv");
    assert_eq!(
        centre.read("out.csv").lines().nth(1),
        Some("p2,\"'=1,2\",1.5,1.5,100.00,0")
    );
    assert_eq!(centre.json(&["sbalance", "--detail"])[1]["user"], me());
}

#[test]
fn narrow_columns_are_as_slurm_prints_them() {
    let centre = Centre::start();
    let nodes = centre.ok(&["sinfo", "-N"]);
    assert!(nodes.starts_with("NODELIST   NODES PARTITION"), "{nodes}");
    assert_eq!(centre.ok(&["sacct", "-o", "JobID%4"]), "JobI \n---- \n");
}
