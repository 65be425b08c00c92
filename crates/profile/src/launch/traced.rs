//! Reads the engine's records, which say in fewer words what its events would.

use std::sync::Arc;

use engine::{At, Lanes, Point, PointKind, Records, Rows, each_lane};
use ir::Space;

use super::Counter;
use super::batch::Access;
use crate::plan::Plan;

pub struct Points {
    pub all: Arc<[Point]>,
    pub plans: Vec<PointPlan>,
}

/// What need not be looked up for each record.
#[derive(Clone, Copy)]
pub enum PointPlan {
    Access(Access),
    GenericAccess(Access),
    /// By the plan's index.
    Enters(u32),
    /// With its tally, once it has one.
    Branch(Option<u32>),
    Barrier {
        awaits_loads: bool,
    },
    Ignored,
}

impl Points {
    pub fn new(all: Arc<[Point]>, plan: &Plan) -> Points {
        let plan_point = |point: &Point| match point.kind {
            PointKind::Access { kind, atomic, ref access } => match access.space {
                Space::Generic => PointPlan::GenericAccess(Access::new(kind, atomic, access)),
                Space::Parameter => PointPlan::Ignored,
                _ => PointPlan::Access(Access::new(kind, atomic, access)),
            },
            PointKind::Enters { function, block } => PointPlan::Enters(plan.block_index(function, block) as u32),
            PointKind::Branch => PointPlan::Branch(None),
            PointKind::Barrier(_) => PointPlan::Barrier { awaits_loads: plan.sites[point.site].waits },
            PointKind::Allocate(_) | PointKind::Collective(_) => PointPlan::Ignored,
        };
        Points { plans: all.iter().map(plan_point).collect(), all }
    }
}

impl Counter {
    #[inline(always)]
    pub(super) fn count_records(&mut self, block: u64, seat: u32, records: Records<'_>, plans: &mut [PointPlan]) {
        for record in records {
            let site = record.point.site;
            let at = At { block, rank: 0, seat, warp: record.warp, lanes: record.lanes, site, user_site: site };
            let warp = self.warp_of(&at);
            match plans[record.id as usize] {
                PointPlan::Access(access) => self.requests(&at, warp, access, record.values),
                PointPlan::GenericAccess(access) => self.requests_generic(at, warp, access, record.values),
                PointPlan::Enters(block) => self.enters(warp, at.lanes, block as usize),
                PointPlan::Branch(ref mut known) => {
                    let branch = *known.get_or_insert_with(|| self.divergence.find(&at));
                    self.branches(warp, at.lanes, branch, Lanes(record.values.heads[0] as u32));
                }
                PointPlan::Barrier { awaits_loads } => self.warps[warp].arrive(at.lanes, awaits_loads),
                PointPlan::Ignored => {}
            }
        }
    }

    /// One request for each space that the lanes point into.
    #[inline(never)]
    fn requests_generic(&mut self, at: At, warp: usize, access: Access, rows: Rows<'_>) {
        engine::vectorised(
            #[inline(always)]
            || {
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
                    let kept = if window.is_some() { u32::MAX.into() } else { u64::MAX };
                    let rows = Rows { heads: &each_lane(|lane| addresses[lane] & kept), spacing: 0 };
                    let space = window.unwrap_or(Space::Global);
                    if space != Space::Parameter {
                        self.requests(&At { lanes, ..at }, warp, Access { space, ..access }, rows);
                    }
                }
            },
        )
    }
}
