//! Loads, stores, the stack, and hints about caches.

use ptx::Operand;
use ptx::Type::{self, *};

use crate::lower::code::Exprs;
use crate::lower::names::{Binding, IrVariables, VariableLayout};
use crate::lower::operands::{AddressOperand, immediate};
use crate::lower::{LowerResult, Lowering, refuse};
use crate::{MemoryAccess, MemoryOrder, MemoryScope, Op, Space};

const STORABLE: &[Type] = &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, F32, F64];

pub const SCOPES: &[(&str, MemoryScope)] = &[
    ("cta", MemoryScope::Block),
    ("cluster", MemoryScope::Cluster),
    ("gpu", MemoryScope::Device),
    ("sys", MemoryScope::System),
];

/// Whether the instruction names the shared memory of its own block, and not the cluster's.
pub fn stays_in_block(l: &Lowering) -> bool {
    (l.form.names("shared") || l.form.names("shared::cta")) && !l.form.names("shared::cluster")
}

/// One space holds the shared memory of all blocks of a [cluster](crate::cluster).
pub fn take_space(l: &mut Lowering) -> Space {
    let space = l.form.take(|name| match name {
        "global" => Some(Space::Global),
        "const" => Some(Space::Constant),
        "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
        "local" => Some(Space::Local),
        "param" | "param::entry" | "param::func" => Some(Space::Parameter),
        _ => None,
    });
    space.unwrap_or(Space::Generic)
}

/// Takes the semantics and scope, such as `.acquire.gpu`. Either may be left out if there is a default for it.
pub fn take_order(
    l: &mut Lowering,
    semantics: Option<fn(MemoryScope) -> MemoryOrder>,
    scope: Option<MemoryScope>,
) -> LowerResult<MemoryOrder> {
    let written: Option<fn(MemoryScope) -> MemoryOrder> = l.form.option(&[
        ("relaxed", MemoryOrder::Relaxed as _),
        ("acquire", MemoryOrder::Acquire as _),
        ("release", MemoryOrder::Release as _),
        ("acq_rel", MemoryOrder::AcquireRelease as _),
    ]);
    let Some(semantics) = written.or(semantics) else { return Ok(MemoryOrder::Plain) };
    Ok(semantics(if let Some(default) = scope {
        l.form.option(SCOPES).unwrap_or(default)
    } else {
        l.form.choice(SCOPES)?
    }))
}

fn is_cache_hint(name: &str) -> bool {
    let policy = name.strip_prefix("L1::").or(name.strip_prefix("L2::"));
    matches!(
        policy,
        Some(
            "evict_normal" | "evict_unchanged" | "evict_first" | "evict_last" | "no_allocate" | "64B" | "128B" | "256B"
        )
    )
}

/// Eviction priorities, prefetch sizes and cache policies change no result.
pub fn drop_cache_hints(l: &mut Lowering) {
    while l.form.take(|name| is_cache_hint(name).then_some(())).is_some() {}
    if l.form.flag("L2::cache_hint") {
        l.form.drop_last_operand();
    }
}

/// How many elements of which type an instruction moves.
#[derive(Clone, Copy)]
pub struct VectorShape {
    pub ty: Type,
    pub count: u32,
}

impl VectorShape {
    pub fn take(l: &mut Lowering, allowed: &[Type]) -> LowerResult<VectorShape> {
        let count = l.form.vector();
        let ty = l.form.ty(allowed)?;
        if count * ty.bytes() > 32 { refuse("it moves more than 32 bytes") } else { Ok(VectorShape { ty, count }) }
    }

    pub fn access(self, address: AddressOperand, order: MemoryOrder) -> MemoryAccess {
        let VariableLayout { bits, count, .. } = VariableLayout::of_registers(self.ty, self.count);
        MemoryAccess {
            offset: address.offset,
            order,
            ..MemoryAccess::new(address.space, (bits / 8) as u8, count as u8)
        }
    }

    /// Where each piece lies in a `.param` variable, and its size.
    fn spans(self, start: i64) -> impl Iterator<Item = (i64, u32)> {
        let VariableLayout { bits, count, .. } = VariableLayout::of_registers(self.ty, self.count);
        (0..count).map(move |piece| (start.saturating_add((piece * bits / 8).into()), bits / 8))
    }
}

/// Emits a load or an atomic, and gives the elements that it read.
pub fn fetch<'a>(l: &Lowering<'a>, op: Op, operands: &[crate::lower::Expr<'a>]) -> Exprs<'a> {
    let access = *op.access().expect("only accesses are fetched");
    let types = [access.element_type(); 8];
    let values = l.code.emit(op, operands, &types[..access.count.into()]);
    values.into_iter().map(|value| value.within(8 * u32::from(access.element_bytes))).collect()
}

/// Where a load or store goes.
enum AccessTarget<'a> {
    Memory(MemoryAccess, AddressOperand<'a>),
    Parameter(IrVariables, i64),
}

/// Takes what `ld` and `st` share, and gives the operand that holds the data.
fn decode<'a>(l: &mut Lowering<'a>, stores: bool) -> LowerResult<(VectorShape, AccessTarget<'a>, &'a Operand<'a>)> {
    let of_kernel = l.form.flag("param::entry");
    let space = if of_kernel { Space::Parameter } else { take_space(l) };
    let order = match l.form.any_of(&["volatile", "weak", "mmio"]) {
        Some("volatile") => MemoryOrder::Volatile,
        _ => take_order(l, None, None)?,
    };
    let cache_operator =
        l.form.any_of(if stores { &["wb", "cg", "cs", "wt"] } else { &["ca", "cg", "cs", "lu", "cv"] });
    let is_read_only = !stores && (l.form.flag("nc") || l.form.opcode == "ldu");
    drop_cache_hints(l);
    let shape = VectorShape::take(l, STORABLE)?;
    let [first, second] = l.form.operands()?;
    let (address, data) = if stores { (first, second) } else { (second, first) };

    let binding = if let Operand::Address { base: Some(name), .. } = *address { l.names.find(name) } else { None };
    let space = match (space, binding, address) {
        (Space::Parameter, Some(Binding::Parameter(storage)), &Operand::Address { offset, .. }) => {
            return Ok((shape, AccessTarget::Parameter(storage, offset), data));
        }
        // Taking the address of a device function's parameter has moved it to local memory.
        (Space::Parameter, ..) if !l.function.is_kernel && !of_kernel => Space::Local,
        _ => space,
    };
    let address = l.address(address, space)?;
    if stores && matches!(address.space, Space::Parameter | Space::Constant) {
        return refuse("that state space is read-only");
    }
    let bypasses_l1 = matches!(cache_operator, Some("cg" | "cv"));
    let stays_in_block = stays_in_block(l);
    let access = MemoryAccess { bypasses_l1, is_read_only, stays_in_block, ..shape.access(address, order) };
    Ok((shape, AccessTarget::Memory(access, address), data))
}

/// `ld` and `ldu`.
pub fn load(l: &mut Lowering) -> LowerResult {
    let (shape, target, d) = decode(l, false)?;
    let values = match target {
        AccessTarget::Memory(access, address) => {
            let used_bytes = l.used_bytes & !sink_bytes(d, shape.ty);
            fetch(l, Op::Load(MemoryAccess { used_bytes, ..access }), &[address.base])
        }
        AccessTarget::Parameter(storage, start) => {
            shape.spans(start).map(|(offset, bytes)| storage.load(l.code, offset, bytes)).collect::<LowerResult<_>>()?
        }
    };
    l.write_vector(d, shape.ty, &values)
}

/// One bit for each byte of a vector that goes to `_`.
fn sink_bytes(destination: &Operand, ty: Type) -> u32 {
    let Operand::Vector(elements) = destination else { return 0 };
    let sinks = elements.iter().zip(0..8).filter(|(element, _)| **element == Operand::Sink);
    sinks.fold(0, |mask, (_, index)| mask | ((1u32 << ty.bytes()) - 1).unbounded_shl(index * ty.bytes()))
}

pub fn store(l: &mut Lowering) -> LowerResult {
    let (shape, target, b) = decode(l, true)?;
    // A store cuts its values itself, so a narrow one need be neither masked nor extended.
    let ty = if shape.ty.bytes() < 4 && !matches!(b, Operand::Name(_) if shape.count > 1) { B32 } else { shape.ty };
    let mut values = l.read_vector(b, ty, shape.count)?;
    match target {
        AccessTarget::Memory(access, address) => {
            values.insert(0, address.base);
            l.code.effect(Op::Store(access), &values);
            Ok(())
        }
        AccessTarget::Parameter(storage, start) => shape
            .spans(start)
            .zip(values)
            .try_for_each(|((offset, bytes), value)| storage.store(l.code, offset, bytes, value)),
    }
}

/// `prefetch`, `prefetchu`, `applypriority` and `discard`. None may fault, and none need do anything.
pub fn cache_hint(l: &mut Lowering) -> LowerResult {
    take_space(l);
    l.form.any_of(&["L1", "L2", "tensormap"]);
    drop_cache_hints(l);
    l.form.operands_and_optional::<1>().map(drop)
}

/// `createpolicy`. A policy is opaque, and no instruction looks at it.
pub fn create_policy(l: &mut Lowering) -> LowerResult {
    l.form.one_of(&["range", "fractional", "cvt"])?;
    l.form.any_of(&["global", "L2"]);
    drop_cache_hints(l);
    let ty = l.form.ty(&[B64])?;
    let Some(policy) = l.form.all_operands()?.first() else { return l.form.miscounted() };
    l.write(policy, ty, l.code.constant(crate::Type::B64, 0))
}

pub fn alloca(l: &mut Lowering) -> LowerResult {
    l.form.flag("local");
    let ty = l.form.ty(&[U32, U64])?;
    let ([pointer, size], align) = l.form.operands_and_optional()?;
    let align = align.map_or(Ok(8), immediate)?.max(8);
    if !align.is_power_of_two() || align > 1 << 23 {
        return refuse("the alignment must be a power of two, up to 8 MiB");
    }
    let bytes = l.read(size, ty)?.saturate(32, false).to(crate::Type::B32);
    l.write(pointer, ty, l.code.value(Op::AllocateDynamic { align: align as u32 }, &[bytes], crate::Type::B32))
}

/// `stacksave` and `stackrestore`. What `alloca` gave lasts until the function returns, so there is nothing to keep.
pub fn stack_mark(l: &mut Lowering) -> LowerResult {
    l.form.flag("local");
    let ty = l.form.ty(&[U32, U64])?;
    let [mark] = l.form.operands()?;
    if l.form.opcode == "stacksave" { l.write(mark, ty, l.code.word(0)) } else { Ok(()) }
}
