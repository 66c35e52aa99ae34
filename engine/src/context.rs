//! What a component can see and do while it is awake.

use crate::port::{InputState, Outbox, OutputState};
use crate::{Clock, Cycle, Error, NEVER, Time};

/// The engine's side of one component.
pub(crate) struct PortStates {
    /// The earliest cycle that the component has asked to be woken at.
    pub timer: Cycle,
    /// The cycle of its last wake-up.
    pub woken: Cycle,
    pub clock: Clock,
    pub inputs: Box<[InputState]>,
    pub outputs: Box<[OutputState]>,
}

/// What components have asked of the run as a whole.
#[derive(Default)]
pub(crate) struct Signals {
    pub stop: bool,
    pub failure: Option<Error>,
}

/// The present cycle, and the way to ports and timers.
pub struct Context<'a> {
    pub(crate) now: Cycle,
    pub(crate) limit: Cycle,
    /// The time of cycle 0.
    pub(crate) origin: Time,
    pub(crate) ports: &'a mut PortStates,
    pub(crate) outbox: &'a mut Outbox,
    pub(crate) signals: &'a mut Signals,
}

impl Context<'_> {
    /// The present cycle of the component's own clock, counted from the start or the last
    /// [`reset`](crate::Simulation::reset).
    #[inline(always)]
    pub fn now(&self) -> Cycle {
        self.now
    }

    /// The present time, which a reset doesn't take back.
    #[inline(always)]
    pub fn time(&self) -> Time {
        self.origin + self.ports.clock.time_of(self.now)
    }

    /// The component's clock.
    #[inline(always)]
    pub fn clock(&self) -> Clock {
        self.ports.clock
    }

    /// Asks to be woken at `cycle`, or at the next cycle if that has passed.
    ///
    /// Only the earliest request is kept, until it is due. A component with several deadlines asks for its earliest
    /// at the end of every wake-up.
    #[inline(always)]
    pub fn wake_at(&mut self, cycle: Cycle) {
        self.ports.timer = self.ports.timer.min(cycle.max(self.now + 1));
    }

    /// Asks to be woken `cycles` from now, like [`wake_at`](Self::wake_at).
    #[inline(always)]
    pub fn wake_in(&mut self, cycles: Cycle) {
        self.wake_at(self.now.saturating_add(cycles));
    }

    /// The first cycle that this wake-up may not reach. All that arrives before it is already queued. It is the end
    /// of the window for a component alone in its island, and otherwise the next cycle.
    #[inline(always)]
    pub fn limit(&self) -> Cycle {
        self.limit
    }

    /// Moves the present forward without returning, for a component that works through a window in one loop.
    ///
    /// # Panics
    /// If `cycle` has passed, or isn't before the [`limit`](Self::limit).
    #[inline(always)]
    pub fn advance_to(&mut self, cycle: Cycle) {
        assert!(self.now <= cycle && cycle < self.limit, "advanced to a cycle outside the window");
        self.now = cycle;
    }

    /// Makes [`Simulation::run`](crate::Simulation::run) return at the end of this epoch.
    pub fn stop(&mut self) {
        self.signals.stop = true;
    }

    /// Ends the run with an error, to which the engine adds the component and the cycle.
    #[cold]
    pub fn fail(&mut self, error: impl Into<Error>) {
        self.signals.failure.get_or_insert(error.into());
        self.limit = self.now + 1;
    }

    /// Starts a wake-up at `cycle`.
    #[inline(always)]
    pub(crate) fn begin(&mut self, cycle: Cycle) {
        (self.now, self.ports.woken) = (cycle, cycle);
        if self.ports.timer <= cycle {
            self.ports.timer = NEVER;
        }
    }

    /// The cycle of the next wake-up, as far as is known.
    #[inline(always)]
    pub(crate) fn next_wake(&mut self) -> Cycle {
        let PortStates { timer, woken, inputs, outputs, .. } = self.ports;
        let message = inputs.iter().fold(*timer, |next, input| next.min(input.next_wake(*woken)));
        outputs.iter_mut().fold(message, |next, output| next.min(output.next_wake(*woken))).max(self.now + 1)
    }
}
