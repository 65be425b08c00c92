//! A texture object: it reads the texels of each tap, converts them and blends them.

use engine::{Texel, TexelMemory, Texture, TextureCall, TextureFault, WARP, each_lane};
use ir::{TextureAttribute, TextureOp};
use numeric::single;

use super::format::linear_light;
use super::image::Texels;
use super::taps::Tap;
use super::{AddressMode, ChannelKind, Filter, Sampler};
use crate::Result;

/// The result that each corner of a gather becomes: they go anticlockwise from the lower left.
const GATHER_ORDER: [usize; 4] = [3, 2, 0, 1];

#[derive(Debug)]
pub(super) struct SampledTexture {
    /// In the format that kernels read.
    pub texels: Texels,
    /// With only the settings that take effect.
    pub sampler: Sampler,
    /// Whether a sample can be a mixture of texels.
    blends: bool,
}

impl SampledTexture {
    pub fn new(mut texels: Texels, mut sampler: Sampler) -> Result<SampledTexture> {
        if sampler.normalised_values {
            texels.format = texels.format.normalised()?;
        }
        let format = texels.format;
        let blends =
            sampler.filter == Filter::Linear || (sampler.level_filter == Filter::Linear && texels.levels.len() > 1);
        if blends {
            format.require_filterable(false)?;
        }
        for mode in sampler.address_modes.iter_mut().filter(|mode| mode.repeats() && !sampler.normalised_coordinates) {
            *mode = AddressMode::Clamp;
        }
        sampler.srgb &= format.kind() == ChannelKind::UnsignedNormalised && format.channel_bytes() == 1;
        Ok(SampledTexture { texels, sampler, blends })
    }

    /// One channel of the texels at `offsets`, as the words that a kernel gets.
    #[inline(always)]
    fn read(&self, memory: TexelMemory, tap: &Tap<'_>, offsets: &[u64; WARP], channel: u32) -> [u32; WARP] {
        let format = self.texels.format;
        let at = |lane: usize| offsets[lane] + u64::from(channel * format.channel_bytes());
        let mut words = match format.channel_bytes() {
            1 => each_lane(|lane| memory.read::<1>(at(lane)) as u32),
            2 => each_lane(|lane| memory.read::<2>(at(lane)) as u32),
            _ => each_lane(|lane| memory.read::<4>(at(lane)) as u32),
        };
        format.widen(&mut words);
        if self.sampler.srgb && channel < 3 {
            words = each_lane(|lane| linear_light(f32::from_bits(words[lane])).to_bits());
        }
        for lane in tap.lanes - tap.inside {
            words[lane] = self.sampler.border[channel as usize];
        }
        words
    }

    /// A sample, a gather or a fetch.
    #[inline(always)]
    fn look_up(&self, call: &TextureCall<'_>, memory: TexelMemory, results: &mut [[u64; WARP]]) {
        let format = self.texels.format;
        let gathered = if let TextureOp::Gather { channel, .. } = call.op { Some(u32::from(channel)) } else { None };
        let channels = gathered.map_or(0..format.channels(), |channel| channel..format.channels().min(channel + 1));
        let blends = self.blends && gathered.is_none();
        self.for_each_tap(
            call,
            #[inline(always)]
            |tap| {
                let offsets = each_lane(|lane| tap.image.locate(tap.of_lane(lane, format.bytes())));
                let offsets = each_lane(|lane| if tap.inside.contains(lane) { offsets[lane] } else { 0 });
                for channel in channels.clone() {
                    let words = self.read(memory, tap, &offsets, channel);
                    let result = &mut results[gathered.map_or(channel as usize, |_| GATHER_ORDER[tap.corner % 4])];
                    // While a blend is summed its results hold `f64`s. Their products are exact, so a texture of one
                    // value gives that very value.
                    let share = |lane: usize| f64::from(tap.weight[lane]) * f64::from(f32::from_bits(words[lane]));
                    let new = match blends {
                        true => each_lane(|lane| (f64::from_bits(result[lane]) + share(lane)).to_bits()),
                        false => each_lane(|lane| u64::from(words[lane])),
                    };
                    *result = each_lane(|lane| if tap.lanes.contains(lane) { new[lane] } else { result[lane] });
                }
            },
        );
        for (index, result) in (0..).zip(results) {
            let channel = gathered.unwrap_or(index);
            if channel >= format.channels() {
                *result = [format.missing(channel).into(); WARP];
            } else if blends {
                *result = each_lane(|lane| single::canonical(f64::from_bits(result[lane]) as f32).to_bits().into());
            }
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

impl Texture for SampledTexture {
    fn address(&self) -> u64 {
        self.texels.address
    }

    fn footprint(&self, call: &TextureCall<'_>) -> Vec<Texel> {
        let (mut footprint, bytes) = (Vec::new(), self.texels.format.bytes());
        if matches!(call.op, TextureOp::Sample { .. } | TextureOp::Gather { .. } | TextureOp::Fetch) {
            self.for_each_tap(call, |tap| {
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
            TextureOp::Sample { .. } | TextureOp::Gather { .. } | TextureOp::Fetch => engine::vectorised(
                #[inline(always)]
                || self.look_up(call, memory, results),
            ),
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
