//! Priority, limits, reservations and outages.

use hpcsite_sched::*;

use crate::rig::*;

const FAIR: &str = "[priority]\nweights = { fair_share = 10000, age = 1000, size = 1000, partition = 0 }\nhalf_life = '1d'\nmax_age = '10h'";

#[test]
fn the_project_and_the_member_that_used_least_go_first() {
    let mut rig = Rig::new(1, FAIR);
    ["p", "q"]
        .into_iter()
        .for_each(|project| rig.sched.set_shares(project.parse().unwrap(), 1));
    let first = rig.start(ask(8, 60));
    let waiting = [("u", "p"), ("v", "p"), ("w", "q")]
        .map(|(user, project)| rig.submit_with(ask(8, 60), |job| job.owner = owner(user, project)));
    rig.wait(60);
    let priorities = waiting.map(|id| rig.sched.survey(rig.now, &Free).standing(rig.job(id)).1);
    // p has had all the use and has half the shares, so its factor is 2^-2.
    let expected = [2500, 5000, 10000].map(|fair_share| Priority {
        fair_share,
        age: 100,
        size: 1000,
        partition: 0,
        nice: 0,
    });
    assert_eq!(priorities, expected);
    rig.end(first, true);
    assert_eq!(rig.pass(), [waiting[2]]);
}

#[test]
fn use_halves_in_a_half_life_and_survives_a_restart() {
    let mut rig = Rig::new(1, FAIR);
    let me = owner("u", "p");
    let ended = rig.start(ask(4, 60));
    rig.wait(60);
    rig.end(ended, true);
    let usage = |rig: &Rig| rig.sched.standing(&me.project, None, rig.now).usage;
    let fresh = usage(&rig);
    assert!((fresh / (4.0 * 3600.0) - 0.9857).abs() < 1e-3, "{fresh}");
    rig.wait(24 * 60);
    assert!((usage(&rig) / fresh - 0.5).abs() < 1e-9);

    rig.start(ask(2, 600));
    rig.wait(100);
    let mut again = Rig {
        now: rig.now,
        ..Rig::new(1, FAIR)
    };
    assert_eq!(
        again.sched.restore(
            rig.sched.jobs().cloned(),
            [(me.clone(), rig.sched.usage(&me))],
            rig.now
        ),
        []
    );
    rig.wait(100);
    again.wait(100);
    assert!((usage(&again) / usage(&rig) - 1.0).abs() < 1e-9);
}

#[test]
fn limits_hold_a_user_and_a_project_but_nobody_else() {
    let mut rig = Rig::new(
        4,
        "[limits.project]\ncores = 12\n[limits.user]\nrunning_jobs = 2\nsubmitted_jobs = 5",
    );
    let jobs = [
        ("u", "p"),
        ("u", "p"),
        ("u", "p"),
        ("v", "p"),
        ("w", "p"),
        ("w", "q"),
    ]
    .map(|(user, project)| rig.submit_with(ask(4, 60), |job| job.owner = owner(user, project)));
    assert_eq!(rig.pass(), [jobs[0], jobs[1], jobs[3], jobs[5]]);
    assert_eq!(
        rig.reason(jobs[4]),
        Some(Reason::Limit(Ceiling {
            scope: Scope::Project,
            kind: LimitKind::Cores,
            limit: 12,
            used: 12,
            wanted: 4
        }))
    );
    rig.end(jobs[3], true);
    assert!(matches!(
        rig.reason(jobs[2]),
        Some(Reason::Limit(Ceiling {
            scope: Scope::User,
            kind: LimitKind::RunningJobs,
            ..
        }))
    ));
    assert_eq!(
        [2, 3].map(|count| rig
            .sched
            .submission_ceiling(&owner("u", "q"), count)
            .is_some()),
        [false, true]
    );
}

#[test]
fn overlapping_partitions_share_nodes_and_whole_nodes_share_with_nobody() {
    let mut rig = Rig::new(
        2,
        "[partitions.whole]\nnodes = 'n[1-2]'\nmax_time = '1d'\nrate = '9 SU/node-min'\nwhole_nodes = true",
    );
    rig.start(ask(1, 60));
    let whole = rig.start(on("whole", ask(1, 60)));
    assert_eq!(rig.nodes_of(whole), [("n2", 1)]);
    assert_eq!(
        rig.sched.allocated(site::NodeId(1)),
        Resources {
            cores: 8,
            gpus: 2,
            memory: 8 << 30
        }
    );
    let either = rig.start(Ask {
        partitions: vec!["whole".into(), "main".into()],
        ..ask(1, 10)
    });
    assert_eq!(
        rig.job(either).run.as_ref().unwrap().partition.as_str(),
        "main"
    );
}

#[test]
fn tasks_stay_together_if_they_can_and_spread_evenly_if_told() {
    let mut rig = Rig::new(3, "");
    rig.start(ask(5, 60));
    let tasks = |tasks, nodes| Ask {
        tasks: Some(tasks),
        nodes,
        ..ask(1, 60)
    };
    let [together, even, scattered] =
        [tasks(4, None), tasks(5, Some(2)), tasks(10, None)].map(|ask| rig.start(ask));
    assert_eq!(rig.nodes_of(together), [("n2", 4)]);
    assert_eq!(rig.nodes_of(even), [("n1", 3), ("n2", 2)]);
    assert_eq!(rig.nodes_of(scattered), [("n2", 2), ("n3", 8)]);
}

#[test]
fn a_reservation_keeps_others_out_and_cuts_its_own_jobs_short() {
    let mut rig = Rig::new(1, "");
    let course = Reservation {
        name: "course".parse().unwrap(),
        start: rig.after(30),
        end: rig.after(90),
        nodes: ["n1".parse().unwrap()].into(),
        users: vec!["u".parse().unwrap()],
        projects: Vec::new(),
        maintenance: false,
    };
    rig.sched.reserve(course.clone(), false, rig.now).unwrap();
    let clash = Reservation {
        name: "other".parse().unwrap(),
        ..course.clone()
    };
    assert!(matches!(
        rig.sched.reserve(clash, false, rig.now),
        Err(ReservationError::Overlaps { .. })
    ));
    let inside = Ask {
        reservation: Some(course.name.clone()),
        ..ask(1, 600)
    };
    assert_eq!(
        rig.sched.admit(&inside, &owner("v", "p")).unwrap_err(),
        Misfit::Reservation(course.name)
    );

    let [own, long, short] = [inside, ask(1, 31), ask(1, 30)].map(|ask| rig.submit(ask));
    assert_eq!(rig.pass(), [short]);
    assert_eq!(
        [rig.reason(own), rig.reason(long)],
        [
            Some(Reason::ReservationNotStarted(course.start)),
            Some(Reason::NodesReserved)
        ]
    );
    assert_eq!(rig.sched.forecast(rig.now, &Free)[&long].start, course.end);
    rig.wait(30);
    assert_eq!(rig.pass(), [own]);
    assert_eq!(rig.job(own).run.as_ref().unwrap().until(), course.end);
}

#[test]
fn a_drained_node_takes_no_job_until_it_is_resumed() {
    let mut rig = Rig::new(2, "");
    let outage = Outage {
        down: false,
        reason: "fan".into(),
        author: "root".parse().unwrap(),
        since: rig.now,
    };
    rig.sched.set_outage(site::NodeId(0), Some(outage));
    let both = rig.submit(over(2, ask(1, 10)));
    let one = rig.start(ask(1, 600));
    assert_eq!(
        (rig.nodes_of(one), rig.reason(both)),
        (vec![("n2", 1)], Some(Reason::NodesUnavailable))
    );
    rig.sched.set_outage(site::NodeId(0), None);
    assert_eq!(rig.pass(), [both]);
}
