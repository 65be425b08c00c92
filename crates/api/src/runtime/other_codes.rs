//! The codes that no call returns here. Programs may still ask what they are called.

use std::ffi::CStr;

const NONE: &CStr = c"";

/// Each number, with its name in the runtime and in the driver.
const CODES: &[(i32, &CStr, &CStr)] = &[
    (5, c"cudaErrorProfilerDisabled", c"CUDA_ERROR_PROFILER_DISABLED"),
    (6, c"cudaErrorProfilerNotInitialized", c"CUDA_ERROR_PROFILER_NOT_INITIALIZED"),
    (7, c"cudaErrorProfilerAlreadyStarted", c"CUDA_ERROR_PROFILER_ALREADY_STARTED"),
    (8, c"cudaErrorProfilerAlreadyStopped", c"CUDA_ERROR_PROFILER_ALREADY_STOPPED"),
    (10, c"cudaErrorVersionTranslation", NONE),
    (19, c"cudaErrorInvalidTextureBinding", NONE),
    (22, c"cudaErrorAddressOfConstant", NONE),
    (23, c"cudaErrorTextureFetchFailed", NONE),
    (24, c"cudaErrorTextureNotBound", NONE),
    (25, c"cudaErrorSynchronizationError", NONE),
    (28, c"cudaErrorMixedDeviceExecution", NONE),
    (31, c"cudaErrorNotYetImplemented", NONE),
    (32, c"cudaErrorMemoryValueTooLarge", NONE),
    (34, c"cudaErrorStubLibrary", c"CUDA_ERROR_STUB_LIBRARY"),
    (36, c"cudaErrorCallRequiresNewerDriver", c"CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER"),
    (43, c"cudaErrorDuplicateVariableName", NONE),
    (44, c"cudaErrorDuplicateTextureName", NONE),
    (45, c"cudaErrorDuplicateSurfaceName", NONE),
    (49, c"cudaErrorIncompatibleDriverContext", NONE),
    (53, c"cudaErrorPriorLaunchFailure", NONE),
    (65, c"cudaErrorLaunchMaxDepthExceeded", NONE),
    (66, c"cudaErrorLaunchFileScopedTex", NONE),
    (67, c"cudaErrorLaunchFileScopedSurf", NONE),
    (68, c"cudaErrorSyncDepthExceeded", NONE),
    (102, c"cudaErrorDeviceNotLicensed", c"CUDA_ERROR_DEVICE_NOT_LICENSED"),
    (103, c"cudaErrorSoftwareValidityNotEstablished", NONE),
    (127, c"cudaErrorStartupFailure", NONE),
    (202, NONE, c"CUDA_ERROR_CONTEXT_ALREADY_CURRENT"),
    (205, c"cudaErrorMapBufferObjectFailed", c"CUDA_ERROR_MAP_FAILED"),
    (206, c"cudaErrorUnmapBufferObjectFailed", c"CUDA_ERROR_UNMAP_FAILED"),
    (207, c"cudaErrorArrayIsMapped", c"CUDA_ERROR_ARRAY_IS_MAPPED"),
    (208, c"cudaErrorAlreadyMapped", c"CUDA_ERROR_ALREADY_MAPPED"),
    (210, c"cudaErrorAlreadyAcquired", c"CUDA_ERROR_ALREADY_ACQUIRED"),
    (211, c"cudaErrorNotMapped", c"CUDA_ERROR_NOT_MAPPED"),
    (212, c"cudaErrorNotMappedAsArray", c"CUDA_ERROR_NOT_MAPPED_AS_ARRAY"),
    (213, c"cudaErrorNotMappedAsPointer", c"CUDA_ERROR_NOT_MAPPED_AS_POINTER"),
    (214, c"cudaErrorECCUncorrectable", c"CUDA_ERROR_ECC_UNCORRECTABLE"),
    (216, c"cudaErrorDeviceAlreadyInUse", c"CUDA_ERROR_CONTEXT_ALREADY_IN_USE"),
    (219, c"cudaErrorInvalidGraphicsContext", c"CUDA_ERROR_INVALID_GRAPHICS_CONTEXT"),
    (220, c"cudaErrorNvlinkUncorrectable", c"CUDA_ERROR_NVLINK_UNCORRECTABLE"),
    (221, c"cudaErrorJitCompilerNotFound", c"CUDA_ERROR_JIT_COMPILER_NOT_FOUND"),
    (223, c"cudaErrorJitCompilationDisabled", c"CUDA_ERROR_JIT_COMPILATION_DISABLED"),
    (224, c"cudaErrorUnsupportedExecAffinity", c"CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY"),
    (225, c"cudaErrorUnsupportedDevSideSync", c"CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC"),
    (226, c"cudaErrorContained", c"CUDA_ERROR_CONTAINED"),
    (227, c"cudaErrorInsufficientLoaderVersion", NONE),
    (302, c"cudaErrorSharedObjectSymbolNotFound", c"CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND"),
    (303, c"cudaErrorSharedObjectInitFailed", c"CUDA_ERROR_SHARED_OBJECT_INIT_FAILED"),
    (703, c"cudaErrorLaunchIncompatibleTexturing", c"CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING"),
    (711, c"cudaErrorTooManyPeers", c"CUDA_ERROR_TOO_MANY_PEERS"),
    (721, c"cudaErrorTensorMemoryLeak", c"CUDA_ERROR_TENSOR_MEMORY_LEAK"),
    (802, c"cudaErrorSystemNotReady", c"CUDA_ERROR_SYSTEM_NOT_READY"),
    (803, c"cudaErrorSystemDriverMismatch", c"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"),
    (804, c"cudaErrorCompatNotSupportedOnDevice", c"CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"),
    (805, c"cudaErrorMpsConnectionFailed", c"CUDA_ERROR_MPS_CONNECTION_FAILED"),
    (806, c"cudaErrorMpsRpcFailure", c"CUDA_ERROR_MPS_RPC_FAILURE"),
    (807, c"cudaErrorMpsServerNotReady", c"CUDA_ERROR_MPS_SERVER_NOT_READY"),
    (808, c"cudaErrorMpsMaxClientsReached", c"CUDA_ERROR_MPS_MAX_CLIENTS_REACHED"),
    (809, c"cudaErrorMpsMaxConnectionsReached", c"CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED"),
    (810, c"cudaErrorMpsClientTerminated", c"CUDA_ERROR_MPS_CLIENT_TERMINATED"),
    (811, c"cudaErrorCdpNotSupported", c"CUDA_ERROR_CDP_NOT_SUPPORTED"),
    (812, c"cudaErrorCdpVersionMismatch", c"CUDA_ERROR_CDP_VERSION_MISMATCH"),
    (909, c"cudaErrorTimeout", c"CUDA_ERROR_TIMEOUT"),
    (911, c"cudaErrorExternalDevice", c"CUDA_ERROR_EXTERNAL_DEVICE"),
    (913, c"cudaErrorFunctionNotLoaded", c"CUDA_ERROR_FUNCTION_NOT_LOADED"),
    (914, c"cudaErrorInvalidResourceType", c"CUDA_ERROR_INVALID_RESOURCE_TYPE"),
    (915, c"cudaErrorInvalidResourceConfiguration", c"CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION"),
    (916, NONE, c"CUDA_ERROR_KEY_ROTATION"),
    (917, c"cudaErrorStreamDetached", NONE),
    (918, c"cudaErrorGraphRecaptureFailure", NONE),
    (919, c"cudaErrorFabricNotReady", NONE),
];

pub fn runtime_name(number: i32) -> Option<&'static CStr> {
    CODES.iter().find(|code| code.0 == number).map(|code| code.1).filter(|name| *name != NONE)
}

pub fn driver_name(number: i32) -> Option<&'static CStr> {
    CODES.iter().find(|code| code.0 == number).map(|code| code.2).filter(|name| *name != NONE)
}
