//! Reads what PyTorch's shared libraries want of NVIDIA's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache, SymbolKind, elf};
use toolkit::{Absent, AbsentLibrary};

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

/// What `files` need of NVIDIA's libraries, less the symbols of `ours`.
pub fn survey(files: &[PathBuf], ours: &Path) -> Vec<Absent> {
    let mut survey = TorchSurvey::default();
    read(ours, |elf| survey.provide(elf));
    for file in files {
        read(file, |elf| survey.add_libraries(elf));
    }
    for file in files {
        read(file, |elf| survey.add_symbols(elf));
    }
    survey.libraries.into_values().collect()
}

/// A file that cannot be read is left to the loader, which says why.
fn read(path: &Path, reader: impl FnOnce(&Elf) -> object::Result<()>) {
    if let Ok(data) = File::open(path).map(ReadCache::new) {
        let _ = Elf::parse(&data).and_then(|elf| reader(&elf));
    }
}

#[derive(Default)]
struct TorchSurvey {
    provided: BTreeSet<String>,
    libraries: BTreeMap<String, Absent>,
}

impl TorchSurvey {
    fn provide(&mut self, elf: &Elf) -> object::Result<()> {
        for symbol in elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined()) {
            self.provided.insert(symbol.name()?.to_owned());
        }
        Ok(())
    }

    fn add_libraries(&mut self, elf: &Elf) -> object::Result<()> {
        let dynamic = elf.elf_dynamic_table()?;
        for entry in dynamic.iter().filter(|entry| entry.tag == elf::DT_NEEDED) {
            let absent = Absent::new(&String::from_utf8_lossy(dynamic.string(entry)?));
            self.libraries.extend(absent.map(|absent| (absent.soname.clone(), absent)));
        }
        Ok(())
    }

    fn add_symbols(&mut self, elf: &Elf) -> object::Result<()> {
        let versions = elf.elf_section_table().versions(elf.endian(), elf.data())?.unwrap_or_default();
        for symbol in elf.dynamic_symbols().filter(|symbol| symbol.is_undefined() && !symbol.is_weak()) {
            let name = symbol.name()?;
            let Some(family) = AbsentLibrary::of_symbol(name) else { continue };
            let version = versions.version(versions.version_index(elf.endian(), symbol.index()).index())?;
            for library in self.libraries.values_mut().filter(|library| library.family == family) {
                library.versions.extend(version.map(|version| String::from_utf8_lossy(version.name()).into_owned()));
                let names =
                    if symbol.kind() == SymbolKind::Data { &mut library.variables } else { &mut library.functions };
                names.extend((!self.provided.contains(name)).then(|| name.to_owned()));
            }
        }
        Ok(())
    }
}
