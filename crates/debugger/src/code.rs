//! A kernel with its probes, and what they mean in the source.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gpu::KeptLaunch;
use inspect::{ModuleSymbols, Scope};
use ir::probes::{Probe, ProbeKind, Probes, RegisterId};
use ir::{FileId, FunctionId, HookId, IndexVec, NameId, Op, Site, SiteId, Sites};
use report::Frame;
use rustc_hash::{FxHashMap, FxHashSet};

pub struct DebuggedCode {
    pub kernel: Arc<gpu::Kernel>,
    pub probes: Probes,
    lowered: ir::Kernel,
    /// None for a probe in code that the user does not step through.
    lines: IndexVec<HookId, Option<SourceLine>>,
    /// The first probe of each loop that lies within one line.
    loop_heads: FxHashSet<HookId>,
    shown: SteppedLines,
    symbols: IndexVec<FunctionId, Arc<ModuleSymbols>>,
    registers: IndexVec<FunctionId, FxHashMap<Arc<str>, Vec<RegisterId>>>,
    detailed: OnceLock<Arc<engine::Kernel>>,
    bare: OnceLock<Arc<engine::Kernel>>,
}

/// The lines to step through: the first of these of which the kernel has any.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SteppedLines {
    Users,
    Libraries,
    Ptx,
}

/// A line of the source, in one of the calls that it is inlined at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    /// None for a line of the PTX.
    pub file: Option<FileId>,
    pub number: u32,
    pub function: Option<NameId>,
    caller: Option<SiteId>,
    /// The frames that are shown of this function: its own, and one for each inlined call.
    pub depth: usize,
    /// The inlined calls into libraries, below the frame that is shown.
    level: usize,
}

impl DebuggedCode {
    /// `known` has the symbols of the modules that have been met so far.
    pub fn new(launch: &KeptLaunch, known: &mut Vec<(Arc<ptx::Module>, Arc<ModuleSymbols>)>) -> DebuggedCode {
        let (lowered, probes) = launch.lower_with_probes();
        let sites = &lowered.sites;
        let shown = match () {
            _ if probes.points.iter().any(|probe| sites.user_place(probe.site).is_some()) => SteppedLines::Users,
            _ if probes.points.iter().any(|probe| sites.shown_place(probe.site).is_some()) => SteppedLines::Libraries,
            _ => SteppedLines::Ptx,
        };
        let mut symbols = IndexVec::new();
        let mut registers = IndexVec::new();
        for function in &probes.functions {
            let position = known.iter().position(|(module, _)| Arc::ptr_eq(module, &function.module));
            let position = position.unwrap_or_else(|| {
                known.push((function.module.clone(), Arc::new(ModuleSymbols::new(&function.module))));
                known.len() - 1
            });
            symbols.push(known[position].1.clone());
            let mut by_name: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for id in (function.registers.start.index()..function.registers.end.index()).map(RegisterId::new) {
                by_name.entry(probes.registers[id].name.clone()).or_default().push(id);
            }
            registers.push(by_name);
        }
        let lines: IndexVec<_, _> = probes.points.iter().map(|probe| shown.line(sites, probe)).collect();
        DebuggedCode {
            kernel: launch.launch.kernel.clone(),
            loop_heads: probes.loops.iter().filter_map(|body| head_within_line(body, &probes, &lines)).collect(),
            lines,
            probes,
            lowered,
            shown,
            symbols,
            registers,
            detailed: OnceLock::new(),
            bare: OnceLock::new(),
        }
    }

    pub fn sites(&self) -> &Sites {
        &self.lowered.sites
    }

    pub fn shared_variable(&self, name: &str) -> Option<ir::SharedId> {
        self.lowered.shared.position(|variable| &*variable.name == name)
    }

    pub fn line(&self, probe: HookId) -> Option<SourceLine> {
        self.lines[probe]
    }

    pub fn is_loop_head(&self, probe: HookId) -> bool {
        self.loop_heads.contains(&probe)
    }

    pub fn path(&self, line: SourceLine) -> &str {
        line.file.map_or("PTX", |file| &self.sites()[file].path)
    }

    /// "sum.cu:12"
    pub fn place(&self, probe: HookId) -> String {
        let known = |line| format!("{}:{}", report::text::file_name(self.path(line)), line.number);
        self.line(probe).map_or_else(|| "an unknown line".to_owned(), known)
    }

    pub fn function_name(&self, function: Option<NameId>) -> &str {
        function.map_or("", |function| self.sites().function_name(function, report::kernel_name))
    }

    /// The pieces of a register or variable of this function.
    pub fn registers(&self, function: FunctionId, name: &str) -> &[RegisterId] {
        self.registers[function].get(name).map_or(&[], Vec::as_slice)
    }

    /// Those that the user sees of the probe's function, innermost first. Each comes with its level of inlining.
    pub fn frames(&self, probe: HookId) -> impl Iterator<Item = (usize, Frame)> + '_ {
        let links = self.shown.links(self.sites(), &self.probes.points[probe]);
        links.map(|(level, site)| {
            let frame = Frame {
                function: self.function_name(site.function).to_owned(),
                file: site.place.map_or("PTX", |place| &self.sites()[place.file].path).to_owned(),
                line: site.place.map_or(site.ptx_line, |place| place.line),
                ..Frame::default()
            };
            (level, frame)
        })
    }

    pub fn innermost_level(&self, probe: HookId) -> usize {
        self.line(probe).map_or(0, |line| line.level)
    }

    pub fn scope(&self, probe: HookId, level: usize) -> Scope {
        let Probe { function, site, .. } = self.probes.points[probe];
        self.symbols[function].scope(&self.probes.functions[function].name, self.sites()[site].ptx_line, level)
    }

    /// With all probes.
    pub fn detailed(&self, launch: &KeptLaunch) -> Arc<engine::Kernel> {
        // Machine code would only call back for each instruction.
        self.detailed
            .get_or_init(|| Arc::new(launch.for_engine(self.lowered.clone(), "all").with_compiler(None)))
            .clone()
    }

    /// With none.
    pub fn bare(&self, launch: &KeptLaunch) -> Arc<engine::Kernel> {
        self.bare.get_or_init(|| Arc::new(self.sparse(launch, |_| false))).clone()
    }

    /// With only some of them.
    pub fn sparse(&self, launch: &KeptLaunch, is_kept: impl Fn(HookId) -> bool) -> engine::Kernel {
        let mut code = self.lowered.clone();
        for block in code.functions.iter_mut().flat_map(|function| &mut function.blocks) {
            block.instructions.retain(|instruction| !matches!(instruction.op, Op::Hook { id, .. } if !is_kept(id)));
        }
        let kept: Vec<usize> = self.probes.points.indices().filter(|&id| is_kept(id)).map(HookId::index).collect();
        launch.for_engine(code, &format!("{kept:?}"))
    }
}

/// The first probe of a loop, if that is the user's own and all on one line but for the functions that it calls.
fn head_within_line(
    body: &Range<HookId>,
    probes: &Probes,
    lines: &IndexVec<HookId, Option<SourceLine>>,
) -> Option<HookId> {
    let all = (body.start.index()..body.end.index()).map(HookId::new);
    let mut starts =
        all.filter(|&id| probes.points[id].kind == ProbeKind::Line).filter_map(|id| Some((id, lines[id]?)));
    let (head, line) = starts.next().filter(|(_, line)| !line.is_in_library())?;
    starts.all(|(_, other)| other.is_same_line(line) || other.depth > line.depth).then_some(head)
}

impl SourceLine {
    /// Whether the code is that of a library function which is inlined on this line.
    pub fn is_in_library(self) -> bool {
        self.level > 0
    }

    /// Whichever library function is inlined there.
    pub fn is_same_line(self, other: SourceLine) -> bool {
        (self.file, self.number) == (other.file, other.number) && self.is_in_call_of(other)
    }

    pub fn is_in_call_of(self, other: SourceLine) -> bool {
        (self.function, self.caller) == (other.function, other.caller)
    }
}

impl SteppedLines {
    fn links<'a>(self, sites: &'a Sites, probe: &Probe) -> impl Iterator<Item = (usize, &'a Site)> + use<'a> {
        sites.chain(probe.site).enumerate().filter(move |(_, site)| match self {
            SteppedLines::Users => site.place.is_some_and(|place| !sites[place.file].is_library()),
            SteppedLines::Libraries => site.place.is_some(),
            SteppedLines::Ptx => true,
        })
    }

    fn line(self, sites: &Sites, probe: &Probe) -> Option<SourceLine> {
        let mut links = self.links(sites, probe);
        let (level, site) = links.next()?;
        Some(SourceLine {
            file: site.place.map(|place| place.file),
            number: site.place.map_or(site.ptx_line, |place| place.line),
            function: site.function,
            caller: site.caller,
            depth: 1 + links.count(),
            level,
        })
    }
}
