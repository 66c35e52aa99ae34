//! What happens between windows: one thread ends epochs and picks the next window.

use super::balance::Balancer;
use super::crew::Crew;
use super::hook::{Epoch, EpochHook};
use super::host::Meter;
use super::panics;
use super::post::Post;
use super::worker::Window;
use crate::port::Stride;
use crate::{Error, Graph, Result, Time};
use std::sync::Arc;
use std::time::Instant;

/// One window in this many is timed. A prime, so as not to fall in step with the model.
const WINDOWS_PER_SAMPLE: u64 = 13;

/// Why [`Simulation::run`](crate::Simulation::run) returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It reached the time that it was given.
    Reached,
    /// A component or the hook asked it to stop.
    Stopped,
    /// Nothing is left to happen. [`Simulation::deadlock`](crate::Simulation::deadlock) says if something should.
    Idle,
}

/// What the workers do next.
#[derive(Clone, Copy)]
pub(super) enum Step {
    Window(Window),
    /// The hook's parallel phase.
    Commit,
    /// Another number of workers takes over.
    Regroup,
    /// The run is over, with an outcome or a failure.
    Finish(Outcome),
}

pub(super) struct Conductor {
    pub graph: Arc<Graph>,
    pub crew: Crew,
    pub hook: Option<Arc<dyn EpochHook>>,
    /// The time of cycle 0. All other times here count from it.
    pub origin: Time,
    /// The end of the last epoch.
    pub now: Time,
    pub until: Time,
    pub failure: Option<Error>,
    pub meter: Meter,
    balancer: Balancer,
    previous: Step,
    /// The end of the last window's epoch.
    epoch_end: Time,
    /// Whether a component has run since the hook did.
    epoch_is_open: bool,
    stop: bool,
    timing: bool,
}

impl Conductor {
    pub fn new(graph: Arc<Graph>, crew: Crew, always_share: bool) -> Conductor {
        Conductor {
            balancer: Balancer::new(&graph, always_share),
            graph,
            crew,
            hook: None,
            origin: Time::ZERO,
            now: Time::ZERO,
            until: Time::ZERO,
            failure: None,
            meter: Meter::default(),
            previous: Step::Regroup,
            epoch_end: Time::ZERO,
            epoch_is_open: false,
            stop: false,
            timing: false,
        }
    }

    /// The first end of an epoch at or after `time`, which counts from the start of the simulation.
    pub fn boundary_from(&self, time: Time) -> Time {
        Time((time - self.origin).0.checked_next_multiple_of(self.graph.epoch().0).unwrap_or(u64::MAX))
    }

    /// Takes in the last step's results and picks the next. `settle` delivers all the mail that is under way.
    pub fn next_step(&mut self, mut settle: impl FnMut(&mut Crew)) -> Step {
        let start = self.timing.then(Instant::now);
        self.previous = self.choose(&mut settle);
        if let Step::Finish(_) = self.previous {
            settle(&mut self.crew);
            (self.stop, self.epoch_is_open, self.timing) = (false, false, false);
        }
        if let Some(start) = start {
            self.meter.add_serial(start.elapsed());
        }
        self.previous
    }

    fn choose(&mut self, settle: &mut impl FnMut(&mut Crew)) -> Step {
        if let Step::Window(window) = self.previous {
            self.gather(window);
        }
        if self.failure.is_none() && self.epoch_is_open && self.crew.next_event() >= self.epoch_end {
            if !matches!(self.previous, Step::Commit) && self.call_hook(|hook, _| hook.has_parallel_work()) {
                return Step::Commit;
            }
            self.call_hook(|hook, epoch| hook.serial(epoch));
            (self.now, self.epoch_is_open) = (self.epoch_end, false);
        }
        if self.failure.is_some() || (self.stop && !self.epoch_is_open) {
            return Step::Finish(Outcome::Stopped);
        }
        if self.crew.next_event() == Time::NEVER {
            return Step::Finish(Outcome::Idle);
        }
        if self.crew.next_event() >= self.until {
            self.now = self.now.max(self.until);
            return Step::Finish(Outcome::Reached);
        }
        if let Some((owners, active)) = self.balancer.review(&mut self.crew) {
            let regroup = active != self.crew.active;
            settle(&mut self.crew);
            self.crew.assign(owners, active);
            self.meter.rebalances += 1;
            if regroup {
                return Step::Regroup;
            }
        }
        Step::Window(self.next_window())
    }

    fn gather(&mut self, window: Window) {
        let (summary, stop) = self.crew.gather(window.stride);
        self.epoch_is_open |= summary.ran;
        self.stop |= stop;
        if window.timed {
            self.meter.add_window(summary.sample);
            self.balancer.add_window(summary.sample, self.crew.workers.len());
        }
        if let Some(failure) = summary.failure {
            let node = self.graph.node(failure.node);
            let subject = format!("{} ({}), at cycle {}", node.path(), node.kind().name, failure.cycle);
            self.failure = Some(failure.error.about(subject));
        }
    }

    /// The window of the next event. Windows lie on a fixed grid, so where runs pause makes no difference.
    /// The islands of double stride run each pair of windows between the other islands' first and second.
    fn next_window(&mut self) -> Window {
        let (event, epoch, window) = (self.crew.next_event().0, self.graph.epoch().0, self.graph.window().0);
        let into_epoch = event % epoch;
        let epoch_start = Time(event - into_epoch);
        self.epoch_end = epoch_start + Time(epoch);
        self.meter.windows += 1;
        self.timing = self.meter.windows.is_multiple_of(WINDOWS_PER_SAMPLE);
        let pair = into_epoch / window / 2 * 2;
        let [middle, end] = [1, 2].map(|windows| self.epoch_end.min(epoch_start + Time((pair + windows) * window)));
        let (stride, end) = match self.crew.next_events {
            [single, _] if single < middle => (Stride::Single, middle),
            [_, double] if double < end => (Stride::Double, end),
            _ => (Stride::Single, end),
        };
        Window { end, stride, origin: self.origin, timed: self.timing }
    }

    fn call_hook<R: Default>(&mut self, call: impl FnOnce(&dyn EpochHook, &mut Epoch) -> R) -> R {
        let Some(hook) = &self.hook else { return R::default() };
        let (origin, end) = (self.origin, self.epoch_end);
        let mut epoch = Epoch { graph: &self.graph, crew: &mut self.crew, stop: &mut self.stop, origin, end };
        let result = panics::catch(|| call(&**hook, &mut epoch));
        self.note_hook(result)
    }

    /// Keeps the error, if the hook panicked.
    pub fn note_hook<R: Default>(&mut self, result: Result<R>) -> R {
        result.unwrap_or_else(|error| {
            self.failure = Some(error.about("the end of an epoch"));
            R::default()
        })
    }

    /// Runs on this thread alone, with no lock or barrier, until a step that isn't work.
    pub fn run_alone(&mut self, post: &mut Post) -> Step {
        loop {
            let settle = |crew: &mut Crew| {
                crew.workers[0].post_own_mail(post, 0);
                crew.workers[0].deliver(post);
            };
            match self.next_step(settle) {
                Step::Window(window) => self.crew.workers[0].run_alone(window, post),
                Step::Commit => self.call_hook(|hook, _| hook.parallel(0, 1)),
                end => return end,
            }
        }
    }
}
