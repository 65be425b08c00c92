//! The observer of one launch: what its clusters have in common, and the findings of them all.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine::{Failure, FaultKind, Schedule};
use gpu::Running;
use gpu::sync::{into_inner, lock};

use super::KernelChecker;
use super::cluster::ClusterStorage;
use super::mistakes::Mistakes;
use super::plan::CheckPlan;
use super::views::Views;
use crate::allowance::Allowances;
use crate::barrier::BarrierChecker;
use crate::race::RaceDetector;
use crate::scene::Scene;
use crate::unset::Tracker;

pub struct CheckedLaunch<'a> {
    pub(super) checker: &'a KernelChecker,
    pub(super) running: &'a Running<'a>,
    pub(super) plan: &'a CheckPlan,
    pub(super) scene: Scene<'a>,
    pub(super) tracker: Tracker<'a>,
    pub(super) mistakes: Mutex<Mistakes>,
    pub(super) views: Option<Mutex<Views>>,
    pub races: RaceDetector,
    pub(super) barriers: BarrierChecker,
    #[expect(clippy::vec_box, reason = "a room moves with each cluster")]
    pub(super) spare_rooms: Mutex<Vec<Box<ClusterStorage>>>,
    /// A stray load was let through, to end a loop.
    pub(super) has_lost_a_cluster: AtomicBool,
    /// Then the fault that follows from that mistake is no news.
    pub(super) has_blamed_an_mbarrier: AtomicBool,
    /// If global memory is left to a screen: whether a bulk copy has taken something unset there.
    pub(super) screened: Option<AtomicBool>,
}

impl<'a> CheckedLaunch<'a> {
    pub(super) fn new(checker: &'a KernelChecker, running: &'a Running<'a>, plan: &'a CheckPlan) -> CheckedLaunch<'a> {
        let mut scene = Scene::of(running, running.code(), checker.pools.layout_for(running.operation.id));
        scene.is_strict = checker.is_strict;
        if !scene.tensors.is_empty() {
            scene.arguments = plan.arguments(scene.code).cloned();
        }
        CheckedLaunch {
            checker,
            running,
            plan,
            views: Views::of(&scene, running).map(Mutex::new),
            scene,
            tracker: Tracker::new(&checker.history, Allowances::new(checker.is_strict)),
            mistakes: Mutex::default(),
            races: lock(&checker.idle_detectors).pop().unwrap_or_default(),
            barriers: BarrierChecker::default(),
            spare_rooms: Mutex::default(),
            has_lost_a_cluster: AtomicBool::new(false),
            has_blamed_an_mbarrier: AtomicBool::new(false),
            screened: None,
        }
    }

    pub fn begin(&mut self, launch: &engine::Launch<'_>) -> Schedule {
        self.races.begin(self.plan.study.clone(), launch)
    }

    /// Begins as one that leaves the shadows of global memory alone, and is to hear of no request there.
    pub fn for_a_screen(mut self, launch: &engine::Launch<'_>) -> CheckedLaunch<'a> {
        self.begin(launch);
        CheckedLaunch { screened: Some(AtomicBool::new(false)), ..self }
    }

    /// Whether it has nothing to report so far, and has left nothing out.
    pub fn is_clean(&self) -> bool {
        let has_stored_unset = self.screened.as_ref().is_some_and(|flag| flag.load(Relaxed));
        let has_findings = !lock(&self.mistakes).is_empty() || self.barriers.has_findings();
        !has_stored_unset && !has_findings && self.tracker.is_clean() && self.races.is_clean(&self.scene)
    }

    /// Whether no access was invalid and no unset value was used, so that its numbers mean something.
    pub fn has_sound_values(&self) -> bool {
        lock(&self.mistakes).is_empty() && self.tracker.is_clean()
    }

    /// Ends without a word.
    pub fn discard(self) {
        lock(&self.checker.idle_detectors).push(self.races);
    }

    /// Records the findings. True if one explains the failure.
    pub fn end(self, failure: Option<&Failure>) -> bool {
        let CheckedLaunch { checker, running, scene, races, .. } = self;
        for gap in races.gaps().into_iter().chain(self.tracker.take_gap()) {
            checker.recorder.unchecked(scene.unchecked(gap));
        }
        let findings = [
            into_inner(self.mistakes).take(),
            self.views.map(|views| into_inner(views).findings(&scene, &running.launch.parameters)).unwrap_or_default(),
            self.tracker.findings(),
            self.barriers.findings(&scene),
            races.finish(&scene),
        ];
        for finding in findings.into_iter().flatten() {
            checker.recorder.finding(running.on_users_line(finding));
        }
        lock(&checker.idle_detectors).push(races);
        checker.objects.launch_ends();
        let has_strayed =
            matches!(failure, Some(Failure::Fault(it)) if matches!(it.kind, FaultKind::IllegalAddress(_)));
        let is_explained = has_strayed && self.has_lost_a_cluster.into_inner();
        if is_explained {
            checker.recorder.notice("a loop depends on invalid loads, so its launch was ended as a GPU would end it");
        }
        let has_misused = matches!(failure, Some(Failure::Fault(it)) if matches!(it.kind, FaultKind::Mbarrier { .. }));
        is_explained || has_misused && self.has_blamed_an_mbarrier.into_inner()
    }
}
