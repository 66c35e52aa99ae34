//! One step of the devices: start what is due, simulate up to what is due next, finish what has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::command::{Origin, Task, Work};
use super::{ContextId, State};
use crate::error::{Error, Result};
use crate::graph::{Branch, Control, Plan};
use crate::hardware::Report;
use crate::records::{self, Direction, Record};
use crate::time::Time;
use crate::timeline::{TaskId, Turn};

/// The longest that kernels run before other host threads get the lock and progress is reported.
const SLICE: Time = Time::microseconds(10);
/// What it takes to decide a conditional node. A loop must take time, or a poll would never return from it.
const BRANCH_TIME: Time = Time::microseconds(1);
/// How often a value that only the host can still change is looked at.
const VALUE_WAIT_INTERVAL: Duration = Duration::from_millis(1);

/// What a step came to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Moved,
    /// Only the host can let things go on; it is worth looking again at this instant.
    StalledUntil(Instant),
    /// There is nothing to do until the host acts.
    Idle,
}

/// What the tasks of the timeline are doing.
#[derive(Default)]
pub(super) struct Activity {
    /// Kernels and host functions on the timeline, started or not.
    kernels: usize,
    host_functions: usize,
    running_kernels: BTreeSet<TaskId>,
    /// When each kernel or copy under way began.
    started: BTreeMap<TaskId, Time>,
    value_waits: Vec<TaskId>,
    /// When each copy engine is next free, by device and engine.
    engines: BTreeMap<(usize, u32), Time>,
}

impl Activity {
    pub(super) fn has_kernels(&self) -> bool {
        self.kernels > 0
    }

    pub(super) fn has_host_functions(&self) -> bool {
        self.host_functions > 0
    }

    /// The tally that such work counts towards.
    pub(super) fn tally(&mut self, work: &Work) -> Option<&mut usize> {
        match work {
            Work::Kernel(_) => Some(&mut self.kernels),
            Work::Host(_) => Some(&mut self.host_functions),
            _ => None,
        }
    }
}

impl State {
    pub(super) fn has_work_before(&self, time: Time) -> bool {
        self.host_functions.grace().is_some()
            || self.timeline.next_due().is_some_and(|due| due <= time)
            || (!self.activity.running_kernels.is_empty() && self.timeline.now() < time)
    }

    /// Does the next thing, going no further in time than `limit`.
    pub(super) fn step(&mut self, limit: Time) -> Step {
        if let Some(deadline) = self.host_functions.grace() {
            return Step::StalledUntil(deadline);
        }
        self.reporter.host.free_runs += self.host_functions.newly_overdue();
        self.check_value_waits();
        if !self.has_work_before(limit) {
            let is_watching = !self.activity.value_waits.is_empty();
            return if is_watching { Step::StalledUntil(Instant::now() + VALUE_WAIT_INTERVAL) } else { Step::Idle };
        }
        match self.timeline.take_due() {
            Some((id, Turn::Start)) => self.start(id),
            Some((id, Turn::Finish)) => self.finish(id),
            None => {
                let next = self.timeline.next_due().unwrap_or(Time::NEVER).min(limit);
                if self.activity.running_kernels.is_empty() {
                    self.timeline.advance_to(next);
                } else if self.demand.is_running_free && !self.hardware.can_advance() {
                    return Step::Idle;
                } else {
                    let allowed = Time(self.selector.nanoseconds_left(self.devices[0].properties.core_hertz));
                    self.simulate(next.min(self.timeline.now() + SLICE.min(allowed)));
                }
            }
        }
        Step::Moved
    }

    fn start(&mut self, id: TaskId) {
        let Some(Task { origin, work }) = self.timeline.get(id) else { return };
        let (context, now) = (origin.context, self.timeline.now());
        let status = self.status_of(context);
        match work {
            Work::Host(function) => {
                // Kernels' output comes before whatever the function prints.
                self.reporter.flush_console();
                if let Err(error) = self.host_functions.call(id, function.clone(), status) {
                    self.fail(context, error);
                    self.retire(id);
                }
            }
            Work::Kernel(launch) if status.is_ok() => {
                match (self.selector.starting(launch, &self.devices[origin.device].memory))
                    .and_then(|mode| self.hardware.start(id, origin.device, now, launch, mode))
                {
                    Ok(()) => {
                        self.activity.running_kernels.insert(id);
                        self.activity.started.insert(id, now);
                    }
                    Err(error) => {
                        self.fail(context, error);
                        self.retire(id);
                    }
                }
            }
            Work::Transfer(transfer) if status.is_ok() => {
                let engine = match transfer.direction {
                    Direction::HostToDevice => 0,
                    Direction::DeviceToHost => 1,
                    _ => 2,
                } % self.devices[origin.device].properties.copy_engines.max(1);
                let free_at = self.activity.engines.entry((origin.device, engine)).or_default();
                let start = now.max(*free_at);
                *free_at = start + self.hardware.transfer_time(origin.device, transfer);
                self.timeline.schedule(id, *free_at, Turn::Finish);
                self.activity.started.insert(id, start);
            }
            Work::Branch(branch) if status.is_ok() => {
                if let Err(error) = self.take_branch(id, Origin { submitted: now, ..*origin }, &branch.clone()) {
                    self.fail(context, error);
                    self.retire(id);
                }
            }
            Work::AwaitValue(_) => self.activity.value_waits.push(id),
            // A marker, or work of a context that has failed.
            _ => drop(self.retire(id)),
        }
    }

    /// Runs the body that a conditional node's value chooses, and comes back to the node after it.
    fn take_branch(&mut self, id: TaskId, origin: Origin, branch: &Branch<Plan>) -> Result {
        let Some(body) = branch.choose(self.hardware.peek(id, &branch.question())?) else {
            self.retire(id);
            return Ok(());
        };
        let end = self.add_plan(Origin { submitted: origin.submitted + BRANCH_TIME, ..origin }, body, &[])?;
        if let Some(task) = self.timeline.restart_after(id, &end).filter(|_| branch.control != Control::While) {
            task.work = Work::Marker;
        }
        Ok(())
    }

    /// Ends a task whose length was known. A copy moves its bytes now.
    fn finish(&mut self, id: TaskId) {
        let Some((Task { origin, work: Work::Transfer(transfer) }, start)) = self.retire(id) else { return };
        if self.status_of(origin.context).is_err() {
            return;
        }
        match self.hardware.transfer(id, &transfer) {
            Ok(()) => self.reporter.write(Record::Copy(records::Copy {
                direction: transfer.direction,
                bytes: transfer.bytes(),
                device: origin.device,
                stream: origin.stream,
                start_nanoseconds: start.0,
                end_nanoseconds: self.timeline.now().0,
            })),
            Err(error) => self.fail(origin.context, error),
        }
    }

    fn simulate(&mut self, until: Time) {
        let began = Instant::now();
        let (now, reports) = self.hardware.advance(until);
        self.selector.ran_for(now.0.saturating_sub(self.timeline.now().0));
        self.timeline.advance_to(now);
        for report in reports {
            self.take_report(report, false);
        }
        let ended = Instant::now();
        self.reporter.host.simulation_seconds += (ended - began).as_secs_f64();
        if let Some(&oldest) = self.activity.running_kernels.first() {
            self.report_progress(oldest, ended);
        }
        self.stop_at_limit();
    }

    /// `is_cut_short` if the report is of a kernel that a limit stopped.
    pub(super) fn take_report(&mut self, report: Report, is_cut_short: bool) {
        match report {
            Report::Printed(text) => self.reporter.print(&text),
            Report::Warning(text) => self.reporter.warn(&text),
            Report::Failed(id, error) => {
                if let Some(task) = self.timeline.get(id) {
                    self.fail(task.origin.context, error);
                }
            }
            Report::Finished(id, statistics) => {
                let Some((Task { origin, work: Work::Kernel(launch) }, start)) = self.retire(id) else { return };
                self.selector.ended(&launch, &statistics);
                self.reporter.write(Record::Kernel(Box::new(records::Kernel {
                    launch: launch.ordinal,
                    device: origin.device,
                    stream: origin.stream,
                    start_nanoseconds: start.0,
                    end_nanoseconds: self.timeline.now().0,
                    unfinished: is_cut_short,
                    statistics: *statistics,
                })));
            }
        }
    }

    pub(super) fn check_value_waits(&mut self) {
        for id in std::mem::take(&mut self.activity.value_waits) {
            let Some(Task { origin, work: Work::AwaitValue(wait) }) = self.timeline.get(id) else { continue };
            let has_failed = self.status_of(origin.context).is_err();
            if has_failed || self.hardware.peek(id, wait).is_ok_and(|value| wait.is_over(value)) {
                self.retire(id);
            } else {
                self.activity.value_waits.push(id);
            }
        }
    }

    /// Takes a task off the timeline, and gives it back with the time at which it began.
    fn retire(&mut self, id: TaskId) -> Option<(Task, Time)> {
        let task = self.timeline.finish(id)?;
        if let Some(tally) = self.activity.tally(&task.work) {
            *tally -= 1;
        }
        self.activity.running_kernels.remove(&id);
        Some((task, self.activity.started.remove(&id).unwrap_or(self.timeline.now())))
    }

    /// The sticky error of a context, if it has one.
    pub(crate) fn status_of(&self, context: ContextId) -> Result {
        self.contexts.get(context)?.failure.clone().map_or(Ok(()), Err)
    }

    /// Makes an error sticky. The rest of the context's work ends without running.
    fn fail(&mut self, context: ContextId, error: Error) {
        self.reporter.explain(&error);
        if let Ok(context) = self.contexts.get_mut(context) {
            context.failure.get_or_insert(error);
        }
    }

    /// Gives up on every context and all its work, so that no call waits for ever.
    pub(super) fn abandon_all(&mut self, error: &Error) {
        for context in self.contexts.select(|_| true) {
            self.fail(context, error.clone());
        }
        for id in self.timeline.tasks().map(|(id, _)| id).collect::<Vec<_>>() {
            self.retire(id);
        }
    }
}
