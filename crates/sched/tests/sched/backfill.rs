use std::collections::BTreeMap;

use hpcsite_sched::*;
use site::{Bytes, Seconds};

use crate::rig::*;

#[test]
fn a_short_job_fills_the_gap_and_a_long_one_is_told_how_to() {
    let mut rig = Rig::new(1, "");
    let running = rig.start(ask(6, 60));
    let wide = rig.submit(ask(8, 60));
    let long = rig.submit(ask(2, 61));
    let short = rig.submit(ask(2, 60));
    rig.sched
        .edit(short, rig.now, |job| job.hold = Some(Hold::User));
    assert_eq!(rig.pass(), []);
    assert_eq!(
        [rig.reason(wide), rig.reason(long)],
        [Some(Reason::Resources), Some(Reason::Priority)]
    );

    let outlook = rig.sched.outlook(rig.job(long), rig.now, &Free).unwrap();
    assert_eq!(
        (outlook.ahead, outlook.in_the_way),
        (vec![wide], vec![running])
    );
    assert_eq!(outlook.planned.unwrap().start, rig.after(120));
    assert_eq!(outlook.sooner, [Change::Time(Seconds(3600))]);

    rig.sched.edit(short, rig.now, |job| job.hold = None);
    assert_eq!(rig.pass(), [short]);
}

#[test]
fn the_second_job_in_line_is_protected_as_well_as_the_first() {
    let mut rig = Rig::new(2, "");
    rig.start(ask(8, 10));
    rig.start(ask(4, 100));
    rig.submit(ask(8, 90));
    let second = rig.submit(over(2, ask(8, 10)));
    rig.submit(ask(4, 101));
    assert_eq!(rig.pass(), []);
    assert_eq!(
        rig.sched.forecast(rig.now, &Free)[&second].start,
        rig.after(100)
    );
}

#[test]
fn memory_gpus_and_licences_are_planned_as_cores_are() {
    let memory = |gib: u64| Ask {
        memory: MemoryAsk::PerNode(Bytes(gib << 30)),
        ..ask(1, 0)
    };
    let gpus = |count: u64| Ask {
        gpus: Some(GpuAsk::PerNode(count as u32 / 4)),
        ..ask(1, 0)
    };
    let seats = |count: u64| Ask {
        licences: vec![("ansys".into(), count as u32)],
        ..ask(1, 0)
    };
    for amount in [&memory as &dyn Fn(u64) -> Ask, &gpus, &seats] {
        let lasting = |count, minutes: u64| Ask {
            time_limit: Some(Seconds(minutes * 60)),
            ..amount(count)
        };
        let mut rig = Rig::new(1, "[licences]\nansys = 8");
        rig.start(lasting(4, 60));
        rig.submit(lasting(8, 60));
        rig.submit(lasting(4, 61));
        let short = rig.submit(lasting(4, 60));
        assert_eq!(rig.pass(), [short]);
    }
}

#[test]
fn a_job_that_waits_for_money_keeps_no_nodes_idle() {
    let mut rig = Rig::new(1, "");
    rig.start(ask(4, 60));
    let broke = rig.submit_with(ask(8, 60), |job| job.owner = owner("u", "broke"));
    let long = rig.submit(ask(4, 600));
    assert_eq!(rig.pass(), [long]);
    assert_eq!(rig.reason(broke), Some(Reason::Wallet));
}

fn random_ask(random: &mut fastrand::Rng) -> Ask {
    let mut ask = ask(random.u32(1..=4), random.u64(1..120));
    match random.u8(0..4) {
        0 => ask.nodes = Some(random.u32(1..=5)),
        1 => ask.tasks = Some(random.u32(1..=8)),
        2 => ask.gpus = Some(GpuAsk::PerNode(random.u32(1..=2))),
        _ => ask.memory = MemoryAsk::PerNode(Bytes(random.u64(1..=8) << 30)),
    }
    ask.exclusive = random.u8(..) < 20;
    ask.licences
        .extend((random.u8(..) < 40).then(|| ("ansys".to_owned(), random.u32(1..=3))));
    ask
}

/// With priority by age alone and every job running to its limit, a job's place in line never
/// changes. So whatever is submitted and backfilled later, it starts exactly when first promised.
#[test]
fn no_backfill_ever_moves_a_planned_start() {
    let mut backfilled = 0;
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::new(5, "[licences]\nansys = 3\n[scheduling]\nplan_depth = 1000");
        let (mut promised, mut to_come) = (BTreeMap::new(), 60);
        while to_come > 0 || rig.sched.jobs().len() > 0 {
            let over: Vec<_> = rig
                .sched
                .jobs()
                .filter(|job| job.run.as_ref().is_some_and(|run| run.until() <= rig.now))
                .map(|job| job.id)
                .collect();
            over.into_iter().for_each(|id| rig.end(id, true));
            let new =
                (to_come > 0 && random.u8(..) < 100).then(|| rig.submit(random_ask(&mut random)));
            if let Some(id) = new {
                to_come -= 1;
                promised.insert(id, rig.sched.forecast(rig.now, &Free)[&id].start);
            }
            for id in rig.pass() {
                assert_eq!(promised.remove(&id), Some(rig.now), "seed {seed}, job {id}");
                backfilled += usize::from(promised.keys().any(|&older| older < id));
            }
            assert!(
                promised.values().all(|&start| start > rig.now),
                "seed {seed}"
            );
            rig.wait(1);
        }
    }
    assert!(
        backfilled > 500,
        "the workload must exercise backfill, and had {backfilled}"
    );
}

/// More unlike gaps than a pass keeps apart, each of which only one job at the very end can use.
#[test]
fn backfill_finds_every_gap_behind_a_long_queue() {
    let mut rig = Rig::new(40, "[scheduling]\nplan_depth = 40");
    let on_node = |node: u64, mib: u64, minutes| Ask {
        memory: MemoryAsk::PerNode(Bytes(mib << 20)),
        only: [format!("n{node}").parse().unwrap()].into(),
        ..ask(1, minutes)
    };
    for node in 1..=40 {
        rig.start(on_node(node, 100 * node, 10 * node));
    }
    for node in 1..=40 {
        rig.submit(on_node(node, 8192, 60));
    }
    for minutes in 401..1400 {
        rig.submit(ask(1, minutes));
    }
    let fills = |node| rig.submit(on_node(node, 8192 - 100 * node, 10 * node));
    let fillers: Vec<_> = (1..=40).map(fills).collect();
    assert_eq!(rig.pass(), fillers);
}

#[test]
fn backfill_reaches_the_end_of_a_long_queue_of_different_jobs() {
    let mut rig = Rig::new(1, "");
    rig.start(ask(6, 60));
    rig.submit(ask(8, 60));
    for minutes in 61..10_000 {
        rig.submit(ask(2, minutes));
    }
    let short = rig.submit(ask(2, 60));
    assert_eq!(rig.pass(), [short]);
}

/// A pass leaves out the plans and searches that it thinks cannot matter. A forecast leaves out
/// none, so the jobs that it has starting now are what the pass must start.
#[test]
fn a_pass_starts_what_planning_everything_would() {
    let partition = |name: &str, nodes: &str| {
        format!("[partitions.{name}]\nnodes = '{nodes}'\nmax_time = '1d'\nrate = '1 SU/core-min'\n")
    };
    let more = [
        partition("low", "n[1-4]"),
        partition("middle", "n[4-7]"),
        partition("high", "n[8-10]"),
        "[priority]\nhalf_life = '1h'\n[licences]\nansys = 3\n[scheduling]\nplan_depth = 1000"
            .into(),
    ];
    let choices: [&[&str]; 6] = [
        &["low"],
        &["middle"],
        &["high"],
        &["high"],
        &["high", "low"],
        &["main"],
    ];
    let mut waited = 0;
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = match seed % 5 {
            0 => Rig::new(10, &(placed("isolated") + &more.concat())).wired(2, 2),
            _ => Rig::new(10, &more.concat()),
        };
        let booking = Reservation {
            name: "works".parse().unwrap(),
            start: rig.after(100),
            end: rig.after(130),
            nodes: ["n2".parse().unwrap(), "n9".parse().unwrap()].into(),
            users: Vec::new(),
            projects: Vec::new(),
            maintenance: true,
        };
        rig.sched.reserve(booking, true, rig.now).unwrap();
        for _ in 0..200 {
            // Jobs end early, on time, or past their limits.
            let ends = |job: &&std::sync::Arc<Job>| {
                let odds = |run: &Run| if run.until() <= rig.now { 128 } else { 4 };
                job.run
                    .as_ref()
                    .is_some_and(|run| random.u8(..) < odds(run))
            };
            let over = Vec::from_iter(rig.sched.jobs().filter(ends).map(|job| job.id));
            over.into_iter().for_each(|id| rig.end(id, true));
            let mut ask = random_ask(&mut random);
            let kinds = choices.len() - usize::from(seed % 2 == 0) * 2;
            ask.partitions = choices[random.usize(..kinds)]
                .iter()
                .map(|&name| name.into())
                .collect();
            ask.licences.retain(|_| seed % 3 == 0);
            let who = owner("u", ["p", "q", "r"][random.usize(..3)]);
            if random.bool() && rig.sched.admit(&ask, &who).is_ok() {
                rig.submit_with(ask, |job| job.owner = who);
            }
            let mut forecast = rig.sched.forecast(rig.now, &Free);
            for id in rig.pass() {
                assert_eq!(forecast.remove(&id).unwrap().start, rig.now, "seed {seed}");
            }
            assert!(
                forecast.values().all(|plan| plan.start > rig.now),
                "seed {seed}"
            );
            waited += forecast.len();
            rig.wait(1);
        }
    }
    assert!(waited > 30_000, "the queue must be long, and had {waited}");
}
