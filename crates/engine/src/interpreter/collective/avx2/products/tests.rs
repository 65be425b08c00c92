use fastrand::Rng;
use numeric::Float;
use numeric::matrix::MatrixElement::{S8, S32, U8};
use numeric::matrix::{MmaFamily, Selector};

use super::*;

/// What the elements of one product are like.
#[derive(Clone, Copy, Debug)]
struct Numbers {
    /// The exponents of `A`, `B` and `C`, as far as their formats have them.
    centres: [i32; 3],
    spread: i32,
    /// Significands lie between this and 2.
    least_significand: f64,
    /// How many binary places those of `A`, `B` and `C` have.
    places: [i32; 3],
    /// The shares of negative numbers, of zeros, and of words that have any bits.
    negative: f64,
    zeros: f64,
    wild: f64,
}

impl Numbers {
    fn random(random: &mut Rng) -> Numbers {
        let centres = [
            [0, 0],
            [0, 0],
            [-7, -14],
            [7, 7],
            [-44, -44],
            [-50, -30],
            [36, 36],
            [-100, 38],
            [59, 59],
            [-133, 100],
            [-100, -100],
        ];
        let [a, b] = random.choice(centres).unwrap();
        Numbers {
            centres: [a, b, a + b + random.choice([0, 0, 6, 15, -20]).unwrap()],
            spread: random.choice([0, 2, 8]).unwrap(),
            least_significand: random.choice([1.0, 1.0, 1.96]).unwrap(),
            places: if random.bool() { [23; 3] } else { [random.i32(0..8), random.i32(0..8), random.i32(0..24)] },
            negative: random.choice([0.0, 0.5, 0.5, 1.0]).unwrap(),
            zeros: random.choice([0.0, 0.0, 0.3, 0.9]).unwrap(),
            wild: random.choice([0.0, 0.0, 0.0, 0.02, 1.0]).unwrap(),
        }
    }

    fn word(&self, random: &mut Rng, element: MatrixElement, role: usize) -> u32 {
        match element {
            _ if random.f64() < self.wild => random.u32(..),
            MatrixElement::Float(format) => (0..32)
                .step_by(format.bits() as usize)
                .fold(0, |word, shift| word | (format.encode(self.number(random, format, role)) as u32) << shift),
            // Sums of these overflow.
            S32 => (1u32 << 31).wrapping_add_signed(random.i32(-50_000..50_000)),
            _ => random.u32(..),
        }
    }

    fn number(&self, random: &mut Rng, format: Float, role: usize) -> f64 {
        let least = format.least_exponent();
        let exponent = (self.centres[role] + random.i32(-self.spread..=self.spread)).clamp(least - 8, -least);
        let significand = self.least_significand + random.f64() * (2.0 - self.least_significand);
        let significand = significand - significand % 2f64.powi(-self.places[role]);
        let magnitude = if random.f64() < self.zeros { 0.0 } else { significand * 2f64.powi(exponent) };
        if random.f64() < self.negative { -magnitude } else { magnitude }
    }
}

fn random_product(random: &mut Rng, [sum, a, b]: [MatrixElement; 3]) -> Mma {
    let k = 256 / a.bits() as u16;
    let dense = |m, n, k| Mma::new(MmaShape { m, n, k }, [sum, a, b, sum]);
    let sparse = |k| Mma { sparse: Some(Selector(0)), ..dense(16, 8, k) };
    let mmas = [dense(16, 8, k / 2), dense(16, 8, k), sparse(k), sparse(2 * k)];
    let wmmas =
        [dense(16, 16, k), dense(32, 8, 16), dense(8, 32, 16)].map(|mma| Mma { family: MmaFamily::Wmma, ..mma });
    let wgmmas = [dense(16, 24, k), sparse(2 * k)].map(|mma| Mma { family: MmaFamily::Wgmma, ..mma });
    let products: Vec<_> = mmas.into_iter().chain(wmmas).filter(Mma::exists).chain(wgmmas).collect();
    Mma { satfinite: random.bool(), ..random.choice(products).unwrap() }
}

fn random_metadata(random: &mut Rng, element: MatrixElement) -> WarpRegister {
    let chunks = [0x4, 0xe, 0x8, 0x9, 0xc, 0xd, 0x1, 0x7];
    let chunks = if element.bits() == 32 { &chunks[..2] } else { &chunks };
    std::array::from_fn(|_| (0..8).fold(0, |word, _| word << 4 | random.choice(chunks).unwrap()))
}

#[test]
fn quick_products_have_the_bits_of_plain_ones() {
    let [f16, bf16, tf32, f32, e4m3, e5m2] =
        [Float::F16, Float::BF16, Float::TF32, Float::F32, Float::E4M3, Float::E5M2].map(MatrixElement::Float);
    let types = [
        [f32, f16, f16],
        [f16, f16, f16],
        [f32, bf16, bf16],
        [f32, tf32, tf32],
        [f32, e4m3, e5m2],
        [f16, e5m2, e4m3],
        [S32, S8, U8],
        [S32, U8, S8],
    ];
    let random = &mut Rng::with_seed(7);
    for elements in types.into_iter().filter(|_| super::super::is_available()) {
        for _ in 0..200 {
            let product = random_product(random, elements);
            let numbers = Numbers::random(random);
            let [a, b, mut plain] = [0, 1, 2].map(|role| -> Vec<WarpRegister> {
                let fragment = product.fragments()[role];
                let mut word = |_| numbers.word(random, fragment.element, role);
                (0..fragment.registers()).map(|_| std::array::from_fn(&mut word)).collect()
            });
            let metadata = product.sparse.map(|_| random_metadata(random, product.a));
            let mut quick = plain.clone();
            multiply_plainly(&product, &a, &b, metadata.as_ref(), &mut plain, 0..quick.len());
            assert!(multiply(&product, &a, &b, metadata.as_ref(), &mut quick), "{product}");
            assert!(quick == plain, "{product} as {:?}: {numbers:?}", product.family);
        }
    }
}

#[test]
fn undefined_metadata_is_left_to_the_definition() {
    let [f16, tf32, f32] = [Float::F16, Float::TF32, Float::F32].map(MatrixElement::Float);
    for (element, k, metadata) in [(f16, 32, 0x4444_4544), (tf32, 16, 0x4444_4944)] {
        let dense = Mma::new(MmaShape { m: 16, n: 8, k }, [f32, element, element, f32]);
        let product = Mma { sparse: Some(Selector(0)), ..dense };
        let zeros = [[0; 32]; 4];
        assert!(!multiply(&product, &zeros, &zeros, Some(&[metadata; 32]), &mut zeros.to_vec()));
    }
}
