//! The instructions that have accessed memory in this launch, and which pairs of them can race.

use std::ops::Index;

use engine::{At, Request};
use ir::{Atomic, MemoryOrder, SiteId, Space};
use report::Gap;
use rustc_hash::FxHashMap;

use super::clash::RaceCause;
use super::knowledge::Visibility;
use super::read_only::{LoadPath, Overwriters};
use super::roles::{AccessRole, Wariness};
use crate::allowance::{Allowance, Allowances};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessEffect {
    Read,
    Write,
    /// An atomic that stored. A failed compare-and-swap only reads.
    Update,
}

/// Whom an access may meet without racing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessStrength {
    /// Nobody.
    Plain,
    /// Nobody, and not even its own thread before it has waited: a `cp.async`.
    Copy,
    /// A `volatile` read of data, not of a flag: any strong access but a `volatile` write of its own warp.
    LockStep,
    /// Any strong access, with that exception.
    Volatile,
    /// Strong accesses of its own block.
    Block,
    /// Those of its own cluster.
    Cluster,
    /// Any strong access.
    Device,
}

/// What makes an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Thread,
    BulkCopy,
    /// `st.async` or `red.async`.
    AsyncStore,
    Product,
}

#[derive(Clone, Copy, Debug)]
pub struct AccessOrigin {
    /// The user's line.
    pub site: SiteId,
    pub effect: AccessEffect,
    pub strength: AccessStrength,
    pub agent: Agent,
    /// A strong read whose value the program looks at. Only such a read can tell a thread that another is done.
    pub observes: bool,
    /// A store, or an `atomicExch` whose result is dropped.
    pub overwrites: bool,
    pub is_toolkits: bool,
    pub path: LoadPath,
    pub overwriters: Overwriters,
    /// Whether a bulk copy or a product comes after it only by way of a proxy fence.
    pub needs_proxy_fence: bool,
    /// Accesses of one sort conflict with the same others, so that one can stand for another.
    pub sort: u8,
    /// What one lane accesses.
    pub bytes: u8,
    wariness: Wariness,
    /// Part of a compare-and-swap loop. That is how an atomic on part of a word is made, and it keeps the rest intact.
    exchanges: bool,
}

impl AccessOrigin {
    pub fn new(
        site: SiteId,
        effect: AccessEffect,
        request: &Request<'_>,
        role: AccessRole,
        has_clusters: bool,
        allowances: Allowances,
    ) -> AccessOrigin {
        let order = request.access.order;
        let strength = match order {
            MemoryOrder::Plain if effect == AccessEffect::Read && role.seeds_exchange => AccessStrength::Device,
            MemoryOrder::Async => AccessStrength::Copy,
            MemoryOrder::Plain => AccessStrength::Plain,
            MemoryOrder::Volatile if effect == AccessEffect::Read && role.trusts_lock_step => AccessStrength::LockStep,
            MemoryOrder::Volatile => AccessStrength::Volatile,
            MemoryOrder::Relaxed(scope)
            | MemoryOrder::Acquire(scope)
            | MemoryOrder::Release(scope)
            | MemoryOrder::AcquireRelease(scope) => {
                let is_shared = request.space == Space::Shared;
                match Visibility::of(scope, has_clusters) {
                    // An `mbarrier`'s scope says only whom it orders.
                    _ if is_shared && (!has_clusters || request.access.is_mbarrier) => AccessStrength::Device,
                    Visibility::Block => AccessStrength::Block,
                    Visibility::Cluster if !is_shared => AccessStrength::Cluster,
                    _ => AccessStrength::Device,
                }
            }
        };
        let is_store = effect != AccessEffect::Read && strength != AccessStrength::Copy;
        let exchanges =
            effect == AccessEffect::Read && role.seeds_exchange || request.atomic == Some(Atomic::CompareExchange);
        AccessOrigin {
            site,
            effect,
            strength,
            agent: Agent::Thread,
            observes: order.is_strong() && effect != AccessEffect::Write && role.is_result_used,
            overwrites: effect == AccessEffect::Write
                || request.atomic == Some(Atomic::Exchange) && !role.is_result_used,
            is_toolkits: role.is_toolkits,
            bytes: request.access.bytes() as u8,
            path: role.path,
            overwriters: role.overwriters,
            needs_proxy_fence: is_store || !allowances.has(Allowance::NoProxyFenceAfterReads),
            sort: 0,
            wariness: role.wariness,
            exchanges: exchanges && allowances.has(Allowance::PartOfAWord),
        }
    }

    pub fn of_agent(agent: Agent, site: SiteId, effect: AccessEffect) -> AccessOrigin {
        AccessOrigin {
            site,
            effect,
            strength: if effect == AccessEffect::Update { AccessStrength::Device } else { AccessStrength::Plain },
            agent,
            observes: false,
            overwrites: false,
            is_toolkits: false,
            path: LoadPath::Coherent,
            overwriters: Overwriters::Ordered,
            needs_proxy_fence: false,
            sort: 0,
            bytes: 16,
            wariness: Wariness::None,
            exchanges: false,
        }
    }

    #[inline]
    pub fn writes(&self) -> bool {
        self.effect != AccessEffect::Read
    }

    #[inline]
    pub fn is_strong(&self) -> bool {
        !matches!(self.strength, AccessStrength::Plain | AccessStrength::Copy)
    }

    fn may_preserve(&self, other: &AccessOrigin) -> bool {
        self.exchanges && self.bytes == 4 && other.bytes < 4
    }

    /// Whether the two are a bug when they touch the same byte and nothing orders them.
    #[inline]
    pub fn conflicts(&self, other: &AccessOrigin, distance: Distance) -> bool {
        self.races(other, distance) || self.is_wary_of(other) || other.is_wary_of(self)
    }

    /// Of two that conflict, and that nothing orders.
    pub fn cause(&self, other: &AccessOrigin, distance: Distance) -> RaceCause {
        if [self, other].iter().any(|origin| matches!(origin.path, LoadPath::ReadOnly | LoadPath::Texture)) {
            RaceCause::Stale
        } else if self.races(other, distance) {
            RaceCause::Unordered
        } else {
            RaceCause::Volatile
        }
    }

    #[inline]
    pub fn is_wary(&self) -> bool {
        self.wariness != Wariness::None
    }

    #[inline]
    fn is_wary_of(&self, other: &AccessOrigin) -> bool {
        match self.wariness {
            Wariness::None => false,
            Wariness::OfVolatileStores => other.writes() && other.strength == AccessStrength::Volatile,
            // A store may give back a lock while others try to take it.
            Wariness::OfAllWrites => other.writes() && !(self.writes() && other.observes),
        }
    }

    #[inline]
    fn races(&self, other: &AccessOrigin, distance: Distance) -> bool {
        (self.writes() || other.writes())
            && match (self.strength, other.strength) {
                _ if !self.is_strong() || !other.is_strong() => !self.may_preserve(other) && !other.may_preserve(self),
                (AccessStrength::Block, _) | (_, AccessStrength::Block) => distance > Distance::Block,
                (AccessStrength::Cluster, _) | (_, AccessStrength::Cluster) => distance == Distance::Grid,
                (AccessStrength::LockStep, AccessStrength::Volatile)
                | (AccessStrength::Volatile, AccessStrength::LockStep) => distance == Distance::Warp,
                _ => false,
            }
    }
}

/// The smallest group that holds two threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Warp,
    Block,
    Cluster,
    Grid,
}

/// Numbered in the order in which they first ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccessOriginId(u16);

#[derive(Default)]
pub struct Origins {
    ids: FxHashMap<(SiteId, SiteId, AccessEffect, Space), AccessOriginId>,
    origins: Vec<AccessOrigin>,
    /// For each, when it first ran since the last barrier that it ran after. These count up through the launch.
    turns: Vec<u64>,
    last_turn: u64,
    turn_at_barrier: u64,
    /// By [`AccessOrigin::sort`].
    sorts: Vec<(AccessStrength, bool, Wariness, LoadPath, Overwriters)>,
    /// Whether any may be strong for less than the whole device.
    pub have_narrow_scopes: bool,
    pub reason_to_give_up: Option<Gap>,
}

impl Origins {
    pub fn new(have_narrow_scopes: bool) -> Origins {
        Origins { have_narrow_scopes, ..Origins::default() }
    }

    pub fn sorts(&self) -> usize {
        self.sorts.len()
    }

    pub fn give_up(&mut self, reason: Gap) {
        self.reason_to_give_up.get_or_insert(reason);
    }

    #[cold]
    fn add(&mut self, origin: AccessOrigin) -> Option<AccessOriginId> {
        let Ok(number) = self.origins.len().try_into() else {
            self.give_up(Gap::ManyInstructions);
            return None;
        };
        let key = (origin.strength, origin.writes(), origin.wariness, origin.path, origin.overwriters);
        let sort = self.sorts.iter().position(|&known| known == key).unwrap_or(self.sorts.len());
        if sort == self.sorts.len() {
            self.sorts.push(key);
        }
        self.origins.push(AccessOrigin { sort: sort as u8, ..origin });
        self.turns.push(0);
        Some(AccessOriginId(number))
    }

    /// None for all once it has given up, since an access that is left out may have ordered the others.
    #[inline]
    pub fn meet(
        &mut self,
        at: &At,
        effect: AccessEffect,
        space: Space,
        new: impl FnOnce() -> AccessOrigin,
    ) -> Option<AccessOriginId> {
        let key = (at.site, at.user_site, effect, space);
        let id = match self.ids.get(&key) {
            _ if self.reason_to_give_up.is_some() => return None,
            Some(&id) => id,
            None => {
                let id = self.add(new())?;
                self.ids.insert(key, id);
                id
            }
        };
        let turn = &mut self.turns[usize::from(id.0)];
        if *turn <= self.turn_at_barrier {
            self.last_turn += 1;
            *turn = self.last_turn;
        }
        Some(id)
    }

    pub fn note_barrier(&mut self) {
        self.turn_at_barrier = self.last_turn;
    }

    /// Whether the two have run the other way round since the last barrier than they did at first: a loop has turned.
    pub fn have_swapped(&self, a: AccessOriginId, b: AccessOriginId) -> bool {
        let [first, second] = [a.min(b), a.max(b)].map(|id| self.turns[usize::from(id.0)]);
        self.turn_at_barrier < second && second < first
    }
}

impl Index<AccessOriginId> for Origins {
    type Output = AccessOrigin;

    #[inline]
    fn index(&self, id: AccessOriginId) -> &AccessOrigin {
        &self.origins[usize::from(id.0)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn once_the_numbers_have_run_out_no_access_is_judged() {
        let mut origins = Origins::default();
        let mut meet = |site: usize| {
            let site = SiteId::new(site);
            let at = At { block: 0, rank: 0, seat: 0, warp: 0, lanes: engine::Lanes::ALL, site, user_site: site };
            origins.meet(&at, AccessEffect::Read, Space::Global, || {
                AccessOrigin::of_agent(Agent::Thread, site, AccessEffect::Read)
            })
        };
        assert!((0..1 << 16).chain([0]).all(|site| meet(site).is_some()));
        assert_eq!([1 << 16, 0].map(meet), [None; 2]);
        assert_eq!(origins.reason_to_give_up, Some(Gap::ManyInstructions));
    }
}
