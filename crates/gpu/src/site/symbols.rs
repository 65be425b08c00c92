//! Turns a host stack into the user's source line, by the debug information of the loaded objects.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use addr2line::Loader;
use report::Location;
use rustc_hash::FxHashMap;

use super::authorship::Authorship;
use super::{files, garbled, python};
use crate::sync::lock;

#[derive(Default)]
pub(crate) struct HostSymbols {
    pub authorship: Authorship,
    cache: Mutex<SymbolCache>,
}

#[derive(Default)]
struct SymbolCache {
    objects: FxHashMap<PathBuf, Option<Loader>>,
    frames: FxHashMap<usize, Vec<SourceFrame>>,
}

/// A function that is active at some address, inlined or not.
struct SourceFrame {
    function: String,
    /// None unless it is in the user's code.
    place: Option<Location>,
}

impl HostSymbols {
    /// A line that debug information names, if it is the user's.
    pub fn users_place(&self, file: &Path, line: u32) -> Option<Location> {
        let file = file.to_str().filter(|file| is_users(file, &self.authorship))?;
        Some(Location::new(garbled::restored(file), line, 0))
    }

    pub fn user_line(&self, stack: &[usize]) -> Option<Location> {
        let mut cache = lock(&self.cache);
        let SymbolCache { objects, frames } = &mut *cache;
        let mut stub = String::new();
        for &address in stack {
            let look_up = || frames_at(objects, address, &self.authorship).unwrap_or_default();
            for frame in frames.entry(address).or_insert_with(look_up) {
                if frame.function.contains("__device_stub_") {
                    stub.push_str(&frame.function);
                } else if let Some(place) = &frame.place
                    && !is_host_side_of_kernel(&frame.function, &stub)
                {
                    return Some(place.clone());
                }
            }
        }
        None
    }
}

fn is_users(file: &str, authorship: &Authorship) -> bool {
    const OURS: [&str; 4] = ["crates/gpu/src/", "crates/api/src/", "crates/embed/src/", "crates/warpglass/src/"];
    // Cargo's home need not be called `.cargo`.
    const FOREIGN: [&str; 8] = [
        "/tmpxft_",
        "/cuda_runtime.h",
        "/rustc/",
        "/.cargo/registry/",
        "/registry/src/index.crates.io-",
        "/sysdeps/",
        ".cudafe1.",
        "/libgcc/",
    ];
    !OURS.iter().chain(&FOREIGN).any(|part| file.contains(part)) && authorship.of(file) == ir::Author::User
}

/// nvcc gives each kernel a host function of the same name, on the kernel's own line, which only calls the stub.
/// The stub's name holds the kernel's mangled name.
fn is_host_side_of_kernel(function: &str, stub: &str) -> bool {
    if stub.is_empty() {
        return false;
    }
    match function.strip_prefix("_Z") {
        Some(mangled) => stub.contains(mangled.trim_start_matches('L')),
        None => {
            let name = function.split('<').next().unwrap_or(function);
            stub.contains(&format!("{}{name}", name.len()))
        }
    }
}

fn frames_at(
    objects: &mut FxHashMap<PathBuf, Option<Loader>>,
    address: usize,
    authorship: &Authorship,
) -> Option<Vec<SourceFrame>> {
    let (path, bias) = object_holding(address)?;
    let load = |path: &PathBuf| {
        let is_pythons = python::is_installed(&files::real_path(path)?.to_string_lossy());
        if is_pythons || is_our_library(path) { None } else { Loader::new(path).ok() }
    };
    let loader = objects.entry(path).or_insert_with_key(load).as_ref()?;
    let mut found = loader.find_frames((address - bias) as u64).ok()?;
    let mut frames = Vec::new();
    while let Ok(Some(frame)) = found.next() {
        let function = frame.function.as_ref().and_then(|name| name.raw_name().ok()).unwrap_or_default().into_owned();
        let place = frame.location.and_then(|at| {
            let file = at.file.filter(|file| is_users(file, authorship))?;
            Some(Location::new(garbled::restored(file), at.line?, 0))
        });
        frames.push(SourceFrame { function, place });
    }
    Some(frames)
}

/// It has none of the user's lines, and its symbols take longer to read than a small program does to run.
fn is_our_library(path: &Path) -> bool {
    let own = object_holding(is_our_library as *const () as usize);
    own.is_some_and(|(own, _)| own == path) && path != Path::new("/proc/self/exe")
}

/// The file that `address` was loaded from, and by how much its addresses were shifted.
pub(crate) fn object_holding(address: usize) -> Option<(PathBuf, usize)> {
    type Search = (usize, Option<(PathBuf, usize)>);

    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description with `dlpi_phnum` headers and a name, and our own `Search`.
        let (bias, headers, name, (address, found)) = unsafe {
            let object = &*object;
            let headers = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (object.dlpi_addr as usize, headers, CStr::from_ptr(object.dlpi_name), &mut *search.cast::<Search>())
        };
        let offset = address.wrapping_sub(bias) as u64;
        let mut segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        if segments.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
            let name = if name.is_empty() { c"/proc/self/exe" } else { name };
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), bias));
        }
        found.is_some().into()
    }

    let mut search: Search = (address, None);
    // SAFETY: `visit` uses the pointer as a `Search`, and only during this call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

#[cfg(test)]
mod tests {
    use super::is_host_side_of_kernel;

    #[test]
    fn the_host_side_of_a_kernel_is_told_from_its_caller() {
        let stub = "_Z32__device_stub__Z11main_kernelPiPi";
        assert!(is_host_side_of_kernel("_Z11main_kernelPi", stub));
        assert!(is_host_side_of_kernel("main_kernel<int>", stub));
        assert!(!is_host_side_of_kernel("main", stub));
        assert!(!is_host_side_of_kernel("_Z3runPi", stub));
        assert!(!is_host_side_of_kernel("main", ""));
    }
}
