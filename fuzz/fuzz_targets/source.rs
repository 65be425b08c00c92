//! Any bytes can be read as C++: for the arrays and subscripts that `profile` names, and for a kernel's signature.

#![no_main]
#![allow(dead_code)]

#[path = "../../crates/warpglass/src/signature/mod.rs"]
mod signature;
#[path = "../../crates/profile/src/plan/source.rs"]
mod source;

use warpglass::Type;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = report::text::decode(bytes);
    let lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let tokens = report::cpp::tokens(&lines);
    for head in report::cpp::kernel_heads(&tokens).take(3) {
        let Some((name, list)) = report::cpp::parameters(head) else { continue };
        let line = head[head.len() - 1].line + 1;
        let read = source::KernelSource::read(&lines, &tokens, line, &format!("{name}<float, 8>"));
        read.shared.values().for_each(|array| _ = array.element_bytes(256));
        read.columns(line, "", report::Operation::Load);
        let parameter = embed::Parameter { name: "p".into(), ptx_type: None, offset: 0, size: 8, alignment: 8 };
        signature::Signature::new(name, &vec![parameter; list.len()], &text).to_string();
    }
});
