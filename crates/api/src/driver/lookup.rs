//! Finding the driver's functions by name and version, as clients do that do not link against it.

use std::ffi::{CString, c_char, c_void};

use gpu::{CUDA_VERSION, Call, Code, LoadedAt, Result};

use crate::abi::{Address, In, Out};
use crate::entry::{calls, unreported};

const PER_THREAD: u64 = 2;

/// The functions whose arguments changed after 32-bit pointers went, with the release that brought `_v2`, `_v3` and so
/// on. Of any other function a client wants the `_v2` if there is one.
const REVISIONS: &[(&str, &[i32])] = &[
    ("cuCtxCreate", &[3020, 11_040, 12_050]),
    ("cuCtxGetDevice", &[13_000]),
    ("cuCtxSynchronize", &[13_000]),
    ("cuGetProcAddress", &[12_000]),
    ("cuGraphAddDependencies", &[12_030]),
    ("cuGraphAddNode", &[12_030, 13_040]),
    ("cuGraphExecUpdate", &[12_000]),
    ("cuGraphGetEdges", &[12_030]),
    ("cuGraphNodeGetDependencies", &[12_030]),
    ("cuGraphNodeGetDependentNodes", &[12_030]),
    ("cuGraphRemoveDependencies", &[12_030]),
    ("cuLaunchHostFunc", &[13_010]),
    ("cuMemAdvise", &[12_020]),
    ("cuMemPrefetchAsync", &[12_020]),
    ("cuMemcpyBatchAsync", &[13_000]),
    ("cuStreamBeginCapture", &[10_010]),
    ("cuStreamGetCaptureInfo", &[11_030, 12_030]),
    ("cuStreamGetCtx", &[12_050]),
    ("cuStreamUpdateCaptureDependencies", &[12_030]),
];

const RELEASES: &str = include_str!("releases.txt");

/// The values of `CUdriverProcAddressQueryResult`.
const FOUND: u32 = 0;
const UNKNOWN: u32 = 1;
const TOO_NEW: u32 = 2;

/// The release that brought the function.
fn release_of(name: &str) -> i32 {
    let rows = RELEASES.lines().filter_map(|line| {
        let (release, starts) = line.split_once(' ')?;
        Some((release.parse::<i32>().ok()?, starts))
    });
    let starts = rows.flat_map(|(release, starts)| starts.split(' ').map(move |start| (start, release)));
    starts.filter(|(start, _)| name.starts_with(start)).max().map_or(0, |(_, release)| release)
}

/// The symbols that would do, the best first.
fn candidates(name: &str, version: i32, per_thread: bool) -> Vec<String> {
    let revised = match REVISIONS.iter().find(|(revised, _)| *revised == name) {
        None => vec![format!("{name}_v2"), name.to_owned()],
        Some((_, releases)) => match releases.iter().filter(|release| **release <= version).count() {
            0 => vec![name.to_owned()],
            count => vec![format!("{name}_v{}", count + 1)],
        },
    };
    let suffixes: &[&str] = if per_thread { &["_ptsz", "_ptds", ""] } else { &[""] };
    revised.iter().flat_map(|symbol| suffixes.iter().map(move |suffix| format!("{symbol}{suffix}"))).collect()
}

/// The address of one of this library's own exports.
fn export(symbol: &str) -> Option<Address> {
    let symbol = CString::new(symbol).ok().filter(|_| symbol.starts_with("cu"))?;
    let own = LoadedAt::at((export as *const c_void).addr()).file?;
    // SAFETY: the library is already loaded, and stays so.
    let address =
        unsafe { libc::dlsym(libc::dlopen(own.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD), symbol.as_ptr()) };
    Some(address as Address).filter(|address| *address != 0)
}

/// An unknown name is no error: it gives null.
fn find(name: In<c_char>, out: Out<Address>, version: i32, flags: u64, status: Out<u32>) -> Result<bool> {
    gpu::require(version <= CUDA_VERSION, "the version is newer than the driver").map_err(unreported)?;
    let name = name.text()?;
    // The version and the flags choose the suffixes, so a name has none.
    let symbols = if name.contains('_') { Vec::new() } else { candidates(&name, version, flags & PER_THREAD != 0) };
    let (found, result) = match symbols.iter().find_map(|symbol| export(symbol)) {
        None => (None, UNKNOWN),
        Some(_) if release_of(&name) > version => (None, TOO_NEW),
        found => (found, FOUND),
    };
    status.offer(result);
    out.set(found.unwrap_or(0)).map(|()| found.is_some())
}

/// No flags stand for the default stream of the form that was called.
fn or_default(call: &Call, flags: u64) -> u64 {
    if flags == 0 && call.is_per_thread() { PER_THREAD } else { flags }
}

calls! {
    fn cuGetProcAddress(_, name: In<c_char>, out: Out<Address>, version: i32, flags: u64) {
        if find(name, out, version, flags, Out::NULL)? { Ok(()) } else { Err(unreported(Code::SymbolNotFound.into())) }
    }

    fn cuGetProcAddress_v2 | cudaGetDriverEntryPointByVersion | cudaGetDriverEntryPointByVersion_ptsz (
        call, name: In<c_char>, out: Out<Address>, version: i32, flags: u64, status: Out<u32>,
    ) {
        find(name, out, version, or_default(call, flags), status).map(drop)
    }

    fn cudaGetDriverEntryPoint | cudaGetDriverEntryPoint_ptsz (
        call, name: In<c_char>, out: Out<Address>, flags: u64, status: Out<u32>,
    ) {
        find(name, out, CUDA_VERSION, or_default(call, flags), status).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::{candidates, release_of};

    #[test]
    fn the_longest_start_of_a_name_gives_its_release() {
        let names = ["cuInit", "cuMemAlloc", "cuMemAllocAsync", "cuMemAllocManaged", "cuLibraryGetKernelCount"];
        assert_eq!(names.map(release_of), [2000, 2000, 11_020, 6000, 12_040]);
    }

    #[test]
    fn a_name_and_a_version_choose_a_symbol() {
        let best = |name, version| candidates(name, version, false).remove(0);
        assert_eq!(
            [3020, 11_040, 13_000].map(|version| best("cuCtxCreate", version)),
            ["v2", "v3", "v4"].map(|v| format!("cuCtxCreate_{v}"))
        );
        assert_eq!(best("cuCtxGetDevice", 2000), "cuCtxGetDevice");
        assert_eq!(
            candidates("cuMemcpyHtoD", 7000, true)[..3],
            ["cuMemcpyHtoD_v2_ptsz", "cuMemcpyHtoD_v2_ptds", "cuMemcpyHtoD_v2"]
        );
    }
}
