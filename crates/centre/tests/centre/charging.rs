use engine::{Ending, StopCause, StoppedBy};
use protocol::*;
use sched::{Change, Reason};
use site::{Seconds, Site, Su};

use crate::rig::*;

const DONE: Ending = Ending::Exited(0);
const KILLED: Ending = Ending::Signalled(15);

fn new_limit(seconds: u64) -> Action {
    Action::Update(
        JobUpdate {
            time_limit: Some(TimeChange::To(Seconds(seconds))),
            ..JobUpdate::default()
        }
        .into(),
    )
}

#[test]
fn twenty_cores_for_fifteen_minutes_cost_300_su_once() {
    let mut rig = Rig::tara(2000);
    let id = rig.submit("ann", job("compute", 20, 60));
    assert_eq!(rig.balance("p").held_su, Su::whole(1200));
    rig.wait(900);
    let event = rig.end(id, DONE, None);
    let mut rig = rig.restart();
    rig.centre.hear(&event, rig.now).unwrap();
    rig.turn();
    let balance = rig.balance("p");
    assert_eq!(
        [rig.receipt(id).su, balance.available_su, balance.held_su],
        [300, 1700, 0].map(Su::whole)
    );
    rig.audit();
}

#[test]
fn a_wallet_refuses_what_it_could_never_hold_and_queues_the_rest() {
    let mut rig = Rig::tara(1000);
    let refusal = rig.call("ann", job("compute", 20, 60)).unwrap_err();
    assert!(
        refusal.cause.contains("200 SU short") && refusal.remedy.contains("--time=00:50:00"),
        "{refusal:?}"
    );

    let [first, second] = [(); 2].map(|()| rig.submit("ann", job("compute", 20, 30)));
    let why = rig.call("ann", Why { job: second.into() }).unwrap();
    assert_eq!(
        (why.reason, why.sooner),
        (Some(Reason::Wallet), vec![Change::Time(Seconds(1200))])
    );
    assert_eq!(why.in_the_way[0].job, first.to_string());
    rig.wait(60);
    rig.end(first, DONE, None);
    assert_eq!(rig.view(second).state, State::Running);
}

#[test]
fn why_suggests_the_cheapest_other_partitions_with_their_prices() {
    let mut rig = Rig::tara(1_000_000);
    rig.submit("ann", job("devel", 80, 60));
    let waiting = rig.submit("ann", job("devel", 4, 60));
    let expected = [
        "It would start now with --partition=memory-preempt, where it may be preempted, for at most 120 SU.",
        "It would start now with --partition=compute, for at most 240 SU.",
    ];
    assert_eq!(
        rig.call(
            "ann",
            Why {
                job: waiting.into()
            }
        )
        .unwrap()
        .advice,
        expected
    );
}

#[test]
fn time_past_the_limit_and_node_failures_are_free() {
    let mut rig = Rig::tara(1000);
    let [late, lost] = [(); 2].map(|()| rig.submit("ann", job("compute", 1, 10)));
    rig.wait(630);
    rig.end(late, KILLED, Some(StoppedBy::TimeLimit));
    rig.end(lost, Ending::Lost, None);
    let ends = [late, lost]
        .map(|id| rig.receipt(id))
        .map(|receipt| (receipt.state, receipt.su));
    assert_eq!(
        ends,
        [(State::Timeout, Su::whole(10)), (State::NodeFail, Su::ZERO)]
    );
}

#[test]
fn shortening_a_running_job_does_not_shorten_its_bill() {
    let mut rig = Rig::tara(1000);
    let id = rig.submit("ann", job("compute", 1, 100));
    rig.wait(3000);
    assert_eq!(
        rig.control("ann", id, new_limit(7200)).unwrap_err().kind,
        RefusalKind::Denied
    );
    assert_eq!(
        rig.control("root", id, new_limit(60_060)).unwrap_err().kind,
        RefusalKind::Wallet
    );
    rig.control("root", id, new_limit(7200)).unwrap();
    assert_eq!(rig.balance("p").held_su, Su::whole(120));
    rig.control("ann", id, new_limit(60)).unwrap();
    rig.audit();
    rig.end(id, KILLED, Some(StoppedBy::TimeLimit));
    assert_eq!(rig.receipt(id).su, Su::whole(50));
}

#[test]
fn preemption_is_charged_and_never_exhausts_the_requeue_limit() {
    let mut rig = Rig::tara(1_000_000);
    let victim = rig.submit("ann", job("memory-preempt", 1, 600));
    let mut everywhere = job("memory", 1, 10);
    (
        everywhere.details.ask.exclusive,
        everywhere.details.ask.only,
    ) = (true, ["tara-m-001".parse().unwrap()].into());
    for _ in 0..8 {
        rig.wait(60);
        let mut urgent = everywhere.clone();
        urgent.details.ask.only = [rig.view(victim).run.unwrap().shares[0].node.clone()].into();
        let urgent = rig.submit("ann", urgent);
        assert_eq!(rig.view(victim).state, State::Completing);
        rig.end(victim, DONE, Some(StoppedBy::Request(StopCause::Preempted)));
        rig.end(urgent, DONE, None);
    }
    let receipt = rig.receipt(victim);
    assert_eq!(
        (receipt.state, receipt.runs.len(), receipt.su),
        (State::Running, 9, Su::whole(4))
    );
}

#[test]
fn node_failures_do_exhaust_it() {
    let mut rig = Rig::tara(1000);
    let mut submission = job("compute", 1, 10);
    submission.details.requeue = Some(true);
    let id = rig.submit("ann", submission);
    while rig.view(id).state == State::Running {
        rig.end(id, Ending::Lost, None);
    }
    assert_eq!(
        (rig.view(id).state, rig.receipt(id).runs.len()),
        (State::NodeFail, 6)
    );
}

#[test]
fn a_new_site_file_changes_no_running_rate_and_strands_no_job() {
    let mut rig = Rig::tara(1000);
    let id = rig.submit("ann", job("devel", 1, 10));
    let tara = site::example("tara").unwrap();
    let without = tara.replace("[partitions.devel]", "[partitions.test]");
    let refusal = Refusal::from(
        rig.centre
            .reload(Site::parse(&without).unwrap(), &without, rig.now)
            .unwrap_err(),
    );
    assert!(
        refusal.cause.contains("job 1: it runs in partition devel"),
        "{refusal}"
    );
    let (mut rig, refusal) = rig.restart_under(&without);
    assert!(refusal.is_some() && rig.centre.site().partition_named("devel").is_some());

    let dearer = tara.replace("\"1 SU/core-min\"", "\"9 SU/core-min\"");
    assert!(
        rig.centre
            .reload(Site::parse(&dearer).unwrap(), &dearer, rig.now)
            .unwrap()
    );
    let later = rig.submit("ann", job("devel", 1, 10));
    rig.wait(60);
    let charges = [id, later].map(|id| {
        rig.end(id, DONE, None);
        rig.receipt(id).su
    });
    assert_eq!(charges, [1, 9].map(Su::whole));
}

#[test]
fn a_member_who_leaves_stays_on_the_statement() {
    let mut rig = Rig::tara(1000);
    let ran = rig.submit("ann", job("compute", 5, 10));
    let held = rig.submit(
        "ann",
        Submission {
            hold: true,
            ..job("compute", 1, 10)
        },
    );
    rig.wait(120);
    rig.end(ran, DONE, None);
    rig.call(
        "root",
        EditProject {
            name: "p".to_owned(),
            edit: ProjectEdit::Remove {
                users: vec![person("ann").name],
            },
        },
    )
    .unwrap();
    let refund = |amount| MoveMoney {
        movement: Movement::Refund {
            job: ran.into(),
            amount,
        },
        reason: "bad node".to_owned(),
    };
    rig.call("root", refund(Some(Su::whole(4)))).unwrap();
    assert_eq!(
        rig.call("root", refund(Some(Su::whole(7))))
            .unwrap_err()
            .kind,
        RefusalKind::Wallet
    );

    assert_eq!(rig.view(held).state, State::Cancelled);
    assert_eq!(
        rig.call("ann", job("compute", 1, 1)).unwrap_err().kind,
        RefusalKind::Project
    );
    let statement = rig
        .call(
            "root",
            GetStatement {
                project: "p".to_owned(),
                since: None,
                until: None,
                ..GetStatement::default()
            },
        )
        .unwrap();
    assert_eq!(
        statement
            .lines
            .iter()
            .map(|line| (line.su.0 / 1_000_000, line.balance_su.0 / 1_000_000))
            .collect::<Vec<_>>(),
        [(1000, 1000), (-10, 990), (4, 994)]
    );
    assert_eq!(
        (statement.users[0].user.as_str(), statement.users[0].su),
        ("ann", Su::whole(6))
    );
    assert_eq!(
        rig.call("root", GetUsage::default()).unwrap(),
        statement.users
    );
    rig.audit();
}
