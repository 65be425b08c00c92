//! The PTX behind the machine code that the program makes as it runs, with NVRTC or the driver's linker.

use std::ffi::c_char;
use std::panic;
use std::sync::{LazyLock, Mutex};

use card::DriverHandle;
use gpu::sync::lock;
use nvrtc::{NvrtcProgram, SUCCESS};
use rustc_hash::FxHashMap;
use toolkit::CacheKey;

use crate::image::{CapturedImage, cubin_at};

/// It is no part of the watcher, since a program may compile before it starts the driver.
static COMPILED: LazyLock<Mutex<Compiled>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Compiled {
    /// What went into each cubin, by its digest.
    inputs: FxHashMap<CacheKey, Vec<CapturedImage>>,
    /// What has been added to each link that is under way.
    links: FxHashMap<DriverHandle, Vec<CapturedImage>>,
}

pub fn inputs_of(cubin: CacheKey) -> Vec<CapturedImage> {
    lock(&COMPILED).inputs.get(&cubin).cloned().unwrap_or_default()
}

pub fn add_to_link(link: DriverHandle, image: Option<CapturedImage>) {
    lock(&COMPILED).links.entry(link).or_default().extend(image);
}

pub fn drop_link(link: DriverHandle) {
    lock(&COMPILED).links.remove(&link);
}

pub fn complete_link(link: DriverHandle, cubin: &[u8]) {
    let compiled = &mut *lock(&COMPILED);
    let inputs = compiled.links.remove(&link).unwrap_or_default();
    compiled.inputs.insert(CacheKey::of_bytes(cubin), inputs);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcGetCUBIN(program: NvrtcProgram, buffer: *mut c_char) -> i32 {
    // SAFETY: the arguments are passed on as they came. If NVRTC has a cubin, it is in the buffer then.
    unsafe {
        let status = nvrtc::real!(c"nvrtcGetCUBIN"(program => NvrtcProgram, buffer => *mut c_char));
        let remember = || {
            let mut size = 0;
            _ = nvrtc::real!(c"nvrtcGetCUBINSize"(program => NvrtcProgram, &raw mut size => *mut usize));
            let cubin = (size > 0).then(|| cubin_at(buffer))??;
            let ptx = CapturedImage::Bytes(nvrtc::ptx(program).ok()?);
            lock(&COMPILED).inputs.insert(CacheKey::of_bytes(cubin), vec![ptx])
        };
        if status == SUCCESS {
            _ = panic::catch_unwind(remember);
        }
        status
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linked_cubin_leads_to_the_ptx_that_went_into_it() {
        let text = |kernel| format!(".version 8.0\n.target sm_80\n.address_size 64\n.entry {kernel}() {{ ret; }}\n");
        let cubin = b"\x7fELF linked";
        add_to_link(1, CapturedImage::of(text("first").as_bytes(), None, 90));
        add_to_link(2, CapturedImage::of(text("other").as_bytes(), None, 90));
        add_to_link(1, CapturedImage::of(text("second").as_bytes(), None, 90));
        complete_link(1, cubin);
        let found = CapturedImage::of(cubin, None, 90).unwrap().ptx("first", 90).unwrap();
        assert_eq!(Vec::from_iter(found.sources.into_iter().map(|it| it.ptx)), [text("first"), text("second")]);
        assert!(CapturedImage::of(b"\x7fELF unknown", None, 90).unwrap().ptx("first", 90).is_none());
    }
}
