//! The capture of one launch: its memory as the call is entered, and its outcome as the call is left.

use std::sync::MutexGuard;

use card::{DriverHandle, Stopwatch};
use gpu::sync::lock;
use report::Gap;
use saved::{Launch, LaunchEnding, PlacedMap, ReachedBuffers, SavedBuffer, SavedOutcome, TooLarge};

use crate::calls::Launching;
use crate::code::{CapturedUnit, Kernel};
use crate::watcher::DriverWatcher;

pub struct PendingLaunch {
    launch: Launch,
    context: DriverHandle,
    stopwatch: Option<Stopwatch<'static>>,
    _alone: MutexGuard<'static, ()>,
}

impl DriverWatcher {
    /// Fails with none where the launch itself is going to.
    ///
    /// # Safety
    /// The launch's arguments must be in place, and be those of this kernel of this unit.
    pub unsafe fn begin(
        &'static self,
        launching: &Launching,
        context: DriverHandle,
        kernel: &Kernel,
        unit: &CapturedUnit,
    ) -> Result<PendingLaunch, Option<Gap>> {
        let signature = unit.program.find_kernel(&kernel.symbol).ok_or(Gap::NoPtx)?;
        // SAFETY: as the caller promises.
        let parameters = unsafe { launching.parameters(signature) }.ok_or(None)?;
        let launched_at = self.stacks.current().location();
        let alone = lock(&self.capturing);
        if self.is_recording_a_graph() {
            return Err(Some(Gap::GraphLaunch));
        }
        match self.waiter.wait(&self.driver, context) {
            LaunchEnding::Finished => self.keeper.count(&kernel.symbol),
            LaunchEnding::Failed => return Err(Some(Gap::KernelFailed)),
            LaunchEnding::Unknown => return Err(Some(Gap::BusyDevice)),
        }
        let (ReachedBuffers { buffers, left_out }, tensor_maps) =
            self.memory(&parameters, unit).map_err(|TooLarge| Gap::LargeLaunch)?;
        let launch = Launch {
            gpu: self.driver.current_gpu().map_err(|_| None)?,
            kernel: kernel.symbol.clone(),
            sources: unit.ptx.sources.clone(),
            is_triton: unit.ptx.is_triton,
            shape: launching.shape,
            launched_at,
            heap_bytes: self.driver.heap_bytes(),
            parameters,
            buffers,
            left_out,
            tensor_maps,
            outcome: None,
        };
        let stopwatch = Stopwatch::start(&self.driver, launching.kernel, launching.stream);
        Ok(PendingLaunch { launch, context, stopwatch, _alone: alone })
    }

    fn memory(&self, parameters: &[u8], unit: &CapturedUnit) -> Result<(ReachedBuffers, Vec<PlacedMap>), TooLarge> {
        let variables = unit.variables(&self.driver);
        let all = lock(&self.allocations).buffers(variables);
        let maps_in = |bytes: &[u8]| lock(&self.tensor_maps).within(bytes);
        let tensors_in = |bytes: &[u8]| maps_in(bytes).into_iter().map(|(_, map)| map.address);
        let read = |buffer: &SavedBuffer| {
            let contents = self.driver.read(buffer.address, buffer.size).ok()?;
            let tensors = tensors_in(&contents).collect();
            Some((contents, tensors))
        };
        let pointers = saved::words(parameters).chain(tensors_in(parameters));
        let mut reached = saved::reachable(all, pointers, self.keeper.most_bytes, read)?;
        for buffer in &mut reached.buffers {
            let site = lock(&self.allocations).site(buffer.address);
            buffer.allocated_at = site.and_then(|site| site.location());
        }
        let contents =
            reached.buffers.iter().enumerate().map(|(position, buffer)| (Some(position), &buffer.before[..]));
        let placed =
            |(buffer, bytes)| maps_in(bytes).into_iter().map(move |(offset, map)| PlacedMap { buffer, offset, map });
        let maps = [(None, parameters)].into_iter().chain(contents).flat_map(placed).collect();
        Ok((reached, maps))
    }

    /// For a launch that the driver has accepted. Says whether it was written.
    pub fn finish(&'static self, pending: PendingLaunch) -> bool {
        let PendingLaunch { mut launch, context, mut stopwatch, _alone } = pending;
        if let Some(stopwatch) = &mut stopwatch {
            stopwatch.stop();
        }
        let ending = self.waiter.wait(&self.driver, context);
        let seconds = stopwatch.filter(|_| ending == LaunchEnding::Finished).and_then(|stopwatch| stopwatch.seconds());
        let has_results =
            ending == LaunchEnding::Finished && self.keeper.wants_results() && self.read_results(&mut launch);
        launch.outcome = Some(SavedOutcome { ending, seconds, has_results });
        self.keeper.keep(&launch)
    }

    /// Reads all or none.
    fn read_results(&self, launch: &mut Launch) -> bool {
        let read = |buffer: &SavedBuffer| {
            if buffer.is_freed { Some(Vec::new()) } else { self.driver.read(buffer.address, buffer.size).ok() }
        };
        let Some(results) = launch.buffers.iter().map(read).collect::<Option<Vec<_>>>() else { return false };
        launch.buffers.iter_mut().zip(results).for_each(|(buffer, after)| buffer.after = after);
        true
    }
}
