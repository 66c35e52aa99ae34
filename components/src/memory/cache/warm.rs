//! Prefetching the host's own memory. The state of a GPU's caches is many times the size of the host's.

/// Asks the host to start loading the first and the last byte of `value`.
#[inline]
pub(super) fn warm<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in [0, size_of::<T>().saturating_sub(1)] {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: a prefetch has no visible effect, and every x86-64 has SSE.
        unsafe { _mm_prefetch(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset), _MM_HINT_T0) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
