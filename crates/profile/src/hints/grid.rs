//! The hint on a grid that leaves SMs idle.

use report::Kind;
use report::text::{counted, number};

use super::Adviser;
use crate::time::Resource;

/// What the whole device shares, and what a launch pays however it is cut up.
const NOT_BY_SM: [Resource; 8] = {
    use Resource::*;
    [L2, Dram, Pcie, Atomics, Faults, Launch, Dispatch, Latency]
};

/// Most programs have some small launch, and it is no fault of theirs.
const FEWEST_SECONDS: f64 = 5e-6;

impl Adviser<'_> {
    pub(super) fn small_grid(&mut self) {
        let setup = &self.model.counter.setup;
        let total = self.model.total;
        let blocks = setup.blocks();
        let sms = u64::from(setup.device.sms);
        let seats = u64::from(setup.seats());
        let idle_share = |places: u64| 1.0 - blocks as f64 / blocks.next_multiple_of(places) as f64;
        let on_sms = (total - total.only(&NOT_BY_SM)) * idle_share(sms);
        let latency = total.only(&[Resource::Latency]);

        let (saved, message) = if 4 * blocks <= 3 * sms {
            let message = format!(
                "a grid of {} leaves {} of the {sms} SMs idle: cut the work into {sms} blocks or more, with less for \
                 each, as by smaller tiles or by splitting a long loop among blocks",
                counted(blocks, "block"),
                sms - blocks
            );
            (on_sms + latency * idle_share(sms), message)
        } else if blocks > seats && 4 * (blocks % seats) <= seats {
            let message = format!(
                "the GPU holds {} blocks at once, so the last {} run with most of it idle: launch at most {} that \
                 share the work evenly, or many more and smaller ones",
                number(seats),
                number(blocks % seats),
                number(blocks - blocks % seats)
            );
            (on_sms + latency * idle_share(seats), message)
        } else {
            return;
        };
        // A kernel's children run beside each other.
        if setup.parent.is_none() && self.is_worthwhile(saved) && self.model.gain(saved) >= FEWEST_SECONDS {
            self.advise_launch(Kind::SmallGrid, saved, message);
        }
    }
}
