//! Warp primitives: shuffles, votes and their kin. Their lanes may arrive by different paths, even at different
//! instructions, so each works on *groups* of lanes that have registers and slots of their own.

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2;
mod matrix;
mod warpgroup;

use ir::{Collective, Shuffle, SiteId};
use numeric::matrix::WarpRegister;

use super::annex::marked;
use super::code::{Control, ControlKind, DecodedKernel};
use super::machine::Machine;
use super::warp::{Strand, StrandState, Warp};
use crate::registers::{Registers, Slot};
use crate::{
    At, ClusterObserver, Fault, FaultKind, KernelEvent, Lanes, Operand, Region, Shadows, Trail, WARP, vectorised,
};

struct LaneGroup<'a> {
    registers: &'a mut Registers,
    lanes: Lanes,
    control: &'a Control,
}

impl LaneGroup<'_> {
    #[inline(always)]
    fn set_words(&mut self, slots: &[Slot], registers: &[WarpRegister]) {
        if self.lanes == Lanes::ALL {
            for (&slot, words) in slots.iter().zip(registers) {
                self.registers.set_words(slot, None, *words);
            }
        } else {
            for (&slot, words) in slots.iter().zip(registers) {
                self.registers.set_words(slot, Some(self.lanes), *words);
            }
        }
    }
}

/// The lanes that the masks of the `active` ones name.
#[inline]
pub fn members(registers: &Registers, control: &Control, active: Lanes) -> Lanes {
    match registers.get(control.operands[0]) {
        Operand::Uniform(mask) => Lanes(mask as u32),
        masks => Lanes(active.into_iter().fold(0, |all, lane| all | masks.lane(lane) as u32)),
    }
}

fn kind(control: &Control) -> Option<Collective> {
    if let ControlKind::Collective(collective) = control.kind { Some(collective) } else { None }
}

/// Whether there is to be an event. If so, it is next.
#[inline]
fn is_announced(machine: &mut Machine<'_>, control: &Control) -> bool {
    let is_announced = !machine.is_traced || matches!(kind(control), Some(Collective::Wgmma(_)));
    if is_announced {
        machine.flush_trace();
    }
    is_announced
}

/// Completes the primitive if the active lanes need no others, and says whether it did.
#[inline]
pub fn complete_if_alone(machine: &mut Machine<'_>, control: &Control, site: SiteId) -> Result<bool, Box<Fault>> {
    if !((members(&machine.registers, control, machine.active) & machine.live) - machine.active).is_empty() {
        return Ok(false);
    }
    let at = machine.at(site);
    let observer = is_announced(machine, control).then_some(machine.observer.as_deref_mut()).flatten();
    let listener = observer.map(|observer| CollectiveListener { observer, room: &mut machine.result_shadows });
    let group = LaneGroup { registers: &mut machine.registers, lanes: machine.active, control };
    match LaneGroups(&mut [group]).complete(&[at], listener, machine.memory.shared) {
        Ok(()) => Ok(true),
        Err(kind) => Err(machine.fault(*kind, at.lanes.first(), site)),
    }
}

/// Completes the primitives whose lanes have all come or ended, and says whether there was one. `force` completes
/// them with whoever is there.
pub fn complete_waiting(
    machine: &mut Machine<'_>,
    code: &DecodedKernel,
    warp: &mut Warp,
    force: bool,
) -> Result<bool, Box<Fault>> {
    let mut any = false;
    while let Some(lanes) = (0..warp.strands.len()).find_map(|strand| gathered(code, warp, strand, force)) {
        let mut registers = Vec::new();
        let mut controls = Vec::new();
        let mut places = Vec::new();
        for index in 0..warp.strands.len() {
            let path = *warp.strands[index].top();
            let number = warp.number;
            if (path.lanes & lanes).is_empty() {
                continue;
            }
            let (control, next) = code.control(path.segment);
            let site = code.segment(path.segment).site;
            let strand = &mut warp.strands[index];
            strand.state = StrandState::Ready;
            strand.top_mut().segment = next;
            let user_site = machine.user_site(site, strand.calls(code, path.depth));
            places.push(At {
                block: machine.block,
                rank: machine.rank,
                seat: machine.seat,
                warp: number,
                lanes: path.lanes,
                site,
                user_site,
            });
            registers.push(warp.registers(machine, index, path.depth));
            controls.push((path.lanes, control));
        }
        let observer = is_announced(machine, controls[0].1).then_some(machine.observer.as_deref_mut()).flatten();
        let groups = registers.iter_mut().zip(controls).map(|(registers, (lanes, control))| LaneGroup {
            registers,
            lanes,
            control,
        });
        let listener = observer.map(|observer| CollectiveListener { observer, room: &mut machine.result_shadows });
        if let Err(kind) =
            LaneGroups(&mut groups.collect::<Vec<_>>()).complete(&places, listener, machine.memory.shared)
        {
            let at = places[0];
            let trail = vec![at.user_site];
            return Err(Box::new(Fault { kind: *kind, thread: at.thread(at.lanes.first()), trail: Trail(trail) }));
        }
        warp.merge(code, lanes);
        any = true;
    }
    Ok(any)
}

/// The lanes of `first` and of all strands that it waits for, directly or not, if they all wait at its primitive.
fn gathered(code: &DecodedKernel, warp: &Warp, first: usize, force: bool) -> Option<Lanes> {
    let waiting = |strand: &Strand| match strand.state {
        StrandState::AtCollective { members } => Some((kind(code.control(strand.top().segment).0), members)),
        _ => None,
    };
    let (wanted, _) = waiting(&warp.strands[first])?;
    let mut present = Lanes::NONE;
    let mut named = warp.strands[first].top().lanes;
    loop {
        let missing = (named & warp.live) - present;
        let arrivals = warp.strands.iter().filter(|strand| !(strand.top().lanes & missing).is_empty());
        let mut arrivals = arrivals.filter_map(|strand| Some((strand.top().lanes, waiting(strand)?)));
        match arrivals.find(|&(_, (found, _))| found == wanted) {
            Some((lanes, (_, members))) => {
                present |= lanes;
                named |= members;
            }
            None => return (force || missing.is_empty()).then_some(present),
        }
    }
}

struct CollectiveListener<'l, 'o> {
    observer: &'l mut (dyn ClusterObserver + 'o),
    /// [`Machine::result_shadows`].
    room: &'l mut Vec<[u32; WARP]>,
}

struct LaneGroups<'g, 'a>(&'g mut [LaneGroup<'a>]);

impl LaneGroups<'_, '_> {
    /// Lets `send` tell the observer, and gives each group the shadows of its results.
    #[inline(always)]
    fn announce(
        &mut self,
        listener: CollectiveListener<'_, '_>,
        send: impl FnOnce(&mut dyn ClusterObserver, &mut Shadows<'_>),
    ) {
        let CollectiveListener { observer, room } = listener;
        let offered = if self.has_shadows() { self.shadows() } else { Vec::new() };
        let offered: Vec<Operand<'_>> = offered.iter().map(Operand::B32).collect();
        let annexes = self.0.iter().map(|group| &group.control.annex);
        let widest = annexes.max_by_key(|annex| annex.results.len()).unwrap_or(&self.0[0].control.annex);
        let shadows = &mut Shadows::new(&offered, widest.room(room));
        send(observer, shadows);
        let has_answer = shadows.has_answer();
        for group in self.0.iter_mut() {
            group.set_words(&group.control.annex.results, room);
        }
        if has_answer {
            room.fill([0; WARP]);
        }
    }

    #[inline(always)]
    fn has_shadows(&self) -> bool {
        let mut lanes = Lanes::NONE;
        for group in self.0.iter() {
            lanes |= marked(group.registers, &group.control.annex.operands) & group.lanes;
        }
        !lanes.is_empty()
    }

    /// Those of the operands, each lane's from its own instruction.
    #[cold]
    fn shadows(&self) -> Vec<[u32; WARP]> {
        let mut all = Vec::new();
        for LaneGroup { registers, lanes, control } in self.0.iter() {
            let own = control.annex.read(registers, *lanes);
            all.resize(all.len().max(own.len()), [0; WARP]);
            for (all, own) in all.iter_mut().zip(own) {
                lanes.into_iter().for_each(|lane| all[lane] = own.lane(lane) as u32);
            }
        }
        all
    }

    fn present(&self) -> Lanes {
        self.0.iter().fold(Lanes::NONE, |lanes, group| lanes | group.lanes)
    }

    /// `places` has one for each group, and `shared` is their block's memory.
    fn complete(
        &mut self,
        places: &[At],
        listener: Option<CollectiveListener<'_, '_>>,
        shared: Region,
    ) -> Result<(), Box<FaultKind>> {
        let control = self.0[0].control;
        let ControlKind::Collective(collective) = &control.kind else { return Ok(()) };
        let present = self.present();
        if let Collective::Wgmma(wgmma) = *collective {
            return Ok(self.wgmma(wgmma, &At { lanes: present, ..places[0] }, listener, shared)?);
        }
        if let Some(listener) = listener {
            vectorised(
                #[inline(always)]
                || {
                    let operands: &[_] = match collective {
                        Collective::Shuffle(_) => &[self.words(0), self.words(1), self.words(2), self.words(3)],
                        _ => &[self.words(0)],
                    };
                    self.announce(listener, |observer, shadows| {
                        observer.hear(&mut KernelEvent::Collects {
                            collective: *collective,
                            groups: places,
                            operands,
                            shadows,
                        });
                    });
                },
            );
        }
        match *collective {
            Collective::Sync | Collective::Wgmma(_) => {}
            Collective::Shuffle(mode) => self.shuffle(mode, present),
            Collective::Ballot => {
                let votes = self.0.iter().map(|group| group.registers.mask(group.control.operands[1]) & group.lanes);
                let votes = votes.fold(Lanes::NONE, |all, votes| all | votes);
                let masks = self.words(0);
                self.set(0, |lane| (votes.0 & masks[lane]).into());
            }
            Collective::Match => {
                let masks = self.words(0);
                let values = self.doubles(1);
                let peers = |lane: usize| Lanes::matching(|other| values[other] == values[lane]) & present;
                self.set(0, |lane| (peers(lane).0 & masks[lane]).into());
            }
            Collective::Reduce(op) => {
                let masks = self.words(0);
                let values = self.doubles(1);
                let mut totals = [0; WARP];
                let mut rest = present;
                while !rest.is_empty() {
                    let mask = masks[rest.first()];
                    let terms = (Lanes(mask) & present).into_iter().map(|lane| values[lane]);
                    let total = terms.reduce(|a, b| op.eval([a, b, 0])).unwrap_or(0);
                    let alike = rest & Lanes::matching(|lane| masks[lane] == mask);
                    alike.into_iter().for_each(|lane| totals[lane] = total);
                    rest -= alike;
                }
                self.set(0, |lane| totals[lane]);
            }
            Collective::Matrix(ref product) => self.multiply(product),
            Collective::Tiles(tiles) => self.move_tiles(tiles),
        }
        Ok(())
    }

    /// What a lane reads from an absent one is undefined; here it is zero.
    fn shuffle(&mut self, mode: Shuffle, present: Lanes) {
        let mut values = self.words(1);
        let picks = self.words(2);
        let clamps = self.words(3);
        (Lanes::ALL - present).into_iter().for_each(|lane| values[lane] = 0);
        let mut picked = [0; WARP];
        let mut in_range = [false; WARP];
        for lane in 0..WARP {
            let source = mode.source(lane, picks[lane], clamps[lane]);
            picked[lane] = values[source.unwrap_or(lane)];
            in_range[lane] = source.is_some();
        }
        self.set(0, |lane| picked[lane].into());
        self.set(1, |lane| in_range[lane].into());
    }

    /// An operand of all groups, each lane's from its own.
    #[inline(always)]
    fn operand<T: Copy>(&self, position: usize, read: impl Fn(&LaneGroup<'_>, usize) -> [T; WARP]) -> [T; WARP] {
        let mut all = read(&self.0[0], position);
        for group in &self.0[1..] {
            let own = read(group, position);
            group.lanes.into_iter().for_each(|lane| all[lane] = own[lane]);
        }
        all
    }

    #[inline(always)]
    fn words(&self, position: usize) -> [u32; WARP] {
        match &*self.0 {
            [group] => group.registers.words(group.control.operands[position]),
            _ => self.words_of_several(position),
        }
    }

    #[inline(never)]
    fn words_of_several(&self, position: usize) -> [u32; WARP] {
        self.operand(position, |group, position| group.registers.words(group.control.operands[position]))
    }

    fn doubles(&self, position: usize) -> [u64; WARP] {
        self.operand(position, |group, position| group.registers.get(group.control.operands[position]).to_array())
    }

    /// The operands from `first` on, which are words.
    #[inline(always)]
    fn read_registers(&self, first: usize, registers: &mut [WarpRegister]) {
        let [group] = &*self.0 else {
            return (first..).zip(registers).for_each(|(position, words)| *words = self.words_of_several(position));
        };
        for (words, &slot) in registers.iter_mut().zip(&group.control.operands[first..]) {
            match group.registers.get(slot) {
                Operand::B32(own) => *words = *own,
                other => words.fill(other.lane(0) as u32),
            }
        }
    }

    /// Sets the results from `first` on, which are words.
    #[inline(always)]
    fn set_registers(&mut self, first: usize, registers: &[WarpRegister]) {
        for group in self.0.iter_mut() {
            group.set_words(&group.control.results[first..], registers);
        }
    }

    #[inline]
    fn set(&mut self, position: usize, value: impl Fn(usize) -> u64) {
        for group in self.0.iter_mut() {
            group.registers.set(group.control.results[position], group.lanes, &value);
        }
    }
}
