//! Sets an asynchronous operation against the history. It comes after all that the thread which starts it comes after.

use engine::{At, Lanes};
use ir::{Proxy, Space};
use report::Gap;

use super::Gaps;
use super::actors::AsyncStage;
use super::clash::{Clashes, Pair, Party, RaceCause, RaceWitness};
use super::clock::Time;
use super::footprint::{ByteMask, LINE};
use super::history::{AccessClass, EntryList, HistoryEntry, IN_FLIGHT, LineHistory};
use super::order::Reachable;
use super::origin::{AccessEffect, AccessOriginId, AccessStrength, Agent, Distance, Origins};
use super::read_only::Overwriters;
use super::resident::{ResidentRaces, distance, stage};
use crate::allowance::Allowance;

pub struct AsyncJudge<'a> {
    /// Its first lane is the thread.
    pub at: &'a At,
    pub id: AccessOriginId,
    pub space: Space,
    pub proxy: Option<Proxy>,
    pub stage: Option<AsyncStage>,
    pub origins: &'a Origins,
    pub blocks: &'a [ResidentRaces],
    pub reachable: &'a Reachable,
    pub clashes: &'a mut Clashes,
    pub gaps: &'a mut Gaps,
    /// The last maker that was wholly in order. A tile's lines nearly all have the same.
    pub latest: Option<(AccessOriginId, u32, u8, Time)>,
    /// An operation counts once, however many accesses it meets.
    pub is_counted: bool,
}

impl AsyncJudge<'_> {
    /// A write takes the place of what was there: whatever comes after it comes after that, or has been reported.
    #[inline]
    pub fn check(&mut self, number: u64, bytes: ByteMask, line: &mut LineHistory<'_>) {
        let effect = self.origins[self.id].effect;
        for class in [AccessClass::Read, AccessClass::Write, AccessClass::Strong]
            .into_iter()
            .skip(usize::from(effect == AccessEffect::Read))
        {
            let Some(list) = line.overlapping(class, bytes) else { continue };
            self.check_list(number, bytes, list);
            if effect == AccessEffect::Write {
                list.forget(bytes);
            }
        }
    }

    fn check_list(&mut self, line: u64, bytes: ByteMask, list: &EntryList) {
        let origins = self.origins;
        let order = &self.blocks[self.at.rank as usize].order;
        let warp = self.at.warp;
        let lane = self.at.lanes.first();
        // The bytes of strong reads that the thread comes after, and so after the strong writes that they saw.
        let mut vouched: ByteMask = 0;
        for entry in list.entries.iter().rev().filter(|entry| entry.bytes & bytes != 0) {
            let maker = (entry.origin, entry.block, entry.warp, entry.time);
            let earlier = &origins[entry.origin];
            if self.latest == Some(maker) {
                continue;
            }
            let is_like_a_read = earlier.strength == AccessStrength::Copy
                && origins[self.id].agent == Agent::Product
                && order.allowances.has(Allowance::WarpgroupMeeting);
            let moment = entry.moment(!earlier.writes() || is_like_a_read);
            let distance = distance(self.blocks, self.at, entry);
            let own =
                if distance == Distance::Warp && entry.time != IN_FLIGHT { Lanes::only(lane) } else { Lanes::NONE };
            let past = order.past_of(moment, warp, lane) | own;
            let common = entry.bytes & bytes;
            let owners = entry.owners.of(common);
            let proxy = self.proxy.filter(|_| earlier.needs_proxy_fence);
            let fenced = proxy.map_or(Lanes::ALL, |proxy| order.before_fence(moment, warp, lane, proxy));
            let is_vouched = earlier.writes() && common & vouched != 0;
            let conflicts = earlier.conflicts(&origins[self.id], distance);
            if entry.is_vague(self.reachable) {
                if conflicts && !is_vouched && past & fenced != Lanes::ALL {
                    self.gaps.add(Gap::CrowdedHistory);
                }
                continue;
            }
            if conflicts {
                if !(owners - past).is_empty() && !is_vouched {
                    self.report(entry, line, common, owners - past, earlier.cause(&origins[self.id], distance));
                } else if earlier.overwriters != Overwriters::Ordered {
                    self.report(entry, line, common, owners, RaceCause::Stale);
                } else if let Some(proxy) = proxy.filter(|_| !(owners - fenced).is_empty()) {
                    self.report(entry, line, common, owners - fenced, RaceCause::NoProxyFence(proxy));
                }
            }
            if earlier.observes && !(owners & past).is_empty() {
                vouched |= common;
            } else if past & fenced == Lanes::ALL {
                self.latest = Some(maker);
            }
        }
    }

    #[cold]
    fn report(&mut self, entry: &HistoryEntry, line: u64, common: ByteMask, rivals: Lanes, cause: RaceCause) {
        let cause = if entry.time == IN_FLIGHT { RaceCause::CopyInFlight } else { cause };
        let rival = rivals.first();
        let mut bytes = (0..LINE).filter(|byte| common >> byte & 1 != 0);
        let byte = bytes.find(|byte| entry.owners.of(1 << byte).contains(rival)).unwrap_or(0);
        let witness = RaceWitness {
            distance: distance(self.blocks, self.at, entry),
            earlier: Party::of(entry, rival),
            later: self.at.thread(self.at.lanes.first()),
            space: self.space,
            address: line * LINE + byte,
            has_observed: false,
            loop_has_turned: false,
            near_miss: None,
            stages: [stage(self.blocks, entry, &self.origins[entry.origin], rival), self.stage],
        };
        let pair = Pair { earlier: entry.origin, later: self.id, is_same_value: false, cause };
        self.clashes.add(pair, u64::from(!self.is_counted), witness);
        self.is_counted = true;
    }
}
