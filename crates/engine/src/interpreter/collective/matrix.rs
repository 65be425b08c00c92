//! A warp's matrix products, and the moves of their tiles.

use std::cell::Cell;
use std::ops::Range;

use numeric::matrix::{Mma, TileMove, WarpRegister};
use smallvec::SmallVec;

use super::LaneGroups;
use crate::registers::{Registers, Slot, SlotForm};
use crate::{Lanes, WARP, vectorised};

/// The registers of `C` and `D`, by their numbers. A product is done with one of `C` before it writes that of `D`.
pub trait Accumulators {
    fn count(&self) -> usize;

    fn old(&self, number: usize) -> &WarpRegister;

    fn new_mut(&mut self, number: usize) -> &mut WarpRegister;
}

impl Accumulators for Vec<WarpRegister> {
    fn count(&self) -> usize {
        self.len()
    }

    fn old(&self, number: usize) -> &WarpRegister {
        &self[number]
    }

    fn new_mut(&mut self, number: usize) -> &mut WarpRegister {
        &mut self[number]
    }
}

/// Those of an instruction that all lanes run together. Its results never share a slot with its operands.
struct InSlots<'a> {
    registers: &'a mut Registers,
    /// Each holds words, or else zero. Empty if all are zero.
    old: &'a [Slot],
    new: &'a [Slot],
}

impl Accumulators for InSlots<'_> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.new.len()
    }

    #[inline(always)]
    fn old(&self, number: usize) -> &WarpRegister {
        static ZEROS: WarpRegister = [0; WARP];
        self.old.get(number).and_then(|&slot| self.registers.as_words(slot)).unwrap_or(&ZEROS)
    }

    #[inline(always)]
    fn new_mut(&mut self, number: usize) -> &mut WarpRegister {
        self.registers.words_mut(self.new[number])
    }
}

/// Lends registers that hold anything. Clearing new ones would take a good part of a product's time.
#[inline(always)]
pub(super) fn with_room<T>(count: usize, body: impl FnOnce(&mut [WarpRegister]) -> T) -> T {
    thread_local! {
        static WORDS: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
    }
    let mut words = WORDS.take();
    words.resize(words.len().max((count + 1) * WARP), 0);
    let first = words.as_ptr().align_offset(size_of::<WarpRegister>()) % WARP;
    let result = body(&mut words[first..].as_chunks_mut().0[..count]);
    WORDS.set(words);
    result
}

impl LaneGroups<'_, '_> {
    pub(super) fn move_tiles(&mut self, tiles: TileMove) {
        vectorised(
            #[inline(always)]
            || {
                let mut registers = [[0; WARP]; 4];
                self.read_registers(1, &mut registers[..tiles.operands()]);
                move_tiles(tiles, &mut registers[..tiles.operands().max(tiles.results())]);
                self.set_registers(0, &registers[..tiles.results()]);
            },
        );
    }

    pub(super) fn multiply(&mut self, product: &Mma) {
        if product.c != product.d || product.d.bits() == 64 {
            return self.multiply_any(product);
        }
        vectorised(
            #[inline(always)]
            || {
                let [a, b, c, _] = product.fragments();
                let position = 1 + a.registers() + b.registers();
                let metadata = product.sparse.map(|_| self.words(position + c.registers()));
                with_room(
                    position - 1,
                    #[inline(always)]
                    |factors| {
                        self.read_registers(1, factors);
                        let (a, b) = factors.split_at(a.registers());
                        self.accumulate(product, a, b, metadata.as_ref(), Some(position));
                    },
                );
            },
        );
    }

    /// `position` is where `C` starts among the operands, or None if it is zero.
    #[inline(always)]
    pub(super) fn accumulate(
        &mut self,
        product: &Mma,
        a: &[WarpRegister],
        b: &[WarpRegister],
        metadata: Option<&WarpRegister>,
        position: Option<usize>,
    ) {
        let control = self.0[0].control;
        let old = position.map_or(&[][..], |position| &control.operands[position..][..control.results.len()]);
        if let [group] = &mut *self.0
            && group.lanes == Lanes::ALL
            && old.iter().all(|&slot| slot.form() == SlotForm::B32 || group.registers.get(slot).lane(0) == 0)
        {
            let sums = &mut InSlots { registers: group.registers, old, new: &control.results };
            return multiply(product, a, b, metadata, sums);
        }
        let mut sums = vec![[0; WARP]; control.results.len()];
        if let Some(position) = position {
            self.read_registers(position, &mut sums);
        }
        multiply(product, a, b, metadata, &mut sums);
        self.set_registers(0, &sums);
    }

    fn multiply_any(&mut self, product: &Mma) {
        let control = self.0[0].control;
        let operands: SmallVec<[_; 24]> = (1..control.operands.len()).map(|position| self.doubles(position)).collect();
        let mut results: SmallVec<[_; 8]> = smallvec::smallvec![[0; WARP]; control.results.len()];
        by_definition(product, &operands, &mut results);
        results.iter().enumerate().for_each(|(position, values)| self.set(position, |lane| values[lane]));
    }
}

#[inline]
pub(super) fn move_tiles(tiles: TileMove, registers: &mut [WarpRegister]) {
    #[cfg(target_arch = "x86_64")]
    if super::avx2::move_tiles(tiles, registers) {
        return;
    }
    tiles.apply(registers);
}

/// `C` and `D` must have the same type, which is not `f64`.
#[inline]
fn multiply(
    product: &Mma,
    a: &[WarpRegister],
    b: &[WarpRegister],
    metadata: Option<&WarpRegister>,
    sums: &mut impl Accumulators,
) {
    #[cfg(target_arch = "x86_64")]
    if super::avx2::multiply(product, a, b, metadata, sums) {
        return;
    }
    multiply_plainly(product, a, b, metadata, sums, 0..sums.count());
}

/// `registers` are the numbers of the product's among `sums`.
#[inline(never)]
pub(super) fn multiply_plainly(
    product: &Mma,
    a: &[WarpRegister],
    b: &[WarpRegister],
    metadata: Option<&WarpRegister>,
    sums: &mut impl Accumulators,
    registers: Range<usize>,
) {
    let c: Vec<_> = registers.clone().map(|number| *sums.old(number)).collect();
    let operands: Vec<_> = a.iter().chain(b).chain(&c).chain(metadata).map(|words| words.map(u64::from)).collect();
    let mut results = vec![[0; WARP]; c.len()];
    by_definition(product, &operands, &mut results);
    for (number, result) in registers.zip(&results) {
        *sums.new_mut(number) = result.map(|bits| bits as u32);
    }
}

#[inline(never)]
fn by_definition(product: &Mma, operands: &[[u64; WARP]], results: &mut [[u64; WARP]]) {
    vectorised(
        #[inline(always)]
        || product.multiply(operands, results),
    );
}
