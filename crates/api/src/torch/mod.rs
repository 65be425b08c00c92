//! What the PyTorch hook in `python/hook` asks of the virtual GPU. Its `native.py` declares the same functions.

mod allocator;
mod layout;
mod operator;
mod out_of_memory;
pub mod tensors;

use std::cell::RefCell;
use std::ffi::c_char;

use gpu::{Call, Error, HostSite, Result};
use report::{Mode, Settings};

use crate::abi::In;
use crate::process::is_forked;
use crate::startup::guard;
use crate::startup::platform;

thread_local! {
    /// Where the operator that this thread is computing was called. Its results are allocated there too.
    static OPERATOR_SITE: RefCell<Option<HostSite>> = const { RefCell::new(None) };
}

/// A call on a device. It knows its site only under an observer, since a stack costs more than an operator.
fn call(name: &'static str, device: i32) -> Result<Call<'static>> {
    let call = unplaced_call(name, device)?;
    Ok(if platform().is_observed() { placed(call) } else { call.at(HostSite::default()) })
}

/// The call with its line of Python, if it has one. No lock may be held.
pub fn placed(call: Call<'_>) -> Call<'_> {
    match OPERATOR_SITE.try_with(|site| site.borrow().clone()).ok().flatten() {
        Some(site) => call.at(site),
        None => call.noting_python(),
    }
}

fn is_in_operator() -> bool {
    OPERATOR_SITE.try_with(|site| site.borrow().is_some()).unwrap_or(false)
}

fn unplaced_call(name: &'static str, device: i32) -> Result<Call<'static>> {
    if is_forked() {
        return Err(gpu::Code::InitializationError.into());
    }
    platform().call(name).on(crate::abi::ordinal(device))
}

/// 0 for `run`, 1 for `check` and 2 for `profile`, with 4 added if anything listens. It starts no device.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_mode() -> i32 {
    const OBSERVED: i32 = 4;
    let settings = Settings::from_env().unwrap_or_default();
    match settings.mode {
        Mode::Run if settings.clock == report::EventClock::Model => OBSERVED,
        Mode::Run => 0,
        Mode::Check => OBSERVED + 1,
        Mode::Profile => OBSERVED + 2,
    }
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_notice(notice: In<c_char>) {
    guard(|| notice.text().map(|notice| platform().call("PyTorch").notice(&notice)));
}

/// Records that `what` is not supported, so that the run ends with status 125 even if the script goes on.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_refuse(what: In<c_char>, help: In<c_char>) {
    guard(|| -> Result<()> {
        call("PyTorch", 0)?.refused(&Error::unsupported(what.text()?).help(help.text()?));
        Ok(())
    });
}
