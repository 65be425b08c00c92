//! The global memory that a launch may claim, and all that it has claimed in the end.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Mutex;

use engine::AccessKind;
use gpu::sync::lock;
use gpu::{Reach, Running};
use ir::SiteId;

use super::claims::Claims;
use super::global::GlobalScreen;
use crate::host::Stores;
use crate::objects::CheckedObjects;
use crate::race::Targets;

/// The numbers of its lines fit 32 bits.
const LARGEST_EXTENT: u64 = 1 << 36;

pub struct Territory<'a> {
    running: &'a Running<'a>,
    objects: &'a CheckedObjects,
    targets: Targets,
    granule: u32,
    /// No CPU thread may touch an object while another is still looking whether it is untouched.
    meeting: Mutex<()>,
}

impl<'a> Territory<'a> {
    pub fn new(running: &'a Running<'a>, objects: &'a CheckedObjects, targets: Targets, granule: u32) -> Territory<'a> {
        Territory { running, objects, targets, granule, meeting: Mutex::default() }
    }

    /// Empty ones, or none where the kernel has no business. Must come before the launch touches the allocation.
    pub fn claims_at(&self, address: u64) -> Option<Claims> {
        let (allocation, _) = self.running.nearest(address).filter(|(_, is_live)| *is_live)?;
        let Reach { addresses, .. } = self.running.reach(&allocation, address)?;
        let object = self.objects.get(&allocation)?;
        if !object.keeps_unset_bits() {
            let _meeting = lock(&self.meeting);
            self.objects.launch_meets(&object);
        }
        let is_target = self.targets.may_include(&addresses);
        let is_fit = addresses.contains(&address) && addresses.end - addresses.start <= LARGEST_EXTENT;
        is_fit.then(|| Claims::new(object, addresses, is_target, self.granule))
    }
}

/// That an instruction has touched the claims that start at some address, for the footprint's sake.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ClaimUse {
    pub site: SiteId,
    pub kind: AccessKind,
    pub stores: Stores,
    pub address: u64,
}

/// What all CPU threads of an attempt have seen of global memory.
#[derive(Default)]
pub struct AllClaims {
    pub by_address: BTreeMap<u64, Claims>,
    /// In the order in which one thread would have come to them.
    pub uses: Vec<ClaimUse>,
}

impl AllClaims {
    pub fn of<'a>(screens: impl Iterator<Item = GlobalScreen<'a>>) -> AllClaims {
        let mut all = BTreeMap::<u64, Claims>::new();
        let mut uses = Vec::new();
        for screen in screens {
            uses.extend(screen.uses);
            for claims in screen.claims {
                match all.entry(claims.addresses.start) {
                    Entry::Occupied(known) => known.into_mut().absorb(claims),
                    Entry::Vacant(place) => _ = place.insert(claims),
                }
            }
        }
        uses.sort_unstable_by_key(|&(_, when)| when);
        AllClaims { by_address: all, uses: uses.into_iter().map(|(used, _)| used).collect() }
    }
}
