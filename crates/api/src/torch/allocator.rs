//! PyTorch's pluggable allocator: an allocation of its own for each storage, and the figures that scripts print.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gpu::sync::lock;
use gpu::{Result, StreamId};

use super::{call, is_in_operator, out_of_memory, unplaced_call};
use crate::abi::{Address, Out};
use crate::startup::guard;

const NAME: &str = "PyTorch's allocator";

/// PyTorch's own allocator rounds every size up to this, and so do its figures.
const BLOCK_BYTES: u64 = 512;

/// One of the figures of `torch.cuda.memory_stats`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Statistic {
    current: u64,
    peak: u64,
    allocated: u64,
    freed: u64,
}

/// By device: the storages, their rounded bytes, and the bytes that were asked for.
static STATISTICS: Mutex<BTreeMap<i32, [Statistic; 3]>> = Mutex::new(BTreeMap::new());

static HAS_EXTENSION: AtomicBool = AtomicBool::new(false);

fn count(device: i32, bytes: u64, change: fn(&mut Statistic, u64)) {
    let mut all = lock(&STATISTICS);
    let amounts = [1, bytes.next_multiple_of(BLOCK_BYTES), bytes];
    all.entry(device).or_default().iter_mut().zip(amounts).for_each(|(statistic, amount)| change(statistic, amount));
}

/// From now on a tensor may be made at a line of the user's C++, which only the native stack shows.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_note_extension() {
    HAS_EXTENSION.store(true, Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_allocate(bytes: u64, device: i32, stream: StreamId) -> Address {
    let allocate = || -> Result<Address> {
        let call = match HAS_EXTENSION.load(Relaxed) || is_in_operator() {
            true => call(NAME, device)?,
            false => unplaced_call(NAME, device)?.noting_only_python(),
        };
        let address =
            call.allocate_tensor(bytes, stream).inspect_err(|error| out_of_memory::raise(&call, bytes, error))?;
        count(device, bytes, |statistic, amount| {
            statistic.current += amount;
            statistic.allocated += amount;
            statistic.peak = statistic.peak.max(statistic.current);
        });
        Ok(address)
    };
    if bytes == 0 { 0 } else { guard(allocate).and_then(Result::ok).unwrap_or(0) }
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_free(address: Address, bytes: u64, device: i32, _stream: Address) {
    if address != 0 {
        guard(|| -> Result<()> {
            unplaced_call(NAME, device)?.noting_only_python().free_tensor(address);
            count(device, bytes, |statistic, amount| {
                statistic.current = statistic.current.saturating_sub(amount);
                statistic.freed += amount;
            });
            Ok(())
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_record_stream(address: Address, stream: StreamId) {
    guard(|| unplaced_call(NAME, 0)?.record_tensor_stream(address, stream));
}

/// Gives the three statistics, after resetting the peaks if `reset` is 1, or the totals if it is 2.
#[unsafe(no_mangle)]
extern "C" fn warpglass_torch_statistics(device: i32, reset: i32, out: Out<[Statistic; 3]>) {
    let mut all = lock(&STATISTICS);
    let statistics = all.entry(device).or_default();
    for statistic in &mut *statistics {
        match reset {
            1 => statistic.peak = statistic.current,
            2 => *statistic = Statistic { allocated: 0, freed: 0, ..*statistic },
            _ => {}
        }
    }
    out.offer(*statistics);
}
