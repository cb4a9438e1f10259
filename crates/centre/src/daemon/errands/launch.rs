//! Submitting for someone who is not at a terminal, exactly as their own `sbatch` would.

use protocol::{
    GetDraft, GetMachine, GetProjects, Launched, Person, Refusal, RefusalKind, Resubmit, Stage,
    Submission, SubmitScript, WhoAmI,
};
use sched::JobRef;
use site::{ProjectName, Time};
use slurm::Script;
use slurm::live::{Origin, Slurm};
use slurm::options::{Options, SBATCH};
use storage::stage::Directives;

use super::{Done, Errand, unavailable};
use crate::daemon::deputy;
use crate::state::{no_such_job, quote};

/// sbatch's options in a line that Slurm has recorded, which has lost its quotes. A command after
/// `--wrap` is in the stored script too, and what a job waited for is past.
pub fn options_of(submit_line: &str) -> Vec<String> {
    let words = submit_line
        .split_whitespace()
        .skip(1)
        .take_while(|word| !word.starts_with("--wra"));
    let mut words: Vec<_> = words.map(str::to_owned).collect();
    let operands =
        Options::new(&SBATCH, &words, |_| None).map_or(0, |options| options.operands.len());
    words.truncate(words.len() - operands);
    let mut has_value = false;
    words.retain(|word| {
        let name = word.split('=').next().unwrap_or_default();
        let waits = matches!(name, "--dependency" | "--begin")
            || name.starts_with("-d")
            || name.starts_with("-b");
        let is_value = std::mem::replace(
            &mut has_value,
            waits && (word.len() == 2 || word.starts_with("--") && !word.contains('=')),
        );
        !(waits || is_value || matches!(name, "--wait" | "-W" | "--hold" | "-H" | "--parsable"))
    });
    words
}

impl Errand<'_> {
    pub(super) fn submit(&self, job: SubmitScript) -> Done<Launched> {
        let (mut submission, mut warnings) = deputy::parse(self.caller, &job)?;
        warnings.extend(self.module_warnings(&job.script));
        submission.test_only |= job.test_only;
        let mut launched = match self.slurm() {
            Some(slurm) => {
                warnings.extend(Directives::check(&submission.script.0, &self.site)?);
                self.submit_to_slurm(&slurm, job.options, submission)?
            }
            None => self.submit_here(submission)?,
        };
        launched.warnings.extend(warnings);
        Ok(launched)
    }

    pub(super) fn resubmit(&self, &Resubmit { job, test_only }: &Resubmit) -> Done<Launched> {
        let Some(slurm) = self.slurm() else {
            return self.submit_here(Submission {
                test_only,
                ..self.call(GetDraft { job })?
            });
        };
        let (row, _) = self.row(job)?;
        self.viewer.must_own(job, &row.user)?;
        let origin = slurm
            .origin(job)
            .map_err(unavailable)?
            .ok_or_else(|| no_such_job(job))?;
        let script = self.slurm_script(&slurm, self.caller, job).ok_or_else(|| {
            let remedy = "submit its script yourself; Slurm keeps scripts with AccountingStoreFlags=job_script";
            Refusal::new(RefusalKind::Missing, format!("Slurm no longer has the script of job {job}"), remedy)
        })?;
        let mut options = options_of(&origin.submit_line);
        options.extend(job.task.map(|task| format!("--array={task}")));
        options.extend([
            format!("--account={}", row.project),
            "--chdir=.".to_owned(),
            format!("--job-name={}", origin.name),
        ]);
        self.submit(SubmitScript {
            script,
            options,
            folder: Some(origin.folder),
            test_only,
        })
    }

    fn submit_here(&self, submission: Submission) -> Done<Launched> {
        let test_only = submission.test_only;
        let submitted = self.call(submission)?;
        let launched = Launched {
            job: (!test_only).then_some(submitted.id),
            project: Some(submitted.project),
            quote: submitted.quote,
            start: submitted.planned.map(|planned| planned.start),
            jobs_waiting: 0,
            warnings: submitted.warnings,
        };
        Ok(self.with_the_queue(launched))
    }

    fn submit_to_slurm(
        &self,
        slurm: &Slurm,
        options: Vec<String>,
        submission: Submission,
    ) -> Done<Launched> {
        let tasks = submission
            .array
            .as_ref()
            .map_or(1, |array| array.tasks.len());
        let quote = quote(self.site.clone(), &submission.details.ask, tasks)?;
        let project = match &submission.project {
            Some(named) => named.parse::<ProjectName>().ok(),
            None => self.call(WhoAmI)?.default_project,
        };
        // Slurm would take such a job, and leave it waiting for ever.
        let mut warnings = Vec::new();
        for view in project
            .iter()
            .flat_map(|name| self.call(GetProjects::named(name.as_str())))
            .flatten()
        {
            if view.stage != Stage::Active {
                return Err(Refusal::new(
                    RefusalKind::Project,
                    format!("project {} is {}", view.name, view.stage.name()),
                    "use another project",
                ));
            }
            if !view.balance.unlimited && view.balance.remaining_su < quote.su_each {
                warnings.push(format!(
                    "it could cost more than the {} SU that {} has, so it will wait for a top-up",
                    view.balance.remaining_su, view.name
                ));
            }
            warnings.extend(view.warnings);
        }
        let mode = if submission.test_only {
            "--test-only"
        } else {
            "--parsable"
        };
        let args = [vec![mode.to_owned()], options].concat();
        let script = Some((
            submission.script.0,
            submission.details.submit_dir.lossy().into_owned(),
        ));
        let printed = deputy::run_slurm(slurm, self.caller, "sbatch", args, script)?;
        self.door.recent.queue.forget();
        let job = printed.job();
        let start = (printed.errors)
            .split_once(" to start at ")
            .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        Ok(self.with_the_queue(Launched {
            job,
            project,
            quote,
            start: start.map(Time),
            jobs_waiting: 0,
            warnings,
        }))
    }

    fn with_the_queue(&self, mut launched: Launched) -> Launched {
        if let Some(Ok(machine)) = launched.job.is_none().then(|| self.call(GetMachine)) {
            let own = machine
                .partitions
                .iter()
                .find(|one| one.partition == launched.quote.partition);
            launched.jobs_waiting = own.map_or(0, |own| own.jobs_waiting);
        }
        launched
    }

    /// From the controller while it remembers the job, and then from accounting if that stores it.
    pub(super) fn slurm_script(
        &self,
        slurm: &Slurm,
        owner: &Person,
        job: JobRef,
    ) -> Option<String> {
        let id = job.id.to_string();
        let commands = [
            ("scontrol", vec!["write", "batch_script", &id, "-"]),
            ("sacct", vec!["--batch-script", "--jobs", &id]),
        ];
        commands.into_iter().find_map(|(name, args)| {
            let printed = deputy::run_slurm(
                slurm,
                owner,
                name,
                args.into_iter().map(str::to_owned).collect(),
                None,
            )
            .ok()?;
            let script = &printed.out[printed.out.find("#!")?..];
            script
                .split("\nBatch Script for ")
                .next()
                .map(str::to_owned)
        })
    }

    /// The `--output` and `--error` of a job that the controller has forgotten.
    pub(super) fn output_patterns(
        &self,
        slurm: &Slurm,
        owner: &Person,
        job: JobRef,
        origin: &Origin,
    ) -> [Option<String>; 2] {
        let Ok(mut options) = Options::new(&SBATCH, options_of(&origin.submit_line), |_| None)
        else {
            return [None, None];
        };
        if let Some(script) = self
            .slurm_script(slurm, owner, job)
            .and_then(|script| Script::parse(script.into_bytes()).ok())
        {
            // A line that Slurm took and this does not still leaves those before it.
            let _ = options.add_directives(&script.directives);
        }
        ["output", "error"].map(|name| options.value(name).map(str::to_owned))
    }
}

#[cfg(test)]
mod tests {
    use super::options_of;

    #[test]
    fn a_recorded_line_gives_its_options_without_its_script_or_its_waits() {
        assert_eq!(
            options_of("sbatch -n 2 -d afterok:1 --begin=now --hold --time=5 job.sh -x"),
            ["-n", "2", "--time=5"]
        );
        assert_eq!(
            options_of("/usr/bin/sbatch -p gpu --wrap=ls -l /"),
            ["-p", "gpu"]
        );
    }
}
