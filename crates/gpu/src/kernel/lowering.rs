//! From a kernel's PTX to code that an engine runs.
//!
//! The *plain* code follows from the PTX and the settings alone, so any thread may make it at any time. An observer's
//! rewriting leaves marks on the observer, and so waits for the launch that needs it.

use std::any::Any;
use std::sync::Arc;

use super::{Kernel, Module};
use crate::HostObserver;
use crate::observer::{Instrumented, KernelSurvey};
use crate::platform::SharedPlatform;

#[derive(Clone, Copy, Debug)]
pub(super) enum KernelForm {
    Plain,
    Rewritten,
}

pub(super) struct LoweredKernel {
    plain: engine::Kernel,
    /// What that was, if the survey has amended it.
    unamended: Option<engine::Kernel>,
    pub survey: KernelSurvey,
    /// The most local memory that any of its functions declares, before an observer adds gaps.
    pub largest_frame_bytes: u32,
    /// Whether it has a call that launches, copies or fills.
    pub enqueues: bool,
}

pub(super) struct Optimised {
    pub code: ir::Kernel,
    largest_frame_bytes: u32,
}

pub(super) struct Rewritten {
    code: engine::Kernel,
    plan: Box<dyn Any + Send + Sync>,
}

impl Kernel {
    pub(super) fn plan(&self) -> Option<&(dyn Any + Send + Sync)> {
        Some(&*self.rewritten.get()?.as_ref()?.plan)
    }
}

impl SharedPlatform {
    /// The kernel without an observer's instruments.
    pub(crate) fn plain<'a>(&self, kernel: &'a Kernel) -> &'a engine::Kernel {
        &self.lowered(kernel).plain
    }

    /// The kernel with them, if it gets any.
    pub(super) fn code<'a>(&self, kernel: &'a Kernel) -> &'a engine::Kernel {
        let rewritten = kernel.rewritten.get_or_init(|| self.rewrite(kernel));
        rewritten.as_ref().map_or_else(|| self.plain(kernel), |rewritten| &rewritten.code)
    }

    pub(super) fn lowered<'a>(&self, kernel: &'a Kernel) -> &'a LoweredKernel {
        kernel.lowered.get_or_init(|| self.lower(kernel))
    }

    /// See [`ir::passes::optimise_keeping`].
    pub(super) fn optimised(&self, kernel: &Kernel, is_kept: &dyn Fn(&ir::Function, &ir::Sites) -> bool) -> Optimised {
        let mut code = kernel.module.program.lower(&kernel.signature);
        code.sites.attribute(|file| self.symbols.authorship.of(file));
        let largest_frame_bytes = code.functions.iter().map(|function| function.frame_bytes).fold(0, u32::max);
        if let Some(observer) = self.observer_of(kernel) {
            observer.prepare(kernel, &mut code);
        }
        ir::passes::optimise_keeping(&mut code, is_kept);
        if kernel.ptx().debug && self.observer_of(kernel).is_some_and(|observer| !observer.needs_every_access()) {
            ir::passes::forward_locals(&mut code, ir::passes::BoundsLimit::Variable);
        }
        Optimised { code, largest_frame_bytes }
    }

    fn lower(&self, kernel: &Kernel) -> LoweredKernel {
        let Optimised { code, largest_frame_bytes } = self.optimised(kernel, &|_, _| false);
        let enqueues = code.functions.iter().flat_map(|function| function.instructions()).any(|it| it.op.enqueues());
        let ready = |code| self.for_engine(kernel, code).with_origin(self.origin(&kernel.module, KernelForm::Plain));
        let mut plain = ready(code);
        let survey = self.observer_of(kernel).map(|observer| observer.survey(kernel, plain.ir()));
        let mut survey = survey.unwrap_or_default();
        let unamended = survey.amended.take().map(|amended| std::mem::replace(&mut plain, ready(amended)));
        LoweredKernel { plain, unamended, survey, largest_frame_bytes, enqueues }
    }

    fn rewrite(&self, kernel: &Kernel) -> Option<Rewritten> {
        let observer = self.observer_of(kernel)?;
        let LoweredKernel { plain, unamended, .. } = self.lowered(kernel);
        let mut code = unamended.as_ref().unwrap_or(plain).ir().clone();
        let Instrumented { plan } = observer.instrument(kernel, &mut code);
        let origin = self.origin(&kernel.module, KernelForm::Rewritten);
        plan.map(|plan| Rewritten { code: self.for_engine(kernel, code).with_origin(origin), plan })
    }

    /// See [`engine::Kernel::with_origin`].
    pub(super) fn origin(&self, module: &Module, form: KernelForm) -> Arc<str> {
        format!("{} {:?} {form:?}", module.digest(), self.settings.mode).into()
    }

    pub(super) fn for_engine(&self, kernel: &Kernel, code: ir::Kernel) -> engine::Kernel {
        let shared_gap = self.observer_of(kernel).map_or(0, HostObserver::shared_gap);
        engine::Kernel::new(code, shared_gap).with_compiler(self.compiler.clone())
    }

    fn observer_of(&self, kernel: &Kernel) -> Option<&dyn HostObserver> {
        self.observer.as_deref().filter(|_| kernel.observed)
    }
}
