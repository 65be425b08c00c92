//! A launch with all that it takes to run it again, and the `.launch` file that holds one.
//!
//! Both the virtual GPU and the capture on a real one write these. This crate knows neither, and no PTX.
//! `docs/reference/saved-launches.md` describes the format, whose fields are those below: add to them, and rename none.

#![forbid(unsafe_code)]

mod file;
mod folder;
mod reach;

use std::ops::Range;

pub use file::{EXTENSION, Error, is_launch_file};
pub use folder::{keep, listing};
pub use reach::{MOST_BYTES, ReachedBuffers, TooLarge, reachable, words};
use report::Location;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub gpu: Gpu,
    /// The name in the PTX.
    pub kernel: String,
    pub sources: Vec<SavedSource>,
    pub is_triton: bool,
    pub shape: SavedShape,
    pub launched_at: Option<Location>,
    /// What `malloc` in a kernel may take.
    pub heap_bytes: u64,
    /// The kernel's parameter space.
    pub parameters: Vec<u8>,
    /// In the order of their addresses.
    pub buffers: Vec<SavedBuffer>,
    /// The program's other allocations. A replay that comes to one has followed a pointer in disguise.
    #[serde(default)]
    pub left_out: Vec<Range<u64>>,
    /// Those that a real driver has encoded. The virtual GPU's own need no translation.
    pub tensor_maps: Vec<PlacedMap>,
    /// Only from a real GPU.
    pub outcome: Option<SavedOutcome>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub product: String,
    pub compute_capability: (u32, u32),
}

/// The PTX of one source file, and the options for `ptxas` that came with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedSource {
    pub ptx: String,
    pub build_options: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// All zeros if the launch names none.
    pub cluster: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub cooperative: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedBuffer {
    pub address: u64,
    pub size: u64,
    pub memory: SavedMemory,
    /// If it is pitched.
    pub rows: Option<SavedRows>,
    pub allocated_at: Option<Location>,
    /// It then has no contents.
    pub is_freed: bool,
    /// Whether the parameters or a buffer hold a pointer to it. A variable to which none does may be put anywhere.
    pub is_pointed_at: bool,
    #[serde(skip)]
    pub before: Vec<u8>,
    /// Empty unless the outcome `has_results`.
    #[serde(skip)]
    pub after: Vec<u8>,
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedRows {
    pub width: u64,
    pub pitch: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SavedMemory {
    Device,
    Managed,
    Pinned,
    /// From `malloc` in a kernel.
    Heap,
    /// One of the module's, by its name in the PTX.
    Variable(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedOutcome {
    pub ending: LaunchEnding,
    /// Between two events in its stream.
    pub seconds: Option<f64>,
    /// Whether the buffers were read again afterwards.
    pub has_results: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LaunchEnding {
    Finished,
    Failed,
    /// It was still running when the capture stopped waiting.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlacedMap {
    /// The position of the buffer that holds it. None for the parameters.
    pub buffer: Option<usize>,
    pub offset: usize,
    pub map: TensorMap,
}

/// The arguments of `cuTensorMapEncodeTiled` or `cuTensorMapEncodeIm2col`, with the driver's numbers for its choices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorMap {
    pub element: u32,
    pub rank: u32,
    pub address: u64,
    pub sizes: [u64; 5],
    pub strides: [u64; 4],
    pub steps: [u32; 5],
    pub window: Window,
    pub interleave: u32,
    pub swizzle: u32,
    pub fill: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Window {
    Tile([u32; 5]),
    Im2col { channels: u32, pixels: u32, lower: [i32; 3], upper: [i32; 3] },
}

impl Launch {
    pub fn has_results(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome.has_results)
    }
}

impl SavedBuffer {
    /// A live one, whose contents have yet to be read.
    pub fn new(address: u64, size: u64, memory: SavedMemory) -> SavedBuffer {
        SavedBuffer {
            address,
            size,
            memory,
            rows: None,
            allocated_at: None,
            is_freed: false,
            is_pointed_at: false,
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }
}
