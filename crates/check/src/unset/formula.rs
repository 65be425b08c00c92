//! A run of arithmetic whose intermediate values need no shadow register. While its inputs are set, as they nearly
//! always are, the whole of it costs one test; otherwise it is worked through again here, bit by bit.

use engine::Operand;
use ir::{Arith, SiteId};
use smallvec::SmallVec;

use super::rules::{Partial, only_moves, unset_bits};
use super::shadow::{LineId, Unset, UnsetHistory};

/// Its hook takes the shadows of the first `shadowed` inputs, and then all the inputs.
pub struct Formula {
    pub shadowed: usize,
    /// The last gives the result.
    pub steps: Vec<FormulaStep>,
    /// See [`cancels`].
    pub terms_cancel: bool,
}

pub struct FormulaStep {
    pub op: Arith,
    /// Positions in the list of the inputs, followed by the results of the steps.
    pub operands: SmallVec<[usize; 3]>,
    pub site: SiteId,
}

impl Formula {
    /// Whether it may do no more than pack, unpack or choose among its inputs.
    pub fn may_only_move(&self) -> bool {
        self.steps.iter().all(|step| only_moves(step.op, [Partial { value: 0, unset: 0 }; 3]))
    }

    /// What is unset in one lane's result.
    pub fn apply(
        &self,
        operands: &[Operand<'_>],
        lane: usize,
        history: &mut UnsetHistory,
        mut line_of: impl FnMut(&mut UnsetHistory, SiteId) -> LineId,
    ) -> Option<Unset> {
        let (shadows, inputs) = operands.split_at(self.shadowed);
        let unset_input = |position: usize| history.record(shadows.get(position)?.lane(lane) as u32);
        let mut known: SmallVec<[(u64, Option<Unset>); 32]> =
            inputs.iter().enumerate().map(|(position, input)| (input.lane(lane), unset_input(position))).collect();
        for FormulaStep { op, operands, site } in &self.steps {
            let operands = [0, 1, 2].map(|position| operands.get(position).map_or((0, None), |&index| known[index]));
            let partials = operands.map(|(value, unset)| Partial { value, unset: unset.map_or(0, |unset| unset.bits) });
            let is_cancelled = self.terms_cancel && cancels(*op, operands[0].1, operands[1].1);
            let bits = if is_cancelled { 0 } else { unset_bits(*op, partials) };
            let unset = (bits != 0).then(|| cause(*op, partials, operands.map(|(_, unset)| unset))).flatten();
            let unset = unset.map(|unset| {
                let computed_at =
                    unset.computed_at.or_else(|| (!only_moves(*op, partials)).then(|| line_of(history, *site)));
                Unset { bits, computed_at, ..unset }
            });
            known.push((op.eval(partials.map(|partial| partial.value)), unset));
        }
        known.last()?.1
    }
}

/// A scan gets its exclusive sums as `inclusive - own`, which are set even where the thread's own value is not.
fn cancels(op: Arith, total: Option<Unset>, term: Option<Unset>) -> bool {
    matches!(op, Arith::Sub(_)) && total.is_some_and(|total| total.computed_at.is_some()) && term.is_some()
}

/// The first operand that would make the result unset by itself, or else the first that is unset.
fn cause(op: Arith, partials: [Partial; 3], operands: [Option<Unset>; 3]) -> Option<Unset> {
    let suffices = |&alone: &usize| {
        let only = |position: usize| Partial {
            unset: if position == alone { partials[alone].unset } else { 0 },
            ..partials[position]
        };
        unset_bits(op, [0, 1, 2].map(only)) != 0
    };
    (0..3).find(suffices).map_or_else(|| operands.into_iter().flatten().next(), |position| operands[position])
}
