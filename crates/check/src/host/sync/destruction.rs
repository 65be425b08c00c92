//! `missing-sync` by the host destroying something that queued work still needs.
//!
//! CUDA's own calls say so. Of the program's buffers nobody does, so before each wait they are asked whether they are
//! still there: one that is not went while the work was pending.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpu::{
    Allocation, AllocationId, BufferKind, Destruction, Doomed, HostBuffer, MappedAccess, Module, StreamOperation,
    TransferSpan, Withdrawal,
};
use rustc_hash::FxHashMap;

use super::bytes::{BLOCK, TouchedBytes};
use super::history::{Actor, PendingUse, UseRole};
use super::marks::UseMarks;
use super::{Synchronisation, TouchMode};
use crate::allowance::Allowance;
use crate::wording;

/// What queued work needs, beside CUDA's memory.
#[derive(Default)]
pub struct Needs {
    handles: FxHashMap<DestroyedObject, UseMarks>,
    registered: BTreeMap<AllocationId, Arc<HostBuffer>>,
    /// By their address, with the last copy of each. There are none unless CUDA's staging is not relied on.
    pageable: BTreeMap<u64, (Arc<HostBuffer>, Arc<PendingUse>)>,
}

#[derive(PartialEq, Eq, Hash)]
enum DestroyedObject {
    TextureOrSurface(u64),
    /// By its address, which the kernels in its marks keep from being used again.
    Module(usize),
}

impl DestroyedObject {
    fn of_module(module: &Module) -> DestroyedObject {
        DestroyedObject::Module(std::ptr::from_ref(module).addr())
    }
}

impl Synchronisation {
    /// Takes the texture and surface objects that a launch has used, at its end.
    pub(super) fn used_objects(&mut self, operation: &StreamOperation, kernel: &Arc<gpu::Kernel>, textures: Vec<u64>) {
        let mut handles: Vec<_> = textures.into_iter().map(DestroyedObject::TextureOrSurface).collect();
        if !self.allowances.has(Allowance::ImplicitWait) {
            handles.push(DestroyedObject::of_module(kernel.module()));
        }
        for handle in handles {
            let role = UseRole::Kernel { kernel: kernel.clone(), publishes: false };
            let (Some(actor), Some(point)) = (self.actor(operation, role), self.order.point(operation.id)) else {
                return;
            };
            let by = PendingUse::new(&actor, TouchMode::Read, None);
            self.needs.handles.entry(handle).or_default().record(&self.order, point, &by, TouchedBytes::Run(0..1));
        }
    }

    /// Takes one side of a copy that its call has not waited for.
    pub(super) fn used_buffer(&mut self, actor: &Arc<Actor>, span: &TransferSpan, mode: TouchMode) {
        if let Some(buffer) = span.buffer.as_ref().filter(|_| span.allocation().is_none() && !span.strays()) {
            let by = PendingUse::new(actor, mode, None);
            let former = self.needs.pageable.insert(buffer.addresses.start, (buffer.clone(), by));
            if let Some((buffer, by)) = &former {
                self.report_if_lost(buffer, std::iter::once(by));
            }
        }
    }

    pub fn registered(&mut self, allocation: &Allocation, buffer: &Arc<HostBuffer>) {
        self.needs.registered.insert(allocation.id, buffer.clone());
        if matches!(buffer.kind, BufferKind::Local | BufferKind::Frame) {
            self.protection.on_stacks.insert(allocation.id);
        }
    }

    pub(super) fn unregistered(&mut self, allocation: &Allocation) {
        self.needs.registered.remove(&allocation.id);
        self.protection.on_stacks.remove(&allocation.id);
    }

    /// Must come before the host's wait is taken in.
    pub fn look_for_lost_buffers(&mut self) {
        let mut pageable = std::mem::take(&mut self.needs.pageable);
        pageable.retain(|_, (buffer, by)| by.is_pending(&self.order) && !self.report_if_lost(buffer, [&*by]));
        self.needs.pageable = pageable;
        let mut registered = std::mem::take(&mut self.needs.registered);
        registered
            .retain(|id, buffer| !self.histories.get(id).is_some_and(|it| self.report_if_lost(buffer, it.uses())));
        self.needs.registered = registered;
    }

    /// Says whether it has.
    fn report_if_lost<'a>(&self, buffer: &HostBuffer, uses: impl IntoIterator<Item = &'a Arc<PendingUse>>) -> bool {
        let Some(ending) = buffer.ending() else { return false };
        let Some(user) = self.last_pending(uses) else { return false };
        self.recorder.finding(wording::destruction::of_buffer(buffer, &ending, user));
        true
    }

    pub fn destroying(&mut self, destruction: &Destruction<'_>) {
        self.look_for_lost_buffers();
        let marks = match destruction.object {
            Doomed::Texture(handle) | Doomed::Surface(handle) => {
                self.needs.handles.remove(&DestroyedObject::TextureOrSurface(handle))
            }
            Doomed::Module(module) => self.needs.handles.remove(&DestroyedObject::of_module(module)),
            Doomed::Memory(_) => None,
        };
        let user = match destruction.object {
            Doomed::Memory(allocation) => {
                self.histories.get(&allocation.id).and_then(|it| self.last_pending(it.uses()))
            }
            _ => self.last_pending(marks.iter().flat_map(|marks| marks.of_sorts(|_| true)).map(|mark| &mark.by)),
        };
        if let Some(user) = user {
            self.recorder.finding(wording::destruction::by_call(destruction, user));
        }
    }

    /// `cuMemUnmap` and `cuMemSetAccess` do not wait for the device.
    pub fn withdrawn(&mut self, withdrawal: &Withdrawal<'_>) {
        let &Withdrawal { reservation, ref addresses, left, .. } = withdrawal;
        let Some(history) = self.histories.get(&reservation.id) else { return };
        let blocks = history.within(addresses.start / BLOCK..addresses.end / BLOCK);
        let meetings = history.meetings(&self.order, &blocks, |sort| sort.mode.writes() || left == MappedAccess::None);
        meetings.iter().for_each(|(user, _)| user.mark_reported());
        let Some((user, address)) = meetings.iter().max_by_key(|(user, _)| user.actor.id) else { return };
        self.recorder.finding(wording::sync::on_withdrawal(withdrawal, user, *address));
    }

    /// The wait that it lacks would cover those before it in its stream.
    fn last_pending<'a>(&self, uses: impl IntoIterator<Item = &'a Arc<PendingUse>>) -> Option<&'a Arc<PendingUse>> {
        uses.into_iter().filter(|by| by.is_pending(&self.order)).max_by_key(|by| (by.actor.id, by.mode))
    }
}
