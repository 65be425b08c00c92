//! Bulk copies, `st.async` and `red.async`. Each lane's is done at once; observers hear when it is promised.

mod copy;
mod mover;
mod plan;

use copy::BulkCopy;
use ir::cluster::{address_in, rank_of};
use ir::{Bulk, BulkRoute, SiteId, Space, mbarrier};
use plan::BulkOperands;
use smallvec::SmallVec;

use super::Decoded;
use crate::interpreter::machine::Machine;
use crate::interpreter::memory::COMMON_MEMO;
use crate::interpreter::spot::{CheckedAccess, element};
use crate::interpreter::step::Step;
use crate::{
    AccessKind, AsyncTransfer, AsyncTransferKind, At, BadAccess, BulkFault, Completion, FaultKind, KernelEvent, Lanes,
};

pub fn bulk(bulk: Bulk, decoded: Decoded<'_>) -> Step {
    let slots = decoded.operands.to_vec();
    let site = decoded.site;
    Step::new(move |machine| {
        for lane in machine.active {
            let operand = |position: usize| machine.registers.get(slots[position]).lane(lane);
            let details: SmallVec<[u32; 8]> =
                (Bulk::COMMON_OPERANDS..slots.len()).map(|position| operand(position) as u32).collect();
            let operands = BulkOperands {
                target: operand(0),
                source: operand(1),
                mbarrier: operand(2) as u32,
                blocks: operand(3) as u16,
                details: &details,
            };
            let mut issue = Issue { machine, site, lane, words: &details[..bulk.values()] };
            issue.run(bulk, &operands).map_err(|kind| machine.fault(kind, lane, site))?;
        }
        machine.effects += 1;
        Ok(())
    })
}

/// One lane's instruction.
struct Issue<'m, 'a> {
    machine: &'m mut Machine<'a>,
    site: SiteId,
    lane: usize,
    /// The source, if that is no memory.
    words: &'m [u32],
}

impl Issue<'_, '_> {
    fn run(&mut self, bulk: Bulk, operands: &BulkOperands<'_>) -> Result<(), FaultKind> {
        let mut copy = plan::plan(bulk, operands, &mut self.machine.memory)?;
        match bulk.route {
            BulkRoute::Prefetch => Ok(()),
            BulkRoute::Store => self.deliver(&copy, None, false),
            // The mbarrier is the one in the target's block, whichever rank its own address has.
            BulkRoute::Load | BulkRoute::Send => {
                self.deliver(&copy, Some(address_in(rank_of(operands.target as u32), operands.mbarrier)), false)
            }
            BulkRoute::Multicast => self.multicast(&mut copy, operands),
        }
    }

    fn multicast(&mut self, copy: &mut BulkCopy, operands: &BulkOperands<'_>) -> Result<(), FaultKind> {
        let ranks = (0..u16::BITS).filter(|rank| operands.blocks >> rank & 1 != 0);
        for (earlier, rank) in ranks.enumerate() {
            if self.machine.memory.shared_at(address_in(rank, 0)).bytes == 0 {
                return Err(BulkFault::NoSuchBlock { blocks: operands.blocks, rank }.into());
            }
            copy.runs.iter_mut().for_each(|run| run.to = address_in(rank, run.to as u32).into());
            self.deliver(copy, Some(address_in(rank, operands.mbarrier)), earlier > 0)?;
        }
        Ok(())
    }

    /// Moves the bytes to one block or to global memory, and tells the mbarrier.
    fn deliver(&mut self, copy: &BulkCopy, barrier: Option<u32>, is_repeat: bool) -> Result<(), FaultKind> {
        let barrier = barrier.map(|address| self.barrier_at(address).map(|spot| (address, spot))).transpose()?;
        let completed = |state| mbarrier::complete(state, copy.bytes);
        let completion = barrier.map_or(Completion::Group, |(address, spot)| {
            let state = element(&spot.read(), 0, 8);
            Completion::Barrier { address, ends_phase: (state ^ completed(state)) >> mbarrier::PHASE_SHIFT != 0 }
        });
        if self.machine.observer.is_none() || !self.is_vetoed(copy, completion, is_repeat) {
            self.keep_originals(copy);
            mover::carry_out(copy, self.words, &mut self.machine.memory).map_err(|access| self.stray(copy, access))?;
        }
        if let Some((_, spot)) = barrier {
            spot.update(completed);
        }
        Ok(())
    }

    fn keep_originals(&mut self, copy: &BulkCopy) {
        let Some(journal) = self.machine.journal.as_mut().filter(|_| copy.route.writes_global()) else { return };
        for run in &copy.runs {
            journal.keeper.keep(run.to..run.to.saturating_add(run.bytes.next_multiple_of(ir::CHUNK).into()));
        }
    }

    fn stray(&self, copy: &BulkCopy, access: BadAccess) -> FaultKind {
        let map = copy.map.filter(|_| access.space == Space::Global).map(|(_, map)| Box::new(map));
        match self.machine.memory.stray(access) {
            FaultKind::IllegalAddress(_) => BulkFault::Stray(access, map).into(),
            remote => remote,
        }
    }

    fn barrier_at(&mut self, address: u32) -> Result<CheckedAccess, FaultKind> {
        let access = BadAccess { kind: AccessKind::Atomic, space: Space::Shared, address: address.into(), bytes: 8 };
        self.machine.memory.spot(access, self.lane, COMMON_MEMO)
    }

    fn is_vetoed(&mut self, copy: &BulkCopy, completion: Completion, is_repeat: bool) -> bool {
        let mut pieces = Vec::with_capacity(copy.runs.len());
        copy.runs.iter().for_each(|&run| pieces.extend(copy.pieces(run)));
        let transfer = AsyncTransfer {
            kind: if copy.reduction.is_some() { AsyncTransferKind::Reduce } else { AsyncTransferKind::Copy },
            from: self.words.is_empty().then_some(copy.route.source()),
            to: copy.route.target(),
            pieces: &pieces,
            map: copy.map.map(|(address, _)| address),
            tensor: copy.map.as_ref().map(|(_, map)| map),
            completion,
            is_repeat,
        };
        let at = At { lanes: Lanes::only(self.lane), ..self.machine.at(self.site) };
        let mut vetoed = false;
        self.machine.announce(KernelEvent::Transfers { at: &at, transfer: &transfer, vetoed: &mut vetoed });
        vetoed
    }
}
