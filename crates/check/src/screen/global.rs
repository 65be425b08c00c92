//! One CPU thread's accesses to global and constant memory, on their way to the launch's claims.

use std::collections::BTreeMap;
use std::ops::Range;

use engine::{AccessKind, Lanes, Rows, Span, TextureRequest, each_lane, vectorised};
use ir::{Access, Order, Scope, SiteId};
use rustc_hash::FxHashMap;

use super::bitmap::{Bitmap, lines_of};
use super::cells::Timeline;
use super::claims::{Claim, Claims, LaunchClaims};
use super::ledger::Ledger;
use super::survey::{Part, Parts, parts};
use super::{Doubt, Verdict, require};
use crate::host::Stores;

pub struct GlobalScreen<'a> {
    launch: &'a LaunchClaims<'a>,
    /// By their first address.
    known: BTreeMap<u64, &'a Claims>,
    /// The first block of the running cluster.
    pub cluster: u64,
    /// Each with when it came first: the cluster, and a number that rises within that.
    pub uses: FxHashMap<Use, (u64, usize)>,
    /// For what is no load, store or atomic.
    others: FxHashMap<(SiteId, AccessKind), Pointer<'a>>,
}

/// That an instruction has touched the memory at some address, for the footprint's sake.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Use {
    pub site: SiteId,
    pub kind: AccessKind,
    pub stores: Stores,
    pub address: u64,
}

/// What is known of the threads of one block.
#[derive(Default)]
pub struct BlockState<'a> {
    pub timeline: Timeline,
    pub ledger: Ledger<'a>,
}

impl BlockState<'_> {
    /// With time left for one more step. For a screen that has no other cells than the ledger's.
    pub fn timeline_mut(&mut self) -> &mut Timeline {
        if self.timeline.has_run_out() {
            self.timeline.rewind(self.ledger.cells());
        }
        &mut self.timeline
    }
}

/// One instruction, with the memory that it last reached.
pub struct Pointer<'a> {
    site: SiteId,
    kind: AccessKind,
    stores: Stores,
    parts: Parts,
    /// No barrier orders it: it goes through a cache that is not kept coherent, or goes on beside its thread.
    is_unordered: bool,
    /// Of a pitched allocation, one row.
    extent: Range<u64>,
    target: Option<Target<'a>>,
    /// See [`Parts::bytes_if_whole`].
    whole_bytes: u32,
}

#[derive(Clone, Copy)]
struct Target<'a> {
    claims: &'a Claims,
    route: Route<'a>,
}

#[derive(Clone, Copy)]
enum Route<'a> {
    /// Who made the access does not matter.
    Into(&'a Bitmap),
    ByLedger,
    /// A store that is like a block of its own.
    Alone,
}

impl<'a> Pointer<'a> {
    /// None for an access by which threads communicate. The engine sees to it that an atomic is one that can wait.
    pub fn new(site: SiteId, kind: AccessKind, access: &Access) -> Option<Pointer<'a>> {
        let is_private = match access.order {
            Order::Plain | Order::Async => kind != AccessKind::Atomic,
            order => kind == AccessKind::Atomic && order == Order::Relaxed(Scope::Device),
        };
        let is_unordered = access.is_read_only || access.order == Order::Async;
        let stores = Stores::of(access);
        is_private.then(|| Pointer {
            site,
            kind,
            stores,
            parts: parts(access),
            whole_bytes: parts(access).bytes_if_whole(),
            is_unordered,
            extent: 0..0,
            target: None,
        })
    }
}

impl Pointer<'_> {
    #[inline(always)]
    fn holds(&self, span: Span) -> bool {
        self.extent.start <= span.start && span.end() <= self.extent.end
    }

    /// The usual gather, which stays in the memory that it last reached and needs no ledger. False if it is another.
    #[inline(always)]
    fn claim_scattered(&self, addresses: Rows<'_>, lanes: Lanes, part: Part) -> bool {
        let Some(Target { claims, route: Route::Into(bitmap) }) = self.target else { return false };
        let addresses = addresses.to_array();
        let starts = each_lane(|lane| addresses[lane].wrapping_add(part.offset.into()));
        let room = (self.extent.end - self.extent.start).saturating_sub(u64::from(part.bytes) - 1);
        if !(lanes - Lanes::matching(|lane| starts[lane].wrapping_sub(self.extent.start) < room)).is_empty() {
            return false;
        }
        bitmap.add_by_lane(&each_lane(|lane| claims.granule(starts[lane])), lanes, part.bytes >> claims.log_granule);
        true
    }
}

impl<'a> GlobalScreen<'a> {
    pub fn new(launch: &'a LaunchClaims<'a>) -> GlobalScreen<'a> {
        GlobalScreen {
            launch,
            known: BTreeMap::new(),
            cluster: 0,
            uses: FxHashMap::default(),
            others: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn access(
        &mut self,
        pointer: &mut Pointer<'a>,
        block: &mut BlockState<'a>,
        warp: u32,
        lanes: Lanes,
        addresses: Rows<'_>,
    ) -> Verdict {
        let bytes = pointer.whole_bytes;
        let Some(target) =
            pointer.target.filter(|_| lanes == Lanes::ALL && bytes > 0 && !addresses.is_scattered(bytes))
        else {
            return self.access_anyhow(pointer, block, warp, lanes, addresses);
        };
        // The usual access, in whole rows that stay where it last was. Doing some of it twice is harmless.
        let width = addresses.width() as u32;
        let is_divided = addresses.spacing != 0;
        let row_bytes = if is_divided { width * bytes } else { bytes };
        let mut is_fine = true;
        for (first_lane, &start) in (0..).step_by(width as usize).zip(addresses.heads) {
            let span = Span { start, bytes: row_bytes, first_lane, last_lane: first_lane + width - 1, is_divided };
            if !pointer.holds(span) {
                return self.access_anyhow(pointer, block, warp, lanes, addresses).and(require(is_fine));
            }
            if let Route::ByLedger = target.route {
                let visitor = block.timeline.visitor(warp, lanes, pointer.kind);
                is_fine &= block.ledger.visit(target.claims, pointer.kind, visitor, span, bytes);
            } else {
                target.claim(span);
            }
        }
        require(is_fine)
    }

    #[inline(never)]
    fn access_anyhow(
        &mut self,
        pointer: &mut Pointer<'a>,
        block: &mut BlockState<'a>,
        warp: u32,
        lanes: Lanes,
        addresses: Rows<'_>,
    ) -> Verdict {
        vectorised(
            #[inline(always)]
            || self.access_by_spans(pointer, block, warp, lanes, addresses),
        )
    }

    #[inline(always)]
    fn access_by_spans(
        &mut self,
        pointer: &mut Pointer<'a>,
        block: &mut BlockState<'a>,
        warp: u32,
        lanes: Lanes,
        addresses: Rows<'_>,
    ) -> Verdict {
        let mut is_fine = true;
        for part in pointer.parts {
            if addresses.is_scattered(part.bytes) && pointer.claim_scattered(addresses, lanes, part) {
                continue;
            }
            addresses.each_span(
                lanes,
                part.bytes,
                #[inline(always)]
                |span| {
                    let span = Span { start: span.start.wrapping_add(part.offset.into()), ..span };
                    match self.target(pointer, span) {
                        Ok(Target { claims, route: Route::ByLedger }) => {
                            let visitor = block.timeline.visitor(warp, lanes, pointer.kind);
                            is_fine &= block.ledger.visit(claims, pointer.kind, visitor, span, part.bytes);
                        }
                        Ok(target) => target.claim(span),
                        Err(Doubt) => is_fine = false,
                    }
                },
            );
        }
        require(is_fine)
    }

    pub fn texels(&mut self, site: SiteId, request: &TextureRequest<'_>) -> Verdict {
        require(request.kind == AccessKind::Load)?;
        self.unordered(site, request.kind, request.texels.iter().map(|texel| (texel.address, texel.bytes.into())))
    }

    /// For the loads or stores of no thread in particular, each with its address and its bytes.
    pub fn unordered(&mut self, site: SiteId, kind: AccessKind, mut all: impl Iterator<Item = (u64, u32)>) -> Verdict {
        let mut pointer = self.others.remove(&(site, kind)).unwrap_or(Pointer {
            site,
            kind,
            stores: Stores::TEXELS,
            parts: Parts::NONE,
            whole_bytes: 0,
            is_unordered: true,
            extent: 0..0,
            target: None,
        });
        all.try_for_each(|(start, bytes)| {
            let span = Span::of_lane(0, start, bytes);
            self.target(&mut pointer, span).map(|target| target.claim(span))
        })?;
        self.others.insert((site, kind), pointer);
        Ok(())
    }

    #[inline(always)]
    fn target(&mut self, pointer: &mut Pointer<'a>, span: Span) -> Result<Target<'a>, Doubt> {
        if !pointer.holds(span) {
            self.look_up(pointer, span.start)?;
            require(pointer.holds(span))?;
        }
        pointer.target.ok_or(Doubt)
    }

    #[inline(never)]
    fn look_up(&mut self, pointer: &mut Pointer<'a>, address: u64) -> Verdict {
        let claims = match pointer.target {
            Some(Target { claims, .. }) if claims.addresses.contains(&address) => claims,
            _ => self.turn_to(pointer, address)?,
        };
        pointer.extent = claims.addresses.clone();
        if let Some(rows) = claims.object.allocation.rows.filter(|rows| rows.width < rows.pitch) {
            let row = address - (address - claims.addresses.start) % rows.pitch;
            pointer.extent = row..claims.addresses.end.min(row + rows.width);
        }
        Ok(())
    }

    fn turn_to(&mut self, pointer: &mut Pointer<'a>, address: u64) -> Result<&'a Claims, Doubt> {
        let below = self.known.range(..=address).next_back().map(|(_, &claims)| claims);
        let claims = below.filter(|claims| claims.addresses.contains(&address)).or_else(|| self.launch.at(address));
        let claims = claims.filter(|claims| claims.addresses.contains(&address)).ok_or(Doubt)?;
        self.known.insert(claims.addresses.start, claims);
        let Pointer { site, kind, stores, is_unordered, .. } = *pointer;
        let route = match kind {
            AccessKind::Load if is_unordered || !claims.is_target => Route::Into(claims.bitmap(Claim::Fetched)),
            AccessKind::Atomic => Route::Into(claims.bitmap(Claim::Updated)),
            AccessKind::Store if is_unordered => Route::Alone,
            AccessKind::Load | AccessKind::Store => Route::ByLedger,
        };
        pointer.target = Some(Target { claims, route });
        let when = (self.cluster, self.uses.len());
        self.uses.entry(Use { site, kind, stores, address: claims.addresses.start }).or_insert(when);
        Ok(claims)
    }
}

impl Target<'_> {
    #[inline(always)]
    fn claim(self, span: Span) {
        for (line, bits) in lines_of(self.claims.granules(span)) {
            match self.route {
                Route::Into(bitmap) => bitmap.add(line, bits),
                Route::ByLedger | Route::Alone => self.claims.add_block(line, 0, bits),
            }
        }
    }
}

/// Those of all CPU threads, in the order in which one thread would have come to them.
pub fn uses_in_order<'a>(screens: impl Iterator<Item = GlobalScreen<'a>>) -> Vec<Use> {
    let mut all: Vec<_> = screens.flat_map(|screen| screen.uses).collect();
    all.sort_unstable_by_key(|&(_, when)| when);
    all.into_iter().map(|(used, _)| used).collect()
}
