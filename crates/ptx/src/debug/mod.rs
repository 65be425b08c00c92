//! What DWARF says under `-G`: where each source variable is kept, what type it has, and which calls were inlined.

pub mod dwarf;
mod element;
mod frames;
mod functions;
mod types;

use std::ffi::CStr;

use rustc_hash::FxHashMap;

use self::dwarf::Tree;
pub use self::element::{ElementAccess, ObjectHolder};
pub use self::frames::ThreadFacts;
pub(crate) use self::types::DebugTypes;
pub use self::types::TypeId;
use crate::parse::{self, Section};
use crate::{Module, SourcePoint};

/// The debug sections of one module. What is missing or damaged in them is simply absent here.
#[derive(Debug, Default)]
pub struct DebugInfo {
    functions: FxHashMap<String, FunctionInfo>,
}

/// What DWARF says of one function body.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct FunctionInfo {
    /// Its parameters and local variables, and those of the functions inlined into it.
    pub variables: Vec<SourceVariable>,
    /// Each call comes before the calls inlined into it.
    pub inlined: Vec<InlinedCall>,
}

/// A variable of the CUDA source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SourceVariable {
    pub name: String,
    /// In bytes, if its type is complete.
    pub size: Option<u64>,
    pub ty: Option<TypeId>,
    /// The number of the `.file` that declares it, or 0.
    pub file: u32,
    /// Its position, if it is a parameter of the function whose body this is.
    pub parameter: Option<usize>,
    pub home: VariableHome,
}

/// Where a source variable is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum VariableHome {
    /// Inside a PTX variable, most often the function's `__local_depot`.
    Memory { symbol: String, offset: u64 },
    /// In these registers, each for a part of its life.
    Registers(Vec<String>),
}

/// A call that was inlined even under `-G`, where `.loc` has no `inlined_at` to say so.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlinedCall {
    pub at: SourcePoint,
    /// The symbol of the function that is called, or else its plain name.
    pub callee: Option<String>,
    /// The call that this one is inlined into, as an index in [`FunctionInfo::inlined`].
    pub parent: Option<usize>,
    /// The stretches of the body that it covers, each from one label to another.
    pub ranges: Vec<(String, String)>,
}

impl Module {
    /// Parses the debug sections, which under `-G` are most of the text.
    pub fn debug_info(&self) -> DebugInfo {
        DebugInfo { functions: functions::collect(&Tree::of(&self.dwarf())) }
    }

    /// Only a finding needs them, so the sections are read once more then.
    fn types(&self) -> &DebugTypes {
        self.source_types.get_or_init(|| DebugTypes::collect(&Tree::of(&self.dwarf())))
    }

    /// The text at a label of `.debug_str`.
    pub fn debug_string(&self, label: &str) -> Option<&str> {
        let read = || {
            let Section { bytes, labels, .. } = self.section("debug_str");
            let text_at = |start: usize| CStr::from_bytes_until_nul(bytes.get(start..)?).ok()?.to_str().ok();
            let entry = |(label, start): (&str, usize)| Some((label.into(), text_at(start)?.into()));
            labels.into_iter().filter_map(entry).collect()
        };
        self.debug_strings.get_or_init(read).get(label).map(String::as_str)
    }

    fn section(&self, name: &str) -> Section<'_> {
        let mut section = Section::default();
        for (_, span) in self.sections.iter().filter(|section| section.0 == name) {
            parse::section(&self.text, *span, &mut section);
        }
        section
    }
}

impl DebugInfo {
    /// The function whose body starts with `label`, such as `$L__func_begin3`.
    pub fn function(&self, label: &str) -> Option<&FunctionInfo> {
        self.functions.get(label)
    }
}
