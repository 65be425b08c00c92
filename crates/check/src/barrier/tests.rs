use engine::KernelEvent;
use report::Finding;

use super::BarrierChecker;
use crate::race::tests::{Listener, Program, summary};

impl Listener for BarrierChecker {
    fn hear(&mut self, _: u64, event: &mut KernelEvent<'_, '_>) {
        match event {
            KernelEvent::Collects { groups, operands, .. } => self.check_masks(groups, &operands[0]),
            KernelEvent::BarrierOpens { barrier, arrivals } => self.check_opening(*barrier, arrivals),
            KernelEvent::BlockIsStuck { standings, goes_on } => **goes_on = self.explains(standings),
            _ => {}
        }
    }
}

fn findings(threads: u32, body: &str) -> Vec<Finding> {
    let (findings, has_ended) =
        Program::new(2, threads, body).run(BarrierChecker::default(), |checker, scene| checker.findings(scene));
    assert!(has_ended, "the block must go on");
    findings
}

fn labels(finding: &Finding) -> Vec<&str> {
    finding.locations.iter().map(|location| location.label.as_str()).collect()
}

#[test]
fn threads_at_different_barriers_are_one_finding_that_places_each_group() {
    let found = findings(64, "setp.lt.u32 %p, %t, 40; @%p bar.sync 0;\nbar.sync 0;\nbar.sync 0;");
    assert_eq!(summary(&found), ["barrier-divergence 1 2"]);
    let expected = [
        "40 threads of block (0,0,0) wait here: (0,0,0) to (39,0,0)",
        "24 threads of block (0,0,0) wait here: (40,0,0) to (63,0,0)",
    ];
    assert_eq!(labels(&found[0]), expected);
}

#[test]
fn a_mask_that_names_lanes_waiting_elsewhere_says_where_they_are() {
    let found = findings(32, "setp.lt.u32 %p, %t, 16; @%p shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;\nbar.sync 0;");
    assert_eq!(summary(&found), ["barrier-divergence 1 2"]);
    let expected =
        ["lanes 0 to 15 of warp 0 of block (0,0,0) wait here for lanes 16 to 31", "lanes 16 to 31 wait here"];
    assert_eq!((labels(&found[0]), found[0].count), (expected.to_vec(), 2));
}

#[test]
fn lanes_must_be_in_their_mask_and_agree_on_it() {
    let unnamed = findings(32, "bar.warp.sync 0x7fffffff;");
    assert_eq!(labels(&unnamed[0]), ["lane 31 of warp 0 of block (0,0,0) gives the mask 0x7fffffff here"]);
    let differing = findings(32, "setp.lt.u32 %p, %t, 8; selp.u32 %r0, 0xff, -1, %p; bar.warp.sync %r0;");
    assert_eq!(differing[0].message, "lanes of one warp primitive give different masks");
}

#[test]
fn lanes_at_primitives_of_different_kinds_wait_for_each_other() {
    let body = "setp.lt.u32 %p, %t, 8; @%p bra OTHER; bar.warp.sync -1; ret;\nOTHER: vote.sync.all.pred %q, %p, -1;";
    assert_eq!(summary(&findings(32, body)), ["barrier-divergence 1 2"]);
}

#[test]
fn what_the_manual_allows_is_silent() {
    let allowed = [
        "setp.ge.u32 %p, %t, 20; @%p ret; bar.sync 0; bar.warp.sync -1;",
        "setp.lt.u32 %p, %t, 8; @%p bra OTHER; bar.warp.sync -1; ret;\nOTHER: bar.warp.sync -1;",
        "setp.lt.u32 %p, %t, 32; @%p bra OTHER; bar.sync 1, 96; ret;\nOTHER: bar.sync 1, 96;",
        "setp.lt.u32 %p, %t, 8; @%p bra OTHER; barrier.sync 0; ret;\nOTHER: barrier.sync 0;",
        "and.b32 %r0, %lane, 24; shl.b32 %r0, 0xff, %r0; shfl.sync.bfly.b32 %r0, %t, 1, 31, %r0;",
    ];
    allowed.iter().for_each(|body| assert_eq!(summary(&findings(72, body)), [""; 0], "{body}"));
}

#[test]
fn barriers_that_can_never_open_are_left_to_be_a_deadlock() {
    let program = Program::new(1, 64, "add.u32 %r0, %warp, 1; bar.sync %r0, 64;");
    assert_eq!(program.run(BarrierChecker::default(), |checker, scene| checker.findings(scene)), (Vec::new(), false));
}
