//! The steps, and how each is checked against what the practice centre has recorded.

use std::time::Duration;

use protocol::{GetHistory, GetProjects, JobView, State, Work};

use crate::client::Client;
use crate::failure::Outcome;

/// How long a check waits for jobs that are still in the queue.
const PATIENCE: u32 = 100;
const PAUSE: Duration = Duration::from_millis(100);

pub struct Lesson {
    pub title: &'static str,
    pub text: &'static str,
    pub hint: &'static str,
    /// Said once it is passed.
    pub moral: &'static str,
    /// It is given the answer, if the line that was typed was one.
    pub check: fn(&mut Client, Option<&str>) -> Outcome<Verdict>,
}

pub enum Verdict {
    Passed,
    NotYet,
    Wrong(String),
}

pub const LESSONS: [Lesson; 5] = [
    Lesson {
        title: "A first job",
        text: "On a cluster you do not run a program yourself. You hand a script to the queue, and it\n\
               runs on a compute node when there is room. Look at hello.sh with `cat hello.sh`: its\n\
               #SBATCH lines ask for one core and one minute. Then submit it with sbatch.",
        hint: "sbatch hello.sh",
        moral: "It has run. While a job waits or runs, `squeue` lists it.",
        check: |client, _| {
            completed(
                client,
                |job| job.spec.details.work == Work::Batch && job.job.array.is_none(),
                1,
            )
        },
    },
    Lesson {
        title: "Its output",
        text: "A job has no screen. What it prints goes to a file named slurm-NUMBER.out. Find the\n\
               file, read it, and type `answer` followed by the job's lucky number.",
        hint: "ls; then cat the file that ends in .out; then: answer NUMBER",
        moral: "Right. Errors go to that file too, so read it first when a job fails.",
        check: lucky_number,
    },
    Lesson {
        title: "An array",
        text: "To run one script on many inputs, submit it once as an array. Each task gets its own\n\
               number in $SLURM_ARRAY_TASK_ID, and its own output file. Submit square.sh with\n\
               sbatch's option --array, for the numbers 1 to 4.",
        hint: "sbatch --array=1-4 square.sh",
        moral: "All the tasks have run, side by side. `cat slurm-*_*.out` shows what they wrote.",
        check: |client, _| completed(client, |job| job.job.array.is_some(), 4),
    },
    Lesson {
        title: "An interactive shell",
        text: "To try things out by hand, ask for a shell on a compute node with sinteract. There, run\n\
               `echo $SLURMD_NODENAME` to see where you are, and then leave with `exit`.",
        hint: "sinteract",
        moral: "That shell was a job too, paid for until you left it. Never leave one idle.",
        check: |client, _| {
            let shells = settled(client, |job| job.spec.details.work == Work::Allocation)?;
            Ok(if shells.iter().any(|job| job.run.is_some()) {
                Verdict::Passed
            } else {
                Verdict::NotYet
            })
        },
    },
    Lesson {
        title: "Your balance",
        text: "Every job is paid for from a project's wallet, in service units (SU): its cores, times\n\
               its time, times a rate. Run sbalance, and type `answer` followed by the SU that remain.",
        hint: "sbalance; then give the number under Remaining(SU): answer NUMBER",
        moral: "Right. `hpcsite job receipt 1` shows how your first job's charge was worked out.",
        check: balance,
    },
];

/// The jobs of one kind, after a wait for those that are still in the queue.
fn settled(client: &mut Client, is_of_kind: fn(&JobView) -> bool) -> Outcome<Vec<JobView>> {
    let mut jobs = Vec::new();
    for _ in 0..PATIENCE {
        jobs = client.call(GetHistory::default())?.jobs;
        jobs.retain(is_of_kind);
        if jobs
            .iter()
            .all(|job| !job.state.is_live() || job.job.hold.is_some())
        {
            break;
        }
        std::thread::sleep(PAUSE);
    }
    Ok(jobs)
}

fn completed(
    client: &mut Client,
    is_of_kind: fn(&JobView) -> bool,
    wanted: usize,
) -> Outcome<Verdict> {
    let jobs = settled(client, is_of_kind)?;
    let done = jobs
        .iter()
        .filter(|job| job.state == State::Completed)
        .count();
    Ok(match jobs.last() {
        _ if done >= wanted => Verdict::Passed,
        None => Verdict::NotYet,
        Some(last) if last.state == State::Completed => {
            Verdict::Wrong(format!("That makes {done} of the {wanted} tasks."))
        }
        Some(last) => Verdict::Wrong(format!(
            "Job {0} is {1}; `hpcsite job why {0}` says why.",
            last.job.reference(),
            last.state.name()
        )),
    })
}

fn lucky_number(client: &mut Client, answer: Option<&str>) -> Outcome<Verdict> {
    let Some(answer) = answer.map(|answer| answer.trim_end_matches('.')) else {
        return Ok(Verdict::NotYet);
    };
    let jobs = client.call(GetHistory::default())?.jobs;
    let mut outputs = jobs.iter().filter_map(|job| {
        std::fs::read_to_string(job.run.as_ref()?.stdout.as_ref()?.as_path()).ok()
    });
    Ok(
        match outputs.any(|output| output.contains(&format!("lucky number is {answer}."))) {
            true => Verdict::Passed,
            false => Verdict::Wrong("No job's output has that lucky number.".to_owned()),
        },
    )
}

fn balance(client: &mut Client, answer: Option<&str>) -> Outcome<Verdict> {
    let Some(answer) = answer else {
        return Ok(Verdict::NotYet);
    };
    let (given, projects) = (
        answer.replace(',', "").parse::<site::Su>().ok(),
        client.call(GetProjects::default())?,
    );
    let is = |figure: fn(&ledger::Balance) -> site::Su| {
        projects
            .iter()
            .any(|project| Some(figure(&project.balance)) == given)
    };
    Ok(if is(|balance| balance.remaining_su) {
        Verdict::Passed
    } else if is(|balance| balance.allocation_su) {
        Verdict::Wrong(
            "That is what the project was given. Your jobs have used some of it.".to_owned(),
        )
    } else {
        Verdict::Wrong("That is not what remains.".to_owned())
    })
}
