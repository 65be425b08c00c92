//! What a programmatic dependent launch touches before it has waited, and when it lets the next kernel start.

use std::collections::BTreeMap;
use std::sync::Arc;

use engine::KernelEvent;
use gpu::{Allocation, AllocationId, Running};
use ir::{Async, SiteId};
use rustc_hash::FxHashSet;

use super::accesses::{self, Accesses};
use super::sync::{AllocationTouch, Gathered, TouchMode};
use crate::race::ClusterRaces;

pub struct LaunchPrologue<'a> {
    running: &'a Running<'a>,
    parts: BTreeMap<(SiteId, AllocationId, TouchMode), (Arc<Allocation>, Gathered)>,
    last_allocation: Option<Arc<Allocation>>,
    waiting_blocks: FxHashSet<u64>,
    /// Those in which a thread that had not waited let the next kernel start. One thread does that for its block.
    hasty_blocks: FxHashSet<u64>,
}

impl<'a> LaunchPrologue<'a> {
    pub fn new(running: &'a Running<'a>) -> LaunchPrologue<'a> {
        LaunchPrologue {
            running,
            parts: BTreeMap::new(),
            last_allocation: None,
            waiting_blocks: FxHashSet::default(),
            hasty_blocks: FxHashSet::default(),
        }
    }

    pub fn hear(&mut self, event: &KernelEvent<'_, '_>, races: &mut ClusterRaces) {
        match *event {
            KernelEvent::OrdersAsync { at, op: Async::AwaitPrerequisites, .. } => {
                races.await_prerequisites(at);
                self.waiting_blocks.insert(at.block);
            }
            KernelEvent::OrdersAsync { at, op: Async::ReleaseDependents, .. } => {
                let is_hasty = !races.ahead_of_prerequisites(at).is_empty();
                self.hasty_blocks.extend(is_hasty.then_some(at.block));
            }
            KernelEvent::Requests { at, .. }
            | KernelEvent::RequestsTexels { at, .. }
            | KernelEvent::Transfers { at, .. } => {
                let ahead = races.ahead_of_prerequisites(at);
                if let Some(mut accesses) = (!ahead.is_empty()).then(|| accesses::of(event)).flatten() {
                    accesses.each.retain(|(lane, _)| ahead.contains(*lane));
                    self.note(accesses);
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, Accesses { at, mode, each }: Accesses<'_>) {
        for (_, addresses) in each {
            if !self.last_allocation.as_ref().is_some_and(|last| last.range().contains(&addresses.start)) {
                self.last_allocation = self.running.nearest(addresses.start).map(|(allocation, _)| allocation);
            }
            let Some(allocation) = &self.last_allocation else { continue };
            let part = self.parts.entry((at.user_site, allocation.id, mode));
            part.or_insert_with(|| (allocation.clone(), Gathered::default())).1.insert(addresses);
        }
    }

    /// Whether the kernels before this one are sure to have ended when the next starts, which waits for every block.
    pub fn holds_the_next_back(&self) -> bool {
        !self.waiting_blocks.is_subset(&self.hasty_blocks)
    }

    pub fn has_a_wait(&self) -> bool {
        !self.waiting_blocks.is_empty()
    }

    /// One for each instruction and allocation.
    pub fn touches(self) -> Vec<AllocationTouch> {
        let touch = |((site, _, mode), (allocation, bytes)): (_, (_, Gathered))| AllocationTouch {
            allocation,
            mode,
            line: self.running.location(site),
            blocks: bytes.finish(),
        };
        self.parts.into_iter().map(touch).collect()
    }
}
