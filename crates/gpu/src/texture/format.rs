//! What the bytes of a texel mean.

use engine::{WARP, each_lane};
use numeric::{approx, half};

use crate::{Code, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelKind {
    Signed,
    Unsigned,
    Float,
    /// An integer that reads as a float in [-1, 1].
    SignedNormalised,
    /// An integer that reads as a float in [0, 1].
    UnsignedNormalised,
}

/// One, two or four channels of the same kind and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelFormat {
    kind: ChannelKind,
    channel_bytes: u8,
    channels: u8,
}

impl TexelFormat {
    pub fn new(kind: ChannelKind, channel_bits: u32, channels: u32) -> Result<TexelFormat> {
        if !matches!(channels, 1 | 2 | 4) {
            let error = Code::InvalidChannelDescriptor.because(format!("a texel cannot have {channels} channels"));
            return Err(error.help("use 1, 2 or 4 channels: `float4` in place of `float3`, for example"));
        }
        let (widths, noun): (&[u32], _) = match kind {
            ChannelKind::Signed | ChannelKind::Unsigned => (&[8, 16, 32], "an integer"),
            ChannelKind::Float => (&[16, 32], "a float"),
            ChannelKind::SignedNormalised | ChannelKind::UnsignedNormalised => (&[8, 16], "a normalised"),
        };
        if !widths.contains(&channel_bits) {
            let error =
                Code::InvalidChannelDescriptor.because(format!("{noun} channel cannot have {channel_bits} bits"));
            return Err(error.help(format!("use one of {widths:?}; a 64-bit value can travel as an `int2`")));
        }
        Ok(TexelFormat { kind, channel_bytes: (channel_bits / 8) as u8, channels: channels as u8 })
    }

    pub fn kind(self) -> ChannelKind {
        self.kind
    }

    pub fn channel_bytes(self) -> u32 {
        self.channel_bytes.into()
    }

    pub fn channels(self) -> u32 {
        self.channels.into()
    }

    pub fn bytes(self) -> u32 {
        self.channel_bytes() * self.channels()
    }

    /// The format under `cudaReadModeNormalizedFloat`, which only narrow integers have.
    pub(super) fn normalised(self) -> Result<TexelFormat> {
        let kind = match (self.kind, self.channel_bytes) {
            (ChannelKind::Signed, 1 | 2) => ChannelKind::SignedNormalised,
            (ChannelKind::Unsigned, 1 | 2) => ChannelKind::UnsignedNormalised,
            (ChannelKind::Float | ChannelKind::Signed | ChannelKind::Unsigned, _) => {
                let error =
                    Code::InvalidNormSetting.because("only integers of 8 and 16 bits can be read as normalised floats");
                return Err(error.help("set `readMode` to `cudaReadModeElementType`"));
            }
            (kind, _) => kind,
        };
        Ok(TexelFormat { kind, ..self })
    }

    /// Fails unless texels that are read in this way can be blended.
    pub(super) fn require_filterable(self, normalised_values: bool) -> Result<()> {
        if self.reads_as_float() || (normalised_values && self.channel_bytes < 4) {
            return Ok(());
        }
        let error = Code::InvalidFilterSetting.because("a texture that gives integers cannot be filtered linearly");
        Err(error.help("use `cudaFilterModePoint`, or `cudaReadModeNormalizedFloat` for 8 and 16 bits"))
    }

    pub(super) fn reads_as_float(self) -> bool {
        !matches!(self.kind, ChannelKind::Signed | ChannelKind::Unsigned)
    }

    /// What a kernel gets for a channel that the format lacks: 0, but 1 for alpha.
    pub(super) fn missing(self, channel: u32) -> u32 {
        match (channel, self.reads_as_float()) {
            (3, true) => 1f32.to_bits(),
            (3, false) => 1,
            _ => 0,
        }
    }

    /// Turns each lane's stored channel into the word that a kernel gets.
    #[inline(always)]
    pub(super) fn widen(self, words: &mut [u32; WARP]) {
        let spare = 32 - 8 * self.channel_bytes();
        let signed = |lane: usize| (words[lane] as i32) << spare >> spare;
        *words = match self.kind {
            ChannelKind::Float if spare != 0 => each_lane(|lane| half::from_f16(words[lane]).to_bits()),
            ChannelKind::Float | ChannelKind::Unsigned => return,
            ChannelKind::Signed => each_lane(|lane| signed(lane) as u32),
            ChannelKind::UnsignedNormalised => {
                each_lane(|lane| (words[lane] as i32 as f32 / (u32::MAX >> spare) as f32).to_bits())
            }
            ChannelKind::SignedNormalised => {
                each_lane(|lane| (signed(lane) as f32 / (i32::MAX >> spare) as f32).max(-1.0).to_bits())
            }
        }
    }
}

/// The sRGB standard's transfer function, from a stored colour to linear light.
pub(super) fn linear_light(colour: f32) -> f32 {
    if colour <= 0.04045 { colour / 12.92 } else { approx::ex2(2.4 * approx::lg2((colour + 0.055) / (1.0 + 0.055))) }
}
