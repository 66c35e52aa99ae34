//! heddle's heap. The CUDA program keeps its own `malloc`.
//!
//! A simulation makes many thousands of small objects in its first moments, which mimalloc takes in huge pages. Larger
//! ones are mostly queues with room to spare, which costs nothing only in the system's small pages.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

const LEAST_LARGE_BYTES: usize = 4096;

struct BySize;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

#[inline(always)]
fn is_large(layout: Layout) -> bool {
    layout.size() >= LEAST_LARGE_BYTES
}

// SAFETY: a block is freed or grown with the layout that it was given, and so by the allocator that made it.
unsafe impl GlobalAlloc for BySize {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that both allocators ask for.
        unsafe { if is_large(layout) { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { if is_large(layout) { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { if is_large(layout) { System.dealloc(block, layout) } else { MiMalloc.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller promises that the new layout is valid. Both blocks have the bytes that are copied.
        unsafe {
            let new = Layout::from_size_align_unchecked(bytes, old.align());
            match (is_large(old), is_large(new)) {
                (true, true) => System.realloc(block, old, bytes),
                (false, false) => MiMalloc.realloc(block, old, bytes),
                _ => {
                    let moved = self.alloc(new);
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, bytes.min(old.size()));
                        self.dealloc(block, old);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn contents_survive_growing_and_shrinking_across_the_sizes() {
        let mut numbers = Vec::new();
        (0..10_000u32).for_each(|number| numbers.push(number));
        assert!(numbers.iter().copied().eq(0..10_000));
        numbers.truncate(100);
        numbers.shrink_to_fit();
        assert!(numbers.iter().copied().eq(0..100));
    }
}
