//! What a value carries beside its bits in the second run: where it was made.
//!
//! A mark sits on the top byte of a float, which has its sign and most of its exponent. So it survives whatever keeps
//! that byte: packing into pairs, widening by a shift, and sending a double through two shuffles.

use engine::Thread;
use indexmap::IndexSet;
use ir::SiteId;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::operation::FloatOperation;

/// From this many origins on, a site's first stands for its later ones.
const MOST_ORIGINS: usize = 1 << 16;
/// From this many different marks on, an overflow's size is no longer followed.
const MOST_SIZED_MARKS: usize = 1 << 18;
/// Further different registers count as unmarked.
const MOST_REGISTERS: usize = 1 << 21;

/// The register that goes with one of the kernel's. Zero if none of its bytes is marked.
pub type NonFiniteShadow = u32;

/// Zero for a byte without a mark.
pub type MarkId = u32;

/// For each byte of a register, lowest first.
pub type ByteMarks = [MarkId; 8];

/// One thread's making of a NaN or an infinity.
pub struct NonFiniteOrigin {
    pub site: SiteId,
    pub thread: Thread,
    pub operation: FloatOperation,
    pub operands: SmallVec<[f64; 3]>,
    pub result: f64,
}

/// An `f64` that can be a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OrderedFloat(u64);

impl OrderedFloat {
    pub fn new(number: f64) -> OrderedFloat {
        OrderedFloat(if number.is_nan() { f64::NAN } else { number }.to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NonFiniteMark {
    /// Earlier origins have lower numbers.
    pub origin: u32,
    /// The size of the float that it was last put on.
    pub bytes: u8,
    pub top_byte: u8,
    pub value: OrderedFloat,
    /// What the value would be if nothing had overflowed. The same, where that is not known.
    pub unbounded: OrderedFloat,
    /// Where an infinity has turned into this NaN.
    pub became_nan_at: Option<SiteId>,
    /// The program has taken its bits as an integer.
    pub is_reinterpreted: bool,
}

impl NonFiniteMark {
    /// Whether a byte is still the one that was marked, but perhaps for its sign.
    pub fn fits(&self, byte: u8) -> bool {
        (self.top_byte ^ byte) & 0x7f == 0
    }
}

/// Those of one cluster. None outlives it, since global memory has none.
#[derive(Default)]
pub struct NonFiniteMarks {
    origins: Vec<NonFiniteOrigin>,
    first_origins: FxHashMap<SiteId, u32>,
    reported_sites: FxHashSet<SiteId>,
    marks: IndexSet<NonFiniteMark, FxBuildHasher>,
    registers: IndexSet<ByteMarks, FxBuildHasher>,
    pub has_lost_some: bool,
}

impl NonFiniteMarks {
    /// What these sites make is only counted, so one origin will do for each.
    pub fn new(reported_sites: FxHashSet<SiteId>) -> NonFiniteMarks {
        NonFiniteMarks { reported_sites, ..NonFiniteMarks::default() }
    }

    pub fn add_origin(&mut self, origin: NonFiniteOrigin) -> u32 {
        let next = self.origins.len() as u32;
        let first = *self.first_origins.entry(origin.site).or_insert(next);
        if first != next && (self.origins.len() >= MOST_ORIGINS || self.reported_sites.contains(&origin.site)) {
            return first;
        }
        self.origins.push(origin);
        next
    }

    pub fn origin(&self, mark: &NonFiniteMark) -> &NonFiniteOrigin {
        &self.origins[mark.origin as usize]
    }

    pub fn add(&mut self, mut mark: NonFiniteMark) -> MarkId {
        if self.marks.len() >= MOST_SIZED_MARKS && mark.unbounded != mark.value {
            self.has_lost_some = true;
            if mark.value.get().is_finite() {
                return 0;
            }
            mark.unbounded = mark.value;
        }
        self.marks.insert_full(mark).0 as MarkId + 1
    }

    pub fn get(&self, id: MarkId) -> Option<&NonFiniteMark> {
        self.marks.get_index((id as usize).checked_sub(1)?)
    }

    pub fn bytes(&self, shadow: NonFiniteShadow) -> ByteMarks {
        let position = (shadow as usize).checked_sub(1);
        position.and_then(|position| self.registers.get_index(position)).copied().unwrap_or_default()
    }

    pub fn shadow(&mut self, bytes: ByteMarks) -> NonFiniteShadow {
        if bytes == ByteMarks::default() {
            return 0;
        }
        if self.registers.len() >= MOST_REGISTERS && !self.registers.contains(&bytes) {
            self.has_lost_some = true;
            return 0;
        }
        self.registers.insert_full(bytes).0 as NonFiniteShadow + 1
    }
}
