//! Where a CPU thread keeps records until they are read.

use std::sync::Arc;

use super::{Header, LaneRows, PointId, Records, TracePoint};
use crate::Lanes;

/// Few enough to stay in the CPU's first cache.
const BATCH_WORDS: usize = 1536;

/// Machine code writes at the cursor and moves it on. It looks at the limit only where a segment starts.
#[repr(C)]
pub struct TraceBuffer {
    pub cursor: *mut u64,
    pub limit: *const u64,
    /// Only its capacity is used.
    storage: Vec<u64>,
    points: Arc<[TracePoint]>,
}

impl TraceBuffer {
    /// No segment writes more than `most_records`.
    pub fn new(points: Arc<[TracePoint]>, most_records: usize) -> TraceBuffer {
        let words = if points.is_empty() { 0 } else { BATCH_WORDS + most_records * Header::MOST_WORDS };
        let mut storage = Vec::with_capacity(words);
        let cursor = storage.as_mut_ptr();
        TraceBuffer { cursor, limit: cursor.wrapping_add(BATCH_WORDS), storage, points }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.cursor.cast_const() == self.storage.as_ptr()
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.cursor.cast_const() > self.limit
    }

    /// Panics if it is full.
    #[inline(always)]
    pub fn push(&mut self, point: PointId, warp: u32, lanes: Lanes, values: LaneRows<'_>) {
        let heads = values.heads.len();
        assert!(!self.is_full() && (point as usize) < self.points.len() && Header::WORDS + heads <= Header::MOST_WORDS);
        let header = Header { lanes, warp: warp as u16, heads: heads as u16, point, spacing: values.spacing as i32 };
        // SAFETY: code that has a point has room for a record beyond the limit.
        unsafe {
            self.cursor.cast::<Header>().write(header);
            self.cursor.add(Header::WORDS).copy_from_nonoverlapping(values.heads.as_ptr(), heads);
            self.cursor = self.cursor.add(Header::WORDS + heads);
        }
    }

    /// Those from `first` on, which must be where one starts.
    #[inline(always)]
    pub fn records_from(&self, first: *const u64) -> Records<'_> {
        let start = self.storage.as_ptr();
        // SAFETY: all words before the cursor have been written.
        let all = unsafe { std::slice::from_raw_parts(start, self.cursor.offset_from_unsigned(start)) };
        Records { words: &all[(first.addr() - start.addr()) / size_of::<u64>()..], points: &self.points }
    }

    pub fn records(&self) -> Records<'_> {
        self.records_from(self.storage.as_ptr())
    }

    pub fn clear(&mut self) {
        self.cursor = self.storage.as_mut_ptr();
    }
}
