//! The driver's calls that matter to the capture, and their arguments as CUPTI lays them out.

use std::ffi::{CStr, c_char, c_void};

use card::{DriverHandle, KernelNode};
use saved::SavedShape;

const STREAM_PER_THREAD: DriverHandle = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Launch,
    LaunchCooperative,
    LaunchEx,
    LaunchGraph,
    BeginGraph,
    EndGraph,
    /// An executable is made of a graph.
    InstantiateGraph,
    UpdateGraph,
    SetKernelOfGraph,
    /// An executable is changed in a way that the capture does not follow.
    ChangeGraph,
    DestroyGraph,
    AddToLink,
    AddFileToLink,
    CompleteLink,
    DestroyLink,
    LoadModule,
    LoadModuleFile,
    LoadLibrary,
    LoadLibraryFile,
    Unload,
    Allocate,
    AllocateManaged,
    AllocatePinned,
    AllocateRows,
    Register,
    Map,
    Free,
    /// The addresses go back to the program.
    Forget,
    EncodeTiled,
    EncodeIm2col,
    ReplaceAddress,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverFunction {
    pub kind: FunctionKind,
    /// The null stream is then the thread's own.
    is_per_thread: bool,
}

impl DriverFunction {
    /// What it means by `stream`, as any other function would understand it.
    pub fn stream(self, stream: DriverHandle) -> DriverHandle {
        if stream == 0 && self.is_per_thread { STREAM_PER_THREAD } else { stream }
    }

    pub fn named(name: &str) -> Option<DriverFunction> {
        let plain = name.trim_end_matches("_ptsz");
        let kind = match plain {
            "cuLaunchKernel" => FunctionKind::Launch,
            "cuLaunchCooperativeKernel" => FunctionKind::LaunchCooperative,
            "cuLaunchKernelEx" => FunctionKind::LaunchEx,
            "cuGraphLaunch" => FunctionKind::LaunchGraph,
            _ if plain.starts_with("cuStreamBeginCapture") => FunctionKind::BeginGraph,
            "cuStreamEndCapture" => FunctionKind::EndGraph,
            _ if plain.starts_with("cuGraphInstantiate") => FunctionKind::InstantiateGraph,
            _ if plain.starts_with("cuGraphExecUpdate") => FunctionKind::UpdateGraph,
            "cuGraphExecKernelNodeSetParams_v2" => FunctionKind::SetKernelOfGraph,
            _ if plain.starts_with("cuGraphExec") && plain.contains("NodeSet") => FunctionKind::ChangeGraph,
            "cuGraphNodeSetEnabled" => FunctionKind::ChangeGraph,
            "cuGraphExecDestroy" => FunctionKind::DestroyGraph,
            "cuLinkAddData_v2" => FunctionKind::AddToLink,
            "cuLinkAddFile_v2" => FunctionKind::AddFileToLink,
            "cuLinkComplete" => FunctionKind::CompleteLink,
            "cuLinkDestroy" => FunctionKind::DestroyLink,
            "cuModuleLoadData" | "cuModuleLoadDataEx" | "cuModuleLoadFatBinary" => FunctionKind::LoadModule,
            "cuModuleLoad" => FunctionKind::LoadModuleFile,
            "cuLibraryLoadData" => FunctionKind::LoadLibrary,
            "cuLibraryLoadFromFile" => FunctionKind::LoadLibraryFile,
            "cuModuleUnload" | "cuLibraryUnload" => FunctionKind::Unload,
            "cuMemAlloc_v2" | "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => FunctionKind::Allocate,
            "cuMemAllocManaged" => FunctionKind::AllocateManaged,
            "cuMemHostAlloc" | "cuMemAllocHost_v2" => FunctionKind::AllocatePinned,
            "cuMemAllocPitch_v2" => FunctionKind::AllocateRows,
            "cuMemHostRegister_v2" => FunctionKind::Register,
            "cuMemMap" => FunctionKind::Map,
            "cuMemFree_v2" | "cuMemFreeAsync" | "cuMemFreeHost" => FunctionKind::Free,
            "cuMemHostUnregister" | "cuMemUnmap" => FunctionKind::Forget,
            "cuTensorMapEncodeTiled" => FunctionKind::EncodeTiled,
            "cuTensorMapEncodeIm2col" => FunctionKind::EncodeIm2col,
            "cuTensorMapReplaceAddress" => FunctionKind::ReplaceAddress,
            _ => return None,
        };
        Some(DriverFunction { kind, is_per_thread: plain != name })
    }
}

/// One call, as it is entered or left.
pub struct DriverCall<'a> {
    pub function: DriverFunction,
    arguments: *mut c_void,
    symbol: *const c_char,
    pub context: DriverHandle,
    /// Passes a number from the entry to the exit.
    pub note: &'a mut u64,
}

#[repr(C)]
pub struct Allocating {
    pub address: *const u64,
    pub bytes: u64,
}

#[repr(C)]
pub struct AllocatingRows {
    pub address: *const u64,
    pub pitch: *const u64,
    pub width: u64,
    pub rows: u64,
}

#[repr(C)]
pub struct Loading {
    pub handle: *const DriverHandle,
    /// An image, or the name of a file.
    pub source: *const c_char,
}

#[repr(C)]
pub struct Linking {
    pub link: DriverHandle,
    _kind: u32,
    /// An image, or the name of a file.
    pub source: *const c_char,
    /// Only of an image.
    pub bytes: usize,
}

#[repr(C)]
pub struct CompletingLink {
    pub link: DriverHandle,
    pub cubin: *const *const c_char,
}

#[repr(C)]
pub struct Instantiating {
    pub executable: *const DriverHandle,
    pub graph: DriverHandle,
}

#[repr(C)]
pub struct SettingKernel {
    pub executable: DriverHandle,
    pub node: DriverHandle,
    pub parameters: *const KernelNode,
}

#[repr(C)]
pub struct LaunchingGraph {
    pub executable: DriverHandle,
    pub stream: DriverHandle,
}

#[repr(C)]
struct LaunchGeometry {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: DriverHandle,
}

#[repr(C)]
struct PlainLaunch {
    kernel: DriverHandle,
    geometry: LaunchGeometry,
    values: *const *const u8,
}

#[repr(C)]
struct LaunchConfig {
    geometry: LaunchGeometry,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

#[repr(C)]
struct LaunchAttribute {
    id: u32,
    _padding: u32,
    value: [u32; 16],
}

#[repr(C)]
struct ConfiguredLaunch {
    configuration: *const LaunchConfig,
    kernel: DriverHandle,
    values: *const *const u8,
    extra: *const usize,
}

/// What the three functions that launch, and the nodes of graphs, have in common.
pub struct Launching {
    pub kernel: DriverHandle,
    pub shape: SavedShape,
    pub stream: DriverHandle,
    values: *const *const u8,
    extra: *const usize,
}

impl<'a> DriverCall<'a> {
    /// # Safety
    /// `arguments` must be those of the function, with pointers that the driver may follow. For a launch, `symbol` must
    /// be null or a C string.
    pub unsafe fn new(
        function: DriverFunction,
        arguments: *mut c_void,
        symbol: *const c_char,
        context: DriverHandle,
        note: &'a mut u64,
    ) -> DriverCall<'a> {
        DriverCall { function, arguments, symbol, context, note }
    }

    /// # Safety
    /// The function's arguments must start with the fields of `T`.
    pub unsafe fn arguments<T>(&mut self) -> &mut T {
        // SAFETY: as the caller promises.
        unsafe { &mut *self.arguments.cast() }
    }

    /// The kernel that is launched, by its name in the PTX.
    pub fn symbol(&self) -> Option<&str> {
        // SAFETY: as `new` demands.
        unsafe { CStr::from_ptr(self.symbol.as_ref()?) }.to_str().ok()
    }

    /// That of a launch. None for any other call.
    pub fn kernel(&self) -> Option<DriverHandle> {
        // SAFETY: each function's arguments are read as its own.
        unsafe {
            match self.function.kind {
                FunctionKind::Launch | FunctionKind::LaunchCooperative => {
                    Some((*self.arguments.cast::<PlainLaunch>()).kernel)
                }
                FunctionKind::LaunchEx => Some((*self.arguments.cast::<ConfiguredLaunch>()).kernel),
                _ => None,
            }
        }
    }

    /// None for any other call.
    pub fn launching(&mut self) -> Option<Launching> {
        const COOPERATIVE: u32 = 2;
        const CLUSTER_SIZE: u32 = 4;
        let function = self.function;
        let kind = function.kind;
        let launching = |kernel, geometry: &LaunchGeometry, values, extra| {
            let &LaunchGeometry { grid, block, shared_bytes: dynamic_shared_bytes, stream } = geometry;
            let cooperative = kind == FunctionKind::LaunchCooperative;
            let shape = SavedShape { grid, block, cluster: [0; 3], dynamic_shared_bytes, cooperative };
            Launching { kernel, shape, stream: function.stream(stream), values, extra }
        };
        // SAFETY: each function's arguments are read as its own, and `new` vouches for their pointers.
        unsafe {
            match kind {
                FunctionKind::Launch => {
                    let &mut WithExtra(ref plain, extra) = self.arguments();
                    Some(launching(plain.kernel, &plain.geometry, plain.values, extra))
                }
                FunctionKind::LaunchCooperative => {
                    let plain: &PlainLaunch = self.arguments();
                    Some(launching(plain.kernel, &plain.geometry, plain.values, std::ptr::null()))
                }
                FunctionKind::LaunchEx => {
                    let &mut ConfiguredLaunch { configuration, kernel, values, extra } = self.arguments();
                    let configuration = configuration.as_ref()?;
                    let mut launching = launching(kernel, &configuration.geometry, values, extra);
                    for position in 0..configuration.attribute_count as usize {
                        let LaunchAttribute { id, value, .. } =
                            configuration.attributes.wrapping_add(position).as_ref()?;
                        match *id {
                            COOPERATIVE => launching.shape.cooperative = value[0] != 0,
                            CLUSTER_SIZE => launching.shape.cluster = [value[0], value[1], value[2]],
                            _ => {}
                        }
                    }
                    Some(launching)
                }
                _ => None,
            }
        }
    }
}

#[repr(C)]
struct WithExtra(PlainLaunch, *const usize);

impl Launching {
    pub fn of_node(node: &KernelNode, shape: SavedShape, stream: DriverHandle) -> Launching {
        Launching { kernel: node.kernel(), shape, stream, values: node.values, extra: node.extra }
    }

    /// The kernel's parameter space. None if the driver is going to refuse the arguments.
    ///
    /// # Safety
    /// The arguments must be in place, and the signature be their kernel's.
    pub unsafe fn parameters(&self, signature: &ir::KernelSignature) -> Option<Vec<u8>> {
        let mut space = vec![0; signature.parameter_bytes as usize];
        // SAFETY: the driver is about to read the same bytes.
        unsafe {
            if self.values.is_null() && !space.is_empty() {
                let packed = self.packed()?;
                let length = packed.len().min(space.len());
                space[..length].copy_from_slice(&packed[..length]);
                return Some(space);
            }
            for (position, bytes) in signature.parameters.iter().enumerate() {
                let value = std::ptr::NonNull::new(self.values.add(position).read().cast_mut())?;
                space.as_mut_ptr().add(bytes.start as usize).copy_from_nonoverlapping(value.as_ptr(), bytes.len());
            }
        }
        Some(space)
    }

    /// `extra` is a list of keys and values, which ends with the key 0.
    unsafe fn packed(&self) -> Option<&[u8]> {
        const BYTES: usize = 1;
        const LENGTH: usize = 2;
        // SAFETY: as for `parameters`.
        unsafe {
            let keys = (0..).map_while(|pair| self.extra.wrapping_add(2 * pair).as_ref().filter(|&&key| key != 0));
            let value = |wanted| Some(self.extra.add(2 * keys.clone().position(|&key| key == wanted)? + 1).read());
            let bytes = std::ptr::NonNull::new(value(BYTES)? as *mut u8)?;
            Some(std::slice::from_raw_parts(bytes.as_ptr(), *(value(LENGTH)? as *const usize).as_ref()?))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_configured_launch_gives_its_cluster_and_the_threads_own_stream() {
        let mut cluster = LaunchAttribute { id: 4, _padding: 0, value: [0; 16] };
        cluster.value[..3].copy_from_slice(&[2, 1, 1]);
        let geometry = LaunchGeometry { grid: [4, 1, 1], block: [32, 2, 1], shared_bytes: 64, stream: 0 };
        let configuration = LaunchConfig { geometry, attributes: &cluster, attribute_count: 1 };
        let packed = [1u8, 2, 3];
        let length = packed.len();
        let extra = [2, &raw const length as usize, 1, packed.as_ptr() as usize, 0];
        let mut arguments = ConfiguredLaunch {
            configuration: &configuration,
            kernel: 7,
            values: std::ptr::null(),
            extra: extra.as_ptr(),
        };
        let function = DriverFunction::named("cuLaunchKernelEx_ptsz").unwrap();
        let mut note = 0;
        // SAFETY: the arguments are this function's.
        let mut call =
            unsafe { DriverCall::new(function, (&raw mut arguments).cast(), std::ptr::null(), 0, &mut note) };
        let launching = call.launching().unwrap();
        assert_eq!((launching.kernel, launching.stream, launching.shape.cluster), (7, STREAM_PER_THREAD, [2, 1, 1]));
        // SAFETY: the list is still there.
        assert_eq!(unsafe { launching.packed() }, Some(&packed[..]));
    }
}
