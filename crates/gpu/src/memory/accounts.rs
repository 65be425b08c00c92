//! How much memory is in use, counted against each budget that an allocation falls under.

use rustc_hash::FxHashMap;

use super::{Allocation, MemoryKind};
use crate::{Code, DeviceId, Error, PoolId, Result};

/// A pool grows and shrinks by this much.
pub(super) const POOL_STEP: u64 = 32 << 20;

/// Something that allocations are counted against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Account {
    /// Everything, for `--max-memory`.
    Total,
    Device(DeviceId),
    Heap(DeviceId),
    Graphs(DeviceId),
    Pool(PoolId),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub current: u64,
    pub peak: u64,
}

#[derive(Default)]
pub(crate) struct Accounts {
    used: FxHashMap<Account, Usage>,
    /// What a GPU's pools and graphs would have set aside. It counts against no budget.
    reserved: FxHashMap<Account, Usage>,
}

impl Account {
    fn is_pool(self) -> bool {
        matches!(self, Account::Pool(_) | Account::Graphs(_))
    }

    fn bytes_of(self, allocation: &Allocation) -> u64 {
        if self.is_pool() { allocation.size } else { allocation.capacity }
    }
}

impl Accounts {
    pub fn usage(&self, account: Account) -> Usage {
        self.used.get(&account).copied().unwrap_or_default()
    }

    pub fn reset_peak(&mut self, account: Account) {
        self.used.entry(account).and_modify(|usage| usage.peak = usage.current);
    }

    pub fn reserved(&self, account: Account) -> Usage {
        self.reserved.get(&account).copied().unwrap_or_default()
    }

    pub fn reset_reserved_peak(&mut self, account: Account) {
        self.reserved.entry(account).and_modify(|reserved| reserved.peak = reserved.current);
    }

    /// Notes that this much was reserved for a moment.
    pub fn touch_reserve(&mut self, account: Account, bytes: u64) {
        let reserved = self.reserved.entry(account).or_default();
        reserved.peak = reserved.peak.max(bytes);
    }

    /// Gives back what is reserved beyond `kept` bytes, unless it is in use.
    pub fn trim(&mut self, account: Account, kept: u64) {
        let needed = self.usage(account).current.next_multiple_of(POOL_STEP);
        let kept = kept.checked_next_multiple_of(POOL_STEP).unwrap_or(u64::MAX);
        self.reserved.entry(account).and_modify(|reserved| reserved.current = reserved.current.min(kept).max(needed));
    }

    /// Fails if so many more bytes would pass a limit. `budget` gives that of each account, if it has one.
    pub(super) fn afford(
        &self,
        kind: MemoryKind,
        device: DeviceId,
        bytes: u64,
        budget: impl Fn(Account) -> Option<u64>,
    ) -> Result<()> {
        for account in accounts(kind, device) {
            let free = budget(account).map_or(u64::MAX, |limit| limit.saturating_sub(self.usage(account).current));
            if bytes > free {
                return Err(Error::limit(Code::MemoryAllocation, "bytes of free memory", bytes, free));
            }
        }
        Ok(())
    }

    pub(super) fn charge(&mut self, allocation: &Allocation) {
        for account in accounts(allocation.kind, allocation.device) {
            let usage = self.used.entry(account).or_default();
            usage.current += account.bytes_of(allocation);
            usage.peak = usage.peak.max(usage.current);
            if account.is_pool() {
                let reserved = self.reserved.entry(account).or_default();
                reserved.current = reserved.current.max(usage.current.next_multiple_of(POOL_STEP));
                reserved.peak = reserved.peak.max(reserved.current);
            }
        }
    }

    pub(super) fn refund(&mut self, allocation: &Allocation) {
        for account in accounts(allocation.kind, allocation.device) {
            self.used.entry(account).or_default().current -= account.bytes_of(allocation);
        }
    }
}

fn accounts(kind: MemoryKind, device: DeviceId) -> impl Iterator<Item = Account> {
    let total = Some(Account::Total);
    let on_device = Some(Account::Device(device));
    let accounts = match kind {
        MemoryKind::Device | MemoryKind::Tensor | MemoryKind::Array | MemoryKind::Variable => [total, on_device, None],
        MemoryKind::Physical => [total, on_device, None],
        MemoryKind::Pooled(pool) => [total, on_device, Some(Account::Pool(pool))],
        MemoryKind::HostPooled(pool) => [total, None, Some(Account::Pool(pool))],
        MemoryKind::Graph => [total, on_device, Some(Account::Graphs(device))],
        MemoryKind::Heap => [total, None, Some(Account::Heap(device))],
        // Managed memory may be larger than the device's.
        MemoryKind::Managed | MemoryKind::ManagedVariable | MemoryKind::Pinned => [total, None, None],
        MemoryKind::Constant | MemoryKind::Registered | MemoryKind::Reserved | MemoryKind::Internal => [None; 3],
    };
    accounts.into_iter().flatten()
}
