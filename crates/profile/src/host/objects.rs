//! The live allocations, and the page protection by which the host's use of managed memory is seen.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use gpu::sync::lock;
use gpu::{Allocation, HostAccess, MemoryKind, Processor};

use crate::memory::{ManagedPages, PageAdvice, PagePlace, ProfiledObject, Residence};
use crate::request::LINE;

#[derive(Default)]
pub struct Directory {
    /// By address.
    objects: BTreeMap<u64, Arc<ProfiledObject>>,
    managed: BTreeMap<u64, Arc<Allocation>>,
    /// The addresses of the `__constant__` variables, in order.
    pub constants: Arc<Vec<Range<u64>>>,
    next_line: u64,
}

pub fn place_of(processor: Processor) -> PagePlace {
    match processor {
        Processor::Host => PagePlace::Host,
        Processor::Device(ordinal) => PagePlace::Device(ordinal as u32),
    }
}

impl Directory {
    pub fn add(&mut self, allocation: &Arc<Allocation>) {
        let lines = allocation.address / LINE..allocation.range().end.div_ceil(LINE).max(allocation.address / LINE + 1);
        let home = match allocation.kind {
            kind if kind.is_host() => Residence::Host(Mutex::default()),
            kind if kind.is_managed() => {
                let mut pages = ManagedPages::new(allocation.range().end - lines.start * LINE);
                if kind.is_variable() {
                    // The host has given it its first value.
                    pages.prefetch(0..u64::MAX, PagePlace::Host);
                }
                self.managed.insert(allocation.address, allocation.clone());
                Residence::Managed(Mutex::new(pages))
            }
            _ => Residence::Device(allocation.device as u32),
        };
        let name = allocation.name.as_deref().map(report::variable_name).unwrap_or_default();
        let physical_line = self.next_line;
        self.next_line += (lines.end - lines.start).next_multiple_of(4);
        self.objects.insert(allocation.address, Arc::new(ProfiledObject { lines, physical_line, name, home }));
        if allocation.kind.is_managed() {
            self.protect(allocation);
        }
        if allocation.kind == MemoryKind::Constant {
            let position = self.constants.partition_point(|other| other.start < allocation.address);
            Arc::make_mut(&mut self.constants).insert(position, allocation.range());
        }
    }

    pub fn remove(&mut self, allocation: &Allocation) {
        self.objects.remove(&allocation.address);
        self.managed.remove(&allocation.address);
        if allocation.kind == MemoryKind::Constant {
            Arc::make_mut(&mut self.constants).retain(|other| other.start != allocation.address);
        }
    }

    /// The object that holds `address`, or else some byte of its cache line.
    pub fn object_at(&self, address: u64) -> Option<Arc<ProfiledObject>> {
        let (_, object) = self.objects.range(..=address | (LINE - 1)).next_back()?;
        object.lines.contains(&(address / LINE)).then(|| object.clone())
    }

    /// Gives the pages of a managed allocation, and `addresses` as offsets into them, to `act`.
    pub fn with_pages<T>(
        &self,
        allocation: &Allocation,
        addresses: Range<u64>,
        act: impl FnOnce(&mut ManagedPages, Range<u64>) -> T,
    ) -> Option<T> {
        let object = self.objects.get(&allocation.address)?;
        let Residence::Managed(pages) = &object.home else { return None };
        Some(act(
            &mut lock(pages),
            addresses.start.saturating_sub(object.start())..addresses.end.saturating_sub(object.start()),
        ))
    }

    pub fn advise(&self, allocation: &Allocation, addresses: Range<u64>, advice: gpu::Advice) {
        let advice = match advice {
            gpu::Advice::ReadMostly(set) => PageAdvice::ReadMostly(set),
            gpu::Advice::PreferredLocation(processor) => PageAdvice::Preferred(processor.map(place_of)),
            gpu::Advice::AccessedBy(processor, set) => PageAdvice::AccessedBy(place_of(processor), set),
        };
        self.with_pages(allocation, addresses, |pages, offsets| pages.advise(offsets, advice));
    }

    /// The same as [`Directory::protect`], for the managed object that starts in the line at `start`.
    pub fn protect_object(&self, start: u64) {
        self.managed.range(start..start + LINE).for_each(|(_, allocation)| self.protect(allocation));
    }

    /// Lets the host use the pages that it holds, and makes it fault on the others.
    pub fn protect(&self, allocation: &Allocation) {
        self.with_pages(allocation, 0..0, |pages, _| {
            let refused =
                pages.take_changes().into_iter().any(|(offsets, access)| !allocation.protect(offsets, access));
            // The system limits how finely memory is protected. Missing migrations is better than stopping the host.
            if refused {
                allocation.protect(0..allocation.size, HostAccess::ReadWrite);
            }
        });
    }
}
