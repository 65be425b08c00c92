//! A kernel that is ready to launch.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use crate::interpreter::{DecodedKernel, Grid, Variant, compile};
use crate::native::{JitCompiler, Listing};
use crate::schedule::WorkDone;
use crate::speculation::Attempt;
use crate::sync::lock;
use crate::{
    DeviceServices, Failure, Fault, FaultKind, Launch, Observer, Originals, Schedule, Screen, Thread, Trail, schedule,
};

pub struct Kernel {
    ir: ir::Kernel,
    shared_gap: u32,
    compiler: Option<Arc<dyn JitCompiler>>,
    origin: Option<Arc<str>>,
    variants: Mutex<Vec<Arc<PreparedVariant>>>,
}

struct PreparedVariant {
    code: Arc<DecodedKernel>,
    /// In warp instructions.
    hot_after: u64,
    is_hot: AtomicBool,
    /// What the compiler said before its first launch.
    verdict: OnceLock<Result<(), String>>,
}

/// Code is hot if it runs this many warp instructions, and the second number more for each that it consists of. They
/// cost the interpreter a fair part of what compiling does.
const HOT_AFTER: (u64, u64) = (100_000, 2_000);

impl Kernel {
    /// `shared_gap` unused bytes lie before each `__shared__` variable: see [`ir::Kernel::shared_layout`].
    pub fn new(mut ir: ir::Kernel, shared_gap: u32) -> Kernel {
        // The last passes take well-formed code for granted.
        if let Err(malformed) = ir.verify() {
            ir.refuse(&malformed.to_string());
        }
        Kernel { ir, shared_gap, compiler: None, origin: None, variants: Mutex::default() }
    }

    /// Without one, the kernel is always interpreted.
    pub fn with_compiler(self, compiler: Option<Arc<dyn JitCompiler>>) -> Kernel {
        Kernel { compiler, ..self }
    }

    /// Names the kernel's module, and all else that has shaped its code. The compiler remembers hot kernels by that.
    pub fn with_origin(self, origin: Arc<str>) -> Kernel {
        Kernel { origin: Some(origin), ..self }
    }

    /// Decodes a variant ahead of its launch.
    pub fn listing(&self, variant: Variant) -> Listing {
        Listing(self.decoded(variant).code.clone())
    }

    pub fn ir(&self) -> &ir::Kernel {
        &self.ir
    }

    pub fn shared_layout(&self, dynamic_bytes: u32) -> ir::SharedLayout {
        self.ir.shared_layout(dynamic_bytes, self.shared_gap)
    }

    /// Runs the launch to its end, and gives the cycles that the slowest block saw pass on the device clock.
    pub fn run(
        &self,
        launch: &Launch<'_>,
        device: &dyn DeviceServices,
        mut observer: Option<&mut dyn Observer>,
    ) -> Result<u64, Failure> {
        let shared = self.shared_layout(launch.dynamic_shared_bytes);
        let schedule = observer.as_deref_mut().map(|observer| observer.begin(&self.ir, launch, &shared));
        let prepared = self.prepare(Variant::of(launch, schedule))?;
        let grid = Grid::new(&self.ir, launch, shared, device);
        let observer = observer.map(|observer| observer as &dyn Observer);
        let note_work = |progress| self.note_work(&prepared, progress);
        schedule::run(&grid, &prepared.code, schedule.unwrap_or(Schedule::SEQUENTIAL), observer, &note_work)
    }

    /// The same as an [attempt](crate::speculation) on all cores. If it gives none, or the screen has doubts in the end,
    /// the caller must restore the `originals`. The kernel must not print, allocate or write to a surface.
    pub fn attempt(
        &self,
        launch: &Launch<'_>,
        device: &dyn DeviceServices,
        screen: &mut dyn Screen,
        originals: &Originals,
    ) -> Option<Result<u64, Failure>> {
        let shared = self.shared_layout(launch.dynamic_shared_bytes);
        let schedule = screen.begin(&self.ir, launch, &shared);
        let prepared = self.prepare(Variant::of(launch, Some(schedule))).ok()?;
        let grid = &Grid::new(&self.ir, launch, shared, device);
        let note_work = &|progress| self.note_work(&prepared, progress);
        Attempt { grid, code: &prepared.code, turn: schedule.turn, screen, originals, note_work }.run()
    }

    fn note_work(&self, prepared: &PreparedVariant, WorkDone { since_last, forecast }: WorkDone) {
        let executed = prepared.code.executed.fetch_add(since_last, Ordering::Relaxed) + since_last;
        if let Some(compiler) = &self.compiler
            && executed.saturating_add(forecast) >= prepared.hot_after
            && !prepared.is_hot.swap(true, Ordering::Relaxed)
        {
            compiler.is_hot(Listing(prepared.code.clone()));
        }
    }

    fn prepare(&self, variant: Variant) -> Result<Arc<PreparedVariant>, Failure> {
        let prepared = self.decoded(variant);
        let Some(compiler) = &self.compiler else { return Ok(prepared) };
        let verdict = prepared.verdict.get_or_init(|| compiler.prepare(Listing(prepared.code.clone())));
        let Err(reason) = verdict else { return Ok(prepared) };
        Err(Failure::Fault(Box::new(Fault {
            kind: FaultKind::Unsupported(reason.as_str().into()),
            thread: Thread { block: 0, thread: 0 },
            trail: Trail(vec![prepared.code.segment(0).site]),
        })))
    }

    fn decoded(&self, variant: Variant) -> Arc<PreparedVariant> {
        let mut known = lock(&self.variants);
        if let Some(prepared) = known.iter().find(|prepared| prepared.code.variant == variant) {
            return prepared.clone();
        }
        let code = DecodedKernel { origin: self.origin.clone(), ..compile(&self.ir, self.shared_gap, variant) };
        let size: u64 = code.segments.iter().map(|segment| u64::from(segment.cost)).sum();
        let prepared = Arc::new(PreparedVariant {
            code: Arc::new(code),
            hot_after: HOT_AFTER.0 + HOT_AFTER.1 * size,
            is_hot: AtomicBool::new(false),
            verdict: OnceLock::new(),
        });
        known.push(prepared.clone());
        prepared
    }
}
