//! The run loop: conservative windows over islands, on one thread or many.
//!
//! No message between islands arrives in the window in which it was sent, so islands run a window at a time in any
//! order. Queues are ordered by arrival and sender, never by delivery, so neither that order nor the thread shows.

mod balance;
mod barrier;
mod cell;
mod checkpoint;
mod conductor;
mod crew;
mod deadlock;
mod hook;
mod host;
mod island;
mod links;
mod panics;
mod pool;
mod post;
mod simulation;
mod stride;
mod worker;

pub use conductor::Outcome;
pub use hook::{Epoch, EpochHook};
pub use host::{HostStatistics, WorkerStatistics};
pub use links::LinkStatistics;
pub use simulation::{Simulation, Threads};

/// What the barrier is made of. The model checker puts its own in their place.
mod sync {
    pub use std::hint::spin_loop;
    pub use std::sync::atomic::AtomicUsize;
    pub use std::sync::{Condvar, Mutex};
    pub use std::thread::yield_now;

    /// About a millisecond, which is how long a virtual machine can take to wake a sleeping thread.
    pub const SPINS: usize = 1 << 15;
}
