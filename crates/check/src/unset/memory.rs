//! Moves shadows between registers and memory.

use std::ops::Range;

use engine::{AccessKind, At, Lanes, Request, Shadows, TextureRequest, WARP};
use ir::{Atomic, Space};

use super::UnsetUse;
use super::cells::ShadowCells;
use super::findings::FirstRead;
use super::shadow::{
    FRESH, Unset, UnsetHistory, UnsetHome, UnsetOrigin, UnsetOriginId, UnsetShadow, bits_of_bytes, is_plain,
    unset_lanes,
};
use super::tracker::{Tracker, UnsetNotes};
use crate::allowance::Allowance;
use crate::authors::may_emulate_atomic;
use crate::element::Touched;
use crate::scene::Scene;

/// The memory that some lanes of a request touch.
pub struct TouchedMemory<'a, C> {
    pub cells: &'a mut C,
    /// The address of its first byte.
    pub start: u64,
    pub keeps_unset_bits: bool,
    /// The width and the pitch of its rows. A wide load may take in padding, which counts as set.
    pub rows: Option<(u64, u64)>,
    /// Describes the object at an address, for bytes that were never written.
    pub origin: &'a dyn Fn(u64) -> UnsetOrigin,
    /// Tells objects apart as far as `origin` does, but cheaply.
    pub identity: &'a dyn Fn(u64) -> u64,
    /// The addresses of the variable at an address, in local memory alone.
    pub local: &'a dyn Fn(u64) -> Option<Range<u64>>,
}

/// Takes the shadows of one instruction to memory, and brings back those of what it loads.
pub struct Carrier<'a, 's> {
    pub(super) tracker: &'a Tracker<'a>,
    pub shadows: &'a mut Shadows<'s>,
    /// The lanes that store something unset.
    storing: Lanes,
    excused: Lanes,
}

impl<'a, 's> Carrier<'a, 's> {
    #[inline]
    pub fn new(tracker: &'a Tracker<'a>, shadows: &'a mut Shadows<'s>) -> Self {
        Carrier { tracker, shadows, storing: Lanes::NONE, excused: Lanes::NONE }
    }

    /// For a load, store or atomic. Reports the addresses that are unset.
    #[inline]
    pub fn begin_request(&mut self, scene: &Scene<'_>, at: &At) {
        let Some((address, values)) = self.shadows.operands.split_at_checked(1) else { return };
        self.excused = unset_lanes(address) & at.lanes;
        self.storing = unset_lanes(values);
        if !self.excused.is_empty() {
            self.tracker.uses(scene, &At { lanes: self.excused, ..*at }, UnsetUse::Address, address);
        }
    }

    /// The lanes whose address is unset, so that a bad access is no bug of its own.
    pub fn excused(&self) -> Lanes {
        self.excused
    }

    /// These lanes of a request are left out. The zeros that they load are made up, so what follows from them is excused.
    #[cold]
    pub fn omit(&mut self, request: &Request<'_>, lanes: Lanes) {
        if request.kind != AccessKind::Load {
            return;
        }
        let (mut history, _notes) = self.tracker.open();
        let origin = history.add_origin(UnsetOrigin { home: UnsetHome::Omitted, name: None, read_at: None });
        let bits = u64::MAX >> (64 - 8 * u32::from(request.access.element_bytes));
        let shadow = history.shadow(Some(Unset { bits, origin, computed_at: None }));
        for element in self.shadows.results() {
            lanes.into_iter().for_each(|lane| element[lane] = shadow);
        }
    }

    /// Whether the request stores anything unset.
    #[inline]
    pub fn stores_unset(&self, lanes: Lanes) -> bool {
        !(self.storing & lanes).is_empty()
    }

    /// Follows the lanes of `at`, whose accesses lie inside the memory and are aligned.
    #[inline]
    pub fn access<C: ShadowCells>(
        &mut self,
        scene: &Scene<'_>,
        at: &At,
        request: &Request<'_>,
        memory: TouchedMemory<'_, C>,
    ) {
        let stores_unset = self.stores_unset(at.lanes);
        let is_simple = request.access.bytes() >= 4 || request.spread.is_dense && request.space != Space::Local;
        if request.kind == AccessKind::Store && !stores_unset && is_simple {
            memory.cells.set(request, at.lanes, memory.start);
        } else if stores_unset || !memory.cells.are_set(request, at.lanes, memory.start) {
            self.access_unset(scene, at, request, memory);
        }
    }

    #[inline(never)]
    fn access_unset<C: ShadowCells>(
        &mut self,
        scene: &Scene<'_>,
        at: &At,
        request: &Request<'_>,
        memory: TouchedMemory<'_, C>,
    ) {
        let (mut history, mut notes) = self.tracker.open();
        let history = &mut *history;
        let size = u64::from(request.access.element_bytes);
        let count = usize::from(request.access.count);
        let combines = request.atomic.is_some_and(|atomic| atomic != Atomic::Exchange);
        let is_trusted = request.atomic == Some(Atomic::CompareExchange)
            && may_emulate_atomic(&scene.code.sites, at.site)
            && self.tracker.allowances.has(Allowance::EmulatedAtomic);
        for lane in at.lanes {
            let mut mistake = None;
            for element in 0..count {
                let address = request.addresses[lane] + element as u64 * size;
                let offset = address - memory.start;
                let mut value = None;
                if request.kind != AccessKind::Load && self.storing.contains(lane) {
                    value = history.record(self.shadows.operands[1 + element].lane(lane) as UnsetShadow);
                    value = value.and_then(|value| value.with_bits(value.bits & (u64::MAX >> (64 - 8 * size))));
                }
                if request.kind != AccessKind::Store {
                    let used = request.access.used_bytes >> (element as u64 * size) & self.unpadded(&memory, offset);
                    let origin = |history: &mut UnsetHistory| {
                        let access = Touched {
                            site: at.user_site,
                            thread: at.thread(lane),
                            space: request.space,
                            address,
                            bytes: size as u32,
                        };
                        memory.origin_id(&mut notes, history, scene, access)
                    };
                    let found = read(&*memory.cells, history, lane, offset, size, bits_of_bytes(used), origin);
                    if combines {
                        mistake = mistake.or(found.map(|found| (UnsetUse::AtomicTarget, found)));
                    } else if let Some(loaded) = self.shadows.results().get_mut(element) {
                        loaded[lane] = history.shadow(found);
                    }
                }
                if combines {
                    mistake = mistake.or(value.take().map(|value| (UnsetUse::AtomicOperand, value)));
                } else if let Some(result) = value.take_if(|value| {
                    request.space == Space::Global && (value.computed_at.is_some() || history.is_omitted(*value))
                }) {
                    mistake = mistake.or(Some((UnsetUse::Result, result)));
                }
                if request.kind != AccessKind::Load {
                    write(memory.cells, history, lane, offset, size, value.filter(|_| memory.keeps_unset_bits));
                }
            }
            if let Some((usage, unset)) = mistake.filter(|_| !is_trusted) {
                notes.findings.add(scene, history, at, lane, usage, unset);
            }
        }
    }

    /// One bit for each of the eight bytes from `offset` on that is no padding.
    pub(super) fn unpadded<C>(&self, memory: &TouchedMemory<'_, C>, offset: u64) -> u32 {
        let rows = memory.rows.filter(|_| self.tracker.allowances.has(Allowance::RowPadding));
        rows.map_or(0xff, |(width, pitch)| (1 << width.saturating_sub(offset % pitch).min(8)) - 1)
    }

    /// A texture instruction, for the lanes whose texels all lie in `memory`.
    pub fn fetch<C: ShadowCells>(
        &mut self,
        scene: &Scene<'_>,
        at: &At,
        request: &TextureRequest<'_>,
        memory: TouchedMemory<'_, C>,
    ) {
        let (mut history, mut notes) = self.tracker.open();
        let history = &mut *history;
        let one_bit_suffices = self.tracker.allowances.has(Allowance::PartlySetSample);
        let mut found = [None; WARP];
        let mut has_set_bits = Lanes::NONE;
        for texel in request.texels {
            let lane = usize::from(texel.lane);
            let size = u64::from(texel.bytes.min(4));
            for address in (texel.address..texel.address + u64::from(texel.bytes)).step_by(4) {
                let offset = address - memory.start;
                if request.kind == AccessKind::Store {
                    write(memory.cells, history, lane, offset, size, None);
                } else if !has_set_bits.contains(lane) {
                    let origin = |history: &mut UnsetHistory| {
                        let access = Touched {
                            site: at.user_site,
                            thread: at.thread(lane),
                            space: Space::Global,
                            address,
                            bytes: size as u32,
                        };
                        memory.origin_id(&mut notes, history, scene, access)
                    };
                    let word = read(&*memory.cells, history, lane, offset, size, u64::MAX, origin);
                    found[lane] = word.or(found[lane]);
                    if one_bit_suffices && word.is_none_or(|unset| unset.bits.count_ones() < 8 * size as u32) {
                        has_set_bits |= Lanes::only(lane);
                    }
                }
            }
        }
        for lane in at.lanes - has_set_bits {
            let shadow = history.shadow(found[lane]);
            self.shadows.results().iter_mut().for_each(|channel| channel[lane] = shadow);
        }
    }
}

impl<C> TouchedMemory<'_, C> {
    pub(super) fn origin_id(
        &self,
        notes: &mut UnsetNotes,
        history: &mut UnsetHistory,
        scene: &Scene<'_>,
        access: Touched,
    ) -> UnsetOriginId {
        let Touched { site, space, address, .. } = access;
        *notes.origins.entry((site, space, (self.identity)(address))).or_insert_with(|| {
            let origin = history.add_origin(UnsetOrigin { read_at: scene.location(site), ..(self.origin)(address) });
            notes.findings.first_reads.entry(origin).or_insert(FirstRead { access, local: (self.local)(address) });
            origin
        })
    }
}

/// What is unset among the `wanted` bits of an aligned element of up to 8 bytes.
pub(super) fn read(
    cells: &impl ShadowCells,
    history: &mut UnsetHistory,
    lane: usize,
    offset: u64,
    size: u64,
    wanted: u64,
    mut origin: impl FnMut(&mut UnsetHistory) -> UnsetOriginId,
) -> Option<Unset> {
    let wanted = wanted & (u64::MAX >> (64 - 8 * size));
    let mut all: Option<Unset> = None;
    for part in 0..size.div_ceil(4) {
        let shadow: UnsetShadow = cells.get(offset / 4 + part, lane);
        let record = history.record(shadow);
        let in_word =
            if is_plain(shadow) { bits_of_bytes(shadow & FRESH) } else { record.map_or(0, |unset| unset.bits) };
        let bits = (in_word >> (8 * (offset % 4)) << (32 * part)) & wanted;
        if bits != 0 {
            let first = all.or(record).unwrap_or_else(|| Unset { bits, origin: origin(history), computed_at: None });
            all = first.with_bits(bits | all.map_or(0, |all| all.bits));
        }
    }
    all
}

pub(super) fn write(
    cells: &mut impl ShadowCells,
    history: &mut UnsetHistory,
    lane: usize,
    offset: u64,
    size: u64,
    value: Option<Unset>,
) {
    let bytes = ((1 << size.min(4)) - 1) << (offset % 4);
    for part in 0..size.div_ceil(4) {
        let placed = |unset: Unset| unset.with_bits(((unset.bits >> (32 * part)) & 0xffff_ffff) << (8 * (offset % 4)));
        let word = offset / 4 + part;
        cells.put(word, lane, history.overwrite(cells.get(word, lane), bytes, value.and_then(placed)));
    }
}
