//! Modules joined into a program: its variables, its kernels, and what each name in each module stands for.
//!
//! Linking reads only the modules' indexes. A kernel's code is parsed and lowered when it is asked for.

mod resolve;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use ptx::{LaunchBounds, Operand, Statement};
use rustc_hash::FxHashMap;

use crate::memory::FUNCTION_WINDOW;
use crate::probes::Probes;
use crate::{GlobalId, Kernel, SharedVariable, Space};

/// One or more PTX modules, linked as by `-rdc=true`.
#[derive(Debug, Default)]
pub struct Program {
    units: Vec<Unit>,
    globals: IndexVec<GlobalId, Global>,
    global_names: FxHashMap<Arc<str>, GlobalId>,
    shared: Vec<SharedVariable>,
    /// Each function's unit and its index there. Those that are only declared are among them.
    functions: Vec<(usize, usize)>,
    kernels: Vec<KernelSignature>,
    kernel_names: FxHashMap<Arc<str>, usize>,
    pointed_to: OnceLock<Vec<Callee>>,
}

/// A `__device__`, `__constant__` or `__managed__` variable, or a string literal.
#[derive(Debug)]
pub struct Global {
    /// The name in the PTX, mangled.
    pub name: Arc<str>,
    /// [`Space::Global`] or [`Space::Constant`].
    pub space: Space,
    pub managed: bool,
    pub bytes: u64,
    pub align: u32,
    origin: resolve::LinkItem,
    /// What each relocation of the initialiser points at.
    pub(crate) targets: Vec<Symbol>,
}

/// What a launch needs to know of a kernel, without its code.
#[derive(Debug, Clone)]
pub struct KernelSignature {
    /// The name in the PTX, mangled.
    pub name: Arc<str>,
    /// Where each parameter lies in the parameter space.
    pub parameters: Vec<Range<u32>>,
    pub parameter_bytes: u32,
    pub bounds: LaunchBounds,
    pub(crate) function: Callee,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LinkError {
    #[error(transparent)]
    Syntax(#[from] ptx::SyntaxError),
    #[error("`{0}` is defined twice in the device code; make one definition `static` or `inline`, or remove it")]
    Duplicate(String),
    #[error("`{variable}` starts with the address of `{target}`, which no linked module defines in device memory")]
    Undefined { variable: String, target: String },
}

/// A module, and the meaning of the names in it.
#[derive(Debug)]
pub(crate) struct Unit {
    pub module: Arc<ptx::Module>,
    symbols: FxHashMap<String, Symbol>,
    /// The variables declared inside functions, by their place in the text.
    statics: FxHashMap<ptx::TextPosition, Symbol>,
    debug_info: OnceLock<ptx::DebugInfo>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Symbol {
    Global(GlobalId),
    /// An index among the program's shared variables.
    Shared(usize),
    Function(Callee),
}

/// A function of a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Callee(usize);

impl Callee {
    pub fn pointer(self) -> u64 {
        FUNCTION_WINDOW + 16 * self.0 as u64
    }
}

impl Program {
    /// A function or variable that no module defines is no error here: it matters only to a thread that uses it.
    pub fn link(modules: Vec<Arc<ptx::Module>>) -> Result<Program, LinkError> {
        resolve::link(&modules)
    }

    /// The program of one module.
    pub fn from_text(text: &str) -> Result<Program, LinkError> {
        Program::link(vec![Arc::new(ptx::Module::parse(text.to_owned())?)])
    }

    pub fn globals(&self) -> &IndexVec<GlobalId, Global> {
        &self.globals
    }

    pub fn find_global(&self, name: &str) -> Option<GlobalId> {
        self.global_names.get(name).copied()
    }

    /// The first bytes of a variable, given where all variables have been placed. The bytes after them are zero.
    pub fn initial_bytes(&self, id: GlobalId, address_of: impl Fn(GlobalId) -> u64) -> Vec<u8> {
        let global = &self.globals[id];
        let initializer = &global.origin.variable(&self.units[global.origin.unit].module).initializer;
        let mut bytes = initializer.bytes.clone();
        for (relocation, target) in initializer.relocations.iter().zip(&global.targets) {
            let address = match *target {
                Symbol::Global(target) => address_of(target),
                Symbol::Function(callee) => callee.pointer(),
                Symbol::Shared(_) => unreachable!("linking refuses the address of a shared variable"),
            };
            let value = (address.wrapping_add_signed(relocation.addend) >> relocation.shift).to_le_bytes();
            let size = relocation.size as usize;
            bytes[relocation.offset as usize..][..size].copy_from_slice(&value[..size]);
        }
        bytes
    }

    pub fn kernels(&self) -> &[KernelSignature] {
        &self.kernels
    }

    pub fn find_kernel(&self, name: &str) -> Option<&KernelSignature> {
        self.kernel_names.get(name).map(|&index| &self.kernels[index])
    }

    /// The kernel whose address, in device code, this is.
    pub fn kernel_at(&self, pointer: u64) -> Option<&KernelSignature> {
        self.kernels.iter().find(|kernel| kernel.function.pointer() == pointer)
    }

    /// Whether one of a kernel's parameters is aligned as a pointer is, or a structure with one.
    pub fn may_hold_pointers(&self, kernel: &KernelSignature, position: usize) -> bool {
        let parameter = &self.function(kernel.function).1.signature.parameters[position];
        parameter.align >= 8 && parameter.ty != ptx::Type::F64
    }

    /// The module that defines one of this program's kernels.
    pub fn module_of(&self, kernel: &KernelSignature) -> &Arc<ptx::Module> {
        &self.function(kernel.function).0.module
    }

    /// What the source calls one of a kernel's parameters. Only `-G` tells.
    pub fn parameter_name(&self, kernel: &KernelSignature, position: usize) -> Option<&str> {
        let (unit, function) = self.function(kernel.function);
        let debug = unit.debug_info()?;
        let wanted = &function.signature.parameters.get(position)?.name;
        let info = unit.module.body(function).iter().find_map(|statement| match statement {
            ptx::Statement::Label(label) => debug.function(label),
            _ => None,
        })?;
        let is_wanted =
            |home: &ptx::VariableHome| matches!(home, ptx::VariableHome::Memory { symbol, .. } if symbol == wanted);
        info.variables.iter().find(|variable| is_wanted(&variable.home)).map(|variable| &*variable.name)
    }

    /// What the source calls the element that a thread of this kernel reaches. Only `-G` tells.
    pub fn element(&self, kernel: &KernelSignature, access: &ptx::ElementAccess<'_>) -> Option<String> {
        let (unit, function) = self.function(kernel.function);
        unit.module.element(unit.debug_info()?, function, access)
    }

    /// Lowers one of this program's kernels and all that it can call. The result is not yet optimised.
    pub fn lower(&self, kernel: &KernelSignature) -> Kernel {
        crate::lower::kernel(self, kernel, false).0
    }

    /// The same for a debugger.
    pub fn lower_with_probes(&self, kernel: &KernelSignature) -> (Kernel, Probes) {
        crate::lower::kernel(self, kernel, true)
    }

    pub(crate) fn function(&self, callee: Callee) -> (&Unit, &ptx::Function) {
        let (unit, index) = self.functions[callee.0];
        (&self.units[unit], &self.units[unit].module.functions[index])
    }

    pub(crate) fn shared(&self, index: usize) -> &SharedVariable {
        &self.shared[index]
    }

    /// The device functions whose address is taken anywhere: one kernel may store a pointer for another to call.
    pub(crate) fn pointed_to(&self) -> &[Callee] {
        self.pointed_to.get_or_init(|| {
            let mut symbols: Vec<Symbol> = self.globals.iter().flat_map(|global| &global.targets).copied().collect();
            for index in 0..self.functions.len() {
                let (unit, function) = self.function(Callee(index));
                let statements = unit.module.body(function);
                symbols.extend(moved_names(&statements).filter_map(|name| unit.symbol(name)));
            }
            let functions = symbols.into_iter().filter_map(|symbol| match symbol {
                Symbol::Function(callee) => Some(callee),
                Symbol::Global(_) | Symbol::Shared(_) => None,
            });
            let is_callable = |function: &ptx::Function| function.is_defined() && !function.is_kernel;
            let mut functions: Vec<_> = functions.filter(|&callee| is_callable(self.function(callee).1)).collect();
            functions.sort_unstable();
            functions.dedup();
            functions
        })
    }
}

/// The sources of `mov` and `cvta`, the only instructions that can take an address.
pub(crate) fn moved_names<'a>(statements: &'a [Statement]) -> impl Iterator<Item = &'a str> {
    statements.iter().filter_map(|statement| match statement {
        Statement::Instruction(ptx::Instruction { opcode: "mov" | "cvta", operands, .. }) => match operands.get(1)? {
            Operand::Name(name) | Operand::Offset(name, _) | Operand::Element { array: name, .. } => Some(*name),
            _ => None,
        },
        _ => None,
    })
}

impl Unit {
    pub fn symbol(&self, name: &str) -> Option<Symbol> {
        self.symbols.get(name).copied()
    }

    /// What a declaration inside a function stands for.
    pub fn static_symbol(&self, variable: &ptx::Variable) -> Option<Symbol> {
        self.statics.get(&variable.position).copied()
    }

    /// Only `-G` makes debug information that is worth parsing.
    pub fn debug_info(&self) -> Option<&ptx::DebugInfo> {
        self.module.debug.then(|| self.debug_info.get_or_init(|| self.module.debug_info()))
    }
}
