//! Stream-ordered allocation. A pool keeps accounts only: addresses are not reused, so that stale pointers show.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::accounts::POOL_STEP;
use super::{Account, Allocation, AllocationRequest, MemoryKind, Usage};
use crate::handle::Handles;
use crate::sync::{lock, read, write};
use crate::{Call, Code, DeviceId, Error, Lease, PoolId, Processor, Result, StreamId, Work, require};

/// What a program may set. None of it changes where memory comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolSettings {
    pub release_threshold: u64,
    /// Following event dependencies, opportunistic, and by internal dependencies.
    pub reuse: [bool; 3],
    /// The devices, beside its home, whose kernels may use its memory.
    pub accessible_from: Vec<DeviceId>,
}

#[derive(Clone, Debug)]
pub struct PoolState {
    pub home: Processor,
    pub max_size: Option<u64>,
    pub settings: PoolSettings,
    destroyed: bool,
}

impl PoolState {
    fn new(home: Processor, max_size: Option<u64>) -> PoolState {
        let settings = PoolSettings { release_threshold: 0, reuse: [true; 3], accessible_from: Vec::new() };
        PoolState { home, max_size, settings, destroyed: false }
    }
}

pub(crate) struct MemoryPools {
    /// Destroyed pools stay, since their allocations may.
    all: FxHashMap<PoolId, PoolState>,
    default: FxHashMap<Processor, PoolId>,
    current: FxHashMap<Processor, PoolId>,
}

impl MemoryPools {
    pub fn new(devices: usize, handles: &Handles) -> MemoryPools {
        let homes = (0..devices).map(Processor::Device).chain([Processor::Host]);
        let default: FxHashMap<_, _> = homes.map(|home| (home, PoolId(handles.next()))).collect();
        let all = default.iter().map(|(&home, &pool)| (pool, PoolState::new(home, None))).collect();
        MemoryPools { all, current: default.clone(), default }
    }

    /// Its greatest size counts in whole steps.
    pub fn limit(&self, pool: PoolId) -> Option<u64> {
        self.all.get(&pool)?.max_size?.checked_next_multiple_of(POOL_STEP)
    }

    pub fn admits(&self, pool: PoolId, device: DeviceId) -> bool {
        self.all.get(&pool).is_some_and(|pool| pool.settings.accessible_from.contains(&device))
    }

    fn get(&mut self, pool: PoolId) -> Result<&mut PoolState> {
        let state = self.all.get_mut(&pool).filter(|state| !state.destroyed);
        state.ok_or_else(|| Error::invalid("the pool was never created, or has been destroyed"))
    }
}

impl Call<'_> {
    /// `home` is the host or a device that exists, here and below.
    pub fn default_pool(&self, home: Processor) -> PoolId {
        lock(&self.shared.pools).default[&home]
    }

    pub fn current_pool(&self, home: Processor) -> PoolId {
        lock(&self.shared.pools).current[&home]
    }

    pub fn set_current_pool(&self, home: Processor, pool: PoolId) -> Result<()> {
        let mut pools = lock(&self.shared.pools);
        require(pools.get(pool)?.home == home, "the pool's memory is somewhere else")?;
        pools.current.insert(home, pool);
        Ok(())
    }

    pub fn create_pool(&self, home: Processor, max_size: Option<u64>) -> PoolId {
        let pool = PoolId(self.shared.handles.next());
        lock(&self.shared.pools).all.insert(pool, PoolState::new(home, max_size));
        pool
    }

    pub fn destroy_pool(&self, pool: PoolId) -> Result<()> {
        let mut pools = lock(&self.shared.pools);
        let home = pools.get(pool)?.home;
        let default = pools.default[&home];
        require(pool != default, "a default pool cannot be destroyed")?;
        pools.get(pool)?.destroyed = true;
        if pools.current[&home] == pool {
            pools.current.insert(home, default);
        }
        Ok(())
    }

    pub fn pool(&self, pool: PoolId) -> Result<PoolState> {
        lock(&self.shared.pools).get(pool).cloned()
    }

    /// Whether the pool has been opened to this device.
    pub fn is_admitted_to(&self, pool: PoolId) -> bool {
        lock(&self.shared.pools).admits(pool, self.device)
    }

    pub fn configure_pool(&self, pool: PoolId, change: impl FnOnce(&mut PoolSettings)) -> Result<()> {
        self.release_excess(pool);
        lock(&self.shared.pools).get(pool).map(|state| change(&mut state.settings))
    }

    /// What a pool has given out; with none, what this device's graphs have, which count in whole steps.
    pub fn pool_usage(&self, pool: Option<PoolId>) -> Usage {
        let Usage { current, peak } = read(&self.shared.memory).accounts.usage(self.account_of(pool));
        let grain = if pool.is_some() { 1 } else { POOL_STEP };
        Usage { current: current.next_multiple_of(grain), peak: peak.next_multiple_of(grain) }
    }

    /// The same with what it keeps in stock.
    pub fn pool_reserve(&self, pool: Option<PoolId>) -> Usage {
        pool.into_iter().for_each(|pool| self.release_excess(pool));
        read(&self.shared.memory).accounts.reserved(self.account_of(pool))
    }

    pub fn reset_pool_peak(&self, pool: Option<PoolId>) {
        write(&self.shared.memory).accounts.reset_peak(self.account_of(pool));
    }

    pub fn reset_reserve_peak(&self, pool: Option<PoolId>) {
        pool.into_iter().for_each(|pool| self.release_excess(pool));
        write(&self.shared.memory).accounts.reset_reserved_peak(self.account_of(pool));
    }

    pub fn trim_pool(&self, pool: PoolId, kept: u64) {
        write(&self.shared.memory).accounts.trim(Account::Pool(pool), kept);
    }

    /// A GPU does this whenever the host waits. Only a question about the pool can tell.
    fn release_excess(&self, pool: PoolId) {
        if let Ok(state) = self.pool(pool) {
            self.trim_pool(pool, state.settings.release_threshold);
        }
    }

    pub fn trim_graph_memory(&self) {
        let mut memory = write(&self.shared.memory);
        memory.trim_graph_memory();
        memory.accounts.trim(Account::Graphs(self.device), 0);
    }

    fn account_of(&self, pool: Option<PoolId>) -> Account {
        pool.map_or(Account::Graphs(self.device), Account::Pool)
    }

    /// Allocates in stream order from `pool`, or from the current pool of the stream's device.
    pub fn allocate_async(&self, size: u64, pool: Option<PoolId>, stream: StreamId) -> Result<Arc<Allocation>> {
        self.ensure_usable()?;
        let user = self.stream(stream)?.device;
        let pool = pool.unwrap_or_else(|| self.current_pool(Processor::Device(user)));
        let PoolState { home, settings, .. } = self.pool(pool)?;
        let lease = match (home, self.capture_of(stream)?) {
            (Processor::Device(device), Some(_)) => {
                self.on(device)?.reserve_for_graph(size, settings.accessible_from)?
            }
            (Processor::Host, Some(_)) => return Err(Code::NotSupported.because("a graph cannot allocate host memory")),
            (Processor::Device(device), None) => {
                self.draw(pool, AllocationRequest::new(MemoryKind::Pooled(pool), size), device)?
            }
            (Processor::Host, None) => {
                self.draw(pool, AllocationRequest::new(MemoryKind::HostPooled(pool), size), user)?
            }
        };
        let allocation = lease.allocation().clone();
        self.enqueue(stream, Work::Allocate(lease)).inspect_err(|_| self.shared.release(&allocation, &self.site()))?;
        Ok(allocation)
    }

    /// A GPU's pool grows to its limit before it refuses, unless the request is over twice that.
    fn draw(&self, pool: PoolId, request: AllocationRequest, device: DeviceId) -> Result<Lease> {
        let tried = lock(&self.shared.pools).limit(pool).filter(|limit| request.size.div_ceil(2) <= *limit);
        self.shared.allocate(request, device, self.site()).map(Lease).inspect_err(|_| {
            write(&self.shared.memory).accounts.touch_reserve(Account::Pool(pool), tried.unwrap_or(0));
        })
    }

    pub fn free_async(&self, address: u64, stream: StreamId) -> Result<()> {
        self.ensure_usable()?;
        let captured = self.capture_of(stream)?.is_some();
        let lease = if captured {
            self.graph_memory_at(address)?
        } else {
            let frees = |kind: MemoryKind| kind.is_stream_ordered() || kind == MemoryKind::Device;
            Lease(self.shared.to_free(address, self.name, frees)?)
        };
        let allocation = lease.allocation().clone();
        self.enqueue(stream, Work::Free(lease))?;
        if allocation.kind != MemoryKind::Graph {
            lock(&allocation.freed_at).get_or_insert_with(|| self.site());
        }
        Ok(())
    }

    /// Memory with a fixed address that comes to life whenever a [`Work::Allocate`] for it runs.
    pub fn reserve_for_graph(&self, size: u64, accessible_from: Vec<DeviceId>) -> Result<Lease> {
        let request = AllocationRequest { accessible_from, ..AllocationRequest::new(MemoryKind::Graph, size) };
        let backed = self.shared.allocate(request, self.device, self.site())?;
        self.shared.release(&backed.allocation, &self.site());
        Ok(Lease(backed))
    }

    /// The memory that a graph's [`Work::Free`] for `address` would free.
    pub fn graph_memory_at(&self, address: u64) -> Result<Lease> {
        self.shared.to_free(address, "a graph's free node", |kind| kind == MemoryKind::Graph).map(Lease)
    }
}
