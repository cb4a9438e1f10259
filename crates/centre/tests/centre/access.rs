use protocol::*;
use site::Su;

use crate::rig::*;

/// `ann` and `bob` are in `p`, which `lee` leads; `eve` is in `q`; `sam` is support, `ada` an admin.
fn rig() -> Rig {
    let mut rig = Rig::new(
        &site::example("tara")
            .unwrap()
            .replace("[site]\n", "[site]\nadmins = ['ada']\nsupport = ['sam']\n"),
    );
    rig.project("p", &["ann", "bob"], 10_000);
    rig.project("q", &["eve"], 10_000);
    rig.call(
        "root",
        EditProject {
            name: "p".to_owned(),
            edit: ProjectEdit::Add {
                users: vec![person("lee").name],
                lead: true,
            },
        },
    )
    .unwrap();
    rig
}

#[test]
fn each_operation_is_open_to_exactly_these_people() {
    type Attempt = fn(&mut Rig, &str, sched::JobId) -> bool;
    fn money(movement: Movement) -> MoveMoney {
        MoveMoney {
            movement,
            reason: String::new(),
        }
    }
    let table: [(&str, &str, Attempt); 12] = [
        ("spend p", "ann bob lee", |rig, who, _| {
            rig.call(
                who,
                Submission {
                    project: Some("p".to_owned()),
                    ..job("compute", 1, 1)
                },
            )
            .is_ok()
        }),
        ("cancel", "ann lee ada", |rig, who, id| {
            rig.control(who, id, Action::Cancel).is_ok()
        }),
        ("requeue", "ann ada", |rig, who, id| {
            rig.control(who, id, Action::Requeue { hold: false })
                .is_ok()
        }),
        ("read the script", "ann bob lee sam ada", |rig, who, id| {
            rig.call(who, GetScript { job: id.into() }).is_ok()
        }),
        ("see its folder", "ann bob lee sam ada", |rig, who, _| {
            rig.call(who, GetQueue::default()).unwrap()[0]
                .spec
                .details
                .work_dir
                == "/private".into()
        }),
        ("see its history", "ann bob lee sam ada", |rig, who, _| {
            !rig.call(who, GetHistory::default())
                .unwrap()
                .jobs
                .is_empty()
        }),
        ("read the receipt", "ann bob lee sam ada", |rig, who, id| {
            rig.call(who, GetReceipt { job: id.into() }).is_ok()
        }),
        (
            "read the statement",
            "ann bob lee sam ada",
            |rig, who, _| {
                rig.call(
                    who,
                    GetStatement {
                        project: "p".to_owned(),
                        since: None,
                        until: None,
                        ..GetStatement::default()
                    },
                )
                .is_ok()
            },
        ),
        ("add a member", "lee ada", |rig, who, _| {
            rig.call(
                who,
                EditProject {
                    name: "p".to_owned(),
                    edit: ProjectEdit::Add {
                        users: vec![person("eve").name],
                        lead: false,
                    },
                },
            )
            .is_ok()
        }),
        ("transfer", "ada", |rig, who, _| {
            rig.call(
                who,
                money(Movement::Transfer {
                    from: "p".to_owned(),
                    to: "q".to_owned(),
                    amount: Su(1),
                }),
            )
            .is_ok()
        }),
        ("drain", "ada", |rig, who, _| {
            rig.call(
                who,
                SetNodes {
                    nodes: vec!["tara-c-001".parse().unwrap()],
                    state: NodeChange::Drain {
                        reason: "x".to_owned(),
                    },
                },
            )
            .is_ok()
        }),
        ("refund", "sam ada", |rig, who, id| {
            rig.wait(60);
            rig.end(id, engine::Ending::Exited(0), None);
            rig.call(
                who,
                money(Movement::Refund {
                    job: id.into(),
                    amount: None,
                }),
            )
            .is_ok()
        }),
    ];
    for (what, expected, attempt) in table {
        let allowed = ["ann", "bob", "lee", "eve", "sam", "ada"]
            .into_iter()
            .filter(|who| {
                let mut rig = rig();
                let id = rig.submit("ann", job("compute", 1, 10));
                attempt(&mut rig, who, id)
            });
        assert_eq!(allowed.collect::<Vec<_>>().join(" "), expected, "{what}");
    }
}

#[test]
fn an_administrators_hold_binds_the_owner() {
    let mut rig = rig();
    let id = rig.submit(
        "ann",
        Submission {
            hold: true,
            ..job("compute", 1, 10)
        },
    );
    rig.control("ada", id, Action::Hold { as_user: false })
        .unwrap();
    rig.control("ann", id, Action::Hold { as_user: true })
        .unwrap();
    assert_eq!(
        rig.control("ann", id, Action::Release).unwrap_err().kind,
        RefusalKind::Denied
    );
    rig.control("ann", id, Action::Cancel).unwrap();
    rig.control("ann", id, Action::Requeue { hold: false })
        .unwrap();
    assert_eq!(rig.view(id).state, State::Pending);
    rig.control("ada", id, Action::Release).unwrap();
    assert_eq!(rig.view(id).state, State::Running);
}
