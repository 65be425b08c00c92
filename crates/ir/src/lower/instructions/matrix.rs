//! The warp's matrix instructions. Products are one operation; fragments move by ordinary loads and stores.
//!
//! The lanes of these instructions meet, and no lane can tell which of them touches an element. So each access to
//! memory stands between two meetings of the warp.

use numeric::matrix::{
    BitProduct, Fragment, FragmentLayout, MatrixElement, MatrixOrder, MatrixRole, Mma, MmaFamily, MmaShape, Selector,
    TileMove,
};
use numeric::{Float, Rounding};
use ptx::Operand;

use super::float::ROUNDINGS;
use crate::lower::code::{Exprs, FunctionEmitter};
use crate::lower::form::Modifiers;
use crate::lower::operands::{AddressOperand, immediate};
use crate::lower::{Expr, LowerResult, Lowering, refuse};
use crate::{Collective, MemoryAccess, Op, Space, Special, Type};

pub(super) const ELEMENTS: &[(&str, MatrixElement)] = &[
    ("f16", MatrixElement::Float(Float::F16)),
    ("bf16", MatrixElement::Float(Float::BF16)),
    ("tf32", MatrixElement::Float(Float::TF32)),
    ("f32", MatrixElement::Float(Float::F32)),
    ("f64", MatrixElement::Float(Float::F64)),
    ("e4m3", MatrixElement::Float(Float::E4M3)),
    ("e5m2", MatrixElement::Float(Float::E5M2)),
    ("s32", MatrixElement::S32),
    ("s8", MatrixElement::S8),
    ("u8", MatrixElement::U8),
    ("s4", MatrixElement::S4),
    ("u4", MatrixElement::U4),
    ("b1", MatrixElement::B1),
];
const ORDERS: &[(&str, MatrixOrder)] = &[("row", MatrixOrder::RowMajor), ("col", MatrixOrder::ColumnMajor)];
const SPACES: &[(&str, Space)] =
    &[("global", Space::Global), ("shared", Space::Shared), ("shared::cta", Space::Shared)];
const HALF: MatrixElement = MatrixElement::Float(Float::F16);

pub(super) fn together<'a>(
    code: &'a FunctionEmitter,
    collective: Collective,
    operands: &[Expr<'a>],
    results: &[Type],
) -> Exprs<'a> {
    code.emit(Op::Collective(collective), &[&[code.word(u32::MAX)], operands].concat(), results)
}

fn in_step<T>(code: &FunctionEmitter, access: impl FnOnce() -> T) -> T {
    together(code, Collective::Sync, &[], &[]);
    let result = access();
    together(code, Collective::Sync, &[], &[]);
    result
}

fn exchange<'a>(code: &'a FunctionEmitter, tiles: TileMove, registers: &[Expr<'a>]) -> Exprs<'a> {
    together(code, Collective::Tiles(tiles), registers, &[Type::B32; 4][..tiles.results()])
}

fn lane(code: &FunctionEmitter) -> Expr<'_> {
    code.value(Op::Special(Special::Lane), &[], Type::B32)
}

pub(super) fn take_sync(form: &mut Modifiers) -> LowerResult {
    form.flag("aligned");
    form.one_of(&["sync"]).map(drop)
}

pub(super) fn take_shape(form: &mut Modifiers) -> LowerResult<MmaShape> {
    let shape = form.take(|name| {
        let (m, rest) = name.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some(MmaShape { m: m.parse().ok()?, n: n.parse().ok()?, k: k.parse().ok()? })
    });
    shape.map_or_else(|| refuse("its shape is missing"), Ok)
}

pub(super) fn register_type(element: MatrixElement) -> ptx::Type {
    match element {
        MatrixElement::Float(Float::F64) => ptx::Type::F64,
        MatrixElement::Float(Float::F32) => ptx::Type::F32,
        _ => ptx::Type::B32,
    }
}

/// `wmma` gives its `f16` multiplicands eight registers in every shape, by repeating those that it needs.
fn wmma_registers(fragment: Fragment) -> usize {
    if fragment.element == HALF && fragment.role != MatrixRole::Accumulator { 8 } else { fragment.registers() }
}

pub(super) fn selector(operand: &Operand) -> LowerResult<Selector> {
    u8::try_from(immediate(operand)?).map(Selector).or_else(|_| refuse("its sparsity selector is too large"))
}

pub fn mma(l: &mut Lowering) -> LowerResult {
    // Metadata that is in order means what any other does.
    let is_sparse = l.form.any_of(&["sp", "sp::ordered_metadata"]).is_some();
    let (mut mma, [a, b]) = take_product(&mut l.form)?;
    if mma.shape == (MmaShape { m: 8, n: 8, k: 4 }) && mma.a == HALF {
        mma.layout = FragmentLayout::Quads { a, b };
    } else if [a, b] != [MatrixOrder::RowMajor, MatrixOrder::ColumnMajor] {
        return refuse("this shape is known only with `.row.col`");
    }
    if !is_sparse {
        return multiply(l, mma, l.form.operands()?, None, Fragment::registers);
    }
    let [matrices @ .., metadata, chosen] = l.form.operands::<6>()?;
    mma.sparse = Some(selector(chosen)?);
    multiply(l, mma, matrices, Some(metadata), Fragment::registers)
}

pub fn wmma(l: &mut Lowering) -> LowerResult {
    match l.form.one_of(&["load", "store", "mma"])? {
        "load" => load_fragment(l),
        "store" => store_fragment(l),
        // Fragments do not depend on the order in which their matrices lay in memory.
        _ => take_product(&mut l.form).and_then(|(mma, _)| multiply(l, mma, l.form.operands()?, None, wmma_registers)),
    }
}

fn take_product(form: &mut Modifiers) -> LowerResult<(Mma, [MatrixOrder; 2])> {
    take_sync(form)?;
    let shape = take_shape(form)?;
    let orders = [form.choice(ORDERS)?, form.choice(ORDERS)?];
    let mut mma = match std::iter::from_fn(|| form.option(ELEMENTS)).collect::<Vec<_>>()[..] {
        [d, c] if form.opcode == "wmma" => Mma::new(shape, [d, HALF, HALF, c]),
        [d, a, b, c] => Mma::new(shape, [d, a, b, c]),
        _ => return refuse("one of its types is not supported"),
    };
    if form.opcode == "wmma" {
        mma.family = MmaFamily::Wmma;
    }
    match mma.a {
        MatrixElement::B1 => {
            form.one_of(&["popc"])?;
            mma.bit_product = form.choice(&[("and", BitProduct::And), ("xor", BitProduct::Xor)])?;
        }
        MatrixElement::Float(Float::F64) => mma.rounding = form.option(ROUNDINGS).unwrap_or(Rounding::Nearest),
        MatrixElement::Float(Float::E4M3 | Float::E5M2) => _ = form.flag("kind::f8f6f4"),
        MatrixElement::Float(_) => {}
        _ => mma.satfinite = form.flag("satfinite"),
    }
    Ok((mma, orders))
}

fn multiply<'a>(
    l: &mut Lowering<'a>,
    mma: Mma,
    [destination, sources @ ..]: &[Operand<'a>; 4],
    metadata: Option<&Operand<'a>>,
    registers: fn(Fragment) -> usize,
) -> LowerResult {
    if !mma.exists() {
        return refuse("its shape and types do not go together");
    }
    let mut operands = Vec::new();
    for (source, fragment) in sources.iter().zip(mma.fragments()) {
        let values = l.read_vector(source, register_type(fragment.element), registers(fragment) as u32)?;
        operands.extend_from_slice(&values[..fragment.registers()]);
    }
    if let Some(metadata) = metadata {
        operands.push(l.word(metadata)?);
    }
    let results = together(l.code, Collective::Matrix(mma), &operands, &mma.result_types());
    l.write_vector(destination, register_type(mma.d), &results)
}

/// A matrix of `wmma` in memory. Its lines are its rows or its columns, whichever lie in one piece.
struct Stored {
    fragment: Fragment,
    order: MatrixOrder,
    space: Space,
}

impl Stored {
    fn take(form: &mut Modifiers, roles: &[(&str, MatrixRole)]) -> LowerResult<Stored> {
        take_sync(form)?;
        let role = form.choice(roles)?;
        let shape = take_shape(form)?;
        let element = form.choice(ELEMENTS)?;
        let fragment = Fragment { role, shape, element, layout: FragmentLayout::Tiled };
        let stored =
            Stored { fragment, order: form.choice(ORDERS)?, space: form.option(SPACES).unwrap_or(Space::Generic) };
        let has_fragment = |&(_, input): &(&str, MatrixElement)| {
            let mut products = ELEMENTS.iter().map(|&(_, sum)| Mma::new(shape, [sum, input, input, sum]));
            products.any(|mma| mma.exists() && mma.fragments().contains(&fragment))
        };
        if !ELEMENTS.iter().any(has_fragment) || element.bits() * (stored.run() as u32) < 8 {
            return refuse("its shape, type and order do not go together");
        }
        Ok(stored)
    }

    /// A row and a column, as a line and a place along it.
    fn by_lines(&self, [row, column]: [usize; 2]) -> [u32; 2] {
        if self.order == MatrixOrder::RowMajor { [row, column] } else { [column, row] }.map(|index| index as u32)
    }

    /// How many of a lane's elements are neighbours in memory.
    fn run(&self) -> usize {
        let is_along_lines = self.fragment.runs_down() == (self.order == MatrixOrder::ColumnMajor);
        if is_along_lines { self.fragment.run() } else { 1 }
    }

    /// One access for each run of the lane's elements, in their order.
    fn accesses<'a>(
        &self,
        l: &mut Lowering<'a>,
        address: &Operand<'a>,
        stride: Option<&Operand<'a>>,
    ) -> LowerResult<Vec<(MemoryAccess, Expr<'a>)>> {
        let fragment = self.fragment;
        let bits = self.fragment.element.bits();
        let AddressOperand { space, base, offset } = l.address(address, self.space)?;
        let stride = match stride {
            Some(stride) => l.word(stride)?,
            None => l.code.word(self.by_lines(fragment.size())[1]),
        };
        let line_bytes = if bits < 8 { stride >> (8 / bits).ilog2() } else { stride }.to(base.ty) * bits.div_ceil(8);
        // The origin moves evenly with a lane's group, and with its place in the group.
        let lane = lane(l.code);
        let first = [(lane >> 2, 4), (lane & 3, 1)].into_iter().fold(base + offset, |first, (count, next_lane)| {
            let [lines, along] = self.by_lines(fragment.lane_origin(next_lane));
            let count = count.to(base.ty);
            first + count * (line_bytes * lines + along * bits / 8)
        });
        let run_bytes = self.run() as u32 * bits / 8;
        let element_bytes = run_bytes.min(fragment.element.ty().bits() / 8);
        let access = MemoryAccess::new(space, element_bytes as u8, (run_bytes / element_bytes) as u8);
        let places = (0..fragment.elements()).step_by(self.run()).map(|index| self.by_lines(fragment.offset(index)));
        let place = |[lines, along]: [u32; 2]| {
            (MemoryAccess { offset: (along * bits / 8) as i32, ..access }, first + line_bytes * lines)
        };
        Ok(places.map(place).collect())
    }
}

fn load_fragment(l: &mut Lowering) -> LowerResult {
    let stored =
        Stored::take(&mut l.form, &[("a", MatrixRole::A), ("b", MatrixRole::B), ("c", MatrixRole::Accumulator)])?;
    let ([destination, address], stride) = l.form.operands_and_optional()?;
    let code = l.code;
    let fragment = stored.fragment;
    let accesses = stored.accesses(l, address, stride)?;
    let load = |&(access, address): &(MemoryAccess, Expr)| {
        code.emit(Op::Load(access), &[address], &vec![access.element_type(); access.count.into()])
    };
    let pieces: Vec<_> = in_step(code, || accesses.iter().flat_map(load).collect());
    let registers = pieces.chunks(pieces.len() / fragment.registers());
    let registers: Vec<_> =
        registers.map(|parts| code.pack(parts, 8 * u32::from(accesses[0].0.element_bytes))).collect();
    let repeated: Vec<_> = registers.into_iter().cycle().take(wmma_registers(fragment)).collect();
    l.write_vector(destination, register_type(fragment.element), &repeated)
}

fn store_fragment(l: &mut Lowering) -> LowerResult {
    let stored = Stored::take(&mut l.form, &[("d", MatrixRole::Accumulator)])?;
    let ([address, source], stride) = l.form.operands_and_optional()?;
    let code = l.code;
    let fragment = stored.fragment;
    let accesses = stored.accesses(l, address, stride)?;
    let registers = l.read_vector(source, register_type(fragment.element), fragment.registers() as u32)?;
    let bits = 8 * u32::from(accesses[0].0.element_bytes);
    let mut pieces = registers.iter().flat_map(|&register| {
        (0..register.ty.bits()).step_by(bits as usize).map(move |start| register.field(start, bits))
    });
    in_step(code, || {
        for (access, address) in accesses {
            let operands: Vec<_> = [address].into_iter().chain(pieces.by_ref().take(access.count.into())).collect();
            code.effect(Op::Store(access), &operands);
        }
    });
    Ok(())
}

/// The tiles of `ldmatrix` or `stmatrix`. Lane `8 * tile + row` moves that row, all 16 bytes at once as on a GPU.
struct Tiles {
    count: u8,
    transposed: bool,
    space: Space,
}

impl Tiles {
    fn take(form: &mut Modifiers) -> LowerResult<Tiles> {
        take_sync(form)?;
        form.one_of(&["m8n8"])?;
        form.one_of(&["b16"])?;
        let count = form.choice(&[("x1", 1), ("x2", 2), ("x4", 4)])?;
        let space = form.option(&SPACES[1..]);
        Ok(Tiles { count, transposed: form.flag("trans"), space: space.unwrap_or(Space::Generic) })
    }

    /// Emits `access` for the lanes that have a row, once all have come.
    fn move_rows(&self, code: &FunctionEmitter, address: AddressOperand, access: impl FnOnce(MemoryAccess)) {
        let row = MemoryAccess { offset: address.offset, ..MemoryAccess::new(address.space, 4, 4) };
        together(code, Collective::Sync, &[], &[]);
        if self.count == 4 {
            access(row)
        } else {
            code.when(lane(code).below(8 * u32::from(self.count)), || access(row))
        }
    }
}

pub fn move_tiles(l: &mut Lowering) -> LowerResult {
    let tiles = Tiles::take(&mut l.form)?;
    if l.form.opcode == "ldmatrix" { load_tiles(l, tiles) } else { store_tiles(l, tiles) }
}

fn load_tiles(l: &mut Lowering, tiles: Tiles) -> LowerResult {
    let [destination, address] = l.form.operands()?;
    let code = l.code;
    let address = l.address(address, tiles.space)?;
    let row = [(); 4].map(|()| code.builder().variable(Type::B32));
    row.iter().for_each(|&word| code.write(word, code.word(0)));
    tiles.move_rows(code, address, |access| {
        let loaded = code.emit(Op::Load(access), &[address.base], &[Type::B32; 4]);
        row.iter().zip(loaded).for_each(|(&word, value)| code.write(word, value));
    });
    let deal = TileMove::Deal { tiles: tiles.count, transposed: tiles.transposed };
    l.write_vector(destination, ptx::Type::B32, &exchange(code, deal, &row.map(|word| code.read(word))))
}

fn store_tiles(l: &mut Lowering, tiles: Tiles) -> LowerResult {
    let [address, source] = l.form.operands()?;
    let code = l.code;
    let address = l.address(address, tiles.space)?;
    let registers = l.read_vector(source, ptx::Type::B32, tiles.count.into())?;
    let mut operands =
        exchange(code, TileMove::Collect { tiles: tiles.count, transposed: tiles.transposed }, &registers);
    operands.insert(0, address.base);
    tiles.move_rows(code, address, |access| code.effect(Op::Store(access), &operands));
    together(code, Collective::Sync, &[], &[]);
    Ok(())
}

pub fn movmatrix(l: &mut Lowering) -> LowerResult {
    take_sync(&mut l.form)?;
    for required in ["m8n8", "trans", "b16"] {
        l.form.one_of(&[required])?;
    }
    let [destination, source] = l.form.operands()?;
    let tile = l.word(source)?;
    l.write(destination, ptx::Type::B32, exchange(l.code, TileMove::Transpose, &[tile])[0])
}
