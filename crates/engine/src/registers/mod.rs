//! Where values live while a warp runs.

mod slots;

use ir::Type;
pub use slots::Slots;

use crate::{Lanes, Operand, WARP, each_lane};

/// Lanes in different functions use the same bytes of a warp's files at the same time. Each form therefore has a
/// file of its own, in which a lane's bytes are always that lane's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    /// Uniform values, one file per strand.
    Scalars,
    Masks,
    Words,
    Doubles,
    /// Values that die within their segment. All warps of a CPU thread share it, so it stays in the cache, and no
    /// write to it needs a mask.
    Scratch,
    /// Values that are computed once for a launch or a block.
    Invariant,
}

/// Bytes in each of the first four files, of which every call takes a frame.
pub type FrameBytes = [usize; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SlotForm {
    Uniform,
    Pred,
    B32,
    B64,
}

impl SlotForm {
    pub fn of(ty: Type, is_varying: bool) -> SlotForm {
        match ty {
            _ if !is_varying => SlotForm::Uniform,
            Type::Pred => SlotForm::Pred,
            Type::B32 => SlotForm::B32,
            Type::B64 => SlotForm::B64,
        }
    }

    pub fn bytes(self) -> u32 {
        [8, 4, 128, 256][self as usize]
    }

    /// The file for values that outlive their segment.
    pub fn file(self) -> File {
        [File::Scalars, File::Masks, File::Words, File::Doubles][self as usize]
    }
}

/// Where one value lives. Only [`Slots`] makes them, and it checks that each fits its file: that is why steps can read
/// registers unchecked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    file: File,
    form: SlotForm,
    offset: u32,
}

impl Slot {
    /// The scratch bytes that no value is given, for use within one instruction or one parallel move.
    const SPARE_BYTES: u32 = 256;

    pub fn spare(form: SlotForm) -> Slot {
        Slot { file: File::Scratch, form, offset: 0 }
    }

    #[inline(always)]
    pub fn file(self) -> File {
        self.file
    }

    #[inline(always)]
    pub fn form(self) -> SlotForm {
        self.form
    }

    /// In bytes, from the start of its file.
    #[inline(always)]
    pub fn offset(self) -> u32 {
        self.offset
    }

    #[inline(always)]
    pub fn is_uniform(self) -> bool {
        self.form == SlotForm::Uniform
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Aligned bytes that only grow.
#[derive(Clone, Default)]
pub struct AlignedBytes(Vec<CacheLine>);

impl AlignedBytes {
    #[inline]
    pub fn reserve(&mut self, bytes: usize) {
        if bytes > self.0.len() * size_of::<CacheLine>() {
            let lines = bytes.div_ceil(size_of::<CacheLine>());
            if self.0.is_empty() {
                self.0.reserve_exact(lines);
            }
            self.0.resize(lines, CacheLine([0; 64]));
        }
    }

    #[inline]
    pub fn at(&mut self, offset: usize) -> *mut u8 {
        self.0.as_mut_ptr().cast::<u8>().wrapping_add(offset)
    }

    pub fn clear(&mut self) {
        self.0.fill(CacheLine([0; 64]));
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: cache lines are plain bytes, without padding.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), size_of_val(&self.0[..])) }
    }
}

/// The start of each file for one frame of one strand.
#[repr(transparent)]
pub struct Registers([*mut u8; 6]);

impl Registers {
    /// # Safety
    /// While the result is in use, each file must stay in place, be aligned for its forms, and hold every slot that
    /// is passed to it.
    #[inline]
    pub unsafe fn new(files: [*mut u8; 6]) -> Registers {
        Registers(files)
    }

    #[inline(always)]
    pub fn file(&self, file: File) -> *mut u8 {
        self.0[file as usize]
    }

    #[inline(always)]
    pub fn at(&self, slot: Slot) -> *mut u8 {
        // SAFETY: there is an entry for each file. The compiler forgets that when a slot travels in one register.
        unsafe { self.0.get_unchecked(slot.file as usize).wrapping_add(slot.offset as usize) }
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Operand<'_> {
        let at = self.at(slot);
        // SAFETY: the slot is in its file and has this form; writes need `&mut self`.
        unsafe {
            match slot.form {
                SlotForm::Uniform => Operand::Uniform(*at.cast()),
                SlotForm::Pred => Operand::Pred(Lanes(*at.cast())),
                SlotForm::B32 => Operand::B32(&*at.cast()),
                SlotForm::B64 => Operand::B64(&*at.cast()),
            }
        }
    }

    /// The value of a uniform slot.
    #[inline(always)]
    pub fn scalar(&self, slot: Slot) -> u64 {
        debug_assert!(slot.is_uniform());
        // SAFETY: the slot is in its file and has this form.
        unsafe { *self.at(slot).cast() }
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, slot: Slot, bits: u64) {
        debug_assert!(slot.is_uniform());
        // SAFETY: the slot is in its file and has this form.
        unsafe { *self.at(slot).cast() = bits }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn mask(&self, slot: Slot) -> Lanes {
        match slot.form {
            SlotForm::Uniform => Lanes((self.scalar(slot) as u32).wrapping_neg()),
            // SAFETY: the slot is in its file, and a varying predicate is one word.
            _ => Lanes(unsafe { *self.at(slot).cast() }),
        }
    }

    #[inline(always)]
    pub fn set_mask(&mut self, slot: Slot, bits: u32) {
        debug_assert_eq!(slot.form, SlotForm::Pred);
        // SAFETY: the slot is in its file, and a varying predicate is one word.
        unsafe { *self.at(slot).cast() = bits }
    }

    #[inline(always)]
    pub fn words(&self, slot: Slot) -> [u32; WARP] {
        match self.get(slot) {
            Operand::B32(words) => *words,
            other => [other.lane(0) as u32; WARP],
        }
    }

    /// None unless the slot holds a word for each lane.
    #[inline(always)]
    pub fn as_words(&self, slot: Slot) -> Option<&[u32; WARP]> {
        // SAFETY: the slot is in its file and has this form; writes need `&mut self`.
        (slot.form == SlotForm::B32).then(|| unsafe { &*self.at(slot).cast() })
    }

    #[inline(always)]
    pub fn words_mut(&mut self, slot: Slot) -> &mut [u32; WARP] {
        assert!(slot.form == SlotForm::B32);
        // SAFETY: the slot is in its file and has this form.
        unsafe { &mut *self.at(slot).cast() }
    }

    /// Writes the given lanes and leaves the others. A uniform slot takes the first lane's value.
    #[inline(always)]
    pub fn set(&mut self, slot: Slot, lanes: Lanes, value: impl Fn(usize) -> u64) {
        let at = self.at(slot);
        let only = Some(lanes).filter(|&lanes| lanes != Lanes::ALL);
        // SAFETY: the slot is in its file and has this form.
        unsafe {
            match slot.form {
                SlotForm::Uniform => *at.cast() = value(lanes.first()),
                SlotForm::Pred => bool::store(at, only, |lane| value(lane) != 0),
                SlotForm::B32 => u32::store(at, only, |lane| value(lane) as u32),
                SlotForm::B64 => u64::store(at, only, value),
            }
        }
    }

    /// Writes a varying 32-bit slot: all of it, or `only` these lanes.
    #[inline(always)]
    pub fn set_words(&mut self, slot: Slot, only: Option<Lanes>, words: [u32; WARP]) {
        assert!(slot.form == SlotForm::B32);
        // SAFETY: the slot is in its file and has this form.
        unsafe { u32::store(self.at(slot), only.filter(|_| slot.file != File::Scratch), |lane| words[lane]) }
    }

    /// Writes one lane, or the whole of a uniform slot.
    #[inline(always)]
    pub fn set_lane(&mut self, slot: Slot, lane: usize, bits: u64) {
        let at = self.at(slot);
        let lane = lane % WARP;
        // SAFETY: the slot is in its file and has this form.
        unsafe {
            match slot.form {
                SlotForm::Uniform => *at.cast() = bits,
                SlotForm::Pred => *at.cast::<u32>() = *at.cast::<u32>() & !(1 << lane) | u32::from(bits != 0) << lane,
                SlotForm::B32 => *at.cast::<u32>().add(lane) = bits as u32,
                SlotForm::B64 => *at.cast::<u64>().add(lane) = bits,
            }
        }
    }
}

/// A Rust type as which one lane of a register can be read.
pub trait Lane: Copy + Default + Send + Sync + 'static {
    const FORM: SlotForm;

    fn from_bits(bits: u64) -> Self;

    fn to_bits(self) -> u64;

    /// # Safety
    /// `register` must point to a register of [`Self::FORM`], and `lane` be below 32.
    #[inline(always)]
    unsafe fn load(register: *const u8, lane: usize) -> Self {
        // SAFETY: as the caller promises.
        unsafe { *register.cast::<Self>().add(lane) }
    }

    /// Computes all 32 lanes, and only then writes them, so the register may be an operand too. With `only`, the
    /// other lanes keep what they held.
    ///
    /// # Safety
    /// `register` must point to a register of [`Self::FORM`].
    #[inline(always)]
    unsafe fn store(register: *mut u8, only: Option<Lanes>, value: impl Fn(usize) -> Self) {
        let register = register.cast::<[Self; WARP]>();
        let values = each_lane(value);
        // SAFETY: as the caller promises.
        let register = unsafe { &mut *register };
        match only {
            None => *register = values,
            Some(lanes) => {
                let chosen = lanes.words();
                for (lane, old) in register.iter_mut().enumerate() {
                    let keep = !(chosen[lane] as i32 as u64);
                    *old = Self::from_bits(old.to_bits() & keep | values[lane].to_bits() & !keep);
                }
            }
        }
    }
}

macro_rules! numbers {
    ($($ty:ty: $form:ident, $unsigned:ty;)*) => {$(
        impl Lane for $ty {
            const FORM: SlotForm = SlotForm::$form;

            #[inline(always)]
            fn from_bits(bits: u64) -> $ty {
                <$ty>::from_ne_bytes((bits as $unsigned).to_ne_bytes())
            }

            #[inline(always)]
            fn to_bits(self) -> u64 {
                <$unsigned>::from_ne_bytes(self.to_ne_bytes()).into()
            }
        }
    )*};
}

numbers! {
    u32: B32, u32;
    i32: B32, u32;
    f32: B32, u32;
    u64: B64, u64;
    i64: B64, u64;
    f64: B64, u64;
}

impl Lane for bool {
    const FORM: SlotForm = SlotForm::Pred;

    #[inline(always)]
    fn from_bits(bits: u64) -> bool {
        bits != 0
    }

    #[inline(always)]
    fn to_bits(self) -> u64 {
        self.into()
    }

    #[inline(always)]
    unsafe fn load(register: *const u8, lane: usize) -> bool {
        // SAFETY: as the caller promises.
        Lanes(unsafe { *register.cast() }).contains(lane)
    }

    #[inline(always)]
    unsafe fn store(register: *mut u8, only: Option<Lanes>, value: impl Fn(usize) -> bool) {
        let new = Lanes::matching(value);
        let lanes = only.unwrap_or(Lanes::ALL);
        // SAFETY: as the caller promises.
        let register = unsafe { &mut *register.cast::<u32>() };
        *register = ((Lanes(*register) - lanes) | (new & lanes)).0;
    }
}
