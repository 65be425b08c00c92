//! Stands in front of NVRTC, in a library that is loaded before it.
//!
//! Programs seldom ask it for line numbers, and their source is seldom in a file: findings need both. What becomes of
//! the compiled code is left to the library that links this crate, which knows whether the GPU is real.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::panic;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use libloading::os::unix::Library;
use toolkit::nvrtc::KeptSource;
use toolkit::{Cache, Purpose};

pub const SUCCESS: i32 = 0;
pub const INVALID_INPUT: i32 = 3;
pub const INTERNAL_ERROR: i32 = 11;

/// An `nvrtcProgram`.
pub type NvrtcProgram = usize;

fn sources() -> MutexGuard<'static, BTreeMap<NvrtcProgram, KeptSource>> {
    static SOURCES: Mutex<BTreeMap<NvrtcProgram, KeptSource>> = Mutex::new(BTreeMap::new());
    SOURCES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Calls NVIDIA's function, whose signature must be the one given.
#[macro_export]
macro_rules! real {
    ($name:literal($($argument:expr => $type:ty),*)) => {
        $crate::find::<unsafe extern "C" fn($($type),*) -> i32>($name)
            .map_or($crate::INTERNAL_ERROR, |function| function($($argument),*))
    };
}

/// In the NVRTC that the program has loaded, or would have.
///
/// # Safety
/// `F` must be the function's type.
pub unsafe fn find<F: Copy>(function: &CStr) -> Option<F> {
    let library = ManuallyDrop::new(open()?);
    // SAFETY: the library is never closed, and the caller vouches for the type.
    unsafe { library.get::<F>(function.to_bytes_with_nul()).ok().map(|symbol| *symbol) }
}

/// A client that found our functions first may have loaded none yet. And a linker drops `-lnvrtc` if we have all that
/// the program calls, which leaves only the run path to tell where it is.
fn open() -> Option<Library> {
    const NAMES: [&str; 2] = ["libnvrtc.so.13", "libnvrtc.so.12"];
    let open_in = |folder: &Path, flags| {
        // SAFETY: the library is NVRTC, which the program means to load.
        NAMES.into_iter().find_map(|name| unsafe { Library::open(Some(folder.join(name)), flags) }.ok())
    };
    let anywhere = Path::new("");
    open_in(anywhere, libc::RTLD_LAZY | libc::RTLD_NOLOAD).or_else(|| open_in(anywhere, libc::RTLD_LAZY)).or_else(
        || {
            let mut folders = loader::run_paths().into_iter().filter(|folder| folder.is_absolute());
            folders.find_map(|folder| open_in(&folder, libc::RTLD_LAZY))
        },
    )
}

/// The program's PTX with its NUL, or NVRTC's error.
///
/// # Safety
/// The handle must be null, or one that NVRTC has given.
pub unsafe fn ptx(program: NvrtcProgram) -> Result<Vec<u8>, i32> {
    let checked = |status| if status == SUCCESS { Ok(()) } else { Err(status) };
    let mut size = 0;
    // SAFETY: the signature is that of `nvrtc.h`, and the pointer leads to room for the answer.
    checked(unsafe { real!(c"nvrtcGetPTXSize"(program => NvrtcProgram, &raw mut size => *mut usize)) })?;
    let mut ptx = vec![0; size];
    if size > 0 {
        // SAFETY: as above.
        checked(unsafe { real!(c"nvrtcGetPTX"(program => NvrtcProgram, ptx.as_mut_ptr() => *mut u8)) })?;
    }
    match (sources().get(&program), str::from_utf8(&ptx)) {
        (Some(kept), Ok(text)) => Ok(kept.redirect(text).into_bytes()),
        _ => Ok(ptx),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCreateProgram(
    out: *mut NvrtcProgram,
    source: *const c_char,
    name: *const c_char,
    count: i32,
    headers: usize,
    names: usize,
) -> i32 {
    // SAFETY: the arguments are passed on as they came. If NVRTC accepts them, the pointers are good.
    unsafe {
        let status = real!(c"nvrtcCreateProgram"(
            out => *mut NvrtcProgram, source => *const c_char, name => *const c_char,
            count => i32, headers => usize, names => usize
        ));
        let keep = || {
            let text = CStr::from_ptr(source.as_ref()?).to_bytes();
            let name = name.as_ref().map(|name| CStr::from_ptr(name).to_string_lossy()).unwrap_or_default();
            sources().insert(*out.as_ref()?, KeptSource::new(&Cache::open().ok()?, text, &name).ok()??)
        };
        if status == SUCCESS {
            // Without a copy, findings only lack their excerpts.
            _ = panic::catch_unwind(keep);
        }
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcDestroyProgram(program: *mut NvrtcProgram) -> i32 {
    // SAFETY: the pointer is null or leads to a handle, as NVRTC demands.
    unsafe {
        if let Some(program) = program.as_ref() {
            sources().remove(program);
        }
        real!(c"nvrtcDestroyProgram"(program => *mut NvrtcProgram))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCompileProgram(program: NvrtcProgram, count: i32, options: *const *const c_char) -> i32 {
    // SAFETY: `options` is null or leads to `count` strings, as NVRTC demands, and so does our own list.
    unsafe {
        let compile = |count: i32, list: *const *const c_char| real!(c"nvrtcCompileProgram"(program => NvrtcProgram, count => i32, list => *const *const c_char));
        let adapt = || {
            let option = |position| {
                let text = std::ptr::NonNull::new(options.cast_mut())?.add(position).read();
                Some(CStr::from_ptr(text.as_ref()?))
            };
            let given: Vec<_> = (0..count.try_into().ok()?).map(option).collect::<Option<_>>()?;
            let adapted = toolkit::nvrtc::options(&given, Purpose::from_env().ok()?);
            (adapted != given).then(|| adapted.into_iter().map(CStr::as_ptr).collect::<Vec<_>>())
        };
        match panic::catch_unwind(adapt) {
            Ok(Some(list)) if compile(list.len() as i32, list.as_ptr()) == SUCCESS => SUCCESS,
            // What fails must fail by the program's own options, and with their log.
            _ => compile(count, options),
        }
    }
}
