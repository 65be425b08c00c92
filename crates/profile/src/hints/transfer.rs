//! Hints on the host's copies.

use hardware::DeviceModel;
use report::text::bytes;
use report::{Hint, Kind, Location, Transfer};
use rustc_hash::FxHashMap;

use crate::time;

const LARGE_COPY: u64 = 4 << 20;
const SMALL_COPY: u64 = 4 << 10;
const MANY_COPIES: u64 = 128;

#[derive(Debug, Default)]
pub struct SmallCopies {
    small_by_line: FxHashMap<Location, u64>,
}

impl SmallCopies {
    /// Takes note of one copy.
    pub fn advise(&mut self, device: &DeviceModel, copy: &Transfer) -> Option<Hint> {
        let hint = |kind, count, gain_seconds, message| {
            Some(Hint {
                kind,
                message,
                locations: vec![copy.location.clone()],
                kernel: String::new(),
                count,
                gain_seconds,
            })
        };
        if copy.pageable && copy.from != copy.to && copy.bytes >= LARGE_COPY {
            let pinned = time::copy_seconds(device, copy.from, copy.to, copy.bytes, false);
            let message = format!(
                "this copy moves {} of pageable memory, which the driver must stage through a pinned buffer: allocate \
                 the host's array with `cudaMallocHost`, or pin it with `cudaHostRegister`",
                bytes(copy.bytes)
            );
            return hint(Kind::PageableCopy, 1, copy.estimated_seconds - pinned, message);
        }
        if copy.bytes > SMALL_COPY {
            return None;
        }
        let seen = self.small_by_line.entry(Location { column: 0, ..copy.location.clone() }).or_default();
        *seen += 1;
        let count = match *seen {
            ..MANY_COPIES => return None,
            MANY_COPIES => MANY_COPIES,
            _ => 1,
        };
        let fixed = time::copy_seconds(device, copy.from, copy.to, 0, false);
        let message = format!(
            "this line makes over a hundred copies of {} or so, and starting each takes longer than moving its bytes: \
             gather the pieces into one copy, or use `cudaMemcpy2D` for rows",
            bytes(copy.bytes)
        );
        hint(Kind::SmallCopies, count, fixed * count as f64, message)
    }
}
