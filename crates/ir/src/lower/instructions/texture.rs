//! Texture and surface instructions, on the objects of the runtime API.

use numeric::{Float, Rounding};
use ptx::Operand;
use ptx::Type::{B8, B16, B32, B64, F16, F16x2, F32, S32, U32};

use crate::lower::code::Exprs;
use crate::lower::form::Modifiers;
use crate::lower::operands::pair;
use crate::lower::{Expr, LowerResult, Lowering, refuse};
use crate::{Arith, Boundary, Detail, Op, SurfaceAccess, TextureAttribute, TextureGeometry, TextureOp, Type};

/// With whether it is layered. Those of surfaces come first.
const GEOMETRIES: &[(&str, (TextureGeometry, bool))] = &[
    ("1d", (TextureGeometry::Line, false)),
    ("2d", (TextureGeometry::Plane, false)),
    ("3d", (TextureGeometry::Volume, false)),
    ("a1d", (TextureGeometry::Line, true)),
    ("a2d", (TextureGeometry::Plane, true)),
    ("cube", (TextureGeometry::Cube, false)),
    ("acube", (TextureGeometry::Cube, true)),
];
const SURFACE_GEOMETRIES: usize = 5;

/// Those of surfaces come first.
const ATTRIBUTES: &[(&str, TextureAttribute)] = &[
    ("width", TextureAttribute::Size(0)),
    ("height", TextureAttribute::Size(1)),
    ("depth", TextureAttribute::Size(2)),
    ("array_size", TextureAttribute::Layers),
    ("num_mipmap_levels", TextureAttribute::Levels),
    ("normalized_coords", TextureAttribute::NormalisedCoordinates),
    ("filter_mode", TextureAttribute::Filter),
    ("addr_mode_0", TextureAttribute::AddressMode(0)),
    ("addr_mode_1", TextureAttribute::AddressMode(1)),
    ("addr_mode_2", TextureAttribute::AddressMode(2)),
];
const SURFACE_ATTRIBUTES: usize = 4;

fn elements<'o, 'a>(vector: &'o Operand<'a>) -> &'o [Operand<'a>] {
    if let Operand::Vector(elements) = vector { elements } else { std::slice::from_ref(vector) }
}

/// x, y and z from the first `count` elements, and zeros for the rest. Further elements are padding.
fn triple<'a>(l: &mut Lowering<'a>, given: &[Operand<'a>], count: usize, ty: ptx::Type) -> LowerResult<Exprs<'a>> {
    let Some(given) = given.get(..count) else { return refuse("a vector has too few elements") };
    (0..3).map(|axis| given.get(axis).map_or(Ok(l.code.word(0)), |part| l.read(part, ty))).collect()
}

/// The handle and the place of `[object, {coordinates}]`.
fn place<'a>(
    l: &mut Lowering<'a>,
    operand: &Operand<'a>,
    (geometry, is_layered): (TextureGeometry, bool),
    ty: ptx::Type,
) -> LowerResult<Exprs<'a>> {
    let Operand::Coordinates(parts) = operand else { return refuse("it needs an object and coordinates in brackets") };
    let [object, vector] = &parts[..] else { return refuse("a separate sampler is not supported") };
    let (layer, coordinates) = match elements(vector) {
        [layer, coordinates @ ..] if is_layered => (l.word(layer)?, coordinates),
        coordinates => (l.code.word(0), coordinates),
    };
    let handle = l.read(object, B64)?;
    Ok([handle, layer].into_iter().chain(triple(l, coordinates, geometry.coordinates(), ty)?).collect())
}

/// What may follow the other operands of `tex` and `tld4`.
fn offsets<'a>(l: &mut Lowering<'a>, rest: &[Operand<'a>], geometry: TextureGeometry) -> LowerResult<Exprs<'a>> {
    match rest {
        [] => triple(l, &[], 0, S32),
        [Operand::Vector(offsets)] if geometry != TextureGeometry::Cube => {
            triple(l, offsets, geometry.coordinates(), S32)
        }
        _ => refuse("comparing with a depth is not supported"),
    }
}

fn take_result_type(form: &mut Modifiers) -> LowerResult<ptx::Type> {
    let ty = form.ty(&[U32, S32, F32, F16, F16x2])?;
    form.one_of(&[if ty == F16x2 { "v2" } else { "v4" }])?;
    Ok(ty)
}

fn look_up<'a>(
    l: &mut Lowering<'a>,
    op: TextureOp,
    operands: &[Expr<'a>],
    destination: &'a Operand<'a>,
    ty: ptx::Type,
) -> LowerResult {
    let code = l.code;
    let mut channels = code.emit(Op::Texture(op), operands, &[Type::B32; 4]);
    if ty == F16 || ty == F16x2 {
        let from = Float::F32;
        let to = Float::F16;
        let rounding = Rounding::Nearest;
        let narrow =
            |channel: &Expr<'a>| channel.unary(Arith::Convert { from, to, rounding, ftz: false, satfinite: false });
        let halves: Exprs = channels.iter().map(narrow).collect();
        channels = halves.chunks(ty.bytes() as usize / 2).map(|parts| code.pack(parts, 16)).collect();
    }
    let [values, is_resident] = pair(destination);
    l.write_vector(values, ty, &channels)?;
    l.write(is_resident, ptx::Type::Pred, code.constant(Type::Pred, 1))
}

pub fn tex(l: &mut Lowering) -> LowerResult {
    let code = l.code;
    let form = &mut l.form;
    let detail = form.option(&[("base", Detail::Base), ("level", Detail::Level), ("grad", Detail::Gradient)]);
    let detail = detail.unwrap_or(Detail::Base);
    let layered @ (geometry, _) = form.choice(GEOMETRIES)?;
    let ty = take_result_type(form)?;
    let coordinate_type = form.ty(&[S32, F32])?;
    let [destination, source, rest @ ..] = form.all_operands()? else { return form.miscounted() };
    let mut operands = place(l, source, layered, coordinate_type)?;
    let (details, rest): (Exprs, _) = match (detail, rest) {
        (Detail::Base, _) => (Exprs::new(), rest),
        (Detail::Level, [level, rest @ ..]) => (Exprs::from_elem(l.read(level, coordinate_type)?, 1), rest),
        (Detail::Gradient, [across, down, rest @ ..]) => {
            let mut changes = triple(l, elements(across), geometry.coordinates(), F32)?;
            changes.extend(triple(l, elements(down), geometry.coordinates(), F32)?);
            (changes, rest)
        }
        _ => return l.form.miscounted(),
    };
    operands.extend(offsets(l, rest, geometry)?.into_iter().chain(details));
    let op = match (coordinate_type, geometry, detail) {
        (F32, ..) => TextureOp::Sample { geometry, detail },
        (_, TextureGeometry::Cube, _) | (.., Detail::Gradient) => return refuse("it needs coordinates of type `.f32`"),
        (.., Detail::Level) => TextureOp::Fetch { geometry, clamps: true },
        (.., Detail::Base) => {
            operands.push(code.word(0));
            TextureOp::Fetch { geometry, clamps: false }
        }
    };
    look_up(l, op, &operands, destination, ty)
}

pub fn tld4(l: &mut Lowering) -> LowerResult {
    let form = &mut l.form;
    let channel = form.choice(&[("r", 0), ("g", 1), ("b", 2), ("a", 3)])?;
    let layered @ (geometry, _) = form.choice(GEOMETRIES)?;
    let ty = take_result_type(form)?;
    form.ty(&[F32])?;
    let [destination, source, rest @ ..] = form.all_operands()? else { return form.miscounted() };
    if !matches!(geometry, TextureGeometry::Plane | TextureGeometry::Cube) {
        return refuse("it is known only for planes and cubes");
    }
    let mut operands = place(l, source, layered, F32)?;
    operands.extend(offsets(l, rest, geometry)?);
    look_up(l, TextureOp::Gather { geometry, channel }, &operands, destination, ty)
}

/// `txq` and `suq`.
pub fn query(l: &mut Lowering) -> LowerResult {
    let form = &mut l.form;
    let is_texture = form.opcode == "txq";
    let attribute = form.choice(if is_texture { ATTRIBUTES } else { &ATTRIBUTES[..SURFACE_ATTRIBUTES] })?;
    let has_level = is_texture && form.flag("level");
    form.ty(&[B32])?;
    let (destination, sources) = form.destination_and_sources(1 + usize::from(has_level))?;
    let Operand::Address { base: Some(object), offset: 0 } = sources[0] else {
        return refuse("it needs an object in brackets");
    };
    let handle = l.read(&Operand::Name(object), B64)?;
    let level = sources.get(1).map_or(Ok(l.code.word(0)), |level| l.word(level))?;
    let value = l.code.value(Op::Texture(TextureOp::Query(attribute)), &[handle, level], Type::B32);
    l.write(destination, B32, value)
}

fn take_surface_access(form: &mut Modifiers) -> LowerResult<(SurfaceAccess, (TextureGeometry, bool), ptx::Type)> {
    form.one_of(&["b"])?;
    form.any_of(&["ca", "cg", "cs", "cv", "wb", "wt"]);
    let boundary = form.choice(&[("trap", Boundary::Trap), ("clamp", Boundary::Clamp), ("zero", Boundary::Zero)])?;
    let count = form.option(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
    let ty = form.ty(&[B8, B16, B32, B64])?;
    let access = SurfaceAccess { element_bytes: ty.bytes() as u8, count, boundary };
    Ok((access, form.choice(&GEOMETRIES[..SURFACE_GEOMETRIES])?, ty))
}

pub fn suld(l: &mut Lowering) -> LowerResult {
    let (access, geometry, ty) = take_surface_access(&mut l.form)?;
    let [destination, source] = l.form.operands()?;
    let operands = place(l, source, geometry, S32)?;
    let types = vec![if ty == B64 { Type::B64 } else { Type::B32 }; access.count.into()];
    let values = l.code.emit(Op::Texture(TextureOp::Load(access)), &operands, &types);
    l.write_vector(destination, ty, &values)
}

pub fn sust(l: &mut Lowering) -> LowerResult {
    let (access, geometry, ty) = take_surface_access(&mut l.form)?;
    let [destination, source] = l.form.operands()?;
    let mut operands = place(l, destination, geometry, S32)?;
    operands.extend(l.read_vector(source, ty, access.count.into())?);
    l.code.effect(Op::Texture(TextureOp::Store(access)), &operands);
    Ok(())
}
