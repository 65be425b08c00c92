//! Keeps a program from replacing or blocking the handlers that serve protected pages. It is told that it succeeded,
//! and its own handler still gets every fault that is not ours.

use std::ffi::c_int;
use std::{mem, ptr};

use libc::{sighandler_t, sigset_t};

use crate::hidden::{call_hidden, real_sigaction};
use crate::signal::{SignalClaim, vital};

fn claim_on(signal: c_int) -> Option<&'static SignalClaim> {
    vital().find(|claim| claim.signal == signal)
}

fn without_vital(mut set: sigset_t) -> sigset_t {
    // SAFETY: the set is valid.
    vital().for_each(|claim| _ = unsafe { libc::sigdelset(&mut set, claim.signal) });
    set
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    former: *mut libc::sigaction,
) -> c_int {
    // SAFETY: the program passes pointers that are valid or null.
    unsafe {
        let new = new.as_ref().map(|new| libc::sigaction { sa_mask: without_vital(new.sa_mask), ..*new });
        let Some(claim) = claim_on(signal) else {
            return real_sigaction(signal, new.as_ref().map_or(ptr::null(), ptr::from_ref), former);
        };
        if !former.is_null() {
            former.write(claim.action());
        }
        if let Some(new) = &new {
            claim.set_action(new);
        }
    }
    0
}

/// The C library's forms of `signal` do not go through the `sigaction` that a program sees.
macro_rules! handler_setters {
    ($($name:ident: $flags:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(number: c_int, handler: sighandler_t) -> sighandler_t {
            let Some(claim) = claim_on(number) else {
                // SAFETY: the program vouches for its handler.
                return unsafe { call_hidden!($name(number: c_int, handler: sighandler_t) -> sighandler_t) };
            };
            let former = claim.action().sa_sigaction;
            // SAFETY: all zeros is a valid action.
            claim.set_action(&libc::sigaction { sa_sigaction: handler, sa_flags: $flags, ..unsafe { mem::zeroed() } });
            former
        }
    )*};
}

handler_setters! {
    signal: libc::SA_RESTART;
    __sysv_signal: libc::SA_RESETHAND | libc::SA_NODEFER;
}

macro_rules! mask_setters {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(how: c_int, new: *const sigset_t, former: *mut sigset_t) -> c_int {
            // SAFETY: the program passes pointers that are valid or null.
            unsafe {
                let allowed = new.as_ref().filter(|_| how != libc::SIG_UNBLOCK).map(|set| without_vital(*set));
                let new = allowed.as_ref().map_or(new, ptr::from_ref);
                call_hidden!($name(how: c_int, new: *const sigset_t, former: *mut sigset_t) -> c_int)
            }
        }
    )*};
}

mask_setters!(sigprocmask pthread_sigmask);
