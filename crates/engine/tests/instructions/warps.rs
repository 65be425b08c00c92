//! Instructions by which threads meet: warp collectives, barriers, and special registers.

use crate::{Block, warp};

const ODD: u32 = 0xaaaa_aaaa;

#[test]
fn shuffles_keep_within_their_segment() {
    // A lane whose source is out of range keeps its own value, and adds 100 to show it.
    let shuffle =
        |mode, lane, clamp| format!("shfl.sync.{mode}.b32 r|p0, t, {lane}, {clamp}, -1; @!p0 add.u32 r, r, 100;");
    warp(&shuffle("up", "3", "0")).gives(|t| if t >= 3 { t - 3 } else { t + 100 });
    warp(&shuffle("up", "1", "0x1800")).gives(|t| if t % 8 > 0 { t - 1 } else { t + 100 });
    warp(&shuffle("down", "34", "0x181f")).gives(|t| if t % 8 < 6 { t + 2 } else { t + 100 });
    warp(&shuffle("down", "t", "31")).gives(|t| if t < 16 { 2 * t } else { t + 100 });
    warp(&shuffle("bfly", "8", "0x181f")).gives(|t| if t & 8 != 0 { t - 8 } else { t + 100 });
    warp(&shuffle("idx", "13", "0x181f")).gives(|t| t / 8 * 8 + 5);
    warp(&shuffle("idx", "13", "7")).gives(|t| t + 100);
    warp("shfl.bfly.b32 r, t, 1, 31;").gives(|t| t ^ 1);
}

#[test]
fn votes_count_only_their_members() {
    let halves = "setp.lt.u32 p0, t, 16; selp.b32 r0, 0xffff, 0xffff0000, p0; setp.lt.u32 p1, t, 20;";
    let vote = |instruction| format!("{halves} {instruction}, r0; selp.u32 r, 1, 0, p2;");
    warp(&vote("vote.sync.all.pred p2, p1")).gives(|t| (t < 16).into());
    warp(&vote("vote.any.sync.pred p2, !p1")).gives(|t| (t >= 16).into());
    warp(&vote("vote.sync.uni.pred p2, !p1")).gives(|t| (t < 16).into());
    warp(&format!("{halves} vote.ballot.sync.b32 r, p1, r0;")).gives(|t| if t < 16 { 0xffff } else { 0xf_0000 });
    Block { threads: 40, ..warp("vote.sync.ballot.b32 r, 1, -1;") }.gives(|t| if t < 32 { !0 } else { 0xff });
}

#[test]
fn lanes_that_have_exited_do_not_take_part() {
    let odd_only = |code| format!("and.b32 r0, t, 1; setp.eq.u32 p0, r0, 0; @p0 exit; {code}");
    let if_odd = |value: u32| move |t: u32| t % 2 * value;
    warp(&odd_only("activemask.b32 r;")).gives(if_odd(ODD));
    warp(&odd_only("vote.sync.all.pred p1, !p0, -1; selp.u32 r, 1, 0, p1;")).gives(if_odd(1));
    warp(&odd_only("match.all.sync.b32 r|p1, r0, -1; @!p1 trap;")).gives(if_odd(ODD));
    warp(&odd_only("redux.sync.add.u32 r, t, -1;")).gives(if_odd(256));
    warp(&odd_only("elect.sync r|p1, -1; @p1 add.u32 r, r, 100;")).gives(|t| if t == 1 { 101 } else { t % 2 });
}

#[test]
fn match_finds_equal_values() {
    warp("cvt.u64.u32 d0, t; shl.b64 d0, d0, 62; match.any.sync.b64 r, d0, -1;").gives(|t| 0x1111_1111 << (t % 4));
    warp("shr.u32 r0, t, 4; match.all.sync.b32 r|p0, r0, -1; @p0 trap;").gives(|_| 0);
}

#[test]
fn reductions_follow_their_type() {
    for (operation, expected) in [("min.s32", -5), ("min.u32", 0), ("max.s32", 26), ("max.u32", -1), ("add.s32", 336)] {
        warp(&format!("sub.s32 r0, t, 5; redux.sync.{operation} r, r0, -1;")).gives(|_| expected as u32);
    }
    for (operation, expected) in [("and", 64), ("or", 95), ("xor", 0)] {
        warp(&format!("add.u32 r0, t, 64; redux.sync.{operation}.b32 r, r0, -1;")).gives(|_| expected);
    }
    warp("sub.s32 r0, t, 20; cvt.rn.f32.s32 r0, r0; redux.sync.max.abs.f32 r, r0, -1;").gives(|_| 20f32.to_bits());
}

#[test]
fn lanes_meet_at_a_collective_from_different_branches() {
    let body = "setp.lt.u32 p0, t, 16; @p0 bra low;
        add.u32 r0, t, 100; shfl.sync.bfly.b32 r, r0, 16, 31, -1; bra done;
        low: shfl.sync.bfly.b32 r, t, 16, 31, -1; done:";
    warp(body).gives(|t| if t < 16 { t + 116 } else { t - 16 });
}

#[test]
fn barriers_reduce_over_the_block() {
    let block = |code: &str, expected: u32| {
        Block { threads: 100, ..warp(&format!("setp.lt.u32 p0, t, 70; {code}")) }.gives(|_| expected)
    };
    block("bar.red.popc.u32 r, 0, p0;", 70);
    block("barrier.cta.red.popc.aligned.u32 r, 3, !p0;", 30);
    block("bar.red.and.pred p1, 0, p0; selp.u32 r, 1, 0, p1;", 0);
    block("barrier.red.or.pred p1, 0, !p0; selp.u32 r, 1, 0, p1;", 1);
}

#[test]
fn every_kind_of_barrier_publishes_writes() {
    // The last warp writes, and the first reads.
    let barriers = [
        ("bar.sync 0;", "bar.sync 0;"),
        ("barrier.sync 1;", "mov.u32 r1, 1; barrier.cta.sync r1;"),
        ("bar.arrive 2, 64;", "bar.sync 2, 64;"),
        ("barrier.cluster.arrive; barrier.cluster.wait;", "barrier.cluster.arrive.relaxed; barrier.cluster.wait;"),
    ];
    for (after_writing, before_reading) in barriers {
        let body = format!(
            "and.b32 r0, t, 31; setp.lt.u32 p0, t, 32; @p0 bra reader;
            st.shared.u32 s[r0], t; {after_writing} exit;
            reader: {before_reading} ld.shared.u32 r, s[r0];"
        );
        Block { items: ".shared .u32 s[32];", body: &body, threads: 64 }.gives(|t| if t < 32 { t + 32 } else { 0 });
    }
    let body = "st.shared.u32 s[t], t; bar.warp.sync -1; xor.b32 r0, t, 31; ld.shared.u32 r, s[r0];";
    Block { items: ".shared .u32 s[32];", ..warp(body) }.gives(|t| 31 - t);
}

#[test]
fn special_registers_describe_the_thread() {
    type Expected = fn(u32) -> u32;
    let registers: [(&str, Expected); 12] = [
        ("%laneid", |t| t % 32),
        ("%warpid", |t| t / 32),
        ("%ntid.x", |_| 40),
        ("%nctaid.z", |_| 1),
        ("%cluster_nctarank", |_| 1),
        ("%nsmid", |_| 4),
        ("%dynamic_smem_size", |_| 0),
        ("%lanemask_eq", |t| 1 << (t % 32)),
        ("%lanemask_lt", |t| (1 << (t % 32)) - 1),
        ("%lanemask_le", |t| u32::MAX >> (31 - t % 32)),
        ("%lanemask_ge", |t| u32::MAX << (t % 32)),
        ("%lanemask_gt", |t| !(u32::MAX >> (31 - t % 32))),
    ];
    for (register, expected) in registers {
        Block { threads: 40, ..warp(&format!("mov.u32 r, {register};")) }.gives(expected);
    }
}

#[test]
fn the_clocks_advance_while_a_thread_sleeps() {
    for clock in ["%clock64", "%globaltimer"] {
        warp(&format!("mov.u64 d0, {clock}; nanosleep.u32 1000; mov.u64 d1, {clock}; set.gt.u32.u64 r, d1, d0;"))
            .gives(|_| !0);
    }
}
