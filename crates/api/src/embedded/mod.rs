//! The entry for the Rust library, which `embed` describes. Each session is a platform of its own, and has nothing to
//! do with the one that CUDA's calls use.

mod output;
mod replay;
mod session;

use std::ffi::{c_int, c_void};
use std::panic;

use embed::ReplyCallback;
use session::EmbeddedDevice;

const _: embed::EmbedEntry = warpglass_embed;

#[unsafe(no_mangle)]
unsafe extern "C" fn warpglass_embed(message: *const u8, length: usize, reply: ReplyCallback, context: *mut c_void) {
    // SAFETY: these are the entry's own arguments.
    unsafe { embed::receive::<EmbeddedDevice>(message, length, reply, context) }
}

/// The whole of the compile server that the Rust library carries, since its user may have no `warpglass` command.
#[unsafe(no_mangle)]
extern "C" fn warpglass_serve_llvm() -> c_int {
    c_int::from(!matches!(panic::catch_unwind(llvm::server::serve), Ok(Ok(()))))
}
