//! Asynchronous copies and `mbarrier` objects.

use crate::{Block, warp};

/// The source is only 20 bytes long, so a copy that reads more than it should faults.
const ITEMS: &str = "
    .global .align 16 .u8 source[20] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20};
    .global .align 16 .u8 target[32];
    .shared .align 16 .u8 s[32]; .shared .b64 barrier;";

/// The first thread runs `copy` on a shared array full of 99, and then each thread gives one byte of it.
fn bytes_after(copy: &str, expected: impl Fn(u32) -> u32) {
    let body = format!(
        "st.shared.u8 s[t], 99; bar.sync 0; setp.ne.u32 p0, t, 0; @p0 bra copied; {copy}
        copied: bar.sync 0; ld.shared.u8 r, s[t];"
    );
    Block { items: ITEMS, ..warp(&body) }.gives(expected);
}

#[test]
fn a_copy_moves_its_bytes_and_pads_a_short_source_with_zeros() {
    let copy = "cp.async.cg.shared.global.L2::128B [s], [source], 16; cp.async.commit_group; cp.async.wait_group 0;";
    bytes_after(copy, |t| if t < 16 { t + 1 } else { 99 });
    for (limit, copied) in [("3", 3), ("r0", 4), ("0", 0), ("p1", 0)] {
        let copy = format!(
            "mov.u32 r0, 4; mov.pred p1, 1; cp.async.ca.shared.global [s], [source+16], 16, {limit}; cp.async.wait_all;"
        );
        bytes_after(&copy, |t| if t < copied { t + 17 } else { 99 * (t / 16) });
    }
    bytes_after("cp.async.ca.shared::cta.global [s], [source], 4, p0; cp.async.wait_all;", |t| {
        if t < 4 { t + 1 } else { 99 }
    });
}

#[test]
fn a_bulk_copy_to_global_memory_honours_its_byte_mask() {
    let body = "st.shared.u8 s[t], t; fence.proxy.async.shared::cta; bar.sync 0; setp.eq.u32 p0, t, 0;
        @p0 cp.async.bulk.global.shared::cta.bulk_group.cp_mask [target], [s], 32, 0x8006;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0; bar.sync 0; ld.global.u8 r, target[t];";
    Block { items: ITEMS, ..warp(body) }.gives(|t| if [1, 2, 15].contains(&(t % 16)) { t } else { 0 });
}

/// The first thread sets up `barrier` for `count` arrivals before the block runs `body`.
fn with_barrier(count: u32, body: &str) -> String {
    format!("setp.eq.u32 p0, t, 0; @p0 mbarrier.init.shared.b64 [barrier], {count}; bar.sync 0; {body}")
}

#[test]
fn a_phase_ends_when_all_have_arrived() {
    let body = "mov.u32 r0, 0; again: atom.shared.add.u32 _, [s], 1; mbarrier.arrive.shared.b64 d0, [barrier];
        first: mbarrier.test_wait.shared.b64 p1, [barrier], d0; @!p1 bra first;
        ld.shared.u32 r1, [s]; add.u32 r, r, r1; cvta.shared.u64 d1, barrier; mbarrier.arrive.b64 _, [d1];
        second: mbarrier.try_wait.parity.b64 p1, [d1], 1, 1000; @!p1 bra second;
        add.u32 r0, r0, 1; setp.lt.u32 p1, r0, 2; @p1 bra again;";
    let body = format!("st.shared.u32 [s], 0; {}", with_barrier(96, body));
    Block { items: ITEMS, body: &body, threads: 96 }.gives(|_| 96 + 192);
}

#[test]
fn arrivals_may_count_double_drop_out_or_come_from_a_copy() {
    let is_over =
        |parity| format!("mbarrier.test_wait.parity.shared.b64 p1, [barrier], {parity}; selp.u32 r, 1, 0, p1;");
    let arrive = "mbarrier.arrive.shared.b64 _, [barrier];";
    let cases = [
        ("mbarrier.arrive.noComplete.shared.b64 d0, [barrier], 2; mbarrier.pending_count.b64 r, d0;".to_owned(), 3),
        (format!("mbarrier.arrive.shared.b64 _, [barrier], 2; {}", is_over(0)), 0),
        (format!("mbarrier.arrive.shared.b64 _, [barrier], 3; {}", is_over(0)), 1),
        (format!("mbarrier.arrive_drop.shared.b64 _, [barrier], 2; {arrive} {arrive} {}", is_over(1)), 1),
        (format!("{arrive} {arrive} cp.async.mbarrier.arrive.shared.b64 [barrier]; {}", is_over(0)), 0),
        (format!("{arrive} {arrive} cp.async.mbarrier.arrive.noinc.shared.b64 [barrier]; {}", is_over(0)), 1),
    ];
    for (code, expected) in cases {
        Block { items: ITEMS, body: &with_barrier(3, &code), threads: 1 }.gives(|_| expected);
    }
}

#[test]
fn a_phase_waits_for_the_bytes_of_a_bulk_copy_whichever_is_announced_first() {
    let expect = "mbarrier.arrive.expect_tx.release.cta.shared::cta.b64 _, [barrier], 32;";
    let copy =
        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob [s], [source], 32, 2, 12, [barrier];";
    let test = "mbarrier.test_wait.parity.shared.b64 p1, [barrier], 0;";
    for [first, second] in [[expect, copy], [copy, expect]] {
        let code =
            format!("mbarrier.init.shared.b64 [barrier], 1; {first} {test} @p1 trap; {second} {test} @!p1 trap;");
        bytes_after(&code, |t| if (2..20).contains(&t) { t + 1 } else { 99 });
    }
}

#[test]
fn an_attempt_to_cancel_a_block_completes_and_fails() {
    let code =
        ".reg .b128 response; mbarrier.expect_tx.shared.b64 [barrier], 16; mbarrier.arrive.shared.b64 _, [barrier];
        clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [s], [barrier];
        mbarrier.test_wait.parity.shared.b64 p1, [barrier], 0; @!p1 trap; ld.shared.b128 response, [s];
        clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p1, response; selp.u32 r, 1, 2, p1;";
    Block { items: ITEMS, body: &with_barrier(1, code), threads: 1 }.gives(|_| 2);
}
