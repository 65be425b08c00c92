//! What the driver asks of a device in its own way.

use std::ffi::c_char;

use crate::abi::{Out, ordinal};
use crate::entry::calls;
use crate::runtime::properties::uuid;

calls! {
    fn cuDeviceGet(call, out: Out<i32>, device: i32) {
        call.on(ordinal(device)).and_then(|_| out.set(device))
    }

    fn cuDeviceGetName(call, out: Out<c_char>, length: i32, device: i32) {
        out.set_text(&call.on(ordinal(device))?.model().product, length.max(0) as usize)
    }

    fn cuDeviceGetUuid | cuDeviceGetUuid_v2 (call, out: Out<[u8; 16]>, device: i32) {
        out.set(uuid(&call.on(ordinal(device))?))
    }

    fn cuDeviceTotalMem_v2(call, out: Out<u64>, device: i32) {
        out.set(call.on(ordinal(device))?.total_memory())
    }

    fn cuDeviceComputeCapability(call, major: Out<u32>, minor: Out<u32>, device: i32) {
        let capability = call.on(ordinal(device))?.model().compute_capability;
        major.set(capability.0).and(minor.set(capability.1))
    }
}
