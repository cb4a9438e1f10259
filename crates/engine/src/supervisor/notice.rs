//! The lines by which Slurm tells a job why it is being stopped. Tools search for these words.

use jiff::Zoned;

use crate::{Launch, StopCause, StoppedBy};

/// `subject` is `JOB 12` or `STEP 12.0`.
pub fn stopped(subject: &str, node: &str, by: StoppedBy) -> String {
    let cause = match by {
        StoppedBy::TimeLimit => " DUE TO TIME LIMIT",
        StoppedBy::Memory => " DUE TO MEMORY LIMIT",
        StoppedBy::Request(StopCause::Cancelled) => "",
        StoppedBy::Request(StopCause::Preempted) => " DUE TO PREEMPTION",
        StoppedBy::Request(StopCause::Requeued) => " DUE TO JOB REQUEUE",
        StoppedBy::Request(StopCause::NodeDown) => " DUE TO NODE FAILURE",
    };
    let now = Zoned::now().strftime("%Y-%m-%dT%H:%M:%S");
    format!("slurmstepd: error: *** {subject} ON {node} CANCELLED AT {now}{cause} ***")
}

pub fn job_stopped(launch: &Launch, by: StoppedBy) -> String {
    let job = launch.run.job;
    let line = stopped(&format!("JOB {job}"), launch.first_node(), by);
    match (by, launch.memory_limit_bytes()) {
        (StoppedBy::Memory, Some(limit)) => format!(
            "slurmstepd: error: Job {job} exceeded memory limit ({} MiB), being killed; \
             ask for more with --mem\n{line}",
            limit >> 20
        ),
        _ => line,
    }
}
