//! One call's numbers, and the state that filling them moves on.

use std::sync::{Arc, Mutex, PoisonError};

use crate::Distribution;
use crate::interleaved::Interleaved;
use crate::inversion::RandomWords;
use crate::mrg32k3a::Mrg32k3a;
use crate::mtgp32::Mtgp32;
use crate::philox::Philox;
use crate::poisson::Poisson;
use crate::sobol::Sobol;
use crate::subsequence::BatchLayout;
use crate::xorwow::Xorwow;

/// What a GPU keeps of a pseudorandom generator in its own memory.
pub enum GeneratorState {
    Xorwow(Interleaved<Xorwow>),
    Mrg32k3a(Interleaved<Mrg32k3a>),
    Philox(Philox),
    Mtgp32(Mtgp32),
}

impl GeneratorState {
    pub fn replace(&mut self, mut fresh: GeneratorState) {
        if let (GeneratorState::Mtgp32(fresh), GeneratorState::Mtgp32(earlier)) = (&mut fresh, &mut *self) {
            fresh.keep_round_of(earlier);
        }
        *self = fresh;
    }
}

pub enum RandomSource {
    Pseudorandom(Arc<Mutex<GeneratorState>>),
    Quasirandom(Sobol),
}

/// Like a kernel's arguments, it fixes where in the layout to start, but not the state. So a graph that fills it again
/// gets new pseudorandom numbers, and the same quasirandom ones.
pub struct RandomBatch {
    pub(crate) source: RandomSource,
    pub(crate) start: u64,
    pub(crate) distribution: Distribution,
    pub(crate) poisson: Option<Arc<Poisson>>,
}

impl RandomBatch {
    /// `bytes` must be as long as the values that were asked for.
    pub fn fill(&self, bytes: &mut [u8]) {
        let RandomBatch { start, distribution, .. } = *self;
        let poisson = self.poisson.as_deref();
        match &self.source {
            RandomSource::Pseudorandom(state) => match &mut *state.lock().unwrap_or_else(PoisonError::into_inner) {
                GeneratorState::Xorwow(threads) => threads.fill(start, distribution, poisson, bytes),
                GeneratorState::Mrg32k3a(threads) => threads.fill(start, distribution, poisson, bytes),
                GeneratorState::Philox(threads) => threads.fill(start, distribution, poisson, bytes),
                GeneratorState::Mtgp32(twisters) => twisters.fill(start, distribution, poisson, bytes),
            },
            RandomSource::Quasirandom(sobol) => sobol.clone().fill(start, distribution, poisson, bytes),
        }
    }
}
