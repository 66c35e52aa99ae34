//! How the host's time was spent. Nothing here affects a result.

use serde::{Deserialize, Serialize};
use std::time::Duration;

/// Core counts for which a speed-up is projected.
const PROJECTED_CORES: [usize; 5] = [2, 4, 8, 16, 64];
/// What a projection charges each window for its barrier and its exchange of mail.
const PROJECTED_BARRIER_NANOSECONDS: u64 = 1_000;

/// One thread's time, in seconds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerStatistics {
    /// Running islands, delivering mail and doing the hook's parallel phase.
    pub busy_seconds: f64,
    /// Waiting for other workers or for the serial phase, or left idle because the work was too little to share.
    pub waiting_seconds: f64,
}

/// Where the host's time went, inside [`Simulation::run`](crate::Simulation::run).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HostStatistics {
    /// Elapsed time.
    pub wall_seconds: f64,
    /// Time between windows, when one thread works: estimated from a sample of the windows, like the next two.
    pub serial_seconds: f64,
    /// The sum over windows of the slowest island's time.
    pub critical_path_seconds: f64,
    /// Core counts, and the speed-up over one core if each window's islands were spread evenly.
    pub projected_speed_ups: Vec<(usize, f64)>,
    /// Time between runs in which their owner gathered statistics, if it says.
    pub statistics_seconds: f64,
    /// Windows run. Those in which nothing happens are skipped.
    pub windows: u64,
    /// How often islands were dealt out anew.
    pub rebalances: u64,
    /// Each thread.
    pub workers: Vec<WorkerStatistics>,
}

/// The host nanoseconds of one window's islands.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub work: u64,
    pub longest: u64,
}

impl Sample {
    #[inline]
    pub fn add(&mut self, other: Sample) {
        (self.work, self.longest) = (self.work + other.work, self.longest.max(other.longest));
    }

    /// The least time in which `cores` could run the window.
    pub fn span(self, cores: usize) -> u64 {
        self.longest.max(self.work / cores as u64)
    }
}

#[derive(Default)]
pub(super) struct Meter {
    pub wall: Duration,
    /// The part of `wall` in which the first worker ran alone.
    pub alone: Duration,
    pub windows: u64,
    pub rebalances: u64,
    timed_windows: u64,
    work: u64,
    longest: u64,
    serial: u64,
    projected: [u64; PROJECTED_CORES.len()],
}

impl Meter {
    pub fn add_window(&mut self, sample: Sample) {
        self.timed_windows += 1;
        self.work += sample.work;
        self.longest += sample.longest;
        for (projected, cores) in self.projected.iter_mut().zip(PROJECTED_CORES) {
            *projected += sample.work.min(sample.span(cores) + PROJECTED_BARRIER_NANOSECONDS);
        }
    }

    /// Adds the serial time that followed a timed window.
    pub fn add_serial(&mut self, time: Duration) {
        self.serial += time.as_nanos() as u64;
    }

    /// The statistics, given how long each worker was busy while they ran together.
    pub fn statistics(&self, busy: impl Iterator<Item = Duration>) -> HostStatistics {
        let scaled =
            |nanoseconds: u64| nanoseconds as f64 * 1e-9 * self.windows as f64 / self.timed_windows.max(1) as f64;
        let speed_up =
            |projected: u64| (self.work + self.serial).max(1) as f64 / (projected + self.serial).max(1) as f64;
        let worker = |(index, busy): (usize, Duration)| {
            let busy = if index == 0 { busy + self.alone } else { busy };
            WorkerStatistics {
                busy_seconds: busy.as_secs_f64(),
                waiting_seconds: self.wall.saturating_sub(busy).as_secs_f64(),
            }
        };
        HostStatistics {
            wall_seconds: self.wall.as_secs_f64(),
            serial_seconds: scaled(self.serial),
            critical_path_seconds: scaled(self.longest),
            projected_speed_ups: PROJECTED_CORES.into_iter().zip(self.projected.map(speed_up)).collect(),
            statistics_seconds: 0.0,
            windows: self.windows,
            rebalances: self.rebalances,
            workers: busy.enumerate().map(worker).collect(),
        }
    }
}
