//! Where the bytes are: which cache holds a sector, and on which side of the bus a page lives.

mod cache;
mod hierarchy;
mod managed;
mod object;

pub use hierarchy::{Flow, Hierarchy, L1, L2, Level, Route, Trip, Visit, local_line, local_lines_per_warp};
pub use managed::{Advice, Moved, Pages, Place, Touch};
pub use object::{Home, Object, Objects};
