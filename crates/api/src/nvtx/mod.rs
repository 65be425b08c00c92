//! NVTX, by which programs name stretches of their work and describe their memory pools.
//!
//! NVTX 3 lives in its headers. Each object that uses it has tables of functions that do nothing, and asks the library
//! that `NVTX_INJECTION64_PATH` names to fill them. The command sets that only for `check` and `profile`, so under
//! `run` we are not called. Programs linked to the older `libnvToolsExt` call the same functions by name.

mod injection;
mod memory;
mod ranges;
mod text;

use std::sync::LazyLock;

use gpu::Annotation;
use report::{Mode, Settings};

use crate::context::DEVICE;
use crate::process::is_forked;
use crate::startup::platform;

static MODE: LazyLock<Mode> = LazyLock::new(|| Settings::from_env().map_or(Mode::Run, |settings| settings.mode));

/// Runs the body if anybody listens.
fn when_observed<T>(otherwise: T, body: impl FnOnce() -> T) -> T {
    if *MODE == Mode::Run || is_forked() { otherwise } else { crate::startup::guard(body).unwrap_or(otherwise) }
}

fn announce(annotation: Annotation) {
    if *MODE != Mode::Profile {
        return;
    }
    let Some(annotation) = crate::early::unless_kept(annotation) else { return };
    if let Ok(call) = platform().call("NVTX").on(DEVICE.get()) {
        call.annotate(annotation);
    }
}
