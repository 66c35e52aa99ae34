//! The life of a launch: admitted, started, run, complete.

use std::sync::Arc;
use std::time::Instant;

use heddle_engine::{JobId, Time};
use heddle_ptx::KernelInfo;
use heddle_ptx::exec::{Committed, DeviceStream};
use heddle_ptx::machine::LaunchId;

use super::functional::{Functional, ROUND_CYCLES};
use super::launch::Launch;
use super::observe::LineProfile;
use super::warm_up::RecentLines;
use super::{ActiveLaunch, Gpu, GpuError, GpuEvent, KernelRecord, LaunchOptions, LinkRecord, Mode};
use crate::dispatch::{Completion, Start};
use crate::sm::{Sm, SmParameters};

impl Gpu {
    pub(super) fn admit(
        &mut self,
        info: Arc<KernelInfo>,
        options: LaunchOptions,
        parent: Option<(LaunchId, DeviceStream)>,
    ) -> Result<LaunchId, GpuError> {
        let id = LaunchId(self.schedule.next_id);
        let mut launch = Launch::new(id, info, options, self.properties())?;
        if options.mode == Mode::Timed {
            self.timed()?;
            self.check_units(id, &launch.info)?;
        }
        let (name, number) = &mut self.schedule.latest_kernel;
        if *name != launch.state.record.name {
            (*name, *number) = (launch.state.record.name.clone(), number.wrapping_add(1));
        }
        launch.state.kernel_number = *number;
        self.schedule.next_id += 1;
        self.schedule.families.add(id, parent);
        self.launches.insert(id, launch);
        Ok(id)
    }

    /// Refuses a kernel that some SM can't issue.
    fn check_units(&self, id: LaunchId, info: &Arc<KernelInfo>) -> Result<(), GpuError> {
        let launch = self.shared.executor.begin_launch(id, info.clone())?;
        self.shared.executor.end_launch(id);
        let mut pipes: Vec<_> =
            self.graph.nodes_of::<Sm>().filter_map(|sm| Some(&sm.parameters::<SmParameters>()?.pipes)).collect();
        pipes.dedup();
        pipes.into_iter().try_for_each(|pipes| self.shared.program(&launch, pipes).map(drop))
    }

    pub(super) fn start_what_may(&mut self) -> Result<(), GpuError> {
        while self.schedule.running < self.device.concurrent_kernels
            && let Some(&id) = self.schedule.families.startable.front()
            && let Some(mode) = self.launches.get(&id).map(|launch| launch.state.record.mode)
            && (self.schedule.running == 0 || self.schedule.mode == mode)
        {
            self.schedule.families.startable.pop_front();
            self.start(id, mode)?;
        }
        Ok(())
    }

    /// Makes the launch known to the executor and the SMs.
    pub(super) fn activate(&mut self, id: LaunchId, profile: Option<LineProfile>) -> Result<(), GpuError> {
        let Some(Launch { info, state }) = self.launches.get(&id) else { return Ok(()) };
        let launch = self.shared.executor.begin_launch(id, info.clone())?;
        let is_profiled = self.options.observe.lines && state.record.mode == Mode::Timed;
        let profile = profile.or_else(|| is_profiled.then(|| LineProfile::new(launch.code())));
        let traced_from = state.started_at.filter(|_| self.options.observe.trace.takes_kernel(&state.record.name));
        let (needs, kernel_number) = (state.shape.needs, state.kernel_number);
        self.shared.add_launch(id, ActiveLaunch { launch, needs, kernel_number, profile, traced_from });
        Ok(())
    }

    fn start(&mut self, id: LaunchId, mode: Mode) -> Result<(), GpuError> {
        let by_device = self.schedule.families.parent(id).is_some();
        let Some(Launch { state, .. }) = self.launches.get_mut(&id) else { return Ok(()) };
        match self.timed.as_mut().filter(|_| mode == Mode::Timed) {
            Some(timed) => {
                if self.schedule.running == 0 {
                    for requests in self.functional.recent_lines.iter_mut().flat_map(RecentLines::take) {
                        timed.warm_up(&requests)?;
                    }
                    timed.catch_up(self.schedule.now)?;
                    if self.options.cold_caches && !by_device {
                        timed.reset()?;
                    }
                }
                timed.start(Start { grid: state.shape, by_device });
                self.schedule.now = self.schedule.now.max(timed.simulation.now());
                if !self.options.observe.omit_counters {
                    let began = Instant::now();
                    state.links = timed.simulation.link_statistics();
                    self.gathering += began.elapsed();
                }
            }
            None => self.functional.start(state.shape),
        }
        (state.started_at, state.is_running) = (Some(self.schedule.now), true);
        state.record.start_nanoseconds = nanoseconds(self.schedule.now);
        self.schedule.running += 1;
        self.schedule.mode = mode;
        self.activate(id, None)
    }

    pub(super) fn advance_timed(&mut self, until: Time) -> Result<(), GpuError> {
        let timed = self.timed()?;
        let step = timed.run(until)?;
        let stuck =
            (step.is_idle && step.completed.is_empty() && step.commits.is_empty()).then(|| timed.simulation.waits());
        self.schedule.now = self.timed()?.simulation.now().max(self.now());
        for commit in step.commits {
            self.act_on(commit)?;
        }
        for Completion { launch, cycles, activity, blocks, .. } in step.completed {
            if let Some(Launch { state, .. }) = self.launches.get_mut(&launch) {
                (state.record.activity, state.record.blocks) = (activity, blocks);
                self.has_run(launch, cycles);
            }
        }
        stuck.map_or(Ok(()), |components| Err(self.deadlock(components)))
    }

    pub(super) fn advance_functional(&mut self) -> Result<(), GpuError> {
        let round = self.functional.round(&self.shared, self.schedule.now, self.clock, &mut self.pool);
        self.schedule.now += self.clock.time_of(ROUND_CYCLES);
        let is_stuck = round.is_stuck && round.committed.fault.is_none();
        self.act_on(round.committed)?;
        round.finished.into_iter().for_each(|launch| self.has_run(launch, 0));
        if is_stuck { Err(self.deadlock(Vec::new())) } else { Ok(()) }
    }

    fn deadlock(&self, components: Vec<String>) -> GpuError {
        const COMPONENTS_SHOWN: usize = 12;
        let more = components.len().saturating_sub(COMPONENTS_SHOWN);
        let shown = components.into_iter().take(COMPONENTS_SHOWN).chain((more > 0).then(|| format!("and {more} more")));
        GpuError::Deadlock(
            shown.fold(format!("nothing can go on.\n  {}", self.describe()), |text, line| text + "\n  " + &line),
        )
    }

    fn act_on(&mut self, commit: Committed) -> Result<(), GpuError> {
        let events = &mut self.schedule.events;
        events.extend((!commit.printed.is_empty()).then_some(GpuEvent::Printed(commit.printed)));
        events.extend(commit.warnings.into_iter().map(GpuEvent::Warning));
        if let Some(fault) = commit.fault {
            let ancestors = std::iter::successors(Some(fault.launch), |&id| self.schedule.families.parent(id));
            let launch = ancestors.last().unwrap_or(fault.launch);
            self.schedule.events.push(GpuEvent::Faulted { launch, fault });
            let finished =
                |record: KernelRecord| GpuEvent::Finished { launch: LaunchId(record.launch), record: Box::new(record) };
            let aborted = self.abort();
            self.schedule.events.extend(aborted.into_iter().map(finished));
            return Ok(());
        }
        for child in commit.launches {
            if let Some(Launch { state, .. }) = self.launches.get(&child.parent) {
                let options = LaunchOptions { mode: state.record.mode, priority: state.shape.priority };
                self.admit(Arc::new(child.info), options, Some((child.parent, child.stream)))?;
            }
        }
        Ok(())
    }

    /// The launch's own blocks have ended, `cycles` after it started if it was timed.
    fn has_run(&mut self, id: LaunchId, cycles: u64) {
        self.close_record(id, cycles);
        for (completed, parent) in self.schedule.families.has_run(id) {
            if let Some(record) = self.complete(completed, parent, completed != id) {
                self.schedule.events.push(GpuEvent::Finished { launch: completed, record: Box::new(record) });
            }
        }
    }

    /// Takes a running launch off the SMs, and gathers its own figures.
    fn close_record(&mut self, id: LaunchId, cycles: u64) {
        let others = self.launches.iter().filter(|(other, launch)| **other != id && launch.state.is_running);
        let live: Vec<_> = others.map(|(other, _)| JobId(other.0)).collect();
        let Some(Launch { state, .. }) = self.launches.get_mut(&id).filter(|launch| launch.state.is_running) else {
            return;
        };
        state.is_running = false;
        self.schedule.running -= 1;
        let (record, active) = (&mut state.record, self.shared.remove_launch(id));
        let Some(timed) = self.timed.as_mut().filter(|_| record.mode == Mode::Timed) else {
            record.nanoseconds = nanoseconds(self.schedule.now) - record.start_nanoseconds;
            (record.warp_instructions, record.thread_instructions) = self.functional.take_executed(id);
            return;
        };
        let (began, elapsed) = (Instant::now(), self.clock.time_of(cycles));
        (record.cycles, record.nanoseconds) = (cycles, nanoseconds(elapsed));
        let counted = timed.simulation.take_statistics(JobId(id.0), &live);
        record.warp_instructions = counted.total("Sm", "warp_instructions");
        record.thread_instructions = counted.total("Sm", "thread_instructions");
        if !self.options.observe.omit_counters {
            record.count(counted, &self.array_sizes, &self.shared.properties);
            let links = timed.simulation.link_statistics().into_iter().zip(std::mem::take(&mut state.links));
            record.links = links.map(|(now, before)| LinkRecord::of(&now.since(&before), elapsed)).collect();
        }
        if let Some((active, profile)) = active.as_ref().and_then(|active| Some((active, active.profile.as_ref()?))) {
            record.lines = profile.lines(&active.launch);
        }
        self.gathering += began.elapsed();
    }

    /// Forgets a complete launch. Its record goes to its parent, or is returned if it has none.
    fn complete(&mut self, id: LaunchId, parent: Option<LaunchId>, was_outlasted: bool) -> Option<KernelRecord> {
        let state = self.launches.remove(&id)?.state;
        let mut record = state.record;
        if was_outlasted && let Some(started_at) = state.started_at {
            let elapsed = self.now() - started_at;
            record.nanoseconds = nanoseconds(elapsed);
            record.cycles = if record.mode == Mode::Timed { self.clock.cycle_at(elapsed) } else { 0 };
        }
        record.children.sort_by_key(|child| child.launch);
        match parent.and_then(|parent| self.launches.get_mut(&parent)) {
            Some(parent) => parent.state.record.children.push(record),
            None => return Some(record),
        }
        None
    }

    /// Drops every incomplete launch, and returns the statistics so far of those that the host made.
    pub fn abort(&mut self) -> Vec<KernelRecord> {
        let ids: Vec<_> = self.launches.keys().copied().collect();
        if ids.is_empty() {
            return Vec::new();
        }
        self.shared.executor.abort();
        for &id in &ids {
            let started_at = self.launches.get(&id).and_then(|launch| launch.state.started_at).unwrap_or(self.now());
            self.close_record(id, self.clock.cycle_at(self.now() - started_at));
        }
        let families = std::mem::take(&mut self.schedule.families);
        let mut records: Vec<_> =
            ids.iter().rev().filter_map(|&id| self.complete(id, families.parent(id), false)).collect();
        records.reverse();
        self.functional = Functional::new(&self.shared.properties, self.functional.recent_lines.take());
        if self.timed.as_mut().is_some_and(|timed| timed.reset().is_err()) {
            // The next timed launch builds the components again, and reports what is wrong.
            self.timed = None;
        }
        records
    }
}

fn nanoseconds(time: Time) -> f64 {
    time.0 as f64 / 1e6
}
