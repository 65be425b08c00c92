//! A quicker way to watch a launch. Traced code runs as unobserved code does, and notes what it does in a buffer, which
//! the cluster's observer reads in batches. So that observer hears of an access only after it, and cannot veto it.
//!
//! There are records of barriers and warp primitives, and of the accesses and control flow of the kernel's own function.
//! All else comes as an [event](crate::KernelEvent), in its place among the records. Both engines write the same records in
//! the same order, though they may spell the addresses differently.

mod buffer;
mod rows;

use std::sync::Arc;

pub use buffer::TraceBuffer;
use ir::{Atomic, BarrierKind, BlockId, Collective, FunctionId, LocalId, MemoryAccess, SiteId};
pub use rows::{LaneRows, LaneSpan};

use crate::{AccessKind, Lanes, WARP};

/// A place in the code that writes records.
#[derive(Clone, Copy, Debug)]
pub struct TracePoint {
    pub site: SiteId,
    pub kind: PointKind,
}

#[derive(Clone, Copy, Debug)]
pub enum PointKind {
    /// The values are the final addresses, in the access's own space. The record of one that faults is the last.
    Access { kind: AccessKind, atomic: Option<Atomic>, access: MemoryAccess },
    /// The object of the frame begins its life.
    Allocate(LocalId),
    /// Lanes arrive. The barrier has opened once a record comes from lanes that waited there.
    Barrier(BarrierKind),
    /// Lanes arrive, and the values are their masks. Where all 32 are there and name all, only `__syncwarp` is noted.
    Collective(Collective),
    /// Only if [`Schedule::control_flow`](crate::Schedule) asks for it.
    Enters { function: FunctionId, block: BlockId },
    /// The same. Its one value has the lanes that take the branch.
    Branch,
}

/// An index into [`Records::points`].
pub type PointId = u32;

/// What one warp has done at one point.
#[derive(Clone, Copy)]
pub struct TraceRecord<'a> {
    pub id: PointId,
    pub point: &'a TracePoint,
    pub warp: u32,
    pub lanes: Lanes,
    pub values: LaneRows<'a>,
}

/// A record starts with two words, which the heads of its [`LaneRows`] follow.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    pub lanes: Lanes,
    pub warp: u16,
    pub heads: u16,
    pub point: PointId,
    pub spacing: i32,
}

impl Header {
    pub const WORDS: usize = 2;
    /// Those of the longest record.
    pub const MOST_WORDS: usize = Header::WORDS + WARP;

    #[inline(always)]
    fn from_words([first, second]: [u64; Header::WORDS]) -> Header {
        Header {
            lanes: Lanes(first as u32),
            warp: (first >> 32) as u16,
            heads: (first >> 48) as u16,
            point: second as u32,
            spacing: (second >> 32) as i32,
        }
    }
}

/// Whole records, as plain words that may be copied and read later.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub words: &'a [u64],
    /// The same throughout a launch.
    pub points: &'a Arc<[TracePoint]>,
}

impl<'a> Iterator for Records<'a> {
    type Item = TraceRecord<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<TraceRecord<'a>> {
        let (&header, rest) = self.words.split_first_chunk()?;
        let header = Header::from_words(header);
        let (heads, rest) = rest.split_at(header.heads.into());
        self.words = rest;
        Some(TraceRecord {
            id: header.point,
            point: &self.points[header.point as usize],
            warp: header.warp.into(),
            lanes: header.lanes,
            values: LaneRows { heads, spacing: header.spacing.into() },
        })
    }
}
