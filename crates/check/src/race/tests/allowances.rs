//! For each allowance, a kernel that passes by it alone.

use report::Severity;

use super::{Program, clusters, operations, signals, summary};
use crate::allowance::{Allowance, Allowances};

#[track_caller]
fn passes_by(allowance: Allowance, program: Program, expected: &[&str]) {
    assert_eq!(summary(&program.races()), [""; 0]);
    assert_eq!(summary(&program.races_with(Allowances::all_but(allowance))), expected);
    assert_eq!(summary(&program.races_with(Allowances::new(true))), expected);
    if program.body.contains("//fix") {
        let fixed = Program { body: program.body.replace("//fix", ""), ..program };
        assert_eq!(summary(&fixed.races_with(Allowances::new(true))), [""; 0]);
    }
}

fn library(program: Program) -> Program {
    Program { is_library: true, ..program }
}

#[test]
fn a_reader_needs_no_fence() {
    for (too_little, enough) in [("", "membar.gl;"), ("membar.cta; fence.release.gpu;", "fence.acquire.gpu;")] {
        let body = format!(
            "FIRST st.global.u32 [%g], 1; FIRST membar.gl; FIRST RAISE
            SECOND WAIT {too_little} //fix {enough}
            ld.global.u32 %r0, [%g];"
        );
        let strictly = signals::program(&body).races_with(Allowances::new(true));
        assert!(strictly[0].help.contains("not acquired it"), "{strictly:?}");
        passes_by(Allowance::UnfencedReader, signals::program(&body), &["data-race 1 3"]);
    }
}

#[test]
fn a_fence_serves_other_threads() {
    let body = "
        FIRST st.global.u32 [%gt], 1; fence.acq_rel.gpu; //fix membar.gl;
        bar.sync 0; setp.ne.u32 %q, %t, 0; @%q ret; FIRST RAISE
        SECOND A: ld.acquire.gpu.global.u32 %r0, [%g+1024]; setp.eq.u32 %q, %r0, 0; @%q bra A;
        ld.global.u32 %r0, [%g+4];";
    passes_by(Allowance::BorrowedFence, Program { threads: 2, ..signals::program(body) }, &["data-race 1 4"]);
}

#[test]
fn threads_that_have_ended_are_at_every_barrier() {
    for barrier in ["bar.sync 0;", "bar.warp.sync -1;", "barrier.cluster.arrive; barrier.cluster.wait;"] {
        let body = format!(
            "st.shared.u32 [%st], 1; setp.ne.u32 %p, %t, 0; //fix {barrier}
            @%p ret; {barrier}
            ld.shared.u32 %r0, [%s+4];"
        );
        passes_by(Allowance::EndedThreads, Program::new(1, 32, &body), &["data-race 1 3"]);
    }
}

#[test]
fn a_flag_may_tell_that_a_peer_has_started() {
    let body = "
        atom.global.add.u32 %r0, [%g], 1; //fix SYNC
        st.shared::cluster.u32 [%r5], %r0; SYNC";
    passes_by(Allowance::PeersHaveStarted, clusters::program(body), &["data-race 2"]);
}

#[test]
fn a_shuffle_orders_reads() {
    let body = "
        ld.shared.u32 %r0, [%st+4]; shfl.sync.bfly.b32 %r0, %r0, 1, 31, -1; //fix bar.warp.sync -1;
        st.shared.u32 [%st], %r0;";
    passes_by(Allowance::ShuffleOrdersReads, Program::new(1, 32, body), &["data-race 1 2"]);
}

#[test]
fn a_compare_and_swap_meets_plain_accesses() {
    let seeded = "ld.global.u32 %r0, [%g];\nadd.u32 %r1, %r0, 1; atom.global.cas.b32 %r1, [%g], %r0, %r1;";
    passes_by(Allowance::ExchangeGuess, Program::new(2, 1, seeded), &["data-race 1 2"]);
    let beside = "FIRST st.global.u8 [%g+3], 1;\nSECOND atom.global.cas.b32 %r1, [%g], 0x1000000, 0x1000001;";
    passes_by(Allowance::PartOfAWord, signals::program(beside), &["data-race 1 2"]);
}

#[test]
fn volatile_accesses_meet_strong_writes() {
    let peek = "ld.volatile.global.u32 %r0, [%g]; setp.le.u32 %p, %r0, %b;\n@%p red.global.max.u32 [%g], %b;";
    passes_by(Allowance::VolatilePeek, Program::new(2, 1, peek), &["volatile-race 1 2"]);
    passes_by(Allowance::VolatileStores, Program::new(2, 1, "st.volatile.global.u32 [%g], %b;"), &["volatile-race 1"]);
    assert!(Program::new(2, 32, "st.volatile.global.u32 [%g], 1;").races_with(Allowances::new(true)).is_empty());
}

#[test]
fn a_kernel_works_in_place() {
    let own = "ld.global.nc.u32 %r0, [%gt];\nadd.u32 %r0, %r0, 1; st.global.u32 [%gt], %r0;";
    passes_by(Allowance::ReadThenOverwritten, Program::new(1, 64, own), &["stale-read 1 2"]);
    let staged = "ld.global.nc.u32 %r0, [%gt+4]; st.shared.u32 [%st], %r0;\nbar.sync 0; st.global.u32 [%gt], 1;";
    passes_by(Allowance::ReadThenOverwritten, Program::new(1, 64, staged), &["stale-read 1 2"]);
}

#[test]
fn an_mbarrier_reaches_the_whole_cluster() {
    let program = |scope: &str| {
        clusters::program(&format!(
            "setp.eq.u32 %p, %t, 0; @%p mbarrier.init.shared.b64 [%s], 1; SYNC
            @%p st.shared::cluster.u32 [%r5+8], 1; @%p mbarrier.arrive.release.{scope}.shared::cluster.b64 _, [%r5];
            A: mbarrier.try_wait.parity.acquire.{scope}.shared.b64 %q, [%s], 0; @!%q bra A; ld.shared.u32 %r0, [%s+8]; SYNC"
        ))
    };
    passes_by(Allowance::MbarrierScope, program("cta"), &["data-race 2 3"]);
    assert!(program("cluster").races_with(Allowances::new(true)).is_empty());
}

#[test]
fn only_stores_need_a_proxy_fence() {
    let refill = "
        ld.shared.u32 %r0, [%st]; //fix fence.proxy.async;
        bar.sync 0; EXPECT 512; LOAD [%s], [%g], 512, [%s+4096]; A: TEST 0; @!%q bra A;";
    passes_by(Allowance::NoProxyFenceAfterReads, operations::program(refill), &["data-race 1 2"]);
    let feed = "
        cp.async.ca.shared.global [%st], [%gt], 4; cp.async.wait_all; //fix fence.proxy.async;
        bar.sync 0; PRODUCT";
    passes_by(Allowance::NoProxyFenceAfterReads, operations::program(feed), &["data-race 1 2"]);
}

#[test]
fn a_warpgroup_meets_at_its_fence() {
    let body = "
        cp.async.ca.shared.global [%st], [%gt], 4; cp.async.wait_all; fence.proxy.async; //fix bar.sync 0;
        wgmma.fence.sync.aligned; PRODUCT";
    passes_by(Allowance::WarpgroupMeeting, operations::program(body), &["data-race 1 2"]);
}

#[test]
fn a_bulk_store_outlives_its_block() {
    let program = operations::program("STORE cp.async.bulk.commit_group;");
    let withdrawn = [Allowance::UnawaitedBulkStore, Allowance::EndedThreads].map(Allowances::all_but);
    let severities = withdrawn.map(|allowances| program.races_with(allowances)[0].severity);
    assert_eq!(severities, [Severity::Error, Severity::Warning]);
}

#[test]
fn libraries_have_their_habits() {
    let unfenced = "FIRST st.global.u32 [%g], 1; FIRST RAISE\nSECOND WAIT membar.gl; ld.global.u32 %r0, [%g];";
    passes_by(Allowance::LibraryStoresRelease, library(signals::program(unfenced)), &["data-race 1 2"]);
    let relaxed = "FIRST RAISE\nSECOND ld.volatile.global.u32 %r0, [%g+1024]; st.global.u32 [%g], %r0;";
    passes_by(Allowance::LibraryVolatile, library(signals::program(relaxed)), &["volatile-race 1 2"]);
    let in_place = "ld.global.nc.u32 %r0, [%gt+4];\nbar.sync 0; st.global.u32 [%gt], %r0;";
    passes_by(Allowance::LibraryWorksInPlace, library(Program::new(1, 64, in_place)), &["stale-read 1 2"]);
    let equal = Program::new(1, 32, "st.shared.u32 [%s], 1;");
    passes_by(Allowance::LibraryEqualStores, library(equal), &["same-value-race 1"]);
}
