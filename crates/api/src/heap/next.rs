//! The allocator that ours hides.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use crate::hidden::Hidden;

pub type HeapPointer = *mut c_void;

macro_rules! functions {
    ($($constant:ident: $name:ident($($argument:ident: $type:ty),*) -> $result:ty, else $failure:expr;)*) => {
        $(pub static $constant: Hidden = Hidden::new(concat!(stringify!($name), "\0"));)*

        /// `dlsym` may itself allocate and free. Those calls fail, which it allows for.
        #[cold]
        fn look_up() -> bool {
            static LOOKER: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
            // SAFETY: it has no preconditions.
            let own = unsafe { libc::pthread_self() };
            if LOOKER.swap(own, Relaxed) == own {
                return false;
            }
            $($constant.address();)*
            LOOKER.store(0, Relaxed);
            true
        }

        $(
            /// # Safety
            /// As for the C library's.
            #[inline]
            pub unsafe fn $name($($argument: $type),*) -> $result {
                if !$constant.is_found() && !look_up() {
                    return $failure;
                }
                type Function = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: that is the function's signature, and the caller vouches for the arguments.
                unsafe { std::mem::transmute::<HeapPointer, Function>($constant.address())($($argument),*) }
            }
        )*
    };
}

functions! {
    MALLOC: malloc(size: usize) -> HeapPointer, else null_mut();
    CALLOC: calloc(count: usize, size: usize) -> HeapPointer, else null_mut();
    REALLOC: realloc(block: HeapPointer, size: usize) -> HeapPointer, else null_mut();
    FREE: free(block: HeapPointer) -> (), else Default::default();
    MEMALIGN: memalign(alignment: usize, size: usize) -> HeapPointer, else null_mut();
    ALIGNED_ALLOC: aligned_alloc(alignment: usize, size: usize) -> HeapPointer, else null_mut();
    POSIX_MEMALIGN: posix_memalign(out: *mut HeapPointer, alignment: usize, size: usize) -> c_int, else libc::ENOMEM;
    USABLE_SIZE: malloc_usable_size(block: HeapPointer) -> usize, else 0;
}

/// The allocator for our own memory, which is not noted as the program's is.
pub struct Unnoted;

/// What `malloc` aligns a block to, unless the block is smaller than that.
const NATURAL_ALIGNMENT: usize = 16;

fn is_natural(layout: Layout) -> bool {
    layout.align() <= NATURAL_ALIGNMENT.min(layout.size())
}

// SAFETY: each block comes from the C library's allocator, with the size and at least the alignment of its layout.
unsafe impl GlobalAlloc for Unnoted {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: an alignment is a power of two.
        unsafe { if is_natural(layout) { malloc(layout.size()) } else { memalign(layout.align(), layout.size()) } }
            .cast()
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and a new block has room for its zeros.
        unsafe {
            if is_natural(layout) {
                return calloc(layout.size(), 1).cast();
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise, and both blocks have the bytes that are copied.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if is_natural(wanted) {
                return realloc(block.cast(), size).cast();
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller's promise.
        unsafe { free(block.cast()) }
    }
}
