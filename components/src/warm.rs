//! Prefetching the host's own memory. The state of a GPU is many times the size of the host's caches.

use heddle_engine::{Context, Cycle};

/// Asks the host to start loading all of `value`.
#[inline(always)]
pub(crate) fn warm<T: ?Sized>(value: &T) {
    heddle_engine::prefetch(value, usize::MAX);
}

/// Recognises a component's first wake-up in each window.
#[derive(Default)]
pub(crate) struct WindowStart(Cycle);

impl WindowStart {
    #[inline(always)]
    pub fn is_new(&mut self, context: &Context) -> bool {
        std::mem::replace(&mut self.0, context.limit()) != context.limit()
    }
}
