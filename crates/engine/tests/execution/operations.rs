//! Every arithmetic operation, and a test of an engine's code for it against `Arith::eval`.

use fastrand::Rng;
use ir::{Arith, Builder, MemoryAccess, Op, Site, Sites, Space, Special, Terminator, Type, Value};
use numeric::{ApproximateFunction, Float, FloatMode, FloatRelation, Int, Relation, Rounding};
use warpglass_engine::testing::TestDevice;

const THREADS: usize = 96;

pub fn all() -> Vec<Arith> {
    use Arith::*;
    let mut all = vec![SignExtend, ZeroExtend, Truncate, Permute, FunnelLeft, FunnelRight, Select(Type::Pred)];
    let relations = [Relation::Eq, Relation::Ne, Relation::Lt, Relation::Le, Relation::Gt, Relation::Ge];
    let formats = [Float::F16, Float::BF16, Float::F32, Float::F64];
    let ints = [Int::S32, Int::U32, Int::S64, Int::U64];
    all.extend([And, Or, Xor].map(|op| op(Type::Pred)));
    for ty in [Type::B32, Type::B64] {
        all.extend([Add, Sub, Mul, And, Or, Xor, Shl, Select, PopCount, LeadingZeros, BitReverse].map(|op| op(ty)));
    }
    all.extend([FmaFactorsFirst, AtomicAddF64 { is_shared: false }, AtomicAddF64 { is_shared: true }]);
    for int in ints {
        all.extend([Shr, MulHigh, Div, Rem, Min, Max].map(|op| op(int)));
        all.extend(relations.map(|relation| Compare(relation, int)));
    }
    for (format, ftz) in formats.map(|format| (format, false)).into_iter().chain([(Float::F32, true)]) {
        all.extend([Saturate(format), FMin { format, ftz, nan: false }, FMax { format, ftz, nan: false }]);
        let float_relations =
            relations.into_iter().flat_map(|r| [FloatRelation::Ordered(r), FloatRelation::Unordered(r)]);
        all.extend(float_relations.chain([FloatRelation::Nan]).map(|relation| FCompare { relation, format, ftz }));
        for rounding in [Rounding::Nearest, Rounding::Zero, Rounding::Down] {
            let mode = FloatMode { format, rounding, ftz };
            all.extend([FAdd, FSub, FMul, Fma, FDiv, Sqrt, RoundToIntegral, FNeg, FAbs].map(|op| op(mode)));
            all.extend(
                ints.into_iter().flat_map(|int| {
                    [FloatToInt { from: mode, to: int }, IntToFloat { from: int, to: format, rounding }]
                }),
            );
            all.extend(formats.map(|to| Convert { from: format, to, rounding, ftz, satfinite: false }));
        }
    }
    for ftz in [false, true] {
        use ApproximateFunction::{Cos, Ex2, Lg2, Rcp, Rsqrt, Sin, Tanh};
        let functions = [Rcp, Rsqrt, ApproximateFunction::Sqrt, Ex2, Lg2, Sin, Cos, Tanh];
        all.extend(functions.map(|function| Approx { function, ftz }));
    }
    all.extend([CoarseRcp, CoarseRsqrt]);
    all
}

fn edgy(rng: &mut Rng, ty: Type) -> u64 {
    let number =
        rng.choice([0.0, -0.0, 1.0, -1.5, 2.5, 1e-40, 1e-310, 3e9, -3e9, 1e30, f64::INFINITY, f64::NAN]).unwrap();
    let bits = match rng.u32(..6) {
        // Products of these lie next to the least normal single, and these NaNs are signalling.
        5 => rng.choice([0x00ff_ffff, 0x3f00_0000, 0x4000_0000, 0x7f80_0001, 0xfff0_0000_0000_0001]).unwrap(),
        0 => rng.u64(..),
        1 => rng.u64(..70),
        2 => rng.choice([u64::MAX, 1 << 31, (1 << 31) - 1, 1 << 63, 0]).unwrap(),
        _ => {
            let number = if rng.bool() { number } else { (rng.f64() - 0.5) * 300.0 };
            if ty == Type::B64 { number.to_bits() } else { (number as f32).to_bits().into() }
        }
    };
    bits & ty.mask()
}

/// Row `n` of the buffer is operand `n`, and row 3 the result. A `uniform` operand comes from its row's first cell.
fn kernel(op: Arith, buffer: u64, uniform: [bool; 3]) -> ir::Kernel {
    let mut sites = Sites::default();
    let mut builder = Builder::new("k".into(), &[], &[], sites.add(Site::default()));
    let thread = builder.value(Op::Special(Special::ThreadIndex(ir::Axis::X)), &[], Type::B32);
    let cell = |builder: &mut Builder, row: usize, is_uniform: bool| {
        let [start, size] = [buffer + (8 * THREADS * row) as u64, if is_uniform { 0 } else { 8 }]
            .map(|bits| builder.constant(Type::B64, bits));
        let index = builder.arith(Arith::ZeroExtend, &[thread]);
        let distance = builder.arith(Arith::Mul(Type::B64), &[index, size]);
        builder.arith(Arith::Add(Type::B64), &[start, distance])
    };
    let [zero, one] = [0, 1].map(|bits| builder.constant(Type::B32, bits));
    let access = |ty| MemoryAccess::new(Space::Global, if ty == Type::B64 { 8 } else { 4 }, 1);
    let operands: Vec<Value> = (op.operands().iter().enumerate())
        .map(|(row, &ty)| {
            let address = cell(&mut builder, row, uniform[row]);
            let value = builder.value(Op::Load(access(ty)), &[address], ty.max(Type::B32));
            if ty == Type::Pred { builder.arith(Arith::Compare(Relation::Ne, Int::U32), &[value, zero]) } else { value }
        })
        .collect();
    let mut result = builder.arith(op, &operands);
    if op.result() == Type::Pred {
        result = builder.arith(Arith::Select(Type::B32), &[result, one, zero]);
    }
    let address = cell(&mut builder, 3, false);
    builder.emit(Op::Store(access(op.result())), &[address, result], &[]);
    builder.terminate(Terminator::Exit);
    let functions = ir::index_vec![builder.finish()];
    let shared = ir::IndexVec::new();
    let mut kernel =
        ir::Kernel { name: "k".into(), functions, parameter_bytes: 0, shared, pointed_to: Vec::new(), sites };
    ir::passes::optimise(&mut kernel);
    kernel
}

/// Runs `op` on random operands, and compares with its definition.
pub fn check(op: Arith, rng: &mut Rng, uniform: [bool; 3], mut device: TestDevice) {
    let types = |row: usize| op.operands().get(row).copied().unwrap_or(Type::B32);
    let mut rows = [0, 1, 2].map(|row| [(); THREADS].map(|()| edgy(rng, types(row))));
    for (row, _) in rows.iter_mut().zip(uniform).filter(|&(_, is_uniform)| is_uniform) {
        *row = [row[0]; THREADS];
    }
    let cells = rows.as_flattened().iter().chain(&[0; THREADS]);
    let buffer = device.buffer(&cells.flat_map(|cell| cell.to_le_bytes()).collect::<Vec<_>>());
    let loaded = device.prepare(kernel(op, buffer, uniform), Vec::new());
    device.run(&loaded, 1, THREADS as u32, &[]).unwrap();
    for (thread, &result) in device.bytes(buffer).as_chunks().0[3 * THREADS..].iter().enumerate() {
        let operands = rows.each_ref().map(|row| row[thread]);
        assert_eq!(u64::from_le_bytes(result), op.eval(operands), "{op} of {operands:x?}, uniform {uniform:?}");
    }
}
