//! Runs: the unit of charge.

use ledger::{Allocation, Hold, RunId, Tariff};
use protocol::{Cause, Exit, State, Step, Usage, UsageRow};
use rusqlite::{Row, params};
use sched::{Job, JobId, Owner, Share};
use serde::{Deserialize, Serialize};
use site::{Bytes, ClusterName, PartitionName, Rate, Seconds, Su, Time};

use crate::column::{Columns, Json, Unsigned, Word};
use crate::{Result, Store};

const SELECT: &str = include_str!("../sql/select_runs.sql");

#[derive(Clone, Debug, PartialEq)]
pub struct RunRecord {
    pub id: RunId,
    pub cluster: ClusterName,
    pub job: JobId,
    pub submitted: Time,
    pub attempt: u32,
    /// As people name the job, such as `12_3`.
    pub label: String,
    pub owner: Owner,
    pub partition: PartitionName,
    pub state: State,
    pub started: Time,
    pub ended: Option<Time>,
    pub elapsed: Seconds,
    pub time_limit: Seconds,
    pub allocation: Allocation,
    /// As it was when the run started.
    pub rate: Rate,
    /// It ended in a way that the site did not charge for at the time.
    pub free: bool,
    pub charge: Su,
    pub refunded: Su,
    pub detail: RunDetail,
    pub array: Option<JobId>,
    /// Slurm's own billing units a minute, if it ran on Slurm.
    pub billing: Option<u64>,
    /// Slurm has it as running long past its limit, so it has been charged up to that.
    pub runaway: bool,
}

/// What no query selects by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunDetail {
    #[serde(skip_serializing_if = "is_default")]
    pub shares: Vec<Share>,
    /// Until it is settled.
    #[serde(skip_serializing_if = "is_default")]
    pub hold: Hold,
    /// The boot of the host during which it was launched.
    #[serde(skip_serializing_if = "is_default")]
    pub boot: String,
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<Cause>,
    #[serde(skip_serializing_if = "is_default")]
    pub exit: Exit,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub steps: Vec<Step>,
    /// For a run on Slurm, which has no job record here: its job's name, and its nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub node_list: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl RunRecord {
    /// Slurm gives each run of a job a submit time of its own, so they need no numbers. This one
    /// keeps them apart from the embedded engine's.
    pub const SLURM_ATTEMPT: u32 = u32::MAX;

    pub fn is_on_slurm(&self) -> bool {
        self.billing.is_some()
    }

    pub fn tariff(&self) -> Tariff {
        Tariff::new(&self.rate, self.allocation)
    }

    pub fn billed(&self) -> Seconds {
        ledger::billable(self.elapsed, self.time_limit, self.free)
    }

    /// What it should be charged, by its own facts. A late edit does not take back a refund.
    pub fn price(&self) -> Su {
        self.tariff().price(self.billed()).max(self.refunded)
    }

    fn read(row: &Row) -> rusqlite::Result<RunRecord> {
        Ok(RunRecord {
            id: RunId(row.unsigned(0)?),
            cluster: row.text(1)?,
            job: JobId(row.unsigned(2)?),
            submitted: Time(row.get(3)?),
            attempt: row.get(4)?,
            label: row.get(5)?,
            owner: Owner {
                user: row.text(6)?,
                project: row.text(7)?,
            },
            partition: row.text(8)?,
            state: row.word(9)?,
            started: Time(row.get(10)?),
            ended: row.get::<_, Option<i64>>(11)?.map(Time),
            elapsed: Seconds(row.unsigned(12)?),
            time_limit: Seconds(row.unsigned(13)?),
            allocation: Allocation {
                nodes: row.get(14)?,
                cores: row.get(15)?,
                gpus: row.get(16)?,
                memory: Bytes(row.unsigned(17)?),
            },
            rate: row.text(18)?,
            free: row.get(19)?,
            charge: Su(row.get(20)?),
            refunded: Su(row.get(21)?),
            detail: row.json(22)?,
            array: row.unsigned_or_null(23)?.map(JobId),
            billing: row.unsigned_or_null(24)?,
            runaway: row.get(25)?,
        })
    }
}

fn read_spending(row: &Row) -> rusqlite::Result<UsageRow> {
    Ok(UsageRow {
        project: row.text(0)?,
        user: row.text(1)?,
        su: Su(row.get(2)?),
    })
}

impl Store {
    pub fn put_run(&self, run: &RunRecord) -> Result<()> {
        let sql = "SELECT project, user, charge - refunded FROM runs WHERE id = ?1";
        let stored = self.all(sql, [Unsigned(run.id.0)], read_spending)?.pop();
        let is_known = stored.is_some();
        let placement = self.tally(run, stored)?;
        // An upsert can abort, so SQLite would journal each page that it changes.
        let sql = match is_known {
            true => include_str!("../sql/update_run.sql"),
            false => include_str!("../sql/add_run.sql"),
        };
        self.write(
            sql,
            params![
                Unsigned(run.id.0),
                run.cluster.as_str(),
                Unsigned(run.job.0),
                run.submitted.0,
                run.attempt,
                run.label,
                run.owner.user.as_str(),
                run.owner.project.as_str(),
                run.partition.as_str(),
                Word(run.state),
                run.started.0,
                run.ended.map(|time| time.0),
                Unsigned(run.elapsed.0),
                Unsigned(run.time_limit.0),
                run.allocation.nodes,
                run.allocation.cores,
                run.allocation.gpus,
                Unsigned(run.allocation.memory.0),
                run.rate.to_string(),
                run.free,
                run.charge.0,
                run.refunded.0,
                Json(&run.detail),
                run.array.map(|array| Unsigned(array.0)),
                run.billing.map(Unsigned),
                run.runaway,
                Json(placement),
            ],
        )
    }

    pub fn next_run_id(&self) -> Result<RunId> {
        self.one("SELECT ifnull(max(id), 0) + 1 FROM runs", [], |row| {
            row.unsigned(0).map(RunId)
        })
    }

    /// In order of attempt.
    pub fn runs_of(&self, job: &Job) -> Result<Vec<RunRecord>> {
        let sql = format!(
            "{SELECT} WHERE job = ?1 AND submitted = ?2 AND billing IS NULL ORDER BY attempt"
        );
        self.all(
            &sql,
            params![Unsigned(job.id.0), job.submitted.0],
            RunRecord::read,
        )
    }

    /// The run on Slurm that has this key.
    pub fn slurm_run(
        &self,
        cluster: &ClusterName,
        job: JobId,
        submitted: Time,
    ) -> Result<Option<RunRecord>> {
        const SQL: &str = concat!(
            include_str!("../sql/select_runs.sql"),
            "WHERE job = ?1 AND submitted = ?2 AND cluster = ?3 AND attempt = ?4"
        );
        Ok(self
            .all(
                SQL,
                params![
                    Unsigned(job.0),
                    submitted.0,
                    cluster.as_str(),
                    RunRecord::SLURM_ATTEMPT
                ],
                RunRecord::read,
            )?
            .pop())
    }

    /// Every run that has had this id, or belonged to an array that had it, oldest first.
    pub fn runs_with_id(&self, id: JobId) -> Result<Vec<RunRecord>> {
        self.all(
            &format!("{SELECT} WHERE job = ?1 OR array = ?1 ORDER BY submitted, attempt, id"),
            [Unsigned(id.0)],
            RunRecord::read,
        )
    }

    /// The runs that have not ended.
    pub fn open_runs(&self) -> Result<Vec<RunRecord>> {
        self.all(
            &format!("{SELECT} WHERE (ended IS NULL OR is_runaway) AND NOT is_runaway"),
            [],
            RunRecord::read,
        )
    }

    /// How many runs of a cluster have not ended, and how many cores they have.
    pub fn open_totals(&self, cluster: &ClusterName) -> Result<(u64, u64)> {
        let sql = "SELECT count(*), ifnull(sum(cores), 0) FROM runs WHERE (ended IS NULL OR is_runaway) AND NOT is_runaway AND cluster = ?1";
        self.one(sql, [cluster.as_str()], |row| {
            Ok((row.unsigned(0)?, row.unsigned(1)?))
        })
    }

    /// The id and submit time of each run of a Slurm cluster that goes on, or is a runaway.
    pub fn unsettled_on_slurm(&self, cluster: &ClusterName) -> Result<Vec<(JobId, Time)>> {
        let sql =
            "SELECT job, submitted FROM runs WHERE (ended IS NULL OR is_runaway) AND cluster = ?1";
        self.all(sql, [cluster.as_str()], |row| {
            Ok((JobId(row.unsigned(0)?), Time(row.get(1)?)))
        })
    }

    pub fn each_run(&self, mut visit: impl FnMut(RunRecord)) -> Result<()> {
        self.each(SELECT, [], |row| RunRecord::read(row).map(&mut visit))
    }

    /// What each user has spent of each project, on runs that ended from `since` on.
    pub fn spending(&self, since: Option<Time>) -> Result<Vec<UsageRow>> {
        let recent = "SELECT project, user, sum(charge - refunded) FROM runs WHERE ended >= ?1 GROUP BY 1, 2 ORDER BY 1, 2";
        match since {
            Some(since) => self.all(recent, [since.0], read_spending),
            None => self.all(
                "SELECT project, user, su FROM spending ORDER BY 1, 2",
                [],
                read_spending,
            ),
        }
    }
}

#[test]
fn spending_follows_runs_before_a_commit_and_after_it() {
    let store = Store::in_memory().unwrap();
    let [ann, bob] = ["ann", "bob"].map(|user| Owner {
        user: user.parse().unwrap(),
        project: "p".parse().unwrap(),
    });
    let run = |id, owner: &Owner, refunded| RunRecord {
        id: RunId(id),
        cluster: "c".parse().unwrap(),
        job: JobId(id),
        submitted: Time(0),
        attempt: 0,
        label: id.to_string(),
        owner: owner.clone(),
        partition: "main".parse().unwrap(),
        state: State::Running,
        started: Time(0),
        ended: None,
        elapsed: Seconds::ZERO,
        time_limit: Seconds::HOUR,
        allocation: Allocation::default(),
        rate: "1 SU/core-min".parse().unwrap(),
        free: false,
        charge: Su::whole(2),
        refunded: Su::whole(refunded),
        detail: RunDetail::default(),
        array: None,
        billing: None,
        runaway: false,
    };
    let spent = || [&ann, &bob].map(|owner| store.spent_by(owner).unwrap());
    for run in [1, 5, 3, 6].map(|id| run(id, &ann, 0)) {
        store.put_run(&run).unwrap();
        assert_eq!(store.runs_with_id(run.job).unwrap(), [run]);
    }
    assert_eq!(spent(), [8, 0].map(Su::whole));
    store.commit().unwrap();
    store.put_run(&run(1, &ann, 2)).unwrap();
    store.roll_back().unwrap();
    assert_eq!(spent(), [8, 0].map(Su::whole));
    store.put_run(&run(5, &bob, 1)).unwrap();
    assert_eq!(spent(), [6, 1].map(Su::whole));
    store.commit().unwrap();
    assert_eq!(spent(), [6, 1].map(Su::whole));
}
