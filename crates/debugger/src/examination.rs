//! One launch under the debugger: where the user stands in it, and what a request means there.

use std::ops::ControlFlow;
use std::sync::Arc;

use engine::{Lanes, OnChip, Thread, WARP};
use gpu::KeptLaunch;
use inspect::{Expression, InspectedValue, ModuleSymbols, ValuePlace};
use remote::{DebugRequest, DebugStop, Folder, Reason, Reply, ShownValue};

use crate::DebugResult;
use crate::code::DebuggedCode;
use crate::hunt::BoundWatchpoint;
use crate::replay::{Moment, Replay, ReplayEnding};
use crate::state::DebuggedBlock;
use crate::view::{DebuggedLaunch, LaneView, Now, ShownFrame, lane_of};

/// What outlasts a launch.
#[derive(Default)]
pub struct Shelf {
    codes: Vec<Arc<DebuggedCode>>,
    symbols: Vec<(Arc<ptx::Module>, Arc<ModuleSymbols>)>,
    pub watches: Vec<BoundWatchpoint>,
    /// The numbers of the watchpoints whose meaning has been settled, in this launch or an earlier one.
    pub settled: Vec<u32>,
}

pub struct Examination {
    pub replay: Replay,
    pub folder: Folder,
    pub shelf: Shelf,
    /// That of a probe. None at the end of the launch.
    pub moment: Option<Moment>,
    pub thread: Thread,
    scene: Option<BlockView>,
}

/// A block as it was at a probe of the chosen thread's warp. At the end of the launch, that is the thread's last line.
pub struct BlockView {
    pub moment: Moment,
    cluster: u64,
    block: DebuggedBlock,
    warp: u32,
    pub lanes: Lanes,
    shared: Vec<u8>,
    local: Vec<[u32; WARP]>,
    /// The run of the replay that has left its memory as it belongs to the scene.
    run: u64,
}

impl BlockView {
    fn of(now: &Now<'_>) -> BlockView {
        BlockView {
            moment: now.moment,
            cluster: now.cluster,
            block: now.block.clone(),
            warp: now.warp,
            lanes: now.lanes,
            shared: now.on_chip.shared.to_vec(),
            local: now.on_chip.local.to_vec(),
            run: 0,
        }
    }
}

impl Examination {
    pub fn new(launch: &Arc<KeptLaunch>, folder: &Folder, mut shelf: Shelf) -> Examination {
        let known = shelf.codes.iter().find(|code| Arc::ptr_eq(&code.kernel, &launch.launch.kernel)).cloned();
        let code = known.unwrap_or_else(|| {
            let code = Arc::new(DebuggedCode::new(launch, &mut shelf.symbols));
            shelf.codes.push(code.clone());
            code
        });
        let replay = Replay::new(DebuggedLaunch::new(launch, code), folder);
        let thread = Thread { block: 0, thread: 0 };
        Examination { replay, folder: folder.clone(), shelf, moment: None, thread, scene: None }
    }

    pub fn into_shelf(mut self) -> Shelf {
        self.shelf.watches.retain(BoundWatchpoint::is_global);
        self.shelf
    }

    pub fn subject(&self) -> &DebuggedLaunch {
        &self.replay.subject
    }

    pub fn title(&self) -> &str {
        &self.subject().kept.context
    }

    /// That of the chosen thread.
    pub fn cluster(&self) -> u64 {
        self.subject().cluster_of(self.thread.block)
    }

    pub fn answer(&mut self, request: DebugRequest) -> DebugResult<Reply> {
        let stopped = |stop| Reply::Stopped(Box::new(stop));
        Ok(match request {
            DebugRequest::Move(motion) => self.travel(motion)?.map_or(Reply::Left, stopped),
            DebugRequest::Thread { block, thread } => stopped(self.switch(block, thread)?),
            DebugRequest::Watch { watchpoint, frame } => Reply::Text(self.watch(&watchpoint, frame)?),
            DebugRequest::Backtrace => {
                let lane = lane_of(self.thread);
                Reply::Frames(self.now()?.frames(lane).into_iter().map(|shown| shown.frame).collect())
            }
            DebugRequest::Evaluate { expression, frame } => {
                let frame = self.frame_for(&expression, frame)?;
                Reply::Values(vec![shown(&evaluate(&expression, &frame)?, &frame.view)])
            }
            DebugRequest::Children { expression, frame } => {
                let frame = self.frame_for(&expression, frame)?;
                let children = evaluate(&expression, &frame)?.children(&frame.view);
                Reply::Values(children.iter().map(|child| shown(child, &frame.view)).collect())
            }
            DebugRequest::Locals { frame } => Reply::Values(locals(&self.frame(frame)?)),
            DebugRequest::Names { frame } => {
                let scope = self.frame(frame)?.scope();
                Reply::Names([scope.variables(), scope.globals()].concat())
            }
            DebugRequest::Lanes { expression, frame } => Reply::Text(self.lanes(&expression, frame)?),
            DebugRequest::Why { expression, frame } => Reply::Text(self.why(&expression, frame)?),
            DebugRequest::Trace => Reply::Text(self.trace()?),
            DebugRequest::Warps => Reply::Text(self.warps()?),
        })
    }

    /// Moves to a probe of the thread's warp.
    pub fn go_to(&mut self, moment: Moment, thread: Thread, reason: Reason) -> DebugResult<DebugStop> {
        self.scene = Some(self.capture(moment)?);
        self.moment = Some(moment);
        self.thread = thread;
        self.stop(reason)
    }

    /// Nothing is run until something is asked.
    pub fn go_to_end(&mut self, reason: Reason) -> DebugStop {
        self.moment = None;
        self.scene = None;
        let [block, thread] = self.subject().coordinates(self.thread);
        let launch = self.title().to_owned();
        let warp = self.thread.thread / WARP as u32;
        DebugStop { reason, launch, block, thread, place: None, warp, lanes: 0, notes: Vec::new() }
    }

    /// Says where the user stands now.
    pub fn stop(&mut self, reason: Reason) -> DebugResult<DebugStop> {
        if self.moment.is_none() {
            return Ok(self.go_to_end(reason));
        }
        let [block, thread] = self.subject().coordinates(self.thread);
        let now = self.scene_as_it_is()?;
        let place = now.frames(lane_of(self.thread)).into_iter().next().map(|shown| shown.frame);
        let launch = self.title().to_owned();
        Ok(DebugStop { reason, launch, block, thread, place, warp: now.warp, lanes: now.lanes.0, notes: Vec::new() })
    }

    fn capture(&mut self, moment: Moment) -> DebugResult<BlockView> {
        let mut scene = None;
        let ending = self.replay.detail(moment.epoch, &mut |now, happening| {
            if now.moment < moment || !happening.is_probe() {
                return ControlFlow::Continue(());
            }
            scene = Some(BlockView::of(now));
            ControlFlow::Break(())
        });
        Ok(BlockView { run: self.replay.runs, ..scene.ok_or_else(|| ending.obstacle())? })
    }

    /// The chosen thread's warp, with global memory as it is there.
    pub fn now(&mut self) -> DebugResult<Now<'_>> {
        if self.scene.as_ref().is_none_or(|scene| scene.run != self.replay.runs) {
            let scene = match self.moment {
                Some(moment) => self.capture(moment)?,
                None => self.capture_end()?,
            };
            self.scene = Some(scene);
        }
        self.scene_as_it_is()
    }

    fn capture_end(&mut self) -> DebugResult<BlockView> {
        let scene = match self.scene.take() {
            Some(scene) => scene,
            None => {
                let last = self.last_line_of_thread()?;
                self.capture(last)?
            }
        };
        self.replay.seek(self.replay.clusters()).err().map(ReplayEnding::unless_interrupted).transpose()?;
        Ok(BlockView { run: self.replay.runs, ..scene })
    }

    /// Global memory may have moved on since. That does for names and places.
    pub fn scene_as_it_is(&self) -> DebugResult<Now<'_>> {
        let scene = self.scene.as_ref().ok_or("No thread is stopped.")?;
        Ok(Now {
            subject: &self.replay.subject,
            memory: &self.replay.memory,
            moment: scene.moment,
            cluster: scene.cluster,
            block: &scene.block,
            warp: scene.warp,
            lanes: scene.lanes,
            on_chip: OnChip { shared: &scene.shared, local: &scene.local },
        })
    }

    /// At the end of the launch, `out[37]` means what the host has passed, even if the kernel has moved its `out`.
    pub fn frame_for(&mut self, expression: &str, number: usize) -> DebugResult<ShownFrame<'_>> {
        let lane = lane_of(self.thread);
        let has_ended = self.moment.is_none();
        let is_in_memory = |entry: &ShownFrame<'_>| {
            evaluate(expression, entry).is_ok_and(|value| matches!(value.place(), Some(ValuePlace::Memory { .. })))
        };
        if has_ended && self.now()?.entry(lane).as_ref().is_some_and(is_in_memory) {
            return self.now()?.entry(lane).ok_or_else(String::new);
        }
        self.frame(number)
    }

    pub fn frame(&mut self, number: usize) -> DebugResult<ShownFrame<'_>> {
        let lane = lane_of(self.thread);
        self.now()?.frames(lane).into_iter().nth(number).ok_or_else(|| format!("There is no frame {number}."))
    }
}

pub fn evaluate(text: &str, frame: &ShownFrame<'_>) -> DebugResult<InspectedValue> {
    let value = Expression::parse(text).and_then(|it| it.bind(&frame.scope())?.evaluate(&frame.view));
    value.map_err(|error| error.to_string())
}

fn shown(value: &InspectedValue, view: &LaneView<'_>) -> ShownValue {
    ShownValue {
        expression: value.name().to_owned(),
        label: value.label().to_owned(),
        type_name: value.type_name(),
        summary: value.summary(view),
        text: value.render(view),
        has_children: value.has_children(),
    }
}

fn locals(frame: &ShownFrame<'_>) -> Vec<ShownValue> {
    let local = |name: String| match evaluate(&name, frame) {
        Ok(value) => shown(&value, &frame.view),
        Err(_) => ShownValue {
            label: name.clone(),
            expression: name,
            summary: "<optimised away>".into(),
            ..ShownValue::default()
        },
    };
    frame.scope().variables().into_iter().map(local).collect()
}
