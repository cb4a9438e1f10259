use hpcsite_sched::Condition::*;
use hpcsite_sched::*;
use site::Seconds;

use crate::rig::*;

fn depend(rig: &mut Rig, conditions: &[Condition], any: bool) -> JobId {
    rig.submit_with(ask(1, 10), |job| {
        job.dependencies = Dependencies::new(conditions.iter().copied(), any)
    })
}

#[test]
fn each_condition_follows_how_a_whole_array_ends() {
    type Kind = fn(JobRef) -> Condition;
    let table: [(Kind, [bool; 2], bool); 7] = [
        (AfterOk, [true, true], true),
        (AfterOk, [false, true], false),
        (AfterNotOk, [true, true], false),
        (AfterNotOk, [false, true], true),
        (AfterNotOk, [true, false], true),
        (AfterAny, [false, false], true),
        (AfterCorr, [true, false], false),
    ];
    for (kind, outcomes, starts) in table {
        let mut rig = Rig::new(1, "");
        let array = rig.array(ask(1, 10), "1-2", None);
        let waiter = depend(&mut rig, &[kind(array.into())], false);
        for (task, succeeded) in rig.pass().into_iter().zip(outcomes) {
            assert_eq!(rig.pass(), []);
            rig.end(task, succeeded);
        }
        rig.pass();
        let expected = (!starts).then_some(Reason::DependencyNeverSatisfied);
        assert_eq!(
            rig.reason(waiter),
            expected,
            "{} after {outcomes:?}",
            kind(array.into())
        );
    }
}

#[test]
fn any_needs_one_term_and_all_needs_each() {
    let mut rig = Rig::new(1, "");
    let terms = [rig.start(ask(1, 10)), rig.start(ask(1, 10))];
    let conditions = terms.map(|id| AfterOk(id.into()));
    let [all, any] = [false, true].map(|any| depend(&mut rig, &conditions, any));
    rig.sched.edit(all, rig.now, |job| {
        job.dependencies.cancel_if_impossible = true
    });
    rig.end(terms[0], false);
    assert!(rig.effects().contains(&Effect::Abandon(all)));
    assert_eq!(rig.reason(any), Some(Reason::Dependency));
    rig.end(terms[1], true);
    assert_eq!(rig.pass(), [any]);
}

#[test]
fn after_counts_from_the_start() {
    let mut rig = Rig::new(1, "");
    let first = rig.submit(ask(1, 60));
    let waiter = depend(&mut rig, &[After(first.into(), Seconds(300))], false);
    assert_eq!(rig.pass(), [first]);
    assert_eq!(rig.sched.next_wake(rig.now), Some(rig.now));
    assert_eq!(rig.pass(), []);
    assert_eq!(rig.sched.next_wake(rig.now), Some(rig.after(5)));
    rig.wait(5);
    assert_eq!(rig.pass(), [waiter]);
}

#[test]
fn aftercorr_pairs_tasks_whether_they_end_before_or_after_submission() {
    let mut rig = Rig::new(1, "");
    let first = rig.array(ask(1, 10), "1-3", None);
    let tasks = rig.pass();
    rig.end(tasks[0], true);
    let mut job = Job {
        run: None,
        dependencies: Dependencies::new([AfterCorr(first.into())], false),
        ..rig.job(first).clone()
    };
    job.array.as_mut().unwrap().tasks = "1-3".parse().unwrap();
    let past = Ended {
        root: first,
        tasks: Some(TaskSet::one(1)),
        succeeded: true,
    };
    let second = rig.sched.submit(job, &[past], rig.now);
    let started = rig.pass();
    assert_eq!(rig.names(&started), [format!("{second}_1")]);

    rig.end(tasks[2], true);
    let started = rig.pass();
    assert_eq!(rig.names(&started), [format!("{second}_3")]);
    rig.end(tasks[1], false);
    assert_eq!(rig.reason(second), Some(Reason::DependencyNeverSatisfied));
}

#[test]
fn singletons_run_one_at_a_time_in_order() {
    let mut rig = Rig::new(1, "");
    let first = rig.start(ask(1, 10));
    let [second, third] = [(); 2].map(|()| depend(&mut rig, &[Singleton], false));
    let stranger = rig.submit_with(ask(1, 10), |job| {
        (job.owner, job.dependencies) = (owner("v", "p"), Dependencies::new([Singleton], false))
    });
    assert_eq!(rig.pass(), [stranger]);
    rig.end(second, false);
    assert_eq!(rig.pass(), []);
    rig.end(first, true);
    assert_eq!(rig.pass(), [third]);
}
