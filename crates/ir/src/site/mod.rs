//! Where instructions come from: source positions, and the calls that lead to them.

mod routes;

use std::ops::Index;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;

use self::routes::Routes;
use crate::{FileId, NameId, SiteId};

/// A position in a source file. Lines and columns count from 1; column 0 means unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// Absent in code compiled without line information, and in the compiler's own helper functions.
    pub place: Option<Place>,
    /// The line in the module's PTX text.
    pub ptx_line: u32,
    /// The call that this code was inlined at, by the compiler or by us.
    pub caller: Option<SiteId>,
    /// The function of the source that `place` is in.
    pub function: Option<NameId>,
}

/// How the PTX names a function of the source.
#[derive(Clone, Debug)]
pub(crate) enum FunctionSymbol {
    Spelt(Arc<str>),
    /// By a label in the module's strings, which are read only if a finding wants one.
    Labelled(Arc<ptx::Module>, Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    pub path: Arc<str>,
    pub author: Author,
}

/// Who wrote a file. PTX does not say, so each is the user's until [`Sites::attribute`] is told otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    User,
    /// It comes with a compiler, and its lines mean little to the user.
    Library,
    /// The same, but by a guess.
    PresumedLibrary,
}

impl SourceFile {
    pub fn is_library(&self) -> bool {
        self.author != Author::User
    }
}

/// The sites and source files of one kernel.
#[derive(Clone, Debug, Default)]
pub struct Sites {
    pub(crate) sites: IndexVec<SiteId, Site>,
    files: IndexVec<FileId, SourceFile>,
    /// Each with the name to show, once that has been asked for.
    functions: IndexVec<NameId, (FunctionSymbol, OnceLock<String>)>,
    routes: Arc<Routes>,
    /// Whether an observer wants events told apart by the real calls that lead to them. See [`Sites::reached_by`].
    pub follows_calls: bool,
}

impl Sites {
    pub fn add(&mut self, site: Site) -> SiteId {
        self.sites.push(site)
    }

    pub(crate) fn add_function(&mut self, symbol: FunctionSymbol) -> NameId {
        self.functions.push((symbol, OnceLock::new()))
    }

    /// What `demangle` makes of a function's symbol. It is asked once.
    pub fn function_name(&self, id: NameId, demangle: fn(&str) -> String) -> &str {
        let (symbol, name) = &self.functions[id];
        name.get_or_init(|| match symbol {
            FunctionSymbol::Spelt(symbol) => demangle(symbol),
            FunctionSymbol::Labelled(module, label) => module.debug_string(label).map(demangle).unwrap_or_default(),
        })
    }

    pub fn intern_file(&mut self, path: &str) -> FileId {
        let known = self.files.position(|file| &*file.path == path);
        known.unwrap_or_else(|| self.files.push(SourceFile { path: path.into(), author: Author::User }))
    }

    pub fn attribute(&mut self, author_of: impl Fn(&str) -> Author) {
        for file in &mut self.files {
            file.author = author_of(&file.path);
        }
    }

    /// Whether `path` is one of the kernel's files, and a library's.
    pub fn is_library_file(&self, path: &str) -> bool {
        self.files.iter().any(|file| &*file.path == path && file.is_library())
    }

    pub fn len(&self) -> usize {
        self.sites.len()
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    /// `site` and the calls that lead to it, innermost first.
    pub fn chain(&self, site: SiteId) -> impl Iterator<Item = &Site> + Clone {
        std::iter::successors(Some(&self[site]), |link| Some(&self[link.caller?]))
    }

    /// The places of `site` and of the calls that it was inlined at, innermost first.
    pub fn places(&self, site: SiteId) -> impl Iterator<Item = Place> + '_ {
        self.chain(site).filter_map(|link| link.place)
    }

    /// The innermost place that is in the user's own code.
    pub fn user_place(&self, site: SiteId) -> Option<Place> {
        self.places(site).find(|place| !self[place.file].is_library())
    }

    /// The place to show for `site`: the user's own, or the innermost when a library kernel has none.
    pub fn shown_place(&self, site: SiteId) -> Option<Place> {
        self.user_place(site).or_else(|| self.places(site).next())
    }
}

impl Index<SiteId> for Sites {
    type Output = Site;

    fn index(&self, site: SiteId) -> &Site {
        self.sites.get(site).unwrap_or_else(|| self.routes.site(site))
    }
}

impl Index<FileId> for Sites {
    type Output = SourceFile;

    fn index(&self, file: FileId) -> &SourceFile {
        &self.files[file]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_inlined_from_a_toolkit_header_counts_at_the_users_line() {
        let mut sites = Sites::default();
        let mut add = |path, line, caller| {
            let place = Some(Place { file: sites.intern_file(path), line, column: 1 });
            sites.add(Site { place, ptx_line: 0, caller, function: None })
        };
        let kernel = add("sum.cu", 20, None);
        let helper = add("sum.cu", 7, Some(kernel));
        let header = add("device_atomic_functions.hpp", 107, Some(helper));
        let library = add("cub/scan.cuh", 50, None);
        sites.attribute(|path| if path == "sum.cu" { Author::User } else { Author::Library });
        assert_eq!(sites.user_place(header).unwrap().line, 7);
        assert_eq!(sites.user_place(library), None);
        assert_eq!(sites.shown_place(library).unwrap().line, 50);
    }
}
