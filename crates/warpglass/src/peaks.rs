//! A device model's peak rates, against which a profile measures its kernels.

use report::Peaks;

/// A multiply-add is two operations, and an FP32 lane takes two halves at once.
pub fn peaks(device: &hardware::DeviceModel) -> Peaks {
    let timing = &device.timing;
    let cycles = f64::from(device.sms) * device.clock_hz();
    Peaks {
        dram_bandwidth: device.dram_bandwidth(),
        l2_bandwidth: device.l2_bandwidth(),
        fp16: 4.0 * timing.fp32_lanes_per_sm * cycles,
        fp32: 2.0 * timing.fp32_lanes_per_sm * cycles,
        fp64: 2.0 * timing.fp64_lanes_per_sm * cycles,
        tensor: 2.0 * timing.tensor_fma_per_sm * cycles,
        integer: timing.integer_lanes_per_sm * cycles,
    }
}
