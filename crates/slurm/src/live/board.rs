//! The controller's jobs and nodes, for showing to people.

use std::hash::{BuildHasher, RandomState};

use protocol::{JobRow, NodeState, State};
use sched::{JobRef, TaskSet};
use site::{NodeName, Time};

use super::{Slurm, SlurmError};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeUse {
    pub name: NodeName,
    /// Unless it is open to jobs.
    pub closed: Option<NodeState>,
    pub reason: String,
    /// What Slurm counts as CPUs, which may be threads.
    pub cpus_used: u32,
    pub cpus: u32,
    pub gpus_used: u32,
}

/// What accounting keeps of how a job was submitted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// A task has an id of its own.
    pub id: u64,
    pub name: String,
    pub folder: String,
    pub submit_line: String,
}

/// What ends each field. A job's name may hold any character, even a line end, but not a mark
/// that is made up after it was named.
pub struct Mark(pub String);

impl Mark {
    fn new() -> Mark {
        Mark(format!("~{:016x}~", RandomState::new().hash_one(())))
    }

    /// For `--Format`, with no padding.
    fn format(&self, fields: &[&str]) -> String {
        let fields: Vec<_> = fields
            .iter()
            .map(|field| format!("{field}:{}", self.0))
            .collect();
        format!("--Format={}", fields.join(","))
    }

    /// For squeue's `--format`.
    fn letters(&self, letters: &str) -> String {
        let fields = letters.chars().map(|letter| format!("%{letter}{}", self.0));
        format!("--format={}", fields.collect::<String>())
    }

    pub fn rows<'a, const N: usize>(&self, text: &'a str) -> Result<Vec<[&'a str; N]>, String> {
        let fields: Vec<_> = text.split(&self.0).map(str::trim).collect();
        match fields.as_chunks() {
            (rows, [""]) => Ok(rows.to_vec()),
            _ => Err("it ends in the middle of a row".to_owned()),
        }
    }
}

pub fn job_row(
    [
        job,
        state,
        user,
        account,
        partition,
        nodes,
        cores,
        submitted,
        start,
        limit,
        reason,
        name,
    ]: [&str; 12],
) -> Option<JobRow> {
    let state = match state {
        _ if super::queue::waits(state) => State::Pending,
        "COMPLETING" => State::Completing,
        _ => State::Running,
    };
    let (job, tasks) = match job.split_once("_[") {
        Some((array, tasks)) => (
            array,
            tasks
                .split(['%', ']'])
                .next()?
                .parse()
                .map_or(1, |tasks: TaskSet| tasks.len()),
        ),
        None => (job, 1),
    };
    let waits = state == State::Pending;
    Some(JobRow {
        job: job.to_owned(),
        tasks,
        name: name.to_owned(),
        user: user.parse().ok()?,
        project: account.to_owned(),
        partition: partition.to_owned(),
        state,
        reason: waits.then(|| super::meaning(reason).0.to_owned()),
        nodes: nodes.parse().unwrap_or(1),
        cores: cores.parse().unwrap_or(0),
        submitted: Time(submitted.parse().ok()?),
        started: start.parse().ok().filter(|_| !waits).map(Time),
        ended: None,
        time_limit_s: crate::syntax::duration(limit).ok().flatten(),
        su: None,
    })
}

/// Its fields are those of [`job_row`], but with its end for its start and its nodes for its reason.
pub fn unstarted_row(fields: [&str; 12]) -> Option<JobRow> {
    let [_, state, .., end, _, nodes, _] = fields;
    let state = match state.split(' ').next()? {
        "CANCELLED" => State::Cancelled,
        "DEADLINE" => State::Timeout,
        "FAILED" => State::Failed,
        _ => return None,
    };
    matches!(nodes, "" | "None assigned").then_some(JobRow {
        state,
        started: None,
        ended: end.parse().ok().map(Time),
        ..job_row(fields)?
    })
}

pub fn node_use([name, state, cpus, gres, reason]: [&str; 5]) -> Option<NodeUse> {
    let has = |flags: &[&str]| {
        state
            .split('+')
            .any(|flag| flags.contains(&flag.trim_end_matches(|c: char| !c.is_alphabetic())))
    };
    let closed = [
        (has(&["down", "fail", "error"]), NodeState::Down),
        (
            has(&["drain", "draining", "drained", "invalid_reg"]),
            NodeState::Drained,
        ),
        (
            has(&["unknown", "future", "not_responding"]) || state.contains('*'),
            NodeState::Unknown,
        ),
        (
            has(&["reserved", "maintenance", "maint"]),
            NodeState::Reserved,
        ),
    ];
    // Such as `gpu:v100:2(IDX:0,3),mps:0`.
    let gpus = gres
        .split(',')
        .filter(|one| one.starts_with("gpu:"))
        .filter_map(|one| {
            let counted = one.replace("(null)", "");
            counted
                .split('(')
                .next()?
                .rsplit(':')
                .next()?
                .parse::<u32>()
                .ok()
        });
    Some(NodeUse {
        name: name.parse().ok()?,
        closed: closed
            .into_iter()
            .find_map(|(is, state)| is.then_some(state)),
        reason: if reason == "none" { "" } else { reason }.to_owned(),
        cpus_used: cpus.split('/').next()?.parse().ok()?,
        cpus: cpus.rsplit('/').next()?.parse().ok()?,
        gpus_used: gpus.fold(0, u32::saturating_add),
    })
}

impl Slurm {
    /// The whole queue, or what is in it of one job.
    pub fn job_rows(&self, job: Option<JobRef>) -> Result<Vec<JobRow>, SlurmError> {
        let mark = Mark::new();
        let format = mark.letters("iTuaPDCVSlrj");
        self.of_job(job, &[&format], |text| {
            Ok(mark.rows(text)?.into_iter().filter_map(job_row).collect())
        })
    }

    /// A job that ended while it waited, and so has no run. The controller knows that first, and
    /// accounting for longer.
    pub fn unstarted(&self, job: JobRef) -> Result<Option<JobRow>, SlurmError> {
        let mark = Mark::new();
        let parse = |text: &str| Ok(mark.rows(text)?.pop().and_then(unstarted_row));
        let format = mark.letters("iTuaPDCVelNj");
        if let Some(row) = self.of_job(Some(job), &["--states=all", &format], parse)? {
            return Ok(Some(row));
        }
        let args = [
            "-Xnpa",
            &format!("--jobs={job}"),
            &format!("--delimiter={}", mark.0),
            "--format=JobID,State,User,Account,Partition,ReqNodes,ReqCPUS,Submit,End,Timelimit,NodeList,JobName",
        ];
        self.parsed("sacct", &args, parse)
    }

    /// The user of a job, and where its output and its errors go, while the controller remembers it.
    pub fn output_files(&self, job: JobRef) -> Result<Option<[String; 3]>, SlurmError> {
        let mark = Mark::new();
        let format = mark.format(&["UserName", "STDOUT", "STDERR"]);
        self.of_job(Some(job), &["--states=all", &format], |text| {
            Ok(mark.rows(text)?.pop().map(|row| row.map(str::to_owned)))
        })
    }

    pub(super) fn of_job<T: Default>(
        &self,
        job: Option<JobRef>,
        args: &[&str],
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, SlurmError> {
        let selection = job.map(|job| format!("--jobs={job}"));
        let args: Vec<_> = ["--noheader", "--all"]
            .into_iter()
            .chain(selection.as_deref())
            .chain(args.iter().copied())
            .collect();
        match self.parsed("squeue", &args, parse) {
            Err(SlurmError::Failed { said, .. }) if said.contains("Invalid job id") => {
                Ok(T::default())
            }
            other => other,
        }
    }

    pub fn origin(&self, job: JobRef) -> Result<Option<Origin>, SlurmError> {
        let mark = Mark::new();
        let args = [
            "-Xnpa",
            &format!("--jobs={job}"),
            &format!("--delimiter={}", mark.0),
            "--format=JobIDRaw,JobName,WorkDir,SubmitLine",
        ];
        self.parsed("sacct", &args, |text| {
            Ok(mark
                .rows(text)?
                .pop()
                .map(|[id, name, folder, submit_line]| Origin {
                    id: id.parse().unwrap_or(job.id.0),
                    name: name.to_owned(),
                    folder: folder.to_owned(),
                    submit_line: submit_line.to_owned(),
                }))
        })
    }

    /// Drains a node for a reason, or with none lifts its drain. That leaves one down that is.
    pub fn set_drain(&self, node: &NodeName, reason: Option<&str>) -> Result<(), SlurmError> {
        let mut args = vec!["update".to_owned(), format!("NodeName={node}")];
        match reason {
            Some(reason) => args.extend(["State=DRAIN".to_owned(), format!("Reason={reason}")]),
            None => args.push("State=UNDRAIN".to_owned()),
        }
        self.output("scontrol", &args).map(drop)
    }

    /// Ends a drain, and also the `DOWN` that a reboot earns a node.
    pub fn resume(&self, node: &NodeName) -> Result<(), SlurmError> {
        let args = ["update", &format!("NodeName={node}"), "State=RESUME"];
        self.output("scontrol", &args).map(drop)
    }

    /// A node comes once for each of its partitions.
    pub fn node_uses(&self) -> Result<Vec<NodeUse>, SlurmError> {
        let mark = Mark::new();
        let format = mark.format(&[
            "NodeList",
            "StateComplete",
            "CPUsState",
            "GresUsed",
            "Reason",
        ]);
        self.parsed(
            "sinfo",
            &["--noheader", "--all", "--Node", &format],
            |text| Ok(mark.rows(text)?.into_iter().filter_map(node_use).collect()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_row() {
        let mark = Mark::new();
        let text = "7_[1-9:2%3]^PENDING^ann^p^main^1^2^100^N/A^5:00^Priority^a\n8|RUNNING^\n"
            .replace('^', &mark.0);
        let rows: Vec<_> = mark
            .rows(&text)
            .unwrap()
            .into_iter()
            .filter_map(job_row)
            .collect();
        assert_eq!(
            (rows.len(), &*rows[0].job, rows[0].tasks, &*rows[0].name),
            (1, "7", 5, "a\n8|RUNNING")
        );
        assert!(mark.rows::<12>(&text[..text.len() - 5]).is_err());
    }

    #[test]
    fn a_job_that_was_sent_back_and_held_waits() {
        for state in [
            "REQUEUE_HOLD",
            "SPECIAL_EXIT",
            "RESV_DEL_HOLD",
            "EXPEDITING",
        ] {
            let line = format!("7|{state}|ann|p|main|1|2|100|160|5:00|JobHeldUser|a");
            let row = job_row(Vec::from_iter(line.split('|')).try_into().unwrap()).unwrap();
            assert_eq!((row.state, row.started), (State::Pending, None));
        }
    }

    #[test]
    fn a_job_is_unstarted_only_if_it_ended_with_no_nodes() {
        for (state, nodes, ended_as) in [
            ("CANCELLED", "", Some(State::Cancelled)),
            ("CANCELLED by 1000", "None assigned", Some(State::Cancelled)),
            ("CANCELLED by 1000", "n1", None),
            ("PENDING", "None assigned", None),
        ] {
            let line = format!("7|{state}|ann|p|main|1|2|100|160|5:00|{nodes}|a");
            let row = unstarted_row(Vec::from_iter(line.split('|')).try_into().unwrap());
            assert_eq!(
                row.map(|row| (row.state, row.started, row.ended)),
                ended_as.map(|state| (state, None, Some(Time(160))))
            );
        }
    }

    #[test]
    fn reads_a_nodes_flags_and_gpus() {
        let node = |state, gres| node_use(["n1", state, "4/36/0/40", gres, "none"]).unwrap();
        assert_eq!(
            node("mixed", "gpu:v100:2(IDX:0,3),gpu:(null):1(IDX:4),mps:5").gpus_used,
            3
        );
        for (state, closed) in [
            ("idle+powered_down", None),
            ("mix-", None),
            ("mixed+drain", Some(NodeState::Drained)),
            ("down*", Some(NodeState::Down)),
            ("idle*", Some(NodeState::Unknown)),
        ] {
            assert_eq!(node(state, "").closed, closed, "{state}");
        }
    }
}
