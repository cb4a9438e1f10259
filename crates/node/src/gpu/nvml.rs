//! NVIDIA's management library. Each type and number is that of `nvml.h`.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_uint, c_void};

use protocol::{GpuReading, Throttle};
use site::Bytes;

use super::Unread;
use super::library::{Library, call};

pub const LIBRARY: &str = "libnvidia-ml.so.1";

const GPU_IS_LOST: i32 = 15;
const UUID_BYTES: usize = 96;
const SM_CLOCK: c_uint = 1;
const GPU_TEMPERATURE: c_uint = 0;
const CORRECTED: c_uint = 0;
const UNCORRECTED: c_uint = 1;
const VOLATILE: c_uint = 0;
const THERMAL_POLICY: c_uint = 1;
const SW_POWER_CAP: u64 = 0x04;
const HW_SLOWDOWN: u64 = 0x08;
const THERMAL_SLOWDOWNS: u64 = 0x20 | 0x40;
const HW_POWER_BRAKE: u64 = 0x80;

type Device = *mut c_void;

pub struct Nvml {
    library: Library,
    /// For each GPU's address, how long heat had held it back when it was last read.
    hot_ns: BTreeMap<String, u64>,
}

/// The value that a function puts behind its last argument.
macro_rules! get {
    ($nvml:expr, $name:literal, $device:expr $(, $choice:expr)* => $kind:ty) => {{
        let mut value = <$kind>::default();
        call!($nvml.library, $name, $device => Device $(, $choice => c_uint)*, &raw mut value => *mut $kind)
            .map(|()| value)
    }};
}

impl Nvml {
    pub fn open(name: &str) -> Result<Nvml, String> {
        let library = Library::open(name)?;
        // SAFETY: it takes nothing.
        unsafe { call!(library, c"nvmlInit_v2") }
            .map_err(|code| format!("NVIDIA's driver does not answer (NVML error {code})"))?;
        Ok(Nvml {
            library,
            hot_ns: BTreeMap::new(),
        })
    }

    /// Fills in what the GPU at the reading's address supports.
    pub(super) fn read(&mut self, reading: &mut GpuReading) -> Result<(), Unread> {
        let unread = |code| match code {
            GPU_IS_LOST => Unread::Lost,
            code => Unread::NoDriver(format!(
                "NVIDIA's driver does not know it (NVML error {code})"
            )),
        };
        let address = CString::new(reading.address.as_str()).unwrap_or_default();
        let mut device: Device = std::ptr::null_mut();
        let mut uuid = [0_u8; UUID_BYTES];
        // SAFETY: the signatures are the header's, in which `nvmlUtilization_t` is two unsigned
        // ints, `nvmlMemory_t` three 64-bit numbers and `nvmlViolationTime_t` two. Every pointer is
        // to a local of that size, and `device` is used only once the library has given it.
        unsafe {
            call!(
                self.library,
                c"nvmlDeviceGetHandleByPciBusId_v2",
                address.as_ptr() => *const c_char,
                &raw mut device => *mut Device,
            )
            .map_err(unread)?;
            let temperature =
                get!(self, c"nvmlDeviceGetTemperature", device, GPU_TEMPERATURE => c_uint);
            if temperature == Err(GPU_IS_LOST) {
                return Err(Unread::Lost);
            }
            let _ = call!(
                self.library,
                c"nvmlDeviceGetUUID",
                device => Device,
                uuid.as_mut_ptr().cast() => *mut c_char,
                UUID_BYTES as c_uint => c_uint,
            );
            let busy = get!(self, c"nvmlDeviceGetUtilizationRates", device => [c_uint; 2]);
            let memory = get!(self, c"nvmlDeviceGetMemoryInfo", device => [u64; 3]);
            let power = get!(self, c"nvmlDeviceGetPowerUsage", device => c_uint);
            let errors =
                |kind| get!(self, c"nvmlDeviceGetTotalEccErrors", device, kind, VOLATILE => u64);
            let reasons = get!(self, c"nvmlDeviceGetCurrentClocksEventReasons", device => u64)
                .or_else(
                    |_| get!(self, c"nvmlDeviceGetCurrentClocksThrottleReasons", device => u64),
                );
            let hot =
                get!(self, c"nvmlDeviceGetViolationStatus", device, THERMAL_POLICY => [u64; 2]);
            reading.temperature_c = temperature.ok();
            reading.busy_percent = busy.ok().map(|[gpu, _memory]| gpu);
            reading.memory_used = memory.ok().map(|[_total, _free, used]| Bytes(used));
            reading.power_w = power.ok().map(|milliwatts| milliwatts / 1000);
            reading.clock_mhz =
                get!(self, c"nvmlDeviceGetClockInfo", device, SM_CLOCK => c_uint).ok();
            reading.max_clock_mhz =
                get!(self, c"nvmlDeviceGetMaxClockInfo", device, SM_CLOCK => c_uint).ok();
            reading.ecc_corrected = errors(CORRECTED).ok();
            reading.ecc_uncorrected = errors(UNCORRECTED).ok();
            // A spell of heat that began and ended between two readings still counts.
            let was_hot = hot.is_ok_and(|[_now, so_far]| {
                let before = self.hot_ns.insert(reading.address.clone(), so_far);
                before.is_some_and(|before| so_far > before)
            });
            reading.throttles = reasons.ok().map(|reasons| throttles(reasons, was_hot));
        }
        match CStr::from_bytes_until_nul(&uuid).map(CStr::to_str) {
            Ok(Ok(uuid)) if !uuid.is_empty() => uuid.clone_into(&mut reading.id),
            _ => {}
        }
        Ok(())
    }
}

fn throttles(reasons: u64, was_hot: bool) -> Vec<Throttle> {
    let has = |bits| reasons & bits != 0;
    let holds = |throttle: &Throttle| match throttle {
        Throttle::PowerCap => has(SW_POWER_CAP),
        Throttle::Heat => has(THERMAL_SLOWDOWNS) || was_hot,
        Throttle::PowerBrake => has(HW_POWER_BRAKE),
        // Newer boards set this beside the bit that says why.
        Throttle::Hardware => has(HW_SLOWDOWN) && !has(THERMAL_SLOWDOWNS | HW_POWER_BRAKE),
    };
    Throttle::ALL.into_iter().filter(holds).collect()
}
