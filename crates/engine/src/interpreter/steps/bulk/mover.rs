//! Moves the bytes of a bulk copy. Every run is checked against its region here.

use ir::{Atomic, BulkElement, CHUNK, Space};

use super::super::simd::prefetch;
use super::BulkCopy;
use crate::atomic::combine;
use crate::interpreter::memory::MemorySpaces;
use crate::interpreter::spot::CheckedAccess;
use crate::{AccessKind, BadAccess, CopyPiece, Region, RegionKind};

/// What a GPU puts in every 16 bits outside a tensor, which is a NaN in each of its formats.
const OUTSIDE_NAN: [u8; 2] = 0x7ff7u16.to_le_bytes();

/// A box's rows lie too far apart for the CPU to see the next coming.
const ROWS_AHEAD: usize = 12;

/// The source or the target of a copy, with the region that it last reached.
struct CopySide {
    kind: AccessKind,
    space: Space,
    region: Region,
}

impl CopySide {
    #[inline(always)]
    fn locate(&mut self, memory: &mut MemorySpaces<'_>, address: u64, bytes: u32) -> Result<*mut u8, BadAccess> {
        self.region.locate(address, bytes.into()).map_or_else(|| self.look_up(memory, address, bytes), Ok)
    }

    /// Both ends of a run that is to be read.
    #[inline(always)]
    fn prefetch(&self, run: CopyPiece) {
        if let Some(data) = run.from.and_then(|from| self.region.locate(from, run.bytes.into())) {
            prefetch(data);
            prefetch(data.wrapping_add(run.bytes as usize).wrapping_sub(1));
        }
    }

    #[cold]
    fn look_up(&mut self, memory: &mut MemorySpaces<'_>, address: u64, bytes: u32) -> Result<*mut u8, BadAccess> {
        let region = memory.region_in(self.space, address);
        if self.kind == AccessKind::Load || region.kind != RegionKind::Constant {
            self.region = region;
        }
        let CopySide { kind, space, .. } = *self;
        self.region.locate(address, bytes.into()).ok_or(BadAccess { kind, space, address, bytes })
    }
}

/// `words` are the source of `st.async` and `red.async`, and are empty otherwise.
pub fn carry_out(copy: &BulkCopy, words: &[u32], memory: &mut MemorySpaces<'_>) -> Result<(), BadAccess> {
    let map = copy.map.map(|(_, map)| map);
    let writes = if copy.reduction.is_some() { AccessKind::Atomic } else { AccessKind::Store };
    let mut source = CopySide { kind: AccessKind::Load, space: copy.route.source(), region: Region::EMPTY };
    let mut target = CopySide { kind: writes, space: copy.route.target(), region: Region::EMPTY };
    let is_store = copy.route.writes_global();
    let fill = if map.is_some_and(|map| map.fills_with_nan) { OUTSIDE_NAN } else { [0; 2] };
    let rounds = !is_store && map.is_some_and(|map| matches!(map.element, BulkElement::Tf32 | BulkElement::Tf32Ftz));
    let is_plain = copy.reduction.is_none() && !rounds;

    for (index, mut run) in copy.runs.iter().copied().enumerate() {
        if let Some(later) = copy.runs.get(index + ROWS_AHEAD).filter(|_| !is_store) {
            source.prefetch(*later);
        }
        if is_store && map.is_some() && !run.bytes.is_multiple_of(CHUNK) {
            // A GPU clips a store to whole chunks, and so writes past the end of a row that ends within one.
            target.locate(memory, run.to, run.bytes)?;
            let whole = run.bytes.next_multiple_of(CHUNK);
            run.bytes = target.region.locate(run.to, whole.into()).map_or(run.bytes, |_| whole);
        }
        if is_plain && move_swizzled_row(copy, run, &source, &target) {
            continue;
        }
        for piece in copy.pieces(run) {
            let from = match piece.from {
                Some(address) => Some(source.locate(memory, address, piece.bytes)?.cast_const()),
                None => words.first().map(|_| words.as_ptr().cast()),
            };
            let to = target.locate(memory, piece.to, piece.bytes)?;
            let bytes = piece.bytes as usize;
            // SAFETY: both sides have the piece's bytes, as do the `words` of a copy that has any. The plan has checked
            // that they are aligned to their elements.
            unsafe {
                match (from, copy.reduction) {
                    (None, _) => (0..bytes).for_each(|byte| to.add(byte).write(fill[byte % 2])),
                    (Some(from), Some((atomic, element))) => reduce(atomic, element, from, target.space, to, bytes),
                    (Some(from), None) if rounds => {
                        let words =
                            (0..bytes / 4).map(|word| (from.cast::<u32>().add(word), to.cast::<u32>().add(word)));
                        words.for_each(|(from, to)| to.write(to_tf32(from.read())));
                    }
                    (Some(from), None) => to.copy_from(from, bytes),
                }
            }
        }
    }
    Ok(())
}

/// The usual row, which fills its swizzle and lies in the regions of the row before. False if it is another.
#[inline(always)]
fn move_swizzled_row(copy: &BulkCopy, run: CopyPiece, source: &CopySide, target: &CopySide) -> bool {
    let Some(address) = run.from.filter(|_| copy.swizzle() == Some(run.bytes)) else { return false };
    let bytes = u64::from(run.bytes);
    let (Some(from), Some(to)) = (source.region.locate(address, bytes), target.region.locate(run.to, bytes)) else {
        return false;
    };
    // Flipping bits is its own inverse, so it does not matter which side is the swizzled one.
    let twist = copy.twist(run);
    for offset in (0..bytes).step_by(CHUNK as usize) {
        // SAFETY: both rows are in bounds, and the twist is less than their length, which is a power of two.
        unsafe {
            to.add((offset ^ twist) as usize).copy_from_nonoverlapping(from.add(offset as usize), CHUNK as usize)
        };
    }
    true
}

/// To nearest, ties to even.
fn to_tf32(bits: u32) -> u32 {
    const DROPPED: u32 = (1 << 13) - 1;
    let rounded = if f32::from_bits(bits).is_nan() { u32::MAX >> 1 } else { bits + DROPPED / 2 + (bits >> 13 & 1) };
    rounded & !DROPPED
}

/// # Safety
/// Both sides must have the `bytes`, aligned to their elements.
unsafe fn reduce(atomic: Atomic, element: BulkElement, from: *const u8, space: Space, to: *mut u8, bytes: usize) {
    let size = element.bytes() as usize;
    for offset in (0..bytes / size).map(|index| index * size) {
        let mut operand = [0; 8];
        // SAFETY: the caller vouches for the element on both sides.
        let spot = unsafe {
            from.add(offset).copy_to_nonoverlapping(operand.as_mut_ptr(), size);
            CheckedAccess::new(space, to.add(offset), size)
        };
        let operand = u64::from_le_bytes(operand);
        spot.update(|old| match atomic {
            // L2 passes a double's NaN on as it is.
            _ if element == BulkElement::F64 && f64::from_bits(operand).is_nan() => operand,
            _ if element == BulkElement::F64 && f64::from_bits(old).is_nan() => old,
            _ => combine(atomic, old, operand),
        });
    }
}
