//! One set of a cache: a list of lines in the order of their use.

pub const WAYS: usize = 16;
/// A line is known by its set and by this many low bits of its number. Lines 2 GiB apart fall in different sets.
pub const TAG_BITS: u32 = 24;
pub const TAG_MASK: u32 = (1 << TAG_BITS) - 1;

/// Its entries, the latest used first. They fill one line of the CPU's cache, and two of its vectors.
pub type Set = [u32; WAYS];

pub const EMPTY: Set = [!CacheEntry::STATE; WAYS];

/// A tag, then four dirty bits, then four valid bits. With no valid bit it is as good as empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheEntry(pub u32);

impl CacheEntry {
    pub const STATE: u32 = 0xff;

    #[inline(always)]
    pub fn new(line: u32, sectors: u8, is_dirty: bool) -> CacheEntry {
        CacheEntry(line << 8 | u32::from(if is_dirty { sectors << 4 | sectors } else { sectors }))
    }

    #[inline(always)]
    pub fn tag(self) -> u32 {
        self.0 >> 8
    }

    #[inline(always)]
    pub fn has_tag_of(self, other: CacheEntry) -> bool {
        self.0 ^ other.0 <= CacheEntry::STATE
    }

    #[inline(always)]
    pub fn valid(self) -> u8 {
        self.0 as u8 & 0xf
    }

    #[inline(always)]
    pub fn dirty(self) -> u8 {
        self.0 as u8 >> 4
    }
}

/// Makes a line the latest used, and adds the `wanted` state to its own. Gives the line as it was, which may be empty.
#[inline(always)]
pub fn touch(set: &mut Set, wanted: CacheEntry) -> CacheEntry {
    let first = CacheEntry(set[0]);
    if first.has_tag_of(wanted) {
        set[0] |= wanted.0;
        return first;
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the CPU has the feature.
        return unsafe { touch_with_avx2(set, wanted) };
    }
    touch_one_by_one(set, wanted)
}

#[inline(never)]
fn touch_one_by_one(set: &mut Set, wanted: CacheEntry) -> CacheEntry {
    let found = set.iter().position(|&entry| CacheEntry(entry).has_tag_of(wanted));
    let way = found.unwrap_or(WAYS - 1);
    let before = CacheEntry(if found.is_some() { set[way] } else { 0 });
    set.copy_within(..way, 1);
    set[0] = wanted.0 | before.0;
    before
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
#[inline]
fn touch_with_avx2(set: &mut Set, wanted: CacheEntry) -> CacheEntry {
    use std::arch::x86_64::*;

    let [low, high]: [__m256i; 2] = bytemuck::cast(*set);
    let state = _mm256_set1_epi32(CacheEntry::STATE as i32);
    let sought = _mm256_or_si256(_mm256_set1_epi32(wanted.0 as i32), state);
    let find = |half| _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(_mm256_or_si256(half, state), sought)));
    let found = find(low) | find(high) << 8;
    let way = (found | 1 << (WAYS - 1)).trailing_zeros();
    let leaving = set[way as usize];
    let before = CacheEntry(if found != 0 { leaving } else { 0 });

    // The entries before that way move up by one.
    let rotate = |half| _mm256_permutevar8x32_epi32(half, _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
    let latest = _mm256_castsi128_si256(_mm_cvtsi32_si128((wanted.0 | before.0) as i32));
    let moved_low = _mm256_blend_epi32::<1>(rotate(low), latest);
    let moved_high = _mm256_blend_epi32::<1>(rotate(high), rotate(low));
    let stay = |ways| _mm256_cmpgt_epi32(ways, _mm256_set1_epi32(way as i32));
    *set = bytemuck::cast([
        _mm256_blendv_epi8(moved_low, low, stay(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))),
        _mm256_blendv_epi8(moved_high, high, stay(_mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15))),
    ]);
    before
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_change_nothing() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut sets = [EMPTY; 2];
        for _ in 0..5000 {
            let wanted = CacheEntry::new(random.u32(..24) * 977, random.u8(1..16), random.bool());
            assert_eq!(touch(&mut sets[0], wanted), touch_one_by_one(&mut sets[1], wanted));
            assert_eq!(sets[0], sets[1]);
        }
    }
}
