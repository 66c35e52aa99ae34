//! Finds the memory that was ever used, so that saving a large, mostly untouched allocation is quick.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::{Allocation, Kind, Memory, PAGE_BYTES};

/// The bits of an entry in the kernel's page map that say "in memory" and "in swap".
const EXISTS: u64 = 3 << 62;

impl Memory {
    /// The parts of `allocation` that may hold anything but zeros, in order and in steps of [`PAGE_BYTES`].
    pub fn touched_ranges(&self, allocation: &Allocation) -> Vec<Range<u64>> {
        let Some(region) = self.space.allocated_region(allocation.start, None) else { return Vec::new() };
        // Memory that a file or another mapping may have filled counts as touched.
        let is_private = matches!(allocation.kind, Kind::Device | Kind::Pinned | Kind::Managed);
        let page_map = is_private.then(|| File::open("/proc/self/pagemap").ok()).flatten();
        // SAFETY: asks for a constant of the system.
        let host_page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let is_untouched = |page_map: &File, range: &Range<u64>| {
            let [first, last] =
                [range.start, range.end - 1].map(|address| region.host_pointer(address) as u64 / host_page);
            let mut entries = vec![0u64; (last - first + 1) as usize];
            page_map.read_exact_at(bytemuck::cast_slice_mut(&mut entries), first * 8).is_ok()
                && entries.iter().all(|entry| entry & EXISTS == 0)
        };

        let mut ranges: Vec<Range<u64>> = Vec::new();
        for start in (allocation.start..allocation.end()).step_by(PAGE_BYTES as usize) {
            let page = start..allocation.end().min(start + PAGE_BYTES);
            match ranges.last_mut() {
                _ if page_map.as_ref().is_some_and(|page_map| is_untouched(page_map, &page)) => {}
                Some(last) if last.end == start => last.end = page.end,
                _ => ranges.push(page),
            }
        }
        ranges
    }
}
