//! The blocks that belong to no segment: the way in, and the ways on to the next path and the next warp.

use std::mem::offset_of;

use engine::native::{File, Handover, Listing, NOWHERE, NativeHost, SegmentId, WarpHeader, layout, stop};

use super::control::{body, gate};
use super::followers::{BlockPrologue, LEADER, NEXT_BLOCK};
use super::paths::{StackedPath, WAITING, word};
use super::registers::file;
use super::text::{Text, Ty, Val};
use crate::analysis::SegmentFlow;

/// A step has faulted.
pub const FAULT: &str = "fault";
/// Goes on with the waiting path on top, if there is one.
pub const NEXT_PATH: &str = "next_path";
/// No lane of the warp is left.
pub const ENDED: &str = "ended";
pub const NEXT_WARP: &str = "next_warp";

/// Goes on where `%warp` stands.
pub const DISPATCH: &str = "dispatch";

pub const FIRST_WARP: usize = layout::HANDOVER + offset_of!(Handover, first);
pub const LAST_WARP: usize = layout::HANDOVER + offset_of!(Handover, last);
pub const UNFINISHED: usize = layout::HANDOVER + offset_of!(Handover, unfinished);

/// The function's first block is among them. Each warp has `heads` after its header.
pub fn shared_blocks(
    text: &mut Text,
    listing: &Listing,
    flows: &[SegmentFlow],
    heads: usize,
    prologue: Option<&BlockPrologue<'_>>,
) {
    text.begin_entry();
    text.load_as(&file(File::Scratch), "%host", offset_of!(NativeHost, scratch));
    text.load_as(&file(File::Invariant), "%host", offset_of!(NativeHost, invariant));
    text.load_as("%clearances", "%host", offset_of!(NativeHost, clearances));
    text.load_as("%given", "%machine", layout::HANDOVER + offset_of!(Handover, warp));
    text.jump(DISPATCH);

    dispatch(text, listing, prologue.is_some());
    next_warp(text, listing, heads);
    next_path(text, flows);
    ended(text, listing);
    match prologue {
        Some(prologue) => prologue.go_on(text, WarpHeader::stride(heads)),
        None => text.stop(stop::FINISHED, 0),
    }
    text.label(FAULT);
    text.stop(stop::FAULT, 0);
}

/// After a poll, the interpreter has to see whether the warp only waits.
pub fn can_switch_warps(text: &mut Text, listing: &Listing) -> Val {
    let fields = [FIRST_WARP].into_iter().chain(listing.may_poll().then_some(layout::LOOP_LIMIT));
    let is_set = |field| {
        let value = text.load(Ty::I64, "%machine", field);
        text.compare_constant("ne", &value, 0)
    };
    let mut conditions: Vec<Val> = fields.map(is_set).collect();
    if listing.is_traced() {
        let executed = text.executed();
        let end = text.load(Ty::I64, "%machine", layout::HANDOVER + offset_of!(Handover, slice_end));
        conditions.push(text.compare("ult", &executed, &end));
    }
    text.all(conditions).expect("there are some")
}

fn dispatch(text: &mut Text, listing: &Listing, has_followers: bool) {
    /// Up to this many comparisons are quicker than a jump through a table.
    const FEW: usize = 4;
    text.label(DISPATCH);
    let from_next_block = if has_followers { format!(", [{LEADER}, %{NEXT_BLOCK}]") } else { String::new() };
    text.line(format_args!("%warp = phi ptr [%given, %entry], [%following, %{NEXT_WARP}]{from_next_block}"));
    for own in [File::Scalars, File::Masks, File::Words, File::Doubles] {
        text.load_as(&file(own), "%warp", offset_of!(WarpHeader, files) + own as usize * size_of::<usize>());
    }
    let segments = listing.segments();
    let next = text.load(Ty::I32, "%warp", offset_of!(WarpHeader, next));
    let usual: Vec<SegmentId> = segments.iter().filter_map(|segment| segment.after_barrier).rev().chain([0]).collect();
    for &id in usual.iter().filter(|_| usual.len() <= FEW) {
        let is_here = text.compare("eq", &next, &word(id));
        let otherwise = text.fresh_label();
        text.branch(&is_here, &body(id), &otherwise);
        text.label(&otherwise);
    }
    text.switch(&next, NEXT_WARP, (0..segments.len() as SegmentId).map(|id| (id, body(id))));
}

fn next_warp(text: &mut Text, listing: &Listing, heads: usize) {
    text.label(NEXT_WARP);
    if listing.is_traced() {
        let executed = text.executed();
        let turn = text.load(Ty::I64, "%machine", layout::HANDOVER + offset_of!(Handover, turn));
        let limit = text.binary("add", &executed, &turn);
        text.store(&limit, "%machine", layout::LOOP_LIMIT);
    }
    let [first, last] = [FIRST_WARP, LAST_WARP].map(|field| text.load(Ty::PTR, "%machine", field));
    let is_last = text.compare("eq", &last, &Val::named(Ty::PTR, "%warp"));
    let after = text.offset("%warp", WarpHeader::stride(heads));
    text.line(format_args!("%following = select {is_last}, {first}, ptr {after}"));
    let live = text.load(Ty::I32, "%following", offset_of!(WarpHeader, live));
    text.activate(&live);
    text.jump(DISPATCH);
}

fn next_path(text: &mut Text, flows: &[SegmentFlow]) {
    let [some_wait, has_lanes, never] = [(); 3].map(|()| text.fresh_label());
    text.label(NEXT_PATH);
    let waiting = text.load(Ty::I32, "%machine", WAITING);
    let is_empty = text.compare("eq", &waiting, &word(0));
    text.branch(&is_empty, ENDED, &some_wait);

    text.label(&some_wait);
    let top = StackedPath::top(text, &waiting);
    let active = top.activate(text);
    let have_ended = text.compare("eq", &active, &word(0));
    text.branch(&have_ended, NEXT_PATH, &has_lanes);
    text.label(&has_lanes);
    let places = (0..).zip(flows).filter(|(_, flow)| flow.is_rejoin_point || flow.is_second_side);
    text.switch(&top.segment, &never, places.map(|(id, _)| (id, gate(id))));
    text.label(&never);
    text.line(format_args!("unreachable"));
}

/// Leaves open the basic block in which all warps have ended.
fn ended(text: &mut Text, listing: &Listing) {
    text.label(ENDED);
    let can_switch = can_switch_warps(text, listing);
    text.unless(&can_switch, false, |text| text.stop(stop::ENDED, 0));
    text.store(&word(NOWHERE), "%warp", offset_of!(WarpHeader, next));
    let unfinished = text.load(Ty::I32, "%machine", UNFINISHED);
    let unfinished = text.with_constant("sub", &unfinished, 1);
    text.store(&unfinished, "%machine", UNFINISHED);
    let is_finished = text.compare("eq", &unfinished, &word(0));
    let finished = text.fresh_label();
    text.branch(&is_finished, &finished, NEXT_WARP);
    text.label(&finished);
}
