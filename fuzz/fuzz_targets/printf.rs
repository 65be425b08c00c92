//! Any format gives text, whatever its arguments hold.

#![no_main]

#[path = "../../crates/engine/src/printf.rs"]
mod printf;

/// The input again, round and round. A wide field only takes time, so no number is large.
struct Repeating<'a>(&'a [u8]);

impl printf::PrintfMemory for Repeating<'_> {
    type Error = ();

    fn read(&mut self, address: u64, bytes: u32) -> Result<u64, ()> {
        let byte = *self.0.get(address as usize % (self.0.len() + 1)).ok_or(())?;
        Ok(if bytes == 8 { u64::from_le_bytes([byte; 8]) } else { byte as i8 as u32 as u64 >> (32 - 8 * bytes) })
    }
}

libfuzzer_sys::fuzz_target!(|format: &[u8]| {
    let format = format.split(|&byte| byte == 0).next().unwrap_or_default();
    _ = printf::format(format, 0, &mut Repeating(format));
});
