//! Expressions for a thread that has run nvcc's own code up to some line. `kernels/compile.sh` writes the PTX.

mod arithmetic;
mod damage;
mod elements;
mod machine;
mod printing;
mod types;
mod variables;

use std::sync::Arc;

use machine::Machine;
use warpglass_inspect::{Error, Expression, InspectedValue, ModuleSymbols, Scope};

/// A source, and its PTX from both of nvcc's generations.
struct Kernels {
    source: &'static str,
    ptx: [&'static str; 2],
}

const TYPES: Kernels = Kernels {
    source: include_str!("kernels/types.cu"),
    ptx: [include_str!("kernels/types_80.ptx"), include_str!("kernels/types_100.ptx")],
};

const FLOW: Kernels = Kernels {
    source: include_str!("kernels/flow.cu"),
    ptx: [include_str!("kernels/flow_80.ptx"), include_str!("kernels/flow_100.ptx")],
};

/// A thread that is about to run a line.
struct Stop {
    thread: Machine,
    scope: Scope,
    /// One level further out, if the line is inlined.
    caller: Scope,
    ptx_line: u32,
}

impl Kernels {
    /// For each generation, each time that the thread comes to the line which ends with this comment.
    fn stops(&self, machine: &Machine, kernel: &str, arguments: &[&[u8]], comment: &str) -> [Vec<Stop>; 2] {
        let line = self.source.lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap() as u32 + 1;
        self.ptx.map(|text| {
            let module = Arc::new(ptx::Module::parse(text.to_owned()).unwrap());
            let symbols = ModuleSymbols::new(&module);
            let mut stops = Vec::new();
            machine.clone().launch(&module, kernel, arguments, &mut |thread, function, reached, ptx_line| {
                if reached == line {
                    let [scope, caller] = [0, 1].map(|level| symbols.scope(function, ptx_line, level));
                    stops.push(Stop { thread: thread.clone(), scope, caller, ptx_line });
                }
            });
            assert!(!stops.is_empty(), "`{comment}` is never reached");
            stops
        })
    }
}

fn floats(numbers: impl IntoIterator<Item = f32>) -> Vec<u8> {
    numbers.into_iter().flat_map(f32::to_le_bytes).collect()
}

/// At the last line of `types.cu`. `out` has 0, 1, ... 999, and `rows` and `view.data` point into it.
fn among_types() -> [Stop; 2] {
    let mut machine = Machine::default();
    let out = machine.buffer("out", &floats((0..1000).map(|it| it as f32)));
    let halves = [0x2e66u16, 0x3fc0, 0x7bff, 0xfc00, 0x7e].map(u16::to_le_bytes);
    let narrow = machine.buffer("narrow", halves.as_flattened());
    machine.buffer("weights", &floats([0.1, 0.25, 1e-8, f32::NAN]));
    let view = [out + 40, 3].map(u64::to_le_bytes);
    let arguments: [&[u8]; 5] =
        [&out.to_le_bytes(), &out.to_le_bytes(), view.as_flattened(), &(-2i32).to_le_bytes(), &narrow.to_le_bytes()];
    TYPES.stops(&machine, "types", &arguments, "stop").map(|mut stops| stops.remove(0))
}

impl Stop {
    fn evaluate(&self, text: &str) -> Result<InspectedValue, Error> {
        Expression::parse(text)?.bind(&self.scope)?.evaluate(&self.thread)
    }

    fn value(&self, text: &str) -> InspectedValue {
        self.evaluate(text).unwrap_or_else(|error| panic!("{text}: {error}"))
    }

    /// The summary, or the error.
    fn answer(&self, text: &str) -> String {
        self.evaluate(text).map_or_else(|error| error.to_string(), |value| value.summary(&self.thread))
    }

    #[track_caller]
    fn expect(&self, cases: &[(&str, &str)]) {
        let answers = cases.iter().map(|&(text, expected)| (text, expected, self.answer(text)));
        let wrong: Vec<_> = answers.filter(|(_, expected, answer)| answer != expected).collect();
        assert!(wrong.is_empty(), "expression, expected and found: {wrong:#?}");
    }
}
