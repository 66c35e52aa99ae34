//! How long requests hold a cache's tags, data banks and atomic unit.

use heddle_engine::{Cycle, Result, ensure};
use heddle_ptx::machine::Arithmetic;
use serde::{Deserialize, Serialize};

use super::parameters::CacheParameters;
use crate::memory::{Request, SECTOR_BYTES};

/// The pipeline's time is counted in these parts of a cycle.
const TICKS: u64 = 64;

/// How many cycles of work the pipeline takes in advance. It saves wake-ups, and stands for its input buffer.
const LOOK_AHEAD: Cycle = 8;

/// How long requests hold the pipeline, in [`TICKS`].
#[derive(Serialize, Deserialize)]
pub(super) struct Pipeline {
    free: u64,
    tag: u64,
    sector: u64,
    atomic_sector: u64,
    atomic_turn: u64,
    atomic_return: u64,
    double_sector: u64,
    float_turn: u64,
    /// The line of the last floating-point atomic, and when its result is ready.
    last_float: (u64, u64),
}

impl Pipeline {
    pub fn new(parameters: &CacheParameters) -> Result<Self> {
        let ticks = |name: &str, amount: u32, rate: f64| -> Result<u64> {
            ensure!(rate >= 1e-3, "`{name}` must be at least 0.001, not {rate}");
            Ok((f64::from(amount) * TICKS as f64 / rate).round() as u64)
        };
        Ok(Self {
            free: 0,
            tag: ticks("tag_rate", 1, parameters.tag_rate)?,
            sector: ticks("data_rate", SECTOR_BYTES, parameters.data_rate)?,
            atomic_sector: ticks("atomic_rate", SECTOR_BYTES, parameters.atomic_rate)?,
            atomic_turn: (parameters.atomic_overhead.min(1e6) * TICKS as f64).round() as u64,
            atomic_return: (parameters.atomic_return.min(1e6) * TICKS as f64).round() as u64,
            double_sector: (parameters.double_atomic_overhead.min(1e6) * TICKS as f64).round() as u64,
            float_turn: u64::from(parameters.float_atomic_latency) * TICKS,
            last_float: (0, 0),
        })
    }

    /// When to come back, if it can't take another request `now`.
    #[inline(always)]
    pub fn full_until(&self, now: Cycle) -> Option<Cycle> {
        (self.free / TICKS > now + LOOK_AHEAD).then(|| self.free / TICKS - LOOK_AHEAD / 4)
    }

    /// Passes a request through. Returns the cycle of its last turn, and how many cycles it added to the work.
    #[inline(always)]
    pub fn pass(&mut self, request: &Request, performs_atomic: bool, now: Cycle) -> (Cycle, u64) {
        let start = self.free.max(now * TICKS);
        let last_turn = if performs_atomic {
            self.free = self.perform(request, start);
            self.free.saturating_sub(self.atomic_turn + self.atomic_sector).max(start)
        } else {
            self.free = start + self.tag.max(u64::from(request.sectors.count()) * self.sector);
            start
        };
        (last_turn / TICKS, self.free / TICKS - start / TICKS)
    }

    /// When an atomic that reaches the unit at `start` leaves it.
    fn perform(&mut self, request: &Request, start: u64) -> u64 {
        let turns = u64::from(request.depth.max(1));
        let work =
            (turns * self.tag).max(turns * self.atomic_turn + u64::from(request.sector_turns()) * self.atomic_sector);
        let returned = if request.operation.is_answered() { request.sectors.count().saturating_sub(1) } else { 0 };
        let work = work + u64::from(returned) * self.atomic_return;
        let work = match request.arithmetic {
            Arithmetic::Integer => return start + work,
            Arithmetic::Double => work + u64::from(request.sector_turns()) * self.double_sector,
            Arithmetic::Float => work,
        };
        let (line, ready) = self.last_float;
        let start = if line == request.address { start.max(ready) } else { start };
        self.last_float = (request.address, start + turns * self.float_turn);
        start + work.max((turns - 1) * self.float_turn + self.atomic_sector)
    }
}
