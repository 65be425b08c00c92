//! Runs a launch again, or a part of it, and tells a *seeker* what happens.
//!
//! Clusters run one after the other, unless they wait for each other. An *epoch* lasts from when no cluster is resident
//! until that is so again, and is named for its first cluster. So it is nearly always one block. Memory can be put back
//! to the start of the latest epoch, which makes any question about that block cheap, however large the grid.
//!
//! A *detailed* run has all probes and covers one epoch. A *skim* has few or none, and only finds the epoch. A
//! [`sprint`] gets across many.

mod listener;
mod sprint;
mod vetoes;

use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use engine::{AccessKind, AsyncTransfer, Failure, FaultKind, Lanes, Request, WARP};
use gpu::sync::into_inner;
use ir::HookId;
use remote::{Folder, StepKind};

use crate::DebugResult;
use crate::memory::ReplayMemory;
use crate::state::ProbeProgress;
use crate::view::{DebuggedLaunch, Now, generic};
use listener::{ReplayListener, ReplayRun};
pub use sprint::Sighting;

/// Ticks count what happens in a detailed run, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub epoch: u64,
    pub tick: u64,
}

impl Moment {
    /// After all others.
    pub const NEVER: Moment = Moment { epoch: u64::MAX, tick: 0 };
}

pub enum Happening<'a> {
    /// The state is up to date with it.
    Probe(HookId, ProbeProgress),
    /// Before its effect. The `vetoed` lanes are out of bounds or misaligned, and touch nothing.
    Request {
        request: &'a Request<'a>,
        vetoed: Lanes,
    },
    Transfer(&'a AsyncTransfer<'a>),
    /// For each lane, the one whose value it gets.
    Shuffle(&'a [usize; WARP]),
}

/// It ends the run by breaking.
pub type Seeker<'s> = dyn FnMut(&Now<'_>, &Happening<'_>) -> ControlFlow<()> + Send + 's;

pub fn stop_if(is_done: bool) -> ControlFlow<()> {
    if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

#[derive(Clone, Copy)]
pub enum ReplayLimit {
    Epoch,
    /// Until this cluster begins.
    Cluster(u64),
    /// Until it has run this many warp instructions, or one epoch has run the second number.
    Instructions(u64, u64),
    None,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReplayEnding {
    /// By the seeker, or at the limit on clusters.
    Stopped,
    /// The epoch is over. The next starts at this cluster, if the grid has that.
    Next(u64),
    /// By the user, or at the limit on instructions: with about the tick that it had got to.
    Interrupted(Moment),
    /// As a clause.
    Failed(String),
}

pub struct Replay {
    pub subject: DebuggedLaunch,
    pub memory: ReplayMemory,
    folder: Folder,
    /// Each changes the memory.
    pub runs: u64,
    /// A sprint has failed.
    has_stumbled: bool,
}

impl Replay {
    pub fn new(subject: DebuggedLaunch, folder: &Folder) -> Replay {
        Replay {
            memory: ReplayMemory::new(&subject.kept),
            subject,
            folder: folder.clone(),
            runs: 0,
            has_stumbled: false,
        }
    }

    pub fn clusters(&self) -> u64 {
        self.subject.kept.plan().clusters()
    }

    /// From the checkpoint on.
    pub fn skim(&mut self, code: &engine::Kernel, limit: ReplayLimit, seeker: &mut Seeker<'_>) -> ReplayEnding {
        self.runs += 1;
        self.memory.rewind();
        let plan = self.subject.kept.plan();
        let run = Mutex::new(ReplayRun::new(&mut self.memory, limit, seeker));
        let listener = || ReplayListener { subject: &self.subject, folder: &self.folder, run: &run };
        let outcome = code.run(&plan, &listener(), Some(&mut listener()));
        let ending = into_inner(run).ending;
        match (ending, outcome) {
            _ if self.memory.is_exhausted => {
                ReplayEnding::Failed("there is no room for a copy of its memory".to_owned())
            }
            (Some(ending), _) => ending,
            (None, Ok(_)) => ReplayEnding::Next(plan.clusters()),
            (None, Err(failure)) => ReplayEnding::Failed(describe(&failure, &self.subject)),
        }
    }

    /// The same with no probes.
    pub fn skim_bare(&mut self, limit: ReplayLimit, seeker: &mut Seeker<'_>) -> ReplayEnding {
        self.skim(&self.subject.code.bare(&self.subject.kept), limit, seeker)
    }

    /// Brings the checkpoint to the epoch that has this cluster, and gives that.
    pub fn seek(&mut self, cluster: u64) -> Result<u64, ReplayEnding> {
        self.go_back_to(cluster);
        let bare = || self.subject.code.bare(&self.subject.kept);
        if let Some(bare) = (cluster > self.memory.checkpoint).then(bare)
            && let Some(ending @ ReplayEnding::Interrupted(_)) =
                self.sprint(&bare, cluster, &mut |_, _| ControlFlow::Continue(()))
        {
            return Err(ending);
        }
        self.go_back_to(cluster);
        if self.memory.checkpoint == cluster {
            return Ok(cluster);
        }
        match self.skim_bare(ReplayLimit::Cluster(cluster), &mut |_, _| ControlFlow::Continue(())) {
            ReplayEnding::Stopped => Ok(self.memory.checkpoint),
            other => Err(other),
        }
    }

    fn go_back_to(&mut self, cluster: u64) {
        if self.memory.checkpoint > cluster {
            self.memory.reset();
        }
    }

    /// Runs the epoch that has this cluster.
    pub fn detail(&mut self, cluster: u64, seeker: &mut Seeker<'_>) -> ReplayEnding {
        match self.seek(cluster) {
            Ok(_) => self.skim(&self.subject.code.detailed(&self.subject.kept), ReplayLimit::Epoch, seeker),
            Err(ending) => ending,
        }
    }
}

impl ReplayEnding {
    /// For a question, which has no answer if it is cut short.
    pub fn unless_interrupted(self) -> DebugResult<ReplayEnding> {
        if matches!(self, ReplayEnding::Interrupted(_)) { Err("Interrupted.".to_owned()) } else { Ok(self) }
    }

    /// Why a thread got no further.
    pub fn obstacle(&self) -> String {
        match self {
            ReplayEnding::Failed(cause) => format!("The launch gets no further: {cause}."),
            ReplayEnding::Interrupted(_) => "Interrupted.".to_owned(),
            ReplayEnding::Stopped | ReplayEnding::Next(_) => "The thread has ended.".to_owned(),
        }
    }
}

/// One lane's access, or one piece of a transfer, at generic addresses.
pub struct LaneTouch {
    pub lane: usize,
    pub addresses: Range<u64>,
    pub kind: AccessKind,
    /// Of a transfer.
    pub source: Option<u64>,
}

impl Happening<'_> {
    pub fn visiting(&self) -> Lanes {
        if let Happening::Probe(_, progress) = self { progress.visiting } else { Lanes::NONE }
    }

    /// The lanes for which a step ends here. Only one into calls goes through a loop within a line turn by turn.
    pub fn arriving(&self, stride: StepKind) -> Lanes {
        match self {
            Happening::Probe(_, progress) if stride != StepKind::Into => progress.visiting - progress.repeating,
            _ => self.visiting(),
        }
    }

    pub fn is_probe(&self) -> bool {
        matches!(self, Happening::Probe(..))
    }

    /// Of these lanes. A transfer counts only as the write that it makes.
    pub fn each_touch(&self, lanes: Lanes, mut visit: impl FnMut(LaneTouch)) {
        match *self {
            Happening::Request { request, vetoed } => {
                for lane in lanes - vetoed {
                    let start = generic(request.space, request.addresses[lane]);
                    let addresses = start..start + u64::from(request.access.bytes());
                    visit(LaneTouch { lane, addresses, kind: request.kind, source: None });
                }
            }
            Happening::Transfer(transfer) if !lanes.is_empty() => {
                for piece in transfer.pieces {
                    let start = generic(transfer.to, piece.to);
                    let source = transfer.from.zip(piece.from).map(|(space, address)| generic(space, address));
                    let addresses = start..start + u64::from(piece.bytes);
                    visit(LaneTouch { lane: lanes.first(), addresses, kind: AccessKind::Store, source });
                }
            }
            _ => {}
        }
    }

    pub fn may_write(&self) -> bool {
        match self {
            Happening::Request { request, .. } => request.kind != AccessKind::Load,
            Happening::Transfer(_) => true,
            Happening::Probe(..) | Happening::Shuffle(_) => false,
        }
    }
}

fn describe(failure: &Failure, subject: &DebuggedLaunch) -> String {
    let Failure::Fault(fault) = failure else {
        return "its threads wait for each other, or for something outside it".to_owned();
    };
    let thread = subject.describe(fault.thread);
    match &fault.kind {
        FaultKind::Assertions(_) => format!("an assertion fails in {thread}"),
        FaultKind::Trap => format!("{thread} traps"),
        FaultKind::Unsupported(what) => format!("{thread} comes to {what}, which cannot be replayed"),
        _ => format!("{thread} faults"),
    }
}
