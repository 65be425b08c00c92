//! Special registers.

use numeric::Int;

use super::{Expr, LowerResult, Lowering, refuse};
use crate::{Arith, Axis, Op, SharedVariable, Special, Type};

/// What cooperative groups keep in a block's reserved shared memory, for tiles of more than one warp.
const RESERVED_SHARED_BYTES: u32 = 288;

impl<'a> Lowering<'a> {
    pub fn special_register(&mut self, name: &str, part: Option<&str>) -> LowerResult<Expr<'a>> {
        let code = self.code;
        let narrow = |special| code.value(Op::Special(special), &[], Type::B32);
        let wide = |special| code.value(Op::Special(special), &[], Type::B64);
        let high = |special| (wide(special) >> 32).to(Type::B32);
        let from_own_lane = |bits: u32| code.word(bits) << narrow(Special::Lane);
        let cluster = |axis| narrow(Special::ClusterSize(axis));
        let by_cluster = |op: fn(Int) -> Arith, blocks, axis| narrow(blocks).binary(op(Int::U32), cluster(axis));
        let axis = match part {
            None => None,
            Some("x") => Some(Axis::X),
            Some("y") => Some(Axis::Y),
            Some("z") => Some(Axis::Z),
            Some(part) => return refuse(format!("`{name}` has no component `.{part}`")),
        };
        Ok(match (name, axis) {
            ("%tid", Some(axis)) => narrow(Special::ThreadIndex(axis)),
            ("%ntid", Some(axis)) => narrow(Special::BlockSize(axis)),
            ("%ctaid", Some(axis)) => narrow(Special::BlockIndex(axis)),
            ("%nctaid", Some(axis)) => narrow(Special::GridSize(axis)),
            ("%clusterid", Some(axis)) => by_cluster(Arith::Div, Special::BlockIndex(axis), axis),
            ("%nclusterid", Some(axis)) => by_cluster(Arith::Div, Special::GridSize(axis), axis),
            ("%cluster_ctaid", Some(axis)) => by_cluster(Arith::Rem, Special::BlockIndex(axis), axis),
            ("%cluster_nctaid", Some(axis)) => cluster(axis),
            ("%cluster_ctarank", None) => narrow(Special::ClusterRank),
            ("%cluster_nctarank", None) => cluster(Axis::X) * cluster(Axis::Y) * cluster(Axis::Z),
            ("%is_explicit_cluster", None) => narrow(Special::IsExplicitCluster).differs(0),
            ("%laneid", None) => narrow(Special::Lane),
            ("%lanemask_eq", None) => from_own_lane(1),
            ("%lanemask_ge", None) => from_own_lane(!0),
            ("%lanemask_gt", None) => from_own_lane(!1),
            ("%lanemask_lt", None) => !from_own_lane(!0),
            ("%lanemask_le", None) => !from_own_lane(!1),
            ("%warpid", None) => narrow(Special::Warp),
            ("%nwarpid", None) => narrow(Special::WarpsPerSm),
            ("%smid", None) => narrow(Special::Sm),
            ("%nsmid", None) => narrow(Special::SmCount),
            ("%gridid", None) => wide(Special::GridId),
            ("%clock" | "%clock64", None) => wide(Special::Cycles),
            ("%clock_hi", None) => high(Special::Cycles),
            ("%globaltimer" | "%globaltimer_lo", None) => wide(Special::Nanoseconds),
            ("%globaltimer_hi", None) => high(Special::Nanoseconds),
            ("%envreg1", None) => high(Special::GridWorkspace),
            ("%envreg2", None) => wide(Special::GridWorkspace).to(Type::B32),
            ("%dynamic_smem_size", None) => narrow(Special::DynamicSharedBytes),
            ("%total_smem_size" | "%aggr_smem_size", None) => narrow(Special::TotalSharedBytes),
            ("%reserved_smem_offset_1", None) => {
                let name = SharedVariable::RESERVED.into();
                let id = self.assembly.shared_id(None, || SharedVariable {
                    name,
                    bytes: Some(RESERVED_SHARED_BYTES),
                    align: 16,
                });
                code.value(Op::SharedAddress(id), &[], Type::B32)
            }
            _ => return refuse(format!("`{name}` is neither declared nor a special register that is implemented")),
        })
    }
}
