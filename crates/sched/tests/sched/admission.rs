//! Against TARA's machine and policy.

use hpcsite_sched::*;
use site::Bytes;

use crate::rig::*;

fn admit(ask: Ask) -> Result<Admitted, Misfit> {
    Rig::of(site::example("tara").unwrap())
        .sched
        .admit(&ask, &owner("u", "p"))
}

#[test]
fn defaults_are_filled_in_as_slurm_would() {
    let base = || ask(1, 10);
    for (ask, expected) in [
        (
            Ask {
                tasks: Some(20),
                ..base()
            },
            (1, 20, 0, 96),
        ),
        (
            Ask {
                tasks: Some(100),
                ..base()
            },
            (3, 100, 0, 480),
        ),
        (
            Ask {
                tasks: Some(80),
                tasks_per_node: Some(10),
                ..base()
            },
            (8, 80, 0, 384),
        ),
        (
            Ask {
                nodes: Some(1),
                max_nodes: Some(9),
                tasks: Some(120),
                ..base()
            },
            (3, 120, 0, 576),
        ),
        (
            Ask {
                nodes: Some(4),
                tasks: Some(2),
                memory: MemoryAsk::All,
                ..base()
            },
            (2, 2, 0, 384),
        ),
        (
            on(
                "gpu",
                Ask {
                    gpus: Some(GpuAsk::Total(4)),
                    ..base()
                },
            ),
            (2, 80, 4, 768),
        ),
        (on("dgx", base()), (1, 40, 8, 512)),
    ] {
        let totals = admit(ask.clone()).unwrap().allocations[0].1;
        assert_eq!(
            (
                totals.nodes,
                totals.cores,
                totals.gpus,
                totals.memory.0.div_ceil(1 << 30)
            ),
            expected,
            "{ask:?}"
        );
    }
}

#[test]
fn what_could_never_run_is_refused_with_the_largest_that_fits() {
    for (ask, remedy) in [
        (ask(41, 10), "--cpus-per-task=40, or --partition=memory"),
        (
            Ask {
                memory: MemoryAsk::PerNode(Bytes(200 << 30)),
                ..ask(1, 10)
            },
            "--mem=192G, or --partition=memory",
        ),
        (
            on("devel", over(3, ask(1, 10))),
            "--nodes=2, or --partition=compute",
        ),
        (
            on(
                "gpu",
                Ask {
                    gpus: Some(GpuAsk::PerNode(3)),
                    ..ask(1, 10)
                },
            ),
            "--gpus-per-node=2, or --partition=dgx",
        ),
        (
            on(
                "devel",
                Ask {
                    tasks: Some(u32::MAX),
                    ..ask(1, 10)
                },
            ),
            "--ntasks=80",
        ),
        (on("devel", ask(1, 121)), "--time=02:00:00"),
        (on("comput", ask(1, 10)), "did you mean compute?"),
        (over(26, ask(40, 10)), "raise the limit"),
    ] {
        let misfit = admit(ask).unwrap_err();
        assert!(
            misfit.remedy().contains(remedy),
            "{misfit}: {}",
            misfit.remedy()
        );
    }
}

#[test]
fn features_and_projects_choose_nodes_and_partitions() {
    let more = "[nodes.b]\nnames = 'b1'\ncpu = { sockets = 1, cores = 8 }\nmemory = '8 GiB'\nfeatures = ['ssd']\n\
                [partitions.own]\nnodes = 'n1,b1'\nmax_time = '1d'\nrate = '1 SU/core-min'\nprojects = ['p']";
    let mut rig = Rig::new(1, more);
    let ssd = Ask {
        constraint: Constraint {
            alternatives: vec![vec!["ssd".into()]],
        },
        ..on("own", ask(1, 10))
    };
    assert!(matches!(
        rig.sched.admit(&ssd, &owner("u", "q")),
        Err(Misfit::Restricted { .. })
    ));
    let job = rig.start(ssd);
    assert_eq!(rig.nodes_of(job), [("b1", 1)]);
}

#[test]
fn no_count_however_wild_panics() {
    let rig = Rig::of(site::example("tara").unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut admitted = 0;
    for _ in 0..3000 {
        let mut count = || {
            random
                .choice([
                    None,
                    None,
                    None,
                    Some(0),
                    Some(1),
                    Some(2),
                    Some(7),
                    Some(u32::MAX),
                ])
                .flatten()
        };
        let ask = Ask {
            nodes: count(),
            max_nodes: count(),
            tasks: count(),
            tasks_per_node: count(),
            cores_per_task: count(),
            cores_per_gpu: count(),
            gpus: count().map(GpuAsk::Total).or(count().map(GpuAsk::PerTask)),
            memory: count().map_or(MemoryAsk::Share, |count| {
                MemoryAsk::PerCore(Bytes(u64::from(count) << 32))
            }),
            ..on("gpu", Ask::default())
        };
        admitted += usize::from(rig.sched.admit(&ask, &owner("u", "p")).is_ok());
    }
    assert!((100..2900).contains(&admitted), "{admitted}");
}
