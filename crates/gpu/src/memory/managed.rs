//! Prefetches and advice for managed memory. There is one copy of the bytes, so they are only recorded and observed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Allocation, page_size};
use crate::sync::lock;
use crate::{AllocationId, Call, DeviceId, Error, Result, StreamId, Work, require};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Processor {
    Host,
    Device(DeviceId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    ReadMostly(bool),
    PreferredLocation(Option<Processor>),
    AccessedBy(Processor, bool),
}

#[derive(Clone, Debug)]
pub struct Prefetch {
    pub allocation: Arc<Allocation>,
    pub addresses: Range<u64>,
    pub to: Processor,
}

/// What holds for every page of a range.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangeHints {
    pub read_mostly: bool,
    pub preferred_location: Option<Processor>,
    pub accessed_by: Vec<Processor>,
    pub last_prefetch: Option<Processor>,
}

impl RangeHints {
    fn apply(&mut self, advice: Advice) {
        match advice {
            Advice::ReadMostly(set) => self.read_mostly = set,
            Advice::PreferredLocation(location) => self.preferred_location = location,
            Advice::AccessedBy(processor, set) => {
                self.accessed_by.retain(|other| *other != processor);
                self.accessed_by.extend(set.then_some(processor));
            }
        }
    }

    fn common(mut self, other: RangeHints) -> RangeHints {
        self.read_mostly &= other.read_mostly;
        self.preferred_location.take_if(|location| Some(*location) != other.preferred_location);
        self.last_prefetch.take_if(|location| Some(*location) != other.last_prefetch);
        self.accessed_by.retain(|processor| other.accessed_by.contains(processor));
        self
    }
}

/// For each allocation, runs of pages with equal hints, by the address at which each run starts.
#[derive(Default)]
pub(crate) struct Hints(FxHashMap<AllocationId, BTreeMap<u64, RangeHints>>);

impl Hints {
    pub fn forget(&mut self, allocation: &Allocation) {
        self.0.remove(&allocation.id);
    }

    /// The runs that make up the pages of `addresses`, split at both ends.
    fn runs(&mut self, allocation: AllocationId, addresses: &Range<u64>) -> impl Iterator<Item = &mut RangeHints> {
        let page = page_size() as u64;
        let pages = addresses.start / page * page..addresses.end.next_multiple_of(page);
        let runs = self.0.entry(allocation).or_default();
        for edge in [pages.start, pages.end] {
            let hints = runs.range(..=edge).next_back().map(|(_, hints)| hints.clone()).unwrap_or_default();
            runs.insert(edge, hints);
        }
        runs.range_mut(pages).map(|(_, hints)| hints)
    }
}

impl Call<'_> {
    pub fn prefetch(&self, address: u64, length: u64, to: Processor, stream: StreamId) -> Result<()> {
        let (allocation, addresses) = self.managed_range(address, length)?;
        let prefetch = Prefetch { allocation: allocation.clone(), addresses: addresses.clone(), to };
        self.enqueue(stream, Work::Prefetch(prefetch))?;
        lock(&self.shared.hints).runs(allocation.id, &addresses).for_each(|hints| hints.last_prefetch = Some(to));
        Ok(())
    }

    pub fn advise(&self, address: u64, length: u64, advice: Advice) -> Result<()> {
        let (allocation, addresses) = self.managed_range(address, length)?;
        lock(&self.shared.hints).runs(allocation.id, &addresses).for_each(|hints| hints.apply(advice));
        self.shared.observe(|observer| observer.advised(&allocation, addresses, advice));
        Ok(())
    }

    pub fn range_hints(&self, address: u64, length: u64) -> Result<RangeHints> {
        let (allocation, addresses) = self.managed_range(address, length)?;
        let mut hints = lock(&self.shared.hints);
        Ok(hints.runs(allocation.id, &addresses).map(|run| run.clone()).reduce(RangeHints::common).unwrap_or_default())
    }

    fn managed_range(&self, address: u64, length: u64) -> Result<(Arc<Allocation>, Range<u64>)> {
        self.ensure_usable()?;
        require(length > 0, "the size is 0")?;
        match self.shared.locate(address, length, "the range")? {
            Some(backed) if backed.allocation.kind.is_managed() => Ok((backed.allocation, address..address + length)),
            _ => Err(Error::invalid("the range is not managed memory").help("allocate it with `cudaMallocManaged`")),
        }
    }
}
