//! Random index arithmetic, and accesses through it: what the proofs and guesses of shapes have to get right.
//! The kernels race, which is harmless here, since both engines run short warps in the same order.

use fastrand::Rng;

pub const OUTPUT_WORDS: usize = 8192;

const CONSTANTS: [i64; 18] = [0, 1, 1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 96, -1, -8, -32, i32::MAX as i64 - 20];
const OPERATIONS: [&str; 15] = [
    "add.u32",
    "add.u32",
    "add.u32",
    "sub.u32",
    "mul.lo.u32",
    "shl.b32",
    "shr.u32",
    "shr.s32",
    "and.b32",
    "or.b32",
    "xor.b32",
    "div.u32",
    "rem.u32",
    "min.s32",
    "max.s32",
];

pub fn block(rng: &mut Rng) -> [u32; 3] {
    let even = [[64, 1, 1], [96, 1, 1], [50, 1, 1], [32, 2, 1], [16, 4, 1], [8, 4, 2], [24, 3, 1]];
    let ragged = [[10, 7, 1], [20, 4, 1], [12, 8, 1]];
    rng.choice([&even[..], &ragged].concat()).unwrap()
}

/// For [`super::kernel`].
pub fn body(rng: &mut Rng, block: [u32; 3]) -> String {
    let start = "mov.u32 %r2, %ctaid.x; mov.u32 %r3, %laneid; mov.u32 %r4, %t; mov.u32 %r5, %r0; mov.u32 %r6, %r1;
        mov.u32 %r7, 0; .reg .b32 %x, %y, %z, %sum, %trips<4>; mov.u32 %sum, 0;
        .local .align 8 .b8 pointer[8]; ld.global.u32 %x, [%out+32764]; cvt.u64.u32 %d7, %x;
        st.local.v4.u32 [array], {1, 2, 3, 4}; st.local.v4.u32 [array+16], {5, 6, 7, 8};
        mov.u32 %x, %t; clear: mov.u32 %y, tile; mad.lo.u32 %y, %x, 4, %y; st.shared.u32 [%y], %x;
        add.u32 %x, %x, 50; setp.lt.u32 %p0, %x, 2048; @%p0 bra clear; bar.sync 0;";
    let end: String = (0..8).map(|register| fold(&format!("%r{register}"))).collect();
    let statements = statements(rng, &mut 0, 0, true);
    // What a shuffle reads from a lane that does not exist is undefined, so there the lanes keep their own values.
    let clamp = if block.iter().product::<u32>() % 32 == 0 { "" } else { "0x1f00 | " };
    let statements = statements.replace("CLAMP", clamp);
    format!("{start}\n{statements}{end} mad.wide.u32 %d0, %t, 4, %out; red.global.add.u32 [%d0+16384], %sum;")
}

fn fold(value: &str) -> String {
    format!("mad.lo.u32 %sum, %sum, 33, {value};\n")
}

fn register(rng: &mut Rng) -> String {
    format!("%r{}", rng.u32(..8))
}

fn operand(rng: &mut Rng) -> String {
    if rng.u32(..4) == 0 { register(rng) } else { rng.choice(CONSTANTS).unwrap().to_string() }
}

fn comparison(rng: &mut Rng) -> String {
    let relation = rng.choice(["lt", "le", "gt", "ge", "eq", "ne"]).unwrap();
    let sign = rng.choice(['s', 'u']).unwrap();
    let mut sides = ["%x", "%y"];
    rng.shuffle(&mut sides);
    let [a, b] = [register(rng), operand(rng)].map(|side| format!("{side}, {}", rng.choice(CONSTANTS).unwrap()));
    format!("add.u32 %x, {a}; add.u32 %y, {b}; setp.{relation}.{sign}32 %p0, {}, {};", sides[0], sides[1])
}

fn statements(rng: &mut Rng, labels: &mut u32, depth: u32, is_uniform: bool) -> String {
    (0..rng.u32(2..14 - 4 * depth)).map(|_| statement(rng, labels, depth, is_uniform) + "\n").collect()
}

fn statement(rng: &mut Rng, labels: &mut u32, depth: u32, is_uniform: bool) -> String {
    *labels += 1;
    let label = format!("L{labels}");
    let to = register(rng);
    let a = register(rng);
    let b = operand(rng);
    match rng.u32(..25) {
        7 if rng.bool() => format!("sub.u32 {to}, 127, {a};"),
        0..8 => format!("{} {to}, {a}, {b};", rng.choice(OPERATIONS).unwrap()),
        8 => {
            let widen = format!("mul.wide.{}32 %d2, {a}, 12; add.u64 %d2, %d2, 100;", rng.choice(['s', 'u']).unwrap());
            format!("{widen} mov.b64 {{%x, %y}}, %d2; {}{}", fold("%x"), fold("%y"))
        }
        9 => format!("{} selp.u32 {to}, {a}, {b}, %p0;", comparison(rng)),
        10 if is_uniform => "bar.sync 0;".into(),
        11 if is_uniform => {
            let (mode, clamp) =
                rng.choice([("up", 0), ("down", 31), ("bfly", 0x101f), ("idx", 31), ("idx", 0x181f)]).unwrap();
            format!(
                "shfl.sync.{mode}.b32 %x|%p0, {a}, {b}, CLAMP{clamp}, -1; selp.u32 %y, 1, 2, %p0; {}{}",
                fold("%x"),
                fold("%y")
            )
        }
        12 | 13 if depth < 2 => {
            format!("{} @%p0 bra {label}; {} {label}:", comparison(rng), statements(rng, labels, depth + 1, false))
        }
        14 | 15 if depth < 2 => {
            let stays_uniform = rng.bool();
            let trips = format!("%trips{depth}");
            let count = format!("and.b32 {trips}, {}, 3;", if stays_uniform { "%ctaid.x" } else { &a });
            let inside = statements(rng, labels, depth + 1, is_uniform && stays_uniform);
            format!(
                "{count} {label}: {inside} sub.u32 {trips}, {trips}, 1; setp.ge.s32 %p0, {trips}, -1; @%p0 bra {label};"
            )
        }
        16..19 => walk(rng, &label, &a, &to),
        _ => access(rng, &label, &a, &to),
    }
}

/// A pointer into the middle of the output, summed up in one of nvcc's ways, that a loop moves along.
fn walk(rng: &mut Rng, label: &str, index: &str, value: &str) -> String {
    let distance = rng.choice([
        "cvt.u64.u32 %d2, INDEX; shl.b64 %d2, %d2, 2; and.b64 %d2, %d2, 508;",
        "cvt.s64.s32 %d2, INDEX; and.b64 %d2, %d2, 127; mul.lo.u64 %d2, %d2, 12;",
        "and.b32 %x, INDEX, 127; sub.u32 %x, %x, 100; mul.wide.s32 %d2, %x, 4;",
        "rem.u32 %x, INDEX, 100; cvt.u64.u32 %d2, %x; sub.u64 %d2, %d2, %d3; shl.b64 %d2, %d2, 3;",
        "mov.u32 %y, %ntid.x; rem.u32 %x, INDEX, %y; mul.wide.u32 %d2, %x, 4;",
        "ld.global.u8 %x, [%d4]; mul.wide.s32 %d2, %x, 4;",
    ]);
    let distance = distance.unwrap().replace("INDEX", index);
    let trips = rng.choice([index, "%ctaid.x"]).unwrap();
    let base =
        rng.choice(["add.u64 %d1, %out, 8192;", "mad.lo.u64 %d1, %d3, 40, %out; add.u64 %d1, %d1, 4096;"]).unwrap();
    let step = rng.choice(["4", "-12", "%d5"]).unwrap();
    let mut touch = || match rng.u32(..4) {
        0 => format!("st.global.u32 [%d1+4], {value};"),
        1 => String::new(),
        _ => format!("ld.global.u32 %y, [%d1+{}]; {}", 4 * rng.i32(-2..3), fold("%y")),
    };
    format!(
        "mov.u32 %y, %ctaid.x; cvt.u64.u32 %d3, %y; mul.wide.u32 %d5, %y, 8; mad.wide.u32 %d4, %t, 5, %out;
        {distance} {base} add.u64 %d1, %d1, %d2; {} mov.u32 %z, {trips}; and.b32 %z, %z, 3;
        {label}: {} add.u64 %d1, %d1, {step}; sub.u32 %z, %z, 1; setp.ge.s32 %p0, %z, 0; @%p0 bra {label}; {}",
        touch(),
        touch(),
        touch()
    )
}

/// Puts the generic form of a pointer in `%d1`, as code under `-G` comes by it. Nothing can know that `%d7` is zero.
fn disguise(rng: &mut Rng, space: &str, pointer: &str) -> String {
    let widen = if pointer == "%d1" { String::new() } else { format!("cvt.u64.u32 %d1, {pointer};") };
    let detour = rng.choice([
        "xor.b64 %d1, %d1, %d7;",
        "add.u64 %d1, %d7, %d1;",
        "st.local.u64 [pointer], %d1; ld.local.u64 %d1, [pointer];",
        "cvta.local.u64 %d2, pointer; xor.b64 %d2, %d2, %d7; st.local.u64 [pointer], %out; st.u64 [%d2], %d1;
         ld.local.u64 %d1, [pointer];",
    ]);
    format!("{widen} cvta.{space}.u64 %d1, %d1; {}", detour.unwrap())
}

/// Keeps `index` in bounds by a mask, or by a branch that leaves the lanes which stray inactive.
fn access(rng: &mut Rng, label: &str, index: &str, value: &str) -> String {
    let space = rng.choice(["shared", "shared", "global", "global", "local"]).unwrap();
    let items = if space == "local" { 2 } else { 128 };
    let is_wide = rng.u32(..4) == 0;
    let (ty, data, bytes) = if is_wide {
        ("v2.u32", "{%y, %z}", 8)
    } else {
        rng.choice([("u32", "%y", 4), ("u32", "%y", 4), ("u8", "%y", 1)]).unwrap()
    };
    let stride = bytes * if space == "local" { 1 } else { rng.choice([1, 1, 1, 2, 3, 7]).unwrap() };
    let reverse = if rng.u32(..4) == 0 { format!("sub.u32 %x, {}, %x;", items - 1) } else { String::new() };
    let guard = match rng.bool() {
        true if rng.bool() => format!("add.u32 %x, {index}, {}; and.b32 %x, %x, {};", rng.i32(-9..99), items - 1),
        true => format!("add.u32 %x, {index}, {}; max.s32 %x, %x, 0; min.u32 %x, %x, {};", rng.i32(-9..99), items - 1),
        false => format!("mov.u32 %x, {index}; setp.ge.u32 %p1, %x, {items}; @%p1 bra {label};"),
    };
    let (address, pointer) = match space {
        "global" => (format!("mad.wide.{}32 %d1, %x, {stride}, %out;", rng.choice(['s', 'u']).unwrap()), "%d1"),
        _ => (
            format!(
                "mov.u32 %y, {}; mad.lo.u32 %x, %x, {stride}, %y;",
                if space == "local" { "array" } else { "tile" }
            ),
            "%x",
        ),
    };
    let is_local = space == "local";
    let (space, address, pointer) = match rng.u32(..3) {
        0 => (String::new(), format!("{address} {}", disguise(rng, space, pointer)), "%d1"),
        _ => (format!(".{space}"), address, pointer),
    };
    let mut member = |_| {
        let place = format!("[{pointer}+{}]", bytes * rng.u32(..3));
        match rng.u32(..7) {
            0 | 1 => format!("mov.u32 %y, {value}; mov.u32 %z, %sum; st{space}.{ty} {place}, {data};"),
            2 if bytes == 4 && !is_local => {
                let op = rng.choice(["add.u32", "max.s32", "add.f32"]).unwrap();
                format!(
                    "atom{space}.{op} %y, {place}, {value}; {}",
                    if rng.bool() { fold("%y") } else { String::new() }
                )
            }
            _ => format!("mov.u32 %z, 0; ld{space}.{ty} {data}, {place}; {}{}", fold("%y"), fold("%z")),
        }
    };
    format!("{guard} {reverse} {address} {} {label}:", (0..3).map(&mut member).collect::<String>())
}
