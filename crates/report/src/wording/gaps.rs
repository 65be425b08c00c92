//! Every reason why a run may have missed a bug that lay on its path.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! gaps {
    ($($variant:ident $name:literal $message:literal $help:literal,)*) => {
        /// The reason of an [`Unchecked`](crate::Unchecked).
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Gap {
            $(#[doc = $message] #[serde(rename = $name)] $variant,)*
        }

        impl Gap {
            pub const ALL: &[Gap] = &[$(Gap::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Gap::$variant => $name,)* }
            }

            pub fn message(self) -> &'static str {
                match self { $(Gap::$variant => $message,)* }
            }

            pub fn help(self) -> &'static str {
                match self { $(Gap::$variant => $help,)* }
            }
        }
    };
}

gaps! {
    Interrupted "interrupted"
        "the run was interrupted, so the rest of the program was not checked"
        "",
    Timeout "timeout"
        "the run used up its budget, so the rest of the program was not checked"
        "raise `--timeout` or `--max-instructions`",
    Stopped "stopped"
        "Warpglass could not run all of the program, so a part of it was not checked"
        "",
    Crashed "crashed"
        "a signal ended the program, so the rest of it was not checked"
        "",
    KernelFailed "kernel-failed"
        "a kernel failed, so its remaining threads and the device's later work did not run"
        "fix that failure, and check again",
    KernelFilter "kernel-filter"
        "`--kernel` left launches out, and all memory counts as initialised after each of them"
        "leave `--kernel` out to check them all",
    PresumedLibrary "presumed-library"
        "kernels were taken for a library's by their paths or namespaces, and so were checked less for uninitialised \
         values and races"
        "build with `warpglass nvcc -G`, or give `warpglass check` the sources, to leave no doubt",
    ManyInstructions "many-instructions"
        "a launch ran over 65,536 different memory instructions, and the rest of it was not checked for races"
        "check a smaller instance of the kernel",
    ManyMbarriers "many-mbarriers"
        "a block signalled over 4,832 different `mbarrier`s, and the rest of its launch was not checked for races"
        "check a smaller instance of the kernel",
    ManyBarriers "many-barriers"
        "a block synchronised over four billion times, and the rest of it was not checked for races"
        "check a shorter run of the kernel",
    ManyLocks "many-locks"
        "a launch used over a million words as locks or flags, which from then on counted as one and may have hidden races"
        "check a smaller instance of the kernel",
    ManyCopies "many-copies"
        "a warp had over 512 `cp.async`s in flight, and the oldest were taken for complete"
        "wait for the copies more often",
    CrowdedHistory "crowded-history"
        "so many threads accessed the same memory that not all were remembered, and races with those were not checked"
        "check a smaller instance of the kernel",
    DivergentBarrier "divergent-barrier"
        "a block went on from a divergent barrier, and the rest of it was not checked for races"
        "fix that barrier, and check again",
    UnforeseenWrite "unforeseen-write"
        "a kernel wrote an allocation through a pointer to another, and some of its earlier reads were not checked for races"
        "pass the kernel a pointer to each allocation that it writes",
    ManyUnsetValues "many-unset-values"
        "the program made over 262,144 different uninitialised values, and further ones counted as initialised"
        "initialise memory before kernels compute with it",
    UntracedValues "untraced-values"
        "a kernel met NaNs or infinities, and not all could be traced to where they were made"
        "check a smaller instance, in which the kernel does not allocate, launch, write to a surface or wait for the host",
    Optimised "optimised"
        "kernels were built optimised, and the optimiser hides bugs"
        "build them with `-G`, or give `warpglass check` the sources",
    KernelGaveWay "kernel-gave-way"
        "a kernel waited for the host or another stream, or ran very long, and what the host did to its memory \
         meanwhile was not checked"
        "",
    UnfinishedWork "unfinished-work"
        "the program ended while the device was still at work, and the rest of that work was not checked"
        "call `cudaDeviceSynchronize()` before the program ends",
    FailedCall "failed-call"
        "a launch, copy or library call failed, and all memory counted as written from then on"
        "fix that call, and check again",
    UndescribedFrame "undescribed-frame"
        "a copy used a buffer on the host's stack, and debug information does not give its size"
        "build the host code with `-g`, or give `warpglass check` the sources",
    UnknownBuffer "unknown-buffer"
        "a copy used host memory of which the bounds or the lifetime are not known"
        "use memory from the C library's `malloc` or from `cudaMallocHost`, or a variable of the thread that copies",
    ReusedHostMemory "reused-host-memory"
        "the host freed so much that addresses were used again, so a copy from a stale pointer may have passed for one \
         from a newer block"
        "check a shorter run, or keep the buffer from one copy to the next",
    OpenedPages "opened-pages"
        "the host worked so much on a page that queued work also used, that the page was no longer watched"
        "keep what the host works on meanwhile in an allocation of its own",
    ManyPages "many-pages"
        "there were too many separate pieces of managed or pinned memory to watch the host on them all"
        "",
    UnwatchedMemory "unwatched-memory"
        "queued work used registered memory on which the host cannot be watched: part of a page, a read-only range or \
         a stack"
        "register whole pages, as from `aligned_alloc`, or use `cudaMallocHost`",
    UndecidedLaunch "undecided-launch"
        "a launch was stopped when it had just shown signs of a race or of an unwritten read, and there was no time to \
         look into them"
        "stop it by `--max-instructions` instead",
    AliasedMemory "aliased-memory"
        "some memory is mapped at several addresses at once: it counts as initialised, and races between two of its \
         addresses are not found"
        "",
    ReusedAddresses "reused-addresses"
        "there were so many allocations that addresses were used again, so a stale pointer may lead to a newer one"
        "check a shorter run",
    LongParent "long-parent"
        "a kernel made over 4 million accesses, and the rest were not checked for races with its children"
        "check a smaller instance of the kernel",
    ManyFreedTensors "many-freed-tensors"
        "over 256 tensors were freed while another stream used them, and the oldest were not checked for a missing \
         `record_stream`"
        "",
    PoolAnnotations "pool-annotations"
        "some NVTX memory annotations were not checked"
        "register a heap of linear memory with `NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR`, to give its regions bounds",
    PoolPermissions "pool-permissions"
        "NVTX's memory permissions were not checked, only the bounds and lifetimes of regions"
        "",
    ReplayedLaunch "replayed-launch"
        "launches were replayed one by one, so the host's calls, the order between launches, unwritten global memory \
         and overruns inside one allocation, such as a pool's, were not checked"
        "check a small instance of the program on the virtual GPU",
    NoPtx "no-ptx"
        "launches of kernels that have no PTX for this GPU were not captured"
        "build your own with `-arch=sm_XX`, which keeps the PTX",
    LaunchLimit "launch-limit"
        "only the first launches of some kernels were captured"
        "raise `--launches`",
    BlockLimit "block-limit"
        "only the first blocks of some launches were replayed"
        "raise `--blocks`",
    GraphLaunch "graph-launch"
        "kernels in graphs that cannot be run in parts, or launched while a graph was being recorded, were not captured"
        "launch them once by themselves",
    LargeLaunch "large-launch"
        "launches that can reach over 1 GiB of memory, or over `--max-memory`, were not captured"
        "raise `--max-memory`",
    BusyDevice "busy-device"
        "earlier work kept the GPU busy for over 5 seconds, so launches were not captured"
        "call `cudaDeviceSynchronize()` before them",
    CaptureEnded "capture-ended"
        "a launch could not be written, and later ones were not captured"
        "make room on the disk",
    UnreplayableKernel "unreplayable-kernel"
        "a capture does not hold textures, surfaces, or a real GPU's pointers to functions, and some kernels use them"
        "run the program on the virtual GPU",
    IncompleteReplay "incomplete-replay"
        "a replay reached memory that was not captured, or waited for something outside its launch, and was set aside"
        "run the program on the virtual GPU",
    UnrepeatableLaunch "unrepeatable-launch"
        "results differed from the GPU's in kernels that may depend on timing, as by a clock or what an atomic returns"
        "",
    NoResults "no-results"
        "the GPU's results were not captured for some launches, so those were not compared"
        "capture with `warpglass compare`, and fix any kernel that fails or hangs",
}

impl Gap {
    /// Whether the report has a stop that says the same, and more.
    pub fn repeats_a_stop(self) -> bool {
        matches!(self, Gap::Timeout | Gap::Stopped)
    }

    /// Whether launches or blocks are missing from the report, as matters beyond `check` too.
    pub fn omits_launches(self) -> bool {
        (Gap::NoPtx..=Gap::IncompleteReplay).contains(&self)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
