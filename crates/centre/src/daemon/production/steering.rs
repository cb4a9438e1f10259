//! Which cluster has the suites: shifting them, the staged upgrade, and the report.

use std::sync::Arc;

use protocol::{
    CycleState, Fitness, Person, Production, Refusal, RefusalKind, Steer, SuiteRecord, Upgrade,
    UpgradeStage,
};
use site::{ClusterName, Seconds, Site, Time};

use super::{Done, Round};
use crate::daemon::Door;

fn refuse<T>(cause: impl ToString, remedy: impl Into<String>) -> Done<T> {
    Err(Refusal::new(RefusalKind::Invalid, cause, remedy))
}

fn unfit(fitness: &Fitness) -> String {
    let faults = fitness.faults.join("; ");
    format!("{} is not fit for duty: {faults}", fitness.cluster)
}

impl Round<'_> {
    /// Stores who has the suites and how the upgrade stands, with a line in the log.
    fn decide(
        &mut self,
        by: &Person,
        to: &ClusterName,
        upgrade: Option<Upgrade>,
        what: String,
    ) -> Done {
        let shifted_to = Some(to.clone()).filter(|to| *to != self.site.name);
        let (by, was) = (
            by.clone(),
            (self.roster.shifted_to.clone(), self.roster.upgrade.clone()),
        );
        self.roster = self.door.change(move |centre, now| {
            let mut roster = centre.store().roster()?;
            if (roster.shifted_to, roster.upgrade) != was {
                return Ok(refuse(
                    "somebody else has just shifted the suites",
                    "look again",
                )?);
            }
            (roster.shifted_to, roster.upgrade) = (shifted_to, upgrade);
            centre.store().put_roster(&roster)?;
            centre.log(&by, None, what, now)?;
            Ok(roster)
        })?;
        for fitness in self
            .clusters
            .iter_mut()
            .filter_map(|seen| seen.fitness.as_mut())
        {
            fitness.has_suites = fitness.cluster == *to;
        }
        self.clusters.sort_by_key(|seen| seen.system.name != *to);
        Ok(())
    }

    pub(super) fn shift_if_unfit(&mut self, unfit_since: &mut Option<Time>) -> Done {
        let all = Vec::from_iter(self.fitness().filter(|_| !self.suites.is_empty()).cloned());
        self.worries
            .extend(all.iter().filter(|one| !one.fit).map(unfit));
        let Some(own) = all.first().filter(|own| !own.fit) else {
            *unfit_since = None;
            return Ok(());
        };
        let since = *unfit_since.get_or_insert(self.now);
        if self.now.since(since) < self.site.duty.production.shift_after {
            return Ok(());
        }
        let (matter, next) = match all.get(1) {
            Some(other) if other.fit => {
                let what = format!(
                    "shifted the suites to {}, since {}",
                    other.cluster,
                    unfit(own)
                );
                self.decide(
                    self.door.owner(),
                    &other.cluster,
                    self.roster.upgrade.clone(),
                    what,
                )?;
                *unfit_since = None;
                (
                    "shifted",
                    format!(". The suites are now on {}", other.cluster),
                )
            }
            Some(other) if self.roster.upgrade.is_some() => {
                let remedy = "Put its earlier image back, and run `hpcsite suite upgrade rollback`";
                ("unfit", format!(". {}. {remedy}", unfit(other)))
            }
            other => (
                "unfit",
                other.map_or(String::new(), |other| format!(". {}", unfit(other))),
            ),
        };
        self.raise(
            format!("{} {matter} {}", own.cluster, since.0),
            unfit(own) + &next,
        );
        Ok(())
    }
}

/// Returns what was done, and what to do next.
pub fn steer(door: &Door, site: &Arc<Site>, by: &Person, steer: Steer) -> Done<String> {
    let mut round = Round::begin(door, site)?;
    let [on, off] = &Vec::from_iter(round.fitness().cloned())[..] else {
        return refuse(
            "this centre has no standby cluster",
            "name one of [slurm.clusters] as standby under [production]",
        );
    };
    let named = |name: &ClusterName| [on, off].into_iter().find(|one| one.cluster == *name);
    // But for its being upgraded, which is the last of its faults.
    let must_be_sound = |name: &ClusterName| match named(name) {
        Some(one) if one.faults.len() > 1 => refuse(unfit(one), "mend that first"),
        _ => Ok(()),
    };
    let at = |stage, upgrade: &Upgrade| {
        Some(Upgrade {
            stage,
            since: round.now,
            ..upgrade.clone()
        })
    };
    let upgrade_it = |name| {
        format!(
            "Upgrade {name} now; it gets no suites meanwhile. Then run `hpcsite suite upgrade next`."
        )
    };
    let (present, stay) = (round.roster.upgrade.clone(), &on.cluster);
    let (to, upgrade, did, next) = match (&steer, &present) {
        (Steer::Shift { to, force }, _) => {
            let Some(one) = named(to) else {
                return refuse(
                    format!("{to} cannot have the suites"),
                    format!("name {} or {}", on.cluster, off.cluster),
                );
            };
            if !one.fit && !force {
                return refuse(unfit(one), "mend that, or give --force");
            }
            let next = format!("{to} has the suites. A cycle that is running ends where it is.");
            (
                to,
                present.clone(),
                format!("shifted the suites to {to}"),
                next,
            )
        }
        (Steer::BeginUpgrade, Some(_)) => {
            return refuse(
                "an upgrade is under way",
                "`hpcsite suite` shows how it stands",
            );
        }
        (Steer::BeginUpgrade, None) if !on.fit => {
            return refuse(
                unfit(on),
                "it must do without a standby for a while, so mend it first",
            );
        }
        (Steer::BeginUpgrade, None) => {
            let upgrade = Upgrade {
                first: off.cluster.clone(),
                second: on.cluster.clone(),
                stage: UpgradeStage::First,
                since: round.now,
            };
            (
                stay,
                Some(upgrade),
                format!("began to upgrade {}", off.cluster),
                upgrade_it(&off.cluster),
            )
        }
        (_, None) => {
            return refuse(
                "no upgrade is under way",
                "`hpcsite suite upgrade begin` starts one",
            );
        }
        (Steer::AdvanceUpgrade, Some(own @ Upgrade { first, second, .. })) => match own.stage {
            UpgradeStage::First => {
                must_be_sound(first)?;
                let next = format!(
                    "{first} has the suites, and {second} stands by as it was. Once a cycle has been on time there, run `hpcsite suite upgrade next`; `rollback` goes back at once."
                );
                (
                    first,
                    at(UpgradeStage::Proving, own),
                    format!("shifted the suites to the upgraded {first}"),
                    next,
                )
            }
            UpgradeStage::Proving => {
                let cycles = door.read(|store| store.cycles_since(own.since))?;
                let last = cycles.iter().rfind(|cycle| !cycle.state.is_open());
                let is_proven = last
                    .is_some_and(|last| last.cluster == *first && last.state == CycleState::OnTime);
                if !(is_proven && on.cluster == *first && on.fit) {
                    let remedy = format!(
                        "wait for one, or run `hpcsite suite upgrade rollback`, which goes back to {second}"
                    );
                    return refuse(
                        format!(
                            "{first} must be fit and have the suites, and their latest cycle since the shift must have been on time there"
                        ),
                        remedy,
                    );
                }
                (
                    stay,
                    at(UpgradeStage::Second, own),
                    format!("began to upgrade {second}"),
                    upgrade_it(second),
                )
            }
            UpgradeStage::Second => {
                must_be_sound(second)?;
                (
                    stay,
                    None,
                    "finished the upgrade".to_owned(),
                    format!("Both are upgraded. {stay} has the suites."),
                )
            }
        },
        (Steer::RollBackUpgrade, Some(own @ Upgrade { first, second, .. })) => match own.stage {
            UpgradeStage::First => {
                let next = format!(
                    "The upgrade is off. {first} may take the suites again, so it must have its earlier software: `hpcsite image rollback` does that for nodes that hpcsite boots."
                );
                (stay, None, "called the upgrade off".to_owned(), next)
            }
            UpgradeStage::Proving => {
                let next = format!(
                    "{second} has the suites again. Mend {first} and run `hpcsite suite upgrade next`, or put it back as it was and run `rollback` again."
                );
                (
                    second,
                    at(UpgradeStage::First, own),
                    format!("shifted the suites back to {second}"),
                    next,
                )
            }
            UpgradeStage::Second => {
                let next = format!(
                    "{second} may take the suites again, so it must have its earlier software. `hpcsite suite upgrade next` takes it in hand once more."
                );
                (
                    stay,
                    at(UpgradeStage::Proving, own),
                    format!("put off the upgrade of {second}"),
                    next,
                )
            }
        },
    };
    round.decide(by, to, upgrade, did).map(|()| next)
}

pub fn report(door: &Door, site: &Arc<Site>, since: Time) -> Done<Production> {
    let round = Round::begin(door, site)?;
    let (cycles, alarms) = door.read(|store| {
        Ok((
            store.cycles_since(since)?,
            store.alarms_since(since, false)?,
        ))
    })?;
    let record = |suite: &site::duty::Suite| {
        let count = |state| {
            cycles
                .iter()
                .filter(|one| one.suite == suite.name && one.state == state)
                .count()
        };
        let counts @ [on_time, late, failed, missed] = [
            CycleState::OnTime,
            CycleState::Late,
            CycleState::Failed,
            CycleState::Missed,
        ]
        .map(count);
        let (over, soon) = (
            counts.iter().sum::<usize>(),
            round.now..round.now + Seconds(2 * Seconds::DAY.0),
        );
        SuiteRecord {
            suite: suite.name.clone(),
            next_due: suite.cycles(soon, &site.timezone).first().copied(),
            on_time,
            late,
            failed,
            missed,
            share_on_time: (over > 0).then(|| on_time as f64 / over as f64),
        }
    };
    Ok(Production {
        clusters: round.fitness().cloned().collect(),
        suites: site.duty.suites.iter().map(record).collect(),
        upgrade: round.roster.upgrade,
        cycles,
        alarms,
    })
}
