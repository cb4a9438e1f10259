use hpcsite_sched::*;
use site::Seconds;

use crate::rig::*;

fn rig(nodes: u32) -> Rig {
    Rig::new(
        nodes,
        &format!(
            "[partitions.low]\nnodes = 'n[1-{nodes}]'\nmax_time = '1d'\nrate = '0.5 SU/core-min'\npreempted_by = ['main']\ngrace_time = '2min'"
        ),
    )
}

fn fill(rig: &mut Rig, cores: &[u32]) -> Vec<JobId> {
    let start = |&cores| {
        rig.wait(1);
        rig.start(on("low", ask(cores, 1000)))
    };
    cores.iter().map(start).collect()
}

fn victims(rig: &mut Rig) -> Vec<JobId> {
    let mut victims: Vec<_> = rig
        .effects()
        .into_iter()
        .filter_map(|effect| {
            if let Effect::Preempt { victim, .. } = effect {
                Some(victim)
            } else {
                None
            }
        })
        .collect();
    victims.sort();
    victims
}

#[test]
fn takes_the_fewest_victims_and_of_those_the_youngest() {
    for (running, wanted, expected) in [
        (&[4, 2, 2][..], 4, &[0][..]),
        (&[4, 2, 2], 2, &[2]),
        (&[2, 2, 2, 2], 3, &[2, 3]),
        (&[3, 3, 1, 1], 4, &[1, 3]),
        (&[2, 2, 2], 4, &[2]),
    ] {
        let mut rig = rig(1);
        let ids = fill(&mut rig, running);
        rig.submit(ask(wanted, 10));
        assert_eq!(
            victims(&mut rig),
            expected.iter().map(|&index| ids[index]).collect::<Vec<_>>(),
            "{running:?} for {wanted}"
        );
    }
}

#[test]
fn one_wide_victim_is_fewer_than_two_young_ones() {
    let mut rig = rig(4);
    let wide = rig.start(on("low", over(2, ask(8, 1000))));
    fill(&mut rig, &[8, 8]);
    rig.submit(over(2, ask(8, 10)));
    assert_eq!(victims(&mut rig), [wide]);
}

#[test]
fn among_hundreds_it_clears_the_nodes_with_the_fewest_and_youngest() {
    let mut rig = rig(40);
    let crowded = fill(&mut rig, &[1; 240]);
    let roomy = fill(&mut rig, &[4; 20]);
    rig.submit(over(6, ask(8, 10)));
    assert_eq!(victims(&mut rig), roomy[8..]);
    assert!(
        crowded
            .iter()
            .all(|&id| rig.job(id).run.as_ref().unwrap().leaving.is_none())
    );
}

#[test]
fn the_victim_has_its_grace_and_cannot_take_its_place_back() {
    let mut rig = rig(1);
    let [old, young] = fill(&mut rig, &[4, 4])[..] else {
        unreachable!()
    };
    let urgent = rig.submit(ask(4, 10));
    assert!(rig.effects().contains(&Effect::Preempt {
        victim: young,
        by: urgent,
        grace: Seconds(120)
    }));
    rig.wait(1);
    assert_eq!(victims(&mut rig), [], "nobody else is displaced meanwhile");
    assert_eq!(
        rig.sched.forecast(rig.now, &Free)[&urgent].start,
        rig.after(1)
    );

    rig.sched.requeue(young, rig.now);
    assert_eq!(rig.pass(), [urgent]);
    assert_eq!((rig.job(young).restarts, rig.reason(old)), (1, None));
    rig.end(urgent, true);
    assert_eq!(rig.pass(), [young]);
}

#[test]
fn nobody_is_displaced_in_vain() {
    let mut rig = rig(1);
    rig.start(ask(2, 60));
    fill(&mut rig, &[6]);
    rig.submit(ask(8, 10));
    rig.submit_with(ask(2, 10), |job| job.owner = owner("u", "broke"));
    rig.submit(on("low", ask(2, 10)));
    assert_eq!(victims(&mut rig), []);
}
