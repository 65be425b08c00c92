//! Steps that tell the observer. Code for an unobserved launch has none of them.

use ir::cluster::rank_of;
use ir::{Async, Atomic, BlockId, Fence, FunctionId, HookId, SiteId, Space};

use super::Decoded;
use super::access::MemoryInstruction;
use super::simd::simd_step;
use crate::interpreter::annex::{AnnexOperands, AnnexSlots, marked};
use crate::interpreter::machine::Machine;
use crate::interpreter::memory::{MemorySpaces, resolve_space};
use crate::interpreter::step::Step;
use crate::registers::{Registers, Slot};
use crate::{At, KernelEvent, Lanes, Region, RegionKind, Request, Shadows, Spread, WARP};

fn event(site: SiteId, send: impl Fn(&mut Machine<'_>, &At) + Send + Sync + 'static) -> Step {
    Step::new(move |machine| {
        let at = machine.at(site);
        send(machine, &at);
        Ok(())
    })
}

pub fn announce_block(site: SiteId, function: FunctionId, block: BlockId) -> Step {
    event(site, move |machine, at| machine.announce(KernelEvent::Enters { at, function, block }))
}

pub fn announce_branch(site: SiteId, condition: Slot) -> Step {
    event(site, move |machine, at| {
        let taken = machine.registers.mask(condition) & machine.active;
        machine.announce(KernelEvent::Branches { at, taken });
    })
}

pub fn fence(site: SiteId, fence: Fence) -> Step {
    event(site, move |machine, at| machine.announce(KernelEvent::Fences { at, fence }))
}

pub fn order_async(op: Async, decoded: Decoded<'_>) -> Step {
    let slots: Box<[Slot]> = decoded.operands.into();
    event(decoded.site, move |machine, at| {
        machine.flush_trace();
        let operands: AnnexOperands<'_> = slots.iter().map(|&slot| machine.registers.get(slot)).collect();
        if let Some(observer) = &mut machine.observer {
            observer.hear(&mut KernelEvent::OrdersAsync { at, op, operands: &operands });
        }
    })
}

/// Runs `access` for the lanes that the observer does not veto.
pub fn request(transfer: MemoryInstruction, atomic: Option<Atomic>, annex: AnnexSlots, access: Step) -> Step {
    let announcer = Announcer { transfer, atomic, annex };
    simd_step!(|machine| {
        machine.flush_trace();
        let active = machine.active;
        let only = machine.only;
        let addresses = announcer.transfer.addresses(&machine.registers);
        let vetoed = announcer.ask(machine, &addresses);
        if !vetoed.is_empty() {
            announcer.transfer.results.iter().for_each(|&result| machine.registers.set(result, vetoed, |_| 0));
            machine.active = active - vetoed;
            machine.only = Some(active - vetoed);
        }
        if !machine.active.is_empty() {
            access.run(machine)?;
            if announcer.atomic.is_some() {
                announcer.tell_outcome(machine, &addresses);
            }
        }
        machine.active = active;
        machine.only = only;
        Ok(())
    })
}

struct Announcer {
    transfer: MemoryInstruction,
    atomic: Option<Atomic>,
    annex: AnnexSlots,
}

impl Announcer {
    /// Gives the lanes that are vetoed.
    #[inline(always)]
    fn ask(&self, machine: &mut Machine<'_>, addresses: &[u64; WARP]) -> Lanes {
        let at = machine.at(self.transfer.site);
        let Machine { registers, memory, observer, result_shadows, .. } = machine;
        let Some(observer) = observer else { return Lanes::NONE };
        let operands = self.annex.read(registers, at.lanes);
        let mut shadows = Shadows::new(&operands, self.annex.room(result_shadows));
        let mut all_vetoed = Lanes::NONE;
        self.each_request(registers, memory, at, addresses, &mut |at, request| {
            let mut vetoed = Lanes::NONE;
            observer.hear(&mut KernelEvent::Requests { at, request, shadows: &mut shadows, vetoed: &mut vetoed });
            all_vetoed |= vetoed & at.lanes;
        });
        let has_answer = shadows.has_answer();
        drop(operands);
        self.annex.write(machine, has_answer);
        all_vetoed
    }

    fn tell_outcome(&self, machine: &mut Machine<'_>, addresses: &[u64; WARP]) {
        let at = machine.at(self.transfer.site);
        let Machine { registers, memory, observer, stored, .. } = machine;
        let Some(observer) = observer else { return };
        let found: AnnexOperands<'_> = self.transfer.results.iter().map(|&slot| registers.get(slot)).collect();
        self.each_request(registers, memory, at, addresses, &mut |at, request| {
            observer.hear(&mut KernelEvent::Updated { at, request, found: &found, stored: *stored & at.lanes });
        });
    }

    /// Sends the request of the lanes of `at`, in one part for each space and each block that they point into.
    #[inline(always)]
    fn each_request(
        &self,
        registers: &Registers,
        memory: &mut MemorySpaces<'_>,
        mut at: At,
        addresses: &[u64; WARP],
        send: &mut dyn FnMut(&At, &Request<'_>),
    ) {
        let transfer = &self.transfer;
        let mut values = AnnexOperands::new();
        for &slot in &transfer.values {
            values.push(registers.get(slot));
        }
        let users = self.annex.users.map_or(Lanes::ALL, |users| registers.mask(users));
        let mut rest = at.lanes;
        let mut offsets = None;
        while !rest.is_empty() {
            let (mut space, first) = resolve_space(transfer.access.space, addresses[rest.first()]);
            // Or the compiler would do the work of every branch below ahead of the loop, which mostly runs once.
            let mut addresses = std::hint::black_box(addresses);
            at.lanes = rest;
            if transfer.access.space == Space::Generic {
                let window = addresses[rest.first()] >> 32;
                at.lanes &= Lanes::matching(|lane| addresses[lane] >> 32 == window);
                if space.window().is_some() {
                    addresses = offsets.insert(crate::each_lane(|lane| addresses[lane] & u64::from(u32::MAX)));
                } else if at.lanes != rest {
                    at.lanes = rest & Lanes::matching(|lane| Space::of_window(addresses[lane]).is_none());
                }
            }
            if space == Space::Shared && memory.has_peers() {
                let owner = rank_of(first as u32);
                at.lanes &= Lanes::matching(|lane| rank_of(addresses[lane] as u32) == owner);
            }
            rest -= at.lanes;
            let region = match space {
                Space::Parameter => continue,
                Space::Local => Region::EMPTY,
                Space::Shared => memory.shared_at(first as u32),
                _ => memory.region(transfer.memo, first),
            };
            if space == Space::Global && region.kind == RegionKind::Constant {
                space = Space::Constant;
            }
            let access = &transfer.access;
            let is_uniform = transfer.has_uniform_address();
            let spread = match is_uniform {
                true => Spread::uniform(addresses[at.lanes.first()], at.lanes, access.bytes()),
                false => Spread::of(addresses, at.lanes, access.bytes()),
            };
            let request = Request {
                kind: transfer.kind,
                atomic: self.atomic,
                access,
                space,
                addresses,
                is_uniform,
                spread,
                values: &values,
                users,
                local_bytes: memory.local_bytes,
                region,
            };
            send(&at, &request);
        }
    }
}

pub fn hook(id: HookId, guards: usize, decoded: Decoded<'_>) -> Step {
    let slots = AnnexSlots { users: None, operands: decoded.operands.into(), results: decoded.results.into() };
    let site = decoded.site;
    simd_step!(|machine| {
        let mut lanes = machine.active;
        if guards > 0 {
            lanes &= marked(&machine.registers, &slots.operands[..guards]);
        }
        let has_answer = !lanes.is_empty() && call_hook(machine, &At { lanes, ..machine.at(site) }, id, &slots);
        slots.write(machine, has_answer);
        Ok(())
    })
}

fn call_hook(machine: &mut Machine<'_>, at: &At, id: HookId, slots: &AnnexSlots) -> bool {
    let Some(observer) = &mut machine.observer else { return false };
    let operands: AnnexOperands<'_> = slots.operands.iter().map(|&slot| machine.registers.get(slot)).collect();
    let shadows = &mut Shadows::new(&operands, slots.room(&mut machine.result_shadows));
    observer.hear(&mut KernelEvent::Hook { at, id, shadows, memory: machine.memory.on_chip() });
    shadows.has_answer()
}
