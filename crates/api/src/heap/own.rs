//! The allocator of all our Rust code.

use std::alloc::{GlobalAlloc, Layout};

use super::exhaustion::exhausted;
use super::next::Unnoted;
use super::signal_safe::{self, SignalSafe};

#[global_allocator]
static ALLOCATOR: OwnAllocator = OwnAllocator;

struct OwnAllocator;

#[inline]
fn granted(block: *mut u8, bytes: usize) -> *mut u8 {
    if block.is_null() { exhausted(bytes) } else { block }
}

// SAFETY: every request goes as it is to one of two allocators, of which the second knows whose a block is. A failure
// ends the process without unwinding.
unsafe impl GlobalAlloc for OwnAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe { if signal_safe::is_needed() { SignalSafe.alloc(layout) } else { Unnoted.alloc(layout) } };
        granted(block, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe {
            if signal_safe::is_needed() { SignalSafe.alloc_zeroed(layout) } else { Unnoted.alloc_zeroed(layout) }
        };
        granted(block, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        let moved = unsafe {
            if signal_safe::is_needed_for(block) {
                SignalSafe.realloc(block, layout, bytes)
            } else {
                Unnoted.realloc(block, layout, bytes)
            }
        };
        granted(moved, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            if signal_safe::is_needed_for(block) {
                SignalSafe.dealloc(block, layout)
            } else {
                Unnoted.dealloc(block, layout);
                signal_safe::free_leftovers();
            }
        }
    }
}
