//! Host functions. Each runs on a thread of its own, so that it holds back its stream and nothing else.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Instant;

use super::Shared;
use super::device_thread::PATIENCE;
use crate::error::{Code, Result};
use crate::time::Time;
use crate::timeline::{TaskId, Turn};

/// What a host function takes in simulated time, however long it really runs.
const DURATION: Time = Time::microseconds(5);
/// As much as a C program's threads get by default.
const STACK_BYTES: usize = 8 << 20;

/// Code of the program's that runs in stream order.
#[derive(Clone)]
pub(crate) struct HostFunction {
    /// It is given the status of its context.
    pub call: Arc<dyn Fn(Result) + Send + Sync>,
    /// The addresses of the function and its argument, which a graph node gives back when asked.
    pub declaration: [usize; 2],
}

/// The host functions that have been called and have not returned.
pub(super) struct HostFunctions {
    shared: Weak<Shared>,
    /// When the devices stop waiting for each.
    deadlines: BTreeMap<TaskId, Instant>,
}

impl HostFunctions {
    pub(super) fn new(shared: Weak<Shared>) -> Self {
        Self { shared, deadlines: BTreeMap::new() }
    }

    /// Until when the devices stand still, so that a prompt function ends at the same simulated time on every run.
    pub(super) fn grace(&self) -> Option<Instant> {
        self.deadlines.values().copied().max().filter(|&deadline| Instant::now() < deadline)
    }

    /// Stops waiting for functions whose grace has run out, and counts them.
    pub(super) fn newly_overdue(&mut self) -> u64 {
        std::mem::take(&mut self.deadlines).len() as u64
    }

    pub(super) fn call(&mut self, id: TaskId, function: HostFunction, status: Result) -> Result {
        let shared = self.shared.clone();
        let run = move || {
            (function.call)(status);
            let Some(shared) = shared.upgrade() else { return };
            let mut state = shared.state.lock();
            state.host_functions.deadlines.remove(&id);
            let end = state.timeline.now() + DURATION;
            state.timeline.schedule(id, end, Turn::Finish);
            shared.device.notify_one();
        };
        thread::Builder::new().name("heddle-callback".into()).stack_size(STACK_BYTES).spawn(run).map_err(|error| {
            Code::OperatingSystem.because(format!("cannot start a thread for a host function: {error}"))
        })?;
        self.deadlines.insert(id, Instant::now() + PATIENCE);
        Ok(())
    }
}
