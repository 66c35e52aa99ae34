//! A published study: spatial multitasking, after Adriaens, Compton, Kim and Schulte, "The Case for GPGPU Spatial
//! Multitasking" (HPCA 2012), with the shares set from measurements as the kernels run.
//!
//! The hardware runs a second kernel only on what the first leaves free. Here two kernels divide the SMs, and the
//! boundary keeps moving one way while one kernel's IPC gains more than the other's loses. So a kernel that waits for
//! memory gives up SMs that it had no use for. Try it with `--set dispatcher.policy=DivideByIpc`.

use heddle_components::dispatch::{BlockDispatch, Grid, Placement};
use heddle_engine::{Cycle, Policy, Result, ensure, parameters, register_policy};
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

parameters! {
    struct DivideParameters {
        /// How long the kernels are measured before the SMs are divided anew. They start with half each.
        interval: u64 [cycles] = 10_000,
    }
}

#[derive(Serialize, Deserialize)]
struct Division {
    launches: [LaunchId; 2],
    /// The first launch has the SMs below this.
    boundary: usize,
    /// How the boundary last moved.
    step: isize,
    since: Cycle,
    /// What each launch had issued by then.
    issued: [u64; 2],
    /// Each launch's rate in the interval before.
    ipc: [f64; 2],
}

#[derive(Serialize, Deserialize)]
struct DivideByIpc {
    interval: Cycle,
    division: Option<Division>,
}

register_policy!(DivideByIpc as dyn BlockDispatch, "Divides the SMs between two kernels by their measured IPC.");

impl DivideByIpc {
    fn boundary(&mut self, now: Cycle, grids: [&Grid; 2], sms: usize) -> usize {
        let (launches, issued) = (grids.map(Grid::id), grids.map(Grid::warp_instructions));
        self.division.take_if(|old| old.launches != launches);
        let step = sms.div_ceil(16) as isize;
        let even = Division { launches, boundary: sms / 2, step: -step, since: now, issued, ipc: [0.0; 2] };
        let division = self.division.get_or_insert(even);
        if now - division.since >= self.interval {
            let ipc =
                [0, 1].map(|kernel| (issued[kernel] - division.issued[kernel]) as f64 / (now - division.since) as f64);
            // The product weighs each kernel's change by its own rate, however the two rates compare.
            if ipc[0] * ipc[1] < division.ipc[0] * division.ipc[1] {
                division.step = -division.step;
            }
            let boundary = division.boundary.saturating_add_signed(division.step).clamp(1, sms - 1);
            *division = Division { boundary, since: now, issued, ipc, ..*division };
        }
        division.boundary
    }
}

impl Policy<dyn BlockDispatch> for DivideByIpc {
    type Parameters = DivideParameters;

    fn build(DivideParameters { interval }: DivideParameters, _: &()) -> Result<Self> {
        ensure!(interval > 0, "`interval` must be at least 1");
        Ok(Self { interval, division: None })
    }
}

impl BlockDispatch for DivideByIpc {
    fn choose(&mut self, now: Cycle, placement: &Placement) -> Option<(LaunchId, usize)> {
        let sms = placement.sms();
        let emptiest = |grid: &Grid, range: std::ops::Range<usize>| {
            let sm = range.filter(|&sm| placement.fits(grid, sm)).min_by_key(|&sm| grid.blocks_on(sm))?;
            Some((grid.id(), sm))
        };
        let mut waiting = placement.grids().iter().filter(|grid| grid.blocks_waiting() > 0);
        let first = waiting.next()?;
        let Some(second) = waiting.next().filter(|_| sms > 1) else { return emptiest(first, 0..sms) };
        let boundary = self.boundary(now, [first, second], sms);
        emptiest(first, 0..boundary).or_else(|| emptiest(second, boundary..sms))
    }
}
