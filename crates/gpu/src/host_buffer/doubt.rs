//! Says so when a copy could have left its buffer unseen, in space or in time.

use std::ops::Range;
use std::sync::Mutex;

use report::{Gap, Mode};
use rustc_hash::FxHashSet;

use crate::sync::lock;
use crate::{Call, HostSite};

const LARGEST_SCALAR: u64 = 8;

/// The calls that have been dealt with. Finding out whose call it is takes long.
#[derive(Default)]
pub(crate) struct Doubts(Mutex<FxHashSet<(Gap, HostSite)>>);

impl Call<'_> {
    pub(super) fn doubt(&self, gap: Gap) {
        if self.shared.settings.mode != Mode::Check {
            return;
        }
        let site = self.site();
        let is_new = lock(&self.shared.doubts.0).insert((gap, site.clone()));
        // A Python package takes the pointer and the size from one array, which it keeps alive.
        if is_new && !site.is_in_package() {
            self.shared.unchecked(gap, site.location());
        }
    }

    /// Nothing tells where the buffer of these addresses ends. A scalar is taken to fit, except under `--strict`.
    pub(super) fn doubt_bounds(&self, gap: Gap, addresses: &Range<u64>) {
        let bytes = addresses.end - addresses.start;
        let is_scalar = bytes.is_power_of_two() && bytes <= LARGEST_SCALAR && addresses.start.is_multiple_of(bytes);
        if !is_scalar || self.shared.settings.strict {
            self.doubt(gap);
        }
    }
}
