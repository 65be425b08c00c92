//! Catches the host's segmentation faults, to explain those in CUDA memory. All others go where they would have gone.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use crate::entry::guard;
use crate::process::started_platform;

/// What the program had asked for before us.
static PROGRAMS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

pub fn install() {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that SA_SIGINFO asks for. It runs on
    // the thread's own stack, since reading debug information needs more room than an alternate one has.
    let former = unsafe {
        let (mut action, mut former): (libc::sigaction, _) = (std::mem::zeroed(), MaybeUninit::zeroed());
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGSEGV, &action, former.as_mut_ptr());
        former.assume_init()
    };
    PROGRAMS_ACTION.get_or_init(|| former);
}

/// The fault is in the program's own code, which holds none of our locks, so this may do more than most handlers.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes a valid description and context, and errno is the thread's own.
    let (address, was_sent, is_write, errno) = unsafe {
        ((*info).si_addr() as u64, (*info).si_code <= 0, is_write(&*context.cast()), *libc::__errno_location())
    };
    let resolved = !was_sent
        && started_platform().and_then(|platform| guard(|| platform.host_fault(address, is_write))) == Some(true);
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    if resolved {
        return;
    }
    let action = PROGRAMS_ACTION.get().filter(|action| ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction));
    // SAFETY: the program installed its handler with the signature that its flags give.
    unsafe {
        match action {
            Some(action) if action.sa_flags & libc::SA_SIGINFO != 0 => {
                let handler: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) =
                    std::mem::transmute(action.sa_sigaction);
                handler(signal, info, context);
            }
            Some(action) => std::mem::transmute::<usize, extern "C" fn(c_int)>(action.sa_sigaction)(signal),
            None => {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn is_write(context: &libc::ucontext_t) -> bool {
    context.uc_mcontext.gregs[libc::REG_ERR as usize] & 2 != 0
}

/// The fault's syndrome is among the records that follow the registers.
#[cfg(target_arch = "aarch64")]
fn is_write(context: &libc::ucontext_t) -> bool {
    const SYNDROME: u32 = 0x4553_5201;
    // SAFETY: the kernel ends the context with aligned records of a magic number and a size, the last of size 0.
    unsafe {
        let mut record = (&raw const context.uc_mcontext.pstate).add(2).cast::<u32>();
        while *record != SYNDROME && *record.add(1) != 0 {
            record = record.byte_add(*record.add(1) as usize);
        }
        *record == SYNDROME && *record.add(2) & 1 << 6 != 0
    }
}
