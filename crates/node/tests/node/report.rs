use hpcsite_node::agent::{JobSample, Sample};
use hpcsite_node::monitor::Track;
use hpcsite_node::report::{Accounted, Facts, report};
use ledger::{Allocation, Tariff};
use protocol::{GpuReading, JobReport, ReceiptRun, State, Throttle};
use site::{Bytes, Seconds, Su, Time};

use crate::storm::assert_has;

const LENGTH: Seconds = Seconds(6000);

/// A hundred minutes of a limit of two hours.
fn run(rate: &str, [nodes, cores, gpus, gib]: [u32; 4]) -> ReceiptRun {
    let (rate, memory) = (rate.parse().unwrap(), Bytes(u64::from(gib) << 30));
    let allocation = Allocation {
        nodes,
        cores,
        gpus,
        memory,
    };
    ReceiptRun {
        job: "7".into(),
        attempt: 0,
        state: State::Completed,
        exit: Default::default(),
        partition: "main".parse().unwrap(),
        nodes: "n1".into(),
        su: Tariff::new(&rate, allocation).price(LENGTH),
        allocation,
        rate,
        submitted: Time(0),
        started: Time(0),
        ended: Some(Time(0) + LENGTH),
        elapsed_s: LENGTH,
        time_limit_s: Seconds(7200),
        billed_s: LENGTH,
        refunded_su: Su::ZERO,
        usage: Default::default(),
        runaway: false,
        on_slurm: false,
    }
}

fn counted(busy_cores: f64, peak_mib: u64, tasks: u32) -> Accounted {
    Accounted {
        cpu_s: Some(busy_cores * LENGTH.0 as f64),
        peak_memory: Some(Bytes::from_mib(peak_mib)),
        tasks,
        task_cpu_s: None,
    }
}

/// Of one node, with `shape` saying what happened in each of 600 samples.
fn track(shape: impl Fn(i64, &mut JobSample, &mut Vec<GpuReading>)) -> Option<Track> {
    let mut track = Track::new(Seconds(10));
    for count in 1..=600 {
        let mut sample = Sample {
            at: Time(count * 10),
            span_ms: 10_000,
            ..Sample::default()
        };
        let mut job = JobSample {
            memory: Bytes::GIB,
            running: 1,
            ..JobSample::default()
        };
        shape(count, &mut job, &mut sample.gpus);
        job.gpus = (0..sample.gpus.len() as u32).collect();
        track.add(&"n1".parse().unwrap(), &sample, &job);
    }
    Some(track)
}

fn gpu(number: u32, busy_percent: u32) -> GpuReading {
    GpuReading {
        id: format!("GPU-{number}"),
        busy_percent: Some(busy_percent),
        ..GpuReading::default()
    }
}

fn of(run: &ReceiptRun, accounted: Accounted, track: Option<Track>) -> JobReport {
    report(&Facts {
        run,
        whole_nodes: false,
        most: Some((Seconds(5 * 86_400), Bytes(192 << 30))),
        accounted,
        track,
    })
}

/// Each problem with its SU, and then the options.
fn gist(report: &JobReport) -> String {
    assert!(report.wasted_su <= report.su);
    let problems = report
        .problems
        .iter()
        .map(|problem| format!("{:?}={}", problem.kind, problem.wasted_su));
    let options = report
        .sbatch
        .iter()
        .map(|line| line.replace("#SBATCH ", ""));
    Vec::from_iter(problems.chain(options)).join(" ")
}

#[test]
fn the_engines_own_counts_are_enough_for_cores_memory_and_time() {
    let by_core = "1 SU/core-min";
    for (run, accounted, expected) in [
        (run(by_core, [1, 20, 0, 8]), counted(19.0, 7000, 20), ""),
        (
            run(by_core, [1, 20, 0, 8]),
            counted(1.02, 7000, 1),
            "IdleCores=1900 --ntasks=1 --cpus-per-task=1",
        ),
        (
            run(by_core, [1, 32, 0, 8]),
            counted(7.9, 7000, 4),
            "IdleCores=2400 --ntasks=4 --cpus-per-task=2",
        ),
        (
            run(by_core, [4, 160, 0, 32]),
            counted(39.5, 7000, 160),
            "IdleCores=12000 --nodes=1 --ntasks=40 --cpus-per-task=1",
        ),
        (
            run(by_core, [1, 1, 0, 1]),
            counted(0.1, 700, 1),
            "IdleCores=90",
        ),
        // Memory costs SU only where it is charged for.
        (
            run(by_core, [1, 1, 0, 64]),
            counted(1.0, 4096, 1),
            "Memory=0 --mem=5G",
        ),
        (
            run("1 SU/core-min + 1 SU/GiB-min", [1, 1, 0, 64]),
            counted(1.0, 4096, 1),
            "Memory=5900 --mem=5G",
        ),
        (
            ReceiptRun {
                time_limit_s: Seconds(5 * 86_400),
                ..run(by_core, [1, 1, 0, 1])
            },
            counted(1.0, 700, 1),
            "TimeLimit=0 --time=2:30:00",
        ),
        (
            ReceiptRun {
                state: State::OutOfMemory,
                ..run(by_core, [1, 1, 0, 4])
            },
            counted(1.0, 4096, 1),
            "Memory=100 --mem=8G",
        ),
        // It advises nothing that the partition would refuse.
        (
            ReceiptRun {
                state: State::OutOfMemory,
                ..run(by_core, [1, 1, 0, 128])
            },
            counted(1.0, 4096, 1),
            "Memory=100 --mem=196608M",
        ),
        (
            ReceiptRun {
                state: State::OutOfMemory,
                ..run(by_core, [1, 1, 0, 192])
            },
            counted(1.0, 4096, 1),
            "Memory=100",
        ),
        (
            ReceiptRun {
                state: State::Timeout,
                time_limit_s: Seconds(3 * 86_400),
                ..run(by_core, [1, 1, 0, 1])
            },
            counted(1.0, 700, 1),
            "TimeLimit=0 --time=120:00:00",
        ),
        (
            ReceiptRun {
                state: State::Timeout,
                time_limit_s: Seconds(5 * 86_400),
                ..run(by_core, [1, 1, 0, 1])
            },
            counted(1.0, 700, 1),
            "TimeLimit=0",
        ),
        (
            ReceiptRun {
                elapsed_s: Seconds(2),
                ..run(by_core, [1, 20, 0, 64])
            },
            counted(0.0, 1, 1),
            "",
        ),
        // A run that was free wasted nothing.
        (
            ReceiptRun {
                su: Su::ZERO,
                billed_s: Seconds::ZERO,
                ..run(by_core, [1, 2, 0, 1])
            },
            counted(1.0, 700, 1),
            "IdleCores=0 --ntasks=1 --cpus-per-task=1",
        ),
    ] {
        assert_eq!(gist(&of(&run, accounted, None)), expected);
    }
    let blind = of(&run(by_core, [1, 20, 2, 64]), Accounted::default(), None);
    assert_eq!((&*gist(&blind), blind.unknown.len()), ("", 3));
    assert_has(&blind.summary, "in what is known");
}

#[test]
fn idle_cores_are_put_down_to_their_cause() {
    let run = run("1 SU/core-min", [1, 4, 0, 2]);
    let judge = |track| {
        of(
            &run,
            Accounted {
                tasks: 4,
                ..Accounted::default()
            },
            track,
        )
    };
    let uneven = judge(track(|_, job, _| {
        (job.cpu_ms, job.ranks) = (16_000, vec![(0, 2000), (1, 2000), (2, 10_000), (3, 2000)]);
    }));
    assert_eq!(gist(&uneven), "Imbalance=240");
    assert_has(&uneven.problems[0].text, "40% as much as rank 2");

    let waiting = judge(track(|_, job, _| {
        (job.cpu_ms, job.blocked, job.written, job.calls) = (10_000, 3, Bytes(512_000), 1000);
    }));
    assert_eq!(gist(&waiting), "SlowIo=300");
    assert_has(
        &waiting.problems[0].text,
        "75% of the time, and moved 50 KiB a second in pieces of 512 B",
    );

    // It needs all four for a quarter of its time, so fewer would not do.
    let phases = judge(track(|count, job, _| {
        job.cpu_ms = if count > 450 { 40_000 } else { 10_000 }
    }));
    assert_eq!(gist(&phases), "IdleCores=225");
    assert!(
        phases.curves[0].points.len() <= 120 && phases.curves[0].points.last().unwrap().1 == 4.0
    );
}

#[test]
fn gpus_that_idle_starve_or_throttle() {
    let run = run("10 SU/gpu-min", [1, 4, 4, 2]);
    let judge = |gpus: &dyn Fn(i64) -> [GpuReading; 4]| {
        of(
            &run,
            counted(4.0, 1024, 4),
            track(|count, _, all| all.extend(gpus(count))),
        )
    };
    assert_eq!(gist(&judge(&|_| [0, 1, 2, 3].map(|at| gpu(at, 95)))), "");
    assert_eq!(
        gist(&judge(&|_| [gpu(0, 95), gpu(1, 0), gpu(2, 0), gpu(3, 0)])),
        "IdleGpus=3000 --gpus=1"
    );
    assert_eq!(
        gist(&judge(&|_| [0, 1, 2, 3].map(|at| gpu(at, 10)))),
        "IdleGpus=3600"
    );
    let hot = judge(&|count| {
        let mut gpus = [0, 1, 2, 3].map(|at| gpu(at, 95));
        gpus[2].throttles = Some(vec![if count <= 120 {
            Throttle::Heat
        } else {
            Throttle::PowerCap
        }]);
        (gpus[2].clock_mhz, gpus[2].max_clock_mhz) = (Some(400), Some(800));
        gpus
    });
    assert_eq!(gist(&hot), "Throttling=400 --exclude=n1");
    assert_eq!(
        hot.problems[0].text,
        "GPU-2 on n1 was throttled by heat for 20% of the time."
    );
}
