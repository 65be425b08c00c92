//! Host code that follows a pointer which it must not.

use std::ffi::CStr;

use report::Mode;

use crate::memory::{Backed, is_ours, map_snapshot};
use crate::sync::read;
use crate::{Allocation, HostSite, Platform, page_size, wording};

/// These first read the size that `malloc` keeps before each block. `delete` ends in them too.
const HOST_FREES: &[&CStr] = &[c"free", c"cfree", c"__libc_free", c"realloc", c"__libc_realloc"];

/// What is wrong with the host's use of an allocation.
#[derive(Clone, Copy)]
pub(crate) enum Misstep {
    /// It is handed to the C library.
    Frees {
        right_call: &'static str,
    },
    OnDevice,
    Outside,
    Freed,
}

impl Platform {
    /// Explains a segmentation fault that no observer's protection caused. True if the instruction may be tried again.
    pub(crate) fn report_host_fault(&self, address: u64, is_write: bool) -> bool {
        if !is_ours(address) {
            return false;
        }
        let shared = &self.shared;
        let found =
            read(&shared.memory).nearest(address).map(|entry| (entry.allocation.clone(), entry.live, entry.backed()));
        let Some((allocation, live, backed)) = found else { return false };
        let site = HostSite::capture(&shared.symbols);
        let is_freeing = address < allocation.address && site.is_inside(HOST_FREES);
        let misstep = match allocation.kind.freed_by() {
            Some(right_call) if is_freeing => Misstep::Frees { right_call },
            _ if !allocation.kind.is_host_visible() => Misstep::OnDevice,
            _ if live => Misstep::Outside,
            _ => Misstep::Freed,
        };
        shared.recorder.finding(wording::host::segmentation_fault(&site, misstep, &allocation, address, is_write));
        shared.record_launches();
        if shared.settings.mode != Mode::Check {
            return false;
        }
        shared.observe(|observer| observer.host_strayed(&allocation));
        lend_page(&allocation, backed.as_ref(), address)
    }
}

/// Gives the host a copy of a page of device memory, or zeros for freed memory, so that `check` can go on to the
/// program's other bugs.
fn lend_page(allocation: &Allocation, backed: Option<&Backed>, address: u64) -> bool {
    let size = page_size() as u64;
    let page = address / size * size;
    let range = allocation.range();
    let (bytes, length) = match backed {
        Some(backed) if range.contains(&page) => (backed.pointer(page), (range.end - page).min(size) as usize),
        _ => (std::ptr::dangling_mut(), 0),
    };
    // SAFETY: the bytes lie inside the allocation, whose storage `backed` keeps, and fill a page at most.
    page < range.end && page + size > range.start && unsafe { map_snapshot(page, bytes, length) }
}
