use fastrand::Rng;
use warpglass_numeric::matrix::MatrixElement::{B1, S4, S8, S32, U4, U8};
use warpglass_numeric::matrix::{
    BitProduct, Fragment, FragmentLayout, MatrixElement, MatrixOrder, MatrixPosition, MatrixRole, Mma, MmaFamily,
    MmaShape,
};
use warpglass_numeric::{Float, Rounding};

const F16: MatrixElement = MatrixElement::Float(Float::F16);
const F32: MatrixElement = MatrixElement::Float(Float::F32);
const F64: MatrixElement = MatrixElement::Float(Float::F64);
const TF32: MatrixElement = MatrixElement::Float(Float::TF32);

fn shape([m, n, k]: [u16; 3]) -> MmaShape {
    MmaShape { m, n, k }
}

fn position(fragment: Fragment, lane: usize, index: usize) -> MatrixPosition {
    let origin = fragment.lane_origin(lane);
    let offset = fragment.offset(index);
    [origin[0] + offset[0], origin[1] + offset[1]]
}

#[test]
fn tiled_layouts_are_the_manuals() {
    /// From the group, the thread in the group and the element's number.
    type Formula = fn(usize, usize, usize) -> MatrixPosition;
    let table: [(MatrixRole, [u16; 3], MatrixElement, usize, Formula); 12] = [
        (MatrixRole::A, [8, 8, 4], F64, 1, |g, t, _| [g, t]),
        (MatrixRole::B, [8, 8, 128], B1, 1, |g, t, i| [t * 32 + i, g]),
        (MatrixRole::A, [16, 8, 8], TF32, 4, |g, t, i| [g + [0, 8, 0, 8][i], t + [0, 0, 4, 4][i]]),
        (MatrixRole::B, [16, 8, 8], TF32, 2, |g, t, i| [t + 4 * i, g]),
        (MatrixRole::A, [16, 8, 16], F16, 4, |g, t, i| [g + (i & 2) * 4, t * 2 + (i & 1) + (i & 4) * 2]),
        (MatrixRole::B, [16, 8, 16], F16, 2, |g, t, i| [t * 2 + (i & 1) + (i & 2) * 4, g]),
        (MatrixRole::A, [16, 8, 16], F64, 8, |g, t, i| [g + i % 2 * 8, i * 2 - i % 2 * 2 + t]),
        (MatrixRole::A, [16, 8, 32], S8, 4, |g, t, i| [g + (i & 4) * 2, t * 4 + (i & 3) + (i & 8) * 2]),
        (MatrixRole::B, [16, 8, 64], U4, 2, |g, t, i| [t * 8 + (i & 7) + (i & 8) * 4, g]),
        (MatrixRole::Accumulator, [8, 8, 4], F64, 2, |g, t, i| [g, t * 2 + i]),
        (MatrixRole::Accumulator, [16, 8, 16], F16, 2, |g, t, i| [g + (i & 2) * 4, t * 2 + (i & 1)]),
        (MatrixRole::Accumulator, [16, 8, 32], S32, 4, |g, t, i| [g + (i & 2) * 4, t * 2 + (i & 1)]),
    ];
    for (role, size, element, registers, formula) in table {
        let fragment = Fragment { role, shape: shape(size), element, layout: FragmentLayout::Tiled };
        assert_eq!(fragment.registers(), registers, "{fragment:?}");
        for (lane, index) in places(fragment) {
            assert_eq!(position(fragment, lane, index), formula(lane >> 2, lane % 4, index), "{fragment:?}");
        }
    }
}

#[test]
fn quad_layouts_are_the_manuals() {
    let at = |role, element, order, lane, index| {
        let layout = FragmentLayout::Quads { a: order, b: order };
        position(Fragment { role, shape: shape([8, 8, 4]), element, layout }, lane, index)
    };
    // Lane 23 is the last of the high group of the second product.
    assert_eq!(at(MatrixRole::A, F16, MatrixOrder::RowMajor, 23, 1), [8 + 7, 1]);
    assert_eq!(at(MatrixRole::A, F16, MatrixOrder::ColumnMajor, 23, 1), [8 + 5, 3]);
    assert_eq!(at(MatrixRole::B, F16, MatrixOrder::RowMajor, 23, 1), [4 + 3, 5]);
    assert_eq!(at(MatrixRole::B, F16, MatrixOrder::ColumnMajor, 23, 1), [4 + 1, 7]);
    assert_eq!(at(MatrixRole::Accumulator, F16, MatrixOrder::RowMajor, 23, 6), [8 + 7, 6]);
    assert_eq!(at(MatrixRole::Accumulator, F32, MatrixOrder::RowMajor, 23, 5), [8 + 5, 7]);
}

/// Every lane with the number of each of its elements.
fn places(fragment: Fragment) -> impl Iterator<Item = (usize, usize)> {
    (0..32).flat_map(move |lane| (0..fragment.elements()).map(move |index| (lane, index)))
}

fn spread(fragment: Fragment, matrix: &[Vec<i32>]) -> Vec<[u64; 32]> {
    let mut registers = vec![[0; 32]; fragment.registers()];
    let packed = fragment.element.per_register();
    let width = fragment.element.bits();
    for (lane, index) in places(fragment) {
        let [row, column] = position(fragment, lane, index);
        let bits = match fragment.element {
            MatrixElement::Float(format) => format.encode(matrix[row][column].into()),
            _ => matrix[row][column] as u64 & ((1 << width) - 1),
        };
        registers[index / packed][lane] |= bits << ((index % packed) as u32 * width);
    }
    registers
}

fn check_product(mma: Mma, random: &mut Rng) {
    let fragments = mma.fragments();
    let [a, b, mut c] = [0, 1, 2].map(|operand| {
        let range = match fragments[operand].element {
            B1 => 0..2,
            U4 => 0..16,
            U8 => 0..256,
            S8 | S32 => -128..128,
            _ => -7..8,
        };
        let [rows, columns] = fragments[operand].size();
        (0..rows).map(|_| (0..columns).map(|_| random.i32(range.clone())).collect()).collect::<Vec<Vec<i32>>>()
    });
    let operands = [spread(fragments[0], &a), spread(fragments[1], &b), spread(fragments[2], &c)].concat();
    assert_eq!(operands.len(), mma.operand_types().len());
    let m = usize::from(mma.shape.m);
    let k = usize::from(mma.shape.k);
    for (row, sums) in c.iter_mut().enumerate() {
        for (column, sum) in sums.iter_mut().enumerate() {
            let pairs = (0..k).map(|depth| (a[row][depth], b[row / m * k + depth][column]));
            *sum += pairs.map(|(a, b)| if mma.bit_product == BitProduct::Xor { a ^ b } else { a * b }).sum::<i32>();
        }
    }
    let mut results = vec![[!0; 32]; mma.result_types().len()];
    mma.multiply(&operands, &mut results);
    assert!(results == spread(fragments[3], &c), "{mma}");
}

#[test]
fn every_product_of_small_whole_numbers_is_exact() {
    let mut random = Rng::with_seed(5);
    let [bf16, e4m3, e5m2] = [Float::BF16, Float::E4M3, Float::E5M2].map(MatrixElement::Float);
    let types = [
        [F16, F16, F16, F16],
        [F32, F16, F16, F16],
        [F32, F16, F16, F32],
        [F32, bf16, bf16, F32],
        [F32, TF32, TF32, F32],
        [F32, e4m3, e5m2, F32],
        [F64, F64, F64, F64],
        [S32, S8, U8, S32],
        [S32, U4, S4, S32],
        [S32, B1, B1, S32],
    ];
    let orders = [MatrixOrder::RowMajor, MatrixOrder::ColumnMajor];
    let mut layouts = vec![FragmentLayout::Tiled];
    layouts.extend(orders.iter().flat_map(|&a| orders.map(|b| FragmentLayout::Quads { a, b })));
    let mut count = 0;
    for [m, n] in [[8, 8], [16, 8], [16, 16], [8, 32], [32, 8]] {
        for (k, elements) in (2..=8).flat_map(|power| types.map(|elements| (1 << power, elements))) {
            let products = layouts.iter().map(|&layout| Mma { layout, ..Mma::new(shape([m, n, k]), elements) });
            for mma in products.filter(Mma::exists) {
                check_product(mma, &mut random);
                if mma.a == B1 {
                    check_product(Mma { bit_product: BitProduct::Xor, ..mma }, &mut random);
                }
                count += 1;
            }
        }
    }
    assert_eq!(count, 53);
}

#[test]
fn integer_sums_wrap_or_saturate() {
    let operands = [[0x0101_0101; 32], [0x0101_0101; 32], [0x7fff_ffff; 32], [0x7fff_ffff; 32]];
    for (satfinite, expected) in [(false, 0x8000_000f), (true, 0x7fff_ffff)] {
        let mut results = [[0; 32]; 2];
        Mma { satfinite, ..Mma::new(shape([8, 8, 16]), [S32, S8, S8, S32]) }.multiply(&operands, &mut results);
        assert_eq!(results, [[expected; 32]; 2]);
    }
}

#[test]
fn double_products_round_at_each_step() {
    let operands = [1e-20, 1e-20, 1.0, 1.0].map(|x: f64| [x.to_bits(); 32]);
    let mut results = [[0; 32]; 2];
    Mma { rounding: Rounding::Up, ..Mma::new(shape([8, 8, 4]), [F64; 4]) }.multiply(&operands, &mut results);
    assert_eq!(results, [[1f64.to_bits() + 4; 32]; 2]);
}

/// The first element of `D`, where `terms` begin the first row of `A` and the first column of `B`.
fn first_sum(mma: Mma, terms: &[[f64; 2]], old: f64) -> f64 {
    let mut operands = Vec::new();
    for (operand, fragment) in mma.fragments().into_iter().take(3).enumerate() {
        let MatrixElement::Float(format) = fragment.element else { panic!("{mma}") };
        let mut registers = vec![[0; 32]; fragment.registers()];
        let packed = fragment.element.per_register();
        for (lane, index) in places(fragment) {
            let number = match (fragment.role, position(fragment, lane, index)) {
                (MatrixRole::A, [0, k]) | (MatrixRole::B, [k, 0]) => terms.get(k).map_or(0.0, |term| term[operand]),
                (MatrixRole::Accumulator, [0, 0]) => old,
                _ => 0.0,
            };
            registers[index / packed][lane] |= format.encode(number) << ((index % packed) as u32 * format.bits());
        }
        operands.extend(registers);
    }
    let mut results = vec![[0; 32]; mma.result_types().len()];
    mma.multiply(&operands, &mut results);
    let MatrixElement::Float(format) = mma.d else { panic!("{mma}") };
    format.decode(results[0][0])
}

#[test]
fn terms_are_aligned_and_cut_before_they_are_added() {
    let mma = Mma::new(shape([16, 8, 16]), [F32, F16, F16, F32]);
    let small = |exponent: i32| [2f64.powi(exponent + 13), 2f64.powi(-13)];
    assert_eq!(first_sum(mma, &[small(-25); 4], 1.0), 1.0 + 2f64.powi(-23));
    assert_eq!(first_sum(mma, &[small(-26); 16], 1.0), 1.0);
    // The sum is cut too.
    assert_eq!(first_sum(mma, &[small(-25); 3], 1.0), 1.0);
    // The exponent of 1.5 * 1.5 is 0, and that of 2.25 * 1 is 1.
    assert_eq!(first_sum(mma, &[[1.5, 1.5], [-1.5, 1.5], small(-25)], 0.0), 2f64.powi(-25));
    assert_eq!(first_sum(mma, &[[2.25, 1.0], [-2.25, 1.0], small(-25)], 0.0), 0.0);
}

#[test]
fn eight_bit_floats_keep_fewer_places_in_wgmma_than_in_mma() {
    let e4m3 = MatrixElement::Float(Float::E4M3);
    let mma = Mma::new(shape([16, 8, 32]), [F32, e4m3, e4m3, F32]);
    assert_eq!(first_sum(mma, &[[1.0, 1.0]; 32], 16384.0), 16416.0);
    assert_eq!(first_sum(Mma { family: MmaFamily::Wgmma, ..mma }, &[[1.0, 1.0]; 32], 16384.0), 16384.0);
}
