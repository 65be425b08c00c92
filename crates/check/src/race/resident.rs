//! What the detector holds for one resident block.

use engine::{At, Lanes};

use super::actors::{Actors, AsyncStage};
use super::copies::CopiesInFlight;
use super::fences::OwnReleases;
use super::history::HistoryEntry;
use super::knowledge::Releases;
use super::order::BlockOrder;
use super::origin::{AccessOrigin, Distance};
use super::visits::Visits;
use crate::allowance::Allowances;

#[derive(Default)]
pub struct ResidentRaces {
    pub order: BlockOrder,
    pub copies: CopiesInFlight,
    pub actors: Actors,
    /// What its threads have released for each other.
    pub releases: Releases,
    pub own_releases: OwnReleases,
    pub visits: Visits,
    /// By warp, the lanes that have ended since the cluster's barrier last opened.
    pub departed: Vec<(u32, Lanes)>,
    /// Whether it has looked at a flag, a lock or a counter.
    pub has_observed: bool,
    /// Its threads have left a divergent barrier, and whatever races now is a consequence.
    pub is_derailed: bool,
}

impl ResidentRaces {
    /// It keeps its buffers.
    pub fn restart(&mut self, block: u32, threads: u32, allowances: Allowances) {
        self.order.restart(block, threads, allowances);
        self.departed.clear();
        let order = std::mem::take(&mut self.order);
        let departed = std::mem::take(&mut self.departed);
        *self = ResidentRaces { order, departed, actors: Actors::of_block(block), ..ResidentRaces::default() };
    }
}

/// From the warp of `at`, whose cluster has these blocks.
#[inline]
pub fn distance(blocks: &[ResidentRaces], at: &At, entry: &HistoryEntry) -> Distance {
    match (entry.block == at.block as u32, u32::from(entry.warp) == at.warp) {
        (true, true) => Distance::Warp,
        (true, false) => Distance::Block,
        _ if blocks.len() > 1 && blocks.iter().any(|block| block.order.number == entry.block) => Distance::Cluster,
        _ => Distance::Grid,
    }
}

/// If the entry is of an asynchronous operation of one of these blocks.
pub fn stage(blocks: &[ResidentRaces], entry: &HistoryEntry, origin: &AccessOrigin, lane: usize) -> Option<AsyncStage> {
    let issuer = blocks.iter().find(|block| block.order.number == entry.block)?;
    issuer.actors.stage(entry.moment(!origin.writes()), lane)
}
