//! The forms that a value takes within a segment, and the ways between them.

use engine::WARP;

use super::text::{Text, Ty, Val};

#[derive(Clone)]
pub enum JitOperand {
    /// One scalar for each row of lanes: see [`LaneShape`](crate::analysis::LaneShape).
    Rows { heads: Vec<Val>, slope: i64 },
    /// 32 numbers.
    Lanes(Val),
    /// A predicate, as the bits of one word. Branches and slots want this.
    Bits(Val),
    /// A predicate, as 32 words that are all ones or zero. Comparisons give this, and choices want it. As a vector
    /// of `i1`, LLVM would pack it into bytes and unpack it again.
    Flags(Val),
}

const WORDS: Ty = Ty::I32.times(WARP);

impl JitOperand {
    pub fn uniform(value: Val) -> JitOperand {
        JitOperand::Rows { heads: vec![value], slope: 0 }
    }

    pub fn of_lanes(text: &mut Text, lanes: Val) -> JitOperand {
        if lanes.ty.bits == 1 { JitOperand::Flags(text.cast("sext", &lanes, WORDS)) } else { JitOperand::Lanes(lanes) }
    }

    pub fn as_uniform(&self) -> Option<&Val> {
        match self {
            JitOperand::Rows { heads, slope: 0 } if heads.len() == 1 => heads.first(),
            _ => None,
        }
    }

    /// For a value with a shape, in rows that may be shorter than its own.
    pub fn heads(&self, text: &mut Text, row: usize) -> Vec<Val> {
        let JitOperand::Rows { heads, slope } = self else { unreachable!("a value with a shape has heads") };
        let own_row = WARP / heads.len();
        let head = |lane: usize| match (lane % own_row) as i64 * slope {
            0 => heads[lane / own_row].clone(),
            distance => text.with_constant("add", &heads[lane / own_row], distance as u64),
        };
        (0..WARP).step_by(row).map(head).collect()
    }

    /// As a vector, of `i1` for a predicate.
    pub fn lanes(&self, text: &mut Text) -> Val {
        match self {
            JitOperand::Lanes(lanes) => lanes.clone(),
            JitOperand::Flags(flags) => text.compare_constant("slt", flags, 0),
            JitOperand::Rows { heads, slope } if heads[0].ty.bits > 1 => {
                let row = WARP / heads.len();
                let rows: Vec<Val> = heads.iter().map(|head| text.splat(head, row)).collect();
                let all = text.concatenate(&rows);
                let offsets = || Val::constants(all.ty, |lane| ((lane % row) as i64 * slope) as u64);
                if *slope == 0 { all } else { text.binary("add", &all, &offsets()) }
            }
            JitOperand::Bits(_) | JitOperand::Rows { .. } => {
                let bits = self.bits(text);
                text.spread_bits(&bits)
            }
        }
    }

    /// For a predicate.
    pub fn bits(&self, text: &mut Text) -> Val {
        match self {
            JitOperand::Bits(bits) => bits.clone(),
            JitOperand::Rows { heads, .. } => {
                let row = WARP / heads.len();
                (0..).zip(heads).fold(Val::constant(Ty::I32, 0), |bits, (number, holds)| {
                    let lanes = Val::constant(Ty::I32, ((1 << row) - 1) << (number * row));
                    let of_row = text.select(holds, &lanes, &Val::constant(Ty::I32, 0));
                    text.binary("or", &bits, &of_row)
                })
            }
            JitOperand::Flags(flags) => text.signs(flags),
            JitOperand::Lanes(_) => unreachable!("a predicate has flags instead"),
        }
    }

    /// `op` is a bitwise instruction.
    pub fn logic(text: &mut Text, op: &str, a: &JitOperand, b: &JitOperand) -> JitOperand {
        if let (JitOperand::Flags(a), JitOperand::Flags(b)) = (a, b) {
            return JitOperand::Flags(text.binary(op, a, b));
        }
        let a = a.bits(text);
        let b = b.bits(text);
        JitOperand::Bits(text.binary(op, &a, &b))
    }
}
