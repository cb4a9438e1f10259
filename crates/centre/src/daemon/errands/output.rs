//! Finding a job's output file, and having it read as the job's owner.

use std::path::{Path, PathBuf};

use engine::PatternFacts;
use protocol::{Output, Person, ReadOutput, Refusal, RefusalKind};
use sched::JobRef;
use slurm::live::Slurm;

use super::{Done, Errand, unavailable};
use crate::daemon::deputy::{self, Excerpt};
use crate::state::no_such_job;

/// Its owner, and the files of its output and of its errors.
type Files = (Person, [PathBuf; 2]);

fn none_yet(job: JobRef) -> Refusal {
    Refusal::new(
        RefusalKind::Missing,
        format!("job {job} has no output file"),
        "a batch job has one from when it starts",
    )
}

impl Errand<'_> {
    pub(super) fn output(&self, read: &ReadOutput) -> Done<Output> {
        let (owner, files) = match self.slurm() {
            Some(slurm) => self.slurm_files(&slurm, read.job)?,
            None => self.embedded_files(read.job)?,
        };
        let path = &files[usize::from(read.errors)];
        let Excerpt {
            bytes,
            offset,
            size,
        } = deputy::read(&owner, path, read.offset)?;
        Ok(Output {
            path: path.to_string_lossy().into_owned(),
            errors_apart: files[0] != files[1],
            text: bytes.lossy().into_owned(),
            offset,
            end: offset + bytes.0.len() as u64,
            size,
        })
    }

    /// Of an array, those of its last task to start.
    fn embedded_files(&self, job: JobRef) -> Done<Files> {
        let views = self.views(job)?;
        let view = views
            .iter()
            .max_by_key(|view| view.run.as_ref().map(|run| run.started))
            .ok_or_else(|| no_such_job(job))?;
        self.viewer.must_read(job, &view.job.owner)?;
        let files = view
            .run
            .as_ref()
            .and_then(|run| Some([run.stdout.as_ref()?, run.stderr.as_ref()?]));
        Ok((
            view.spec.submitter.clone(),
            files
                .ok_or_else(|| none_yet(job))?
                .map(|file| file.as_path().to_owned()),
        ))
    }

    fn slurm_files(&self, slurm: &Slurm, job: JobRef) -> Done<Files> {
        let (row, _) = self.row(job)?;
        row.started.ok_or_else(|| none_yet(job))?;
        let owner = self.account(&row.user)?;
        let remembered = slurm
            .output_files(job)
            .ok()
            .flatten()
            .filter(|[user, ..]| user == row.user.as_str());
        let origin = slurm.origin(job).map_err(unavailable)?;
        let default = if job.task.is_some() {
            "slurm-%A_%a.out"
        } else {
            "slurm-%j.out"
        };
        let given = |pattern: Option<String>| {
            pattern.filter(|pattern| !matches!(pattern.as_str(), "" | "N/A" | "(null)"))
        };
        let [out, errors] = match (remembered, &origin) {
            (Some([_, out, errors]), _) => [Some(out), Some(errors)],
            // The controller forgets a job within minutes, and accounting has only how it was asked for.
            (None, Some(origin)) => self.output_patterns(slurm, &owner, job, origin),
            (None, None) => return Err(none_yet(job)),
        };
        let facts = PatternFacts {
            job: origin.as_ref().map_or(job.id.0, |origin| origin.id),
            array: job.task.map(|task| (job.id.0, task)),
            name: &row.name,
            user: row.user.as_str(),
            ..PatternFacts::default()
        };
        let folder = Path::new(origin.as_ref().map_or("/", |origin| &origin.folder));
        let out = given(out).unwrap_or(default.to_owned());
        let errors = given(errors).unwrap_or(out.clone());
        Ok((
            owner,
            [out, errors]
                .map(|pattern| folder.join(engine::output_path(pattern.as_bytes(), &facts))),
        ))
    }
}
