use warpglass_numeric::Arith::{self, *};
use warpglass_numeric::Int::{S32, S64, U32, U64};
use warpglass_numeric::Relation::Lt;
use warpglass_numeric::Type::{B32, B64, Pred};

use crate::eval;

const ONES: u64 = 0xffff_ffff;
const TOP: u64 = 0x8000_0000;

#[test]
fn edges_give_what_ptx_says() {
    let table: &[(Arith, &[u64], u64)] = &[
        (Add(B32), &[ONES, 2], 1),
        (Sub(B32), &[0, 1], ONES),
        (Mul(B64), &[!0, !0], 1),
        (Xor(Pred), &[1, 1], 0),
        (Select(B64), &[0, 5, !0], !0),
        (Shl(B32), &[3, 31], TOP),
        (Shl(B32), &[1, 32], 0),
        (Shl(B64), &[1, 64], 0),
        (Shr(U32), &[TOP, 32], 0),
        (Shr(S32), &[TOP, 4], 0xf800_0000),
        (Shr(S32), &[TOP, ONES], ONES),
        (Shr(S64), &[1 << 63, 256], !0),
        (Shr(U64), &[1 << 63, 63], 1),
        (MulHigh(S32), &[ONES, 2], ONES),
        (MulHigh(U32), &[ONES, 2], 1),
        (MulHigh(S64), &[1 << 63, 1 << 63], 1 << 62),
        (MulHigh(U64), &[!0, !0], !0 - 1),
        (Div(S32), &[ONES - 6, 2], ONES - 2),
        (Div(S32), &[TOP, ONES], TOP),
        (Div(U32), &[7, 0], ONES),
        (Div(S64), &[7, 0], !0),
        (Rem(S32), &[ONES - 6, 2], ONES),
        (Rem(S64), &[1 << 63, !0], 0),
        (Rem(U64), &[7, 0], !0),
        (Min(S32), &[TOP, 1], TOP),
        (Min(U32), &[TOP, 1], 1),
        (Max(S64), &[!0, 0], 0),
        (Compare(Lt, S32), &[TOP, 0], 1),
        (Compare(Lt, S64), &[TOP, 0], 0),
        (SignExtend, &[TOP], !0 << 31),
        (ZeroExtend, &[TOP], TOP),
        (Truncate, &[!0], ONES),
        (PopCount(B64), &[!0], 64),
        (LeadingZeros(B32), &[0], 32),
        (LeadingZeros(B64), &[TOP], 32),
        (BitReverse(B32), &[3], 0xc000_0000),
        (Permute, &[0x3322_1100, 0xf766_5544, 0xabcd_9f41], 0x00ff_4411),
        (FunnelLeft, &[0x1234_5678, 0x9abc_def0, 8], 0xbcde_f012),
        (FunnelLeft, &[1, 2, 99], 1),
        (FunnelLeft, &[1, 2, 0], 2),
        (FunnelRight, &[0x1234_5678, 0x9abc_def0, 8], 0xf012_3456),
        (FunnelRight, &[1, 2, 99], 2),
    ];
    for &(operation, operands, expected) in table {
        assert_eq!(eval(operation, operands), expected, "{operation} of {operands:#x?}");
        if let (true, &[a, b]) = (operation.is_commutative(), operands) {
            assert_eq!(eval(operation, &[b, a]), expected, "{operation} swapped");
        }
    }
}
