//! Why cores were idle: they waited for files, for one slow rank, or had nothing to do.

use protocol::JobProblemKind::{IdleCores, Imbalance, SlowIo};
use protocol::words::counted;
use site::Bytes;

use super::{Study, percent};
use crate::Ids;
use crate::monitor::{Part, Track};

/// With less of its cores' time in use, a run has a problem.
const WELL_USED: f64 = 0.75;
/// I/O is slow if processes were caught waiting for it this often, in at least so many samples.
const BLOCKED: (f64, u32) = (0.2, 5);
const SMALL_CALL: u64 = 32 << 10;
/// What a helper or a shell adds to the busy cores needs no core of its own.
const SLACK: f64 = 0.15;

/// The busy cores that all but a tenth of the time stayed under.
fn busy_at_most(track: &Track) -> f64 {
    let mut busy: Vec<_> = track.means().map(|(.., [cores, ..])| cores).collect();
    busy.sort_by(f64::total_cmp);
    busy.get(busy.len() * 9 / 10).copied().unwrap_or(0.0)
}

impl Study<'_> {
    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.facts
            .track
            .iter()
            .flat_map(|track| track.nodes.values())
    }

    /// Samples miss a run's last seconds, and the engine what it did not start, so the larger counts.
    fn busy_cores(&self) -> Option<f64> {
        let elapsed = self.facts.run.elapsed_s.0 as f64;
        let sampled = self.facts.track.as_ref().map(|track| {
            let covered: u64 = track.means().map(|(_, length, _)| length.0).sum();
            self.parts().map(|part| part.cpu_s).sum::<f64>() / (covered as f64).clamp(1.0, elapsed)
        });
        let accounted = self.facts.accounted.cpu_s.map(|cpu_s| cpu_s / elapsed);
        sampled.into_iter().chain(accounted).reduce(f64::max)
    }

    pub(super) fn cores(&mut self) {
        let Some(busy) = self.busy_cores() else {
            return self.unknown("The use of its cores");
        };
        let cores = self.facts.run.allocation.cores.max(1);
        let share = busy / f64::from(cores);
        self.used("Cores", share, format!("{busy:.1} of {cores} busy"));
        if self.facts.track.is_none() {
            self.report
                .unknown
                .push("Its I/O, and its use over time: no agent has reported on it".to_owned());
        }
        if share < WELL_USED && !self.slow_io() && !self.imbalance(busy) {
            self.idle_cores(busy, share);
        }
    }

    fn slow_io(&mut self) -> bool {
        let samples: u32 = self
            .parts()
            .map(|part| part.samples)
            .fold(0, u32::saturating_add);
        let blocked = self.parts().map(|part| part.blocked).sum::<f64>() / f64::from(samples);
        if samples < BLOCKED.1 || blocked < BLOCKED.0 {
            return false;
        }
        let moved = self
            .parts()
            .map(|part| part.moved.0)
            .fold(0, u64::saturating_add);
        let calls = self
            .parts()
            .map(|part| part.calls)
            .fold(0, u64::saturating_add);
        let (each, rate) = (moved / calls.max(1), moved / self.facts.run.elapsed_s.0);
        let text = format!(
            "It waited for a file system {} of the time, and moved {} a second in pieces of {}.",
            percent(blocked),
            Bytes(rate),
            Bytes(each)
        );
        let advice = match each < SMALL_CALL {
            true => {
                "Read and write fewer and larger pieces, or work on the node's own disk and copy the result."
            }
            false => {
                "Write less often, or use the scratch file system. If it was quicker before, tell the helpdesk."
            }
        };
        self.problem(SlowIo, text, advice, |study| study.useful *= 1.0 - blocked);
        true
    }

    /// Only if the ranks' unevenness explains much of the idleness.
    fn imbalance(&mut self, busy: f64) -> bool {
        let ranks: Vec<_> = (self.parts().flat_map(|part| &part.ranks))
            .map(|(&rank, &cpu_s)| (rank, f64::from(cpu_s)))
            .collect();
        let each = || ranks.iter().map(|&(_, cpu_s)| cpu_s);
        let sampled = (ranks.len() > 1).then(|| {
            let mean = each().sum::<f64>() / ranks.len() as f64;
            [
                each().fold(f64::MAX, f64::min),
                mean,
                each().fold(0.0, f64::max),
            ]
        });
        let Some([least, mean, most]) = sampled.or(self.facts.accounted.task_cpu_s) else {
            return false;
        };
        let if_even = busy * most / mean;
        let cores = f64::from(self.facts.run.allocation.cores);
        if !(most >= 1.0 && mean < WELL_USED * most && if_even >= cores / 2.0) {
            return false;
        }
        let busiest = ranks.iter().filter(|&&(_, cpu_s)| cpu_s > 0.9 * most);
        let who = match Ids::from_iter(busiest.map(|&(rank, _)| rank)) {
            none if none.is_empty() => "the busiest".to_owned(),
            one if one.len() == 1 => format!("rank {one}"),
            several => format!("ranks {}", several.brief(6)),
        };
        let text = format!(
            "Its work was uneven: the average rank did {} as much as {who}, and the least busy {}.",
            percent(mean / most),
            percent(least / most)
        );
        let advice = "Share the work more evenly, or run fewer ranks: all wait for the slowest.";
        self.problem(Imbalance, text, advice, |study| study.useful *= mean / most);
        true
    }

    fn idle_cores(&mut self, busy: f64, share: f64) {
        let given = self.facts.run.allocation;
        let peak = self
            .facts
            .track
            .as_ref()
            .map_or(busy, busy_at_most)
            .max(busy);
        // Each GPU that works needs a core to feed it, however idle that looks.
        let needed = ((peak - SLACK).ceil() as u32).max(self.enough.gpus).max(1);
        if f64::from(needed) > WELL_USED * f64::from(given.cores) {
            if given.gpus == 0 {
                let text = format!("Its cores were idle {} of the time.", percent(1.0 - share));
                let advice = match given.cores {
                    1 => {
                        "Find what it waits for, such as a download, a licence or a lock; `hpcsite job stacks` shows that while it runs."
                    }
                    _ => {
                        "It does use them all at times. Move what runs on one core into a job of its own."
                    }
                };
                self.problem(IdleCores, text, advice, |study| study.useful *= share);
            }
            return;
        }
        let per_node = given.cores.div_ceil(given.nodes.max(1));
        let for_gpus = (self.enough.gpus * given.nodes).div_ceil(given.gpus.max(1));
        let nodes = needed.div_ceil(per_node).max(for_gpus);
        let tasks = self.facts.accounted.tasks.clamp(1, needed);
        let text = format!(
            "It kept {busy:.1} of its {} busy.",
            counted(given.cores, "core")
        );
        let advice = match self.facts.accounted.tasks {
            _ if given.nodes > 1 && needed <= per_node => {
                "Ask for one node. A program uses more only if it is written for MPI, and started by srun or mpirun."
            }
            asked if asked > needed => {
                "Ask for fewer tasks, or start them: a script runs once, and srun starts a copy for each task."
            }
            _ => {
                "Ask for fewer cores, or tell the program to use them, as with OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK."
            }
        };
        let cores = match self.facts.whole_nodes {
            true => nodes * per_node,
            false => needed.div_ceil(tasks) * tasks,
        };
        self.problem(IdleCores, text, advice, |study| {
            (study.enough.nodes, study.enough.cores) = (nodes, cores.min(given.cores));
        });
        if nodes < given.nodes {
            self.ask(format_args!("nodes={nodes}"));
        }
        self.ask(format_args!("ntasks={tasks}"));
        self.ask(format_args!("cpus-per-task={}", needed.div_ceil(tasks)));
    }
}
