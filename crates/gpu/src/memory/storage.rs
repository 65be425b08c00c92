//! The bytes behind an allocation. Pages are committed when first touched.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::residence;

/// From this size on, private storage has a mapping of its own.
const MAPPED_FROM: usize = 128 << 10;
const HUGE_PAGES_FROM: usize = 4 << 20;
/// Suits every vector access, and starts a CPU cache line.
const HEAP_ALIGNMENT: usize = 64;
/// Where private bytes start in their mapping, in turn. A CPU holds a load back behind a store to the same place in
/// another page, so arrays that are used together should start apart. They also keep away from `malloc`'s large blocks,
/// which start just after a page does: `memcpy` can fall to a third of its speed that way.
const MAPPED_OFFSETS: [usize; 3] = [1024, 2048, 3072];

/// What the host may do to a page without a fault, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HostAccess {
    None,
    Read,
    ReadWrite,
}

/// Zeroed bytes that kernels and copies reach through a raw pointer, since any number of them may do so at once.
#[derive(Debug)]
pub(crate) struct Storage {
    bytes: NonNull<u8>,
    owner: StorageOwner,
}

#[derive(Debug)]
enum StorageOwner {
    Heap(Layout),
    Mapping(AnonymousMap),
    /// The host's view can be protected while the device goes on using its own.
    TwoViews {
        host: AnonymousMap,
        _device: AnonymousMap,
    },
    /// Registered host memory.
    Program {
        length: usize,
    },
}

// SAFETY: a `Storage` only hands out raw pointers; nothing in it is tied to a thread.
unsafe impl Send for Storage {}
// SAFETY: as above.
unsafe impl Sync for Storage {}

impl Storage {
    /// Bytes that the program has no pointer to. Huge pages are faster, but commit 2 MiB for one touched byte.
    pub fn private(length: usize, huge_pages: bool) -> Option<Storage> {
        if length < MAPPED_FROM {
            let layout = Layout::from_size_align(length.max(1), HEAP_ALIGNMENT).ok()?;
            // Not through the global allocator, which may end the process rather than fail.
            // SAFETY: the layout's size is not zero.
            let bytes = NonNull::new(unsafe { System.alloc_zeroed(layout) })?;
            return Some(Storage { bytes, owner: StorageOwner::Heap(layout) });
        }
        static MAPPED: AtomicUsize = AtomicUsize::new(0);
        let offset = MAPPED_OFFSETS[MAPPED.fetch_add(1, Ordering::Relaxed) % MAPPED_OFFSETS.len()];
        let mapping = AnonymousMap::new(0, length.checked_add(offset)?, libc::MAP_PRIVATE)?;
        if huge_pages {
            mapping.prefer_huge_pages();
        }
        let bytes = NonNull::new(mapping.start.as_ptr().wrapping_add(offset))?;
        Some(Storage { bytes, owner: StorageOwner::Mapping(mapping) })
    }

    /// Private bytes that are as aligned as `address`, which may be less than usual.
    pub fn aligned_as(address: u64, length: usize) -> Option<Storage> {
        let offset = address as usize % HEAP_ALIGNMENT;
        if offset == 0 {
            return Storage::private(length, false);
        }
        let mapping = AnonymousMap::new(0, length.checked_add(offset)?, libc::MAP_PRIVATE)?;
        let bytes = NonNull::new(mapping.start.as_ptr().wrapping_add(offset))?;
        Some(Storage { bytes, owner: StorageOwner::Mapping(mapping) })
    }

    /// Bytes that the host reaches too, and their address: `wanted` if that is free.
    pub fn host_visible(wanted: u64, length: usize, two_views: bool) -> Option<(Storage, u64)> {
        let host = AnonymousMap::new(wanted, length, if two_views { libc::MAP_SHARED } else { libc::MAP_PRIVATE })?;
        let address = host.start.as_ptr() as u64;
        let storage = if two_views {
            // A forked child would write through a shared view into its parent's memory.
            host.advise(libc::MADV_DONTFORK);
            let device = host.alias()?;
            Storage { bytes: device.start, owner: StorageOwner::TwoViews { host, _device: device } }
        } else {
            host.prefer_huge_pages();
            Storage { bytes: host.start, owner: StorageOwner::Mapping(host) }
        };
        Some((storage, address))
    }

    /// Bytes that the program owns, and has promised to keep while they are registered.
    pub fn borrowed(bytes: NonNull<u8>, length: usize) -> Storage {
        Storage { bytes, owner: StorageOwner::Program { length } }
    }

    /// Bytes that any number of [windows](Storage::window) can show.
    pub fn mappable(length: usize) -> Option<Storage> {
        let mapping = AnonymousMap::new(0, length, libc::MAP_SHARED)?;
        Some(Storage { bytes: mapping.start, owner: StorageOwner::Mapping(mapping) })
    }

    /// Room to show other storage in. Where it shows none it has bytes of its own, so no pointer into it dangles.
    pub fn window(length: usize) -> Option<Storage> {
        let mapping = AnonymousMap::new(0, length, libc::MAP_PRIVATE)?;
        Some(Storage { bytes: mapping.start, owner: StorageOwner::Mapping(mapping) })
    }

    /// Makes a window's bytes from `offset` on those of [mappable](Storage::mappable) storage. False if it cannot be.
    pub fn show(&self, shown: &Storage, offset: usize) -> bool {
        let (StorageOwner::Mapping(window), StorageOwner::Mapping(shown)) = (&self.owner, &shown.owner) else {
            return false;
        };
        let Some(place) = window.part(offset..offset + shown.length) else { return false };
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: this replaces pages of our own mapping, and with an old size of 0 leaves the original alone.
        unsafe { libc::mremap(shown.start.as_ptr().cast(), 0, shown.length, flags, place) == place }
    }

    /// Gives a part of a window bytes of its own again.
    pub fn blank(&self, offsets: Range<usize>) {
        let StorageOwner::Mapping(window) = &self.owner else { return };
        let Some(place) = window.part(offsets.clone()) else { return };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED;
        // SAFETY: this replaces pages of our own mapping.
        unsafe { libc::mmap(place, offsets.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    }

    pub fn bytes(&self) -> *mut u8 {
        self.bytes.as_ptr()
    }

    /// Whether no page has been read or written yet. False if that cannot be told.
    pub fn is_untouched(&self) -> bool {
        let StorageOwner::TwoViews { host, .. } = &self.owner else { return false };
        residence::is_untouched(host.start.as_ptr(), host.length)
    }

    /// Sets the host's access to the pages that hold these offsets. False if none of them can be protected.
    pub fn protect(&self, offsets: Range<usize>, access: HostAccess) -> bool {
        let page = page_size();
        let (base, length) = match &self.owner {
            StorageOwner::TwoViews { host, .. } => (host.start.as_ptr(), host.length.next_multiple_of(page)),
            StorageOwner::Program { length } => (self.bytes(), *length),
            _ => return false,
        };
        // What shares a page with registered memory could be anything, down to the allocator's own records.
        let whole_pages = base.addr().next_multiple_of(page)..(base.addr() + length) / page * page;
        let start = ((base.addr() + offsets.start.min(length)) / page * page).max(whole_pages.start);
        let end = (base.addr() + offsets.end.min(length)).next_multiple_of(page).min(whole_pages.end);
        let protection = match access {
            HostAccess::None => libc::PROT_NONE,
            HostAccess::Read => libc::PROT_READ,
            HostAccess::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        };
        // SAFETY: the pages lie inside our own mapping or a registered range, to which Rust has no references.
        start < end && unsafe { libc::mprotect(base.with_addr(start).cast(), end - start, protection) } == 0
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let StorageOwner::Heap(layout) = self.owner {
            // SAFETY: `bytes` came from `alloc_zeroed` with this layout.
            unsafe { System.dealloc(self.bytes.as_ptr(), layout) };
        }
    }
}

#[derive(Debug)]
struct AnonymousMap {
    start: NonNull<u8>,
    length: usize,
}

impl AnonymousMap {
    /// `wanted` is only a hint, so nothing of the program's is ever replaced.
    fn new(wanted: u64, length: usize, sharing: c_int) -> Option<AnonymousMap> {
        let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: an anonymous mapping without MAP_FIXED affects no existing memory.
        let start = unsafe { libc::mmap(wanted as *mut _, length, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        AnonymousMap::adopt(start, length)
    }

    /// Maps the pages of a shared mapping a second time.
    fn alias(&self) -> Option<AnonymousMap> {
        // SAFETY: with an old size of 0, mremap leaves the original alone.
        let start = unsafe { libc::mremap(self.start.as_ptr().cast(), 0, self.length, libc::MREMAP_MAYMOVE) };
        AnonymousMap::adopt(start, self.length)
    }

    fn adopt(start: *mut libc::c_void, length: usize) -> Option<AnonymousMap> {
        NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).map(|start| AnonymousMap { start, length })
    }

    /// The start of these bytes, if the mapping has them all.
    fn part(&self, offsets: Range<usize>) -> Option<*mut libc::c_void> {
        (offsets.end <= self.length).then(|| self.start.as_ptr().wrapping_add(offsets.start).cast())
    }

    fn prefer_huge_pages(&self) {
        if self.length >= HUGE_PAGES_FROM {
            self.advise(libc::MADV_HUGEPAGE);
        }
    }

    fn advise(&self, advice: c_int) {
        // SAFETY: the range is our own mapping, and no advice that we give changes its contents.
        unsafe { libc::madvise(self.start.as_ptr().cast(), self.length, advice) };
    }
}

impl Drop for AnonymousMap {
    fn drop(&mut self) {
        // SAFETY: the range is our own mapping, and whoever uses it holds its `Storage`.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.length) };
    }
}

/// The size of the host's pages, which is the grain of [`crate::Allocation::protect`].
pub fn page_size() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Whether the system would give the process so many more bytes.
pub(super) fn has_room_for(length: usize) -> bool {
    AnonymousMap::new(0, length, libc::MAP_PRIVATE).is_some()
}

/// Whether the process has something mapped at every one of these addresses.
pub(crate) fn is_mapped(address: u64, length: u64) -> bool {
    let slack = address % page_size() as u64;
    let Some(length) = length.checked_add(slack).filter(|length| address.checked_add(*length).is_some()) else {
        return false;
    };
    // SAFETY: MS_ASYNC does nothing but check the range.
    unsafe {
        libc::msync(ptr::without_provenance_mut((address - slack) as usize), length as usize, libc::MS_ASYNC) == 0
    }
}

/// Puts a page of plain memory at `page`, where nothing is mapped, starting with `length` bytes from `source`.
///
/// # Safety
/// `source` must be readable for `length` bytes, which must fit a page.
pub(crate) unsafe fn map_snapshot(page: u64, source: *const u8, length: usize) -> bool {
    let Some(mapping) =
        AnonymousMap::new(page, page_size(), libc::MAP_PRIVATE).filter(|made| made.start.as_ptr() as u64 == page)
    else {
        return false;
    };
    // SAFETY: the caller vouches for the source, and the page is new.
    unsafe { ptr::copy_nonoverlapping(source, mapping.start.as_ptr(), length) };
    std::mem::forget(mapping);
    true
}
