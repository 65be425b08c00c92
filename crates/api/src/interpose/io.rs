//! Input and output. On a protected page a system call fails with `EFAULT` instead of faulting, and stdio hands large
//! buffers straight to the system. So each buffer is announced first, as an access of the host.

use std::ffi::{c_char, c_int, c_uint, c_void};

use libc::{FILE, iovec, msghdr, off_t, sockaddr, socklen_t};

use crate::heap::exhaustion;
use crate::hidden::call_hidden;
use crate::process::{is_forked, started_platform};
use crate::signal::keeping_errno;

type IoPointer = *mut c_void;

/// What a call does to its buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum IoEffect {
    Fills,
    Sends,
}
use IoEffect::{Fills, Sends};

impl IoEffect {
    /// Returns the address to use in the buffer's place.
    fn on(self, buffer: IoPointer, length: usize) -> IoPointer {
        let addresses = buffer as u64..(buffer as u64).saturating_add(length as u64);
        if addresses.is_empty() || !started_platform().is_some_and(|platform| platform.may_protect(addresses.start)) {
            return buffer;
        }
        if exhaustion::is_reporting() {
            return buffer;
        }
        if is_forked() {
            keeping_errno(|platform| platform.open_inherited(addresses));
            return buffer;
        }
        keeping_errno(|platform| platform.host_buffer(addresses, self == Fills) as IoPointer).unwrap_or(buffer)
    }

    /// # Safety
    /// `parts` must be null, or point to `count` descriptions.
    unsafe fn on_parts(self, parts: *mut iovec, count: usize) -> *mut iovec {
        if is_watched() && !parts.is_null() && count <= libc::UIO_MAXIOV as usize {
            // The system reads the list too, whichever way the data goes.
            let list = Sends.on(parts.cast(), count * size_of::<iovec>()).cast::<iovec>();
            // SAFETY: the caller vouches for the list.
            for part in unsafe { std::slice::from_raw_parts(list, count) } {
                self.on(part.iov_base, part.iov_len);
            }
        }
        parts
    }

    /// # Safety
    /// `message` must be null or valid.
    unsafe fn on_message(self, message: *mut msghdr) -> *mut msghdr {
        if is_watched() && !message.is_null() {
            // SAFETY: the caller vouches for the message, and so for its list.
            unsafe { self.on_parts((*message).msg_iov, (*message).msg_iovlen) };
        }
        message
    }

    /// # Safety
    /// `text` must be a C string.
    unsafe fn on_text(self, text: *mut c_char) -> *mut c_char {
        // SAFETY: the caller vouches for the string.
        if is_watched() { self.on(text.cast(), unsafe { libc::strlen(text) } + 1).cast() } else { text }
    }
}

fn is_watched() -> bool {
    started_platform().is_some_and(gpu::Platform::is_observed)
}

/// `[names] (parameters) -> result, parameter = what to pass in its place;`
macro_rules! wrappers {
    ($([$($name:ident)+] $parameters:tt -> $result:ty, $buffer:ident = $announce:expr;)*) => {
        $($(wrappers!(@one $name $parameters -> $result, $buffer = $announce);)+)*
    };
    (@one $name:ident ($($argument:ident: $type:ty),*) -> $result:ty, $buffer:ident = $announce:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            // SAFETY: the program vouches for its arguments, and the new buffer holds the same bytes as the old.
            unsafe {
                let $buffer = $announce;
                call_hidden!($name($($argument: $type),*) -> $result)
            }
        }
    };
}

wrappers! {
    [read] (file: c_int, data: IoPointer, length: usize) -> isize, data = Fills.on(data, length);
    [write] (file: c_int, data: IoPointer, length: usize) -> isize, data = Sends.on(data, length);
    [pread pread64] (file: c_int, data: IoPointer, length: usize, at: off_t) -> isize, data = Fills.on(data, length);
    [pwrite pwrite64] (file: c_int, data: IoPointer, length: usize, at: off_t) -> isize, data = Sends.on(data, length);
    [recv] (file: c_int, data: IoPointer, length: usize, flags: c_int) -> isize, data = Fills.on(data, length);
    [send] (file: c_int, data: IoPointer, length: usize, flags: c_int) -> isize, data = Sends.on(data, length);
    [recvfrom] (file: c_int, data: IoPointer, length: usize, flags: c_int, peer: *mut sockaddr, size: *mut socklen_t)
        -> isize, data = Fills.on(data, length);
    [sendto] (file: c_int, data: IoPointer, length: usize, flags: c_int, peer: *mut sockaddr, size: socklen_t)
        -> isize, data = Sends.on(data, length);
    [getrandom] (data: IoPointer, length: usize, flags: c_uint) -> isize, data = Fills.on(data, length);

    [readv] (file: c_int, parts: *mut iovec, count: c_int) -> isize, parts = Fills.on_parts(parts, count as usize);
    [writev] (file: c_int, parts: *mut iovec, count: c_int) -> isize, parts = Sends.on_parts(parts, count as usize);
    [preadv preadv64] (file: c_int, parts: *mut iovec, count: c_int, at: off_t)
        -> isize, parts = Fills.on_parts(parts, count as usize);
    [pwritev pwritev64] (file: c_int, parts: *mut iovec, count: c_int, at: off_t)
        -> isize, parts = Sends.on_parts(parts, count as usize);
    [preadv2 preadv64v2] (file: c_int, parts: *mut iovec, count: c_int, at: off_t, flags: c_int)
        -> isize, parts = Fills.on_parts(parts, count as usize);
    [pwritev2 pwritev64v2] (file: c_int, parts: *mut iovec, count: c_int, at: off_t, flags: c_int)
        -> isize, parts = Sends.on_parts(parts, count as usize);
    [recvmsg] (file: c_int, message: *mut msghdr, flags: c_int) -> isize, message = Fills.on_message(message);
    [sendmsg] (file: c_int, message: *mut msghdr, flags: c_int) -> isize, message = Sends.on_message(message);

    [fread fread_unlocked] (data: IoPointer, size: usize, count: usize, stream: *mut FILE)
        -> usize, data = Fills.on(data, size.saturating_mul(count));
    [fwrite fwrite_unlocked] (data: IoPointer, size: usize, count: usize, stream: *mut FILE)
        -> usize, data = Sends.on(data, size.saturating_mul(count));
    [fputs fputs_unlocked] (text: *mut c_char, stream: *mut FILE) -> c_int, text = Sends.on_text(text);
    [puts] (text: *mut c_char) -> c_int, text = Sends.on_text(text);

    // What `_FORTIFY_SOURCE` makes of them.
    [__read_chk] (file: c_int, data: IoPointer, length: usize, room: usize) -> isize, data = Fills.on(data, length);
    [__pread_chk __pread64_chk] (file: c_int, data: IoPointer, length: usize, at: off_t, room: usize)
        -> isize, data = Fills.on(data, length);
    [__recv_chk] (file: c_int, data: IoPointer, length: usize, room: usize, flags: c_int)
        -> isize, data = Fills.on(data, length);
    [__fread_chk __fread_unlocked_chk] (data: IoPointer, room: usize, size: usize, count: usize, stream: *mut FILE)
        -> usize, data = Fills.on(data, size.saturating_mul(count));
}
