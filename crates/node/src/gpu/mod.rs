//! What the GPUs' drivers tell. NVIDIA's libraries are loaded when they are needed, so the binary
//! runs where there are none; AMD's driver tells through sysfs.

mod cuda;
mod library;
mod nvml;

use protocol::GpuReading;
use site::Bytes;

pub use self::cuda::Cuda;
pub use self::nvml::Nvml;
use crate::Root;
use crate::root::field;
use crate::topology::Gpu;
use crate::topology::sysfs::PCI;

/// The sensors of a node's GPUs.
pub struct Sensors {
    root: Root,
    /// The error says why NVIDIA's GPUs cannot be read.
    nvml: Option<Result<Nvml, String>>,
}

impl Sensors {
    pub fn new(root: &Root) -> Sensors {
        Sensors {
            root: root.clone(),
            nvml: None,
        }
    }

    pub fn with(root: &Root, nvml: Nvml) -> Sensors {
        Sensors {
            root: root.clone(),
            nvml: Some(Ok(nvml)),
        }
    }

    /// Has the next reading look for a library that was missing.
    pub fn try_again(&mut self) {
        self.nvml.take_if(|nvml| nvml.is_err());
    }

    /// The error says why nothing but its name is known.
    pub fn read(&mut self, gpu: &Gpu) -> (GpuReading, Result<(), Unread>) {
        let mut reading = GpuReading {
            id: gpu.id().to_owned(),
            address: gpu.slot.address().to_owned(),
            ..GpuReading::default()
        };
        if gpu.is_amd() {
            read_amd(&self.root, &mut reading);
            return (reading, Ok(()));
        }
        let outcome = match self.nvml.get_or_insert_with(|| Nvml::open(nvml::LIBRARY)) {
            Ok(nvml) => nvml.read(&mut reading),
            Err(cause) => Err(Unread::NoDriver(cause.clone())),
        };
        (reading, outcome)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unread {
    #[error("{0}")]
    NoDriver(String),
    #[error("it has fallen off the bus")]
    Lost,
}

/// amdgpu tells of throttling only in a binary table that differs from chip to chip.
fn read_amd(root: &Root, reading: &mut GpuReading) {
    let device = format!("{PCI}/{}", reading.address);
    let monitor = root.list(&format!("{device}/hwmon")).pop();
    let sensor = |name: &str, unit: u64| {
        let value: u64 = root.value(&format!("{device}/hwmon/{}/{name}", monitor.as_ref()?))?;
        u32::try_from(value / unit).ok()
    };
    let errors = root.text(&format!("{device}/ras/umc_err_count"));
    let count = |kind| field(errors.as_deref()?, kind)?.parse().ok();
    reading.busy_percent = root.value(&format!("{device}/gpu_busy_percent"));
    reading.memory_used = (root.value(&format!("{device}/mem_info_vram_used"))).map(Bytes);
    reading.power_w = sensor("power1_average", 1_000_000).or(sensor("power1_input", 1_000_000));
    reading.clock_mhz = sensor("freq1_input", 1_000_000);
    reading.temperature_c = sensor("temp1_input", 1000).or(sensor("temp2_input", 1000));
    (reading.ecc_corrected, reading.ecc_uncorrected) = (count("ce"), count("ue"));
}
