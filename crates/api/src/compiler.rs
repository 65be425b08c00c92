//! Chooses the engine.

use std::sync::Arc;

use engine::native::JitCompiler;
use jit::{Backend, Jit, JitPolicy};
use report::{Engine, Recorder, Settings};

pub fn compiler_for(settings: &Settings, recorder: &Arc<Recorder>) -> Option<Arc<dyn JitCompiler>> {
    let recorder = recorder.clone();
    let policy = match settings.engine {
        Engine::Interpreter => return None,
        Engine::Jit => JitPolicy::Always,
        Engine::Auto => JitPolicy::WhenHot(Arc::new(move |error| {
            recorder.notice(format!("kernels are interpreted, several times slower than they could run: {error}"));
        })),
    };
    let backend = Backend::Command(settings.command.clone().unwrap_or_else(|| "warpglass".into()));
    Some(Arc::new(Jit::new(policy, backend, || toolkit::Cache::open().ok())))
}
