//! Integer operations on native types, where PTX differs from Rust.

macro_rules! shifts {
    ($unsigned:ty, $signed:ty, $shl:ident, $shr:ident, $sar:ident) => {
        #[inline(always)]
        pub fn $shl(value: $unsigned, amount: u32) -> $unsigned {
            value.unbounded_shl(amount)
        }

        #[inline(always)]
        pub fn $shr(value: $unsigned, amount: u32) -> $unsigned {
            value.unbounded_shr(amount)
        }

        #[inline(always)]
        pub fn $sar(value: $signed, amount: u32) -> $signed {
            value >> amount.min(<$signed>::BITS - 1)
        }
    };
}

shifts!(u32, i32, shl32, shr_u32, shr_s32);
shifts!(u64, i64, shl64, shr_u64, shr_s64);

macro_rules! products_and_quotients {
    ($int:ty, $wide:ty, $mul_high:ident, $div:ident, $rem:ident) => {
        #[inline(always)]
        pub fn $mul_high(a: $int, b: $int) -> $int {
            ((a as $wide * b as $wide) >> <$int>::BITS) as $int
        }

        #[inline(always)]
        pub fn $div(a: $int, b: $int) -> $int {
            if b == 0 { !0 } else { a.wrapping_div(b) }
        }

        #[inline(always)]
        pub fn $rem(a: $int, b: $int) -> $int {
            if b == 0 { !0 } else { a.wrapping_rem(b) }
        }
    };
}

products_and_quotients!(u32, u64, mul_high_u32, div_u32, rem_u32);
products_and_quotients!(i32, i64, mul_high_s32, div_s32, rem_s32);
products_and_quotients!(u64, u128, mul_high_u64, div_u64, rem_u64);
products_and_quotients!(i64, i128, mul_high_s64, div_s64, rem_s64);

/// Each nibble of the selector picks one of the eight bytes, or with its top bit set that byte's sign.
#[inline(always)]
pub fn permute(low: u32, high: u32, selector: u32) -> u32 {
    let pick = |place: u32| {
        let nibble = selector >> (4 * place);
        let word = if nibble & 4 == 0 { low } else { high };
        let byte = (word >> (8 * (nibble & 3))) & 0xff;
        let byte = if nibble & 8 == 0 { byte } else { (byte >> 7) * 0xff };
        byte << (8 * place)
    };
    pick(0) | pick(1) | pick(2) | pick(3)
}

#[inline(always)]
pub fn funnel_left(low: u32, high: u32, amount: u32) -> u32 {
    let amount = amount.min(32);
    shl32(high, amount) | shr_u32(low, 32 - amount)
}

#[inline(always)]
pub fn funnel_right(low: u32, high: u32, amount: u32) -> u32 {
    let amount = amount.min(32);
    shl32(high, 32 - amount) | shr_u32(low, amount)
}

/// Like `std::array::from_fn`, but sure to be inlined, and so to be vectorised for its caller's instruction set.
#[inline(always)]
pub fn each_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; 32] {
    let mut values = [T::default(); 32];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}
