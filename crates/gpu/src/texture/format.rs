//! What the bytes of a texel mean.

use engine::{WARP, each_lane};
use numeric::half;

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

    /// Stores one channel of a border's colour as a texel would hold it.
    pub(super) fn narrow(self, word: u32) -> u32 {
        let bits = 8 * self.channel_bytes();
        let value = f32::from_bits(word);
        let stored = match self.kind {
            ChannelKind::Float if bits == 16 => half_towards_zero(value),
            ChannelKind::Float | ChannelKind::Signed | ChannelKind::Unsigned => word,
            ChannelKind::SignedNormalised if value < 0.0 => fraction(-value, bits - 1).wrapping_neg(),
            ChannelKind::SignedNormalised => fraction(value, bits - 1),
            ChannelKind::UnsignedNormalised => fraction(value, bits),
        };
        stored & u32::MAX >> (32 - bits)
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

fn half_towards_zero(value: f32) -> u32 {
    let nearest = half::to_f16(value);
    nearest - u32::from(half::from_f16(nearest).abs() > value.abs())
}

/// A normalised integer. It is rounded from four more bits, with ties down.
fn fraction(value: f32, bits: u32) -> u32 {
    let fixed = (value.clamp(0.0, 1.0) * (16 << bits) as f32) as u32;
    (fixed - (fixed >> bits) + 7) >> 4
}
