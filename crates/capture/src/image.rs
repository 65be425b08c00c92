//! What the program has given the driver to load, and the PTX behind it.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::{env, fs};

use ptx::fatbin::{HEADER_SIZE, WRAPPER_MAGIC, container_size, has_ptx_for};
use saved::SavedSource;
use toolkit::CacheKey;

use crate::compiled;

const ELF_MAGIC: &[u8] = b"\x7fELF";
const ELF_HEADER_SIZE: usize = 64;
/// Triton cuts the names of its files there.
const LONGEST_FILE_STEM: usize = 150;

/// Most are never launched, so little is done to one as it is loaded.
#[derive(Clone)]
pub enum CapturedImage {
    /// nvcc's, which stay in place until they are unloaded.
    Containers(Vec<&'static [u8]>),
    /// A copy of a fat binary or of text.
    Bytes(Vec<u8>),
    /// Machine code, whose PTX may have been seen on its way in, or lie beside its file.
    Cubin { digest: CacheKey, file: Option<PathBuf> },
}

pub struct Found {
    pub sources: Vec<SavedSource>,
    pub is_triton: bool,
}

/// What nvcc puts around a fat binary.
#[repr(C)]
struct Wrapper {
    magic: u32,
    version: u32,
    container: *const u8,
    /// After a device link, the containers of the linked objects, ended by null. Only they hold PTX.
    linked: *const *const u8,
}

impl CapturedImage {
    /// None if it has no PTX for this architecture.
    ///
    /// # Safety
    /// The driver must have just loaded it.
    pub unsafe fn at(image: *const c_char, architecture: u32) -> Option<CapturedImage> {
        const LINKED_VERSION: u32 = 2;
        // SAFETY: an image is at least as long as its header, and as long as that says.
        unsafe {
            let bytes = |start: *const u8, length| std::slice::from_raw_parts(start, length);
            let container = |start| Some(bytes(start, container_size(bytes(start, HEADER_SIZE))?));
            let start = image.cast::<u8>();
            if bytes(start, 4) == WRAPPER_MAGIC.to_le_bytes() {
                let Wrapper { version, container: only, linked, .. } = start.cast::<Wrapper>().read_unaligned();
                let is_linked = version == LINKED_VERSION && !linked.is_null();
                let objects = (0..).map(|position| *linked.add(position)).take_while(|object| !object.is_null());
                let starts: Vec<_> = if is_linked { objects.collect() } else { vec![only] };
                let mut containers: Vec<_> = starts.into_iter().filter_map(container).collect();
                containers.retain(|container| has_ptx_for(container, architecture));
                return (!containers.is_empty()).then_some(CapturedImage::Containers(containers));
            }
            let whole = cubin_at(image).or_else(|| container(start));
            CapturedImage::of(whole.unwrap_or_else(|| CStr::from_ptr(image).to_bytes()), None, architecture)
        }
    }

    pub fn in_file(file: &Path, architecture: u32) -> Option<CapturedImage> {
        CapturedImage::of(&fs::read(file).ok()?, Some(file), architecture)
    }

    pub fn of(bytes: &[u8], file: Option<&Path>, architecture: u32) -> Option<CapturedImage> {
        if bytes.starts_with(ELF_MAGIC) {
            return Some(CapturedImage::Cubin { digest: CacheKey::of_bytes(bytes), file: file.map(Path::to_owned) });
        }
        has_ptx_for(bytes, architecture).then(|| CapturedImage::Bytes(bytes.to_vec()))
    }

    /// `symbol` is one of its kernels.
    pub fn ptx(&self, symbol: &str, architecture: u32) -> Option<Found> {
        let source = |image: &[u8]| {
            let gpu::PtxSource { ptx, build_options } = gpu::PtxSource::from_image(image, architecture).ok()?;
            Some(SavedSource { ptx, build_options })
        };
        let sources: Vec<SavedSource> = match self {
            CapturedImage::Containers(all) => all.iter().copied().filter_map(source).collect(),
            CapturedImage::Bytes(bytes) => source(bytes).into_iter().collect(),
            CapturedImage::Cubin { digest, file } => {
                let inputs = compiled::inputs_of(*digest);
                let found = inputs.iter().filter_map(|input| input.ptx(symbol, architecture));
                let sources: Vec<SavedSource> = found.flat_map(|found| found.sources).collect();
                if !sources.is_empty() {
                    return Some(Found { sources, is_triton: false });
                }
                let is_same = |twin: &PathBuf| fs::read(twin).is_ok_and(|bytes| CacheKey::of_bytes(&bytes) == *digest);
                return file.iter().cloned().chain(in_tritons_cache(symbol)).filter(is_same).find_map(|twin| {
                    let ptx = fs::read_to_string(twin.with_extension("ptx")).ok()?;
                    let sources = vec![SavedSource { ptx, build_options: String::new() }];
                    Some(Found { sources, is_triton: twin.with_extension("ttir").exists() })
                });
            }
        };
        (!sources.is_empty()).then_some(Found { sources, is_triton: false })
    }
}

/// None if the image is no cubin.
///
/// # Safety
/// It must be a whole image, and stay in place.
pub unsafe fn cubin_at<'a>(image: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: an image is at least as long as its header, and as long as that says.
    let bytes = |length| unsafe { std::slice::from_raw_parts(image.cast::<u8>(), length) };
    (bytes(ELF_MAGIC.len()) == ELF_MAGIC).then(|| bytes(elf_size(bytes(ELF_HEADER_SIZE))))
}

/// A cubin ends with one of its two tables of headers.
fn elf_size(header: &[u8]) -> usize {
    let field = |at: usize, bytes: usize| header[at..at + bytes].iter().rfold(0, |sum, &byte| sum << 8 | byte as usize);
    let programs = field(32, 8) + field(54, 2) * field(56, 2);
    let sections = field(40, 8) + field(58, 2) * field(60, 2);
    programs.max(sections)
}

/// Triton loads machine code, and keeps each step on the way to it in a folder of its cache.
fn in_tritons_cache(symbol: &str) -> impl Iterator<Item = PathBuf> {
    let home =
        || Some(PathBuf::from(env::var_os("TRITON_HOME").or_else(|| env::var_os("HOME"))?).join(".triton/cache"));
    let cache = env::var_os("TRITON_CACHE_DIR").map(PathBuf::from).or_else(home);
    let name = format!("{symbol:.LONGEST_FILE_STEM$}.cubin");
    cache.into_iter().flat_map(fs::read_dir).flatten().flatten().map(move |folder| folder.path().join(&name))
}
