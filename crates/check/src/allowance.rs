//! What `check` lets pass although CUDA does not promise it. Each is a row here, and `--strict` withdraws them all.

macro_rules! allowances {
    ($($title:literal { $($variant:ident $name:literal $passes:literal $reason:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Allowance {
            $($(#[doc = $passes] $variant,)*)*
        }

        #[cfg(test)]
        const TABLE: &[(&str, &[tests::Row])] = &[$(($title, &[
            $(tests::Row { allowance: Allowance::$variant, name: $name, passes: $passes, reason: $reason },)*
        ]),)*];
    };
}

allowances! {
    "Fences and flags" {
        UnfencedReader "unfenced-reader"
            "A thread that has seen a flag goes on with no fence or acquire of its own."
            "The CUDA guide's last-block sum has none.",
        BorrowedFence "borrowed-fence"
            "A thread signals what it has acquired from another, with no fence of its own. Or it relies on another \
             thread's fence, which is weaker than `__threadfence()`."
            "A GPU's fence makes earlier writes visible to its whole scope, whoever signals afterwards.",
        EndedThreads "ended-threads"
            "A barrier also orders the accesses of threads that ended before it."
            "Kernels commonly let threads return once they have stored their part.",
        PeersHaveStarted "peers-have-started"
            "A block that has read any flag uses another block's shared memory before the cluster's first barrier."
            "The flag may have told it that the other has started.",
        ShuffleOrdersReads "shuffle-orders-reads"
            "Shuffles, votes and a `.relaxed` arrival at a cluster's barrier order earlier reads before later writes. \
             Shuffles and votes also pass on what a lane has acquired."
            "Warp reductions overwrite what they have just read, with only their shuffles in between.",
    }
    "Atomics and `volatile`" {
        ExchangeGuess "exchange-guess"
            "A plain read whose value is the guess of a compare-and-swap meets atomics."
            "The guide's `atomicAdd` for `double` starts so, and a stale guess only fails the swap.",
        PartOfAWord "part-of-a-word"
            "A 32-bit compare-and-swap meets plain accesses to a part of its word."
            "Atomics on 1 and 2 bytes are built from it, and it keeps the rest of the word.",
        VolatilePeek "volatile-peek"
            "A `volatile` load whose value is not stored meets atomics."
            "That is how a thread tests whether an atomic is worth its cost.",
        VolatileStores "volatile-stores"
            "A `volatile` store meets another thread's `volatile` store or atomic, in a kernel that takes no lock."
            "PTX takes it for a relaxed atomic, so one of the values stays.",
    }
    "Read-only loads" {
        ReadThenOverwritten "read-then-overwritten"
            "What `__ldg` has read is overwritten later: by the same thread, or after a barrier before which the \
             value was used. The same holds for a texture, whenever the value is used."
            "The load is over by then. Kernels that work in place do this.",
    }
    "Asynchronous operations" {
        MbarrierScope "mbarrier-scope"
            "An `mbarrier` orders the whole cluster, even in the scope of one block."
            "CUTLASS arrives at other blocks' `mbarrier`s in that scope.",
        NoProxyFenceAfterReads "no-proxy-fence-after-reads"
            "A bulk copy overwrites what threads have read, or it or a `wgmma` uses what `cp.async` wrote, with no \
             proxy fence between them."
            "CUTLASS refills its stages so, and Triton feeds `wgmma` so.",
        WarpgroupMeeting "warpgroup-meeting"
            "The warps of a warpgroup meet at `wgmma.fence` and `wgmma.commit_group` as lanes do at a shuffle. For \
             their own `wgmma`s, that also publishes the `cp.async`s that they have waited for."
            "CuTe's tutorials rely on it.",
        UnawaitedBulkStore "unawaited-bulk-store"
            "A block that ends while a bulk store still reads its shared memory gets only a warning."
            "On an H100, none of 16,000 such blocks lost a byte.",
    }
    "Races in libraries" {
        LibraryStoresRelease "library-stores-release"
            "In Thrust's and CUB's own kernels, every strong store releases."
            "CUB's look-back tells the next tile with no fence that it may overwrite this one.",
        LibraryVolatile "library-volatile"
            "The toolkit's headers load `volatile` data with nothing to order it."
            "They use such loads as relaxed atomics.",
        LibraryWorksInPlace "library-works-in-place"
            "Thrust's and CUB's own kernels overwrite, in any order that is free of races, what `__ldg` has read."
            "They load through `__ldg` even where the output is the input.",
        LibraryEqualStores "library-equal-stores"
            "Threads store the same value in the toolkit's headers, in Triton's shared memory, or in a kernel of \
             `torch.compile`."
            "Every lane stores the result that all have, and the user can do nothing about it.",
    }
    "Uninitialised values" {
        LibraryVariables "library-variables"
            "The variables of the toolkit's libraries start initialised, as does what their own kernels shuffle from absent \
             lanes."
            "They compute on the uninitialised tails of their tiles, and discard the results.",
        LibraryBranches "library-branches"
            "A branch in the toolkit's headers may depend on an unset value, unless it is in a library's own kernel \
             and the value comes from an allocation."
            "They branch on those tails too.",
        EmulatedAtomic "emulated-atomic"
            "A compare-and-swap of libcu++ updates a word of which some bytes are uninitialised."
            "That is its atomic on 1 or 2 bytes, and the neighbours need not be initialised.",
        ScanDifference "scan-difference"
            "An uninitialised integer that is subtracted from an uninitialised sum gives an initialised value."
            "Scans compute their exclusive sums as `inclusive - own`.",
        PartlySetSample "partly-set-sample"
            "A sample of a texture is initialised if any of its bits is."
            "A filter may give a neighbour no weight, and a texel may have channels that nobody uses.",
        RowPadding "row-padding"
            "The padding that a wide load takes in at the end of a pitched row is initialised."
            "Kernels move whole vectors, and the last of a row may reach beyond its width.",
    }
    "NaNs and overflows" {
        BitsOfAHalf "bits-of-a-half"
            "A NaN or an infinity is stored as the integer that `__half_as_ushort` or one of its kin has made of it."
            "The program has asked for an encoding, and every encoding is a valid integer.",
    }
    "The host" {
        ImplicitWait "implicit-wait"
            "`cudaFree`, `cudaFreeHost`, `cudaFreeArray`, `cudaHostUnregister` and the unloading of a module count as \
             waits for the device."
            "On an H200 they all wait, and programs end their work so. CUDA says only that `cudaFree` may.",
        StagedCopy "staged-copy"
            "A pageable buffer is freed, or goes out of scope, once `cudaMemcpyAsync` or `cudaGraphLaunch` has returned."
            "On an H200 both are done with it by then.",
        FinishedUpload "finished-upload"
            "A `cudaMemcpy` from pageable memory counts as done once the host has waited for any later work."
            "NVIDIA's samples rely on it.",
        CopiedFlag "copied-flag"
            "A copy or memset of up to 64 bytes meets a kernel's `volatile` access, and orders the two."
            "That is how a host sets or reads the flag of a running kernel.",
        ShortOverlap "short-overlap"
            "A programmatic dependent launch overlaps at most the 16 kernels before it."
            "On an H200, six kernels overlap and ten do not.",
        CopyOntoItself "copy-onto-itself"
            "A copy's source and destination are the very same bytes."
            "No order of copying can change them, and code that may work in place does this.",
        StructPadding "struct-padding"
            "Unwritten bytes that look like the padding of structs are copied to the host."
            "Memory has no types, and kernels write structs member by member.",
    }
}

/// Those that are in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Allowances {
    /// One bit for each.
    withdrawn: u64,
}

impl Allowances {
    pub fn new(is_strict: bool) -> Allowances {
        Allowances { withdrawn: if is_strict { u64::MAX } else { 0 } }
    }

    #[cfg(test)]
    pub fn all_but(allowance: Allowance) -> Allowances {
        Allowances { withdrawn: 1 << allowance as u8 }
    }

    #[inline]
    pub fn has(self, allowance: Allowance) -> bool {
        self.withdrawn >> allowance as u8 & 1 == 0
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{Allowance, TABLE};

    const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    const MARKER: &str = "<!-- The rest is written from crates/check/src/allowance.rs by `UPDATE_DOCS=1 cargo test -p \
                          warpglass-check manual_page`. -->\n";

    pub struct Row {
        pub allowance: Allowance,
        pub name: &'static str,
        pub passes: &'static str,
        pub reason: &'static str,
    }

    /// A kernel for the race detector alone, or a whole program.
    fn test_of(row: &Row) -> String {
        let has =
            |path: &str, text: String| fs::read_to_string(format!("{REPOSITORY}/{path}")).unwrap().contains(&text);
        let kernels = "crates/check/src/race/tests/allowances.rs";
        if has(kernels, format!("Allowance::{:?},", row.allowance)) {
            return kernels.to_owned();
        }
        let folder = "crates/warpglass/tests/programs/strict";
        let files = fs::read_dir(format!("{REPOSITORY}/{folder}")).unwrap();
        let paths = files.map(|file| format!("{folder}/{}", file.unwrap().file_name().to_string_lossy()));
        let path =
            paths.filter(|path| path.ends_with(".cu") && has(path, format!("// allowance: {}\n", row.name))).min();
        path.unwrap_or_else(|| panic!("`{}` has no test", row.name))
    }

    #[test]
    fn the_manual_page_lists_each_with_its_test() {
        let path = format!("{REPOSITORY}/docs/reference/allowances.md");
        let stored = fs::read_to_string(&path).unwrap();
        let mut page = stored.split_once(MARKER).unwrap().0.to_owned() + MARKER;
        for (title, rows) in TABLE {
            page += &format!("\n## {title}\n\n| Name and test | What passes | Why |\n|---|---|---|\n");
            for row in *rows {
                page += &format!("| [{}](../../{}) | {} | {} |\n", row.name, test_of(row), row.passes, row.reason);
            }
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(&path, page).unwrap();
        }
        assert!(stored == page, "docs/reference/allowances.md is stale: set UPDATE_DOCS=1");
    }
}
