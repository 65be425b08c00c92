//! `wgmma.mma_async`, dense and sparse. Its fence and its groups are in [`super::synchronise`].

use numeric::Float;
use numeric::matrix::{MatrixElement, Mma, MmaFamily, MmaShape};
use ptx::Operand;

use super::matrix::{ELEMENTS, register_type, selector, take_shape, take_sync, together};
use super::synchronise::order_products;
use crate::Collective;
use crate::lower::form::Modifiers;
use crate::lower::operands::immediate;
use crate::lower::{LowerResult, Lowering, refuse};
use crate::wgmma::{Major, Wgmma};

pub fn wgmma(l: &mut Lowering) -> LowerResult {
    if let Some(lowered) = order_products(l) {
        return lowered;
    }
    l.form.one_of(&["mma_async"])?;
    let is_sparse = l.form.flag("sp");
    let mut product = take_product(&mut l.form)?;
    let [d, a, b, rest @ ..] = l.form.all_operands()? else { return l.form.miscounted() };
    let (metadata, accumulates, flags) = match (is_sparse, rest) {
        (false, [accumulates, flags @ ..]) => (None, accumulates, flags),
        (true, [metadata, chosen, accumulates, flags @ ..]) => {
            product.sparse = Some(selector(chosen)?);
            (Some(metadata), accumulates, flags)
        }
        _ => return l.form.miscounted(),
    };
    if !exists(product) {
        return refuse("its shape and types do not go together");
    }
    let wgmma = with_flags(&l.form, product, matches!(a, Operand::Vector(_)), flags)?;

    let sum_type = register_type(product.d);
    let mut operands = l.read_vector(d, sum_type, wgmma.accumulators() as u32)?;
    match wgmma.a {
        Some(_) => operands.push(l.read(a, ptx::Type::B64)?),
        None => operands.extend(l.read_vector(a, ptx::Type::B32, Wgmma::REGISTERS_OF_A as u32)?),
    }
    operands.push(l.read(b, ptx::Type::B64)?);
    operands.push(l.predicate(accumulates)?);
    if let Some(metadata) = metadata {
        operands.push(l.word(metadata)?);
    }
    let results = together(l.code, Collective::Wgmma(wgmma), &operands, &product.result_types());
    l.write_vector(d, sum_type, &results)
}

/// One warp's part of it.
fn take_product(form: &mut Modifiers) -> LowerResult<Mma> {
    take_sync(form)?;
    let shape = take_shape(form)?;
    if shape.m != 64 {
        return refuse("its shape must have 64 rows");
    }
    let d = form.choice(ELEMENTS)?;
    let a = form.choice(ELEMENTS)?;
    let b = form.choice(ELEMENTS)?;
    let mut product = Mma { family: MmaFamily::Wgmma, ..Mma::new(MmaShape { m: 16, ..shape }, [d, a, b, d]) };
    if a == MatrixElement::B1 {
        form.one_of(&["and"])?;
        form.one_of(&["popc"])?;
    } else if d == MatrixElement::S32 {
        product.satfinite = form.flag("satfinite");
    }
    Ok(product)
}

/// Whatever its type, what is kept of a row of `A` has 256 bits.
fn exists(product: Mma) -> bool {
    let MmaShape { n, k, .. } = product.shape;
    let kept_bits = (u32::from(k) * product.a.bits()) >> u8::from(product.sparse.is_some());
    let has_type = !matches!(product.a, MatrixElement::S4 | MatrixElement::U4 | MatrixElement::Float(Float::F64));
    let strip = Mma { shape: MmaShape { n: 8, ..product.shape }, ..product };
    has_type && kept_bits == 256 && (8..=256).contains(&n) && n.is_multiple_of(8) && strip.exists()
}

/// Floats have a sign for each matrix, and 16-bit floats may then transpose each that is in shared memory.
fn with_flags(form: &Modifiers, product: Mma, is_a_in_registers: bool, flags: &[Operand]) -> LowerResult<Wgmma> {
    let flags = flags.iter().map(|flag| immediate(flag).map(|bits| bits as i32)).collect::<LowerResult<Vec<_>>>()?;
    let signs = if product.d == MatrixElement::S32 { 0 } else { 2 };
    let majors = if product.a.bits() == 16 { 2 - usize::from(is_a_in_registers) } else { 0 };
    if flags.len() != signs + majors {
        return form.miscounted();
    }
    let (signs, majors) = flags.split_at(signs);
    if !signs.iter().all(|sign| matches!(sign, 1 | -1)) || !majors.iter().all(|major| matches!(major, 0 | 1)) {
        return refuse("a scale must be 1 or -1, and a transposition 0 or 1");
    }
    let major = |flag: Option<&i32>| if flag == Some(&1) { Major::Outer } else { Major::K };
    Ok(Wgmma {
        product,
        a: (!is_a_in_registers).then(|| major(majors.first())),
        b: major(majors.last()),
        negates: signs.iter().product::<i32>() < 0,
    })
}
