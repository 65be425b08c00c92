//! One warp's part of a `wgmma`, done at once: it fetches its fragments from shared memory, and multiplies them.

use bytemuck::cast_mut;
use ir::wgmma::{LINE_BYTES, Major, MatrixDescriptor, Wgmma};
use numeric::matrix::{MatrixElement, MatrixRole, TileMove, WarpRegister};

use super::matrix::{self, with_room};
use super::{CollectiveListener, LaneGroups};
use crate::{
    At, FaultKind, KernelEvent, Lanes, Operand, Region, SharedStrip, WARP, WARPGROUP, WgmmaProduct, vectorised,
};

/// The lines of a tile.
const LINES: u32 = 8;
const SWIZZLE_PERIOD: u32 = 1024;

type SharedLine = [u8; LINE_BYTES as usize];

/// A `wgmma` with the operands that are the same in all lanes.
struct Issued {
    wgmma: Wgmma,
    a: Option<InShared>,
    b: InShared,
    accumulates: bool,
}

/// The part of a matrix that one warp reads.
#[derive(Clone, Copy)]
struct InShared {
    role: MatrixRole,
    descriptor: MatrixDescriptor,
    major: Major,
    /// The first of its tiles along `m` or `n`.
    first: u32,
    /// How many tiles it has along `m` or `n`.
    width: u32,
    /// How many along `k`.
    depth: u32,
}

impl InShared {
    /// The addresses of a tile's lines.
    #[inline(always)]
    fn lines(&self, outer: u32, depth: u32) -> [u32; LINES as usize] {
        self.descriptor.lines(self.major, self.first + outer, depth)
    }

    /// Fills in the registers of its fragment.
    #[inline(always)]
    fn fetch(&self, shared: &[SharedLine], registers: &mut [WarpRegister]) -> Result<(), FaultKind> {
        // With the usual stride, each tile is swizzled as the one before.
        let stride = self.lines(1, 0)[0].wrapping_sub(self.lines(0, 0)[0]);
        let repeats = self.major == Major::K && stride.is_multiple_of(SWIZZLE_PERIOD);
        for depth in 0..self.depth {
            let mut numbers = [0; LINES as usize];
            for outer in 0..self.width {
                numbers = match repeats && outer > 0 {
                    true => numbers.map(|number| number + stride / LINE_BYTES),
                    false => self.lines(outer, depth).map(|address| address / LINE_BYTES),
                };
                // A fragment's tiles are numbered down its matrix first.
                let index =
                    if self.role == MatrixRole::A { depth * self.width + outer } else { outer * self.depth + depth };
                let tile = cast_mut::<_, [SharedLine; LINES as usize]>(&mut registers[index as usize]);
                for (line, &number) in tile.iter_mut().zip(&numbers) {
                    let Some(found) = shared.get(number as usize) else {
                        return Err(self.overrun(number * LINE_BYTES, shared));
                    };
                    *line = *found;
                }
            }
        }
        if self.major == Major::Outer {
            matrix::move_tiles(TileMove::Transpose, registers);
        }
        Ok(())
    }

    #[cold]
    fn overrun(&self, address: u32, shared: &[SharedLine]) -> FaultKind {
        FaultKind::BadDescriptor(format!(
            "`wgmma` reads {:?} at offset {address} of shared memory, which ends at {}. Its descriptor says: {}",
            self.role,
            size_of_val(shared),
            self.descriptor
        ))
    }

    /// `origin` is the address of the block's shared memory.
    fn list(&self, origin: u32, strips: &mut Vec<SharedStrip>) {
        for outer in 0..self.width {
            let mut tiles = [[0; LINES as usize]; 4];
            let tiles = &mut tiles[..self.depth as usize];
            (0..).zip(&mut *tiles).for_each(|(depth, tile)| *tile = self.lines(outer, depth));
            let first = (outer * LINES) as u16;
            for line in 0..LINES as u16 {
                let lines =
                    if self.major == Major::K { first + line..first + line + 1 } else { first..first + LINES as u16 };
                for tile in &*tiles {
                    let address = origin + tile[usize::from(line)];
                    push(strips, SharedStrip { address, bytes: LINE_BYTES, role: self.role, lines: lines.clone() });
                }
            }
        }
    }
}

/// Joins it to the last, if they are neighbours and matter to the same one row or column.
#[inline]
fn push(strips: &mut Vec<SharedStrip>, strip: SharedStrip) {
    let is_alike =
        |last: &&mut SharedStrip| last.role == strip.role && last.lines == strip.lines && strip.lines.len() == 1;
    match strips.last_mut().filter(is_alike) {
        Some(last) if last.address + last.bytes == strip.address || strip.address + strip.bytes == last.address => {
            last.address = last.address.min(strip.address);
            last.bytes += strip.bytes;
        }
        _ => strips.push(strip),
    }
}

impl Issued {
    /// Calls `tell` with what an observer is to hear of it.
    fn describe(&self, shared: Region, tell: impl FnOnce(&WgmmaProduct<'_>)) {
        let mut strips = Vec::with_capacity(((self.b.width + 2) * self.b.depth * LINES) as usize);
        self.a.iter().chain([&self.b]).for_each(|matrix| matrix.list(shared.start as u32, &mut strips));
        tell(&WgmmaProduct {
            strips: &strips,
            columns: self.wgmma.product.shape.n,
            accumulators: self.wgmma.accumulators() as u16,
            registers_of_a: if self.a.is_some() { 0 } else { Wgmma::REGISTERS_OF_A as u16 },
            accumulates: self.accumulates,
            mma: self.wgmma.product,
            shared,
        });
    }
}

impl LaneGroups<'_, '_> {
    pub(super) fn wgmma(
        &mut self,
        wgmma: Wgmma,
        at: &At,
        listener: Option<CollectiveListener<'_, '_>>,
        shared: Region,
    ) -> Result<(), FaultKind> {
        let issued = self.issue(wgmma, at.warp)?;
        let mut is_vetoed = false;
        if let Some(listener) = listener {
            vectorised(
                #[inline(always)]
                || {
                    self.announce(listener, |observer, shadows| {
                        issued.describe(shared, |product| {
                            observer.hear(&mut KernelEvent::Multiplies {
                                at,
                                product,
                                shadows,
                                vetoed: &mut is_vetoed,
                            });
                        });
                    });
                },
            );
        }
        self.multiply_from(&issued, (!is_vetoed).then_some(shared))
    }

    /// `warp` is its number in the block.
    fn issue(&self, wgmma: Wgmma, warp: u32) -> Result<Issued, FaultKind> {
        let positions = wgmma.positions();
        let shape = wgmma.product.shape;
        let descriptor = |position, name| self.agreed(position, name).map(MatrixDescriptor::new);
        let a = |major| -> Result<_, FaultKind> {
            let descriptor = descriptor(positions.a, "descriptor of A")?;
            Ok(InShared { role: MatrixRole::A, descriptor, major, first: warp % WARPGROUP * 2, width: 2, depth: 2 })
        };
        let b = InShared {
            role: MatrixRole::B,
            descriptor: descriptor(positions.b, "descriptor of B")?,
            major: wgmma.b,
            first: 0,
            width: u32::from(shape.n) / LINES,
            depth: u32::from(shape.k) * wgmma.product.b.bits() / (8 * LINE_BYTES),
        };
        let accumulates = self.agreed(positions.accumulates, "`scale-d`")? != 0;
        Ok(Issued { wgmma, a: wgmma.a.map(a).transpose()?, b, accumulates })
    }

    /// An operand that all lanes must agree on.
    fn agreed(&self, position: usize, name: &str) -> Result<u64, FaultKind> {
        if let [group] = &*self.0
            && let Operand::Uniform(value) = group.registers.get(group.control.operands[position])
        {
            return Ok(value);
        }
        let values = self.doubles(position);
        let present = self.present();
        let first = present.first();
        match (present - Lanes::matching(|lane| values[lane] == values[first])).into_iter().next() {
            None => Ok(values[first]),
            Some(other) => Err(FaultKind::IllegalOperand(format!(
                "`wgmma` needs the same {name} in all threads, but lane {first} has {:#x} and lane {other} has {:#x}",
                values[first], values[other]
            ))),
        }
    }

    /// Without `shared`, it reads zeros.
    fn multiply_from(&mut self, issued: &Issued, shared: Option<Region>) -> Result<(), FaultKind> {
        let Issued { wgmma, .. } = issued;
        let positions = wgmma.positions();
        let shared = shared.map(|region| match region.locate(region.start, region.bytes) {
            Some(data) if region.bytes > 0 => {
                // SAFETY: the region vouches for its bytes, and only this CPU thread runs the block.
                unsafe { std::slice::from_raw_parts(data, region.bytes as usize) }.as_chunks().0
            }
            _ => &[],
        });
        vectorised(
            #[inline(always)]
            || {
                let mut a = [[0; WARP]; Wgmma::REGISTERS_OF_A];
                match (issued.a, shared) {
                    (Some(matrix), Some(shared)) => matrix.fetch(shared, &mut a)?,
                    (Some(_), None) => {}
                    (None, _) => self.read_registers(positions.a, &mut a),
                }
                if wgmma.negates {
                    let signs = sign_bits(wgmma.product.a);
                    a.as_flattened_mut().iter_mut().for_each(|word| *word ^= signs);
                }
                let metadata = wgmma.product.sparse.map(|_| self.words(positions.metadata));
                let position = issued.accumulates.then_some(positions.accumulators);
                with_room(
                    (issued.b.width * issued.b.depth) as usize,
                    #[inline(always)]
                    |b| {
                        match shared {
                            Some(shared) => issued.b.fetch(shared, b)?,
                            None => b.fill([0; WARP]),
                        }
                        self.accumulate(&wgmma.product, &a, b, metadata.as_ref(), position);
                        Ok(())
                    },
                )
            },
        )
    }
}

/// Of all the floats in a word.
fn sign_bits(element: MatrixElement) -> u32 {
    (1..=element.per_register() as u32).fold(0, |signs, count| signs | 1 << (count * element.bits() - 1))
}
