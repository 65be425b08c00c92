//! The environment variables by which users steer CUDA.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpu::{Code, Result};
use report::{Recorder, Settings};

use crate::entry::unreported;

static HAS_NO_DEVICE: AtomicBool = AtomicBool::new(false);

pub static LAUNCHES_BLOCK: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value == "1"));

/// Takes away the devices that `CUDA_VISIBLE_DEVICES` does not list. All are alike, so only their number matters.
pub fn hide_devices(settings: &mut Settings, recorder: &Recorder) {
    let Some(list) = std::env::var_os("CUDA_VISIBLE_DEVICES") else { return };
    let present = settings.gpus.max(1);
    let visible = count_visible(&list.to_string_lossy(), present);
    if visible < present {
        recorder.notice(format!("CUDA_VISIBLE_DEVICES leaves the program {visible} of {present} devices"));
    }
    settings.gpus = visible.max(1);
    HAS_NO_DEVICE.store(visible == 0, Relaxed);
}

/// The list ends at the first entry that names no device, and one that comes twice spoils it. A UUID is that of some
/// real card, for which any device can stand in.
fn count_visible(list: &str, present: u32) -> u32 {
    let names_device = |entry: &&str| {
        entry.starts_with("GPU-") || entry.starts_with("MIG-") || entry.parse().is_ok_and(|index: u32| index < present)
    };
    let entries: Vec<_> = list.split(',').map(str::trim).take_while(names_device).collect();
    let are_distinct = entries.iter().collect::<BTreeSet<_>>().len() == entries.len();
    if are_distinct { present.min(entries.len() as u32) } else { 0 }
}

pub fn has_no_device() -> bool {
    HAS_NO_DEVICE.load(Relaxed)
}

/// Fails if all devices are hidden, unless the function with this name does without.
pub fn require_device(name: &str) -> Result<()> {
    const EXEMPT: [&str; 5] = [
        "cudaDriverGetVersion",
        "cudaRuntimeGetVersion",
        "cudaGetDeviceCount",
        "cuDriverGetVersion",
        "cuGetProcAddress",
    ];
    if has_no_device() && !EXEMPT.contains(&name) { Err(no_device()) } else { Ok(()) }
}

/// The user asked for it, so it is no finding.
pub fn no_device() -> gpu::Error {
    unreported(Code::NoDevice.into())
}

#[cfg(test)]
mod tests {
    use super::count_visible;

    #[test]
    fn a_list_counts_up_to_its_first_bad_entry() {
        let lists = ["", "-1", "2", "3, 0", "0,2,-1,1", "4,0", "1,1", "GPU-8932f937", "NoDevFiles"];
        assert_eq!(lists.map(|list| count_visible(list, 4)), [0, 0, 1, 2, 2, 0, 0, 1, 0]);
    }
}
