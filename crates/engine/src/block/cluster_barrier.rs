//! A block's part in its cluster's barrier. A warp arrives and goes on, and waits later. Each of the two instructions
//! first gathers the lanes of the warp.

use ir::BarrierKind;

use super::ThreadBlock;
use crate::interpreter::code::DecodedKernel;
use crate::interpreter::machine::Machine;
use crate::interpreter::warp::{Strand, StrandState, WarpProgress};
use crate::{KernelEvent, Lanes};

/// One bit for each warp, by its number.
#[derive(Clone, Copy, Default, Hash)]
pub struct ClusterArrivals {
    /// In the phase under way.
    pub present: u32,
    /// In the phase before, for which they have yet to wait.
    may_leave: u32,
}

impl ThreadBlock {
    pub fn has_arrived_in_cluster(&self) -> bool {
        let arrived = self.live_warps().filter(|warp| self.in_cluster.present & 1 << warp.number != 0);
        arrived.count() as u32 == self.unfinished_warps
    }

    pub fn open_cluster_barrier(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel) {
        self.in_cluster = ClusterArrivals { present: 0, may_leave: self.in_cluster.present };
        for position in 0..self.warps.len() {
            let warp = &self.warps[position];
            if warp.pace == WarpProgress::Strands && !warp.live.is_empty() {
                self.pass_cluster_barrier(machine, code, position);
            }
        }
    }

    /// Lets a warp go on, if all its lanes are at the same half of the barrier and that has nothing to wait for.
    pub(super) fn pass_cluster_barrier(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, position: usize) {
        let warp = &mut self.warps[position];
        let waits = |strand: &Strand| match strand.state {
            StrandState::AtClusterBarrier { kind, .. } => Some(kind == BarrierKind::ClusterWait),
            _ => None,
        };
        let Some(is_wait) = waits(&warp.strands[0]) else { return };
        let own = 1 << warp.number;
        // PTX forbids a second arrival in one phase. Here it is kept for the next.
        let may_pass = if is_wait { self.in_cluster.may_leave & own != 0 } else { self.in_cluster.present & own == 0 };
        if !may_pass || warp.strands.iter().any(|strand| waits(strand) != Some(is_wait)) {
            return;
        }
        self.in_cluster.may_leave &= !own;
        if !is_wait {
            self.in_cluster.present |= own;
        }
        let mut released = Lanes::NONE;
        for strand in &mut warp.strands {
            let StrandState::AtClusterBarrier { kind, ref at } = std::mem::take(&mut strand.state) else { continue };
            machine.announce(match kind {
                BarrierKind::ClusterArrive { releases } => KernelEvent::ArrivesInCluster { at, releases },
                _ => KernelEvent::LeavesClusterBarrier { at },
            });
            strand.top_mut().segment = code.control(strand.top().segment).1;
            released |= at.lanes;
        }
        warp.merge(code, released);
    }
}
