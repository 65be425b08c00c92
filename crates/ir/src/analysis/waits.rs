//! Which tests of an `mbarrier` are waits that only the end of its phase can end.
//!
//! After such a test has failed, every path leads to the same test again and does nothing on the way that another
//! thread could notice, or else ends in a trap. So the thread may sleep until the phase is over, and is proved stuck if
//! nobody is left to end it. A loop that counts its rounds in order to trap is one of these.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{BlockId, Edge, Function, IndexVec, Instruction, Op, Service, Space, Terminator, Value};

/// The loops of libraries have a dozen blocks, for their ways of backing off.
const MOST_BLOCKS: u32 = 256;

fn is_test(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Load(access) if access.is_mbarrier)
}

/// The results of such tests. It errs towards fewer.
pub fn endless_waits(function: &Function) -> FxHashSet<Value> {
    if !function.instructions().any(is_test) {
        return FxHashSet::default();
    }
    let definitions = function.definitions();
    // A loop may be peeled or unrolled, so a test can lead to its twins. It is endless if they all are.
    let mut twins: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for (id, block) in function.blocks.iter_enumerated() {
        for (position, test) in block.instructions.iter().enumerate().filter(|(_, found)| is_test(found)) {
            let mut walk = WaitWalk { function, definitions: &definitions, test, twins: Vec::new(), blocks: 0 };
            let failed = WaitPath { known: [(test.results[0], 0)].into_iter().collect(), ..WaitPath::default() };
            if walk.only_waits(id, position + 1, failed) {
                twins.insert(test.results[0], walk.twins);
            }
        }
    }
    while let Some((&test, _)) = twins.iter().find(|(_, next)| next.iter().any(|twin| !twins.contains_key(twin))) {
        twins.remove(&test);
    }
    twins.into_keys().collect()
}

struct WaitWalk<'a> {
    function: &'a Function,
    definitions: &'a IndexVec<Value, Option<&'a Instruction>>,
    test: &'a Instruction,
    twins: Vec<Value>,
    blocks: u32,
}

/// Whether a value may differ from what it was at the test.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Variance {
    #[default]
    Never,
    /// It comes from local memory, as an argument by reference does in unoptimised code.
    IfStored,
    Maybe,
}

/// What holds on one path from the test.
#[derive(Clone, Default)]
struct WaitPath {
    known: FxHashMap<Value, u64>,
    changes: FxHashMap<Value, Variance>,
    has_stored: bool,
}

impl WaitPath {
    fn define(&mut self, value: Value, bits: Option<u64>, change: Variance) {
        match bits {
            Some(bits) => self.known.insert(value, bits),
            None => self.known.remove(&value),
        };
        self.changes.insert(value, change.max(self.change(&[value])));
    }

    fn change(&self, values: &[Value]) -> Variance {
        values.iter().filter_map(|value| self.changes.get(value).copied()).max().unwrap_or_default()
    }
}

/// The value that `load` finds, if it reads the very word that `store` has just written.
fn forwarded(store: &Instruction, load: &Instruction) -> Option<Value> {
    let (&value, address) = store.own_operands().split_last()?;
    let is_whole = load.op.access()?.element_bytes >= 4;
    (is_whole && store.op.access() == load.op.access() && address == load.own_operands()).then_some(value)
}

impl WaitWalk<'_> {
    fn only_waits(&mut self, id: BlockId, start: usize, mut path: WaitPath) -> bool {
        let block = &self.function.blocks[id];
        let instructions = &block.instructions[start..];
        let fails_an_assertion = |instruction: &Instruction| instruction.op == Op::Service(Service::AssertFailed);
        if block.terminator == Terminator::Trap || instructions.iter().any(fails_an_assertion) {
            return true;
        }
        let mut last_store = None;
        for instruction in instructions {
            let operands = instruction.own_operands();
            let inherited = path.change(operands);
            let (bits, change) = match &instruction.op {
                _ if is_test(instruction) => {
                    self.twins.push(instruction.results[0]);
                    let is_unchanged =
                        inherited == Variance::Never || inherited == Variance::IfStored && !path.has_stored;
                    return instruction.op == self.test.op && operands == self.test.own_operands() && is_unchanged;
                }
                Op::Store(access) if access.space == Space::Local => {
                    last_store = Some(instruction);
                    path.has_stored = true;
                    continue;
                }
                Op::Load(access) if access.space == Space::Local => {
                    match last_store.and_then(|store| forwarded(store, instruction)) {
                        Some(value) => (self.bits(value, &path), path.change(&[value])),
                        None => (None, inherited.max(Variance::IfStored)),
                    }
                }
                op if op.is_pure() || matches!(op, Op::Allocate(_)) => (self.evaluate(instruction, &path), inherited),
                op if op.is_removable() || matches!(op, Op::Sleep | Op::Hook { .. }) => (None, Variance::Maybe),
                _ => return false,
            };
            let (own, shadows) = instruction.results.split_at(instruction.own_results().len());
            own.iter().for_each(|&result| path.define(result, bits, change));
            shadows.iter().for_each(|&shadow| path.define(shadow, None, Variance::Maybe));
        }
        match &block.terminator {
            Terminator::Jump(edge) => self.follow(edge, path),
            Terminator::Branch { condition, edges, .. } => match self.bits(*condition, &path) {
                Some(holds) => self.follow(&edges[usize::from(holds == 0)], path),
                None => edges.iter().all(|edge| self.follow(edge, path.clone())),
            },
            _ => false,
        }
    }

    fn follow(&mut self, edge: &Edge, mut path: WaitPath) -> bool {
        let arguments: Vec<_> = edge.arguments.iter().map(|&argument| (argument, self.bits(argument, &path))).collect();
        for (&parameter, (argument, bits)) in self.function.blocks[edge.target].parameters.iter().zip(arguments) {
            path.define(parameter, bits, if argument == parameter { Variance::Never } else { Variance::Maybe });
        }
        self.blocks += 1;
        self.blocks <= MOST_BLOCKS && self.only_waits(edge.target, 0, path)
    }

    fn bits(&self, value: Value, path: &WaitPath) -> Option<u64> {
        match self.definitions[value] {
            Some(&Instruction { op: Op::Constant(bits), .. }) => Some(bits),
            _ => path.known.get(&value).copied(),
        }
    }

    fn evaluate(&self, instruction: &Instruction, path: &WaitPath) -> Option<u64> {
        let Op::Arith(arith) = instruction.op else { return None };
        let mut operands = [0; 3];
        for (bits, &operand) in operands.iter_mut().zip(&instruction.operands) {
            *bits = self.bits(operand, path)?;
        }
        Some(arith.eval(operands))
    }
}
