//! Finds barriers and warp primitives that not all of their threads reach, and lets the block go on.
//!
//! Threads that have ended, or do not exist, are never missed. Lanes may meet at matching warp primitives on different
//! lines, and warps at a numbered barrier on different lines, as producers and consumers do.

#[cfg(test)]
mod tests;

use std::sync::Mutex;

use engine::{Activity, Arrival, At, Lanes, Standing, Trail, WARP};
use gpu::sync::lock;
use ir::SiteId;
use report::Finding;
use rustc_hash::FxHashMap;

use crate::scene::Scene;
use crate::wording;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BarrierMistake {
    /// Threads wait at different `__syncthreads()`.
    DifferentBarriers,
    /// A mask names lanes that wait somewhere else.
    AbsentLanes,
    /// Lanes are not in the mask that they give.
    UnnamedLanes,
    /// Lanes name others that give another mask.
    DifferentMasks,
}

pub struct Incident {
    pub mistake: BarrierMistake,
    /// Where the threads concerned stood the first time. The guilty ones are first.
    pub standings: Vec<Standing>,
    /// The mask that those gave, where it is known.
    pub mask: Lanes,
    pub count: u64,
}

/// Observes one launch.
#[derive(Default)]
pub struct BarrierChecker(Mutex<Incidents>);

#[derive(Default)]
struct Incidents {
    positions: FxHashMap<(BarrierMistake, Vec<SiteId>), usize>,
    all: Vec<Incident>,
}

/// Whether threads have opened a barrier from different instructions, after promising to use the same.
pub fn diverges(barrier: u32, arrivals: &[Arrival]) -> bool {
    let place = |arrival: &Arrival| (arrival.at.site, arrival.at.user_site);
    if arrivals.windows(2).all(|pair| place(&pair[0]) == place(&pair[1])) {
        return false;
    }
    // PTX asks it only of each warp. CUDA asks it of the whole block for `__syncthreads()`.
    let is_syncthreads = |arrival: &Arrival| barrier == 0 && arrival.aligned && arrival.threads == 0;
    let must_agree =
        |a: &Arrival, b: &Arrival| is_syncthreads(a) && is_syncthreads(b) || a.aligned && a.at.warp == b.at.warp;
    arrivals.iter().any(|a| arrivals.iter().any(|b| place(a) != place(b) && must_agree(a, b)))
}

fn standing(at: &At, lanes: Lanes, activity: Activity) -> Standing {
    Standing { block: at.block, warp: at.warp, lanes, trail: Trail(vec![at.user_site]), activity }
}

impl BarrierChecker {
    pub fn findings(&self, scene: &Scene<'_>) -> Vec<Finding> {
        wording::barrier::findings(&lock(&self.0).all, scene)
    }

    pub fn has_findings(&self) -> bool {
        !lock(&self.0).all.is_empty()
    }

    fn note(&self, mistake: BarrierMistake, mask: Lanes, standings: Vec<Standing>) {
        let mut sites: Vec<SiteId> = standings.iter().flat_map(|standing| standing.trail.0.iter().copied()).collect();
        sites.sort_unstable();
        sites.dedup();
        let Incidents { positions, all } = &mut *lock(&self.0);
        let position = *positions.entry((mistake, sites)).or_insert(all.len());
        match all.get_mut(position) {
            Some(incident) => incident.count += 1,
            None => all.push(Incident { mistake, standings, mask, count: 1 }),
        }
    }

    fn check_masks_of(&self, at: &At, members: &[u32; WARP]) {
        let waiting = Activity::AtCollective { missing: Lanes::NONE };
        let giving = |mask: Lanes| at.lanes & Lanes::matching(|lane| members[lane] == mask.0);
        let mut rest = at.lanes;
        while !rest.is_empty() {
            let mask = Lanes(members[rest.first()]);
            let givers = giving(mask);
            let unnamed = givers - mask;
            let dissenting = (mask & at.lanes) - givers;
            if !unnamed.is_empty() {
                return self.note(BarrierMistake::UnnamedLanes, mask, vec![standing(at, unnamed, waiting)]);
            } else if !dissenting.is_empty() {
                let standings = [givers, dissenting].map(|lanes| standing(at, lanes, waiting));
                return self.note(BarrierMistake::DifferentMasks, mask, standings.into());
            }
            rest -= givers;
        }
    }

    pub fn check_opening(&self, barrier: u32, arrivals: &[Arrival]) {
        if diverges(barrier, arrivals) {
            let standings =
                arrivals.iter().map(|Arrival { at, .. }| standing(at, at.lanes, Activity::AtBarrier(barrier)));
            self.note(BarrierMistake::DifferentBarriers, Lanes::NONE, standings.collect());
        }
    }

    pub fn check_masks(&self, groups: &[At], members: &[u32; WARP]) {
        if *members != [Lanes::ALL.0; WARP] {
            groups.iter().for_each(|at| self.check_masks_of(at, members));
        }
    }

    /// Whether a stuck block has a finding, and may go on.
    /// One that is stuck at barriers alone has the wrong numbers or counts, and is left to be a deadlock.
    pub fn explains(&self, standings: &[Standing]) -> bool {
        let mut is_explained = false;
        for guilty in standings {
            let Activity::AtCollective { missing } = guilty.activity else { continue };
            // Lanes that wait for each other at different primitives are each other's missing ones.
            let is_awaited = |other: &&Standing| match missing.is_empty() {
                true => other.trail != guilty.trail,
                false => !(other.lanes & missing).is_empty(),
            };
            let others = standings.iter().filter(|other| other.warp == guilty.warp).filter(is_awaited);
            self.note(BarrierMistake::AbsentLanes, Lanes::NONE, [guilty].into_iter().chain(others).cloned().collect());
            is_explained = true;
        }
        is_explained
    }
}
