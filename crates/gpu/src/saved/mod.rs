//! Launches that leave the program: saved from this platform, replayed on it, and compared with a real GPU's results.

mod compare;
mod keeper;
mod replay;
mod save;

pub use keeper::LaunchKeeper;
pub use replay::Replayed;
