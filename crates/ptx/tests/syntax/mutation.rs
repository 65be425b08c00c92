//! A quick, seeded relative of the targets in `fuzz/`: damaged input may be refused, but must never cause a panic.

use warpglass_ptx::{Module, fatbin};

use super::SAMPLE;
use super::containers::{LZ4, PLAIN, ZSTD, container, entry};

fn mutated(random: &mut fastrand::Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        let from = random.usize(..original.len());
        let end = (at + random.usize(..12)).min(bytes.len());
        match random.u8(..3) {
            0 => bytes[at] = random.u8(..),
            1 => bytes[at] = original[from],
            _ => drop(bytes.splice(at..end, original[from..].iter().copied().take(random.usize(..12)))),
        }
    }
    bytes
}

#[test]
fn damaged_text_is_parsed_or_refused() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..2000).map(|_| String::from_utf8_lossy(&mutated(&mut random, SAMPLE.as_bytes())).into_owned());
    let mut parsed = 0;
    for module in texts.filter_map(|text| Module::parse(text).ok()) {
        module.functions.iter().for_each(|function| drop(module.body(function)));
        module.debug_info();
        parsed += 1;
    }
    assert!((500..1900).contains(&parsed), "{parsed} parsed: the mutations test too little");
}

#[test]
fn a_damaged_container_is_unpacked_or_refused() {
    let mut random = fastrand::Rng::with_seed(2);
    for flags in [PLAIN, LZ4, ZSTD] {
        let image = container(&[entry(1, 80, flags, &SAMPLE[..200])]);
        let images = (0..1000).map(|_| mutated(&mut random, &image));
        let images = images.inspect(|image| drop(fatbin::assembler_options(image, 80)));
        let refused = images.filter(|image| fatbin::extract_ptx(image, 80).is_err()).count();
        assert!((100..1000).contains(&refused), "{refused} refused: the mutations test too little");
    }
}
