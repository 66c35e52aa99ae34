//! A host call in progress, and the ways in which it can wait.

use std::ops::{Deref, DerefMut};

use heddle_ptx::isa::FloatEnvironment;
use parking_lot::MutexGuard;

use super::device_thread::Goal;
use super::step::Step;
use super::{Shared, State};
use crate::time::Time;
use crate::timeline::Ticket;

/// What every call costs the simulated host.
const CALL_TIME: Time = Time::microseconds(1);
/// What a query costs it besides, if the answer would be "not ready".
const POLL_TIME: Time = Time::microseconds(10);
/// How long the devices run on at exit, if a kernel could be waiting for a host that is gone.
const PATIENCE_AT_EXIT: Time = Time::microseconds(10_000);

/// The driver's state, held for one host call.
pub(crate) struct Host<'a> {
    state: MutexGuard<'a, State>,
    shared: &'a Shared,
    /// Modules are compiled on the caller's thread.
    _floats: FloatEnvironment,
}

impl<'a> Host<'a> {
    pub(super) fn new(shared: &'a Shared) -> Self {
        Self { state: shared.state.lock(), shared, _floats: FloatEnvironment::enter() }
    }

    pub(super) fn count_call(&mut self) {
        self.host_time += CALL_TIME;
        self.reporter.host.api_calls += 1;
    }

    /// Runs the devices until a task has finished, and moves the host's clock to that moment.
    pub(crate) fn wait(&mut self, ticket: &Ticket) {
        self.run_until(&Goal::Finished(ticket.clone()));
        self.host_time = self.host_time.max(ticket.finished().unwrap_or_default());
    }

    /// Lets a fixed time pass unless all these tasks have finished, and says whether they have by then.
    pub(crate) fn poll(&mut self, tickets: &[Ticket]) -> bool {
        let finished_by = |time| tickets.iter().all(|ticket| ticket.finished_by(time));
        self.check_value_waits();
        self.run_until(&Goal::Reached(self.host_time));
        if !finished_by(self.host_time) {
            self.host_time += POLL_TIME;
            self.run_until(&Goal::Reached(self.host_time));
        }
        let ends = tickets.iter().map(Ticket::finished).collect::<Option<Vec<_>>>();
        ends.inspect(|ends| self.poll_until(ends.iter().copied().max().unwrap_or_default())).is_some()
    }

    /// Work that the devices ran ahead to has finished, since the host may have seen its results. The host's clock
    /// moves as if it had polled for it, and so is the same whether they ran ahead or not.
    fn poll_until(&mut self, end: Time) {
        for step in [CALL_TIME, POLL_TIME].into_iter().cycle() {
            if self.host_time >= end {
                break;
            }
            self.host_time += step;
        }
    }

    /// Runs what the program left queued at its exit, so that it is counted, and writes the last records.
    ///
    /// As on the hardware, what those kernels print is lost.
    pub(crate) fn wind_up(&mut self) {
        self.reporter.close_console();
        if !self.activity.has_host_functions() {
            let may_never_end = self.address_space().has_host_visible();
            let end = if may_never_end { self.host_time + PATIENCE_AT_EXIT } else { Time::NEVER };
            self.run_until(&Goal::Reached(end));
        }
        if self.activity.has_kernels() {
            self.reporter.warn("the program exited with kernels unfinished; they are not in the statistics");
        }
        if let Err(error) = self.hardware.close(false) {
            self.reporter.write(crate::records::Record::Fatal(error.to_string()));
        }
        self.close_ranges();
        self.write_totals();
    }

    fn run_until(&mut self, goal: &Goal) {
        // Only kernels need the device thread's stack, so copies and events save the hand-over.
        while !goal.is_met(self) && !self.activity.has_kernels() && self.step(goal.limit()) == Step::Moved {}
        if !goal.is_met(self) {
            let waiter = self.demand.add(goal.clone());
            while !goal.is_met(self) {
                self.shared.device.notify_one();
                self.shared.hosts.wait(&mut self.state);
            }
            self.demand.remove(waiter);
        }
        self.reporter.flush_console();
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        if self.note_end_of_call() {
            self.shared.device.notify_one();
        }
    }
}

impl Deref for Host<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Host<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}
