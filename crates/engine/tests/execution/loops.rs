//! Lanes that leave a loop in different rounds.

use crate::module::load;

/// Lane `n` goes round `n % 8 + 1` times, counting in `%r1`. The loop starts with a way out that no lane takes.
fn after_uneven_loop(way_out: &str, result: &str) -> Vec<u32> {
    let body = format!(
        "mad.wide.u32 %d1, %t, 4, %out; and.b32 %r2, %t, 7; mov.u32 %r1, 0;
        again: ld.u32 %r3, [%out+128]; setp.le.u32 %p1, %r3, %r1; @%p1 bra stay; {way_out}
        stay: add.u32 %r1, %r1, 1; setp.le.u32 %p2, %r1, %r2; @%p2 bra again;
        {result} st.u32 [%d1], %r1;"
    );
    let mut device = jit::testing::device();
    let out = device.word_buffer(&[0; 33]);
    let loaded = load(&mut device, "", &body);
    device.run_with(&loaded, &[out], None, |launch| (launch.grid[0], launch.block[0]) = (1, 32)).unwrap();
    device.words(out)[..32].into()
}

#[test]
fn each_lane_keeps_its_own_count_of_a_loop_that_can_also_return() {
    for way_out in ["ret;", "trap;", "st.u32 [%d1], 99; ret;"] {
        assert_eq!(after_uneven_loop(way_out, ""), Vec::from_iter((0..32).map(|lane| lane % 8 + 1)), "{way_out}");
    }
}

#[test]
fn lanes_rejoin_after_a_loop_that_starts_with_a_return() {
    assert_eq!(after_uneven_loop("ret;", "activemask.b32 %r1;"), [u32::MAX; 32]);
}
