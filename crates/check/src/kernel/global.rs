//! Accesses to global and constant memory. Allocations lie far apart, so the nearest is the one that was meant.

use std::sync::Arc;

use engine::{AccessKind, At, Lanes, Request, TextureRequest};
use gpu::sync::lock;
use gpu::{MemoryKind, Reach, Running};

use super::inspection::Inspection;
use super::mistakes::{LaneAccess, fits, identity};
use crate::objects::{CheckedObject, CheckedObjects, UnsetPages};
use crate::scene::Scene;
use crate::unset::TouchedMemory;
use crate::unset::shadow::{UnsetHome, UnsetOrigin};

const REMEMBERED: usize = 32;

/// The objects that the launch may use and has used lately. Each site looks in one place first.
#[derive(Default)]
pub struct RecentObjects {
    places: [Option<Recent>; REMEMBERED],
}

/// An object, or of a reserved range one run of mappings.
#[derive(Clone)]
struct Recent {
    start: u64,
    size: u64,
    /// Neither pitched nor read-only.
    is_ordinary: bool,
    is_read_only: bool,
    object: Arc<CheckedObject>,
}

impl Recent {
    #[inline]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size && self.object.is_live()
    }

    /// Whether an access starts beyond the width of a pitched row.
    fn is_padding(&self, address: u64) -> bool {
        self.object.allocation.rows.is_some_and(|rows| (address - self.start) % rows.pitch >= rows.width)
    }

    /// `-G` reaches the members of a vector one by one, as constant offsets from its aligned start.
    fn is_member_of_last_vector(&self, access: LaneAccess<'_>) -> bool {
        let offset @ 1..16 = access.request.access.offset else { return false };
        let vector = access.address() - offset as u64;
        let alignment = (offset as u64 + access.bytes()).next_power_of_two();
        vector >= self.start && vector.is_multiple_of(alignment) && !self.is_padding(vector)
    }

    /// Whether none of a request that lies inside is a write to constant memory, or in padding.
    fn admits(&self, request: &Request<'_>) -> bool {
        let lowest = request.spread.lowest;
        let highest = request.spread.highest;
        let row = |address: u64| self.object.allocation.rows.map(|rows| (address - self.start) / rows.pitch);
        let may_write = request.kind == AccessKind::Load || !self.is_read_only;
        may_write && row(lowest) == row(highest) && !self.is_padding(highest)
    }
}

impl RecentObjects {
    #[inline]
    fn find(&mut self, at: &At, address: u64, running: &Running<'_>, objects: &CheckedObjects) -> Option<&Recent> {
        let place = at.site.index() % REMEMBERED;
        if !self.places[place].as_ref().is_some_and(|recent| recent.holds(address)) {
            self.places[place] = Some(self.look_up(address, running, objects)?);
        }
        self.places[place].as_ref()
    }

    #[inline(never)]
    fn look_up(&mut self, address: u64, running: &Running<'_>, objects: &CheckedObjects) -> Option<Recent> {
        if let Some(recent) = self.places.iter().flatten().find(|recent| recent.holds(address)) {
            return Some(recent.clone());
        }
        let (allocation, _) = running.nearest(address)?;
        let Reach { addresses, is_writable } = running.reach(&allocation, address)?;
        let is_ordinary = allocation.rows.is_none() && is_writable;
        let object = objects.get(&allocation)?;
        objects.launch_meets(&object);
        let size = addresses.end - addresses.start;
        Some(Recent { start: addresses.start, size, is_ordinary, is_read_only: !is_writable, object })
            .filter(|recent| recent.holds(address))
    }
}

impl Inspection<'_, '_> {
    /// Gives the lanes to veto.
    #[inline(always)]
    pub(super) fn global_request(&mut self, at: &At, request: &Request<'_>) -> Lanes {
        match self.recent.find(at, request.spread.lowest, self.running, &self.checker.objects) {
            Some(recent)
                if fits(request, recent.start..recent.start + recent.size)
                    && (recent.is_ordinary || recent.admits(request)) =>
            {
                if !recent.object.is_wholly_set() || self.carrier.stores_unset(at.lanes) {
                    let object = recent.object.clone();
                    self.follow(at, request, &object);
                }
                Lanes::NONE
            }
            _ => self.scattered_request(at, request),
        }
    }

    /// Goes through the lanes object by object.
    #[inline(never)]
    fn scattered_request(&mut self, at: &At, request: &Request<'_>) -> Lanes {
        let mut rest = at.lanes;
        let mut vetoed = Lanes::NONE;
        while !rest.is_empty() {
            let first = LaneAccess { at, request, lane: rest.first() };
            let Some(recent) = self.recent.find(at, first.address(), self.running, &self.checker.objects).cloned()
            else {
                if !self.carrier.excused().contains(first.lane) {
                    lock(self.mistakes).outside_allocations(self.scene, self.running, first);
                }
                rest -= Lanes::only(first.lane);
                vetoed |= Lanes::only(first.lane);
                continue;
            };
            let inside =
                rest & Lanes::matching(|lane| request.addresses[lane].wrapping_sub(recent.start) < recent.size);
            let lanes =
                inside.into_iter().filter(|&lane| self.may_access(&recent, LaneAccess { lane, ..first })).collect();
            rest -= inside;
            vetoed |= inside - lanes;
            if !lanes.is_empty() {
                self.follow(&At { lanes, ..*at }, &request.of_lanes(lanes), &recent.object);
            }
        }
        vetoed
    }

    /// Judges an access that starts inside the object.
    fn may_access(&mut self, recent: &Recent, access: LaneAccess<'_>) -> bool {
        let scene = self.scene;
        let address = access.address();
        let is_forbidden = recent.is_read_only && access.request.kind != AccessKind::Load;
        let is_inside = access.is_within(scene, recent.start..recent.start + recent.size) && !is_forbidden;
        if self.carrier.excused().contains(access.lane) {
            return is_inside && access.is_aligned();
        }
        // What a misplaced store was meant to write would otherwise come back as unset, and bury the bug.
        if !is_inside {
            lock(self.mistakes).outside_allocations(scene, self.running, access);
        } else if !access.is_aligned() {
            lock(self.mistakes).misaligned(scene, access, &recent.object.allocation);
            if access.request.kind == AccessKind::Store {
                let allocation = &recent.object.allocation;
                let offset = address - allocation.address;
                let end = allocation.size.min(offset + access.bytes());
                recent.object.with_pages(|pages| pages.mark(offset..end, false));
            }
        } else if recent.is_padding(address) && !recent.is_member_of_last_vector(access) {
            lock(self.mistakes).in_padding(scene, access, &recent.object.allocation);
            recent.object.define_all();
        }
        is_inside && access.is_aligned()
    }

    fn follow(&mut self, at: &At, request: &Request<'_>, object: &CheckedObject) {
        self.allow_for_the_host(object);
        if self.carrier.stores_unset(at.lanes) {
            self.checker.objects.expect_unset();
        } else if object.is_wholly_set() {
            return;
        }
        with_memory(self.scene, at, object, |memory| self.carrier.access(self.scene, at, request, memory));
    }

    #[inline]
    pub(super) fn object_at(&mut self, at: &At, address: u64) -> Option<&Arc<CheckedObject>> {
        Some(&self.recent.find(at, address, self.running, &self.checker.objects)?.object)
    }

    #[inline]
    pub(super) fn object_with_unset_bytes(&mut self, at: &At, address: u64) -> Option<Arc<CheckedObject>> {
        if self.screened.is_some() {
            return None;
        }
        let object = self.object_at(at, address).filter(|object| !object.is_wholly_set())?.clone();
        self.allow_for_the_host(&object);
        Some(object)
    }

    /// Memory that was untouched when the launch met it may have been written since, if the host has run.
    fn allow_for_the_host(&self, object: &CheckedObject) {
        if !object.keeps_unset_bits() && self.running.has_given_way() {
            object.define_all();
        }
    }

    /// The engine guards a texture's bounds. All texels of one event belong to one object.
    pub(super) fn texture_request(&mut self, at: &At, request: &TextureRequest<'_>) {
        let Some(first) = request.texels.first() else { return };
        let recent = self.recent.find(at, first.address, self.running, &self.checker.objects);
        if let Some(Recent { object, .. }) = recent.filter(|recent| !recent.object.is_wholly_set()) {
            with_memory(self.scene, at, object, |memory| self.carrier.fetch(self.scene, at, request, memory));
        }
    }
}

pub(super) fn with_memory(
    scene: &Scene<'_>,
    at: &At,
    object: &CheckedObject,
    visit: impl FnOnce(TouchedMemory<'_, UnsetPages>),
) {
    let allocation = &*object.allocation;
    let origin = |address| {
        if let Some(region) = scene.region_at(address) {
            return UnsetOrigin {
                home: UnsetHome::Region(region.site.clone()),
                name: scene.name_of_region(region),
                read_at: None,
            };
        }
        if let Some(tensor) = scene.tensor_at(at.site, allocation, address) {
            let notes = vec![
                tensor.description(allocation),
                format!("the first unwritten element that was read is {}", tensor.element(address)),
            ];
            let name = tensor.name().map(str::to_owned);
            return UnsetOrigin { home: UnsetHome::Tensor(allocation.site.clone(), notes), name, read_at: None };
        }
        let home = match allocation.kind {
            MemoryKind::Tensor => |site| UnsetHome::Tensor(site, Vec::new()),
            MemoryKind::Heap => UnsetHome::Heap,
            MemoryKind::Array => UnsetHome::Array,
            _ => UnsetHome::Allocation,
        };
        UnsetOrigin { home: home(allocation.site.clone()), name: scene.name_of(allocation), read_at: None }
    };
    object.with_pages(|cells| {
        visit(TouchedMemory {
            cells,
            start: allocation.address,
            keeps_unset_bits: object.keeps_unset_bits(),
            rows: allocation.rows.map(|rows| (rows.width, rows.pitch)),
            origin: &origin,
            local: &|_| None,
            identity: &|address| scene.region_at(address).map_or(identity(allocation), |it| it.addresses.start),
        })
    });
}
