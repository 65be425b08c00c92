//! A texture object: it reads the texels of each tap, converts them and blends them.

use std::array::from_fn;

use engine::{Texel, TexelMemory, Texture, TextureCall, TextureFault, WARP, each_lane};
use ir::{TextureAttribute, TextureGeometry, TextureOp};

use super::filter::{Blend, ChannelArithmetic, flushed};
use super::image::{TexelImage, TexelStorage, Texels};
use super::taps::{FilterPass, Tap};
use super::{AddressMode, ArrayFlags, ChannelKind, Filter, Sampler, srgb};
use crate::Result;

#[derive(Debug)]
pub(super) struct SampledTexture {
    /// In the format that kernels read.
    pub texels: Texels,
    /// With only the settings that take effect, and the border as the texels are stored.
    pub sampler: Sampler,
    /// Whether samples pass through the filter.
    blends: bool,
    arithmetic: [ChannelArithmetic; 4],
}

impl SampledTexture {
    pub fn new(mut texels: Texels, mut sampler: Sampler) -> Result<SampledTexture> {
        if sampler.normalised_values {
            texels.format = texels.format.normalised()?;
        }
        let format = texels.format;
        if sampler.filter == Filter::Linear || (sampler.level_filter == Filter::Linear && texels.levels.len() > 1) {
            format.require_filterable(false)?;
        }
        let blends_levels = texels.storage == TexelStorage::Mipmap && sampler.level_filter == Filter::Linear;
        let is_anisotropic = sampler.max_anisotropy > 1 && texels.dimensions < 3;
        let asks_for_filter = sampler.filter == Filter::Linear || blends_levels || is_anisotropic;
        let blends = asks_for_filter && format.reads_as_float();
        sampler.normalised_coordinates |= texels.has(ArrayFlags::CUBEMAP);
        for mode in sampler.address_modes.iter_mut().filter(|mode| mode.repeats() && !sampler.normalised_coordinates) {
            *mode = AddressMode::Clamp;
        }
        sampler.normalised_coordinates |= texels.levels.len() > 1;
        let is_srgb = sampler.srgb && format.kind() == ChannelKind::UnsignedNormalised && format.channel_bytes() == 1;
        // The last of several channels is alpha.
        let colours = if is_srgb { (format.channels() as usize - 1).max(1) } else { 0 };
        let arithmetic =
            from_fn(|channel| if channel < colours { ChannelArithmetic::Srgb } else { ChannelArithmetic::of(format) });
        for (word, arithmetic) in sampler.border.iter_mut().zip(arithmetic) {
            *word = if arithmetic == ChannelArithmetic::Srgb {
                srgb::encode(f32::from_bits(*word))
            } else {
                format.narrow(*word)
            };
        }
        Ok(SampledTexture { texels, sampler, blends, arithmetic })
    }

    /// Where a tap's texels lie.
    #[inline(always)]
    fn locate(&self, image: &TexelImage, tap: &Tap) -> [u64; WARP] {
        let inside = tap.inside.words();
        let place = |lane: usize| tap.of_lane(lane, self.texels.format.bytes()).map(|index| index & inside[lane]);
        each_lane(|lane| image.locate(place(lane)))
    }

    /// One channel of the texels at `offsets`, as it is stored.
    #[inline(always)]
    fn read(&self, memory: TexelMemory, tap: &Tap, offsets: &[u64; WARP], channel: usize) -> [u32; WARP] {
        let bytes = self.texels.format.channel_bytes();
        let at = |lane: usize| offsets[lane] + channel as u64 * u64::from(bytes);
        let mut words = match bytes {
            1 => each_lane(|lane| memory.read::<1>(at(lane)) as u32),
            2 => each_lane(|lane| memory.read::<2>(at(lane)) as u32),
            _ => each_lane(|lane| memory.read::<4>(at(lane)) as u32),
        };
        for lane in tap.lanes - tap.inside {
            words[lane] = self.sampler.border[channel];
        }
        words
    }

    /// Gives each lane one texel, of the given channels. Floats keep their very bits.
    #[inline(always)]
    fn copy(
        &self,
        image: &TexelImage,
        tap: &Tap,
        memory: TexelMemory,
        first_channel: usize,
        results: &mut [[u64; WARP]],
    ) {
        let offsets = self.locate(image, tap);
        let own = tap.lanes.words();
        for (channel, result) in (first_channel..).zip(results) {
            let mut words = self.read(memory, tap, &offsets, channel);
            match self.arithmetic[channel] {
                ChannelArithmetic::Srgb => srgb::decode(&mut words),
                _ => self.texels.format.widen(&mut words),
            }
            *result = each_lane(|lane| u64::from(result[lane] as u32 & !own[lane] | words[lane] & own[lane]));
        }
    }

    /// Adds a pass to the blend of each of the given channels.
    #[inline(always)]
    fn blend(&self, pass: &FilterPass<'_>, memory: TexelMemory, first_channel: usize, blends: &mut [Blend]) {
        let mut offsets = [[0; WARP]; 4];
        for (corner, tap) in pass.taps() {
            offsets[corner] = self.locate(pass.image, tap);
        }
        let mut texels = [[0; WARP]; 4];
        for (channel, blend) in (first_channel..).zip(blends) {
            for (corner, tap) in pass.taps() {
                texels[corner] = self.read(memory, tap, &offsets[corner], channel);
            }
            blend.add(self.arithmetic[channel], pass, &mut texels);
        }
    }

    /// A sample or a fetch. The channels that the format lacks stay zero.
    #[inline(always)]
    fn sample(&self, call: &TextureCall<'_>, memory: TexelMemory, results: &mut [[u64; WARP]]) {
        let results = &mut results[..self.texels.format.channels() as usize];
        if !self.blends || matches!(call.op, TextureOp::Fetch { .. }) {
            return self.for_each_tap(
                call,
                #[inline(always)]
                |image, tap| self.copy(image, tap, memory, 0, results),
            );
        }
        let blends: &mut [Blend] = match results.len() {
            1 => &mut [Blend::EMPTY],
            channels => &mut [Blend::EMPTY; 4][..channels],
        };
        self.for_each_pass(
            call,
            #[inline(always)]
            |pass| self.blend(pass, memory, 0, blends),
        );
        for ((result, blend), arithmetic) in results.iter_mut().zip(blends).zip(self.arithmetic) {
            let words = blend.finish(arithmetic);
            *result = each_lane(|lane| words[lane].into());
        }
    }

    /// Each texel passes through the filter alone, unless it is an integer.
    #[inline(always)]
    fn gather(&self, call: &TextureCall<'_>, memory: TexelMemory, channel: usize, results: &mut [[u64; WARP]]) {
        if channel >= self.texels.format.channels() as usize {
            return;
        }
        let mut results = results.chunks_mut(1);
        self.for_each_pass(
            call,
            #[inline(always)]
            |pass| {
                let Some(result) = results.next() else { return };
                // Of a whole float the filter would change only NaNs and subnormals.
                let is_whole_float = self.arithmetic[channel] == ChannelArithmetic::Single && pass.taps().count() == 1;
                if is_whole_float || !self.texels.format.reads_as_float() {
                    for (_, tap) in pass.taps() {
                        self.copy(pass.image, tap, memory, channel, result);
                    }
                    if is_whole_float {
                        result[0] = each_lane(|lane| flushed(result[0][lane] as u32).into());
                    }
                    return;
                }
                let mut blend = [Blend::EMPTY];
                self.blend(pass, memory, channel, &mut blend);
                let words = blend[0].finish(self.arithmetic[channel]);
                result[0] = each_lane(|lane| words[lane].into());
            },
        );
    }

    /// A GPU gives zeros for a `tex1Dfetch` of an array, and for any other look-up in linear memory.
    fn answers(&self, op: TextureOp) -> bool {
        let fetches_from_line =
            matches!(op, TextureOp::Fetch { geometry: TextureGeometry::Line, .. }) && self.texels.layers() == 0;
        fetches_from_line == (self.texels.storage == TexelStorage::Linear)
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
            TextureAttribute::Size(axis) => self.texels.texture_size(level)[usize::from(axis)],
            _ => self.texels.count(attribute),
        }
    }
}

impl Texture for SampledTexture {
    fn address(&self) -> u64 {
        self.texels.address
    }

    fn footprint(&self, call: &TextureCall<'_>) -> Vec<Texel> {
        let mut footprint = Vec::new();
        let bytes = self.texels.format.bytes();
        if self.answers(call.op) {
            self.for_each_tap(call, |image, tap| {
                let texel = |lane| self.texels.texel(image, lane, tap.of_lane(lane, bytes), bytes);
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
            TextureOp::Query(attribute) => {
                results[0] = call.words(0).map(|level| self.attribute(attribute, level).into())
            }
            TextureOp::Load(_) | TextureOp::Store(_) => {
                return Err(call.bad_handle("uses a texture object as a surface".into()));
            }
            op if !self.answers(op) => {}
            TextureOp::Sample { .. } | TextureOp::Fetch { .. } => engine::vectorised(
                #[inline(always)]
                || self.sample(call, memory, results),
            ),
            TextureOp::Gather { channel, .. } => engine::vectorised(
                #[inline(always)]
                || self.gather(call, memory, channel.into(), results),
            ),
        }
        Ok(())
    }
}
