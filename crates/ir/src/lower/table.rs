//! Every opcode that can be lowered. `docs/reference/instructions.md` is this table, written out.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::instructions::*;
use super::{LowerResult, Lowering};

pub type Lower = fn(&mut Lowering) -> LowerResult;

/// Who deals with an instruction's predicate.
#[derive(Clone, Copy)]
pub enum Guarding {
    /// The lowering itself: it only writes registers, which then keep their old values, or it is a branch.
    Itself,
    /// A branch around the lowering.
    Around,
}

pub struct OpcodeRow {
    /// With spaces between them.
    opcodes: &'static str,
    pub guarding: Guarding,
    pub lower: Lower,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual page shows it"))]
    notes: &'static str,
}

const fn pure(opcodes: &'static str, lower: Lower, notes: &'static str) -> OpcodeRow {
    OpcodeRow { opcodes, guarding: Guarding::Itself, lower, notes }
}

const fn effect(opcodes: &'static str, lower: Lower, notes: &'static str) -> OpcodeRow {
    OpcodeRow { opcodes, guarding: Guarding::Around, lower, notes }
}

#[rustfmt::skip]
static FAMILIES: &[(&str, &[OpcodeRow])] = &[
    ("Integer and floating-point arithmetic", &[
        pure("add sub", |l| by_type(l, integer::add_or_subtract, float::arithmetic), "Also packed pairs and mixed precision."),
        pure("mul mad", |l| by_type(l, integer::multiply, float::arithmetic), "A `mul` is fused into an `add` or a `sub` [where `ptxas` would](agreement.md)."),
        pure("div", |l| by_type(l, integer::divide, approximate::divide), "Integer division by zero gives all ones."),
        pure("abs", |l| by_type(l, integer::absolute, float::change_sign), ""),
        pure("neg", |l| by_type(l, integer::negate, float::change_sign), ""),
        pure("min max", |l| by_type(l, integer::min_or_max, float::min_or_max), ""),
    ]),
    ("Integers", &[
        pure("addc subc", integer::add_or_subtract, ""),
        pure("madc mul24 mad24", integer::multiply, ""),
        pure("rem", integer::remainder, "The result has the sign of the dividend."),
        pure("sad", integer::add_distance, ""),
        pure("dp4a dp2a", integer::dot_product, ""),
    ]),
    ("Floats", &[
        pure("fma", float::arithmetic, "Not `.oob`."),
        pure("sqrt", approximate::square_root, ""),
        pure("rcp", approximate::reciprocal, ""),
        pure("rsqrt", approximate::reciprocal_root, ""),
        pure("sin cos lg2 ex2 tanh", approximate::function, "These, and all `.approx` and `.full` forms, give an H100's bits."),
        pure("copysign", float::copy_sign, ""),
        pure("testp", float::classify, ""),
    ]),
    ("Bits", &[
        pure("and or xor", bits::and_or_xor, ""),
        pure("not", bits::not, ""),
        pure("cnot", bits::logical_not, ""),
        pure("lop3", bits::truth_table, ""),
        pure("shl shr", bits::shift, ""),
        pure("shf", bits::funnel_shift, ""),
        pure("popc clz", bits::count_bits, ""),
        pure("brev", bits::reverse, ""),
        pure("bfind", bits::find_highest, ""),
        pure("fns", bits::find_nth, ""),
        pure("bfe", bits::extract_field, ""),
        pure("bfi", bits::insert_field, ""),
        pure("szext", bits::extend_field, ""),
        pure("bmsk", bits::make_mask, ""),
        pure("prmt", bits::permute, ""),
    ]),
    ("Video", &[
        pure("vadd vsub vabsdiff vmin vmax vshl vshr vset", video::scalar, ""),
        pure("vmad", video::multiply_add, ""),
        pure("vadd2 vsub2 vavrg2 vabsdiff2 vmin2 vmax2 vset2", video::simd, ""),
        pure("vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4 vset4", video::simd, ""),
    ]),
    ("Comparison and conversion", &[
        pure("setp", compare::set_predicate, ""),
        pure("set", compare::set, ""),
        pure("selp", compare::select, ""),
        pure("slct", compare::select_by_sign, ""),
        pure("mov", movement::mov, "Of the special registers, not `%pm`, `%current_graph_exec`, or an `%envreg` but 1 and 2."),
        pure("cvt", convert::convert, "Not `.rs`, `.ue8m0x2`, or the formats of 4 and 6 bits."),
        pure("cvta", movement::convert_address, "Addresses have 64 bits."),
        pure("isspacep", movement::is_in_space, ""),
        pure("mapa", movement::map_to_block, ""),
        pure("getctarank", movement::block_of_address, ""),
    ]),
    ("Memory", &[
        effect("ld ldu", memory::load, "Eviction priorities and prefetch sizes have no effect."),
        effect("st", |l| bulk::send_or(l, memory::store), "Not `.bulk`, nor `.async` to global memory."),
        effect("atom red", |l| bulk::send_or(l, atomic::atomic), "Not `red.async` to global memory."),
        effect("cp", copy::copy, "Not Blackwell's `.tile::gather4`, `.tile::scatter4`, `.im2col::w` or `.cta_group::2`. A prefetch is only checked."),
        effect("tensormap", bulk::tensor_map, "Not Blackwell's types and swizzles."),
        pure("prefetch prefetchu applypriority discard", memory::cache_hint, "No effect."),
        pure("createpolicy", memory::create_policy, "A policy has no effect."),
        effect("alloca", memory::alloca, ""),
        pure("stacksave stackrestore", memory::stack_mark, "Memory from `alloca` lasts until the function returns."),
    ]),
    ("Synchronisation", &[
        effect("bar barrier", synchronise::barrier, ""),
        effect("fence membar", synchronise::fence, "Every fence is a full fence."),
        effect("mbarrier", mbarrier::mbarrier, ""),
        effect("nanosleep", synchronise::sleep, ""),
        effect("griddepcontrol", synchronise::grid_dependency, "Kernels never overlap here, so it matters only to `check`."),
        effect("clusterlaunchcontrol", copy::launch_control, "No block is ever cancelled."),
    ]),
    ("Warps", &[
        effect("shfl", collective::shuffle, ""),
        effect("vote", collective::vote, ""),
        effect("match", collective::find_equals, ""),
        effect("redux", collective::reduce, ""),
        effect("elect", collective::elect, "The lowest lane is chosen."),
        effect("activemask", collective::active_mask, ""),
    ]),
    ("Matrices", &[
        effect("wmma", matrix::wmma, ""),
        effect("mma", matrix::mma, "Dense and sparse. Not block-scaled, or on floats of 4 and 6 bits."),
        effect("wgmma", wgmma::wgmma, "Dense and sparse. A product is computed when it is issued."),
        effect("ldmatrix stmatrix", matrix::move_tiles, "The shape `.m8n8`."),
        effect("movmatrix", matrix::movmatrix, ""),
    ]),
    ("Textures and surfaces", &[
        effect("tex", texture::tex, "On objects, not references. Not multisampled, and with no depth comparison."),
        effect("tld4", texture::tld4, "With no depth comparison."),
        effect("txq suq", texture::query, "Not the channels' type or order, the memory layout or the number of samples."),
        effect("suld", texture::suld, ""),
        effect("sust", texture::sust, "Not the formatted `sust.p`."),
    ]),
    ("Control", &[
        pure("bra", control::branch, ""),
        effect("brx", control::branch_by_index, "An index past the end of the list traps."),
        effect("call", control::call, "The device supplies `vprintf`, `__assertfail`, `malloc`, `free` and its runtime."),
        effect("ret", control::ret, ""),
        effect("exit trap brkpt", control::end_thread, "`brkpt` traps."),
        pure("pmevent setmaxnreg", control::hardware_hint, "No effect."),
    ]),
];

pub fn find(opcode: &str) -> Option<&'static OpcodeRow> {
    static ROWS: LazyLock<FxHashMap<&str, &OpcodeRow>> = LazyLock::new(|| {
        let rows = FAMILIES.iter().flat_map(|family| family.1);
        rows.flat_map(|row| row.opcodes.split(' ').map(move |opcode| (opcode, row))).collect()
    });
    ROWS.get(opcode).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTRODUCTION: &str = "\
# PTX instructions

Warpglass runs the instructions below, with the types and modifiers that the PTX manual gives them, except where a
note says otherwise. A program may contain others. If a thread reaches one, Warpglass names it with its source line and
exits with status 125.

<!-- Written from crates/ir/src/lower/table.rs by `UPDATE_DOCS=1 cargo test -p warpglass-ir manual_page`. -->
";

    fn manual_page() -> String {
        let mut page = String::from(INTRODUCTION);
        for (title, rows) in FAMILIES {
            page += &format!("\n## {title}\n\n| Opcodes | Notes |\n|---|---|\n");
            let names = |opcodes: &str| format!("`{}`", opcodes.replace(' ', "`, `"));
            let plain: Vec<_> = rows.iter().filter(|row| row.notes.is_empty()).map(|row| row.opcodes).collect();
            if !plain.is_empty() {
                page += &format!("| {} | |\n", names(&plain.join(" ")));
            }
            for row in rows.iter().filter(|row| !row.notes.is_empty()) {
                page += &format!("| {} | {} |\n", names(row.opcodes), row.notes);
            }
        }
        page
    }

    #[test]
    fn the_manual_page_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/instructions.md");
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, manual_page()).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == manual_page(), "run this test with UPDATE_DOCS=1");
    }

    #[test]
    fn no_opcode_has_two_rows() {
        for row in FAMILIES.iter().flat_map(|family| family.1) {
            assert!(row.opcodes.split(' ').all(|opcode| std::ptr::eq(find(opcode).unwrap(), row)), "{}", row.opcodes);
        }
    }
}
