//! Whether two unordered uses of the same bytes are a bug, or the very way in which they synchronise.

use super::footprint::TouchMode;
use super::history::{PendingUse, UseRole};
use crate::allowance::{Allowance, Allowances};

/// A copy or memset of no more than this may be what sets or reads a running kernel's flags.
const FLAG_BYTES: u64 = 64;

pub enum SyncVerdict {
    Conflict,
    /// The two synchronise through these very bytes.
    Handshake,
    Harmless,
}

/// At least one of the two writes.
pub fn verdict(earlier: &PendingUse, later: &PendingUse, allowances: Allowances) -> SyncVerdict {
    let both = [earlier, later];
    let are_strong = both.iter().all(|by| !by.mode.is_plain());
    let ran_together = both.iter().any(|by| by.actor.gave_way);
    let publishes = |by: &&PendingUse| matches!(by.actor.role, UseRole::Kernel { publishes: true, .. });
    let is_flag = |by: &&PendingUse| by.mode.is_flag() || (by.mode == TouchMode::Update && by.actor.gave_way);
    let may_be_flag = |by: &&PendingUse| match by.actor.role {
        UseRole::Kernel { .. } => !by.mode.is_plain() || ran_together,
        UseRole::Copy { bytes } | UseRole::Memset { bytes } => {
            ran_together || (bytes <= FLAG_BYTES && allowances.has(Allowance::CopiedFlag))
        }
        UseRole::Routine | UseRole::Allocation | UseRole::Free => false,
    };
    let meet_on_a_flag = both.iter().any(is_flag) && both.iter().all(may_be_flag);
    if meet_on_a_flag || (are_strong && both.iter().any(publishes)) {
        SyncVerdict::Handshake
    } else if are_strong {
        SyncVerdict::Harmless
    } else {
        SyncVerdict::Conflict
    }
}
