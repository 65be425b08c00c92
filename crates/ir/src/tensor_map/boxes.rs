//! Where each row of a box lies in the tensor.

use super::{MAX_RANK, TensorMap, Window};

/// Adjacent bytes of a box.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BoxRow {
    /// Of the first byte, even if that lies outside the tensor.
    pub address: u64,
    /// The bytes that lie inside.
    pub inside: std::ops::Range<u32>,
}

/// The rows of one copy, in the order that they have in shared memory. The dimensions turn like an odometer's wheels.
pub struct BoxRows<'a> {
    map: &'a TensorMap,
    wheels: [Odometer; MAX_RANK],
    remaining: u64,
    /// Of each row.
    pub bytes: u32,
    /// From one row to the next in shared memory. A row that is shorter than its swizzle leaves the rest as it is.
    pub pitch: u32,
}

#[derive(Clone, Copy, Default)]
struct Odometer {
    position: i64,
    step: i64,
    /// Once it gets to `end`, it goes back to `restart` and turns the next wheel.
    end: i64,
    restart: i64,
}

impl Odometer {
    fn fixed(position: i64) -> Odometer {
        Odometer { position, step: 1, end: position + 1, restart: position }
    }
}

impl TensorMap {
    /// The copy that starts at these coordinates, which [`TensorMap::check_copy`] has passed.
    pub fn rows(&self, start: &[i32], offsets: &[u32]) -> BoxRows<'_> {
        let mut wheels = [Odometer::fixed(0); MAX_RANK];
        for (wheel, &coordinate) in wheels.iter_mut().zip(start) {
            *wheel = Odometer::fixed(coordinate.into());
        }
        // Channels lie along a row, or else a copy takes one slice of them.
        let channel_axis = if self.interleave.is_some() { self.rank - 2 } else { 0 };
        let mut turn = |axis: usize, restart: i64, end: i64, offset: i64| {
            let position = i64::from(start[axis]) + offset;
            wheels[axis] =
                Odometer { position, step: self.steps[axis].into(), end: end + offset, restart: restart + offset };
        };
        let mut remaining = 1;
        match self.window {
            Window::Tile(sides) => {
                for axis in (0..self.rank).filter(|&axis| axis != channel_axis) {
                    let first = i64::from(start[axis]);
                    turn(axis, first, first + i64::from(sides[axis]), 0);
                    remaining *= u64::from(sides[axis].div_ceil(self.steps[axis]));
                }
            }
            Window::Im2col { pixels, lower, upper, .. } => {
                for (index, axis) in self.spatial_axes().enumerate() {
                    let end = self.sizes[axis] as i64 + i64::from(upper[index]);
                    turn(axis, lower[index].into(), end, offsets[index].into());
                }
                turn(self.rank - 1, 0, i64::MAX, 0);
                remaining = pixels.into();
            }
        }
        let bytes = self.interleave.unwrap_or(self.inner_side() * self.element.bytes());
        let pitch = self.interleave.or(self.swizzle).unwrap_or(bytes);
        BoxRows { map: self, wheels, remaining, bytes, pitch }
    }
}

impl BoxRows<'_> {
    /// How many rows are still to come.
    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    #[inline]
    fn current(&self) -> BoxRow {
        let map = self.map;
        let unit = i64::from(map.unit());
        let first = self.wheels[0].position * unit;
        let mut address = map.address.wrapping_add_signed(first);
        let mut is_inside = true;
        for axis in 1..map.rank {
            let position = self.wheels[axis].position as u64;
            is_inside &= position < map.sizes[axis];
            // Triton's ragged tensors count on addresses that wrap round.
            address = address.wrapping_add(position.wrapping_mul(map.strides[axis - 1]));
        }
        let within_row = |byte: i64| (byte - first).clamp(0, self.bytes.into()) as u32;
        BoxRow { address, inside: if is_inside { within_row(0)..within_row(map.sizes[0] as i64 * unit) } else { 0..0 } }
    }
}

impl Iterator for BoxRows<'_> {
    type Item = BoxRow;

    #[inline]
    fn next(&mut self) -> Option<BoxRow> {
        self.remaining = self.remaining.checked_sub(1)?;
        let row = self.current();
        for wheel in &mut self.wheels {
            wheel.position += wheel.step;
            if wheel.position < wheel.end {
                break;
            }
            wheel.position = wheel.restart;
        }
        Some(row)
    }
}
