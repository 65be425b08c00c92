//! What the files of the loaded program tell of its variables.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use memmap2::Mmap;
use object::{CompressionFormat, Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use rustc_hash::FxHashMap;

use super::frame_layout::{FrameLayout, Functions};
use super::{BufferKind, BufferLifetime, HostBuffer};
use crate::site::object_holding;
use crate::sync::lock;

#[derive(Default)]
pub(crate) struct Images(Mutex<FxHashMap<PathBuf, Option<ElfImage>>>);

/// Its addresses are those in the file, before the loader shifts them.
struct ElfImage {
    bytes: Mmap,
    statics: Option<Vec<HostStatic>>,
    functions: Functions,
    /// By the address of a call.
    layouts: FxHashMap<u64, Option<Arc<FrameLayout>>>,
}

struct HostStatic {
    addresses: Range<u64>,
    symbol: String,
}

impl Images {
    pub(super) fn static_at(&self, address: u64) -> Option<HostBuffer> {
        self.with_image(address, |image, bias| {
            let statics = image.statics.get_or_insert_with(|| read_statics(&image.bytes).unwrap_or_default());
            let after = statics.partition_point(|it| it.addresses.start <= address - bias);
            let found = statics[..after].last().filter(|it| it.addresses.contains(&(address - bias)))?;
            let addresses = found.addresses.start + bias..found.addresses.end + bias;
            let name = Some(report::variable_name(&found.symbol));
            Some(HostBuffer { name, ..HostBuffer::new(BufferKind::Static, addresses, BufferLifetime::Endless) })
        })
    }

    /// Whether these are constant bytes with no zero before the last. A string literal has no symbol, but those cannot
    /// reach beyond one.
    pub(super) fn is_within_a_literal(&self, addresses: &Range<u64>) -> bool {
        let is_text = |image: &mut ElfImage, bias: u64| {
            let file = object::File::parse(&*image.bytes).ok()?;
            let is_constant = |kind| matches!(kind, SectionKind::ReadOnlyData | SectionKind::ReadOnlyString);
            let mut constants = file.sections().filter(|section| is_constant(section.kind()));
            let length = addresses.end - addresses.start;
            let bytes = constants.find_map(|section| section.data_range(addresses.start - bias, length).ok()?)?;
            Some(!bytes.split_last()?.1.contains(&0))
        };
        self.with_image(addresses.start, is_text) == Some(true)
    }

    /// Of the function that has this instruction, and by how much the layout's addresses are shifted.
    pub(super) fn layout_at(&self, instruction: u64) -> Option<(Arc<FrameLayout>, u64)> {
        self.with_image(instruction, |image, bias| {
            let read = |&address: &u64| image.functions.layout_at(&dwarf(&image.bytes)?, address).map(Arc::new);
            Some((image.layouts.entry(instruction - bias).or_insert_with_key(read).clone()?, bias))
        })
    }

    fn with_image<T>(&self, address: u64, visit: impl FnOnce(&mut ElfImage, u64) -> Option<T>) -> Option<T> {
        let (path, bias) = object_holding(address as usize)?;
        visit(lock(&self.0).entry(path).or_insert_with_key(|path| ElfImage::open(path)).as_mut()?, bias as u64)
    }
}

impl ElfImage {
    fn open(path: &Path) -> Option<ElfImage> {
        // SAFETY: the loader has mapped the same file, so a change to it would break the program anyway.
        let bytes = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
        Some(ElfImage { bytes, statics: None, functions: Functions::default(), layouts: FxHashMap::default() })
    }
}

/// In order. Symbols that overlap count as one, under the name of the first.
fn read_statics(bytes: &[u8]) -> Option<Vec<HostStatic>> {
    let file = object::File::parse(bytes).ok()?;
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let mut all: Vec<_> = symbols
        .filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.is_definition() && symbol.size() > 0)
        .map(|symbol| HostStatic {
            addresses: symbol.address()..symbol.address().saturating_add(symbol.size()),
            symbol: symbol.name().unwrap_or_default().to_owned(),
        })
        .collect();
    all.sort_by_key(|it| it.addresses.start);
    all.dedup_by(|later, earlier| {
        let overlaps = later.addresses.start < earlier.addresses.end;
        if overlaps {
            earlier.addresses.end = earlier.addresses.end.max(later.addresses.end);
        }
        overlaps
    });
    Some(all)
}

/// Compressed sections count as absent.
fn dwarf(bytes: &[u8]) -> Option<Dwarf<EndianSlice<'_, NativeEndian>>> {
    let file = object::File::parse(bytes).ok()?;
    let section = |id: SectionId| {
        let stored = file.section_by_name(id.name()).and_then(|section| section.compressed_data().ok());
        let plain = stored.filter(|stored| stored.format == CompressionFormat::None);
        gimli::Result::Ok(EndianSlice::new(plain.map_or(&[][..], |plain| plain.data), NativeEndian::default()))
    };
    Dwarf::load(section).ok()
}
