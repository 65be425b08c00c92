//! All that can be asked of a session. One table gives both sides their types, so neither can mistake a reply.

use std::path::PathBuf;

use report::{Location, Settings};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{
    BufferRows, EmbedResult, EventId, HostAddress, KernelOutput, LoadedModule, Memory, Parameter, Replayed, Shape,
    StreamId,
};

/// It is done when its reply comes, unless it names a stream.
pub trait EmbedRequest: Into<AnyRequest> {
    type Reply: DeserializeOwned;
}

macro_rules! requests {
    ($($(#[$doc:meta])* fn $method:ident($name:ident { $($field:ident: $type:ty),* }) -> $reply:ty;)*) => {
        $(
            $(#[$doc])*
            #[derive(Debug, Serialize, Deserialize)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            impl EmbedRequest for $name {
                type Reply = $reply;
            }

            impl From<$name> for AnyRequest {
                fn from(request: $name) -> AnyRequest {
                    AnyRequest::$name(request)
                }
            }
        )*

        #[derive(Debug, Serialize, Deserialize)]
        pub enum AnyRequest {
            $($name($name),)*
        }

        /// A session, which any thread may call. Each method is given its caller's line.
        pub trait Server: Sync + Sized {
            fn open(settings: Settings, keeps_output: bool) -> EmbedResult<Self>;

            $(fn $method(&self, site: Option<Location>, request: $name) -> EmbedResult<$reply>;)*
        }

        impl AnyRequest {
            pub(crate) fn serve(self, server: &impl Server, site: Option<Location>) -> Vec<u8> {
                match self {
                    $(AnyRequest::$name(request) => crate::encoded(server.$method(site, request)),)*
                }
            }
        }
    };
}

requests! {
    /// A module lasts as long as its session.
    fn load(Load { ptx: String, build_options: String }) -> LoadedModule;
    fn describe(Describe { module: usize, symbol: String }) -> Vec<Parameter>;
    fn find_variable(FindVariable { module: usize, symbol: String }) -> BufferRows;

    /// `name` is what findings call it.
    fn allocate(Allocate { memory: Memory, bytes: u64, name: Option<String> }) -> BufferRows;
    /// Device memory whose rows are padded.
    fn allocate_rows(AllocateRows { width: u64, count: u64 }) -> BufferRows;
    fn free(Free { address: u64 }) -> ();

    fn zero(Zero { region: BufferRows }) -> ();
    /// The bytes at `from` are the region's rows, without padding.
    fn upload(Upload { region: BufferRows, from: HostAddress }) -> ();
    /// So will those at `to` be.
    fn download(Download { region: BufferRows, to: HostAddress }) -> ();
    /// The regions have as many rows, of the same width.
    fn copy(CopyBetween { to: BufferRows, from: BufferRows, stream: StreamId }) -> ();

    fn launch(StartKernel { module: usize, symbol: String, shape: Shape, parameters: Vec<u8>, stream: Option<StreamId> }) -> ();
    /// Runs a saved launch in a session that does nothing else.
    fn replay(Replay { path: PathBuf }) -> Replayed;
    fn take_output(TakeOutput {}) -> KernelOutput;

    fn create_stream(CreateStream { non_blocking: bool }) -> StreamId;
    fn destroy_stream(DestroyStream { stream: StreamId }) -> ();
    /// Without a stream, waits for the whole device.
    fn synchronize(Synchronize { stream: Option<StreamId> }) -> ();
    /// Makes an event, and records it.
    fn record_event(RecordEvent { stream: StreamId }) -> EventId;
    fn await_event(AwaitEvent { stream: StreamId, event: EventId }) -> ();
    fn destroy_event(DestroyEvent { event: EventId }) -> ();
}
