use std::collections::BTreeMap;

use hpcsite_node::Ids;
use hpcsite_node::affinity::{Cpus, G2g, Given, Granted, Plan, Task};
use hpcsite_node::topology::{Distance, Topology, Vendor};
use proptest::prelude::*;

use crate::storm::{self, Storm, XML, assert_has};

fn ids(text: &str) -> Ids {
    text.parse().unwrap()
}

fn given(tasks: usize, cpus: Cpus, gpus: &Ids) -> Given {
    let granted = |gpu: u32| Granted {
        gpu: Some(gpu as usize),
        label: gpu.to_string(),
    };
    Given {
        tasks,
        cpus,
        gpus: gpus.iter().map(granted).collect(),
        gpus_are_own: false,
    }
}

fn pool(cpus: &str) -> Cpus {
    Cpus::Pool(ids(cpus), None)
}

/// Each task as `CPUS/GPU/CARD`.
fn seats(topology: &Topology, given: &Given) -> String {
    let plan = Plan::new(topology, given);
    let seats = plan.seats.iter().map(|seat| {
        let gpu = seat.gpu.map_or("-", |gpu| &given.gpus[gpu].label);
        format!("{}/{gpu}/{}", seat.cpus, seat.card.unwrap())
    });
    Vec::from_iter(seats).join(" ")
}

fn variables(plan: &Plan, task: usize, g2g: G2g) -> BTreeMap<&'static str, String> {
    let all = plan.variables(task, g2g, &|_| false).into_iter();
    all.map(|(name, value)| (name, value.unwrap_or("unset".into())))
        .collect()
}

/// What a task with these variables, on these CPUs, takes its step to have.
fn seen(topology: &Topology, cpus: &str, environment: &str) -> Given {
    let pairs = environment
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='));
    let pairs = BTreeMap::from_iter(pairs);
    let task = Task {
        variable: &|name| pairs.get(name).map(|value| (*value).to_owned()),
        cpus: ids(cpus),
        launcher_cpus: ids("0-11"),
    };
    task.given(topology)
}

#[test]
fn sysfs_and_hwloc_tell_of_the_same_node() {
    let mut from_kernel = Topology::from_sysfs(&Storm::new().root()).unwrap();
    assert_eq!(from_kernel.gpus[9].uuid.as_deref(), Some("GPU-k80-9"));
    from_kernel.gpus.iter_mut().for_each(|gpu| gpu.uuid = None);
    assert_eq!(from_kernel, storm::topology());
    let Topology {
        cores, gpus, cards, ..
    } = from_kernel;
    assert_eq!((cores.len(), gpus.len(), cards.len()), (24, 16, 2));
}

#[test]
fn a_file_that_is_no_topology_says_why() {
    let deep = "<object>".repeat(100_000);
    for (text, cause) in [
        ("", "not XML"),
        (&XML[..XML.len() / 2], "not XML"),
        ("<html/>", "no cores"),
        (&deep, "too deeply"),
    ] {
        assert_has(&Topology::from_hwloc(text).unwrap_err().to_string(), cause);
    }
}

#[test]
fn tasks_sit_beside_their_gpus_and_cards() {
    let node = storm::topology();
    let bound = |masks: [&str; 3]| Cpus::Bound(masks.map(ids).into());
    for (tasks, cpus, gpus, expected) in [
        // Few tasks take a riser each.
        (
            4,
            pool("0-23"),
            "0-15",
            "0-5/0/0 6-11/4/0 12-17/8/1 18-23/12/1",
        ),
        // The cores follow the GPUs, three to one.
        (
            4,
            pool("0-23"),
            "1-3,9",
            "0-3/1/0 4-7/2/0 8-11/3/0 12-15/9/1",
        ),
        (2, pool("0-23"), "8-9", "12-17/8/1 18-23/9/1"),
        // A width that was asked for is given, at the price of distance.
        (
            2,
            Cpus::Pool(ids("0-23"), Some(12)),
            "8-9",
            "12-23/8/1 0-11/9/1",
        ),
        // On a shared node, only what the job has.
        (2, pool("10-13"), "7-8", "10-11/7/0 12-13/8/1"),
        (1, pool("12-13"), "0-1,15", "12-13/15/1"),
        (3, pool("0-1"), "0", "0/0/0 0/0/0 1/0/0"),
        (3, pool("0-23"), "", "0-7/-/0 8-15/-/1 16-23/-/1"),
        // The launcher's binding stands, and the GPUs follow it.
        (3, bound(["12", "0", "13"]), "0,8-9", "12/8/1 0/0/0 13/9/1"),
    ] {
        assert_eq!(seats(&node, &given(tasks, cpus, &ids(gpus))), expected);
    }
}

#[test]
fn a_distant_gpu_is_given_with_a_warning() {
    let (node, given) = (storm::topology(), given(2, pool("0-3"), &ids("7-8")));
    let plan = Plan::new(&node, &given);
    assert_eq!(
        (plan.warning(0), plan.seats[1].gpu_distance),
        (None, Some(Distance::OtherSocket))
    );
    assert_has(&plan.warning(1).unwrap(), "8, is on another socket");
    // The card serves the GPU, which is where the data is.
    assert_eq!(variables(&plan, 1, G2g::One)["UCX_NET_DEVICES"], "mlx5_1:1");
}

#[test]
fn twenty_four_tasks_get_each_of_twenty_four_gpus_once() {
    let mut node = storm::topology();
    node.gpus.extend(node.gpus.clone().into_iter().step_by(2));
    let given = given(24, pool("0-23"), &ids("0-23"));
    let plan = Plan::new(&node, &given);
    assert_eq!(
        Ids::from_iter(plan.seats.iter().map(|seat| seat.gpu.unwrap() as u32)),
        ids("0-23")
    );
    assert!(
        plan.seats
            .iter()
            .all(|seat| seat.gpu_distance == Some(Distance::Near))
    );
}

#[test]
fn g2g_sets_what_each_library_reads() {
    let mut node = storm::topology();
    let given = given(2, Cpus::Bound(vec![ids("12"), ids("0")]), &ids("0-1,8"));
    let plan = Plan::new(&node, &given);
    let all = |task, g2g| {
        Vec::from_iter(
            variables(&plan, task, g2g)
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        )
        .join(" ")
    };
    assert_eq!(
        all(0, G2g::One),
        "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=8 MV2_ENABLE_AFFINITY=0 MV2_IBA_HCA=mlx5_1 \
         MVP_ENABLE_AFFINITY=0 MVP_IBA_HCA=mlx5_1 NCCL_IB_HCA==mlx5_1:1 UCX_NET_DEVICES=mlx5_1:1"
    );
    assert_eq!(
        all(1, G2g::All),
        "CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES=8,0,1 LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_RANK=1 \
         MV2_ENABLE_AFFINITY=0 MV2_IBA_HCA=mlx5_0 MVP_COMM_WORLD_LOCAL_RANK=1 MVP_ENABLE_AFFINITY=0 \
         MVP_IBA_HCA=mlx5_0 NCCL_IB_HCA==mlx5_0:1 OMP_DEFAULT_DEVICE=1 UCX_NET_DEVICES=mlx5_0:1"
    );
    assert_eq!(all(0, G2g::Off), "");
    let own_card = plan.variables(0, G2g::One, &|name| name == "UCX_NET_DEVICES");
    assert!(own_card.iter().all(|(name, _)| *name != "UCX_NET_DEVICES"));

    node.gpus
        .iter_mut()
        .for_each(|gpu| gpu.vendor = Vendor::Amd);
    let rocm = variables(&Plan::new(&node, &given), 0, G2g::All);
    assert_eq!(
        [&rocm["ROCR_VISIBLE_DEVICES"], &rocm["CUDA_VISIBLE_DEVICES"]],
        ["8,0,1", "unset"]
    );
}

#[test]
fn a_gpu_is_found_whatever_the_job_calls_it() {
    let mut node = Topology::from_sysfs(&Storm::new().root()).unwrap();
    // Device files need not follow the bus.
    (node.gpus[2].minor, node.gpus[12].minor) = (12, 2);
    for (environment, expected, are_own) in [
        ("SLURM_STEP_GPUS=8,9 CUDA_VISIBLE_DEVICES=8,9", "8 9", false),
        ("SLURM_STEP_GPUS=8,9 CUDA_VISIBLE_DEVICES=0,1", "8 9", false),
        ("SLURM_STEP_GPUS=1,9 CUDA_VISIBLE_DEVICES=0,1", "1 9", false),
        ("SLURM_STEP_GPUS=2 CUDA_VISIBLE_DEVICES=0", "12", false),
        (
            "SLURM_STEP_GPUS=2,9 CUDA_VISIBLE_DEVICES=0,1",
            "9 12",
            false,
        ),
        (
            "SLURM_STEP_GPUS=2 CUDA_VISIBLE_DEVICES=2 HPCSITE_STEP_SOCKET=s",
            "2",
            false,
        ),
        ("SLURM_STEP_GPUS=8,9 CUDA_VISIBLE_DEVICES=9", "9", true),
        (
            "SLURM_STEP_GPUS=9 CUDA_VISIBLE_DEVICES=0 SLURM_GPUS_PER_TASK=1",
            "9",
            true,
        ),
        ("CUDA_VISIBLE_DEVICES=GPU-k80-15,GPU-k80-1", "15 1", false),
        ("SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES=", "", false),
        ("SLURM_JOB_ID=1", "", false),
    ] {
        let given = seen(&node, "0", environment);
        let names = given.gpus.iter().map(|one| one.gpu.unwrap().to_string());
        assert_eq!(
            (&*Vec::from_iter(names).join(" "), given.gpus_are_own),
            (expected, are_own),
            "{environment}"
        );
    }
    // One that the topology lacks keeps its name.
    let given = seen(&node, "0", "CUDA_VISIBLE_DEVICES=MIG-1a");
    assert_eq!(
        variables(&Plan::new(&node, &given), 0, G2g::One)["CUDA_VISIBLE_DEVICES"],
        "MIG-1a"
    );
}

#[test]
fn a_task_knows_the_cpus_of_its_step() {
    let (node, srun) = (
        storm::topology(),
        "SLURM_STEP_ID=0 SLURM_LOCALID=1 SLURM_GTIDS=4,5",
    );
    for (cpus, more, expected) in [
        (
            "0-7",
            "SLURM_CPUS_PER_TASK=2",
            Cpus::Pool(ids("0-7"), Some(2)),
        ),
        (
            "12",
            "SLURM_CPU_BIND_LIST=0x000001,0x001000",
            Cpus::Bound(vec![ids("0"), ids("12")]),
        ),
        ("0-2", "SLURM_CPU_BIND_LIST=0x7,0x7", pool("0-2")),
        ("3", "HPCSITE_STEP_CPUS=2,3", pool("2-3")),
        (
            "3",
            "OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_LOCAL_SIZE=2",
            pool("0-11"),
        ),
    ] {
        let given = seen(&node, cpus, &format!("{srun} {more}"));
        assert_eq!((given.tasks, given.cpus), (2, expected), "{more}");
    }
}

#[test]
fn gres_has_slurms_cores_and_not_the_kernels_threads() {
    let mut node = storm::topology();
    // The kernel takes the sockets in turn, and then each core's second thread.
    let thread = |core: u32| core % 12 * 2 + core / 12;
    for (core, index) in node.cores.iter_mut().zip(0..) {
        core.threads = Ids::from_iter([thread(index), thread(index) + 24]);
    }
    // Half a socket is near, and Slurm still gets all of it.
    for gpu in &mut node.gpus {
        gpu.slot.cpus = gpu.slot.cpus.iter().take(6).map(thread).collect();
    }
    let lines = node
        .gres()
        .into_iter()
        .map(|line| format!("{} {}", line.files, line.cores));
    assert_eq!(
        Vec::from_iter(lines),
        ["/dev/nvidia[0-7] 0-11", "/dev/nvidia[8-15] 12-23"]
    );
}

proptest! {
    #[test]
    fn any_share_of_a_node_is_dealt_evenly(
        tasks in 1..30_usize,
        cpus in prop::collection::btree_set(0..24_u32, 1..=24),
        gpus in prop::collection::btree_set(0..16_u32, 1..=16),
        width in prop::option::of(1..8_usize),
    ) {
        static NODE: std::sync::LazyLock<Topology> = std::sync::LazyLock::new(storm::topology);
        let (cpus, gpus) = (Ids::from_iter(cpus), Ids::from_iter(gpus));
        let given = given(tasks, Cpus::Pool(cpus.clone(), width), &gpus);
        let plan = Plan::new(&NODE, &given);
        let used: Ids = plan.seats.iter().flat_map(|seat| seat.cpus.iter()).collect();
        let each = plan.seats[0].cpus.len();
        prop_assert!(each > 0 && plan.seats.iter().all(|seat| seat.cpus.len() == each));
        prop_assert!(used.within(&cpus) == used && used.len() == (tasks * each).min(cpus.len()));
        let load = |gpu| plan.seats.iter().filter(|seat| seat.gpu == Some(gpu)).count();
        let loads = || (0..gpus.len()).map(load);
        prop_assert!(loads().sum::<usize>() == tasks && loads().max().unwrap() - loads().min().unwrap() <= 1);
        for task in 0..tasks {
            let [own, all] = [G2g::One, G2g::All].map(|g2g| variables(&plan, task, g2g)["CUDA_VISIBLE_DEVICES"].clone());
            prop_assert_eq!(all.split(',').nth(task % gpus.len()), Some(&*own));
            prop_assert_eq!((ids(&all), all.split(',').count()), (gpus.clone(), gpus.len()));
        }
    }
}
