//! Any bytes give a saved launch or an error. They are tried as a file, and as what a sound file's frame holds.

#![no_main]

use std::io::Write;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = saved::Launch::read_from(bytes);
    let mut frame = lz4_flex::frame::FrameEncoder::new(b"warpglass launch 1\n".to_vec());
    frame.write_all(bytes).unwrap();
    _ = saved::Launch::read_from(&frame.finish().unwrap()[..]);
});
