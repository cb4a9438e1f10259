//! A node's hardware, as sysfs tells it to the topology, the checks and the sampler.

use std::fs;
use std::os::unix::fs::symlink;

use node::Root;
use node::agent::Sampler;
use node::health::{Patient, examine};
use node::processes::Scope;
use node::topology::Topology;

use crate::{NOW, text};

const GPU: &str = "sys/devices/0000:00:01.0/0000:01:00.0";

/// Each file, and its seed.
#[rustfmt::skip]
const FILES: &[(&str, &str)] = &[
    ("sys/devices/system/cpu/online", "0-3"),
    ("sys/devices/system/cpu/cpu0/topology/core_siblings_list", "0-1"),
    ("sys/devices/system/cpu/cpu0/topology/thread_siblings_list", "0,1"),
    ("sys/devices/system/cpu/cpu2/topology/thread_siblings_list", "2"),
    ("sys/devices/system/cpu/cpu0/thermal_throttle/package_throttle_total_time_ms", "7"),
    ("sys/devices/system/node/node0/cpulist", "0-1"),
    ("sys/devices/system/node/node1/cpulist", "2-3"),
    ("sys/devices/system/edac/mc/mc0/ce_count", "3"),
    ("sys/devices/system/edac/mc/mc0/ue_count", "1"),
    ("sys/bus/pci/devices/0000:00:01.0/max_link_width", "16"),
    ("sys/bus/pci/devices/0000:00:01.0/max_link_speed", "8.0 GT/s"),
    ("GPU/max_link_width", "16"),
    ("GPU/max_link_speed", "8.0 GT/s"),
    ("GPU/current_link_width", "16"),
    ("GPU/current_link_speed", "2.5 GT/s"),
    ("GPU/class", "0x030200"),
    ("GPU/vendor", "0x1002"),
    ("GPU/local_cpulist", "0-1"),
    ("GPU/product_name", "Instinct MI250"),
    ("GPU/unique_id", "1f"),
    ("GPU/gpu_busy_percent", "90"),
    ("GPU/mem_info_vram_used", "1024"),
    ("GPU/ras/umc_err_count", "ue: 0\nce: 2"),
    ("GPU/hwmon/hwmon0/power1_average", "90000000"),
    ("GPU/hwmon/hwmon0/temp1_input", "40000"),
    ("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: Tesla V100\nGPU UUID: GPU-1\nDevice Minor: 0"),
    ("dev/kmsg", "3,912,5140900,-;NVRM: Xid (PCI:0000:01:00): 79, fallen off"),
    ("sys/class/infiniband/mlx5_0/ports/1/link_layer", "InfiniBand"),
    ("sys/class/infiniband/mlx5_0/ports/1/state", "4: ACTIVE"),
    ("sys/class/infiniband/mlx5_0/ports/1/rate", "100 Gb/sec"),
    ("sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", "65535"),
    ("sys/class/infiniband/mlx5_0/ports/1/counters/port_rcv_data", "1000"),
    ("sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_data", "1000"),
    ("sys/class/net/eth0/device", ""),
    ("sys/class/net/eth0/carrier", "1"),
    ("sys/class/net/eth0/speed", "1000"),
    ("sys/class/net/eth0/statistics/rx_crc_errors", "2"),
    ("proc/meminfo", "MemTotal: 2048 kB"),
    ("etc/fstab", "a:/b /my\\040home nfs rw,nofail 0 0 # remark"),
];

/// The input is the GPU's driver and then those files, parted by `%`.
pub fn read(input: &[u8]) {
    let (folder, text) = (tempfile::tempdir().unwrap(), text(input));
    let (root, mut parts) = (Root::at(folder.path()), text.split('%'));
    let place = |name: &str| {
        let file = root.path(name.replace("GPU", GPU));
        fs::create_dir_all(file.with_file_name("")).unwrap();
        file
    };
    let is_amd = parts.next() == Some("amdgpu");
    let driver = if is_amd { "amdgpu" } else { "nvidia" };
    fs::write(
        place(&format!("sys/bus/pci/drivers/{driver}/0000:01:00.0")),
        "",
    )
    .unwrap();
    symlink(root.path(GPU), place("sys/bus/pci/devices/0000:01:00.0")).unwrap();
    for ((name, _), content) in FILES.iter().zip(parts) {
        fs::write(place(name), content).unwrap();
    }
    if let Some(topology) = Topology::from_sysfs(&root) {
        topology.gres();
        // Seating takes the square of the cores, and a few digits can ask for more than any node has.
        if topology.cores.len() <= 2048 {
            super::machines::seat(&topology, "");
        }
    }
    let mut patient = Patient::unlisted(root.clone());
    // Those start a process, and the others would load NVIDIA's library.
    patient.health.skip = ["mounts", "space"].map(String::from).to_vec();
    if is_amd {
        let mut sampler = Sampler::new(&root, Scope::default(), node::gpu::Sensors::new(&root));
        sampler.sample(NOW);
    } else {
        (patient.health.skip).extend(["ecc", "pcie", "gpus", "throttling"].map(String::from));
    }
    for check in examine(patient).checks {
        assert_ne!(check.detail, "it could not be run", "{}", check.name);
    }
}

pub fn nodes() -> Vec<Vec<u8>> {
    let files = Vec::from_iter(FILES.iter().map(|(_, seed)| *seed)).join("%");
    Vec::from(["amdgpu", "nvidia"].map(|driver| format!("{driver}%{files}").into_bytes()))
}
