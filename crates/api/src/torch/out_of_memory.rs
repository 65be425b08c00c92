//! Raises `torch.OutOfMemoryError` from the allocator, which cannot throw and whose null PyTorch takes for memory.
//!
//! Python is asked to raise it at the thread's next instruction. That is in time if PyTorch itself is making an empty
//! tensor, since all that could touch the tensor next is the script or one of the hook's kernels, which are Python too.
//! In any other case the run ends.

use std::cell::Cell;
use std::ffi::{c_int, c_ulong};
use std::sync::OnceLock;

use gpu::{Call, Error, LoadedAt};

use crate::abi::{Address, Out};
use crate::process::{CANNOT_DO_THE_JOB, leave};

/// More than lie between the allocator and the interpreter.
const FRAMES: usize = 128;
/// How the symbols of `at::detail::empty_cuda` and `empty_strided_cuda` start.
const MAKERS: [&[u8]; 2] = [b"_ZN2at6detail10empty_cuda", b"_ZN2at6detail18empty_strided_cuda"];

/// `PyGILState_Ensure`, `PyGILState_Release` and `PyThreadState_SetAsyncExc`, and the class to raise.
#[derive(Clone, Copy)]
#[repr(C)]
struct Python {
    lock: extern "C" fn() -> c_int,
    unlock: extern "C" fn(c_int),
    raise_soon: extern "C" fn(thread: c_ulong, class: Address) -> c_int,
    class: Address,
}

static PYTHON: OnceLock<Python> = OnceLock::new();

thread_local! {
    /// The bytes that did not fit, and the device.
    static REFUSED: Cell<[u64; 2]> = const { Cell::new([0; 2]) };
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_raise_with(python: &Python) {
    PYTHON.get_or_init(|| *python);
}

/// For the exception's message.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_refused(out: Out<[u64; 2]>) {
    out.offer(REFUSED.get());
}

/// Returns only if the exception is on its way.
pub fn raise(call: &Call, bytes: u64, error: &Error) {
    // If only this machine lacks the memory, a GPU would have raised nothing.
    let is_too_large = call.free_memory().is_ok_and(|free| bytes > free);
    let Some(python) = PYTHON.get().filter(|python| is_too_large && comes_in_time(python)) else {
        let help = format!("{error}; make the tensors smaller, or choose a larger GPU with `--gpu`");
        call.refused(&Error::unsupported("going on once a tensor does not fit").help(help));
        leave(CANNOT_DO_THE_JOB)
    };
    REFUSED.set([bytes, call.device() as u64]);
    let state = (python.lock)();
    // SAFETY: it has no preconditions.
    (python.raise_soon)(unsafe { libc::pthread_self() }, python.class);
    (python.unlock)(state);
}

/// Whether the interpreter called PyTorch, with no other code between, to make an empty tensor.
fn comes_in_time(python: &Python) -> bool {
    let mut frames = [std::ptr::null_mut(); FRAMES];
    // SAFETY: the array has the room that is claimed for it.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), FRAMES as c_int) } as usize;
    let ours = LoadedAt::at((comes_in_time as *const ()).addr()).file;
    let interpreter = LoadedAt::at((python.lock as *const ()).addr()).file;
    let callers = frames[..count].iter().map(|frame| LoadedAt::at(frame.addr() - 1));
    let mut is_making_empty = false;
    for caller in callers.skip_while(|caller| caller.file == ours) {
        if !caller.is_pytorch() {
            return is_making_empty && caller.file == interpreter;
        }
        let symbol = caller.symbol.unwrap_or_default().to_bytes();
        is_making_empty |= MAKERS.iter().any(|start| symbol.starts_with(start));
    }
    false
}
