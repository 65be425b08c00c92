//! Reads the engine's records, which say in fewer words what its events would.

use std::sync::Arc;

use engine::{At, LaneRows, Lanes, PointKind, Records, TracePoint, WARP, each_lane};
use ir::Space;

use super::LaunchCounter;
use super::batch::CountedAccess;
use super::requests::RequestTraits;
use crate::plan::{Merge, Plan};

pub struct PointPlans {
    pub all: Arc<[TracePoint]>,
    pub plans: Vec<PointPlan>,
}

/// What need not be looked up for each record.
#[derive(Clone, Copy, Default)]
pub struct PointPlan {
    /// Of an access that is not generic, once it has a tally.
    instruction: Option<RequestTraits>,
    access: Option<CountedAccess>,
    control: Option<TracedControl>,
}

#[derive(Clone, Copy)]
enum TracedControl {
    /// By the plan's index.
    Enters(u32),
    /// With its tally, once it has one.
    Branch(Option<u32>),
    Barrier {
        awaits_loads: bool,
    },
}

impl PointPlans {
    pub fn new(all: Arc<[TracePoint]>, plan: &Plan) -> PointPlans {
        let control = |control| PointPlan { control: Some(control), ..PointPlan::default() };
        let plan_point = |point: &TracePoint| match point.kind {
            PointKind::Access { kind, atomic, ref access } => {
                let is_absorbed = plan.sites[point.site].merge == Merge::Absorbed;
                let counts = access.space != Space::Parameter && !is_absorbed;
                PointPlan { access: counts.then(|| CountedAccess::new(kind, atomic, access)), ..PointPlan::default() }
            }
            PointKind::Enters { function, block } => {
                control(TracedControl::Enters(plan.block_index(function, block) as u32))
            }
            PointKind::Branch => control(TracedControl::Branch(None)),
            PointKind::Barrier(_) => control(TracedControl::Barrier { awaits_loads: plan.sites[point.site].waits }),
            PointKind::Allocate(_) | PointKind::Collective(_) => PointPlan::default(),
        };
        PointPlans { plans: all.iter().map(plan_point).collect(), all }
    }
}

impl LaunchCounter {
    #[inline(always)]
    pub(super) fn count_records(&mut self, block: u64, seat: u32, records: Records<'_>, plans: &mut [PointPlan]) {
        for record in records {
            let site = record.point.site;
            let at = At { block, rank: 0, seat, warp: record.warp, lanes: record.lanes, site, user_site: site };
            let warp = self.warp_of(&at);
            let plan = &mut plans[record.id as usize];
            if let Some(instruction) = &plan.instruction {
                self.issues(&at, warp, instruction, record.values);
            } else if let Some(TracedControl::Enters(block)) = plan.control {
                self.enters(&at, warp, block as usize);
            } else if let Some(TracedControl::Branch(known)) = &mut plan.control {
                let branch = *known.get_or_insert_with(|| self.divergence.find(&at));
                self.branches(warp, at.lanes, branch, Lanes(record.values.heads[0] as u32));
            } else if let Some(TracedControl::Barrier { awaits_loads }) = plan.control {
                self.warps[warp].arrive(at.lanes, awaits_loads);
            } else if plan.access.is_some() {
                self.count_access(at, warp, plan, record.values);
            }
        }
    }

    #[inline(never)]
    fn count_access(&mut self, at: At, warp: usize, plan: &mut PointPlan, rows: LaneRows<'_>) {
        let Some(access) = plan.access else { return };
        engine::vectorised(
            #[inline(always)]
            || {
                if access.space == Space::Generic {
                    return self.requests_generic(at, warp, access, rows);
                }
                self.requests(&at, warp, access, rows);
                if access.space != Space::Global || !self.is_constant(rows.lane(at.lanes.first())) {
                    plan.instruction = self.instruction(&at, access);
                }
            },
        )
    }

    /// One request for each space that the lanes point into.
    #[inline(always)]
    fn requests_generic(&mut self, at: At, warp: usize, access: CountedAccess, rows: LaneRows<'_>) {
        let addresses = rows.to_array();
        let mut rest = at.lanes;
        while !rest.is_empty() {
            let first = addresses[rest.first()];
            let window = Space::of_window(first);
            let mut lanes = rest & Lanes::matching(|lane| addresses[lane] >> 32 == first >> 32);
            if window.is_none() && lanes != rest {
                lanes = rest & Lanes::matching(|lane| Space::of_window(addresses[lane]).is_none());
            }
            rest -= lanes;
            let start = if window.is_some() { first >> 32 << 32 } else { 0 };
            let offsets: [u64; WARP] = each_lane(|lane| addresses[lane].wrapping_sub(start));
            let rows = match rows.heads {
                [_] => LaneRows { heads: &offsets[..1], ..rows },
                _ => LaneRows { heads: &offsets, spacing: 0 },
            };
            match window.unwrap_or(Space::Global) {
                Space::Parameter => {}
                space => self.requests(&At { lanes, ..at }, warp, CountedAccess { space, ..access }, rows),
            }
        }
    }
}
