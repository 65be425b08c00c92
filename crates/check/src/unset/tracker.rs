//! Judges the shadows of one launch. It has something to do, and takes its locks, only where a value is unset.

use std::sync::{Mutex, MutexGuard};

use engine::{At, Lanes, Shadows, WARP};
use gpu::sync::{into_inner, lock};
use ir::{Collective, SiteId, Space};
use report::{Finding, Gap};
use rustc_hash::FxHashMap;

use super::UnsetUse;
use super::exchange::Receipt;
use super::findings::UnsetFindings;
use super::formula::Formula;
use super::shadow::{
    LineId, SET, Unset, UnsetHistory, UnsetHome, UnsetOrigin, UnsetOriginId, UnsetShadow, unset_lanes,
};
use crate::allowance::{Allowance, Allowances};
use crate::authors::Authors;
use crate::scene::Scene;

pub struct Tracker<'a> {
    history: &'a Mutex<UnsetHistory>,
    notes: Mutex<UnsetNotes>,
    pub(super) allowances: Allowances,
}

#[derive(Default)]
pub(super) struct UnsetNotes {
    pub origins: FxHashMap<(SiteId, Space, u64), UnsetOriginId>,
    shuffles: FxHashMap<SiteId, UnsetOriginId>,
    lines: FxHashMap<SiteId, LineId>,
    pub findings: UnsetFindings,
}

impl UnsetNotes {
    pub fn line(&mut self, history: &mut UnsetHistory, scene: &Scene<'_>, site: SiteId) -> LineId {
        *self.lines.entry(site).or_insert_with(|| history.add_line(scene.location(site)))
    }
}

impl<'a> Tracker<'a> {
    pub fn new(history: &'a Mutex<UnsetHistory>, allowances: Allowances) -> Tracker<'a> {
        Tracker { history, notes: Mutex::default(), allowances }
    }

    pub(super) fn open(&self) -> (MutexGuard<'_, UnsetHistory>, MutexGuard<'_, UnsetNotes>) {
        (lock(self.history), lock(&self.notes))
    }

    /// Whether it has no finding, and has lost track of nothing.
    pub fn is_clean(&self) -> bool {
        let notes = lock(&self.notes);
        let is_clean = notes.findings.is_empty();
        let has_met_unset_values = !notes.origins.is_empty() || !notes.lines.is_empty();
        drop(notes);
        is_clean && !(has_met_unset_values && lock(self.history).has_overflowed)
    }

    pub fn take_gap(&self) -> Option<Gap> {
        std::mem::take(&mut lock(self.history).has_overflowed).then_some(Gap::ManyUnsetValues)
    }

    pub fn findings(self) -> Vec<Finding> {
        into_inner(self.notes).findings.take()
    }

    pub fn evaluate(&self, scene: &Scene<'_>, at: &At, formula: &Formula, shadows: &mut Shadows<'_>) {
        let (mut history, mut notes) = self.open();
        let operands = shadows.operands;
        let result = &mut shadows.results()[0];
        let mut latest = (None, SET);
        for lane in at.lanes {
            let unset = formula.apply(operands, lane, &mut history, |history, site| {
                let site = if scene.code.sites.user_place(site).is_some() { site } else { at.user_site };
                notes.line(history, scene, site)
            });
            if unset != latest.0 {
                latest = (unset, history.shadow(unset));
            }
            result[lane] = latest.1;
        }
    }

    /// What a value from an absent lane has chosen is unset in all its `bits`.
    pub fn choose(&self, at: &At, bits: u64, shadows: &mut Shadows<'_>) {
        let operands = shadows.operands;
        let result = &mut shadows.results()[0];
        at.lanes.into_iter().for_each(|lane| result[lane] = operands[1].lane(lane) as UnsetShadow);
        for lane in at.lanes & unset_lanes(&operands[..1]) {
            let mut history = lock(self.history);
            if let Some(unset) = history.record(operands[0].lane(lane) as UnsetShadow)
                && history.origin(unset.origin).home == UnsetHome::AbsentLane
            {
                result[lane] = history.shadow(unset.with_bits(bits));
            }
        }
    }

    /// Reports the unset values among `shadows`, and says whether one comes from a load that was left out.
    pub fn uses(&self, scene: &Scene<'_>, at: &At, usage: UnsetUse, shadows: &[engine::Operand<'_>]) -> bool {
        let (history, mut notes) = self.open();
        let mut is_blind = false;
        for lane in at.lanes {
            let mut unset = shadows.iter().filter_map(|shadow| history.record(shadow.lane(lane) as UnsetShadow));
            let mistake = unset.find(|unset| match usage {
                UnsetUse::Result => unset.computed_at.is_some(),
                UnsetUse::Choice => history.origin(unset.origin).home != UnsetHome::AbsentLane,
                UnsetUse::LibraryBranch => {
                    matches!(
                        history.origin(unset.origin).home,
                        UnsetHome::Allocation(_) | UnsetHome::Tensor(..) | UnsetHome::Region(_)
                    )
                }
                _ => true,
            });
            if let Some(unset) = mistake {
                is_blind |= history.is_omitted(unset);
                notes.findings.add(scene, &history, at, lane, usage, unset);
            }
        }
        is_blind
    }

    /// For the lanes of a shuffle whose sources are absent.
    #[cold]
    pub fn leave_undefined(&self, scene: &Scene<'_>, groups: &[At], strays: Lanes, shadows: &mut Shadows<'_>) {
        if self.allowances.has(Allowance::LibraryVariables) && Authors::of(scene.code).is_library_kernel {
            return;
        }
        let Some(result) = shadows.results().first_mut() else { return };
        let (mut history, mut notes) = self.open();
        for at in groups {
            let line = notes.line(&mut history, scene, at.user_site);
            let origin = *notes.shuffles.entry(at.user_site).or_insert_with(|| {
                history.add_origin(UnsetOrigin {
                    home: UnsetHome::AbsentLane,
                    name: None,
                    read_at: scene.location(at.user_site),
                })
            });
            let shadow = history.shadow(Some(Unset { bits: u32::MAX.into(), origin, computed_at: Some(line) }));
            (at.lanes & strays).into_iter().for_each(|lane| result[lane] = shadow);
        }
    }

    /// Passes shadows between the lanes of a warp primitive.
    #[inline]
    pub fn exchange(
        &self,
        scene: &Scene<'_>,
        collective: Collective,
        groups: &[At],
        operands: &[[u32; WARP]],
        shadows: &mut Shadows<'_>,
    ) {
        let offer = shadows.operands;
        for at in groups.iter().filter(|_| !unset_lanes(offer).is_empty()) {
            let (mut history, mut notes) = self.open();
            let line = notes.line(&mut history, scene, at.user_site);
            let mut receipt = Receipt { offer, lanes: at.lanes, history: &mut history, line };
            receipt.deliver(collective, operands, shadows.results());
        }
    }
}
