//! How jobs, their tasks and steps, and signals to them are named.

use std::fmt;

use nix::sys::signal::Signal;
use protocol::{ArrayAsk, Selection, Warning};
use sched::{Condition, Dependencies, JobRef, TaskSet};
use site::{ParseError, Seconds};

use super::number;

const MOST_DEPENDENCIES: usize = 100_000;

/// Reads `12` or `12_3`.
pub fn job(text: &str) -> Result<JobRef, ParseError> {
    text.parse().map_err(|_| bad_job(text))
}

fn bad_job(text: &str) -> ParseError {
    let cause = format!("Invalid job id {}", site::text::quoted(text));
    ParseError::new(cause, "write it like 12, or 12_3 for a task")
}

/// A job or some of its tasks, and perhaps one step.
#[derive(Clone, Debug, PartialEq)]
pub struct JobSelector {
    pub selection: Selection,
    pub step: Option<StepName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepName {
    Batch,
    Number(u32),
}

/// Reads `12`, `12_3`, `12_[1-5,7]` or `12_*`, then an optional `.0` or `.batch`.
pub fn job_selector(text: &str) -> Result<JobSelector, ParseError> {
    let (name, step) = match text.split_once('.') {
        None => (text, None),
        Some((name, "batch")) => (name, Some(StepName::Batch)),
        Some((name, step)) => (
            name,
            Some(StepName::Number(step.parse().map_err(|_| bad_job(text))?)),
        ),
    };
    let (id, tasks) = name.split_once('_').unwrap_or((name, "*"));
    let tasks = (tasks != "*")
        .then(|| array(tasks))
        .transpose()?
        .map(|array| array.tasks);
    Ok(JobSelector {
        selection: Selection {
            id: job(id)?.id,
            tasks,
        },
        step,
    })
}

impl JobSelector {
    /// The narrowest single name that covers it.
    pub fn reference(&self) -> JobRef {
        let task = self.selection.tasks.as_ref().and_then(TaskSet::single);
        JobRef {
            id: self.selection.id,
            task,
        }
    }
}

impl fmt::Display for JobSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.selection.tasks {
            Some(tasks) if tasks.len() > 1 => write!(f, "{}_[{tasks}]", self.selection.id)?,
            _ => self.reference().fmt(f)?,
        }
        self.step.map_or(Ok(()), |step| write!(f, ".{step}"))
    }
}

impl fmt::Display for StepName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Batch => f.write_str("batch"),
            Self::Number(number) => number.fmt(f),
        }
    }
}

/// Reads `0-15`, `1,3,5` or `0-15:4`, then an optional `%N`.
pub fn array(text: &str) -> Result<ArrayAsk, ParseError> {
    let plain = text.replace(['[', ']'], "");
    let (tasks, throttle) = plain.split_once('%').unwrap_or((&plain, "0"));
    let tasks = tasks.parse::<TaskSet>().map_err(|error| {
        let message = error.to_string();
        let (cause, remedy) = message
            .rsplit_once("; ")
            .unwrap_or((&message, "write it like 0-15"));
        ParseError::new(cause, remedy)
    })?;
    Ok(ArrayAsk {
        tasks,
        throttle: Some(number(throttle)?).filter(|&most| most > 0),
    })
}

/// Reads `afterok:1:2,singleton`, with `?` in place of `,` if any one will do.
pub fn dependencies(text: &str) -> Result<Dependencies, ParseError> {
    let any = text.contains('?');
    if any && text.contains(',') {
        return Err(ParseError::about(
            text,
            "mixes , and ?",
            "use one of them throughout",
        ));
    }
    let mut conditions = Vec::new();
    // Slurm takes a bare id as `afterany`, and 0 as no dependency.
    for term in text
        .split([',', '?'])
        .map(str::trim)
        .filter(|term| !matches!(*term, "" | "0"))
    {
        if term.eq_ignore_ascii_case("singleton") {
            conditions.push(Condition::Singleton);
            continue;
        }
        let bare = term.starts_with(|c: char| c.is_ascii_digit());
        let (kind, targets) = term
            .split_once(':')
            .filter(|_| !bare)
            .unwrap_or(("afterany", term));
        for target in targets.split(':') {
            conditions.push(condition(kind, target)?);
        }
    }
    if conditions.len() > MOST_DEPENDENCIES {
        return Err(ParseError::about(
            text,
            "names too many jobs",
            "depend on an array",
        ));
    }
    Ok(Dependencies::new(conditions, any))
}

fn condition(kind: &str, target: &str) -> Result<Condition, ParseError> {
    let job = |text: &str| job(text.strip_suffix("_*").unwrap_or(text));
    Ok(match kind.to_ascii_lowercase().as_str() {
        "after" => {
            let (target, minutes) = target.split_once('+').unwrap_or((target, "0"));
            Condition::After(job(target)?, Seconds(u64::from(number(minutes)?) * 60))
        }
        "afterany" => Condition::AfterAny(job(target)?),
        "afterok" => Condition::AfterOk(job(target)?),
        "afternotok" => Condition::AfterNotOk(job(target)?),
        "aftercorr" => Condition::AfterCorr(job(target)?),
        _ => {
            let remedy = "use after, afterany, afterok, afternotok, aftercorr or singleton";
            return Err(ParseError::about(
                kind,
                "is not a kind of dependency",
                remedy,
            ));
        }
    })
}

/// Reads `USR1`, `SIGUSR1` or `10`.
pub fn signal(text: &str) -> Result<i32, ParseError> {
    let upper = text.to_ascii_uppercase();
    let name = format!("SIG{}", upper.strip_prefix("SIG").unwrap_or(&upper));
    let named = name.parse::<Signal>().ok().map(|signal| signal as i32);
    named
        .or_else(|| text.parse().ok().filter(|number| (1..=64).contains(number)))
        .ok_or_else(|| ParseError::about(text, "is not a signal", "give a name such as USR1"))
}

/// Reads `[B:]SIG[@SECONDS]`.
pub fn warning(text: &str) -> Result<Warning, ParseError> {
    let (flags, rest) = text.split_once(':').unwrap_or(("", text));
    if !matches!(flags, "" | "B" | "b") {
        return Err(ParseError::about(
            text,
            "has a flag other than B",
            "write it like B:USR1@60",
        ));
    }
    let (name, before) = rest.split_once('@').unwrap_or((rest, "60"));
    let before = number(before)?;
    Ok(Warning {
        signal: signal(name)?,
        before: Seconds(before.into()),
        batch: !flags.is_empty(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_read_what_squeue_and_sacct_print() {
        let tasks = job_selector("77_[60-89,91-94,96-98%4]")
            .unwrap()
            .selection
            .tasks
            .unwrap();
        assert_eq!(tasks.len(), 37);
        for text in ["7", "7_3", "7_[1-3].0", "7.batch"] {
            assert_eq!(job_selector(text).unwrap().to_string(), text);
        }
        for text in ["x", "7_", "7.x", "7_[0-99999999]"] {
            assert!(job_selector(text).is_err(), "{text}");
        }
    }

    #[test]
    fn dependencies_are_spelt_out() {
        for (text, shown) in [
            ("afterok:1:2_3,singleton", "afterok:1,afterok:2_3,singleton"),
            ("after:4+10?afternotok:5_*", "after:4+10?afternotok:5"),
            ("6", "afterany:6"),
            ("", ""),
        ] {
            assert_eq!(dependencies(text).unwrap().to_string(), shown);
        }
        for text in [
            "afterok:",
            "afterok",
            "before:1",
            "afterok:1,after:2?after:3",
        ] {
            assert!(dependencies(text).is_err(), "{text}");
        }
    }

    #[test]
    fn warnings_default_to_a_minute_and_the_steps() {
        assert_eq!(
            warning("term"),
            Ok(Warning {
                signal: 15,
                before: Seconds(60),
                batch: false
            })
        );
        assert_eq!(
            warning("B:SIGINT@5"),
            Ok(Warning {
                signal: 2,
                before: Seconds(5),
                batch: true
            })
        );
        assert!(warning("R:TERM").is_err() && warning("99").is_err());
    }
}
