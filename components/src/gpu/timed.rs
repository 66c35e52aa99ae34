//! The timed mode: the engine runs the topology's components, and the SMs' logs commit at each epoch's end.

use std::sync::Arc;

use heddle_engine::{Epoch, EpochHook, Graph, NodeId, Outcome, Services, Simulation, Threads, Time};
use heddle_ptx::exec::Committed;
use heddle_ptx::isa::FloatEnvironment;
use heddle_ptx::memory::Memory;
use parking_lot::Mutex;

use super::GpuError;
use super::shared::Shared;
use crate::dispatch::{Completion, Dispatcher, Placement, Start};
use crate::memory::Request;
use crate::sm::Sm;

struct Commit {
    shared: Arc<Shared>,
    /// The commits that had something for the GPU to act on.
    notable: Mutex<Vec<Committed>>,
    trace_failure: Mutex<Option<String>>,
}

impl EpochHook for Commit {
    fn has_parallel_work(&self) -> bool {
        self.shared.executor.has_pending()
    }

    fn parallel(&self, shard: usize, shards: usize) {
        let _environment = FloatEnvironment::enter();
        self.shared.executor.commit_shard(shard, shards);
    }

    fn serial(&self, epoch: &mut Epoch) {
        let _environment = FloatEnvironment::enter();
        let committed = self.shared.executor.commit_finish();
        committed.woken.iter().for_each(|&sm| epoch.wake(self.shared.sm_nodes[sm]));
        let Committed { printed, warnings, fault, launches, .. } = &committed;
        if !(printed.is_empty() && warnings.is_empty() && fault.is_none() && launches.is_empty()) {
            self.notable.lock().push(committed);
            epoch.stop();
        }
        let mut tracers = self.shared.instruction_trace.iter().chain(&self.shared.memory_trace);
        if let Err(failure) = tracers.try_for_each(|tracer| tracer.flush()) {
            *self.trace_failure.lock() = Some(failure);
            epoch.stop();
        }
    }
}

/// What a run of the engine came to.
pub(super) struct Step {
    pub commits: Vec<Committed>,
    pub completed: Vec<Completion>,
    /// Nothing is left to happen.
    pub is_idle: bool,
}

pub(super) struct Timed {
    pub simulation: Simulation,
    commit: Arc<Commit>,
    dispatcher: NodeId,
    /// Whether anything has run since the components were built.
    pub is_used: bool,
}

impl Timed {
    pub fn new(
        graph: &Arc<Graph>,
        shared: &Arc<Shared>,
        memory: &Arc<Memory>,
        threads: Threads,
    ) -> Result<Self, GpuError> {
        let services = Services::default();
        services.insert(shared.clone());
        services.insert(memory.clone());
        let mut simulation = Simulation::new(graph.clone(), services, threads)?;
        let commit =
            Arc::new(Commit { shared: shared.clone(), notable: Mutex::default(), trace_failure: Mutex::default() });
        simulation.set_hook(commit.clone());
        let dispatcher = graph.nodes_of::<Dispatcher>().next().map_or(NodeId(0), |node| node.id());
        Ok(Self { simulation, commit, dispatcher, is_used: false })
    }

    /// Lets what the last launches left in the memory system settle until `time`.
    pub fn catch_up(&mut self, time: Time) -> Result<(), GpuError> {
        if self.simulation.now() < time {
            self.simulation.run(time)?;
            self.simulation.skip_to(time);
            // Even idle time moves the clocks apart, and DRAM through its refreshes.
            self.is_used = true;
        }
        Ok(())
    }

    /// Has the SMs of an idle GPU send `requests`, and runs until all are served.
    pub fn warm_up(&mut self, requests: &[Request]) -> Result<(), GpuError> {
        for requests in requests.chunk_by(|one, next| one.origin.sm == next.origin.sm) {
            let node = self.commit.shared.sm_nodes[usize::from(requests[0].origin.sm)];
            if let Some(sm) = self.simulation.component_mut::<Sm>(node) {
                requests.iter().for_each(|&request| sm.warm_up_with(request));
            }
        }
        self.is_used = true;
        while self.simulation.run(Time::NEVER)? != Outcome::Idle {}
        Ok(())
    }

    /// Empties every cache and queue.
    pub fn reset(&mut self) -> Result<(), GpuError> {
        if std::mem::take(&mut self.is_used) {
            self.simulation.reset()?;
        }
        Ok(())
    }

    pub fn start(&mut self, start: Start) {
        self.is_used = true;
        self.simulation
            .component_mut::<Dispatcher>(self.dispatcher)
            .into_iter()
            .for_each(|dispatcher| dispatcher.start(start));
    }

    pub fn placement(&self) -> Option<&Placement> {
        self.simulation.component::<Dispatcher>(self.dispatcher).map(Dispatcher::placement)
    }

    pub fn run(&mut self, until: Time) -> Result<Step, GpuError> {
        let outcome = self.simulation.run(until)?;
        self.commit.trace_failure.lock().take().map_or(Ok(()), |failure| Err(GpuError::Trace(failure)))?;
        let any = self.simulation.component::<Dispatcher>(self.dispatcher).is_some_and(Dispatcher::has_completed);
        let dispatcher = any.then(|| self.simulation.component_mut::<Dispatcher>(self.dispatcher)).flatten();
        Ok(Step {
            completed: dispatcher.map(Dispatcher::take_completed).unwrap_or_default(),
            commits: std::mem::take(&mut self.commit.notable.lock()),
            is_idle: outcome == Outcome::Idle,
        })
    }
}
