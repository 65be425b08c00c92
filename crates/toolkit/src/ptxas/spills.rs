//! Where `ptxas` spills registers. PTX does not say, so this reads the kernel's machine code.
//!
//! Nothing here runs that code. So each of its basic blocks that spills is described by what tells how often it runs:
//! the lines of PTX that it was made from, the loops around it, and how far `ptxas` has unrolled it.

use std::collections::BTreeMap;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::listing::{self, SassBlock, SassInstruction};
use super::{PtxasJob, nvdisasm};
use crate::process::capture;
use crate::{Cache, CacheKey, Error, Overlay, Progress, Result, Toolkit};

/// What `nvdisasm` writes beside a spill, in recent releases.
const MARK: &str = "SpillRefill";
/// Blocks with fewer kinds of instruction are too small to be told from each other.
const FEWEST_TO_COMPARE: usize = 4;

/// One machine instruction that stores or reloads registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spill {
    pub is_store: bool,
    /// In the thread's stack frame.
    pub offset: u32,
    pub bytes: u8,
    /// Of the PTX.
    pub line: u32,
}

/// A basic block of machine code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpillingBlock {
    pub spills: Vec<Spill>,
    /// The line of the branch that ends it, if one does.
    pub branch: Option<u32>,
    /// The lines of its other instructions that have no predicate.
    pub lines: Vec<u32>,
    /// The same of its function's first block.
    pub entry_lines: Vec<u32>,
    /// The loops around it, within its function.
    pub depth: u32,
    /// How many rounds of the PTX's loop it does at once.
    pub rounds: u32,
}

/// The blocks in which `kernel` and its callees spill. The other arguments are those of [`super::kernel_resources`].
///
/// This fetches `nvdisasm` if there is none. Answers are cached.
pub fn kernel_spills(
    ptx: &str,
    kernel: &str,
    architecture: u32,
    build_options: &str,
    progress: &dyn Progress,
) -> Result<Vec<SpillingBlock>> {
    let cache = Cache::open()?;
    let toolkit = Toolkit::find(&cache)?;
    // With all of the text, so that its lines keep their numbers.
    let assembly = PtxasJob { ptx: ptx.trim_end_matches('\0'), ..PtxasJob::new(ptx, architecture, build_options) };
    let key = CacheKey::of(("spills", toolkit.identity(), &assembly, kernel));
    if let Some(known) = cache.read(key).and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        return Ok(known);
    }

    let overlay = Overlay::open(&cache, &toolkit)?;
    let mut disassembler = Command::new(nvdisasm::find_or_install(&cache, &overlay, progress)?);
    let staging = cache.staging()?;
    assembly.run_in(staging.path(), &overlay, &["-lineinfo", "--entry", kernel, "-o", "kernel.cubin"])?;
    disassembler.current_dir(staging.path()).env_remove("LD_PRELOAD");
    disassembler.args(["--print-code", "--print-line-info-ptx", "kernel.cubin"]);
    let finished = capture(disassembler)?;
    if !finished.status.success() {
        return Err(Error::Disassemble { output: finished.output.trim_end().to_owned() });
    }
    let blocks = spilling_blocks(&finished.output, ptx);
    if let Ok(bytes) = serde_json::to_vec(&blocks) {
        let _ = cache.write(key, &bytes);
    }
    Ok(blocks)
}

pub(crate) fn spilling_blocks(listing: &str, ptx: &str) -> Vec<SpillingBlock> {
    let has_marks = listing.contains(MARK);
    let ptx: Vec<&str> = ptx.lines().collect();
    let is_spill = |instruction: &&SassInstruction| match has_marks {
        true => instruction.operands.contains(MARK),
        false => !ptx.get((instruction.line as usize).wrapping_sub(1)).is_some_and(|text| may_reach_the_frame(text)),
    };
    let mut found = Vec::new();
    for blocks in listing::functions(listing) {
        let bodies: Vec<_> = blocks.iter().map(BlockWork::of).collect();
        for (index, block) in blocks.iter().enumerate() {
            let spills: Vec<_> = block.instructions.iter().filter(is_spill).filter_map(frame_access).collect();
            if !spills.is_empty() && !is_slow_path(block) && !is_lesser_copy(&bodies, index) {
                found.push(SpillingBlock {
                    spills,
                    branch: block.instructions.last().filter(|last| last.ends_block()).map(|last| last.line),
                    lines: lines_of(block),
                    entry_lines: lines_of(&blocks[0]),
                    depth: block.depth,
                    rounds: bodies[index].rounds,
                });
            }
        }
    }
    found
}

/// Of a line of PTX.
fn may_reach_the_frame(text: &str) -> bool {
    let mut words = text.split_whitespace().filter(|word| word.starts_with("ld.") || word.starts_with("st."));
    words.any(|opcode| [".global", ".shared", ".const", ".param"].iter().all(|space| !opcode.contains(space)))
}

/// If it loads or stores at a fixed distance from the stack pointer, `R1`.
fn frame_access(instruction: &SassInstruction) -> Option<Spill> {
    let is_store = match instruction.name() {
        "STL" => true,
        "LDL" => false,
        _ => return None,
    };
    let offset = match instruction.operands.split_once("[R1")?.1.split_once(']')?.0 {
        "" => 0,
        distance => u32::from_str_radix(distance.strip_prefix("+0x")?, 16).ok()?,
    };
    let bits = instruction.opcode.split('.').find_map(|suffix| suffix.parse::<u8>().ok()).unwrap_or(32);
    Some(Spill { is_store, offset, bytes: bits / 8, line: instruction.line })
}

fn lines_of(block: &SassBlock) -> Vec<u32> {
    let sure = block.instructions.iter().filter(|instruction| !instruction.is_predicated);
    sure.filter(|instruction| frame_access(instruction).is_none()).map(|instruction| instruction.line).collect()
}

/// Divisions and roots branch to a call for operands that are rare.
fn is_slow_path(block: &SassBlock) -> bool {
    let is_helper = |operands: &str| operands.contains("slowpath") || operands.contains("_f64_full");
    block.instructions.iter().any(|instruction| instruction.name() == "CALL" && is_helper(instruction.operands))
}

/// What a block does of the program's own work.
struct BlockWork<'a> {
    /// By line and opcode.
    counts: BTreeMap<(u32, &'a str), u32>,
    depth: u32,
    rounds: u32,
}

impl<'a> BlockWork<'a> {
    fn of(block: &SassBlock<'a>) -> BlockWork<'a> {
        let mut counts = BTreeMap::new();
        for instruction in block.instructions.iter().filter(|i| frame_access(i).is_none() && !i.opcode.contains("MOV"))
        {
            *counts.entry((instruction.line, instruction.opcode)).or_default() += 1;
        }
        // Unrolling repeats all but the loop's own counting.
        let total: u32 = counts.values().sum();
        let repeats = |rounds: &u32| 4 * counts.values().filter(|&count| count % rounds == 0).sum::<u32>() > 3 * total;
        let rounds = [16, 8, 4, 2].into_iter().find(repeats).filter(|_| block.depth > 0).unwrap_or(1);
        BlockWork { counts, depth: block.depth, rounds }
    }

    fn is_mostly_in(&self, other: &BlockWork) -> bool {
        let shared = self.counts.keys().filter(|key| other.counts.contains_key(key)).count();
        shared >= FEWEST_TO_COMPARE && 2 * shared > self.counts.len()
    }
}

/// Whether the block does the rounds that an unrolled loop leaves over, or is another version of one. All the rounds
/// are counted as the main version's.
fn is_lesser_copy(bodies: &[BlockWork], index: usize) -> bool {
    let rank = |index: usize| (bodies[index].depth, bodies[index].rounds, std::cmp::Reverse(index));
    (0..bodies.len()).any(|other| rank(other) > rank(index) && bodies[index].is_mostly_in(&bodies[other]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line is a label, or a line of PTX and an instruction.
    fn listing(code: &str) -> String {
        let expand = |line: &str| match line.split_once(' ') {
            Some((number, rest)) => format!("\t//## File \"ptx\", line {number}\n  /*0000*/  {rest} ;\n"),
            None => format!("{line}\n"),
        };
        code.lines().map(str::trim).map(expand).fold("  .type k,@function\nk:\n".to_owned(), |text, line| text + &line)
    }

    #[test]
    fn an_unrolled_loop_stands_for_its_remainder_and_a_slow_path_for_nothing() {
        let round = "5 LDG.E R2, [R4]\n6 FMUL R2, R2, R2\n7 FADD R3, R3, R2\n8 STG.E [R4], R3\n";
        let reload = "7 LDL.LU.64 R2, [R1+0x18] (*\"SpillRefill\"*)\n";
        let code = format!(
            "1 S2R R0, SR_TID.X\n2 STL [R1], R0 (*\"SpillRefill\"*)\n3 STL [R1+0x8], R0\n\
             .L_x_0:\n{round}{reload}{round}9 @P0 BRA `(.L_x_0)\n\
             {round}{reload}10 @P0 BRA `(.L_x_1)\n\
             {reload}10 CALL.REL.NOINC `($__internal_0_$__cuda_sm3x_div_rn_noftz_f32_slowpath)\n\
             .L_x_1:\n11 EXIT\n.L_x_2:\n{reload}11 BRA `(.L_x_2)"
        );
        let blocks = spilling_blocks(&listing(&code), "");
        let facts: Vec<_> = blocks.iter().map(|block| (block.depth, block.rounds, block.branch)).collect();
        assert_eq!(facts, [(0, 1, None), (1, 2, Some(9))]);
        assert_eq!(blocks[0].spills, [Spill { is_store: true, offset: 0, bytes: 4, line: 2 }]);
        assert_eq!(blocks[1].spills, [Spill { is_store: false, offset: 24, bytes: 8, line: 7 }]);
    }

    #[test]
    fn without_marks_a_spill_is_an_access_to_the_frame_that_the_ptx_lacks() {
        let ptx = "st.local.u32 [%rd1], %r1;\nld.global.u32 %r2, [%rd2];\nret;";
        let code = "1 STL [R1], R0\n2 STL [R1+0x4], R0\n2 LDL R0, [R12]\n3 EXIT";
        let blocks = spilling_blocks(&listing(code), ptx);
        assert_eq!(blocks[0].spills, [Spill { is_store: true, offset: 4, bytes: 4, line: 2 }]);
    }
}
