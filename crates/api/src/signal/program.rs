//! A signal that we have taken over, and what the program believes to happen on it.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64, AtomicUsize};
use std::{mem, ptr};

use libc::{SIG_DFL, SIG_IGN, sigaction, siginfo_t, sigset_t};

use crate::hidden::{real_pthread_sigmask, real_sigaction};

/// A program's handler may throw, or be cancelled.
pub type Handler = extern "C-unwind" fn(c_int, *mut siginfo_t, *mut c_void);

/// The program's action is kept in atomics, since handlers both read and change it.
pub struct SignalClaim {
    pub signal: c_int,
    ours: Handler,
    handler: AtomicUsize,
    flags: AtomicI32,
    /// Bit `n - 1` stands for signal `n`.
    mask: AtomicU64,
}

impl SignalClaim {
    pub const fn new(signal: c_int, ours: Handler) -> SignalClaim {
        SignalClaim {
            signal,
            ours,
            handler: AtomicUsize::new(SIG_DFL),
            flags: AtomicI32::new(0),
            mask: AtomicU64::new(0),
        }
    }

    pub fn take(&self) {
        let mut former = default_action();
        // SAFETY: both only ask. The second is looked up now, since an alternate stack may have no room for that.
        unsafe {
            real_sigaction(self.signal, ptr::null(), &mut former);
            real_pthread_sigmask(libc::SIG_BLOCK, ptr::null(), ptr::null_mut());
        }
        self.set_action(&former);
    }

    pub fn action(&self) -> sigaction {
        let sa_sigaction = self.handler.load(Relaxed);
        let sa_flags = self.flags.load(Relaxed);
        sigaction { sa_sigaction, sa_flags, sa_mask: set_of(members(self.mask.load(Relaxed))), ..default_action() }
    }

    /// Our handler calls the program's, so it starts on the stack that the program asked for. Other signals wait for
    /// it, or their handlers could fault while it holds a lock.
    pub fn set_action(&self, action: &sigaction) {
        self.remember(action);
        let ours = sigaction {
            sa_sigaction: self.ours as usize,
            sa_flags: libc::SA_SIGINFO | action.sa_flags & libc::SA_ONSTACK,
            sa_mask: set_of(1..=64),
            ..default_action()
        };
        // SAFETY: the handler has the signature that SA_SIGINFO asks for.
        unsafe { real_sigaction(self.signal, &ours, ptr::null_mut()) };
    }

    fn remember(&self, action: &sigaction) {
        self.mask.store(bits_of(&action.sa_mask), Relaxed);
        self.flags.store(action.sa_flags, Relaxed);
        self.handler.store(action.sa_sigaction, Relaxed);
    }

    /// Does what the kernel would have done without us.
    ///
    /// # Safety
    /// The arguments must be those of our running handler.
    pub unsafe fn pass_on(&self, info: *mut siginfo_t, context: *mut c_void) {
        let action = self.action();
        // SAFETY: the caller vouches for the arguments, and the program for its handler. One that takes the signal
        // alone ignores the other two.
        unsafe {
            match action.sa_sigaction {
                SIG_IGN if (*info).si_code <= 0 => {}
                SIG_DFL | SIG_IGN => {
                    real_sigaction(self.signal, &default_action(), ptr::null_mut());
                    libc::raise(self.signal);
                }
                handler => {
                    if action.sa_flags & libc::SA_RESETHAND != 0 {
                        self.remember(&default_action());
                    }
                    let own = u64::from(action.sa_flags & libc::SA_NODEFER == 0) << (self.signal - 1);
                    let interrupted = bits_of(&(*context.cast::<libc::ucontext_t>()).uc_sigmask);
                    let blocked = set_of(members(interrupted | self.mask.load(Relaxed) | own));
                    real_pthread_sigmask(libc::SIG_SETMASK, &blocked, ptr::null_mut());
                    mem::transmute::<usize, Handler>(handler)(self.signal, info, context);
                }
            }
        }
    }
}

pub fn unblock(signals: &[c_int]) {
    // SAFETY: the set is valid, and the former one is not asked for.
    unsafe { real_pthread_sigmask(libc::SIG_UNBLOCK, &set_of(signals.iter().copied()), ptr::null_mut()) };
}

fn default_action() -> sigaction {
    // SAFETY: all zeros is SIG_DFL, with no flags and an empty mask.
    unsafe { mem::zeroed() }
}

fn set_of(signals: impl Iterator<Item = c_int>) -> sigset_t {
    let mut set = default_action().sa_mask;
    // The C library keeps the signals between these for itself, and would set errno.
    for signal in signals.filter(|signal| *signal <= libc::SIGSYS || *signal >= libc::SIGRTMIN()) {
        // SAFETY: the set is valid.
        unsafe { libc::sigaddset(&mut set, signal) };
    }
    set
}

fn bits_of(set: &sigset_t) -> u64 {
    // SAFETY: the set is valid.
    let has = |signal: &c_int| unsafe { libc::sigismember(set, *signal) } == 1;
    (1..=64).filter(has).fold(0, |bits, signal| bits | 1 << (signal - 1))
}

fn members(bits: u64) -> impl Iterator<Item = c_int> {
    (1..=64).filter(move |signal| bits >> (signal - 1) & 1 != 0)
}
