use hpcsite_node::agent::{JobSample, Sampler};
use hpcsite_node::gpu::{Nvml, Sensors};
use hpcsite_node::processes::Scope;
use hpcsite_node::topology::Topology;
use protocol::{GpuReading, Throttle};
use site::{Bytes, Time};

use crate::storm::Storm;

fn sampler(storm: &Storm, scope: Scope) -> Sampler {
    let sensors = Sensors::with(&storm.root(), Nvml::open(&storm.driver()).unwrap());
    Sampler::new(&storm.root(), scope, sensors)
}

#[test]
fn a_sample_has_what_happened_since_the_one_before() {
    let storm = Storm::new();
    let traffic = |bytes: u64| {
        let row = |name| {
            format!(
                "{name}: {bytes} 0 0 0 0 0 0 0 {} 0 0 0 0 0 0 0\n",
                2 * bytes
            )
        };
        storm.write("proc/net/dev", &["  lo", "eth0"].map(row).concat());
        let row = |name| format!("8 0 {name} 0 0 {bytes} 0 0 0 0 0 0 0 0\n");
        storm.write(
            "proc/diskstats",
            &["sda", "sda1", "dm-0", "nvme0n1", "nvme0n1p1", "loop0"]
                .map(row)
                .concat(),
        );
        storm.write(
            "sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data",
            &bytes.to_string(),
        );
    };
    traffic(1000);
    let mut sampler = sampler(&storm, Scope::default());
    traffic(1010);
    storm.write("proc/stat", "cpu  160 0 115 820 5 0 0 0 0 0\n");
    // It has cooled again, and only the driver's count shows that it was hot.
    storm.gpu(
        3,
        "busy 80 heat 70 milliwatts 149000 clock 562 corrected 4 hot_ns 9",
    );
    let sample = sampler.sample(Time(10));
    assert_eq!(sample.cpu, Some([75, 100]));
    assert_eq!(sample.memory.unwrap()[0], Bytes(13_700_000 * 1024));
    assert_eq!(
        [sample.network, sample.fabric, sample.disk],
        [[10, 20], [0, 40], [2 * 5120, 0]].map(|both| Some(both.map(Bytes)))
    );
    let expected = GpuReading {
        id: "GPU-k80-3".into(),
        address: "0000:0a:00.0".into(),
        busy_percent: Some(80),
        memory_used: Some(Bytes(4096)),
        power_w: Some(149),
        clock_mhz: Some(562),
        max_clock_mhz: Some(875),
        temperature_c: Some(70),
        ecc_corrected: Some(4),
        ecc_uncorrected: Some(0),
        throttles: Some(vec![Throttle::Heat]),
    };
    assert_eq!(sample.gpus[3], expected);
    // A counter that was reset says nothing, rather than something huge.
    traffic(3);
    let sample = sampler.sample(Time(20));
    assert_eq!(
        (sample.network, &sample.gpus[3].throttles),
        (None, &Some(Vec::new()))
    );
}

#[test]
fn a_jobs_use_is_counted_once_as_its_processes_come_and_go() {
    let storm = Storm::new();
    let job = "SLURM_JOB_ID=7 SLURMD_NODENAME=n1 SLURM_JOB_GPUS=8,9";
    let rank = format!("{job} SLURM_STEP_ID=0 SLURM_PROCID=3");
    let scope = Scope {
        node: Some("n1".into()),
        ..Scope::default()
    };
    storm.process([50, 1], "a) R (b", [500, 0, 0], job);
    storm.process(
        [60, 1],
        "elsewhere",
        [0; 3],
        "SLURM_JOB_ID=9 SLURMD_NODENAME=n2",
    );
    let mut sampler = sampler(&storm, scope);
    let mut next = |newest: u32| -> JobSample {
        storm.write("proc/loadavg", &format!("0 0 0 1/9 {newest}"));
        let [only] = sampler.sample(Time(0)).jobs.try_into().unwrap();
        only
    };
    storm.process([101, 50], "rank", [100, 0, 4000], &rank);
    storm.process([102, 101], "no-environment", [20, 0, 0], "");
    let first = next(102);
    assert_eq!(
        (first.job, first.cpu_ms, first.read),
        (7, 1200, Bytes(4000))
    );
    assert_eq!(
        (&first.ranks[..], &first.gpus[..], first.running),
        (&[(3, 1200)][..], &[8, 9][..], 3)
    );
    // Both end after 30 ticks more, and the script has waited for them.
    for pid in [101, 102] {
        std::fs::remove_dir_all(storm.root().path(format!("proc/{pid}"))).unwrap();
    }
    storm.process([50, 1], "a) R (b", [500, 150, 4100], job);
    let second = next(102);
    assert_eq!((second.cpu_ms, second.read), (300, Bytes(100)));
}

#[test]
fn amds_gpus_are_read_from_sysfs() {
    let storm = Storm::new();
    let root = storm.root();
    std::fs::rename(
        root.path("sys/bus/pci/drivers/nvidia"),
        root.path("sys/bus/pci/drivers/amdgpu"),
    )
    .unwrap();
    for (file, text) in [
        ("unique_id", "e850aef0615db971"),
        ("drm/renderD130/dev", "226:130"),
        ("gpu_busy_percent", "42"),
        ("hwmon/hwmon3/power1_average", "93000000"),
        ("hwmon/hwmon3/temp1_input", "51000"),
        ("hwmon/hwmon3/freq1_input", "1700000000"),
        ("ras/umc_err_count", "ue: 1\nce: 2"),
    ] {
        storm.write(&format!("sys/bus/pci/devices/0000:05:00.0/{file}"), text);
    }
    let gpu = Topology::from_sysfs(&root).unwrap().gpus.remove(0);
    let (reading, _) = Sensors::new(&root).read(&gpu);
    assert_eq!(
        [gpu.file(), reading.id],
        ["/dev/dri/renderD130", "GPU-e850aef0615db971"]
    );
    assert_eq!(
        [
            reading.busy_percent,
            reading.power_w,
            reading.temperature_c,
            reading.clock_mhz
        ],
        [42, 93, 51, 1700].map(Some)
    );
    assert_eq!(
        (
            reading.ecc_uncorrected,
            reading.ecc_corrected,
            reading.throttles
        ),
        (Some(1), Some(2), None)
    );
}

#[test]
fn counters_that_cannot_be_added_up_give_no_reading() {
    let storm = Storm::new();
    let mut sampler = sampler(&storm, Scope::default());
    storm.write("proc/stat", &format!("cpu  {} 0 9 9 9 0 0 0\n", u64::MAX));
    assert_eq!(sampler.sample(Time(1)).cpu, None);
}
