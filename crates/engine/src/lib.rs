//! Runs a grid: 32 lanes an instruction, blocks on all cores.
//!
//! The engine knows the warp IR and CUDA's thread model. It knows no CUDA API and prints nothing: memory and
//! services come from a [`DeviceServices`], events go to an [`Observer`], and a launch that goes wrong returns a [`Failure`].
//! No kernel, however wrong, touches a byte outside the regions that the device hands out.
//!
//! A racy kernel races here too: its loads and stores are plain ones, on raw pointers into memory that no Rust reference
//! covers. Rust leaves such a race undefined, and we accept that, since atomic accesses would cost the vector moves. An
//! address is checked only once it is in a register, so a stale or torn value cannot lead an access out of bounds.

mod atomic;
mod block;
mod device;
mod fault;
mod helpers;
mod interpreter;
mod journal;
mod kernel;
mod lanes;
mod launch;
pub mod native;
mod observer;
mod printf;
mod protocol;
mod region;
mod registers;
mod schedule;
mod speculation;
mod spread;
pub mod sync;
pub mod testing;
mod texture;
mod threads;
mod trace;
mod waiting;

pub use device::{DeviceServices, RuntimeReply};
pub use fault::{AccessKind, Activity, Aligned, Assertion, BadAccess, BulkFault, Failure, Fault, FaultKind};
pub use fault::{RemoteFault, Standing, TextureFaultKind};
pub use helpers::send_helper;
pub use interpreter::{prefetch, vectorised};
pub use journal::{Originals, PageKeeper, PastMemory};
pub use kernel::Kernel;
pub use lanes::{Lanes, Operand, WARP, WARPGROUP, each_lane};
pub use launch::{Dim, Launch, Thread, Trail, coordinates};
pub use observer::{
    Arrival, AsyncTransfer, At, ClusterObserver, Completion, CopyPiece, KernelEvent, Observer, OnChip, WgmmaProduct,
};
pub use observer::{AsyncTransferKind, Request, Schedule, Shadows, SharedStrip, TextureRequest};
pub use region::{Region, RegionKind};
pub use speculation::Screen;
pub use spread::Spread;
pub use texture::{Texel, TexelMemory, Texture, TextureCall, TextureFault};
pub use threads::OwnThread;
pub use trace::{LaneRows, LaneSpan, PointId, PointKind, Records, TracePoint, TraceRecord};
pub use waiting::{Certainty, Suspicion, Waiting};
