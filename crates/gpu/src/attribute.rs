//! What a device says of itself. The runtime and the driver number these alike.

use hardware::*;

use crate::texture::limits;
use crate::{Call, Error, Result};

/// 1000 × major + 10 × minor, of the headers that this library follows.
pub const CUDA_VERSION: i32 = 13_040;
/// What `cudaDeviceGetSharedMemConfig` gives.
pub const FOUR_BYTE_BANKS: u32 = 1;

macro_rules! attributes {
    (|$model:ident, $device:ident| $($name:ident = $number:literal => $value:expr,)*) => {
        #[derive(Clone, Copy)]
        pub enum Attribute {
            $($name,)*
        }

        impl Attribute {
            pub fn from_number(number: i32) -> Result<Attribute> {
                match number {
                    $($number => Ok(Attribute::$name),)*
                    1..=HIGHEST => Ok(Attribute::Absent),
                    _ => Err(Error::invalid(format!("there is no device attribute {number}"))),
                }
            }

            pub fn of(self, call: &Call) -> i32 {
                let $model = call.model();
                let $device = call.device() as u32;
                let value: u32 = match self {
                    $(Attribute::$name => $value,)*
                };
                value as i32
            }
        }
    };
}

/// Attributes up to this number that are not listed are features which the device does not have.
const HIGHEST: i32 = 161;
const YES: u32 = 1;
const NO: u32 = 0;
const NONE: u32 = u32::MAX;

/// Such cards are made for data centres.
fn has_stacked_memory(model: &DeviceModel) -> bool {
    model.memory_bus_bits >= 1024
}

attributes! { |model, device|
    MaxThreadsPerBlock = 1 => MAX_THREADS_PER_BLOCK,
    BlockX = 2 => MAX_BLOCK_DIM[0],
    BlockY = 3 => MAX_BLOCK_DIM[1],
    BlockZ = 4 => MAX_BLOCK_DIM[2],
    GridX = 5 => MAX_GRID_DIM[0],
    GridY = 6 => MAX_GRID_DIM[1],
    GridZ = 7 => MAX_GRID_DIM[2],
    SharedPerBlock = 8 => DEFAULT_SHARED_PER_BLOCK,
    ConstantMemory = 9 => CONSTANT_BYTES,
    WarpSize = 10 => WARP_SIZE,
    MaxPitch = 11 => i32::MAX as u32,
    RegistersPerBlock = 12 => MAX_REGISTERS_PER_BLOCK,
    ClockRate = 13 => model.clock_mhz * 1000,
    TextureAlignment = 14 => TEXTURE_ALIGNMENT,
    Overlap = 15 => YES,
    Multiprocessors = 16 => model.sms,
    KernelTimeout = 17 => NO,
    Integrated = 18 => NO,
    CanMapHostMemory = 19 => YES,
    ComputeMode = 20 => 0,
    Texture1d = 21 => limits::TEXTURE_1D,
    Texture2dWidth = 22 => limits::TEXTURE_2D[0],
    Texture2dHeight = 23 => limits::TEXTURE_2D[1],
    Texture3dWidth = 24 => limits::TEXTURE_3D[0],
    Texture3dHeight = 25 => limits::TEXTURE_3D[1],
    Texture3dDepth = 26 => limits::TEXTURE_3D[2],
    Texture2dLayeredWidth = 27 => limits::TEXTURE_2D_LAYERED[0],
    Texture2dLayeredHeight = 28 => limits::TEXTURE_2D_LAYERED[1],
    Texture2dLayers = 29 => limits::TEXTURE_2D_LAYERED[2],
    SurfaceAlignment = 30 => TEXTURE_ALIGNMENT,
    ConcurrentKernels = 31 => YES,
    Ecc = 32 => has_stacked_memory(model).into(),
    PciBus = 33 => device + 1,
    PciDevice = 34 => 0,
    TccDriver = 35 => NO,
    MemoryClockRate = 36 => model.memory_clock_mhz * 1000,
    MemoryBusWidth = 37 => model.memory_bus_bits,
    L2Size = 38 => model.l2_bytes() as u32,
    ThreadsPerMultiprocessor = 39 => model.threads_per_sm,
    CopyEngines = 40 => if has_stacked_memory(model) { 3 } else { 2 },
    UnifiedAddressing = 41 => YES,
    Texture1dLayeredWidth = 42 => limits::TEXTURE_1D_LAYERED[0],
    Texture1dLayers = 43 => limits::TEXTURE_1D_LAYERED[1],
    GatherWidth = 45 => limits::TEXTURE_2D_GATHER[0],
    GatherHeight = 46 => limits::TEXTURE_2D_GATHER[1],
    Texture3dOtherWidth = 47 => limits::TEXTURE_3D_ALTERNATE[0],
    Texture3dOtherHeight = 48 => limits::TEXTURE_3D_ALTERNATE[1],
    Texture3dOtherDepth = 49 => limits::TEXTURE_3D_ALTERNATE[2],
    PciDomain = 50 => 0,
    TexturePitchAlignment = 51 => TEXTURE_PITCH_ALIGNMENT,
    TextureCubemap = 52 => limits::TEXTURE_CUBEMAP,
    TextureCubemapLayeredWidth = 53 => limits::TEXTURE_CUBEMAP_LAYERED[0],
    TextureCubemapLayers = 54 => limits::TEXTURE_CUBEMAP_LAYERED[1],
    Surface1d = 55 => limits::SURFACE_1D,
    Surface2dWidth = 56 => limits::SURFACE_2D[0],
    Surface2dHeight = 57 => limits::SURFACE_2D[1],
    Surface3dWidth = 58 => limits::SURFACE_3D[0],
    Surface3dHeight = 59 => limits::SURFACE_3D[1],
    Surface3dDepth = 60 => limits::SURFACE_3D[2],
    Surface1dLayeredWidth = 61 => limits::SURFACE_1D_LAYERED[0],
    Surface1dLayers = 62 => limits::SURFACE_1D_LAYERED[1],
    Surface2dLayeredWidth = 63 => limits::SURFACE_2D_LAYERED[0],
    Surface2dLayeredHeight = 64 => limits::SURFACE_2D_LAYERED[1],
    Surface2dLayers = 65 => limits::SURFACE_2D_LAYERED[2],
    SurfaceCubemap = 66 => limits::SURFACE_CUBEMAP,
    SurfaceCubemapLayeredWidth = 67 => limits::SURFACE_CUBEMAP_LAYERED[0],
    SurfaceCubemapLayers = 68 => limits::SURFACE_CUBEMAP_LAYERED[1],
    Texture1dLinear = 69 => limits::TEXTURE_1D_LINEAR,
    Texture2dLinearWidth = 70 => limits::TEXTURE_2D_LINEAR[0],
    Texture2dLinearHeight = 71 => limits::TEXTURE_2D_LINEAR[1],
    Texture2dLinearPitch = 72 => limits::TEXTURE_2D_LINEAR[2],
    Texture2dMipmapWidth = 73 => limits::TEXTURE_2D_MIPMAP[0],
    Texture2dMipmapHeight = 74 => limits::TEXTURE_2D_MIPMAP[1],
    Major = 75 => model.compute_capability.0,
    Minor = 76 => model.compute_capability.1,
    Texture1dMipmap = 77 => limits::TEXTURE_1D_MIPMAP,
    StreamPriorities = 78 => YES,
    GlobalL1 = 79 => YES,
    LocalL1 = 80 => YES,
    SharedPerMultiprocessor = 81 => model.shared_per_sm(),
    RegistersPerMultiprocessor = 82 => model.registers_per_sm,
    ManagedMemory = 83 => YES,
    MultiGpuBoard = 84 => NO,
    BoardGroup = 85 => device,
    HostNativeAtomics = 86 => NO,
    SingleToDoubleRatio = 87 => (model.timing.fp32_lanes_per_sm / model.timing.fp64_lanes_per_sm) as u32,
    PageableMemoryAccess = 88 => NO,
    ConcurrentManagedAccess = 89 => YES,
    ComputePreemption = 90 => YES,
    HostPointerForRegistered = 91 => YES,
    CooperativeLaunch = 95 => YES,
    // Launching on several devices at once. It also stands for every other feature that the device lacks.
    Absent = 96 => NO,
    SharedPerBlockOptin = 97 => model.shared_per_block_optin(),
    HostRegister = 99 => YES,
    VirtualMemoryManagement = 102 => YES,
    BlocksPerMultiprocessor = 106 => model.blocks_per_sm,
    PersistingL2Size = 108 => match model.sm_version() {
        ..80 => 0,
        90 => (model.l2_bytes() / 8 * 5) as u32,
        _ => (model.l2_bytes() / 4 * 3) as u32,
    },
    AccessPolicyWindow = 109 => match model.sm_version() {
        ..80 => 0,
        80..90 => (128 << 20) - 4096,
        _ => 128 << 20,
    },
    ReservedSharedPerBlock = 111 => model.shared_reserved_bytes,
    HostRegisterReadOnly = 113 => YES,
    MemoryPools = 115 => YES,
    ClusterLaunch = 120 => model.has_clusters().into(),
    MemorySyncDomains = 126 => if model.sm_version() >= 90 { 4 } else { 1 },
    NumaId = 131 => NONE,
    HostNumaId = 134 => 0,
    HostNumaMemoryPools = 142 => YES,
    HostMemoryPools = 144 => YES,
}
