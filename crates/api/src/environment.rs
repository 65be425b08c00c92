//! The environment variables by which users steer CUDA.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use gpu::{Code, Result};
use report::{Recorder, Settings};

/// Why CUDA cannot start, if it cannot.
static FAILURE: OnceLock<Code> = OnceLock::new();

pub static LAUNCHES_BLOCK: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("CUDA_LAUNCH_BLOCKING").is_some_and(|value| leading_number(&value.to_string_lossy()) == Some(1))
});

/// As C's `strtol` reads it.
fn leading_number(text: &str) -> Option<i64> {
    let text = text.trim_start();
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let rest = digits.trim_start_matches(|letter: char| letter.is_ascii_digit());
    text[..text.len() - rest.len()].parse().ok()
}

/// Takes away the devices that `CUDA_VISIBLE_DEVICES` does not list. All are alike, so only their number matters.
pub fn hide_devices(settings: &mut Settings, recorder: &Recorder) {
    let Some(list) = std::env::var_os("CUDA_VISIBLE_DEVICES") else { return };
    let present = settings.gpus.max(1);
    let visible = count_visible(&list.to_string_lossy(), present).unwrap_or_else(|code| {
        FAILURE.get_or_init(|| code);
        0
    });
    if visible < present {
        recorder.notice(format!("CUDA_VISIBLE_DEVICES leaves the program {visible} of {present} devices"));
    }
    settings.gpus = visible.max(1);
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum VisibleDevice<'a> {
    Number(i64),
    /// That of some real card, for which any device can stand in.
    Uuid(&'a str),
}

impl VisibleDevice<'_> {
    fn parse(text: &str, present: u32) -> Option<VisibleDevice<'_>> {
        match text.strip_prefix("GPU-").or_else(|| text.strip_prefix("MIG-")) {
            Some(uuid) => (!uuid.is_empty()).then_some(VisibleDevice::Uuid(uuid)),
            None => {
                leading_number(text).filter(|number| (0..present.into()).contains(number)).map(VisibleDevice::Number)
            }
        }
    }
}

/// The list ends at the first entry that names no device, and one that comes twice spoils it.
fn count_visible(list: &str, present: u32) -> std::result::Result<u32, Code> {
    let entries: Vec<_> = list.split(',').map_while(|text| VisibleDevice::parse(text.trim(), present)).collect();
    match entries.iter().collect::<BTreeSet<_>>().len() {
        0 => Err(Code::NoDevice),
        distinct if distinct < entries.len() => Err(Code::InvalidDevice),
        distinct => Ok(present.min(distinct as u32)),
    }
}

pub fn failure() -> Option<Code> {
    FAILURE.get().copied()
}

/// Fails if CUDA cannot start, unless the function with this name does without.
pub fn require_device(name: &str, is_driver: bool) -> Result<()> {
    let code = match (failure(), name) {
        (None, _) => return Ok(()),
        (_, "cudaDriverGetVersion" | "cudaRuntimeGetVersion" | "cuDriverGetVersion" | "cuGetProcAddress") => {
            return Ok(());
        }
        (Some(code), _) if name == "cuInit" || !is_driver => code,
        _ => Code::InitializationError,
    };
    Err(code.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An H100 was asked with each of these lists.
    #[test]
    fn a_list_is_read_as_the_driver_reads_it() {
        for list in ["0", "00", " 0", "0 ", "+0", "-0", "0a", "0.5", "0 0", "0,", "0,1", "0,-1", "0,1,0", "GPU-b70a"] {
            assert_eq!(count_visible(list, 1), Ok(1), "{list}");
        }
        for list in ["", "-1", "a", "all", ",0", "1,0", "GPU-"] {
            assert_eq!(count_visible(list, 1), Err(Code::NoDevice), "{list}");
        }
        assert_eq!(count_visible("0,0", 1), Err(Code::InvalidDevice));
    }

    #[test]
    fn a_list_counts_up_to_its_first_bad_entry() {
        assert_eq!(["2", "3, 0", "0,2,-1,1"].map(|list| count_visible(list, 4)), [Ok(1), Ok(2), Ok(2)]);
    }
}
