//! One instruction, with its operands and its code for this CPU already chosen.

use super::machine::Machine;
use crate::Fault;

pub type StepResult = Result<(), Box<Fault>>;

/// A closure over the machine. As a `dyn Fn` it would have three methods, and each would get a copy of its vector code.
pub struct Step(Box<dyn StepBody>);

trait StepBody: Send + Sync {
    /// # Safety
    /// The CPU must have the features that it was compiled for.
    unsafe fn run(&self, machine: &mut Machine<'_>) -> StepResult;
}

struct Portable<F>(F);

impl<F: Fn(&mut Machine<'_>) -> StepResult + Send + Sync> StepBody for Portable<F> {
    unsafe fn run(&self, machine: &mut Machine<'_>) -> StepResult {
        self.0(machine)
    }
}

#[cfg(target_arch = "x86_64")]
struct WithAvx2<F>(F);

#[cfg(target_arch = "x86_64")]
impl<F: Fn(&mut Machine<'_>) -> StepResult + Send + Sync> StepBody for WithAvx2<F> {
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
    unsafe fn run(&self, machine: &mut Machine<'_>) -> StepResult {
        self.0(machine)
    }
}

impl Step {
    pub fn new(body: impl Fn(&mut Machine<'_>) -> StepResult + Send + Sync + 'static) -> Step {
        Step(Box::new(Portable(body)))
    }

    /// Compiles the body once for each instruction set, and picks the one that this CPU has. It must be marked
    /// `#[inline(always)]`, as must all that it calls on its quick path: only inlined code gets the wider set.
    #[inline]
    pub fn vectorised(body: impl Fn(&mut Machine<'_>) -> StepResult + Send + Sync + 'static) -> Step {
        #[cfg(target_arch = "x86_64")]
        if super::steps::simd::has_avx2() {
            return Step(Box::new(WithAvx2(body)));
        }
        Step::new(body)
    }

    #[inline(always)]
    pub fn run(&self, machine: &mut Machine<'_>) -> StepResult {
        // SAFETY: a body that needs a feature is made only where the CPU has it.
        unsafe { self.0.run(machine) }
    }
}
