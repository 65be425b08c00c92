//! A texture object: it reads the texels of each tap, converts them and blends them.

use std::array::from_fn;

use engine::{Texel, TexelMemory, Texture, TextureCall, TextureFault, WARP};
use ir::{TextureAttribute, TextureOp};
use numeric::single;

use super::format::linear_light;
use super::image::Texels;
use super::taps::Tap;
use super::{AddressMode, ChannelKind, Filter, Sampler};
use crate::{Code, Result};

/// The result that each corner of a gather becomes: they go anticlockwise from the lower left.
const GATHER_ORDER: [usize; 4] = [3, 2, 0, 1];

#[derive(Debug)]
pub(super) struct SampledTexture {
    /// In the format that kernels read.
    pub texels: Texels,
    /// With only the settings that take effect.
    pub sampler: Sampler,
}

impl SampledTexture {
    pub fn new(mut texels: Texels, mut sampler: Sampler) -> Result<SampledTexture> {
        if sampler.normalised_values {
            texels.format = texels.format.normalised()?;
        }
        let format = texels.format;
        let blends =
            sampler.filter == Filter::Linear || (sampler.level_filter == Filter::Linear && texels.levels.len() > 1);
        if blends && !format.reads_as_float() {
            let error = Code::InvalidFilterSetting.because("a texture that gives integers cannot be filtered linearly");
            return Err(error.help("use `cudaFilterModePoint`, or `cudaReadModeNormalizedFloat` for 8 and 16 bits"));
        }
        for mode in sampler.address_modes.iter_mut().filter(|mode| mode.repeats() && !sampler.normalised_coordinates) {
            *mode = AddressMode::Clamp;
        }
        sampler.srgb &= format.kind() == ChannelKind::UnsignedNormalised && format.channel_bytes() == 1;
        Ok(SampledTexture { texels, sampler })
    }

    /// One channel of a tap, as the words that a kernel gets.
    #[inline(always)]
    fn read(&self, memory: TexelMemory, tap: &Tap<'_>, channel: u32) -> [u32; WARP] {
        let format = self.texels.format;
        if channel >= format.channels() {
            return [format.missing(channel); WARP];
        }
        let within = u64::from(channel * format.channel_bytes());
        let offsets: [u64; WARP] =
            from_fn(|lane| tap.image.locate(tap.of_lane(lane, format.bytes())).wrapping_add(within));
        let mut stored = [0; WARP];
        let lanes = tap.inside.into_iter();
        match format.channel_bytes() {
            1 => lanes.for_each(|lane| stored[lane] = memory.read::<1>(offsets[lane]) as u32),
            2 => lanes.for_each(|lane| stored[lane] = memory.read::<2>(offsets[lane]) as u32),
            _ => lanes.for_each(|lane| stored[lane] = memory.read::<4>(offsets[lane]) as u32),
        }
        let mut words = format.widen(stored);
        if self.sampler.srgb && channel < 3 {
            words = words.map(|word| linear_light(f32::from_bits(word)).to_bits());
        }
        for lane in tap.lanes - tap.inside {
            words[lane] = self.sampler.border[channel as usize];
        }
        words
    }

    #[inline(always)]
    fn sample(&self, call: &TextureCall<'_>, memory: TexelMemory, results: &mut [[u64; WARP]]) {
        let format = self.texels.format;
        let (present, missing) = results.split_at_mut(format.channels() as usize);
        for (channel, result) in (format.channels()..).zip(missing) {
            *result = [format.missing(channel).into(); WARP];
        }
        if self.sampler.filter == Filter::Point && self.sampler.level_filter == Filter::Point
            || !format.reads_as_float()
        {
            return self.for_each_tap(call, &mut |tap| {
                for (channel, result) in (0..).zip(&mut *present) {
                    keep(tap, &self.read(memory, tap, channel), result);
                }
            });
        }
        // In `f64` the products are exact, so a texture of one value gives that very value.
        let mut sums = [[0.0; WARP]; 4];
        self.for_each_tap(call, &mut |tap| {
            for (channel, sum) in (0..format.channels()).zip(&mut sums) {
                let words = self.read(memory, tap, channel);
                for lane in 0..WARP {
                    let share = f64::from(tap.weight[lane]) * f64::from(f32::from_bits(words[lane]));
                    sum[lane] += if tap.lanes.contains(lane) { share } else { 0.0 };
                }
            }
        });
        for (result, sum) in present.iter_mut().zip(&sums) {
            *result = sum.map(|sum| single::canonical(sum as f32).to_bits().into());
        }
    }

    fn attribute(&self, attribute: TextureAttribute, level: u32) -> u32 {
        match attribute {
            TextureAttribute::NormalisedCoordinates => self.sampler.normalised_coordinates.into(),
            TextureAttribute::Filter => (self.sampler.filter == Filter::Linear).into(),
            TextureAttribute::AddressMode(axis) => match self.sampler.address_modes[usize::from(axis)] {
                AddressMode::Wrap => 0,
                AddressMode::Mirror => 1,
                AddressMode::Clamp => 3,
                AddressMode::Border => 4,
            },
            _ => self.texels.attribute(attribute, level),
        }
    }
}

#[inline(always)]
fn keep(tap: &Tap<'_>, words: &[u32; WARP], result: &mut [u64; WARP]) {
    *result = from_fn(|lane| if tap.lanes.contains(lane) { words[lane].into() } else { result[lane] });
}

impl Texture for SampledTexture {
    fn address(&self) -> u64 {
        self.texels.address
    }

    fn footprint(&self, call: &TextureCall<'_>) -> Vec<Texel> {
        let (mut footprint, bytes) = (Vec::new(), self.texels.format.bytes());
        if matches!(call.op, TextureOp::Sample { .. } | TextureOp::Gather { .. } | TextureOp::Fetch) {
            self.for_each_tap(call, &mut |tap| {
                let texel = |lane| self.texels.texel(tap.image, lane, tap.of_lane(lane, bytes), bytes);
                footprint.extend(tap.inside.into_iter().map(texel));
            });
        }
        footprint
    }

    fn execute(
        &self,
        call: &TextureCall<'_>,
        memory: TexelMemory,
        results: &mut [[u64; WARP]],
    ) -> std::result::Result<(), TextureFault> {
        match call.op {
            TextureOp::Sample { .. } | TextureOp::Fetch => self.sample(call, memory, results),
            TextureOp::Gather { channel, .. } => self.for_each_tap(call, &mut |tap| {
                keep(tap, &self.read(memory, tap, channel.into()), &mut results[GATHER_ORDER[tap.corner % 4]]);
            }),
            TextureOp::Query(attribute) => {
                results[0] = call.words(0).map(|level| self.attribute(attribute, level).into())
            }
            TextureOp::Load(_) | TextureOp::Store(_) => {
                return Err(call.bad_handle("uses a texture object as a surface".into()));
            }
        }
        Ok(())
    }
}
