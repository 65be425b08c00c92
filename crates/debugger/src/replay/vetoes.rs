//! As under `check`, a lane whose access would be out of bounds or misaligned touches nothing, and goes on.

use std::ops::Range;

use engine::{AccessKind, Lanes, Request};
use ir::cluster::{address_in, offset_of, rank_of};
use ir::{SharedLayout, Space};

use crate::memory::ReplayMemory;

pub fn vetoes(request: &Request<'_>, lanes: Lanes, shared: &SharedLayout, memory: &mut ReplayMemory) -> Lanes {
    let bytes = u64::from(request.access.bytes());
    let mut extent = |address: u64| match request.space {
        Space::Local => Some(0..request.local_bytes.into()),
        Space::Shared => shared_variable(shared, address as u32),
        Space::Constant if request.kind != AccessKind::Load => None,
        _ => memory.extent(address),
    };
    let is_aligned = Lanes::matching(|lane| request.addresses[lane] & (bytes - 1) == 0);
    let spread = request.spread;
    if extent(spread.lowest).is_some_and(|extent| spread.highest.saturating_add(bytes) <= extent.end) {
        return lanes - is_aligned;
    }
    let is_outside = |&lane: &usize| {
        let address = request.addresses[lane];
        extent(address).is_none_or(|extent| address.saturating_add(bytes) > extent.end)
    };
    lanes.into_iter().filter(is_outside).collect::<Lanes>() | (lanes - is_aligned)
}

fn shared_variable(shared: &SharedLayout, address: u32) -> Option<Range<u64>> {
    let variable = shared.variables.iter().chain([&shared.dynamic]).find(|it| it.contains(&offset_of(address)))?;
    let place = |offset| u64::from(address_in(rank_of(address), offset));
    Some(place(variable.start)..place(variable.end))
}
