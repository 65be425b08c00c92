//! Prepares a module's kernels on a spare core, before they are launched.
//!
//! First come those that earlier runs have left machine code for. The others of a small module are lowered, decoded for
//! the most common shape of block, and offered to the compiler. A launch that comes sooner does the same work itself,
//! so nothing but time depends on how far this has got.

use std::sync::{Arc, LazyLock, Weak};

use engine::OwnThread;
use engine::native::Variant;

use super::lowering::KernelForm;
use super::{Kernel, Module};
use crate::platform::SharedPlatform;

/// Of a larger module, such as one with Thrust in it, most kernels are never launched.
const MOST_TEXT_BYTES: usize = 1 << 20;
/// The instructions to prepare for one module without knowing that they will run: some tens of milliseconds' worth.
const BUDGET: usize = 20_000;
/// It is the same variant as any block whose width is a multiple of 32.
const USUAL_BLOCK: [u32; 3] = [256, 1, 1];
/// That of a program's main thread, on which a launch would lower the kernel.
const STACK_BYTES: usize = 8 << 20;

impl SharedPlatform {
    pub(super) fn prepare_ahead(self: &Arc<SharedPlatform>, module: &Arc<Module>) {
        static HAS_SPARE_CORE: LazyLock<bool> =
            LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));
        if !*HAS_SPARE_CORE || module.program.kernels().is_empty() {
            return;
        }
        let ahead = Ahead { shared: Arc::downgrade(self), module: module.clone() };
        let thread = std::thread::Builder::new().name("warpglass-ahead".into()).stack_size(STACK_BYTES);
        // Without the thread, first launches are only slower.
        drop(thread.spawn(move || {
            let _own = OwnThread::enter();
            ahead.run();
        }));
    }

    /// Gives the size of its code.
    fn prepare_on_a_guess(&self, kernel: &Kernel) -> usize {
        let code = self.plain(kernel);
        let schedule = self.lowered(kernel).survey.first;
        if schedule.is_some() || !kernel.observed {
            let block = kernel.signature.bounds.required_block.unwrap_or(USUAL_BLOCK);
            let listing = code.listing(Variant::new(block, schedule));
            if let Some(compiler) = &self.compiler {
                compiler.expect(listing);
            }
        }
        code.ir().functions.iter().map(ir::Function::size).sum()
    }
}

struct Ahead {
    shared: Weak<SharedPlatform>,
    module: Arc<Module>,
}

impl Ahead {
    /// None if the platform or the module has gone meanwhile.
    fn run(&self) -> Option<()> {
        let program = &self.module.program;
        let remembered = self.remembered()?;
        let is_small = self.module.text_bytes() <= MOST_TEXT_BYTES;
        for (name, variant) in &remembered {
            let shared = self.platform()?;
            let kernel = shared.new_kernel(&self.module, program.find_kernel(name)?);
            // A launch would meet a failure again.
            _ = shared.compiler.as_ref()?.prepare(shared.plain(&kernel).listing(*variant));
        }
        let mut budget = if is_small { BUDGET } else { 0 };
        for signature in program.kernels() {
            if budget > 0 && remembered.iter().all(|(name, _)| **name != *signature.name) {
                let shared = self.platform()?;
                budget = budget.saturating_sub(shared.prepare_on_a_guess(&shared.new_kernel(&self.module, signature)));
            }
        }
        Some(())
    }

    fn remembered(&self) -> Option<Vec<(String, Variant)>> {
        let shared = self.platform()?;
        let origin = shared.origin(&self.module, KernelForm::Plain);
        Some(shared.compiler.as_ref().map_or_else(Vec::new, |compiler| compiler.remembered(&origin)))
    }

    fn platform(&self) -> Option<Arc<SharedPlatform>> {
        self.shared.upgrade().filter(|_| self.module.unloaded_at().is_none())
    }
}
