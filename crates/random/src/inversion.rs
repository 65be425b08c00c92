//! Distributions for the generators that spend exactly one word on each value, by inverting the cumulative
//! distribution function. That keeps a quasirandom sequence evenly spread.

use std::f64::consts::SQRT_2;

use statrs::function::erf::erfc_inv;

use crate::Distribution;
use crate::distribution::{TWO_TO_MINUS_32, TWO_TO_MINUS_53, coarse_unit_double, unit_double, unit_float};
use crate::poisson::Poisson;

/// A word in the top bits of a `u64`.
#[derive(Clone, Copy)]
pub struct TopWord {
    bits: u64,
    is_wide: bool,
}

impl TopWord {
    pub fn narrow(bits: u32) -> TopWord {
        TopWord { bits: u64::from(bits) << 32, is_wide: false }
    }

    pub fn wide(bits: u64) -> TopWord {
        TopWord { bits, is_wide: true }
    }

    fn top(self) -> u32 {
        (self.bits >> 32) as u32
    }

    fn uniform_double(self) -> f64 {
        if self.is_wide { unit_double(self.bits >> 11) } else { coarse_unit_double(self.top()) }
    }

    fn normal(self) -> f32 {
        normal_quantile(self.top().into(), 32, |steps| unit_float(steps as u32).into()) as f32
    }

    fn normal_double(self) -> f64 {
        if self.is_wide {
            normal_quantile(self.bits >> 11, 53, |steps| (steps as f64 + 0.5) * TWO_TO_MINUS_53)
        } else {
            normal_quantile(self.top().into(), 32, |steps| (steps as f64 + 0.5) * TWO_TO_MINUS_32)
        }
    }

    fn poisson(self, method: &Poisson) -> u32 {
        match method {
            Poisson::Table(table) => table.value_at(self.uniform_double()),
            Poisson::Normal(moments) if self.is_wide => moments.count(self.normal().into()),
            Poisson::Normal(moments) => moments.count(self.normal_double()),
        }
    }
}

/// Measures from the nearer end of the range, so that both tails are as fine.
fn normal_quantile(value: u64, width: u32, probability: impl Fn(u64) -> f64) -> f64 {
    let from_the_middle = |steps| SQRT_2 * erfc_inv(2.0 * probability(steps));
    if value > 1 << (width - 1) { from_the_middle((1 << width) - 1 - value) } else { -from_the_middle(value) }
}

/// A sequence of words.
pub trait RandomWords {
    /// Fills `values` from the place `start`, with what `convert` makes of each word.
    fn deal<T>(&mut self, start: u64, values: &mut [T], convert: impl Fn(TopWord) -> T);

    fn fill(&mut self, start: u64, distribution: Distribution, poisson: Option<&Poisson>, bytes: &mut [u8]) {
        match distribution {
            Distribution::Bits32 => self.deal(start, bytes.as_chunks_mut().0, |word| word.top().to_ne_bytes()),
            Distribution::Bits64 => self.deal(start, bytes.as_chunks_mut().0, |word| word.bits.to_ne_bytes()),
            Distribution::Uniform => {
                self.deal(start, bytes.as_chunks_mut().0, |word| unit_float(word.top()).to_ne_bytes())
            }
            Distribution::UniformDouble => {
                self.deal(start, bytes.as_chunks_mut().0, |word| word.uniform_double().to_ne_bytes())
            }
            Distribution::Normal(moments) => {
                self.deal(start, bytes.as_chunks_mut().0, |word| moments.scale(word.normal()).to_ne_bytes())
            }
            Distribution::NormalDouble(moments) => self
                .deal(start, bytes.as_chunks_mut().0, |word| moments.scale_double(word.normal_double()).to_ne_bytes()),
            Distribution::LogNormal(moments) => {
                self.deal(start, bytes.as_chunks_mut().0, |word| libm::expf(moments.scale(word.normal())).to_ne_bytes())
            }
            Distribution::LogNormalDouble(moments) => self.deal(start, bytes.as_chunks_mut().0, |word| {
                libm::exp(moments.scale_double(word.normal_double())).to_ne_bytes()
            }),
            Distribution::Poisson { .. } => {
                let method = poisson.expect("a batch of Poisson values has its method");
                self.deal(start, bytes.as_chunks_mut().0, |word| word.poisson(method).to_ne_bytes())
            }
        }
    }
}
