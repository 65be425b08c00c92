use warpglass_ptx::{InlinedCall, Linkage, Module, Relocation, SourcePoint, StateSpace, VariableHome, limits};

use super::{SAMPLE, module, sample};

#[test]
fn the_index_holds_all_but_the_bodies() {
    let module = sample();
    assert_eq!((module.architecture, module.debug), (90, true));
    assert_eq!(module.files, [(1, "/src/café \"1\".cu".to_owned())]);
    let functions: Vec<_> =
        module.functions.iter().map(|f| (&*f.name, f.linkage, f.is_defined(), f.position.line)).collect();
    let expected = [
        ("vprintf", Linkage::Extern, false, 6),
        ("twice", Linkage::Weak, true, 12),
        ("kernel", Linkage::Visible, true, 21),
    ];
    assert_eq!(functions, expected);

    let kernel = &module.functions[2];
    assert_eq!(kernel.bounds.max_block, Some([128, 2, 1]));
    let parameters: Vec<_> = kernel.signature.parameters.iter().map(|p| (p.size, p.align)).collect();
    assert_eq!(parameters, [(8, 8), (20, 16)]);
    let statics: Vec<_> = kernel.statics.iter().map(|v| (&*v.name, v.space, v.size)).collect();
    assert_eq!(statics, [("tile", StateSpace::Shared, 64)]);
}

#[test]
fn text_from_a_windows_editor_has_the_same_lines() {
    let module = Module::parse(format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))).unwrap();
    assert_eq!(module.functions[2].position.line, 21);
    assert_eq!(module.body(&module.functions[2]).len(), sample().body(&sample().functions[2]).len());
}

#[test]
fn initialisers_become_bytes_and_relocations() {
    let module = sample();
    let [counter, weights, pointers, dynamic] = &module.variables[..] else { panic!("{:?}", module.variables) };
    assert!(counter.managed && counter.initializer.bytes == [3, 0, 0, 0]);
    assert_eq!(weights.size, 16);
    assert_eq!(weights.initializer.bytes, [0.5f32, 10.0, -1.0].map(f32::to_le_bytes).concat());
    let relocation =
        |offset, symbol: &str, addend| Relocation { offset, size: 8, shift: 0, symbol: symbol.into(), addend };
    assert_eq!(pointers.initializer.relocations, [relocation(0, "counter", 4), relocation(8, "twice", 0)]);
    assert_eq!((dynamic.size, dynamic.align, dynamic.linkage), (0, 16, Linkage::Extern));
}

#[test]
fn short_rows_are_padded_and_masks_pick_bytes() {
    let module =
        module(".global .u8 a[3][2] = {{1}, {2, 3}}, b[] = {0xff00(0x1234), 0xff0000(generic(a)+1)};").unwrap();
    let [a, b] = &module.variables[..] else { panic!() };
    assert_eq!((a.size, &a.initializer.bytes[..]), (6, &[1, 0, 2, 3][..]));
    assert_eq!((b.size, b.initializer.bytes[0]), (2, 0x12));
    assert_eq!(
        b.initializer.relocations,
        [Relocation { offset: 1, size: 1, shift: 16, symbol: "a".into(), addend: 1 }]
    );
}

#[test]
fn constant_expressions_follow_the_manual() {
    let cases: [(&str, i64); 10] = [
        ("010 + 0x10 + 0b10", 26),
        ("1 + 2 * 3 - 4 - 1", 2),
        ("-8 >> 1", -4),
        ("(.u64)-8 >> 60", 15),
        ("-1 < 0", 1),
        ("-1 < 0U", 0),
        ("-7 / 2", -3),
        ("1 | 6 & 3 ^ 4", 7),
        ("!5 || 0 ? 1 : ~0", -1),
        ("1.5 * 2.0 == 3.0", 1),
    ];
    for (expression, value) in cases {
        let module = module(&format!(".global .s64 x = {expression};")).unwrap();
        assert_eq!(module.variables[0].initializer.bytes, value.to_le_bytes(), "{expression}");
    }
}

#[test]
fn faults_outside_bodies_name_their_line_and_cause() {
    let deep = limits::NESTING + 1;
    let cases = [
        (".global .u32 x = 1 / 0;".to_owned(), "divides by zero"),
        (".global .u32 x[1] = {1, 2};".to_owned(), "too many values"),
        (".global .align 3 .u32 x;".to_owned(), "power of two"),
        (".address_size 32".to_owned(), "only `.address_size 64`"),
        (".entry k() {\n ret;".to_owned(), "never closed"),
        (".global .u8 x[1 << 30][1 << 30];".to_owned(), "limit of 1 TiB"),
        (".global .u8 x[2][1 << 30] = {{1}, {1}};".to_owned(), "limit of 512 MiB"),
        (format!(".entry k() {}", "{".repeat(deep)), "limit of 128"),
        (format!(".global .u32 x = {}", "(".repeat(deep)), "limit of 128"),
    ];
    for (items, cause) in cases {
        let error = module(&items).unwrap_err();
        assert!(error.line == 3 && error.message.contains(cause), "{items}: {error}");
        // No device could hold a variable of over 1 TiB, so that is the program's fault.
        assert_eq!(error.is_past_limit, cause.starts_with("limit") && !cause.contains("TiB"), "{items}");
    }
    assert!(Module::parse("__global__ void k() {}".into()).unwrap_err().message.contains("`.version`"));
}

#[test]
fn dwarf_tells_where_variables_live_and_what_was_inlined() {
    let debug_info = sample().debug_info();
    let function = debug_info.function("$L__func_begin1").unwrap();
    let line = |line| SourcePoint { file: 1, line, column: 0 };
    let variables: Vec<_> =
        function.variables.iter().map(|it| (&*it.name, it.size, it.file, it.home.clone())).collect();
    let array = ("a", Some(24), 1, VariableHome::Memory { symbol: "__local_depot1".into(), offset: 8 });
    assert_eq!(variables, [array, ("i", Some(4), 1, VariableHome::Registers(vec!["%r1".into()]))]);
    let ranges = vec![("$L__tmp0".into(), "$L__tmp1".into())];
    assert_eq!(function.inlined, [InlinedCall { at: line(10), callee: None, parent: None, ranges }]);
}
