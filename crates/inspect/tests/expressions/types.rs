//! Variables of each type and in each kind of memory.

use warpglass_inspect::{Expression, InspectedThread, ValuePlace};

use super::among_types;

#[test]
fn each_type_prints_as_its_own() {
    for stop in among_types() {
        let whole = "{id = 7, pos = {x = 1, y = 2}, mass = <unwritten>, tags = <unwritten>, next = ";
        stop.expect(&[
            ("p.pos", "{x = 1, y = 2}"),
            ("p", &format!("{whole}{:#x}}}", stop.thread.symbol("particles").unwrap() + 40)),
            ("same.pos.y", "2"),
            ("p.next - particles", "1"),
            ("p.next->mass", "<unwritten>"),
            ("flags", "{ready = 1, level = -3, rest = 77}"),
            ("flags.ready - 2", "-1"),
            ("word", "{f = 1, u = 1065353216}"),
            ("tagged", "{kind = 'a', i = 0, f = 0}"),
            ("pack", "{items = {1, -2}}"),
            ("colour", "BLUE"),
            ("colour < RED && GREEN == 5", "true"),
            ("(Colour)3", "3"),
            ("mode", "Mode::Exact"),
            ("mode == Mode::Exact", "true"),
            ("(int)mode", "200"),
            ("text", "\"hi\""),
            ("text[2]", "'\\0'"),
            ("quad", "{x = 1, y = 2, z = 3, w = 4}"),
            ("cube[1][0][2]", "5"),
            ("rows[1]", "{4, 5, 6, 7}"),
            ("view.data[view.rows]", "13"),
            ("row[3]", "-3"),
            ("limit * scale", "3.5"),
            ("*narrow", "{h = 0.1, brain = 1.5, pair = {x = 65504, y = -inf}, tiny = 448}"),
            ("first.h.__x", "11878"),
            ("halves[2]", "65504"),
            ("sizeof wide->y", "8"),
        ]);
    }
}

#[test]
fn variables_outside_the_frame_are_found() {
    for stop in among_types() {
        stop.expect(&[
            ("tile[1][2]", "0.5"),
            ("calls", "11"),
            ("::counter", "12"),
            ("physics::gravity", "9.81"),
            ("gravity", "9.81"),
            ("weights", "{0.1, 0.25, 1e-8, nan}"),
            ("particles", "<unwritten>"),
            ("dynamic[1]", "<unwritten>"),
            ("threadIdx", "{x = 3, y = 1, z = 0}"),
            ("blockIdx.x * blockDim.x + %tid.y + gridDim.z * warpSize", "49"),
        ]);
        assert!(stop.answer("dynamic").ends_with(" (its length is not known: try `dynamic@8`)"));
        assert_eq!(stop.scope.globals(), ["counter", "dynamic", "particles", "physics::gravity", "weights"]);
        assert_eq!(stop.scope.parameters(), ["out", "rows", "view", "colour", "narrow"]);
        assert_eq!(stop.scope.variables()[5..9], ["tile", "calls", "p", "same"]);
    }
}

#[test]
fn types_are_spelled_as_in_c() {
    for stop in among_types() {
        for (text, name) in [
            ("tile", "float[4][8]"),
            ("&tile[0]", "float (*)[8]"),
            ("rows", "const float (*)[4]"),
            ("&out", "float **"),
            ("p.pos.x", "real"),
            ("same", "Particle"),
            ("pack", "Pack<short,2>"),
            ("narrow->pair.x", "__half"),
            ("out@2@3", "float[2][3]"),
            ("blockDim", "dim3"),
        ] {
            assert_eq!(stop.value(text).type_name(), name, "{text}");
        }
    }
}

#[test]
fn casts_take_the_programs_types_and_the_toolkits() {
    for stop in among_types() {
        stop.expect(&[
            ("((Vec *)raw)[1]", "{x = 2, y = 3}"),
            ("*(const struct Vec *)out", "{x = 0, y = 1}"),
            ("*(Pack<short, 2> *)&pack.items[0]", "{items = {1, -2}}"),
            ("((float (*)[10])out)[3][4]", "34"),
            ("reinterpret_cast<float2 *>(out)[2].y", "5"),
            ("*(uchar4 *)&out[1]", "{x = 0, y = 0, z = 128, w = 63}"),
            ("(__half2)0x40003c00", "{x = 1, y = 2}"),
            ("(real)-1 / 2", "-0.5"),
            ("(half)-1", "3"),
            ("(limit)*2", "14"),
            ("sizeof(Particle) + sizeof tile + sizeof(tile[0])", "200"),
            ("sizeof(unsigned long long[3])", "24"),
            ("(true ? p.pos : particles[0].pos).y", "2"),
        ]);
    }
}

#[test]
fn a_wrong_expression_gets_a_plain_answer() {
    let [stop, _] = among_types();
    stop.expect(&[
        ("tlie", "`tlie` is not in scope here: did you mean `tile`?"),
        ("threadidx.x", "`threadidx` is not in scope here: did you mean `threadIdx`?"),
        ("nonesuch", "`nonesuch` is not in scope here, or the compiler has left it out of the debug information"),
        ("Vec", "`Vec` is a type, and has no value"),
        ("p.mas", "`p` has no member `mas`: did you mean `mass`?"),
        ("p.pos.z", "`p.pos` has no member `z`: it has `x`, `y`"),
        ("p + 1", "`p` has the type `Particle`, which is not a number"),
        ("limit[0]", "`limit` has the type `const int`, which is neither a pointer nor an array"),
        ("out[0.5]", "`0.5` has the type `double`, which is not an integer"),
        ("*raw", "`raw` has the type `void *`, whose elements have no size: cast it, as in `(float *)raw`"),
        ("&row", "`row` is not in memory, so it has no address"),
        ("&flags.level", "`flags.level` is a bit field, so it has no address"),
        ("*(int *)16", "cannot read 4 bytes at 0x10"),
        ("tile[0][0] + 1", "`tile[0][0]` has not been written yet"),
        ("(Nothing *)out", "`Nothing` is not a type that this code uses"),
        ("out@0", "the count after `@` must be at least 1, and is 0"),
        ("out@100000@100000", "`@` can take 1073741824 elements at most"),
        ("%r9999", "this function has no register `%r9999`"),
        ("min(1)", "`min` takes two arguments"),
    ]);
}

#[test]
fn values_tell_where_they_are_and_show_other_bytes() {
    for stop in among_types() {
        let out = stop.thread.symbol("out").unwrap();
        assert_eq!(stop.value("out[3]").place(), Some(ValuePlace::Memory { address: out + 12, bytes: 4 }));
        assert_eq!(stop.value("out[3] + 1").place(), None);
        assert_eq!(stop.value("p.pos").show_bytes(&super::floats([0.5, -0.0])), "{x = 0.5, y = -0}");
        assert_eq!(stop.value("flags.level").show_bytes(&[0b1_0100]), "-6");
        assert_eq!(stop.value("half").show_bytes(&u64::MAX.to_le_bytes()), "-1");
        assert!(stop.value("quad").is_non_finite_in(&super::floats([0.0, 1.0, 2.0, f32::INFINITY])));
        assert!(!stop.value("quad").is_non_finite_in(&super::floats([0.0, 1.0, 2.0, f32::MAX])));
        assert!(stop.value("narrow->h").is_non_finite_in(&[0, 0x7e]));
        assert!(!stop.value("counter").is_non_finite_in(&[0xff; 4]));

        let bind = |text| Expression::parse(text).unwrap().bind(&stop.scope).unwrap();
        assert!(bind("row[0]").reads_memory());
        assert!(!bind("half == 4 && threadIdx.x").reads_memory());
        assert_eq!(bind("half == 4 && threadIdx.x").holds(&stop.thread), Ok(true));
        assert_eq!(bind("half + 1").registers(), [stop.value("half").register().unwrap()]);
        assert!(bind("p").check_condition().is_err());
    }
}
