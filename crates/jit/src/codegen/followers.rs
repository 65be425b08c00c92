//! Goes on from a block that has finished to the next, as [`Followers`] describes.

use std::mem::offset_of;

use engine::native::{File, Followers, Handover, Listing, WarpHeader, layout, stop};
use ir::{Axis, FunctionId, IndexVec, Instruction, Op, Special, Value};

use super::arith::ArithTranslation;
use super::dispatch::{DISPATCH, FIRST_WARP, LAST_WARP, UNFINISHED};
use super::paths::word;
use super::registers::file;
use super::text::{Text, Ty, Val};
use crate::analysis::ValueFacts;

/// The block that leads back to the dispatch, and the warp that it brings.
pub const NEXT_BLOCK: &str = "next_block";
pub const LEADER: &str = "%leader";

const FOLLOWERS: usize = layout::HANDOVER + offset_of!(Handover, followers);

pub struct BlockPrologue<'a> {
    listing: &'a Listing,
    facts: &'a IndexVec<FunctionId, ValueFacts>,
}

impl<'a> BlockPrologue<'a> {
    /// None if the interpreter has to start each block. It alone sets a block's clock, and watches it wait.
    pub fn of(listing: &'a Listing, facts: &'a IndexVec<FunctionId, ValueFacts>) -> Option<BlockPrologue<'a>> {
        let uses_clock = |op: &Op| matches!(op, Op::Sleep | Op::Special(Special::Cycles | Special::Nanoseconds));
        let mut instructions = listing.kernel().functions.iter().flat_map(ir::Function::instructions);
        if listing.may_poll() || instructions.any(|found| uses_clock(&found.op)) {
            return None;
        }
        let prologue = BlockPrologue { listing, facts };
        prologue.write(&mut Text::default()).map(|()| prologue)
    }

    fn write(&self, text: &mut Text) -> Option<()> {
        for (function, instruction) in self.listing.block_prologue()? {
            let value = self.compute(text, function, instruction)?;
            let bits = text.resize(&value, 64);
            text.store(&bits, &file(File::Invariant), self.listing.slot(function, instruction.results[0]).offset());
        }
        Some(())
    }

    fn compute(&self, text: &mut Text, function: FunctionId, instruction: &Instruction) -> Option<Val> {
        let operands: Vec<Val> = instruction.operands.iter().map(|&value| self.read(text, function, value)).collect();
        match instruction.op {
            Op::Special(Special::BlockIndex(axis)) => Some(text.load(Ty::I32, "%machine", block_index(axis))),
            // A cluster of several blocks has no followers.
            Op::Special(Special::ClusterRank) => Some(word(0)),
            Op::Index(stride) => Some(text.index(&operands[0], &operands[1], stride)),
            Op::Arith(op) => {
                let constant = self.facts[function].constants[*instruction.operands.last()?];
                let may_be_subnormal = [true; 3];
                ArithTranslation { text, operands, constant, may_be_subnormal, shows_nan_bits: &|_| true }.translate(op)
            }
            _ => None,
        }
    }

    fn read(&self, text: &mut Text, function: FunctionId, value: Value) -> Val {
        let ty = Ty::of(self.listing.kernel().functions[function].types[value]);
        if let Some(bits) = self.facts[function].constants[value] {
            return Val::constant(ty, bits);
        }
        let bits = text.load(Ty::I64, &file(File::Invariant), self.listing.slot(function, value).offset());
        text.resize(&bits, ty.bits)
    }

    /// Ends the basic block in which a formation has finished. Warps' headers are `stride` bytes apart.
    pub fn go_on(&self, text: &mut Text, stride: usize) {
        let field = |text: &mut Text, offset| text.load(Ty::I64, "%machine", FOLLOWERS + offset);
        let executed = text.executed();
        let count = field(text, offset_of!(Followers, count));
        let until = field(text, offset_of!(Followers, until));
        let conditions = vec![text.compare_constant("ne", &count, 0), text.compare("ult", &executed, &until)];
        let may_go_on = text.all(conditions).expect("there are some");
        text.unless(&may_go_on, false, |text| text.stop(stop::FINISHED, 0));

        let started_at = field(text, offset_of!(Followers, started_at));
        let length = text.binary("sub", &executed, &started_at);
        let longest = field(text, offset_of!(Followers, longest));
        let longest = text.intrinsic("umax", &[&longest, &length]);
        text.store(&longest, "%machine", FOLLOWERS + offset_of!(Followers, longest));
        text.store(&executed, "%machine", FOLLOWERS + offset_of!(Followers, started_at));
        let allowance = field(text, offset_of!(Followers, allowance));
        let limit = text.binary("add", &executed, &allowance);
        text.store(&limit, "%machine", layout::LOOP_LIMIT);

        add_to(text, Ty::I64, FOLLOWERS + offset_of!(Followers, count), -1);
        add_to(text, Ty::I64, layout::BLOCK, 1);
        add_to(text, Ty::I32, block_index(Axis::X), 1);
        self.write(text).expect("it was tried");
        restart_warps(text, stride);
    }
}

fn block_index(axis: Axis) -> usize {
    layout::BLOCK_INDEX + axis as usize * size_of::<u32>()
}

fn add_to(text: &mut Text, ty: Ty, field: usize, amount: i64) {
    let old = text.load(ty, "%machine", field);
    let new = text.with_constant("add", &old, amount as u64);
    text.store(&new, "%machine", field);
}

fn restart_warps(text: &mut Text, stride: usize) {
    text.load_as(LEADER, "%machine", FIRST_WARP);
    let last = text.load(Ty::PTR, "%machine", LAST_WARP);
    let [_, members] = text.repeat([Val::named(Ty::PTR, LEADER), word(0)], |text, [warp, members]| {
        // The kernel starts with the first segment.
        text.store(&word(0), &warp.name, offset_of!(WarpHeader, next));
        text.store(&word(u32::MAX), &warp.name, offset_of!(WarpHeader, live));
        let following = Val::named(Ty::PTR, &text.offset(&warp.name, stride));
        (text.compare("ne", &warp, &last), [following, text.with_constant("add", &members, 1)])
    });
    text.store(&members, "%machine", UNFINISHED);
    let last_lanes = text.load(Ty::I32, "%machine", FOLLOWERS + offset_of!(Followers, last_lanes));
    text.store(&last_lanes, &last.name, offset_of!(WarpHeader, live));
    let lanes = text.load(Ty::I32, LEADER, offset_of!(WarpHeader, live));
    text.activate(&lanes);
    text.jump(NEXT_BLOCK);
    text.label(NEXT_BLOCK);
    text.jump(DISPATCH);
}
