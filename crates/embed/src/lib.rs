//! The one entry by which the Rust library uses the GPU in the shared library that it carries.
//!
//! The two sides are built apart, with different profiles and allocators, so no Rust value crosses: an [`EmbedRequest`] goes
//! in as JSON, and the reply that its type names comes back the same way.
//! Buffers' contents travel by address. Findings do not come this
//! way at all, but through the record file that the session's settings name, as they do from any program.
//!
//! Both sides always come from one source tree, so nothing here has a version. This crate knows neither side.

pub mod requests;

use std::ffi::{CStr, c_void};

use report::{Finding, Gap, Location, Settings};
pub use requests::{AnyRequest, EmbedRequest, Server};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The symbol of the [`EmbedEntry`].
pub const SYMBOL: &CStr = c"warpglass_embed";

/// Takes a message and its length, and gives the answer to `reply` before it returns. Any thread may call it.
pub type EmbedEntry =
    unsafe extern "C" fn(message: *const u8, length: usize, reply: ReplyCallback, context: *mut c_void);

/// The bytes are lent for the length of the call.
pub type ReplyCallback = unsafe extern "C" fn(context: *mut c_void, answer: *const u8, length: usize);

/// The address of an open [`Server`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct SessionId(usize);

#[derive(Debug, Serialize, Deserialize)]
enum EmbedMessage {
    Open { settings: Box<Settings>, keeps_output: bool },
    Ask { session: SessionId, site: Option<Location>, request: AnyRequest },
    Close(SessionId),
}

/// Where a buffer lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Memory {
    /// The GPU's own, as from `cudaMalloc`.
    Device,
    /// Pages that move to whoever uses them, as from `cudaMallocManaged`.
    Managed,
    /// The host's, which kernels reach across the bus, as from `cudaMallocHost`.
    Pinned,
}

/// `count` rows of `width` bytes, `pitch` bytes apart. Plain memory is one row.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BufferRows {
    pub address: u64,
    pub width: u64,
    pub pitch: u64,
    pub count: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cooperative: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StreamId(pub u64);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct EventId(pub u64);

/// The caller's own memory.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HostAddress(usize);

impl HostAddress {
    /// # Safety
    /// Until the request that carries it is answered, the pointer must be valid for the bytes of that request's rows.
    pub unsafe fn new<T>(pointer: *const T) -> HostAddress {
        HostAddress(pointer.expose_provenance())
    }

    pub fn get(self) -> usize {
        self.0
    }
}

/// A module, and the symbols in it.
#[derive(Debug, Serialize, Deserialize)]
pub struct LoadedModule {
    pub module: usize,
    pub kernels: Vec<String>,
    pub variables: Vec<String>,
}

/// What the PTX says of a kernel's parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name in the source if debug information tells, else in the PTX.
    pub name: String,
    /// Such as `u32`. A struct has none.
    pub ptx_type: Option<String>,
    pub offset: usize,
    pub size: usize,
    pub alignment: usize,
}

/// What a replay has to say, beside its records.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Replayed {
    pub gap: Option<Gap>,
    /// With the results of the GPU that it was captured on.
    pub mismatch: Option<Finding>,
}

/// What kernels have written since it was last taken.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct KernelOutput {
    pub printed: String,
    /// The messages of failed assertions.
    pub complaints: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Refusal {
    /// A launch failed, now or earlier, or something is not supported. The records say all.
    Recorded,
    /// The request was wrong, and is not in the records.
    Because { message: String, help: String },
}

impl Refusal {
    pub fn because(message: impl Into<String>) -> Refusal {
        Refusal::Because { message: message.into(), help: String::new() }
    }
}

pub type EmbedResult<T> = Result<T, Refusal>;

/// The caller's half: one device with a platform of its own. It installs no signal handler and no exit hook.
///
/// Dropping it records what the observers have held back, and frees all.
#[derive(Debug)]
pub struct Client {
    entry: EmbedEntry,
    session: SessionId,
}

impl Client {
    /// What kernels print is kept for [`requests::TakeOutput`], or written out at once.
    ///
    /// # Safety
    /// `entry` must call [`receive`], as built from this source tree.
    pub unsafe fn open(entry: EmbedEntry, settings: Settings, keeps_output: bool) -> EmbedResult<Client> {
        // SAFETY: the caller vouches for the entry.
        let session = unsafe { send(entry, &EmbedMessage::Open { settings: settings.into(), keeps_output }) }?;
        Ok(Client { entry, session })
    }

    /// `site` is the caller's line, for findings.
    pub fn ask<R: EmbedRequest>(&self, site: Option<Location>, request: R) -> EmbedResult<R::Reply> {
        // SAFETY: the session stays open while it is borrowed.
        unsafe { send(self.entry, &EmbedMessage::Ask { session: self.session, site, request: request.into() }) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: the session is open, and the exclusive borrow shows that nothing else uses it.
        _ = unsafe { send::<()>(self.entry, &EmbedMessage::Close(self.session)) };
    }
}

/// # Safety
/// The entry must be ours, and a session that the message names must be open.
unsafe fn send<T: DeserializeOwned>(entry: EmbedEntry, message: &EmbedMessage) -> EmbedResult<T> {
    unsafe extern "C" fn keep(context: *mut c_void, answer: *const u8, length: usize) {
        // SAFETY: the context is the vector below, and the entry lends `length` bytes.
        unsafe { (*context.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(answer, length)) }
    }
    let message = serde_json::to_vec(message).map_err(garbled)?;
    let mut answer = Vec::<u8>::new();
    // SAFETY: the caller vouches for what the message says, and `keep` is given the vector that it expects.
    unsafe { entry(message.as_ptr(), message.len(), keep, (&raw mut answer).cast()) };
    serde_json::from_slice(&answer).map_err(garbled)?
}

/// The other half. A panic of the server's becomes a refusal.
///
/// # Safety
/// The arguments are those that a [`Client`] gave to the [`EmbedEntry`], which always names the same `S`.
pub unsafe fn receive<S: Server>(message: *const u8, length: usize, reply: ReplyCallback, context: *mut c_void) {
    // SAFETY: the client lends `length` bytes.
    let message = serde_json::from_slice::<EmbedMessage>(unsafe { std::slice::from_raw_parts(message, length) });
    let address = |session: SessionId| std::ptr::with_exposed_provenance_mut::<S>(session.0);
    let serve = || match message {
        Ok(EmbedMessage::Open { settings, keeps_output }) => {
            let open = |server: S| SessionId(Box::into_raw(Box::new(server)).expose_provenance());
            encoded(S::open(*settings, keeps_output).map(open))
        }
        // SAFETY: the id is the address of an open session.
        Ok(EmbedMessage::Ask { session, site, request }) => request.serve(unsafe { &*address(session) }, site),
        Ok(EmbedMessage::Close(session)) => {
            // SAFETY: the id is the address of an open session, which nothing else uses.
            drop(unsafe { Box::from_raw(address(session)) });
            encoded(Ok(()))
        }
        Err(error) => encoded::<()>(Err(garbled(error))),
    };
    let failed =
        |_| encoded::<()>(Err(Refusal::because("internal error: this is a fault in Warpglass; please report it")));
    let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(serve)).unwrap_or_else(failed);
    // SAFETY: the context is the one that came with `reply`.
    unsafe { reply(context, answer.as_ptr(), answer.len()) }
}

fn encoded<T: Serialize>(answer: EmbedResult<T>) -> Vec<u8> {
    serde_json::to_vec(&answer).unwrap_or_default()
}

fn garbled(error: serde_json::Error) -> Refusal {
    Refusal::because(format!("cannot talk to the GPU's library: {error}"))
}
