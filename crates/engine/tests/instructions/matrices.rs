//! How matrix instructions move fragments. The products themselves are tested in `numeric`.

use warpglass_engine::FaultKind;

use crate::{Block, warp};

/// Fills `tiles` with 256 halves that hold their own numbers, and points `r7` at row `31 - t` of its 32.
const NUMBERED: &str = "
    mov.u32 r6, tiles; mad.lo.u32 r7, t, 16, r6; mad.lo.u32 r0, t, 0x80008, 0x10000;
    add.u32 r1, r0, 0x20002; add.u32 r2, r1, 0x20002; add.u32 r3, r2, 0x20002;
    st.shared.v4.b32 [r7], {r0, r1, r2, r3}; xor.b32 r5, t, 31; mad.lo.u32 r7, r5, 16, r6;";

fn with_tiles<T>(body: &str, check: impl FnOnce(Block<'_>) -> T) -> T {
    check(Block { items: ".shared .align 32 .b16 tiles[256];", body: &format!("{NUMBERED} {body}"), threads: 32 })
}

/// What lane `t` holds of a tile whose rows were named by `NUMBERED`.
fn fragment(tile: u32, transposed: bool, t: u32) -> u32 {
    let element = |half: u32| {
        let (row, column) = if transposed { (t % 4 * 2 + half, t / 4) } else { (t / 4, t % 4 * 2 + half) };
        (31 - 8 * tile - row) * 8 + column
    };
    element(0) | element(1) << 16
}

#[test]
fn ldmatrix_deals_out_the_rows_that_the_lanes_name() {
    for (form, registers, tile) in [("x1", "r", 0), ("x2", "r0, r", 1), ("x4", "r0, r1, r, r3", 2)] {
        for trans in ["", ".trans"] {
            let load = format!("ldmatrix.sync.aligned.m8n8.{form}{trans}.shared.b16 {{{registers}}}, [r7];");
            with_tiles(&load, |block| block.gives(|t| fragment(tile, !trans.is_empty(), t)));
        }
    }
}

#[test]
fn stmatrix_undoes_ldmatrix_and_movmatrix_transposes() {
    for (form, registers, tile) in [("x2", "r0, r1", 1), ("x4", "r0, r1, r2, r3", 3)] {
        let tiles = format!("sync.aligned.m8n8.{form}");
        let last = format!("r{tile}");
        let load = format!("ldmatrix.{tiles}.shared.b16 {{{registers}}}, [r7];");
        let turned =
            format!("{load} stmatrix.{tiles}.trans.shared.b16 [r7], {{{registers}}}; {load} mov.b32 r, {last};");
        with_tiles(&turned, |block| block.gives(|t| fragment(tile, true, t)));
        let moved = format!("{load} movmatrix.sync.aligned.m8n8.trans.b16 r, {last};");
        with_tiles(&moved, |block| block.gives(|t| fragment(tile, true, t)));
    }
}

#[test]
fn a_row_of_ldmatrix_must_be_aligned() {
    let fault = with_tiles("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r}, [r6+8];", |block| block.fault());
    assert!(matches!(fault, FaultKind::Misaligned(_)), "{fault:?}");
}

#[test]
fn wmma_without_a_stride_takes_a_packed_matrix() {
    let load = "wmma.load.c.sync.aligned.col.m8n32k16.shared.f16 {r0, r1, r2, r3}, [tiles];";
    let body = format!(
        "{load} wmma.store.d.sync.aligned.row.m8n32k16.shared.f16 [tiles], {{r0, r1, r2, r3}};
        mad.lo.u32 r7, t, 2, r6; ld.shared.u16 r, [r7+192];"
    );
    with_tiles(&body, |block| block.gives(|column| column * 8 + 3));
}

#[test]
fn the_four_products_of_m8n8k4_stay_apart() {
    // A holds the number of the lane's product, B holds ones, and C halves.
    warp(".reg .b16 h; bfe.u32 r0, t, 2, 2; cvt.rn.f16.u32 h, r0; mov.b32 r0, {h, h};
        mov.b32 r1, 0x3c003c00; mov.b32 r2, 0x38003800;
        mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f16 {r, r1, r2, r3, r4, r5, r6, r7}, {r0, r0}, {r1, r1}, {r2, r2, r2, r2};")
    .gives(|t| ((t / 4 % 4 * 4) as f32 + 0.5).to_bits());
}

#[test]
fn products_that_are_not_supported_say_so() {
    for form in [
        "sp.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32",
        "sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e2m1.f32",
        "sync.aligned.m16n8k16.col.col.f32.f16.f16.f32",
        "sync.aligned.m0n8k999.row.col.f32.f16.f16.f32",
        "sync.aligned.m16n8k8.row.col.f32.f16.f16.f32",
    ] {
        let fault = warp(&format!("mma.{form} {{r0, r1, r2, r3}}, {{t, t, t, t}}, {{t, t}}, {{t, t, t, t}};")).fault();
        assert!(matches!(&fault, FaultKind::Unsupported(what) if what.contains(form)), "{fault:?}");
    }
}

/// Makes `B` all ones, and leaves its descriptor in `d0`. Both halves of `r4` hold `t / 4`, for `A`.
fn with_ones<T>(body: &str, check: impl FnOnce(Block<'_>) -> T) -> T {
    let body = format!(
        ".reg .b16 h; mov.u32 r6, ones; and.b32 r7, t, 63; mad.lo.u32 r7, r7, 4, r6; st.shared.b32 [r7], 0x3c003c00;
        fence.proxy.async; bar.sync 0; shr.u32 r6, r6, 4; cvt.u64.u32 d0, r6; or.b64 d0, d0, 0x80000;
        shr.u32 r4, t, 2; cvt.rn.f16.u32 h, r4; mov.b32 r4, {{h, h}}; wgmma.fence.sync.aligned;
        {body} wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    );
    check(Block { items: ".shared .align 128 .b16 ones[128];", body: &body, threads: 128 })
}

const WGMMA: &str =
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {r, r1, r2, r3}, {r4, r4, r4, r4}, d0, 0, 1, 1, 0;";

#[test]
fn lanes_that_have_parted_meet_at_wgmma() {
    let apart = format!("and.b32 r5, t, 1; setp.eq.u32 p0, r5, 0; @p0 bra even; {WGMMA} bra done; even: {WGMMA} done:");
    with_ones(&apart, |block| block.gives(|t| ((t / 4 * 16) as f32).to_bits()));
    let fault = with_ones(&format!("add.u64 d0, d0, 100; {apart}"), |block| block.fault());
    assert!(matches!(fault, FaultKind::BadDescriptor(_)), "{fault:?}");
}

#[test]
fn a_bad_descriptor_is_described() {
    let fault = with_ones(&format!("add.u64 d0, d0, 0x10000; {WGMMA}"), |block| block.fault());
    let expected = "`wgmma` reads B at offset 256 of shared memory, which ends at 256. Its descriptor says: start 0, \
                    leading byte offset 144, stride byte offset 0, no swizzle";
    assert_eq!(fault, FaultKind::BadDescriptor(expected.into()));

    let fault = with_ones(&format!("setp.eq.u32 p0, t, 5; @p0 add.u64 d0, d0, 1; {WGMMA}"), |block| block.fault());
    let expected =
        "`wgmma` needs the same descriptor of B in all threads, but lane 0 has 0x80000 and lane 5 has 0x80001";
    assert_eq!(fault, FaultKind::IllegalOperand(expected.into()));
}

#[test]
fn forms_that_wgmma_lacks_are_refused() {
    for (right, wrong) in [
        ("m64", "m32"),
        ("n8", "n0"),
        ("k16", "k8"),
        ("f16.f16", "f16.bf16"),
        ("0, 1, 1, 0", "0, 2, 1, 0"),
        (", 0;", ";"),
    ] {
        let fault = with_ones(&WGMMA.replace(right, wrong), |block| block.fault());
        assert!(matches!(&fault, FaultKind::Unsupported(what) if what.contains("wgmma.mma_async")), "{fault:?}");
    }
}
