//! From an address back to the element that the source would name for it.

use super::Scope;
use crate::symbols::{DescribedVariable, VariableStorage};
use crate::types::{CType, TypeKind};
use crate::{Expression, InspectedThread, InspectedValue};

/// An array without a count is dynamic shared memory, of which no block has more than this.
const MOST_DYNAMIC_BYTES: u64 = 256 << 10;

/// How many members of structures are searched for pointers.
const MOST_SEARCHED: usize = 1024;

impl Scope {
    /// The element at a generic address, inside a variable that is in scope or is the module's.
    pub fn name_of(&self, address: u64, bytes: u32, thread: &dyn InspectedThread) -> Option<InspectedValue> {
        let module = &self.body.module;
        let locals = self.locals().rev().filter_map(in_memory);
        let all_statics = module.globals.iter().chain(&module.local_statics);
        let (used, others): (Vec<_>, Vec<_>) = all_statics.partition(|it| self.body.code.mentions(&it.symbol));
        let statics = used.into_iter().chain(others).map(|it| (it.name.as_str(), it.ty, it.symbol.as_str(), 0));
        let holding = locals.chain(statics).filter_map(|(name, ty, symbol, offset)| {
            let start = thread.symbol(symbol)?.wrapping_add(offset);
            let ty = self.body.type_of(ty);
            let size = if is_dynamic(&ty) { MOST_DYNAMIC_BYTES } else { ty.size()? };
            let is_inside = address.checked_sub(start)?.checked_add(bytes.into())? <= size;
            is_inside.then(|| InspectedValue::in_memory(name, ty, start))
        });
        // A dynamic array only seems to hold the variables that lie after it.
        let variable = holding.min_by_key(|variable| is_dynamic(variable.ty()))?;
        Some(variable.narrowed(address, bytes.into()))
    }

    /// The same by indexing a pointer or an array, whose bounds do not matter.
    pub fn name_through(
        &self,
        pointer: &str,
        address: u64,
        bytes: u32,
        thread: &dyn InspectedThread,
    ) -> Option<InspectedValue> {
        self.value_of(pointer, thread)?.element_at(address, bytes, thread)
    }

    /// The pointers in scope, also those inside structures, and the dynamic shared arrays: each with where it points.
    pub fn pointers(&self, thread: &dyn InspectedThread) -> Vec<(String, u64)> {
        let dynamic = self.statics().filter(|it| self.body.code.mentions(&it.symbol));
        let dynamic = dynamic.filter(|it| is_dynamic(&self.body.type_of(it.ty))).map(|it| it.name.clone());
        let given = self.pointers.iter().map(|pointer| pointer.name.clone());
        let mut names = Vec::new();
        for name in self.variables().into_iter().chain(self.own_members()).chain(dynamic).chain(given) {
            if name != "this" && !names.contains(&name) {
                names.push(name);
            }
        }
        let mut pending: Vec<InspectedValue> =
            names.iter().rev().filter_map(|name| self.value_of(name, thread)).collect();
        let mut pointers = Vec::new();
        for _ in 0..pending.len() + MOST_SEARCHED {
            let Some(value) = pending.pop() else { break };
            if value.ty().record().is_some_and(|record| !record.is_lambda) {
                pending.extend(value.children(thread).into_iter().rev());
            } else if value.ty().pointee().is_some() || is_dynamic(value.ty()) {
                pointers.extend(value.target(thread).map(|address| (value.name().to_owned(), address)));
            }
        }
        pointers
    }

    fn value_of(&self, text: &str, thread: &dyn InspectedThread) -> Option<InspectedValue> {
        Expression::parse(text).ok()?.bind(self).ok()?.evaluate(thread).ok()
    }
}

/// Its name, its type, and its symbol with an offset.
fn in_memory(variable: &DescribedVariable) -> Option<(&str, Option<usize>, &str, u64)> {
    let VariableStorage::Memory { symbol, offset } = &variable.locations.first()?.storage else { return None };
    Some((&variable.name, variable.ty, symbol, *offset))
}

fn is_dynamic(ty: &CType) -> bool {
    matches!(ty.kind(), TypeKind::Array { count: None, .. })
}
