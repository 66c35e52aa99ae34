//! Which CUDA runtime the program was built for. Some symbols keep their name across versions and change their meaning.

use std::sync::atomic::{AtomicU32, Ordering};

/// The version that heddle reports as its driver's, and assumes of a runtime until told otherwise.
pub(crate) const NEWEST: u32 = 13000;

static RUNTIME: AtomicU32 = AtomicU32::new(NEWEST);

/// Says which runtime the program expects, as `CUDART_VERSION` counts: 12000 for `libcudart.so.12`, 9020 for
/// `libcudart.so.9.2`.
pub fn set_runtime_version(version: u32) {
    RUNTIME.store(version, Ordering::Relaxed);
}

pub(crate) fn runtime_version() -> u32 {
    RUNTIME.load(Ordering::Relaxed)
}
