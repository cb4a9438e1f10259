use hpcsite_sched::*;

use crate::rig::*;

#[test]
fn four_million_tasks_stay_one_record_until_they_start() {
    let mut rig = Rig::new(1, "");
    let array = rig.array(ask(4, 10), "1-4000000", None);
    let started = rig.pass();
    assert_eq!(rig.names(&started), ["1_1", "1_2"]);
    assert_eq!(rig.sched.jobs().len(), 3);
    assert_eq!(
        rig.job(array).array.as_ref().unwrap().tasks.to_string(),
        "3-4000000"
    );
}

#[test]
fn the_throttle_holds_and_the_last_task_keeps_the_arrays_id() {
    let mut rig = Rig::new(1, "");
    let array = rig.array(ask(1, 10), "0-4:2", Some(2));
    let other = rig.submit(ask(1, 10));
    let started = rig.pass();
    assert_eq!(rig.names(&started), ["1_0", "1_2", "2"]);
    assert_eq!(
        (rig.reason(array), rig.reason(other)),
        (Some(Reason::ArrayThrottle(2)), None)
    );
    rig.end(started[0], true);
    assert_eq!(rig.pass(), [array]);
    assert_eq!(rig.names(&[array]), ["1_4"]);
}

#[test]
fn a_task_split_off_is_held_alone() {
    let mut rig = Rig::new(1, "");
    let array = rig.array(ask(1, 10), "1-3", None);
    let second = rig.sched.split(array, &TaskSet::one(2), rig.now).unwrap();
    rig.sched
        .edit(second, rig.now, |job| job.hold = Some(Hold::User));
    let started = rig.pass();
    assert_eq!(rig.names(&started), ["1_1", "1_3"]);
    assert_eq!(rig.sched.split(array, &TaskSet::one(9), rig.now), None);
}
