//! What code generation wants to know of a listing.

mod ceilings;
mod flow;
mod guesses;
mod nans;
mod shapes;
mod subnormals;

pub use ceilings::Ceiling;
use engine::native::Listing;
pub use flow::{SegmentContents, SegmentFlow};
use guesses::Guesses;
use ir::analysis::LowBits;
use ir::{Axis, FunctionId, IndexVec, Op, Special, Value};
use nans::Nans;
pub use shapes::LaneShape;

/// Of one function's values.
pub struct ValueFacts {
    pub constants: IndexVec<Value, Option<u64>>,
    /// For those that are proved to have one.
    pub shapes: IndexVec<Value, Option<LaneShape>>,
    pub guesses: Guesses,
    pub ceilings: IndexVec<Value, Option<Ceiling>>,
    pub low_bits: IndexVec<Value, LowBits>,
    pub nans: Nans,
    /// If read as an `F32`.
    pub may_be_subnormal: IndexVec<Value, bool>,
    /// Whether it takes its block for a single row of threads.
    pub has_one_row: bool,
}

impl ValueFacts {
    pub fn of(listing: &Listing, id: FunctionId) -> ValueFacts {
        let function = &listing.kernel().functions[id];
        let shared = listing.shared_layout();
        let constant = |op: &Op| match *op {
            Op::Constant(bits) => Some(bits),
            Op::SharedAddress(variable) => Some(shared.variables[variable].start.into()),
            _ => None,
        };
        let constants = function.definitions().into_iter().map(|found| constant(&found?.op)).collect();
        let shapes = shapes::find(listing, id, &constants);
        let guesses = Guesses::of(listing, id, &constants, &shapes);
        let ceilings = ceilings::find(listing, id);
        let low_bits = LowBits::of_values(function, &shared);
        let has_one_row = function.instructions().all(|found| found.op != Op::Special(Special::ThreadIndex(Axis::Y)));
        let may_be_subnormal = subnormals::find(function);
        ValueFacts {
            constants,
            shapes,
            guesses,
            ceilings,
            low_bits,
            nans: Nans::of(function),
            may_be_subnormal,
            has_one_row,
        }
    }
}
