//! When a kernel's instructions reach the SM.

use heddle_engine::Cycle;
use heddle_ptx::machine::{MachineCode, OpIndex};
use serde::{Deserialize, Serialize};

use super::parameters::SmParameters;

/// Time is counted in these parts of a cycle.
const TICKS: u64 = 16;
/// A kernel that doesn't fit is cached in chunks of so many instructions.
const CHUNK: u32 = 64;

/// One kernel's view of the instruction cache.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct InstructionCache {
    /// The fetch runs ahead in layout order, and has come so far.
    frontier: OpIndex,
    /// Where the detours begin, which are short and taken to be at hand.
    end: OpIndex,
    free_at: u64,
    near_ticks: u64,
    distant_ticks: u64,
    prefetched: u32,
    /// The chunk in each place and when it came. A kernel that fits needs none, since nothing leaves.
    chunks: Vec<Option<(u32, u64)>>,
}

impl InstructionCache {
    pub fn new(code: &MachineCode, parameters: &SmParameters) -> Self {
        let end = code.ops.len() as OpIndex - code.detour_ops;
        let fits = end <= parameters.cached_instructions.min(parameters.prefetched_instructions);
        let ticks = |cycles: f64| (cycles * TICKS as f64).round() as u64;
        Self {
            end,
            near_ticks: ticks(parameters.cold_instruction),
            distant_ticks: ticks(parameters.distant_instruction),
            prefetched: parameters.prefetched_instructions,
            chunks: vec![None; if fits { 0 } else { parameters.cached_instructions.div_ceil(CHUNK) as usize }],
            ..Self::default()
        }
    }

    /// When the operations `first..end`, of which the first is wanted at `cycle`, will have been fetched.
    #[inline]
    pub fn fetch(&mut self, first: OpIndex, end: OpIndex, cycle: Cycle) -> Cycle {
        if first >= self.end {
            return 0;
        }
        if !self.chunks.is_empty() {
            return self.fetch_chunks(first, end, cycle);
        }
        if end > self.frontier {
            let cold = u64::from(end - first.max(self.frontier));
            (self.frontier, self.free_at) = (end, self.free_at.max(cycle * TICKS) + cold * self.near_ticks);
        }
        self.free_at.saturating_sub(u64::from(self.frontier - end) * self.near_ticks) / TICKS
    }

    #[inline(never)]
    fn fetch_chunks(&mut self, first: OpIndex, end: OpIndex, cycle: Cycle) -> Cycle {
        let (mut latest, places) = (0, self.chunks.len());
        for chunk in first / CHUNK..end.div_ceil(CHUNK) {
            let place = &mut self.chunks[chunk as usize % places];
            place.take_if(|(held, _)| *held != chunk);
            let (_, came_at) = place.get_or_insert_with(|| {
                let is_distant = chunk * CHUNK >= self.frontier.max(self.prefetched);
                let ticks = if is_distant { self.distant_ticks } else { self.near_ticks };
                self.frontier = self.frontier.max((chunk + 1) * CHUNK);
                self.free_at = self.free_at.max(cycle * TICKS) + u64::from(CHUNK) * ticks;
                (chunk, self.free_at)
            });
            latest = latest.max(*came_at);
        }
        latest / TICKS
    }
}

#[cfg(test)]
mod tests {
    use heddle_ptx::machine::{MachineOp, Unit};

    use super::*;

    /// The cycles for each instruction, on two trips through a loop of so many.
    fn trips(length: u32) -> [f64; 2] {
        let mut code = MachineCode::default();
        code.ops = vec![MachineOp::new("NOP", Unit::Control, [], []); length as usize];
        let (mut cache, mut now) = (InstructionCache::new(&code, &SmParameters::default()), 0);
        [(); 2].map(|()| {
            let start = now;
            now = now.max(cache.fetch(0, length, now));
            ((now - start) as f64 / f64::from(length) * 10.0).round() / 10.0
        })
    }

    #[test]
    fn only_a_loop_that_fits_is_fetched_once() {
        assert_eq!([trips(2048), trips(4096), trips(8192)], [[2.6, 0.0], [2.6, 2.6], [8.3, 2.6]]);
    }
}
