//! What is worked out once for a kernel, and serves all of its launches.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use engine::Request;
use ir::analysis::Cfg;
use ir::{Function, HookId, IndexVec, Local, Op, SharedId, SiteId, Space, index_vec};

use super::arguments;
use super::provenance::{Provenance, trace};
use crate::allowance::{Allowance, Allowances};
use crate::authors::{Authors, is_library_symbol};
use crate::race::{Study, mark_hoisted_loads};
use crate::scene::ArgumentsBySite;
use crate::unset::{Choices, Instrumenter, UnsetHistory, UnsetHook};

pub struct CheckPlan {
    pub hooks: IndexVec<HookId, UnsetHook>,
    pub study: Arc<Study>,
    pub has_products: bool,
    /// The objects of all functions' frames.
    pub locals: Vec<LocalObject>,
    /// The variable that each access to shared or local memory is meant for, where the code shows it.
    pub intended: IndexVec<SiteId, Option<IntendedObject>>,
    /// The variables that are the user's, and so start unset.
    pub users_shared: Vec<SharedId>,
    /// See [`super::arguments::trace`]. Only a program with pools or tensors needs it.
    arguments: OnceLock<Option<Arc<ArgumentsBySite>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntendedObject {
    Shared(SharedId),
    Local(usize),
    Unknown,
}

pub struct LocalObject {
    pub name: Option<Arc<str>>,
    pub bytes: u32,
    /// The bytes that are in use. Those around them belong to nothing.
    pub variable: Range<u32>,
    /// Whether it is the user's, and so starts unset.
    pub is_users: bool,
    position: StackPosition,
}

#[derive(Clone, Copy)]
enum StackPosition {
    FromStackStart(u32),
    BeforeStackEnd(u32),
    /// `alloca` moves the end of the stack.
    Unknown,
}

impl CheckPlan {
    /// Instruments the code. `is_debug` says that it was compiled with `-G`.
    pub fn new(code: &mut ir::Kernel, is_debug: bool, allowances: Allowances, history: &mut UnsetHistory) -> CheckPlan {
        let study = Arc::new(Study::of(code, allowances));
        if !is_debug {
            mark_hoisted_loads(code);
        }
        let authors = Authors::of(code);
        let all_start_unset = !allowances.has(Allowance::LibraryVariables);
        let is_users =
            |id: &SharedId| all_start_unset || !authors.is_library_kernel && !is_library_symbol(&code.shared[*id].name);
        let has_shuffles = code.functions.iter().flat_map(Function::instructions).any(is_shuffle);
        let mut plan = CheckPlan {
            hooks: IndexVec::new(),
            study,
            has_products: code.functions.iter().flat_map(Function::instructions).any(is_product),
            locals: Vec::new(),
            intended: index_vec![None; code.sites.len()],
            users_shared: code.shared.indices().filter(is_users).collect(),
            arguments: OnceLock::new(),
        };
        for (id, function) in code.functions.iter_mut_enumerated() {
            let cfg = Cfg::of(function);
            let first_local = plan.locals.len();
            let is_kernel = id == ir::Kernel::ENTRY;
            plan.add_locals(function, is_kernel, |site| all_start_unset || authors.is_user(&code.sites, site));
            add_intentions(&mut plan.intended, function, &cfg, first_local);
            let sites = &code.sites;
            let hooks = &mut plan.hooks;
            let choices = if has_shuffles { Choices::of(function, &cfg, is_kernel) } else { Choices::default() };
            let instrumenter = Instrumenter { sites, authors, allowances, is_debug, first_local, hooks, history };
            instrumenter.run(function, &cfg, &choices);
        }
        plan
    }

    /// None for a library's kernel, since libraries pass pointers that lie outside their arrays.
    pub fn arguments(&self, code: &ir::Kernel) -> Option<&Arc<ArgumentsBySite>> {
        let trace = || (!Authors::of(code).is_library_kernel).then(|| arguments::trace(code).into());
        self.arguments.get_or_init(trace).as_ref()
    }

    fn add_locals(&mut self, function: &Function, is_kernel: bool, starts_unset: impl Fn(SiteId) -> bool) {
        let mut is_users = index_vec![false; function.locals.len()];
        let mut grows = false;
        for instruction in function.instructions() {
            match instruction.op {
                Op::Allocate(id) => is_users[id] = starts_unset(instruction.site),
                Op::AllocateDynamic { .. } => grows = true,
                _ => {}
            }
        }
        let object = |(local, is_users): (&Local, bool)| {
            let position = match (is_kernel, grows) {
                (true, _) => StackPosition::FromStackStart(local.offset),
                (false, false) => StackPosition::BeforeStackEnd(function.frame_bytes.saturating_sub(local.offset)),
                (false, true) => StackPosition::Unknown,
            };
            let named = local.variables.first();
            let variable = named.map_or(0..local.bytes, |named| named.offset..named.offset + named.bytes);
            LocalObject {
                name: named.map(|named| named.name.clone()),
                bytes: local.bytes,
                variable,
                is_users,
                position,
            }
        };
        self.locals.extend(function.locals.iter().zip(is_users).map(object));
    }
}

/// `first_local` is the number, in the plan, of the function's first local object.
pub fn add_intentions(
    all: &mut IndexVec<SiteId, Option<IntendedObject>>,
    function: &Function,
    cfg: &Cfg,
    first_local: usize,
) {
    let sources = trace(function, cfg);
    for instruction in function.instructions() {
        let space = instruction.op.access().map(|access| access.space);
        if matches!(space, Some(Space::Shared | Space::Local | Space::Generic)) {
            let intended = match sources[instruction.operands[0]] {
                Provenance::Shared(id) => IntendedObject::Shared(id),
                Provenance::Local(id) => IntendedObject::Local(first_local + id.index()),
                _ => IntendedObject::Unknown,
            };
            // One instruction of the program may make several accesses.
            let entry = &mut all[instruction.site];
            *entry = Some(if entry.is_none_or(|other| other == intended) { intended } else { IntendedObject::Unknown });
        }
    }
}

fn is_shuffle(instruction: &ir::Instruction) -> bool {
    matches!(instruction.op, Op::Collective(ir::Collective::Shuffle(_)))
}

fn is_product(instruction: &ir::Instruction) -> bool {
    matches!(instruction.op, Op::Collective(ir::Collective::Wgmma(_)))
}

impl LocalObject {
    /// Its address, during a request from its own function.
    #[inline]
    pub fn start(&self, request: &Request<'_>) -> Option<u32> {
        match self.position {
            StackPosition::FromStackStart(offset) => Some(offset),
            StackPosition::BeforeStackEnd(distance) => request.local_bytes.checked_sub(distance),
            StackPosition::Unknown => None,
        }
    }

    /// The addresses in use, given its own.
    #[inline]
    pub fn extent(&self, start: u32) -> Range<u64> {
        u64::from(start) + u64::from(self.variable.start)..u64::from(start) + u64::from(self.variable.end)
    }
}
