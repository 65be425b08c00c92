//! Loads the object file that LLVM made. The code refers to nothing outside itself, so this is all the linking that
//! it needs, and cached code runs without LLVM.

use engine::native::NativeEntry;
use memmap2::{Mmap, MmapMut};
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::codegen::ENTRY;

/// Gives the function, and what keeps it in memory.
pub fn load(object: &[u8]) -> Result<(NativeEntry, Mmap), Error> {
    let (bytes, entry) = link(object).ok_or(Error::Object)?;
    let mapping = executable(&bytes).map_err(Error::Mapping)?;
    // SAFETY: the generated function has this signature, and the mapping lives as long as the pointer.
    let entry = unsafe { std::mem::transmute::<*const u8, NativeEntry>(mapping[entry..].as_ptr()) };
    Ok((entry, mapping))
}

fn executable(code: &[u8]) -> std::io::Result<Mmap> {
    let mut mapping = MmapMut::map_anon(code.len())?;
    mapping.copy_from_slice(code);
    mapping.make_exec()
}

/// Lays code and constants end to end, and gives the place of the entry.
fn link(object: &[u8]) -> Option<(Vec<u8>, usize)> {
    use SectionKind::{ReadOnlyData, ReadOnlyString, Text};
    let file = object::File::parse(object).ok()?;
    let sections = || file.sections().filter(|section| matches!(section.kind(), Text | ReadOnlyData | ReadOnlyString));
    let mut bytes = Vec::new();
    let mut starts = FxHashMap::default();
    for section in sections() {
        bytes.resize(bytes.len().next_multiple_of(section.align().max(1) as usize), 0);
        starts.insert(section.index(), bytes.len());
        bytes.extend(section.data().ok()?);
    }
    let place =
        |symbol: object::Symbol<'_, '_>| Some(starts.get(&symbol.section_index()?)? + symbol.address() as usize);
    for section in sections() {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return None };
            let from = starts[&section.index()] + offset as usize;
            let to = place(file.symbol_by_index(symbol).ok()?)?;
            let is_relative = matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative);
            let distance = i32::try_from(to as i64 + relocation.addend() - from as i64).ok();
            *bytes.get_mut(from..)?.first_chunk_mut()? =
                distance.filter(|_| is_relative && relocation.size() == 32)?.to_le_bytes();
        }
    }
    Some((bytes, place(file.symbol_by_name(ENTRY)?)?))
}
