use crate::*;

const STANDARD: Moments = Moments { mean: 0.0, deviation: 1.0 };

fn seeded(algorithm: Algorithm) -> Generator {
    let mut generator = Generator::new(algorithm, GeneratorSide::Device);
    generator.set_seed(1234).unwrap();
    generator
}

fn filled(batch: &RandomBatch, words: u64) -> Vec<u32> {
    let mut bytes = vec![0; 4 * words as usize];
    batch.fill(&mut bytes);
    bytes.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect()
}

fn words(generator: &mut Generator, distribution: Distribution, count: u64) -> Vec<u32> {
    filled(&generator.batch(distribution, count).unwrap(), count * distribution.value_bytes() / 4)
}

fn bits(generator: &mut Generator, count: u64) -> Vec<u32> {
    words(generator, Distribution::Bits32, count)
}

#[test]
fn bits_are_those_of_an_h100() {
    for (algorithm, ordering, expected) in [
        (Algorithm::Xorwow, RandomOrdering::Default, [624778773, 3522650202, 1378181827, 524804964]),
        (Algorithm::Xorwow, RandomOrdering::Seeded, [624778773, 2069044768, 1245917840, 1179728649]),
        (Algorithm::Mrg32k3a, RandomOrdering::Default, [3379073520, 653317650, 3869769518, 1307249956]),
        (Algorithm::Mrg32k3a, RandomOrdering::Legacy, [3379073520, 653317650, 1410194085, 2809871431]),
        (Algorithm::Philox, RandomOrdering::Default, [546353992, 3665621163, 4164562676, 1867931545]),
    ] {
        let mut generator = seeded(algorithm);
        generator.set_ordering(ordering).unwrap();
        let found = bits(&mut generator, 300_000);
        assert_eq!([0, 1, 5000, 299_999].map(|index| found[index]), expected);
    }
}

#[test]
fn batches_and_offsets_cut_one_sequence() {
    for algorithm in [Algorithm::Xorwow, Algorithm::Mrg32k3a, Algorithm::Philox] {
        let whole = bits(&mut seeded(algorithm.clone()), 300_000);
        let mut generator = seeded(algorithm);
        let pieces = [1, 1, 5, 4090, 262_141, 33_762].map(|count| bits(&mut generator, count));
        assert!(pieces.concat() == whole);
        for offset in [3, 81_921, 262_143] {
            generator.set_offset(offset as u64).unwrap();
            assert!(bits(&mut generator, 5000) == whole[offset..][..5000]);
        }
    }
}

#[test]
fn a_new_seed_does_not_rewind() {
    for (algorithm, used, resumes_at) in
        [(Algorithm::Xorwow, 9000, 9000), (Algorithm::Philox, 9000, 2250), (Algorithm::Philox, 3, 3)]
    {
        let mut generator = Generator::new(algorithm.clone(), GeneratorSide::Device);
        bits(&mut generator, used);
        generator.set_seed(1234).unwrap();
        assert_eq!(bits(&mut generator, 4), bits(&mut seeded(algorithm), 9004)[resumes_at..][..4]);
    }
}

#[test]
fn a_batch_that_is_filled_again_moves_only_its_finished_threads_on() {
    let whole = bits(&mut seeded(Algorithm::Philox), 262_148);
    let batch = seeded(Algorithm::Philox).batch(Distribution::Bits32, 6).unwrap();
    assert_eq!(filled(&batch, 6), whole[..6]);
    assert_eq!(filled(&batch, 6), [&whole[262_144..], &whole[4..6]].concat());
}

#[test]
fn sobol_points_lie_dimension_by_dimension() {
    let mut generator = Generator::new(Algorithm::Sobol32, GeneratorSide::Device);
    generator.set_dimensions(3).unwrap();
    let mut sixteenths = |count| bits(&mut generator, count).iter().map(|word| word >> 28).collect::<Vec<_>>();
    assert_eq!(sixteenths(12), [0, 8, 12, 4, 0, 8, 4, 12, 0, 8, 4, 12]);
    assert_eq!(sixteenths(6), [6, 14, 6, 14, 10, 2]);
}

#[test]
fn distributions_have_their_moments() {
    let normal = Moments { mean: 3.0, deviation: 2.0 };
    let log_normal = Moments { mean: 0.125f64.exp(), deviation: (0.25f64.exp_m1() * 0.25f64.exp()).sqrt() };
    let poisson = |lambda: f64| (Distribution::Poisson { lambda }, Moments { mean: lambda, deviation: lambda.sqrt() });
    let cases = [
        (Distribution::Uniform, Moments { mean: 0.5, deviation: 12f64.sqrt().recip() }),
        (Distribution::Normal(normal), normal),
        (Distribution::LogNormal(Moments { deviation: 0.5, ..STANDARD }), log_normal),
        poisson(3.0),
        poisson(700.0),
        poisson(90_000.0),
    ];
    for algorithm in [Algorithm::Xorwow, Algorithm::Mrg32k3a, Algorithm::Philox, Algorithm::Sobol32, Algorithm::Sobol64]
    {
        let mut generator = Generator::new(algorithm, GeneratorSide::Device);
        for (distribution, expected) in cases {
            let value = |word: u32| match distribution {
                Distribution::Poisson { .. } => f64::from(word),
                _ => f32::from_bits(word).into(),
            };
            let values = words(&mut generator, distribution, 20_000).into_iter().map(value);
            let standard = values.map(|value| (value - expected.mean) / expected.deviation);
            let mean = standard.clone().sum::<f64>() / 20_000.0;
            let variance = standard.map(|value| value * value).sum::<f64>() / 20_000.0;
            assert!(mean.abs() < 0.03 && (variance - 1.0).abs() < 0.08, "{distribution:?}: {mean}, {variance}");
        }
    }
}

#[test]
fn a_refused_batch_uses_no_numbers() {
    let mut generator = seeded(Algorithm::Xorwow);
    assert_eq!(generator.batch(Distribution::Normal(STANDARD), 3).err(), Some(GeneratorRefusal::OddCount(3)));
    assert!(generator.batch(Distribution::Poisson { lambda: f64::NAN }, 2).is_err());
    assert_eq!(bits(&mut generator, 1), [624778773]);
}
