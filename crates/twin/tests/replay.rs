//! Replays, against a plain reference and against theory.

use fastrand::Rng;
use hpcsite_twin::compare::{Verdict, compare};
use hpcsite_twin::generate::{Length, Recipe, generate};
use hpcsite_twin::replay::{self, Policy, Settings};
use hpcsite_twin::summary::Summary;
use hpcsite_twin::workload::{Oddity, Workload, write_swf};
use jiff::tz::TimeZone;
use site::{Site, Su};

#[derive(Clone, Copy)]
struct Job {
    submitted: u64,
    runs: u64,
    limit: u64,
    cores: u64,
}

fn read(log: &str) -> Result<Workload, Vec<String>> {
    Workload::read(log.as_bytes(), &TimeZone::UTC)
}

fn logged(cores: u64, jobs: &[Job]) -> Workload {
    let lines = jobs.iter().map(|job| {
        let Job {
            submitted,
            runs,
            limit,
            cores,
        } = job;
        format!("1 {submitted} -1 {runs} {cores} -1 -1 {cores} {limit} -1 1 1 1 -1 -1 -1 -1 -1\n")
    });
    read(&format!(
        "; MaxProcs: {cores}\n{}",
        String::from_iter(lines)
    ))
    .unwrap()
}

fn own_site(workload: &Workload) -> Site {
    Site::parse(&workload.own_site().unwrap()).unwrap()
}

fn summary(site: &Site, workload: &Workload, policy: Policy) -> Summary {
    Summary::of(
        site,
        workload,
        &replay::run(site, workload, Settings::of(policy), &mut |_| ()).unwrap(),
    )
}

/// Each job's wait, worked out second by second.
fn reference(cores: u64, jobs: &[Job], backfills: bool) -> Vec<u64> {
    let mut starts: Vec<Option<u64>> = vec![None; jobs.len()];
    for now in 0.. {
        if starts.iter().all(Option::is_some) {
            break;
        }
        let mut promise = None;
        for (index, job) in jobs.iter().enumerate() {
            if starts[index].is_some() || job.submitted > now {
                continue;
            }
            // What is free at `time`, if those that run now take their whole limits.
            let free_at = |time: u64| {
                let busy = jobs.iter().zip(&starts).filter(|(job, start)| {
                    start.is_some_and(|start| start + job.runs > now && start + job.limit > time)
                });
                cores - busy.map(|(job, _)| job.cores).sum::<u64>()
            };
            let spares_the_first = promise.is_none_or(|(time, wanted)| {
                now + job.limit <= time || free_at(time) >= wanted + job.cores
            });
            if job.cores <= free_at(now) && spares_the_first {
                starts[index] = Some(now);
            } else if !backfills {
                break;
            } else if promise.is_none() {
                promise = (now..)
                    .find(|&time| free_at(time) >= job.cores)
                    .zip(Some(job.cores));
            }
        }
    }
    let waits = jobs
        .iter()
        .zip(starts)
        .map(|(job, start)| start.unwrap() - job.submitted);
    waits.collect()
}

#[test]
fn fcfs_and_easy_start_each_job_when_the_reference_does() {
    for seed in 0..40 {
        let (mut random, mut submitted) = (Rng::with_seed(seed), 0);
        let draw = |_| {
            let runs = random.u64(1..30);
            submitted += random.u64(0..12);
            Job {
                submitted,
                runs,
                limit: runs + random.u64(0..20),
                cores: random.u64(1..=12),
            }
        };
        let jobs: Vec<_> = (0..40).map(draw).collect();
        let workload = logged(12, &jobs);
        let [fcfs, easy] = [Policy::Fcfs, Policy::Easy].map(|policy| {
            let replay = replay::run(
                &own_site(&workload),
                &workload,
                Settings::of(policy),
                &mut |_| (),
            )
            .unwrap();
            Vec::from_iter(replay.fates.iter().map(|fate| fate.waited.0))
        });
        assert_eq!(fcfs, reference(12, &jobs, false), "seed {seed}");
        assert_eq!(easy, reference(12, &jobs, true), "seed {seed}");
    }
}

#[test]
fn random_arrivals_wait_as_erlang_says() {
    let (servers, offered, service) = (3, 1.5_f64, 3000.0);
    let (mut random, mut clock) = (Rng::with_seed(1), 0.0);
    let mut exponential = |mean: f64| -mean * (1.0 - random.f64()).ln();
    let draw = |_| {
        clock += exponential(service / offered);
        let runs = exponential(service).round() as u64;
        Job {
            submitted: clock as u64,
            runs,
            limit: runs + 1,
            cores: 1,
        }
    };
    let workload = logged(servers, &Vec::from_iter((0..60_000).map(draw)));
    let found = summary(&own_site(&workload), &workload, Policy::Fcfs);

    let blocked = (1..=servers).fold(1.0, |last, count| {
        offered * last / (count as f64 + offered * last)
    });
    let load = offered / servers as f64;
    let wait = blocked / (1.0 - load * (1.0 - blocked)) * service / (servers as f64 - offered);
    assert!(
        (found.all.mean_wait_s / wait - 1.0).abs() < 0.08,
        "{} for {wait}",
        found.all.mean_wait_s
    );
    assert!(
        (found.utilisation - load).abs() < 0.01,
        "{}",
        found.utilisation
    );
}

#[test]
fn each_odd_job_is_counted_under_its_rule() {
    let workload = read(
        "; MaxProcs: 4\r\n\
         1 10 7 120 2 -1 -1 2 60 -1 1\r\n\
         2 5 0 60 1 -1 -1 1 -1 -1 1\r\n\
         3 20 0 -1 1 -1 -1 1 60 -1 1\r\n\
         4 20 0 0 1 -1 -1 1 60 -1 5\r\n\
         5 20 0 60 9 -1 -1 9 60 -1 1\r\n",
    )
    .unwrap();
    let found = summary(&own_site(&workload), &workload, Policy::Easy);
    let odd = [
        Oddity::MissingValue,
        Oddity::NeverRan,
        Oddity::TooWide,
        Oddity::Unsorted,
        Oddity::NoLimit,
        Oddity::PastItsLimit,
    ];
    assert_eq!(found.oddities, odd.map(|oddity| (oddity, 1)).into());
    assert_eq!(
        (found.all.jobs, found.all.su, found.all.recorded_mean_wait_s),
        (2, Su::whole(3), Some(3.5))
    );

    let faults = read("1 2 3\n1 0 0 soon 1 1 1 1 1 1 1\n").unwrap_err();
    assert!(faults[0].starts_with("line 1: it has 3 of"), "{faults:?}");
    assert!(faults[1].starts_with("line 2: field 4"), "{faults:?}");
}

fn tara(more: &str) -> Site {
    Site::parse(&format!("{}\n{more}", site::example("tara").unwrap())).unwrap()
}

fn generated(seed: u64) -> Workload {
    let recipe = Recipe {
        length: Length::Days(42),
        load: 0.03,
        mix: None,
        seed,
    };
    generate(&tara(""), recipe).unwrap()
}

#[test]
fn a_seed_gives_the_same_bytes_and_they_read_back() {
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let (workload, mut bytes) = (generated(seed), Vec::new());
        write_swf(&mut bytes, &workload, 4136, workload.jobs.iter()).unwrap();
        String::from_utf8(bytes).unwrap()
    });
    assert!(first == again && first != other);
    let shapes = |workload: Workload| {
        Vec::from_iter(workload.jobs.iter().map(|job| {
            (
                job.submitted,
                job.runs_for,
                job.limit,
                job.cores,
                job.gpus,
                job.memory_per_core,
            )
        }))
    };
    assert!(shapes(read(&first).unwrap()) == shapes(generated(1)));
}

#[test]
fn weekly_maintenance_loses_and_a_copy_is_the_same() {
    let windows = (0..6).map(|week| {
        format!(
            "[twin.maintenance.w{week}]\nafter = '{}d'\nlasts = '1d'\n",
            week * 7 + 3
        )
    });
    let (plain, stopping, workload) = (tara(""), tara(&String::from_iter(windows)), generated(1));
    let verdict = |sites| {
        compare(sites, &workload, Settings::of(Policy::Site), &mut |_| ())
            .unwrap()
            .all
            .verdict
    };
    assert_eq!(verdict([&plain, &stopping]), Verdict::Loses);
    assert_eq!(verdict([&plain, &plain]), Verdict::Same);
}

#[test]
fn a_job_on_a_failed_node_is_run_again() {
    let (failing, workload) = (
        tara("[twin]\nfailures = { every = '10d', repair = '1h' }"),
        generated(1),
    );
    let [plain, failed] = [tara(""), failing].map(|site| summary(&site, &workload, Policy::Site));
    assert!(plain.failed.runs == 0 && failed.failed.runs > 0);
    assert_eq!(plain.all.jobs, workload.jobs.len() as u64);
    assert_eq!(
        plain.all.jobs,
        failed.all.jobs + failed.oddities.get(&Oddity::FailedTooOften).unwrap_or(&0)
    );
}

#[test]
fn a_sacct_dump_is_replayed_beside_its_own_waits() {
    let row = |id: &str, partition: &str, times: &str, state: &str, cores: u32| {
        let [submit, start, end, elapsed] = Vec::from_iter(times.split(' '))[..] else {
            panic!()
        };
        let date = |time: &str| {
            if time == "None" {
                time.to_owned()
            } else {
                format!("2026-03-02T{time}:00")
            }
        };
        let [submit, start, end] = [submit, start, end].map(date);
        format!(
            "tara|{id}|ann|p1|{partition}|{submit}|{start}|{end}|{elapsed}:00|02:00:00|{state}|cpu={cores},mem={cores}G,node={}\n",
            cores.div_ceil(40)
        )
    };
    let dump = [
        "Cluster|JobID|User|Account|Partition|Submit|Start|End|Elapsed|Timelimit|State|AllocTRES\n"
            .into(),
        row("1", "devel", "08:00 08:00 09:00 01:00", "COMPLETED", 80),
        row("1.batch", "", "08:00 08:00 09:00 01:00", "COMPLETED", 40),
        row("2", "devel", "08:10 09:20 09:30 00:10", "FAILED", 4),
        row("3", "compute", "08:20 08:20 08:25 00:05", "NODE_FAIL", 2),
        row(
            "4",
            "compute",
            "08:30 None 08:40 00:00",
            "CANCELLED by 0",
            0,
        ),
    ];
    let workload = read(&dump.concat()).unwrap();
    let Summary { all, oddities, .. } = summary(&tara(""), &workload, Policy::Site);
    // The second waits for the first's two nodes, from 08:10 to 09:00.
    assert_eq!((all.jobs, all.mean_wait_s), (2, 1500.0));
    assert_eq!(
        (all.recorded_mean_wait_s, all.su),
        (Some(2100.0), Su::whole(4840))
    );
    assert_eq!(
        oddities,
        [(Oddity::NeverRan, 1), (Oddity::Interrupted, 1)].into()
    );
}

#[test]
fn a_generated_load_is_one_that_the_machine_can_carry() {
    for load in [0.5, 0.8] {
        let recipe = Recipe {
            length: Length::Days(20),
            load,
            mix: None,
            seed: 1,
        };
        let (site, mut cores) = (tara(""), [0.0; 2]);
        for job in generate(&site, recipe)
            .unwrap()
            .jobs
            .iter()
            .filter(|job| job.gpus == 0)
        {
            cores[usize::from(job.partition.is_some())] +=
                (u64::from(job.cores) * job.runs_for.0) as f64 / (20.0 * 86_400.0);
        }
        assert!(cores[0] < 2400.0 && cores[1] < 1536.0, "{cores:?}");
        assert!(
            ((cores[0] + cores[1]) / 3936.0 - load).abs() < 0.06,
            "{cores:?}"
        );
    }
}
