//! Gives each instruction its [`Site`]: the source line of the last `.loc`, and the calls inlined on the way there.

use std::sync::Arc;

use ptx::{LocDirective, SourcePoint, Statement};
use rustc_hash::FxHashMap;

use crate::site::FunctionSymbol;
use crate::{FileId, NameId, Place, Site, SiteId, Sites};

pub struct SourcePositions<'a> {
    module: &'a Arc<ptx::Module>,
    files: FxHashMap<u32, Option<FileId>>,
    /// The function that is lowered.
    own: InlinedScope,
    place: Option<Place>,
    scope: InlinedScope,
    /// A `.loc` names only its direct caller. That one's own caller is in the latest `.loc` of the same point.
    scopes_of_points: FxHashMap<SourcePoint, InlinedScope>,
    calls: FxHashMap<(SourcePoint, InlinedScope), SiteId>,
    labelled_functions: FxHashMap<&'a str, NameId>,
    /// Under `-G` only DWARF tells of inlining: the innermost call around each statement.
    dwarf_scopes: Vec<Option<InlinedScope>>,
}

/// A function of the source, and the call that it is inlined at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct InlinedScope {
    function: Option<NameId>,
    caller: Option<SiteId>,
}

impl<'a> SourcePositions<'a> {
    /// Starts at the function's first `.loc`, so that what precedes it has a line too.
    pub fn new(module: &'a Arc<ptx::Module>, symbol: &str, statements: &[Statement<'a>], sites: &mut Sites) -> Self {
        let own =
            InlinedScope { function: Some(sites.add_function(FunctionSymbol::Spelt(symbol.into()))), caller: None };
        let mut positions = SourcePositions {
            module,
            files: FxHashMap::default(),
            own,
            place: None,
            scope: own,
            scopes_of_points: FxHashMap::default(),
            calls: FxHashMap::default(),
            labelled_functions: FxHashMap::default(),
            dwarf_scopes: Vec::new(),
        };
        if let Some(Statement::Location(first)) = statements.iter().find(|s| matches!(s, Statement::Location(_))) {
            positions.move_to(*first, sites);
        }
        positions
    }

    pub fn add_inlined_calls(&mut self, calls: &[ptx::InlinedCall], statements: &[Statement], sites: &mut Sites) {
        let labels = statements.iter().enumerate().filter_map(|(index, statement)| match statement {
            Statement::Label(label) => Some((*label, index)),
            _ => None,
        });
        let labels: FxHashMap<&str, usize> = labels.collect();
        self.dwarf_scopes = vec![None; statements.len()];
        let mut scopes = Vec::new();
        for call in calls {
            let site = self.call_site(call.at, call.parent.map_or(self.own, |parent| scopes[parent]), sites);
            let function =
                call.callee.as_deref().map(|callee| sites.add_function(FunctionSymbol::Spelt(callee.into())));
            let scope = InlinedScope { function, caller: Some(site) };
            scopes.push(scope);
            for (start, end) in &call.ranges {
                if let (Some(&start), Some(&end)) = (labels.get(&**start), labels.get(&**end)) {
                    self.dwarf_scopes[start..end.max(start)].fill(Some(scope));
                }
            }
        }
    }

    pub fn move_to(&mut self, location: LocDirective<'a>, sites: &mut Sites) {
        let scope = location.inlined_at.map_or(self.own, |at| {
            let outer = self.scopes_of_points.get(&at).copied().unwrap_or(self.own);
            let function = location.function_label.map(|label| self.labelled_function(label, sites));
            InlinedScope { function, caller: Some(self.call_site(at, outer, sites)) }
        });
        self.scopes_of_points.insert(location.point, scope);
        // Line 0 marks code merged from several lines. The line before is a better guess than none.
        if location.point.line != 0 || scope.caller.is_some() {
            self.place = self.place_of(location.point, sites);
            self.scope = scope;
        }
    }

    /// A new site for the statement with this index.
    pub fn site(&self, statement: usize, position: ptx::TextPosition, sites: &mut Sites) -> SiteId {
        let by_dwarf = self.dwarf_scopes.get(statement).copied().flatten().filter(|_| self.scope.caller.is_none());
        let InlinedScope { function, caller } = by_dwarf.unwrap_or(self.scope);
        sites.add(Site { place: self.place, ptx_line: position.line, caller, function })
    }

    fn call_site(&mut self, at: SourcePoint, scope: InlinedScope, sites: &mut Sites) -> SiteId {
        let site =
            Site { place: self.place_of(at, sites), ptx_line: 0, caller: scope.caller, function: scope.function };
        *self.calls.entry((at, scope)).or_insert_with(|| sites.add(site))
    }

    fn labelled_function(&mut self, label: &'a str, sites: &mut Sites) -> NameId {
        let add = || sites.add_function(FunctionSymbol::Labelled(self.module.clone(), label.into()));
        *self.labelled_functions.entry(label).or_insert_with(add)
    }

    fn place_of(&mut self, SourcePoint { file, line, column }: SourcePoint, sites: &mut Sites) -> Option<Place> {
        let path = || self.module.files.iter().find(|entry| entry.0 == file).map(|entry| &entry.1);
        let file = *self.files.entry(file).or_insert_with(|| path().map(|path| sites.intern_file(path)));
        Some(Place { file: file?, line, column }).filter(|_| line != 0)
    }
}
