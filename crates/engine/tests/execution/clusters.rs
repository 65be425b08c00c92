//! The blocks of a cluster reach each other's memory and meet at barriers, and those that cannot go on are told so.

use ir::mbarrier::{CountOverflow, MbarrierCounts};
use warpglass_engine::{Activity, Failure, FaultKind, Launch, RemoteFault, Standing};

use crate::module::load;

const SHARED: &str = ".shared .align 8 .b64 bar; .shared .align 4 .b8 tile[256];";
const SYNC: &str = "barrier.cluster.arrive; barrier.cluster.wait;";

/// Four clusters of two blocks of two warps, on one CPU thread and on three. Gives a word for each thread.
///
/// The body finds its rank in `%r15`, the other block's in `%r14` and its word at `%d7`, and `%p7` holds in thread 0.
fn run(body: &str) -> Result<Vec<u32>, Failure> {
    let body = format!(
        "mov.u32 %r15, %cluster_ctarank; xor.b32 %r14, %r15, 1; setp.eq.u32 %p7, %t, 0;
        mad.lo.u32 %r13, %b, 64, %t; mad.wide.u32 %d7, %r13, 4, %out; {body}"
    );
    let [alone, together] = [1, 3].map(|cpu_threads| {
        let mut device = jit::testing::device();
        // Far too few for a thread that polled until it gave up.
        device.budget = 1_000_000;
        let out = device.word_buffer(&[0; 512]);
        let loaded = load(&mut device, SHARED, &body);
        let shape = |launch: &mut Launch<'_>| {
            launch.grid[0] = 8;
            launch.block[0] = 64;
            launch.cluster[0] = 2;
            launch.cpu_threads = cpu_threads;
        };
        device.run_with(&loaded, &[out], None, shape).map(|_| device.words(out))
    });
    assert_eq!(alone.as_ref().ok(), together.as_ref().ok());
    alone
}

fn gives(body: &str, expected: impl Fn(u32, u32) -> u32) {
    assert_eq!(run(body), Ok((0..512).map(|index| expected(index / 64, index % 64)).collect()));
}

fn fault(body: &str) -> FaultKind {
    match run(body) {
        Err(Failure::Fault(fault)) => fault.kind,
        other => panic!("{other:?}"),
    }
}

fn deadlock(body: &str) -> Vec<Standing> {
    match run(body) {
        Err(Failure::Deadlock(standings)) => standings,
        other => panic!("{other:?}"),
    }
}

#[test]
fn lanes_of_one_instruction_reach_different_blocks() {
    let body = format!(
        "mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; st.shared.u32 [%r1], %r13; {SYNC}
        and.b32 %r2, %t, 1; mapa.shared::cluster.u32 %r3, %r1, %r2; ld.shared::cluster.u32 %r4, [%r3]; {SYNC}
        st.u32 [%d7], %r4;"
    );
    gives(&body, |block, thread| (block & !1 | thread & 1) * 64 + thread);
}

#[test]
fn the_memory_of_a_block_outlasts_it() {
    let body = format!(
        "@%p7 st.shared.u32 [tile], %b; {SYNC} setp.eq.u32 %p1, %r15, 0; @%p1 ret; {SYNC}
        mapa.shared::cluster.u32 %r1, tile, 0; ld.shared::cluster.u32 %r2, [%r1]; st.u32 [%d7], %r2;"
    );
    gives(&body, |block, _| if block % 2 == 1 { block - 1 } else { 0 });
}

#[test]
fn a_block_that_polls_its_own_memory_lets_the_other_write_it() {
    let body = format!(
        "@%p7 st.shared.u32 [tile], 0; {SYNC} setp.eq.u32 %p1, %r15, 0; @%p1 bra spin;
        mapa.shared::cluster.u32 %r1, tile, 0; @%p7 st.relaxed.cluster.shared::cluster.u32 [%r1], %b; bra done;
        spin: ld.volatile.shared.u32 %r2, [tile]; setp.eq.u32 %p2, %r2, 0; @%p2 bra spin; st.u32 [%d7], %r2;
        done: {SYNC}"
    );
    gives(&body, |block, _| if block % 2 == 0 { block + 1 } else { 0 });
}

#[test]
fn an_arrival_does_not_wait() {
    let body = "setp.lt.u32 %p1, %t, 32; @%p1 barrier.cluster.arrive; bar.sync 0; @!%p1 barrier.cluster.arrive;
        barrier.cluster.wait; st.u32 [%d7], 1;";
    gives(body, |_, _| 1);
}

#[test]
fn a_barrier_that_one_warp_never_arrives_at_is_a_deadlock() {
    let standings = deadlock("setp.lt.u32 %p1, %r13, 96; @%p1 barrier.cluster.arrive; barrier.cluster.wait;");
    let found: Vec<_> = standings.iter().map(|standing| standing.activity).collect();
    assert_eq!(found, [true, true, true, false].map(|has_arrived| Activity::AtClusterBarrier { has_arrived }));
}

#[test]
fn a_remote_access_has_bounds_and_needs_the_right_instruction() {
    let remote =
        |rank: &str, access: &str| match fault(&format!("mapa.shared::cluster.u32 %r1, tile, {rank}; {access}")) {
            FaultKind::Remote(fault, _) => fault,
            other => panic!("{other:?}"),
        };
    assert_eq!(remote("2", "st.shared::cluster.u32 [%r1], 1;"), RemoteFault::NoSuchBlock);
    assert_eq!(remote("%r14", "red.shared::cluster.add.u32 [%r1+256], 1;"), RemoteFault::OutOfBounds);
    assert_eq!(remote("%r14", "st.shared.u32 [%r1], 1;"), RemoteFault::OutOfReach);
    let before_own = "setp.eq.u32 %p1, %r15, 1; @%p1 st.shared::cluster.u32 [bar+-4], 1;";
    assert!(matches!(fault(before_own), FaultKind::IllegalAddress(_)));
}

fn stuck_counts(body: &str) -> MbarrierCounts {
    let standings = deadlock(&format!("@%p7 mbarrier.init.shared.b64 [bar], 65; {SYNC} {body}"));
    let Activity::AtMbarrier { counts, .. } = standings[0].activity else { panic!("{standings:?}") };
    counts
}

#[test]
fn a_stuck_mbarrier_is_a_deadlock_even_if_the_wait_counts_towards_a_trap() {
    let body = "mapa.shared::cluster.u32 %r1, bar, %r14; mbarrier.arrive.shared::cluster.b64 _, [%r1];
        @%p7 mbarrier.expect_tx.shared.b64 [bar], 48; mov.u32 %r2, 0;
        wait: add.u32 %r2, %r2, 1; setp.eq.u32 %p2, %r2, 1000000000; @%p2 trap;
        mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; selp.u32 %r3, 1, 0, %p1; setp.eq.u32 %p1, %r3, 0; @%p1 bra wait;";
    assert_eq!(stuck_counts(body), MbarrierCounts { pending: 1, expected: 65, bytes: 48, parity: 0 });
}

#[test]
fn a_stuck_mbarrier_is_named_even_if_the_wait_is_no_plain_loop() {
    let body =
        "wait: mbarrier.test_wait.parity.shared.b64 %p1, [bar], 0; vote.sync.all.pred %p1, %p1, -1; @!%p1 bra wait;";
    assert_eq!(stuck_counts(body), MbarrierCounts { pending: 65, expected: 65, bytes: 0, parity: 0 });
}

#[test]
fn a_wait_that_gives_up_or_tries_another_phase_is_no_deadlock() {
    let wait = |parity: &str, limit: u32| {
        format!(
            "@%p7 mbarrier.init.shared.b64 [bar], 1; bar.sync 0; mov.u32 %r2, 0;
            wait: mbarrier.try_wait.parity.shared.b64 %p1, [bar], {parity}; @%p1 bra done;
            add.u32 %r2, %r2, 1; setp.ne.u32 %p2, %r2, {limit}; @%p2 bra wait; {}
            done: st.u32 [%d7], %r2;",
            if parity == "0" { "" } else { "trap;" }
        )
    };
    gives(&wait("0", 100), |_, _| 100);
    gives(&wait("%r2", 100), |_, _| 1);
}

#[test]
fn a_parity_in_local_memory_is_followed() {
    let wait = |before: &str, after: &str| {
        format!(
            ".local .b32 parity; st.local.u32 [parity], 0; mov.u32 %r2, 0;
            wait: {before} ld.local.u32 %r1, [parity]; mbarrier.try_wait.parity.shared.b64 %p1, [bar], %r1; @%p1 bra done;
            add.u32 %r2, %r2, 1; setp.eq.u32 %p2, %r2, 1000000000; @%p2 trap; {after} bra wait;
            done: st.u32 [%d7], %r2;"
        )
    };
    assert_eq!(stuck_counts(&wait("", "")).pending, 65);
    assert_eq!(stuck_counts(&wait("st.local.u32 [parity], 0;", "")).pending, 65);
    let changing = wait("", "st.local.u32 [parity], 1;");
    gives(&format!("@%p7 mbarrier.init.shared.b64 [bar], 1; bar.sync 0; {changing}"), |_, _| 1);
}

#[test]
fn a_lane_that_sleeps_lets_its_neighbour_arrive() {
    let body = "@%p7 mbarrier.init.shared.b64 [bar], 63; bar.sync 0; @!%p7 bra arrive;
        wait: mbarrier.try_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra wait; st.u32 [%d7], 1; bra done;
        arrive: mbarrier.arrive.shared.b64 _, [bar]; done: bar.sync 0;";
    gives(body, |_, thread| (thread == 0).into());
}

#[test]
fn counts_that_leave_their_range_end_the_launch() {
    let misuse = |action: &str| match fault(&format!("@%p7 mbarrier.init.shared.b64 [bar], 2; bar.sync 0; {action}")) {
        FaultKind::Mbarrier { misuse, .. } => misuse,
        other => panic!("{other:?}"),
    };
    assert_eq!(misuse("@%p7 mbarrier.arrive.shared.b64 _, [bar], 3;"), CountOverflow::Arrivals);
    assert_eq!(misuse("mbarrier.arrive.shared.b64 _, [bar];"), CountOverflow::Arrivals);
    assert_eq!(misuse("@%p7 mbarrier.expect_tx.shared.b64 [bar], 1048576;"), CountOverflow::Bytes);
}
