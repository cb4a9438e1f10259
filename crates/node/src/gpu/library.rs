//! A shared library that is loaded at run time, and never unloaded.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_void};

pub struct Library(*mut c_void);

// SAFETY: the handle is only passed to `dlsym`, which any thread may call.
unsafe impl Send for Library {}

impl Library {
    pub fn open(name: &str) -> Result<Library, String> {
        let path = CString::new(name).map_err(|error| error.to_string())?;
        // SAFETY: the name ends in NUL. Loading runs the library's own set-up, which is trusted as
        // the driver is.
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        match handle.is_null() {
            true => Err(format!("{name} cannot be loaded")),
            false => Ok(Library(handle)),
        }
    }

    pub fn symbol(&self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is from `dlopen`, and the name ends in NUL.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) }).filter(|symbol| !symbol.is_null())
    }
}

/// Calls a function that returns 0 or the number of an error. A function that the library lacks
/// gives the error -1.
///
/// It must stand in an `unsafe` block: the types have to be those of the library's header.
macro_rules! call {
    ($library:expr, $name:literal $(, $value:expr => $kind:ty)* $(,)?) => {{
        type Function = unsafe extern "C" fn($($kind),*) -> std::ffi::c_int;
        let symbol = $library.symbol($name);
        match symbol.map(|at| std::mem::transmute::<*mut std::ffi::c_void, Function>(at)($($value),*)) {
            Some(0) => Ok(()),
            code => Err(code.unwrap_or(-1)),
        }
    }};
}

pub(super) use call;
