//! A kernel that is ready to launch.

use std::sync::{Arc, Mutex, PoisonError};

use ir::analysis::WarpShape;
use rustc_hash::FxHashMap;

use crate::interpreter::{Code, Events, Grid, compile};
use crate::{Device, Failure, Launch, Observer, Schedule, schedule};

/// What code is specialised for.
type Variant = (WarpShape, Events);

pub struct Kernel {
    ir: ir::Kernel,
    shared_gap: u32,
    code: Mutex<FxHashMap<Variant, Arc<Code>>>,
}

impl Kernel {
    /// `shared_gap` unused bytes lie before each `__shared__` variable: see [`ir::Kernel::shared_layout`].
    pub fn new(mut ir: ir::Kernel, shared_gap: u32) -> Kernel {
        // Steps read registers unchecked, so code that is not well formed must never run.
        if let Err(malformed) = ir.verify() {
            ir.refuse(&malformed.to_string());
        }
        Kernel { ir, shared_gap, code: Mutex::default() }
    }

    pub fn ir(&self) -> &ir::Kernel {
        &self.ir
    }

    /// Runs the launch to its end, and gives the cycles that the slowest block saw pass on the device clock.
    pub fn run(
        &self,
        launch: &Launch<'_>,
        device: &dyn Device,
        mut observer: Option<&mut dyn Observer>,
    ) -> Result<u64, Failure> {
        let shared = self.ir.shared_layout(launch.dynamic_shared_bytes, self.shared_gap);
        let schedule = observer.as_deref_mut().map(|observer| observer.begin(&self.ir, launch, &shared));
        let events = match schedule {
            None => Events::None,
            Some(Schedule { control_flow: false, .. }) => Events::Memory,
            Some(Schedule { control_flow: true, .. }) => Events::MemoryAndControlFlow,
        };
        let code = self.code((WarpShape::of_block(launch.block), events));
        let grid = Grid::new(&self.ir, launch, shared, device);
        let observer = observer.map(|observer| observer as &mut dyn Observer);
        schedule::run(&grid, &code, schedule.unwrap_or(Schedule::SEQUENTIAL), observer)
    }

    fn code(&self, variant @ (warp, events): Variant) -> Arc<Code> {
        let mut known = self.code.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(variant).or_insert_with(|| Arc::new(compile(&self.ir, warp, events))).clone()
    }
}
