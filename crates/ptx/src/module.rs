//! A module's index: everything outside the function bodies and the debug sections.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::parse::{self, SyntaxError};
use crate::{StateSpace, Statement, Type};

/// A place in the PTX text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TextPosition {
    /// Bytes from the start of the text.
    pub offset: u32,
    /// Counted from 1.
    pub line: u32,
}

/// Text between braces that has been skipped, to be parsed on demand.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TextSpan {
    pub start: TextPosition,
    pub end: u32,
}

/// One PTX file.
#[derive(Debug, Default)]
pub struct Module {
    pub(crate) text: String,
    pub(crate) sections: Vec<(String, TextSpan)>,
    /// Read when the first is asked for.
    pub(crate) debug_strings: OnceLock<FxHashMap<String, String>>,
    /// Likewise.
    pub(crate) source_types: OnceLock<crate::debug::DebugTypes>,
    /// The `.target`: 80 for `sm_80`, 90 for `sm_90a`.
    pub architecture: u32,
    /// Whether the target says `debug`, as it does under `-G`.
    pub debug: bool,
    /// Whether the options for `ptxas` keep it from fusing products into sums. Whoever knows them sets this.
    pub fusing_is_off: bool,
    pub variables: Vec<Variable>,
    /// Definitions and declarations, in the order of the text. A name may be declared before it is defined.
    pub functions: Vec<Function>,
    /// Each `.alias`, as the new name and the function that it stands for.
    pub aliases: Vec<(String, String)>,
    /// Each `.file`, as its number and its path.
    pub files: Vec<(u32, String)>,
}

impl Module {
    /// Indexes `text`. Function bodies are only skipped, so what they hold cannot make this fail.
    pub fn parse(text: String) -> Result<Module, SyntaxError> {
        let index = parse::index(&text)?;
        Ok(Module { text, ..index })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Parses the body of one of this module's functions. A declaration has no statements.
    pub fn body(&self, function: &Function) -> Vec<Statement<'_>> {
        function.body.map_or_else(Vec::new, |span| parse::body(&self.text, span))
    }
}

/// Which other modules see a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Linkage {
    #[default]
    Private,
    Visible,
    /// Visible, but any other definition may stand in for it.
    Weak,
    /// Like `Weak`, and the largest definition wins.
    Common,
    /// Defined elsewhere.
    Extern,
}

/// A kernel (`.entry`) or a device function (`.func`).
#[derive(Debug, Clone)]
pub struct Function {
    pub name: String,
    pub position: TextPosition,
    pub is_kernel: bool,
    pub linkage: Linkage,
    pub signature: Signature,
    pub bounds: LaunchBounds,
    /// The shared, constant and global variables that the body declares.
    pub statics: Vec<Variable>,
    pub(crate) body: Option<TextSpan>,
}

impl Function {
    pub fn is_defined(&self) -> bool {
        self.body.is_some()
    }
}

/// What a function takes and gives.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Signature {
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
}

/// The directives between a kernel's parameters and its body that restrict its launches.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    /// `.maxntid`
    pub max_block: Option<[u32; 3]>,
    /// `.reqntid`
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`
    pub required_cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`
    pub max_cluster_blocks: Option<u32>,
    /// `.explicitcluster`: a launch must have a cluster size.
    pub needs_cluster: bool,
    /// `.blocksareclusters`: a launch gives its grid in clusters.
    pub counts_clusters: bool,
}

/// A variable, a parameter, or a family of registers.
#[derive(Debug, Clone, PartialEq)]
pub struct Variable {
    pub name: String,
    pub position: TextPosition,
    pub linkage: Linkage,
    pub space: StateSpace,
    pub ty: Type,
    /// 2 for `.v2`, and so on; 1 for a scalar.
    pub vector: u32,
    /// In bytes. An array declared with `[]` and no initialiser has none.
    pub size: u64,
    /// A power of two: the declared alignment, or else that of the type.
    pub align: u32,
    /// The 5 of `%r<5>`, which declares `%r0` to `%r4`.
    pub family: Option<u32>,
    pub managed: bool,
    pub initializer: Initializer,
}

/// The first bytes of a variable. Those that follow are zero.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Initializer {
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// A part of an initialiser that is an address: `size` bytes of `(symbol + addend) >> shift`, stored at `offset`.
///
/// Only global and constant variables and functions can be named, and their addresses are generic as they stand.
#[derive(Debug, Clone, PartialEq)]
pub struct Relocation {
    pub offset: u64,
    pub size: u32,
    pub shift: u32,
    pub symbol: String,
    pub addend: i64,
}
