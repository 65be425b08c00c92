//! A heap for our signal handlers, straight from the kernel.
//!
//! A program can touch a protected page with `malloc`'s lock held: in an allocator of its own, or in a handler that has
//! interrupted one. Our handler then has a finding to word, and must not enter `malloc` again for that.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use dlmalloc::Dlmalloc;
use gpu::sync::lock;
use memmap2::MmapMut;

use super::next::Unnoted;

/// Each further chunk is at least twice the last, so a few of them are enough for any heap.
const FIRST_CHUNK_BYTES: usize = 1 << 20;
const MOST_CHUNKS: usize = 24;

static HEAP: Mutex<Dlmalloc<Chunks>> = Mutex::new(Dlmalloc::new_with_allocator(Chunks));
/// The start and the end of each. They are never given back.
static CHUNKS: [[AtomicUsize; 2]; MOST_CHUNKS] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; MOST_CHUNKS];
static CHUNK_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Blocks from `malloc` that a handler has dropped. The next ordinary deallocation frees them.
static LEFTOVERS: Mutex<Vec<(usize, Layout)>> = Mutex::new(Vec::new());
static HAS_LEFTOVERS: AtomicBool = AtomicBool::new(false);

/// How many threads are in a handler. It spares all other allocations a look at the thread's own flag.
static HANDLERS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// The body must not unwind.
pub fn without_malloc<T>(body: impl FnOnce() -> T) -> T {
    HANDLERS.fetch_add(1, Relaxed);
    let was_in_handler = IS_IN_HANDLER.replace(true);
    let outcome = body();
    IS_IN_HANDLER.set(was_in_handler);
    HANDLERS.fetch_sub(1, Relaxed);
    outcome
}

#[inline]
pub(super) fn is_needed() -> bool {
    HANDLERS.load(Relaxed) > 0 && IS_IN_HANDLER.get()
}

#[inline]
pub(super) fn is_needed_for(block: *mut u8) -> bool {
    is_needed() || owns(block)
}

#[inline]
fn owns(block: *mut u8) -> bool {
    let mut chunks = CHUNKS.iter().take(CHUNK_COUNT.load(Acquire));
    chunks.any(|[start, end]| (start.load(Relaxed)..end.load(Relaxed)).contains(&block.addr()))
}

#[inline]
pub(super) fn free_leftovers() {
    if HAS_LEFTOVERS.load(Relaxed) && HAS_LEFTOVERS.swap(false, Relaxed) {
        let leftovers = std::mem::take(&mut *lock(&LEFTOVERS));
        for (address, layout) in leftovers {
            // SAFETY: it is a block from that allocator, which its owner has given up.
            unsafe { Unnoted.dealloc(std::ptr::with_exposed_provenance_mut(address), layout) };
        }
    }
}

/// It also takes back, and moves, the blocks of [`Unnoted`].
pub(super) struct SignalSafe;

// SAFETY: a block is freed by the allocator that it came from, and `realloc` is made of the other two methods.
unsafe impl GlobalAlloc for SignalSafe {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the size and the alignment are a layout's.
        unsafe { lock(&HEAP).malloc(layout.size(), layout.align()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if owns(block) {
            // SAFETY: the caller's promise.
            unsafe { lock(&HEAP).free(block, layout.size(), layout.align()) };
        } else {
            lock(&LEFTOVERS).push((block.expose_provenance(), layout));
            HAS_LEFTOVERS.store(true, Relaxed);
        }
    }
}

/// It is called only with [`HEAP`] locked.
struct Chunks;

impl Chunks {
    fn add(least_bytes: usize) -> Option<&'static mut [u8]> {
        let count = CHUNK_COUNT.load(Relaxed);
        let [start, end] = CHUNKS.get(count)?;
        let mut mapping =
            std::mem::ManuallyDrop::new(MmapMut::map_anon(least_bytes.max(FIRST_CHUNK_BYTES << count)).ok()?);
        // SAFETY: the mapping is never undone, and nothing else refers to it.
        let chunk = unsafe { std::slice::from_raw_parts_mut(mapping.as_mut_ptr(), mapping.len()) };
        start.store(chunk.as_ptr_range().start.addr(), Relaxed);
        end.store(chunk.as_ptr_range().end.addr(), Relaxed);
        CHUNK_COUNT.store(count + 1, Release);
        Some(chunk)
    }
}

// SAFETY: each chunk is fresh memory of the size that is given with it, and stays.
unsafe impl dlmalloc::Allocator for Chunks {
    fn alloc(&self, bytes: usize) -> (*mut u8, usize, u32) {
        Chunks::add(bytes).map_or((null_mut(), 0, 0), |chunk| (chunk.as_mut_ptr(), chunk.len(), 0))
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    fn free(&self, _: *mut u8, _: usize) -> bool {
        false
    }

    fn can_release_part(&self, _: u32) -> bool {
        false
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        gpu::page_size()
    }
}
