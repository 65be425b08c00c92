//! Sets what a replay has left in memory against what a real GPU did.
//!
//! Memory has no types. So a difference is let pass if it is small in any float type that the kernel computes with.

use std::ops::Range;

use ir::{Atomic, Op, Service, Special};
use report::text::{counted, dimensions};
use report::{Action, AddressEvidence, Evidence, Finding, Kind, ObjectKind};
use rustc_hash::FxHashSet;
use saved::{SavedBuffer, SavedMemory};

use super::replay::operations;
use crate::Kernel;
use crate::memory::{Backed, is_ours};

/// Elements are counted and shown as words of this many bytes, unless the buffer is shorter.
const WORD: usize = 4;

#[derive(Clone, Copy)]
struct ComparedFloat {
    /// As it ends the names of PTX's instructions.
    suffix: &'static str,
    bytes: usize,
    fraction_bits: u32,
    /// As a part of the larger value, or of the buffer's usual one: a sum is as inexact as its terms.
    tolerance: f64,
}

const SINGLE: ComparedFloat = ComparedFloat { suffix: ".f32", bytes: 4, fraction_bits: 23, tolerance: 1e-4 };
const FLOATS: [ComparedFloat; 4] = [
    SINGLE,
    ComparedFloat { suffix: ".f64", bytes: 8, fraction_bits: 52, tolerance: 1e-10 },
    ComparedFloat { suffix: ".f16", bytes: 2, fraction_bits: 10, tolerance: 1e-2 },
    ComparedFloat { suffix: ".bf16", bytes: 2, fraction_bits: 7, tolerance: 5e-2 },
];

impl ComparedFloat {
    /// That of the element which holds this byte. None for a subnormal one, which is more likely a small integer.
    fn value(self, bytes: &[u8], offset: usize) -> Option<f64> {
        let bits = number(bytes.get(aligned(offset, self.bytes))?);
        let exponent_bits = 8 * self.bytes as u32 - 1 - self.fraction_bits;
        let fraction = (bits & ((1 << self.fraction_bits) - 1)) as f64 / (1u64 << self.fraction_bits) as f64;
        let top = (1 << exponent_bits) - 1;
        let magnitude = match (bits >> self.fraction_bits) as i32 & top {
            0 => (fraction == 0.0).then_some(0.0)?,
            exponent if exponent < top => (1.0 + fraction) * 2f64.powi(exponent - top / 2),
            _ if fraction == 0.0 => f64::INFINITY,
            _ => f64::NAN,
        };
        Some(if bits >> (8 * self.bytes - 1) == 1 { -magnitude } else { magnitude })
    }

    /// The median magnitude among some of the elements that the GPU has changed.
    fn usual_value(self, buffer: &SavedBuffer) -> f64 {
        const SAMPLES: usize = 1000;
        let changed = (0..buffer.after.len()).filter(|&offset| buffer.before[offset] != buffer.after[offset]);
        let values = changed.filter_map(|offset| self.value(&buffer.after, offset)).filter(|value| value.is_finite());
        let mut sizes: Vec<f64> = values.map(f64::abs).take(SAMPLES).collect();
        sizes.sort_by(f64::total_cmp);
        sizes.get(sizes.len() / 2).copied().unwrap_or(0.0)
    }

    fn agree(self, [ours, theirs]: [&[u8]; 2], offset: usize, usual: f64) -> bool {
        let (Some(ours), Some(theirs)) = (self.value(ours, offset), self.value(theirs, offset)) else { return false };
        let scale = ours.abs().max(theirs.abs()).max(usual);
        // NaNs never agree: a negative integer near 0 reads as one.
        (scale.is_finite() && (ours - theirs).abs() <= self.tolerance * scale) || ours == theirs
    }
}

fn aligned(offset: usize, bytes: usize) -> Range<usize> {
    let start = offset / bytes * bytes;
    start..start + bytes
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The offsets of the words that differ. If only some blocks have run, those that they have not changed are left out.
fn differences(buffer: &SavedBuffer, ours: &[u8], floats: &[ComparedFloat], is_partial: bool) -> Vec<usize> {
    let theirs = &buffer.after[..];
    if ours == theirs {
        return Vec::new();
    }
    let usual: Vec<f64> = floats.iter().map(|float| float.usual_value(buffer)).collect();
    let is_explained = |offset: usize| {
        // The heap, the variables and the windows of shared and local memory lie elsewhere on a GPU.
        let pointer = ours.get(aligned(offset, 8)).map(number);
        (is_partial && ours[offset] == buffer.before[offset])
            || pointer.is_some_and(|pointer| is_ours(pointer) || ir::Space::of_window(pointer).is_some())
            || floats.iter().zip(&usual).any(|(float, &usual)| float.agree([ours, theirs], offset, usual))
    };
    let bytes = (0..theirs.len()).filter(|&offset| ours[offset] != theirs[offset] && !is_explained(offset));
    let mut words: Vec<usize> = bytes.map(|offset| aligned(offset, WORD).start).collect();
    words.dedup();
    words
}

/// Whether its results may follow from the order in which threads come, or from the hardware's own state.
pub(super) fn depends_on_timing(code: &ir::Kernel) -> bool {
    use Special::*;
    let is_unrepeatable = |op: &Op| match op {
        Op::Special(special) => matches!(special, Warp | Sm | SmCount | GridId | Cycles | Nanoseconds),
        Op::Atomic(atomic, _) => matches!(atomic, Atomic::Exchange | Atomic::CompareExchange),
        _ => matches!(op, Op::ActiveMask | Op::Service(Service::Malloc)),
    };
    let uses_an_atomic = |function: &ir::Function| {
        let is_counting = |it: &&ir::Instruction| matches!(it.op, Op::Atomic(_, access) if !access.is_mbarrier);
        let results: FxHashSet<_> = function.instructions().filter(is_counting).flat_map(|it| &it.results).collect();
        let ends = function.blocks.iter().map(|block| &block.terminator);
        let passed = ends.flat_map(|end| end.operands().iter().chain(end.edges().iter().flat_map(|it| &it.arguments)));
        function.instructions().flat_map(|it| &it.operands).chain(passed).any(|value| results.contains(value))
    };
    operations(code).any(|instruction| is_unrepeatable(&instruction.op)) || code.functions.iter().any(uses_an_atomic)
}

/// `memory` is that of each of the launch's buffers, after its replay.
pub(super) fn first_mismatch(
    kernel: &Kernel,
    launch: &saved::Launch,
    memory: &[Backed],
    is_partial: bool,
) -> Option<Finding> {
    let ptx = kernel.ptx().excerpt(&launch.kernel);
    let floats: Vec<ComparedFloat> = FLOATS.into_iter().filter(|float| ptx.contains(float.suffix)).collect();
    launch.buffers.iter().zip(memory).find_map(|(buffer, backed)| {
        // SAFETY: the storage is held and has at least these bytes, and the launch has ended.
        let ours = unsafe { std::slice::from_raw_parts(backed.storage.bytes(), buffer.after.len()) };
        let words = differences(buffer, ours, &floats, is_partial);
        let offset = *words.first()?;
        let [ours, theirs] = [ours, &buffer.after].map(|bytes| shown(bytes, offset, ptx.contains(SINGLE.suffix)));
        let name = name_of(kernel, launch, buffer);
        let place = name.as_ref().map_or_else(|| backed.allocation.to_string(), |name| format!("`{name}`"));
        let spot =
            AddressEvidence::inside(ObjectKind::Global, buffer.size, offset as i64, buffer.address + offset as u64);
        let saved::SavedShape { grid, block, .. } = launch.shape;
        let message = format!("`{}` leaves other values in {place} on the GPU than in its replay", kernel.name());
        let finding = Finding::new(Kind::HardwareMismatch, message)
            .subject(kernel.name())
            .context(format!("kernel {}<<<{}, {}>>>", kernel.name(), dimensions(grid), dimensions(block)))
            .at(launch.launched_at.clone().map(|line| line.labelled("launched here")))
            .note(format!(
                "word {} (byte {offset}) is {theirs} on the {}, and {ours} here",
                offset / WORD,
                launch.gpu.product
            ))
            .note(format!("in all, the buffer differs in {}", counted(words.len() as u64, "4-byte word")));
        Some(finding.evidence(Evidence::of(Action::Launch).in_kernel(kernel.name()).on(spot.named(name))))
    })
}

fn shown(bytes: &[u8], offset: usize, may_be_float: bool) -> String {
    let word = number(&bytes[offset..bytes.len().min(offset + WORD)]) as u32;
    let float = f32::from_bits(word);
    if may_be_float && !float.is_subnormal() { format!("{float:?} ({word:#010x})") } else { (word as i32).to_string() }
}

/// That of the variable, or of the first parameter that points into it.
fn name_of(kernel: &Kernel, launch: &saved::Launch, buffer: &SavedBuffer) -> Option<String> {
    if let SavedMemory::Variable(name) = &buffer.memory {
        return Some(report::demangle(name));
    }
    let points_there = |bytes: &Range<u32>| {
        let value = &launch.parameters[bytes.start as usize..bytes.end as usize];
        value.len() == 8 && (buffer.address..buffer.end()).contains(&number(value))
    };
    let position = kernel.signature().parameters.iter().position(points_there)?;
    Some(kernel.module().program().parameter_name(kernel.signature(), position)?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing(floats: &[ComparedFloat], ours: &[u32], theirs: &[u32], is_partial: bool) -> Vec<usize> {
        let bytes = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
        let empty = SavedBuffer::new(0, 4 * ours.len() as u64, SavedMemory::Device);
        let buffer = SavedBuffer { before: vec![0; 4 * ours.len()], after: bytes(theirs), ..empty };
        differences(&buffer, &bytes(ours), floats, is_partial)
    }

    #[test]
    fn rounding_passes_only_in_a_kernel_with_floats() {
        let ours = [1.0, 2.0, 3.0, 1e-7, f32::INFINITY, f32::NAN].map(f32::to_bits);
        let theirs = [1.000001, 2.01, 3.0, -1e-7, f32::MAX, 1.0].map(f32::to_bits);
        assert_eq!(differing(&[SINGLE], &ours, &theirs, false), [4, 16, 20]);
        assert_eq!(differing(&[], &ours, &theirs, false), [0, 4, 12, 16, 20]);
    }

    #[test]
    fn small_integers_must_be_equal_beside_floats() {
        let ours = [100_000, -5i32 as u32, 0];
        assert_eq!(differing(&FLOATS[..2], &ours, &[100_001, -6i32 as u32, 1], false), [0, 4, 8]);
    }

    #[test]
    fn what_the_blocks_left_out_would_have_written_is_not_compared() {
        assert_eq!(differing(&[], &[1, 5, 0], &[1, 2, 3], true), [4]);
    }
}
