//! The warp IR: a small typed SSA form in which each operation acts on 32 lanes under a mask.
//!
//! This crate knows PTX's spellings (in `lower`), how modules link (in `link`), and what can be learnt from a
//! kernel without running it (in [`analysis`]). It does not know how a kernel is run, nor any CUDA API.
//!
//! A [`Kernel`] is self-contained: it holds every function that it can reach. Lowering builds those with a
//! [`Builder`], and [`passes::optimise`] then inlines and tidies them without adding, dropping or moving a
//! memory access, so that observers see the program as the compiler wrote it.

#![forbid(unsafe_code)]

pub mod analysis;
mod asynchrony;
mod builder;
mod bulk;
pub mod cluster;
mod function;
mod ids;
mod kernel;
mod link;
mod lower;
pub mod mbarrier;
mod memory;
mod op;
pub mod passes;
mod print;
pub mod probes;
mod runtime;
mod site;
pub mod tensor_map;
mod texture;
mod verify;
pub mod wgmma;

pub use asynchrony::{Async, AsyncGroup, Proxy};
pub use builder::{Builder, Variable};
pub use bulk::{Bulk, BulkElement, BulkExtent, BulkReduction, BulkRoute, CHUNK, ReduceOperator};
pub use function::{Annex, BasicBlock, Edge, Function, Instruction, Local, LocalVariable, Terminator, Values};
pub use ids::{BlockId, FileId, FunctionId, GlobalId, HookId, LocalId, NameId, SharedId, SiteId, Value};
pub use index_vec::{IndexVec, index_vec};
pub use kernel::{Kernel, SharedLayout, SharedVariable};
pub use link::{Global, KernelSignature, LinkError, Program};
pub use memory::{Atomic, Fence, FenceKind, MemoryAccess, MemoryOrder, MemoryScope, Space, Stride};
pub use numeric::{Arith, Type};
pub use op::{Axis, BarrierKind, Collective, Op, Service, Shuffle, Special};
pub use runtime::RuntimeCall;
pub use site::{Author, Place, Site, Sites, SourceFile};
pub use tensor_map::{TensorMap, Window};
pub use texture::{Boundary, Detail, SurfaceAccess, TextureAttribute, TextureGeometry, TextureOp};
pub use verify::Malformed;
