//! Prefetching the host's own memory. The state of a GPU is many times the size of the host's caches.

use heddle_engine::{Context, Cycle};

const HOST_LINE_BYTES: usize = 64;

#[inline]
fn warm_byte(byte: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no visible effect, and every x86-64 has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch(byte.cast(), std::arch::x86_64::_MM_HINT_T0)
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = byte;
}

/// Asks the host to start loading the first and the last byte of `value`.
#[inline]
pub(crate) fn warm<T: ?Sized>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<u8>();
    warm_byte(first);
    warm_byte(first.wrapping_add(size_of_val(value).saturating_sub(1)));
}

/// Asks the host to start loading all of `values`.
#[inline]
pub(crate) fn warm_all<T>(values: &[T]) {
    let first = values.as_ptr().cast::<u8>();
    let lead = if align_of::<T>() >= HOST_LINE_BYTES { 0 } else { first.addr() % HOST_LINE_BYTES };
    for offset in (0..lead + size_of_val(values)).step_by(HOST_LINE_BYTES) {
        warm_byte(first.wrapping_sub(lead).wrapping_add(offset));
    }
}

/// Recognises a component's first wake-up in each window.
#[derive(Default)]
pub(crate) struct WindowStart(Cycle);

impl WindowStart {
    #[inline]
    pub fn is_new(&mut self, context: &Context) -> bool {
        std::mem::replace(&mut self.0, context.limit()) != context.limit()
    }
}
