//! The live allocations, and which of their bits are set.

mod pages;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use gpu::sync::lock;
use gpu::{Allocation, AllocationId, MemoryKind};
pub use pages::UnsetPages;
use rustc_hash::FxHashMap;

use crate::unset::cells::ShadowCells;
use crate::unset::shadow::{FRESH, SET};

/// Shadows are copied in pieces of this size, which bounds the memory that a copy needs.
const COPY_PIECE: u64 = 1 << 20;

/// Ranges are offsets into their allocation.
#[derive(Default)]
pub struct CheckedObjects {
    live: Mutex<FxHashMap<AllocationId, Arc<CheckedObject>>>,
    /// Whether any object may have had an unset bit since [`CheckedObjects::define_everything`].
    has_unset: AtomicBool,
    /// Those that count as unset only until the running launch ends.
    untouched: Mutex<Vec<Arc<CheckedObject>>>,
}

pub struct CheckedObject {
    pub allocation: Arc<Allocation>,
    is_live: AtomicBool,
    /// Repeats what the pages say, so that most accesses need no lock.
    is_wholly_set: AtomicBool,
    /// Managed or pinned memory that no launch has used yet.
    may_be_untouched: AtomicBool,
    pages: Mutex<UnsetPages>,
}

impl CheckedObjects {
    pub fn allocated(&self, allocation: &Arc<Allocation>) {
        use MemoryKind::*;
        let starts_unset = matches!(allocation.kind, Device | Tensor | Pooled(_) | Graph | Reserved | Heap | Array);
        let starts_set = !starts_unset || allocation.is_restored;
        let may_be_untouched = matches!(allocation.kind, Managed | Pinned | HostPooled(_)) && !allocation.is_restored;
        let object = CheckedObject {
            allocation: allocation.clone(),
            is_live: AtomicBool::new(true),
            is_wholly_set: AtomicBool::new(starts_set),
            may_be_untouched: AtomicBool::new(may_be_untouched),
            pages: Mutex::new(UnsetPages::filled(allocation.size, if starts_set { SET } else { FRESH })),
        };
        lock(&self.live).insert(allocation.id, Arc::new(object));
        self.has_unset.fetch_or(!starts_set || may_be_untouched, Relaxed);
    }

    pub fn freed(&self, allocation: &Allocation) {
        if let Some(object) = lock(&self.live).remove(&allocation.id) {
            object.is_live.store(false, Relaxed);
            object.define_all();
        }
    }

    pub fn get(&self, allocation: &Allocation) -> Option<Arc<CheckedObject>> {
        lock(&self.live).get(&allocation.id).cloned()
    }

    pub fn define(&self, allocation: &Allocation, offsets: Range<u64>) {
        if let Some(object) = self.get(allocation).filter(|object| !object.is_wholly_set()) {
            object.with_pages(|pages| pages.mark(offsets, false));
        }
    }

    /// The live allocation in which all of these addresses lie.
    pub fn holding(&self, addresses: &Range<u64>) -> Option<Arc<Allocation>> {
        let holds = |it: &&Arc<Allocation>| it.range().contains(&addresses.start) && addresses.end <= it.range().end;
        lock(&self.live).values().map(|object| &object.allocation).find(holds).cloned()
    }

    /// Makes the bytes as they are in a new allocation.
    pub fn undefine(&self, allocation: &Allocation, offsets: Range<u64>) {
        if let Some(object) = self.get(allocation).filter(|object| object.keeps_unset_bits()) {
            object.with_pages(|pages| pages.mark(offsets, true));
            self.expect_unset();
        }
    }

    pub fn has_unset(&self) -> bool {
        self.has_unset.load(Relaxed) && lock(&self.live).values().any(|object| !object.is_wholly_set())
    }

    /// For when memory may have been written unseen.
    pub fn define_everything(&self) {
        if self.has_unset.swap(false, Relaxed) {
            lock(&self.live).values().for_each(|object| object.define_all());
        }
    }

    pub fn copy(&self, from: &Allocation, offsets: Range<u64>, to: &Allocation, to_offset: u64) {
        let moved = |offset: u64| offset - offsets.start + to_offset;
        let source = self.get(from).filter(|source| !source.is_wholly_set());
        let (Some(source), Some(target)) = (source, self.get(to).filter(|target| target.keeps_unset_bits())) else {
            return self.define(to, to_offset..moved(offsets.end));
        };
        for start in offsets.clone().step_by(COPY_PIECE as usize) {
            let end = (start + COPY_PIECE).min(offsets.end);
            let runs = source.with_pages(|pages| pages.unset_runs(start..end));
            target.with_pages(|pages| {
                pages.mark(moved(start)..moved(end), false);
                for (run, shadow) in runs {
                    if shadow == FRESH {
                        let parts = source.outside_padding(run);
                        parts.for_each(|part| pages.mark(moved(part.start)..moved(part.end), true));
                    } else if moved(run.start) % 4 == 0 {
                        pages.put(moved(run.start) / 4, 0, shadow);
                    }
                }
            });
        }
    }

    /// The bytes that nothing has written, not even with an unset value. The padding of pitched rows is left out.
    pub fn unwritten(&self, allocation: &Allocation, offsets: Range<u64>) -> Vec<Range<u64>> {
        let Some(object) = self.get(allocation).filter(|object| !object.is_wholly_set()) else { return Vec::new() };
        let runs = object.with_pages(|pages| pages.unset_runs(offsets));
        runs.into_iter().filter(|run| run.1 == FRESH).flat_map(|(run, _)| object.outside_padding(run)).collect()
    }

    /// The bytes that are unset, whether they were never written or hold an unset value.
    pub fn unset(&self, allocation: &Allocation, offsets: Range<u64>) -> Vec<Range<u64>> {
        let Some(object) = self.get(allocation).filter(|object| !object.is_wholly_set()) else { return Vec::new() };
        object.with_pages(|pages| pages.unset_runs(offsets)).into_iter().map(|(run, _)| run).collect()
    }

    pub fn make_unwritten(&self, allocation: &Allocation, runs: impl Iterator<Item = Range<u64>>) {
        if let Some(object) = self.get(allocation).filter(|object| object.keeps_unset_bits()) {
            object.with_pages(|pages| runs.for_each(|run| pages.mark(run, true)));
            self.expect_unset();
        }
    }

    /// Must come before a launch touches the object. Memory that the host can write is unset, if this is its first
    /// use by anyone.
    pub fn launch_meets(&self, object: &Arc<CheckedObject>) {
        if object.unset_at_first_use(|| object.allocation.is_untouched()) {
            lock(&self.untouched).push(object.clone());
        }
    }

    /// The host may now write such memory unseen.
    pub fn launch_ends(&self) {
        lock(&self.untouched).drain(..).for_each(|object| object.define_all());
    }

    /// A kernel is about to store unset bits.
    pub fn expect_unset(&self) {
        self.has_unset.store(true, Relaxed);
    }
}

impl CheckedObject {
    #[inline]
    pub fn is_live(&self) -> bool {
        self.is_live.load(Relaxed)
    }

    #[inline]
    pub fn is_wholly_set(&self) -> bool {
        self.is_wholly_set.load(Relaxed)
    }

    /// The host writes its own memory unseen, so that has to count as set.
    pub fn keeps_unset_bits(&self) -> bool {
        !self.allocation.kind.is_host_visible()
    }

    pub fn with_pages<T>(&self, visit: impl FnOnce(&mut UnsetPages) -> T) -> T {
        let mut pages = lock(&self.pages);
        let result = visit(&mut pages);
        self.is_wholly_set.store(pages.is_wholly_set(), Relaxed);
        result
    }

    /// Makes memory that the host can write unset, if this is its first use by anyone. That holds only until the use
    /// ends, which must then call [`CheckedObject::define_all`].
    pub fn unset_at_first_use(&self, was_untouched: impl FnOnce() -> bool) -> bool {
        let is_untouched = self.may_be_untouched.swap(false, Relaxed) && was_untouched();
        if is_untouched {
            self.with_pages(|pages| *pages = UnsetPages::filled(self.allocation.size, FRESH));
        }
        is_untouched
    }

    pub fn define_all(&self) {
        self.may_be_untouched.store(false, Relaxed);
        self.with_pages(|pages| pages.mark(0..self.allocation.size, false));
    }

    fn outside_padding(&self, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let size = self.allocation.size.max(1);
        let (width, pitch) = self.allocation.rows.map_or((size, size), |rows| (rows.width, rows.pitch.max(1)));
        let rows = (bytes.start / pitch..bytes.end.div_ceil(pitch)).map(move |row| row * pitch);
        rows.map(move |row| row.max(bytes.start)..(row + width).min(bytes.end)).filter(|part| !part.is_empty())
    }
}
