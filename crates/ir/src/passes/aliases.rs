//! Replacing values by others, all at once.

use rustc_hash::FxHashMap;

use crate::{Function, Value};

#[derive(Default)]
pub(crate) struct Aliases(FxHashMap<Value, Value>);

impl Aliases {
    pub fn replace(&mut self, value: Value, by: Value) {
        self.0.insert(value, by);
    }

    pub fn resolve(&mut self, mut value: Value) -> Value {
        let mut last = value;
        while let Some(&next) = self.0.get(&last) {
            last = next;
        }
        // Shorten the chain: a value that passes through many blocks would otherwise cost its length at each use.
        while let Some(next) = self.0.get_mut(&value) {
            value = std::mem::replace(next, last);
        }
        last
    }

    pub fn apply(&mut self, function: &mut Function) {
        if !self.0.is_empty() {
            function.blocks.iter_mut().flat_map(|block| block.used_mut()).for_each(|used| *used = self.resolve(*used));
        }
    }
}
