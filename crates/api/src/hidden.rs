//! The functions of the C library that ours hide.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use libc::sigset_t;

/// A function of the same name in a library after ours.
pub struct Hidden {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Hidden {
    pub const fn new(name_and_nul: &'static str) -> Hidden {
        let Ok(name) = CStr::from_bytes_with_nul(name_and_nul.as_bytes()) else { panic!("the name lacks its end") };
        Hidden { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    #[inline]
    pub fn is_found(&self) -> bool {
        !self.address.load(Relaxed).is_null()
    }

    #[inline]
    pub fn address(&self) -> *mut c_void {
        if self.is_found() { self.address.load(Relaxed) } else { self.look_up() }
    }

    #[cold]
    fn look_up(&self) -> *mut c_void {
        let mut address: *mut c_void = std::ptr::null_mut();
        // RTLD_NEXT finds nothing if the C library comes before us, and then our own calls still need it.
        for handle in [libc::RTLD_NEXT, libc::RTLD_DEFAULT] {
            if address.is_null() {
                // SAFETY: the name is a C string.
                address = unsafe { libc::dlsym(handle, self.name.as_ptr()) };
                self.address.store(address, Relaxed);
            }
        }
        address
    }
}

/// Calls the function that ours hides, whose signature must be the one given.
macro_rules! call_hidden {
    ($name:ident($($argument:ident: $type:ty),*) -> $result:ty) => {{
        static HIDDEN: $crate::hidden::Hidden = $crate::hidden::Hidden::new(concat!(stringify!($name), "\0"));
        type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
        std::mem::transmute::<*mut std::ffi::c_void, Function>(HIDDEN.address())($($argument),*)
    }};
}
pub(crate) use call_hidden;

/// # Safety
/// As for `sigaction`.
pub unsafe fn real_sigaction(signal: c_int, new: *const libc::sigaction, former: *mut libc::sigaction) -> c_int {
    // SAFETY: the caller vouches for the arguments.
    unsafe {
        call_hidden!(sigaction(signal: c_int, new: *const libc::sigaction, former: *mut libc::sigaction) -> c_int)
    }
}

/// # Safety
/// As for `pthread_sigmask`.
pub unsafe fn real_pthread_sigmask(how: c_int, new: *const sigset_t, former: *mut sigset_t) -> c_int {
    // SAFETY: the caller vouches for the arguments.
    unsafe { call_hidden!(pthread_sigmask(how: c_int, new: *const sigset_t, former: *mut sigset_t) -> c_int) }
}
