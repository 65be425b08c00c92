//! What each kind of finding and hint means: the words of `warpglass explain`, which the page and SARIF borrow.
//!
//! A file of `texts/` has a title, a paragraph on what it is, one on why the hardware cares, and a whole program as a
//! diff from its wrong form to its right one. The command's tests run both forms of each.
//!
//! This crate knows only the kinds' names. Nothing here goes into the library that programs load.

#![forbid(unsafe_code)]

use report::{Kind, Mode, Severity};

#[derive(Clone, Debug)]
pub struct Explanation {
    /// With no full stop.
    pub title: &'static str,
    pub what: String,
    pub why: String,
    /// Each line that is not empty starts with `-` if only the wrong form has it, `+` if only the right, else a space.
    pub diff: &'static str,
}

impl Explanation {
    pub fn of(kind: Kind) -> Self {
        Self::parse(text(kind)).expect("a text has a title, two paragraphs and a diff")
    }

    fn parse(text: &'static str) -> Option<Self> {
        let (words, diff) = text.strip_prefix("# ")?.strip_suffix("```\n")?.split_once("\n\n```diff\n")?;
        let [title, what, why] = words.split("\n\n").collect::<Vec<_>>().try_into().ok()?;
        Some(Self { title, what: what.replace('\n', " "), why: why.replace('\n', " "), diff })
    }

    /// A program that has the finding or gets the hint.
    pub fn wrong(&self) -> String {
        self.program_without('+')
    }

    /// The same program, fixed.
    pub fn right(&self) -> String {
        self.program_without('-')
    }

    fn program_without(&self, sign: char) -> String {
        let lines = self.diff.lines().filter(|line| !line.starts_with(sign));
        lines.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"]).collect()
    }
}

/// The command that looks for a kind.
pub fn mode_of(kind: Kind) -> Mode {
    if kind.severity() == Severity::Hint || kind == Kind::Regression { Mode::Profile } else { Mode::Check }
}

fn text(kind: Kind) -> &'static str {
    match kind {
        Kind::OutOfBounds => include_str!("../texts/out-of-bounds.md"),
        Kind::Misaligned => include_str!("../texts/misaligned.md"),
        Kind::UseAfterFree => include_str!("../texts/use-after-free.md"),
        Kind::InvalidFree => include_str!("../texts/invalid-free.md"),
        Kind::WrongSpace => include_str!("../texts/wrong-space.md"),
        Kind::UninitializedRead => include_str!("../texts/uninitialized-read.md"),
        Kind::PitchPadding => include_str!("../texts/pitch-padding.md"),
        Kind::DataRace => include_str!("../texts/data-race.md"),
        Kind::BarrierDivergence => include_str!("../texts/barrier-divergence.md"),
        Kind::MissingSync => include_str!("../texts/missing-sync.md"),
        Kind::Deadlock => include_str!("../texts/deadlock.md"),
        Kind::ApiError => include_str!("../texts/api-error.md"),
        Kind::OverlappingCopy => include_str!("../texts/overlapping-copy.md"),
        Kind::StaleRead => include_str!("../texts/stale-read.md"),
        Kind::Regression => include_str!("../texts/regression.md"),
        Kind::HardwareMismatch => include_str!("../texts/hardware-mismatch.md"),
        Kind::Leak => include_str!("../texts/leak.md"),
        Kind::UnwrittenOutput => include_str!("../texts/unwritten-output.md"),
        Kind::SameValueRace => include_str!("../texts/same-value-race.md"),
        Kind::VolatileRace => include_str!("../texts/volatile-race.md"),
        Kind::NonFinite => include_str!("../texts/non-finite.md"),
        Kind::Uncoalesced => include_str!("../texts/uncoalesced.md"),
        Kind::UnalignedStart => include_str!("../texts/unaligned-start.md"),
        Kind::UnalignedRows => include_str!("../texts/unaligned-rows.md"),
        Kind::BankConflict => include_str!("../texts/bank-conflict.md"),
        Kind::ConstantDivergence => include_str!("../texts/constant-divergence.md"),
        Kind::LocalMemory => include_str!("../texts/local-memory.md"),
        Kind::LowOccupancy => include_str!("../texts/low-occupancy.md"),
        Kind::PartialWarp => include_str!("../texts/partial-warp.md"),
        Kind::PageableCopy => include_str!("../texts/pageable-copy.md"),
        Kind::SmallCopies => include_str!("../texts/small-copies.md"),
        Kind::ZeroCopyReuse => include_str!("../texts/zero-copy-reuse.md"),
        Kind::ManagedThrash => include_str!("../texts/managed-thrash.md"),
        Kind::AtomicContention => include_str!("../texts/atomic-contention.md"),
        Kind::ReuseInShared => include_str!("../texts/reuse-in-shared.md"),
        Kind::SharedNoReuse => include_str!("../texts/shared-no-reuse.md"),
        Kind::RedundantLoad => include_str!("../texts/redundant-load.md"),
        Kind::UseConstant => include_str!("../texts/use-constant.md"),
        Kind::DivergentBranch => include_str!("../texts/divergent-branch.md"),
        Kind::Swizzle => include_str!("../texts/swizzle.md"),
        Kind::SmallGrid => include_str!("../texts/small-grid.md"),
        Kind::VectorAccess => include_str!("../texts/vector-access.md"),
        Kind::RegisterTiling => include_str!("../texts/register-tiling.md"),
        Kind::DoubleBuffer => include_str!("../texts/double-buffer.md"),
        Kind::TensorCores => include_str!("../texts/tensor-cores.md"),
        Kind::AccidentalDouble => include_str!("../texts/accidental-double.md"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_has_two_forms_of_a_program() {
        for &kind in Kind::ALL {
            let explanation = Explanation::of(kind);
            assert!(
                explanation.diff.lines().all(|line| line.is_empty() || line.starts_with([' ', '-', '+'])),
                "{kind}"
            );
            assert_ne!(explanation.wrong(), explanation.right(), "{kind}");
        }
    }
}
