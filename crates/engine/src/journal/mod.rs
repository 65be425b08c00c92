//! What it takes to undo an [attempt](crate::speculation), or to run a launch again: its writes to global memory.

mod originals;
mod past;
mod updates;

pub use originals::{Originals, PageKeeper};
pub use past::PastMemory;
pub use updates::{Sequencer, Updates};

use crate::{LaneRows, Lanes, WARP};

/// What one CPU thread of an attempt has to do about its writes to global memory.
pub struct Journal<'a> {
    pub keeper: PageKeeper<'a>,
    pub updates: Updates,
}

impl Journal<'_> {
    /// Must come before a store of `bytes` a lane to global or generic addresses.
    #[inline(always)]
    pub fn keep(&mut self, addresses: LaneRows<'_>, lanes: Lanes, bytes: u32) {
        if let ([head], true) = (addresses.heads, addresses.spacing == bytes.into())
            && self.keeper.has_kept(*head..head.saturating_add(u64::from(bytes) * WARP as u64))
        {
            return;
        }
        self.keep_spans(addresses, lanes, bytes);
    }

    #[inline(never)]
    fn keep_spans(&mut self, addresses: LaneRows<'_>, lanes: Lanes, bytes: u32) {
        addresses.each_span(
            lanes,
            bytes,
            #[inline(always)]
            |span| {
                if ir::Space::of_window(span.start).is_none() {
                    self.keeper.keep(span.start..span.end());
                }
            },
        );
    }
}
