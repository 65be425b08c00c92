//! What the cache keeps for each module, of how its kernels have fared in earlier runs.
//!
//! Notes only say for which kernels machine code is worth looking up before they are hot, or worth making at all. A wrong
//! or a lost one costs nothing but time, so runs may overwrite each other's.

use std::sync::MutexGuard;

use engine::native::{Listing, Variant};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use toolkit::{Cache, CacheKey};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CompileStatus {
    /// A run would have gained by machine code.
    Missed,
    /// A later one has waited for it at its end, in vain.
    Abandoned,
    Cached,
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    /// Its name in the PTX.
    kernel: String,
    variant: Variant,
    standing: CompileStatus,
}

impl Note {
    fn is_of(&self, listing: &Listing) -> bool {
        *self.kernel == *listing.kernel().name && self.variant == listing.variant()
    }
}

/// Those that have been read, by origin. Each module's are in the order in which they were made.
pub type KnownNotes = FxHashMap<String, Vec<Note>>;

pub struct CompileNotes<'a> {
    cache: Option<&'a Cache>,
    known: MutexGuard<'a, KnownNotes>,
    changed: FxHashSet<String>,
}

impl<'a> CompileNotes<'a> {
    pub fn new(cache: Option<&'a Cache>, known: MutexGuard<'a, KnownNotes>) -> CompileNotes<'a> {
        CompileNotes { cache, known, changed: FxHashSet::default() }
    }

    pub fn cached(&mut self, origin: &str) -> Vec<(String, Variant)> {
        let cached = self.of(origin).iter().filter(|note| note.standing == CompileStatus::Cached);
        cached.map(|note| (note.kernel.clone(), note.variant)).collect()
    }

    pub fn standing(&mut self, listing: &Listing) -> Option<CompileStatus> {
        self.of(listing.origin()?).iter().find(|note| note.is_of(listing)).map(|note| note.standing)
    }

    pub fn set(&mut self, listing: &Listing, standing: Option<CompileStatus>) {
        let Some(origin) = listing.origin().filter(|_| self.standing(listing) != standing) else { return };
        let notes = self.of(origin);
        match (notes.iter_mut().find(|note| note.is_of(listing)), standing) {
            (Some(note), Some(standing)) => note.standing = standing,
            (None, Some(standing)) => {
                notes.push(Note { kernel: listing.kernel().name.to_string(), variant: listing.variant(), standing })
            }
            (_, None) => notes.retain(|note| !note.is_of(listing)),
        }
        self.changed.insert(origin.into());
    }

    fn of(&mut self, origin: &str) -> &mut Vec<Note> {
        let read = || serde_json::from_slice(&self.cache?.read(key(origin))?).ok();
        self.known.entry(origin.into()).or_insert_with(|| read().unwrap_or_default())
    }
}

impl Drop for CompileNotes<'_> {
    fn drop(&mut self) {
        for origin in &self.changed {
            if let (Some(cache), Ok(bytes)) = (self.cache, serde_json::to_vec(&self.known[origin])) {
                _ = cache.write_small(key(origin), &bytes);
            }
        }
    }
}

fn key(origin: &str) -> CacheKey {
    CacheKey::of(("notes on machine code", origin))
}
