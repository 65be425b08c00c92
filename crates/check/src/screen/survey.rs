//! What the screens need to know of a kernel's code, and how they have fared with it.

use std::ops::Range;
use std::sync::Mutex;

use gpu::sync::lock;
use ir::analysis::Cfg;
use ir::{
    BarrierKind, Collective, Function, IndexVec, Instruction, LocalId, MemoryOrder, MemoryScope, Op, SiteId, Space,
};
use ir::{TextureOp, index_vec};

use super::parts::Parts;
use crate::allowance::{Allowance, Allowances};
use crate::authors::{Authors, is_presumed_library};
use crate::kernel::{IntendedObject, add_intentions};
use crate::non_finite;
use crate::race::Study;

/// No access is made of more than two of these.
const LARGEST_GRANULE: u32 = 16;

pub struct ScreenSurvey {
    pub study: Study,
    /// None if the kernel cannot make a value that is not finite.
    pub non_finite: Option<non_finite::NonFiniteStudy>,
    pub is_presumed_library: bool,
    pub global_granule: u32,
    /// None if a screen cannot take the kernel at all.
    pub traced: Option<(OnChipSurvey, Backoff)>,
    pub announced: Option<Backoff>,
}

/// For the traced screen.
pub struct OnChipSurvey {
    pub shared_granule: u32,
    pub local_granule: u32,
    pub intended: IndexVec<SiteId, Option<IntendedObject>>,
    pub frame_bytes: u32,
    pub locals: IndexVec<LocalId, LocalBounds>,
}

/// By offsets in the frame.
pub struct LocalBounds {
    pub whole: Range<u32>,
    pub variable: Range<u32>,
}

impl ScreenSurvey {
    /// Of code that has not been instrumented. `is_watched` says whether it gets a [`non_finite::watch`].
    pub fn of(code: &ir::Kernel, allowances: Allowances, is_watched: bool) -> ScreenSurvey {
        let study = Study::of(code, allowances);
        let ops = || code.functions.iter().flat_map(Function::instructions).map(|instruction| &instruction.op);
        // The engine could not undo that.
        let writes_a_surface = ops().any(|op| matches!(op, Op::Texture(TextureOp::Store(_))));
        let has_odd_sizes = ops().any(|op| matches!(op, Op::Texture(_) | Op::Bulk(_)));
        let can_trace = !writes_a_surface && is_simple(code, &study, allowances);
        ScreenSurvey {
            non_finite: non_finite::NonFiniteStudy::of(code, allowances, is_watched),
            is_presumed_library: is_presumed_library(code),
            global_granule: if has_odd_sizes { 1 } else { granule(code, &[Space::Global, Space::Constant]) },
            traced: can_trace.then(|| (OnChipSurvey::of(code), Backoff::default())),
            announced: (!writes_a_surface).then(Backoff::default),
            study,
        }
    }
}

impl OnChipSurvey {
    fn of(code: &ir::Kernel) -> OnChipSurvey {
        let function = &code.functions[ir::Kernel::ENTRY];
        let mut intended = index_vec![None; code.sites.len()];
        add_intentions(&mut intended, function, &Cfg::of(function), 0);
        let object = |local: &ir::Local| {
            let named = local.variables.first();
            let used = named.map_or(0..local.bytes, |named| named.offset..named.offset + named.bytes);
            let in_frame = |offset: u32| local.offset.saturating_add(offset);
            LocalBounds {
                whole: local.offset..in_frame(local.bytes),
                variable: in_frame(used.start)..in_frame(used.end),
            }
        };
        OnChipSurvey {
            shared_granule: granule(code, &[Space::Shared]),
            local_granule: granule(code, &[Space::Local]),
            intended,
            frame_bytes: function.frame_bytes,
            locals: function.locals.iter().map(object).collect(),
        }
    }
}

/// Whether no register can be unset unless memory is, and nothing but whole barriers and warps orders threads.
fn is_simple(code: &ir::Kernel, study: &Study, allowances: Allowances) -> bool {
    let authors = Authors::of(code);
    let is_simple = |id, function: &Function| {
        let definitions = function.definitions();
        let constant = |value: ir::Value| match definitions[value]?.op {
            Op::Constant(bits) => Some(bits),
            _ => None,
        };
        function.instructions().all(|&Instruction { ref op, ref operands, site, .. }: &Instruction| match *op {
            Op::Undefined(_) => allowances.has(Allowance::LibraryVariables) && !authors.is_user(&code.sites, site),
            Op::Load(access) | Op::Store(access) => access.order == MemoryOrder::Plain && !access.is_mbarrier,
            Op::Atomic(_, access) => {
                let is_result_used_elsewhere = access.space == Space::Global && study.heeds(site);
                matches!(access.order, MemoryOrder::Relaxed(_)) && !access.is_mbarrier && !is_result_used_elsewhere
            }
            Op::Barrier {
                kind: BarrierKind::Wait | BarrierKind::Count | BarrierKind::All | BarrierKind::Any, ..
            } => id == ir::Kernel::ENTRY && constant(operands[0]).is_some() && constant(operands[1]) == Some(0),
            Op::Fence(fence) => fence.scope == MemoryScope::Block,
            Op::Barrier { .. } | Op::Bulk(_) | Op::Async(_) | Op::AllocateDynamic { .. } => false,
            Op::Collective(collective) => !matches!(collective, Collective::Wgmma(_)),
            _ => true,
        })
    };
    !study.polls() && code.functions.iter_enumerated().all(|(id, function)| is_simple(id, function))
}

/// The most bytes of which each access that may reach these spaces takes all or none.
fn granule(code: &ir::Kernel, spaces: &[Space]) -> u32 {
    let accesses = code.functions.iter().flat_map(Function::instructions).filter_map(|it| it.op.access());
    let concerned = accesses.filter(|access| access.space == Space::Generic || spaces.contains(&access.space));
    1 << concerned
        .flat_map(Parts::of)
        .fold(LARGEST_GRANULE, |edges, part| edges | part.offset | part.bytes)
        .trailing_zeros()
}

/// A screen that has failed a kernel is left out of more and more of its launches.
#[derive(Default)]
pub struct Backoff(Mutex<SurveyPause>);

#[derive(Default)]
struct SurveyPause {
    left: u32,
    next: u32,
}

impl Backoff {
    const LONGEST: u32 = 63;

    /// To be asked once for each launch.
    pub fn is_due(&self) -> bool {
        let pause = &mut *lock(&self.0);
        let is_due = pause.left == 0;
        pause.left = pause.left.saturating_sub(1);
        is_due
    }

    pub fn note(&self, has_passed: bool) {
        let pause = &mut *lock(&self.0);
        *pause = match has_passed {
            true => SurveyPause::default(),
            false => SurveyPause { left: pause.next, next: (2 * pause.next + 1).min(Backoff::LONGEST) },
        };
    }
}
