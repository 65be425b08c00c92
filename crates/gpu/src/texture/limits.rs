//! The largest textures and surfaces, in texels, as every GPU of compute capability 7.0 or later reports them.
//! For a layered one, the last number counts the layers, or the faces of all its cubes.

pub const TEXTURE_1D: u32 = 131_072;
pub const TEXTURE_1D_MIPMAP: u32 = 32_768;
pub const TEXTURE_1D_LINEAR: u32 = 1 << 28;
pub const TEXTURE_1D_LAYERED: [u32; 2] = [32_768, 2048];
pub const TEXTURE_2D: [u32; 2] = [131_072, 65_536];
pub const TEXTURE_2D_MIPMAP: [u32; 2] = [32_768; 2];
/// The last is the pitch in bytes.
pub const TEXTURE_2D_LINEAR: [u32; 3] = [131_072, 65_000, 2_097_120];
pub const TEXTURE_2D_GATHER: [u32; 2] = [32_768; 2];
pub const TEXTURE_2D_LAYERED: [u32; 3] = [32_768, 32_768, 2048];
pub const TEXTURE_3D: [u32; 3] = [16_384; 3];
pub const TEXTURE_3D_ALTERNATE: [u32; 3] = [8192, 8192, 32_768];
pub const TEXTURE_CUBEMAP: u32 = 32_768;
pub const TEXTURE_CUBEMAP_LAYERED: [u32; 2] = [32_768, 2046];

pub const SURFACE_1D: u32 = 32_768;
pub const SURFACE_1D_LAYERED: [u32; 2] = TEXTURE_1D_LAYERED;
pub const SURFACE_2D: [u32; 2] = TEXTURE_2D;
pub const SURFACE_2D_LAYERED: [u32; 3] = TEXTURE_2D_LAYERED;
pub const SURFACE_3D: [u32; 3] = TEXTURE_3D;
pub const SURFACE_CUBEMAP: u32 = TEXTURE_CUBEMAP;
pub const SURFACE_CUBEMAP_LAYERED: [u32; 2] = TEXTURE_CUBEMAP_LAYERED;
