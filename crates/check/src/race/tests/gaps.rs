//! Whatever the detector leaves out, it tells of. It does so only where a race could have been lost.

use report::Gap;

use super::{Detecting, Program, summary};
use crate::race::order::END_OF_TIME;

#[track_caller]
fn outcome(program: &Program, detecting: Detecting) -> (Vec<Gap>, Vec<String>) {
    program.run(detecting, |it: &mut Detecting, scene| (it.detector.gaps(), summary(&it.finish(scene)))).0
}

#[track_caller]
fn gaps(blocks: u32, threads: u32, body: &str) -> Vec<Gap> {
    outcome(&Program::new(blocks, threads, body), Detecting::default()).0
}

#[test]
fn too_many_locks() {
    let body = "
        mad.lo.u32 %r0, %b, 512, %t; mad.wide.u32 %a0, %r0, 4, %g; st.shared.u32 [%st], 1; membar.gl;
        atom.global.exch.b32 %r0, [%a0], 1; st.shared.u32 [%st], %r0;";
    assert_eq!(gaps(2, 512, body), []);
    assert_eq!(gaps(3, 512, body), [Gap::ManyLocks]);
}

#[test]
fn too_many_copies() {
    let copies = |count: u32| {
        let body = "mov.u32 %r0, 0; A: cp.async.ca.shared.global [%s], [%g], 4; add.u32 %r0, %r0, 1;";
        gaps(1, 1, &format!("{body} setp.lt.u32 %p, %r0, {count}; @%p bra A;"))
    };
    assert_eq!(copies(512), []);
    assert_eq!(copies(1025), [Gap::ManyCopies]);
}

#[test]
fn a_divergent_barrier() {
    let body = "setp.lt.u32 %p, %t, 32; @%p bar.sync 0;\n@!%p bar.sync 0; st.shared.u32 [%s], %t;";
    assert_eq!(gaps(1, 64, body), [Gap::DivergentBarrier]);
}

/// Every block reads a word and signals, and the last overwrites the word. One fences before its read.
#[test]
fn a_reader_that_was_forgotten_matters_only_if_it_may_be_unordered() {
    let run = |careless: u32| {
        let body = format!(
            "st.shared.u32 [%s], 1; setp.eq.u32 %p, %b, {careless}; @%p membar.gl; ld.global.u32 %r1, [%g]; bar.sync 0; @!%p membar.gl;
            atom.global.add.u32 %r0, [%g+128], 1; setp.eq.u32 %p, %r0, 599; @%p st.global.u32 [%g], 0;"
        );
        outcome(&Program::new(600, 1, &body), Detecting::default())
    };
    assert_eq!(run(600), (vec![], vec![]));
    assert_eq!(run(100), (vec![Gap::CrowdedHistory], vec![]));
    assert_eq!(run(0), (vec![], vec!["data-race 1 2".to_owned()]));
}

#[test]
fn without_memory_a_race_within_a_block_is_in_doubt() {
    let run = |barrier: &str| {
        let body = format!(
            "mul.lo.u32 %r0, %t, 37; and.b32 %r0, %r0, 127; mad.wide.u32 %a0, %r0, 1, %g; st.global.u8 [%a0], 1;
            {barrier} setp.eq.u32 %p, %t, 127; @%p ld.global.u8 %r0, [%g];"
        );
        outcome(&Program::new(1, 128, &body), Detecting::without_memory())
    };
    assert_eq!(run(""), (vec![Gap::CrowdedHistory], vec![]));
    assert_eq!(run("bar.sync 0;"), (vec![], vec![]));
}

#[test]
fn an_atomic_of_one_block_does_not_stand_for_those_of_others() {
    let body = "
        setp.eq.u32 %p, %b, 0; @%p st.shared.u32 [%st], 1; @%p membar.gl; @%p red.global.add.u32 [%g], 1; @%p ret;
        setp.eq.u32 %p, %warp, 15; @!%p atom.global.add.u32 %r0, [%g], 1; @!%p st.shared.u32 [%st], %r0;
        @%p red.cta.global.add.u32 [%g], 1;";
    assert_eq!(outcome(&Program::new(2, 512, body), Detecting::default()), (vec![], vec!["data-race 1 3".to_owned()]));
}

#[test]
fn too_many_barriers() {
    let barriers = |count: u32| {
        let body = "mov.u32 %r0, 0; A: st.shared.u32 [%st], %r0; bar.sync 0; add.u32 %r0, %r0, 1;";
        gaps(1, 1, &format!("{body} setp.lt.u32 %p, %r0, {count}; @%p bra A;"))
    };
    assert_eq!(barriers(END_OF_TIME), []);
    assert_eq!(barriers(END_OF_TIME + 1), [Gap::ManyBarriers]);
}

#[test]
fn too_many_mbarriers() {
    let mbarriers = |count: u32| {
        let body = "
            .shared .align 8 .b8 many[39000]; mov.u32 %r0, 0;
            A: mov.u32 %r1, many; mad.lo.u32 %r1, %r0, 8, %r1; mbarrier.init.shared.b64 [%r1], 1;
            mbarrier.arrive.expect_tx.shared.b64 _, [%r1], 16;
            cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%g], 16, [%r1];
            B: mbarrier.try_wait.parity.shared.b64 %q, [%r1], 0; @!%q bra B; add.u32 %r0, %r0, 1;";
        gaps(1, 1, &format!("{body} setp.lt.u32 %p, %r0, {count}; @%p bra A;"))
    };
    // They count as locks too, of which tests allow few.
    assert!(!mbarriers(4832).contains(&Gap::ManyMbarriers));
    assert!(mbarriers(4833).contains(&Gap::ManyMbarriers));
}
