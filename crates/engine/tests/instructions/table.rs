//! Runs the tables in `cases/`. A line of PTX is followed by an indented line of examples:
//!
//! ```text
//! add.sat.s32 r, r0, r1
//!     1 2 -> 3 | 0x7fffffff 1 -> 0x7fffffff
//! ```
//!
//! Input `n` is in `hn`, `rn`, `dn` and `pn`, as 16, 32 and 64 bits and as a truth. The result is in the first of
//! `d`, `r`, `h` and `p` that the code names. A number that ends in `f` or `d` is a single or a double.

use warpglass_engine::testing::TestDevice;

use crate::HEADER;

pub const TABLES: [&str; 7] = [
    include_str!("cases/integer.txt"),
    include_str!("cases/bits.txt"),
    include_str!("cases/video.txt"),
    include_str!("cases/float.txt"),
    include_str!("cases/compare.txt"),
    include_str!("cases/convert.txt"),
    include_str!("cases/memory.txt"),
];

/// A thread's inputs, which its results then replace, and its `cell`.
const ROW_BYTES: usize = 64;

pub type Inputs = [u64; 4];

/// Where the inputs come from. The optimiser and the interpreter treat each kind differently.
#[derive(Clone, Copy, Debug)]
pub enum Source {
    /// Different in every lane.
    Memory,
    /// The same in every lane.
    Parameters,
    /// Known while compiling.
    Constants,
}

pub fn kernel_text(code: &str, source: Source, constants: Inputs) -> String {
    let inputs = (0..4).map(|n| {
        let input = match source {
            Source::Memory => format!("ld.global.u64 d{n}, [row+{}];", 8 * n),
            Source::Parameters => format!("ld.param.u64 d{n}, [input{n}];"),
            Source::Constants => format!("mov.u64 d{n}, {};", constants[n]),
        };
        format!("{input} cvt.u32.u64 r{n}, d{n}; cvt.u16.u64 h{n}, d{n}; setp.ne.u64 p{n}, d{n}, 0;\n")
    });
    format!(
        "{HEADER}
        .entry test(.param .u64 rows, .param .u64 input0, .param .u64 input1, .param .u64 input2, .param .u64 input3) {{
            .reg .b16 h, h<4>; .reg .b32 t, r, r<4>; .reg .b64 row, cell, d, d<4>; .reg .pred p, p<4>;
            mov.u32 t, %tid.x; ld.param.u64 row, [rows]; mad.wide.u32 row, t, {ROW_BYTES}, row; add.u64 cell, row, 32;
            mov.u16 h, 0; mov.u32 r, 0; mov.u64 d, 0; mov.pred p, 0;
            {}
            {code};
            st.global.u16 [row], h; st.global.u32 [row+4], r; st.global.u64 [row+8], d;
            selp.u32 r, 1, 0, p; st.global.u8 [row+2], r;
        }}",
        inputs.collect::<String>()
    )
}

/// The bytes of a row that hold the result of `code`.
fn result_bytes(code: &str) -> std::ops::Range<usize> {
    let names = |register| code.split([' ', ',', '|', '{', '}']).any(|word| word.split('.').next() == Some(register));
    let places = [("d", 8..16), ("r", 4..8), ("h", 0..2), ("p", 2..3)];
    places.into_iter().find(|place| names(place.0)).expect("the code has a result").1
}

/// What is wrong with the results of `code`: nothing, if all is well.
pub fn mistakes(code: &str, source: Source, examples: &[(Inputs, u64)]) -> Vec<String> {
    let launches = examples.chunks(if matches!(source, Source::Memory) { 1024 } else { 1 });
    launches
        .filter_map(|examples| first_mistake(code, source, examples))
        .map(|mistake| format!("{code} ({source:?}): {mistake}"))
        .collect()
}

fn first_mistake(code: &str, source: Source, examples: &[(Inputs, u64)]) -> Option<String> {
    let threads = || examples.iter().cycle().take(examples.len().max(32));
    let rows = threads().flat_map(|(inputs, _)| [*inputs, [0; 4]].into_iter().flatten().flat_map(u64::to_le_bytes));
    // From the other sources, a result is computed once for the launch, and so never by machine code.
    let mut device = if matches!(source, Source::Memory) { jit::testing::device() } else { TestDevice::default() };
    let rows = device.buffer(&rows.collect::<Vec<_>>());
    let [a, b, c, d] = examples[0].0;
    let kernel = device.load(&kernel_text(code, source, [a, b, c, d]));
    if let Err(failure) = device.run(&kernel, 1, threads().count() as u32, &[rows, a, b, c, d]) {
        return Some(format!("{failure:?}"));
    }
    let place = result_bytes(code);
    threads().zip(device.bytes(rows).chunks(ROW_BYTES)).find_map(|((inputs, expected), row)| {
        let actual = row[place.clone()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let expected = expected & u64::MAX >> (64 - 8 * place.len());
        (actual != expected).then(|| format!("{inputs:x?} gave {actual:x}, not {expected:x} (all in hexadecimal)"))
    })
}

fn number(text: &str) -> u64 {
    let (magnitude, negative) = text.strip_prefix('-').map_or((text, false), |magnitude| (magnitude, true));
    let integer = match (magnitude.strip_prefix("0x"), text.split_at(text.len() - 1)) {
        (Some(digits), _) => u64::from_str_radix(digits, 16),
        (None, (single, "f")) => return single.parse::<f32>().unwrap().to_bits().into(),
        (None, (double, "d")) => return double.parse::<f64>().unwrap().to_bits(),
        (None, _) => magnitude.parse(),
    };
    if negative { integer.unwrap().wrapping_neg() } else { integer.unwrap() }
}

/// Each line of code, with its examples.
pub fn cases(table: &str) -> Vec<(&str, Vec<(Inputs, u64)>)> {
    let example = |text: &str| {
        let (inputs, result) = text.split_once("->").unwrap();
        let mut inputs = inputs.split_whitespace().map(number);
        (std::array::from_fn(|_| inputs.next().unwrap_or(0)), number(result.trim()))
    };
    let lines: Vec<_> = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    lines.chunks(2).map(|case| (case[0], case[1].split('|').map(example).collect())).collect()
}

#[test]
fn every_example_holds_wherever_its_inputs_come_from() {
    let mut wrong = Vec::new();
    for (code, examples) in TABLES.into_iter().flat_map(cases) {
        for source in [Source::Memory, Source::Parameters, Source::Constants] {
            wrong.extend(mistakes(code, source, &examples));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
