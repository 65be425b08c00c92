//! Loads through caches that are not kept coherent within a launch.

use ir::analysis::Cfg;
use ir::{Collective, Function, Instruction, Op, SiteId, Terminator, TextureOp, index_vec};

use super::polling::is_strong;

/// How a load reaches memory. On any path but the first, no barrier makes it see what its own launch has written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoadPath {
    #[default]
    Coherent,
    /// `__ldg`, and what a compiler makes of `const __restrict__`.
    ReadOnly,
    Texture,
    Surface,
}

impl LoadPath {
    pub fn of(op: &Op) -> LoadPath {
        match op {
            Op::Load(access) if access.is_read_only => LoadPath::ReadOnly,
            Op::Texture(TextureOp::Sample { .. } | TextureOp::Gather { .. } | TextureOp::Fetch { .. }) => {
                LoadPath::Texture
            }
            Op::Texture(TextureOp::Load(_)) => LoadPath::Surface,
            _ => LoadPath::Coherent,
        }
    }
}

/// Who may overwrite what a load has read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overwriters {
    /// Whoever is ordered after it.
    #[default]
    Ordered,
    OwnThread,
    Nobody,
}

/// The read-only loads whose values are first needed after the thread has synchronised. A compiler takes their memory
/// for constant, so it may move them down to there.
pub fn movable_loads(function: &Function) -> Vec<SiteId> {
    let is_read_only = |instruction: &Instruction| LoadPath::of(&instruction.op) == LoadPath::ReadOnly;
    if !function.instructions().any(is_read_only) {
        return Vec::new();
    }
    let cfg = Cfg::of(function);
    let mut movable = Vec::new();
    // The code is walked backwards, in stretches that end where the thread synchronises.
    let mut stretch = 1;
    let mut needed_in = index_vec![0; function.types.len()];
    for &id in cfg.order.iter().rev() {
        let block = &function.blocks[id];
        for edge in block.terminator.edges() {
            for (&argument, &parameter) in edge.arguments.iter().zip(&function.blocks[edge.target].parameters) {
                if needed_in[parameter] == stretch || cfg.goes_back(id, edge.target) {
                    needed_in[argument] = stretch;
                }
            }
        }
        match &block.terminator {
            &Terminator::Branch { condition, .. } => needed_in[condition] = stretch,
            Terminator::Return(values) => values.iter().for_each(|&value| needed_in[value] = stretch),
            _ => {}
        }
        for instruction in block.instructions.iter().rev() {
            let is_needed = instruction.results.iter().any(|&result| needed_in[result] == stretch);
            if is_read_only(instruction) && !is_needed {
                movable.push(instruction.site);
            }
            stretch += u32::from(synchronises(instruction));
            if is_needed || !instruction.op.is_pure() {
                instruction.operands.iter().for_each(|&operand| needed_in[operand] = stretch);
            }
        }
    }
    movable
}

fn synchronises(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Barrier { .. } | Op::Collective(Collective::Sync) | Op::Fence(_))
        || is_strong(instruction)
}
