use warpglass_ptx::Operand::{self, *};
use warpglass_ptx::{Constant, GuardPredicate, Instruction, LocDirective, SourcePoint, Statement};

use super::{module, sample};

fn instructions<'a>(statements: Vec<Statement<'a>>) -> Vec<Instruction<'a>> {
    let instruction =
        |statement| if let Statement::Instruction(instruction) = statement { Some(instruction) } else { None };
    statements.into_iter().filter_map(instruction).collect()
}

#[test]
fn an_instruction_is_a_guard_an_opcode_modifiers_and_operands() {
    let module = sample();
    let [load, mov, setp, call, tex, _] = &instructions(module.body(&module.functions[2]))[..] else { panic!() };
    assert_eq!((load.guard, load.opcode), (Some(GuardPredicate { predicate: "p", negated: true }), "ld"));
    assert_eq!(load.modifiers, ["global", "L2::128B", "v2", "u32"]);
    assert_eq!(load.operands, [Vector(vec![Name("%r0"), Sink]), Address { base: Some("%rd0"), offset: -8 }]);
    assert_eq!((load.text, load.position.line), ("ld.global.L2::128B.v2.u32 {%r0, _}, [%rd0+-8]", 32));
    assert_eq!(mov.operands[1], Part("%tid", "x"));
    let pair = Pair(Box::new([Name("p"), Name("q")]));
    assert_eq!(setp.operands, [pair, Name("t"), Operand::Constant(Constant::Signed(62)), Not("q")]);
    assert_eq!(call.operands, [List(vec![Name("%r1")]), Name("%rd1"), List(vec![Name("%r0")]), Name("shape")]);
    assert_eq!(tex.modifiers[0], "2d");
    assert_eq!(tex.operands[1], Coordinates(vec![Name("%rd0"), Vector(vec![Name("%r0"), Name("%r1")])]));
}

#[test]
fn a_location_names_the_call_that_it_was_inlined_at() {
    let module = sample();
    let point = |line, column| SourcePoint { file: 1, line, column };
    let location =
        Statement::Location(LocDirective { point: point(4, 1), inlined_at: Some(point(10, 3)), function_label: None });
    assert!(module.body(&module.functions[2]).contains(&location));
}

#[test]
fn inline_assembly_stays_on_the_line_that_it_began_on() {
    let text = ".entry k() {\n.loc 1 15 2 // a.py:15:2\n// begin inline asm\n.loc 1 15 2\nfirst;\n.loc 1 16 2\nsecond;\n\
                // end inline asm\n// begin inline asm\n.loc 1 17 2\nthird;\n// end inline asm\n.loc 1 20 2\nlast;\n}";
    let module = module(text).unwrap();
    let lines = module.body(&module.functions[0]).into_iter().filter_map(|statement| match statement {
        Statement::Location(location) => Some(location.point.line),
        _ => None,
    });
    assert_eq!(lines.collect::<Vec<_>>(), [15, 20]);
}

#[test]
fn a_malformed_statement_spoils_nothing_but_itself() {
    let module = module(".entry k() { first; { mov.b32 {a, b} c } \n .novel 1; @; é; from.the::future x; }").unwrap();
    let outline = module.body(&module.functions[0]).into_iter().map(|statement| match statement {
        Statement::Instruction(instruction) => instruction.opcode.to_owned(),
        Statement::Malformed { text, position, .. } => format!("{}: {text}", position.line),
        other => format!("{other:?}"),
    });
    let expected = ["first", "Open", "3: mov.b32 {a, b} c", "Close", "4: .novel 1", "4: @", "4: é", "from"];
    assert_eq!(outline.collect::<Vec<_>>(), expected);
}
