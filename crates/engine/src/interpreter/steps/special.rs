//! Special registers, and other values that come from the machine.

use ir::{Space, Special};

use super::simd::simd_step;
use crate::interpreter::machine::Machine;
use crate::interpreter::memory::COMMON_MEMO;
use crate::interpreter::step::Step;
use crate::registers::Slot;
use crate::{Region, RegionKind};

/// A step that gives all lanes the same value.
pub fn uniform(result: Slot, value: impl Fn(&mut Machine<'_>) -> u64 + Send + Sync + 'static) -> Step {
    Step::new(move |machine| {
        let bits = value(machine);
        machine.registers.set(result, machine.active, |_| bits);
        Ok(())
    })
}

pub fn special(special: Special, result: Slot) -> Step {
    match special {
        Special::ThreadIndex(axis) => simd_step!(|machine| {
            let indices = &machine.thread_indices[axis as usize];
            machine.registers.set(result, machine.active, |lane| indices[lane].into());
            Ok(())
        }),
        Special::Lane => simd_step!(|machine| {
            machine.registers.set(result, machine.active, |lane| lane as u64);
            Ok(())
        }),
        _ => uniform(result, move |machine| read(special, machine)),
    }
}

fn read(special: Special, machine: &mut Machine<'_>) -> u64 {
    let launch = machine.grid.launch;
    machine.clock_reads += u64::from(matches!(special, Special::Cycles | Special::Nanoseconds));
    match special {
        Special::ThreadIndex(_) | Special::Lane => unreachable!("these differ between lanes"),
        Special::BlockSize(axis) => launch.block[axis as usize].into(),
        Special::BlockIndex(axis) => machine.block_index[axis as usize].into(),
        Special::GridSize(axis) => launch.grid[axis as usize].into(),
        Special::ClusterSize(axis) => launch.cluster[axis as usize].into(),
        Special::ClusterRank => machine.rank.into(),
        Special::IsExplicitCluster => launch.is_explicit_cluster.into(),
        Special::Warp => machine.warp.into(),
        Special::WarpsPerSm => launch.warps_per_sm.into(),
        Special::Sm => machine.block % u64::from(launch.sm_count.max(1)),
        Special::SmCount => launch.sm_count.into(),
        Special::DynamicSharedBytes => launch.dynamic_shared_bytes.into(),
        Special::TotalSharedBytes => machine.grid.kernel.shared_layout(launch.dynamic_shared_bytes, 0).bytes.into(),
        Special::GridId => launch.grid_id,
        Special::GridWorkspace => launch.grid_workspace,
        Special::Cycles => launch.start_cycle + machine.cycles(),
        Special::Nanoseconds => {
            (u128::from(launch.start_cycle + machine.cycles()) * 1000 / u128::from(launch.clock_mhz.max(1))) as u64
        }
    }
}

pub fn is_space(space: Space, address: Slot, result: Slot) -> Step {
    Step::new(move |machine| {
        for lane in machine.active {
            let address = machine.registers.get(address).lane(lane);
            let found =
                Space::of_window(address).unwrap_or_else(|| match machine.memory.region(COMMON_MEMO, address) {
                    Region { kind: RegionKind::Constant, .. } => Space::Constant,
                    _ => Space::Global,
                });
            // The manual puts the parameter window inside the global one.
            let is_inside = found == space || (found, space) == (Space::Parameter, Space::Global);
            machine.registers.set_lane(result, lane, is_inside.into());
        }
        Ok(())
    })
}

pub fn sleep(nanoseconds: Slot) -> Step {
    const LONGEST: u64 = 1_000_000;
    Step::new(move |machine| {
        let nanoseconds = machine.registers.get(nanoseconds).lane(machine.active.first()).min(LONGEST);
        machine.set_cycles(machine.cycles() + nanoseconds * u64::from(machine.grid.launch.clock_mhz) / 1000);
        Ok(())
    })
}
