//! Machine code in the cache. It is found by its LLVM text, which holds all that it depends on, so it is never stale.

use std::io::Write;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use engine::native::{Listing, Native};
use engine::sync::lock;
use toolkit::{Cache, CacheKey};

use crate::codegen::{self, Translation};
use crate::notes::{CompileNotes, KnownNotes};
use crate::{Error, image};

/// Names a folder to which the LLVM IR of each compiled kernel is written.
const DUMP: &str = "WARPGLASS_DUMP_LLVM";

pub struct Store {
    cache: LazyLock<Option<Cache>>,
    known: Mutex<KnownNotes>,
}

impl Store {
    pub fn new(open_cache: fn() -> Option<Cache>) -> Store {
        Store { cache: LazyLock::new(open_cache), known: Mutex::default() }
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
        let key = CacheKey::of(("machine code", &text, cpu_identity()));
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
            self.notes().set(listing, None);
        }
        is_there
    }

    /// Their changes are written when they are dropped.
    pub fn notes(&self) -> CompileNotes<'_> {
        CompileNotes::new(self.cache.as_ref(), lock(&self.known))
    }
}

fn dump_if_asked(listing: &Listing, key: CacheKey, text: &str) {
    let Some(folder) = std::env::var_os(DUMP) else { return };
    let path = Path::new(&folder).join(format!("{key}.ll"));
    let text = format!("; {:?}\n{text}", listing.kernel().name);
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
