//! Each project's dates, and the grants, top-ups and refunds that the centre's staff give.

use centre::Fault;
use ledger::Period;
use protocol::{AddProject, GetProjects, MoveMoney, Movement, Profile};
use sched::JobId;
use site::{Bytes, Seconds, Su, Time};

use super::Year;
use crate::cast::{Project, Story};
use crate::driver::Driver;
use crate::workload::{STREAMS, Stream};
use crate::{Error, Result};

/// Every grant is a multiple of this, and enough for several of the largest jobs.
const ROUND_SU: i64 = 2_000_000;
/// What a project that runs low has spent by the end.
const LOW_SPENT: f64 = 0.93;

impl Year {
    pub(super) fn add_project(&mut self, index: usize) -> Result {
        let project = &self.projects[index];
        let margin = match project.story {
            Story::Low => 0.7,
            _ => 0.9 + 1.3 * self.random.f64(),
        };
        let rounds = (self.expected_su(project) * margin / ROUND_SU as f64).ceil() as i64;
        let ends = Some(self.end_of(project));
        let project = AddProject {
            name: project.name.clone(),
            description: project.description.to_owned(),
            members: project.members[1..].to_vec(),
            leads: project.members[..1].to_vec(),
            shares: 1,
            unlimited: false,
            grant: Some((
                Su::whole(rounds.max(2) * ROUND_SU),
                Period { starts: None, ends },
            )),
            profile: Profile {
                field: project.field.to_owned(),
                institution: project.institution.to_owned(),
                storage_bytes: Bytes(200 * Bytes::GIB.0),
                ends,
                ..Profile::default()
            },
        };
        self.driver.administer(project).map(drop)
    }

    fn end_of(&self, project: &Project) -> Time {
        let days = |days: u64| Seconds(days * Seconds::DAY.0);
        match project.story {
            Story::Expired => self.moment(0.85),
            Story::Closed => self.moment(0.6),
            Story::NearItsEnd => self.last + days(12),
            Story::Ordinary | Story::Low => self.last + days(180 + (project.begins * 200.0) as u64),
        }
    }

    /// How much a project submits to a stream at some time, beside the others.
    pub(super) fn eagerness(&self, project: &Project, stream: &Stream, at: Time) -> f64 {
        match (self.moment(project.begins)..self.end_of(project)).contains(&at) {
            true => project.weight * stream.appeal(project.appetite),
            false => 0.0,
        }
    }

    /// Roughly what a project will spend over the whole history.
    fn expected_su(&self, project: &Project) -> f64 {
        const SAMPLES: u32 = 20;
        let site = self.driver.centre.site();
        let minutes = self.last.since(self.first).0 as f64 / 60.0 / f64::from(SAMPLES);
        let of_stream = |stream: &Stream| {
            let quote = centre::quote(site.clone(), &stream.ask(40, 1), 1);
            let su_per_core_minute =
                quote.map_or(0.0, |quote| quote.su.0 as f64 / 1e6 / 40.0 / 60.0);
            let times = (0..SAMPLES)
                .map(|sample| self.moment((f64::from(sample) + 0.5) / f64::from(SAMPLES)));
            let shares = times.map(|at| {
                let all = self
                    .projects
                    .iter()
                    .map(|other| self.eagerness(other, stream, at));
                self.eagerness(project, stream, at) / all.sum::<f64>()
            });
            shares.sum::<f64>() * stream.demand * minutes * su_per_core_minute
        };
        STREAMS.iter().map(of_stream).sum()
    }
}

/// Whether a project would submit now. One that is nearly out is topped up, unless its story is
/// to run low: that one keeps to a pace that leaves it a little at the end.
pub fn can_afford(driver: &mut Driver, project: &Project, first: Time, last: Time) -> Result<bool> {
    let view = driver
        .administer(GetProjects::named(project.name.as_str()))?
        .remove(0);
    let (has, allocation) = (view.balance.available_su.0, view.balance.allocation_su.0);
    if project.story == Story::Low {
        let progress = driver.now.since(first).0 as f64 / last.since(first).0 as f64;
        return Ok((view.balance.used_su.0 as f64) < allocation as f64 * LOW_SPENT * progress);
    }
    if has < allocation / 6 {
        let rounds = (allocation / 2 / Su::whole(ROUND_SU).0).max(1);
        driver.administer(MoveMoney {
            movement: Movement::Grant {
                project: project.name.to_string(),
                amount: Su::whole(rounds * ROUND_SU),
                period: Period {
                    starts: None,
                    ends: view.profile.ends,
                },
            },
            reason: "a top-up".to_owned(),
        })?;
    }
    Ok(true)
}

pub fn refund(driver: &mut Driver, job: JobId) -> Result {
    let refund = MoveMoney {
        movement: Movement::Refund {
            job: job.into(),
            amount: None,
        },
        reason: "it ran out of memory through no fault of its own".to_owned(),
    };
    match driver.administer(refund) {
        // It may have ended too soon to cost anything.
        Ok(_) | Err(Error::Centre(Fault::Refused(_))) => Ok(()),
        Err(error) => Err(error),
    }
}
