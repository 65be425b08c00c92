//! Global memory as it was before a launch. A page is copied just before its first store.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::sync::lock;
use crate::{DeviceServices, Region, RegionKind};

const PAGE_BYTES: u64 = 16 << 10;
/// Fresh memory costs more than copying into it, so this many pages are kept for the next launch.
const MOST_SPARE_PAGES: usize = 4096;

#[derive(Default)]
pub struct Originals {
    /// By their first address.
    pages: Mutex<FxHashMap<u64, Arc<OriginalPage>>>,
    spare: Mutex<Vec<Vec<u8>>>,
}

/// The part of one region that lies in one page of addresses.
struct OriginalPage {
    memory: Region,
    original: OnceLock<Vec<u8>>,
    /// One bit for each byte that has been stored to. Only where other host threads may be using the rest.
    stored: Option<Box<[AtomicU64]>>,
}

// SAFETY: any CPU thread may use a region's bytes, until its launch ends.
unsafe impl Send for OriginalPage {}
// SAFETY: as above.
unsafe impl Sync for OriginalPage {}

impl Originals {
    /// Undoes all stores, and forgets them.
    ///
    /// # Safety
    /// Nothing of the launch may be running, and the regions that its device gave must still be valid.
    pub unsafe fn restore(&self) {
        for page in lock(&self.pages).values() {
            let Some(original) = page.original.get() else { continue };
            // SAFETY: the original has as many bytes as the page, which the caller vouches for.
            unsafe {
                match &page.stored {
                    None => page.memory.data.copy_from_nonoverlapping(original.as_ptr(), original.len()),
                    Some(stored) => {
                        let is_stored = |&byte: &usize| stored[byte / 64].load(Relaxed) >> (byte % 64) & 1 != 0;
                        let bytes = (0..original.len()).filter(is_stored);
                        bytes.for_each(|byte| page.memory.data.add(byte).write(original[byte]));
                    }
                }
            }
        }
        self.forget();
    }

    /// Lets all stores stand.
    pub fn forget(&self) {
        let mut spare = lock(&self.spare);
        let pages = std::mem::take(&mut *lock(&self.pages));
        spare.extend(pages.into_values().filter_map(|page| Arc::into_inner(page)?.original.into_inner()));
        spare.truncate(MOST_SPARE_PAGES);
    }

    /// Whether any page that was stored to passes a test of its bytes before the launch, and now.
    ///
    /// # Safety
    /// As for [`Originals::restore`].
    pub unsafe fn any_page(&self, test: impl Fn(&[u8], &[u8]) -> bool) -> bool {
        lock(&self.pages).values().any(|page| {
            // SAFETY: the caller vouches for the page.
            let now = unsafe { std::slice::from_raw_parts(page.memory.data, page.memory.bytes as usize) };
            page.original.get().is_some_and(|original| test(original, now))
        })
    }

    pub(super) fn has_any_of(&self, region: Region) -> bool {
        lock(&self.pages).keys().any(|&start| region.locate(start, 1).is_some())
    }

    /// Turns a copy of a region into one of how it was.
    pub(super) fn lay_over(&self, region: Region, copy: &mut [u8]) {
        for (start, page) in lock(&self.pages).iter() {
            if let Some(original) = page.original.get()
                && region.locate(*start, page.memory.bytes).is_some()
            {
                copy[(start - region.start) as usize..][..original.len()].copy_from_slice(original);
            }
        }
    }

    /// None where a store would fault.
    #[cold]
    fn page(&self, region: Region, address: u64) -> Option<Arc<OriginalPage>> {
        region.locate(address, 1).filter(|_| region.kind != RegionKind::Constant)?;
        let start = region.start.max(address / PAGE_BYTES * PAGE_BYTES);
        let bytes = (region.start + region.bytes).min((address / PAGE_BYTES + 1) * PAGE_BYTES) - start;
        let memory = Region { start, bytes, data: region.locate(start, bytes)?, kind: region.kind };
        let new_page = || {
            let no_bits = || (0..bytes.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
            let stored = (region.kind == RegionKind::HostVisible).then(no_bits);
            Arc::new(OriginalPage { memory, original: OnceLock::new(), stored })
        };
        let page = lock(&self.pages).entry(start).or_insert_with(new_page).clone();
        page.original.get_or_init(|| {
            let mut original = lock(&self.spare).pop().unwrap_or_default();
            original.clear();
            // SAFETY: the bytes lie in the region, and the launch stores to them only once this is done.
            original.extend_from_slice(unsafe { std::slice::from_raw_parts(memory.data, bytes as usize) });
            original
        });
        Some(page)
    }
}

/// One CPU thread's way to the [`Originals`].
pub struct PageKeeper<'a> {
    originals: &'a Originals,
    device: &'a dyn DeviceServices,
    /// The last that the device gave.
    region: Region,
    /// By their number.
    known: FxHashMap<u64, Arc<OriginalPage>>,
    /// Those of the last page, if a store there needs nothing more.
    kept: Range<u64>,
}

// SAFETY: any CPU thread may use a region's bytes, until its launch ends.
unsafe impl Send for PageKeeper<'_> {}

impl<'a> PageKeeper<'a> {
    pub fn new(originals: &'a Originals, device: &'a dyn DeviceServices) -> PageKeeper<'a> {
        PageKeeper { originals, device, region: Region::EMPTY, known: FxHashMap::default(), kept: 0..0 }
    }

    /// Must come before a store to these addresses.
    #[inline(always)]
    pub fn keep(&mut self, addresses: Range<u64>) {
        if !self.has_kept(addresses.clone()) {
            self.keep_pages(addresses);
        }
    }

    /// Whether it sees at a glance that such a store needs nothing more.
    #[inline(always)]
    pub fn has_kept(&self, addresses: Range<u64>) -> bool {
        self.kept.start <= addresses.start && addresses.end <= self.kept.end
    }

    #[inline(never)]
    fn keep_pages(&mut self, mut addresses: Range<u64>) {
        while !addresses.is_empty() {
            let number = addresses.start / PAGE_BYTES;
            let page = match self.known.get(&number) {
                Some(page) if page.memory.locate(addresses.start, 1).is_some() => page,
                _ => {
                    if self.region.locate(addresses.start, 1).is_none() {
                        self.region = self.device.region(addresses.start).unwrap_or(Region::EMPTY);
                    }
                    let Some(page) = self.originals.page(self.region, addresses.start) else { return };
                    &*self.known.entry(number).insert_entry(page).into_mut()
                }
            };
            let Region { start, bytes, .. } = page.memory;
            let end = addresses.end.min(start + bytes);
            match &page.stored {
                None => self.kept = start..start + bytes,
                Some(stored) => mark(stored, addresses.start - start..end - start),
            }
            addresses.start = end;
        }
    }
}

fn mark(words: &[AtomicU64], bits: Range<u64>) {
    for word in bits.start / 64..bits.end.div_ceil(64) {
        let below = |edge: u64| !u64::MAX.unbounded_shl(edge.saturating_sub(64 * word) as u32);
        let mask = below(bits.end) & !below(bits.start);
        if words[word as usize].load(Relaxed) & mask != mask {
            words[word as usize].fetch_or(mask, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU8;

    use super::*;
    use crate::{Thread, Trail};

    const START: u64 = 5 * PAGE_BYTES - 256;

    /// Memory that the host shares, over the edges of three pages.
    struct Managed(Vec<AtomicU8>);

    impl DeviceServices for Managed {
        fn region(&self, _: u64) -> Option<Region> {
            let data = self.0.as_ptr().cast_mut().cast();
            Some(Region { start: START, bytes: self.0.len() as u64, data, kind: RegionKind::HostVisible })
        }

        fn print(&self, _: &[u8]) {}

        fn allocate(&self, _: u64, _: Thread, _: &Trail) -> u64 {
            0
        }

        fn free(&self, _: u64, _: Thread, _: &Trail) -> bool {
            false
        }

        fn proceed(&self, _: u64) -> bool {
            true
        }
    }

    #[test]
    fn what_the_host_writes_meanwhile_is_not_undone() {
        let device = Managed((0..PAGE_BYTES + 1000).map(|_| AtomicU8::new(1)).collect());
        let stored = [3..4, 200..300, PAGE_BYTES + 250..PAGE_BYTES + 1000];
        let originals = Originals::default();
        let mut keeper = PageKeeper::new(&originals, &device);
        stored.iter().for_each(|offsets| keeper.keep(START + offsets.start..START + offsets.end));
        device.0.iter().for_each(|byte| byte.store(2, Relaxed));
        // SAFETY: nothing runs, and the device is still there.
        unsafe { originals.restore() };
        for (offset, byte) in (0..).zip(&device.0) {
            assert_eq!(byte.load(Relaxed) == 1, stored.iter().any(|offsets| offsets.contains(&offset)), "{offset}");
        }
    }
}
