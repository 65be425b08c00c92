//! Holds global accesses to the regions of the program's own pools, before they are held to their allocations.

use engine::{At, Lanes, Request};
use gpu::sync::lock;
use report::Severity;

use super::inspection::Inspection;
use super::mistakes::{LaneAccess, fits};
use crate::pools::{PoolLayout, PoolRegion, PoolViolation};

/// The region that an access's pointer leads into.
#[derive(Clone, Copy)]
struct IntendedRegion<'a> {
    region: &'a PoolRegion,
    pointer: u64,
}

impl Inspection<'_, '_> {
    /// Gives the lanes to veto.
    #[inline(never)]
    pub(super) fn pooled_request(&mut self, at: &At, request: &Request<'_>, layout: &PoolLayout) -> Lanes {
        let spread = &request.spread;
        let intended = self.intended(layout, at);
        let region = intended.map(|intended| intended.region).or_else(|| layout.region_at(spread.lowest));
        let is_plain = match region {
            Some(region) => fits(request, region.addresses.clone()),
            None => {
                layout.heap_in(&(spread.lowest..spread.highest.saturating_add(request.access.bytes().into()))).is_none()
            }
        };
        let strays = |&lane: &usize| self.strays(layout, intended, LaneAccess { at, request, lane });
        let vetoed: Lanes = if is_plain { Lanes::NONE } else { at.lanes.into_iter().filter(strays).collect() };
        let lanes = at.lanes - vetoed;
        if lanes.is_empty() {
            return vetoed;
        }
        let rest = if vetoed.is_empty() { request } else { &request.of_lanes(lanes) };
        vetoed | self.global_request(&At { lanes, ..*at }, rest)
    }

    fn intended<'a>(&self, layout: &'a PoolLayout, at: &At) -> Option<IntendedRegion<'a>> {
        let offset = (*self.plan.arguments(self.scene.code)?.get(at.site)?)?;
        let pointer = u64::from_le_bytes(*self.running.launch.parameters.get(offset as usize..)?.first_chunk()?);
        Some(IntendedRegion { region: layout.region_at(pointer)?, pointer })
    }

    /// Reports what is wrong with one lane's access, and says whether to veto it.
    fn strays(&mut self, layout: &PoolLayout, intended: Option<IntendedRegion<'_>>, access: LaneAccess<'_>) -> bool {
        let is_within = |region: &PoolRegion| access.is_within(self.scene, region.addresses.clone());
        let holder = layout.region_in(&access.used()).filter(|region| is_within(region));
        let (trespass, severity) = match (intended, holder) {
            (Some(intended), Some(holder)) => match intended.doubt_of(holder, layout) {
                Some(severity) => (PoolViolation::Outside(intended.region), severity),
                None => return false,
            },
            (None, Some(_)) => return false,
            (_, None) => match (layout.trespass(&access.used()), intended) {
                (Some(_), Some(intended)) if intended.is_certain(layout) => {
                    (PoolViolation::Outside(intended.region), Severity::Error)
                }
                (Some(trespass), _) => (trespass, Severity::Error),
                (None, _) => return false,
            },
        };
        if !self.carrier.excused().contains(access.lane) {
            lock(self.mistakes).in_pool(self.scene, access, trespass, holder, severity);
        }
        severity == Severity::Error
    }
}

impl IntendedRegion<'_> {
    /// A pointer to the start of a heap may stand for the whole of it, and one into a region may have been moved there
    /// from a neighbour, for indices that start at 1.
    fn is_certain(self, layout: &PoolLayout) -> bool {
        self.pointer == self.region.addresses.start
            && layout.heap_at(self.pointer).is_some_and(|heap| heap.addresses.start != self.pointer)
    }

    /// How wrong it is to reach `holder` through this pointer, if at all.
    fn doubt_of(self, holder: &PoolRegion, layout: &PoolLayout) -> Option<Severity> {
        // A pointer to the end of one region is also one to the start of the next.
        if holder.addresses == self.region.addresses || holder.addresses.end == self.pointer {
            return None;
        }
        Some(if self.is_certain(layout) { Severity::Error } else { Severity::Warning })
    }
}
