//! A cycle's life, from when it is due until it is over.

use std::collections::BTreeMap;

use protocol::{Cycle, CycleState, Refusal, RefusalKind};
use site::duty::Suite;
use site::{ClusterName, Seconds, Time};
use slurm::live::Sighting;

use super::{Done, MOST_RESERVED, Round, Seen, cycle_key};

/// Cycles that were due longer ago, while the centre was down, are not even recorded.
const LONGEST_ABSENCE: Seconds = Seconds(31 * Seconds::DAY.0);

impl Round<'_> {
    fn cycles(&self, suite: &Suite, within: std::ops::Range<Time>) -> impl Iterator<Item = Cycle> {
        suite
            .cycles(within, &self.site.timezone)
            .into_iter()
            .map(|due| Cycle {
                suite: suite.name.clone(),
                due,
                deadline: due + suite.deadline,
                state: CycleState::Due,
                cluster: self.clusters[0].system.name.clone(),
                job: None,
                started: None,
                ended: None,
                remark: String::new(),
            })
    }

    /// A suite begins when it is first seen. It never goes back, though the clock may.
    fn reached(&self, suite: &Suite) -> Time {
        let reached = self.roster.reached.get(&suite.name);
        reached.map_or(self.now, |&reached| reached.max(self.now - LONGEST_ABSENCE))
    }

    pub(super) fn newly_due(&self) -> Vec<Cycle> {
        let due = |suite: &&Suite| {
            Vec::from_iter(self.cycles(suite, self.reached(suite)..self.now + Seconds(1)))
        };
        self.suites.iter().flat_map(due).collect()
    }

    /// The soonest first.
    pub(super) fn coming(&self) -> Vec<Cycle> {
        let (mut all, horizon) = (Vec::new(), self.now + self.site.duty.production.ahead);
        for suite in &self.suites {
            all.extend(self.cycles(
                suite,
                self.reached(suite).max(self.now + Seconds(1))..horizon,
            ));
        }
        all.sort_by_key(|cycle| cycle.due);
        all.truncate(MOST_RESERVED);
        all
    }

    fn store(&self, cycle: &Cycle) -> Done {
        let cycle = cycle.clone();
        (self.door).change(move |centre, _| Ok(centre.store().put_cycle(&cycle)?))
    }

    fn title(&self, cycle: &Cycle) -> String {
        format!("{} of {}", cycle.suite, cycle.due.show(&self.site.timezone))
    }

    pub(super) fn warn(&mut self, cycle: &Cycle, why: &str) {
        let text = format!("{} is about to be late: {why}", self.title(cycle));
        self.raise(
            format!("{} at risk", super::job_name(&cycle.suite, cycle.due)),
            text.clone(),
        );
        self.worries.push(text);
    }

    /// `new` are those of `open` that have not been stored yet.
    pub(super) fn move_on(
        &mut self,
        mut open: Vec<Cycle>,
        new: &[Cycle],
        targets: &BTreeMap<String, ClusterName>,
    ) -> Done {
        let first_new = open.len() - new.len();
        for cycle in &mut open[first_new..] {
            cycle.cluster = targets
                .get(&cycle_key(cycle))
                .unwrap_or(&cycle.cluster)
                .clone();
        }
        let reached = |suite: &&Suite| {
            let last = new.iter().rfind(|cycle| cycle.suite == suite.name);
            (
                suite.name.clone(),
                last.map_or(
                    self.roster
                        .reached
                        .get(&suite.name)
                        .copied()
                        .unwrap_or(self.now),
                    |cycle| cycle.due + Seconds(1),
                ),
            )
        };
        let (reached, claimed) = (
            BTreeMap::from_iter(self.suites.iter().map(reached)),
            open[first_new..].to_vec(),
        );
        if reached != self.roster.reached {
            self.door.change(move |centre, _| {
                let store = centre.store();
                claimed
                    .iter()
                    .try_for_each(|cycle| store.put_cycle(cycle))?;
                Ok(store.put_roster(&store::Roster {
                    reached,
                    ..store.roster()?
                })?)
            })?;
        }
        for (index, before) in open.into_iter().enumerate() {
            let mut cycle = before.clone();
            let stepped = self.step(
                &mut cycle,
                targets.get(&cycle_key(&before)),
                index >= first_new,
            );
            if cycle.state.is_open() {
                cycle.remark = stepped
                    .err()
                    .map(|refusal| refusal.cause)
                    .unwrap_or_default();
            }
            self.tell(&cycle);
            if cycle != before {
                self.store(&cycle)?;
            }
        }
        Ok(())
    }

    fn step(&self, cycle: &mut Cycle, target: Option<&ClusterName>, is_new: bool) -> Done {
        let suite = self.suites.iter().find(|suite| suite.name == cycle.suite);
        let cluster =
            |name: &ClusterName| self.clusters.iter().find(|seen| seen.system.name == *name);
        let (Some(suite), Some(mut home)) = (suite, cluster(&cycle.cluster)) else {
            cycle.state = CycleState::Failed;
            cycle.remark = "its suite or its cluster was taken out of the site file".to_owned();
            return Ok(());
        };
        let (user, is_over) = (self.user_of(suite), self.now >= cycle.deadline);
        let elsewhere = target
            .filter(|&name| *name != cycle.cluster)
            .and_then(cluster);
        let find = |seen: &Seen, cycle: &Cycle, is_new| match seen.survey {
            Some(_) => seen.system.find(cycle, &user, is_new),
            None => Err(held_up(format!("{} does not answer", seen.system.name))),
        };
        let mut found = find(home, cycle, is_new)?;
        let waiting = found
            .as_ref()
            .filter(|job| job.started.is_none() && job.ended.is_none());
        if let Some(Sighting { job, .. }) = waiting.filter(|_| is_over || elsewhere.is_some()) {
            home.system.withdraw(*job)?;
            // It is given up only once it is known never to have started.
            found = find(home, cycle, false)?;
            if found
                .take_if(|job| job.started.is_none() && job.ended.is_some())
                .is_some()
            {
                cycle.job = None;
            }
        }
        if found.is_none() && cycle.job.is_some() {
            return lose(cycle, self.now);
        }
        if found.is_none() && is_over {
            cycle.state = CycleState::Missed;
            return Ok(());
        }
        if let Some(seen) = elsewhere.filter(|_| found.is_none()) {
            (home, cycle.cluster, cycle.state) = (seen, seen.system.name.clone(), CycleState::Due);
            self.store(cycle)?;
            found = find(home, cycle, true)?;
        }
        match found {
            Some(job) => note(cycle, job),
            None => {
                target.ok_or_else(|| held_up("no cluster has the nodes for it".to_owned()))?;
                let person = self.door.person_named(user.clone());
                if person.is_guest() {
                    return Err(held_up(format!("this centre cannot act as {user}")));
                }
                cycle.job = Some(home.system.submit(suite, person, cycle)?);
                cycle.state = CycleState::Queued;
            }
        }
        Ok(())
    }

    /// Raises what its state calls for. Each matter is raised once, however often it is asked for.
    fn tell(&mut self, cycle: &Cycle) {
        let suite = self.suites.iter().find(|suite| suite.name == cycle.suite);
        let time = suite.map_or(Seconds::ZERO, |suite| suite.time);
        let how = match cycle.state {
            CycleState::OnTime => return,
            CycleState::Late => "was late",
            CycleState::Failed => "failed",
            CycleState::Missed => "did not start by its deadline",
            _ if self.now > cycle.deadline => "is late",
            _ if !cycle.remark.is_empty() => return self.warn(cycle, &cycle.remark),
            _ if cycle.started.unwrap_or(self.now) + time > cycle.deadline => {
                return self.warn(
                    cycle,
                    "it did not start soon enough for its whole time limit",
                );
            }
            _ => return,
        };
        let why = if cycle.remark.is_empty() { "" } else { ": " };
        let text = format!("{} {how}{why}{}", self.title(cycle), cycle.remark);
        let matter = if how.ends_with("late") {
            "late"
        } else {
            cycle.state.name()
        };
        self.worries
            .extend(cycle.state.is_open().then(|| text.clone()));
        self.raise(
            format!("{} {matter}", super::job_name(&cycle.suite, cycle.due)),
            text,
        );
    }
}

fn held_up(cause: String) -> Refusal {
    Refusal::new(RefusalKind::Unavailable, cause, "")
}

/// Its job was submitted, and may have run, so it is not submitted again.
fn lose(cycle: &mut Cycle, now: Time) -> Done {
    let cause = format!("{} has no record of its job", cycle.cluster);
    if now > cycle.deadline + Seconds::DAY {
        (cycle.state, cycle.remark) = (CycleState::Failed, cause.clone());
    }
    Err(held_up(cause))
}

fn note(
    cycle: &mut Cycle,
    Sighting {
        job,
        started,
        ended,
    }: Sighting,
) {
    (cycle.job, cycle.started, cycle.remark) = (Some(job), started, String::new());
    cycle.ended = ended.as_ref().map(|(at, _)| *at);
    cycle.state = match ended {
        None if started.is_none() => CycleState::Queued,
        None => CycleState::Running,
        Some((at, state)) if state == "COMPLETED" && at <= cycle.deadline => CycleState::OnTime,
        Some((_, state)) if state == "COMPLETED" => CycleState::Late,
        Some((_, state)) => {
            cycle.remark = format!("job {job} on {} ended as {state}", cycle.cluster);
            CycleState::Failed
        }
    };
}
