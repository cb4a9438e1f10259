//! Where jobs go on a fabric.

use hpcsite_sched::*;
use site::Wiring;

use crate::rig::*;

fn whole(nodes: u32, minutes: u64) -> Ask {
    over(nodes, ask(8, minutes))
}

fn numbers(rig: &Rig, id: JobId) -> Vec<u32> {
    let nodes = rig.nodes_of(id).into_iter();
    nodes.map(|(name, _)| name[1..].parse().unwrap()).collect()
}

fn start(rig: &mut Rig, nodes: u32) -> Vec<u32> {
    let id = rig.start(whole(nodes, 60));
    numbers(rig, id)
}

#[test]
fn an_isolated_job_waits_for_uplinks_and_a_small_one_takes_what_is_left() {
    let mut rig = Rig::new(12, &placed("isolated")).wired(4, 3);
    let first = rig.start(whole(5, 60));
    assert_eq!(numbers(&rig, first), [1, 2, 3, 4, 5]);
    // Seven nodes are idle, but three of them are behind uplinks that are taken.
    let second = rig.submit(whole(6, 60));
    assert_eq!(rig.pass(), []);
    assert_eq!(
        rig.sched.forecast(rig.now, &Free)[&second].start,
        rig.after(60)
    );
    assert_eq!(start(&mut rig, 3), [6, 7, 8]);
    rig.end(first, true);
    assert_eq!(rig.pass(), [second]);
}

#[test]
fn two_isolated_jobs_of_several_nodes_share_no_node() {
    let mut rig = Rig::new(3, &placed("isolated")).wired(4, 1);
    rig.start(over(2, ask(1, 60)));
    rig.submit(over(2, ask(1, 60)));
    assert_eq!(rig.pass(), []);
    let small = rig.start(ask(1, 60));
    assert_eq!(numbers(&rig, small), [1]);
}

#[test]
fn preemption_frees_the_uplinks_too() {
    let cheap = "[partitions.cheap]\nnodes = 'n[1-12]'\nmax_time = '1d'\nrate = '1 SU/core-min'\npreempted_by = ['main']\n";
    let mut rig = Rig::new(12, &(placed("isolated") + cheap)).wired(4, 3);
    let victim = rig.start(on("cheap", whole(5, 60)));
    rig.start(on("cheap", whole(1, 60)));
    let by = rig.submit(whole(6, 60));
    let displaced = rig.effects().into_iter().filter_map(|effect| match effect {
        Effect::Preempt { victim, .. } => Some(victim),
        _ => None,
    });
    assert_eq!(Vec::from_iter(displaced), [victim]);
    rig.sched.requeue(victim, rig.now);
    assert_eq!(rig.pass(), [by]);
}

#[test]
fn runs_from_before_isolation_may_share_a_link() {
    let mut before = Rig::new(12, "");
    let old = [5, 5].map(|nodes| before.start(whole(nodes, 60)));
    let mut rig = Rig::new(12, &placed("isolated"));
    rig.sched = Scheduler::new(rig.sched.site().clone(), before.sched.next_id());
    let mut rig = rig.wired(4, 3);
    assert_eq!(
        rig.sched.restore(before.sched.jobs().cloned(), [], rig.now),
        []
    );
    old.into_iter().for_each(|id| rig.end(id, true));
    start(&mut rig, 5);
    rig.submit(whole(5, 60));
    assert_eq!(rig.pass(), []);
}

#[test]
fn compact_takes_few_groups_and_spread_takes_many() {
    let mut rig = Rig::new(24, &placed("compact")).wired(2, 4);
    assert_eq!(start(&mut rig, 5), [1, 2, 3, 4, 5]);
    assert_eq!(start(&mut rig, 4), [9, 10, 11, 12]);
    assert_eq!(start(&mut rig, 3), [6, 7, 8]);
    let mut rig = Rig::new(24, &placed("spread")).wired(2, 4);
    assert_eq!(start(&mut rig, 5), [1, 3, 9, 11, 17]);
}

#[test]
fn on_a_torus_compact_is_near_and_spread_is_far() {
    let wiring = Wiring {
        switches: (0..64).collect(),
        groups: vec![0; 64],
        coordinates: (0..64).map(|switch| vec![switch % 8, switch / 8]).collect(),
        rings: vec![8, 8],
    };
    let hops = |placement, nodes| {
        let mut rig = Rig::new(64, &placed(placement));
        rig.sched = rig.sched.on(Some(wiring.clone()));
        let nodes = start(&mut rig, nodes);
        let pairs = nodes.iter().flat_map(|a| nodes.iter().map(move |b| (a, b)));
        Vec::from_iter(
            pairs
                .filter(|(a, b)| a < b)
                .map(|(a, b)| wiring.hops(a - 1, b - 1)),
        )
    };
    assert_eq!(hops("compact", 5).into_iter().max(), Some(2));
    assert_eq!(hops("spread", 8).into_iter().min(), Some(4));
}
