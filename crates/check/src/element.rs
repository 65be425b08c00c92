//! Names the element that an access reaches, by telling the PTX's debug information what it cannot know: the launch.

use std::ops::Range;

use engine::Thread;
use gpu::Running;
use ir::{SiteId, Space};
use ptx::{ElementAccess, ObjectHolder, ThreadFacts};

use crate::scene::{Scene, offset_in_block, variable_name};

/// One thread's access.
#[derive(Clone, Copy)]
pub struct Touched {
    pub site: SiteId,
    pub thread: Thread,
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
}

impl Scene<'_> {
    /// As the source would write it, such as `tile[3][17]`, in the nearest object of shared, global or constant memory.
    pub fn element(&self, access: Touched) -> Option<String> {
        if access.space == Space::Shared {
            return self.element_of_shared(access, self.nearest_shared(access.address as u32)?);
        }
        let (allocation, _) = self.running()?.nearest(access.address)?;
        let symbol = allocation.name.as_deref().filter(|_| allocation.kind.is_variable());
        self.element_in(access, allocation.range(), symbol.map_or(ObjectHolder::Allocation, ObjectHolder::Static))
    }

    pub fn element_of_shared(&self, access: Touched, id: ir::SharedId) -> Option<String> {
        let Range { start, end } = self.shared.variables[id];
        let access = Touched { address: offset_in_block(access.address as u32) as u64, ..access };
        self.element_in(access, start.into()..end.into(), ObjectHolder::Static(&self.code.shared[id].name))
    }

    pub fn element_of_local(&self, access: Touched, name: &str, extent: Range<u64>) -> Option<String> {
        let offset = access.address.wrapping_sub(extent.start) as i32;
        let access = Touched { address: extent.start.wrapping_add_signed(offset.into()), ..access };
        self.element_in(access, extent, ObjectHolder::Local(name))
    }

    fn element_in(&self, access: Touched, object: Range<u64>, holder: ObjectHolder<'_>) -> Option<String> {
        let running = self.running()?;
        let kernel = &running.launch.kernel;
        // A library's own kernel has no name that the user knows.
        self.code.sites.user_place(access.site)?;
        // The calls that the compiler inlined have no line in the PTX.
        let lines = self.code.sites.chain(access.site).map(|link| link.ptx_line).filter(|&line| line != 0);
        let ptx_lines = &lines.collect::<Vec<_>>();
        let thread = &ElementFacts { scene: self, running, thread: access.thread };
        let reached = ElementAccess { ptx_lines, address: access.address, bytes: access.bytes, object, holder, thread };
        let element = kernel.module().program().element(kernel.signature(), &reached)?;
        // Debug information has the symbol for the name of a variable in a namespace.
        let (name, path) = element.split_at(element.find(['[', '.'])?);
        Some(variable_name(name) + path)
    }
}

struct ElementFacts<'a> {
    scene: &'a Scene<'a>,
    running: &'a Running<'a>,
    thread: Thread,
}

impl ThreadFacts for ElementFacts<'_> {
    fn symbol(&self, name: &str) -> Option<u64> {
        match self.scene.code.shared.position(|variable| &*variable.name == name) {
            Some(id) => Some(self.scene.shared.variables[id].start.into()),
            None => self.running.address_of(name),
        }
    }

    fn parameter(&self, position: usize) -> Option<&[u8]> {
        let place = self.running.launch.kernel.signature().parameters.get(position)?;
        self.running.launch.parameters.get(place.start as usize..place.end as usize)
    }

    fn dimensions(&self, register: &str) -> Option<[u32; 3]> {
        let witness = self.scene.witness(self.thread);
        match register {
            "%tid" => witness.thread,
            "%ctaid" => Some(witness.block),
            "%ntid" => Some(self.running.launch.shape.block),
            "%nctaid" => Some(self.running.launch.shape.grid),
            _ => None,
        }
    }

    fn is_library(&self, path: &str) -> bool {
        self.scene.code.sites.is_library_file(path)
    }
}
