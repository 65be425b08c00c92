//! The program's allocator. Under `check` each block is noted, so that a copy can be held to the one that it was meant for.
//!
//! These functions serve the loader and the C library too, from the first moment of any process that has loaded us. So
//! they use no thread-local variable, and note nothing before the program shows that it uses CUDA.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpu::{Allocator, HostHeap, LoadedAt, page_size};
use report::{Mode, Settings};

use super::next::{self, HeapPointer};
use crate::hidden::call_hidden;

static HEAP: HostHeap = HostHeap::new();
/// The program's memory is looked at: it is being checked, and no interpreter manages it.
static IS_WATCHED: AtomicBool = AtomicBool::new(false);
static NOTES_BLOCKS: AtomicBool = AtomicBool::new(false);

/// Takes only blocks that the program has given up.
struct NextAllocator;

impl Allocator for NextAllocator {
    fn release(&self, address: u64) {
        // SAFETY: the program has given the block up.
        unsafe { next::free(address as HeapPointer) }
    }

    fn hollow_out(&self, block: &Range<u64>) -> bool {
        let is_unlimited = |resource| {
            let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            // SAFETY: the call only fills the structure in.
            unsafe { libc::getrlimit(resource, &mut limit) == 0 && limit.rlim_cur == libc::RLIM_INFINITY }
        };
        let page = page_size() as u64;
        let start = block.start.next_multiple_of(page);
        let length = block.end.saturating_sub(start) / page * page;
        // SAFETY: the pages lie inside the block, where the C library keeps nothing until it is released.
        [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().all(is_unlimited)
            && unsafe { libc::madvise(start as HeapPointer, length as usize, libc::MADV_DONTNEED) } == 0
    }
}

/// The process uses CUDA.
pub fn watch_if_checked() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // SAFETY: the name is a C string.
        let has_python = unsafe { !libc::dlsym(libc::RTLD_DEFAULT, c"Py_IsInitialized".as_ptr()).is_null() };
        if has_python || !Settings::from_env().is_ok_and(|settings| settings.mode == Mode::Check) {
            return;
        }
        // Other allocators have further ways to free a block.
        let file_of = |function: usize| LoadedAt::at(function).file;
        let is_plain =
            file_of(next::MALLOC.address() as usize) == file_of(libc::gnu_get_libc_version as *const () as usize);
        IS_WATCHED.store(true, Relaxed);
        NOTES_BLOCKS.store(is_plain, Relaxed);
        // SAFETY: the handler is a plain function of a library that is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(forked)) };
    });
}

/// A child may be the first to call CUDA. But a lock that another thread held at the fork stays so, be it the
/// unwinder's or the heap's.
extern "C" fn forked() {
    HEAP.take_no_more_stacks();
    if HEAP.is_locked() {
        NOTES_BLOCKS.store(false, Relaxed);
        IS_WATCHED.store(false, Relaxed);
    }
}

pub fn watched() -> Option<&'static HostHeap> {
    IS_WATCHED.load(Relaxed).then_some(&HEAP)
}

#[inline]
fn noted(block: HeapPointer, size: usize) -> HeapPointer {
    if NOTES_BLOCKS.load(Relaxed) && !block.is_null() {
        HEAP.allocated(block as u64, size as u64);
    }
    block
}

macro_rules! allocators {
    ($($name:ident($($argument:ident),*) => $size:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: usize),*) -> HeapPointer {
            // SAFETY: any arguments will do.
            noted(unsafe { next::$name($($argument),*) }, $size)
        }
    )*};
}

allocators! {
    malloc(size) => size;
    calloc(count, size) => count.saturating_mul(size);
    memalign(alignment, size) => size;
    aligned_alloc(alignment, size) => size;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(out: *mut HeapPointer, alignment: usize, size: usize) -> c_int {
    // SAFETY: the program vouches for `out`, which holds the block after a success.
    unsafe {
        let status = next::posix_memalign(out, alignment, size);
        if status == 0 {
            noted(*out, size);
        }
        status
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: HeapPointer, size: usize) -> HeapPointer {
    // SAFETY: the program vouches for the block.
    unsafe {
        if !NOTES_BLOCKS.load(Relaxed) {
            next::realloc(block, size)
        } else if size == 0 && !block.is_null() {
            free(block);
            null_mut()
        } else if let room = next::malloc_usable_size(block)
            && HostHeap::should_move(room as u64, size as u64)
        {
            let moved = malloc(size);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, room);
                free(block);
            }
            moved
        } else {
            HEAP.reallocated(block as u64, size as u64, || next::realloc(block, size) as u64) as HeapPointer
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: HeapPointer) {
    if !NOTES_BLOCKS.load(Relaxed) || block.is_null() {
        return NextAllocator.release(block as u64);
    }
    // SAFETY: errno is the thread's own. A wait for the heap's lock may set it, and `free` must not.
    unsafe {
        let errno = *libc::__errno_location();
        HEAP.freed(block as u64, &NextAllocator);
        *libc::__errno_location() = errno;
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: HeapPointer) -> usize {
    // SAFETY: the program vouches for the block.
    let size = unsafe { next::malloc_usable_size(block) };
    if NOTES_BLOCKS.load(Relaxed) {
        HEAP.measured(block as u64, size as u64);
    }
    size
}

/// Code that is made at run time announces its frames so. From then on the unwinder allocates while it holds a lock.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn __register_frame(tables: HeapPointer) {
    HEAP.take_no_more_stacks();
    // SAFETY: the program vouches for the tables.
    unsafe { call_hidden!(__register_frame(tables: HeapPointer) -> ()) }
}
