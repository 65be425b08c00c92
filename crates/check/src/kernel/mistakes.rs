//! Sorts the invalid accesses into bugs.

use std::ops::Range;

use engine::{At, Request, Thread};
use gpu::{Allocation, MemoryKind, Running};
use ir::{SharedId, SiteId};
use report::{Finding, Kind, Severity};

use crate::authors::may_emulate_atomic;
use crate::element::Touched;
use crate::pools::{PoolRegion, PoolViolation};
use crate::scene::Scene;
use crate::tally::FindingTally;
use crate::wording;

/// Whether all of a request lies in `extent`, and is aligned.
#[inline]
pub fn fits(request: &Request<'_>, extent: Range<u64>) -> bool {
    let spread = &request.spread;
    let bytes = u64::from(request.access.bytes());
    spread.is_aligned && extent.start <= spread.lowest && spread.highest.saturating_add(bytes) <= extent.end
}

/// Tells allocations apart, except that all blocks of the device heap are one: each thread may have its own.
pub fn identity(allocation: &Allocation) -> u64 {
    if allocation.kind == MemoryKind::Heap { u64::MAX } else { allocation.id.0 }
}

/// One lane's part of a request.
#[derive(Clone, Copy)]
pub struct LaneAccess<'a> {
    pub at: &'a At,
    pub request: &'a Request<'a>,
    pub lane: usize,
}

impl LaneAccess<'_> {
    pub fn address(self) -> u64 {
        self.request.addresses[self.lane]
    }

    pub fn bytes(self) -> u64 {
        self.request.access.bytes().into()
    }

    pub fn thread(self) -> Thread {
        self.at.thread(self.lane)
    }

    pub fn touched(self) -> Touched {
        let bytes = self.request.access.bytes();
        Touched {
            site: self.at.user_site,
            thread: self.thread(),
            space: self.request.space,
            address: self.address(),
            bytes,
        }
    }

    pub fn is_aligned(self) -> bool {
        self.address().is_multiple_of(self.bytes())
    }

    /// From the first to the last address that the program asked for: the compiler widens some loads.
    pub fn used(self) -> Range<u64> {
        let used = u64::from(self.request.access.used_bytes) & ((1 << self.bytes()) - 1);
        let first = used.trailing_zeros() % 64;
        let end = (64 - used.leading_zeros()).max(1);
        self.address().saturating_add(first.into())..self.address().saturating_add(end.into())
    }

    pub fn is_within(self, scene: &Scene<'_>, extent: Range<u64>) -> bool {
        let used = self.used();
        let is_widened = || self.bytes() <= 4 && may_emulate_atomic(&scene.code.sites, self.at.site);
        extent.start <= used.start && used.end <= extent.end
            || extent.start < used.end && used.start < extent.end && is_widened()
    }
}

/// An object in shared or local memory.
pub struct OnChipVariable<'a> {
    pub kind: VariableKind,
    pub symbol: Option<&'a str>,
    pub shared: Option<SharedId>,
    pub extent: Range<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VariableKind {
    Shared,
    DynamicShared,
    Local,
}

/// The findings of one launch: one for each site, kind and object.
#[derive(Default)]
pub struct Mistakes(FindingTally<(SiteId, Kind, u64)>);

impl Mistakes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self) -> Vec<Finding> {
        self.0.take()
    }

    fn add(&mut self, access: LaneAccess<'_>, kind: Kind, object: u64, word: impl FnOnce() -> Finding) {
        self.0.add((access.at.user_site, kind, object), 1, word);
    }

    /// For a mistake that is no single lane's access.
    pub fn of_site(&mut self, site: SiteId, kind: Kind, object: u64, word: impl FnOnce() -> Finding) {
        self.0.add((site, kind, object), 1, word);
    }

    /// An access that leaves its variable, or is misaligned in it.
    pub fn in_variable(&mut self, scene: &Scene<'_>, access: LaneAccess<'_>, variable: &OnChipVariable<'_>) {
        let object = variable.extent.start;
        if !access.is_aligned() && access.is_within(scene, variable.extent.clone()) {
            self.add(access, Kind::Misaligned, object, || {
                wording::access::misaligned_in_variable(scene, access, variable)
            });
        } else {
            self.add(access, Kind::OutOfBounds, object, || wording::access::outside_variable(scene, access, variable));
        }
    }

    pub fn misaligned(&mut self, scene: &Scene<'_>, access: LaneAccess<'_>, allocation: &Allocation) {
        self.add(access, Kind::Misaligned, identity(allocation), || {
            wording::access::misaligned(scene, access, allocation)
        });
    }

    pub fn in_padding(&mut self, scene: &Scene<'_>, access: LaneAccess<'_>, allocation: &Allocation) {
        let Some(rows) = allocation.rows else { return };
        self.add(access, Kind::PitchPadding, identity(allocation), || {
            wording::access::in_padding(scene, access, allocation, rows)
        });
    }

    /// An access that a pool does not allow. It lands in the region `holder`, if in any.
    pub fn in_pool(
        &mut self,
        scene: &Scene<'_>,
        access: LaneAccess<'_>,
        trespass: PoolViolation<'_>,
        holder: Option<&PoolRegion>,
        severity: Severity,
    ) {
        let word = || trespass.by_thread(scene, access, holder, severity);
        // An overrun that is in doubt may go on to where it is not.
        let finding = self.0.add((access.at.user_site, trespass.kind(), trespass.base()), 1, word);
        if severity > finding.severity {
            *finding = word().times(finding.count);
        }
    }

    /// An access that no live allocation allows.
    pub fn outside_allocations(&mut self, scene: &Scene<'_>, running: &Running<'_>, access: LaneAccess<'_>) {
        let nearest = running.nearest(access.address());
        let object = nearest.as_ref().map_or(u64::MAX - 1, |(allocation, _)| identity(allocation));
        match nearest {
            Some((allocation, false)) => {
                self.add(access, Kind::UseAfterFree, object, || {
                    wording::access::after_free(scene, access, &allocation)
                });
            }
            Some((allocation, true)) if !access.is_within(scene, allocation.range()) => {
                self.add(access, Kind::OutOfBounds, object, || wording::access::outside(scene, access, &allocation));
            }
            _ => self.add(access, Kind::WrongSpace, object, || wording::access::forbidden(scene, running, access)),
        }
    }
}
