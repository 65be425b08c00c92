use std::collections::BTreeSet;

use engine::LaneRows;

use super::*;

fn cost_of(space: Space, op: Operation, bytes: u32, lanes: u32, index: impl Fn(u64) -> u64) -> Cost {
    let addresses = std::array::from_fn(|lane| 4096 + index(lane as u64) * u64::from(bytes));
    let request = WarpRequest::new(space, op, Lanes::lowest(lanes), &addresses, bytes);
    afresh(&request)
}

fn afresh(request: &WarpRequest) -> Cost {
    let mut cost = Cost::default();
    cost.compute(request, WARP);
    cost
}

fn load(space: Space, bytes: u32, index: impl Fn(u64) -> u64) -> (u64, u64) {
    let counts = cost_of(space, Operation::Load, bytes, 32, index).counts;
    (counts.cost(), counts.ideal())
}

#[test]
fn global_requests_cost_their_distinct_sectors() {
    let floats = |index: fn(u64) -> u64| load(Space::Global, 4, index);
    assert_eq!(
        [floats(|n| n), floats(|n| n * 7 % 32), floats(|n| n + 1), floats(|_| 3)],
        [(4, 4), (4, 4), (5, 4), (1, 1)]
    );
    assert_eq!([floats(|n| 2 * n), floats(|n| 3 * n), floats(|n| 8 * n)], [(8, 4), (12, 4), (32, 4)]);
    assert_eq!([1, 8, 16].map(|bytes| load(Space::Global, bytes, |n| n)), [(1, 1), (8, 8), (16, 16)]);
    let twenty = cost_of(Space::Global, Operation::Store, 4, 20, |n| n).counts;
    assert_eq!((twenty.sectors, twenty.ideal_sectors, twenty.cache_lines), (3, 3, 1));
    assert!(cost_of(Space::Global, Operation::Load, 4, 32, |n| n + 1).straddles);
    assert!(!cost_of(Space::Global, Operation::Load, 4, 32, |n| 2 * n).straddles);
}

#[test]
fn shared_requests_cost_their_deepest_bank() {
    for stride in 1..=64 {
        assert_eq!(load(Space::Shared, 4, |n| n * stride), (1 << stride.trailing_zeros().min(5), 1));
    }
    assert_eq!([load(Space::Shared, 1, |n| n), load(Space::Shared, 4, |n| n / 4)], [(1, 1), (1, 1)]);
    assert_eq!([1, 32, 33].map(|stride| load(Space::Shared, 8, |n| n * stride)), [(2, 2), (32, 2), (2, 2)]);
    assert_eq!([1, 2].map(|stride| load(Space::Shared, 16, |n| n * stride)), [(4, 4), (8, 4)]);
    assert_eq!([load(Space::Shared, 8, |n| n / 2), load(Space::Shared, 16, |_| 0)], [(1, 1), (2, 2)]);
    let atomic = cost_of(Space::Shared, Operation::Atomic, 4, 32, |_| 0);
    assert_eq!((atomic.counts.wavefronts, atomic.passes), (1, 32.0));
}

#[test]
fn constant_and_local_requests_follow_their_own_layouts() {
    assert_eq!([load(Space::Constant, 4, |_| 5), load(Space::Constant, 4, |n| n % 4 * 16)], [(1, 1), (4, 1)]);
    assert_eq!([load(Space::Local, 4, |_| 5), load(Space::Local, 16, |_| 5)], [(4, 4), (16, 16)]);
    assert_eq!([load(Space::Local, 4, |n| n), load(Space::Local, 4, |n| n % 2)], [(32, 4), (8, 4)]);
}

#[test]
fn patterns_are_named_as_a_reader_would() {
    let pattern = |row_lanes, index: fn(u64) -> u64| {
        let addresses = std::array::from_fn(|lane| 4 * index(lane as u64));
        AddressPattern::of(&WarpRequest::new(Space::Global, Operation::Load, Lanes::ALL, &addresses, 4), row_lanes)
    };
    assert_eq!(pattern(32, |n| 3 * n), AddressPattern::Strided(12));
    assert_eq!(pattern(16, |n| n % 16 * 100 + n / 16), AddressPattern::Strided(400));
    assert_eq!(pattern(32, |n| n / 4 * 100 + n % 4), AddressPattern::Runs(4));
    assert_eq!(pattern(32, |n| n * n), AddressPattern::Scattered);
}

#[test]
fn the_memo_agrees_with_counting_afresh() {
    let mut random = fastrand::Rng::with_seed(7);
    for space in [Space::Global, Space::Shared, Space::Local, Space::Constant] {
        let mut memo = Memo::default();
        let mut retired = 0;
        for _ in 0..4000 {
            let bytes = [4, 4, 4, 1, 16][random.usize(..5)];
            let lanes = Lanes([!0, !0, 0x00ff_0f02][random.usize(..3)]);
            let head = (random.u64(..6) * 16 + 64) * u64::from(bytes);
            let pitch = [0, 64, 1 << 39][random.usize(..3)];
            let heads = [0, 1, 2, 3].map(|row| head + row * pitch);
            let rows =
                LaneRows { heads: &heads[..1 << random.u32(..3)], spacing: random.i64(-1..3) * i64::from(bytes) };
            let noise = [1, 1, 1, 300][random.usize(..4)];
            let addresses = std::array::from_fn(|lane| rows.lane(lane) + random.u64(..noise) * u64::from(bytes));
            let request = WarpRequest::new(space, Operation::Load, lanes, &addresses, bytes);
            let rows = if noise == 1 && random.bool() { rows } else { LaneRows { heads: &addresses, spacing: 0 } };
            let outline = Outline { space, op: request.op, lanes, bytes, first: request.first_address(), rows };
            let fresh = afresh(&request);
            let mut room = None;
            let likeness = RequestLikeness::of(&outline, &mut room);
            let known = memo.find(&outline, &likeness);
            let place = known.unwrap_or_else(|| memo.learn(&outline, &likeness, WARP, |old| retired += old.repeats));
            memo.shape(place).repeats += 1;
            assert_eq!(memo.shape(place).cost, fresh);
            if space == Space::Shared && bytes <= 4 {
                let words: BTreeSet<_> = request.active_addresses().map(|address| address / 4).collect();
                let depths = (0..32).map(|bank| words.iter().filter(|&word| word % 32 == bank).count());
                assert_eq!(depths.max(), Some(fresh.counts.wavefronts as usize));
            }
            if space == Space::Global {
                let sectors: BTreeSet<_> = request.active_addresses().map(|address| address / SECTOR).collect();
                let listed = fresh
                    .lines(outline.base_line())
                    .flat_map(|p| (0..4).filter(move |s| p.sectors >> s & 1 == 1).map(move |s| p.line * 4 + s));
                assert_eq!(listed.collect::<BTreeSet<_>>(), sectors);
            }
        }
        assert_eq!(retired + memo.shapes().iter().map(|shape| shape.repeats).sum::<u64>(), 4000);
    }
}

#[test]
fn the_memo_makes_room_for_a_walk_and_none_for_random_requests() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut learnt_and_kept = |is_random: bool| {
        let mut memo = Memo::default();
        let mut learnt = 0;
        for step in 0..3000 {
            let addresses: Addresses =
                std::array::from_fn(|lane| 4 * if is_random { random.u64(..9999) } else { step + lane as u64 });
            let rows = LaneRows { heads: &addresses, spacing: 0 };
            let outline = Outline {
                space: Space::Global,
                op: Operation::Load,
                lanes: Lanes::ALL,
                bytes: 4,
                first: addresses[0],
                rows,
            };
            let mut room = None;
            let likeness = RequestLikeness::of(&outline, &mut room);
            if memo.find(&outline, &likeness).is_none() {
                memo.learn(&outline, &likeness, WARP, |_| learnt += 1);
            }
        }
        (learnt, memo.shapes().len())
    };
    assert!(matches!(learnt_and_kept(false), (..300, 32)));
    assert_eq!(learnt_and_kept(true), (3000, 1));
}
