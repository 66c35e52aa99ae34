//! A machine that runs.

use super::cell::Cell;
use super::conductor::{Conductor, Outcome, Step};
use super::crew::{Crew, Unread};
use super::island::Island;
use super::links::LinkMeter;
use super::pool::Pool;
use super::post::Post;
use super::{EpochHook, HostStatistics, LinkStatistics, checkpoint, deadlock, panics, stride};
use crate::statistics::{Harvest, Sums};
use crate::{Component, Error, Graph, Group, JobId, Node, NodeId, Report, Result, Services, Statistics, Time};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;
use std::time::Instant;

/// How many threads a simulation may use. No result depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads {
    count: usize,
    always: bool,
}

impl Threads {
    /// At most `count`, and no more than the cores that this process may use. While windows hold too little work to
    /// share, one thread does it all.
    pub fn up_to(count: usize) -> Threads {
        let cores = if count > 1 { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 };
        Threads { count: count.clamp(1, cores), always: false }
    }

    /// Just `count`, whatever the host and the load: for tests.
    pub fn exactly(count: usize) -> Threads {
        Threads { count: count.max(1), always: true }
    }

    /// The number of threads.
    pub fn count(self) -> usize {
        self.count
    }
}

/// The components of a [`Graph`], built and ready to run.
pub struct Simulation {
    graph: Arc<Graph>,
    services: Services,
    /// Away only while the pool has it.
    conductor: Option<Box<Conductor>>,
    /// Started when there is first enough work to share.
    pool: Option<Pool>,
    /// The first worker's mail while it runs alone.
    post: Post,
    /// For each component, the counters of finished jobs.
    totals: Vec<Sums>,
    /// For each component, the first of its array.
    arrays: Vec<NodeId>,
    links: LinkMeter,
}

const BETWEEN_RUNS: &str = "the conductor is back after each run";

impl Simulation {
    /// Builds every component, in the order of the graph.
    pub fn new(graph: impl Into<Arc<Graph>>, services: Services, threads: Threads) -> Result<Simulation> {
        panics::install_hook();
        let graph = graph.into();
        let mut members: Vec<_> = (0..graph.islands()).map(|_| SmallVec::new()).collect();
        for node in graph.nodes() {
            members[node.island()].push(Cell::new(&graph, node, &services)?);
        }
        let islands = members.into_iter().enumerate().map(|(id, cells)| Island::new(id, cells)).collect();
        let crew = Crew::new(islands, &stride::assign(&graph), threads.count.min(graph.islands()).max(1));
        let mut firsts = FxHashMap::default();
        let arrays = graph.nodes().iter().map(|node| *firsts.entry(node.array()).or_insert(node.id())).collect();
        let links = LinkMeter::new(&graph, &crew);
        let conductor = Some(Box::new(Conductor::new(graph.clone(), crew, threads.always)));
        Ok(Simulation {
            totals: graph.nodes().iter().map(|_| Sums::default()).collect(),
            arrays,
            links,
            post: Post::new(graph.islands()),
            graph,
            services,
            conductor,
            pool: None,
        })
    }

    pub(super) fn conductor(&self) -> &Conductor {
        self.conductor.as_ref().expect(BETWEEN_RUNS)
    }

    pub(super) fn conductor_mut(&mut self) -> &mut Conductor {
        self.conductor.as_mut().expect(BETWEEN_RUNS)
    }

    /// The machine's graph.
    pub fn graph(&self) -> &Arc<Graph> {
        &self.graph
    }

    /// Sets what runs at the end of each epoch.
    pub fn set_hook(&mut self, hook: Arc<dyn EpochHook>) {
        self.conductor_mut().hook = Some(hook);
    }

    /// The present time, which is the end of an epoch. A reset doesn't take it back.
    pub fn now(&self) -> Time {
        self.conductor().origin + self.conductor().now
    }

    /// Runs to the first end of an epoch at or after `until`, unless it is stopped or runs out of events first.
    /// Where a run pauses has no effect on what follows.
    ///
    /// If a component fails or panics, so does every run until a [`reset`](Self::reset) or a restore.
    pub fn run(&mut self, until: Time) -> Result<Outcome> {
        let conductor = self.conductor_mut();
        conductor.until = conductor.boundary_from(until);
        loop {
            let (start, workers) = (Instant::now(), self.conductor().crew.active);
            let step = match workers {
                1 => self.conductor.as_mut().expect(BETWEEN_RUNS).run_alone(&mut self.post),
                _ => self.run_on_pool(workers)?,
            };
            let (conductor, elapsed) = (self.conductor_mut(), start.elapsed());
            conductor.meter.wall += elapsed;
            if workers == 1 {
                conductor.meter.alone += elapsed;
            }
            if let Step::Finish(outcome) = step {
                return conductor.failure.clone().map_or(Ok(outcome), Err);
            }
        }
    }

    fn run_on_pool(&mut self, threads: usize) -> Result<Step> {
        let pool = match &mut self.pool {
            Some(pool) => pool,
            none => none.insert(Pool::new(threads, self.graph.islands())?),
        };
        let (conductor, step) = pool.run(self.conductor.take().expect(BETWEEN_RUNS));
        self.conductor = Some(conductor);
        Ok(step)
    }

    /// Lets time pass to the first end of an epoch at or after `time`, or as near as it can without running anything.
    #[doc(hidden)]
    pub fn skip_to(&mut self, time: Time) {
        let epoch = self.graph.epoch().0;
        let conductor = self.conductor_mut();
        let quiet_until = Time(conductor.crew.next_event().0 / epoch * epoch);
        conductor.now = conductor.now.max(conductor.boundary_from(time).min(quiet_until));
    }

    /// After [`Outcome::Idle`], who still waits for what: messages left in queues, senders with no room, and
    /// components with unfinished work. `None` if all is done.
    pub fn deadlock(&self) -> Option<Error> {
        deadlock::report(&self.graph, &self.conductor().crew, self.conductor().now)
    }

    /// One line for each thing that is waited for now, as in a report of a [`deadlock`](Self::deadlock).
    #[doc(hidden)]
    pub fn waits(&self) -> Vec<String> {
        deadlock::waits(&self.graph, &self.conductor().crew)
    }

    /// Builds every component afresh, drops what is under way, and starts all clocks together at cycle 0. What
    /// happens next doesn't depend on what ran before. Counters move to the [`totals`](Self::totals).
    #[doc(hidden)]
    pub fn reset(&mut self) -> Result<()> {
        self.harvest(Harvest::Take { job: None, live: &[] });
        let conductor = self.conductor.as_mut().expect(BETWEEN_RUNS);
        for node in self.graph.nodes() {
            conductor.crew.cell_mut(node.id()).restart(&self.graph, &self.services)?;
        }
        conductor.crew.reschedule([Time::ZERO; 2]);
        conductor.origin += std::mem::take(&mut conductor.now);
        conductor.failure = None;
        Ok(())
    }

    /// A component, if it is a `C`.
    pub fn component<C: Component>(&self, node: NodeId) -> Option<&C> {
        self.conductor().crew.component(node)
    }

    /// A component, if it is a `C`. It is woken as by [`wake`](Self::wake).
    pub fn component_mut<C: Component>(&mut self, node: NodeId) -> Option<&mut C> {
        let conductor = self.conductor_mut();
        conductor.crew.component_mut(node, conductor.now)
    }

    /// Wakes a component at its first cycle of the next run.
    pub fn wake(&mut self, node: NodeId) {
        let conductor = self.conductor_mut();
        conductor.crew.wake(node, conductor.now);
    }

    fn harvest(&mut self, harvest: Harvest) -> Statistics {
        let crew = &mut self.conductor.as_mut().expect(BETWEEN_RUNS).crew;
        let mut wanted = Sums::default();
        for node in crew.take_unread(Unread::Counters) {
            let (array, totals) = (self.arrays[node.index()], &mut self.totals[node.index()]);
            let mut report = Report::new(harvest, node, (array, &mut wanted), totals);
            crew.cell_mut(node).component.statistics(&mut report);
            if report.any_left {
                crew.mark_unread(node, Unread::Counters);
            }
        }
        wanted.named(&self.graph, Node::array)
    }

    /// The counters of `job` so far, summed over each array of components.
    pub fn statistics(&mut self, job: JobId) -> Statistics {
        self.harvest(Harvest::Read(Some(job)))
    }

    /// Like [`statistics`](Self::statistics), for a job that has ended. Components then forget every job that isn't
    /// `live`; its counts, and any that come late, remain in the [`totals`](Self::totals).
    pub fn take_statistics(&mut self, job: JobId, live: &[JobId]) -> Statistics {
        self.harvest(Harvest::Take { job: Some(job), live })
    }

    /// The counters of each component, summed over all jobs since the start.
    pub fn totals(&mut self) -> Statistics {
        Statistics { groups: self.totals_in_turn().collect() }
    }

    /// The same, made for one component after another.
    #[doc(hidden)]
    pub fn totals_in_turn(&mut self) -> impl Iterator<Item = Group> {
        let (graph, crew) = (&self.graph, &mut self.conductor.as_mut().expect(BETWEEN_RUNS).crew);
        graph.nodes().iter().zip(&self.totals).flat_map(|(node, finished)| {
            let mut totals = finished.named(graph, Node::path);
            crew.cell_mut(node.id()).read(None).add_to(&mut totals, graph, Node::path);
            totals.groups
        })
    }

    /// The traffic in each direction of each link since the start, in the order of the graph.
    #[doc(hidden)]
    pub fn link_statistics(&mut self) -> Vec<LinkStatistics> {
        self.links.statistics(&mut self.conductor.as_mut().expect(BETWEEN_RUNS).crew)
    }

    /// Where the host's time went.
    #[doc(hidden)]
    pub fn host_statistics(&self) -> HostStatistics {
        let conductor = self.conductor();
        conductor.meter.statistics(conductor.crew.workers.iter().map(|worker| worker.busy))
    }

    /// The state of every component, queue and counter. Services are the owner's to save.
    pub fn save(&self) -> Result<Vec<u8>> {
        checkpoint::save(
            self.conductor(),
            self.totals.iter().map(|totals| totals.named(&self.graph, Node::path)).collect(),
        )
    }

    /// Takes on a state that [`save`](Self::save) gave for the same graph, on any number of threads. Call it on a
    /// new simulation, and drop that if it fails.
    pub fn restore(&mut self, state: &[u8]) -> Result<()> {
        self.links = LinkMeter::new(&self.graph, &self.conductor().crew);
        let services = self.services.clone();
        let totals = services.restoring(|| panics::catch(|| checkpoint::restore(self.conductor_mut(), state)))??;
        self.totals = totals.into_iter().map(Sums::restored).collect();
        Ok(())
    }
}
