//! What code generation wants to know of a listing.

mod flow;
mod guesses;
mod nans;
mod shapes;

use engine::native::Listing;
pub use flow::{Contents, Flow};
use guesses::Guesses;
use ir::{FunctionId, IndexVec, Op, Value};
use nans::Nans;
pub use shapes::Shape;

/// Of one function's values.
pub struct Facts {
    pub constants: IndexVec<Value, Option<u64>>,
    /// For those that are proved to have one.
    pub shapes: IndexVec<Value, Option<Shape>>,
    pub guesses: Guesses,
    pub nans: Nans,
}

impl Facts {
    pub fn of(listing: &Listing, id: FunctionId) -> Facts {
        let function = &listing.kernel().functions[id];
        let constant = |op: &Op| if let Op::Constant(bits) = *op { Some(bits) } else { None };
        let constants = function.definitions().into_iter().map(|found| constant(&found?.op)).collect();
        let shapes = shapes::find(listing, id, &constants);
        let guesses = Guesses::of(listing, id, &constants, &shapes);
        Facts { constants, shapes, guesses, nans: Nans::of(function) }
    }
}
