//! Tells whether a shared mapping has ever been touched. A page that has is either in memory or in swap.

use std::fs::File;
use std::io::{BufRead, BufReader};

use super::page_size;

const PAGES_AT_ONCE: usize = 1024;

/// False if that cannot be told.
pub fn is_untouched(start: *mut u8, length: usize) -> bool {
    // Each of these questions costs more than the one before it.
    let is_clear_in = |file: &str| File::open(file).is_ok_and(|file| has_no_swap(BufReader::new(file), start as u64));
    let is_in_swap =
        || machine_has_swapped() && !is_clear_in("/proc/self/smaps_rollup") && !is_clear_in("/proc/self/smaps");
    is_nowhere(start, length, is_in_swap)
}

fn is_nowhere(start: *mut u8, length: usize, is_in_swap: impl FnOnce() -> bool) -> bool {
    let step = PAGES_AT_ONCE * page_size();
    let has_nothing_resident = (0..length).step_by(step).all(|offset| {
        let part = start.wrapping_add(offset).cast();
        let mut resident = [0u8; PAGES_AT_ONCE];
        // SAFETY: the call only looks at the range, which has no more pages than the answer has room for.
        let is_known = unsafe { libc::mincore(part, step.min(length - offset), resident.as_mut_ptr()) } == 0;
        is_known && resident.iter().all(|page| page & 1 == 0)
    });
    // In this order, a page that is swapped out meanwhile is still found.
    has_nothing_resident && !is_in_swap()
}

fn machine_has_swapped() -> bool {
    // SAFETY: the structure is plain numbers, for which zeros are valid, and the call only fills it in.
    unsafe {
        let mut system: libc::sysinfo = std::mem::zeroed();
        libc::sysinfo(&mut system) != 0 || system.freeswap != system.totalswap
    }
}

/// Whether the entry that holds `address`, in a list of the form of `smaps`, has no page in swap.
fn has_no_swap(mappings: impl BufRead, address: u64) -> bool {
    let holds_address = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        Some((u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?).contains(&address))
    };
    let lines = mappings.split(b'\n').map_while(Result::ok).map(|line| String::from_utf8_lossy(&line).into_owned());
    let swap = lines.skip_while(|line| holds_address(line) != Some(true)).find(|line| line.starts_with("Swap:"));
    swap.is_some_and(|line| line.split_whitespace().nth(1) == Some("0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_touched_page_counts_wherever_the_system_has_put_it() {
        let length = 2 * PAGES_AT_ONCE * page_size();
        let storage = super::super::Storage::mappable(length).unwrap();
        let start = storage.bytes();
        assert!(is_untouched(start, length));
        assert!(!is_nowhere(start, length, || true), "none of it is in memory, and some is in swap");
        // SAFETY: the byte is the mapping's last.
        unsafe { start.add(length - 1).write(0) };
        assert!(!is_untouched(start, length));
        // The first sends the page to swap if the machine has any, and the second takes it out of this view.
        for advice in [libc::MADV_PAGEOUT, libc::MADV_DONTNEED] {
            // SAFETY: neither loses the contents of a shared mapping.
            unsafe { libc::madvise(start.cast(), length, advice) };
            assert!(!is_untouched(start, length));
        }
    }

    #[test]
    fn only_the_mappings_own_swap_counts() {
        let mappings = "1000-3000 rw-s 00000000 00:01 7 /dev/zero (deleted)\nRss:   0 kB\nSwap:   8 kB\n\
                        5000-6000 rw-s 00000000 00:01 8 /dev/zero (deleted)\nRss:   0 kB\nSwap:   0 kB\n\
                        7000-9000 rw-p 00000000 00:00 0 [heap]\nRss:   4 kB\nSwap:   4 kB\n";
        let answers = [0x1000, 0x5000, 0x7000, 0x4000].map(|address| has_no_swap(mappings.as_bytes(), address));
        assert_eq!(answers, [false, true, false, false]);
    }

    #[test]
    fn the_system_lists_mappings_in_that_form() {
        let untouched = super::super::Storage::mappable(1 << 16).unwrap();
        assert!(has_no_swap(BufReader::new(File::open("/proc/self/smaps").unwrap()), untouched.bytes() as u64));
    }
}
