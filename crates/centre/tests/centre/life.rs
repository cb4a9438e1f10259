//! Proposals, caps, warnings, expiry, closing and leaving.

use engine::Ending;
use protocol::*;
use site::{Seconds, Su};

use crate::rig::*;

const DAY: u64 = Seconds::DAY.0;

fn ask(kind: ProposalKind, project: &str, su: i64) -> Propose {
    let case = format!(r#"{{"project": "{project}", "case": "why", "su": {su}}}"#);
    Propose {
        kind,
        ..serde_json::from_str(&case).unwrap()
    }
}

fn approve(proposal: ProposalId) -> Decide {
    Decide {
        proposal,
        verdict: Verdict::Approve {
            su: None,
            storage: None,
            ends: None,
        },
        note: String::new(),
    }
}

fn edit(edit: ProjectEdit) -> EditProject {
    EditProject {
        name: "p".to_owned(),
        edit,
    }
}

/// TARA, where `rev` reviews, and has approved `ann`'s project `p` of 1,000 SU with `bob` in it.
fn approved() -> Rig {
    let mut rig = Rig::new(
        &site::example("tara")
            .unwrap()
            .replace("[site]", "[site]\nreviewers = \"rev\""),
    );
    let proposal = Propose {
        members: vec![person("bob").name],
        ..ask(ProposalKind::Project, "p", 1000)
    };
    let id = rig.call("ann", proposal).unwrap().id;
    rig.call("rev", approve(id)).unwrap();
    rig
}

fn project(rig: &mut Rig) -> ProjectView {
    rig.call("root", GetProjects::named("p")).unwrap().remove(0)
}

#[test]
fn a_proposal_is_decided_once_and_never_by_who_gains() {
    let mut rig = approved();
    assert_eq!(
        rig.call("rev", approve(ProposalId(1))).unwrap_err().kind,
        RefusalKind::Conflict
    );
    assert_eq!(
        rig.call("cho", ask(ProposalKind::Project, "P", 1))
            .unwrap_err()
            .kind,
        RefusalKind::Conflict
    );
    assert_eq!(
        rig.call("bob", ask(ProposalKind::TopUp, "p", 1))
            .unwrap_err()
            .kind,
        RefusalKind::Denied
    );
    let own = rig
        .call("rev", ask(ProposalKind::Project, "own", 5))
        .unwrap()
        .id;
    let with = Propose {
        members: vec![person("rev").name],
        ..ask(ProposalKind::Project, "with", 5)
    };
    let with = rig.call("ann", with).unwrap().id;
    for (who, id) in [("rev", own), ("rev", with), ("ann", with)] {
        assert_eq!(
            rig.call(who, approve(id)).unwrap_err().kind,
            RefusalKind::Denied
        );
    }
    let more = Verdict::Approve {
        su: Some(Su::whole(6)),
        storage: None,
        ends: None,
    };
    assert!(
        rig.call(
            "root",
            Decide {
                verdict: more,
                ..approve(own)
            }
        )
        .unwrap_err()
        .cause
        .contains("more than was asked")
    );
    let seen = |rig: &mut Rig, who| rig.call(who, GetProposals::default()).unwrap().items.len();
    assert_eq!(
        ["cho", "bob", "ann", "rev"].map(|who| seen(&mut rig, who)),
        [0, 1, 2, 3]
    );
    assert_eq!(rig.balance("p").remaining_su, Su::whole(1000));
    rig.audit();
}

#[test]
fn a_cap_counts_what_was_spent_held_and_refunded() {
    let mut rig = approved();
    rig.call(
        "ann",
        edit(ProjectEdit::Cap {
            user: person("bob").name,
            su: Some(Su::whole(100)),
        }),
    )
    .unwrap();
    let refusal = rig.call("bob", job("compute", 1, 101)).unwrap_err();
    assert!(
        refusal.cause.contains("100 SU left of a share") && refusal.remedy.contains("--time"),
        "{refusal:?}"
    );
    let array = Submission {
        array: Some(ArrayAsk {
            tasks: "1-2".parse().unwrap(),
            throttle: None,
        }),
        ..job("compute", 1, 60)
    };
    let array = rig.submit("bob", array);
    let running = |rig: &mut Rig| rig.call("root", ListQueue::default()).unwrap().running;
    assert_eq!(running(&mut rig), 1);
    let mut rig = rig.restart();
    rig.wait(45 * 60);
    assert_eq!(running(&mut rig), 1);
    let first = rig
        .call("root", GetQueue::default())
        .unwrap()
        .into_iter()
        .find(|view| view.run.is_some())
        .unwrap();
    rig.end(first.job.id, Ending::Exited(0), None);
    let why = rig.call("bob", Why { job: array.into() }).unwrap();
    assert!(why.details[0].contains("leaves 55 SU"), "{why:?}");
    let movement = Movement::Refund {
        job: first.job.reference(),
        amount: Some(Su::whole(5)),
    };
    rig.call(
        "root",
        MoveMoney {
            movement,
            reason: String::new(),
        },
    )
    .unwrap();
    assert_eq!(running(&mut rig), 1);
    rig.submit("ann", job("compute", 1, 500));
    assert_eq!(running(&mut rig), 2);
}

#[test]
fn a_project_warns_expires_and_is_renewed() {
    let mut rig = approved();
    assert_eq!(project(&mut rig).warnings, [""; 0]);
    let spender = rig.submit("ann", job("compute", 10, 95));
    rig.wait(91 * 60);
    rig.end(spender, Ending::Exited(0), None);
    rig.wait(340 * DAY);
    let warned = rig
        .call(
            "ann",
            Submission {
                hold: true,
                ..job("compute", 1, 1)
            },
        )
        .unwrap();
    assert_eq!(
        warned.warnings,
        [
            "project p is low: less than 10% of its SU are left",
            "project p ends on 2020-06-07"
        ]
    );

    // Even a wallet with no limit stops at its project's end.
    rig.call(
        "root",
        edit(ProjectEdit::Set(Settings {
            unlimited: Some(true),
            ..Settings::default()
        })),
    )
    .unwrap();
    rig.wait(30 * DAY);
    rig.control("ann", warned.id, Action::Release).unwrap();
    assert_eq!(
        (project(&mut rig).stage, rig.view(warned.id).state),
        (Stage::Expired, State::Pending)
    );
    assert_eq!(
        rig.call("ann", job("compute", 1, 1)).unwrap_err().cause,
        "project p ended on 2020-06-07"
    );
    assert!(rig.call("ann", ask(ProposalKind::TopUp, "p", 5)).is_err());
    let renewal = rig
        .call("ann", ask(ProposalKind::Renewal, "p", 5))
        .unwrap()
        .id;
    rig.call("rev", approve(renewal)).unwrap();
    assert_eq!(
        (project(&mut rig).stage, rig.view(warned.id).state),
        (Stage::Active, State::Running)
    );
    assert_eq!(rig.balance("p").expired_su, Su::whole(90));
    rig.audit();
}

#[test]
fn closing_waits_for_running_jobs_and_returns_the_rest() {
    let mut rig = approved();
    let (running, held) = (
        rig.submit("bob", job("compute", 1, 10)),
        rig.submit(
            "bob",
            Submission {
                hold: true,
                ..job("compute", 1, 1)
            },
        ),
    );
    let top_up = rig
        .call("ann", ask(ProposalKind::TopUp, "p", 5))
        .unwrap()
        .id;
    let close = || {
        edit(ProjectEdit::Close {
            report: "done".to_owned(),
        })
    };
    assert_eq!(
        rig.call("ann", close()).unwrap_err().kind,
        RefusalKind::Conflict
    );
    rig.wait(60);
    rig.end(running, Ending::Exited(0), None);
    let closed = rig.call("ann", close()).unwrap();
    assert_eq!(
        (
            closed.profile.closed.unwrap().returned_su,
            closed.balance.remaining_su
        ),
        (Su::whole(999), Su::ZERO)
    );
    assert_eq!(rig.view(held).state, State::Cancelled);
    assert_eq!(
        rig.call("ann", GetProposal { proposal: top_up })
            .unwrap()
            .state,
        ProposalState::Withdrawn
    );
    let movement = Movement::Grant {
        project: "p".to_owned(),
        amount: Su::whole(1),
        period: ledger::Period::ALWAYS,
    };
    assert!(
        rig.call(
            "root",
            MoveMoney {
                movement,
                reason: String::new()
            }
        )
        .unwrap_err()
        .cause
        .contains("closed")
    );
    rig.project("q", &["bob"], 5);
    assert_eq!(
        rig.call("bob", job("compute", 1, 1))
            .unwrap()
            .project
            .as_str(),
        "q"
    );
    rig.audit();
}

#[test]
fn a_lead_cannot_leave_a_project_without_one() {
    let mut rig = approved();
    let leave = || {
        edit(ProjectEdit::Remove {
            users: vec![person("ann").name],
        })
    };
    assert_eq!(
        rig.call("ann", leave()).unwrap_err().kind,
        RefusalKind::Conflict
    );
    rig.call(
        "ann",
        edit(ProjectEdit::Add {
            users: vec![person("bob").name],
            lead: true,
        }),
    )
    .unwrap();
    assert_eq!(rig.call("ann", leave()).unwrap().members.len(), 1);
}

#[test]
fn one_action_takes_a_leaver_out_of_everything() {
    let mut rig = approved();
    rig.project("q", &["ann"], 5);
    let ann = person("ann").name;
    let (running, held) = (
        rig.submit("ann", job("compute", 1, 1)),
        rig.submit(
            "ann",
            Submission {
                hold: true,
                ..job("compute", 1, 1)
            },
        ),
    );
    rig.call(
        "ann",
        AddToken {
            digest: Digest([1; 32]),
            name: "x".to_owned(),
            scopes: vec![Scope::Read],
            lifetime: Seconds::DAY,
        },
    )
    .unwrap();
    rig.call("ann", ask(ProposalKind::Project, "own", 1))
        .unwrap();
    let others = rig
        .call(
            "bob",
            Propose {
                members: vec![ann.clone()],
                ..ask(ProposalKind::Project, "bobs", 1)
            },
        )
        .unwrap()
        .id;
    let (start, users) = (
        rig.now + Seconds::DAY,
        vec![ann.clone(), person("bob").name],
    );
    let nodes = NodeChoice::Count(1, None);
    rig.call(
        "root",
        Reserve {
            name: None,
            start,
            end: start + Seconds::DAY,
            nodes,
            users,
            projects: Vec::new(),
            maintenance: false,
            ignore_jobs: false,
        },
    )
    .unwrap();

    let leave = |rig: &mut Rig, dry_run| {
        rig.call(
            "root",
            RemovePerson {
                user: ann.clone(),
                dry_run,
            },
        )
        .unwrap()
    };
    let (preview, done) = (leave(&mut rig, true), leave(&mut rig, false));
    assert_eq!((preview.lines(), preview.lines().len()), (done.lines(), 5));
    assert!(
        done.notes
            .contains(&"project p is left with no lead".to_owned())
    );
    assert_eq!(
        [running, held].map(|id| rig.view(id).state),
        [State::Running, State::Cancelled]
    );
    let mut rig = rig.restart();
    assert_eq!(leave(&mut rig, true).lines(), [""; 0]);
    rig.call("rev", approve(others)).unwrap();
    assert_eq!(rig.call("ann", WhoAmI).unwrap().projects, []);
}

#[test]
fn only_the_owner_signs_others_in() {
    let mut rig = Rig::new(
        &site::example("tara")
            .unwrap()
            .replace("[site]", "[site]\nadmins = \"adm\""),
    );
    let link = |digest| AddLink {
        digest: Digest([digest; 32]),
        user: Some(person("ann").name),
        lifetime: Seconds::MINUTE,
    };
    assert_eq!(
        rig.call("adm", link(1)).unwrap_err().kind,
        RefusalKind::Denied
    );
    rig.call("ann", link(2)).unwrap();
    rig.call("root", link(3)).unwrap();
    assert_eq!(
        rig.call("root", GetChanges::default()).unwrap().items[0].what,
        "made a sign-in link for ann"
    );
}
