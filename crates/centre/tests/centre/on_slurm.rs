//! What the follower brings, taken into the ledger.

use ledger::Allocation;
use protocol::*;
use sched::{JobId, JobRef};
use site::{Seconds, Site, Su, Time};
use slurm::live::{Adoptable, Counter};

use crate::rig::*;

fn site(manage: &str) -> String {
    let tara = site::example("tara")
        .unwrap()
        .replace("[site]\n", "[site]\nengine = 'slurm'\n");
    format!(
        "{tara}\n[slurm]\nmanage = '{manage}'\n[slurm.clusters.beta]\nrates = {{ batch = '2 SU/core-min' }}\n"
    )
}

fn rig() -> Rig {
    let mut rig = Rig::new(&site("wallets"));
    rig.project("p", &["ann"], 1000);
    rig
}

/// Ten cores of `compute` for ten minutes: 100 SU.
fn run(job: u64, submitted: i64) -> SlurmRun {
    SlurmRun {
        job: JobId(job),
        submitted: Time(submitted),
        label: job.to_string(),
        array: None,
        name: "job".to_owned(),
        user: person("ann").name,
        account: "p".parse().unwrap(),
        partition: "compute".to_owned(),
        state: State::Completed,
        exit: Exit::default(),
        started: Time(submitted),
        ended: Some(Time(submitted + 600)),
        elapsed: Seconds(600),
        time_limit: Some(Seconds(1800)),
        allocation: Allocation {
            nodes: 1,
            cores: 10,
            ..Allocation::default()
        },
        node_list: "tara-c-001".to_owned(),
        billing: 1000,
    }
}

fn running(elapsed: u64, run: SlurmRun) -> SlurmRun {
    SlurmRun {
        state: State::Running,
        ended: None,
        elapsed: Seconds(elapsed),
        ..run
    }
}

fn import_on(rig: &mut Rig, cluster: &str, runs: &[SlurmRun]) -> [u64; 3] {
    let imported = rig
        .call(
            "root",
            ImportRuns {
                cluster: cluster.parse().unwrap(),
                runs: runs.to_vec(),
            },
        )
        .unwrap();
    rig.audit();
    [imported.new, imported.changed, imported.unchanged]
}

fn import(rig: &mut Rig, runs: &[SlurmRun]) -> [u64; 3] {
    import_on(rig, "tara", runs)
}

/// Used, held and remaining, in whole SU.
fn money(rig: &mut Rig, project: &str) -> [i64; 3] {
    let balance = rig.balance(project);
    [balance.used_su, balance.held_su, balance.remaining_su].map(|su| su.0 / 1_000_000)
}

#[test]
fn requeues_and_wrapped_ids_are_runs_of_their_own_and_are_read_once() {
    let mut rig = rig();
    let runs = [
        run(7, 0),
        SlurmRun {
            state: State::Preempted,
            ..run(7, 90_000_000)
        },
        run(7, 90_000_600),
    ];
    assert_eq!(import(&mut rig, &runs), [3, 0, 0]);
    let mut rig = rig.restart();
    assert_eq!(import(&mut rig, &runs), [0, 0, 3]);
    assert_eq!(money(&mut rig, "p"), [300, 0, 700]);
    let receipt = rig.receipt(JobId(7));
    assert_eq!(
        (receipt.state, receipt.runs.len(), receipt.su),
        (State::Completed, 2, Su::whole(200))
    );
}

#[test]
fn a_running_job_is_a_hold_at_the_rate_it_started_with() {
    let mut rig = rig();
    assert_eq!(import(&mut rig, &[running(5, run(1, 0))]), [1, 0, 0]);
    assert_eq!(import(&mut rig, &[running(50, run(1, 0))]), [0, 0, 1]);
    let (mut rig, _) =
        rig.restart_under(&site("wallets").replace("\"1 SU/core-min\"", "\"9 SU/core-min\""));
    assert_eq!(money(&mut rig, "p"), [0, 300, 1000]);
    import(&mut rig, &[run(1, 0)]);
    assert_eq!(money(&mut rig, "p"), [100, 0, 900]);
}

#[test]
fn each_late_edit_posts_the_difference() {
    let mut rig = rig();
    rig.project("q", &["ann"], 50);
    let edits = [
        (running(9000, run(1, 0)), [300, 0, 700]),
        (
            SlurmRun {
                elapsed: Seconds(0),
                ..run(1, 0)
            },
            [0, 0, 1000],
        ),
        (run(1, 0), [100, 0, 900]),
        (
            SlurmRun {
                allocation: Allocation {
                    cores: 15,
                    ..run(1, 0).allocation
                },
                ..run(1, 0)
            },
            [150, 0, 850],
        ),
        (
            SlurmRun {
                state: State::NodeFail,
                ..run(1, 0)
            },
            [0, 0, 1000],
        ),
        (
            SlurmRun {
                partition: "memory".to_owned(),
                ..run(1, 0)
            },
            [125, 0, 875],
        ),
        (running(60, run(1, 0)), [0, 300, 1000]),
        (
            SlurmRun {
                account: "Q".parse().unwrap(),
                ..run(1, 0)
            },
            [0, 0, 1000],
        ),
    ];
    for (number, (edit, expected)) in edits.into_iter().enumerate() {
        import(&mut rig, &[edit]);
        assert_eq!(money(&mut rig, "p"), expected, "edit {number}");
        assert_eq!(
            rig.call("root", RunAudit).unwrap().runaways.len(),
            usize::from(number == 0)
        );
    }
    assert_eq!(money(&mut rig, "q"), [100, 0, -50]);
    rig.call(
        "root",
        MoveMoney {
            movement: Movement::Refund {
                job: JobRef::from(JobId(1)),
                amount: Some(Su::whole(80)),
            },
            reason: String::new(),
        },
    )
    .unwrap();
    import(
        &mut rig,
        &[SlurmRun {
            account: "q".parse().unwrap(),
            elapsed: Seconds(60),
            ..run(1, 0)
        }],
    );
    assert_eq!(
        money(&mut rig, "q"),
        [0, 0, 50],
        "a refund is not paid twice"
    );
}

#[test]
fn nothing_is_priced_at_zero_or_dropped_unseen() {
    let mut rig = rig();
    let strange = [
        SlurmRun {
            partition: "new".to_owned(),
            ..run(1, 0)
        },
        SlurmRun {
            account: "guests".parse().unwrap(),
            ..run(2, 0)
        },
    ];
    assert_eq!(import(&mut rig, &strange), [1, 0, 0]);
    assert!(rig.call("ann", GetStatus).unwrap().warnings[0].contains("new"));
    assert_eq!(money(&mut rig, "guests")[0], 100);
    let elsewhere = ImportRuns {
        cluster: "gamma".parse().unwrap(),
        runs: Vec::new(),
    };
    assert!(
        rig.call("root", elsewhere.clone())
            .unwrap_err()
            .remedy
            .contains("[slurm.clusters.gamma]")
    );
    assert_eq!(
        rig.call("ann", elsewhere).unwrap_err().kind,
        RefusalKind::Denied
    );
}

#[test]
fn clusters_share_a_wallet_and_each_is_allowed_what_the_other_does_not_hold() {
    let mut rig = rig();
    let minute_ago = rig.now.0 - 60;
    let on_beta = |run| SlurmRun {
        partition: "batch".to_owned(),
        ..run
    };
    import(&mut rig, &[run(1, 0)]);
    import_on(
        &mut rig,
        "beta",
        &[on_beta(run(1, 0)), on_beta(running(60, run(2, minute_ago)))],
    );
    assert_eq!(money(&mut rig, "p"), [300, 600, 700]);
    let left = |cluster: &str| {
        rig.centre
            .wallets_for(&cluster.parse().unwrap(), true, rig.now)
            .unwrap()[0]
            .allowance
            .unwrap()
            .left
    };
    assert_eq!([left("tara"), left("beta")], [100 * 100, (700 - 20) * 100]);
}

#[test]
fn an_adopted_wallet_has_what_slurm_allows_and_follows_its_budget() {
    let mut rig = Rig::new(&site("nothing"));
    let adopt = |rig: &mut Rig, budget: u64, members: &[&str]| {
        let members = members.iter().map(|user| person(user).name).collect();
        let account = Adoptable {
            name: "p".parse().unwrap(),
            description: String::new(),
            shares: 1,
            members,
            default_of: Default::default(),
            budget: Some(budget * 100),
            qos: None,
        };
        rig.centre.adopt(&[account], rig.now).unwrap();
        rig.turn();
    };
    adopt(&mut rig, 1000, &["ann", "bob"]);
    import(
        &mut rig,
        &[
            run(1, 0),
            SlurmRun {
                state: State::NodeFail,
                ..run(2, 0)
            },
        ],
    );
    // Slurm has counted those two, and 150 SU of runs that it has since purged.
    let counter = Counter {
        limit: Some(100_000),
        used: 35_000,
    };
    rig.centre
        .following()
        .counters
        .insert(("tara".parse().unwrap(), "p".parse().unwrap()), counter);
    for _ in 0..2 {
        rig.centre.square(rig.now).unwrap();
        rig.turn();
        assert_eq!(money(&mut rig, "p"), [350, 0, 650]);
    }
    let row = rig.call("root", RunAudit).unwrap().slurm.remove(0);
    assert_eq!(
        [
            row.charged_su,
            row.uncharged_su,
            row.weights_su,
            row.unrecorded_su,
            row.counter_su
        ],
        [100, 100, 0, 150, 350].map(Su::whole)
    );

    for (budget, remaining) in [(1000, 650), (300, -50), (2000, 1650)] {
        adopt(&mut rig, budget, &["bob"]);
        assert_eq!(money(&mut rig, "p"), [350, 0, remaining]);
    }
    assert!(rig.call("ann", GetProjects::default()).unwrap().is_empty());
    rig.audit();
}

#[test]
fn a_lab_that_moves_to_slurm_keeps_its_money_and_history() {
    let mut rig = Rig::tara(1000);
    let old = rig.submit("ann", job("compute", 1, 60));
    let text = site("everything");
    let move_over = |rig: &mut Rig| {
        rig.centre
            .reload(Site::parse(&text).unwrap(), &text, rig.now)
            .map_err(Refusal::from)
    };
    assert!(move_over(&mut rig).unwrap_err().cause.contains("strand"));
    rig.wait(600);
    rig.end(old, engine::Ending::Exited(0), None);
    move_over(&mut rig).unwrap();
    assert_eq!(rig.receipt(old).su, Su::whole(10));

    let same_id_and_second = run(old.0, rig.now.0 - 600);
    import(&mut rig, &[same_id_and_second]);
    assert_eq!(
        (money(&mut rig, "p"), rig.receipt(old).su),
        ([110, 0, 890], Su::whole(100))
    );
    assert!(
        rig.call("ann", job("compute", 1, 1))
            .unwrap_err()
            .cause
            .contains("run on Slurm")
    );
}
