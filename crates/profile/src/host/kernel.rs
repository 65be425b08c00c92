//! Hands the engine's events to a [`LaunchLog`], and the results to the report.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use engine::{ClusterObserver, Failure, KernelEvent, Schedule};
use gpu::sync::lock;
use gpu::{Kernel, KernelSurvey, LaunchObserver, Running};
use hardware::BlockResources;
use ir::SharedLayout;

use super::{Profiler, ProfilerState};
use crate::hints;
use crate::launch::{self, LaunchLog, Model, Setup, StageChain};
use crate::memory::{Hierarchy, ProfiledObject, ProfiledObjects};
use crate::plan::{MachineFrame, Plan};
use crate::timeline::{HardwareQueue, TimedWork};

/// For when `ptxas` cannot be asked.
const GUESSED_REGISTERS: u32 = 32;

/// What a kernel keeps for the profiler.
struct Surveyed {
    /// From the PTX alone.
    draft: Arc<Plan>,
    /// With what `ptxas` has made of local memory, and whether that includes all spills.
    plan: OnceLock<(Arc<Plan>, bool)>,
    launches: AtomicU64,
    /// For each limit on registers that has been put to `ptxas`, whether the kernel fits it without spilling.
    fits: Mutex<BTreeMap<u32, bool>>,
}

impl toolkit::Progress for Profiler {
    fn notice(&self, text: &str) {
        if let Some(recorder) = &self.recorder {
            recorder.notice(text);
        }
    }
}

pub struct ProfileObserver<'a> {
    profiler: &'a Profiler,
    running: &'a Running<'a>,
    schedule: Schedule,
    /// All clusters go through the same caches.
    log: Arc<Mutex<LaunchLog>>,
}

struct LoggedCluster<'l> {
    /// If the kernel launches others, it also writes to memory that is the runtime's.
    parent: Option<&'l Running<'l>>,
    log: &'l Mutex<LaunchLog>,
    /// Of its first block.
    seat: u32,
}

impl ProfiledObjects for Mutex<ProfilerState> {
    fn object_at(&self, address: u64) -> Option<Arc<ProfiledObject>> {
        lock(self).directory.object_at(address)
    }
}

impl Profiler {
    pub(super) fn plan(&self, code: &ir::Kernel) -> KernelSurvey {
        let draft = self.plan_with(code, &MachineFrame::default());
        let first = Some(launch::schedule(1, draft.can_be_traced));
        let surveyed = Surveyed { draft, plan: OnceLock::new(), launches: AtomicU64::new(0), fits: Mutex::default() };
        KernelSurvey { plan: Some(Box::new(surveyed)), first, amended: None }
    }

    fn plan_with(&self, code: &ir::Kernel, frame: &MachineFrame) -> Arc<Plan> {
        Arc::new(Plan::new(code, &code.shared_layout(0, 0), &self.device, frame))
    }

    /// Gives [`Surveyed::plan`]. Most kernels have no local memory, and keep their draft.
    fn revise(&self, draft: &Arc<Plan>, kernel: &Kernel, code: &ir::Kernel) -> (Arc<Plan>, bool) {
        let Ok(resources) = kernel.resources() else { return (draft.clone(), true) };
        if resources.stack_bytes == 0 && code.functions[ir::Kernel::ENTRY].frame_bytes > 0 {
            return (self.plan_with(code, &MachineFrame { is_in_registers: true, ..MachineFrame::default() }), true);
        }
        if resources.spill_store_bytes == 0 {
            return (draft.clone(), true);
        }
        match kernel.spills(self) {
            Ok(spills) => (self.plan_with(code, &MachineFrame { spills, ..MachineFrame::default() }), true),
            Err(reason) => {
                let name = kernel.name();
                let notice = format!("the spills of `{name}` are not among its accesses, and their time is a guess");
                toolkit::Progress::notice(self, &format!("{notice}: {reason}"));
                (draft.clone(), false)
            }
        }
    }

    pub(super) fn observe<'a>(&'a self, running: &'a Running<'a>) -> Option<ProfileObserver<'a>> {
        let launch = running.launch;
        let kernel = &launch.kernel;
        let ordinal = launch.device as u32;
        let dynamic_shared_bytes = launch.shape.dynamic_shared_bytes as u32;
        let shared = running.code().shared_layout(dynamic_shared_bytes, 0);
        let resources = kernel.resources();
        let launched_at = running.operation.task.site.location().unwrap_or_default();

        let surveyed: &Surveyed = running.survey()?;
        let revise = || self.revise(&surveyed.draft, kernel, running.code());
        let (plan, are_spills_placed) = surveyed.plan.get_or_init(revise).clone();
        let launches = surveyed.launches.fetch_add(1, Ordering::Relaxed) + 1;
        if launches == 1 {
            self.warn_of_guesses(kernel, &plan, resources.as_ref().err());
        }

        let mut state = self.state();
        // Another launch has the caches only while it waits for this one.
        let hierarchy = state.hierarchies.remove(&ordinal).unwrap_or_else(|| Hierarchy::new(&self.device));
        let frame_bytes = running.code().functions[ir::Kernel::ENTRY].frame_bytes;
        let block = BlockResources {
            threads: launch.shape.block_threads() as u32,
            registers: resources.as_ref().map_or(GUESSED_REGISTERS, |resources| resources.registers),
            shared_bytes: launch.static_shared_bytes + dynamic_shared_bytes,
            preferred_carveout: launch.preferred_carveout,
        };
        let is_traced = plan.can_be_traced && launch.cluster.is_none();
        let pointer = |range: &Range<u32>| {
            let bytes = launch.parameters.get(range.start as usize..range.end as usize)?;
            bytes.try_into().ok().map(u64::from_le_bytes)
        };
        let setup = Setup {
            device: self.device.clone(),
            ordinal,
            kernel: kernel.name().to_owned(),
            symbol: running.code().name.clone(),
            launched_at,
            parent: running.operation.parent.as_ref().map(|parent| parent.lineage.kernel().to_owned()),
            launches,
            grid: launch.shape.grid,
            block: launch.shape.block,
            resources: block,
            occupancy: self.device.occupancy(block),
            frame_bytes,
            stack_bytes: resources.as_ref().map_or(frame_bytes, |resources| resources.stack_bytes),
            spill_store_bytes: resources.as_ref().map_or(0, |resources| resources.spill_store_bytes),
            spill_load_bytes: resources.as_ref().map_or(0, |resources| resources.spill_load_bytes),
            are_spills_placed,
            shared,
            plan,
            pointers: kernel.signature().parameters.iter().map(pointer).collect(),
            objects: self.state.clone(),
            constants: state.directory.constants.clone(),
        };
        let schedule = launch::schedule(setup.interleaved_blocks(), is_traced);
        let chain = StageChain::new(setup, hierarchy);
        let log = Arc::new(Mutex::new(LaunchLog::new(chain, self.threads, std::mem::take(&mut state.batches))));
        state.logs.push(log.clone());
        Some(ProfileObserver { profiler: self, running, schedule, log })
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

impl engine::Observer for ProfileObserver<'_> {
    fn begin(&mut self, _: &ir::Kernel, _: &engine::Launch<'_>, _: &SharedLayout) -> Schedule {
        self.schedule
    }

    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_> {
        let log = &mut lock(&self.log);
        blocks.iter().zip(seat..).for_each(|(&block, seat)| log.block_begins(block, seat));
        Box::new(LoggedCluster { parent: self.running.may_enqueue().then_some(self.running), log: &self.log, seat })
    }
}

impl ClusterObserver for LoggedCluster<'_> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        match (self.parent, &*event) {
            (Some(parent), KernelEvent::Requests { request, .. }) if parent.is_for_runtime(request.spread.lowest) => {}
            _ => lock(self.log).hear(event, self.seat),
        }
    }

    fn end(self: Box<Self>) {}
}

impl Drop for ProfileObserver<'_> {
    fn drop(&mut self) {
        self.profiler.state().logs.retain(|log| !Arc::ptr_eq(log, &self.log));
    }
}

impl LaunchObserver for ProfileObserver<'_> {
    fn end(self: Box<Self>, failure: Option<&Failure>) -> bool {
        let ProfileObserver { profiler, running, .. } = *self;
        let mut log = lock(&self.log);
        let batches = log.close();
        let (counter, hierarchy) = log.pipeline.stages.finish();
        let model = Model::new(&counter);
        let ordinal = counter.setup.ordinal;
        let job = TimedWork {
            exclusive_seconds: model.exclusive_seconds(),
            ..TimedWork::new(HardwareQueue::Compute(ordinal), model.seconds())
        };
        let fits = |registers: u32| {
            let ask = || running.launch.kernel.resources_within(registers);
            let is_clean = |it: toolkit::Resources| it.registers <= registers && it.spill_store_bytes == 0;
            let surveyed: Option<&Surveyed> = running.survey();
            surveyed.is_some_and(|it| *lock(&it.fits).entry(registers).or_insert_with(|| ask().is_some_and(is_clean)))
        };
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
                if failure.is_none() { hints::for_launch(&model, recorder.audience(), &fits) } else { Vec::new() },
            )
        });

        let mut state = profiler.state();
        state.launches.insert(running.operation.id, job);
        if let Some((launch, transfers, hints)) = results {
            state.costs.add_launch(launch);
            transfers.into_iter().for_each(|transfer| state.add_transfer_within(running.operation.id, transfer));
            hints.into_iter().for_each(|hint| state.costs.add_hint(hint));
        }
        counter.memory.moved_objects.iter().for_each(|&start| state.directory.protect_object(start));
        state.hierarchies.insert(ordinal, hierarchy);
        state.batches = batches;
        if failure.is_some() {
            profiler.record(&mut state);
        }
        false
    }
}
