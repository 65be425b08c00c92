//! Vector clocks for millions of threads.
//!
//! A clock is an immutable Patricia trie (Okasaki and Gill, "Fast mergeable integer maps", 1998) with a leaf for each
//! block and warp that it has heard of. Copies share their nodes, and a join skips what both sides share. So when block
//! after block adds itself to one counter's clock and takes a copy, each pays for one path, not for all before it.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::Arc;

use engine::Lanes;

use super::actors::is_actor;
use super::by_lane::ByLane;

/// Counts a warp's steps of synchronisation. Times of one block compare across its barriers.
pub type Time = u32;

/// When and where some lanes made an access.
#[derive(Clone, Copy, Debug)]
pub struct AccessMoment {
    pub block: u32,
    /// Or an [actor](super::actors).
    pub warp: u8,
    pub time: Time,
    pub is_read: bool,
}

impl AccessMoment {
    /// Whether the time is that of the block's threads, which its barriers order.
    #[inline]
    pub fn is_of_threads(self) -> bool {
        !is_actor(self.warp)
    }
}

/// How much of a thread's past is known: all its accesses before one time, and its reads before a later one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Horizon {
    pub all: Time,
    pub reads: Time,
}

impl Horizon {
    pub fn at(time: Time) -> Horizon {
        Horizon { all: time, reads: time }
    }

    pub fn of_reads(time: Time) -> Horizon {
        Horizon { all: 0, reads: time }
    }

    pub fn join(self, other: Horizon) -> Horizon {
        Horizon { all: self.all.max(other.all), reads: self.reads.max(other.reads) }
    }

    #[inline]
    pub fn covers(self, moment: AccessMoment) -> bool {
        moment.time < if moment.is_read { self.reads } else { self.all }
    }
}

/// A set of accesses. Clocks compare as equal only if they are copies of each other.
#[derive(Clone, Debug, Default)]
pub struct VectorClock(Option<Arc<ClockNode>>);

#[derive(Debug)]
struct ClockNode {
    /// The keys below agree with this one, except in the low bits that `span` has set.
    key: u64,
    span: u64,
    edition: Option<Edition>,
    body: ClockNodeBody,
}

/// One state of a clock that only grows. Of two nodes that a series has had in one place, the later includes the
/// earlier. That spares each block of a grid-wide barrier a comparison of all the others' leaves.
#[derive(Clone, Copy, Debug)]
pub struct Edition {
    pub series: NonZeroU64,
    pub number: u64,
}

#[derive(Debug)]
enum ClockNodeBody {
    Leaf(ByLane<Horizon>),
    Fork([Arc<ClockNode>; 2]),
}

/// In the place of a warp's number: every warp of the block.
const EVERY_WARP: u8 = 32;

fn key(block: u32, warp: u8) -> u64 {
    u64::from(block) << 8 | u64::from(warp)
}

impl PartialEq for VectorClock {
    fn eq(&self, other: &VectorClock) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl VectorClock {
    /// All that a block's threads did before `time`.
    pub fn of_block(block: u32, time: Time) -> VectorClock {
        VectorClock::of_lanes(block, EVERY_WARP, Lanes::ALL, Horizon::at(time))
    }

    pub fn of_blocks_reads(block: u32, time: Time) -> VectorClock {
        VectorClock::of_lanes(block, EVERY_WARP, Lanes::ALL, Horizon::of_reads(time))
    }

    pub fn of_lanes(block: u32, warp: u8, lanes: Lanes, horizon: Horizon) -> VectorClock {
        if horizon == Horizon::default() {
            return VectorClock::default();
        }
        let mut horizons = ByLane::default();
        horizons.set(lanes, horizon);
        VectorClock(Some(Arc::new(ClockNode {
            key: key(block, warp),
            span: 0,
            edition: None,
            body: ClockNodeBody::Leaf(horizons),
        })))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn join(&self, other: &VectorClock) -> VectorClock {
        self.join_as(other, None)
    }

    /// With an edition, `other` must be the one before it in its series.
    pub fn join_as(&self, other: &VectorClock, edition: Option<Edition>) -> VectorClock {
        VectorClock(match (&self.0, &other.0) {
            (Some(own), Some(other)) => Some(join(own, other, edition).into_owned()),
            (only, None) | (None, only) => only.clone(),
        })
    }

    /// The lanes of the moment's warp whose accesses at that moment are in the set.
    #[inline]
    pub fn covered(&self, moment: AccessMoment) -> Lanes {
        let Some(root) = &self.0 else { return Lanes::NONE };
        let warps = [EVERY_WARP, moment.warp].into_iter().skip(usize::from(!moment.is_of_threads()));
        let leaves = warps.filter_map(|warp| root.leaf(key(moment.block, warp)));
        leaves.fold(Lanes::NONE, |lanes, leaf| lanes | leaf.lanes_where(|horizon| horizon.covers(moment)))
    }
}

impl ClockNode {
    fn holds(&self, key: u64) -> bool {
        (self.key ^ key) & !self.span == 0
    }

    /// Which child of a fork is for `key`.
    fn side(&self, key: u64) -> usize {
        usize::from(key & self.span > self.span >> 1)
    }

    fn leaf(&self, key: u64) -> Option<&ByLane<Horizon>> {
        let mut node = self;
        while node.holds(key) {
            match &node.body {
                ClockNodeBody::Leaf(horizons) => return Some(horizons),
                ClockNodeBody::Fork(children) => node = &children[node.side(key)],
            }
        }
        None
    }
}

/// Gives back `b`, or else `a`, if it has all of the other, so that clocks keep sharing their nodes.
fn join<'a>(a: &'a Arc<ClockNode>, b: &'a Arc<ClockNode>, edition: Option<Edition>) -> Cow<'a, Arc<ClockNode>> {
    if Arc::ptr_eq(a, b) {
        return Cow::Borrowed(b);
    }
    let node = |key, span, body| Cow::Owned(Arc::new(ClockNode { key, span, edition, body }));
    let (wide, narrow) = if a.span >= b.span { (a, b) } else { (b, a) };
    if !wide.holds(narrow.key) {
        let children = if a.key < b.key { [a.clone(), b.clone()] } else { [b.clone(), a.clone()] };
        return node(a.key, u64::MAX >> (a.key ^ b.key).leading_zeros(), ClockNodeBody::Fork(children));
    }
    if let (Some(own), Some(other)) = (a.edition, b.edition)
        && (own.series, a.span) == (other.series, b.span)
    {
        return Cow::Borrowed(if own.number > other.number { a } else { b });
    }
    let children = match (&wide.body, &narrow.body) {
        (ClockNodeBody::Leaf(own), ClockNodeBody::Leaf(other)) if includes(other, own) => return Cow::Borrowed(b),
        (ClockNodeBody::Leaf(own), ClockNodeBody::Leaf(other)) if includes(own, other) => return Cow::Borrowed(a),
        (ClockNodeBody::Leaf(own), ClockNodeBody::Leaf(other)) => {
            let mut both = own.clone();
            other.among(Lanes::ALL).for_each(|(lanes, &added)| both.update(lanes, |horizon| horizon.join(added)));
            return node(a.key, 0, ClockNodeBody::Leaf(both));
        }
        (ClockNodeBody::Fork(own), ClockNodeBody::Fork(other)) if a.span == b.span => {
            [0, 1].map(|side| join(&own[side], &other[side], edition))
        }
        (ClockNodeBody::Fork(children), _) => [0, 1].map(|side| match side == wide.side(narrow.key) {
            true if a.span > b.span => join(&children[side], b, edition),
            true => join(a, &children[side], edition),
            false => Cow::Borrowed(&children[side]),
        }),
        (ClockNodeBody::Leaf(_), ClockNodeBody::Fork(_)) => unreachable!("a fork is wider than a leaf"),
    };
    let has_them = |node: &&Arc<ClockNode>| match &node.body {
        ClockNodeBody::Fork(own) => Arc::ptr_eq(&own[0], &children[0]) && Arc::ptr_eq(&own[1], &children[1]),
        ClockNodeBody::Leaf(_) => false,
    };
    match [b, a].into_iter().find(has_them) {
        Some(unchanged) => Cow::Borrowed(unchanged),
        None => node(wide.key, wide.span, ClockNodeBody::Fork(children.map(Cow::into_owned))),
    }
}

fn includes(larger: &ByLane<Horizon>, smaller: &ByLane<Horizon>) -> bool {
    let is_included =
        |(lanes, &horizon): (Lanes, &Horizon)| larger.among(lanes).all(|(_, &own)| own.join(horizon) == own);
    smaller.among(Lanes::ALL).all(is_included)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_covers_exactly_what_its_parts_cover() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut clocks = vec![(VectorClock::default(), Vec::new())];
        let mut latest_edition = 0;
        for number in 0..200 {
            let part = (random.u32(0..12) * 37, random.u8(0..2), Lanes(random.u32(1..)), random.u32(1..5));
            let edition = random.bool().then_some(Edition { series: NonZeroU64::MIN, number });
            let [a, mut b] = [(); 2].map(|()| random.usize(..clocks.len()));
            if edition.is_some() {
                b = std::mem::replace(&mut latest_edition, clocks.len());
            }
            let (a, of_a) = &clocks[a];
            let (b, of_b) = &clocks[b];
            let clock = a.join(&VectorClock::of_lanes(part.0, part.1, part.2, Horizon::at(part.3))).join_as(b, edition);
            let mut parts = [&of_a[..], &of_b[..], &[part]].concat();
            parts.sort_by_key(|&(block, warp, lanes, time)| (block, warp, lanes.0, time));
            parts.dedup();
            for &(block, warp, ..) in &parts {
                let time = random.u32(0..5);
                let covering = parts.iter().filter(|part| (part.0, part.1) == (block, warp) && time < part.3);
                let expected = covering.fold(Lanes::NONE, |lanes, part| lanes | part.2);
                assert_eq!(clock.covered(AccessMoment { block, warp, time, is_read: false }), expected);
            }
            clocks.push((clock, parts));
        }
    }

    #[test]
    fn joining_an_older_copy_makes_nothing_new() {
        let older = (0..100).fold(VectorClock::default(), |clock, block| clock.join(&VectorClock::of_block(block, 1)));
        let newer = older.join(&VectorClock::of_block(100, 1)).join(&VectorClock::of_block(7, 2));
        assert_eq!(newer.join(&older), newer);
        assert_eq!(older.join(&newer), newer);
    }
}
