//! Production suites and maintenance windows.
//!
//! Each round looks at the clusters, shifts the suites if need be, makes the reservations right, and
//! moves each cycle on. A round can be cut off anywhere and run again. A cycle is stored, with the
//! one cluster that may have it, before its job is submitted, and that cluster is asked for the job
//! by name before every submission. So no cycle runs twice.

mod cycles;
mod plan;
mod steering;
mod system;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use protocol::{Cycle, CycleState, Fitness, Refusal};
use sched::Reservation;
use site::duty::Suite;
use site::{ClusterName, EngineKind, ReservationName, Seconds, Site, Time, UserName};
use store::Roster;

use self::plan::{Need, PREFIX, Want};
pub use self::steering::{report, steer};
use self::system::{Survey, System};
use super::Door;
use crate::belongings::stamp;

type Done<T = ()> = Result<T, Refusal>;

/// Slurm looks at every reservation for every job.
const MOST_RESERVED: usize = 500;
/// A late cycle's reservation grows by this much at a time.
const STRETCH: u64 = 120;

fn job_name(suite: &str, due: Time) -> String {
    format!("{suite}-{}", stamp(due))
}

fn reservation_name(suite: &str, due: Time) -> String {
    format!("{PREFIX}{}", job_name(suite, due))
}

/// What outlasts a round.
#[derive(Default)]
pub struct Keeper {
    site: Option<Arc<Site>>,
    shifted_to: Option<ClusterName>,
    next_round: Time,
    last_round: Time,
    unfit_since: Option<Time>,
    announced: BTreeSet<String>,
}

struct Round<'a> {
    door: &'a Door,
    site: &'a Site,
    now: Time,
    roster: Roster,
    /// Those that have a project.
    suites: Vec<&'a Suite>,
    /// Those that suites may run on come first, and of them the one that has the suites.
    clusters: Vec<Seen<'a>>,
    worries: Vec<String>,
}

struct Seen<'a> {
    system: System<'a>,
    /// `None` if it does not answer.
    survey: Option<Survey>,
    /// `None` unless suites may run on it.
    fitness: Option<Fitness>,
    /// The reservations that it is to have.
    placed: Vec<Reservation>,
}

impl Keeper {
    pub fn tick(&mut self, door: &Door, site: &Arc<Site>) {
        let now = Time::now();
        let Ok(Ok(roster)) = door.look(|centre, _| centre.store().roster()) else {
            return;
        };
        let is_same_site = self
            .site
            .replace(site.clone())
            .is_some_and(|was| Arc::ptr_eq(&was, site));
        if !is_same_site {
            self.announced.clear();
        } else if (self.last_round..self.next_round).contains(&now)
            && roster.shifted_to == self.shifted_to
        {
            return;
        }
        let pause = match site.engine {
            EngineKind::Embedded => Seconds(2),
            EngineKind::Slurm => site.slurm.poll,
        };
        let dues = site
            .duty
            .suites
            .iter()
            .flat_map(|suite| suite.cycles(now + Seconds(1)..now + pause, &site.timezone));
        (self.last_round, self.next_round) = (now, dues.min().unwrap_or(now + pause));
        self.shifted_to = roster.shifted_to;
        let worries = Round::begin(door, site).and_then(|mut round| {
            round.shift_if_unfit(&mut self.unfit_since)?;
            round.announce(&mut self.announced)?;
            round.run().map(|()| round.worries)
        });
        (door.worries).set(
            "suites",
            worries.unwrap_or_else(|refusal| vec![format!("suites: {}", refusal.cause)]),
        );
    }
}

impl<'a> Round<'a> {
    fn begin(door: &'a Door, site: &'a Arc<Site>) -> Done<Round<'a>> {
        let own = site.clone();
        let (roster, can_run) = door.look(move |centre, _| {
            let can_run = Vec::from_iter(own.duty.suites.iter().map(|suite| centre.can_run(suite)));
            centre
                .store()
                .roster()
                .map(|roster| (roster, can_run))
                .map_err(crate::Fault::from)
        })??;
        let (mut suites, mut worries) = (Vec::new(), Vec::new());
        for (suite, can_run) in site.duty.suites.iter().zip(can_run) {
            match can_run {
                true => suites.push(suite),
                false => worries.push(format!(
                    "suite {} does not run until there is a project {}",
                    suite.name, suite.project
                )),
            }
        }
        let standby = site.duty.production.standby.as_ref();
        let on_duty = standby
            .filter(|&name| roster.shifted_to.as_ref() == Some(name))
            .unwrap_or(&site.name);
        let in_hand = roster
            .upgrade
            .as_ref()
            .and_then(|upgrade| upgrade.in_hand());
        let look_at = |system: System<'a>| {
            let (survey, name) = (system.survey(site), &system.name);
            let mut faults = match &survey {
                Ok(survey) => survey.faults(site),
                Err(refusal) => vec![format!("it does not answer: {}", refusal.cause)],
            };
            faults.extend((in_hand == Some(name)).then(|| "it is being upgraded".to_owned()));
            let fitness = (*name == site.name || standby == Some(name)).then(|| Fitness {
                cluster: name.clone(),
                has_suites: name == on_duty,
                fit: faults.is_empty(),
                faults,
            });
            Seen {
                system,
                survey: survey.ok(),
                fitness,
                placed: Vec::new(),
            }
        };
        let mut clusters = Vec::from_iter(System::all(door, site).into_iter().map(look_at));
        clusters.sort_by_key(|seen| (seen.fitness.is_none(), seen.system.name != *on_duty));
        Ok(Round {
            door,
            site,
            now: Time::now(),
            roster,
            suites,
            clusters,
            worries,
        })
    }

    fn fitness(&self) -> impl Iterator<Item = &Fitness> {
        self.clusters
            .iter()
            .filter_map(|seen| seen.fitness.as_ref())
    }

    fn user_of(&self, suite: &Suite) -> UserName {
        (suite.user.as_ref())
            .unwrap_or(&self.door.owner().name)
            .clone()
    }

    fn amend_roster(&mut self, amend: impl Fn(&mut Roster) + Send + 'static) -> Done {
        let before = self.roster.clone();
        amend(&mut self.roster);
        if self.roster == before {
            return Ok(());
        }
        self.door.change(move |centre, _| {
            let mut roster = centre.store().roster()?;
            amend(&mut roster);
            Ok(centre.store().put_roster(&roster)?)
        })
    }

    fn raise(&self, matter: String, text: String) {
        self.door.raise_unawaited(matter, text);
    }

    fn announce(&self, announced: &mut BTreeSet<String>) -> Done {
        for window in &self.site.duty.windows {
            let is_near =
                (window.during.start - window.notice..window.during.end).contains(&self.now);
            if is_near && !announced.contains(&window.name) {
                let own = window.clone();
                (self.door).change(move |centre, now| Ok(centre.announce_window(&own, now)?))?;
                announced.insert(window.name.clone());
            }
        }
        Ok(())
    }

    fn run(&mut self) -> Done {
        let mut open = self.door.read(store::Store::open_cycles)?;
        let new = self.newly_due();
        open.extend(new.iter().cloned());
        let coming = self.coming();
        let targets = self.place(&open, &coming);
        let has_reserved = self.clusters.iter().any(|seen| {
            let had = |survey: &Survey| survey.reservations.iter().any(plan::is_ours);
            !seen.placed.is_empty() || seen.survey.as_ref().map_or(self.roster.has_reserved, had)
        });
        self.amend_roster(move |roster| roster.has_reserved = has_reserved)?;
        for seen in &self.clusters {
            let faults = seen.reserve(self.now).into_iter().chain(self.clear(seen));
            let worries = Vec::from_iter(
                faults.map(|fault| format!("{}: {}", seen.system.name, fault.cause)),
            );
            self.worries.extend(worries.into_iter().take(3));
        }
        self.move_on(open, &new, &targets)?;
        for suite in self.suites.clone() {
            let next = coming.iter().find(|cycle| cycle.suite == suite.name);
            if let Some(cycle) = next.filter(|cycle| !targets.contains_key(&cycle_key(cycle))) {
                self.warn(cycle, "no cluster has the nodes for it");
            }
        }
        Ok(())
    }

    /// Finds each cycle nodes, on the cluster that has the suites if it can. Returns where.
    fn place(&mut self, open: &[Cycle], coming: &[Cycle]) -> BTreeMap<String, ClusterName> {
        let mut left = Vec::from_iter(open.iter().chain(coming));
        left.sort_by_key(|cycle| cycle.state != CycleState::Running);
        let mut targets = BTreeMap::new();
        for index in 0..self.clusters.len() {
            let seen = &self.clusters[index];
            let (Some(survey), name) = (&seen.survey, &seen.system.name) else {
                continue;
            };
            let takes_cycles = seen
                .fitness
                .as_ref()
                .is_some_and(|own| own.has_suites || own.fit);
            let windows = self.site.duty.windows.iter();
            let windows = windows.filter(|window| {
                window.cluster.as_ref().unwrap_or(&self.site.name) == name
                    && window.during.end > self.now
            });
            let mut wants = Vec::from_iter(windows.filter_map(|window| {
                Some(Want {
                    // A window that is moved is another, since Slurm moves none that has begun.
                    name: reservation_name(&window.name, window.during.start)
                        .parse()
                        .ok()?,
                    during: window.during.clone(),
                    user: self.door.owner().name.clone(),
                    need: Need::These(window.nodes.clone()),
                })
            }));
            let may_run_here = |cycle: &&&Cycle| match cycle.state {
                CycleState::Running => cycle.cluster == *name,
                _ => takes_cycles && cycle.deadline > self.now,
            };
            wants.extend(
                left.iter()
                    .filter(may_run_here)
                    .filter_map(|cycle| self.want(cycle)),
            );
            let placed = plan::place(survey, &wants);
            let names = BTreeSet::from_iter(placed.iter().map(|one| one.name.as_str()));
            for cycle in left.extract_if(.., |cycle| names.contains(cycle_key(cycle).as_str())) {
                targets.insert(cycle_key(cycle), name.clone());
            }
            self.clusters[index].placed = placed;
        }
        targets
    }

    fn want(&self, cycle: &Cycle) -> Option<Want> {
        let suite = self.suites.iter().find(|suite| suite.name == cycle.suite)?;
        let would_end = (self.now + suite.time).0.unsigned_abs();
        let need = Need::Some {
            count: suite.nodes as usize,
            partition: suite.partition.to_string(),
            rather_until: Time(
                (would_end + STRETCH / 2)
                    .next_multiple_of(STRETCH)
                    .cast_signed(),
            ),
        };
        Some(Want {
            name: cycle_key(cycle).parse::<ReservationName>().ok()?,
            during: cycle.due..cycle.deadline,
            user: self.user_of(suite),
            need: if cycle.state == CycleState::Running {
                Need::Same
            } else {
                need
            },
        })
    }

    /// Takes other jobs off the nodes of each cycle that is about to begin.
    fn clear(&self, seen: &Seen) -> Vec<Refusal> {
        let soon = self.now + self.site.duty.production.clear;
        let near = Vec::from_iter(
            seen.placed
                .iter()
                .filter(|one| !one.maintenance && one.start <= soon),
        );
        let tenants = seen.survey.iter().flat_map(|survey| &survey.tenants);
        let others = tenants.filter(|job| {
            job.reservation
                .as_ref()
                .is_none_or(|name| !name.as_str().starts_with(PREFIX))
        });
        let mut faults = Vec::new();
        for job in others {
            let Some(cycle) = near
                .iter()
                .find(|one| job.until > one.start && !one.nodes.is_disjoint(&job.nodes))
            else {
                continue;
            };
            let (user, cluster, id) = (job.user.clone(), &seen.system.name, job.job);
            let what = format!(
                "took job {id} off its nodes on {cluster}, for {}",
                cycle.name
            );
            let text = format!(
                "Job {id} on {cluster} had nodes that a production run needs. It is back in the queue, unless it cannot be requeued, and has then been cancelled."
            );
            let told = seen.system.displace(id).and_then(|()| {
                self.door.change(move |centre, now| {
                    centre.log(&centre.host().owner, None, what, now)?;
                    Ok(centre.notify(
                        &user,
                        &format!("Job {id} has made way for production"),
                        &text,
                        now,
                    )?)
                })
            });
            faults.extend(told.err());
        }
        faults
    }
}

/// The name of its reservation.
fn cycle_key(cycle: &Cycle) -> String {
    reservation_name(&cycle.suite, cycle.due)
}

impl Seen<'_> {
    /// Makes its reservations those that were placed. What fails now is tried again next round.
    fn reserve(&self, now: Time) -> Vec<Refusal> {
        let present = self.survey.iter().flat_map(|survey| &survey.reservations);
        let mut present = BTreeMap::from_iter(
            present
                .filter(|one| plan::is_ours(one))
                .map(|one| (&one.name, one)),
        );
        let mut changes = Vec::new();
        for wanted in &self.placed {
            match present.remove(&wanted.name) {
                Some(has) if (has.end, &has.nodes) == (wanted.end, &wanted.nodes) => {}
                _ if wanted.end <= now => {}
                has => changes.push((wanted, has.is_some())),
            }
        }
        // Nodes are given up before they are taken.
        changes.sort_by_key(|(wanted, exists)| (wanted.maintenance, !exists));
        let lifted = present
            .into_keys()
            .map(|name| self.system.lift(name.clone()));
        let imposed = changes
            .into_iter()
            .map(|(wanted, exists)| self.system.impose(wanted.clone(), exists));
        lifted.chain(imposed).filter_map(Result::err).collect()
    }
}
