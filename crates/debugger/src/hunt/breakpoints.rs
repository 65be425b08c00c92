//! Breakpoints, as they apply to one launch.

use std::path::Path;

use engine::{Lanes, Thread, coordinates};
use inspect::{BoundExpression, Expression, Quantity, Requirement};
use ir::HookId;
use ir::probes::ProbeKind;
use remote::{BreakTarget, Breakpoint, Reason};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Hit;
use crate::code::{DebuggedCode, SourceLine};
use crate::state::ProbeProgress;
use crate::view::{DebuggedLaunch, Now, lane_of};

/// The breakpoints, by the probes at which they may be hit.
#[derive(Default)]
pub struct Breakpoints(FxHashMap<HookId, Vec<Armed>>);

struct Armed {
    number: u32,
    trigger: Trigger,
    condition: Option<BoundExpression>,
    requirements: Vec<Requirement>,
    /// Its condition means nothing anywhere, so it stops in order to say so.
    complaint: Option<String>,
}

impl Armed {
    fn admits(&self, block: [u32; 3]) -> bool {
        let admits = |it: &Requirement| !matches!(it.of, Quantity::BlockIndex(axis) if !it.admits(block[axis].into()));
        self.requirements.iter().all(admits) && (self.trigger != Trigger::Launch || block == [0; 3])
    }
}

/// With the position among the registers that the probe writes.
pub type ProbeAlarm = Option<(usize, Requirement)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trigger {
    Visit,
    Entry,
    /// The entry of the launch's first warp.
    Launch,
}

impl Breakpoints {
    pub fn new(subject: &DebuggedLaunch, breakpoints: &[Breakpoint]) -> Breakpoints {
        let mut all = Breakpoints::default();
        for Breakpoint { number, target, condition } in breakpoints {
            let code = &subject.code;
            let trigger = match target {
                BreakTarget::Line { .. } => Trigger::Visit,
                BreakTarget::Function(name) if condition.is_none() && is_named(code.kernel.name(), name) => {
                    Trigger::Launch
                }
                BreakTarget::Function(_) => Trigger::Entry,
            };
            let bind = |probe, text: &String| {
                let bound = Expression::parse(text)?.bind(&subject.scope_at(probe))?;
                bound.check_condition().map(|()| bound)
            };
            let bound = |probe| (probe, condition.as_ref().map(|text| bind(probe, text)).transpose());
            let places: Vec<_> = probes_of(code, target).into_iter().map(bound).collect();
            let is_void = places.iter().all(|(_, bound)| bound.is_err());
            for (probe, bound) in places.into_iter().filter(|(_, bound)| is_void || bound.is_ok()) {
                let complaint = bound.as_ref().err().map(|error| format!("Its condition cannot be tested: {error}"));
                let condition = bound.unwrap_or(None);
                let requirements = condition.iter().flat_map(BoundExpression::requirements).collect();
                let armed = Armed { number: *number, trigger, condition, requirements, complaint };
                all.0.entry(probe).or_default().push(armed);
            }
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The probes without which a skim could not tell where they may be hit.
    pub fn needs(&self, code: &DebuggedCode) -> FxHashSet<HookId> {
        let points = &code.probes.points;
        let mut registers = FxHashSet::default();
        let mut functions = FxHashSet::default();
        for (&probe, armed) in &self.0 {
            let function = points[probe].function;
            functions.insert(function);
            for name in armed.iter().filter_map(|armed| armed.condition.as_ref()).flat_map(BoundExpression::registers) {
                registers.extend(code.registers(function, &name).iter().copied());
            }
        }
        let is_needed = |&id: &HookId| match points[id].kind {
            ProbeKind::Enter | ProbeKind::Leave => functions.contains(&points[id].function),
            _ => self.0.contains_key(&id) || points[id].writes.iter().any(|register| registers.contains(register)),
        };
        points.indices().filter(is_needed).collect()
    }

    /// Whether they could be hit in this block, as far as its index tells.
    pub fn admit(&self, block: [u32; 3]) -> bool {
        self.0.values().flatten().any(|armed| armed.admits(block))
    }

    /// The probes at which a sprint can tell that a block may have a hit, each with what a register must then be.
    pub fn alarms(&self, code: &DebuggedCode) -> FxHashMap<HookId, Vec<ProbeAlarm>> {
        let points = &code.probes.points;
        let mut alarms: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (&probe, armed) in self.0.iter().flat_map(|(probe, all)| all.iter().map(move |armed| (probe, armed))) {
            let on_registers = armed.requirements.iter().filter_map(|it| match &it.of {
                Quantity::Registers(names) => Some((it, names)),
                Quantity::BlockIndex(_) => None,
            });
            let Some((requirement, names)) = on_registers.max_by_key(|(it, _)| it.is_equality()) else {
                alarms.entry(probe).or_default().push(None);
                continue;
            };
            let registers: Vec<_> =
                names.iter().flat_map(|name| code.registers(points[probe].function, name)).collect();
            for (id, point) in points.iter_enumerated() {
                if let Some(position) = point.writes.iter().position(|register| registers.contains(&register)) {
                    alarms.entry(id).or_default().push(Some((position, requirement.clone())));
                }
            }
        }
        alarms.values_mut().for_each(Vec::dedup);
        alarms
    }

    /// Of several lanes that hit, the `favourite` is preferred.
    pub fn hit(&self, now: &Now<'_>, probe: HookId, progress: ProbeProgress, favourite: Thread) -> Option<Hit> {
        self.0.get(&probe)?.iter().find_map(|armed| {
            let lanes = match armed.trigger {
                _ if !armed.admits(coordinates(now.block.number, now.subject.grid().blocks)) => Lanes::NONE,
                Trigger::Visit => progress.visiting,
                Trigger::Launch if now.warp > 0 => Lanes::NONE,
                Trigger::Entry | Trigger::Launch => progress.entering,
            };
            let holds = |&lane: &usize| {
                let holds =
                    |condition: &BoundExpression| now.view(lane).is_some_and(|view| condition.holds(&view) == Ok(true));
                armed.condition.as_ref().is_none_or(holds)
            };
            let first = now.has(favourite, lanes).then(|| lane_of(favourite));
            let lane = first.into_iter().chain(lanes).find(holds)?;
            let reason = Reason::Breakpoint(armed.number);
            Some(Hit { moment: now.moment, thread: now.thread(lane), reason, note: armed.complaint.clone() })
        })
    }
}

fn is_named(function: &str, name: &str) -> bool {
    let plain = function.split('<').next().unwrap_or(function);
    [function, plain]
        .iter()
        .any(|own| own.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::")))
}

fn probes_of(code: &DebuggedCode, target: &BreakTarget) -> Vec<HookId> {
    let is_line = |&id: &HookId| code.probes.points[id].kind == ProbeKind::Line;
    let all = code.probes.points.indices().filter(is_line).filter_map(|id| Some((id, code.line(id)?)));
    match target {
        BreakTarget::Function(name) => {
            all.filter(|(_, line)| is_named(code.function_name(line.function), name)).map(|(id, _)| id).collect()
        }
        BreakTarget::Line { file, line: wanted } => {
            let in_file: Vec<(HookId, SourceLine)> =
                all.filter(|&(_, line)| is_same_file(code.path(line), file)).collect();
            let lines = || in_file.iter().map(|(_, line)| line);
            // A line without code stands for the next that has some, if they are in the same function.
            let follows =
                |next: &&SourceLine| lines().any(|line| line.number <= *wanted && line.function == next.function);
            let next = lines().filter(|line| line.number >= *wanted).min_by_key(|line| line.number).filter(follows);
            let is_next = |line: &SourceLine| next.is_some_and(|next| next.number == line.number);
            in_file.iter().filter(|(_, line)| is_next(line)).map(|&(id, _)| id).collect()
        }
    }
}

fn is_same_file(path: &str, given: &str) -> bool {
    let real = |path: &str| Path::new(path).canonicalize().ok();
    Path::new(path).ends_with(given) || Path::new(given).is_file() && real(given) == real(path)
}
