//! What a kernel does with the values that it reads. The same instruction is an idiom in one use and a bug in another.

use ir::{Atomic, Collective, FunctionId, Instruction, MemoryOrder, MemoryScope, Op, SiteId, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::{DataFlow, FlowNode};
use super::polling::{Loops, is_strong};
use super::read_only::{LoadPath, Overwriters, movable_loads};
use crate::allowance::{Allowance, Allowances};
use crate::authors::Authors;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessRole {
    /// The value read is used. A thread learns nothing from an `atomicAdd` whose result it drops.
    pub is_result_used: bool,
    /// The value is a guess for a compare-and-swap, which will fail if it is stale.
    pub seeds_exchange: bool,
    /// A `volatile` value is computed with and stored, and no loop waits on it: it is data, not a flag.
    pub trusts_lock_step: bool,
    /// The instruction is the toolkit's, not the user's.
    pub is_toolkits: bool,
    pub wariness: Wariness,
    pub path: LoadPath,
    pub overwriters: Overwriters,
}

/// Which strong writes a `volatile` access to data must be ordered with. That is no race to PTX, but the program
/// takes whichever value comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wariness {
    #[default]
    None,
    OfVolatileStores,
    OfAllWrites,
}

#[derive(Default)]
pub struct Roles {
    roles: FxHashMap<SiteId, AccessRole>,
    /// Whether any site is wary or trusts lock step.
    pub have_volatile_data: bool,
    /// Whether any strong access that may leave its block has less than the device for its scope.
    pub have_narrow_scopes: bool,
    /// Whether any loop waits on a strong read, other than of an `mbarrier`, whose phases keep arrivals apart.
    pub poll: bool,
    /// Every strong store releases.
    pub stores_release: bool,
    /// It has bulk copies or products.
    pub use_proxies: bool,
}

/// For each use, the values that flow into it.
struct Uses<'a> {
    flow: &'a DataFlow<'a>,
    allowances: Allowances,
    authors: Authors,
    any: Vec<bool>,
    loop_exit: Vec<bool>,
    wait: Vec<bool>,
    guess: Vec<bool>,
    /// Any operand of a store or an atomic.
    write: Vec<bool>,
    stored_value: Vec<bool>,
    movable_loads: FxHashSet<SiteId>,
    takes_locks: bool,
}

impl Roles {
    pub fn of(flow: &DataFlow<'_>, allowances: Allowances) -> Roles {
        let uses = Uses::of(flow, allowances);
        let mut roles = Roles {
            stores_release: uses.authors.is_library_kernel && allowances.has(Allowance::LibraryStoresRelease),
            ..Roles::default()
        };
        for (id, instruction) in flow.instructions() {
            roles.use_proxies |= matches!(instruction.op, Op::Bulk(_) | Op::Collective(Collective::Wgmma(_)));
            if let Some(access) = instruction.op.access().filter(|access| !access.is_mbarrier) {
                roles.poll |= is_strong(instruction) && uses.reaches(id, instruction, &uses.loop_exit);
                roles.have_narrow_scopes |= is_narrow(access.order) && !access.stays_in_block;
            } else if instruction.op.access().is_none() && !matches!(instruction.op, Op::Texture(_)) {
                continue;
            }
            let role = uses.role(id, instruction);
            roles.have_volatile_data |= role.trusts_lock_step || role.wariness != Wariness::None;
            if role != AccessRole::default() {
                roles.roles.insert(instruction.site, role);
            }
        }
        roles
    }

    pub fn at(&self, site: SiteId) -> AccessRole {
        self.roles.get(&site).copied().unwrap_or_default()
    }
}

impl<'a> Uses<'a> {
    fn of(flow: &'a DataFlow<'a>, allowances: Allowances) -> Uses<'a> {
        let upstream = |ends: Vec<FlowNode>| flow.upstream(ends, |_| true);
        let operands = |pick: fn(&Instruction) -> &[Value]| {
            let picked =
                flow.instructions().flat_map(|(id, instruction)| pick(instruction).iter().map(move |&v| (id, v)));
            picked.map(|(id, value)| flow.node(id, value)).collect::<Vec<_>>()
        };
        let mut used = operands(|instruction| &instruction.operands);
        for (id, function) in flow.kernel.functions.iter_enumerated() {
            let by_terminators = function.blocks.iter().flat_map(|block| block.terminator.used());
            used.extend(by_terminators.map(|value| flow.node(id, value)));
        }
        let loops = Loops::of(flow);
        let loads_volatile = flow.instructions().any(|(_, instruction)| is_volatile_load(instruction));
        let loop_exit = upstream(loops.exit_conditions());
        let takes_locks = flow.instructions().any(|(id, instruction)| tries_a_lock(flow, id, instruction, &loop_exit));
        Uses {
            flow,
            allowances,
            authors: Authors::of(flow.kernel),
            any: flow.upstream(used, |_| false),
            loop_exit,
            takes_locks,
            wait: upstream(if loads_volatile { loops.awaited() } else { Vec::new() }),
            guess: upstream(operands(expected_operands)),
            write: upstream(operands(written_operands)),
            stored_value: upstream(if loads_volatile { operands(stored_values) } else { Vec::new() }),
            movable_loads: flow.kernel.functions.iter().flat_map(movable_loads).collect(),
        }
    }

    fn reaches(&self, id: FunctionId, instruction: &Instruction, marks: &[bool]) -> bool {
        instruction.results.iter().any(|&result| marks[self.flow.node(id, result)])
    }

    fn role(&self, id: FunctionId, instruction: &Instruction) -> AccessRole {
        let reaches = |marks: &[bool]| self.reaches(id, instruction, marks);
        let allows = |allowance| self.allowances.has(allowance);
        let is_toolkits = match instruction.op {
            // Every such instruction is written in a header.
            Op::Texture(_) => self.authors.is_library_kernel,
            _ => !self.authors.is_user(&self.flow.kernel.sites, instruction.site),
        };
        let is_result_used = match instruction.op {
            // Arriving at an `mbarrier` is not waiting for it.
            Op::Atomic(Atomic::Arrive, _) => false,
            // One may follow a relaxed wait for no other purpose.
            Op::Load(access) if access.order.acquires() => true,
            _ => reaches(&self.any),
        };
        let seeds_exchange = reaches(&self.guess) && allows(Allowance::ExchangeGuess);
        let may_load_data = is_volatile_load(instruction) && !(is_toolkits && allows(Allowance::LibraryVolatile));
        let may_store_freely = allows(Allowance::VolatileStores) && (is_toolkits || !self.takes_locks);
        let wariness = match instruction.op {
            Op::Store(access) if access.order == MemoryOrder::Volatile && !may_store_freely => Wariness::OfAllWrites,
            _ if !may_load_data || !is_result_used || seeds_exchange || reaches(&self.wait) => Wariness::None,
            _ if !reaches(&self.stored_value) && allows(Allowance::VolatilePeek) => Wariness::OfVolatileStores,
            _ => Wariness::OfAllWrites,
        };
        let path = LoadPath::of(&instruction.op);
        let overwriters = match path {
            LoadPath::Coherent | LoadPath::Surface => Overwriters::Ordered,
            LoadPath::ReadOnly if self.authors.is_library_kernel && allows(Allowance::LibraryWorksInPlace) => {
                Overwriters::Ordered
            }
            _ if !allows(Allowance::ReadThenOverwritten) => Overwriters::Nobody,
            _ if self.movable_loads.contains(&instruction.site) => Overwriters::OwnThread,
            _ => Overwriters::Ordered,
        };
        let trusts_lock_step = may_load_data && reaches(&self.write) && !reaches(&self.loop_exit);
        AccessRole { is_result_used, seeds_exchange, trusts_lock_step, is_toolkits, wariness, path, overwriters }
    }
}

/// An exchange of constants, whose outcome ends a loop.
fn tries_a_lock(flow: &DataFlow<'_>, id: FunctionId, instruction: &Instruction, loop_exit: &[bool]) -> bool {
    let Op::Atomic(Atomic::CompareExchange | Atomic::Exchange, access) = instruction.op else { return false };
    let is_constant = |&value: &Value| {
        flow.definition(flow.node(id, value)).is_some_and(|(_, definition)| matches!(definition.op, Op::Constant(_)))
    };
    instruction.operands[access.address_operands()..].iter().all(is_constant)
        && instruction.results.iter().any(|&result| loop_exit[flow.node(id, result)])
}

fn is_narrow(order: MemoryOrder) -> bool {
    match order {
        MemoryOrder::Plain | MemoryOrder::Async | MemoryOrder::Volatile => false,
        MemoryOrder::Relaxed(scope)
        | MemoryOrder::Acquire(scope)
        | MemoryOrder::Release(scope)
        | MemoryOrder::AcquireRelease(scope) => scope < MemoryScope::Device,
    }
}

fn is_volatile_load(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Load(access) if access.order == MemoryOrder::Volatile)
}

fn expected_operands(instruction: &Instruction) -> &[Value] {
    match instruction.op {
        Op::Atomic(Atomic::CompareExchange, access) => {
            &instruction.operands[access.address_operands()..][..access.count.into()]
        }
        _ => &[],
    }
}

fn written_operands(instruction: &Instruction) -> &[Value] {
    match instruction.op {
        Op::Store(access) if access.space != Space::Local => &instruction.operands,
        Op::Atomic(Atomic::Combine(_), _) => &instruction.operands,
        _ => &[],
    }
}

fn stored_values(instruction: &Instruction) -> &[Value] {
    match instruction.op {
        Op::Store(access) if access.space != Space::Local => &instruction.operands[access.address_operands()..],
        _ => &[],
    }
}
