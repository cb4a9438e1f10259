use std::fs;
use std::os::unix::fs::PermissionsExt;

use hpcsite_node::health::ruling::{Standing, Verdict, compare_clocks, rule};
use hpcsite_node::health::{Patient, examine};
use hpcsite_node::processes::Scope;
use protocol::{Check, CheckState, Checkup, NodeState};
use site::{Seconds, Site, Time};

use crate::storm::{Storm, assert_has};

const PCI: &str = "sys/bus/pci/devices";
const PORT: &str = "sys/class/infiniband/mlx5_1/ports/1";

struct Ward {
    storm: Storm,
    driver: String,
    site: Site,
}

impl Ward {
    /// `more` goes under `[health]`, with `ROOT` for the node's folder.
    fn new(more: &str) -> Ward {
        let storm = Storm::new();
        let more = more.replace("ROOT", &storm.root().path("").display().to_string());
        let text = site::example("cs-storm").unwrap();
        let text = text.replace("[health]", &format!("[health]\nskip = 'clock'\n{more}"));
        Ward {
            driver: storm.driver(),
            site: Site::parse(&text).unwrap(),
            storm,
        }
    }

    fn patient(&self) -> Patient {
        let root = self.storm.root();
        Patient {
            nvml: Some(self.driver.clone()),
            memory: Some(root.path("counters.json")),
            ..Patient::of(root, &self.site, &self.site.node_types[0], Scope::default())
        }
    }

    /// All that did not pass.
    fn findings(&self) -> String {
        not_passed(&examine(self.patient()))
    }
}

fn not_passed(checkup: &Checkup) -> String {
    let checks = checkup
        .checks
        .iter()
        .filter(|check| check.state != CheckState::Passed);
    Vec::from_iter(
        checks.map(|check| format!("{} {}: {}", check.name, check.state.name(), check.detail)),
    )
    .join("\n")
}

#[test]
fn each_fault_is_named_and_nothing_else() {
    let ward = Ward::new("");
    assert_eq!(ward.findings(), "");
    let xid = |xid| format!("4,9,1,-;NVRM: Xid (PCI:0000:85:00): {xid}, pid=7, name=a.out, text");
    for (file, text, expected) in [
        (
            "sys/devices/system/cpu/online",
            "0-22",
            "cores failed: 23 of 24 cores are online",
        ),
        (
            "proc/meminfo",
            "MemTotal: 230686720 kB",
            "memory failed: 220 GiB of 238.41 GiB of memory",
        ),
        (
            "proc/mounts",
            "/dev/sda1 / ext4 rw 0 0",
            "mounts failed: /scratch is not mounted",
        ),
        (
            "proc/mounts",
            "mds:/s /scratch lustre ro 0 0",
            "mounts failed: /scratch has become read-only",
        ),
        (
            "etc/fstab",
            "# a:/b /b nfs\n/dev/sdb /media/usb vfat noauto\n/dev/sdc none swap sw",
            "",
        ),
        (
            "proc/sys/kernel/osrelease",
            "2.6.32-504.8.1.el6.x86_64",
            "kernel failed: kernel 2.6.32-504.8.1.el6.x86_64 is denied (2.6.32-504 to 2.6.32-504.12.2)",
        ),
        (
            &format!("{PORT}/rate"),
            "14 Gb/sec (1X FDR)",
            "links failed: 1 of 2 fabric ports are up at 56 Gb/s (mlx5_0:1 is at 56 Gb/s, mlx5_1:1 is at 14 Gb/s)",
        ),
        (
            &format!("{PORT}/state"),
            "1: DOWN",
            "links failed: 1 of 2 fabric ports are up at 56 Gb/s (mlx5_0:1 is at 56 Gb/s, mlx5_1:1 is down)",
        ),
        (&format!("{PORT}/counters/symbol_error"), "12", ""),
        (
            &format!("{PORT}/counters/symbol_error"),
            "900",
            "link-errors failed: mlx5_1:1 has had 900 symbol_error of late",
        ),
        (
            &format!("{PCI}/0000:11:00.0/current_link_width"),
            "8",
            "pcie failed: the link to 0000:11:00.0 is x8 and should be x16",
        ),
        (
            &format!("{PCI}/0000:30:00.0/current_link_speed"),
            "5.0 GT/s",
            "pcie failed: the link to 0000:30:00.0 runs at 5 of 8 GT/s",
        ),
        // An idle GPU slows its link on purpose.
        (
            &format!("{PCI}/0000:05:00.0/current_link_speed"),
            "2.5 GT/s",
            "",
        ),
        (
            &format!("{PCI}/0000:05:00.0/class"),
            "0xffffff",
            "gpus failed: 15 of 16 GPUs are on the bus",
        ),
        (
            "sys/devices/system/edac/mc/mc1/ue_count",
            "1",
            "ecc failed: memory controller 1 has 1 uncorrected error",
        ),
        (
            "sys/devices/system/edac/mc/mc1/ce_count",
            "5000",
            "ecc failed: memory controller 1 has corrected 5000 errors of late",
        ),
        (
            "gpus/0000:06:00.0",
            "uncorrected 2",
            "ecc failed: GPU-k80-1 has 2 uncorrected errors",
        ),
        (
            "gpus/0000:06:00.0",
            "reasons 0x48 heat 93",
            "throttling failed: GPU-k80-1 is throttled by heat at 93 C",
        ),
        ("gpus/0000:06:00.0", "reasons 0x04", ""),
        (
            "gpus/0000:06:00.0",
            "error 15",
            "gpus failed: GPU-k80-1 has fallen off the bus\nthrottling unknown: GPU-k80-1: it has fallen off the bus",
        ),
        (
            "gpus/0000:06:00.0",
            "error 3",
            "throttling unknown: GPU-k80-1 does not tell",
        ),
        ("dev/kmsg", &xid(79), "xid failed: Xid 79 on 0000:85:00"),
        ("dev/kmsg", &xid(31), ""),
        ("dev/kmsg", &xid(69), ""),
        ("dev/kmsg", &xid(137), ""),
        (
            "dev/kmsg",
            &xid(154).replace("text", "from 0x1 (GPU Reset Required) to 0x0 (None)"),
            "",
        ),
        (
            "dev/kmsg",
            &xid(154).replace("text", "from 0x0 (None) to 0x1 (GPU Reset Required)"),
            "xid failed: Xid 154 on 0000:85:00",
        ),
    ] {
        let before = ward.storm.root().text(file).unwrap_or_default();
        ward.storm.write(file, text);
        assert_eq!(ward.findings(), expected, "{file}");
        ward.storm.write(file, &before);
    }
    ward.storm.write(
        &format!("{PCI}/0000:05:00.0/current_link_speed"),
        "2.5 GT/s",
    );
    ward.storm.gpu(0, "busy 99");
    assert_has(&ward.findings(), "0000:05:00.0 runs at 2.5 of 8 GT/s");
}

#[test]
fn a_counter_that_is_full_vouches_for_nothing() {
    let ward = Ward::new("");
    ward.storm
        .write(&format!("{PORT}/counters/link_downed"), "255");
    assert_has(
        &ward.findings(),
        "link-errors unknown: link_downed of mlx5_",
    );
}

#[test]
fn old_errors_do_not_count_and_a_repair_is_forgiven() {
    let ward = Ward::new("");
    ward.storm
        .write(&format!("{PORT}/counters/symbol_error"), "60000");
    assert_eq!(ward.findings(), "");
    ward.storm
        .write(&format!("{PORT}/counters/symbol_error"), "61000");
    let xid = "4,9,1,-;NVRM: Xid (PCI:0000:85:00): 48, a double bit error\n";
    ward.storm.write("dev/kmsg", xid);
    assert_eq!(ward.findings().lines().count(), 2);
    examine(Patient {
        forgive: true,
        ..ward.patient()
    });
    assert_eq!(ward.findings(), "");
    ward.storm
        .write("dev/kmsg", &format!("{xid}{}", xid.replace("4,9", "4,10")));
    assert_eq!(ward.findings(), "xid failed: Xid 48 on 0000:85:00");
}

#[test]
fn a_missing_driver_is_unknown() {
    let ward = Ward::new("");
    fs::remove_dir_all(ward.storm.root().path("sys/bus/pci/drivers/nvidia")).unwrap();
    assert_eq!(
        ward.findings(),
        "gpus unknown: 16 on the bus, and no driver\nthrottling unknown: no sensor tells"
    );
}

#[test]
fn daemons_space_and_what_jobs_leave_behind() {
    let ward =
        Ward::new("daemons = ['init', 'nvidia-persistenced', 'sssd']\nfree.'/scratch' = '900 PiB'");
    let storm = &ward.storm;
    storm.process([20, 1], "nvidia-persiste", [0; 3], "");
    storm.process([30, 1], "slurmstepd", [0; 3], "");
    storm.write("proc/30/cmdline", "slurmstepd: [8.batch]");
    storm.process([31, 1], "detached", [0; 3], "SLURM_JOB_ID=8");
    storm.process([40, 1], "solver", [0; 3], "SLURM_JOB_ID=7");
    storm.process([41, 40], "solver", [0; 3], "SLURM_JOB_ID=7");
    let findings = ward.findings();
    let [space, rest @ ..] = &Vec::from_iter(findings.lines())[..] else {
        panic!()
    };
    assert!(
        space.starts_with("space failed: /scratch has") && space.ends_with("needs 900 PiB"),
        "{space}"
    );
    assert_eq!(
        rest,
        [
            "daemons failed: sssd is not running",
            "leftovers failed: job 7 left solver (pid 40) and 1 more"
        ]
    );
}

#[test]
fn neither_a_forged_job_id_nor_an_epilog_is_a_leftover() {
    let ward = Ward::new("");
    let storm = &ward.storm;
    let confine = |pid: u32, place: &str| {
        let cgroup = format!("0::/system.slice/slurmstepd.scope/{place}");
        storm.write(&format!("proc/{pid}/cgroup"), &cgroup);
    };
    storm.process([30, 1], "slurmstepd", [0; 3], "");
    confine(30, "job_8/step_batch/slurm");
    for pid in [31, 40] {
        storm.process([pid, 1], "forged", [0; 3], "SLURM_JOB_ID=7");
    }
    confine(31, "job_8/step_0/user/task_0");
    storm.write("proc/40/loginuid", "1000");
    storm.process([20, 1], "slurmd", [0; 3], "");
    storm.process([21, 20], "epilog", [0; 3], "SLURM_JOB_ID=7");
    assert_eq!(ward.findings(), "");

    storm.process([50, 1], "solver", [0; 3], "SLURM_JOB_ID=7");
    confine(50, "job_7/step_0/user/task_0");
    storm.write("proc/50/loginuid", "4294967295");
    assert_eq!(
        ward.findings(),
        "leftovers failed: job 7 left solver (pid 50)"
    );
    // The daemons were started from that same login.
    storm.write("proc/self/loginuid", "1000");
    assert!(ward.findings().ends_with("(pid 40) and 1 more"));
}

#[test]
fn a_check_that_hangs_or_cannot_run_is_unknown_and_holds_up_no_other() {
    let scripts = [
        ("good", "echo fine"),
        ("bad", "echo noise; echo 'no licence server' >&2; exit 1"),
        ("unsure", "echo no sensor; exit 3"),
        ("forks", "sleep 5 & echo done"),
        ("hangs", "sleep 600"),
    ];
    let listed = scripts
        .map(|(name, _)| format!("scripts.{name} = 'ROOT{name}'\n"))
        .concat();
    let ward = Ward::new(&format!(
        "timeout = '3s'\n{listed}scripts.missing = '/nowhere'"
    ));
    let root = ward.storm.root();
    for (name, line) in scripts {
        ward.storm.write(name, &format!("#!/bin/sh\n{line}\n"));
        fs::set_permissions(root.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    // Reading a pipe that nobody writes never returns, as with a dead device.
    fs::remove_file(root.path("proc/meminfo")).unwrap();
    nix::unistd::mkfifo(&root.path("proc/meminfo"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let checkup = examine(ward.patient());
    assert_eq!(
        not_passed(&checkup).replace(&root.path("").display().to_string(), ""),
        "memory unknown: it did not answer in 3 s\nbad failed: no licence server\nunsure unknown: no sensor\n\
         hangs unknown: hangs did not answer in 3 s\n\
         missing unknown: /nowhere cannot run: No such file or directory (os error 2)"
    );
    assert_eq!(checkup.checks.iter().filter(|check| check.hung).count(), 2);
}

/// From words such as `gpus!` for a failure, `ecc?` for unknown and `clock` for a pass.
fn checkup(checks: &str) -> Checkup {
    let check = |word: &str| Check {
        name: word.trim_end_matches(['!', '?']).to_owned(),
        state: match word.chars().last() {
            Some('!') => CheckState::Failed,
            Some('?') => CheckState::Unknown,
            _ => CheckState::Passed,
        },
        detail: "why".to_owned(),
        hung: false,
    };
    Checkup {
        at: Time(1000),
        checks: checks.split(' ').map(check).collect(),
    }
}

#[test]
fn only_what_we_drained_is_resumed_and_only_once_it_is_known_to_be_well() {
    use NodeState::{Down, Drained, Idle};
    use Verdict::*;
    let ours = "hpcsite (gpus): why";
    for (checks, state, reason, out, expected) in [
        ("gpus ecc?", Idle, "", 0, Nothing),
        ("gpus! ecc?", Idle, "", 0, Drain(ours.into())),
        ("gpus!", Idle, "", 1, Spare),
        ("gpus!", Drained, ours, 1, Keep),
        ("gpus?", Drained, ours, 1, Keep),
        ("gpus ecc?", Drained, ours, 1, Resume),
        ("ecc", Drained, ours, 1, Resume),
        (
            "gpus? ecc!",
            Drained,
            ours,
            1,
            Reword("hpcsite (ecc,gpus): why".into()),
        ),
        ("gpus", Drained, "new memory on Monday", 1, Nothing),
        ("gpus!", Drained, "new memory on Monday", 1, NotOurs),
        ("gpus", Down, ours, 1, Nothing),
    ] {
        assert_eq!(
            rule(
                &checkup(checks),
                Standing {
                    state,
                    reason,
                    out,
                    cap: 1
                }
            ),
            expected,
            "{checks} {reason}"
        );
    }
}

#[test]
fn the_centres_clock_settles_the_nodes() {
    let mut checkup = checkup("clock?");
    compare_clocks(&mut checkup, Time(1000) + Seconds(90));
    assert_eq!(
        not_passed(&checkup),
        "clock failed: its clock is 1 min 30 s behind the centre's"
    );
    compare_clocks(&mut checkup, Time(999));
    assert_eq!(checkup.state(), CheckState::Passed);
}
