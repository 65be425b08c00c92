//! The inside of a launch: each access is held to the bounds of its object, and followed for unset values.
//!
//! An invalid access is reported and vetoed. It touches nothing and reads zero, so the program goes on, and
//! the race detector hears only of the lanes that are left.

mod arguments;
mod asynchronous;
mod cluster;
mod frames;
mod global;
mod inspection;
mod launch;
mod mbarriers;
pub mod mistakes;
mod on_chip;
mod permuted;
mod plan;
pub(crate) mod provenance;
mod regions;
pub mod shared;
#[cfg(test)]
mod tests;
pub mod transfers;
mod vectors;
mod views;

use std::sync::{Arc, Mutex};

pub use cluster::CheckedCluster;
use gpu::sync::lock;
use gpu::{Instrumented, Running};
pub use launch::CheckedLaunch;
use plan::CheckPlan;
pub use plan::{IntendedObject, add_intentions};
use report::Recorder;
use views::Views;

use crate::allowance::Allowances;
use crate::non_finite::watch::NonFiniteWatch;
use crate::objects::CheckedObjects;
use crate::pools::DescribedPools;
use crate::race::RaceDetector;
use crate::scene::Scene;
use crate::unset::UnsetHistory;

/// The unused bytes before each `__shared__` variable. They catch the overruns of pointers whose origin is not known.
pub const SHARED_GAP: u32 = 1024;

/// What lasts from one launch to the next.
pub struct KernelChecker {
    pub objects: CheckedObjects,
    pub pools: DescribedPools,
    /// See [`report::Settings::strict`].
    pub is_strict: bool,
    recorder: Arc<Recorder>,
    history: Mutex<UnsetHistory>,
    /// They keep their buffers.
    idle_detectors: Mutex<Vec<RaceDetector>>,
}

impl KernelChecker {
    pub fn new(recorder: Arc<Recorder>, is_strict: bool) -> KernelChecker {
        KernelChecker {
            objects: CheckedObjects::default(),
            pools: DescribedPools::default(),
            is_strict,
            recorder,
            history: Mutex::default(),
            idle_detectors: Mutex::default(),
        }
    }

    /// See [`gpu::HostObserver::prepare`].
    pub fn prepare(&self, kernel: &gpu::Kernel, code: &mut ir::Kernel) {
        if kernel.ptx().debug {
            vectors::rejoin_stores(code, kernel.ptx());
        }
        frames::separate_variables(code);
        code.sites.follows_calls = true;
    }

    /// See [`gpu::HostObserver::instrument`].
    pub fn instrument(&self, kernel: &gpu::Kernel, code: &mut ir::Kernel) -> Instrumented {
        let plan = CheckPlan::new(code, kernel.ptx().debug, Allowances::new(self.is_strict), &mut lock(&self.history));
        // It comes last, so that no analysis takes it for a use of a value.
        if let Some(watch) = NonFiniteWatch::plan(code) {
            watch.add_to(code);
        }
        Instrumented { plan: Some(Box::new(plan)) }
    }

    /// Whether the launch is held to the regions of pools, or to the elements of views, which no screen knows of.
    pub fn needs_finer_bounds(&self, running: &Running<'_>) -> bool {
        let has_views = || Views::of(&Scene::of(running, running.plain().ir(), None), running).is_some();
        self.pools.layout_for(running.operation.id).is_some() || running.launch.tensors.is_some() && has_views()
    }

    pub fn launch<'a>(&'a self, running: &'a Running<'a>) -> Option<CheckedLaunch<'a>> {
        Some(CheckedLaunch::new(self, running, running.plan()?))
    }
}
