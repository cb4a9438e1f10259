//! The CUDA driver, for timing copies to a GPU. Each type and name is that of `cuda.h`.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::time::{Duration, Instant};

use super::library::{Library, call};

const COPIES: usize = 10;

type Context = *mut c_void;

pub struct Cuda(Library);

impl Cuda {
    pub const LIBRARY: &str = "libcuda.so.1";

    pub fn open(name: &str) -> Result<Cuda, String> {
        let library = Library::open(name)?;
        // SAFETY: it takes one integer.
        unsafe { call!(library, c"cuInit", 0 => c_uint) }
            .map_err(|code| format!("the CUDA driver does not start (error {code})"))?;
        Ok(Cuda(library))
    }

    /// Bytes a second from pinned memory to the GPU at a PCI address: the best of several copies.
    /// The calling thread should be on that GPU's own cores, so that the memory is too.
    pub fn host_to_device(&self, address: &str, bytes: usize) -> Result<f64, String> {
        let failed = |code| format!("CUDA error {code}");
        let address = CString::new(address).unwrap_or_default();
        let (mut device, mut context): (c_int, Context) = (0, std::ptr::null_mut());
        // SAFETY: the signatures are the header's, and each pointer is to a local.
        unsafe {
            call!(
                self.0,
                c"cuDeviceGetByPCIBusId",
                &raw mut device => *mut c_int,
                address.as_ptr() => *const c_char,
            )
            .map_err(failed)?;
            call!(
                self.0,
                c"cuDevicePrimaryCtxRetain",
                &raw mut context => *mut Context,
                device => c_int,
            )
            .map_err(failed)?;
            let best = call!(self.0, c"cuCtxSetCurrent", context => Context)
                .and_then(|()| self.best_copy(bytes));
            let _ = call!(self.0, c"cuDevicePrimaryCtxRelease_v2", device => c_int)
                .or_else(|_| call!(self.0, c"cuDevicePrimaryCtxRelease", device => c_int));
            Ok(bytes as f64 / best.map_err(failed)?.as_secs_f64())
        }
    }

    fn best_copy(&self, bytes: usize) -> Result<Duration, c_int> {
        let (mut host, mut device): (*mut c_void, u64) = (std::ptr::null_mut(), 0);
        // SAFETY: the signatures are the header's. Both buffers have `bytes`, and each is used only
        // between its allocation and its release.
        unsafe {
            call!(self.0, c"cuMemAllocHost_v2", &raw mut host => *mut *mut c_void, bytes => usize)?;
            let copy = |device| {
                let began = Instant::now();
                call!(self.0, c"cuMemcpyHtoD_v2", device => u64, host => *const c_void, bytes => usize)?;
                call!(self.0, c"cuCtxSynchronize").map(|()| began.elapsed())
            };
            let best = call!(self.0, c"cuMemAlloc_v2", &raw mut device => *mut u64, bytes => usize)
                .and_then(|()| {
                    let best =
                        (0..COPIES).try_fold(Duration::MAX, |best, _| Ok(copy(device)?.min(best)));
                    let _ = call!(self.0, c"cuMemFree_v2", device => u64);
                    best
                });
            let _ = call!(self.0, c"cuMemFreeHost", host => *mut c_void);
            best
        }
    }
}
