//! What the program and its libraries have told the dynamic loader: which libraries they need, and where to look.
//!
//! It knows nothing of CUDA.

use std::ffi::{CStr, OsStr, OsString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::slice;

/// The tags `DT_NULL`, `DT_NEEDED`, `DT_STRTAB`, and `DT_RPATH` and `DT_RUNPATH`.
const END: u64 = 0;
const NEEDED: u64 = 1;
const STRING_TABLE: u64 = 5;
const RUN_PATHS: [u64; 2] = [15, 29];

pub fn needed_libraries() -> Vec<OsString> {
    dynamic_strings(&[NEEDED])
}

/// As they are written: `$ORIGIN` is not expanded.
pub fn run_paths() -> Vec<PathBuf> {
    dynamic_strings(&RUN_PATHS).iter().flat_map(std::env::split_paths).collect()
}

/// The strings under these tags in the dynamic sections of the program and of all that it has loaded.
fn dynamic_strings(tags: &[u64]) -> Vec<OsString> {
    type Search<'a> = (&'a [u64], Vec<OsString>);

    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object that stays loaded during this call, and passes our own `Search`.
        unsafe {
            let object = &*object;
            let headers = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            let (tags, found) = &mut *search.cast::<Search<'_>>();
            found.extend(strings_of(object.dlpi_addr, headers, tags).unwrap_or_default());
        }
        0
    }

    let mut search: Search<'_> = (tags, Vec::new());
    // SAFETY: `visit` uses the pointer as a `Search`, and only during this call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

/// # Safety
/// The segments that `headers` describe must be loaded, `bias` bytes from their own addresses.
unsafe fn strings_of(bias: u64, headers: &[libc::Elf64_Phdr], tags: &[u64]) -> Option<Vec<OsString>> {
    let rest_of_segment = |address: u64| {
        let mut segments = headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_R != 0);
        let length = segments.find_map(|segment| {
            segment.p_memsz.checked_sub(address.wrapping_sub(bias).wrapping_sub(segment.p_vaddr)).filter(|n| *n > 0)
        })?;
        // SAFETY: these bytes lie in a segment that is loaded and readable.
        Some(unsafe { slice::from_raw_parts(address as *const u8, length as usize) })
    };
    let dynamic = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC)?;
    let first = bias.wrapping_add(dynamic.p_vaddr) as *const [u64; 2];
    // SAFETY: a dynamic section is a list of tags and values.
    let entries = unsafe { slice::from_raw_parts(first, dynamic.p_memsz as usize / size_of::<[u64; 2]>()) };
    let entries = || entries.iter().take_while(|[tag, _]| *tag != END);

    // The loader adds the bias only in a section that it can write to, and so not in the vDSO's.
    let &[_, table] = entries().find(|[tag, _]| *tag == STRING_TABLE)?;
    let table = rest_of_segment(table).or_else(|| rest_of_segment(table.wrapping_add(bias)))?;
    let text = |offset: u64| CStr::from_bytes_until_nul(table.get(offset as usize..)?).ok();
    let wanted = entries().filter(|[tag, _]| tags.contains(tag)).filter_map(|[_, offset]| text(*offset));
    Some(wanted.map(|text| OsStr::from_bytes(text.to_bytes()).to_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_libraries_that_the_process_needs_are_found() {
        assert!(needed_libraries().contains(&"libc.so.6".into()));
    }

    #[test]
    fn the_string_table_is_found_whether_or_not_its_address_was_relocated() {
        let mut image = [STRING_TABLE, 0, RUN_PATHS[1], 1, END, 0, u64::from_le_bytes(*b"\0/lib\0\0\0")];
        let header = |p_type, p_memsz| {
            // SAFETY: all zeros is a valid header.
            libc::Elf64_Phdr { p_type, p_memsz, p_flags: libc::PF_R, ..unsafe { std::mem::zeroed() } }
        };
        let headers = [header(libc::PT_LOAD, 56), header(libc::PT_DYNAMIC, 48)];
        let start = image.as_ptr() as u64;
        for (table, expected) in [(48, Some("/lib")), (start + 48, Some("/lib")), (4096, None)] {
            image[1] = table;
            // SAFETY: the headers describe the image.
            let found = unsafe { strings_of(image.as_ptr() as u64, &headers, &RUN_PATHS) };
            assert_eq!(found, expected.map(|path| vec![path.into()]));
        }
    }
}
