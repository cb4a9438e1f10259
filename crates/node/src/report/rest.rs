//! A run's GPUs, its memory and its time limit.

use protocol::JobProblemKind::{IdleGpus, Memory, Throttling, TimeLimit};
use protocol::State;
use protocol::words::{counted, rounded};
use site::{Bytes, NodeName, Seconds};

use super::{Facts, Study, percent};
use crate::monitor::GpuPart;

/// A GPU that was busy for less of the time was not used, and one under the second was starved.
const GPU_UNUSED: f64 = 0.02;
const GPU_STARVED: f64 = 0.3;
const THROTTLED: f64 = 0.01;
/// Memory is far over-asked if under this share was used, and so much was spare on each node.
const MEMORY_USED: (f64, Bytes) = (0.4, Bytes::GIB);
const TIME_USED: (f64, Seconds) = (0.25, Seconds::HOUR);

fn gpus<'a>(facts: &'a Facts) -> impl Iterator<Item = (&'a NodeName, &'a String, &'a GpuPart)> {
    let parts = facts.track.iter().flat_map(|track| &track.nodes);
    parts.flat_map(|(node, part)| part.gpus.iter().map(move |(id, gpu)| (node, id, gpu)))
}

impl Study<'_> {
    pub(super) fn gpus(&mut self) {
        let (facts, given) = (self.facts, self.facts.run.allocation);
        let told = gpus(facts).filter(|(.., gpu)| gpu.seconds > 0.0);
        let shares: Vec<_> = told.map(|(.., gpu)| gpu.busy_s / gpu.seconds).collect();
        if given.gpus == 0 {
            return;
        } else if shares.is_empty() {
            return self.unknown("The use of its GPUs");
        }
        let busy: f64 = shares.iter().sum();
        self.used(
            "GPUs",
            busy / f64::from(given.gpus),
            format!("{busy:.1} of {} busy", given.gpus),
        );
        let unused = shares.iter().filter(|&&share| share < GPU_UNUSED).count() as u32;
        let used = given.gpus.saturating_sub(unused);
        let share = busy / (shares.len() as f64 - f64::from(unused)).max(1.0);
        if unused > 0 {
            let text = format!(
                "It left {unused} of its {} idle.",
                counted(given.gpus, "GPU")
            );
            let advice = match used {
                0 => {
                    "Check that the program is built for GPUs and finds them, or run it in a partition without any."
                }
                _ => {
                    "Ask for fewer, or give each task its own: export G2G=1, and start it with `srun hpcsite node exec`."
                }
            };
            self.problem(IdleGpus, text, advice, |study| {
                study.enough.gpus = if facts.whole_nodes && used > 0 {
                    given.gpus
                } else {
                    used
                };
            });
            if used > 0 {
                self.ask(format_args!("gpus={used}"));
            }
        }
        if used > 0 && shares.len() > unused as usize && share < GPU_STARVED {
            let text = format!(
                "The GPUs that it used were busy only {} of the time.",
                percent(share)
            );
            let advice = "They wait for the CPUs or for data. Give them larger batches, or load data on more cores.";
            self.problem(IdleGpus, text, advice, |study| study.useful *= share);
        }
    }

    pub(super) fn throttling(&mut self) {
        let elapsed = self.facts.run.elapsed_s.0 as f64;
        let throttled = gpus(self.facts).filter(|(.., gpu)| gpu.throttled_s >= THROTTLED * elapsed);
        let throttled: Vec<_> = throttled.collect();
        let Some((node, id, worst)) = throttled
            .iter()
            .max_by(|a, b| a.2.lost_s.total_cmp(&b.2.lost_s))
        else {
            return;
        };
        let others = match throttled.len() - 1 {
            0 => String::new(),
            more => format!(", as were {more} more"),
        };
        let text = format!(
            "{id} on {node} was throttled by {} for {} of the time{others}.",
            worst.cause.map_or("a fault", |cause| cause.cause()),
            percent((worst.throttled_s / elapsed).min(1.0))
        );
        let advice =
            "That is the machine's fault, not the job's. Tell the helpdesk, and ask for a refund.";
        // The others wait for the slowest.
        let lost = (worst.lost_s / elapsed).min(1.0);
        self.problem(Throttling, text, advice, |study| study.useful *= 1.0 - lost);
        self.ask(format_args!(
            "exclude={}",
            site::hostlist::fold(std::collections::BTreeSet::from_iter(
                throttled.iter().map(|one| one.0)
            ))
        ));
    }

    pub(super) fn memory(&mut self) {
        let (facts, run) = (self.facts, self.facts.run);
        let asked = Bytes(run.allocation.memory.0 / u64::from(run.allocation.nodes.max(1)));
        let sampled = facts.track.iter().flat_map(|track| track.nodes.values());
        let peaks = sampled
            .map(|part| part.peak_memory)
            .chain(facts.accounted.peak_memory);
        if asked == Bytes::ZERO {
            return;
        } else if run.state == State::OutOfMemory {
            let text = format!("It ran out of its {} of memory.", rounded(asked));
            let twice = Bytes(asked.0.saturating_mul(2));
            let (advice, more) = match facts.most {
                Some((_, most)) if most <= asked => (
                    "No node of its partition has more. Spread it over more nodes, or use larger ones.",
                    None,
                ),
                Some((_, most)) if most < twice => {
                    ("Ask for more.", Some(format!("{}M", most.0 / Bytes::MIB.0)))
                }
                _ => ("Ask for more.", Some(for_slurm(twice))),
            };
            self.problem(Memory, text, advice, |study| study.useful = 0.0);
            return more
                .into_iter()
                .for_each(|more| self.ask(format_args!("mem={more}")));
        }
        let Some(peak) = peaks.max() else {
            return self.unknown("The use of its memory");
        };
        let share = peak.0 as f64 / asked.0 as f64;
        let (peak, asked) = (rounded(peak), rounded(asked));
        self.used("Memory", share, format!("{peak} of {asked} at the peak"));
        // Fewer nodes would each have to hold more.
        let together = u64::from(run.allocation.nodes).div_ceil(self.enough.nodes.max(1).into());
        let holders = facts
            .track
            .as_ref()
            .map_or(1, |track| track.nodes.len() as u64);
        let enough = Bytes(
            (peak.0 + peak.0 / 4)
                .saturating_mul(together.min(holders))
                .max(256 << 20),
        );
        let is_spare = share < MEMORY_USED.0 && asked.0.saturating_sub(enough.0) >= MEMORY_USED.1.0;
        // A run that was cut short may not have reached its peak.
        if is_spare && !facts.whole_nodes && matches!(run.state, State::Completed | State::Running)
        {
            let each = if run.allocation.nodes > 1 {
                " on each node"
            } else {
                ""
            };
            let text = format!("It asked for {asked} of memory{each}, and used at most {peak}.");
            let advice = "Ask for less. Memory that is set aside keeps other jobs waiting, and this one too.";
            self.problem(Memory, text, advice, |study| {
                study.enough.memory = Bytes(enough.0.saturating_mul(study.enough.nodes.into()));
            });
            self.ask(format_args!("mem={}", for_slurm(enough)));
        }
    }

    pub(super) fn time_limit(&mut self) {
        let run = self.facts.run;
        let (elapsed, limit) = (run.elapsed_s, run.time_limit_s);
        let share = elapsed.0 as f64 / limit.0.max(1) as f64;
        self.used("Time", share, format!("{elapsed} of {limit}"));
        let minutes = if run.state == State::Timeout {
            let text = format!("It was stopped at its time limit of {limit}.");
            let most = self.facts.most.map_or(u64::MAX, |(time, _)| time.0);
            if most <= limit.0 {
                let advice = "Its partition gives no more. Have it save its state so that another job can go on.";
                return self.problem(TimeLimit, text, advice, |_| {});
            }
            let advice =
                "Ask for more time, or have it save its state so that another job can go on.";
            self.problem(TimeLimit, text, advice, |_| {});
            limit.0.saturating_mul(2).min(most).div_ceil(60)
        } else if run.state == State::Completed && share < TIME_USED.0 && limit > TIME_USED.1 {
            let text = format!("It asked for {limit}, and needed {elapsed}.");
            let advice = "Ask for less: a shorter job fits into gaps, and so starts sooner.";
            self.problem(TimeLimit, text, advice, |_| {});
            (elapsed.0 + elapsed.0 / 2).div_ceil(600) * 10
        } else {
            return;
        };
        self.ask(format_args!("time={}:{:02}:00", minutes / 60, minutes % 60));
    }
}

/// Rounded up to what a person would write.
fn for_slurm(bytes: Bytes) -> String {
    match bytes.0.div_ceil(Bytes::MIB.0) {
        mib @ ..2048 => format!("{}M", mib.next_multiple_of(128)),
        mib => format!("{}G", mib.div_ceil(1024)),
    }
}
