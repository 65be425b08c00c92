//! Threads that wait for each other get through, and those that cannot are told so.

use warpglass_engine::{Activity, Failure, Lanes, Standing};

use crate::module::load;

/// Runs on two CPU threads, and gives the first words of a zeroed buffer.
fn run(declarations: &str, body: &str, blocks: u32, threads: u32) -> Result<Vec<u32>, Failure> {
    let mut device = jit::testing::device();
    let out = device.word_buffer(&[0; 256]);
    let loaded = load(&mut device, declarations, body);
    let shape = |launch: &mut warpglass_engine::Launch<'_>| {
        launch.grid[0] = blocks;
        launch.block[0] = threads;
        launch.cpu_threads = 2;
    };
    device.run_with(&loaded, &[out], None, shape).map(|_| device.words(out))
}

fn deadlock(body: &str, blocks: u32, threads: u32) -> Vec<Standing> {
    match run(".shared .b32 copy;", body, blocks, threads) {
        Err(Failure::Deadlock(standings)) => standings,
        other => panic!("{other:?}"),
    }
}

fn activities(standings: &[Standing]) -> Vec<(u32, u32, Activity)> {
    let mut all: Vec<_> =
        standings.iter().map(|standing| (standing.warp, standing.lanes.0, standing.activity)).collect();
    all.sort_by_key(|&(warp, lanes, _)| (warp, lanes));
    all
}

const GRID_BARRIER: &str = "
    setp.ne.u32 %p1, %t, 0; @%p1 bra met; mov.u32 %r2, %nctaid.x; red.release.gpu.add.u32 [%out], 1;
    wait: ld.acquire.gpu.u32 %r1, [%out]; setp.lt.u32 %p2, %r1, %r2; @%p2 bra wait;
    met: bar.sync 0; red.add.u32 [%out+4], 1;";

#[test]
fn a_lock_passes_through_all_lanes_and_they_merge_at_the_next_barrier() {
    let body = "spin: atom.acquire.gpu.cas.b32 %r1, [%out], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra spin;
        ld.u32 %r2, [%out+4]; add.u32 %r2, %r2, 1; st.u32 [%out+4], %r2; st.release.gpu.u32 [%out], 0;
        bar.sync 0; activemask.b32 %r3; not.b32 %r3, %r3; red.or.b32 [%out+8], %r3;";
    assert_eq!(run("", body, 5, 64).unwrap()[..3], [0, 320, 0]);
}

#[test]
fn a_lane_that_spins_on_a_plain_load_does_not_starve_its_neighbour() {
    let body = "setp.ne.u32 %p1, %t, 0; @%p1 bra set;
        spin: ld.u32 %r1, [%out]; setp.eq.u32 %p2, %r1, 0; @%p2 bra spin;
        set: red.add.u32 [%out], 1;";
    assert_eq!(run("", body, 1, 32).unwrap()[0], 32);
}

#[test]
fn a_lane_that_counts_its_attempts_does_not_starve_its_neighbour() {
    let body = "setp.ne.u32 %p1, %t, 0; @%p1 bra set;
        spin: red.add.u32 [%out+4], 1; ld.volatile.u32 %r1, [%out]; setp.eq.u32 %p2, %r1, 0; @%p2 bra spin;
        set: red.add.u32 [%out], 1; bar.sync 0; st.u32 [%out+4], 0;";
    assert_eq!(run("", body, 1, 32).unwrap()[0], 32);
}

#[test]
fn blocks_that_fit_on_the_device_can_wait_for_each_other() {
    assert_eq!(run("", GRID_BARRIER, 64, 40).unwrap()[..2], [64, 64 * 40]);
}

#[test]
fn a_block_gets_the_one_it_waits_for_even_from_another_threads_batch() {
    // The first blocks are short, so that batches grow. The others form a chain.
    let body = "setp.lt.u32 %p1, %b, 3000; @%p1 ret; sub.u32 %r2, %b, 3000; setp.ne.u32 %p1, %t, 0; @%p1 ret;
        wait: ld.acquire.gpu.u32 %r1, [%out]; setp.ne.u32 %p2, %r1, %r2; @%p2 bra wait; red.release.gpu.add.u32 [%out], 1;";
    assert_eq!(run("", body, 3500, 1024).unwrap()[0], 500);
}

#[test]
fn a_counted_loop_of_volatile_reads_is_no_wait_and_keeps_its_lanes_together() {
    let body = "setp.ge.u32 %p1, %t, 16; mov.u32 %r2, 0; mov.u32 %r3, 0; @%p1 bra join;
        again: ld.volatile.shared.u32 %r1, [box]; add.u32 %r3, %r3, %r1; add.u32 %r2, %r2, 1;
        setp.lt.u32 %p2, %r2, 9; @%p2 bra again;
        join: activemask.b32 %r1; st.u32 [%out], %r1; st.u32 [%out+4], %r3;";
    assert_eq!(run(".shared .b32 box;", body, 1, 32).unwrap()[0], u32::MAX);
}

#[test]
fn a_long_block_keeps_its_values_from_turn_to_turn() {
    let body = "mov.u32 %r1, %t; mov.u32 %r2, 0; mad.wide.u32 %d1, %t, 4, %out;
        again: add.u32 %r1, %r1, 3; bar.sync 0; add.u32 %r2, %r2, 1; setp.lt.u32 %p1, %r2, 60000; @%p1 bra again;
        st.global.u32 [%d1], %r1;";
    assert_eq!(run("", body, 1, 100).unwrap()[..100], Vec::from_iter(180_000..180_100));
}

#[test]
fn blocks_that_do_not_fit_are_deadlocked() {
    let standings = deadlock(GRID_BARRIER, 65, 32);
    assert_eq!(standings.len(), 2 * 64);
    assert_eq!(activities(&standings[..2]), [(0, 1, Activity::Polling), (0, !1, Activity::AtBarrier(0))]);
}

#[test]
fn a_wait_that_goes_through_barriers_and_shared_memory_is_a_deadlock_too() {
    let body = "again: setp.ne.u32 %p1, %t, 0; @%p1 bra known; ld.volatile.u32 %r1, [%out]; st.shared.u32 [copy], %r1;
        known: bar.sync 0; ld.shared.u32 %r1, [copy]; bar.sync 0; setp.eq.u32 %p2, %r1, 0; @%p2 bra again;";
    assert!(!deadlock(body, 2, 64).is_empty());
}

#[test]
fn a_shuffle_that_names_lanes_at_a_barrier_says_which_are_missing() {
    let body = "setp.ge.u32 %p1, %t, 16; @%p1 bra skip; shfl.sync.bfly.b32 %r1, %t, 1, 31, -1; skip: bar.sync 0;";
    let missing = Lanes(0xffff_0000);
    let expected = [(0, 0xffff, Activity::AtCollective { missing }), (0, missing.0, Activity::AtBarrier(0))];
    assert_eq!(activities(&deadlock(body, 1, 32)), expected);
}

#[test]
fn shuffles_meet_across_the_sides_of_a_branch() {
    let body = "mad.wide.u32 %d1, %t, 4, %out; setp.ge.u32 %p1, %t, 16; @%p1 bra high;
        add.u32 %r1, %t, 100; shfl.sync.bfly.b32 %r2, %r1, 16, 31, -1; bra done;
        high: add.u32 %r1, %t, 200; shfl.sync.bfly.b32 %r2, %r1, 16, 31, -1;
        done: st.u32 [%d1], %r2;";
    let expected: Vec<u32> = (0..32).map(|lane| (lane ^ 16) + if lane < 16 { 200 } else { 100 }).collect();
    assert_eq!(run("", body, 1, 32).unwrap()[..32], expected);
}

#[test]
fn a_producer_and_a_consumer_take_turns_at_named_barriers() {
    let body = "mov.u32 %r1, 0; setp.ge.u32 %p1, %t, 32; @%p1 bra consume;
        produce: add.u32 %r1, %r1, 1; st.shared.u32 [box], %r1; bar.arrive 1, 64; bar.sync 2, 64;
            setp.lt.u32 %p2, %r1, 4; @%p2 bra produce; ret;
        consume: bar.sync 1, 64; ld.shared.u32 %r1, [box]; red.add.u32 [%out], %r1; bar.arrive 2, 64;
            setp.lt.u32 %p2, %r1, 4; @%p2 bra consume;";
    assert_eq!(run(".shared .b32 box;", body, 1, 64).unwrap()[0], 32 * (1 + 2 + 3 + 4));
}

#[test]
fn an_early_return_does_not_keep_the_sides_of_an_outer_branch_apart() {
    let body = "setp.ge.u32 %p1, %t, 16; @%p1 bra join; setp.ne.u32 %p2, %t, 3; @%p2 bra stay; st.u32 [%out+4], 1; ret;
        stay: st.u32 [%out+8], 1; join: activemask.b32 %r1; red.and.b32 [%out+12], 0; red.max.u32 [%out], %r1;";
    assert_eq!(run("", body, 1, 32).unwrap()[0], !(1 << 3));
}

#[test]
fn waiting_for_the_clock_is_no_deadlock() {
    let body = "mov.u64 %d1, %clock64; again: mov.u64 %d2, %clock64; sub.u64 %d2, %d2, %d1;
        ld.volatile.u32 %r1, [%out]; setp.lt.u64 %p1, %d2, 100000; @%p1 bra again; st.u32 [%out], 7;";
    assert_eq!(run("", body, 1, 32).unwrap()[0], 7);
}

#[test]
fn a_wait_that_sleeps_by_the_clock_is_a_deadlock_unless_it_has_a_timeout() {
    let body = |timeout: u64| {
        format!(
            "mov.u64 %d1, %globaltimer; again: ld.volatile.u32 %r1, [%out]; setp.ne.u32 %p1, %r1, 0; @%p1 ret;
            nanosleep.u32 1000000; mov.u64 %d2, %globaltimer; sub.u64 %d2, %d2, %d1; setp.lt.u64 %p1, %d2, {timeout};
            @%p1 bra again; st.u32 [%out+4], 7;"
        )
    };
    assert_eq!(run("", &body(9_000_000_000), 1, 32).unwrap()[1], 7);
    assert_eq!(activities(&deadlock(&body(1 << 62), 1, 32)), [(0, !0, Activity::Polling)]);
}

#[test]
fn the_device_can_stop_an_endless_kernel() {
    let mut device = jit::testing::device();
    device.budget = 100_000;
    let body = "mov.u32 %r1, 0; again: add.u32 %r1, %r1, 1; st.u32 [%out], %r1; bra again;";
    let out = device.word_buffer(&[0]);
    let loaded = load(&mut device, "", body);
    let Err(Failure::Stopped(standings)) = device.run(&loaded, 1, 40, &[out]) else { panic!() };
    assert_eq!(activities(&standings), [(0, !0, Activity::Running), (1, 0xff, Activity::Running)]);
}
