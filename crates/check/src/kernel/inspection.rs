//! One request on its way past the bounds of its objects and the shadows of their bytes.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use engine::{At, Lanes, Request};
use gpu::Running;
use ir::Space;

use super::KernelChecker;
use super::global::RecentObjects;
use super::mistakes::Mistakes;
use super::on_chip::BlockShadows;
use super::plan::CheckPlan;
use crate::scene::Scene;
use crate::unset::Carrier;

/// Its methods for each kind of memory are in the modules beside this one.
pub struct Inspection<'a, 's> {
    pub checker: &'a KernelChecker,
    pub running: &'a Running<'a>,
    pub plan: &'a CheckPlan,
    pub scene: &'a Scene<'a>,
    pub mistakes: &'a Mutex<Mistakes>,
    /// See [`CheckedLaunch::for_a_screen`](super::CheckedLaunch::for_a_screen).
    pub screened: Option<&'a AtomicBool>,
    pub recent: &'a mut RecentObjects,
    /// By rank.
    pub seats: &'a mut [BlockShadows],
    pub carrier: Carrier<'a, 's>,
}

impl Inspection<'_, '_> {
    /// Gives the lanes to veto.
    #[inline]
    pub fn request(&mut self, at: &At, request: &Request<'_>) -> Lanes {
        match (request.space, &self.scene.pools) {
            (Space::Shared, _) => self.shared_request(at, request),
            (Space::Local, _) => self.local_request(at, request),
            (_, None) => self.global_request(at, request),
            (_, Some(layout)) => self.pooled_request(at, request, layout),
        }
    }
}
