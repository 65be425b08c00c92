//! Chooses the definition behind each name, and numbers the chosen ones in the order of the text.

use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use ptx::{Linkage, Module, StateSpace, TypeClass};
use rustc_hash::FxHashMap;

use super::{Callee, Global, KernelSignature, LinkError, Program, Symbol, Unit};
use crate::{SharedVariable, Space};

/// One declaration or definition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct LinkItem {
    pub unit: usize,
    kind: ItemKind,
    index: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum ItemKind {
    Function,
    Variable,
    /// A variable declared inside the function with this index.
    Static(usize),
}

impl LinkItem {
    pub fn variable(self, module: &Module) -> &ptx::Variable {
        match self.kind {
            ItemKind::Static(function) => &module.functions[function].statics[self.index],
            ItemKind::Variable | ItemKind::Function => &module.variables[self.index],
        }
    }
}

/// How good an item's claim to a name is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ClaimStrength {
    Declared,
    Weak,
    Common { bytes: u64 },
    Strong,
}

#[derive(Clone, Copy)]
struct NameClaim<'a> {
    name: &'a str,
    item: LinkItem,
    strength: ClaimStrength,
    exported: bool,
}

impl<'a> NameClaim<'a> {
    fn new(name: &'a str, item: LinkItem, linkage: Linkage, is_defined: bool, bytes: u64) -> Self {
        let strength = match linkage {
            _ if !is_defined => ClaimStrength::Declared,
            Linkage::Weak => ClaimStrength::Weak,
            Linkage::Common => ClaimStrength::Common { bytes },
            Linkage::Private | Linkage::Visible | Linkage::Extern => ClaimStrength::Strong,
        };
        NameClaim { name, item, strength, exported: linkage != Linkage::Private }
    }

    fn of_variable(variable: &'a ptx::Variable, item: LinkItem) -> Self {
        NameClaim::new(&variable.name, item, variable.linkage, variable.linkage != Linkage::Extern, variable.size)
    }
}

/// The best claim to each name.
#[derive(Default)]
struct Winners<'a>(FxHashMap<&'a str, NameClaim<'a>>);

impl<'a> Winners<'a> {
    fn offer(&mut self, claim: NameClaim<'a>) -> Result<(), LinkError> {
        match self.0.entry(claim.name) {
            Entry::Vacant(entry) => drop(entry.insert(claim)),
            Entry::Occupied(entry) if claim.strength.min(entry.get().strength) == ClaimStrength::Strong => {
                return Err(LinkError::Duplicate(claim.name.to_owned()));
            }
            Entry::Occupied(mut entry) if claim.strength > entry.get().strength => drop(entry.insert(claim)),
            Entry::Occupied(_) => {}
        }
        Ok(())
    }
}

/// One claim for each name that a module has at its top level.
fn claims_of(unit: usize, module: &Module) -> Result<Vec<NameClaim<'_>>, LinkError> {
    let variables = (module.variables.iter().enumerate())
        .map(|(index, variable)| NameClaim::of_variable(variable, LinkItem { unit, kind: ItemKind::Variable, index }));
    let functions = module.functions.iter().enumerate().map(|(index, function)| {
        let item = LinkItem { unit, kind: ItemKind::Function, index };
        NameClaim::new(&function.name, item, function.linkage, function.is_defined(), 0)
    });
    let claims: Vec<NameClaim> = variables.chain(functions).collect();
    let mut winners = Winners::default();
    claims.iter().try_for_each(|&claim| winners.offer(claim))?;
    for (alias, function) in &module.aliases {
        if let Some(target) = winners.0.get(&**function).copied()
            && let Some(declaration) = winners.0.get_mut(&**alias)
        {
            declaration.item = target.item;
            declaration.strength = target.strength;
        }
    }
    Ok(claims.iter().filter_map(|claim| winners.0.remove(claim.name)).collect())
}

pub(super) fn link(modules: &[Arc<Module>]) -> Result<Program, LinkError> {
    let claims = modules.iter().enumerate().map(|(unit, module)| claims_of(unit, module));
    let claims = claims.collect::<Result<Vec<_>, _>>()?;
    let mut exports = Winners::default();
    claims.iter().flatten().filter(|claim| claim.exported).try_for_each(|&claim| exports.offer(claim))?;

    let mut linker = Linker { modules, exports, symbols: FxHashMap::default(), program: Program::default() };
    for (unit, (module, claims)) in modules.iter().zip(claims).enumerate() {
        let symbols =
            claims.into_iter().filter_map(|claim| Some((claim.name.into(), linker.resolve(claim)?))).collect();
        let mut statics = FxHashMap::default();
        for (function, definition) in module.functions.iter().enumerate() {
            for (index, variable) in definition.statics.iter().enumerate() {
                let claim =
                    NameClaim::of_variable(variable, LinkItem { unit, kind: ItemKind::Static(function), index });
                statics.extend(linker.resolve(claim).map(|symbol| (variable.position, symbol)));
            }
        }
        linker.program.units.push(Unit { module: module.clone(), symbols, statics, debug_info: OnceLock::new() });
    }
    let mut program = linker.program;
    for global in &mut program.globals {
        global.targets = relocation_targets(global.origin, &program.units[global.origin.unit])?;
    }
    Ok(program)
}

fn relocation_targets(item: LinkItem, unit: &Unit) -> Result<Vec<Symbol>, LinkError> {
    let variable = item.variable(&unit.module);
    let neighbours =
        if let ItemKind::Static(function) = item.kind { &*unit.module.functions[function].statics } else { &[] };
    let targets = variable.initializer.relocations.iter().map(|relocation| {
        let neighbour = neighbours.iter().find(|neighbour| neighbour.name == relocation.symbol);
        let symbol = neighbour.map_or_else(|| unit.symbol(&relocation.symbol), |found| unit.static_symbol(found));
        symbol
            .filter(|symbol| !matches!(symbol, Symbol::Shared(_)))
            .ok_or_else(|| LinkError::Undefined { variable: variable.name.clone(), target: relocation.symbol.clone() })
    });
    targets.collect()
}

struct Linker<'a> {
    modules: &'a [Arc<Module>],
    exports: Winners<'a>,
    symbols: FxHashMap<LinkItem, Option<Symbol>>,
    program: Program,
}

impl Linker<'_> {
    fn resolve(&mut self, claim: NameClaim) -> Option<Symbol> {
        let item = self.exports.0.get(claim.name).filter(|_| claim.exported).map_or(claim.item, |winner| winner.item);
        if let Some(&symbol) = self.symbols.get(&item) {
            return symbol;
        }
        let symbol =
            if item.kind == ItemKind::Function { Some(self.add_function(item)) } else { self.add_variable(item) };
        self.symbols.insert(item, symbol);
        symbol
    }

    fn add_function(&mut self, item: LinkItem) -> Symbol {
        let program = &mut self.program;
        let function = &self.modules[item.unit].functions[item.index];
        let callee = Callee(program.functions.len());
        program.functions.push((item.unit, item.index));
        if function.is_kernel && function.is_defined() {
            let kernel = signature(function, callee);
            program.kernel_names.entry(kernel.name.clone()).or_insert(program.kernels.len());
            program.kernels.push(kernel);
        }
        Symbol::Function(callee)
    }

    /// `None` for a variable that has no storage: one that nobody defines, or a texture reference.
    fn add_variable(&mut self, origin: LinkItem) -> Option<Symbol> {
        let variable = origin.variable(&self.modules[origin.unit]);
        let name = Arc::<str>::from(&*variable.name);
        let align = variable.align;
        let bytes = variable.size;
        let is_extern = variable.linkage == Linkage::Extern;
        let space = match variable.space {
            StateSpace::Shared => {
                let bytes = (!is_extern).then(|| saturated(bytes));
                self.program.shared.push(SharedVariable { name, bytes, align });
                return Some(Symbol::Shared(self.program.shared.len() - 1));
            }
            _ if is_extern || variable.ty.class() == TypeClass::Opaque => return None,
            StateSpace::Global => Space::Global,
            StateSpace::Const => Space::Constant,
            StateSpace::Reg | StateSpace::Param | StateSpace::Local => return None,
        };
        let managed = variable.managed;
        let targets = Vec::new();
        let id =
            self.program.globals.push(Global { name: name.clone(), space, managed, bytes, align, origin, targets });
        self.program.global_names.entry(name).or_insert(id);
        Some(Symbol::Global(id))
    }
}

/// A size that is too large stays too large, for a launch to refuse.
fn saturated(bytes: u64) -> u32 {
    u32::try_from(bytes).unwrap_or(u32::MAX)
}

fn signature(function: &ptx::Function, callee: Callee) -> KernelSignature {
    let mut end = 0;
    let parameters = function.signature.parameters.iter().map(|parameter| {
        let start = u64::from(end).next_multiple_of(parameter.align.into());
        end = saturated(start + parameter.size);
        saturated(start)..end
    });
    let parameters = parameters.collect();
    let name = Arc::from(&*function.name);
    KernelSignature { name, parameters, parameter_bytes: end, bounds: function.bounds, function: callee }
}
