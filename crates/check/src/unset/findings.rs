//! Gathers the uses of unset values into bugs. All uses of what one line read are one.

use std::ops::Range;

use engine::At;
use ir::SiteId;
use report::Finding;
use rustc_hash::{FxHashMap, FxHashSet};

use super::UnsetUse;
use super::shadow::{Unset, UnsetHistory, UnsetOriginId};
use crate::element::Touched;
use crate::scene::Scene;
use crate::tally::FindingTally;
use crate::wording;

/// Further uses are added to a finding until it has this many places.
const MOST_PLACES: usize = 6;

#[derive(Default)]
pub struct UnsetFindings {
    tally: FindingTally<UnsetOriginId>,
    shown: FxHashSet<(UnsetOriginId, SiteId)>,
    /// Of the origins that are reads of this launch.
    pub first_reads: FxHashMap<UnsetOriginId, FirstRead>,
}

pub struct FirstRead {
    pub access: Touched,
    /// The addresses of its variable, if that is in local memory.
    pub local: Option<Range<u64>>,
}

impl UnsetFindings {
    pub fn add(
        &mut self,
        scene: &Scene<'_>,
        history: &UnsetHistory,
        at: &At,
        lane: usize,
        usage: UnsetUse,
        unset: Unset,
    ) {
        if history.is_omitted(unset) {
            return;
        }
        let word = || {
            let finding = wording::unset::finding(scene, history, at, lane, usage, unset);
            match self.first_reads.get(&unset.origin) {
                Some(read) => wording::unset::with_element(finding, scene, history.origin(unset.origin), read),
                None => finding,
            }
        };
        let finding = self.tally.add(unset.origin, 1, word);
        if self.shown.insert((unset.origin, at.user_site)) && finding.locations.len() < MOST_PLACES {
            wording::unset::add_use(finding, scene, at.user_site);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tally.is_empty()
    }

    pub fn take(&mut self) -> Vec<Finding> {
        self.tally.take()
    }
}
