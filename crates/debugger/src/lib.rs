//! The debugger's side in the program's process: it stops launches, moves through them, and answers the front end.
//!
//! The program's own run of a launch is never paused or changed. All that the user sees is a [`replay`] on a private
//! copy of memory, made before that run for breakpoints and after it for findings. Replays repeat, so a place in a
//! launch is a [`Moment`](replay::Moment), and going backwards is running again to an earlier one.
//!
//! This crate prints nothing, and knows neither the prompt nor the editor.

mod code;
mod examination;
mod floats;
mod guilty;
mod hunt;
mod memory;
mod names;
mod replay;
mod show;
mod state;
mod trace;
mod travel;
mod view;
mod why;

use std::sync::{Arc, Mutex};

use examination::{Examination, Shelf};
use gpu::KeptLaunch;
use gpu::sync::lock;
use remote::{DebugStop, Folder, Reason, Reply};
use report::{Evidence, Finding, Recorder};

/// One sentence on why there is no answer.
type DebugResult<T> = Result<T, String>;

pub struct ReplayDebugger {
    folder: Folder,
    recorder: Arc<Recorder>,
    /// Held while the user looks, so that every CPU thread of a launch stops.
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    launch: Option<Arc<KeptLaunch>>,
    /// Of that launch, once anything has needed one.
    examination: Option<Examination>,
    /// The warp instructions of its real run so far.
    instructions: u64,
    shelf: Shelf,
}

impl ReplayDebugger {
    /// None unless the process runs under `warpglass debug`.
    pub fn from_env(recorder: &Arc<Recorder>) -> Option<ReplayDebugger> {
        Some(ReplayDebugger { folder: Folder::from_env()?, recorder: recorder.clone(), latest: Mutex::default() })
    }

    /// Answers until the user goes on, or the front end has gone.
    fn converse(&self, examination: &mut Examination, stop: DebugStop) {
        let Ok(mut channel) = self.folder.connect() else { return };
        let mut reply = Reply::Stopped(Box::new(stop));
        while channel.send(&reply).is_ok() && reply != Reply::Left {
            let Ok(request) = channel.receive() else { return };
            reply = examination.answer(request).unwrap_or_else(Reply::Refused);
        }
    }

    fn stop_at(
        &self,
        examination: &mut Examination,
        find: impl FnOnce(&mut Examination) -> DebugResult<Option<DebugStop>>,
    ) {
        match find(examination) {
            Ok(Some(stop)) => self.converse(examination, stop),
            Ok(None) => {}
            Err(reason) => {
                self.recorder.notice(format!("the debugger cannot stop in {}: {reason}", examination.title()))
            }
        }
    }
}

impl Latest {
    fn turn_to(&mut self, launch: &Arc<KeptLaunch>) {
        if self.launch.as_ref().is_none_or(|latest| !Arc::ptr_eq(latest, launch)) {
            self.launch = Some(launch.clone());
            self.instructions = 0;
            if let Some(ended) = self.examination.take() {
                self.shelf = ended.into_shelf();
            }
        }
    }

    fn examine(&mut self, launch: &Arc<KeptLaunch>, folder: &Folder) -> &mut Examination {
        self.turn_to(launch);
        self.examination.get_or_insert_with(|| Examination::new(launch, folder, std::mem::take(&mut self.shelf)))
    }
}

impl gpu::Debugger for ReplayDebugger {
    fn launching(&self, launch: &Arc<KeptLaunch>) {
        let mut latest = lock(&self.latest);
        latest.turn_to(launch);
        // Those so far are the host's, and have no thread to stop in.
        self.recorder.take_fresh_findings();
        let orders = self.folder.orders();
        let is_interrupted = self.folder.take_interrupt();
        if orders.stops_at_entry || is_interrupted {
            let reason = if is_interrupted { Reason::Interrupt } else { Reason::Entry };
            self.stop_at(latest.examine(launch, &self.folder), |examination| examination.enter(reason).map(Some));
        } else if !orders.breakpoints.is_empty() || !orders.watchpoints.is_empty() {
            self.stop_at(latest.examine(launch, &self.folder), Examination::continue_from_start);
        }
    }

    fn proceeding(&self, launch: &Arc<KeptLaunch>, instructions: u64) {
        let mut latest = lock(&self.latest);
        latest.instructions += instructions;
        if self.folder.take_interrupt() {
            let instructions = latest.instructions;
            self.stop_at(latest.examine(launch, &self.folder), |it| it.catch_up(instructions).map(Some));
        }
    }

    fn launched(&self, launch: &Arc<KeptLaunch>) {
        let mut latest = lock(&self.latest);
        for finding in self.recorder.take_fresh_findings() {
            // A race with a child grid may be the fault of its parent, which has ended.
            let is_here = |it: &Evidence| it.kernel.as_deref().is_none_or(|name| name == launch.launch.kernel.name());
            let has_thread = finding.evidence.as_ref().is_some_and(|it| !it.threads.is_empty() && is_here(it));
            let finding = Finding { command: String::new(), ..finding };
            if has_thread && self.folder.orders().stops_at_findings {
                self.stop_at(latest.examine(launch, &self.folder), |it| it.go_to_finding(finding).map(Some));
            }
        }
    }

    fn exiting(&self) {
        let mut latest = lock(&self.latest);
        if let Some(launch) = latest.launch.clone().filter(|_| self.folder.orders().stops_at_exit) {
            self.stop_at(latest.examine(&launch, &self.folder), |it| Ok(Some(it.go_to_end(Reason::Exit))));
        }
        *latest = Latest::default();
    }
}
