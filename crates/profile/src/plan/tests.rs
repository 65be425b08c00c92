//! What the plan expects of ptxas.

use super::*;

/// `%t` is the thread's index, `%n` a parameter and `%d` a pointer.
fn plan(body: &str) -> Plan {
    let program = ir::Program::from_text(&format!(
        ".version 8.0 .target sm_90
        .entry k(.param .u64 data, .param .u32 count) {{
            .reg .b32 %t, %n, %i, %x, %y; .reg .b64 %d, %a; .reg .pred %p;
            ld.param.u64 %d, [data]; ld.param.u32 %n, [count]; mov.u32 %t, %tid.x; mov.u32 %i, 0; mov.u32 %y, 0;
            {body}
        }}"
    ))
    .unwrap();
    let mut kernel = program.lower(&program.kernels()[0]);
    ir::passes::optimise(&mut kernel);
    Plan::new(&kernel, &kernel.shared_layout(0, 0), &DeviceModel::load("h100").unwrap(), &MachineFrame::default())
}

/// A loop that adds up four words a round, and stores the sum after `each` round and at the end.
fn sum(limit: &str, each: &str) -> Plan {
    let loads: String = (0..4).map(|k| format!("ld.global.u32 %x, [%a+{}]; add.u32 %y, %y, %x;", 4 * k)).collect();
    plan(&format!(
        "again: div.u32 %x, %i, 7; add.u32 %x, %x, %t; mad.wide.u32 %a, %x, 16, %d; {loads} {each}
        add.u32 %i, %i, 1; setp.lt.u32 %p, %i, {limit}; @%p bra again; st.global.u32 [%d], %y;"
    ))
}

#[test]
fn a_counted_loop_overlaps_its_loads_unless_it_stores() {
    let overlaps = |plan: Plan| plan.blocks.iter().any(|block| block.overlaps_rounds);
    assert!(overlaps(sum("%n", "")));
    assert!(!overlaps(sum("%y", "")) && !overlaps(sum("%n", "st.global.u32 [%a], %y;")));
}

#[test]
fn a_short_loop_keeps_only_its_own_work() {
    let round = |limit| sum(limit, "").blocks.iter().find(|block| block.phase == 1).unwrap().mix.instructions;
    // Four loads, four additions, the branch, and the widening of an index that might wrap.
    assert_eq!(round("12"), 10.0);
    assert!(round("%n") > 12.0 && round("1000") == round("%n"));
}

#[test]
fn each_outermost_loop_is_a_phase() {
    let step = |label| format!("add.u32 %i, %i, %t; setp.lt.u32 %p, %i, %n; @%p bra {label};");
    let store = "st.global.u32 [%d], %i;";
    let body =
        format!("outer: {store} inner: {} {} second: {store} {} {store}", step("inner"), step("outer"), step("second"));
    assert_eq!(plan(&body).phases, 5);
}

#[test]
fn atomics_are_combined_only_where_that_can_be_proved() {
    let combining = |index: &str, atomic: &str| {
        let plan = plan(&format!("mov.u32 %x, {index}; shr.u32 %x, %x, 5; mad.wide.u32 %a, %x, 4, %d; {atomic}"));
        plan.sites.iter().map(|site| site.combining).find(|&combining| combining != Combining::None)
    };
    assert_eq!(combining("%ctaid.x", "red.global.add.u32 [%a], %t;"), Some(Combining::Warp));
    assert_eq!(combining("%ctaid.x", "red.global.add.f32 [%a], %t;"), None);
    assert_eq!(combining("%tid.x", "red.global.add.u32 [%a], %t;"), None);
    assert_eq!(combining("%tid.x", "red.global.add.u32 [%a], 1;"), Some(Combining::Count));
}
