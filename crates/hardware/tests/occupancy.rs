//! Our occupancy arithmetic against the toolkit's own `cuda_occupancy.h`.

use std::fmt::Write;
use std::fs::{self, File};
use std::process::Command;

use toolkit::{Cache, Toolkit};
use warpglass_hardware::{BlockResources, DeviceModel, Limiter};

fn sweep(device: &DeviceModel) -> Vec<BlockResources> {
    let most = device.shared_per_block_optin();
    let shared_sizes = [0, 1, 128, 129, 1000, 4224, 7168, 12_000, 20_000, 32_768, 49_152, 50_177, most, most + 1];
    let mut blocks = Vec::new();
    for threads in (32..=1024).step_by(32).chain([1, 33, 48, 100, 1000, 1025]) {
        let block = BlockResources { threads, registers: 16, ..BlockResources::default() };
        blocks.extend((0..255).step_by(3).chain(255..=257).map(|registers| BlockResources { registers, ..block }));
        blocks.extend((0..=most).step_by(2999).map(|shared_bytes| BlockResources { shared_bytes, ..block }));
        for shared_bytes in shared_sizes {
            for preferred_carveout in [None, Some(0), Some(10), Some(33), Some(50), Some(100)] {
                blocks.extend([32, 72].map(|registers| BlockResources {
                    threads,
                    registers,
                    shared_bytes,
                    preferred_carveout,
                }));
            }
        }
    }
    blocks
}

#[test]
fn occupancy_equals_the_toolkits_on_every_device() {
    let toolkit = Toolkit::find_or_install(&Cache::open().unwrap(), &()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let oracle = folder.path().join("oracle");
    let questions = folder.path().join("questions");
    let mut compile = Command::new(toolkit.nvcc());
    compile.args(["-cudart=none", "-cudadevrt=none", "-nodlink", "tests/oracle.cpp", "-o"]).arg(&oracle);
    assert!(compile.status().unwrap().success());

    for device in DeviceModel::built_in() {
        let (major, minor) = device.compute_capability;
        let mut text = format!("{major} {minor} {} {} ", device.threads_per_sm, device.registers_per_sm);
        writeln!(
            text,
            "{} {} {}",
            device.shared_per_sm(),
            device.shared_per_block_optin(),
            device.shared_reserved_bytes
        )
        .unwrap();
        let blocks = sweep(&device);
        for block in &blocks {
            let carveout = block.preferred_carveout.map_or(-1, i64::from);
            writeln!(text, "{} {} {} {carveout}", block.threads, block.registers, block.shared_bytes).unwrap();
        }
        fs::write(&questions, text).unwrap();
        let output = Command::new(&oracle).stdin(File::open(&questions).unwrap()).output().unwrap();
        let answers: Vec<u32> =
            String::from_utf8(output.stdout).unwrap().lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(answers.len(), blocks.len(), "{}", device.name);
        for (block, answer) in blocks.into_iter().zip(answers) {
            assert_eq!(device.occupancy(block).blocks_per_sm, answer, "{} {block:?}", device.name);
        }
    }
}

#[test]
fn the_limiter_and_the_carveout_follow_the_block() {
    let a100 = DeviceModel::load("a100").unwrap();
    let of = |threads, registers, shared_bytes| {
        let occupancy = a100.occupancy(BlockResources { threads, registers, shared_bytes, preferred_carveout: None });
        (occupancy.fraction, occupancy.limiter, occupancy.l1_bytes >> 10)
    };
    assert_eq!(of(256, 32, 0), (1.0, Limiter::Warps, 184));
    assert_eq!(of(32, 32, 0), (0.5, Limiter::Blocks, 160));
    assert_eq!(of(256, 128, 0), (0.25, Limiter::Registers, 184));
    assert_eq!(of(64, 16, 32 << 10), (0.125, Limiter::SharedMemory, 60));
}
