//! A kernel with everything that it can reach.

use std::ops::Range;
use std::sync::Arc;

use index_vec::IndexVec;

use crate::{Builder, Function, FunctionId, SharedId, Site, Sites, Terminator};

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The name in the PTX, mangled.
    pub name: Arc<str>,
    /// [`Kernel::ENTRY`] is the kernel itself. It takes no values: it loads from the parameter space.
    pub functions: IndexVec<FunctionId, Function>,
    /// The size of the parameter space.
    pub parameter_bytes: u32,
    pub shared: IndexVec<SharedId, SharedVariable>,
    /// The functions that an indirect call may reach, by the value of a pointer to them.
    pub pointed_to: Vec<(u64, FunctionId)>,
    pub sites: Sites,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedVariable {
    /// The name in the PTX, mangled.
    pub name: Arc<str>,
    /// None for an `extern __shared__` array. All of those are one object, sized by the launch.
    pub bytes: Option<u32>,
    pub align: u32,
}

impl SharedVariable {
    /// The name of the variable that stands for the memory which a GPU reserves beside a block's own.
    pub const RESERVED: &str = "reserved shared memory";
}

/// Where a kernel's variables lie in a block's shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedLayout {
    pub variables: IndexVec<SharedId, Range<u32>>,
    pub dynamic: Range<u32>,
    /// The end of the last object.
    pub bytes: u32,
}

impl Kernel {
    pub const ENTRY: FunctionId = FunctionId::from_raw_unchecked(0);

    /// Replaces the code by an unsupported instruction that gives `reason`.
    pub fn refuse(&mut self, reason: &str) {
        let mut builder = Builder::new(self.name.clone(), &[], &[], self.sites.add(Site::default()));
        builder.terminate(Terminator::Unsupported(reason.into()));
        self.functions = index_vec::index_vec![builder.finish()];
        self.pointed_to = Vec::new();
    }

    /// The static shared memory that counts against the device's limits.
    pub fn static_shared_bytes(&self) -> u32 {
        let is_counted = |variable: &&SharedVariable| &*variable.name != SharedVariable::RESERVED;
        SharedLayout::of(self.shared.iter().filter(is_counted), 0, 0).dynamic.start
    }

    /// Lays the variables out in order, with dynamic memory last and `gap` unused bytes before each object.
    /// A gap that is a multiple of 128 keeps every variable on the banks that it would have without one.
    pub fn shared_layout(&self, dynamic_bytes: u32, gap: u32) -> SharedLayout {
        SharedLayout::of(self.shared.iter(), dynamic_bytes, gap)
    }
}

impl SharedLayout {
    fn of<'a>(shared: impl Iterator<Item = &'a SharedVariable> + Clone, dynamic_bytes: u32, gap: u32) -> SharedLayout {
        let mut end = 0u32;
        let mut place = |bytes: u32, align: u32| {
            let start = end.saturating_add(gap).checked_next_multiple_of(align.max(1)).unwrap_or(u32::MAX);
            end = start.saturating_add(bytes);
            start..end
        };
        let fixed: Vec<_> = shared.clone().map(|v| v.bytes.map(|bytes| place(bytes, v.align))).collect();
        let dynamic_align = shared.filter(|v| v.bytes.is_none()).map(|v| v.align.max(16)).max();
        let dynamic = place(dynamic_bytes, dynamic_align.unwrap_or(1));
        let variables = fixed.into_iter().map(|range| range.unwrap_or(dynamic.clone())).collect();
        SharedLayout { variables, bytes: dynamic.end, dynamic }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dynamic_arrays_share_one_place_after_the_static_ones() {
        let variable = |bytes, align| SharedVariable { name: "v".into(), bytes, align };
        let shared = [variable(Some(5), 1), variable(None, 4), variable(Some(8), 8), variable(None, 16)];
        let mut kernel = Kernel {
            name: "k".into(),
            functions: IndexVec::new(),
            parameter_bytes: 0,
            shared: shared.into_iter().collect(),
            pointed_to: Vec::new(),
            sites: Sites::default(),
        };
        assert_eq!(kernel.shared_layout(10, 0).variables.raw, [0..5, 16..26, 8..16, 16..26]);
        assert_eq!(kernel.shared_layout(10, 128).variables.raw, [128..133, 400..410, 264..272, 400..410]);
        kernel.shared.push(SharedVariable { name: SharedVariable::RESERVED.into(), bytes: Some(288), align: 8 });
        assert_eq!(kernel.static_shared_bytes(), 16);
    }
}
