//! What DWARF says of a module's functions and variables, in a form that outlives the parsed sections.

use std::sync::Arc;

use gimli::constants as dw;
use ptx::SourcePoint;
use ptx::dwarf::{self, DwarfEntry, Tree};
use rustc_hash::FxHashMap;

use super::names;
use crate::types::TypeTable;

pub struct Description {
    pub types: Arc<TypeTable>,
    /// By the label at which their code starts.
    pub functions: FxHashMap<String, Arc<FunctionDescription>>,
    /// The module's variables. nvcc counts the static variables of inlined functions among them.
    pub globals: Vec<DeviceStatic>,
    /// The static variables of functions, which are also among those functions' own.
    pub local_statics: Vec<DeviceStatic>,
    /// Whether it was compiled with `-G`, and not only with line numbers.
    pub has_variables: bool,
}

/// A variable with a symbol of its own.
pub struct DeviceStatic {
    pub name: String,
    pub ty: Option<usize>,
    pub symbol: String,
}

#[derive(Default)]
pub struct FunctionDescription {
    /// The first is the function itself, and each comes before those inside it.
    pub blocks: Vec<LexicalBlock>,
    pub variables: Vec<DescribedVariable>,
}

/// A function's body, a pair of braces, or an inlined call.
pub struct LexicalBlock {
    pub parent: Option<usize>,
    /// The function's body or inlined call that it is, or is a part of.
    pub frame: usize,
    pub ranges: Vec<(String, String)>,
    /// Of a frame: its function's symbol, where that is declared, and where it is called if it is inlined.
    pub symbol: Option<String>,
    pub declared: SourcePoint,
    pub called: SourcePoint,
}

pub struct DescribedVariable {
    pub name: String,
    pub ty: Option<usize>,
    pub block: usize,
    pub is_parameter: bool,
    /// Its position, if it is a parameter of the function itself.
    pub argument: Option<usize>,
    pub declared: SourcePoint,
    pub locations: Vec<StorageRange>,
}

pub struct StorageRange {
    pub range: Option<(String, String)>,
    pub storage: VariableStorage,
}

#[derive(PartialEq, Eq)]
pub enum VariableStorage {
    Register(String),
    Memory { symbol: String, offset: u64 },
    Constant(u64),
    Unknown,
}

impl Description {
    pub fn of(module: &ptx::Module) -> Description {
        let sections = module.dwarf();
        let tree = Tree::of(&sections);
        let mut functions: Vec<(String, FunctionDescription)> = Vec::new();
        let mut globals = Vec::new();
        let mut local_statics = Vec::new();
        // For each open block: its depth, its function, and which block of that function it is.
        let mut open: Vec<(usize, usize, usize)> = Vec::new();
        let mut arguments = 0..;
        for entry in &tree.entries {
            while open.pop_if(|block| block.0 >= entry.depth).is_some() {}
            match (entry.tag, entry.low, open.last().copied()) {
                (dw::DW_TAG_subprogram, Some(label), _) => {
                    arguments = 0..;
                    open.push((entry.depth, functions.len(), 0));
                    let blocks = vec![LexicalBlock::of(&tree, entry, None, 0)];
                    functions.push((label.to_owned(), FunctionDescription { blocks, variables: Vec::new() }));
                }
                (dw::DW_TAG_lexical_block | dw::DW_TAG_inlined_subroutine, _, Some((_, function, parent))) => {
                    let blocks = &mut functions[function].1.blocks;
                    let is_call = entry.tag == dw::DW_TAG_inlined_subroutine;
                    let frame = if is_call { blocks.len() } else { blocks[parent].frame };
                    open.push((entry.depth, function, blocks.len()));
                    blocks.push(LexicalBlock::of(&tree, entry, Some(parent), frame));
                }
                (dw::DW_TAG_variable | dw::DW_TAG_formal_parameter, _, Some((_, function, block))) => {
                    let is_argument = block == 0 && entry.tag == dw::DW_TAG_formal_parameter;
                    let argument = if is_argument { arguments.next() } else { None };
                    functions[function].1.variables.extend(DescribedVariable::of(&tree, entry, block, argument));
                    local_statics.extend(DeviceStatic::of(&tree, entry).filter(|it| names::is_local(&it.symbol)));
                }
                (dw::DW_TAG_variable, _, None) => globals.extend(DeviceStatic::of(&tree, entry)),
                _ => {}
            }
        }
        let types = Arc::new(TypeTable::of(&tree));
        // NVIDIA's headers define dozens of empty objects, with such names as `size` and `data`.
        globals.retain(|it: &DeviceStatic| {
            types.resolve(it.ty).record().is_none_or(|record| !record.members().is_empty())
        });
        Description {
            types,
            has_variables: module.debug && !functions.is_empty(),
            functions: functions.into_iter().map(|(label, function)| (label, Arc::new(function))).collect(),
            globals,
            local_statics,
        }
    }
}

fn declared<'a>(tree: &Tree<'a>, entry: &DwarfEntry<'a>) -> SourcePoint {
    SourcePoint {
        file: tree.inherited(entry, |entry| entry.file).unwrap_or(0),
        line: tree.inherited(entry, |entry| entry.line).unwrap_or(0),
        column: 0,
    }
}

fn owned((low, high): dwarf::LabelRange<'_>) -> (String, String) {
    (low.to_owned(), high.to_owned())
}

impl DeviceStatic {
    fn of<'a>(tree: &Tree<'a>, entry: &DwarfEntry<'a>) -> Option<DeviceStatic> {
        let dwarf::DwarfStorage::Memory { symbol, offset: 0 } = tree.locations(entry).first()?.storage else {
            return None;
        };
        let plain_name = tree.inherited(entry, |entry| entry.name)?;
        let is_in_namespace = symbol.starts_with("_Z") && !names::is_local(symbol);
        Some(DeviceStatic {
            name: names::demangled(if is_in_namespace { symbol } else { plain_name }),
            ty: tree.inherited(entry, |entry| entry.ty),
            symbol: symbol.to_owned(),
        })
    }
}

impl LexicalBlock {
    fn of<'a>(tree: &Tree<'a>, entry: &DwarfEntry<'a>, parent: Option<usize>, frame: usize) -> LexicalBlock {
        LexicalBlock {
            parent,
            frame,
            ranges: tree.ranges(entry).into_iter().map(owned).collect(),
            symbol: tree.inherited(entry, |entry| entry.symbol).map(str::to_owned),
            declared: declared(tree, entry),
            called: entry.point,
        }
    }
}

impl DescribedVariable {
    fn of<'a>(
        tree: &Tree<'a>,
        entry: &DwarfEntry<'a>,
        block: usize,
        argument: Option<usize>,
    ) -> Option<DescribedVariable> {
        let location = |location: dwarf::DwarfLocation<'_>| {
            let storage = match location.storage {
                dwarf::DwarfStorage::Register(name) => VariableStorage::Register(name),
                dwarf::DwarfStorage::Memory { symbol, offset } => {
                    VariableStorage::Memory { symbol: symbol.to_owned(), offset }
                }
                dwarf::DwarfStorage::Constant(bits) => VariableStorage::Constant(bits),
                dwarf::DwarfStorage::PartlyIn(_) | dwarf::DwarfStorage::Unknown => VariableStorage::Unknown,
            };
            StorageRange { range: location.range.map(owned), storage }
        };
        Some(DescribedVariable {
            name: tree.inherited(entry, |entry| entry.name)?.to_owned(),
            ty: tree.inherited(entry, |entry| entry.ty),
            block,
            is_parameter: entry.tag == dw::DW_TAG_formal_parameter,
            argument,
            declared: declared(tree, entry),
            locations: tree.locations(entry).into_iter().map(location).collect(),
        })
    }
}
