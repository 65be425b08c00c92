//! Gathers a launch's clashes into bugs, and says for each what to change.

mod advice;

use gpu::{Allocation, Language};
use ir::cluster::offset_of;
use ir::{Proxy, SiteId, Space};
use report::{Evidence, Finding, Kind, Location, Remedy};
use rustc_hash::FxHashMap;

use super::race_async;
use crate::allowance::{Allowance, Allowances};
use crate::element::Touched;
use crate::race::clash::{Clash, Party, RaceCause, RaceWitness};
use crate::race::origin::{AccessEffect, AccessOrigin, AccessStrength, Agent, Distance, Origins};
use crate::scene::{PointedObject, Scene, is_same_line};
use crate::tensors::Passed;

/// A finding shows at most this many lines besides its two.
const MOST_OTHER_LINES: usize = 12;

/// Why two accesses conflict. Bugs with different flaws need different fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum RaceFlaw {
    Unordered,
    CopyInFlight,
    Asynchronous,
    NoProxyFence(Proxy),
    LockStep,
    NarrowScope,
    Stale,
    Volatile,
}

enum Help {
    Text(String),
    Remedy(Remedy),
}

/// One of the two accesses of a clash.
struct RaceSide {
    origin: AccessOrigin,
    party: Party,
    location: Option<Location>,
    /// The user's lines that lead to it, from the kernel's own inwards.
    lines: Vec<u32>,
}

/// A clash, placed in the source.
struct Race<'a> {
    clash: &'a Clash,
    /// In the order in which they ran.
    sides: [RaceSide; 2],
    flaw: RaceFlaw,
    target: Option<PointedObject>,
}

/// What two races of one bug have in common.
#[derive(PartialEq, Eq, Hash)]
struct Tie {
    flaw: RaceFlaw,
    space: Space,
    /// Its address.
    object: Option<u64>,
    /// The instruction serves where there is no line.
    line: Result<(String, u32), SiteId>,
}

/// Whether it leads to no finding.
pub fn is_allowed(clash: &Clash, origins: &Origins, scene: &Scene<'_>, allowances: Allowances) -> bool {
    Race::new(clash, origins, scene).is_allowed(scene, allowances)
}

pub fn findings(clashes: &[Clash], origins: &Origins, scene: &Scene<'_>, allowances: Allowances) -> Vec<Finding> {
    // Races on one object that have a line in common are one bug: a missing barrier exposes a write to all its readers.
    let mut bugs: Vec<Vec<Race<'_>>> = Vec::new();
    let mut bug_of: FxHashMap<Tie, usize> = FxHashMap::default();
    let races = clashes.iter().map(|clash| Race::new(clash, origins, scene));
    for race in races.filter(|race| !race.is_allowed(scene, allowances)) {
        let mut related: Vec<usize> = race.ties().iter().filter_map(|tie| bug_of.get(tie).copied()).collect();
        related.sort_unstable();
        related.dedup();
        // The earliest bug absorbs the other, which stays behind empty.
        let first = related.first().copied().unwrap_or(bugs.len());
        bugs.resize_with(bugs.len().max(first + 1), Vec::new);
        let absorbed = related.get(1).map(|&other| std::mem::take(&mut bugs[other])).unwrap_or_default();
        for race in absorbed.into_iter().chain([race]) {
            bug_of.extend(race.ties().map(|tie| (tie, first)));
            bugs[first].push(race);
        }
    }
    // A report has one finding for a set of lines, so a second bug on the same ones becomes a note.
    let mut findings: Vec<Finding> = Vec::new();
    let mut positions = FxHashMap::default();
    for finding in bugs.iter().filter_map(|bug| finding(bug, scene)) {
        let position = *positions.entry(finding.key()).or_insert(findings.len());
        match findings.get_mut(position) {
            Some(first) if first.message == finding.message => first.count += finding.count,
            Some(first) => first.notes.push(format!("also, {}: {}", finding.message, finding.help)),
            None => findings.push(finding),
        }
    }
    findings
}

fn finding(bug: &[Race<'_>], scene: &Scene<'_>) -> Option<Finding> {
    // A read explains more than a second write, and what orders distant threads orders near ones too.
    let weight = |race: &&Race<'_>| (!race.clash.pair.is_same_value, race.has_read(), race.clash.witness.distance);
    let race = bug.iter().rev().max_by_key(weight)?;
    let kind = match race.flaw {
        RaceFlaw::Stale => Kind::StaleRead,
        RaceFlaw::Volatile => Kind::VolatileRace,
        _ if race.clash.pair.is_same_value => Kind::SameValueRace,
        _ => Kind::DataRace,
    };
    let tensor = race.tensor(scene);
    let object = match (tensor, &race.target, race.clash.witness.space) {
        (Some((tensor, _)), ..) => tensor.title(),
        (_, Some(target), _) => target.to_string(),
        (_, None, Space::Shared) => "shared memory".to_owned(),
        (_, None, _) => "global memory".to_owned(),
    };
    let (message, help) = race.explain(&object, scene, bug.iter().any(Race::is_write_against_itself));
    let is_triton =
        tensor.is_some() && scene.language() != Language::Cuda && race.sides[1].origin.agent == Agent::Thread;
    let mut finding =
        Finding::new(kind, message).context(scene.context()).subject(&object).evidence(race.evidence(scene));
    finding = match help {
        _ if is_triton && race.flaw != RaceFlaw::Stale => finding.help(race.help_in_triton()),
        Help::Text(text) => finding.help(text),
        Help::Remedy(remedy) => finding.remedy(remedy),
    };
    finding.count = bug.iter().map(|race| race.clash.count).sum::<u64>().max(1);

    let [guilty, other] = race.read_first();
    let lack = match race.flaw {
        RaceFlaw::NoProxyFence(_) => "with no fence after it",
        RaceFlaw::Stale => "through a cache that stores do not update",
        _ => "with nothing to order it",
    };
    let guilty_label = format!("{}, {lack}", guilty.label(scene));
    finding = finding.at(guilty.location.clone().map(|location| location.labelled(guilty_label)));
    finding = finding.at(other.location.clone().map(|location| location.labelled(other.label(scene))));
    if finding.locations.len() < 2 {
        finding = finding.note(format!("{}, and {}", guilty.label(scene), other.label(scene)));
    }
    for side in bug.iter().flat_map(|race| &race.sides) {
        let Some(location) = &side.location else { continue };
        let is_new = !finding.locations.iter().any(|shown| is_same_line(shown, location));
        if is_new && finding.locations.len() < 2 + MOST_OTHER_LINES {
            let verb = if race.flaw == RaceFlaw::Stale { "takes part" } else { "races" };
            finding = finding.at(location.clone().labelled(format!("this {} {verb} too", side.noun())));
        }
    }
    if let Some((tensor, storage)) = tensor {
        finding = finding.note(format!("these two meet at {}", tensor.element(race.clash.witness.address)));
        finding = finding.note(tensor.description_with_origin(storage));
    } else if let Some(target) = &race.target {
        let space = if race.clash.witness.space == Space::Shared { "shared" } else { "global" };
        let element =
            finding.evidence.as_ref().and_then(Evidence::element).map(|it| format!(": `{it}`")).unwrap_or_default();
        finding =
            finding.note(format!("these two meet at byte {} of {object}, in {space} memory{element}", target.offset));
        if let (None, Some(place)) = (&target.name, target.allocated_at()) {
            finding = finding.note(format!("it was allocated at {place}"));
        }
    }
    Some(finding)
}

impl RaceSide {
    fn new(origin: AccessOrigin, party: Party, scene: &Scene<'_>) -> RaceSide {
        let sites = &scene.code.sites;
        let users = sites.places(origin.site).filter(|place| !sites[place.file].is_library());
        let mut lines: Vec<u32> = users.map(|place| place.line).collect();
        lines.reverse();
        RaceSide { origin, party, location: scene.location(origin.site), lines }
    }

    fn label(&self, scene: &Scene<'_>) -> String {
        let verb = match (self.origin.effect, self.origin.strength) {
            (AccessEffect::Read, _) => "read",
            (AccessEffect::Write, AccessStrength::Copy) => "copied to",
            (AccessEffect::Write, _) => "written",
            (AccessEffect::Update, _) => "updated atomically",
        };
        let verb = match self.origin.agent {
            Agent::Thread => verb.to_owned(),
            _ => format!("{verb} by {}, started", race_async::noun(&self.origin)),
        };
        match self.party {
            Party::Thread(thread) => format!("{verb} by {}", scene.thread(thread)),
            Party::Block(block) => format!("{verb} by a thread of {}", scene.block(block)),
            Party::SomeBlock => format!("{verb} by a thread of an earlier block"),
        }
    }

    fn noun(&self) -> &'static str {
        match self.origin.effect {
            AccessEffect::Read => "read",
            AccessEffect::Write => "write",
            AccessEffect::Update => "atomic",
        }
    }

    fn shares_a_line_with(&self, other: &RaceSide) -> bool {
        self.location.as_ref().map(|location| location.line) == other.location.as_ref().map(|location| location.line)
    }

    /// In the source. An access in a helper stands where the helper is called.
    fn is_not_after(&self, other: &RaceSide) -> bool {
        self.shares_a_line_with(other) || self.lines <= other.lines
    }
}

impl<'a> Race<'a> {
    fn new(clash: &'a Clash, origins: &Origins, scene: &Scene<'_>) -> Race<'a> {
        let pair = clash.pair;
        let witness = clash.witness;
        let sides = [(pair.earlier, witness.earlier), (pair.later, Party::Thread(witness.later))]
            .map(|(id, party)| RaceSide::new(origins[id], party, scene));
        let flaw = match sides.each_ref().map(|side| side.origin.strength) {
            _ if pair.cause == RaceCause::Stale => RaceFlaw::Stale,
            _ if pair.cause == RaceCause::Volatile => RaceFlaw::Volatile,
            _ if let RaceCause::NoProxyFence(proxy) = pair.cause => RaceFlaw::NoProxyFence(proxy),
            _ if pair.cause == RaceCause::CopyInFlight && sides[1].origin.strength != AccessStrength::Copy => {
                RaceFlaw::CopyInFlight
            }
            _ if witness.stages[0].is_some() || sides.iter().any(|side| side.origin.agent != Agent::Thread) => {
                RaceFlaw::Asynchronous
            }
            _ if sides.iter().any(|side| !side.origin.is_strong()) => RaceFlaw::Unordered,
            strengths if strengths.contains(&AccessStrength::Block) || strengths.contains(&AccessStrength::Cluster) => {
                RaceFlaw::NarrowScope
            }
            _ => RaceFlaw::LockStep,
        };
        Race { clash, sides, flaw, target: scene.target(witness.space, witness.address) }
    }

    /// The tensor that the guilty access was meant for, and its storage.
    fn tensor<'s>(&self, scene: &'s Scene<'_>) -> Option<(&'s Passed<'s>, &Allocation)> {
        let storage = self.target.as_ref()?.allocation.as_deref()?;
        Some((scene.tensor_at(self.read_first()[0].origin.site, storage, self.clash.witness.address)?, storage))
    }

    fn evidence(&self, scene: &Scene<'_>) -> Evidence {
        let RaceWitness { space, address, later, .. } = self.clash.witness;
        let touched = Touched { site: self.sides[1].origin.site, thread: later, space, address, bytes: 1 };
        let spot = match self.tensor(scene) {
            Some((tensor, storage)) => tensor.spot(storage, address),
            None => scene.spot(space, address).element(scene.element(touched)),
        };
        let [guilty, other] = self.read_first();
        let evidence = Evidence::of(guilty.origin.effect.action()).in_kernel(scene.kernel_name()).on(spot);
        evidence.by(guilty.party.witness(scene)).by(other.party.witness(scene))
    }

    /// Triton has no threads, and calls a block a program.
    fn help_in_triton(&self) -> &'static str {
        match (self.clash.witness.distance, self.has_read()) {
            (Distance::Grid, _) => {
                "nothing orders the programs of a launch: give each its own elements, use an atomic such as \
                 `tl.atomic_add`, or split the kernel in two"
            }
            (_, true) => "put `tl.debug_barrier()` between the two, or use an atomic such as `tl.atomic_add`",
            (_, false) => {
                "let no address occur twice in a `tl.store`, put `tl.debug_barrier()` between two stores, or use an \
                 atomic such as `tl.atomic_add`"
            }
        }
    }

    fn ties(&self) -> [Tie; 2] {
        let witness = self.clash.witness;
        let start = self.target.as_ref().map(|target| witness.address.wrapping_sub(target.offset as u64));
        // A variable is one object in all the blocks of a cluster.
        let object =
            start.map(|start| if witness.space == Space::Shared { offset_of(start as u32).into() } else { start });
        self.sides.each_ref().map(|side| {
            let line = side.location.as_ref().map(|place| (place.file.clone(), place.line)).ok_or(side.origin.site);
            Tie { flaw: self.flaw, space: witness.space, object, line }
        })
    }

    /// Cooperative groups let every lane store the result that all have, and the user can do nothing about it.
    fn is_toolkits_habit(&self) -> bool {
        // Where there is no line information, their variable gives them away.
        let name = self.target.as_ref().and_then(|target| target.name.as_deref());
        let is_reserved = name == Some(ir::SharedVariable::RESERVED);
        self.clash.pair.is_same_value && (is_reserved || self.sides.iter().all(|side| side.origin.is_toolkits))
    }

    /// So does Triton, which alone decides on shared memory, and so do the kernels that `torch.compile` writes.
    fn is_compilers_habit(&self, scene: &Scene<'_>) -> bool {
        self.clash.pair.is_same_value
            && match scene.language() {
                Language::Cuda => false,
                Language::Triton => self.clash.witness.space == Space::Shared,
                Language::Inductor => true,
            }
    }

    fn is_allowed(&self, scene: &Scene<'_>, allowances: Allowances) -> bool {
        allowances.has(Allowance::LibraryEqualStores) && (self.is_toolkits_habit() || self.is_compilers_habit(scene))
    }

    fn has_read(&self) -> bool {
        self.sides.iter().any(|side| !side.origin.writes())
    }

    fn is_write_against_itself(&self) -> bool {
        self.clash.pair.earlier == self.clash.pair.later
    }

    /// A thread's access rather than an operation's; else the read if there is one, else the plain access, else the later.
    fn read_first(&self) -> [&RaceSide; 2] {
        let [earlier, later] = &self.sides;
        let rank = |side: &RaceSide| (side.origin.writes(), side.origin.is_strong());
        let is_earlier = match self.flaw {
            RaceFlaw::NoProxyFence(_) => true,
            RaceFlaw::Asynchronous | RaceFlaw::CopyInFlight => !race_async::is_async(&earlier.origin),
            _ => rank(earlier) < rank(later),
        };
        if is_earlier { [earlier, later] } else { [later, earlier] }
    }
}
