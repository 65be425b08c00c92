//! What the passes make of a kernel. That results stay the same is tested by running kernels, in the engine.

use super::{BoundsLimit, forward_locals};
use crate::{Function, Kernel, MemoryAccess, Op, Program, Space, Terminator};

fn optimised(items: &str, body: &str) -> Kernel {
    let program = Program::from_text(&format!(
        ".version 8.0 .target sm_80 {items}
        .entry k(.param .u64 argument) {{ .reg .b32 r; .reg .b64 d<4>; .reg .pred p; {body} }}"
    ))
    .unwrap();
    let mut kernel = program.lower(&program.kernels()[0]);
    super::optimise(&mut kernel);
    kernel
}

#[test]
fn an_access_gets_its_space_only_if_that_is_certain() {
    // `d0` points into shared memory, `d1` is the kernel's argument, and `d2` could be anything.
    let start = "cvta.shared.u64 d0, s; ld.param.u64 d1, [argument]; ld.global.u64 d2, [d1]; setp.eq.u64 p, d2, 0;";
    let round = "shr.u64 d3, d0, 4; shl.b64 d3, d3, 4;";
    let cases = [
        ("div.u64 d3, d1, 24; mad.lo.u64 d3, d3, 24, d1;", Space::Global),
        ("mad.lo.u64 d3, d2, 12, d0;", Space::Shared),
        ("sub.u64 d3, d0, 4096; mad.lo.u64 d3, d2, 4, d3;", Space::Shared),
        ("mov.u64 d3, d0; again: add.u64 d3, d3, 4; @p bra again;", Space::Shared),
        ("add.u64 d3, d0, d1; sub.u64 d3, d3, d0; add.u64 d3, d3, d1;", Space::Global),
        ("selp.u64 d3, d0, d1, p;", Space::Generic),
        ("mov.u64 d2, d1; again: mov.u64 d3, d2; mov.u64 d2, d0; @p bra again;", Space::Generic),
        (round, Space::Generic),
        (&format!("{round} add.u64 d3, d3, d1;"), Space::Generic),
        (&format!("{round} sub.u64 d3, d0, d3; add.u64 d3, d3, d1;"), Space::Generic),
        ("div.u64 d3, d2, 24; mul.lo.u64 d3, d3, 24;", Space::Generic),
    ];
    for (code, space) in cases {
        let kernel = optimised(".shared .b8 s[64];", &format!("{start} {code} st.u8 [d3], 1;"));
        let store = kernel.functions[Kernel::ENTRY].instructions().find(|i| matches!(i.op, Op::Store(_))).unwrap();
        assert_eq!(store.op.access().unwrap().space, space, "{code}");
    }
}

#[test]
fn a_pointer_is_traced_through_the_frame_unless_a_store_may_have_changed_it() {
    // The frame holds the kernel's argument, and then the address of that. `d2` could be anything.
    let start = ".local .align 8 .b8 frame[16]; ld.param.u64 d1, [argument]; ld.global.u64 d2, [d1];
        setp.eq.u64 p, d2, 0; cvta.local.u64 d0, frame; st.u64 [d0], d1; st.u64 [d0+8], d0;";
    let cases = [
        ("ld.u64 d3, [d0];", Space::Global),
        ("ld.u64 d3, [d0+8]; ld.u64 d3, [d3];", Space::Global),
        ("again: ld.u64 d3, [d0]; st.u32 [d3], 0; @p bra again;", Space::Global),
        ("ld.u64 d3, [d0+8]; cvta.shared.u64 d1, s; st.u64 [d3], d1; ld.u64 d3, [d0];", Space::Shared),
        ("ld.u32 r, [d0+4]; st.u32 [d0+12], r; ld.u32 r, [d0]; st.u32 [d0+8], r; ld.u64 d3, [d0+8];", Space::Global),
        ("st.u32 [d2], 0; ld.u64 d3, [d0];", Space::Generic),
        ("st.u8 [d0+7], 0; ld.u64 d3, [d0];", Space::Generic),
        ("and.b64 d3, d1, 8; add.u64 d3, d0, d3; st.u32 [d3], 0; ld.u64 d3, [d0];", Space::Generic),
        ("again: ld.u64 d3, [d0]; st.u64 [d0], d2; @p bra again;", Space::Generic),
    ];
    for (code, space) in cases {
        let mut kernel = optimised(".shared .b8 s[64];", &format!("{start} {code} ld.u16 r, [d3];"));
        forward_locals(&mut kernel, BoundsLimit::Frame);
        let accesses = accesses(&kernel);
        assert_eq!(accesses.last().unwrap().space, space, "{code}");
        assert_eq!(accesses.iter().any(|access| access.space == Space::Local), space == Space::Generic, "{code}");
    }
}

fn accesses(kernel: &Kernel) -> Vec<MemoryAccess> {
    kernel.functions[Kernel::ENTRY].instructions().filter_map(|i| i.op.access().copied()).collect()
}

#[test]
fn a_local_access_stays_if_it_strays_or_may_read_what_was_never_written() {
    let sets_once = ".func f(.reg .b64 out, .reg .pred sets) { .reg .b32 r; .local .align 4 .b8 own[4];
        @sets st.local.u32 [own], 1; ld.local.u32 r, [own]; st.global.u32 [out], r; }";
    let cases = [
        ("st.local.u32 [one], 1; ld.local.u32 r, [one];", [0, 0]),
        ("st.local.u32 [one], 1; ld.local.u32 r, [one]; ld.local.u32 r, [one+4];", [1, 1]),
        ("ld.local.u32 r, [one]; or.b32 r, r, 1; st.local.u32 [one], r; mov.u32 r, 0;", [0, 0]),
        ("ld.local.u8 r, [one]; st.local.u8 [other], r; ld.local.u8 r, [other];", [3, 3]),
        ("ld.local.u8 r, [one]; st.local.u8 [other], r; mov.u32 r, 0;", [0, 0]),
        ("st.local.u32 [one], r; ld.local.u32 r, [one];", [0, 0]),
        (".reg .b32 unset; st.local.u32 [one], unset; ld.local.u32 r, [one];", [0, 2]),
        ("st.local.u32 [one+8], 1; ld.local.u32 r, [one+8];", [0, 2]),
        ("st.local.u32 [one+64], 1; ld.local.u32 r, [one+64];", [2, 2]),
        ("st.local.u32 [one+2], 1; ld.local.u32 r, [one+2];", [2, 2]),
        ("setp.eq.u32 p, 0, 0; call f, (d1, p); not.pred p, p; call f, (d1, p);", [2, 2]),
    ];
    for (code, expected) in cases {
        let start = ".local .align 8 .b8 one[8], other[8]; ld.param.u64 d1, [argument]; mov.u32 r, other;";
        let left = [BoundsLimit::Frame, BoundsLimit::Variable].map(|limit| {
            let mut kernel = optimised(sets_once, &format!("{start} {code} st.global.u32 [d1], r;"));
            forward_locals(&mut kernel, limit);
            accesses(&kernel).into_iter().filter(|access| access.space == Space::Local).count()
        });
        assert_eq!(left, expected, "{code}");
    }
}

#[test]
fn loops_may_follow_each_other_without_end_but_nest_only_to_the_limit() {
    let is_refused = |body: String| {
        let kernel = optimised("", &format!("ld.param.u32 r, [argument]; setp.eq.u32 p, r, 0; {body}"));
        let is_limit = |end: &Terminator| matches!(end, Terminator::Unsupported(why) if why.contains("limit of 1000"));
        kernel.functions[Kernel::ENTRY].blocks.iter().any(|block| is_limit(&block.terminator))
    };
    let open = |n: usize| format!("head{n}: @p bra after{n};");
    let close = |n: usize| format!("bra head{n}; after{n}:");
    let nested = |depth: usize| (0..depth).map(open).chain((0..depth).rev().map(close)).collect();
    assert!(!is_refused((0..2 * super::DEEPEST_LOOP).map(|n| open(n) + &close(n)).collect()));
    assert!(!is_refused(nested(super::DEEPEST_LOOP)));
    assert!(is_refused(nested(super::DEEPEST_LOOP + 1)));
}

#[test]
fn calls_beyond_the_budget_stay_calls() {
    let doubling = |levels: usize| {
        let callers = (1..=levels).map(|n| format!(".func f{n}() {{ call f{0}; call f{0}; }}", n - 1));
        optimised(&format!(".func f0() {{ membar.gl; }} {}", callers.collect::<String>()), &format!("call f{levels};"))
    };
    assert_eq!(doubling(8).functions.len(), 1);

    let kernel = doubling(100);
    assert!(kernel.functions.iter().map(Function::size).sum::<usize>() < 200_000);
    // Callees come after their callers.
    let mut fences = vec![0u128; kernel.functions.len()];
    for (id, function) in kernel.functions.iter_enumerated().rev() {
        let each =
            function.instructions().map(|i| if let Op::Call(callee) = i.op { fences[callee.index()] } else { 1 });
        fences[id.index()] = each.sum();
    }
    assert_eq!(fences[0], 1 << 100);
}
