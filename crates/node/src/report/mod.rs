//! Names what was wrong with a run, what that cost, and what to ask for next time.

mod cores;
mod rest;

use ledger::{Allocation, Tariff};
use protocol::words::counted;
use protocol::{Curve, JobProblem, JobProblemKind, JobReport, JobUse, ReceiptRun};
use site::{Bytes, Seconds, Su};

use crate::monitor::Track;

/// A shorter run is mostly its own start.
const SHORTEST: Seconds = Seconds(5);

/// All that is known of one run.
pub struct Facts<'a> {
    pub run: &'a ReceiptRun,
    /// Its partition gives whole nodes, whatever is asked for.
    pub whole_nodes: bool,
    /// The most that its partition gives, if that is still there: the time, and a node's memory.
    pub most: Option<(Seconds, Bytes)>,
    pub accounted: Accounted,
    pub track: Option<Track>,
}

/// What the engine has counted, which needs no agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Accounted {
    pub cpu_s: Option<f64>,
    /// On the node that used most, or an upper bound of that.
    pub peak_memory: Option<Bytes>,
    pub tasks: u32,
    /// The CPU seconds of the least busy task, the mean, and those of the busiest.
    pub task_cpu_s: Option<[f64; 3]>,
}

/// A report in the making.
struct Study<'a> {
    facts: &'a Facts<'a>,
    report: JobReport,
    /// What would have been enough, given the problems so far, and the part of its price that those
    /// leave as well spent.
    enough: Allocation,
    useful: f64,
}

pub fn report(facts: &Facts) -> JobReport {
    let run = facts.run;
    let mut study = Study {
        facts,
        enough: run.allocation,
        useful: 1.0,
        report: JobReport {
            job: run.job.clone(),
            summary: String::new(),
            problems: Vec::new(),
            su: run.su,
            wasted_su: Su::ZERO,
            sbatch: Vec::new(),
            unknown: Vec::new(),
            uses: Vec::new(),
            curves: facts
                .track
                .iter()
                .flat_map(|track| curves(track, run.allocation))
                .collect(),
        },
    };
    if run.elapsed_s >= SHORTEST {
        study.gpus();
        study.cores();
        study.memory();
        study.throttling();
        study.time_limit();
    }
    let mut report = study.report;
    report
        .problems
        .sort_by_key(|problem| std::cmp::Reverse(problem.wasted_su));
    report.wasted_su = report
        .problems
        .iter()
        .map(|problem| problem.wasted_su)
        .sum();
    let (job, so_far) = (&run.job, if run.ended.is_none() { " so far" } else { "" });
    let problems = counted(report.problems.len() as u64, "problem");
    report.summary = match (&report.problems[..], report.wasted_su) {
        _ if run.elapsed_s < SHORTEST => format!(
            "Job {job} has run for only {}, too little to judge.",
            run.elapsed_s
        ),
        ([], _) if report.unknown.is_empty() => {
            format!("Job {job} has made good use of what it asked for{so_far}.")
        }
        ([], _) => format!("Nothing is wrong in what is known of job {job}{so_far}."),
        (_, Su::ZERO) => format!("Job {job} has {problems}{so_far}, at no cost in SU."),
        (_, wasted) => format!(
            "Job {job} has {problems}, and has wasted about {wasted} of its {} SU{so_far}.",
            run.su
        ),
    };
    report
}

impl Study<'_> {
    fn well_spent(&self) -> f64 {
        let run = self.facts.run;
        let price = Tariff::new(&run.rate, self.enough).price(run.billed_s);
        price.min(run.su).0 as f64 * self.useful
    }

    /// Notes a problem. `mend` says what would have sufficed without it, and so what it wasted; no
    /// SU is counted under two problems.
    fn problem(
        &mut self,
        kind: JobProblemKind,
        text: String,
        advice: &str,
        mend: impl FnOnce(&mut Self),
    ) {
        let before = self.well_spent();
        mend(self);
        // An estimate deserves no more than hundredths.
        let hundredths = ((before - self.well_spent()).max(0.0) / 1e4 + 1e-6).floor();
        self.report.problems.push(JobProblem {
            kind,
            text,
            advice: advice.to_owned(),
            wasted_su: Su(hundredths as i64 * 10_000),
        });
    }

    fn ask(&mut self, option: impl std::fmt::Display) {
        self.report.sbatch.push(format!("#SBATCH --{option}"));
    }

    fn used(&mut self, what: &str, share: f64, text: String) {
        self.report.uses.push(JobUse {
            what: what.to_owned(),
            percent: (share * 100.0).round().min(100.0) as f32,
            text,
        });
    }

    fn unknown(&mut self, what: &str) {
        let why = match self.facts.run.ended {
            None => "no agent has reported on it, and the engine tells only at the end",
            Some(_) => "nothing has measured that",
        };
        self.report.unknown.push(format!("{what}: {why}"));
    }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

fn curves(track: &Track, given: Allocation) -> Vec<Curve> {
    let gib = Bytes::GIB.0 as f64;
    let kinds = [
        ("Cores busy", "", 1.0, Some(f64::from(given.cores))),
        ("Memory", "GiB", gib, Some(given.memory.0 as f64)),
        ("GPUs busy", "", 1.0, Some(f64::from(given.gpus))),
        ("Reading and writing", "MB/s", 1e6, None),
    ];
    let curve = |(at, (title, unit, size, given)): (usize, (&str, &str, f64, Option<f64>))| Curve {
        title: title.to_owned(),
        unit: unit.to_owned(),
        given: given.map(|given| (given / size) as f32),
        points: track
            .means()
            .map(|(time, _, means)| (time, (means[at] / size) as f32))
            .collect(),
    };
    let has_gpus = track
        .nodes
        .values()
        .flat_map(|part| part.gpus.values())
        .any(|gpu| gpu.seconds > 0.0);
    let kinds = kinds.into_iter().enumerate();
    kinds
        .filter(|&(at, _)| at != 2 || has_gpus)
        .map(curve)
        .collect()
}
