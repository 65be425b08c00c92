//! Random race-free kernels: arbitrary jumps, calls, barriers and accesses of every shape.

use std::fmt::Write;

use fastrand::Rng;

pub const REGISTERS: usize = 10;
/// Words in the input buffer, and in each thread's local array. Powers of two.
pub const INPUT_WORDS: u32 = 4096;
pub const LOCAL_WORDS: u32 = 4;
/// The backward jumps that a thread may take.
pub const FUEL: u32 = 12;

pub type Register = usize;

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Register(Register),
    Constant(u32),
    Special(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Statement {
    Compute(&'static str, Register, Source, Source),
    /// Adds one in floating point to the low 16 bits, and scales by a half.
    Float(Register, Register),
    /// `to = a < b ? a : to`, by a predicated move.
    Guarded(Register, Source, Source),
    /// From the input, at `index + offset` elements of `bytes` each. Only a `masked` index can be any value.
    Load {
        to: Register,
        index: Source,
        masked: bool,
        offset: u32,
        bytes: u32,
    },
    LoadPair(Register, Register, Source),
    /// To the thread's word of the output's last row.
    Store(Register),
    LocalLoad(Register, Source),
    LocalStore(Source, Register),
    /// Adds to the output's last word.
    Count(Register),
    /// Calls a function that loops, or through a pointer one of two.
    Call {
        to: Register,
        argument: Register,
        indirect: bool,
    },
    /// To the statement at `target` if `(register & mask) < limit`. A backward jump also needs fuel.
    Jump {
        register: Register,
        mask: u32,
        limit: u32,
        target: usize,
    },
    /// Ends the thread if `(register & mask) == 1`, perhaps after a `Store` that no other thread comes by.
    Leave {
        register: Register,
        mask: u32,
        stores: Option<Register>,
    },
    /// Through shared memory, between barriers, from the thread `distance` further on.
    Exchange {
        register: Register,
        distance: u32,
    },
    /// Goes back to `target` a fixed number of times, in all threads alike.
    Repeat {
        target: usize,
        times: u32,
    },
}

pub struct Program {
    pub statements: Vec<Statement>,
    pub block: [u32; 3],
    pub blocks: u32,
    /// Whether the statements are in a function that cannot be inlined, where leaving is a return.
    is_called: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// No calls and no local memory, like most real kernels.
    Plain,
    Rich,
    /// Little but jumps, ways out, and counters that show how often a thread came by.
    Knotted,
}

impl Program {
    pub fn random(rng: &mut Rng) -> Program {
        let shapes =
            [[32, 1, 1], [64, 1, 1], [77, 1, 1], [16, 4, 1], [8, 8, 2], [32, 3, 1], [5, 7, 2], [1, 40, 1], [48, 2, 1]];
        let block = rng.choice(shapes).unwrap();
        let mut statements = Vec::new();
        let style = rng.choice([Style::Plain, Style::Rich, Style::Knotted]).unwrap();
        for _ in 0..rng.usize(1..4) {
            let start = statements.len();
            let end = start + rng.usize(3..if style == Style::Knotted { 10 } else { 24 });
            while statements.len() < end {
                statements.push(statement(rng, start..=end, statements.len(), style));
            }
            if rng.u32(..3) > 0 {
                statements.push(Statement::Exchange { register: rng.usize(..REGISTERS), distance: rng.u32(..40) });
                statements.extend(rng.bool().then(|| Statement::Repeat { target: start, times: rng.u32(1..3) }));
            }
        }
        Program { statements, block, blocks: rng.u32(1..5), is_called: style != Style::Plain && rng.u32(..4) == 0 }
    }

    pub fn block_threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub fn threads(&self) -> u32 {
        self.block_threads() * self.blocks
    }

    /// A row for each register, one for `Store`, and the word for `Count`.
    pub fn output_words(&self) -> usize {
        (REGISTERS + 1) * self.threads() as usize + 1
    }

    pub fn ptx(&self) -> String {
        let mut text = format!("{FUNCTIONS}{}", self.prologue());
        for (position, &statement) in self.statements.iter().enumerate() {
            writeln!(text, "L{position}: {}", self.translate(position, statement)).unwrap();
        }
        writeln!(text, "L{}:", self.statements.len()).unwrap();
        for register in 0..REGISTERS {
            writeln!(text, "st.global.u32 [%own+{}], %r{register};", 4 * register as u32 * self.threads()).unwrap();
        }
        text + "ret;\n}\n" + if self.is_called { CALLER } else { "" }
    }

    fn prologue(&self) -> String {
        let start: String = (0..REGISTERS).map(|r| format!("mov.u32 %r{r}, {};\n", operand(initial(r)))).collect();
        format!(
            "{}(.param .u64 input, .param .u64 output) {{
            .reg .b32 %r<{REGISTERS}>, %flat, %id, %fuel, %a, %x, %y, %n<{}>; .reg .f32 %f;
            .reg .b64 %in, %out, %own, %d; .reg .pred %p, %q;
            .shared .align 4 .b8 ring[{}]; .local .align 16 .b8 array[{}];
            ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; mov.u32 %fuel, 0;
            mov.u32 %x, %tid.z; mov.u32 %y, %ntid.y; mov.u32 %a, %tid.y; mad.lo.u32 %flat, %x, %y, %a;
            mov.u32 %y, %ntid.x; mov.u32 %a, %tid.x; mad.lo.u32 %flat, %flat, %y, %a;
            mov.u32 %x, %ctaid.x; mad.lo.u32 %id, %x, {}, %flat; mad.wide.u32 %own, %id, 4, %out;
            st.local.v4.u32 [array], {{1, 2, 3, 4}};
            mov.u32 %a, ring; mad.lo.u32 %a, %flat, 4, %a; st.shared.u32 [%a], 0; bar.sync 0;\n{start}{}",
            if self.is_called { ".func body" } else { ".visible .entry k" },
            self.statements.len(),
            4 * self.block_threads(),
            4 * LOCAL_WORDS,
            self.block_threads(),
            (0..self.statements.len()).map(|position| format!("mov.u32 %n{position}, 0; ")).collect::<String>(),
        )
    }

    fn translate(&self, position: usize, statement: Statement) -> String {
        let both = |a, b| format!("mov.u32 %x, {}; mov.u32 %y, {};", operand(a), operand(b));
        let local = |index| {
            format!("mov.u32 %x, {}; and.b32 %x, %x, 3; mov.u64 %d, array; mad.wide.u32 %d, %x, 4, %d;", operand(index))
        };
        match statement {
            Statement::Compute(op, to, a, b) => format!("{} {op} %r{to}, %x, %y;", both(a, b)),
            Statement::Float(to, from) => format!(
                "and.b32 %x, %r{from}, 65535; cvt.rn.f32.u32 %f, %x; fma.rn.f32 %f, %f, 0f3F000000, 0f3F800000;
                 cvt.rzi.u32.f32 %r{to}, %f;"
            ),
            Statement::Guarded(to, a, b) => format!("{} setp.lt.u32 %p, %x, %y; @%p mov.u32 %r{to}, %x;", both(a, b)),
            Statement::Load { to, index, masked, offset, bytes } => format!(
                "mov.u32 %x, {}; and.b32 %x, %x, {}; mad.wide.s32 %d, %x, {bytes}, %in; ld.u{} %r{to}, [%d+{}];",
                operand(index),
                if masked { INPUT_WORDS / 2 - 1 } else { u32::MAX },
                8 * bytes,
                offset * bytes,
            ),
            Statement::LoadPair(a, b, index) => format!(
                "mov.u32 %x, {}; and.b32 %x, %x, 1023; mad.wide.u32 %d, %x, 8, %in; ld.global.v2.u32 {{%x, %y}}, [%d];
                 mov.u32 %r{a}, %x; mov.u32 %r{b}, %y;",
                operand(index)
            ),
            Statement::Store(from) => {
                format!("st.global.u32 [%own+{}], %r{from};", 4 * REGISTERS as u32 * self.threads())
            }
            Statement::LocalLoad(to, index) => format!("{} ld.local.u32 %r{to}, [%d];", local(index)),
            Statement::LocalStore(index, from) => {
                format!("{} cvta.local.u64 %d, %d; st.u32 [%d], %r{from};", local(index))
            }
            Statement::Count(from) => format!("red.global.add.u32 [%out+{}], %r{from};", 4 * (self.output_words() - 1)),
            Statement::Call { to, argument, indirect } => format!(
                "{{ .param .b32 a; .param .b32 r; st.param.b32 [a], %r{argument}; {} ld.param.b32 %r{to}, [r]; }}",
                if indirect {
                    format!(
                        "and.b32 %x, %r{argument}, 4; setp.eq.u32 %p, %x, 0; mov.u64 %d, halve; @%p mov.u64 %d, triangle;
                         shape: .callprototype (.param .b32 _) _ (.param .b32 _); call (r), %d, (a), shape;"
                    )
                } else {
                    "call (r), halve, (a);".into()
                }
            ),
            Statement::Jump { register, mask, limit, target } => {
                let test = format!("and.b32 %x, %r{register}, {mask}; setp.lt.u32 %p, %x, {limit};");
                let spend = format!("add.u32 %fuel, %fuel, 1; setp.le.and.u32 %p, %fuel, {FUEL}, %p;");
                format!("{test} {} @%p bra L{target};", if target <= position { &spend } else { "" })
            }
            Statement::Leave { register, mask, stores } => format!(
                "and.b32 %x, %r{register}, {mask}; setp.ne.u32 %p, %x, 1; @%p bra L{}; {} ret;",
                position + 1,
                stores.map(|from| self.translate(position, Statement::Store(from))).unwrap_or_default()
            ),
            Statement::Exchange { register, distance } => format!(
                "mov.u32 %y, ring; mad.lo.u32 %a, %flat, 4, %y; st.shared.u32 [%a], %r{register}; barrier.sync 0;
                 add.u32 %x, %flat, {distance}; rem.u32 %x, %x, {}; mad.lo.u32 %a, %x, 4, %y;
                 ld.shared.u32 %r{register}, [%a]; barrier.sync 0;",
                self.block_threads()
            ),
            Statement::Repeat { target, times } => {
                format!(
                    "add.u32 %n{position}, %n{position}, 1; setp.le.u32 %p, %n{position}, {times}; @%p bra L{target};"
                )
            }
        }
    }
}

/// Half of the registers start uniform, and a fair share stay so.
pub fn initial(register: Register) -> Source {
    match register {
        0..4 => Source::Constant(register as u32 * 7),
        _ => Source::Special(["%ctaid.x", "%tid.y", "%tid.x", "%flat", "%id", "%laneid"][register - 4]),
    }
}

fn operand(source: Source) -> String {
    match source {
        Source::Register(register) => format!("%r{register}"),
        Source::Constant(value) => value.to_string(),
        Source::Special(name) => name.into(),
    }
}

fn statement(rng: &mut Rng, region: std::ops::RangeInclusive<usize>, position: usize, style: Style) -> Statement {
    const OPS: [&str; 10] = [
        "add.u32",
        "add.u32",
        "sub.u32",
        "mul.lo.u32",
        "xor.b32",
        "and.b32",
        "shl.b32",
        "shr.u32",
        "min.s32",
        "div.u32",
    ];
    let to = rng.usize(..REGISTERS);
    let other = rng.usize(..REGISTERS);
    let source = |rng: &mut Rng| match rng.u32(..8) {
        0..3 => Source::Constant(rng.choice([0, 1, 2, 3, 4, 9, 32, 1 << 31, u32::MAX]).unwrap()),
        3 if to >= 4 => initial(rng.usize(4..REGISTERS)),
        4 => Source::Register(to),
        _ => Source::Register(rng.usize(..if to < 4 { 5 } else { REGISTERS })),
    };
    let a = source(rng);
    let b = source(rng);
    let offset = rng.u32(..5);
    let bytes = rng.choice([1, 2, 4, 4]).unwrap();
    let kinds = match style {
        Style::Plain => 0..27,
        Style::Rich => 0..33,
        Style::Knotted => 15..27,
    };
    match rng.u32(kinds) {
        0..8 => Statement::Compute(rng.choice(OPS).unwrap(), to, a, b),
        8 => Statement::Float(to, other),
        9 => Statement::Guarded(to, a, b),
        10 => Statement::Load { to, index: a, masked: true, offset, bytes },
        11 | 12 => Statement::Load { to, index: initial(rng.usize(4..REGISTERS)), masked: false, offset, bytes },
        13 => Statement::LoadPair(to, other, a),
        14 => Statement::Store(to),
        15 => Statement::Count(to),
        16..19 => Statement::Compute("add.u32", to, Source::Register(to), Source::Constant(1)),
        19 | 20 => {
            Statement::Leave { register: to, mask: rng.choice([7, 63]).unwrap(), stores: rng.bool().then_some(other) }
        }
        21..27 => {
            let targets = if rng.u32(..5) < 2 { region } else { position + 1..=*region.end() };
            let target = rng.usize(targets);
            let mask = rng.choice([1, 3, 15, 63, u32::MAX]).unwrap();
            Statement::Jump { register: to, mask, limit: rng.u32(1..=mask.min(50)), target }
        }
        27 | 28 => Statement::LocalLoad(to, a),
        29 | 30 => Statement::LocalStore(a, other),
        _ => Statement::Call { to, argument: other, indirect: rng.bool() },
    }
}

/// `halve` counts the halvings of its argument's low byte; `triangle` sums up to its low two bits, by recursion.
const FUNCTIONS: &str = ".version 8.0\n.target sm_80\n.address_size 64
.func (.param .b32 result) halve(.param .b32 argument) {
    .reg .b32 %x, %n; .reg .pred %p;
    ld.param.b32 %x, [argument]; and.b32 %x, %x, 255; mov.u32 %n, 0;
again: add.u32 %n, %n, 1; shr.u32 %x, %x, 1; setp.ne.u32 %p, %x, 0; @%p bra again;
    st.param.b32 [result], %n; ret;
}
.func (.param .b32 result) triangle(.param .b32 argument) {
    .reg .b32 %x, %y; .reg .pred %p;
    ld.param.b32 %x, [argument]; and.b32 %x, %x, 3; setp.eq.u32 %p, %x, 0; st.param.b32 [result], 0; @%p ret;
    { .param .b32 a; .param .b32 r; sub.u32 %y, %x, 1; st.param.b32 [a], %y; call (r), triangle, (a); ld.param.b32 %y, [r]; }
    add.u32 %y, %y, %x; st.param.b32 [result], %y; ret;
}\n";

/// The pointer is never null, but nothing can know that.
const CALLER: &str = ".visible .entry k(.param .u64 input, .param .u64 output) {
    .reg .b64 %in, %out, %d; .reg .pred %p; .param .u64 a; .param .u64 b;
    ld.param.u64 %in, [input]; ld.param.u64 %out, [output]; st.param.u64 [a], %in; st.param.u64 [b], %out;
    mov.u64 %d, body; setp.eq.u64 %p, %out, 0; @%p mov.u64 %d, 0;
    shape: .callprototype _ (.param .u64 _, .param .u64 _); call %d, (a, b), shape; ret;
}\n";
