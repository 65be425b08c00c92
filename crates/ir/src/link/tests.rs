use super::*;
use crate::Terminator;

fn link(modules: &[&str]) -> Result<Program, LinkError> {
    let parse = |items| Arc::new(ptx::Module::parse(format!(".version 8.0 .target sm_80 {items}")).unwrap());
    Program::link(modules.iter().map(parse).collect())
}

fn lower(program: &Program) -> Kernel {
    program.lower(program.find_kernel("k").unwrap())
}

fn function_names(kernel: &Kernel) -> Vec<&str> {
    kernel.functions.iter().map(|function| &*function.name).collect()
}

fn traps(kernel: &Kernel) -> bool {
    kernel.functions.iter().flat_map(|function| &function.blocks).any(|block| block.terminator == Terminator::Trap)
}

#[test]
fn a_strong_definition_wins_over_weak_ones_in_any_order() {
    let weak = ".weak .func f() { ret; } .entry k() { call f; }";
    let strong = ".visible .func f() { trap; }";
    assert!(traps(&lower(&link(&[weak, strong]).unwrap())));
    assert!(traps(&lower(&link(&[strong, weak]).unwrap())));
    assert!(!traps(&lower(&link(&[weak, ".weak .func f() { trap; }"]).unwrap())));
    assert_eq!(link(&[strong, strong]).unwrap_err(), LinkError::Duplicate("f".into()));
}

#[test]
fn private_names_stay_in_their_module() {
    let first = ".func f() { ret; } .entry k() { call f; } .global .u8 $str = 1;";
    let program = link(&[".visible .func f() { trap; } .global .u8 $str = 2;", first]).unwrap();
    assert!(!traps(&lower(&program)));
    let bytes: Vec<_> = program.globals().indices().map(|id| program.initial_bytes(id, |_| 0)).collect();
    assert_eq!(bytes, [[2], [1]]);
}

#[test]
fn an_alias_reaches_its_function_from_another_module() {
    let library = ".visible .func f() { ret; } .visible .func g(); .alias g, f;";
    let program = link(&[".extern .func g(); .entry k() { call g; }", library]).unwrap();
    assert_eq!(function_names(&lower(&program)), ["k", "f"]);
}

#[test]
fn the_largest_common_variable_wins() {
    let program =
        link(&[".common .global .u8 x[2];", ".common .global .u8 x[9];", ".extern .global .u8 x[];"]).unwrap();
    assert_eq!(program.globals().iter().map(|global| global.bytes).collect::<Vec<_>>(), [9]);
}

#[test]
fn initial_bytes_hold_the_addresses_of_other_modules_variables() {
    let user = ".extern .const .u32 x[]; .global .u64 p = generic(x)+4; .global .u8 q[] = {7, 0xff00(x)};";
    let program = link(&[user, ".visible .const .u32 x[2];"]).unwrap();
    let x = program.find_global("x").unwrap();
    let bytes = |name| program.initial_bytes(program.find_global(name).unwrap(), |id| if id == x { 0x1200 } else { 0 });
    assert_eq!(program.globals()[x].space, Space::Constant);
    assert_eq!((bytes("p"), bytes("q")), (0x1204u64.to_le_bytes().into(), vec![7, 0x12]));
    assert_eq!(link(&[user]).unwrap_err(), LinkError::Undefined { variable: "p".into(), target: "x".into() });
}

#[test]
fn kernel_parameters_are_laid_out_by_their_alignment() {
    let program =
        link(&[".entry k(.param .u8 a, .param .u64 b, .param .align 16 .b8 c[3], .param .u16 d) {}"]).unwrap();
    let kernel = program.find_kernel("k").unwrap();
    assert_eq!((&kernel.parameters[..], kernel.parameter_bytes), (&[0..1, 8..16, 16..19, 20..22][..], 22));
}

#[test]
fn an_indirect_call_reaches_every_function_of_its_shape_whose_address_is_taken_anywhere() {
    let program = link(&["
        .func in_table() {} .func stored() {} .func only_called() {} .func other_shape(.param .b32 x) {}
        .global .u64 table[] = {in_table, other_shape};
        .entry setup() { .reg .b64 p; mov.u64 p, stored; call only_called; }
        .entry k() { .reg .b64 p; ld.u64 p, [table]; shape: .callprototype _ (); call p, shape; }"])
    .unwrap();
    assert_eq!(function_names(&lower(&program)), ["k", "in_table", "stored"]);
}

#[test]
fn a_kernel_has_only_the_shared_variables_that_it_uses() {
    let program = link(&["
        .shared .u8 unused[100]; .extern .shared .u8 dynamic[];
        .func f() { .shared .u8 inner[7]; st.shared.u8 [inner], 1; st.shared.u8 [dynamic], 1; }
        .entry k() { call f; }"])
    .unwrap();
    assert_eq!(lower(&program).shared.iter().map(|variable| variable.bytes).collect::<Vec<_>>(), [Some(7), None]);
}
