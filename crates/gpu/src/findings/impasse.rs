//! What the threads of a deadlocked launch are held up by.

use std::time::Duration;

use engine::{Activity, Standing};
use ir::cluster::offset_of;
use ir::mbarrier::MbarrierCounts;

use crate::Running;
use crate::sync::lock;

pub(crate) enum Impasse {
    /// Some thread spins on memory. With a `grace`, the program's other threads did nothing about it for that long.
    Polling { has_children: bool, grace: Option<Duration> },
    /// At least one, and the likeliest cause first.
    Mbarriers(Vec<StuckMbarrier>),
    /// This warp of this block does not arrive.
    ClusterBarrier { block: u64, warp: u32 },
    /// Those of blocks and of warps.
    Barriers,
}

pub(crate) struct StuckMbarrier {
    pub block: u64,
    pub address: u32,
    pub counts: MbarrierCounts,
}

impl Running<'_> {
    pub(super) fn impasse(&self, standings: &[Standing]) -> Impasse {
        if standings.iter().any(|standing| standing.activity == Activity::Polling) {
            return Impasse::Polling { has_children: lock(&self.runtime).has_children(), grace: self.grace() };
        }
        let mbarriers = stuck_mbarriers(standings);
        if !mbarriers.is_empty() {
            return Impasse::Mbarriers(mbarriers);
        }
        let waits_for_cluster = standings.iter().any(|it| matches!(it.activity, Activity::AtClusterBarrier { .. }));
        match standings.iter().find(|it| it.activity != Activity::AtClusterBarrier { has_arrived: true }) {
            Some(absent) if waits_for_cluster => Impasse::ClusterBarrier { block: absent.block, warp: absent.warp },
            _ => Impasse::Barriers,
        }
    }
}

fn stuck_mbarriers(standings: &[Standing]) -> Vec<StuckMbarrier> {
    let mut stuck: Vec<StuckMbarrier> = Vec::new();
    for standing in standings {
        if let Activity::AtMbarrier { address, counts } = standing.activity
            && !stuck.iter().any(|other| offset_of(other.address) == offset_of(address))
        {
            stuck.push(StuckMbarrier { block: standing.block, address, counts });
        }
    }
    // One that has all its arrivals, or some, is more likely the cause than those whose threads it holds up.
    stuck.sort_by_key(|StuckMbarrier { counts, .. }| (counts.pending > 0, counts.pending == counts.expected));
    stuck
}
