//! Which variables are in scope, and which register holds each.

use warpglass_inspect::{Expression, ValuePlace};

use super::{FLOW, Machine, Stop, floats};

fn in_loop(n: i32, comment: &str) -> [Vec<Stop>; 2] {
    let mut machine = Machine::default();
    let out = machine.allocate("out");
    let input = machine.buffer("in", &floats([1.0, 2.0, 3.0]));
    FLOW.stops(&machine, "loop", &[&out.to_le_bytes(), &input.to_le_bytes(), &n.to_le_bytes()], comment)
}

/// The first stop of each generation, in a kernel that takes a buffer and four more bytes.
fn first(kernel: &str, argument: [u8; 4], comment: &str) -> [Stop; 2] {
    let mut machine = Machine::default();
    let out = machine.allocate("out");
    FLOW.stops(&machine, kernel, &[&out.to_le_bytes(), &argument], comment).map(|mut stops| stops.remove(0))
}

fn in_branches(n: i32, comment: &str) -> [Stop; 2] {
    first("branches", n.to_le_bytes(), comment)
}

fn in_closures(comment: &str) -> [Stop; 2] {
    first("closures", 0.5f32.to_le_bytes(), comment)
}

#[test]
fn a_loop_has_the_values_of_its_round() {
    for stops in in_loop(3, "round") {
        let rounds: Vec<String> =
            stops.iter().map(|stop| ["k", "sum", "x"].map(|it| stop.answer(it)).join(" ")).collect();
        assert_eq!(rounds, ["0 0 <unwritten>", "1 1 <unwritten>", "2 5 <unwritten>"]);
        assert_eq!(stops[0].scope.variables(), ["out", "in", "n", "i", "sum", "k", "x"]);
    }
}

#[test]
fn after_a_loop_a_variable_has_its_last_value_without_asking_for_times() {
    for (n, sum) in [(0, "0"), (3, "14")] {
        for stops in in_loop(n, "after loop") {
            let outside = "`k` is not in scope here: it belongs to another block or frame";
            stops[0].expect(&[("sum", sum), ("i", "19"), ("k", outside)]);
            assert!(!Expression::parse("sum").unwrap().bind(&stops[0].scope).unwrap().needs_times());
        }
    }
}

#[test]
fn a_name_starts_at_its_declaration() {
    for stops in in_loop(1, "first") {
        stops[0].expect(&[("i", "<unwritten>"), ("n", "1"), ("sum", "`sum` is not declared until line 11")]);
    }
    for stops in in_loop(1, "before shadow") {
        stops[0].expect(&[("i", "19")]);
    }
    for stops in in_loop(1, "shadowed") {
        stops[0].expect(&[("i", "8")]);
        assert_eq!(stops[0].scope.variables(), ["out", "in", "n", "sum", "i"]);
    }
}

#[test]
fn an_inlined_call_is_a_frame() {
    for mut stops in in_loop(3, "inlined") {
        let mut stop = stops.remove(2);
        stop.expect(&[("v", "3"), ("product", "9"), ("last", "4")]);
        assert_eq!(stop.scope.parameters(), ["v"]);
        assert!(stop.evaluate("sum").is_err());
        stop.scope = stop.caller.clone();
        stop.expect(&[("x", "3"), ("sum", "5"), ("k", "2")]);
        assert!(stop.evaluate("v").is_err());
    }
}

#[test]
fn a_branch_that_was_not_taken_assigns_nothing() {
    for stop in in_branches(2, "otherwise") {
        stop.expect(&[("b", "3"), ("maybe", "<unwritten>"), ("unread", "<unwritten>")]);
    }
    for stop in in_branches(2, "joined") {
        stop.expect(&[("a", "3"), ("b", "3"), ("maybe", "<unwritten>"), ("unread", "2")]);
    }
    for stop in in_branches(6, "joined") {
        stop.expect(&[("a", "7"), ("b", "5"), ("maybe", "12"), ("unread", "1"), ("either", "7")]);
    }
}

#[test]
fn variables_that_trade_values_keep_their_own() {
    for stop in in_branches(5, "compared") {
        stop.expect(&[("previous", "5"), ("current", "8"), ("n", "-1"), ("is_big", "true")]);
    }
}

#[test]
fn a_gap_in_the_list_is_an_assignment_that_was_dropped() {
    let [_, newer] = in_branches(5, "dropped");
    newer.expect(&[("previous", "`previous` has no value at this line: it has been optimised away"), ("b", "5")]);
}

#[test]
fn registers_lead_back_to_their_variables() {
    for stop in in_branches(6, "joined") {
        for name in ["a", "b", "maybe", "either"] {
            let value = stop.value(name);
            let Some(ValuePlace::Registers(registers)) = value.place() else { panic!("{value:?}") };
            assert_eq!(value.register(), Some(registers[0].as_str()));
            assert!(registers.iter().all(|it| stop.scope.variable_in(it).as_deref() == Some(name)), "{value:?}");
        }
        assert_eq!(stop.scope.variable_in("%p1"), None);
    }
}

#[test]
fn captures_and_members_need_no_this() {
    for stop in in_closures("lambda") {
        stop.expect(&[("v + bias + count", "13.5")]);
        assert_eq!(stop.scope.variables(), ["v", "bias", "count"]);
    }
    for stop in in_closures("method") {
        stop.expect(&[("factor", "2"), ("this->factor * v", "10")]);
        assert_eq!(stop.scope.pointers(&stop.thread)[0].0, "results");
    }
    for stop in in_closures("captured this") {
        stop.expect(&[("w * factor", "10"), ("this->factor", "2")]);
    }
    for stop in in_closures("caller") {
        stop.expect(&[("shift", "{bias = 0.5, count = 3}")]);
        assert_eq!(stop.value("shift").type_name(), "lambda");
    }
}
