//! Device models as data, and the arithmetic that follows from them.
//!
//! A [`DeviceModel`] is read from TOML: one of the files in `devices/`, or the user's own. This crate knows sizes, limits
//! and speeds. It knows nothing of kernels beyond the resources that a block asks for.

#![forbid(unsafe_code)]

mod cluster;
mod describe;
mod device;
mod load;
mod occupancy;

pub use cluster::{ClusterPolicy, MAX_CLUSTER_BLOCKS, PORTABLE_CLUSTER_BLOCKS};
pub use describe::device_list;
pub use device::*;
pub use load::{DEFAULT_DEVICE, DeviceError};
pub use occupancy::{BlockResources, Limiter, Occupancy};
