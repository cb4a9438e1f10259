//! What Slurm knows of a job's processes: where they run, and what they used.

use sched::JobRef;
use site::Bytes;

use super::{Slurm, SlurmError};

/// The name of the step in which `job stacks` looks at a job.
pub const STACKS_STEP: &str = "hpcsite-stacks";

/// One job, or one task of an array, that runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Running {
    /// A task has an id of its own.
    pub id: u64,
    pub uid: u32,
    pub gid: u32,
    pub nodes: u32,
}

/// The latest run of a job. Accounting has a step's use only once that step has ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Used {
    pub id: u64,
    pub uid: u32,
    pub cpu_s: Option<f64>,
    /// Of the step that took most, on one of its nodes.
    pub peak_memory: Option<Bytes>,
    /// Of the widest step.
    pub tasks: u32,
    /// Of the step that worked most: the CPU seconds of its idlest task, the mean, and its busiest.
    pub task_cpu_s: Option<[f64; 3]>,
}

/// Such as `1-02:03:04` or `03:04.567`.
fn cpu_seconds(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let whole = crate::syntax::duration(whole).ok()??;
    Some(whole.0 as f64 + fraction.parse::<f64>().unwrap_or(0.0))
}

fn of_tres<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    let mut items = list.split(',');
    items.find_map(|item| item.strip_prefix(name)?.strip_prefix('='))
}

pub fn used(text: &str) -> Option<Used> {
    let mut rows = text.lines().map(|line| line.split('|').collect::<Vec<_>>());
    let [id, uid, cpu, ..] = rows.next()?[..] else {
        return None;
    };
    let mut used = Used {
        id: id.parse().ok()?,
        uid: uid.parse().ok()?,
        cpu_s: cpu_seconds(cpu).filter(|&seconds| seconds > 0.0),
        ..Used::default()
    };
    let mut most_work = 0.0;
    for row in rows {
        let [_, _, _, nodes, tasks, total, least, most, name, ..] = row[..] else {
            continue;
        };
        if name == STACKS_STEP {
            continue;
        }
        let [nodes, tasks] = [nodes, tasks].map(|count| count.parse::<u32>().unwrap_or(1).max(1));
        let bytes = |list| {
            let size = of_tres(list, "mem")?;
            (size.parse().ok()).or_else(|| size.parse().ok().map(|size: Bytes| size.0))
        };
        // Slurm does not say how the tasks lay, so the largest may have shared its node with any.
        let peak = bytes(total).zip(bytes(most)).map(|(total, most)| {
            Bytes(total.min(most.saturating_mul(tasks.div_ceil(nodes).into())))
        });
        used.peak_memory = used.peak_memory.max(peak.filter(|peak| peak.0 > 0));
        used.tasks = used.tasks.max(tasks);
        let cpu = [least, total, most].map(|list| cpu_seconds(of_tres(list, "cpu")?));
        if let [Some(least), Some(total), Some(most)] = cpu
            && total > most_work
        {
            most_work = total;
            used.task_cpu_s = (tasks > 1).then_some([least, total / f64::from(tasks), most]);
        }
    }
    Some(used)
}

pub fn running(line: &str) -> Option<Running> {
    let mut numbers = line.split(' ').map(|number| number.parse::<u32>().ok());
    Some(Running {
        id: numbers.next()??.into(),
        uid: numbers.next()??,
        gid: numbers.next()??,
        nodes: numbers.next()??,
    })
}

impl Slurm {
    pub fn used(&self, job: JobRef) -> Result<Option<Used>, SlurmError> {
        let args = [
            "-nPa",
            "--noconvert",
            &format!("--jobs={job}"),
            "--format=JobIDRaw,UID,TotalCPU,NNodes,NTasks,TRESUsageInTot,TRESUsageInMin,TRESUsageInMax,JobName",
        ];
        self.parsed("sacct", &args, |text| Ok(used(text)))
    }

    /// What runs of a job or of an array.
    pub fn running(&self, job: JobRef) -> Result<Vec<Running>, SlurmError> {
        self.of_job(
            Some(job),
            &["--states=running", "--format=%A %U %G %D"],
            |text| Ok(text.lines().filter_map(running).collect()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_use_is_gathered_from_its_steps() {
        let text = "7|1000|1-00:01:30|2|||||a\n\
            7.batch||00:00.250|1|1|cpu=00:00:00,mem=2048K|cpu=00:00:00,mem=2048K|cpu=00:00:00,mem=2048K|batch\n\
            7.0||1-00:01:29|2|4|cpu=00:02:00,mem=5000|cpu=00:00:10,mem=1000|cpu=00:01:30,mem=2000|a|b\n\
            7.1||00:00.1|2|9|||mem=9G|hpcsite-stacks\n";
        let used = used(text).unwrap();
        assert_eq!((used.id, used.uid, used.tasks), (7, 1000, 4));
        assert_eq!(
            (used.cpu_s, used.peak_memory),
            (Some(86_490.0), Some(Bytes(2 << 20)))
        );
        assert_eq!(used.task_cpu_s, Some([10.0, 30.0, 90.0]));
        assert_eq!(cpu_seconds("01:02.500"), Some(62.5));
    }
}
