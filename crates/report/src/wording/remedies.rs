//! The fixes that lie in host code, and so read differently to a user who has written none.

use serde::{Deserialize, Serialize};

/// Who reads a report, which decides what they can change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Audience {
    /// The author of a whole program.
    #[default]
    Program,
    /// A user of `warpglass launch`, who has only the kernel and the command line.
    Kernel,
}

macro_rules! remedies {
    ($($variant:ident { program: $program:literal, kernel: $kernel:literal, })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        #[non_exhaustive]
        pub enum Remedy {
            $($variant,)*
        }

        impl Remedy {
            pub fn help(self, audience: Audience) -> &'static str {
                match (self, audience) {
                    $((Remedy::$variant, Audience::Program) => $program,
                      (Remedy::$variant, Audience::Kernel) => $kernel,)*
                }
            }
        }
    };
}

impl Remedy {
    /// Whether the line to change is that of the launch.
    pub fn lies_at_launch(self) -> bool {
        matches!(self, Remedy::SizeDynamicShared)
    }
}

remedies! {
    FillAllocation {
        program: "an allocation starts uninitialised: clear it with `cudaMemset`, or fill all of it first",
        kernel: "the buffer starts `unset`: fill it with `zero` or other values, or write each element before it is read",
    }
    SetBeforeLaunch {
        program: "set it before the launch, with `cudaMemset` or an earlier kernel; or make the write atomic too",
        kernel: "give it its first value with `--arg` or `--variable`; or make the write atomic too",
    }
    SizeDynamicShared {
        program: "give the size in bytes as the launch's third argument, such as `<<<grid, block, n * sizeof(float)>>>`",
        kernel: "give the size of dynamic shared memory in bytes, with `--shared`",
    }
    PassDeviceMemory {
        program: "copy the data to memory from `cudaMalloc`, or use `cudaMallocManaged`; pointers inside structs too",
        kernel: "a kernel can follow pointers to its buffers only: give each with `--arg`",
    }
    SetConstantFromHost {
        program: "kernels can only read it; set it with `cudaMemcpyToSymbol`",
        kernel: "kernels can only read it; set it with `--variable`",
    }
    MakeTableConstant {
        program: "declare it `__constant__` and fill it with `cudaMemcpyToSymbol`",
        kernel: "declare it `__constant__` and fill it with `--variable`",
    }
    ShrinkBlock {
        program: "use smaller blocks and more of them; the grid comes first in `<<<grid, block>>>`",
        kernel: "use a smaller `--block` and a larger `--grid`",
    }
    ShrinkCooperativeGrid {
        program: "size the grid by `cudaOccupancyMaxActiveBlocksPerMultiprocessor`, and loop in the kernel",
        kernel: "use a smaller `--grid`, and loop in the kernel",
    }
    ShrinkCluster {
        program: "`cudaOccupancyMaxPotentialClusterSize` gives the largest that does",
        kernel: "give `__cluster_dims__` fewer blocks",
    }
    MoveLocalArray {
        program: "every thread has its own copy of a local array: allocate it with `cudaMalloc` instead",
        kernel: "every thread has its own copy of a local array: pass a buffer instead",
    }
    WriteTheOutput {
        program: "check that the kernel is launched before the copy, and that it writes to this allocation",
        kernel: "check that the kernel writes to this buffer, and check its bounds tests",
    }
    CoverEveryElement {
        program: "make the grid cover every element, as in `(n + block - 1) / block`, and check the kernel's bounds \
                  tests; or copy only the part that is written",
        kernel: "make `--grid` and `--block` cover every element, and check the kernel's bounds tests",
    }
}
