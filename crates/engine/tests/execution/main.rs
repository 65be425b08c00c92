//! The engine as a whole: control flow, scheduling and faults, on PTX text.

mod arithmetic;
mod faults;
mod generator;
mod operations;
mod oracle;
mod progress;
mod random;

// The tests of the JIT share three of these modules, and know the engine by another name.
use warpglass_engine as engine;

/// A module whose kernel has `%out` (its parameter), `%t` and `%b` (thread and block), and spare registers.
fn kernel(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n{declarations}
        .visible .entry k(.param .u64 out) {{
        .reg .b32 %t, %b, %r<16>; .reg .b64 %out, %d<8>; .reg .pred %p<8>;
        ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
        {body}
        ret;\n}}\n"
    )
}
