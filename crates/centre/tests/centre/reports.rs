//! The sums behind reports and statements, against plain arithmetic on the runs and the journal.

use std::collections::{BTreeMap, BTreeSet};

use engine::Ending;
use fastrand::Rng;
use ledger::{Account, Allocation, EntryKind, Period};
use protocol::*;
use sched::JobId;
use site::{Seconds, Su, Time};
use slurm::live::Adoptable;
use store::RunRecord;

use crate::rig::*;

const DAY: i64 = 86_400;
const PROJECTS: [&str; 3] = ["p", "q", "unlimited"];

fn on_slurm(zone: &str) -> Rig {
    let tara = site::example("tara").unwrap();
    let tara = tara
        .replace("[site]\n", "[site]\nengine = 'slurm'\n")
        .replace("Asia/Bangkok", zone);
    Rig::new(&format!(
        "{tara}\n[charging]\ncurrency = 'THB'\nprice_per_su = 0.025\n"
    ))
}

/// A run that started within the last 200 days, and may go on.
fn any_run(job: u64, now: Time, random: &mut Rng) -> SlurmRun {
    let submitted = Time(now.0 - 200 * DAY + job as i64 * 997 * 61 % (199 * DAY));
    let started = submitted + Seconds(random.u64(..1 << 17) >> random.u32(..14));
    let started = started.min(now);
    let elapsed = Seconds(random.u64(..4 * DAY as u64) >> random.u32(..12));
    let ended = Some(started + elapsed).filter(|&ended| ended <= now);
    let (partition, node_list) = *random
        .choice(&[
            ("compute", "tara-c-[001-004]"),
            ("memory", "tara-m-002"),
            ("gpu", ""),
        ])
        .unwrap();
    SlurmRun {
        job: JobId(job),
        submitted,
        label: job.to_string(),
        array: None,
        name: "job".to_owned(),
        user: person(random.choice(["ann", "bob", "cy"]).unwrap()).name,
        account: PROJECTS[job as usize % 3].parse().unwrap(),
        partition: partition.to_owned(),
        state: if random.u32(..10) == 0 {
            State::NodeFail
        } else {
            State::Completed
        },
        exit: Exit::default(),
        started,
        ended,
        elapsed: elapsed.min(now.since(started)),
        time_limit: Some(Seconds(5 * DAY as u64)),
        allocation: Allocation {
            nodes: 1,
            cores: random.u32(1..160),
            gpus: if partition == "gpu" { 2 } else { 0 },
            ..Allocation::default()
        },
        node_list: node_list.to_owned(),
        billing: 1,
    }
}

fn import(rig: &mut Rig, runs: Vec<SlurmRun>) {
    let cluster = "tara".parse().unwrap();
    rig.call("root", ImportRuns { cluster, runs }).unwrap();
}

fn move_money(rig: &mut Rig, movement: Movement) {
    let reason = String::new();
    // Some are refused, as a refund of a free run is.
    let _ = rig.call("root", MoveMoney { movement, reason });
}

/// Imports, late edits, refunds, grants that expire, transfers, and work that is rolled back.
fn eventful(zone: &str, random: &mut Rng) -> Rig {
    let mut rig = on_slurm(zone);
    rig.project("p", &["ann"], 9_000_000);
    rig.project("q", &["bob"], 100_000);
    let first = rig.now;
    for round in 0..30 {
        let runs = |random: &mut Rng| {
            (0..40)
                .map(|_| any_run(random.u64(1..600), first, random))
                .collect()
        };
        import(&mut rig, runs(random));
        let (job, amount) = (
            JobId(random.u64(1..600)).into(),
            random.bool().then_some(Su(1_234_567)),
        );
        move_money(&mut rig, Movement::Refund { job, amount });
        let (project, amount) = ("q".to_owned(), Su::whole(random.i64(1..900_000)));
        let period = Period {
            starts: None,
            ends: Some(rig.now + Seconds(100_000)),
        };
        move_money(
            &mut rig,
            Movement::Grant {
                project,
                amount,
                period,
            },
        );
        move_money(
            &mut rig,
            Movement::Transfer {
                from: "p".into(),
                to: "q".into(),
                amount: Su::whole(50),
            },
        );
        if round % 7 == 0 {
            let lost = ImportRuns {
                cluster: "tara".parse().unwrap(),
                runs: runs(random),
            };
            rig.centre
                .change(&person("root"), lost.into(), rig.now)
                .unwrap();
            rig.centre.roll_back(rig.now).unwrap();
        }
        rig.wait(random.u64(..50_000));
    }
    let moved = (1..40).map(|job| SlurmRun {
        account: PROJECTS[(job as usize + 1) % 3].parse().unwrap(),
        ..any_run(job, first, random)
    });
    let moved: Vec<_> = moved.collect();
    let and_back: Vec<_> = (1..300).map(|job| any_run(job, first, random)).collect();
    let away = and_back.iter().cloned().map(|run| SlurmRun {
        account: "elsewhere".parse().unwrap(),
        ..run
    });
    import(&mut rig, away.collect());
    import(&mut rig, and_back);
    let going_on = (600..604).map(|job| SlurmRun {
        started: first - Seconds(job),
        ended: None,
        ..any_run(job, first, &mut Rng::with_seed(job))
    });
    import(&mut rig, moved.into_iter().chain(going_on).collect());
    rig.audit();
    rig
}

fn all_runs(rig: &Rig) -> Vec<RunRecord> {
    let mut runs = Vec::new();
    rig.centre.store().each_run(|run| runs.push(run)).unwrap();
    runs
}

fn any_period(now: Time, grain: i64, random: &mut Rng) -> (Time, Time) {
    let since = (now.0 - random.i64(0..230 * DAY)) / grain * grain;
    let length = (random.i64(0..200 * DAY) >> random.u32(..9)) / grain * grain + grain;
    (Time(since), Time(since + length))
}

#[test]
fn a_report_equals_plain_arithmetic_on_the_runs() {
    for (seed, zone) in (0..).zip(["Asia/Kathmandu", "Europe/Zurich", "UTC"]) {
        let random = &mut Rng::with_seed(seed);
        let mut rig = eventful(zone, random);
        let (runs, now) = (all_runs(&rig), rig.now);
        assert!(
            runs.iter().any(|run| run.ended.is_none())
                && runs.iter().any(|run| run.refunded > Su::ZERO)
        );
        let allocated =
            |partition: &str, since: Time, until: Time, count: fn(Allocation) -> u32| {
                let own = runs
                    .iter()
                    .filter(|run| run.partition.as_str() == partition);
                let overlap = |run: &RunRecord| {
                    run.ended
                        .unwrap_or(now)
                        .min(until)
                        .since(run.started.max(since))
                };
                own.map(|run| overlap(run).0 * u64::from(count(run.allocation)))
                    .sum::<u64>()
            };
        for _ in 0..25 {
            let (since, until) = any_period(now, 900, random);
            let report = rig.call("root", GetReport { since, until }).unwrap();
            for kind in &report.node_types {
                assert_eq!(
                    kind.core_use.allocated_s,
                    allocated(&kind.name, since, until, |own| own.cores)
                );
                let gpu_s = kind.gpu_use.map_or(0, |used| used.allocated_s);
                assert_eq!(gpu_s, allocated(&kind.name, since, until, |own| own.gpus));
                let ends = kind.days.iter().skip(1).map(|day| day.since).chain([until]);
                for (day, end) in kind.days.iter().zip(ends) {
                    assert_eq!(
                        day.core_use.allocated_s,
                        allocated(&kind.name, day.since, end, |own| own.cores)
                    );
                }
            }
            let ended = || {
                runs.iter()
                    .filter(|run| run.ended.is_some_and(|at| (since..until).contains(&at)))
            };
            assert_eq!(report.total.runs, ended().count() as u64);
            for ProjectConsumption { used, .. } in &report.projects {
                let own = || ended().filter(|run| run.owner.project.as_str() == used.name);
                let core_s = own().map(|run| run.elapsed.0 * u64::from(run.allocation.cores));
                let users: BTreeSet<_> = own().map(|run| &run.owner.user).collect();
                let su = own().map(|run| run.charge - run.refunded).sum();
                assert_eq!(
                    (used.core_s, used.users, used.su),
                    (core_s.sum(), users.len() as u64, su)
                );
            }
            for group in &report.waits_by_partition {
                let own = ended().filter(|run| run.partition.as_str() == group.name);
                let waits: Vec<_> = own.map(|run| run.started.since(run.submitted).0).collect();
                let under = |limit| waits.iter().filter(|&&wait| wait < limit).count() as u64;
                assert_eq!(
                    (group.jobs, group.total_s.0),
                    (waits.len() as u64, waits.iter().sum())
                );
                assert_eq!(
                    (group.bands[0], group.bands[1]),
                    (under(60), under(3600) - under(60))
                );
            }
            let small = ended()
                .filter(|run| (2..=8).contains(&run.allocation.cores))
                .count() as u64;
            let reported = report
                .waits_by_size
                .iter()
                .find(|size| size.name == "2 to 8 cores");
            assert_eq!(reported.map_or(0, |size| size.jobs), small);
        }
    }
}

fn statement(rig: &mut Rig, project: &str, since: Option<Time>, until: Option<Time>) -> Statement {
    let project = project.to_owned();
    rig.call(
        "root",
        GetStatement {
            project,
            since,
            until,
            ..GetStatement::default()
        },
    )
    .unwrap()
}

fn summary(rig: &mut Rig, project: &str, since: Option<Time>, until: Option<Time>) -> Summary {
    let project = project.to_owned();
    rig.call(
        "root",
        GetSummary {
            project,
            since,
            until,
        },
    )
    .unwrap()
}

#[test]
fn statements_summaries_and_burn_downs_agree_with_the_journal() {
    let random = &mut Rng::with_seed(7);
    let mut rig = eventful("Asia/Bangkok", random);
    for project in PROJECTS {
        let mut journal = BTreeMap::new();
        let note = |number, entry: &ledger::Entry| {
            for posting in entry
                .postings
                .iter()
                .filter(|own| own.project.as_str() == project)
            {
                let is_balance = matches!(posting.account, Account::Grant(_) | Account::Debt);
                *journal.entry(number).or_default() +=
                    if is_balance { posting.amount } else { Su::ZERO };
            }
        };
        rig.centre.store().each_entry(note).unwrap();
        let all = statement(&mut rig, project, None, None).lines;
        assert!(all.len() == journal.len() && all.is_sorted_by_key(|line| line.at));
        let balance_before = |time| {
            all.iter()
                .filter(|line| line.at < time)
                .map(|line| journal[&line.entry])
                .sum::<Su>()
        };

        for _ in 0..40 {
            let (since, until) = any_period(rig.now, 1, random);
            let lines = || all.iter().filter(|line| (since..until).contains(&line.at));
            let listed = statement(&mut rig, project, Some(since), Some(until));
            let summed = summary(&mut rig, project, Some(since), Some(until));
            let balances = (balance_before(since), balance_before(until));
            assert_eq!((listed.opening_su, listed.closing_su), balances);
            assert_eq!((summed.opening_su, summed.closing_su), balances);
            let key = |line: &StatementLine| (line.entry, line.balance_su);
            assert!(listed.lines.iter().map(key).eq(lines().map(key)));
            let kinds = [
                (EntryKind::Grant, summed.granted_su),
                (EntryKind::Revocation, summed.revoked_su),
                (EntryKind::Transfer, summed.transferred_su),
                (EntryKind::Charge, summed.charged_su),
                (EntryKind::Refund, summed.refunded_su),
                (EntryKind::Correction, summed.corrected_su),
                (EntryKind::Expiry, summed.expired_su),
            ];
            for (kind, su) in kinds {
                assert_eq!(
                    su,
                    lines()
                        .filter(|line| line.kind == kind)
                        .map(|line| line.su)
                        .sum(),
                    "{kind}"
                );
            }
            let moved = kinds.into_iter().map(|(_, su)| su).sum::<Su>() + summed.paid_by_site_su;
            assert_eq!(summed.opening_su + moved, summed.closing_su);
            for Spending { name, su, .. } in &summed.users {
                let own = lines()
                    .filter(|line| line.user.as_ref().is_some_and(|user| user.as_str() == name));
                assert_eq!(*su, own.map(|line| -line.su).sum());
            }
            assert_eq!(
                summed.used.su,
                summed.partitions.iter().map(|row| row.su).sum()
            );
        }
        assert_eq!(
            summary(&mut rig, project, None, None).used.su,
            rig.balance(project).used_su
        );

        let burn = rig
            .call(
                "root",
                GetBurn {
                    projects: vec![project.to_owned()],
                },
            )
            .unwrap()
            .remove(0);
        assert!(burn.history.len() > 190);
        for level in burn
            .history
            .iter()
            .filter(|_| burn.outlook != Outlook::Unlimited)
        {
            let until = level.at + Seconds((level.at == rig.now).into());
            assert_eq!(level.su, balance_before(until));
        }

        let (mut paged, mut after) = (Vec::new(), None);
        while paged.is_empty() || after.is_some() {
            let get = GetStatement {
                project: project.to_owned(),
                after,
                limit: Some(37),
                ..GetStatement::default()
            };
            let page = rig.call("root", get).unwrap();
            paged.extend(page.lines.iter().map(|line| (line.entry, line.balance_su)));
            after = page.next;
        }
        assert!(
            paged
                .into_iter()
                .eq(all.iter().map(|line| (line.entry, line.balance_su)))
        );
    }
}

#[test]
fn an_adopted_budget_is_there_before_the_history_that_spent_it() {
    let mut rig = on_slurm("UTC");
    let account = Adoptable {
        name: "p".parse().unwrap(),
        description: String::new(),
        shares: 1,
        members: BTreeSet::new(),
        default_of: BTreeSet::new(),
        budget: Some(1000 * u64::from(rig.centre.site().slurm.billing_scale)),
        qos: None,
    };
    rig.centre.adopt(&[account], rig.now).unwrap();
    let started = Time(rig.now.0 - 10 * DAY);
    let run = SlurmRun {
        account: "p".parse().unwrap(),
        partition: "compute".to_owned(),
        state: State::Completed,
        started,
        ended: Some(started + Seconds(900)),
        elapsed: Seconds(900),
        allocation: Allocation {
            nodes: 1,
            cores: 20,
            ..Allocation::default()
        },
        ..any_run(1, rig.now, &mut Rng::with_seed(0))
    };
    import(&mut rig, vec![run]);

    let then = summary(&mut rig, "p", Some(started), Some(started + Seconds::DAY));
    assert_eq!(
        [then.opening_su, then.charged_su, then.closing_su],
        [1000, -300, 700].map(Su::whole)
    );
    assert_eq!(then.used.price_hundredths, Some(750));
    let today = Some(rig.now);
    let since = summary(&mut rig, "p", today, None);
    assert_eq!(
        [since.opening_su, since.granted_su, since.used.su],
        [700, 0, 0].map(Su::whole)
    );
}

#[test]
fn an_embedded_run_counts_on_its_own_nodes_while_it_runs_and_afterwards() {
    let mut rig = Rig::tara(1_000_000);
    let (since, until) = (Time(0), Time::NEVER);
    let memory = |rig: &mut Rig| {
        let report = rig.call("root", GetReport { since, until }).unwrap();
        let kind = &report.node_types[1];
        assert!(kind.name == "memory" && kind.underused);
        assert_eq!(
            report.machine.core_use.allocated_s,
            kind.core_use.allocated_s
        );
        (kind.core_use.allocated_s, report.total.runs)
    };
    let id = rig.submit("ann", job("memory", 96, 60));
    rig.wait(1000);
    assert_eq!(memory(&mut rig), (96_000, 0));
    rig.wait(200);
    rig.end(id, Ending::Exited(0), None);
    let mut rig = rig.restart();
    rig.wait(5000);
    assert_eq!(memory(&mut rig), (115_200, 1));

    let burn = rig
        .call(
            "root",
            GetBurn {
                projects: vec!["p".to_owned()],
            },
        )
        .unwrap()
        .remove(0);
    assert_eq!(burn.su_per_day, Su::whole(2400));
    assert_eq!(burn.runs_dry, Some(rig.now + Seconds(997_600 * 36)));
}
