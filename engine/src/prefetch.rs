//! Asks the host to fetch memory ahead of its use. All that was last touched a window ago has left its cache.

const LINE_BYTES: usize = 64;

/// Starts to fetch the lines of `value`, up to `limit` bytes of it.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T, limit: usize) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    let misalignment = start.addr() % LINE_BYTES;
    let bytes = size_of_val(value).min(limit);
    for offset in (0..bytes + misalignment).step_by(LINE_BYTES) {
        prefetch_line(start.wrapping_add(offset));
    }
}

/// Starts to fetch the line at `address`, which need not be valid. It asks for the second-level cache: a
/// host drops requests for the first when many are under way.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch_line<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads and writes nothing, and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T1);
    }
}
