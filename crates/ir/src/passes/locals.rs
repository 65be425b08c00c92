//! Lets a load from a thread's frame give the value that was stored there, without the way through memory.
//!
//! Under `-G`, structures, references and the captures of lambdas all live in the frame. A pointer that comes out of it
//! has no known space, and an index no known shape, until it is traced to what went in.
//!
//! A store through such a pointer could itself reach the frame, which would spoil the very load that tells where it
//! points. So generic stores are first *trusted* to go elsewhere. If that proves all of them to, it was right: the first
//! to break the trust would have had its address from loads that nothing had spoilt.

use std::collections::BTreeMap;
use std::ops::Range;

use index_vec::{IndexVec, index_vec};
use numeric::{Arith, Int, Type};
use rustc_hash::FxHashSet;

use super::emitter::Emitter;
use super::{Aliases, dead, simplify, spaces, tidy};
use crate::analysis::Cfg;
use crate::{BasicBlock, BlockId, Function, Instruction, Kernel, MemoryAccess, MemoryOrder, Op, SiteId, Space, Value};

/// Each round sees through one more level of pointers.
const MOST_ROUNDS: usize = 8;
/// Each attempt trusts fewer stores.
const MOST_ATTEMPTS: usize = 3;
/// Thrust's larger kernels would spend longer here than most of their launches take.
const LARGEST_FUNCTION: usize = 2000;
/// What is known is copied for each block.
const MOST_CELLS: usize = 256;

/// An access is dropped only if it cannot be wrong. This says what would be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BoundsLimit {
    /// Leaving the frame, which is a fault.
    Frame,
    /// Also leaving the variable, which is a finding.
    Variable,
}

/// Afterwards, bytes that were never written are still read from the frame, if anything uses them.
pub fn forward_locals(kernel: &mut Kernel, limit: BoundsLimit) {
    for function in &mut kernel.functions {
        if let Some(forwarded) = forwarded(function, limit) {
            *function = forwarded;
        }
    }
}

fn forwarded(original: &Function, limit: BoundsLimit) -> Option<Function> {
    let reads_frame = |found: &Instruction| matches!(found.op, Op::Load(MemoryAccess { space: Space::Local, .. }));
    if original.size() > LARGEST_FUNCTION || !original.instructions().any(reads_frame) {
        return None;
    }
    let mut suspects = FxHashSet::default();
    for _ in 0..MOST_ATTEMPTS {
        let mut function = original.clone();
        let mut trusted = FxHashSet::default();
        for _ in 0..MOST_ROUNDS {
            trusted.extend(writers(&function, Space::Generic).filter(|site| !suspects.contains(site)));
            if !forward(&mut function, &suspects, limit) {
                break;
            }
            simplify::simplify(&mut function);
            spaces::infer_spaces(&mut function);
            tidy(&mut function);
        }
        let known = suspects.len();
        let may_reach_frame = writers(&function, Space::Generic).chain(writers(&function, Space::Local));
        suspects.extend(may_reach_frame.filter(|site| trusted.contains(site)));
        if suspects.len() == known {
            drop_needless_accesses(&mut function, limit);
            return Some(function);
        }
    }
    None
}

/// The sites of the stores and atomics in a space.
fn writers(function: &Function, space: Space) -> impl Iterator<Item = SiteId> {
    let writes = move |op: &Op| matches!(op, Op::Store(access) | Op::Atomic(_, access) if access.space == space);
    function.instructions().filter(move |found| writes(&found.op)).map(|found| found.site)
}

/// Whether an operation may reach the frame in a way that is no access of this function's.
fn is_opaque(op: &Op) -> bool {
    matches!(op, Op::Call(_) | Op::CallIndirect | Op::Service(_) | Op::Bulk(_) | Op::Hook { .. })
}

struct LocalFrame {
    /// For the values that are the addresses of objects.
    objects: IndexVec<Value, Option<FrameObject>>,
}

/// By offsets in the frame.
#[derive(Clone)]
struct FrameObject {
    whole: Range<u32>,
    /// What may be reached from its address.
    allowed: Range<u32>,
}

impl LocalFrame {
    fn of(function: &Function, limit: BoundsLimit) -> LocalFrame {
        let object = |definition: Option<&Instruction>| {
            let Op::Allocate(local) = definition?.op else { return None };
            let local = &function.locals[local];
            let span = |offset: u32, bytes: u32| {
                let start = local.offset.checked_add(offset)?;
                Some(start..start.checked_add(bytes)?.min(function.frame_bytes))
            };
            let allowed = match (limit, local.variables.first()) {
                (BoundsLimit::Frame, _) => 0..function.frame_bytes,
                (BoundsLimit::Variable, Some(variable)) => span(variable.offset, variable.bytes)?,
                (BoundsLimit::Variable, None) => span(0, local.bytes)?,
            };
            Some(FrameObject { whole: span(0, local.bytes)?, allowed })
        };
        LocalFrame { objects: function.definitions().into_iter().map(object).collect() }
    }

    /// The bytes of a plain local access that are always the same, and within the limit.
    fn reach(&self, instruction: &Instruction) -> Option<Range<u32>> {
        let (Op::Load(access) | Op::Store(access)) = instruction.op else { return None };
        let FrameObject { whole, allowed } = self.objects[instruction.operands[0]].as_ref()?;
        let start = whole.start.checked_add_signed(access.offset)?;
        let end = start.checked_add(access.bytes())?;
        let is_plain = access.space == Space::Local && access.order == MemoryOrder::Plain;
        let fits = allowed.start <= start && end <= allowed.end && start.is_multiple_of(access.bytes());
        (is_plain && fits).then_some(start..end)
    }
}

/// By offset, the words that are known to be in the frame.
type KnownWords = BTreeMap<u32, WordPart>;

fn forget(cells: &mut KnownWords, bytes: &Range<u32>) {
    while let Some((&start, _)) = cells.range(bytes.start & !3..bytes.end.max(bytes.start)).next() {
        cells.remove(&start);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WordPart {
    Whole(Value),
    Low(Value),
    High(Value),
}

impl WordPart {
    fn emit(self, code: &mut Emitter<'_>) -> Value {
        match self {
            WordPart::Whole(value) => value,
            WordPart::Low(value) => code.arith(Arith::Truncate, &[value]),
            WordPart::High(value) => {
                let bits = code.constant(Type::B32, 32);
                let shifted = code.arith(Arith::Shr(Int::U64), &[value, bits]);
                code.arith(Arith::Truncate, &[shifted])
            }
        }
    }
}

/// The element that one or two words make up.
fn join(code: &mut Emitter<'_>, words: &[WordPart]) -> Value {
    match *words {
        [WordPart::Low(low), WordPart::High(high)] if low == high => low,
        [low, high] => {
            let [low, high] = [low, high].map(|word| {
                let word = word.emit(code);
                code.arith(Arith::ZeroExtend, &[word])
            });
            let bits = code.constant(Type::B32, 32);
            let high = code.arith(Arith::Shl(Type::B64), &[high, bits]);
            code.arith(Arith::Or(Type::B64), &[low, high])
        }
        _ => words[0].emit(code),
    }
}

struct LocalsWalk<'a> {
    frame: LocalFrame,
    suspects: &'a FxHashSet<SiteId>,
    /// Values that must keep their way through the frame.
    withheld: FxHashSet<Value>,
}

impl LocalsWalk<'_> {
    fn step(&self, cells: &mut KnownWords, instruction: &Instruction) {
        match (&instruction.op, self.frame.reach(instruction)) {
            (Op::Store(access), Some(reach)) => {
                forget(cells, &reach);
                let words = |&value: &Value| match access.element_bytes {
                    4 => vec![WordPart::Whole(value)],
                    8 => vec![WordPart::Low(value), WordPart::High(value)],
                    _ => Vec::new(),
                };
                let stored = &instruction.operands[1..];
                if cells.len() < MOST_CELLS && !stored.iter().any(|value| self.withheld.contains(value)) {
                    cells.extend(reach.step_by(4).zip(stored.iter().flat_map(words)));
                }
            }
            (Op::Store(access) | Op::Atomic(_, access), _) => {
                let is_suspect = access.space == Space::Generic && self.suspects.contains(&instruction.site);
                if access.space == Space::Local || is_suspect {
                    cells.clear();
                }
            }
            (Op::Allocate(_), _) => match &self.frame.objects[instruction.results[0]] {
                Some(object) => forget(cells, &object.whole),
                None => cells.clear(),
            },
            (op, _) if is_opaque(op) => cells.clear(),
            _ => {}
        }
    }

    /// The words that a load gives, if all are known.
    fn recall(&self, cells: &KnownWords, instruction: &Instruction) -> Option<Vec<WordPart>> {
        let Op::Load(MemoryAccess { element_bytes: 4.., .. }) = instruction.op else { return None };
        self.frame.reach(instruction)?.step_by(4).map(|start| cells.get(&start).copied()).collect()
    }

    /// What holds on every way into each block. A value that was stored on every way is defined on every way too.
    fn cells_on_entry(&self, function: &Function) -> IndexVec<BlockId, Option<KnownWords>> {
        let order = Cfg::order_of(function);
        let mut on_entry: IndexVec<BlockId, Option<KnownWords>> = index_vec![None; function.blocks.len()];
        on_entry[Function::ENTRY] = Some(KnownWords::new());
        let mut has_shrunk = true;
        while std::mem::take(&mut has_shrunk) {
            for &id in &order {
                let BasicBlock { instructions, terminator, .. } = &function.blocks[id];
                let mut cells = on_entry[id].clone().unwrap_or_default();
                instructions.iter().for_each(|instruction| self.step(&mut cells, instruction));
                for next in terminator.successors() {
                    let common = on_entry[next].get_or_insert_with(|| cells.clone());
                    let before = common.len();
                    common.retain(|start, cell| cells.get(start) == Some(cell));
                    has_shrunk |= common.len() < before;
                }
            }
        }
        on_entry
    }
}

/// Says whether any load has gone.
fn forward(function: &mut Function, suspects: &FxHashSet<SiteId>, limit: BoundsLimit) -> bool {
    // Under `-G`, storing an unset register is a finding, but copying an unset member is not.
    let is_withheld = |found: &&Instruction| limit == BoundsLimit::Variable && matches!(found.op, Op::Undefined(_));
    let withheld = function.instructions().filter(is_withheld).map(|found| found.results[0]).collect();
    let walk = LocalsWalk { frame: LocalFrame::of(function, limit), suspects, withheld };
    let on_entry = walk.cells_on_entry(function);
    let mut aliases = Aliases::default();
    let mut has_replaced = false;
    for (block, cells) in function.blocks.iter_mut().zip(on_entry) {
        let mut cells = cells.unwrap_or_default();
        for instruction in std::mem::take(&mut block.instructions) {
            walk.step(&mut cells, &instruction);
            let Some(words) = walk.recall(&cells, &instruction) else {
                block.instructions.push(instruction);
                continue;
            };
            let instructions = &mut block.instructions;
            let mut code = Emitter { types: &mut function.types, instructions, site: instruction.site };
            for (&result, words) in
                instruction.results.iter().zip(words.chunks(words.len() / instruction.results.len()))
            {
                aliases.replace(result, join(&mut code, words));
            }
            has_replaced = true;
        }
    }
    aliases.apply(function);
    has_replaced
}

/// Structures are copied whole, with their padding, and often to no end. A branch that is left with nothing to do stays,
/// since its condition may be unset.
fn drop_needless_accesses(function: &mut Function, limit: BoundsLimit) {
    let frame = LocalFrame::of(function, limit);
    let may_read_any = function.instructions().any(|instruction| match instruction.op {
        Op::Load(access) | Op::Atomic(_, access) => {
            matches!(access.space, Space::Local | Space::Generic) && frame.reach(instruction).is_none()
        }
        ref op => is_opaque(op),
    });
    let must_stay = |instruction: &Instruction, read: &FxHashSet<u32>| match frame.reach(instruction) {
        Some(_) if matches!(instruction.op, Op::Load(_)) => false,
        Some(mut reach) => may_read_any || reach.any(|byte| read.contains(&byte)),
        None => !instruction.op.is_removable(),
    };
    // The bytes that matter: a load of them gives what is stored to others, which may then matter too.
    let mut read = FxHashSet::default();
    loop {
        let used = dead::used_values(function, |instruction| must_stay(instruction, &read));
        let loads = function.instructions().filter(|found| found.results.iter().any(|&result| used[result]));
        let before = read.len();
        read.extend(loads.filter_map(|load| frame.reach(load)).flatten());
        if read.len() == before {
            break;
        }
    }
    dead::drop_unless(function, |instruction| must_stay(instruction, &read));
    dead::renumber_values(function);
}
