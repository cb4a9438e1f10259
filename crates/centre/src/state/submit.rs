//! Accepting a job: who pays, whether it is valid, and whether it can be paid for.

use std::collections::BTreeSet;

use protocol::{ArrayRange, Person, RefusalKind, Spec, State, Submission, Submitted, Work};
use sched::{ArrayPart, Dependencies, Ended, Hold, Job, JobId, Owner, TaskSet};
use site::{ProjectName, Time, limits};
use storage::stage::Directives;

use super::purse::first_quote;
use super::{Centre, Done, Live, refuse};

/// Names, comments and paths go to everyone who lists the queue, so they are kept small.
const LONGEST_TEXT: usize = 4096;

pub fn check_text(what: &str, length: usize) -> Done {
    match length > LONGEST_TEXT {
        true => refuse(
            RefusalKind::Invalid,
            format!("the {what} is longer than {LONGEST_TEXT} bytes"),
            "shorten it",
        ),
        false => Ok(()),
    }
}

fn check_sizes(submission: &Submission) -> Done {
    let details = &submission.details;
    if submission.script.0.len() > limits::SCRIPT_BYTES {
        let cause = format!(
            "the script is larger than {} MiB",
            limits::SCRIPT_BYTES >> 20
        );
        return refuse(
            RefusalKind::Invalid,
            cause,
            "move its data into a file that it reads",
        );
    }
    if submission
        .array
        .as_ref()
        .is_some_and(|array| array.tasks.is_empty() || details.work == Work::Allocation)
    {
        return refuse(
            RefusalKind::Invalid,
            "an array needs a script, and at least one task",
            "use sbatch --array=1-10",
        );
    }
    check_text("job's name", submission.name.len())?;
    check_text("comment", details.comment.len().max(details.wckey.len()))?;
    let files = [&details.stdin, &details.stdout, &details.stderr]
        .into_iter()
        .flatten();
    files
        .chain([&details.work_dir, &details.submit_dir])
        .try_for_each(|path| check_text("path", path.0.len()))
}

impl Centre {
    pub(super) fn submit(
        &mut self,
        caller: &Person,
        mut submission: Submission,
        now: Time,
    ) -> Done<Submitted> {
        check_sizes(&submission)?;
        let unread = Directives::check(&submission.script.0, self.site())?;
        let ask = &submission.details.ask;
        if ask.nice < 0 {
            self.may_favour(caller, "give a job a negative --nice")?;
        }
        let wants_starter =
            submission.starter && submission.project.is_none() && self.projects.is_empty();
        let starter_grant = (wants_starter && self.is_administrator(caller))
            .then(|| self.add_starter_project(caller, now))
            .transpose()?;
        let owner = Owner {
            user: caller.name.clone(),
            project: self.paying_project(caller, submission.project.as_deref())?,
        };

        let admitted = self.sched.admit(ask, &owner)?;
        let count = submission
            .array
            .as_ref()
            .map_or(1, |array| array.tasks.len());
        if let Some(ceiling) = self.sched.submission_ceiling(&owner, count) {
            return refuse(
                RefusalKind::Limit,
                ceiling,
                "submit it when some of the queued jobs have ended",
            );
        }
        self.check_affordable(&owner, &admitted, now)?;
        let past = self.resolve_dependencies(&mut submission.dependencies)?;

        let mut submitted = Submitted {
            id: self.sched.next_id(),
            cluster: self.site().name.to_string(),
            project: owner.project.clone(),
            quote: first_quote(self.site(), &admitted, count),
            planned: None,
            starter_grant,
            warnings: admitted
                .dropped
                .iter()
                .map(|misfit| format!("{misfit}, so it is left out"))
                .collect(),
        };
        submitted.warnings.extend(unread);
        let balance = self.ledger.wallet(&owner.project)?.balance(now);
        if count > 1 && !balance.unlimited && submitted.quote.su > balance.remaining_su {
            submitted.warnings.push(format!(
                "all {count} tasks could cost {} SU and {} has {} SU; tasks that it cannot cover will wait",
                submitted.quote.su, owner.project, balance.remaining_su
            ));
        }
        submitted
            .warnings
            .extend(self.warnings_of(&owner.project, &balance, now));
        submitted
            .warnings
            .extend(self.mail_warning(&submission.details.mail));
        if submission.test_only {
            submitted.planned = self
                .sched
                .soonest(&admitted, now.max(submission.begin.unwrap_or(now)));
            return Ok(submitted);
        }

        let tasks = submission.array.as_ref().map(|array| &array.tasks);
        let range = tasks.and_then(|tasks| {
            Some(ArrayRange {
                first: tasks.first()?,
                last: tasks.last()?,
                step: tasks.step(),
                count,
            })
        });
        let spec = Spec {
            submitter: caller.clone(),
            array: range,
            details: submission.details,
        };
        let spec = self
            .store
            .add_spec(spec, &submission.script, &submission.environment)?;
        let job = Job {
            array: submission.array.map(|array| ArrayPart {
                parent: submitted.id,
                tasks: array.tasks,
                throttle: array.throttle.filter(|&tasks| tasks > 0),
            }),
            not_before: submission.begin.unwrap_or(now),
            hold: submission.hold.then_some(Hold::User),
            dependencies: submission.dependencies,
            ..Job::new(submission.name, owner, admitted.demand, now)
        };
        let id = self.sched.submit(job, &past, now);
        self.live.insert(id, Live { spec, run: None });
        for module in software::loads::inherited(&submission.environment.0) {
            (self.store).add_load(&caller.name, Some(id.into()), &module, now)?;
        }
        self.apply_effects(now)?;
        Ok(submitted)
    }

    /// The project named, or the user's default one, if the user is a member of it.
    pub(super) fn paying_project(&self, user: &Person, named: Option<&str>) -> Done<ProjectName> {
        let user = &user.name;
        let own = || {
            self.projects
                .iter()
                .filter_map(|(name, project)| Some((name, project.member(user)?)))
        };
        let found = match named {
            Some(named) => self
                .project_named(named)
                .filter(|name| self.projects[*name].member(user).is_some()),
            None => self.default_project(user),
        };
        if let Some(project) = found {
            return Ok(project.clone());
        }
        let cause = match named {
            Some(named) => format!("{user} is not a member of a project named {named:?}"),
            None => {
                format!("{user} is not a member of any project, and every job is charged to one")
            }
        };
        let remedy = match own().map(|(name, _)| name.as_str()).collect::<Vec<_>>() {
            names if names.is_empty() => format!(
                "have an administrator run `hpcsite project add NAME --member {user} --grant SU`, or `hpcsite project member add NAME {user}`"
            ),
            names => format!("give --account one of {}", names.join(", ")),
        };
        refuse(RefusalKind::Project, cause, remedy)
    }

    /// Names each target by its array and task, and returns what has already ended of them.
    pub(super) fn resolve_dependencies(
        &mut self,
        dependencies: &mut Dependencies,
    ) -> Done<Vec<Ended>> {
        let mut roots = BTreeSet::new();
        for term in &mut dependencies.terms {
            term.progress = sched::Progress::Open;
            let Some(target) = term.condition.target_mut() else {
                continue;
            };
            self.flush()?;
            match self.canonical(*target) {
                Ok(found) => *target = found,
                Err(super::Fault::Refused(_)) => {
                    return refuse(
                        RefusalKind::Dependency,
                        format!("--dependency names job {target}, and there is none"),
                        "squeue and sacct list the jobs",
                    );
                }
                Err(fault) => return Err(fault),
            }
            roots.insert(target.id);
        }
        let mut past = Vec::new();
        for root in roots {
            past.extend(self.past_of(root)?);
        }
        Ok(past)
    }

    /// At most two ends: the parts that succeeded, and those that did not.
    fn past_of(&self, root: JobId) -> Done<Vec<Ended>> {
        let (good, bad): (Vec<_>, Vec<_>) = self
            .store
            .endings(root)?
            .into_iter()
            .partition(|&(_, state)| state == State::Completed);
        let ends = [(good, true), (bad, false)]
            .into_iter()
            .filter(|(parts, _)| !parts.is_empty())
            .map(|(parts, succeeded)| {
                let tasks: TaskSet = parts
                    .iter()
                    .flat_map(|(tasks, _)| tasks)
                    .flat_map(TaskSet::iter)
                    .collect();
                Ended {
                    root,
                    tasks: Some(tasks).filter(|tasks| !tasks.is_empty()),
                    succeeded,
                }
            });
        Ok(ends.collect())
    }
}
