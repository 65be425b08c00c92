//! Distributions for the generators that give each GPU thread a subsequence of its own. Their normal values come in
//! pairs, by the Box-Muller transform.

use std::f64::consts::TAU;

use crate::Distribution;
use crate::distribution::{TWO_TO_MINUS_32, coarse_unit_double, unit_double, unit_float};
use crate::poisson::Poisson;

/// One thread's numbers. The defaults suit a generator of 32 uniform bits.
pub trait Subsequence {
    fn bits(&mut self) -> u32;

    #[inline]
    fn uniform(&mut self) -> f32 {
        unit_float(self.bits())
    }

    #[inline]
    fn uniform_double(&mut self) -> f64 {
        let low = u64::from(self.bits());
        let high = u64::from(self.bits());
        unit_double(low ^ (high << 21))
    }

    /// In (0, 2π].
    #[inline]
    fn angle(&mut self) -> f32 {
        const STEP: f64 = TAU as f32 as f64 * TWO_TO_MINUS_32;
        (f64::from(self.bits() as f32) * STEP + STEP / 2.0) as f32
    }

    #[inline]
    fn normals(&mut self) -> [f32; 2] {
        let radius = (-2.0 * libm::logf(self.uniform())).sqrt();
        let (sine, cosine) = libm::sincosf(self.angle());
        [radius * sine, radius * cosine]
    }

    #[inline]
    fn normal_doubles(&mut self) -> [f64; 2] {
        let radius = (-2.0 * libm::log(self.uniform_double())).sqrt();
        let (sine, cosine) = libm::sincos(TAU * self.uniform_double());
        [radius * sine, radius * cosine]
    }
}

pub struct RandomThread<S> {
    pub numbers: S,
    /// The second of a pair of normal values, of which a Poisson value has used the first.
    spare: Option<f32>,
}

impl<S: Subsequence> RandomThread<S> {
    pub fn new(numbers: S) -> RandomThread<S> {
        RandomThread { numbers, spare: None }
    }

    fn normal(&mut self) -> f32 {
        self.spare.take().unwrap_or_else(|| {
            let [first, second] = self.numbers.normals();
            self.spare = Some(second);
            first
        })
    }

    fn poisson(&mut self, method: &Poisson) -> u32 {
        match method {
            Poisson::Table(table) => table.value_at(coarse_unit_double(self.numbers.bits())),
            Poisson::Normal(moments) => moments.count(self.normal().into()),
        }
    }
}

/// Which thread makes which values of a batch.
pub trait BatchLayout {
    type Numbers: Subsequence;

    /// Fills `values` from the place `start` in the layout. Each `draw` gives `N` neighbouring values.
    fn deal<T: Copy, const N: usize>(
        &mut self,
        start: u64,
        values: &mut [T],
        draw: impl Fn(&mut RandomThread<Self::Numbers>) -> [T; N],
    );

    fn fill(&mut self, start: u64, distribution: Distribution, poisson: Option<&Poisson>, bytes: &mut [u8]) {
        match distribution {
            Distribution::Bits32 => {
                self.deal(start, bytes.as_chunks_mut().0, |thread| [thread.numbers.bits().to_ne_bytes()])
            }
            Distribution::Uniform => {
                self.deal(start, bytes.as_chunks_mut().0, |thread| [thread.numbers.uniform().to_ne_bytes()])
            }
            Distribution::UniformDouble => {
                self.deal(start, bytes.as_chunks_mut().0, |thread| [thread.numbers.uniform_double().to_ne_bytes()])
            }
            Distribution::Normal(moments) => self.deal(start, bytes.as_chunks_mut().0, |thread| {
                thread.numbers.normals().map(|value| moments.scale(value).to_ne_bytes())
            }),
            Distribution::NormalDouble(moments) => self.deal(start, bytes.as_chunks_mut().0, |thread| {
                thread.numbers.normal_doubles().map(|value| moments.scale_double(value).to_ne_bytes())
            }),
            Distribution::LogNormal(moments) => self.deal(start, bytes.as_chunks_mut().0, |thread| {
                thread.numbers.normals().map(|value| libm::expf(moments.scale(value)).to_ne_bytes())
            }),
            Distribution::LogNormalDouble(moments) => self.deal(start, bytes.as_chunks_mut().0, |thread| {
                thread.numbers.normal_doubles().map(|value| libm::exp(moments.scale_double(value)).to_ne_bytes())
            }),
            Distribution::Poisson { .. } => {
                let method = poisson.expect("a batch of Poisson values has its method");
                self.deal(start, bytes.as_chunks_mut().0, |thread| [thread.poisson(method).to_ne_bytes()])
            }
            Distribution::Bits64 => unreachable!("only Sobol64 accepts it"),
        }
    }
}
