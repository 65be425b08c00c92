//! What each tensor map was made from. Its bytes are the driver's secret, so they are only recognised.

use rustc_hash::FxHashMap;
use saved::{TensorMap, Window};

use crate::calls::{DriverCall, FunctionKind};

const BYTES: usize = 128;
const ALIGNMENT: usize = 64;
/// Some programs encode their maps anew for every launch.
const MOST_REMEMBERED: usize = 1 << 16;

pub type Encoded = [u8; BYTES];

#[derive(Default)]
pub struct TensorMaps(FxHashMap<Encoded, TensorMap>);

/// The arguments of both functions that encode.
#[repr(C)]
struct Encoding<Window> {
    map: *const Encoded,
    element: u32,
    rank: u32,
    address: u64,
    sizes: *const u64,
    strides: *const u64,
    window: Window,
    steps: *const u32,
    interleave: u32,
    swizzle: u32,
    _promotion: u32,
    fill: u32,
}

#[repr(C)]
struct Corners {
    lower: *const i32,
    upper: *const i32,
    channels: u32,
    pixels: u32,
}

#[repr(C)]
pub struct Replacing {
    pub map: *const Encoded,
    pub address: u64,
}

/// # Safety
/// There must be `count` numbers.
unsafe fn leading<T: Copy + Default, const N: usize>(numbers: *const T, count: u32) -> [T; N] {
    // SAFETY: as the caller promises.
    std::array::from_fn(|at| if at < count as usize { unsafe { numbers.add(at).read() } } else { T::default() })
}

impl<W> Encoding<W> {
    /// # Safety
    /// The call must have succeeded.
    unsafe fn described(&self, window: Window) -> (Encoded, TensorMap) {
        let &Encoding { element, rank, address, interleave, swizzle, fill, .. } = self;
        // SAFETY: the driver has read as many numbers, and written the map.
        unsafe {
            let sizes = leading(self.sizes, rank);
            let strides = leading(self.strides, rank - 1);
            let steps = leading(self.steps, rank);
            (*self.map, TensorMap { element, rank, address, sizes, strides, steps, window, interleave, swizzle, fill })
        }
    }
}

impl TensorMaps {
    /// # Safety
    /// It must be a call that encodes, and have succeeded.
    pub unsafe fn encoded(&mut self, call: &mut DriverCall<'_>) {
        // SAFETY: each function's arguments are read as its own, and the driver has read as many numbers.
        let (bytes, map) = unsafe {
            if call.function.kind == FunctionKind::EncodeTiled {
                let tiled: &Encoding<*const u32> = call.arguments();
                tiled.described(Window::Tile(leading(tiled.window, tiled.rank)))
            } else {
                let columns: &Encoding<Corners> = call.arguments();
                let Corners { lower, upper, channels, pixels } = columns.window;
                let [lower, upper] = [lower, upper].map(|corner| leading(corner, columns.rank - 2));
                columns.described(Window::Im2col { channels, pixels, lower, upper })
            }
        };
        self.add(bytes, map);
    }

    pub fn add(&mut self, bytes: Encoded, map: TensorMap) {
        if self.0.len() == MOST_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(bytes, map);
    }

    pub fn get(&self, bytes: &Encoded) -> Option<TensorMap> {
        self.0.get(bytes).cloned()
    }

    /// The maps among these bytes, with their offsets.
    pub fn within(&self, bytes: &[u8]) -> Vec<(usize, TensorMap)> {
        let offsets = (0..if self.0.is_empty() { 0 } else { bytes.len() }).step_by(ALIGNMENT);
        offsets.filter_map(|offset| Some((offset, self.get(bytes[offset..].first_chunk()?)?))).collect()
    }
}
