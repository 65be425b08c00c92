//! `cudaDeviceProp`, as a list of the attributes that fill it.

use gpu::Attribute::{self, *};
use gpu::{Call, Result};

use crate::abi::{Out, ordinal};
use crate::entry::calls;

const NAME_BYTES: usize = 256;

enum Fields {
    Int(&'static [Attribute]),
    Size(&'static [Attribute]),
    /// An `int` that CUDA 13 took out.
    Dropped(Attribute),
    /// Those that it added.
    Added(&'static [Attribute]),
    TotalMemory,
}

use Fields::{Added, Dropped, Int, Size, TotalMemory};

#[derive(Clone, Copy, PartialEq)]
enum Release {
    Cuda12,
    Cuda13,
}

/// What follows the name and the identifiers. The rest of the structure is features that are absent, and reserve.
const FIELDS: &[Fields] = &[
    TotalMemory,
    Size(&[SharedPerBlock]),
    Int(&[RegistersPerBlock, WarpSize]),
    Size(&[MaxPitch]),
    Int(&[MaxThreadsPerBlock, BlockX, BlockY, BlockZ, GridX, GridY, GridZ]),
    Dropped(ClockRate),
    Size(&[ConstantMemory]),
    Int(&[Major, Minor]),
    Size(&[TextureAlignment, TexturePitchAlignment]),
    Dropped(Overlap),
    Int(&[Multiprocessors]),
    Dropped(KernelTimeout),
    Int(&[Integrated, CanMapHostMemory]),
    Dropped(ComputeMode),
    Int(&[Texture1d, Texture1dMipmap]),
    Dropped(Texture1dLinear),
    Int(&[Texture2dWidth, Texture2dHeight, Texture2dMipmapWidth, Texture2dMipmapHeight]),
    Int(&[Texture2dLinearWidth, Texture2dLinearHeight, Texture2dLinearPitch, GatherWidth, GatherHeight]),
    Int(&[Texture3dWidth, Texture3dHeight, Texture3dDepth]),
    Int(&[Texture3dOtherWidth, Texture3dOtherHeight, Texture3dOtherDepth]),
    Int(&[TextureCubemap, Texture1dLayeredWidth, Texture1dLayers]),
    Int(&[Texture2dLayeredWidth, Texture2dLayeredHeight, Texture2dLayers]),
    Int(&[TextureCubemapLayeredWidth, TextureCubemapLayers]),
    Int(&[Surface1d, Surface2dWidth, Surface2dHeight, Surface3dWidth, Surface3dHeight, Surface3dDepth]),
    Int(&[Surface1dLayeredWidth, Surface1dLayers, Surface2dLayeredWidth, Surface2dLayeredHeight, Surface2dLayers]),
    Int(&[SurfaceCubemap, SurfaceCubemapLayeredWidth, SurfaceCubemapLayers]),
    Size(&[SurfaceAlignment]),
    Int(&[ConcurrentKernels, Ecc, PciBus, PciDevice, PciDomain, TccDriver, CopyEngines, UnifiedAddressing]),
    Dropped(MemoryClockRate),
    Int(&[MemoryBusWidth, L2Size, PersistingL2Size, ThreadsPerMultiprocessor, StreamPriorities, GlobalL1, LocalL1]),
    Size(&[SharedPerMultiprocessor]),
    Int(&[RegistersPerMultiprocessor, ManagedMemory, MultiGpuBoard, BoardGroup, HostNativeAtomics]),
    Dropped(SingleToDoubleRatio),
    Int(&[PageableMemoryAccess, ConcurrentManagedAccess, ComputePreemption, HostPointerForRegistered]),
    Int(&[CooperativeLaunch]),
    Dropped(Absent),
    Size(&[SharedPerBlockOptin]),
    Int(&[Absent, Absent, BlocksPerMultiprocessor, AccessPolicyWindow]),
    Size(&[ReservedSharedPerBlock]),
    Int(&[HostRegister, Absent, HostRegisterReadOnly, Absent, MemoryPools]),
    Int(&[Absent, Absent, Absent, Absent, Absent, Absent, ClusterLaunch]),
    Added(&[Absent, Absent, NumaId]),
];

/// The same for a model and ordinal in every run.
pub fn uuid(call: &Call) -> [u8; 16] {
    let mut uuid = *b"warpglass.......";
    uuid[10..12].copy_from_slice(&(call.model().sm_version() as u16).to_be_bytes());
    uuid[12..].copy_from_slice(&(call.device() as u32).to_be_bytes());
    uuid
}

fn properties(call: &Call, release: Release) -> Vec<u8> {
    let mut bytes: Vec<u8> = call.model().product.bytes().take(NAME_BYTES - 1).collect();
    bytes.resize(NAME_BYTES, 0);
    bytes.extend(uuid(call));
    // The identifier and node mask that only Windows has.
    bytes.extend([0; 12]);
    let mut push = |field: &[u8]| {
        bytes.resize(bytes.len().next_multiple_of(field.len()), 0);
        bytes.extend(field);
    };
    for fields in FIELDS {
        match fields {
            Added(_) if release == Release::Cuda12 => {}
            Int(attributes) | Added(attributes) => {
                attributes.iter().for_each(|attribute| push(&attribute.of(call).to_ne_bytes()))
            }
            Size(attributes) => {
                attributes.iter().for_each(|attribute| push(&i64::from(attribute.of(call)).to_ne_bytes()))
            }
            Dropped(attribute) if release == Release::Cuda12 => push(&attribute.of(call).to_ne_bytes()),
            Dropped(_) => {}
            TotalMemory => push(&call.total_memory().to_ne_bytes()),
        }
    }
    bytes.resize(if release == Release::Cuda12 { 1032 } else { 1008 }, 0);
    bytes
}

fn write(call: &Call, out: Out<u8>, device: i32, release: Release) -> Result<()> {
    out.set_bytes(&properties(&call.on(ordinal(device))?, release))
}

calls! {
    fn cudaGetDeviceProperties(call, out: Out<u8>, device: i32) {
        write(call, out, device, Release::Cuda13)
    }

    fn cudaGetDeviceProperties_v2(call, out: Out<u8>, device: i32) {
        write(call, out, device, Release::Cuda12)
    }

    fn cudaDeviceGetAttribute | cuDeviceGetAttribute (call, out: Out<i32>, attribute: i32, device: i32) {
        let call = call.on(ordinal(device))?;
        out.set(Attribute::from_number(attribute)?.of(&call))
    }
}
