//! Turns the requests of a launch into its footprint: for each allocation and mode, a set of bytes.

use std::ops::Range;
use std::sync::Arc;

use engine::{AccessKind, AsyncTransfer, AsyncTransferKind, At, Lanes, Request, TextureRequest};
use gpu::sync::lock;
use gpu::{Allocation, AllocationId, MemoryKind, Running};
use ir::{Atomic, MemoryAccess, MemoryOrder, MemoryScope, SiteId, Sites, Space, TensorMap};
use report::Location;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::padding::Stores;
use super::sync::{AllocationTouch, Gathered, TouchMode};
use crate::screen::territory::{AllClaims, ClaimUse};

/// Instructions whose last target is remembered. A power of two.
const CURSORS: usize = 64;
/// Only a kernel that allocates has this many parts.
const SWEEP_FROM: usize = 256;

pub struct Gatherer<'a> {
    checker: &'a Checker,
    running: &'a Running<'a>,
    sites: &'a Sites,
    parts: Vec<GatheredPart>,
    index: FxHashMap<(AllocationId, TouchMode), usize>,
    cursors: [Option<Cursor>; CURSORS],
    /// It did something by which kernels synchronise with each other.
    publishes: bool,
    /// By seat and warp: the block, and the widest fence beyond the block that the warp has run in it.
    fences: FxHashMap<(u32, u32), (u64, MemoryScope)>,
    has_system_fence: bool,
    /// The first address of each signal that the host's side knows of.
    signals: FxHashSet<u64>,
    /// The addresses of the blocks that it has been found to have freed, for whoever else keeps records of them.
    pub freed: Vec<Range<u64>>,
}

/// What the launch does to one allocation in one mode.
struct GatheredPart {
    allocation: Arc<Allocation>,
    mode: TouchMode,
    bytes: Gathered,
    /// A site on the one line that has done it all so far.
    site: Option<SiteId>,
    stores: Stores,
}

impl GatheredPart {
    fn outlives_launch(&self) -> bool {
        match self.allocation.kind {
            MemoryKind::Internal => false,
            MemoryKind::Heap => self.allocation.freed_at().is_none(),
            _ => true,
        }
    }
}

#[derive(Clone, Copy)]
struct Cursor {
    site: SiteId,
    manner: Manner,
    start: u64,
    end: u64,
    part: usize,
}

/// All that a [`GatheredPart`] takes from an access, but for the memory that it reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Manner {
    kind: AccessKind,
    /// Whom it is meant for, if it is volatile or atomic.
    scope: Option<MemoryScope>,
    is_exchange: bool,
    /// The widest that the warp has run before a store.
    fence: Option<MemoryScope>,
    stores: Stores,
}

impl Manner {
    fn mode(self, memory: MemoryKind) -> TouchMode {
        let is_strong = self.scope > Some(MemoryScope::Cluster);
        match self.kind {
            AccessKind::Load if is_strong => TouchMode::Poll,
            AccessKind::Load => TouchMode::Read,
            _ if self.fence == Some(MemoryScope::System) && memory.is_managed() => TouchMode::Signal,
            _ if self.fence.is_some() && memory.is_host() => TouchMode::Signal,
            AccessKind::Store if is_strong => TouchMode::Signal,
            AccessKind::Atomic if self.scope == Some(MemoryScope::System) => TouchMode::Signal,
            AccessKind::Atomic if self.is_exchange && memory.is_host() => TouchMode::Signal,
            AccessKind::Atomic if is_strong => TouchMode::Update,
            AccessKind::Store | AccessKind::Atomic => TouchMode::Write,
        }
    }
}

impl<'a> Gatherer<'a> {
    pub fn new(checker: &'a Checker, running: &'a Running<'a>, sites: &'a Sites) -> Gatherer<'a> {
        Gatherer {
            checker,
            running,
            sites,
            parts: Vec::new(),
            index: FxHashMap::default(),
            cursors: [None; CURSORS],
            publishes: false,
            fences: FxHashMap::default(),
            has_system_fence: false,
            signals: FxHashSet::default(),
            freed: Vec::new(),
        }
    }

    pub fn request(&mut self, at: &At, request: &Request<'_>, vetoed: Lanes) {
        let access = request.access;
        let spread = request.spread;
        let scope = match access.order {
            MemoryOrder::Plain | MemoryOrder::Async => None,
            MemoryOrder::Volatile => Some(MemoryScope::System),
            MemoryOrder::Relaxed(scope) | MemoryOrder::Acquire(scope) => Some(scope),
            MemoryOrder::Release(scope) | MemoryOrder::AcquireRelease(scope) => {
                self.publishes |= scope >= MemoryScope::Device;
                Some(scope)
            }
        };
        // An atomic that adds nothing is a load. That, and swapping, is what flags are made of.
        self.publishes |= request.atomic.is_some_and(|atomic| {
            matches!(atomic, Atomic::Exchange | Atomic::CompareExchange)
                || request.values.first().is_some_and(|value| (value.nonzero() & at.lanes).is_empty())
        });
        let manner = Manner {
            kind: request.kind,
            scope,
            is_exchange: request.atomic == Some(Atomic::Exchange),
            fence: (request.kind != AccessKind::Load).then(|| self.fence_of(at)).flatten(),
            stores: Stores::of(access),
        };
        let Range { start: first, end } = asked_for(access);
        let is_whole = vetoed.is_empty() && end - first == u64::from(access.bytes());
        if is_whole && (spread.is_dense || spread.lowest == spread.highest) {
            return self.note(at.user_site, manner, spread.lowest..spread.highest.saturating_add(end));
        }
        let starts = || (at.lanes - vetoed).into_iter().map(|lane| request.addresses[lane]);
        if let Some(cursor) = &self.cursors[at.user_site.index() % CURSORS] {
            self.parts[cursor.part].bytes.prefetch(spread.lowest..spread.highest, starts());
        }
        self.note_all(at.user_site, manner, starts().map(|at| at.saturating_add(first)..at.saturating_add(end)));
    }

    pub fn texels(&mut self, at: &At, request: &TextureRequest<'_>) {
        let scope = (request.kind == AccessKind::Atomic).then_some(MemoryScope::Device);
        let manner = Manner { kind: request.kind, scope, is_exchange: false, fence: None, stores: Stores::TEXELS };
        let texels = request.texels.iter().map(|texel| texel.address..texel.address + u64::from(texel.bytes));
        self.note_all(at.user_site, manner, texels);
    }

    pub fn transfer(&mut self, at: &At, transfer: &AsyncTransfer<'_>) {
        let manner = |kind, scope| Manner { kind, scope, is_exchange: false, fence: None, stores: Stores::TEXELS };
        let span = |start: u64, bytes: u32| start..start.saturating_add(bytes.into());
        let reading = manner(AccessKind::Load, None);
        if let Some(map) = transfer.map.filter(|&address| Space::of_window(address).is_none()) {
            self.note(at.user_site, reading, span(map, TensorMap::BYTES as u32));
        }
        let pieces = transfer.pieces.iter();
        if transfer.to == Space::Global {
            let writing = match transfer.kind {
                AsyncTransferKind::Copy => manner(AccessKind::Store, None),
                AsyncTransferKind::Reduce => manner(AccessKind::Atomic, Some(MemoryScope::Device)),
            };
            self.note_all(at.user_site, writing, pieces.map(|piece| span(piece.to, piece.bytes)));
        } else if transfer.from == Some(Space::Global) && !transfer.is_repeat {
            self.note_all(at.user_site, reading, pieces.filter_map(|piece| Some(span(piece.from?, piece.bytes))));
        }
    }

    /// Takes all of a launch that a screen has passed, in which nothing is strong but dropped atomics.
    pub fn adopt(&mut self, claims: &AllClaims) {
        let mut adopted = FxHashSet::default();
        for &ClaimUse { site, kind, stores, address } in &claims.uses {
            let scope = (kind == AccessKind::Atomic).then_some(MemoryScope::Device);
            let manner = Manner { kind, scope, is_exchange: false, fence: None, stores };
            let Some(cursor) = self.find(site, manner, address) else { continue };
            if adopted.insert((address, kind)) {
                self.parts[cursor.part].bytes.append(claims.by_address[&address].footprint(kind));
            }
        }
    }

    pub fn fence(&mut self, at: &At, scope: MemoryScope) {
        if scope >= MemoryScope::Device {
            self.publishes = true;
            self.has_system_fence |= scope == MemoryScope::System;
            let widest = self.fence_of(at).map_or(scope, |earlier| earlier.max(scope));
            self.fences.insert((at.seat, at.warp), (at.block, widest));
        }
    }

    fn fence_of(&self, at: &At) -> Option<MemoryScope> {
        self.fences.get(&(at.seat, at.warp)).filter(|(block, _)| *block == at.block).map(|(_, scope)| *scope)
    }

    /// Joins neighbours, and skips repeats.
    #[inline]
    fn note_all(&mut self, site: SiteId, manner: Manner, mut all: impl Iterator<Item = Range<u64>>) {
        let Some(mut run) = all.next() else { return };
        for next in all {
            if run.start <= next.start && next.start <= run.end {
                run.end = run.end.max(next.end);
            } else {
                self.note(site, manner, std::mem::replace(&mut run, next));
            }
        }
        self.note(site, manner, run);
    }

    #[inline]
    fn note(&mut self, site: SiteId, manner: Manner, addresses: Range<u64>) {
        let fits = |cursor: &Cursor| {
            cursor.site == site && cursor.manner == manner && (cursor.start..cursor.end).contains(&addresses.start)
        };
        let slot = site.index() % CURSORS;
        if !self.cursors[slot].as_ref().is_some_and(fits) {
            self.cursors[slot] = self.find(site, manner, addresses.start);
        }
        let Some(Cursor { end, part, .. }) = self.cursors[slot] else { return };
        let part = &mut self.parts[part];
        let addresses = addresses.start..addresses.end.min(end);
        part.bytes.insert(addresses.clone());
        if part.mode == TouchMode::Signal
            && part.allocation.kind.is_host_visible()
            && self.signals.insert(addresses.start)
        {
            let touch = AllocationTouch::new(&part.allocation, TouchMode::Signal, [addresses]);
            lock(&self.checker.sync).signals(self.running.operation, &self.running.launch.kernel, touch);
        }
    }

    fn find(&mut self, site: SiteId, manner: Manner, address: u64) -> Option<Cursor> {
        if self.parts.len() == self.parts.capacity() && self.parts.len() >= SWEEP_FROM {
            self.sweep();
        }
        let recent =
            self.parts.iter().rev().take(8).map(|part| &part.allocation).find(|it| it.range().contains(&address));
        let allocation = match recent {
            Some(allocation) => allocation.clone(),
            None => self.running.nearest(address).filter(|(it, live)| *live && it.range().contains(&address))?.0,
        };
        let Range { start, end } = allocation.range();
        let mode = manner.mode(allocation.kind);
        let part = *self.index.entry((allocation.id, mode)).or_insert_with(|| {
            self.parts.push(GatheredPart {
                allocation,
                mode,
                bytes: Gathered::default(),
                site: Some(site),
                stores: manner.stores,
            });
            self.parts.len() - 1
        });
        let line = |site| self.sites.shown_place(site).map(|place| (place.file, place.line));
        let known = &mut self.parts[part];
        known.site.take_if(|known| *known != site && line(*known) != line(site));
        known.stores.add(manner.stores);
        Some(Cursor { site, manner, start, end, part })
    }

    /// Forgets memory that the launch itself has freed.
    fn sweep(&mut self) {
        let gone = self.parts.extract_if(.., |part| !part.outlives_launch()).map(|part| part.allocation);
        self.freed.extend(gone.filter(|it| it.kind == MemoryKind::Heap).map(|it| it.range()));
        self.parts.reserve(self.parts.len());
        self.index = self.parts.iter().enumerate().map(|(at, part)| ((part.allocation.id, part.mode), at)).collect();
        self.cursors = [None; CURSORS];
    }

    pub fn finish(mut self) {
        self.parts.retain(GatheredPart::outlives_launch);
        // A fence for the host with no signal after it: the flag came first, and could be any of the stores.
        let all_signal = self.has_system_fence && self.signals.is_empty();
        let mut touches = Vec::with_capacity(self.parts.len());
        for GatheredPart { allocation, mode, bytes, site, stores } in self.parts {
            if mode.writes() {
                lock(&self.checker.outputs).stored(&allocation, stores);
            }
            let mode =
                if all_signal && mode.writes() && allocation.kind.is_host_visible() { TouchMode::Signal } else { mode };
            let site = site.filter(|&site| self.sites.user_place(site).is_some());
            let line =
                site.and_then(|site| gpu::device_location(self.sites, site)).map(|line| Location { column: 0, ..line });
            touches.push(AllocationTouch { allocation, mode, line, blocks: bytes.finish() });
        }
        lock(&self.checker.sync).launched(self.running, self.publishes, touches);
    }
}

/// The bytes of an access that the program asked for, since the compiler widens some loads. Of several runs, the first.
pub fn asked_for(access: &MemoryAccess) -> Range<u64> {
    let first = access.used_bytes.trailing_zeros();
    let end = first + access.used_bytes.unbounded_shr(first).trailing_ones();
    first.min(access.bytes()).into()..if end == u32::BITS { access.bytes() } else { end.min(access.bytes()) }.into()
}
