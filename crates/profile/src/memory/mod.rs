//! Where the bytes are: which cache holds a sector, and on which side of the bus a page lives.

mod cache;
mod hierarchy;
mod l1;
mod l2;
mod managed;
mod object;
mod set;

pub use hierarchy::{Hierarchy, Itinerary, L1Route, Level, MemoryFlow, Trip, local_line, local_lines_per_warp};
pub use l1::L1;
pub use l2::L2;
pub use managed::{ManagedPages, Moved, PageAdvice, PagePlace, PageTouch};
pub use object::{ProfiledObject, ProfiledObjects, Residence};
