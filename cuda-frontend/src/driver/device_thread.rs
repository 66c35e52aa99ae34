//! The thread that runs the devices: for host calls that wait, and by itself when the host spins.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use heddle_ptx::isa::FloatEnvironment;
use parking_lot::MutexGuard;

use super::step::Step;
use super::{Shared, State};
use crate::error::Code;
use crate::time::Time;
use crate::timeline::Ticket;

/// How long the devices stand still for a host that makes no call, or for a host function that does not return.
pub(super) const PATIENCE: Duration = Duration::from_millis(50);
/// Reserved, not touched. Lowering recurses over the program's PTX.
const STACK_BYTES: usize = 256 << 20;

/// What a host call waits for.
#[derive(Clone)]
pub(super) enum Goal {
    Finished(Ticket),
    /// Nothing is left to simulate before this time.
    Reached(Time),
}

impl Goal {
    pub(super) fn is_met(&self, state: &State) -> bool {
        match self {
            Self::Finished(ticket) => ticket.finished().is_some(),
            Self::Reached(time) => !state.has_work_before(*time),
        }
    }

    /// The time beyond which the devices need not run for it.
    pub(super) fn limit(&self) -> Time {
        match self {
            Self::Finished(_) => Time::NEVER,
            Self::Reached(time) => *time,
        }
    }
}

/// What the host wants of the device thread.
#[derive(Default)]
pub(super) struct Demand {
    goals: BTreeMap<u64, Goal>,
    /// When the last call ended, if the host could now be spinning on something that the devices do.
    quiet_since: Option<Instant>,
    pub is_running_free: bool,
    pub closing: bool,
}

impl Demand {
    pub(super) fn add(&mut self, goal: Goal) -> u64 {
        let waiter = self.goals.last_key_value().map_or(0, |(last, _)| last + 1);
        self.goals.insert(waiter, goal);
        waiter
    }

    pub(super) fn remove(&mut self, waiter: u64) {
        self.goals.remove(&waiter);
    }
}

impl State {
    /// Restarts the wait for a spinning host, and says whether the device thread must wake to know of it.
    pub(super) fn note_end_of_call(&mut self) -> bool {
        let may_spin = !self.timeline.is_empty()
            && (self.activity.has_host_functions() || self.address_space().has_host_visible());
        let was_watching = self.demand.quiet_since.is_some();
        self.demand.quiet_since = may_spin.then(Instant::now);
        self.demand.is_running_free = false;
        (may_spin && !was_watching) || !self.demand.goals.is_empty()
    }

    /// Takes a step if anyone wants one.
    fn serve(&mut self) -> Step {
        let unmet = self.demand.goals.values().filter(|goal| !goal.is_met(self));
        if let Some(limit) = unmet.map(Goal::limit).max() {
            self.demand.is_running_free = false;
            return self.step(limit);
        }
        match self.demand.quiet_since.map(|since| since + PATIENCE) {
            Some(_) if self.timeline.is_empty() => {
                self.demand.quiet_since = None;
                Step::Idle
            }
            // A call whose goal is met is about to return: the host is not spinning.
            Some(_) if !self.demand.goals.is_empty() => Step::StalledUntil(Instant::now() + PATIENCE),
            Some(deadline) if Instant::now() < deadline => Step::StalledUntil(deadline),
            Some(_) => {
                self.reporter.host.free_runs += u64::from(!self.demand.is_running_free);
                self.demand.is_running_free = true;
                self.step(Time::NEVER)
            }
            None => Step::Idle,
        }
    }
}

pub(super) fn spawn(shared: Arc<Shared>) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().name("heddle-device".into()).stack_size(STACK_BYTES).spawn(move || run(&shared))
}

fn run(shared: &Shared) {
    let _floats = FloatEnvironment::enter();
    let mut state = shared.state.lock();
    while !state.demand.closing {
        let step = catch_unwind(AssertUnwindSafe(|| state.serve())).unwrap_or_else(|_| {
            state.abandon_all(&Code::Unknown.because("the simulation stopped at the internal error above").fatal());
            Step::Moved
        });
        if state.demand.goals.values().any(|goal| goal.is_met(&state)) {
            shared.hosts.notify_all();
        }
        match step {
            Step::Moved => MutexGuard::bump(&mut state),
            Step::StalledUntil(deadline) => drop(shared.device.wait_until(&mut state, deadline)),
            Step::Idle => shared.device.wait(&mut state),
        }
    }
}
