//! Which values are the same in all active lanes, and which branches can split a warp.
//!
//! Lanes that part run one side after the other, and merge only at the branch's rejoin point. A uniform value is
//! stored once per warp, so beyond depending on uniform values alone it must survive that: it varies if the sides
//! can bring different ones to the rejoin point, or if the side that runs first can overwrite it (by going round a
//! loop again) while the other still needs it.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::rejoin::Rejoins;
use super::{Cfg, Liveness, WarpShape};
use crate::{BlockId, Collective, Function, FunctionId, Instruction, Kernel, Op, Space, Special};
use crate::{Terminator, Value};

/// How widely a value is shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UniformityLevel {
    /// A pure function of the launch. It can be computed ahead, wherever its instruction stands.
    Launch,
    /// The same, of the launch and the block's index.
    Block,
    /// The same in all lanes that run together.
    Warp,
    Varying,
}

/// How a warp takes a branch on which its lanes may disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fork {
    /// The edge whose lanes run first. The others wait before their edge.
    pub first: usize,
    pub rejoin: Option<BlockId>,
}

pub struct Uniformity {
    pub shapes: IndexVec<Value, UniformityLevel>,
    /// For each block whose branch has a varying condition.
    pub forks: IndexVec<BlockId, Option<Fork>>,
    /// The values of which lanes can hold and need results from different executions of the definition, each with the
    /// conditions of the branches that cause it.
    pub mixed_by: FxHashMap<Value, Vec<Value>>,
    /// Of the values that are not computed ahead.
    pub liveness: Liveness,
}

impl Uniformity {
    pub fn of(kernel: &Kernel, id: FunctionId, cfg: &Cfg, warp: WarpShape) -> Uniformity {
        let function = &kernel.functions[id];
        let mut rules = UniformityRules {
            warp,
            is_kernel: id == Kernel::ENTRY,
            is_constant: index_vec![false; function.types.len()],
        };
        for instruction in function.instructions().filter(|i| matches!(i.op, Op::Constant(_))) {
            rules.is_constant[instruction.results[0]] = true;
        }
        let mut shapes = index_vec![UniformityLevel::Launch; function.types.len()];
        function.parameters().iter().for_each(|&parameter| shapes[parameter] = UniformityLevel::Varying);
        rules.propagate(function, cfg, &mut shapes);

        let liveness = Liveness::of(function, cfg, |value| shapes[value] >= UniformityLevel::Warp);
        let forks = index_vec![None; function.blocks.len()];
        let mixed_by = FxHashMap::default();
        let mut result = Uniformity { shapes, forks, mixed_by, liveness };
        let rejoins = Rejoins::of(function, cfg);
        let in_loop = cfg.may_be_in_a_loop(function);
        let mut walk = ReachWalk { function, in_loop, visit: index_vec![0; function.blocks.len()], visits: 0 };
        loop {
            let mut changed = false;
            for &block in &cfg.order {
                if let Terminator::Branch { condition, .. } = function.blocks[block].terminator
                    && result.is_varying(condition)
                    && result.forks[block].is_none()
                {
                    changed |= result.add_fork(block, &rejoins, &mut walk);
                }
            }
            if !changed {
                return result;
            }
            rules.propagate(function, cfg, &mut result.shapes);
        }
    }

    pub fn is_varying(&self, value: Value) -> bool {
        self.shapes[value] == UniformityLevel::Varying
    }

    /// Returns whether any value became varying.
    fn add_fork(&mut self, block: BlockId, rejoins: &Rejoins, walk: &mut ReachWalk<'_>) -> bool {
        let function = walk.function;
        let edges = function.blocks[block].terminator.edges();
        let rejoin = rejoins.point[block];
        if let (None, Some(first)) = (rejoin, rejoins.way_out[block]) {
            self.forks[block] = Some(Fork { first, rejoin });
            return false;
        }
        let mut varying: Vec<Value> = Vec::new();
        let home = &self.liveness.home;

        // Prefer the side that overwrites the least: one that is at the rejoin point already, or leaves the loop.
        let first = edges.iter().position(|edge| Some(edge.target) == rejoin).unwrap_or_else(|| {
            walk.mark(block, &[edges[0].target], rejoin);
            usize::from(walk.is_marked(block))
        });
        let waiting = &edges[1 - first];
        walk.mark(block, &[edges[first].target], rejoin);
        let needed = self.liveness.live_in[waiting.target].iter().chain(&waiting.arguments);
        varying.extend(needed.filter(|&&value| walk.is_marked(home[value])));

        if let Some(point) = rejoin {
            walk.mark(block, &[edges[0].target, edges[1].target], rejoin);
            varying.extend(self.liveness.live_in[point].iter().filter(|&&value| walk.is_marked(home[value])));
            varying.extend(&function.blocks[point].parameters);
        }
        self.forks[block] = Some(Fork { first, rejoin });
        let condition = function.blocks[block].terminator.operands()[0];
        varying.iter().for_each(|&value| self.mixed_by.entry(value).or_default().push(condition));
        varying.retain(|&value| self.shapes[value] == UniformityLevel::Warp);
        varying.iter().for_each(|&value| self.shapes[value] = UniformityLevel::Varying);
        !varying.is_empty()
    }
}

/// Finds the blocks before a branch that its lanes can run again, by a loop, on their way to the rejoin point.
struct ReachWalk<'a> {
    function: &'a Function,
    in_loop: IndexVec<BlockId, bool>,
    visit: IndexVec<BlockId, u32>,
    visits: u32,
}

impl ReachWalk<'_> {
    fn mark(&mut self, branch: BlockId, starts: &[BlockId], stop: Option<BlockId>) {
        self.visits += 1;
        // Outside loops there are none, and a long chain of `else if` would cost its square to tell so.
        let mut pending = if self.in_loop[branch] { starts.to_vec() } else { Vec::new() };
        while let Some(block) = pending.pop() {
            if Some(block) != stop && std::mem::replace(&mut self.visit[block], self.visits) != self.visits {
                pending.extend(self.function.blocks[block].terminator.successors());
            }
        }
    }

    fn is_marked(&self, block: BlockId) -> bool {
        self.visit[block] == self.visits
    }
}

/// How shapes follow from those of the operands.
struct UniformityRules {
    warp: WarpShape,
    is_kernel: bool,
    is_constant: IndexVec<Value, bool>,
}

impl UniformityRules {
    fn propagate(&self, function: &Function, cfg: &Cfg, shapes: &mut IndexVec<Value, UniformityLevel>) {
        let mut again = true;
        while std::mem::take(&mut again) {
            for &id in &cfg.order {
                let block = &function.blocks[id];
                for instruction in &block.instructions {
                    let shape = self.shape(instruction, shapes);
                    let (own, shadows) = instruction.results.split_at(instruction.own_results().len());
                    own.iter().for_each(|&result| shapes[result] = shapes[result].max(shape));
                    shadows.iter().for_each(|&shadow| shapes[shadow] = UniformityLevel::Varying);
                }
                for edge in block.terminator.edges() {
                    for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                        let shape = shapes[argument].max(UniformityLevel::Warp).max(shapes[parameter]);
                        again |=
                            std::mem::replace(&mut shapes[parameter], shape) != shape && cfg.goes_back(id, edge.target);
                    }
                }
            }
        }
    }

    fn shape(&self, instruction: &Instruction, shapes: &IndexVec<Value, UniformityLevel>) -> UniformityLevel {
        let operands = instruction.own_operands();
        let widest = operands.iter().map(|&operand| shapes[operand]).max().unwrap_or(UniformityLevel::Launch);
        match &instruction.op {
            Op::Constant(_) | Op::Undefined(_) | Op::GlobalAddress(_) | Op::SharedAddress(_) => UniformityLevel::Launch,
            Op::Arith(_) | Op::Index(_) => widest,
            Op::Special(special) => self.special(*special),
            Op::Allocate(_) if self.is_kernel => UniformityLevel::Launch,
            Op::Allocate(_) | Op::AllocateDynamic { .. } | Op::ActiveMask | Op::Barrier { .. } => UniformityLevel::Warp,
            Op::Load(access) if access.space == Space::Parameter && self.is_constant[operands[0]] => {
                UniformityLevel::Launch
            }
            // One local address is a different word for each thread, and a generic address may be local.
            Op::Load(access) if matches!(access.space, Space::Local | Space::Generic) => UniformityLevel::Varying,
            Op::Load(_) | Op::IsSpace(_) => widest.max(UniformityLevel::Warp),
            Op::Collective(Collective::Ballot | Collective::Reduce(_)) => {
                shapes[operands[0]].max(UniformityLevel::Warp)
            }
            _ => UniformityLevel::Varying,
        }
    }

    fn special(&self, special: Special) -> UniformityLevel {
        match special {
            Special::ThreadIndex(axis) if self.warp.is_uniform(axis) => UniformityLevel::Warp,
            Special::ThreadIndex(_) | Special::Lane => UniformityLevel::Varying,
            Special::Warp | Special::Cycles | Special::Nanoseconds => UniformityLevel::Warp,
            Special::BlockIndex(_) | Special::ClusterRank | Special::Sm => UniformityLevel::Block,
            _ => UniformityLevel::Launch,
        }
    }
}
