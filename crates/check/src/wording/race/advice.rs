//! What a race is called, and what to change.

use report::Remedy;

use super::{Help, Race, RaceFlaw, RaceSide};
use crate::race::clash::{NearMiss, RaceWitness};
use crate::race::origin::{AccessEffect, AccessStrength, Distance};
use crate::race::read_only::LoadPath;
use crate::scene::Scene;
use crate::wording::race_async::AsyncRace;

impl Race<'_> {
    /// The message and the help. `writes_collide` if several threads run one write on the same bytes.
    pub(super) fn explain(&self, object: &str, scene: &Scene<'_>, writes_collide: bool) -> (String, Help) {
        let [guilty, other] = self.read_first();
        let reads_first = guilty.is_not_after(other) != self.clash.witness.loop_has_turned;
        let RaceWitness { stages, distance, .. } = self.clash.witness;
        let origins = self.sides.each_ref().map(|side| &side.origin);
        let asynchronous = AsyncRace { origins, stages, distance, object, scene };
        let (message, help) = match self.flaw {
            RaceFlaw::Asynchronous => asynchronous.unordered(),
            RaceFlaw::NoProxyFence(proxy) => asynchronous.unfenced(proxy),
            RaceFlaw::CopyInFlight => (
                format!("{object} is used while an asynchronous copy may still {} it", self.sides[0].noun()),
                "wait for the copy first (`cp.async.wait_group`, `__pipeline_wait_prior` or the pipeline's \
                 `consumer_wait`), and then `__syncthreads()` if other threads use the data"
                    .to_owned(),
            ),
            RaceFlaw::NarrowScope if origins.iter().all(|origin| origin.strength != AccessStrength::Block) => (
                format!("different clusters access {object} with an atomic that is only for one cluster"),
                "use device scope: `.gpu` in place of `.cluster`".to_owned(),
            ),
            RaceFlaw::NarrowScope => (
                format!("different blocks access {object} with an atomic that is only for one block"),
                "use device scope: `atomicAdd` in place of `atomicAdd_block`, or `cuda::thread_scope_device`"
                    .to_owned(),
            ),
            RaceFlaw::LockStep => (
                format!("lanes of a warp exchange data through {object} as if they ran in lock step"),
                self.or_how_to_fence(
                    "`volatile` does not keep lanes together: put `__syncwarp()` between each read and each write, or \
                     use `__shfl_down_sync`",
                ),
            ),
            RaceFlaw::Stale => stale(guilty, object),
            RaceFlaw::Volatile if !self.has_read() => (
                format!("several threads write `volatile` data to {object}, with nothing to decide whose value stays"),
                self.how_to_order_volatile(guilty, other),
            ),
            RaceFlaw::Volatile => (
                format!("threads read {object} as `volatile` data while others may still write it"),
                self.how_to_order_volatile(guilty, other),
            ),
            RaceFlaw::Unordered
                if let Some(help) = self.how_to_close_the_gap()
                    && !self.clash.pair.is_same_value =>
            {
                (self.unordered(object, reads_first), help)
            }
            RaceFlaw::Unordered if self.clash.pair.is_same_value => (
                format!("several threads write the same value to {object}"),
                "let one thread write it, or use `atomicExch` or a `cuda::atomic_ref` store".to_owned(),
            ),
            RaceFlaw::Unordered if other.origin.effect == AccessEffect::Update => {
                let message = format!("threads {} {object} while others update it atomically", guilty.noun());
                let fix = match (self.clash.witness.distance, guilty.origin.writes()) {
                    (Distance::Grid, true) => return (message, Help::Remedy(Remedy::SetBeforeLaunch)),
                    (Distance::Grid, false) => {
                        "read it in a later kernel, since `__syncthreads()` orders only one block".to_owned()
                    }
                    _ => self.how_to_order(guilty, other),
                };
                (message, format!("{fix}; or make the {} atomic too", guilty.noun()))
            }
            RaceFlaw::Unordered if writes_collide && !self.may_lack_a_fence() && !self.has_read() => (
                format!("several threads write different values to the same place in {object}"),
                "give each thread an element of its own, let only one thread write, or use an atomic".to_owned(),
            ),
            RaceFlaw::Unordered if writes_collide && self.has_read() && guilty.is_not_after(other) => {
                let help = "use an atomic such as `atomicAdd`, or give each thread an element of its own";
                let message = format!("several threads update the same place in {object}, so updates can be lost");
                (message, self.or_how_to_fence(help))
            }
            RaceFlaw::Unordered => (self.unordered(object, reads_first), self.how_to_order(guilty, other)),
        };
        (message, Help::Text(help))
    }

    fn unordered(&self, object: &str, reads_first: bool) -> String {
        match (self.has_read(), reads_first) {
            (false, _) => format!("threads write {object} while others still write it"),
            (true, false) => format!("threads read {object} while others still write it"),
            (true, true) => format!("threads overwrite {object} while others still read it"),
        }
    }

    /// Where all but one link between the two is there.
    fn how_to_close_the_gap(&self) -> Option<String> {
        let [earlier, later] = self.sides.each_ref().map(RaceSide::noun);
        match self.clash.witness.near_miss? {
            NearMiss::Unacquired => Some(format!(
                "the thread has seen the signal, but not acquired it: put `__threadfence()` between that and the \
                 {later}, or read the signal with `cuda::memory_order_acquire`"
            )),
            NearMiss::OtherLane if self.clash.witness.distance == Distance::Grid => None,
            NearMiss::OtherLane => Some(format!(
                "another lane has signalled for this warp, which covers only that lane's own accesses: put \
                 `__syncwarp()` between the {earlier} and that lane's arrival or fence"
            )),
        }
    }

    fn how_to_order_volatile(&self, a: &RaceSide, b: &RaceSide) -> String {
        let help = self.how_to_close_the_gap().unwrap_or_else(|| self.how_to_order(a, b));
        format!("`volatile` orders nothing: {help}. If any value will do, use a relaxed `cuda::atomic_ref`")
    }

    fn may_lack_a_fence(&self) -> bool {
        self.clash.witness.has_observed && self.clash.witness.distance > Distance::Warp
    }

    /// For what the lanes of one warp may do under a lock too.
    fn or_how_to_fence(&self, help: &str) -> String {
        if self.clash.witness.has_observed { format!("{help}; {}", self.how_to_fence()) } else { help.to_owned() }
    }

    fn how_to_fence(&self) -> String {
        let access = if self.sides[0].origin.writes() || self.sides[0].shares_a_line_with(&self.sides[1]) {
            "write"
        } else {
            "read"
        };
        format!(
            "if a flag or a lock is meant to order them, put `__threadfence()` between the {access} and the signal, \
             and `__syncthreads()` too where another thread signals"
        )
    }

    fn how_to_order(&self, a: &RaceSide, b: &RaceSide) -> String {
        let witness = self.clash.witness;
        let [upper, lower] = if a.is_not_after(b) { [a, b] } else { [b, a] };
        let first = upper.noun();
        let second = lower.noun();
        let barrier = match witness.distance {
            Distance::Warp => "`__syncwarp()` or `__syncthreads()`",
            Distance::Cluster => "`cluster.sync()`",
            Distance::Block | Distance::Grid => "`__syncthreads()`",
        };
        let fence = self.how_to_fence();
        let help = match witness.distance {
            Distance::Grid if self.may_lack_a_fence() => {
                return format!("{fence}; otherwise use `grid.sync()` or two kernels");
            }
            Distance::Grid => {
                let apart = if self.has_read() {
                    "write to another array than the one that is read"
                } else {
                    "give each block elements of its own"
                };
                return format!("`__syncthreads()` orders only one block: {apart}, or split the kernel in two");
            }
            _ if a.shares_a_line_with(b) && self.has_read() && a.location.is_some() => {
                format!("put {barrier} between the steps, and within one step between all its reads and its writes")
            }
            _ if witness.loop_has_turned => {
                format!("put {barrier} after the {second}, before the loop comes round to the {first}")
            }
            _ if first == second => format!("put {barrier} between the two {first}s"),
            _ => format!("put {barrier} between the {first} and the {second}"),
        };
        if self.may_lack_a_fence() { format!("{help}; {fence}") } else { help }
    }
}

fn stale(read: &RaceSide, object: &str) -> (String, String) {
    let (means, help) = match read.origin.path {
        LoadPath::Texture => (
            "a texture",
            "a texture sees only what was written before its launch: write to other memory, or split the kernel in two",
        ),
        LoadPath::Surface => (
            "a surface",
            "a surface read sees only what was written before its launch: keep the value in a variable or in shared \
             memory, or split the kernel in two",
        ),
        LoadPath::ReadOnly | LoadPath::Coherent => (
            "the read-only cache",
            "no barrier or fence orders such a load: use an ordinary one, with no `__ldg` and no `const __restrict__` on \
             its pointer, or write to another array",
        ),
    };
    (format!("{object} is read through {means}, and written by the same launch"), help.to_owned())
}
