//! Reads the engine's records, which say in fewer words what its events would.

use std::sync::Arc;

use engine::{At, Lanes, Point, PointKind, Records, Rows, each_lane};
use ir::Space;

use super::Counter;
use super::batch::Access;
use crate::plan::{Merge, Plan};

pub struct Points {
    pub all: Arc<[Point]>,
    pub plans: Vec<PointPlan>,
}

/// What need not be looked up for each record.
#[derive(Clone, Copy, Default)]
pub struct PointPlan {
    access: Option<Access>,
    control: Option<Control>,
}

#[derive(Clone, Copy)]
enum Control {
    /// By the plan's index.
    Enters(u32),
    /// With its tally, once it has one.
    Branch(Option<u32>),
    Barrier {
        awaits_loads: bool,
    },
}

impl Points {
    pub fn new(all: Arc<[Point]>, plan: &Plan) -> Points {
        let control = |control| PointPlan { access: None, control: Some(control) };
        let plan_point = |point: &Point| match point.kind {
            PointKind::Access { kind, atomic, ref access } => {
                let is_absorbed = plan.sites[point.site].merge == Merge::Absorbed;
                let counts = access.space != Space::Parameter && !is_absorbed;
                PointPlan { access: counts.then(|| Access::new(kind, atomic, access)), control: None }
            }
            PointKind::Enters { function, block } => control(Control::Enters(plan.block_index(function, block) as u32)),
            PointKind::Branch => control(Control::Branch(None)),
            PointKind::Barrier(_) => control(Control::Barrier { awaits_loads: plan.sites[point.site].waits }),
            PointKind::Allocate(_) | PointKind::Collective(_) => PointPlan::default(),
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
            let plan = &mut plans[record.id as usize];
            if let Some(access) = plan.access {
                if access.space == Space::Generic {
                    self.requests_generic(at, warp, access, record.values);
                } else {
                    self.requests(&at, warp, access, record.values);
                }
            } else if let Some(Control::Enters(block)) = plan.control {
                self.enters(warp, at.lanes, block as usize);
            } else if let Some(Control::Branch(known)) = &mut plan.control {
                let branch = *known.get_or_insert_with(|| self.divergence.find(&at));
                self.branches(warp, at.lanes, branch, Lanes(record.values.heads[0] as u32));
            } else if let Some(Control::Barrier { awaits_loads }) = plan.control {
                self.warps[warp].arrive(at.lanes, awaits_loads);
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
