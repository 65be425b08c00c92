//! Machine code in the cache, and a note for each module of which kernels have needed it.
//!
//! Code is found by its LLVM text, which holds all that it depends on, so an entry is never stale. The notes only say
//! for which kernels that text is worth writing before they are hot. A wrong or a lost one costs nothing but time.

use std::io::Write;
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use engine::native::{Listing, Native, Variant};
use rustc_hash::FxHashMap;
use toolkit::{Cache, Key};

use crate::codegen::{self, Translation};
use crate::{Error, image};

/// Names a folder to which the LLVM IR of each compiled kernel is written.
const DUMP: &str = "WARPGLASS_DUMP_LLVM";

/// Kernels by their names in the PTX, in the order in which they were first needed.
type Notes = Vec<(String, Variant)>;

pub struct Store {
    cache: LazyLock<Option<Cache>>,
    /// By origin.
    notes: Mutex<FxHashMap<String, Notes>>,
}

impl Store {
    pub fn new(open_cache: fn() -> Option<Cache>) -> Store {
        Store { cache: LazyLock::new(open_cache), notes: Mutex::default() }
    }

    /// Installs the cached code, or else what `compile` makes of the text. Without either, it gives false.
    pub fn install(
        &self,
        listing: &Listing,
        compile: impl FnOnce(&str) -> Option<Result<Vec<u8>, llvm::Error>>,
    ) -> Result<bool, Error> {
        if listing.is_installed() {
            return Ok(true);
        }
        llvm::check_cpu()?;
        let Translation { text, ramps, guards, needs_all_lanes } = codegen::translate(listing);
        let key = Key::of(("machine code", &text, cpu_identity()));
        let cached = self.cache.as_ref().and_then(|cache| cache.read(key));
        let ((entry, mapping), fresh) = match cached.and_then(|object| image::load(&object).ok()) {
            Some(loaded) => (loaded, None),
            None => {
                let Some(object) = compile(&text).transpose()? else { return Ok(false) };
                (image::load(&object)?, Some(object))
            }
        };
        // SAFETY: the code was generated from this listing.
        unsafe { listing.install(Native { entry, ramps, guards, needs_all_lanes, owner: Box::new(mapping) }) };
        // What cannot be written costs only time.
        if let (Some(cache), Some(object)) = (&*self.cache, &fresh) {
            _ = cache.write_small(key, object);
        }
        dump_if_asked(listing, key, &text);
        Ok(true)
    }

    /// Installs the code that a note promises, or drops the note.
    pub fn recall(&self, listing: &Listing) -> bool {
        let is_there = self.install(listing, |_| None).unwrap_or(false);
        if !is_there {
            self.note(listing, false);
        }
        is_there
    }

    pub fn remembered(&self, origin: &str) -> Notes {
        self.with_notes(origin, |notes| notes.clone())
    }

    pub fn remembers(&self, listing: &Listing) -> bool {
        listing.origin().is_some_and(|origin| self.with_notes(origin, |notes| notes.contains(&note_of(listing))))
    }

    /// Notes whether the cache has the code of a kernel that has needed it.
    pub fn note(&self, listing: &Listing, is_cached: bool) {
        let (Some(origin), Some(cache)) = (listing.origin(), &*self.cache) else { return };
        let note = note_of(listing);
        let changed = self.with_notes(origin, |notes| {
            match (notes.iter().position(|other| *other == note), is_cached) {
                (None, true) => notes.push(note),
                (Some(position), false) => drop(notes.remove(position)),
                _ => return None,
            }
            serde_json::to_vec(notes).ok()
        });
        if let Some(bytes) = changed {
            _ = cache.write_small(key_of_notes(origin), &bytes);
        }
    }

    fn with_notes<T>(&self, origin: &str, look: impl FnOnce(&mut Notes) -> T) -> T {
        let read = || serde_json::from_slice(&self.cache.as_ref()?.read(key_of_notes(origin))?).ok();
        let mut notes = self.notes.lock().unwrap_or_else(PoisonError::into_inner);
        look(notes.entry(origin.into()).or_insert_with(|| read().unwrap_or_default()))
    }
}

fn note_of(listing: &Listing) -> (String, Variant) {
    (listing.kernel().name.to_string(), listing.variant())
}

fn key_of_notes(origin: &str) -> Key {
    Key::of(("kernels with machine code", origin))
}

fn dump_if_asked(listing: &Listing, key: Key, text: &str) {
    let Some(folder) = std::env::var_os(DUMP) else { return };
    let (path, text) = (Path::new(&folder).join(format!("{key}.ll")), format!("; {:?}\n{text}", listing.kernel().name));
    if let Err(cause) = std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(path, text)) {
        _ = writeln!(std::io::stderr(), "warning: cannot write to {folder:?}, which {DUMP} names: {cause}");
    }
}

/// The model and its features, as far as the system has them switched on.
#[cfg(target_arch = "x86_64")]
fn cpu_identity() -> impl std::hash::Hash {
    use std::arch::x86_64::__cpuid_count;
    #[allow(unused_unsafe, reason = "older compilers need it")]
    // SAFETY: a CPU with AVX2 has these leaves.
    let [basic, extended, amd] = [1, 7, 0x8000_0001].map(|leaf| unsafe { __cpuid_count(leaf, 0) });
    [basic.eax, basic.ecx, basic.edx, extended.ebx, extended.ecx, amd.ecx, is_x86_feature_detected!("avx512f").into()]
}

#[cfg(not(target_arch = "x86_64"))]
fn cpu_identity() -> impl std::hash::Hash {}
