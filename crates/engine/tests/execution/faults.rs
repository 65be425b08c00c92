//! A wrong kernel ends its launch, and names the first thread that went wrong.

use ir::Space;
use warpglass_engine::{AccessKind, BadAccess, Failure, FaultKind};

use crate::module::load;

/// Of 64 threads on a buffer of 40 words. Global addresses count from the buffer.
fn fault(declarations: &str, body: &str) -> (u32, FaultKind) {
    let mut device = jit::testing::device();
    let out = device.word_buffer(&[0; 40]);
    let loaded = load(&mut device, declarations, body);
    let Err(Failure::Fault(mut fault)) = device.run(&loaded, 1, 64, &[out]) else { panic!("no fault in {body}") };
    if let FaultKind::IllegalAddress(access) | FaultKind::Misaligned(access) = &mut fault.kind {
        access.address = access.address.wrapping_sub(if access.space == Space::Global { out } else { 0 });
    }
    (fault.thread.thread, fault.kind)
}

fn illegal(kind: AccessKind, space: Space, address: u64) -> FaultKind {
    FaultKind::IllegalAddress(BadAccess { kind, space, address, bytes: 4 })
}

#[test]
fn the_first_lane_past_the_end_is_named_whatever_the_shape() {
    let stored = |address| illegal(AccessKind::Store, Space::Global, address);
    assert_eq!(fault("", "mad.wide.u32 %d1, %t, 4, %out; st.global.u32 [%d1+4], 1;"), (39, stored(160)));
    assert_eq!(fault("", "mad.wide.u32 %d1, %t, 12, %out; st.u32 [%d1], %t;"), (14, stored(168)));
    assert_eq!(fault("", "st.u32 [%out+-4], %t;"), (0, stored(-4i64 as u64)));
    assert_eq!(fault("", "red.add.u32 [%out+160], 1;"), (0, illegal(AccessKind::Atomic, Space::Global, 160)));
}

#[test]
fn an_index_that_wraps_is_not_taken_for_adjacent() {
    let body = "add.u32 %r1, %t, 0x7ffffffc; sub.u64 %d1, %out, 0x1fffffff0; mad.wide.s32 %d1, %r1, 4, %d1; ld.u32 %r2, [%d1];";
    assert_eq!(fault("", body), (4, illegal(AccessKind::Load, Space::Global, 16u64.wrapping_sub(1 << 34))));
}

#[test]
fn shared_local_and_constant_memory_have_bounds_too() {
    let shared = "mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; ld.shared.u32 %r2, [%r1];";
    assert_eq!(fault(".shared .align 4 .b8 tile[48];", shared), (12, illegal(AccessKind::Load, Space::Shared, 48)));
    let local =
        ".local .align 4 .b8 array[16]; mov.u64 %d1, array; mad.wide.u32 %d1, %t, 4, %d1; st.local.u32 [%d1], 1;";
    assert_eq!(fault("", local), (4, illegal(AccessKind::Store, Space::Local, 16)));
    let constant = fault(".const .b32 table;", "mov.u64 %d1, table; cvta.const.u64 %d1, %d1; st.u32 [%d1], 1;");
    assert!(matches!(constant, (0, FaultKind::IllegalAddress(_))));
}

#[test]
fn a_vector_must_be_aligned_to_its_whole_size() {
    let access = BadAccess { kind: AccessKind::Load, space: Space::Global, address: 4, bytes: 8 };
    assert_eq!(
        fault("", "mad.wide.u32 %d1, %t, 4, %out; ld.v2.u32 {%r1, %r2}, [%d1];"),
        (1, FaultKind::Misaligned(access))
    );
}

#[test]
fn a_pointer_that_has_just_been_used_is_wild_after_free() {
    let body = "st.global.u32 [%out+8], 1; bar.sync 0; setp.ne.u32 %p1, %t, 40; @%p1 ret; st.global.u32 [%out], 2;
        { .param .b64 pointer; st.param.b64 [pointer], %out; call free, (pointer); } st.global.u32 [%out+4], 3;";
    let declaration = ".extern .func free(.param .b64 pointer);";
    assert_eq!(fault(declaration, body), (40, illegal(AccessKind::Store, Space::Global, 4)));
}

#[test]
fn endless_recursion_overflows_the_stack() {
    assert_eq!(fault(".func again() { call again; ret; }", "call again;"), (0, FaultKind::StackOverflow));
}

#[test]
fn a_call_through_a_wild_pointer_is_caught() {
    let body = "mov.u64 %d1, 1234; shape: .callprototype _ (); call %d1, (), shape;";
    assert_eq!(fault("", body), (0, FaultKind::BadFunctionPointer(1234)));
}

#[test]
fn what_is_unsupported_matters_only_where_it_is_reached() {
    let body = "setp.lt.u32 %p1, %t, 64; @%p1 bra fine; frobnicate.b32 %r1; fine: setp.eq.u32 %p1, %t, 50; @%p1 trap;";
    assert_eq!(fault("", body), (50, FaultKind::Trap));
    assert!(
        matches!(fault("", "frobnicate.b32 %r1;"), (0, FaultKind::Unsupported(what)) if what.contains("frobnicate"))
    );
}
