//! Gives each instruction its [`Site`]: the source line of the last `.loc`, and the calls inlined on the way there.

use ptx::{Location, SourcePoint, Statement};
use rustc_hash::FxHashMap;

use crate::{FileId, Place, Site, SiteId, Sites};

pub struct Positions<'a> {
    module: &'a ptx::Module,
    files: FxHashMap<u32, Option<FileId>>,
    place: Option<Place>,
    caller: Option<SiteId>,
    /// A `.loc` names only its direct caller. That one's own caller is in the latest `.loc` of the same point.
    callers_of_points: FxHashMap<SourcePoint, Option<SiteId>>,
    calls: FxHashMap<(SourcePoint, Option<SiteId>), SiteId>,
    /// Under `-G` only DWARF tells of inlining: the innermost call around each statement.
    dwarf_callers: Vec<Option<SiteId>>,
}

impl<'a> Positions<'a> {
    /// Starts at the function's first `.loc`, so that what precedes it has a line too.
    pub fn new(module: &'a ptx::Module, statements: &[Statement], sites: &mut Sites) -> Self {
        let mut positions = Positions {
            module,
            files: FxHashMap::default(),
            place: None,
            caller: None,
            callers_of_points: FxHashMap::default(),
            calls: FxHashMap::default(),
            dwarf_callers: Vec::new(),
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
        self.dwarf_callers = vec![None; statements.len()];
        let mut call_sites = Vec::new();
        for call in calls {
            let site = self.call_site(call.at, call.parent.map(|parent| call_sites[parent]), sites);
            call_sites.push(site);
            for (start, end) in &call.ranges {
                if let (Some(&start), Some(&end)) = (labels.get(&**start), labels.get(&**end)) {
                    self.dwarf_callers[start..end.max(start)].fill(Some(site));
                }
            }
        }
    }

    pub fn move_to(&mut self, location: Location, sites: &mut Sites) {
        let caller = location.inlined_at.map(|at| {
            let outer = self.callers_of_points.get(&at).copied().flatten();
            self.call_site(at, outer, sites)
        });
        self.callers_of_points.insert(location.point, caller);
        // Line 0 marks code merged from several lines. The line before is a better guess than none.
        if location.point.line != 0 || caller.is_some() {
            (self.place, self.caller) = (self.place_of(location.point, sites), caller);
        }
    }

    /// A new site for the statement with this index.
    pub fn site(&self, statement: usize, position: ptx::Position, sites: &mut Sites) -> SiteId {
        let caller = self.caller.or_else(|| *self.dwarf_callers.get(statement)?);
        sites.add(Site { place: self.place, ptx_line: position.line, caller })
    }

    fn call_site(&mut self, at: SourcePoint, caller: Option<SiteId>, sites: &mut Sites) -> SiteId {
        let place = self.place_of(at, sites);
        *self.calls.entry((at, caller)).or_insert_with(|| sites.add(Site { place, ptx_line: 0, caller }))
    }

    fn place_of(&mut self, SourcePoint { file, line, column }: SourcePoint, sites: &mut Sites) -> Option<Place> {
        let path = || self.module.files.iter().find(|entry| entry.0 == file).map(|entry| &entry.1);
        let file = *self.files.entry(file).or_insert_with(|| path().map(|path| sites.intern_file(path)));
        Some(Place { file: file?, line, column }).filter(|_| line != 0)
    }
}
