//! Buffers on the calling thread's stack. The unwinder gives each frame's bounds, and debug information its variables.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::{Arc, Weak};

use report::Gap;

use super::frame_layout::{CodeRanges, FrameBase, FrameLayout, StackVariable};
use super::{BufferKind, BufferLifetime, HostBuffer};
use crate::site::object_holding;
use crate::{Call, HostSite};

const RETURN_ADDRESS_BYTES: u64 = 8;

thread_local! {
    /// Dropped when the thread ends.
    static PRESENCE: Arc<()> = Arc::default();
}

#[derive(Clone)]
struct HostFrame {
    /// An address inside its present call.
    instruction: u64,
    /// From its stack pointer to its caller's.
    addresses: Range<u64>,
    frame_pointer: u64,
}

/// Where a thread has to be for a buffer on its stack to live.
pub(super) struct StackScope {
    thread: Option<Weak<()>>,
    /// The end of the outermost frame, which tells one stack from another.
    stack_end: u64,
    frame_end: u64,
    /// The variable's block or its function, and by how much the loader has shifted that.
    code: Option<(CodeRanges, u64)>,
}

impl StackScope {
    /// A later call of the same function, as deep as the first, has its variables in the same places. It counts as
    /// the first, since the program then works.
    pub fn is_left(&self) -> bool {
        if self.thread.as_ref().is_some_and(|thread| thread.strong_count() == 0) {
            return true;
        }
        let frames = frames();
        let is_same_stack = frames.last().is_some_and(|outermost| outermost.addresses.end == self.stack_end);
        let is_inside = |frame: &HostFrame| {
            let has_instruction =
                |(code, bias): &(CodeRanges, u64)| code.contains(frame.instruction.wrapping_sub(*bias));
            frame.addresses.end == self.frame_end && self.code.as_ref().is_none_or(has_instruction)
        };
        is_same_stack && !frames.iter().any(is_inside)
    }
}

impl Call<'_> {
    pub(super) fn buffer_on_stack(&self, addresses: Range<u64>) -> Option<HostBuffer> {
        let frames = frames();
        let stack = frames.first()?.addresses.start..frames.last()?.addresses.end;
        if addresses.end <= stack.start || addresses.start >= stack.end {
            return None;
        }
        let depth = frames.iter().position(|frame| addresses.start < frame.addresses.end)?;
        let frame = &frames[depth];
        let object = |frame: &HostFrame| object_holding(frame.instruction as usize);
        let is_ours = |frame: &HostFrame| object(frame) == object(&frames[0]);
        if is_ours(frame) {
            // Our own frames lie where those of the functions that have returned did.
            return Some(HostBuffer::new(BufferKind::Frame, addresses, BufferLifetime::Over));
        }
        // A structure that is passed by value lies in the caller's frame, and is described by the callee.
        let callee = frames[..depth].last().filter(|callee| !is_ours(callee));
        let variable = |frame: &HostFrame| self.variable_in(frame, addresses.start, stack.end);
        if let Some(buffer) = variable(frame).or_else(|| variable(callee?)) {
            return Some(buffer);
        }
        let described = self.shared.images.layout_at(frame.instruction);
        let has_variables = described.as_ref().is_some_and(|(layout, _)| !layout.variables.is_empty());
        self.doubt_bounds(if has_variables { Gap::UnknownBuffer } else { Gap::UndescribedFrame }, &addresses);
        let life = frame.life(stack.end, described.map(|(layout, bias)| (layout.code.clone(), bias)));
        Some(HostBuffer::new(BufferKind::Frame, frame.addresses.start..frame.limit(), life))
    }

    fn variable_in(&self, frame: &HostFrame, address: u64, stack_end: u64) -> Option<HostBuffer> {
        let (layout, bias) = self.shared.images.layout_at(frame.instruction)?;
        let variable = frame.variable_at(address, &layout, bias)?;
        let place = frame.place_of(variable);
        let code = if layout.has_exact_scopes { &variable.scope } else { &layout.code };
        let declared_at = variable.declared_at.as_ref();
        let declared_at = declared_at.and_then(|(file, line)| self.shared.symbols.users_place(file, *line));
        Some(HostBuffer {
            limit: if layout.shares_places { frame.next_place(place.end, &layout) } else { place.end },
            tail_padding: variable.tail_padding,
            name: variable.name.clone(),
            origin: declared_at.map(HostSite::at).unwrap_or_default(),
            ..HostBuffer::new(BufferKind::Local, place, frame.life(stack_end, Some((code.clone(), bias))))
        })
    }
}

impl HostFrame {
    fn life(&self, stack_end: u64, code: Option<(CodeRanges, u64)>) -> BufferLifetime {
        let thread = PRESENCE.try_with(Arc::downgrade).ok();
        BufferLifetime::Scope(StackScope { thread, stack_end, frame_end: self.addresses.end, code })
    }

    fn limit(&self) -> u64 {
        self.addresses.end.saturating_sub(RETURN_ADDRESS_BYTES).max(self.addresses.start)
    }

    fn place_of(&self, variable: &StackVariable) -> Range<u64> {
        let base = match variable.base {
            FrameBase::FrameEnd => self.addresses.end,
            FrameBase::FramePointer => self.frame_pointer,
        };
        let start = base.wrapping_add_signed(variable.offset);
        start..start.saturating_add(variable.size)
    }

    /// Of several that may be there now, the one that reaches furthest.
    fn variable_at<'a>(&self, address: u64, layout: &'a FrameLayout, bias: u64) -> Option<&'a StackVariable> {
        let may_live = |it: &&StackVariable| !layout.has_exact_scopes || it.scope.contains(self.instruction - bias);
        let candidates = layout.variables.iter().filter(may_live).filter(|it| self.place_of(it).contains(&address));
        candidates.max_by_key(|it| self.place_of(it).end)
    }

    /// Variables that share a place start together, so the next one to start lies beyond all of them. An inlined
    /// function's parameter has no place of its own.
    fn next_place(&self, from: u64, layout: &FrameLayout) -> u64 {
        let starts = layout.variables.iter().filter(|it| !it.is_parameter).map(|it| self.place_of(it).start);
        starts.filter(|start| *start >= from).fold(self.limit().max(from), u64::min)
    }
}

/// Innermost first. A signal's handler may have a stack of its own, so they end with the handler's.
fn frames() -> Vec<HostFrame> {
    let mut frames: Vec<HostFrame> = Vec::new();
    if cfg!(target_arch = "x86_64") {
        // SAFETY: `collect` is the only user of the pointer, and `frames` outlives the walk.
        unsafe { _Unwind_Backtrace(collect, (&raw mut frames).cast()) };
    }
    // Nothing has told where the last one ends.
    frames.pop();
    frames
}

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, interrupted: *mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
}

extern "C" fn collect(context: *mut c_void, data: *mut c_void) -> c_int {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    let mut interrupted = 0;
    // SAFETY: the unwinder passes its live context, and `data` is the vector of `frames`.
    let (frames, next, stack_pointer) = unsafe {
        let next = _Unwind_GetIPInfo(context, &mut interrupted) as u64;
        (&mut *data.cast::<Vec<HostFrame>>(), next, _Unwind_GetCFA(context) as u64)
    };
    if next == 0 || interrupted != 0 || frames.last().is_some_and(|callee| callee.addresses.start >= stack_pointer) {
        return STOP;
    }
    if let Some(callee) = frames.last_mut() {
        callee.addresses.end = stack_pointer;
    }
    // SAFETY: the context is live, and the unwinder knows every register that a call preserves.
    let frame_pointer = unsafe { _Unwind_GetGR(context, gimli::X86_64::RBP.0.into()) } as u64;
    frames.push(HostFrame { instruction: next - 1, addresses: stack_pointer..stack_pointer, frame_pointer });
    GO_ON
}
