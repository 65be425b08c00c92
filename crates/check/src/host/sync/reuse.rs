//! A missing `record_stream`: a tensor is freed while another stream uses it, and its own stream takes the bytes again.
//!
//! PyTorch's allocator hands a freed block to the next tensor of the stream that made it, with no wait. Ours never
//! does, so the hazard is judged instead. Freeing alone is harmless: the bug is a write to a newer tensor that could
//! have got the block, before that stream has waited for the other.

use std::collections::VecDeque;
use std::sync::Arc;

use gpu::{ALIGNMENT, Allocation, AllocationId, StreamId};
use report::{Finding, Gap};
use rustc_hash::FxHashMap;

use super::footprint::AllocationTouch;
use super::history::{Actor, PendingUse, UseHistory};
use super::order::HappensBefore;
use crate::wording;

/// PyTorch keeps the blocks of up to this size in a pool of their own.
const SMALL_BYTES: u64 = 1 << 20;
/// For each stream. One that no longer runs would gather them without end.
const MOST_LINGERING: usize = 256;

/// By the stream that made the tensor, oldest first.
#[derive(Default)]
pub struct TensorReuse(FxHashMap<StreamId, VecDeque<Lingering>>);

/// A use that may outlast its tensor.
struct Lingering {
    by: Arc<PendingUse>,
    freed: Arc<Allocation>,
    /// This allocation and all later ones were made after the tensor was freed.
    successor: AllocationId,
}

impl TensorReuse {
    /// Gives a gap if a use that still matters has had to make room.
    pub fn freed(&mut self, allocation: &Arc<Allocation>, history: &UseHistory, order: &HappensBefore) -> Option<Gap> {
        let tenancy = allocation.tenancy()?;
        let successor = tenancy.successor?;
        let is_unknown = |stream: StreamId| stream != tenancy.home && !tenancy.recorded.contains(&stream);
        let unknown = history.uses().filter(|by| is_unknown(by.actor.stream) && by.is_pending(order));
        let by = unknown.max_by_key(|by| by.actor.id)?;
        let lingering = self.0.entry(tenancy.home).or_default();
        lingering.push_back(Lingering { by: by.clone(), freed: allocation.clone(), successor });
        let dropped = (lingering.len() > MOST_LINGERING).then(|| lingering.pop_front())??;
        dropped.by.is_pending(order).then_some(Gap::ManyFreedTensors)
    }

    pub fn judge(
        &mut self,
        actor: &Actor,
        touches: &[(Arc<PendingUse>, AllocationTouch)],
        order: &HappensBefore,
    ) -> Option<Finding> {
        let lingering = self.0.get_mut(&actor.stream)?;
        let point = order.point(actor.id)?;
        lingering.retain(|it| it.by.is_pending(order) && !point.follows(it.by.actor.stamp));
        let is_at_home = |touch: &AllocationTouch| touch.allocation.tenancy().is_some_and(|it| it.home == actor.stream);
        let mut writes = touches.iter().filter(|(later, touch)| later.mode.writes() && is_at_home(touch));
        writes.find_map(|(later, touch)| {
            let at = lingering.iter().position(|it| it.could_hold(&touch.allocation))?;
            let Lingering { by, freed, .. } = lingering.remove(at)?;
            Some(wording::sync::on_reuse(&by, later, &freed))
        })
    }
}

impl Lingering {
    fn could_hold(&self, tensor: &Allocation) -> bool {
        let room = self.freed.size.next_multiple_of(ALIGNMENT);
        tensor.id >= self.successor && tensor.size <= room && (tensor.size <= SMALL_BYTES) == (room <= SMALL_BYTES)
    }
}
