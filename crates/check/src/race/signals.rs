//! How strong accesses and `mbarrier`s carry order from thread to thread.

use std::ops::Range;

use engine::{At, Lanes, Operand, Request};
use ir::cluster::rank_of;
use ir::{MemoryOrder, MemoryScope, Space, mbarrier};
use report::Gap;

use super::LaunchState;
use super::actors::Act;
use super::cluster::ClusterRaces;
use super::knowledge::{Knowledge, Releases, Visibility};
use super::origin::{AccessEffect, AccessOrigin, AccessStrength};
use crate::allowance::Allowance;

/// Mark a word as one of shared memory, as holding the arrivals of an `mbarrier`'s unfinished phase, and as no word at
/// all but one byte.
const SHARED_WORD: u64 = 1 << 63;
const UNFINISHED_PHASE: u64 = 1 << 62;
const BYTE: u64 = 1 << 61;

/// What has been released for the whole device.
#[derive(Default)]
pub struct GridReleases {
    releases: Releases,
    /// Of all releases, those within clusters too.
    count: u64,
    /// Whether any of them was by less than a word.
    has_bytes: bool,
}

/// Where a strong access keeps what it releases. Flags of one byte are not each other's, though they share a word.
struct SignalCells {
    words: Range<u64>,
    bytes: Range<u64>,
    is_narrow: bool,
}

impl SignalCells {
    fn of(request: &Request<'_>, lane: usize, has_bytes: bool) -> SignalCells {
        let address = request.addresses[lane];
        let size = u64::from(request.access.bytes());
        let space = if request.space == Space::Shared { SHARED_WORD } else { 0 };
        let word = (address / 4) | space;
        let byte = address | space | BYTE;
        SignalCells {
            words: word..word + size.div_ceil(4),
            bytes: byte..byte + if has_bytes { size } else { 0 },
            is_narrow: size < 4,
        }
    }

    fn own(self) -> Range<u64> {
        if self.is_narrow { self.bytes } else { self.words }
    }

    fn overwritten(self) -> impl Iterator<Item = u64> {
        self.bytes.chain(if self.is_narrow { 0..0 } else { self.words })
    }

    fn read(self) -> impl Iterator<Item = u64> {
        self.bytes.chain(self.words)
    }
}

fn word_of(mbarrier: u32) -> u64 {
    u64::from(mbarrier / 4) | SHARED_WORD
}

/// Splits lanes into those that have the same key.
pub fn alike(mut rest: Lanes, key: impl Fn(usize) -> u64) -> impl Iterator<Item = Lanes> {
    std::iter::from_fn(move || {
        let first = key(rest.into_iter().next()?);
        let lanes = rest & Lanes::matching(|lane| key(lane) == first);
        rest -= lanes;
        Some(lanes)
    })
}

impl ClusterRaces {
    /// Lets the lanes of a strong request release what they carry, and then acquire what their words hold.
    pub(super) fn communicate(
        &mut self,
        launch: &mut LaunchState,
        at: &At,
        request: &Request<'_>,
        origin: &AccessOrigin,
    ) {
        let grid = &mut launch.releases;
        let has_peers = self.has_peers();
        let stays_in_block = origin.strength == AccessStrength::Block || self.orders_only_its_block(request);
        let block = &mut self.blocks[at.rank as usize];
        let order = request.access.order;
        let release = order.released_scope().map(|scope| Visibility::of(scope, has_peers));
        let releasing = match origin.writes() {
            true if release.is_some() || !block.own_releases.is_empty() => at.lanes,
            true => block.order.informed(at.warp, at.lanes),
            false => Lanes::NONE,
        };
        block.has_observed |= origin.observes && !origin.is_wary();
        if releasing.is_empty() && [&block.releases, &self.releases, &grid.releases].iter().all(|it| it.is_empty()) {
            return;
        }
        let reach = if stays_in_block {
            Visibility::Block
        } else if request.space == Space::Shared || origin.strength == AccessStrength::Cluster {
            Visibility::Cluster
        } else {
            Visibility::Device
        };
        grid.has_bytes |= !releasing.is_empty() && request.access.bytes() < 4;
        let cells = |lane| SignalCells::of(request, lane, grid.has_bytes);
        let are_one_word = reach == Visibility::Device && grid.releases.are_merged();
        if grid.releases.are_merged() {
            block.releases.merge(&mut grid.count);
            self.releases.merge(&mut grid.count);
        }
        let by_address = |lanes| alike(lanes, |lane| if are_one_word { 0 } else { request.addresses[lane] });
        let mut audiences = [
            (Visibility::Block, &mut block.releases),
            (Visibility::Cluster, &mut self.releases),
            (Visibility::Device, &mut grid.releases),
        ];
        let audiences = &mut audiences[..reach as usize];

        if origin.effect == AccessEffect::Write {
            for cell in at.lanes.into_iter().flat_map(|lane| cells(lane).overwritten()) {
                audiences.iter_mut().for_each(|(_, releases)| releases.overwrite(cell));
            }
        }
        for lanes in by_address(releasing) {
            let own = cells(lanes.first()).own();
            let told = block.own_releases.carried(&mut block.order, at.warp, lanes, own.start, release);
            for (visibility, releases) in audiences.iter_mut().filter(|(it, _)| has_peers || *it != Visibility::Cluster)
            {
                let news = told.only(*visibility);
                self.has_released |= *visibility == Visibility::Device && !news.past().is_empty();
                own.clone().for_each(|cell| releases.add(cell, &news, &mut grid.count));
            }
        }
        if !origin.observes {
            return;
        }
        if audiences.iter().any(|(_, releases)| releases.are_merged()) {
            launch.gaps.add(Gap::ManyLocks);
        }
        let acquires = order.acquires() || block.order.allowances.has(Allowance::UnfencedReader);
        for lanes in by_address(at.lanes) {
            for cell in cells(lanes.first()).read() {
                for (audience, releases) in audiences.iter() {
                    match releases.get(cell) {
                        Some(news) if acquires => block.order.acquire(at.warp, lanes, news),
                        Some(news) => block.order.observe(at.warp, lanes, news, *audience),
                        None => {}
                    }
                }
            }
        }
    }

    /// What the lanes bring is held back until the phase ends: those who wait for the phase before must not learn of it.
    pub(super) fn arrive_at_mbarrier(
        &mut self,
        launch: &mut LaunchState,
        at: &At,
        request: &Request<'_>,
        found: Operand<'_>,
    ) {
        let release = request.access.order.released_scope().map(|scope| Visibility::of(scope, self.has_peers()));
        for lanes in alike(at.lanes, |lane| request.addresses[lane]) {
            let address = request.addresses[lanes.first()] as u32;
            let order = &mut self.block(at).order;
            let told = match release {
                Some(visibility) => order.released(at.warp, lanes, visibility),
                None => order.signalled(at.warp, lanes),
            };
            let word = word_of(address) | UNFINISHED_PHASE;
            let count = &mut launch.releases.count;
            if !self.heeds_mbarrier_scopes() {
                self.releases.add(word, &told.only(Visibility::Block), count);
            } else {
                if rank_of(address) == at.rank {
                    self.block(at).releases.add(word, &told.only(Visibility::Block), count);
                }
                if !self.orders_only_its_block(request) {
                    self.releases.add(word, &told.only(Visibility::Cluster), count);
                }
            }
            for lane in lanes {
                let before = found.lane(lane);
                if (before ^ mbarrier::arrive(before, request.values[0].lane(lane))) >> mbarrier::PHASE_SHIFT != 0 {
                    self.end_phase(&mut launch.releases, address);
                }
            }
        }
    }

    fn heeds_mbarrier_scopes(&self) -> bool {
        self.has_peers() && !self.allows(Allowance::MbarrierScope)
    }

    fn orders_only_its_block(&self, request: &Request<'_>) -> bool {
        let is_narrow = matches!(
            request.access.order,
            MemoryOrder::Relaxed(MemoryScope::Block)
                | MemoryOrder::Acquire(MemoryScope::Block)
                | MemoryOrder::Release(MemoryScope::Block)
        );
        request.access.is_mbarrier && is_narrow && self.heeds_mbarrier_scopes()
    }

    /// The cluster's, and those of the `mbarrier`'s own block if scopes matter.
    fn audiences_of(&mut self, mbarrier: u32) -> impl Iterator<Item = &mut Releases> {
        let heeds_scopes = self.heeds_mbarrier_scopes();
        let owner = self.blocks.get_mut(rank_of(mbarrier) as usize).filter(|_| heeds_scopes);
        owner.map(|block| &mut block.releases).into_iter().chain([&mut self.releases])
    }

    /// For an operation that is complete when the `mbarrier`'s phase is.
    pub(super) fn signal(&mut self, launch: &mut LaunchState, at: &At, mbarrier: u32) -> Option<Act> {
        let phase = self.phases.get(&mbarrier).copied().unwrap_or(0);
        let Some(act) = self.block(at).actors.signal(mbarrier, phase) else {
            launch.origins.give_up(Gap::ManyMbarriers);
            return None;
        };
        let news = Knowledge::of(&act.completed(), Visibility::Cluster);
        for releases in self.audiences_of(mbarrier) {
            releases.add(word_of(mbarrier) | UNFINISHED_PHASE, &news, &mut launch.releases.count);
        }
        Some(act)
    }

    pub(super) fn end_phase(&mut self, grid: &mut GridReleases, mbarrier: u32) {
        let phase = self.phases.entry(mbarrier).or_default();
        *phase = phase.saturating_add(1);
        for releases in self.audiences_of(mbarrier) {
            let arrivals = releases.get(word_of(mbarrier) | UNFINISHED_PHASE).cloned().unwrap_or_default();
            releases.add(word_of(mbarrier), &arrivals, &mut grid.count);
        }
    }
}
