//! A generator's options, and its place in its sequence.

use std::sync::{Arc, Mutex, PoisonError};

use crate::batch::{GeneratorState, RandomBatch, RandomSource};
use crate::mrg32k3a::{self, Mrg32k3a};
use crate::mtgp32::Mtgp32;
use crate::philox::{self, Philox};
use crate::poisson::Poisson;
use crate::sobol::Sobol;
use crate::xorwow::Xorwow;
use crate::{Algorithm, Distribution, LARGEST_LAMBDA, MOST_DIMENSIONS};

/// Where the numbers are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GeneratorSide {
    Device,
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RandomOrdering {
    Best,
    Default,
    Seeded,
    Legacy,
    Quasirandom,
}

/// Why a generator will not do something.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GeneratorRefusal {
    HasNoSeed,
    HasNoOffset,
    HasNoDimensions,
    HasNoSuchOrdering,
    /// Its words have this many bits.
    OtherWidth(u32),
    DimensionsOutOfRange(u32),
    LambdaOutOfRange(f64),
    OddCount(u64),
    PartOfAPoint {
        count: u64,
        dimensions: u64,
    },
}

pub struct Generator {
    algorithm: Algorithm,
    processor: GeneratorSide,
    seed: u64,
    ordering: RandomOrdering,
    dimensions: usize,
    /// Where seeding starts from. Batches move it on, so a new seed alone does not rewind the generator.
    offset: u64,
    /// The place at which the next batch starts, as its layout counts.
    position: u64,
    /// From the first seeding on. Batches share it.
    state: Option<Arc<Mutex<GeneratorState>>>,
    options_changed: bool,
    /// The latest, with its mean, since a table takes a while to make.
    poisson: Option<(f64, Arc<Poisson>)>,
}

impl Generator {
    pub fn new(algorithm: Algorithm, processor: GeneratorSide) -> Generator {
        let ordering = if algorithm.is_quasirandom() { RandomOrdering::Quasirandom } else { RandomOrdering::Default };
        Generator {
            algorithm,
            processor,
            seed: 0,
            ordering,
            dimensions: 1,
            offset: 0,
            position: 0,
            state: None,
            options_changed: true,
            poisson: None,
        }
    }

    pub fn algorithm(&self) -> &Algorithm {
        &self.algorithm
    }

    pub fn processor(&self) -> GeneratorSide {
        self.processor
    }

    pub fn set_seed(&mut self, seed: u64) -> Result<(), GeneratorRefusal> {
        if self.algorithm.is_quasirandom() {
            return Err(GeneratorRefusal::HasNoSeed);
        }
        self.options_changed |= seed != self.seed;
        self.seed = seed;
        Ok(())
    }

    pub fn set_offset(&mut self, offset: u64) -> Result<(), GeneratorRefusal> {
        if let Algorithm::Mtgp32(_) = self.algorithm {
            return Err(GeneratorRefusal::HasNoOffset);
        }
        self.options_changed = true;
        self.offset = offset;
        self.position = offset;
        Ok(())
    }

    pub fn set_ordering(&mut self, ordering: RandomOrdering) -> Result<(), GeneratorRefusal> {
        let is_known = match ordering {
            RandomOrdering::Quasirandom => self.algorithm.is_quasirandom(),
            RandomOrdering::Seeded => matches!(self.algorithm, Algorithm::Xorwow),
            RandomOrdering::Best | RandomOrdering::Default | RandomOrdering::Legacy => !self.algorithm.is_quasirandom(),
        };
        if !is_known {
            return Err(GeneratorRefusal::HasNoSuchOrdering);
        }
        self.options_changed |= ordering != self.ordering;
        self.ordering = ordering;
        Ok(())
    }

    pub fn set_dimensions(&mut self, dimensions: u32) -> Result<(), GeneratorRefusal> {
        if !self.algorithm.is_quasirandom() {
            return Err(GeneratorRefusal::HasNoDimensions);
        }
        if !(1..=MOST_DIMENSIONS).contains(&(dimensions as usize)) {
            return Err(GeneratorRefusal::DimensionsOutOfRange(dimensions));
        }
        self.dimensions = dimensions as usize;
        Ok(())
    }

    pub fn has_state(&self) -> bool {
        self.state.is_some()
    }

    /// Whether the next batch will [`Generator::seed`] it.
    pub fn needs_seeding(&self) -> bool {
        self.options_changed && !self.algorithm.is_quasirandom()
    }

    /// Whether a batch of this distribution will make a new table first.
    pub fn needs_table(&self, distribution: Distribution) -> bool {
        let Distribution::Poisson { lambda } = distribution else { return false };
        let is_known = self.poisson.as_ref().is_some_and(|(mean, _)| *mean == lambda);
        !is_known && self.algorithm.poisson_methods().use_table(lambda)
    }

    /// Starts the state afresh from the options. Earlier batches must have been filled.
    pub fn seed(&mut self) {
        let Generator { seed, offset, .. } = *self;
        let is_legacy = self.ordering == RandomOrdering::Legacy;
        let fresh = match &self.algorithm {
            Algorithm::Xorwow if self.ordering == RandomOrdering::Seeded => {
                GeneratorState::Xorwow(Xorwow::by_seed(seed, offset))
            }
            Algorithm::Xorwow => GeneratorState::Xorwow(Xorwow::by_subsequence(seed, offset)),
            Algorithm::Mrg32k3a => {
                let threads = if is_legacy { mrg32k3a::LEGACY_THREADS } else { mrg32k3a::THREADS };
                GeneratorState::Mrg32k3a(Mrg32k3a::by_subsequence(threads, seed, offset))
            }
            Algorithm::Philox => GeneratorState::Philox(Philox::new(seed, offset)),
            Algorithm::Mtgp32(parameters) => GeneratorState::Mtgp32(Mtgp32::new(parameters.clone(), is_legacy, seed)),
            Algorithm::Sobol32 | Algorithm::Sobol64 => return,
        };
        match &self.state {
            Some(state) => state.lock().unwrap_or_else(PoisonError::into_inner).replace(fresh),
            None => self.state = Some(Arc::new(Mutex::new(fresh))),
        }
        self.position = match self.algorithm {
            // With nothing to skip, cuRAND leaves the place inside the first group as it is.
            Algorithm::Philox if offset == 0 => self.position % philox::GROUP as u64,
            Algorithm::Mtgp32(_) if self.processor == GeneratorSide::Device => {
                self.position.min(Mtgp32::round_words(is_legacy))
            }
            _ => offset,
        };
        self.options_changed = false;
    }

    /// Whether [`Generator::batch`] would accept these.
    pub fn check(&self, distribution: Distribution, count: u64) -> Result<(), GeneratorRefusal> {
        let is_wide = matches!(self.algorithm, Algorithm::Sobol64);
        let dimensions = self.dimensions as u64;
        match distribution {
            Distribution::Poisson { lambda } if !(lambda > 0.0 && lambda <= LARGEST_LAMBDA) => {
                Err(GeneratorRefusal::LambdaOutOfRange(lambda))
            }
            Distribution::Bits32 if is_wide => Err(GeneratorRefusal::OtherWidth(64)),
            Distribution::Bits64 if !is_wide => Err(GeneratorRefusal::OtherWidth(32)),
            _ if !count.is_multiple_of(dimensions) => Err(GeneratorRefusal::PartOfAPoint { count, dimensions }),
            _ if !count.is_multiple_of(self.algorithm.values_per_draw(distribution)) => {
                Err(GeneratorRefusal::OddCount(count))
            }
            _ => Ok(()),
        }
    }

    /// Plans the next `count` values, and moves on past them.
    pub fn batch(&mut self, distribution: Distribution, count: u64) -> Result<RandomBatch, GeneratorRefusal> {
        self.check(distribution, count)?;
        if self.needs_seeding() {
            self.seed();
        }
        let poisson = match distribution {
            Distribution::Poisson { lambda } => Some(self.poisson_for(lambda)),
            _ => None,
        };
        let is_wide = matches!(self.algorithm, Algorithm::Sobol64);
        let batch = match &self.state {
            Some(state) => RandomBatch {
                source: RandomSource::Pseudorandom(state.clone()),
                start: self.position,
                distribution,
                poisson,
            },
            None => {
                let source = RandomSource::Quasirandom(Sobol { dimensions: self.dimensions, is_wide });
                RandomBatch { source, start: self.offset, distribution, poisson }
            }
        };
        self.advance(count / self.algorithm.values_per_draw(distribution));
        Ok(batch)
    }

    fn advance(&mut self, draws: u64) {
        let skipped = match self.algorithm {
            Algorithm::Xorwow | Algorithm::Mrg32k3a => draws,
            // cuRAND adds the finished groups here, though seeding takes the offset for a number of values.
            Algorithm::Philox => draws.saturating_add(self.position % philox::GROUP as u64) / philox::GROUP as u64,
            Algorithm::Mtgp32(_) => {
                let round = Mtgp32::round_words(self.ordering == RandomOrdering::Legacy);
                self.position = (self.position + round - draws % round) % round;
                return;
            }
            Algorithm::Sobol32 | Algorithm::Sobol64 => draws / self.dimensions as u64,
        };
        self.offset = self.offset.wrapping_add(skipped);
        self.position = self.position.wrapping_add(draws);
    }

    fn poisson_for(&mut self, lambda: f64) -> Arc<Poisson> {
        self.poisson.take_if(|(mean, _)| *mean != lambda);
        let methods = self.algorithm.poisson_methods();
        self.poisson.get_or_insert_with(|| (lambda, Arc::new(Poisson::new(lambda, methods)))).1.clone()
    }
}
