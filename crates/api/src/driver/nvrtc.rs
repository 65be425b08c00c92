//! Stands in front of NVRTC, when this library is loaded before it.
//!
//! Programs ask it for machine code, which we cannot run. It still has the PTX then, so they get that instead. They
//! seldom ask for line numbers, and their source is seldom in a file: findings need both.

use std::ffi::{CStr, c_char};

use toolkit::{Cache, Purpose};

use crate::abi::{Address, In};
use crate::entry::guard;

const SUCCESS: i32 = 0;
const INTERNAL_ERROR: i32 = 11;
const NAMES: [&CStr; 2] = [c"libnvrtc.so.13", c"libnvrtc.so.12"];

/// Calls NVIDIA's function, whose signature must be the one given.
macro_rules! real {
    ($name:literal($($argument:expr => $type:ty),*)) => {
        find($name).map_or(INTERNAL_ERROR, |address| {
            // SAFETY: the signature is that of `nvrtc.h`.
            let function = unsafe { std::mem::transmute::<*mut libc::c_void, extern "C" fn($($type),*) -> i32>(address) };
            function($($argument),*)
        })
    };
}

/// In the NVRTC that the program has loaded. A client that found our functions first may have loaded none yet.
fn find(function: &CStr) -> Option<*mut libc::c_void> {
    // SAFETY: the names are C strings.
    let open = |flags| NAMES.into_iter().map(move |name| unsafe { libc::dlopen(name.as_ptr(), flags) });
    let library = open(libc::RTLD_LAZY | libc::RTLD_NOLOAD).chain(open(libc::RTLD_LAZY)).find(|it| !it.is_null())?;
    // SAFETY: the handle is open, and is never closed.
    Some(unsafe { libc::dlsym(library, function.as_ptr()) }).filter(|address| !address.is_null())
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCreateProgram(
    out: Address,
    source: In<c_char>,
    name: In<c_char>,
    count: i32,
    headers: Address,
    header_names: Address,
) -> i32 {
    // Without a file, findings only lack their excerpts.
    let filed = guard(|| {
        toolkit::nvrtc::with_file(&Cache::open().ok()?, source.c_str().ok()?, &name.text().unwrap_or_default()).ok()?
    });
    let source = filed.as_ref().and_then(Option::as_ref).map_or(source.address(), |text| text.as_ptr() as Address);
    real!(c"nvrtcCreateProgram"(
        out => Address, source => Address, name => In<c_char>, count => i32, headers => Address, header_names => Address
    ))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcCompileProgram(program: Address, count: i32, options: In<In<c_char>>) -> i32 {
    let compile =
        |count: i32, list: Address| real!(c"nvrtcCompileProgram"(program => Address, count => i32, list => Address));
    let adapted = guard(|| {
        let given = options.list(count.try_into().ok()?).ok()?;
        let given: Vec<_> = given.into_iter().map(|option| option.c_str().ok()).collect::<Option<_>>()?;
        let adapted = toolkit::nvrtc::options(&given, Purpose::from_env().ok()?);
        (adapted != given).then(|| adapted.into_iter().map(CStr::as_ptr).collect::<Vec<_>>())
    });
    match adapted.flatten() {
        Some(list) if compile(list.len() as i32, list.as_ptr() as Address) == SUCCESS => SUCCESS,
        // What fails must fail by the program's own options, and with their log.
        _ => compile(count, options.address()),
    }
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetCUBINSize(program: Address, size: Address) -> i32 {
    real!(c"nvrtcGetPTXSize"(program => Address, size => Address))
}

#[unsafe(no_mangle)]
extern "C" fn nvrtcGetCUBIN(program: Address, buffer: Address) -> i32 {
    real!(c"nvrtcGetPTX"(program => Address, buffer => Address))
}
