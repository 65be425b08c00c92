//! Which operations CUDA promises to finish before which, and which of them the host has seen finish.
//!
//! Operations are laid out in *chains*, each in order within itself, and carry a vector clock with one entry for each
//! chain that they follow. A chain is mostly a stream, but is handed on when its work is done, so clocks are as long as
//! the work in flight is wide, however many streams come and go.
//!
//! What one host thread has waited for counts as finished for all, since we cannot see how threads tell each other.

use std::collections::VecDeque;
use std::sync::Arc;

use gpu::{OperationId, StreamId};
use rustc_hash::FxHashMap;

/// An operation's place. Times grow over all chains, so one that is left in a clock from a chain's former life is old.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrderStamp {
    chain: usize,
    time: u64,
}

/// A started operation, and what it follows.
#[derive(Clone)]
pub struct OrderPoint {
    pub stamp: OrderStamp,
    /// The latest on each other chain, by chain. Neighbours in a stream share this.
    before: Arc<[OrderStamp]>,
}

impl OrderPoint {
    /// True of the operation itself, too.
    pub fn follows(&self, other: OrderStamp) -> bool {
        let entry =
            || self.before.binary_search_by_key(&other.chain, |stamp| stamp.chain).ok().map(|at| self.before[at]);
        let latest = if other.chain == self.stamp.chain { Some(self.stamp) } else { entry() };
        latest.is_some_and(|latest| latest.time >= other.time)
    }

    fn stamps(&self) -> impl Iterator<Item = OrderStamp> + '_ {
        self.before.iter().copied().chain([self.stamp])
    }
}

#[derive(Default)]
struct StreamChain {
    /// The host has seen all up to this time finish.
    awaited: u64,
    pending: VecDeque<(u64, OperationId)>,
    stream: StreamId,
}

#[derive(Default)]
pub struct HappensBefore {
    chains: Vec<StreamChain>,
    idle_chains: Vec<usize>,
    points: FxHashMap<OperationId, OrderPoint>,
    /// The predecessors of operations that have not started. After a kernel's fault, they never will.
    queued: FxHashMap<OperationId, Vec<OperationId>>,
    time: u64,
}

impl HappensBefore {
    pub fn enqueue(&mut self, id: OperationId, after: &[OperationId]) {
        self.queued.insert(id, after.to_vec());
    }

    pub fn start(&mut self, id: OperationId, stream: StreamId) {
        let after = self.queued.remove(&id).unwrap_or_default();
        let earlier = self.points_of(after);
        let own =
            earlier.iter().find(|point| self.is_last(point.stamp) && self.chains[point.stamp.chain].stream == stream);
        let before = match (own, &earlier[..]) {
            (Some(_), [only]) => only.before.clone(),
            _ => self.merged(earlier.iter().flat_map(OrderPoint::stamps)),
        };
        // The stream of a direct predecessor is likely to go on, and to want its chain.
        let is_spare =
            |stamp: &&OrderStamp| self.is_last(**stamp) && earlier.iter().all(|point| point.stamp != **stamp);
        let taken_over =
            own.map(|point| &point.stamp).or_else(|| before.iter().find(is_spare)).map(|stamp| stamp.chain);
        let chain = taken_over.or_else(|| self.idle_chains.pop()).unwrap_or_else(|| {
            self.chains.push(StreamChain::default());
            self.chains.len() - 1
        });
        self.time += 1;
        self.chains[chain].stream = stream;
        self.chains[chain].pending.push_back((self.time, id));
        self.points.insert(id, OrderPoint { stamp: OrderStamp { chain, time: self.time }, before });
    }

    /// None before it starts, and once the host has seen it finish.
    pub fn point(&self, id: OperationId) -> Option<&OrderPoint> {
        self.points.get(&id)
    }

    pub fn is_awaited(&self, stamp: OrderStamp) -> bool {
        stamp.time <= self.chains[stamp.chain].awaited
    }

    /// An operation that is under way has synchronised with another by itself.
    pub fn learn(&mut self, id: OperationId, of: OperationId) {
        self.learn_all(id, &[of]);
    }

    /// The same with several, such as the children that it ends with.
    pub fn learn_all(&mut self, id: OperationId, of: &[OperationId]) {
        let Some(point) = self.points.get(&id) else { return };
        let others = of.iter().filter_map(|other| self.points.get(other));
        let before = self.merged(point.before.iter().copied().chain(others.flat_map(OrderPoint::stamps)));
        self.points.insert(id, OrderPoint { stamp: point.stamp, before });
    }

    /// The host has seen these finish, and so all that they follow. Returns those of which that is news.
    pub fn awaited(&mut self, operations: &[OperationId]) -> Vec<OperationId> {
        let mut news = Vec::new();
        for point in self.points_of(operations.to_vec()) {
            for stamp in point.stamps() {
                let chain = &mut self.chains[stamp.chain];
                if stamp.time > chain.awaited {
                    chain.awaited = stamp.time;
                    let finished = chain.pending.partition_point(|(time, _)| *time <= stamp.time);
                    news.extend(chain.pending.drain(..finished).map(|(_, id)| id));
                    self.idle_chains.extend(chain.pending.is_empty().then_some(stamp.chain));
                }
            }
        }
        news.iter().for_each(|id| drop(self.points.remove(id)));
        news
    }

    /// An operation that was dropped stands for its predecessors.
    fn points_of(&self, mut operations: Vec<OperationId>) -> Vec<OrderPoint> {
        let mut points = Vec::new();
        let mut next = 0;
        let mut dropped = rustc_hash::FxHashSet::default();
        while let Some(&id) = operations.get(next) {
            points.extend(self.points.get(&id).cloned());
            operations.extend(self.queued.get(&id).filter(|_| dropped.insert(id)).into_iter().flatten());
            next += 1;
        }
        points
    }

    fn is_last(&self, stamp: OrderStamp) -> bool {
        self.chains[stamp.chain].pending.back().is_some_and(|(time, _)| *time == stamp.time)
    }

    fn merged(&self, stamps: impl Iterator<Item = OrderStamp>) -> Arc<[OrderStamp]> {
        let mut stamps: Vec<_> = stamps.filter(|stamp| !self.is_awaited(*stamp)).collect();
        stamps.sort_by_key(|stamp| (stamp.chain, std::cmp::Reverse(stamp.time)));
        stamps.dedup_by_key(|stamp| stamp.chain);
        stamps.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(order: &mut HappensBefore, id: usize, stream: usize, after: &[usize]) -> OrderStamp {
        let id = OperationId(id as u64);
        let after: Vec<_> = after.iter().map(|id| OperationId(*id as u64)).collect();
        order.enqueue(id, &after);
        order.start(id, StreamId(stream as u64));
        order.points[&id].stamp
    }

    #[test]
    fn it_agrees_with_the_transitive_closure() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let mut order = HappensBefore::default();
            let mut stamps = Vec::new();
            let mut closure = Vec::<u64>::new();
            let mut awaited = 0;
            for id in 0..64 {
                let after: Vec<_> = (0..rng.usize(..3).min(id)).map(|_| rng.usize(id.saturating_sub(6)..id)).collect();
                closure.push(after.iter().fold(1 << id, |all, earlier| all | closure[*earlier]));
                stamps.push(run(&mut order, id, rng.usize(..4), &after));
                let point = order.point(OperationId(id as u64)).unwrap();
                for (earlier, stamp) in stamps.iter().enumerate() {
                    assert_eq!(order.is_awaited(*stamp), awaited >> earlier & 1 != 0);
                    assert!(order.is_awaited(*stamp) || point.follows(*stamp) == (closure[id] >> earlier & 1 != 0));
                }
                if rng.usize(..8) == 0 {
                    let seen = rng.usize(..=id);
                    let news = order.awaited(&[OperationId(seen as u64)]).iter().fold(0, |all, id| all | 1 << id.0);
                    assert_eq!(news, closure[seen] & !awaited);
                    awaited |= news;
                }
            }
        }
    }

    #[test]
    fn forking_and_joining_fresh_streams_keeps_clocks_short() {
        let mut order = HappensBefore::default();
        run(&mut order, 0, 0, &[]);
        for main in (0..3000).step_by(3) {
            run(&mut order, main + 1, main + 1, &[main]);
            run(&mut order, main + 2, 0, &[main]);
            run(&mut order, main + 3, 0, &[main + 2, main + 1]);
        }
        assert_eq!(order.chains.len(), 2);
    }

    #[test]
    fn waiting_for_dropped_work_covers_what_it_followed() {
        let mut order = HappensBefore::default();
        let stamp = run(&mut order, 0, 0, &[]);
        order.enqueue(OperationId(1), &[OperationId(0)]);
        order.awaited(&[OperationId(1)]);
        assert!(order.is_awaited(stamp));
    }
}
