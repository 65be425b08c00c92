//! Finds and tests accesses whose lanes lie anywhere in one region. All 32 are tested at once.

use engine::WARP;
use ir::{Space, Stride, Value};

use super::guards::{Cleared, IndexBounds};
use super::{AccessFamily, Scattered};
use crate::analysis::Ceiling;
use crate::codegen::Translator;
use crate::codegen::text::{Text, Ty, Val, unwrapped_heads};

/// Whether each lane's distance from the first key is below the count.
fn all_below(text: &mut Text, distances: &Val, count: &Val) -> Val {
    // AVX2 has no maximum of 64-bit numbers.
    let mut greatest = distances.clone();
    while greatest.ty.bits == 32 && greatest.ty.lanes > 8 {
        let half = greatest.ty.lanes / 2;
        let [low, high] = [0, half].map(|first| text.part(&greatest, first, half));
        greatest = text.intrinsic("umax", &[&low, &high]);
    }
    let count = text.splat(count, greatest.ty.lanes);
    let is_outside = text.compare("uge", &greatest, &count);
    let outside = text.cast("sext", &is_outside, greatest.ty);
    text.is_all_zero(&outside)
}

impl Translator<'_> {
    pub(super) fn locate_lanes(&mut self, family: AccessFamily) -> Scattered {
        let Some((index, stride)) = family.index else { return self.locate_addresses(family) };
        let prepared = self.clear_indices(family, self.reach(family), unwrapped_heads(0, stride.signed));
        match prepared.or_else(|| self.clear_indices_from_base(family)) {
            Some(cleared) => self.locate_indices(index, stride, cleared),
            None => self.locate_addresses(family),
        }
    }

    fn locate_indices(&mut self, index: Value, stride: Stride, cleared: IndexBounds) -> Scattered {
        let IndexBounds { clearance: Cleared { first, count, scale, .. }, origin, from_zero } = cleared;
        let mut indices = self.read_lanes(index);
        let first = self.text.splat(&first, WARP);
        if let Some(idle) = self.idle_lanes() {
            indices = self.text.select(&idle, &first, &indices);
        }
        let tested = self.ceiling(index).map(|ceiling| {
            let ceiling = self.text.resize(&ceiling, 64);
            let spares_the_test = self.text.compare("slt", &ceiling, &from_zero);
            self.text.begin_rare(&spares_the_test, false)
        });
        let distances = self.text.binary("sub", &indices, &first);
        let passes = all_below(self.text, &distances, &count);
        self.require(vec![passes]);
        if let Some(tested) = tested {
            self.text.jump(&tested);
            self.text.label(&tested);
        }
        Scattered { data: origin, offsets: indices, are_signed: stride.signed, scale }
    }

    fn ceiling(&mut self, index: Value) -> Option<Val> {
        let (bound, less) = match self.facts.ceilings[index]? {
            Ceiling::Constant(most) => return Some(Val::constant(Ty::I32, most.into())),
            Ceiling::AtMost(bound) => (bound, 0),
            Ceiling::Below(bound) => (bound, 1),
        };
        let bound = self.read(bound);
        Some(self.text.with_constant("sub", bound.as_uniform()?, less))
    }

    fn locate_addresses(&mut self, family: AccessFamily) -> Scattered {
        let reach = self.reach(family);
        let mut addresses = self.read_lanes(family.address);
        if let Some((index, stride)) = family.index {
            let indices = self.read_lanes(index);
            addresses = self.text.index(&addresses, &indices, stride);
        }
        let clearance = self.clear_addresses(family, reach.clone());
        let idle = self.idle_lanes();
        let text = &mut *self.text;
        let addresses = text.resize(&addresses, family.address_bits());
        let first = text.splat(&clearance.first, WARP);
        let mut offsets = text.binary("sub", &addresses, &first);
        if let Some(idle) = idle {
            offsets = text.select(&idle, &Val::constant(offsets.ty, 0), &offsets);
        }
        let mut conditions = vec![all_below(text, &offsets, &clearance.count)];
        if !self.is_proved_aligned(family) {
            // An offset is as aligned as its address if the region's start is.
            let start = self.text.with_constant("add", &clearance.first, reach.start as u64);
            conditions.extend([self.is_aligned(family, &offsets), self.is_aligned(family, &start)]);
        }
        self.require(conditions);

        if family.space == Space::Local {
            let text = &mut *self.text;
            let word = text.with_constant("and", &offsets, !3);
            let byte = text.with_constant("and", &offsets, 3);
            let row = text.with_constant("mul", &word, WARP as u64);
            let within = text.binary("add", &byte, &Val::constants(offsets.ty, |lane| 4 * lane as u64));
            offsets = text.binary("add", &row, &within);
        }
        Scattered { data: clearance.data, offsets, are_signed: false, scale: 1 }
    }
}
