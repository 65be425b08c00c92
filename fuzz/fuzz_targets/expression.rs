//! Any text gives an error or a value that can be printed, in a scope that has a variable of each kind of type.

#![no_main]

use std::sync::{Arc, LazyLock};

use inspect::{Builtin, ReadResult, Expression, Scope, Space, ModuleSymbols, InspectedThread};

const KERNEL: &str = include_str!("../../crates/inspect/tests/expressions/kernels/types_80.ptx");

static SCOPE: LazyLock<Scope> = LazyLock::new(|| {
    let module = Arc::new(ptx::Module::parse(KERNEL.to_owned()).unwrap());
    ModuleSymbols::new(&module).scope("types", u32::MAX, 0)
});

/// Its memory holds the low bytes of their own addresses, and has holes of both kinds.
struct Patterned;

impl InspectedThread for Patterned {
    fn register(&self, name: &str) -> Option<u64> {
        Some(name.bytes().map(u64::from).sum())
    }

    fn written_at(&self, register: &str) -> Option<u64> {
        self.register(register)
    }

    fn symbol(&self, name: &str) -> Option<u64> {
        Some(name.len() as u64 * 0x1000)
    }

    fn generic(&self, _: Space, address: u64) -> u64 {
        address
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> ReadResult {
        bytes.fill(address as u8);
        match address >> 8 & 7 {
            5 => ReadResult::Unwritten,
            6 => ReadResult::Unreadable,
            _ => ReadResult::Written,
        }
    }

    fn builtin(&self, _: Builtin) -> [u32; 3] {
        [0, 1, u32::MAX]
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(bound) = Expression::parse(text).and_then(|expression| expression.bind(&SCOPE)) else { return };
    drop(bound.holds(&Patterned));
    if let Ok(value) = bound.evaluate(&Patterned) {
        value.summary(&Patterned);
        value.render(&Patterned);
        value.children(&Patterned);
        value.show_bytes(text.as_bytes());
        value.is_non_finite_in(text.as_bytes());
    }
});
