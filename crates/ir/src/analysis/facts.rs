//! Carries a fact about each value, such as what it points into, from definitions to uses and round loops.

use index_vec::{IndexVec, index_vec};

use super::Cfg;
use crate::{Function, Instruction, Value};

pub trait Fact: Copy + PartialEq {
    /// What holds of a value that may be either of two. Facts may only get weaker by this, and only a few times.
    fn either(self, other: Self) -> Self;
}

/// The fact about each value. `outside` is that of the function's parameters, and `of_results` gives that of an
/// instruction's results from those of its operands.
pub fn trace<F: Fact>(
    function: &Function,
    cfg: &Cfg,
    outside: F,
    of_results: impl Fn(&Instruction, &IndexVec<Value, F>) -> F,
) -> IndexVec<Value, F> {
    let values = function.types.len();
    let mut known = KnownFacts { facts: index_vec![outside; values], is_met: index_vec![false; values] };
    // In this order a value is met before its uses, so only an edge that goes back can call for another round.
    let mut again = true;
    while std::mem::take(&mut again) {
        for &id in &cfg.order {
            let block = &function.blocks[id];
            for instruction in &block.instructions {
                let fact = of_results(instruction, &known.facts);
                instruction.results.iter().for_each(|&result| _ = known.allow(result, fact));
            }
            for edge in block.terminator.edges() {
                for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                    again |= known.allow(parameter, known.facts[argument]) && cfg.goes_back(id, edge.target);
                }
            }
        }
    }
    known.facts
}

struct KnownFacts<F> {
    facts: IndexVec<Value, F>,
    is_met: IndexVec<Value, bool>,
}

impl<F: Fact> KnownFacts<F> {
    /// Records that `value` may be as `fact` says, and returns whether that changed anything.
    fn allow(&mut self, value: Value, fact: F) -> bool {
        let was_met = std::mem::replace(&mut self.is_met[value], true);
        let fact = if was_met { self.facts[value].either(fact) } else { fact };
        std::mem::replace(&mut self.facts[value], fact) != fact
    }
}

/// A property that a value may have.
impl Fact for bool {
    fn either(self, other: bool) -> bool {
        self | other
    }
}
