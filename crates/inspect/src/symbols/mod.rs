//! A module's debug information, read when it is first wanted and joined to the code of each function.

mod assignments;
mod code;
mod description;
mod holders;
pub mod names;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ptx::Statement;
use rustc_hash::FxHashMap;

pub use self::assignments::{Assignments, VariableLocation};
use self::code::FunctionListing;
pub use self::description::{DescribedVariable, DeviceStatic, VariableStorage};
use self::description::{Description, FunctionDescription};
pub use self::holders::{Holders, ValueHolder};
use crate::Scope;
use crate::scalar::ScalarType;
use crate::types::CType;

/// The names and types of one module.
pub struct ModuleSymbols {
    module: Arc<ptx::Module>,
    description: OnceLock<Arc<Description>>,
    bodies: Mutex<FxHashMap<String, Arc<FunctionSymbols>>>,
}

/// One function's code, and what DWARF says of it.
pub struct FunctionSymbols {
    pub module: Arc<Description>,
    pub code: FunctionListing,
    pub function: Arc<FunctionDescription>,
    /// The positions that each of the function's blocks covers.
    pub ranges: Vec<Vec<Range<usize>>>,
}

impl ModuleSymbols {
    pub fn new(module: &Arc<ptx::Module>) -> ModuleSymbols {
        ModuleSymbols { module: module.clone(), description: OnceLock::new(), bodies: Mutex::default() }
    }

    /// The scope of the instruction on this line of the PTX, in the function with this name in the PTX.
    ///
    /// Level 0 is the innermost call that is inlined there, and 1 its caller. The last is the function itself.
    pub fn scope(&self, function: &str, ptx_line: u32, inline_level: usize) -> Scope {
        let body = self.body(function);
        let position = body.code.position_at(ptx_line);
        Scope::new(body, position, inline_level)
    }

    fn body(&self, name: &str) -> Arc<FunctionSymbols> {
        let mut bodies = self.bodies.lock().unwrap_or_else(PoisonError::into_inner);
        bodies.entry(name.to_owned()).or_insert_with(|| Arc::new(self.read_body(name))).clone()
    }

    fn read_body(&self, name: &str) -> FunctionSymbols {
        let module = self.description.get_or_init(|| Arc::new(Description::of(&self.module))).clone();
        let definition = self.module.functions.iter().find(|it| it.name == name && it.is_defined());
        let statements = definition.map(|function| self.module.body(function)).unwrap_or_default();
        let described = statements.iter().find_map(|statement| match statement {
            Statement::Label(label) => module.functions.get(*label),
            _ => None,
        });
        let function = described.cloned().unwrap_or_default();
        let code = definition.map(|definition| FunctionListing::of(definition, &statements)).unwrap_or_default();
        let positions = |labels: &[(String, String)]| labels.iter().filter_map(|it| code.between(it)).collect();
        let ranges = function.blocks.iter().map(|block| positions(&block.ranges)).collect();
        FunctionSymbols { module, code, function, ranges }
    }
}

impl FunctionSymbols {
    pub fn type_of(&self, described: Option<usize>) -> CType {
        self.module.types.resolve(described)
    }

    pub fn assignments<'a>(&'a self, variable: &'a DescribedVariable) -> Assignments<'a> {
        let is_bool = self.type_of(variable.ty).scalar() == Some(ScalarType::Bool);
        Assignments::of(&self.code, variable, is_bool, &self.ranges[variable.block])
    }
}
