//! An `mbarrier` that is used outside its life, or whose phases go by unseen.

use engine::At;
use gpu::Running;
use ir::{SiteId, Space};
use report::{Action, Finding, Kind};

use crate::scene::Scene;

/// What is done to it.
#[derive(Clone, Copy)]
pub enum MbarrierStep {
    Wait,
    Arrive,
    Invalidate,
    /// By a copy that has finished.
    Signal,
}

#[derive(Clone, Copy)]
pub enum MbarrierMisuse {
    NotShared,
    NoArrivals,
    Uninitialised(MbarrierStep),
    Invalid { step: MbarrierStep, invalidated_at: SiteId },
    UnseenPhases { count: u32, initialised_at: SiteId },
}

impl MbarrierStep {
    fn words(self) -> &'static str {
        match self {
            MbarrierStep::Wait => "a thread waits for",
            MbarrierStep::Arrive => "a thread arrives at",
            MbarrierStep::Invalidate => "a thread invalidates",
            MbarrierStep::Signal => "a copy signals",
        }
    }
}

impl MbarrierMisuse {
    pub fn kind(self) -> Kind {
        match self {
            MbarrierMisuse::NotShared => Kind::WrongSpace,
            MbarrierMisuse::NoArrivals | MbarrierMisuse::UnseenPhases { .. } => Kind::BarrierDivergence,
            MbarrierMisuse::Uninitialised(_) => Kind::UninitializedRead,
            MbarrierMisuse::Invalid { .. } => Kind::UseAfterFree,
        }
    }

    pub fn finding(self, scene: &Scene<'_>, running: &Running<'_>, at: &At, address: u32) -> Finding {
        let name = running.mbarrier_name(address);
        let (message, help, earlier) = match self {
            MbarrierMisuse::NotShared => {
                ("a thread uses an mbarrier that is not in shared memory".to_owned(), "declare it `__shared__`", None)
            }
            MbarrierMisuse::NoArrivals => (
                format!("{name} is initialised for no arrivals"),
                "give the number of arrivals in one phase, which is 1 if only `arrive.expect_tx` comes",
                None,
            ),
            MbarrierMisuse::Uninitialised(step) => (
                format!("{} {name} before it is initialised", step.words()),
                "initialise it in one thread, and then call `__syncthreads()`, or `cluster.sync()` if other blocks use it",
                None,
            ),
            MbarrierMisuse::Invalid { step, invalidated_at } => (
                format!("{} {name}, which is invalidated", step.words()),
                "invalidate it only after a barrier that follows every thread's last use, or initialise it again",
                scene.labelled(invalidated_at, "invalidated here"),
            ),
            MbarrierMisuse::UnseenPhases { count, initialised_at } => (
                format!("{count} phases of {name} have ended with no wait between them"),
                "initialise it with the number of arrivals that one phase really gets, and let no producer start a \
                 phase before the last has been waited for",
                scene.labelled(initialised_at, "initialised here"),
            ),
        };
        let thread = at.thread(at.lanes.first());
        let spot = (!matches!(self, MbarrierMisuse::NotShared)).then(|| scene.spot(Space::Shared, address.into()));
        Finding::new(self.kind(), message)
            .at(scene.labelled(at.user_site, format!("by {}", scene.thread(thread))))
            .at(earlier)
            .help(help)
            .context(scene.context())
            .evidence(scene.evidence(Action::Synchronise, thread).on(spot))
    }
}
