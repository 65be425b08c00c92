//! An allocation, as a running kernel meets it.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::ManagedPages;
use crate::request::LINE;

/// Finds the allocation behind an address.
pub trait ProfiledObjects: Send + Sync {
    fn object_at(&self, address: u64) -> Option<Arc<ProfiledObject>>;
}

#[derive(Debug)]
pub struct ProfiledObject {
    /// The cache lines that it touches, by device address.
    pub lines: Range<u64>,
    /// The number by which the caches know its first line. Unlike its address, that is the same in every run.
    pub physical_line: u64,
    /// Empty unless it is a variable.
    pub name: String,
    pub home: Residence,
}

#[derive(Debug)]
pub enum Residence {
    Device(u32),
    /// Mapped host memory.
    Host(Mutex<ReadCount>),
    Managed(Mutex<ManagedPages>),
}

impl ProfiledObject {
    pub fn start(&self) -> u64 {
        self.lines.start * LINE
    }

    pub fn physical(&self, line: u64) -> u64 {
        line.wrapping_sub(self.lines.start).wrapping_add(self.physical_line)
    }

    /// `offsets` count from [`ProfiledObject::start`].
    pub fn physical_lines(&self, offsets: Range<u64>) -> Range<u64> {
        self.physical_line + offsets.start / LINE..self.physical_line + offsets.end.div_ceil(LINE)
    }
}

/// How often kernels have read the bytes of some memory, over all launches.
#[derive(Debug, Default)]
pub struct ReadCount {
    /// By line: a bit for each of its bytes that has been read.
    seen: FxHashMap<u64, u128>,
    distinct_bytes: u64,
    total_bytes: u64,
}

impl ReadCount {
    pub fn add(&mut self, address: u64, bytes: u32) {
        let seen = self.seen.entry(address / LINE).or_default();
        let bits = ((1u128 << bytes.min(64)) - 1) << (address % LINE);
        self.distinct_bytes += u64::from((bits & !*seen).count_ones());
        self.total_bytes += u64::from(bytes);
        *seen |= bits;
    }

    /// The bytes that have been read, and how often on average.
    pub fn summary(&self) -> (u64, f64) {
        (self.distinct_bytes, self.total_bytes as f64 / self.distinct_bytes.max(1) as f64)
    }
}
