//! C's syntax and arithmetic, which need no DWARF.

use std::sync::Arc;

use warpglass_inspect::ModuleSymbols;

use super::{Machine, Stop, floats};

/// In a kernel that has no debug information, after it has set three registers.
fn without_dwarf() -> Stop {
    let text = ".version 8.0 .target sm_80 .entry k() { .reg .b32 %r<3>; .reg .f32 %f<2>; .reg .pred %p;
        mov.b32 %r1, 0x3fc00000; mov.f32 %f1, 0f40200000; setp.eq.s32 %p, 1, 1;
        .loc 1 1 1 ret; }";
    let module = Arc::new(ptx::Module::parse(text.to_owned()).unwrap());
    let mut thread = Machine::default();
    thread.launch(&module, "k", &[], &mut |_, _, _, _| {});
    let scope = ModuleSymbols::new(&module).scope("k", 3, 0);
    Stop { thread, caller: scope.clone(), scope, ptx_line: 3 }
}

#[test]
fn operators_bind_as_in_c() {
    without_dwarf().expect(&[
        ("1 + 2 * 3 - 4", "3"),
        ("100 / 10 / 5", "2"),
        ("1 << 2 + 1", "8"),
        ("6 & 3 == 3", "0"),
        ("1 | 2 ^ 3 & 5", "3"),
        ("1 || 0 && 0", "true"),
        ("3 > 2 > 1", "false"),
        ("0 ? 1 : 0 ? 2 : 3", "3"),
        ("- -1 + !0 + ~0", "1"),
        ("7 %4", "3"),
        ("0 && 1 / 0", "false"),
        ("1 ? 2 : 1 / 0", "2"),
    ]);
}

#[test]
fn integers_are_promoted_and_wrap() {
    without_dwarf().expect(&[
        ("2147483647 + 1", "-2147483648"),
        ("2147483648 + 1", "2147483649"),
        ("0xffffffff + 1", "0"),
        ("-1 < 0u", "false"),
        ("-1l < 0u", "true"),
        ("threadIdx.x - 4", "4294967295"),
        ("(unsigned char)200 + (unsigned char)100", "300"),
        ("(short)70000", "4464"),
        ("-7 / 2 * 10 + -7 % 2", "-31"),
        ("INT_MIN / -1", "-2147483648"),
        ("-8 >> 1", "-4"),
        ("1 << 32", "0"),
        ("1ull << 63", "9223372036854775808"),
        ("(__int128)1 << 100", "1267650600228229401496703205376"),
        ("010 + 0b11 + 0x1f + 1'000", "1042"),
        ("'a' + 1", "98"),
        ("(char)10", "'\\n'"),
        ("'\\''", "'\\''"),
        ("(bool)0.5", "true"),
        ("abs(-3) + min(-1, 2) + max(4, 5)", "7"),
        ("(float *)16 + 1", "0x14"),
        ("nullptr == 0", "true"),
    ]);
}

#[test]
fn floats_round_in_their_own_format() {
    without_dwarf().expect(&[
        ("0.1 + 0.2", "0.30000000000000004"),
        ("0.1f + 0.2f", "0.3"),
        ("0.1f == 0.1", "false"),
        ("16777216.f + 1", "16777216"),
        ("1e-8f", "1e-8"),
        ("3e10f", "3e10"),
        (".0001", "0.0001"),
        ("1 ? 1 : 2.5", "1"),
        ("1.0 / 0", "inf"),
        ("INFINITY - INFINITY", "nan"),
        ("NAN != NAN && !(NAN <= 1)", "true"),
        ("isnan(NAN) && isinf(-INFINITY) && isfinite(3)", "true"),
        ("fmaxf(NAN, fabsf(-2))", "2"),
        ("(int)-2.9", "-2"),
        ("(int)1e30", "2147483647"),
        ("(__half)300 * (__half)300", "inf"),
        ("(__half)300 * 300", "90000"),
        ("half(2049)", "2048"),
        ("(__nv_bfloat16)3.14159", "3.14"),
        ("(__nv_fp8_e5m2)0.3 * 1", "0.3125"),
    ]);
}

#[test]
fn registers_and_given_pointers_need_no_dwarf() {
    let mut stop = without_dwarf();
    let address = stop.thread.buffer("tensor", &floats([1.0, 2.0, 3.0]));
    stop.scope = stop.scope.with_pointer("x_ptr", "float", address).with_pointer("y_ptr", "bfloat16", address);
    stop.expect(&[
        ("%r1", "1069547520"),
        ("(float)%r1", "1.5"),
        ("(float)(int)%r1", "1.0695475e9"),
        ("__uint_as_float(%r1) * %f1", "3.75"),
        ("%r1 % %r1 + %p", "1"),
        ("%r2", "<unwritten>"),
        ("x_ptr@3", "{1, 2, 3}"),
        ("y_ptr[3]", "2"),
        ("sum", "`sum` is not known: this code was compiled without `-G`, which names its variables"),
    ]);
    assert_eq!(stop.scope.variables(), ["x_ptr", "y_ptr"]);
    assert_eq!(stop.scope.name_through("x_ptr", address + 8, 4, &stop.thread).unwrap().name(), "x_ptr[2]");
}

#[test]
fn bad_syntax_is_named() {
    let too_deep = "the expression has more than 64 levels";
    without_dwarf().expect(&[
        ("", "an expression is missing"),
        ("1 +", "expected a value after `1 +`"),
        ("(1", "expected `)` after `(1`"),
        ("1 2", "expected an operator, but found `2`"),
        ("i = 3", "an expression cannot assign: did you mean `==`?"),
        ("i++", "an expression cannot change anything, as `++` would"),
        ("v.size()", "an expression cannot call the method `size`"),
        ("12abc", "`12abc` is not a number"),
        ("99999999999999999999", "`99999999999999999999` does not fit in 64 bits"),
        ("1 # 2", "`#` has no meaning in an expression"),
        ("1 % 0", "cannot divide an integer by zero"),
        (&"(".repeat(2000), too_deep),
        (&"~".repeat(2000), too_deep),
        (&["1"; 2000].join("+"), too_deep),
        (&format!("{}1{}", "(1||1&&1|1^1&1==1<1<<1+1*".repeat(63), ")".repeat(63)), too_deep),
        (&format!("{}1{}", "(-".repeat(30), ")".repeat(30)), "1"),
        (&["threadIdx.y"; 60].join("+"), "60"),
    ]);
}
