//! What a thread has learnt of other threads' accesses, and what a word of memory passes on to those who read it.

use std::array::from_fn;
use std::num::NonZeroU64;
use std::sync::Arc;

use ir::{MemoryScope, Proxy};
use rustc_hash::FxHashMap;

use super::clock::{Edition, VectorClock};

/// How far an access has been made visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visibility {
    /// Only to those who meet its thread at a barrier.
    Unfenced,
    Block,
    Cluster,
    Device,
}

const LEVELS: usize = Visibility::Device as usize + 1;

impl Visibility {
    /// The detector does not look beyond the device.
    pub fn of(scope: MemoryScope, has_clusters: bool) -> Visibility {
        match scope {
            MemoryScope::Cluster if has_clusters => Visibility::Cluster,
            MemoryScope::Block | MemoryScope::Cluster => Visibility::Block,
            MemoryScope::Device | MemoryScope::System => Visibility::Device,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Knowledge {
    /// For each [`Visibility`], the known accesses that have at least that. So each clock includes the next.
    levels: [VectorClock; LEVELS],
    /// For each [`Proxy`], the accesses that are known to lie before such a fence. Most kernels have none.
    proxies: Option<Arc<[VectorClock; 4]>>,
    /// For each [`Visibility`], what relaxed reads have seen and a fence of that scope would acquire.
    observed: Option<Arc<[VectorClock; LEVELS]>>,
}

impl Knowledge {
    pub fn of(clock: &VectorClock, visibility: Visibility) -> Knowledge {
        let levels = from_fn(|level| if level <= visibility as usize { clock.clone() } else { VectorClock::default() });
        Knowledge { levels, proxies: None, observed: None }
    }

    /// The accesses that are ordered before the thread's next.
    pub fn past(&self) -> &VectorClock {
        &self.levels[0]
    }

    pub fn before_fence(&self, proxy: Proxy) -> Option<&VectorClock> {
        Some(&self.proxies.as_ref()?[proxy as usize])
    }

    pub fn is_empty(&self) -> bool {
        self.past().is_empty() && self.proxies.is_none() && self.observed.is_none()
    }

    /// Leaves out the accesses that are less visible.
    pub fn only(&self, visibility: Visibility) -> Knowledge {
        let levels = from_fn(|level| self.levels[level.max(visibility as usize)].clone());
        Knowledge { levels, proxies: self.proxies.clone(), observed: None }
    }

    /// For a thread that must fence it again to pass it on.
    pub fn unfenced(&self) -> Knowledge {
        Knowledge { proxies: self.proxies.clone(), ..Knowledge::of(self.past(), Visibility::Unfenced) }
    }

    /// For a thread that comes after it only with a fence of at least that scope.
    pub fn as_observed(&self, scope: Visibility) -> Knowledge {
        let observed =
            from_fn(|level| if level >= scope as usize { self.past().clone() } else { VectorClock::default() });
        Knowledge { levels: Default::default(), proxies: self.proxies.clone(), observed: Some(Arc::new(observed)) }
    }

    pub fn observed(&self, scope: Visibility) -> VectorClock {
        self.observed.as_ref().map(|clocks| clocks[scope as usize].clone()).unwrap_or_default()
    }

    /// After a fence, which makes visible the thread's past and `more`.
    pub fn fenced(&self, more: &VectorClock, visibility: Visibility) -> Knowledge {
        let mut fenced = self.clone();
        fenced.levels[..=visibility as usize].fill(self.past().join(more));
        fenced
    }

    /// The same for a proxy fence. A tensor map's is in two halves, and the second passes only what the first has.
    pub fn proxy_fenced(&self, more: &VectorClock, proxy: Proxy) -> Knowledge {
        let mut proxies = self.proxies.as_deref().cloned().unwrap_or_default();
        let passed = match proxy {
            Proxy::TensorMapAcquire => proxies[Proxy::TensorMapRelease as usize].clone(),
            _ => self.past().join(more),
        };
        proxies[proxy as usize] = proxies[proxy as usize].join(&passed);
        Knowledge { proxies: Some(proxies.into()), ..self.clone() }
    }

    pub fn join(&self, other: &Knowledge) -> Knowledge {
        self.join_as(other, None)
    }

    /// The edition is for the first clock, and for those that equal it.
    fn join_as(&self, other: &Knowledge, edition: Option<Edition>) -> Knowledge {
        let mut levels: [VectorClock; LEVELS] = Default::default();
        levels[0] = self.levels[0].join_as(&other.levels[0], edition);
        for level in 1..LEVELS {
            let repeats = [self, other].iter().all(|side| side.levels[level] == side.levels[level - 1]);
            levels[level] =
                if repeats { levels[level - 1].clone() } else { self.levels[level].join(&other.levels[level]) };
        }
        let proxies = join_each(&self.proxies, &other.proxies);
        Knowledge { levels, proxies, observed: join_each(&self.observed, &other.observed) }
    }
}

#[inline]
fn join_each<const N: usize>(
    a: &Option<Arc<[VectorClock; N]>>,
    b: &Option<Arc<[VectorClock; N]>>,
) -> Option<Arc<[VectorClock; N]>> {
    match (a, b) {
        (Some(a), Some(b)) if a != b => Some(Arc::new(from_fn(|index| a[index].join(&b[index])))),
        _ => a.as_ref().or(b.as_ref()).cloned(),
    }
}

/// Each has a clock of its own, which takes some hundred bytes.
const MOST_WORDS: usize = 1 << if cfg!(test) { 10 } else { 20 };

/// What strong writes have released, by the word that they wrote. Any word may turn out to be a flag or a lock.
#[derive(Default)]
pub struct Releases {
    /// Each with the series of its editions.
    words: FxHashMap<u64, (Knowledge, NonZeroU64)>,
    /// There were too many words, and now they all count as one. That can only hide races.
    are_merged: bool,
}

fn next(count: &mut u64) -> NonZeroU64 {
    *count += 1;
    NonZeroU64::MIN.saturating_add(*count)
}

impl Releases {
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn are_merged(&self) -> bool {
        self.are_merged
    }

    fn key(&self, word: u64) -> u64 {
        if self.are_merged { 0 } else { word }
    }

    /// `count` goes up with each release of the launch.
    pub fn add(&mut self, word: u64, released: &Knowledge, count: &mut u64) {
        if released.is_empty() {
            return;
        }
        if self.words.len() == MOST_WORDS && !self.words.contains_key(&word) {
            self.merge(count);
        }
        let fresh_series = next(count);
        let (held, series) = self.words.entry(self.key(word)).or_insert((Knowledge::default(), fresh_series));
        *held = released.join_as(held, Some(Edition { series: *series, number: *count }));
    }

    pub fn merge(&mut self, count: &mut u64) {
        if !std::mem::replace(&mut self.are_merged, true) {
            let words = std::mem::take(&mut self.words).into_values();
            self.words.insert(0, (words.fold(Knowledge::default(), |all, (held, _)| held.join(&all)), next(count)));
        }
    }

    pub fn overwrite(&mut self, word: u64) {
        if !self.are_merged {
            self.words.remove(&word);
        }
    }

    pub fn get(&self, word: u64) -> Option<&Knowledge> {
        self.words.get(&self.key(word)).map(|(held, _)| held)
    }
}
