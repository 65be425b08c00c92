//! Fills the tables of functions that NVTX's headers keep in each object.

use std::ffi::{c_int, c_uint};

use report::Mode;

use super::{MODE, memory, ranges};

/// The number of a function in its table, and its address.
pub type NvtxSlot = (usize, usize);

/// `NvtxCallbackModule`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallbackModule {
    Core = 1,
    Driver = 2,
    Runtime = 4,
    Domains = 5,
}

/// `NVTX_ETID_CALLBACKS`.
const CALLBACKS: u32 = 1;
const MEMORY_EXTENSION: u16 = 1;
const PAYLOAD_EXTENSION: u16 = 2;

/// `NvtxExportTableCallbacks`. A table holds the address of each function pointer.
#[repr(C)]
struct Callbacks {
    size: usize,
    get_table: unsafe extern "C" fn(c_uint, *mut *const *mut usize, *mut c_uint) -> c_int,
}

/// The start of `nvtxExtModuleInfo_t`.
#[repr(C)]
struct Extension {
    version: u16,
    size: u16,
    id: u16,
    compatibility: u16,
    segment_count: usize,
    segments: *const NvtxSegment,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct NvtxSegment {
    id: usize,
    slot_count: usize,
    slots: *mut usize,
}

/// Declining leaves every function doing nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(export: unsafe extern "C" fn(u32) -> *const Callbacks) -> c_int {
    // SAFETY: NVTX passes its own function, which gives null or a table that lasts.
    let Some(callbacks) = unsafe { export(CALLBACKS).as_ref() }.filter(|_| *MODE != Mode::Run) else { return 0 };
    for (table, (number, function)) in ranges::slots() {
        let mut places = std::ptr::null();
        let mut count = 0;
        // SAFETY: a table has places up to its count, some of them null.
        unsafe {
            if (callbacks.get_table)(table as c_uint, &mut places, &mut count) != 0
                && number <= count as usize
                && let Some(place) = (*places.add(number)).as_mut()
            {
                *place = function;
            }
        }
    }
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> c_int {
    let slots = match extension.id {
        _ if *MODE == Mode::Run || extension.segment_count == 0 => return 0,
        MEMORY_EXTENSION => memory::slots(),
        PAYLOAD_EXTENSION => ranges::payload_slots(),
        _ => return 0,
    };
    // SAFETY: there is a first segment, with as many slots as it says.
    let places =
        unsafe { std::slice::from_raw_parts_mut((*extension.segments).slots, (*extension.segments).slot_count) };
    for (number, function) in slots {
        if let Some(place) = places.get_mut(number) {
            *place = function;
        }
    }
    1
}
