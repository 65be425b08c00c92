//! Finds the line that first makes a NaN or an infinity that reaches global memory.
//!
//! Following each value to its origin would slow every launch, and few make such a value. So there are two steps.
//!
//! 1. Every run of a kernel carries a [`watch`]: a test of each computed float that is stored or divided by. It can
//!    only say that something was not finite.
//! 2. If it does, the launch runs once more, on a copy of memory as it was before, in code that is
//!    [instrumented](instrument) so that each value carries [`marks`] of where it was made. The [`tracer`] reports
//!    the marks that arrive in global memory. The program sees nothing of that run.
//!
//! The [`rules`] say what makes a mark. Constants and inputs that are not finite are meant, and have none. A mark goes
//! when its value is replaced, clamped or compared. It stays on the finite result of dividing by an overflow, if a
//! wider type would have given a different one: `x / sqrt(inf)` is wrong, and `1 / (1 + inf)` is as good as right.

mod computation;
mod formats;
mod instrument;
pub mod marks;
mod memory;
pub mod operation;
mod patterns;
mod products;
mod rules;
mod suspects;
#[cfg(test)]
mod tests;
pub mod tracer;
pub mod watch;

use std::sync::OnceLock;

use engine::{Originals, Schedule};
use gpu::Running;
use ir::{Function, HookId, IndexVec, Op, Space, TextureOp};
use report::{Gap, Recorder};

use crate::allowance::Allowances;
use crate::scene::Scene;
use formats::Formats;
use instrument::NonFiniteHook;
use tracer::NonFiniteTracer;
use watch::NonFiniteAlarm;

/// What is worked out once for a kernel that can make a value that is not finite.
pub struct NonFiniteStudy {
    /// Those in which it adds to global memory atomically.
    atomic_sums: Formats,
    /// A second run would write it again.
    writes_a_surface: bool,
    allowances: Allowances,
    instrumented: OnceLock<MarkingKernel>,
}

struct MarkingKernel {
    code: engine::Kernel,
    hooks: IndexVec<HookId, NonFiniteHook>,
}

/// A launch that has ended.
pub struct Ended<'a> {
    pub running: &'a Running<'a>,
    pub launch: &'a engine::Launch<'a>,
    pub schedule: Schedule,
    pub alarm: &'a NonFiniteAlarm,
    /// None if they were not kept.
    pub originals: Option<&'a Originals>,
    pub has_failed: bool,
}

impl NonFiniteStudy {
    /// None if the kernel has nothing to watch. `is_watched` says whether it got a [`watch`].
    pub fn of(code: &ir::Kernel, allowances: Allowances, is_watched: bool) -> Option<NonFiniteStudy> {
        let ops = || code.functions.iter().flat_map(Function::instructions).map(|instruction| &instruction.op);
        let sum_format = |op: &Op| match *op {
            Op::Atomic(atomic, access) if access.space != Space::Shared => operation::of_atomic(atomic),
            _ => None,
        };
        let atomic_sums: Formats = ops().filter_map(sum_format).filter_map(operation::format_made).collect();
        let writes_a_surface = ops().any(|op| matches!(op, Op::Texture(TextureOp::Store(_))));
        (is_watched || !atomic_sums.is_empty()).then(|| NonFiniteStudy {
            atomic_sums,
            writes_a_surface,
            allowances,
            instrumented: OnceLock::new(),
        })
    }

    /// Reports what the launch has made, if there is a sign of anything.
    pub fn review(&self, ended: &Ended<'_>, recorder: &Recorder) {
        let Ended { running, launch, schedule, alarm, originals, has_failed } = *ended;
        if !alarm.has_rung() && !originals.is_some_and(|originals| self.may_have_overflowed_a_sum(running, originals)) {
            return;
        }
        let Some(originals) = originals.filter(|_| !self.writes_a_surface && !running.has_given_way()) else {
            return recorder.unchecked(Scene::of(running, running.plain().ir(), None).unchecked(Gap::UntracedValues));
        };
        let MarkingKernel { code, hooks } = self.instrumented.get_or_init(|| MarkingKernel::of(running));
        let scene = Scene::of(running, code.ir(), None);
        let mut tracer = NonFiniteTracer::new(&scene, hooks, schedule, self.allowances);
        let has_finished = running.rerun(code, launch, originals, &mut tracer);
        if !(has_finished || has_failed) || tracer.has_lost_marks() {
            recorder.unchecked(scene.unchecked(Gap::UntracedValues));
        }
        for finding in tracer.into_findings() {
            recorder.finding(running.on_users_line(finding));
        }
    }

    /// An attempt puts atomics off, so no watch can see their sums. They are looked for in memory.
    fn may_have_overflowed_a_sum(&self, running: &Running, originals: &Originals) -> bool {
        self.atomic_sums.iter().any(|format| {
            running.any_written_page(originals, |before, now| formats::has_new_non_finite(format, before, now))
        })
    }
}

impl MarkingKernel {
    fn of(running: &Running<'_>) -> MarkingKernel {
        let mut code = running.lower_again(|function, sites| operation::routine(function, sites).is_some());
        let hooks = instrument::run(&mut code);
        MarkingKernel { code: running.for_engine(code), hooks }
    }
}
