//! Catches the host's segmentation faults, to explain those in CUDA memory and to serve those on pages that an observer
//! has protected. All others go where they would have gone.

mod context;
mod program;
mod stack;

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};

use gpu::{HostTouch, Platform, Resume};
use libc::{SIGSEGV, SIGTRAP, siginfo_t, ucontext_t};

use crate::heap::without_malloc;
use crate::process::{is_forked, started_platform};
use program::Handler;
pub use program::SignalClaim;
use stack::on_large_stack;

static FAULTS: SignalClaim = SignalClaim::new(SIGSEGV, on_fault as Handler);
static TRAPS: SignalClaim = SignalClaim::new(SIGTRAP, on_trap as Handler);

thread_local! {
    /// Instructions whose trap is yet to come. A handler of the program's can interrupt one and start another.
    static STEPS: Cell<u32> = const { Cell::new(0) };
}

pub fn install(platform: &Platform) {
    FAULTS.take();
    if platform.is_observed() {
        TRAPS.take();
        program::unblock(&[SIGSEGV, SIGTRAP]);
    }
}

/// The signals without which a protected page would end the program. It may neither block nor take them.
pub fn vital() -> impl Iterator<Item = &'static SignalClaim> {
    let is_observed = started_platform().is_some_and(Platform::is_observed);
    [&FAULTS, &TRAPS].into_iter().filter(move |_| is_observed)
}

/// The fault is in the program's code, which holds none of our locks, though it may hold `malloc`'s.
extern "C-unwind" fn on_fault(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid description and context, which are ours until the handler returns.
    let description = unsafe { &*info };
    // SAFETY: as above.
    let registers = unsafe { &mut *context.cast() };
    // SAFETY: the description of this signal has an address.
    let address = unsafe { description.si_addr() } as u64;
    let was_sent = description.si_code <= 0;
    let serve = || without_malloc(|| keeping_errno(|platform| serve(platform, address, registers)));
    if was_sent || on_large_stack(serve).flatten() != Some(true) {
        // SAFETY: these are the handler's own arguments.
        unsafe { FAULTS.pass_on(info, context) };
    }
}

fn serve(platform: &Platform, address: u64, registers: &mut ucontext_t) -> bool {
    let addresses = address..address.saturating_add(1);
    let instruction = context::instruction(registers);
    // No protection of ours is to blame for a jump into data.
    if instruction == address {
        return false;
    }
    if is_forked() {
        return platform.open_inherited(addresses);
    }
    let is_write = context::is_write(registers);
    let answer = platform.host_fault(HostTouch { addresses, is_write, instruction: Some(instruction) });
    if answer == Resume::ForOneInstruction && !context::set_stepping(registers, true) {
        STEPS.set(STEPS.get() + 1);
    }
    answer != Resume::No
}

extern "C-unwind" fn on_trap(_: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: as in `on_fault`.
    if unsafe { (*info).si_code } != libc::TRAP_TRACE || STEPS.get() == 0 {
        // SAFETY: these are the handler's own arguments.
        return unsafe { TRAPS.pass_on(info, context) };
    }
    STEPS.set(STEPS.get() - 1);
    // SAFETY: as in `on_fault`.
    context::set_stepping(unsafe { &mut *context.cast() }, false);
    on_large_stack(|| without_malloc(|| keeping_errno(Platform::host_stepped)));
}

/// Runs our own code in the middle of the program's, which must not notice.
pub fn keeping_errno<T>(body: impl FnOnce(&Platform) -> T) -> Option<T> {
    // SAFETY: errno is the thread's own.
    let errno = unsafe { *libc::__errno_location() };
    let outcome = started_platform().and_then(|platform| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(platform)));
        outcome.map_err(|panic| platform.report_panic(&*panic)).ok()
    });
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    outcome
}
