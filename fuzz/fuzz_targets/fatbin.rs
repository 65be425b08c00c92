//! Any bytes give PTX text or an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|image: &[u8]| {
    let _ = ptx::fatbin::extract_ptx(image, 80);
    ptx::fatbin::assembler_options(image, 80);
});
