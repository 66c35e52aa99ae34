//! Runs lowered kernels, a warp at a time.
//!
//! Each SM has a `Core`, which one thread at a time drives. Between two commits a core changes only its own state:
//! its stores to device memory wait in a log that its own loads see, and all that concerns another SM waits in an
//! outbox. A commit applies both in an order that no thread count can change.

mod access;
mod atomic;
mod barrier;
mod block;
pub(crate) mod builtin;
mod call;
mod cluster;
pub(crate) mod code;
mod collective;
mod commit;
mod context;
mod core;
mod diagnose;
mod executor;
mod fault;
mod footprint;
mod launch;
mod log;
mod outbox;
mod rows;
mod run;
mod services;
mod spin;
mod storage;
pub(crate) mod transfer;
mod view;
mod warp;
pub(crate) mod window;

pub use fault::{FaultKind, Trap};
pub use view::WarpView;
#[doc(hidden)]
pub use {
    self::core::Core,
    commit::Committed,
    executor::{CoreGuard, Executor, ExecutorState},
    fault::{Fault, Place},
    launch::{Launch, Location},
    services::{DeviceLaunch, DeviceStream},
};

#[doc(inline)]
pub use crate::isa::Row;

/// The most local memory that a thread can have, as in CUDA.
#[doc(hidden)]
pub const MAX_STACK_BYTES: u32 = 512 << 10;
/// The most calls that a thread can have in progress.
#[doc(hidden)]
pub const MAX_CALL_DEPTH: u32 = 16_384;
/// The most warps that an SM can hold.
#[doc(hidden)]
pub const MAX_WARP_SLOTS: usize = 64;

/// The bits that are set, from the lowest.
fn ones(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        bit
    })
}
