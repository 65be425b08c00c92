//! From addresses to names, and from values to their parts.

use warpglass_inspect::{InspectedThread, ValuePlace};

use super::{Stop, among_types};

fn address_of(stop: &Stop, text: &str) -> u64 {
    let Some(ValuePlace::Memory { address, .. }) = stop.value(text).place() else { panic!("{text}") };
    address
}

#[test]
fn an_address_is_named_by_the_smallest_part_that_holds_it() {
    for stop in among_types() {
        for (start, bytes, name) in [
            ("tile[3][4]", 4, "tile[3][4]"),
            ("tile[3][4]", 16, "tile[3][4]@4"),
            ("tile[3][0]", 32, "tile[3]"),
            ("p.pos.y", 4, "p.pos.y"),
            ("p.pos.x", 8, "p.pos"),
            ("p.id", 4, "p.id"),
            ("particles[1].tags[2]", 2, "particles[1].tags[2]"),
            ("gravity", 8, "physics::gravity"),
            ("dynamic[70]", 4, "dynamic[70]"),
        ] {
            let value = stop.scope.name_of(address_of(&stop, start), bytes, &stop.thread).unwrap();
            assert_eq!(value.name(), name);
            assert_eq!(value.place(), stop.value(name).place());
        }
        assert!(stop.scope.name_of(address_of(&stop, "out[1]"), 4, &stop.thread).is_none());
    }
}

#[test]
fn an_address_is_named_through_a_pointer() {
    for stop in among_types() {
        let out = stop.thread.symbol("out").unwrap();
        let name =
            |pointer, offset| Some(stop.scope.name_through(pointer, out + offset, 4, &stop.thread)?.name().to_owned());
        assert_eq!(name("out", 148).unwrap(), "out[37]");
        assert_eq!(name("rows", 500).unwrap(), "rows[31][1]");
        assert_eq!(name("view.data", 0).unwrap(), "view.data[-10]");
        assert_eq!(name("(Vec *)raw", 12).unwrap(), "((Vec *)raw)[1].y");
        assert_eq!(name("limit", 0), None);

        let pointers = stop.scope.pointers(&stop.thread);
        let names: Vec<&str> = pointers.iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(
            names,
            ["out", "rows", "view.data", "narrow", "p.next", "same.next", "row", "halves", "wide", "dynamic"]
        );
        assert_eq!(pointers[2].1, out + 40);
    }
}

#[test]
fn each_child_is_named_by_an_expression_for_it() {
    for stop in among_types() {
        let roots = ["p", "&p", "flags", "narrow", "threadIdx", "out[2]@2@3", "(float2 *)out + 1", "rows", "cube"];
        let mut pending: Vec<_> = roots.iter().map(|text| stop.value(text)).collect();
        let mut names = Vec::new();
        while let Some(value) = pending.pop() {
            assert_eq!(stop.answer(value.name()), value.summary(&stop.thread), "{value:?}");
            names.push(format!("{} as {}", value.name(), value.label()));
            pending.extend(value.children(&stop.thread));
        }
        for name in ["p.next->pos.x as x", "(out[2]@2@3)[1][2] as [2]", "(*rows)[3] as [3]", "flags.level as level"] {
            assert!(names.iter().any(|it| it == name), "{name} is not among {names:?}");
        }
        assert!(!stop.value("narrow->h").has_children());
        assert_eq!(stop.value("out@5000").children(&stop.thread).len(), 1000);
    }
}
