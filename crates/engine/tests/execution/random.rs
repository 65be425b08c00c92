use fastrand::Rng;
use warpglass_engine::testing::TestDevice;

use crate::generator::{INPUT_WORDS, Program};
use crate::oracle::expected_output;

#[test]
fn random_kernels_compute_what_their_threads_would_alone() {
    let count = std::env::var("RANDOM_KERNELS").map_or(1000, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut rng = Rng::with_seed(seed);
        let program = Program::random(&mut rng);
        let input: Vec<u8> = (0..4 * INPUT_WORDS).map(|_| rng.u8(..)).collect();
        let mut device = TestDevice::default();
        let parameters = [device.buffer(&input), device.word_buffer(&vec![0; program.output_words()])];
        let loaded = device.load(&program.ptx());
        let outcome = device.run_with(&loaded, &parameters, None, |launch| {
            launch.grid[0] = program.blocks;
            launch.block = program.block;
        });
        let is_right = outcome.is_ok() && device.words(parameters[1]) == expected_output(&program, &input);
        assert!(is_right, "seed {seed}, block {:?}: {outcome:?}\n{}", program.block, loaded.kernel.ir());
    }
}
