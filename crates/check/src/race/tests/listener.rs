//! Observers for tests, which hear all clusters in one place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use engine::{ClusterObserver, KernelEvent, Launch, Observer, Schedule};
use gpu::sync::lock;
use ir::SharedLayout;
use report::Finding;

use crate::allowance::Allowances;
use crate::race::{ClusterRaces, RaceDetector, Study};
use crate::scene::Scene;

/// A cluster is known by the number of its first block.
pub trait Listener: Send {
    fn begin(&mut self, _: &ir::Kernel, _: &Launch<'_>) -> Schedule {
        Schedule::SEQUENTIAL
    }

    fn cluster_begins(&mut self, _blocks: &[u64], _seat: u32) {}

    fn hear(&mut self, cluster: u64, event: &mut KernelEvent<'_, '_>);

    fn cluster_ends(&mut self, _cluster: u64) {}
}

pub struct Listening<L>(pub Mutex<L>);

struct ToCluster<'a, L>(&'a Mutex<L>, u64);

impl<L: Listener> Observer for Listening<L> {
    fn begin(&mut self, kernel: &ir::Kernel, launch: &Launch<'_>, _: &SharedLayout) -> Schedule {
        lock(&self.0).begin(kernel, launch)
    }

    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_> {
        lock(&self.0).cluster_begins(blocks, seat);
        Box::new(ToCluster(&self.0, blocks[0]))
    }
}

impl<L: Listener> ClusterObserver for ToCluster<'_, L> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        lock(self.0).hear(self.1, event);
    }

    fn end(self: Box<Self>) {
        lock(self.0).cluster_ends(self.1);
    }
}

#[derive(Default)]
pub struct Detecting {
    pub detector: RaceDetector,
    allowances: Allowances,
    clusters: HashMap<u64, Box<ClusterRaces>>,
}

impl Detecting {
    pub fn without_memory() -> Detecting {
        Detecting { detector: RaceDetector::with_budget(0), ..Detecting::default() }
    }

    pub fn with(self, allowances: Allowances) -> Detecting {
        Detecting { allowances, ..self }
    }

    pub fn finish(&mut self, scene: &Scene<'_>) -> Vec<Finding> {
        self.detector.finish(scene)
    }
}

impl Listener for Detecting {
    fn begin(&mut self, kernel: &ir::Kernel, launch: &Launch<'_>) -> Schedule {
        self.detector.begin(Arc::new(Study::of(kernel, self.allowances)), launch)
    }

    fn cluster_begins(&mut self, blocks: &[u64], seat: u32) {
        self.clusters.insert(blocks[0], self.detector.cluster_begins(blocks, seat));
    }

    fn hear(&mut self, cluster: u64, event: &mut KernelEvent<'_, '_>) {
        let cluster = self.clusters.get_mut(&cluster).unwrap();
        match event {
            KernelEvent::Requests { at, request, .. } => cluster.request(&self.detector, at, request),
            _ => cluster.hear(&self.detector, event),
        }
    }

    fn cluster_ends(&mut self, cluster: u64) {
        self.detector.cluster_ends(self.clusters.remove(&cluster).unwrap());
    }
}
