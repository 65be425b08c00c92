//! The names that mean something at one instruction.

mod elements;
mod lookup;

use std::sync::Arc;

use ptx::SourcePoint;

use crate::InspectedValue;
use crate::symbols::{DescribedVariable, FunctionSymbols, VariableStorage};
use crate::types::{CType, builtin};

/// Cheap to clone.
#[derive(Clone)]
pub struct Scope {
    body: Arc<FunctionSymbols>,
    position: usize,
    /// The function's body or the inlined call, as an index among the function's blocks.
    frame: usize,
    /// Indices of the function's variables, in the order of declaration, and without those that are shadowed.
    visible: Arc<[usize]>,
    /// Those in the same braces that are declared further down.
    undeclared: Arc<[usize]>,
    pointers: Arc<Vec<GivenPointer>>,
}

#[derive(Clone)]
struct GivenPointer {
    name: String,
    element: CType,
    address: u64,
}

impl Scope {
    pub(crate) fn new(body: Arc<FunctionSymbols>, position: usize, inline_level: usize) -> Scope {
        let blocks = &body.function.blocks;
        let variables = &body.function.variables;
        let (innermost, source) = innermost_block(&body, position, inline_level);
        let frame = blocks.get(innermost).map_or(0, |block| block.frame);
        let outer = |&block: &usize| blocks.get(block)?.parent.filter(|_| block != frame);
        let open: Vec<usize> = std::iter::successors(Some(innermost), outer).collect();

        let mut in_braces: Vec<usize> =
            (0..variables.len()).filter(|&it| open.contains(&variables[it].block)).collect();
        let order = |it: &DescribedVariable| (it.block, if it.is_parameter { 0 } else { it.declared.line });
        in_braces.sort_by_key(|&index| order(&variables[index]));
        // An instruction without a line of its own may seem to be on that of some other function.
        let is_on_own_line = |start: SourcePoint| start.file == source.file && start.line <= source.line;
        let is_line_known = blocks.get(frame).is_some_and(|frame| is_on_own_line(frame.declared));
        let is_below = |it: &DescribedVariable| it.declared.file == source.file && it.declared.line > source.line;
        let (undeclared, declared): (Vec<usize>, Vec<usize>) = in_braces
            .into_iter()
            .partition(|&index| is_line_known && !variables[index].is_parameter && is_below(&variables[index]));
        let is_shadowed =
            |at: usize| declared[at + 1..].iter().any(|&it| variables[it].name == variables[declared[at]].name);
        let visible = (0..declared.len()).filter(|&at| !is_shadowed(at)).map(|at| declared[at]).collect();
        Scope { body, position, frame, visible, undeclared: undeclared.into(), pointers: Arc::default() }
    }

    /// Adds a name that DWARF lacks. `element` is a type as a cast or NumPy spells it; any other is taken for bytes.
    pub fn with_pointer(&self, name: &str, element: &str, address: u64) -> Scope {
        let element = self.type_named(element).or_else(|| builtin::named("uint8_t")).unwrap_or_else(CType::void);
        let mut scope = self.clone();
        let pointers = Arc::make_mut(&mut scope.pointers);
        pointers.retain(|pointer| pointer.name != name);
        pointers.push(GivenPointer { name: name.to_owned(), element, address });
        scope
    }

    /// Parameters, a lambda's captures and local variables, in the order of declaration.
    pub fn variables(&self) -> Vec<String> {
        let mut names = self.parameters();
        let closure = self.closure();
        let captures = closure.iter().filter_map(CType::record).flat_map(|record| record.members());
        let unshadowed = captures.filter(|it| it.name == "this" || self.local(&it.name).is_none());
        names.extend(unshadowed.map(|capture| capture.name.clone()));
        names.extend(self.locals().filter(|it| !it.is_parameter).map(|it| it.name.clone()));
        names
    }

    /// Where DWARF describes no variables, these are the pointers that have been given.
    pub fn parameters(&self) -> Vec<String> {
        if self.body.function.variables.is_empty() {
            return self.pointers.iter().map(|pointer| pointer.name.clone()).collect();
        }
        let is_lambda = self.closure().is_some();
        let parameters = self.locals().filter(|it| it.is_parameter && !(is_lambda && it.name == "this"));
        parameters.map(|it| it.name.clone()).collect()
    }

    /// The module's variables and the pointers that have been given, in the order of the alphabet.
    pub fn globals(&self) -> Vec<String> {
        let given = self.pointers.iter().map(|pointer| &pointer.name);
        let mut names: Vec<String> = self.statics().map(|global| &global.name).chain(given).cloned().collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The variable of this function, or of one inlined into it, that a register holds for some part of its life.
    pub fn variable_in(&self, register: &str) -> Option<String> {
        let variables = self.body.function.variables.iter();
        let mut holding = variables.filter(|it| self.may_use(it, register) && self.body.assignments(it).uses(register));
        holding.next().map(|variable| variable.name.clone())
    }

    /// The variable of this function that is assigned when these bits are written to a register, with its new value.
    pub fn assigned_by(&self, register: &str, bits: u64) -> Option<InspectedValue> {
        let is_assigned =
            |it: &&DescribedVariable| self.may_use(it, register) && self.body.assignments(it).is_assigned_in(register);
        let variable =
            self.locals().rfind(is_assigned).or_else(|| self.body.function.variables.iter().find(is_assigned))?;
        Some(InspectedValue::assigned(&variable.name, self.body.type_of(variable.ty), bits))
    }

    /// A quick test. A `bool` has registers that DWARF does not list.
    fn may_use(&self, variable: &DescribedVariable, register: &str) -> bool {
        let is_narrow = matches!(self.body.code.register_type(register), Some(ty) if ty.bytes() <= 2);
        is_narrow
            || variable
                .locations
                .iter()
                .any(|it| matches!(&it.storage, VariableStorage::Register(name) if name == register))
    }

    fn locals(&self) -> impl DoubleEndedIterator<Item = &DescribedVariable> {
        self.visible.iter().map(|&index| &self.body.function.variables[index])
    }

    fn local(&self, name: &str) -> Option<&DescribedVariable> {
        self.locals().find(|variable| variable.name == name)
    }

    /// In a lambda, the structure of its captures.
    fn closure(&self) -> Option<CType> {
        let this = self.body.type_of(self.local("this")?.ty);
        this.pointee().filter(|it| it.record().is_some_and(|record| record.is_lambda)).cloned()
    }
}

/// The innermost braces around a position in the frame at this level, and the place in the source where that stands.
fn innermost_block(body: &FunctionSymbols, position: usize, inline_level: usize) -> (usize, SourcePoint) {
    let blocks = &body.function.blocks;
    let covering = || (0..blocks.len()).rev().filter(|&it| body.ranges[it].iter().any(|it| it.contains(&position)));
    let frame = covering().find(|&block| blocks[block].frame == block).unwrap_or(0);
    let mut innermost = covering().find(|&block| blocks[block].frame == frame).unwrap_or(frame);
    let mut source = body.code.source_at(position);
    for _ in 0..inline_level {
        let Some(call) = blocks.get(innermost).map(|block| &blocks[block.frame]) else { break };
        let Some(caller) = call.parent else { break };
        innermost = caller;
        source = call.called;
    }
    (innermost, source)
}
