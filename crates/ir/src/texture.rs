//! Texture and surface instructions, which the device carries out.

/// One instruction on a texture or surface object. The first operand is the object's handle.
///
/// A *place* is four `b32` operands: the layer, x, y and z. Those that the geometry lacks are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureOp {
    /// `(handle, place, three offsets in texels, the operands of the detail) -> four b32`
    Sample { geometry: TextureGeometry, detail: Detail },
    /// `(handle, place, three offsets in texels) -> four b32`: one channel of the texels that a linear filter blends.
    Gather { geometry: TextureGeometry, channel: u8 },
    /// `(handle, place, three offsets in texels, level: b32) -> four b32`: one texel, by whole-number coordinates.
    /// If the program names the level, they are clamped.
    Fetch { geometry: TextureGeometry, clamps: bool },
    /// `(handle, level: b32) -> b32`
    Query(TextureAttribute),
    /// `(handle, place) -> elements`. The x of a surface counts bytes.
    Load(SurfaceAccess),
    /// `(handle, place, elements) -> ()`
    Store(SurfaceAccess),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureGeometry {
    Line,
    Plane,
    Volume,
    /// x, y and z are a direction from the centre of a cube.
    Cube,
}

impl TextureGeometry {
    /// How many coordinates the program gives.
    pub fn coordinates(self) -> usize {
        match self {
            TextureGeometry::Line => 1,
            TextureGeometry::Plane => 2,
            TextureGeometry::Volume | TextureGeometry::Cube => 3,
        }
    }
}

/// How a sample chooses among the levels of a mipmap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detail {
    Base,
    /// By one float.
    Level,
    /// By six floats: how x, y and z change along one side of a pixel, then along the other.
    Gradient,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureAttribute {
    /// In texels, along an axis.
    Size(u8),
    /// Zero unless it is layered.
    Layers,
    /// Zero unless it is a mipmap.
    Levels,
    NormalisedCoordinates,
    /// 0 for the nearest texel, 1 for linear filtering.
    Filter,
    /// Along an axis, in PTX's numbering.
    AddressMode(u8),
}

/// Each lane moves `count` adjacent elements, as in an [`Access`](crate::MemoryAccess).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SurfaceAccess {
    pub element_bytes: u8,
    pub count: u8,
    pub boundary: Boundary,
}

impl SurfaceAccess {
    pub fn bytes(self) -> u32 {
        u32::from(self.element_bytes) * u32::from(self.count)
    }
}

/// What becomes of an access outside the surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Boundary {
    Trap,
    Clamp,
    /// A load gives zero, and a store is dropped.
    Zero,
}
