//! This host's processors, memory and GPUs, read from `/proc` and `/sys`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

const AMD_VENDOR_ID: &str = "0x1002";

/// The hardware that this process may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// Without its domain.
    pub name: String,
    pub sockets: u32,
    /// Physical cores, over all sockets.
    pub cores: u32,
    pub threads_per_core: u32,
    pub cpu_model: String,
    pub memory_bytes: u64,
    pub gpus: Vec<Gpu>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gpu {
    pub vendor: GpuVendor,
    pub model: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuVendor {
    Nvidia,
    Amd,
}

/// Describes this host, counting only the processors in this process's affinity.
pub fn detect() -> Host {
    detect_under(Path::new("/"), &allowed_cpus())
}

/// Describes the host whose `proc` and `sys` lie under `root`.
pub fn detect_under(root: &Path, cpus: &[usize]) -> Host {
    let cores = cores_under(root, cpus);
    let sockets: BTreeSet<_> = cores.keys().map(|(socket, _)| socket).collect();
    let name = read(root.join("proc/sys/kernel/hostname"));
    let cpuinfo = read(root.join("proc/cpuinfo"));
    let memory_kib = kib_field(&read(root.join("proc/meminfo")), "MemTotal");
    Host {
        name: name.split('.').next().unwrap_or_default().to_owned(),
        sockets: sockets.len() as u32,
        cores: cores.len() as u32,
        threads_per_core: cores.values().map(Vec::len).max().unwrap_or(1) as u32,
        cpu_model: field(&cpuinfo, "model name")
            .unwrap_or(std::env::consts::ARCH)
            .to_owned(),
        memory_bytes: memory_kib.unwrap_or(0) * 1024,
        gpus: nvidia_gpus(root).chain(amd_gpus(root)).collect(),
    }
}

/// The kernel's CPU numbers for each physical core, in the order of core indexes.
pub(crate) fn core_threads() -> Vec<Vec<usize>> {
    cores_under(Path::new("/"), &allowed_cpus())
        .into_values()
        .collect()
}

fn allowed_cpus() -> Vec<usize> {
    match sched_getaffinity(Pid::from_raw(0)) {
        Ok(set) => (0..CpuSet::count())
            .filter(|&cpu| set.is_set(cpu) == Ok(true))
            .collect(),
        Err(_) => (0..std::thread::available_parallelism().map_or(1, usize::from)).collect(),
    }
}

/// Groups CPUs by socket and first sibling; `core_id` repeats between the dies of a socket.
fn cores_under(root: &Path, cpus: &[usize]) -> BTreeMap<(usize, usize), Vec<usize>> {
    let mut cores = BTreeMap::<_, Vec<_>>::new();
    for &cpu in cpus {
        let topology = root.join(format!("sys/devices/system/cpu/cpu{cpu}/topology"));
        let first_number = |file| {
            read(topology.join(file))
                .split([',', '-'])
                .next()?
                .parse()
                .ok()
        };
        let socket = first_number("physical_package_id").unwrap_or(0);
        let core = first_number("thread_siblings_list").unwrap_or(cpu);
        cores.entry((socket, core)).or_default().push(cpu);
    }
    cores
}

fn nvidia_gpus(root: &Path) -> impl Iterator<Item = Gpu> {
    entries(root.join("proc/driver/nvidia/gpus")).map(|gpu| Gpu {
        vendor: GpuVendor::Nvidia,
        model: field(&read(gpu.join("information")), "Model")
            .unwrap_or("NVIDIA GPU")
            .to_owned(),
    })
}

fn amd_gpus(root: &Path) -> impl Iterator<Item = Gpu> {
    entries(root.join("sys/bus/pci/drivers/amdgpu"))
        .filter(|device| read(device.join("vendor")) == AMD_VENDOR_ID)
        .map(|device| Gpu {
            vendor: GpuVendor::Amd,
            model: Some(read(device.join("product_name")))
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| "AMD GPU".to_owned()),
        })
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sorted: BTreeSet<_> = entries.map(|entry| entry.path()).collect();
    sorted.into_iter()
}

/// A kernel file's text, or nothing where this kernel has no such file.
pub(crate) fn read(path: impl AsRef<Path>) -> String {
    let bytes = fs::read(path).unwrap_or_default();
    String::from_utf8_lossy(&bytes).trim().to_owned()
}

/// The value of the first `key: value` line.
fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines()
        .filter_map(|line| line.split_once(':'))
        .find_map(|(name, value)| (name.trim() == key).then(|| value.trim()))
}

/// The number in the first `key: 123 kB` line.
pub(crate) fn kib_field(text: &str, key: &str) -> Option<u64> {
    field(text, key)?.strip_suffix(" kB")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of two cores with two threads each, and a GPU of either make.
    fn server() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        };
        for cpu in 0..8 {
            let (topology, core) = (format!("sys/devices/system/cpu/cpu{cpu}/topology"), cpu % 4);
            write(
                &format!("{topology}/physical_package_id"),
                &(core / 2).to_string(),
            );
            write(
                &format!("{topology}/thread_siblings_list"),
                &format!("{core},{}", core + 4),
            );
        }
        write("proc/sys/kernel/hostname", "big.example.org");
        write("proc/cpuinfo", "model\t: 85\nmodel name\t: Xeon Gold 6148");
        write("proc/meminfo", "MemTotal:    2048 kB");
        write(
            "proc/driver/nvidia/gpus/0000:3b:00.0/information",
            "Model: \t Tesla V100",
        );
        write("sys/bus/pci/drivers/amdgpu/0000:c1:00.0/vendor", "0x1002");
        write("sys/bus/pci/drivers/amdgpu/module/version", "6");
        root
    }

    #[test]
    fn a_server_is_described() {
        let host = detect_under(server().path(), &[0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!((host.sockets, host.cores, host.threads_per_core), (2, 4, 2));
        assert_eq!((&*host.name, &*host.cpu_model), ("big", "Xeon Gold 6148"));
        assert_eq!(host.memory_bytes, 2 << 20);
        let models: Vec<_> = host.gpus.iter().map(|gpu| &*gpu.model).collect();
        assert_eq!(models, ["Tesla V100", "AMD GPU"]);
    }

    #[test]
    fn only_allowed_threads_count() {
        let cores = cores_under(server().path(), &[0, 1, 4]);
        assert_eq!(
            cores.into_values().collect::<Vec<_>>(),
            [vec![0, 4], vec![1]]
        );
    }
}
