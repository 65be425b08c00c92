//! Compares an index with a bound, as most branches do, without a vector: the lanes that pass are a run of bits.

use engine::WARP;
use numeric::{Int, Relation};

use super::operand::JitOperand;
use super::text::{Text, Ty, Val};

/// None unless one side rises by one from lane to lane, and the other is flat.
pub fn compare(
    text: &mut Text,
    relation: Relation,
    int: Int,
    operands: &[JitOperand],
    may_wrap: bool,
) -> Option<JitOperand> {
    let [JitOperand::Rows { heads: left, slope: left_slope }, JitOperand::Rows { heads: right, slope: right_slope }] =
        operands
    else {
        return None;
    };
    let rows = Some(left.len().max(right.len())).filter(|&rows| rows <= 2 && left[0].ty == Ty::I32)?;
    let is_swapped = match (left_slope, right_slope) {
        (1, 0) => false,
        (0, 1) => true,
        _ => return None,
    };
    let row = WARP / rows;
    let mut bits = Val::constant(Ty::I32, 0);
    let [heads, bounds] = [is_swapped, !is_swapped].map(|side| operands[usize::from(side)].heads(text, row));
    // Each ordering is "below" a bound that may be one higher, or its opposite.
    let is_inclusive = matches!(relation, Relation::Le | Relation::Gt) != is_swapped;
    let is_opposite = match relation {
        Relation::Eq | Relation::Ne => relation == Relation::Ne,
        _ => matches!(relation, Relation::Ge | Relation::Gt) != is_swapped,
    };
    for (first, (head, bound)) in (0..WARP).step_by(row).zip(heads.iter().zip(&bounds)) {
        let passing = if matches!(relation, Relation::Eq | Relation::Ne) {
            let lane = text.binary("sub", bound, head);
            from_lane(text, &Val::constant(Ty::I64, 1), &lane)
        } else {
            let [head, bound] =
                [head, bound].map(|word| text.with_constant("xor", word, u64::from(int.is_signed()) << 31));
            let [wide_head, bound] = [&head, &bound].map(|word| text.resize(word, 64));
            let bound = text.with_constant("add", &bound, is_inclusive.into());
            let room = text.intrinsic("usub.sat", &[&bound, &wide_head]);
            let before = lowest(text, &room);
            if may_wrap {
                // Lanes from the one whose index is zero on pass again.
                let again = lowest(text, &bound);
                let zero = text.binary("sub", &Val::constant(Ty::I32, 0), &head);
                let after = from_lane(text, &again, &zero);
                text.binary("or", &before, &after)
            } else {
                before
            }
        };
        let passing = text.resize(&passing, 32);
        let in_row = text.with_constant("and", &passing, (1 << row) - 1);
        let in_place = text.with_constant("shl", &in_row, first as u64);
        bits = text.binary("or", &bits, &in_place);
    }
    Some(JitOperand::Bits(text.with_constant("xor", &bits, if is_opposite { u64::MAX } else { 0 })))
}

fn lowest(text: &mut Text, count: &Val) -> Val {
    let count = text.intrinsic("umin", &[count, &Val::constant(Ty::I64, WARP as u64)]);
    let beyond = text.binary("shl", &Val::constant(Ty::I64, 1), &count);
    text.with_constant("sub", &beyond, 1)
}

fn from_lane(text: &mut Text, bits: &Val, lane: &Val) -> Val {
    let lane = text.intrinsic("umin", &[lane, &Val::constant(Ty::I32, WARP as u64)]);
    let lane = text.resize(&lane, 64);
    text.binary("shl", bits, &lane)
}
