//! Words a race in which an asynchronous operation takes part, and names the wait or the fence that is missing.

use ir::{Proxy, Space};

use crate::race::actors::AsyncStage;
use crate::race::origin::{AccessOrigin, AccessStrength, Agent, Distance};
use crate::scene::Scene;

/// The two accesses in the order in which they ran, and how far each had come if it is asynchronous.
pub struct AsyncRace<'a> {
    pub origins: [&'a AccessOrigin; 2],
    pub stages: [Option<AsyncStage>; 2],
    pub distance: Distance,
    pub object: &'a str,
    pub scene: &'a Scene<'a>,
}

pub fn is_async(origin: &AccessOrigin) -> bool {
    origin.agent != Agent::Thread || origin.strength == AccessStrength::Copy
}

pub fn noun(origin: &AccessOrigin) -> &'static str {
    match origin.agent {
        Agent::Thread => "an asynchronous copy",
        Agent::BulkCopy => "a bulk copy",
        Agent::AsyncStore => "an asynchronous store",
        Agent::Product => "a `wgmma`",
    }
}

fn verb(origin: &AccessOrigin) -> &'static str {
    if origin.writes() { "write" } else { "read" }
}

fn mbarrier(address: u32, scene: &Scene<'_>) -> String {
    match scene.target(Space::Shared, address.into()) {
        Some(target) if target.offset == 0 => format!("its `mbarrier`, {target}"),
        Some(target) => format!("its `mbarrier`, at byte {} of {target}", target.offset),
        None => "its `mbarrier`".to_owned(),
    }
}

/// Those that commit the operation and wait for it.
fn instructions(origin: &AccessOrigin) -> (&'static str, &'static str) {
    match origin.agent {
        Agent::Product => ("wgmma.commit_group", "wgmma.wait_group"),
        _ if origin.writes() => ("cp.async.bulk.commit_group", "cp.async.bulk.wait_group"),
        _ => ("cp.async.bulk.commit_group", "cp.async.bulk.wait_group.read"),
    }
}

/// What completes the operation, as an imperative.
pub fn wait_for(origin: &AccessOrigin, stage: Option<AsyncStage>, scene: &Scene<'_>) -> String {
    let (commit, wait) = instructions(origin);
    let who = if origin.agent == Agent::Product { "its warpgroup" } else { "the thread that started it" };
    match stage {
        Some(AsyncStage::Signals(address)) => {
            format!(
                "wait with `mbarrier.try_wait`, or a `cuda::barrier`'s `wait`, for this phase of {}",
                mbarrier(address, scene)
            )
        }
        Some(AsyncStage::Uncommitted) => {
            format!("it is in no group yet: let {who} run `{commit}`, and then `{wait} 0`")
        }
        Some(AsyncStage::AwaitedForReads) => {
            format!("`.read` waits only until the source is read: use `{wait}` without it")
        }
        _ => format!("let {who} run `{wait} N`, where N counts only the groups that were committed after its own"),
    }
}

impl AsyncRace<'_> {
    /// The message and the help, where nothing orders the two.
    pub fn unordered(&self) -> (String, String) {
        let [earlier, later] = self.origins;
        let object = self.object;
        if earlier.agent == Agent::Thread && self.stages[0].is_none() {
            let does = if later.writes() { "overwrites" } else { "reads" };
            let message = format!("{} {does} {object} while threads may still {} it", noun(later), verb(earlier));
            return (message, self.or_wait_for_the_later(self.start_later()));
        }
        let used = match (is_async(later), later.writes()) {
            (true, true) => format!("{} overwrites {object}", noun(later)),
            (true, false) => format!("{} reads {object}", noun(later)),
            (false, true) => format!("{object} is overwritten"),
            (false, false) => format!("{object} is read"),
        };
        let message = format!("{used} while {} may still {} it", noun(earlier), verb(earlier));
        let help = match self.stages[0] {
            _ if self.distance == Distance::Grid => {
                "nothing orders the blocks of a launch: give each its own part, or split the kernel in two".to_owned()
            }
            Some(AsyncStage::Awaited) => format!(
                "another thread has waited for it, but this one does not come after that wait: put `{}` first, and then \
                 {} before this use",
                instructions(earlier).1,
                self.meeting()
            ),
            stage => wait_for(earlier, stage, self.scene) + ", before this memory is used or handed on",
        };
        (message, self.or_wait_for_the_later(help))
    }

    fn meeting(&self) -> &'static str {
        match self.distance {
            Distance::Warp | Distance::Block => "`__syncthreads()`, or an `mbarrier`'s arrival and wait,",
            Distance::Cluster => "`cluster.sync()`, or an `mbarrier`'s arrival and wait,",
            Distance::Grid => "the end of a kernel",
        }
    }

    fn start_later(&self) -> String {
        let [earlier, later] = self.origins;
        let fence = if earlier.needs_proxy_fence && later.agent != Agent::AsyncStore {
            "`fence.proxy.async` and then "
        } else {
            ""
        };
        format!("start it only when they are done: put {fence}{} after the {}", self.meeting(), verb(earlier))
    }

    /// A reader that does not wait for its data may well run before the copy that brings it.
    fn or_wait_for_the_later(&self, help: String) -> String {
        let [earlier, later] = self.origins;
        match self.stages[1] {
            stage @ Some(AsyncStage::Signals(_)) if !earlier.writes() && later.writes() => {
                format!("{help}; or, if the read is meant to see the new data, {}", wait_for(later, stage, self.scene))
            }
            _ => help,
        }
    }

    /// The same where they are in order, and only the fence is missing.
    pub fn unfenced(&self, proxy: Proxy) -> (String, String) {
        let user = noun(self.origins[1]);
        let object = self.object;
        let fence = match proxy {
            Proxy::Shared => "fence.proxy.async.shared::cta",
            Proxy::Global => "fence.proxy.async.global",
            Proxy::TensorMapRelease | Proxy::TensorMapAcquire => {
                return (
                    format!("{user} may use a stale tensor map, since the one in {object} was written with no fence"),
                    "put `fence.proxy.tensormap::generic.release` after the write, or write with \
                     `tensormap.cp_fenceproxy`, and `fence.proxy.tensormap::generic.acquire` before the copy"
                        .to_owned(),
                );
            }
        };
        let does = if self.origins[1].writes() { "overwrites" } else { "reads" };
        let access = if self.origins[0].writes() { "store" } else { "load" };
        (
            format!("{user} {does} {object} with no proxy fence after the {access}"),
            format!(
                "it reaches memory by another path than {access}s do, and a barrier does not order that: put `{fence}` \
                 after the {access}, before the barrier"
            ),
        )
    }
}
