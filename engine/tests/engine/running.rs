//! Stopping, the epoch hook and statistics by job.

use crate::model::{Client, finish, simulation};
use heddle_engine::{Epoch, EpochHook, JobId, NodeId, Outcome, Time};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

#[test]
fn a_run_returns_at_the_end_of_an_epoch() {
    let mut simulation = simulation(&["client[1].stops=true", "client[1].requests=5"], 1);
    let epoch = simulation.graph().epoch();
    assert_eq!((simulation.run(Time(1)).unwrap(), simulation.now()), (Outcome::Reached, epoch));
    assert_eq!((simulation.run(Time::NEVER).unwrap(), simulation.now().0 % epoch.0), (Outcome::Stopped, 0));
    assert_eq!(simulation.component::<Client>(NodeId(1)).unwrap().answered, 5);
    assert_eq!(simulation.run(Time::NEVER).unwrap(), Outcome::Idle);
}

#[test]
fn windows_without_events_are_skipped() {
    let mut simulation = simulation(&["server.latency=1 ms", "client.requests=1"], 1);
    assert!(finish(&mut simulation).0 > Time::from_seconds(1e-3));
    assert!(simulation.host_statistics().windows < 12);
}

/// Gives the first client one more request whenever it has none left, up to ten.
#[derive(Default)]
struct Feeder {
    cells: AtomicUsize,
    epochs: Mutex<Vec<Time>>,
}

impl EpochHook for Feeder {
    fn has_parallel_work(&self) -> bool {
        true
    }

    fn parallel(&self, shard: usize, shards: usize) {
        self.cells.fetch_add((shard..60).step_by(shards).count(), Relaxed);
    }

    fn serial(&self, epoch: &mut Epoch) {
        assert_eq!(self.cells.swap(0, Relaxed), 60);
        self.epochs.lock().unwrap().push(epoch.now());
        let client = epoch.component::<Client>(NodeId(0)).unwrap();
        if client.answered == 10 {
            epoch.stop();
        } else if client.answered == client.parameters.requests {
            epoch.component_mut::<Client>(NodeId(0)).unwrap().parameters.requests += 1;
        }
    }
}

#[test]
fn the_hook_runs_at_the_same_times_on_any_threads() {
    let epochs = [1, 2, 4].map(|threads| {
        let (mut simulation, hook) = (simulation(&["client.requests=1"], threads), Arc::new(Feeder::default()));
        simulation.set_hook(hook.clone());
        assert_eq!(simulation.run(Time::NEVER).unwrap(), Outcome::Stopped);
        assert_eq!(simulation.totals().total("client[0]", "answers"), 10);
        hook.epochs.lock().unwrap().clone()
    });
    assert!(epochs[0] == epochs[1] && epochs[0] == epochs[2]);
}

#[test]
fn overlapping_jobs_are_counted_apart() {
    let mut simulation = simulation(&["client.requests=5"], 1);
    let totals = finish(&mut simulation).1;
    let first = simulation.take_statistics(JobId(0), &[JobId(1)]);
    assert_eq!((first.total("client", "answers"), first.histogram("Client", "latency").count()), (9, 9));
    assert_eq!(simulation.statistics(JobId(0)).groups, []);
    assert_eq!(simulation.take_statistics(JobId(1), &[]).total("client", "answers"), 6);
    assert_eq!(simulation.totals(), totals);
}
