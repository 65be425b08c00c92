//! What lowering records for observers, and what it refuses. What instructions compute is tested by running them,
//! in the engine's `tests/instructions`.

use crate::{Kernel, LocalVariable, MemoryAccess, MemoryOrder, MemoryScope, Op, Program, Terminator};

fn lower_module(text: &str) -> Kernel {
    let program = Program::from_text(text).unwrap();
    let kernel = program.lower(&program.kernels()[0]);
    assert_eq!(kernel.verify(), Ok(()));
    kernel
}

fn lower(body: &str) -> Kernel {
    lower_module(&format!(
        r#".version 8.0 .target sm_80 .file 1 "user.cu" .file 2 "/cuda/bin/../include/library.h"
        .extern .func missing(); .extern .global .u32 nowhere; .global .u32 g; .extern .func cudaDeviceSynchronize();
        .entry k(.param .u64 argument) {{ .reg .b32 r<2>; .reg .b64 d; .reg .pred p; {body} }}"#
    ))
}

fn terminators(kernel: &Kernel) -> impl Iterator<Item = &Terminator> {
    kernel.functions[Kernel::ENTRY].blocks.iter().map(|block| &block.terminator)
}

fn refusal(kernel: &Kernel) -> Option<&str> {
    terminators(kernel).find_map(|end| if let Terminator::Unsupported(what) = end { Some(&**what) } else { None })
}

fn accesses(kernel: &Kernel) -> Vec<MemoryAccess> {
    kernel.functions[Kernel::ENTRY].instructions().filter_map(|instruction| instruction.op.access().copied()).collect()
}

/// The lines of each store, innermost first.
fn lines_of_stores(kernel: &Kernel) -> Vec<Vec<u32>> {
    let stores =
        kernel.functions[Kernel::ENTRY].instructions().filter(|instruction| matches!(instruction.op, Op::Store(_)));
    stores.map(|store| kernel.sites.places(store.site).map(|place| place.line).collect()).collect()
}

#[test]
fn whatever_is_not_understood_is_refused_by_name() {
    let cases = [
        (
            "tcgen05.wait::ld.sync.aligned;",
            "the instruction `tcgen05.wait::ld.sync.aligned` (its opcode is not implemented)",
        ),
        ("add.novel.s32 r0,\n  r0, 1;", "`add.novel.s32 r0, r0, 1` (`.novel` is not understood here)"),
        ("there: bra.novel there;", "`.novel`"),
        ("exit.novel;", "`.novel`"),
        ("st.novel.shared.u32 [d], r0;", "`.novel`"),
        ("add.rn.rz.f32 r0, r0, r0;", "`.rz`"),
        ("sin.approx.f64 d, d;", "not known for `.f64`"),
        ("add.s32 r0, r0, r0, r0;", "number of operands"),
        ("add.s32 r0, r0, p;", "no `.s32`"),
        ("add.s64 r0, d, d;", "cannot hold"),
        ("add.s32 r2, r0, r0;", "`r2` is not defined"),
        ("mov.u32 r0, %pm0;", "`%pm0`"),
        ("mov.u32 r0, g;", "does not fit"),
        ("ld.shared.u32 r0, [g];", "another state space"),
        ("ld.u32 r0, [nowhere];", "`nowhere` is not defined"),
        ("st.param.u32 [argument], 1;", "read-only"),
        ("{ .param .b32 x; st.param.u32 [x+4], 1; }", "outside a parameter"),
        ("{ inner: } bra inner;", "`inner` is not defined"),
        ("call missing;", "no linked module defines `missing`"),
        ("call cudaDeviceSynchronize;", "a part of the device runtime"),
        ("mov.u32 r0 1;", "the statement `mov.u32 r0 1` (expected `;`, found `1`)"),
    ];
    for (body, cause) in cases {
        let kernel = lower(body);
        assert!(refusal(&kernel).is_some_and(|refusal| refusal.contains(cause)), "{body}: {:?}", refusal(&kernel));
    }
}

#[test]
fn a_refusal_stops_only_the_threads_that_reach_it() {
    assert_eq!(refusal(&lower("bra past; novel; past:")), None);
    for body in ["@p novel;", "@p add.novel.s32 r0, r0, 1;", "there: @p bra.novel there;"] {
        let kernel = lower(body);
        assert!(refusal(&kernel).is_some() && terminators(&kernel).any(|end| *end == Terminator::Exit), "{body}");
    }
}

#[test]
fn accesses_keep_their_part_in_the_memory_model() {
    let kernel = lower(
        "ld.u32 r0, [d]; ld.volatile.u32 r0, [d]; ld.acquire.cta.u32 r0, [d]; st.mmio.relaxed.sys.u32 [d], r0;
        atom.add.u32 r0, [d], 1; atom.add.release.sys.u32 r0, [d], 1; cp.async.cg.shared.global [r0], [d], 16, 16;",
    );
    let expected = [
        MemoryOrder::Plain,
        MemoryOrder::Volatile,
        MemoryOrder::Acquire(MemoryScope::Block),
        MemoryOrder::Relaxed(MemoryScope::System),
        MemoryOrder::Relaxed(MemoryScope::Device),
        MemoryOrder::Release(MemoryScope::System),
        MemoryOrder::Async,
        MemoryOrder::Async,
    ];
    assert_eq!(accesses(&kernel).iter().map(|access| access.order).collect::<Vec<_>>(), expected);
}

#[test]
fn a_load_says_which_bytes_the_program_wanted() {
    let kernel = lower(r#".pragma "used_bytes_mask 0x7"; ld.u32 r0, [d]; ld.u32 r0, [d]; ld.v2.u32 {_, r0}, [d];"#);
    assert_eq!(accesses(&kernel).iter().map(|access| access.used_bytes & 0xff).collect::<Vec<_>>(), [0x07, 0xff, 0xf0]);
}

#[test]
fn inlined_code_knows_the_whole_chain_of_calls() {
    let helper = |line| {
        format!(
            ".loc 1 {line} 1 .loc 1 4 1, function_name a, inlined_at 1 {line} 1
            .loc 2 99 1, function_name b, inlined_at 1 4 1 st.u32 [d], 1;"
        )
    };
    let kernel = lower(&format!("{} {} .loc 1 30 1 .loc 1 0 1 st.u32 [d], 1;", helper(10), helper(20)));
    assert_eq!(lines_of_stores(&kernel), [vec![99, 4, 10], vec![99, 4, 20], vec![30]]);
}

#[test]
fn dwarf_names_variables_and_inlined_calls() {
    let kernel = lower_module(
        r#".version 8.0 .target sm_80, debug .file 1 "user.cu"
        .entry k() {
            .local .b8 depot[16]; .reg .b32 %r<2>;
            begin: .loc 1 3 1 st.local.u32 [depot], %r1;
            call_begin: st.local.u32 [depot], 1; call_end: st.local.u32 [depot], 1;
        }
        .section .debug_abbrev {
            .b8 1, 36, 0, 11, 11, 0, 0
            .b8 2, 46, 1, 17, 1, 0, 0
            .b8 3, 52, 0, 3, 8, 73, 19, 2, 10, 0, 0
            .b8 4, 29, 0, 17, 1, 18, 1, 88, 11, 89, 11, 0, 0, 0
        }
        .section .debug_info {
            .b32 70 .b16 2 .b32 .debug_abbrev .b8 8
            .b8 1, 4
            .b8 2 .b64 begin
            .b8 3, 97, 0 .b32 11 .b8 11, 3 .b64 depot .b8 35, 8
            .b8 3, 115, 0 .b32 11 .b8 5, 144, 177, 228, 149, 1
            .b8 4 .b64 call_begin, call_end .b8 1, 20
            .b8 0
        }"#,
    );
    let function = &kernel.functions[Kernel::ENTRY];
    assert_eq!(*function.locals.raw[0].variables, [LocalVariable { name: "a".into(), offset: 8, bytes: 4 }]);
    assert!(function.instructions().any(|instruction| instruction.op == Op::Undefined(Some("s".into()))));
    assert_eq!(lines_of_stores(&kernel), [vec![3], vec![3, 20], vec![3]]);
}
