//! Fuses products into sums as `ptxas` does. PTX allows that where neither instruction names a rounding, and the
//! result then has other bits. The rule was read from the machine code that `ptxas` makes of generated kernels:
//!
//! - A product is fused only if every use of it is a sum that could take it: one of the same format and `.ftz`, in the
//!   same *stretch* of code, whose other term is not that product too. A negation may lie between.
//! - A stretch ends with its block, and at whatever `ptxas` expands into branches or calls.
//! - Products with one use go first. Then each sum in turn takes the product with fewer uses, or else its first.
//!   The other term has to be computed, so no later sum takes it.
//! - All this comes before equal expressions are merged.

use numeric::{Arith, FloatMode, Int};
use rustc_hash::{FxHashMap, FxHashSet};

use super::emitter::Emitter;
use super::{control, dead};
use crate::{Function, Instruction, Op, Value};

struct FusableProduct {
    factors: [Value; 2],
    mode: FloatMode,
    stretch: usize,
    /// The sums that could take it.
    uses: usize,
    /// Whether its rounded value is needed anyway.
    is_needed: bool,
}

/// A value that is a product, or the negation of one.
#[derive(Clone, Copy)]
struct ProductTerm {
    product: usize,
    is_negated: bool,
}

struct FusableSum {
    result: Value,
    terms: [Option<ProductTerm>; 2],
}

/// `unrounded` has the results of the products, sums and negations that may take part.
pub(crate) fn contract(function: &mut Function, unrounded: &FxHashSet<Value>) {
    let has = |is_wanted: fn(&Op) -> bool| {
        function.instructions().any(|it| is_wanted(&it.op) && unrounded.contains(&it.results[0]))
    };
    if !has(|op| matches!(op, Op::Arith(Arith::FMul(_))))
        || !has(|op| matches!(op, Op::Arith(Arith::FAdd(_) | Arith::FSub(_))))
    {
        return;
    }
    control::drop_trivial_parameters(function);
    dead::drop_dead_values(function);
    control::merge_blocks(function);

    let mut survey = FusionSurvey::of(function, unrounded);
    let fused = survey.choose();
    for block in &mut function.blocks {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if let Some(&(side, term)) = instruction.results.first().and_then(|result| fused.get(result)) {
                let site = instruction.site;
                let code = Emitter { types: &mut function.types, instructions: &mut block.instructions, site };
                fuse(code, &mut instruction, side, &survey.products[term.product], term.is_negated);
            }
            block.instructions.push(instruction);
        }
    }
}

#[derive(Default)]
struct FusionSurvey {
    products: Vec<FusableProduct>,
    terms: FxHashMap<Value, ProductTerm>,
    sums: Vec<FusableSum>,
    stretch: usize,
}

impl FusionSurvey {
    /// The blocks must be in reverse postorder.
    fn of(function: &Function, unrounded: &FxHashSet<Value>) -> FusionSurvey {
        let mut survey = FusionSurvey::default();
        for block in &function.blocks {
            for instruction in &block.instructions {
                match (&instruction.op, &instruction.results[..]) {
                    (&Op::Arith(op), &[result]) if unrounded.contains(&result) => {
                        survey.add(op, &instruction.operands, result);
                    }
                    // A debugger must see the very bits that the kernel computes without it.
                    (Op::Hook { .. }, _) => {}
                    _ => instruction.operands.iter().for_each(|&operand| survey.need(operand)),
                }
                survey.stretch += usize::from(ends_a_stretch(&instruction.op));
            }
            block.terminator.used().for_each(|value| survey.need(value));
            survey.stretch += 1;
        }
        survey
    }

    fn need(&mut self, value: Value) {
        if let Some(term) = self.terms.get(&value) {
            self.products[term.product].is_needed = true;
        }
    }

    /// `value` as a term, if its product is of this stretch and its mode `fits`. Otherwise it is needed.
    fn term(&mut self, value: Value, fits: impl Fn(FloatMode) -> bool) -> Option<ProductTerm> {
        let term = *self.terms.get(&value)?;
        let product = &mut self.products[term.product];
        let can_be_fused = product.stretch == self.stretch && fits(product.mode);
        product.is_needed |= !can_be_fused;
        can_be_fused.then_some(term)
    }

    fn add(&mut self, op: Arith, operands: &[Value], result: Value) {
        match (op, operands) {
            (Arith::FMul(mode), &[a, b]) => {
                self.need(a);
                self.need(b);
                self.terms.insert(result, ProductTerm { product: self.products.len(), is_negated: false });
                self.products.push(FusableProduct {
                    factors: [a, b],
                    mode,
                    stretch: self.stretch,
                    uses: 0,
                    is_needed: false,
                });
            }
            (Arith::FNeg(mode), &[a]) => {
                if let Some(term) = self.term(a, |own| own.format == mode.format && (own.ftz || !mode.ftz)) {
                    self.terms.insert(result, ProductTerm { is_negated: !term.is_negated, ..term });
                }
            }
            (Arith::FAdd(mode) | Arith::FSub(mode), &[a, b]) => {
                let terms = [a, b].map(|value| self.term(value, |own| own == mode));
                terms.iter().flatten().for_each(|term| self.products[term.product].uses += 1);
                if matches!(terms, [Some(first), Some(second)] if first.product == second.product) {
                    self.need(a);
                }
                self.sums.push(FusableSum { result, terms });
            }
            _ => operands.iter().for_each(|&operand| self.need(operand)),
        }
    }

    /// For the result of each sum that takes a product: which of its operands that is, and the term.
    fn choose(&mut self) -> FxHashMap<Value, (usize, ProductTerm)> {
        let mut fused = FxHashMap::default();
        for most_uses in [1, usize::MAX] {
            self.sums.retain(|sum| {
                let product = |term: ProductTerm| &self.products[term.product];
                let sides = (0..2).filter_map(|side| Some((side, sum.terms[side]?)));
                let free = sides.filter(|&(_, term)| !product(term).is_needed && product(term).uses <= most_uses);
                let Some((side, term)) = free.min_by_key(|&(_, term)| product(term).uses) else { return true };
                fused.insert(sum.result, (side, term));
                if let Some(other) = sum.terms[1 - side] {
                    self.products[other.product].is_needed = true;
                }
                false
            });
        }
        fused
    }
}

fn ends_a_stretch(op: &Op) -> bool {
    match *op {
        Op::Arith(Arith::Div(int) | Arith::Rem(int)) => int != Int::U32,
        Op::Arith(Arith::FDiv(_) | Arith::Sqrt(_)) => true,
        Op::Fence(_) | Op::Call(_) | Op::CallIndirect | Op::Service(_) => true,
        _ => false,
    }
}

/// Turns a sum into a fused multiply-add of `product`, which was its operand on `side`.
fn fuse(mut code: Emitter, sum: &mut Instruction, side: usize, product: &FusableProduct, is_negated: bool) {
    let subtracts = matches!(sum.op, Op::Arith(Arith::FSub(_)));
    let negation = Arith::FNeg(FloatMode::nearest(product.mode.format));
    let mut negated_if = |negates: bool, value| if negates { code.arith(negation, &[value]) } else { value };
    let [a, b] = product.factors;
    let b = negated_if(is_negated != (subtracts && side == 1), b);
    let addend = negated_if(subtracts && side == 0, sum.operands[1 - side]);
    sum.op = Op::Arith(Arith::Fma(product.mode));
    sum.operands = [a, b, addend][..].into();
}
