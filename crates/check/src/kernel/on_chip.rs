//! The shadows of a resident block, and accesses to its threads' local memory.

use std::ops::Range;

use engine::{AccessKind, At, Lanes, Operand, Request};
use gpu::sync::lock;

use super::inspection::Inspection;
use super::mistakes::{LaneAccess, OnChipVariable, VariableKind, fits};
use super::plan::{CheckPlan, IntendedObject};
use super::shared::shared_extent;
use crate::scene::Scene;
use crate::unset::TouchedMemory;
use crate::unset::accumulators::{AccumulatorMark, Products};
use crate::unset::cells::{LocalShadows, ShadowCells, ShadowWords, words_of};
use crate::unset::shadow::{FRESH, GAP, SET, UnsetHome, UnsetOrigin, UnsetShadow};

/// The shadows of one resident block.
pub struct BlockShadows {
    pub shared: ShadowWords,
    warps: Vec<Stack>,
    /// By warp.
    pub products: Vec<Products>,
}

/// The local memory of one warp.
#[derive(Default)]
struct Stack {
    rows: LocalShadows,
    /// The address and the number in the plan of the named objects that began last. This serves only to word findings:
    /// lanes in different functions have different objects at one address. They are disjoint and sorted, since
    /// unoptimised template code has thousands.
    named: Vec<(u32, usize)>,
}

fn object_at(named: &[(u32, usize)], plan: &CheckPlan, address: u64) -> Option<(u32, usize)> {
    let &(start, object) = named[..named.partition_point(|&(start, _)| u64::from(start) <= address)].last()?;
    (address - u64::from(start) < plan.locals[object].bytes.into()).then_some((start, object))
}

impl BlockShadows {
    pub fn new(scene: &Scene<'_>, warps: u64) -> BlockShadows {
        let shared = ShadowWords::filled(scene.shared.bytes.div_ceil(4) as usize, SET);
        BlockShadows {
            shared,
            warps: (0..warps).map(|_| Stack::default()).collect(),
            products: vec![Products::default(); warps as usize],
        }
    }

    /// For a block that begins.
    pub fn clear(&mut self, scene: &Scene<'_>, plan: &CheckPlan) {
        if !self.shared.is_wholly_set() {
            self.shared.mark(0..u64::MAX, false);
        }
        plan.users_shared.iter().for_each(|&id| self.shared.mark(shared_extent(scene, 0, id), true));
        self.products.fill(Products::default());
        for stack in &mut self.warps {
            stack.rows.clear();
            stack.named.clear();
        }
    }

    pub fn local_begins(&mut self, plan: &CheckPlan, at: &At, number: usize, address: Operand<'_>) {
        let object = &plan.locals[number];
        let start = address.lane(at.lanes.first()) as u32;
        let stack = &mut self.warps[at.warp as usize];
        let words = |bytes: &Range<u32>| (start + bytes.start) / 4..(start + bytes.end).div_ceil(4);
        let all = words(&(0..object.bytes));
        let used = words(&object.variable);
        stack.rows.fill(all.start..used.start, at.lanes, GAP);
        stack.rows.fill(used.end..all.end, at.lanes, GAP);
        stack.rows.fill(used, at.lanes, if object.is_users { FRESH } else { SET });
        if object.is_users && object.bytes > 0 {
            let first = stack.named.partition_point(|&(other, id)| other + plan.locals[id].bytes <= start);
            let end = stack.named.partition_point(|&(other, _)| other < start + object.bytes);
            stack.named.splice(first..end, object.name.is_some().then_some((start, number)));
        }
    }

    pub fn dynamic_local_begins(&mut self, at: &At, address: Operand<'_>, bytes: Operand<'_>) {
        let start = address.lane(at.lanes.first()) as u32;
        let most = at.lanes.into_iter().map(|lane| bytes.lane(lane) as u32).fold(0, u32::max);
        let stack = &mut self.warps[at.warp as usize];
        stack.rows.fill(start / 4..(start + most).div_ceil(4), at.lanes, FRESH);
        stack.named.truncate(stack.named.partition_point(|&(other, _)| other < start));
    }
}

impl Inspection<'_, '_> {
    /// Gives the lanes to veto.
    #[inline]
    pub(super) fn local_request(&mut self, at: &At, request: &Request<'_>) -> Lanes {
        let intended = match self.plan.intended[at.site] {
            Some(IntendedObject::Local(object)) => self.plan.locals[object].start(request).map(|start| (start, object)),
            _ => None,
        };
        let rows = &self.seats[at.rank as usize].warps[at.warp as usize].rows;
        let is_right = match intended {
            Some((start, object)) => fits(request, self.plan.locals[object].extent(start)),
            None => fits(request, 0..request.local_bytes.into()) && !rows.meet_gap(request, at.lanes),
        };
        if is_right {
            self.follow_local(at, request);
            return Lanes::NONE;
        }
        let may_access = |&lane: &usize| self.may_access_local(LaneAccess { at, request, lane }, intended);
        let lanes: Lanes = at.lanes.into_iter().filter(may_access).collect();
        if !lanes.is_empty() {
            self.follow_local(&At { lanes, ..*at }, &request.of_lanes(lanes));
        }
        at.lanes - lanes
    }

    #[inline(never)]
    fn may_access_local(&mut self, access: LaneAccess<'_>, intended: Option<(u32, usize)>) -> bool {
        let LaneAccess { at, request, lane } = access;
        let plan = self.plan;
        let stack = &mut self.seats[at.rank as usize].warps[at.warp as usize];
        let whole_stack = 0..request.local_bytes.into();
        let used = access.used();
        let is_inside = match intended {
            Some((start, object)) => access.is_within(self.scene, plan.locals[object].extent(start)),
            None => {
                let mut words = used.start / 4..used.end.div_ceil(4);
                access.is_within(self.scene, whole_stack.clone()) && words.all(|word| stack.rows.get(word, lane) != GAP)
            }
        };
        if is_inside && access.is_aligned() {
            return true;
        }
        let object = intended.or_else(|| object_at(&stack.named, plan, access.address()));
        let variable = OnChipVariable {
            kind: VariableKind::Local,
            symbol: object.and_then(|(_, object)| plan.locals[object].name.as_deref()),
            shared: None,
            extent: object.map_or(whole_stack, |(start, object)| plan.locals[object].extent(start)),
        };
        if is_inside && request.kind == AccessKind::Store {
            words_of(request, lane, 0).for_each(|word| stack.rows.put(word, lane, SET));
        }
        if !self.carrier.excused().contains(lane) {
            lock(self.mistakes).in_variable(self.scene, access, &variable);
        }
        false
    }

    #[inline]
    fn follow_local(&mut self, at: &At, request: &Request<'_>) {
        let plan = self.plan;
        let Stack { rows, named } = &mut self.seats[at.rank as usize].warps[at.warp as usize];
        let word = request.spread.lowest / 4;
        let may_hold_marks =
            plan.has_products && request.access.element_bytes == 4 && request.spread.lowest == request.spread.highest;
        if may_hold_marks && request.kind == AccessKind::Load {
            let mark = |word| rows.common(word, at.lanes).filter(|&shadow| AccumulatorMark::of(shadow).is_some());
            let words = word..word + u64::from(request.access.count);
            if words.clone().all(|word| mark(word).is_some()) {
                let results = self.carrier.shadows.results().iter_mut();
                return results.zip(words.filter_map(mark)).for_each(|(result, mark)| result.fill(mark));
            }
        }
        let object = |address: u64| object_at(named, plan, address).map(|(_, object)| object);
        let name = |address| Some(plan.locals[object(address)?].name.as_deref()?.to_owned());
        let origin = &|address| UnsetOrigin { home: UnsetHome::Local, name: name(address), read_at: None };
        let identity = &|address| object(address).map_or(u64::MAX, |object| object as u64);
        let local = &|address| object_at(named, plan, address).map(|(start, object)| plan.locals[object].extent(start));
        let memory =
            TouchedMemory { cells: rows, start: 0, keeps_unset_bits: true, rows: None, origin, identity, local };
        self.carrier.access(self.scene, at, request, memory);
        if may_hold_marks && request.kind == AccessKind::Store && !self.carrier.stores_unset(at.lanes) {
            for (word, shadow) in (word as u32..).zip(self.carrier.shadows.operands.iter().skip(1)) {
                rows.fill(word..word + 1, at.lanes, shadow.lane(at.lanes.first()) as UnsetShadow);
            }
        }
    }
}
