//! Whatever nvcc, `ptxas` and `nvdisasm` print can be read, and so can any symbol.

#![no_main]

#[path = "../../crates/warpglass/src/bin/warpglass/diagnostics.rs"]
mod diagnostics;

libfuzzer_sys::fuzz_target!(|text: &str| {
    diagnostics::findings(text).count();
    toolkit::fuzzing::output(text);
    if text.len() < 200 {
        report::kernel_name(text);
        report::variable_name(text);
    }
});
