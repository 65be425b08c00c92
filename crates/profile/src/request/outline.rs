//! A request as it is first met. Most are never spelt out lane by lane.

use engine::{LaneRows, Lanes, each_lane};
use report::{Operation, Space};

use super::{LINE, WarpRequest};

/// A [`WarpRequest`], in short.
#[derive(Clone, Copy)]
pub struct Outline<'a> {
    pub space: Space,
    pub op: Operation,
    pub lanes: Lanes,
    pub bytes: u32,
    /// The address of the first active lane. The rows only say how far from it the others lie.
    pub first: u64,
    pub rows: LaneRows<'a>,
}

impl Outline<'_> {
    /// What the [pieces](super::Cost::pieces) count from. A line of local memory holds one word of each lane.
    #[inline(always)]
    pub fn base_line(&self) -> u64 {
        if self.space == Space::Local { self.first / 4 } else { self.first / LINE }
    }

    /// The part of the first address on which the cost depends.
    #[inline(always)]
    pub fn phase(&self) -> u64 {
        self.first % if self.space == Space::Global { LINE } else { 4 }
    }

    /// Kept out of line, so that the usual request does not make room for 32 addresses.
    #[inline(never)]
    pub fn spelt_out<T>(self, act: impl FnOnce(&WarpRequest) -> T) -> T {
        engine::vectorised(
            #[inline(always)]
            || {
                let shift = self.first.wrapping_sub(self.rows.lane(self.lanes.first()));
                let addresses = match self.rows.heads.try_into() {
                    Ok(addresses) if shift == 0 => addresses,
                    _ => {
                        let addresses = self.rows.to_array();
                        &each_lane(|lane| addresses[lane].wrapping_add(shift))
                    }
                };
                act(&WarpRequest::new(self.space, self.op, self.lanes, addresses, self.bytes))
            },
        )
    }
}
