//! The arithmetic of the filter, which blends four texels in each pass and adds the passes up.
//!
//! It multiplies in fixed point. Floats are first aligned to the largest of the four, and the bits that fall off are
//! lost. A result has the precision of the texels: halves blend to a half, and normalised integers to 16 bits.

use engine::{WARP, each_lane};
use numeric::{half, single};

use super::sampler::{WEIGHT_BITS, whole};
use super::taps::FilterPass;
use super::{ChannelKind, TexelFormat, srgb};

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0xff << FRACTION_BITS;
const FRACTION_BITS: u32 = 23;
const BIAS: i32 = 127;
const HALF_DIGITS: u32 = 11;
const LEAST_HALF_EXPONENT: i32 = -14;
/// An aligned float keeps this many bits below the last of the largest.
const GUARD_BITS: i32 = 4;
/// The exponent of the sum of passes is a multiple of this.
const EXPONENT_STEP: i32 = 4;

/// How the filter treats one channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChannelArithmetic {
    Single,
    Half,
    /// It is decoded first, and blends to a half.
    Srgb,
    Normalised {
        is_signed: bool,
        is_byte: bool,
    },
}

impl ChannelArithmetic {
    pub fn of(format: TexelFormat) -> ChannelArithmetic {
        match (format.kind(), format.channel_bytes()) {
            (ChannelKind::Float, 2) => ChannelArithmetic::Half,
            (ChannelKind::Float, _) => ChannelArithmetic::Single,
            (kind, bytes) => {
                ChannelArithmetic::Normalised { is_signed: kind == ChannelKind::SignedNormalised, is_byte: bytes == 1 }
            }
        }
    }

    /// How many bits the largest of four floats has once they are aligned.
    #[inline(always)]
    fn aligned_bits(self) -> i32 {
        match self {
            ChannelArithmetic::Srgb => srgb::DIGITS,
            ChannelArithmetic::Half => HALF_DIGITS as i32 + GUARD_BITS,
            _ => f32::MANTISSA_DIGITS as i32 + GUARD_BITS,
        }
    }
}

/// One channel of a sample while it is summed.
pub(super) struct Blend {
    /// The sum is this and the latest pass. Integers need no such distinction.
    earlier: [f64; WARP],
    latest: [f64; WARP],
    passes: u32,
    /// An exponent field that sets the last place of the sum.
    scale: [i32; WARP],
    /// What the sum cannot tell: an infinity or NaN, or else the sign of a zero.
    special: [f32; WARP],
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline(always)]
fn exponent_field(bits: u32) -> i32 {
    ((bits & INFINITY) >> FRACTION_BITS) as i32
}

impl Blend {
    pub const EMPTY: Blend =
        Blend { earlier: [0.0; WARP], latest: [0.0; WARP], passes: 0, scale: [0; WARP], special: [-0.0; WARP] };

    /// `texels` are the stored words of the pass's taps.
    #[inline(always)]
    pub fn add(&mut self, arithmetic: ChannelArithmetic, pass: &FilterPass<'_>, texels: &mut [[u32; WARP]; 4]) {
        if let ChannelArithmetic::Normalised { is_signed, is_byte } = arithmetic {
            let spare = if !is_signed {
                0
            } else if is_byte {
                24
            } else {
                16
            };
            for (corner, tap) in pass.taps() {
                let share = |lane: usize| tap.weight[lane] * ((texels[corner][lane] as i32) << spare >> spare);
                self.earlier = each_lane(|lane| self.earlier[lane] + f64::from(share(lane)));
            }
            return;
        }
        let mut largest =
            [BIAS + if arithmetic == ChannelArithmetic::Single { -126 } else { LEAST_HALF_EXPONENT }; WARP];
        for (corner, tap) in pass.taps() {
            let words = &mut texels[corner];
            let exponents = decode(arithmetic, words);
            largest = each_lane(|lane| largest[lane].max(if tap.weight[lane] != 0 { exponents[lane] } else { 0 }));
            self.note_specials(words, &tap.lanes.words());
        }
        let kept = arithmetic.aligned_bits();
        let mut products = [0.0; WARP];
        for (corner, tap) in pass.taps() {
            let fixed = each_lane(|lane| aligned(texels[corner][lane], largest[lane], kept));
            products = each_lane(|lane| products[lane] + f64::from(tap.weight[lane]) * f64::from(fixed[lane]));
        }
        let unit = |lane: usize| power_of_two(largest[lane] - (BIAS - 1) - kept - WEIGHT_BITS);
        self.accumulate(pass, &each_lane(|lane| products[lane] * unit(lane)), &largest, kept);
    }

    /// A texel counts here even if its weight was rounded to zero.
    #[inline(always)]
    fn note_specials(&mut self, words: &[u32; WARP], counted: &[u32; WARP]) {
        let special = |word: u32| match word & INFINITY {
            INFINITY => word,
            0 => word & SIGN,
            _ => 0,
        };
        let addends = each_lane(|lane| special(words[lane]) & counted[lane] | SIGN & !counted[lane]);
        self.special = each_lane(|lane| self.special[lane] + f32::from_bits(addends[lane]));
    }

    /// The terms of the sum are shifted to the greatest scale so far, which rounds each down. The two passes through a
    /// volume's level are shifted together.
    #[inline(always)]
    fn accumulate(&mut self, pass: &FilterPass<'_>, term: &[f64; WARP], exponents: &[i32; WARP], kept: i32) {
        let scale = |lane: usize| (exponents[lane] + EXPONENT_STEP) / EXPONENT_STEP * EXPONENT_STEP;
        let scale = each_lane(|lane| self.scale[lane].max(scale(lane)));
        if self.passes > 0 {
            self.earlier = self.total(if pass.is_far { &scale } else { &self.scale }, kept);
        }
        self.latest = *term;
        self.scale = scale;
        self.passes += 1;
    }

    #[inline(always)]
    fn total(&self, scale: &[i32; WARP], kept: i32) -> [f64; WARP] {
        if self.passes == 1 {
            return self.latest;
        }
        each_lane(|lane| {
            let last_place = scale[lane] - EXPONENT_STEP - (BIAS - 1) - kept - WEIGHT_BITS;
            let in_places = |value: f64| (value * power_of_two(-last_place)).floor();
            (in_places(self.earlier[lane]) + in_places(self.latest[lane])) * power_of_two(last_place)
        })
    }

    /// The words that a kernel gets.
    #[inline(always)]
    pub fn finish(&self, arithmetic: ChannelArithmetic) -> [u32; WARP] {
        if let ChannelArithmetic::Normalised { is_signed, is_byte } = arithmetic {
            return each_lane(|lane| normalised(whole(self.earlier[lane]), is_signed, is_byte).to_bits());
        }
        let sum = self.total(&self.scale, arithmetic.aligned_bits());
        let (rounded, nan) = match arithmetic {
            ChannelArithmetic::Single => (each_lane(|lane| to_single(sum[lane])), single::canonical(f32::NAN)),
            _ => (each_lane(|lane| to_half(sum[lane])), half::from_f16(half::to_f16(f32::NAN))),
        };
        each_lane(|lane| {
            let special = self.special[lane];
            let value = if special != 0.0 || sum[lane] == 0.0 { special } else { rounded[lane] };
            if special.is_nan() { nan.to_bits() } else { value.to_bits() }
        })
    }
}

/// What the filter makes of a float that has all the weight.
#[inline(always)]
pub(super) fn flushed(word: u32) -> u32 {
    if word & INFINITY == 0 { word & SIGN } else { single::canonical(f32::from_bits(word)).to_bits() }
}

/// Turns stored words into floats, and gives the exponent field that each asks to be aligned to.
#[inline(always)]
fn decode(arithmetic: ChannelArithmetic, words: &mut [u32; WARP]) -> [i32; WARP] {
    if arithmetic == ChannelArithmetic::Srgb {
        let mut brightest = each_lane(|lane| srgb::last_of_group(words[lane] as u8).into());
        srgb::decode(&mut brightest);
        srgb::decode(words);
        return each_lane(|lane| exponent_field(brightest[lane]));
    }
    if arithmetic == ChannelArithmetic::Half {
        *words = each_lane(|lane| half::from_f16(words[lane]).to_bits());
    }
    each_lane(|lane| exponent_field(words[lane]))
}

/// A float in fixed point, cut towards zero, where one with the exponent `largest` has `kept` bits. Subnormals are zero.
#[inline(always)]
fn aligned(word: u32, largest: i32, kept: i32) -> i32 {
    let exponent = exponent_field(word);
    let significand = (word << 8 | SIGN) >> 1;
    let shift = ((largest - exponent + 31 - kept) as u32).min(31);
    let magnitude = if exponent == 0 { 0 } else { (significand >> shift) as i32 };
    if word & SIGN != 0 { -magnitude } else { magnitude }
}

/// Rounds to so many significant bits, with ties away from zero.
#[inline(always)]
fn to_digits(value: f64, digits: u32) -> f64 {
    let last_place = 1 << (f64::MANTISSA_DIGITS - digits);
    f64::from_bits((value.to_bits() + last_place / 2) & !(last_place - 1))
}

#[inline(always)]
fn to_single(sum: f64) -> f32 {
    let rounded = to_digits(sum, f32::MANTISSA_DIGITS);
    (if rounded.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(sum) } else { rounded }) as f32
}

/// Unlike a float, a half may be subnormal.
#[inline(always)]
fn to_half(sum: f64) -> f32 {
    let least_normal = power_of_two(LEAST_HALF_EXPONENT);
    let offset = if sum.abs() < least_normal { least_normal } else { 0.0 };
    (to_digits(sum.abs() + offset, HALF_DIGITS) - offset).copysign(sum) as f32
}

/// Scales a sum of weighted integers to 16 bits, and those to a float.
#[inline(always)]
fn normalised(sum: i32, is_signed: bool, is_byte: bool) -> f32 {
    let wide = match (is_byte, is_signed) {
        (false, _) => (sum + 128) >> WEIGHT_BITS,
        (true, false) => (sum * 257 + 128) >> WEIGHT_BITS,
        // 32767 / (127 * 256) is close to 1 + 2^-7 + 2^-15.
        (true, true) => sum + (((sum >> 4) + (sum >> 12) + 4) >> 3),
    };
    if is_signed { wide.max(-32_767) as f32 / 32_767.0 } else { wide as f32 / 65_535.0 }
}
