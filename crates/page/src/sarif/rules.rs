//! Each kind of finding or hint as a SARIF rule.

use report::{Kind, Severity};
use serde_json::{Value, json};

pub fn rule(kind: Kind) -> Value {
    let topic =
        if kind.severity() == Severity::Hint || kind == Kind::Regression { "performance" } else { "correctness" };
    json!({
        "id": kind.name(),
        "shortDescription": { "text": title(kind) },
        "fullDescription": { "text": format!("{}.", title(kind)) },
        "help": { "text": format!("`warpglass explain {kind}` says more, with a wrong and a right example.") },
        "defaultConfiguration": { "level": super::level(kind.severity()) },
        "properties": { "tags": ["cuda", topic] },
    })
}

fn title(kind: Kind) -> &'static str {
    match kind {
        Kind::OutOfBounds => "An access leaves the object that its pointer came from",
        Kind::Misaligned => "An address is not a multiple of the access's size",
        Kind::UseAfterFree => "Memory is used after it was freed",
        Kind::InvalidFree => "A pointer is freed twice, or by the wrong call",
        Kind::WrongSpace => "A host pointer is used on the device, or a device pointer on the host",
        Kind::UninitializedRead => "A result depends on memory that was never written",
        Kind::PitchPadding => "A pitched allocation is treated as if its rows were packed",
        Kind::DataRace => "Threads race for the same bytes",
        Kind::BarrierDivergence => "Threads do not meet at the same barrier",
        Kind::MissingSync => "Memory is touched while queued work still uses it",
        Kind::Deadlock => "No thread can make progress",
        Kind::ApiError => "A launch or a CUDA call failed",
        Kind::Regression => "A kernel costs more than in the baseline",
        Kind::Leak => "An allocation is never freed",
        Kind::UnwrittenOutput => "The host copies back elements that no kernel wrote",
        Kind::SameValueRace => "Racing threads all write the same value",
        Kind::Uncoalesced => "The lanes of a warp scatter over many sectors",
        Kind::UnalignedStart => "Requests start in the middle of a sector",
        Kind::UnalignedRows => "Rows start in the middle of a sector",
        Kind::BankConflict => "Lanes queue at a bank of shared memory",
        Kind::ConstantDivergence => "Lanes read different addresses of constant memory",
        Kind::LocalMemory => "A thread's variables live in local memory",
        Kind::LowOccupancy => "Few warps fit on an SM",
        Kind::PartialWarp => "The block size leaves lanes empty",
        Kind::PageableCopy => "A large copy uses pageable memory",
        Kind::SmallCopies => "Many small copies could be one",
        Kind::ZeroCopyReuse => "Mapped host memory is read again and again",
        Kind::ManagedThrash => "Managed pages move back and forth",
        Kind::AtomicContention => "Many atomics take turns at one address",
        Kind::ReuseInShared => "A block rereads global memory that shared memory could hold",
        Kind::SharedNoReuse => "Shared memory holds values that no other thread reads",
        Kind::RedundantLoad => "A thread loads one address again and again",
        Kind::UseConstant => "A table that all lanes read in step could be constant memory",
        Kind::DivergentBranch => "A branch splits warps",
    }
}
