//! Blocks and launches on an SM: their arrival, their end, and what the dispatcher is told.

use std::sync::Arc;

use heddle_engine::{Context, Cycle, JobId, Result};
use heddle_ptx::machine::LaunchId;
use serde::{Deserialize, Serialize};

use super::counters::Stall;
use super::instructions::InstructionCache;
use super::program::Program;
use super::replay::Timer;
use super::slots::set_of;
use super::warp::{Target, Waiter};
use super::{Sm, WarpId};
use crate::dispatch::{News, Order};
use crate::gpu::ActiveLaunch;
use crate::memory::Origin;

/// A launch that has had a block on this SM, and has not ended.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Resident {
    /// None if this place is free.
    pub id: Option<LaunchId>,
    #[serde(skip)]
    pub launch: Option<Arc<ActiveLaunch>>,
    #[serde(skip)]
    pub program: Program,
    pub code: InstructionCache,
    /// Warp instructions that the dispatcher has not been told of.
    pub unreported: u64,
    blocks: u32,
    active_since: Cycle,
    arguments_at: Cycle,
    carve_out: u32,
}

impl Sm {
    pub(super) fn take_orders(&mut self, context: &mut Context) {
        while let Some((_, order)) = self.dispatcher.input.recv(context) {
            let obeyed = match order {
                Order::Run { launch, block } => self.start_block(launch, block, context.now()),
                Order::Drain { launch } => {
                    self.resident(launch, context.now()).map(|resident| self.drain(launch, resident))
                }
            };
            if let Err(error) = obeyed {
                context.fail(error);
            }
        }
    }

    /// The place of `launch` on this SM, which it is given if it has none.
    fn resident(&mut self, launch: LaunchId, now: Cycle) -> Result<usize> {
        if let Some(known) = self.residents.iter().position(|resident| resident.id == Some(launch)) {
            return Ok(known);
        }
        let at = self.residents.iter().position(|resident| resident.id.is_none()).unwrap_or_else(|| {
            self.residents.push(Resident::default());
            self.residents.len() - 1
        });
        let arguments_at = now + u64::from(self.parameters.argument_latency);
        self.residents[at] = Resident { id: Some(launch), arguments_at, ..Resident::default() };
        let active = self.attach(at)?;
        self.residents[at].carve_out = self.parameters.capacity().carve_out(&active.needs);
        // The instruction cache keeps the last kernel.
        self.residents[at].code = match &self.last_code {
            Some((kernel, code)) if *kernel == active.kernel_number => code.clone(),
            _ => InstructionCache::new(&self.residents[at].program.code, &self.parameters),
        };
        let running = self.residents.iter().filter(|resident| resident.blocks > 0).map(|resident| resident.carve_out);
        let carve_out = running.fold(self.residents[at].carve_out, u32::max);
        self.l1.restart(self.parameters.l1.size - carve_out);
        Ok(at)
    }

    /// Looks up the code of the launch at place `at`, which a checkpoint leaves out.
    pub(super) fn attach(&mut self, at: usize) -> Result<Arc<ActiveLaunch>> {
        let resident = &mut self.residents[at];
        let active = resident.id.and_then(|id| self.shared.launch(id)).ok_or("ordered to run an unknown launch")?;
        resident.program =
            self.shared.program(&active.launch, &self.parameters.pipes).map_err(|error| error.to_string())?;
        Ok(resident.launch.insert(active).clone())
    }

    fn start_block(&mut self, launch: LaunchId, index: u64, now: Cycle) -> Result<()> {
        let at = self.resident(launch, now)?;
        let resident = &mut self.residents[at];
        let active = resident.launch.as_ref().ok_or("ordered to run an unknown launch")?;
        let (block, warps) = self.slots.take(active.needs.warps());
        // Workers share the count of references, so it is left alone if it can be.
        if !Arc::ptr_eq(&self.programs[block], &resident.program.ops) {
            self.programs[block] = resident.program.ops.clone();
        }
        self.shared.executor.core(self.index).start_block(&active.launch, index, block, &warps);
        self.blocks[block] = set_of(&warps);
        self.woken &= !set_of(&warps);
        if resident.blocks == 0 {
            resident.active_since = now;
        }
        resident.blocks += 1;
        self.counters.of(JobId(launch.0)).blocks += 1;

        let reads_arguments = !active.launch.info().arguments.is_empty();
        let first_issue = now + u64::from(self.parameters.block_latency);
        let first_issue = if reads_arguments { first_issue.max(resident.arguments_at) } else { first_issue };
        for &slot in &warps {
            self.next_warp_at = self.next_warp_at.max(first_issue) + u64::from(self.parameters.warp_interval);
            self.warps[usize::from(slot)].start(JobId(launch.0), at as u16, (block as u8, index), self.next_warp_at);
            self.ages.insert(slot.into(), self.live.count_ones());
            self.live |= 1 << slot;
            self.arrivals[usize::from(slot)] = self.warps_started;
            self.warps_started = self.warps_started.wrapping_add(1);
            self.extension.iter_mut().for_each(|extension| extension.started(now, WarpId(slot)));
            self.set_timer(self.next_warp_at.max(now + 1) - 1, Timer::Resume(slot, Stall::Fetch));
        }
        Ok(())
    }

    /// Frees the warp's slot, and its block's if it is the last, at `cycle`.
    pub(super) fn retire(&mut self, index: usize, cycle: Cycle) {
        let warp = &self.warps[index];
        let cycle = cycle.max(warp.since);
        self.live &= !(1 << index);
        self.ages.remove(index);
        let counters = self.counters.of(warp.job);
        counters.stall[Stall::Drain] += cycle - warp.since;
        counters.warp_cycles += cycle - warp.started_at;
        self.extension.iter_mut().for_each(|extension| extension.finished(cycle, WarpId(index as u8)));

        let mut core = self.shared.executor.core(self.index);
        let block_is_done = core.retire(index);
        self.woken |= core.take_woken();
        if block_is_done {
            self.slots.release(warp.block.into(), self.blocks[usize::from(warp.block)]);
            let resident = &mut self.residents[usize::from(warp.resident)];
            resident.blocks -= 1;
            if resident.blocks == 0 {
                counters.active_cycles += cycle - resident.active_since;
            }
            let (launch, warp_instructions) = (LaunchId(warp.job.0), std::mem::take(&mut resident.unreported));
            self.news.push_back(News::Finished { launch, block: warp.block_index, warp_instructions });
        }
    }

    /// Makes sure that the launch's stores are performed, before the dispatcher calls it complete.
    fn drain(&mut self, launch: LaunchId, resident: usize) {
        let mut origin = Origin::default();
        (origin.launch, origin.sm) = (launch.0, self.index as u16);
        self.l1.fence(origin, Waiter::new(0, Target::Drain(resident as u16)));
    }

    pub(super) fn drain_reply(&mut self, at: usize) {
        let resident = std::mem::take(&mut self.residents[at]);
        self.last_code = resident.launch.map(|active| (active.kernel_number, resident.code));
        self.news.extend(resident.id.map(|launch| News::Drained { launch }));
    }

    pub(super) fn report_progress(&mut self) {
        for resident in self.residents.iter_mut().filter(|resident| resident.unreported > 0) {
            let warp_instructions = std::mem::take(&mut resident.unreported);
            self.news.extend(resident.id.map(|launch| News::Issued { launch, warp_instructions }));
        }
    }

    #[inline]
    pub(super) fn send_news(&mut self, context: &mut Context) {
        while let Some(&news) = self.news.front()
            && self.dispatcher.output.try_send(context, 0, news)
        {
            self.news.pop_front();
        }
    }
}
