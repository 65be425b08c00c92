//! The codes that no call returns here. Programs may still ask what they are called, and what they mean.

use std::ffi::CStr;

/// What `cudaGetErrorName` and `cudaGetErrorString` say of a code, or their twins in the driver.
#[derive(Clone, Copy)]
pub struct ErrorTexts {
    pub name: &'static CStr,
    pub description: &'static CStr,
}

const NONE: &CStr = c"";

/// Each number, with its name in the runtime and in the driver, and a description in our own words.
#[rustfmt::skip]
const CODES: &[(i32, &CStr, &CStr, &CStr)] = &[
    (5, c"cudaErrorProfilerDisabled", c"CUDA_ERROR_PROFILER_DISABLED", c"profiling is turned off for this run"),
    (6, c"cudaErrorProfilerNotInitialized", c"CUDA_ERROR_PROFILER_NOT_INITIALIZED",
        c"the profiler has not been set up"),
    (7, c"cudaErrorProfilerAlreadyStarted", c"CUDA_ERROR_PROFILER_ALREADY_STARTED", c"the profiler is running already"),
    (8, c"cudaErrorProfilerAlreadyStopped", c"CUDA_ERROR_PROFILER_ALREADY_STOPPED",
        c"the profiler has stopped already"),
    (10, c"cudaErrorVersionTranslation", NONE, c"the driver cannot serve this runtime's version"),
    (19, c"cudaErrorInvalidTextureBinding", NONE, c"the texture is not bound as the call needs"),
    (22, c"cudaErrorAddressOfConstant", NONE, c"a constant's address cannot be taken"),
    (23, c"cudaErrorTextureFetchFailed", NONE, c"a texture could not be read"),
    (24, c"cudaErrorTextureNotBound", NONE, c"the texture is bound to nothing"),
    (25, c"cudaErrorSynchronizationError", NONE, c"threads did not synchronise as they must"),
    (28, c"cudaErrorMixedDeviceExecution", NONE, c"device and emulated code were mixed"),
    (31, c"cudaErrorNotYetImplemented", NONE, c"the call is not implemented"),
    (32, c"cudaErrorMemoryValueTooLarge", NONE, c"an emulated pointer needs over 32 bits"),
    (34, c"cudaErrorStubLibrary", c"CUDA_ERROR_STUB_LIBRARY", c"the driver that was loaded is a stub"),
    (36, c"cudaErrorCallRequiresNewerDriver", c"CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER",
        c"the call needs a newer driver"),
    (43, c"cudaErrorDuplicateVariableName", NONE, c"two variables have the same name"),
    (44, c"cudaErrorDuplicateTextureName", NONE, c"two textures have the same name"),
    (45, c"cudaErrorDuplicateSurfaceName", NONE, c"two surfaces have the same name"),
    (49, c"cudaErrorIncompatibleDriverContext", NONE, c"the runtime cannot use the current context"),
    (53, c"cudaErrorPriorLaunchFailure", NONE, c"an earlier launch failed"),
    (65, c"cudaErrorLaunchMaxDepthExceeded", NONE, c"launches from kernels nest too deeply"),
    (66, c"cudaErrorLaunchFileScopedTex", NONE, c"a child kernel uses a texture reference"),
    (67, c"cudaErrorLaunchFileScopedSurf", NONE, c"a child kernel uses a surface reference"),
    (68, c"cudaErrorSyncDepthExceeded", NONE, c"a kernel waits at too great a depth"),
    (102, c"cudaErrorDeviceNotLicensed", c"CUDA_ERROR_DEVICE_NOT_LICENSED", c"the device has no licence"),
    (103, c"cudaErrorSoftwareValidityNotEstablished", NONE, c"the software failed its self-test"),
    (127, c"cudaErrorStartupFailure", NONE, c"the runtime could not start"),
    (202, NONE, c"CUDA_ERROR_CONTEXT_ALREADY_CURRENT", c"the context is current already"),
    (205, c"cudaErrorMapBufferObjectFailed", c"CUDA_ERROR_MAP_FAILED", c"a buffer could not be mapped"),
    (206, c"cudaErrorUnmapBufferObjectFailed", c"CUDA_ERROR_UNMAP_FAILED", c"a buffer could not be unmapped"),
    (207, c"cudaErrorArrayIsMapped", c"CUDA_ERROR_ARRAY_IS_MAPPED", c"the array is still mapped"),
    (208, c"cudaErrorAlreadyMapped", c"CUDA_ERROR_ALREADY_MAPPED", c"the resource is mapped already"),
    (210, c"cudaErrorAlreadyAcquired", c"CUDA_ERROR_ALREADY_ACQUIRED", c"the resource is held already"),
    (211, c"cudaErrorNotMapped", c"CUDA_ERROR_NOT_MAPPED", c"the resource is not mapped"),
    (212, c"cudaErrorNotMappedAsArray", c"CUDA_ERROR_NOT_MAPPED_AS_ARRAY", c"the resource is not mapped to an array"),
    (213, c"cudaErrorNotMappedAsPointer", c"CUDA_ERROR_NOT_MAPPED_AS_POINTER",
        c"the resource is not mapped to an address"),
    (214, c"cudaErrorECCUncorrectable", c"CUDA_ERROR_ECC_UNCORRECTABLE", c"memory has an error that ECC cannot fix"),
    (216, c"cudaErrorDeviceAlreadyInUse", c"CUDA_ERROR_CONTEXT_ALREADY_IN_USE",
        c"another thread has the device to itself"),
    (219, c"cudaErrorInvalidGraphicsContext", c"CUDA_ERROR_INVALID_GRAPHICS_CONTEXT",
        c"the graphics context is not valid"),
    (220, c"cudaErrorNvlinkUncorrectable", c"CUDA_ERROR_NVLINK_UNCORRECTABLE",
        c"NVLink has an error that cannot be fixed"),
    (221, c"cudaErrorJitCompilerNotFound", c"CUDA_ERROR_JIT_COMPILER_NOT_FOUND", c"the compiler for PTX is missing"),
    (223, c"cudaErrorJitCompilationDisabled", c"CUDA_ERROR_JIT_COMPILATION_DISABLED", c"compiling PTX is turned off"),
    (224, c"cudaErrorUnsupportedExecAffinity", c"CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY",
        c"the device lacks this kind of affinity"),
    (225, c"cudaErrorUnsupportedDevSideSync", c"CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC",
        c"a kernel may not wait for the device"),
    (226, c"cudaErrorContained", c"CUDA_ERROR_CONTAINED", c"a fault was kept within the device"),
    (227, c"cudaErrorInsufficientLoaderVersion", NONE, c"the loader is too old"),
    (302, c"cudaErrorSharedObjectSymbolNotFound", c"CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND",
        c"a shared object lacks a symbol"),
    (303, c"cudaErrorSharedObjectInitFailed", c"CUDA_ERROR_SHARED_OBJECT_INIT_FAILED",
        c"a shared object could not start"),
    (703, c"cudaErrorLaunchIncompatibleTexturing", c"CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING",
        c"the kernel's texture mode does not fit"),
    (711, c"cudaErrorTooManyPeers", c"CUDA_ERROR_TOO_MANY_PEERS", c"the device can have no more peers"),
    (721, c"cudaErrorTensorMemoryLeak", c"CUDA_ERROR_TENSOR_MEMORY_LEAK", c"a kernel ended with tensor memory in use"),
    (802, c"cudaErrorSystemNotReady", c"CUDA_ERROR_SYSTEM_NOT_READY", c"the system cannot run CUDA yet"),
    (803, c"cudaErrorSystemDriverMismatch", c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
        c"the driver's parts differ in version"),
    (804, c"cudaErrorCompatNotSupportedOnDevice", c"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
        c"the device lacks forward compatibility"),
    (805, c"cudaErrorMpsConnectionFailed", c"CUDA_ERROR_MPS_CONNECTION_FAILED", c"the MPS server cannot be reached"),
    (806, c"cudaErrorMpsRpcFailure", c"CUDA_ERROR_MPS_RPC_FAILURE", c"a call to the MPS server failed"),
    (807, c"cudaErrorMpsServerNotReady", c"CUDA_ERROR_MPS_SERVER_NOT_READY", c"the MPS server is not ready"),
    (808, c"cudaErrorMpsMaxClientsReached", c"CUDA_ERROR_MPS_MAX_CLIENTS_REACHED", c"MPS can take no more clients"),
    (809, c"cudaErrorMpsMaxConnectionsReached", c"CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED",
        c"MPS can take no more connections"),
    (810, c"cudaErrorMpsClientTerminated", c"CUDA_ERROR_MPS_CLIENT_TERMINATED", c"the MPS server ended this client"),
    (811, c"cudaErrorCdpNotSupported", c"CUDA_ERROR_CDP_NOT_SUPPORTED", c"kernels cannot launch kernels here"),
    (812, c"cudaErrorCdpVersionMismatch", c"CUDA_ERROR_CDP_VERSION_MISMATCH",
        c"two versions of dynamic parallelism met"),
    (909, c"cudaErrorTimeout", c"CUDA_ERROR_TIMEOUT", c"the wait took too long"),
    (911, c"cudaErrorExternalDevice", c"CUDA_ERROR_EXTERNAL_DEVICE", c"a device outside CUDA failed"),
    (913, c"cudaErrorFunctionNotLoaded", c"CUDA_ERROR_FUNCTION_NOT_LOADED", c"the function is not loaded"),
    (914, c"cudaErrorInvalidResourceType", c"CUDA_ERROR_INVALID_RESOURCE_TYPE", c"the resource is of the wrong type"),
    (915, c"cudaErrorInvalidResourceConfiguration", c"CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION",
        c"the resources do not suit the operation"),
    (916, NONE, c"CUDA_ERROR_KEY_ROTATION", c"a key could not be rotated"),
    (917, c"cudaErrorStreamDetached", NONE, c"the stream has lost its context"),
    (918, c"cudaErrorGraphRecaptureFailure", NONE, c"the graph could not be captured again"),
    (919, c"cudaErrorFabricNotReady", NONE, c"the fabric is not ready"),
];

fn words(name: &'static CStr, description: &'static CStr) -> Option<ErrorTexts> {
    (name != NONE).then_some(ErrorTexts { name, description })
}

pub fn in_runtime(number: i32) -> Option<ErrorTexts> {
    CODES.iter().find(|code| code.0 == number).and_then(|&(_, name, _, description)| words(name, description))
}

pub fn in_driver(number: i32) -> Option<ErrorTexts> {
    CODES.iter().find(|code| code.0 == number).and_then(|&(_, _, name, description)| words(name, description))
}
