//! The life of each `mbarrier`: it is initialised, has each phase waited for, and is not used once invalidated.
//!
//! A GPU lets most of these mistakes pass. Those that end a kernel there, the engine raises itself.

use std::sync::atomic::Ordering::Relaxed;

use engine::{AccessKind, AsyncTransfer, At, Completion, Request};
use gpu::sync::lock;
use ir::cluster::offset_of;
use ir::mbarrier::MbarrierCounts;
use ir::{Atomic, SiteId, Space};
use rustc_hash::FxHashMap;

use super::launch::CheckedLaunch;
use crate::wording::mbarriers::{MbarrierMisuse, MbarrierStep};

/// Those of one cluster, by their shared address.
#[derive(Default)]
pub struct Mbarriers(FxHashMap<u32, MbarrierLife>);

#[derive(Clone, Copy)]
struct MbarrierLife {
    initialised_at: SiteId,
    invalidated_at: Option<SiteId>,
    parity: u32,
    /// The phases that have ended since a test last succeeded.
    unseen_phases: u32,
}

impl Mbarriers {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn request(&mut self, launch: &CheckedLaunch<'_>, at: &At, request: &Request<'_>) {
        if request.space != Space::Shared {
            return report(launch, at, 0, MbarrierMisuse::NotShared);
        }
        let mut last = None;
        for lane in at.lanes {
            let address = request.addresses[lane] as u32;
            let operand = request.values[0].lane(lane);
            if last.replace((address, operand)) == Some((address, operand)) {
                continue;
            }
            let at = &At { lanes: engine::Lanes::only(lane), ..*at };
            if request.kind == AccessKind::Store {
                self.initialise(launch, at, address, MbarrierCounts::of(operand));
                continue;
            }
            let step = match request.atomic {
                None => MbarrierStep::Wait,
                Some(Atomic::Arrive) => MbarrierStep::Arrive,
                Some(_) => MbarrierStep::Invalidate,
            };
            let Some(life) = self.living(launch, at, address, step) else { continue };
            let parity = MbarrierCounts::of(request.current(lane, 0).unwrap_or(0)).parity;
            life.unseen_phases += u32::from(std::mem::replace(&mut life.parity, parity) != parity);
            match request.atomic {
                None => life.test(launch, at, address, operand as u32),
                Some(Atomic::Arrive) => {}
                Some(_) => life.invalidated_at = Some(at.user_site),
            }
        }
    }

    pub fn transfer(&mut self, launch: &CheckedLaunch<'_>, at: &At, transfer: &AsyncTransfer<'_>) {
        if let Completion::Barrier { address, .. } = transfer.completion {
            self.living(launch, at, address, MbarrierStep::Signal);
        }
    }

    fn initialise(&mut self, launch: &CheckedLaunch<'_>, at: &At, address: u32, counts: MbarrierCounts) {
        self.0.insert(
            address,
            MbarrierLife { initialised_at: at.user_site, invalidated_at: None, parity: 0, unseen_phases: 0 },
        );
        if counts.expected == 0 {
            report(launch, at, address, MbarrierMisuse::NoArrivals);
        }
    }

    /// Reports an object that is not, or no longer, an mbarrier.
    fn living(
        &mut self,
        launch: &CheckedLaunch<'_>,
        at: &At,
        address: u32,
        step: MbarrierStep,
    ) -> Option<&mut MbarrierLife> {
        let Some(life) = self.0.get_mut(&address) else {
            report(launch, at, address, MbarrierMisuse::Uninitialised(step));
            return None;
        };
        let Some(invalidated_at) = life.invalidated_at else { return Some(life) };
        report(launch, at, address, MbarrierMisuse::Invalid { step, invalidated_at });
        None
    }
}

impl MbarrierLife {
    /// A test knows a phase only by its parity, so it is misled once two have gone by.
    fn test(&mut self, launch: &CheckedLaunch<'_>, at: &At, address: u32, awaited: u32) {
        if self.unseen_phases > 1 {
            report(
                launch,
                at,
                address,
                MbarrierMisuse::UnseenPhases { count: self.unseen_phases, initialised_at: self.initialised_at },
            );
        }
        if self.parity != awaited || self.unseen_phases > 1 {
            self.unseen_phases = 0;
        }
    }
}

#[cold]
fn report(launch: &CheckedLaunch<'_>, at: &At, address: u32, misuse: MbarrierMisuse) {
    let scene = &launch.scene;
    launch.has_blamed_an_mbarrier.store(true, Relaxed);
    let variable = scene.nearest_shared(offset_of(address)).map_or(0, |id| id.raw().into());
    let word = || misuse.finding(scene, launch.running, at, address);
    lock(&launch.mistakes).of_site(at.user_site, misuse.kind(), variable, word);
}
