//! What a thread's strong writes release, and what it acquires from its strong reads.
//!
//! A fence makes the thread's past *visible* in its scope, and any strong write after it carries what is visible. A
//! release carries the same for its own word alone. Sequential fences all fall into one order, so a barrier may lie
//! between such a fence and the strong access, in another thread, that it serves. PTX promises that of no other fence.

use engine::Lanes;
use ir::{Fence, FenceKind, Proxy};
use rustc_hash::FxHashMap;

use super::by_lane::ByLane;
use super::clock::{Horizon, Time, VectorClock};
use super::knowledge::{Knowledge, Visibility};
use super::order::{BlockOrder, ThreadOrder};
use crate::allowance::Allowance;

const FENCED: [Visibility; 3] = [Visibility::Block, Visibility::Cluster, Visibility::Device];

impl ThreadOrder {
    fn fenced(&self, knows: Knowledge, time: Time, visibility: Visibility) -> ThreadOrder {
        let fences = std::array::from_fn(|level| if FENCED[level] <= visibility { time } else { self.fences[level] });
        ThreadOrder { knows, fences }
    }
}

impl BlockOrder {
    pub fn fence(&mut self, warp: u32, lanes: Lanes, fence: Fence, visibility: Visibility) {
        let is_private = fence.kind != FenceKind::Sequential && !self.allowances.has(Allowance::BorrowedFence);
        if fence.acquires() && !self.allowances.has(Allowance::UnfencedReader) {
            self.acquire_observed(warp, lanes, visibility, is_private);
        }
        if !fence.releases() {
            return;
        }
        let floors = self.floors(warp);
        let order = &mut self.warps[warp as usize];
        let time = order.tick();
        if !is_private {
            let fenced =
                |thread: &ThreadOrder| thread.fenced(thread.knows.fenced(&floors, visibility), time, visibility);
            return order.threads.update(lanes, fenced);
        }
        let private = order.private.get_or_insert_default();
        for (group, thread) in order.threads.among(lanes) {
            let visible = thread.knows.fenced(&floors, visibility).only(Visibility::Block);
            private.update(group, |own| own.fenced(own.knows.join(&visible), time, visibility));
        }
    }

    fn acquire_observed(&mut self, warp: u32, lanes: Lanes, visibility: Visibility, is_private: bool) {
        let order = &mut self.warps[warp as usize];
        let observers = if is_private { order.private.as_deref() } else { Some(&order.threads) };
        let groups = observers.into_iter().flat_map(|threads| threads.among(lanes));
        let news: Vec<_> = groups.map(|(group, thread)| (group, thread.knows.observed(visibility))).collect();
        for (group, clock) in news {
            self.learn(warp, group, &Knowledge::of(&clock, Visibility::Unfenced));
        }
    }

    /// The lanes have read a word that holds `news`, and need no fence for it.
    pub fn acquire(&mut self, warp: u32, lanes: Lanes, news: &Knowledge) {
        if self.allowances.has(Allowance::BorrowedFence) {
            self.learn(warp, lanes, news);
        } else {
            self.learn(warp, lanes, &news.unfenced());
        }
    }

    /// The same where they need a fence that is at least as wide as the `audience` of the news.
    pub fn observe(&mut self, warp: u32, lanes: Lanes, news: &Knowledge, audience: Visibility) {
        let observed = news.as_observed(audience);
        self.learn(warp, lanes, &observed);
        let private = self.warps[warp as usize].private.get_or_insert_default();
        private.update(lanes, |own| ThreadOrder { knows: own.knows.join(&observed), ..*own });
    }

    pub fn proxy_fence(&mut self, warp: u32, lanes: Lanes, proxy: Proxy) {
        let passed = self.own_past(warp, lanes);
        let fenced = |thread: &ThreadOrder| ThreadOrder { knows: thread.knows.proxy_fenced(&passed, proxy), ..*thread };
        self.warps[warp as usize].threads.update(lanes, fenced);
    }

    /// What a release by these lanes carries.
    pub fn released(&mut self, warp: u32, lanes: Lanes, visibility: Visibility) -> Knowledge {
        let past = self.own_past(warp, lanes);
        self.signalled(warp, lanes).fenced(&past, visibility)
    }

    /// What any strong write of theirs carries.
    pub fn signalled(&self, warp: u32, lanes: Lanes) -> Knowledge {
        let told = self.told(warp, lanes);
        match &self.warps[warp as usize].private {
            Some(private) => told.join(&self.gather(warp, lanes, private)),
            None => told,
        }
    }

    /// All that `lanes` can tell others: what they have learnt, and their own accesses as far as they have fenced them.
    pub fn told(&self, warp: u32, lanes: Lanes) -> Knowledge {
        self.gather(warp, lanes, &self.warps[warp as usize].threads)
    }

    fn gather(&self, warp: u32, lanes: Lanes, threads: &ByLane<ThreadOrder>) -> Knowledge {
        let mut all = Knowledge::default();
        for (group, thread) in threads.among(lanes) {
            let own = |time, visibility| {
                Knowledge::of(&VectorClock::of_lanes(self.number, warp as u8, group, Horizon::at(time)), visibility)
            };
            if !thread.knows.is_empty() {
                all = all.join(&thread.knows);
            }
            let mut latest = 0;
            for (time, visibility) in thread.fences.into_iter().zip(FENCED).rev() {
                if time > latest {
                    all = all.join(&own(time, visibility));
                    latest = time;
                }
            }
        }
        all
    }

    /// Those of `lanes` whose strong writes may carry anything.
    pub fn informed(&self, warp: u32, lanes: Lanes) -> Lanes {
        let order = &self.warps[warp as usize];
        if order.private.is_some() {
            return lanes;
        }
        lanes & order.threads.lanes_where(|thread| !thread.knows.is_empty() || thread.fences[0] > 0)
    }
}

/// By warp and word, what a block's threads have released there. Their later strong writes to it carry that again.
#[derive(Default)]
pub struct OwnReleases(FxHashMap<(u32, u64), (Lanes, Knowledge)>);

impl OwnReleases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What a strong write of these lanes to one word carries. It is a `release` for some scope, or relaxed.
    pub fn carried(
        &mut self,
        order: &mut BlockOrder,
        warp: u32,
        lanes: Lanes,
        word: u64,
        release: Option<Visibility>,
    ) -> Knowledge {
        let Some(visibility) = release else {
            let signalled = order.signalled(warp, lanes);
            return match self.0.get(&(warp, word)) {
                Some((releasers, released)) if !(*releasers & lanes).is_empty() => signalled.join(released),
                _ => signalled,
            };
        };
        let news = order.released(warp, lanes, visibility);
        let (releasers, released) = self.0.entry((warp, word)).or_insert((lanes, Knowledge::default()));
        *releasers |= lanes;
        *released = news.join(released);
        news
    }
}
