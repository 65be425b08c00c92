//! The registers of a `wgmma` are off limits until it has been waited for, and it must not take registers that were
//! written since the last `wgmma.fence`.
//!
//! Values move through SSA, calls and local memory, and shadows already follow them everywhere. So a product's results
//! get a *mark* for a shadow, with the number of their group. What is computed from them gets one with the number of
//! fences so far. A mark says nothing else: such a value is set. All lanes of a warp have the same.

use engine::{At, Operand};
use ir::{Async, AsyncGroup, SiteId};

use super::shadow::{FIRST_MARK, UnsetShadow};

const COMPUTED: UnsetShadow = 1 << 30;
/// The count lies above the bits that stand for unwritten bytes, and wraps.
const COUNT_SHIFT: u32 = 5;
const COUNT_MASK: u32 = (COMPUTED - 1) >> COUNT_SHIFT;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccumulatorMark {
    Result { group: u32 },
    Computed { fences: u32 },
}

impl AccumulatorMark {
    #[inline]
    pub fn of(shadow: UnsetShadow) -> Option<AccumulatorMark> {
        let count = shadow >> COUNT_SHIFT & COUNT_MASK;
        let mark = if shadow & COMPUTED == 0 {
            AccumulatorMark::Result { group: count }
        } else {
            AccumulatorMark::Computed { fences: count }
        };
        (shadow >= FIRST_MARK).then_some(mark)
    }

    pub fn shadow(self) -> UnsetShadow {
        match self {
            AccumulatorMark::Result { group } => FIRST_MARK | (group & COUNT_MASK) << COUNT_SHIFT,
            AccumulatorMark::Computed { fences } => FIRST_MARK | COMPUTED | (fences & COUNT_MASK) << COUNT_SHIFT,
        }
    }
}

#[inline]
pub fn marks<'a>(at: &At, shadows: &'a [Operand<'_>]) -> impl Iterator<Item = AccumulatorMark> + 'a {
    let lane = at.lanes.first();
    shadows.iter().filter_map(move |shadow| AccumulatorMark::of(shadow.lane(lane) as UnsetShadow))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hazard {
    Uncommitted,
    Unawaited,
    NeverFenced,
    WrittenSinceFence,
}

/// One warp's products.
#[derive(Clone, Copy, Default)]
pub struct Products {
    committed: u32,
    /// How many of the latest committed groups have not been waited for.
    pending: u32,
    fences: u32,
    has_waited_since_fence: bool,
    latest: Option<SiteId>,
}

impl Products {
    pub fn hear(&mut self, op: Async) {
        match op {
            Async::Commit(AsyncGroup::Products) => {
                self.committed = self.committed.wrapping_add(1);
                self.pending = self.pending.saturating_add(1);
            }
            Async::Await { group: AsyncGroup::Products, pending, .. } => {
                self.pending = self.pending.min(pending);
                self.has_waited_since_fence = true;
            }
            Async::ProductFence => {
                self.fences = self.fences.saturating_add(1);
                self.has_waited_since_fence = false;
            }
            _ => {}
        }
    }

    pub fn latest(&self) -> Option<SiteId> {
        self.latest
    }

    pub fn hazard_of_use(&self, mark: AccumulatorMark) -> Option<Hazard> {
        let AccumulatorMark::Result { group } = mark else { return None };
        match self.committed.wrapping_sub(group) & COUNT_MASK {
            0 => Some(Hazard::Uncommitted),
            age => (age <= self.pending).then_some(Hazard::Unawaited),
        }
    }

    /// For what is computed now from a marked value.
    pub fn computed(&self) -> AccumulatorMark {
        AccumulatorMark::Computed { fences: self.fences & COUNT_MASK }
    }

    /// Starts a product that reads registers with these marks. Gives the mark of its results.
    pub fn start(
        &mut self,
        site: SiteId,
        mut inputs: impl Iterator<Item = AccumulatorMark>,
    ) -> (AccumulatorMark, Option<Hazard>) {
        self.latest = Some(site);
        // The compiler may move arithmetic past a fence, but then there is one since the wait.
        let hazard = match self.fences {
            0 => Some(Hazard::NeverFenced),
            _ if self.has_waited_since_fence && inputs.any(|mark| mark == self.computed()) => {
                Some(Hazard::WrittenSinceFence)
            }
            _ => None,
        };
        (AccumulatorMark::Result { group: self.committed }, hazard)
    }
}
