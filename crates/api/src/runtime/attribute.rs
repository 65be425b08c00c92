//! What a device says of itself. The runtime and the driver number these alike.

use gpu::{Call, Error, Result};
use hardware::*;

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
                let ($model, $device) = (call.model(), call.device() as u32);
                let value: u32 = match self {
                    $(Attribute::$name => $value,)*
                };
                value as i32
            }
        }
    };
}

/// Attributes up to this number that are not listed are features which the device does not have.
const HIGHEST: i32 = 160;
const YES: u32 = 1;
const NO: u32 = 0;
const NONE: u32 = u32::MAX;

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
    Texture1d = 21 => 131_072,
    Texture2dWidth = 22 => 131_072,
    Texture2dHeight = 23 => 65_536,
    Texture3dWidth = 24 => 16_384,
    Texture3dHeight = 25 => 16_384,
    Texture3dDepth = 26 => 16_384,
    Texture2dLayeredWidth = 27 => 32_768,
    Texture2dLayeredHeight = 28 => 32_768,
    Texture2dLayers = 29 => 2048,
    SurfaceAlignment = 30 => TEXTURE_ALIGNMENT,
    ConcurrentKernels = 31 => YES,
    Ecc = 32 => NO,
    PciBus = 33 => device + 1,
    PciDevice = 34 => 0,
    TccDriver = 35 => NO,
    MemoryClockRate = 36 => model.memory_clock_mhz * 1000,
    MemoryBusWidth = 37 => model.memory_bus_bits,
    L2Size = 38 => model.l2_bytes() as u32,
    ThreadsPerMultiprocessor = 39 => model.threads_per_sm,
    CopyEngines = 40 => 2,
    UnifiedAddressing = 41 => YES,
    Texture1dLayeredWidth = 42 => 32_768,
    Texture1dLayers = 43 => 2048,
    GatherWidth = 45 => 32_768,
    GatherHeight = 46 => 32_768,
    Texture3dOtherWidth = 47 => 8192,
    Texture3dOtherHeight = 48 => 8192,
    Texture3dOtherDepth = 49 => 32_768,
    PciDomain = 50 => 0,
    TexturePitchAlignment = 51 => TEXTURE_PITCH_ALIGNMENT,
    TextureCubemap = 52 => 32_768,
    TextureCubemapLayeredWidth = 53 => 32_768,
    TextureCubemapLayers = 54 => 2046,
    Surface1d = 55 => 32_768,
    Surface2dWidth = 56 => 131_072,
    Surface2dHeight = 57 => 65_536,
    Surface3dWidth = 58 => 16_384,
    Surface3dHeight = 59 => 16_384,
    Surface3dDepth = 60 => 16_384,
    Surface1dLayeredWidth = 61 => 32_768,
    Surface1dLayers = 62 => 2048,
    Surface2dLayeredWidth = 63 => 32_768,
    Surface2dLayeredHeight = 64 => 32_768,
    Surface2dLayers = 65 => 2048,
    SurfaceCubemap = 66 => 32_768,
    SurfaceCubemapLayeredWidth = 67 => 32_768,
    SurfaceCubemapLayers = 68 => 2046,
    Texture1dLinear = 69 => 1 << 28,
    Texture2dLinearWidth = 70 => 131_072,
    Texture2dLinearHeight = 71 => 65_000,
    Texture2dLinearPitch = 72 => 2_097_120,
    Texture2dMipmapWidth = 73 => 32_768,
    Texture2dMipmapHeight = 74 => 32_768,
    Major = 75 => model.compute_capability.0,
    Minor = 76 => model.compute_capability.1,
    Texture1dMipmap = 77 => 32_768,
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
    Absent = 96 => NO,
    SharedPerBlockOptin = 97 => model.shared_per_block_optin(),
    HostRegister = 99 => YES,
    BlocksPerMultiprocessor = 106 => model.blocks_per_sm,
    PersistingL2Size = 108 => if model.sm_version() >= 80 { (model.l2_bytes() / 4 * 3) as u32 } else { 0 },
    AccessPolicyWindow = 109 => if model.sm_version() >= 80 { (128 << 20) - 4096 } else { 0 },
    ReservedSharedPerBlock = 111 => model.shared_reserved_bytes,
    MemoryPools = 115 => YES,
    MemorySyncDomains = 126 => 1,
    NumaId = 131 => NONE,
    HostNumaId = 134 => 0,
}
