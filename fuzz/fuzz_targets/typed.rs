//! What a user types gives a value or an error: a line of the debugger's, a message of its editor's, or an option.

#![no_main]
#![allow(dead_code)]

#[path = "../../crates/warpglass/src/bin/warpglass/commands/debug/grammar.rs"]
mod grammar;
#[path = "../../crates/warpglass/src/bin/warpglass/quantities.rs"]
mod quantities;
#[path = "../../crates/warpglass/src/bin/warpglass/commands/launch/spec.rs"]
mod spec;
#[path = "../../crates/warpglass/src/bin/warpglass/commands/debug/dap/wire.rs"]
mod wire;

mod client {
    pub type ClientResult<T> = Result<T, String>;
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = grammar::parse(text);
    _ = wire::read(&mut text.as_bytes());
    _ = text.parse::<spec::Spec<spec::BufferSpec>>();
    _ = spec::variable(text);
    _ = spec::saving(text);
    _ = spec::expectation(text);
    _ = spec::tolerance(text);
    _ = spec::sides(text);
    _ = quantities::seconds(text);
    _ = quantities::percent(text);
    _ = quantities::count(text);
    _ = quantities::bytes(text);
    _ = quantities::shared_bytes(text);
    _ = text.parse::<report::Allow>();
    toolkit::fuzzing::flags(text);
});
