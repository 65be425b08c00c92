//! The ways in which a bulk copy can be wrong.

use ir::{Space, TensorMap};

use super::{BadAccess, FaultKind};

#[derive(Clone, Debug, PartialEq)]
pub enum BulkFault {
    /// One side lies outside all memory. For the global side of a tensor copy, with the map that leads there.
    Stray(BadAccess, Option<Box<TensorMap>>),
    Misaligned {
        what: Aligned,
        address: u64,
        alignment: u64,
    },
    /// A multicast's mask has a bit for a rank beyond the cluster.
    NoSuchBlock {
        blocks: u16,
        rank: u32,
    },
    /// The map lies in a space that the copy engine cannot read.
    MapInSpace(Space),
    /// No memory has the map's address.
    MapOutside(u64),
    /// The bytes at this address were never encoded, or have been overwritten.
    NoMap(u64),
    /// The rule that the map breaks, as a clause.
    BadMap(String),
    /// The rule that the copy's operands break, as a clause, and what to do about it.
    Illegal(String, &'static str),
}

/// What a copy needs aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aligned {
    Source(Space),
    Target(Space),
    /// A tensor's box in shared memory.
    Box,
    Map,
    /// The address that a kernel put into a map.
    Tensor,
}

impl From<BulkFault> for FaultKind {
    fn from(fault: BulkFault) -> FaultKind {
        FaultKind::Bulk(fault)
    }
}
