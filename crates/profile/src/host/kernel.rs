//! Hands the engine's events to a [`Counter`], and its results to the report.

use std::sync::{Arc, Mutex, Weak};

use engine::{ClusterObserver, Event, Failure, Schedule};
use gpu::sync::{into_inner, lock};
use gpu::{Kernel, LaunchObserver, Running};
use hardware::BlockResources;
use ir::SharedLayout;
use rustc_hash::FxHashMap;

use super::Profiler;
use crate::hints;
use crate::launch::{Counter, Model, Setup, Signals};
use crate::memory::{Hierarchy, Object, Objects};
use crate::plan::Plan;
use crate::timeline::{Engine, Job};

/// For when `ptxas` cannot be asked.
const GUESSED_REGISTERS: u32 = 32;

/// By the kernel's address, which the weak pointer keeps from being reused. The number counts its launches.
pub type Plans = FxHashMap<usize, (Weak<Kernel>, Arc<Plan>, u64)>;

pub struct Observer<'a> {
    profiler: &'a Profiler,
    running: &'a Running<'a>,
    /// All clusters go through the same caches.
    counter: Mutex<Counter<'a>>,
}

struct CountedCluster<'l, 'a> {
    running: &'a Running<'a>,
    counter: &'l Mutex<Counter<'a>>,
    /// Of its first block.
    seat: u32,
    signals: Signals,
}

impl Objects for Profiler {
    fn object_at(&self, address: u64) -> Option<Arc<Object>> {
        self.state().directory.object_at(address)
    }
}

impl Profiler {
    pub(super) fn observe<'a>(&'a self, running: &'a Running<'a>) -> Observer<'a> {
        let (launch, kernel, ordinal) = (running.launch, &running.launch.kernel, running.launch.device as u32);
        let dynamic_shared_bytes = launch.shape.dynamic_shared_bytes as u32;
        let shared = running.code().shared_layout(dynamic_shared_bytes, 0);
        let resources = kernel.resources();
        let launched_at = running.operation.task.site.location().unwrap_or_default();

        let mut state = self.state();
        let (_, plan, launches) = state.plans.entry(Arc::as_ptr(kernel) as usize).or_insert_with(|| {
            let plan = Plan::new(running.code(), &shared, &self.device.timing);
            self.warn_of_guesses(kernel, &plan, resources.as_ref().err());
            (Arc::downgrade(kernel), Arc::new(plan), 0)
        });
        *launches += 1;
        let (plan, launches) = (plan.clone(), *launches);
        // Another launch has the caches only while it waits for this one.
        let hierarchy = state.hierarchies.remove(&ordinal).unwrap_or_else(|| Hierarchy::new(&self.device));
        let frame_bytes = running.code().functions[ir::Kernel::ENTRY].frame_bytes;
        let setup = Setup {
            device: &self.device,
            ordinal,
            kernel: kernel.name(),
            symbol: &running.code().name,
            launched_at,
            parent: running.operation.parent.as_ref().map(|parent| parent.lineage.kernel()),
            launches,
            grid: launch.shape.grid,
            block: launch.shape.block,
            resources: BlockResources {
                threads: launch.shape.block_threads() as u32,
                registers: resources.as_ref().map_or(GUESSED_REGISTERS, |resources| resources.registers),
                shared_bytes: launch.static_shared_bytes + dynamic_shared_bytes,
                preferred_carveout: launch.preferred_carveout,
            },
            stack_bytes: resources.as_ref().map_or(frame_bytes, |resources| resources.stack_bytes),
            spill_store_bytes: resources.as_ref().map_or(0, |resources| resources.spill_store_bytes),
            spill_load_bytes: resources.as_ref().map_or(0, |resources| resources.spill_load_bytes),
            shared,
            plan,
        };
        Observer { profiler: self, running, counter: Mutex::new(Counter::new(setup, hierarchy, self)) }
    }

    fn warn_of_guesses(&self, kernel: &Kernel, plan: &Plan, ptxas_failure: Option<&String>) {
        let Some(recorder) = &self.recorder else { return };
        if let Some(reason) = ptxas_failure {
            recorder.notice(format!("registers and spills are guesses, since `ptxas` could not be asked: {reason}"));
        } else if self.device.sm_version() < 75 {
            recorder.notice(format!(
                "registers and spills are those of sm_75: `ptxas` no longer builds for the {}",
                self.device.name
            ));
        }
        if !plan.has_lines {
            recorder.notice(
                "some device code has no source lines, so lines of its PTX are shown; compile with `-lineinfo`",
            );
        }
        if kernel.ptx().debug {
            recorder
                .notice("this device code was compiled with `-G`, so it costs far more than an optimised build would");
        }
    }
}

impl engine::Observer for Observer<'_> {
    fn begin(&mut self, kernel: &ir::Kernel, _: &engine::Launch<'_>, _: &SharedLayout) -> Schedule {
        lock(&self.counter).schedule(kernel.functions[ir::Kernel::ENTRY].frame_bytes)
    }

    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_> {
        let counter = &mut lock(&self.counter);
        blocks.iter().zip(seat..).for_each(|(&block, seat)| counter.block_begins(block, seat));
        Box::new(CountedCluster { running: self.running, counter: &self.counter, seat, signals: Signals::default() })
    }
}

impl ClusterObserver for CountedCluster<'_, '_> {
    fn hear(&mut self, event: &mut Event<'_, '_>) {
        let counter = || lock(self.counter);
        match *event {
            Event::Enters { at, function, block } => counter().enters(at, function, block),
            Event::Branches { at, taken } => counter().branches(at, taken),
            Event::Requests { request, .. } if self.running.is_for_runtime(request.spread.lowest) => {}
            Event::Requests { at, request, .. } => counter().requests(at, request, &mut self.signals),
            Event::Transfers { at, transfer, .. } => counter().transfers(at, transfer, &mut self.signals),
            Event::Multiplies { at, product, .. } => counter().multiplies(at, product),
            Event::OrdersAsync { at, op, .. } => counter().orders(at, op),
            Event::ArrivesInCluster { at, releases } => counter().arrives_in_cluster(at, releases, &mut self.signals),
            Event::ClusterBarrierOpens => self.signals.open(),
            Event::LeavesClusterBarrier { at } => counter().leaves_cluster_barrier(at, &self.signals),
            Event::RequestsTexels { at, request, .. } => counter().requests_texels(at, request),
            Event::Arrives { arrival, .. } => counter().arrives(arrival),
            Event::BarrierOpens { arrivals, .. } => counter().warps.meet(arrivals),
            Event::BlockEnds { rank } => counter().warps.end_block(self.seat + rank),
            Event::Exits { .. }
            | Event::Enqueued { .. }
            | Event::Updated { .. }
            | Event::Fences { .. }
            | Event::WarpgroupMeets { .. }
            | Event::Collects { .. }
            | Event::BlockIsStuck { .. }
            | Event::Traced { .. }
            | Event::Hook { .. } => {}
        }
    }

    fn end(self: Box<Self>) {}
}

impl LaunchObserver for Observer<'_> {
    fn end(self: Box<Self>, failure: Option<&Failure>) -> bool {
        let Observer { profiler, running, counter } = *self;
        let counter = into_inner(counter);
        let (model, ordinal) = (Model::new(&counter), counter.setup.ordinal);
        let job =
            Job { exclusive_seconds: model.exclusive_seconds(), ..Job::new(Engine::Compute(ordinal), model.seconds()) };
        let results = profiler.recorder.as_ref().map(|recorder| {
            if failure.is_some() {
                recorder.notice(format!(
                    "the profile of `{}` covers only what ran before it stopped",
                    counter.setup.kernel
                ));
            }
            (
                model.launch(),
                model.transfers(),
                if failure.is_none() { hints::for_launch(&model, recorder.audience()) } else { Vec::new() },
            )
        });

        let mut state = profiler.state();
        state.launches.insert(running.operation.id, job);
        if let Some((launch, transfers, hints)) = results {
            state.costs.add_launch(launch);
            transfers.into_iter().for_each(|transfer| state.costs.add_transfer(transfer));
            hints.into_iter().for_each(|hint| state.costs.add_hint(hint));
        }
        counter.memory.moved_objects.iter().for_each(|&start| state.directory.protect_object(start));
        state.hierarchies.insert(ordinal, counter.memory.hierarchy);
        if failure.is_some() {
            profiler.record(&mut state);
        }
        false
    }
}
