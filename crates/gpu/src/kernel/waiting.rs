//! Puts what the engine says of a waiting launch before the queue's [`policy`].

use engine::{Certainty, Suspicion, Waiting};

use crate::MemoryKind;
use crate::memory::Backed;
use crate::platform::SharedPlatform;
use crate::queue::Turn;
use crate::queue::policy::{self, Deadlock, PolledWord};
use crate::sync::read;

/// Up to this much host-visible memory is compared while a kernel sleeps. With more, the kernel itself has to look.
const MOST_WATCHED_BYTES: u64 = 1 << 20;

/// One launch's waits so far.
#[derive(Default)]
pub(super) struct Waits {
    /// The warp instructions since it last gave way, if it has.
    turn: Option<u64>,
    /// What its host-visible memory held before its latest proof began.
    seen: Option<Vec<u8>>,
    /// That proof was asked for only to go with `seen`.
    has_looked_twice: bool,
    pub deadlock: Option<Deadlock>,
}

impl Waits {
    /// False if nobody is left to end the wait.
    pub fn hear(&mut self, waiting: &Waiting, shared: &SharedPlatform, turn: &Turn) -> bool {
        if waiting.has_progressed {
            turn.share_progress();
        }
        let memory = read(&shared.memory);
        let allocations: Vec<Backed> = waiting.on.iter().filter_map(|&address| memory.at(address)?.backed()).collect();
        drop(memory);
        let flag = allocations.iter().filter_map(flag_in).max();
        self.deadlock = match waiting.certainty {
            Certainty::Suspected(suspicion) => {
                self.suspect(&suspicion, flag, turn);
                None
            }
            // It has to go on looking, since its own clock may yet end the wait.
            Certainty::Presumed if flag == Some(PolledWord::Host) => {
                turn.await_change(PolledWord::Host, Some(&|| true))
            }
            Certainty::Proved if flag == Some(PolledWord::Host) => self.await_host(allocations, turn),
            Certainty::Presumed | Certainty::Proved => turn.await_change(PolledWord::Device, None),
        };
        self.deadlock.is_none()
    }

    fn suspect(&mut self, suspicion: &Suspicion, flag: Option<PolledWord>, turn: &Turn) {
        self.turn = self.turn.map(|instructions| instructions + suspicion.elapsed);
        if policy::should_give_way(suspicion, flag, self.turn) && turn.give_way() {
            self.turn = Some(0);
        }
    }

    /// The kernel sleeps until the bytes change, so that the time which the host takes adds nothing to what it runs.
    fn await_host(&mut self, mut allocations: Vec<Backed>, turn: &Turn) -> Option<Deadlock> {
        allocations.retain(|backed| flag_in(backed) == Some(PolledWord::Host));
        if allocations.iter().map(|backed| backed.allocation.size).sum::<u64>() > MOST_WATCHED_BYTES {
            return turn.await_change(PolledWord::Host, Some(&|| true));
        }
        // A write between the kernel's last look and ours would be missed. So ours comes first, and then a new proof.
        let now = Some(contents(&allocations));
        let needs_new_proof = self.seen != now && !self.has_looked_twice && self.deadlock.is_none();
        self.has_looked_twice = needs_new_proof;
        if needs_new_proof {
            self.seen = now;
            return None;
        }
        turn.await_change(PolledWord::Host, Some(&|| self.seen.as_ref() != Some(&contents(&allocations))))
    }
}

/// None for the barrier of a cooperative launch, which only the launch itself writes.
fn flag_in(backed: &Backed) -> Option<PolledWord> {
    match backed.allocation.kind {
        MemoryKind::Internal => None,
        kind if kind.is_host_visible() => Some(PolledWord::Host),
        _ => Some(PolledWord::Device),
    }
}

fn contents(allocations: &[Backed]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for backed in allocations {
        let start = backed.pointer(backed.allocation.address);
        // SAFETY: the storage has these bytes, and `backed` keeps it. As in a copy, the host may write them meanwhile.
        bytes.extend(unsafe { std::slice::from_raw_parts(start, backed.allocation.size as usize) });
    }
    bytes
}
