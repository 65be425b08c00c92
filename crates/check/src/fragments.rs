//! Where the elements of tensor cores' matrices lie in a warp's registers, for those who follow values through them.

use engine::WARP;
use numeric::matrix::{Fragment, TileMove};

/// Sixteen bits of an operand.
#[derive(Clone, Copy)]
pub struct HalfWord {
    pub register: usize,
    pub lane: usize,
    /// 0 for the lower one.
    pub half: usize,
}

/// Each element's register, lane, bits and position in the matrix.
pub fn elements(fragment: Fragment) -> impl Iterator<Item = (usize, usize, u64, [usize; 2])> {
    let packed = fragment.element.per_register();
    let width = fragment.element.bits();
    (0..WARP).flat_map(move |lane| {
        (0..fragment.elements()).map(move |index| {
            let [row, column] = fragment.lane_origin(lane);
            let [down, across] = fragment.offset(index);
            let bits = (u64::MAX >> (64 - width)) << ((index % packed) as u32 * width);
            (index / packed, lane, bits, [row + down, column + across])
        })
    })
}

/// For each result and lane, where its lower and its upper half come from. None for one that gets zeros.
pub fn sources_of_halves(tiles: TileMove) -> [[[Option<HalfWord>; 2]; WARP]; 4] {
    // The halves are numbered from 1 and moved.
    let mut numbers = [[0; WARP]; 4];
    for (word, halves) in (0..).zip(numbers[..tiles.operands()].as_flattened_mut()) {
        *halves = (2 * word + 1) | (2 * word + 2) << 16;
    }
    tiles.apply(&mut numbers);
    let half = |number: u32| {
        let source = (number as usize & 0xffff).checked_sub(1)?;
        Some(HalfWord { register: source / 2 / WARP, lane: source / 2 % WARP, half: source % 2 })
    };
    numbers.map(|register| register.map(|word| [half(word), half(word >> 16)]))
}
