//! From DWARF's tree of entries to the variables and inlined calls of each function.

use gimli::constants as dw;
use rustc_hash::FxHashMap;

use super::dwarf::{DwarfEntry, DwarfStorage, Tree};
use super::{FunctionInfo, InlinedCall, SourceVariable, TypeId, VariableHome};

/// Every function that has code, by the label at which the code starts.
pub fn collect(tree: &Tree<'_>) -> FxHashMap<String, FunctionInfo> {
    let mut functions: Vec<(String, FunctionInfo)> = Vec::new();
    // For each open function and inlined call: its depth, its function, and which call of that function it is.
    let mut open: Vec<(usize, usize, Option<usize>)> = Vec::new();
    let mut parameters = 0..;
    for entry in &tree.entries {
        while open.pop_if(|scope| scope.0 >= entry.depth).is_some() {}
        match (entry.tag, entry.low, open.last().copied()) {
            (dw::DW_TAG_subprogram, Some(label), _) => {
                parameters = 0..;
                open.push((entry.depth, functions.len(), None));
                functions.push((label.to_owned(), FunctionInfo::default()));
            }
            (dw::DW_TAG_variable | dw::DW_TAG_formal_parameter, _, Some((depth, function, call))) => {
                let is_own = entry.tag == dw::DW_TAG_formal_parameter && call.is_none() && entry.depth == depth + 1;
                let parameter = if is_own { parameters.next() } else { None };
                let variable = variable(tree, entry).map(|variable| SourceVariable { parameter, ..variable });
                functions[function].1.variables.extend(variable);
            }
            (dw::DW_TAG_inlined_subroutine, _, Some((_, function, parent))) => {
                let calls = &mut functions[function].1.inlined;
                open.push((entry.depth, function, Some(calls.len())));
                calls.push(inlined_call(tree, entry, parent));
            }
            _ => {}
        }
    }
    functions.into_iter().collect()
}

pub fn variable<'a>(tree: &Tree<'a>, entry: &DwarfEntry<'a>) -> Option<SourceVariable> {
    let home = home(tree, entry)?;
    let ty = tree.inherited(entry, |entry| entry.ty);
    Some(SourceVariable {
        name: tree.inherited(entry, |entry| entry.name)?.to_owned(),
        size: ty.and_then(|ty| tree.size_of(ty)),
        ty: ty.map(TypeId),
        file: tree.inherited(entry, |entry| entry.file).unwrap_or(0),
        parameter: None,
        home,
    })
}

fn home<'a>(tree: &Tree<'a>, variable: &DwarfEntry<'a>) -> Option<VariableHome> {
    let mut registers = Vec::new();
    for location in tree.locations(variable) {
        match location.storage {
            DwarfStorage::Register(name) | DwarfStorage::PartlyIn(name) => registers.push(name),
            DwarfStorage::Memory { symbol, offset } => {
                return Some(VariableHome::Memory { symbol: symbol.to_owned(), offset });
            }
            DwarfStorage::Constant(_) | DwarfStorage::Unknown => {}
        }
    }
    registers.sort_unstable();
    registers.dedup();
    (!registers.is_empty()).then_some(VariableHome::Registers(registers))
}

fn inlined_call<'a>(tree: &Tree<'a>, entry: &DwarfEntry<'a>, parent: Option<usize>) -> InlinedCall {
    let callee = tree.inherited(entry, |entry| entry.symbol).or_else(|| tree.inherited(entry, |entry| entry.name));
    InlinedCall {
        at: entry.point,
        callee: callee.map(str::to_owned),
        parent,
        ranges: tree.ranges(entry).into_iter().map(|(low, high)| (low.to_owned(), high.to_owned())).collect(),
    }
}
