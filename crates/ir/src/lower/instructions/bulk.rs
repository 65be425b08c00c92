//! Bulk and tensor copies, `st.async` and `red.async`, and the instructions that edit a tensor map.

use ptx::Operand;
use ptx::Type::{B32, B64, F32, F64, S32, S64, U16, U32, U64};

use super::memory::{SCOPES, VectorShape, fetch, take_space};
use crate::lower::code::Exprs;
use crate::lower::operands::{AddressOperand, immediate, to_generic};
use crate::lower::{Expr, LowerResult, Lowering, refuse};
use crate::tensor_map::layout::{self, Field};
use crate::{
    Async, Bulk, BulkElement, BulkExtent, BulkReduction, BulkRoute, Collective, MemoryAccess, Op, Proxy,
    ReduceOperator, Space,
};
use crate::{Special, TensorMap, Type};

pub const COMPLETES_ON_MBARRIER: &str = "mbarrier::complete_tx::bytes";

const RANKS: &[(&str, u8)] = &[("1d", 1), ("2d", 2), ("3d", 3), ("4d", 4), ("5d", 5)];

const ELEMENTS: &[(&str, BulkElement)] = &[
    ("b32", BulkElement::U32),
    ("u32", BulkElement::U32),
    ("s32", BulkElement::S32),
    ("b64", BulkElement::U64),
    ("u64", BulkElement::U64),
    ("s64", BulkElement::S64),
    ("f16", BulkElement::F16),
    ("bf16", BulkElement::Bf16),
    ("f32", BulkElement::F32),
    ("f64", BulkElement::F64),
];

/// The operands of an instruction, which it takes from the front.
struct OperandQueue<'a>(std::slice::Iter<'a, Operand<'a>>);

impl<'a> OperandQueue<'a> {
    fn next(&mut self, l: &Lowering<'a>) -> LowerResult<&'a Operand<'a>> {
        self.0.next().map_or_else(|| l.form.miscounted(), Ok)
    }

    fn word(&mut self, l: &mut Lowering<'a>) -> LowerResult<Expr<'a>> {
        l.word(self.next(l)?)
    }

    fn address(&mut self, l: &mut Lowering<'a>, space: Space) -> LowerResult<Expr<'a>> {
        Ok(whole(l.address(self.next(l)?, space)?))
    }

    /// `[map, {x, y}]`: gives the map's generic address, and adds the coordinates to `details`.
    fn tensor(&mut self, l: &mut Lowering<'a>, rank: u8, details: &mut Exprs<'a>) -> LowerResult<Expr<'a>> {
        let Operand::Coordinates(parts) = self.next(l)? else { return refuse("a tensor needs a map and coordinates") };
        let [Operand::Name(map), coordinates] = &parts[..] else {
            return refuse("a tensor needs a map and coordinates");
        };
        details.extend(l.read_vector(coordinates, S32, rank.into())?);
        let map = l.address(&Operand::Address { base: Some(map), offset: 0 }, Space::Generic)?;
        Ok(to_generic(map.base, map.space))
    }

    fn end(self, l: &Lowering<'a>) -> LowerResult {
        if self.0.len() == 0 { Ok(()) } else { l.form.miscounted() }
    }
}

/// An address as one `b64`. The low half of a generic address in shared memory is its shared address.
fn whole(address: AddressOperand) -> Expr {
    let base = if address.space == Space::Shared { address.base.to(Type::B32) } else { address.base };
    (base + i64::from(address.offset)).unsigned().to(Type::B64)
}

fn take_route(l: &mut Lowering) -> LowerResult<BulkRoute> {
    if l.form.flag("prefetch") {
        l.form.one_of(&["L2"])?;
        l.form.one_of(&["global"])?;
        return Ok(BulkRoute::Prefetch);
    }
    let route = match (take_space(l), take_space(l)) {
        (Space::Shared, Space::Global) if l.form.flag("multicast::cluster") => BulkRoute::Multicast,
        (Space::Shared, Space::Global) => BulkRoute::Load,
        (Space::Global, Space::Shared) => BulkRoute::Store,
        (Space::Shared, Space::Shared) => BulkRoute::Send,
        _ => return refuse("it copies only between shared memory and shared or global memory"),
    };
    l.form.one_of(&[if route.completes_on_mbarrier() { COMPLETES_ON_MBARRIER } else { "bulk_group" }])?;
    Ok(route)
}

fn take_extent(l: &mut Lowering) -> LowerResult<BulkExtent> {
    if !l.form.flag("tensor") {
        let variants = [("cp_mask", BulkExtent::MaskedBytes), ("ignore_oob", BulkExtent::TrimmedBytes)];
        return Ok(l.form.option(&variants).unwrap_or(BulkExtent::Bytes));
    }
    l.form.flag("cta_group::1");
    match (l.form.choice(RANKS)?, l.form.any_of(&["tile", "im2col", "im2col_no_offs"])) {
        (rank, None | Some("tile")) => Ok(BulkExtent::Tile { rank }),
        (rank @ 3.., _) => Ok(BulkExtent::Im2col { rank }),
        _ => refuse("im2col needs 3 dimensions or more"),
    }
}

/// The operator, and the type of the elements unless a map gives it.
fn take_reduction(l: &mut Lowering, has_map: bool) -> LowerResult<BulkReduction> {
    let operator = l.form.choice(&ReduceOperator::NAMES)?;
    l.form.flag("noftz");
    let element = if has_map { None } else { Some(l.form.choice(ELEMENTS)?) };
    match element {
        Some(element) if operator.on(element).is_none() => refuse(format!("it is not known for `.{}`", element.name())),
        _ => Ok(BulkReduction { operator, element }),
    }
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`, with `.tensor` or `.prefetch` or neither.
pub fn copy<'a>(l: &mut Lowering<'a>) -> LowerResult {
    let route = take_route(l)?;
    let extent = take_extent(l)?;
    let rank = if let BulkExtent::Tile { rank } | BulkExtent::Im2col { rank } = extent { Some(rank) } else { None };
    let reduction = l.form.flag("reduce").then(|| take_reduction(l, rank.is_some())).transpose()?;
    let has_policy = l.form.flag("L2::cache_hint");
    if route == BulkRoute::Send && rank.is_some() || route.source() == Space::Global && reduction.is_some() {
        return refuse("it is not known between these state spaces");
    }

    let mut operands = OperandQueue(l.form.all_operands()?.iter());
    let mut details = Exprs::new();
    let mut place = |l: &mut Lowering<'a>, space| match (space, rank) {
        (Space::Global, Some(rank)) => operands.tensor(l, rank, &mut details),
        _ => operands.address(l, space),
    };
    let target = match route {
        BulkRoute::Prefetch => l.code.constant(Type::B64, 0),
        BulkRoute::Store => place(l, Space::Global)?,
        _ => place(l, Space::Shared)?,
    };
    let source = place(l, route.source())?;
    if rank.is_none() {
        details.push(operands.word(l)?);
    }
    if extent == BulkExtent::TrimmedBytes {
        details.extend([operands.word(l)?, operands.word(l)?]);
    }
    let zero = l.code.word(0);
    let mbarrier = if route.completes_on_mbarrier() { operands.address(l, Space::Shared)?.to(Type::B32) } else { zero };
    match extent {
        BulkExtent::Im2col { rank } if route == BulkRoute::Store => details.extend((2..rank).map(|_| zero)),
        BulkExtent::Im2col { rank } => details.extend(l.read_vector(operands.next(l)?, U16, u32::from(rank) - 2)?),
        _ => {}
    }
    let blocks = if route == BulkRoute::Multicast { l.read(operands.next(l)?, U16)? } else { zero };
    if has_policy {
        operands.next(l)?;
    }
    if extent == BulkExtent::MaskedBytes {
        details.push(l.read(operands.next(l)?, U16)?);
    }
    operands.end(l)?;
    details.insert_many(0, [target, source, mbarrier, blocks]);
    l.code.effect(Op::Bulk(Bulk { route, extent, reduction }), &details);
    Ok(())
}

/// Lowers an opcode that has an `.async` form.
pub fn send_or(l: &mut Lowering, ordinary: crate::lower::table::Lower) -> LowerResult {
    if l.form.opcode != "atom" && l.form.flag("async") { send(l) } else { ordinary(l) }
}

/// `st.async` and `red.async`, to the shared memory of the cluster.
fn send(l: &mut Lowering) -> LowerResult {
    let space = take_space(l);
    if space == Space::Global || l.form.flag("release") {
        return refuse("it is known only for shared memory");
    }
    l.form.any_of(&["weak", "relaxed"]);
    l.form.flag("cluster");
    l.form.flag(COMPLETES_ON_MBARRIER);
    let reduction = (l.form.opcode == "red").then(|| take_reduction(l, false)).transpose()?;
    let shape = match reduction.and_then(|reduction| reduction.element) {
        Some(element) => VectorShape { ty: if element.bytes() == 8 { B64 } else { B32 }, count: 1 },
        None => VectorShape::take(l, &[B32, B64, U32, U64, S32, S64, F32, F64])?,
    };
    let [a, b, mbarrier] = l.form.operands()?;
    let mut shared = |operand| l.address(operand, space).map(|address| whole(address).to(Type::B32).unsigned());
    let target = shared(a)?.to(Type::B64);
    let mut operands: Exprs = smallvec::smallvec![target, target.like(0), shared(mbarrier)?, l.code.word(0)];
    for value in l.read_vector(b, shape.ty, shape.count)? {
        operands.extend((0..shape.ty.bits()).step_by(32).map(|start| value.unsigned().field(start, 32).to(Type::B32)));
    }
    let extent = BulkExtent::Words { count: (operands.len() - Bulk::COMMON_OPERANDS) as u8 };
    l.code.effect(Op::Bulk(Bulk { route: BulkRoute::Send, extent, reduction }), &operands);
    Ok(())
}

/// `tensormap.replace` and `tensormap.cp_fenceproxy`.
pub fn tensor_map(l: &mut Lowering) -> LowerResult {
    if l.form.one_of(&["replace", "cp_fenceproxy"])? == "replace" { replace(l) } else { publish(l) }
}

/// The fields that can be replaced, with the number of values of those that are enumerations.
const FIELDS: &[(&str, (Field, Option<usize>))] = &[
    ("global_address", (layout::ADDRESS, None)),
    ("rank", (layout::LAST_AXIS, None)),
    ("box_dim", (layout::SIDES, None)),
    ("global_dim", (layout::SIZES, None)),
    ("global_stride", (layout::STRIDES, None)),
    ("element_stride", (layout::STEPS, None)),
    ("elemtype", (layout::ELEMENT, Some(BulkElement::ALL.len()))),
    ("interleave_layout", (layout::INTERLEAVE, Some(TensorMap::INTERLEAVES.len()))),
    ("swizzle_mode", (layout::SWIZZLE, Some(TensorMap::SWIZZLES.len()))),
    ("fill_mode", (layout::FILL, Some(2))),
];

fn replace<'a>(l: &mut Lowering<'a>) -> LowerResult {
    l.form.one_of(&["tile"])?;
    l.form.one_of(&["b1024"])?;
    let (field, choices) = l.form.choice(FIELDS)?;
    let space = take_space(l);
    let ty = l.form.ty(if field.bytes == 8 { &[B64] } else { &[B32] })?;
    let (map, index, value) = match l.form.all_operands()? {
        [map, value] if field.count == 1 => (map, 0, value),
        [map, index, value] if field.count > 1 => (map, immediate(index)? as usize, value),
        _ => return l.form.miscounted(),
    };
    if index >= field.count {
        return refuse(format!("the field has no ordinal {index}"));
    }
    if let Some(choices) = choices
        && immediate(value)? >= choices as u64
    {
        return refuse("the value is none that compute capability 9.0 knows");
    }
    let map = l.address(map, space)?;
    let value = l.read(value, ty)?;
    let store = |field: Field, index, value: Expr<'a>| {
        let offset = map.offset.wrapping_add(field.offset(index) as i32);
        let access = MemoryAccess { offset, ..MemoryAccess::new(map.space, field.bytes as u8, 1) };
        l.code.effect(Op::Store(access), &[map.base, value - field.least]);
    };
    store(field, index, value);
    if field == layout::ADDRESS {
        store(layout::MARK, 0, value.like(layout::MARKED));
    }
    Ok(())
}

/// The warp copies a map, a word for each lane, and releases it to the tensormap proxy.
fn publish<'a>(l: &mut Lowering<'a>) -> LowerResult {
    for required in ["global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"] {
        l.form.one_of(&[required])?;
    }
    l.form.choice(SCOPES)?;
    let [target, source, size] = l.form.operands()?;
    if immediate(size)? != TensorMap::BYTES as u64 {
        return refuse("it copies only 128 bytes");
    }
    let target = l.address(target, Space::Global)?;
    let source = l.address(source, Space::Shared)?;
    let own_bytes = l.code.value(Op::Special(Special::Lane), &[], Type::B32) * 4;
    let own = |address: AddressOperand<'a>| address.base + own_bytes.to(address.base.ty);
    let access =
        |address: AddressOperand| MemoryAccess { offset: address.offset, ..MemoryAccess::new(address.space, 4, 1) };
    let meet = || l.code.effect(Op::Collective(Collective::Sync), &[l.code.word(u32::MAX)]);
    meet();
    let word = fetch(l, Op::Load(access(source)), &[own(source)])[0];
    l.code.effect(Op::Store(access(target)), &[own(target), word]);
    l.code.effect(Op::Async(Async::ProxyFence(Proxy::TensorMapRelease)), &[]);
    meet();
    Ok(())
}
