//! Gives doubles the NaNs that [`Arith::nan_sources`] asks for.
//!
//! An x86 passes on the NaN of its first operand that has one. But LLVM swaps operands as it pleases, and drops such
//! operations as `x * 1`. So where a NaN's bits can be seen and several could meet, the instruction is written out.

use ir::{Arith, Instruction};
use numeric::{Float, FloatMode};

use super::Translator;
use super::text::{Text, Ty, Val};

/// The doubles in a register of AVX2.
const LANES: usize = 4;

impl Translator<'_> {
    /// None where LLVM's own instruction will do.
    pub fn ordered_arithmetic(&mut self, instruction: &Instruction, op: Arith, operands: &[Val]) -> Option<Val> {
        use Arith::{FAdd, FDiv, FMul, FSub, Fma, FmaFactorsFirst};
        let is_of_doubles =
            op == FmaFactorsFirst || [FAdd, FSub, FMul, Fma, FDiv].map(|op| op(FloatMode::F64)).contains(&op);
        if !is_of_doubles || !self.facts.nans.are_visible(instruction.results[0], Float::F64) {
            return None;
        }
        let values = &instruction.operands;
        let constant = |position: usize| self.facts.constants[values[position]].map(f64::from_bits);
        let is_inert = |position| constant(position).is_some_and(|it| !it.is_nan() && ![0.0, 1.0].contains(&it.abs()));
        if (0..operands.len()).filter(|&position| !is_inert(position)).count() < 2 {
            return None;
        }
        let may_be_nan = |position| constant(position).is_none_or(f64::is_nan);
        let text = &mut *self.text;
        let a = &operands[0];
        let b = &operands[1];
        Some(match op {
            FAdd(_) => in_order(text, "add", &[b, a]),
            FMul(_) => in_order(text, "mul", &[b, a]),
            FDiv(_) => in_order(text, "div", &[a, b]),
            FSub(_) if !may_be_nan(0) || !may_be_nan(1) => in_order(text, "sub", &[a, b]),
            FSub(_) => in_order(text, "fmadd231", &[b, &Val::constant(a.ty, (-1f64).to_bits()), a]),
            Fma(_) if constant(1) == Some(-1.0) => in_order(text, "sub", &[&operands[2], a]),
            Fma(_) if may_be_nan(0) && may_be_nan(2) && values[0] != values[1] => {
                let gives_way = is_nan(text, &operands[2]);
                let a = text.select(&gives_way, &Val::constant(a.ty, 0), a);
                in_order(text, "fmadd231", &[b, &a, &operands[2]])
            }
            // In a polynomial, the later factor is not needed again and the addend is.
            _ if !may_be_nan(2) => in_order(text, "fmadd132", &[&operands[2], a, b]),
            _ => in_order(text, "fmadd231", &[b, a, &operands[2]]),
        })
    }
}

/// The x86's instruction of this name, on the bits of doubles. A third operand shares the result's register.
pub fn in_order(text: &mut Text, name: &str, operands: &[&Val]) -> Val {
    let lanes = operands[0].ty.lanes;
    let width = lanes.min(LANES);
    let ty = Ty::I64.float().times(width);
    let suffix = if width == 1 { "sd" } else { "pd" };
    let constraints = if operands.len() == 3 { "=x,x,x,0" } else { "=x,x,x" };
    let numbers: Vec<Val> = operands.iter().map(|bits| text.cast("bitcast", bits, bits.ty.float())).collect();
    let compute = |first: usize| {
        let part = |number: &Val| if lanes == width { number.clone() } else { text.part(number, first, width) };
        let arguments = numbers.iter().map(part).map(|part| part.to_string()).collect::<Vec<_>>().join(", ");
        let code = format!(r#"asm "v{name}{suffix} $2, $1, $0", "{constraints}""#);
        text.value(ty, format_args!("call {ty} {code}({arguments}) nounwind readnone"))
    };
    let parts: Vec<Val> = (0..lanes).step_by(width).map(compute).collect();
    let result = text.concatenate(&parts);
    text.cast("bitcast", &result, operands[0].ty)
}

pub fn is_nan(text: &mut Text, bits: &Val) -> Val {
    let number = text.cast("bitcast", bits, bits.ty.float());
    text.compare("uno", &number, &number)
}
