//! Why a job waits, and what would start it sooner.

mod ended;

pub use ended::how;
use protocol::{Explanation, JobView, Neighbour, Reply, State};
use sched::{Ask, Change, Hold, Job, JobId, JobRef, Outlook, Progress, Reason, Survey};
use site::{Su, Time, hostlist};

use super::access::Viewer;
use super::history::{no_such_job, records_of, worst_ended};
use super::purse::{first_quote, longest_time};
use super::{Answer, Centre, Done};

/// How many neighbours are listed.
const LISTED: usize = 5;
/// How many other partitions are suggested: the cheapest.
const OTHER_PARTITIONS: usize = 2;

fn begin(job: JobRef, view: &JobView, summary: String) -> Explanation {
    Explanation {
        reason: view.reason,
        cause: view.cause.as_deref().cloned(),
        ..Explanation::new(job, view.state, summary)
    }
}

impl Centre {
    pub(super) fn why(&self, viewer: Viewer, job: JobRef, now: Time) -> Done<Answer> {
        if self.is_on_slurm() {
            let runs = self.runs_named(job)?;
            let last = runs.last().ok_or_else(|| no_such_job(job))?;
            viewer.must_read(job, &last.owner)?;
            return Ok(Answer::Now(Reply::Why(
                ended::explain_runs(job, &runs, &self.site().timezone).into(),
            )));
        }
        let target = self.canonical(job)?;
        let zone = self.site().timezone.clone();
        // Of an array, the part that still waits is the one that people ask about.
        let Some(job) = self.sched.parts(target).min_by_key(|job| job.run.is_some()) else {
            return Ok(Answer::Deferred(Box::new(move |store| {
                let view = worst_ended(store, target)?;
                viewer.must_read(target, &view.job.owner)?;
                Ok(Reply::Why(
                    ended::explain(target, &view, &records_of(store, target)?, &zone).into(),
                ))
            })));
        };
        viewer.must_read(target, &job.owner)?;
        let credit = self.credit(now);
        let survey = self.sched.survey(now, &credit);
        let view = self
            .live_view(job, Some(&survey), false, now)
            .ok_or_else(|| no_such_job(target))?;
        let mut why = match view.reason {
            Some(reason) => self.why_waiting(target, &view, reason, &survey, now)?,
            None => self.why_running(target, &view),
        };
        if target.task.is_none() && job.array.is_some() {
            let count = |running| {
                self.sched
                    .parts(target)
                    .filter(|job| job.run.is_some() == running)
                    .map(|job| job.count())
                    .sum::<u32>()
            };
            why.details.push(format!(
                "Of this array's tasks, {} are running and {} are waiting.",
                count(true),
                count(false)
            ));
        }
        if let Some(before) = self
            .store
            .runs_of(job)?
            .iter()
            .rfind(|run| run.ended.is_some())
        {
            let how = ended::how(
                before.state,
                before.detail.cause.as_ref(),
                before.detail.exit,
            );
            why.details.push(format!(
                "It was requeued: its run number {} {how}.",
                before.attempt + 1
            ));
        }
        Ok(Answer::Now(Reply::Why(why.into())))
    }

    fn show(&self, time: Time) -> String {
        time.show(&self.site().timezone)
    }

    fn why_running(&self, target: JobRef, view: &JobView) -> Explanation {
        let mut why = begin(target, view, format!("Job {target} is running."));
        let Some(run) = &view.run else { return why };
        if view.state == State::Completing {
            why.summary = format!(
                "Job {target} is being stopped: it {}.",
                ended::how(view.state, view.cause.as_deref(), run.exit)
            );
        }
        let nodes = hostlist::fold(run.shares.iter().map(|share| share.node.as_str()));
        why.details.push(format!(
            "It started on {nodes} at {}, and has run for {}.",
            self.show(run.started),
            run.elapsed
        ));
        why.details.push(format!(
            "It reaches its time limit at {}.",
            self.show(run.started + run.time_limit)
        ));
        why
    }

    fn why_waiting(
        &self,
        target: JobRef,
        view: &JobView,
        reason: Reason,
        survey: &Survey,
        now: Time,
    ) -> Done<Explanation> {
        let job = &*view.job;
        let mut why = begin(target, view, format!("Job {target} is waiting: {reason}."));
        let update = format!("scontrol update JobId={target}");
        match reason {
            Reason::Held(Hold::User) => why
                .advice
                .push(format!("Release it: scontrol release {target}")),
            Reason::Held(Hold::Administrator) => why
                .advice
                .push("Ask an administrator to release it.".to_owned()),
            Reason::Dependency | Reason::DependencyNeverSatisfied => {
                why.details
                    .extend(
                        job.dependencies
                            .terms
                            .iter()
                            .filter_map(|term| match term.progress {
                                Progress::Met => None,
                                Progress::Impossible => {
                                    Some(format!("{} can no longer be met.", term.condition))
                                }
                                _ => Some(format!("{} is not met yet.", term.condition)),
                            }),
                    );
                why.advice
                    .push(format!("Let it start regardless: {update} Dependency="));
                why.advice.extend(
                    (reason == Reason::DependencyNeverSatisfied)
                        .then(|| format!("Or cancel it: scancel {target}")),
                );
            }
            Reason::BeginTime(begin) => {
                why.details
                    .push(format!("It may start from {}.", self.show(begin)));
                why.advice
                    .push(format!("Let it start at once: {update} StartTime=now"));
            }
            Reason::ArrayThrottle(tasks) => why.advice.push(format!(
                "Let more run at once: {update} ArrayTaskThrottle={}",
                tasks.saturating_mul(2)
            )),
            Reason::Limit(ceiling) => {
                let counts = |other: &Job| match ceiling.scope {
                    sched::Scope::Project => other.owner.project == job.owner.project,
                    sched::Scope::User => other.owner.user == job.owner.user,
                };
                self.wait_for_own(&mut why, &counts, survey);
            }
            Reason::Wallet => self.explain_wallet(&mut why, job, survey, now)?,
            Reason::ReservationOver => why.advice.push(format!(
                "Let it run outside the reservation: {update} Reservation="
            )),
            Reason::NodesUnavailable => {
                let nodes = self
                    .sched
                    .allocations(job)
                    .into_iter()
                    .flat_map(|(partition, _)| &self.site().partition(partition).nodes);
                let outages = nodes.filter_map(|&node| {
                    Some((&self.site().node(node).name, self.sched.outage(node)?))
                });
                why.details
                    .extend(outages.take(LISTED).map(|(name, outage)| {
                        format!(
                            "{name} has been out since {}: {}",
                            self.show(outage.since),
                            outage.reason
                        )
                    }));
                why.advice.push(
                    "Ask an administrator when they return, or choose another partition."
                        .to_owned(),
                );
            }
            Reason::ReservationNotStarted(_)
            | Reason::NodesReserved
            | Reason::Licences
            | Reason::Resources
            | Reason::Priority => {}
        }
        if let Some(outlook) = self.sched.outlook(job, now, &self.credit(now)) {
            self.explain_outlook(&mut why, view, outlook, survey, now);
        }
        Ok(why)
    }

    fn explain_wallet(&self, why: &mut Explanation, job: &Job, survey: &Survey, now: Time) -> Done {
        let project = &job.owner.project;
        let balance = self.ledger.wallet(project)?.balance(now);
        let Some(tariff) = self.cheapest(&self.sched.allocations(job)) else {
            return Ok(());
        };
        let worst_case = tariff.price(job.demand.time_limit);
        if let Err(ended) = self.check_active(project, now) {
            why.details
                .push(format!("It cannot start, because {}.", ended.cause));
            why.advice
                .push(format!("Cancel it, or wait: {}.", ended.remedy));
            return Ok(());
        }
        if let Some(room) = self
            .bounds
            .room(&job.owner)
            .filter(|&room| room < worst_case)
        {
            why.details.push(format!("It could cost {worst_case} SU, and the cap on {}'s share of {project} leaves {} SU beside their running jobs.", job.owner.user, room.max(Su::ZERO)));
            self.wait_for_own(why, &|other| other.owner == job.owner, survey);
            why.sooner
                .extend(longest_time(tariff, room.min(balance.available_su)));
            why.advice.push(format!(
                "A lead can raise the cap: hpcsite project member cap {project} {} SU",
                job.owner.user
            ));
            return Ok(());
        }
        why.details.push(format!(
            "It could cost {worst_case} SU in {}. Project {project} has {} SU left, of which running jobs hold {} SU.",
            job.demand.time_limit, balance.remaining_su, balance.held_su
        ));
        if worst_case <= balance.remaining_su {
            self.wait_for_own(why, &|other| other.owner.project == *project, survey);
        } else if balance.upcoming_su > Su::ZERO {
            why.details.push(format!(
                "Grants of {} SU have yet to start.",
                balance.upcoming_su
            ));
        }
        why.sooner
            .extend(longest_time(tariff, balance.available_su));
        why.advice.extend(
            why.sooner
                .iter()
                .map(|change| format!("The wallet could hold it now with {change}.")),
        );
        why.advice.push(format!(
            "An administrator can add what is missing: hpcsite wallet grant {project} {}",
            worst_case - balance.available_su
        ));
        Ok(())
    }

    /// Names the running jobs whose end will help, soonest first.
    fn wait_for_own(&self, why: &mut Explanation, counts: &dyn Fn(&Job) -> bool, survey: &Survey) {
        let running = self
            .sched
            .jobs()
            .filter(|job| job.run.is_some() && counts(job));
        why.in_the_way = self.soonest_to_end(running.map(|job| job.id), survey);
        why.details.extend(why.in_the_way.first().and_then(|first| {
            Some(format!(
                "It waits for running jobs to end; job {} will have by {}.",
                first.job,
                self.show(first.until?)
            ))
        }));
    }

    fn soonest_to_end(&self, jobs: impl Iterator<Item = JobId>, survey: &Survey) -> Vec<Neighbour> {
        let mut jobs: Vec<_> = jobs.filter_map(|id| self.sched.job(id)).collect();
        jobs.sort_by_key(|job| (job.run.as_ref().map(sched::Run::until), job.id));
        jobs.into_iter()
            .take(LISTED)
            .map(|job| self.neighbour(job, survey))
            .collect()
    }

    fn neighbour(&self, job: &Job, survey: &Survey) -> Neighbour {
        Neighbour {
            job: job.reference().to_string(),
            user: job.owner.user.clone(),
            project: job.owner.project.clone(),
            cores: self.allocation_of(job).cores,
            priority: job.run.is_none().then(|| survey.standing(job).1.total()),
            until: job.run.as_ref().map(sched::Run::until),
        }
    }

    fn explain_outlook(
        &self,
        why: &mut Explanation,
        view: &JobView,
        outlook: Outlook,
        survey: &Survey,
        now: Time,
    ) {
        let ahead = outlook.ahead.iter().filter_map(|&id| self.sched.job(id));
        why.jobs_ahead = ahead.clone().map(|job| u64::from(job.count())).sum();
        why.ahead = ahead
            .take(LISTED)
            .map(|job| self.neighbour(job, survey))
            .collect();
        why.in_the_way = self.soonest_to_end(outlook.in_the_way.into_iter(), survey);
        let priority = *why.priority.insert(view.priority);
        let nice = if priority.nice == 0 {
            String::new()
        } else {
            format!(", less {} for --nice", priority.nice)
        };
        why.details.push(format!(
            "Its priority is {}: {} for fair share, {} for age, {} for size and {} for its partition{nice}.",
            priority.total(), priority.fair_share, priority.age, priority.size, priority.partition
        ));
        why.details.push(match why.jobs_ahead {
            0 => "No job is ahead of it for the same nodes.".to_owned(),
            1 => "1 job is ahead of it for the same nodes.".to_owned(),
            jobs => format!("{jobs} jobs are ahead of it for the same nodes."),
        });
        if let Some(planned) = &outlook.planned {
            let (at, wait) = (self.show(planned.start), planned.start.since(now));
            why.details.push(match outlook.protected {
                true => format!("It should start by {at}, in {wait}, on {}; sooner if other jobs end before their limits.", hostlist::fold(planned.nodes.iter().map(|node| node.as_str()))),
                false => format!("It is too far back to have a planned start. The jobs that have one leave room at {at}, in {wait}, and others will come first."),
            });
        }
        why.planned = outlook.planned.filter(|_| outlook.protected);
        let (partitions, smaller): (Vec<_>, Vec<_>) = outlook
            .sooner
            .into_iter()
            .partition(|change| matches!(change, Change::Partition(_)));
        why.advice.extend(
            smaller
                .iter()
                .map(|change| format!("It would start now with {change}.")),
        );
        why.sooner = smaller;
        let mut priced: Vec<_> = partitions
            .into_iter()
            .filter_map(|change| Some((self.price_with(view, &change)?, change)))
            .collect();
        priced.sort_by_key(|&(price, _)| price);
        for ((su, preemptible), change) in priced.into_iter().take(OTHER_PARTITIONS) {
            let risk = if preemptible {
                ", where it may be preempted"
            } else {
                ""
            };
            why.advice.push(format!(
                "It would start now with {change}{risk}, for at most {su} SU."
            ));
            why.sooner.push(change);
        }
    }

    /// A job's worst case in another partition, and whether jobs are preempted there.
    fn price_with(&self, view: &JobView, change: &Change) -> Option<(Su, bool)> {
        let Change::Partition(name) = change else {
            return None;
        };
        let ask = Ask {
            partitions: vec![name.to_string()],
            time_limit: Some(view.job.demand.time_limit),
            ..view.spec.details.ask.clone()
        };
        let admitted = self.sched.admit(&ask, &view.job.owner).ok()?;
        let partition = self.site().partition(admitted.allocations.first()?.0);
        Some((
            first_quote(self.site(), &admitted, 1).su,
            !partition.preempted_by.is_empty(),
        ))
    }
}
