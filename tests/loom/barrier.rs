//! The engine's barrier, in every interleaving with a few pre-emptions.

#[path = "../../engine/src/run/barrier.rs"]
mod barrier;

mod sync {
    pub use loom::hint::spin_loop;
    pub use loom::sync::atomic::AtomicUsize;
    pub use loom::sync::{Condvar, Mutex};
    pub use loom::thread::yield_now;

    /// One look, so that both the spinning and the sleeping path are taken.
    pub const SPINS: usize = 1;
}

use std::sync::Arc;

use loom::cell::Cell;

const ROUNDS: usize = 2;

/// Loom reports any access to these cells that the barrier doesn't order.
struct Shared {
    barrier: barrier::Barrier,
    contributions: Vec<Cell<usize>>,
    total: Cell<usize>,
}

// SAFETY: that the barrier makes this true is what is being checked.
unsafe impl Sync for Shared {}

fn take_part(shared: &Shared, index: usize) {
    for round in 1..=ROUNDS {
        shared.contributions[index].set(round);
        shared.barrier.wait(|| shared.total.set(shared.contributions.iter().map(Cell::get).sum()));
        assert_eq!(shared.total.get(), round * shared.contributions.len());
    }
}

#[test]
fn the_last_thread_sees_all_and_all_see_it_and_none_sleeps_for_ever() {
    for (threads, preemption_bound) in [(2, Some(4)), (3, Some(1))] {
        let mut model = loom::model::Builder::new();
        model.preemption_bound = preemption_bound;
        model.check(move || {
            let contributions = (0..threads).map(|_| Cell::new(0)).collect();
            let shared =
                Arc::new(Shared { barrier: barrier::Barrier::new(threads), contributions, total: Cell::new(0) });
            let spawn = |index| {
                let shared = shared.clone();
                loom::thread::spawn(move || take_part(&shared, index))
            };
            let helpers: Vec<_> = (1..threads).map(spawn).collect();
            take_part(&shared, 0);
            helpers.into_iter().for_each(|helper| helper.join().unwrap());
        });
    }
}
