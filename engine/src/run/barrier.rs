//! A barrier that spins briefly, then sleeps.

use super::sync::{AtomicUsize, Condvar, Mutex, SPINS, spin_loop, yield_now};
use crossbeam::utils::CachePadded;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// Set in `state` by a thread that is about to sleep. The other bits count rounds.
const SLEEPERS: usize = 1;
/// On a busy host the thread that we wait for may need our core.
const SPINS_PER_YIELD: usize = 128;

pub(super) struct Barrier {
    threads: usize,
    arrived: CachePadded<AtomicUsize>,
    state: CachePadded<AtomicUsize>,
    bed: Mutex<()>,
    alarm: Condvar,
}

impl Barrier {
    pub fn new(threads: usize) -> Barrier {
        let counter = || CachePadded::new(AtomicUsize::new(0));
        Barrier { threads, arrived: counter(), state: counter(), bed: Mutex::new(()), alarm: Condvar::new() }
    }

    /// Waits for all the threads. The last to arrive runs its `alone` before any goes on.
    pub fn wait(&self, alone: impl FnOnce()) {
        let round = self.state.load(Relaxed) & !SLEEPERS;
        if self.arrived.fetch_add(1, AcqRel) + 1 == self.threads {
            alone();
            self.arrived.store(0, Relaxed);
            if self.state.swap(round.wrapping_add(2), AcqRel) & SLEEPERS != 0 {
                // A sleeper holds the lock from setting its flag until it waits.
                drop(self.bed.lock());
                self.alarm.notify_all();
            }
            return;
        }
        let is_over = |state: usize| state & !SLEEPERS != round;
        if spin_until(|| is_over(self.state.load(Acquire))) {
            return;
        }
        let mut bed = self.bed.lock().unwrap_or_else(PoisonError::into_inner);
        while !is_over(self.state.load(Acquire)) && !is_over(self.state.fetch_or(SLEEPERS, AcqRel)) {
            bed = self.alarm.wait(bed).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

/// Waits a short while for something that another thread does, and says whether it has.
pub(super) fn spin_until(is_done: impl Fn() -> bool) -> bool {
    for spin in 1..=SPINS {
        if is_done() {
            return true;
        }
        if spin % SPINS_PER_YIELD == 0 { yield_now() } else { spin_loop() }
    }
    false
}
