//! Loads the object file that LLVM made. The code refers to nothing outside itself, so this is all the linking that
//! it needs, and cached code runs without LLVM.

use std::ptr::NonNull;

use engine::native::Entry;
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::codegen::ENTRY;

/// Gives the function, and what keeps it in memory.
pub fn load(object: &[u8]) -> Result<(Entry, Mapping), Error> {
    let (bytes, entry) = link(object).ok_or(Error::Object)?;
    let mapping = Mapping::executable(&bytes)?;
    // SAFETY: the generated function has this signature, and the mapping lives as long as the pointer.
    let entry = unsafe { std::mem::transmute::<*mut u8, Entry>(mapping.start.as_ptr().add(entry)) };
    Ok((entry, mapping))
}

/// Lays code and constants end to end, and gives the place of the entry.
fn link(object: &[u8]) -> Option<(Vec<u8>, usize)> {
    use SectionKind::{ReadOnlyData, ReadOnlyString, Text};
    let file = object::File::parse(object).ok()?;
    let sections = || file.sections().filter(|section| matches!(section.kind(), Text | ReadOnlyData | ReadOnlyString));
    let (mut bytes, mut starts) = (Vec::new(), FxHashMap::default());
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
            let (from, to) = (starts[&section.index()] + offset as usize, place(file.symbol_by_index(symbol).ok()?)?);
            let is_relative = matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative);
            let distance = i32::try_from(to as i64 + relocation.addend() - from as i64).ok();
            *bytes.get_mut(from..)?.first_chunk_mut()? =
                distance.filter(|_| is_relative && relocation.size() == 32)?.to_le_bytes();
        }
    }
    Some((bytes, place(file.symbol_by_name(ENTRY)?)?))
}

pub struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: once made, the mapping is only read and executed.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn executable(code: &[u8]) -> Result<Mapping, Error> {
        use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};
        let refused = || Error::Mapping(std::io::Error::last_os_error());
        // SAFETY: the kernel picks a fresh range, which is filled and then made executable.
        unsafe {
            let start = libc::mmap(
                std::ptr::null_mut(),
                code.len(),
                PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS,
                -1,
                0,
            );
            let start = NonNull::new(start).filter(|_| start != MAP_FAILED).ok_or_else(refused)?;
            let mapping = Mapping { start: start.cast(), bytes: code.len() };
            mapping.start.as_ptr().copy_from_nonoverlapping(code.as_ptr(), code.len());
            if libc::mprotect(start.as_ptr(), code.len(), PROT_READ | PROT_EXEC) == 0 {
                Ok(mapping)
            } else {
                Err(refused())
            }
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and the code that ran in it is dropped with it.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}
