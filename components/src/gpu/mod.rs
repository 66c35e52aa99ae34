//! A GPU assembled from a topology.

mod checkpoint;
mod device;
mod error;
mod families;
mod functional;
mod launch;
mod lifecycle;
mod metrics;
mod observe;
mod properties;
mod record;
mod shared;
mod timed;
mod tracer;
mod warm_up;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_engine::{Clock, Graph, HostStatistics, Threads, Time};
use heddle_ptx::KernelInfo;
use heddle_ptx::exec::{Executor, Fault, Place};
use heddle_ptx::machine::LaunchId;
use heddle_ptx::memory::Memory;
use serde::{Deserialize, Serialize};

#[doc(hidden)]
pub use self::device::CopyKind;
#[doc(hidden)]
pub use self::error::GpuError;
#[doc(hidden)]
pub use self::launch::LaunchOptions;
#[doc(hidden)]
pub use self::metrics::{METRICS, MetricInfo};
pub(crate) use self::observe::Issue;
pub use self::observe::{Activity, BlockSpan, Observe};
#[cfg(test)]
pub(crate) use self::properties::tests::h100_sm;
pub use self::properties::{BlockNeeds, Occupancy, OccupancyLimit, Properties, SmCapacity};
pub use self::record::{ComponentRecord, DeviceRecord, KernelRecord, LineRecord, LinkRecord, Mode, Named, Percentiles};
pub(crate) use self::shared::{ActiveLaunch, Shared};
#[doc(hidden)]
pub use self::tracer::TraceOptions;
use crate::sm::Sm;

/// How to simulate a GPU. No option changes what a correct program computes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct GpuOptions {
    /// The most host threads to use; 0 means one.
    pub threads: usize,
    /// Whether each timed launch on an idle GPU starts from empty caches and queues.
    pub cold_caches: bool,
    /// Whether a timed launch finds in the caches what the functional launches before it used.
    pub warm_caches: bool,
    /// Whether an access outside every allocation is a fault even where the hardware would map it.
    pub strict: bool,
    /// What to record beyond the default statistics.
    pub observe: Observe,
}

/// What [`Gpu::advance`] reports.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub enum GpuEvent {
    /// A launch by the host is complete, with all that it launched on the device.
    Finished {
        /// The launch.
        launch: LaunchId,
        /// Its statistics.
        record: Box<KernelRecord>,
    },
    /// Kernels printed this.
    Printed(Vec<u8>),
    /// Something that the user should know.
    Warning(String),
    /// A kernel faulted. Every incomplete launch then finishes, with its statistics so far.
    Faulted {
        /// The host's launch that the kernel belongs to.
        launch: LaunchId,
        /// What happened, and where.
        fault: Fault,
    },
}

/// How far a running launch has got.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Progress {
    /// The launch.
    pub id: LaunchId,
    /// Its kernel.
    pub name: String,
    /// Blocks that have ended.
    pub blocks_done: u64,
    /// Blocks in all.
    pub blocks: u64,
    /// Core cycles since it started.
    pub cycles: u64,
    /// Warp instructions so far.
    pub warp_instructions: u64,
}

/// The GPU's own state, apart from its launches and components.
#[derive(Default, Serialize, Deserialize)]
struct Schedule {
    now: Time,
    next_id: u32,
    families: families::Families,
    /// How many launches are running, all of them in `mode`.
    running: u32,
    mode: Mode,
    /// The name of the latest kernel, and how many times the name has changed.
    latest_kernel: (String, u32),
    events: Vec<GpuEvent>,
}

/// A simulated GPU: it takes launches, and runs them as time advances. Streams and copies are its owner's business.
#[doc(hidden)]
pub struct Gpu {
    graph: Arc<Graph>,
    array_sizes: Named<usize>,
    memory: Arc<Memory>,
    device: device::DeviceParameters,
    clock: Clock,
    options: GpuOptions,
    shared: Arc<Shared>,
    schedule: Schedule,
    launches: BTreeMap<LaunchId, launch::Launch>,
    functional: functional::Functional,
    pool: functional::Pool,
    /// Built by the first timed launch.
    timed: Option<timed::Timed>,
    /// The host's time in gathering launches' statistics.
    gathering: Duration,
}

impl Gpu {
    /// The GPU that `graph` describes, with `memory` as its address space.
    pub fn new(graph: impl Into<Arc<Graph>>, memory: Arc<Memory>, options: GpuOptions) -> Result<Self, GpuError> {
        let graph = graph.into();
        let properties = Properties::of(&graph)?;
        let mut executor = Executor::new(
            memory.clone(),
            properties.sms as usize,
            properties.sm.warps.max(properties.sm.blocks) as usize,
        );
        executor.set_strict(options.strict);
        let clock = graph.nodes_of::<Sm>().next().map(|node| node.clock()).unwrap_or_default();
        let warms = options.warm_caches && !options.cold_caches;
        Ok(Self {
            device: device::DeviceParameters::of(&graph),
            clock,
            schedule: Schedule::default(),
            launches: BTreeMap::new(),
            functional: functional::Functional::new(
                &properties,
                warms.then(|| warm_up::RecentLines::new(&graph, &properties)),
            ),
            pool: functional::Pool::new(Threads::up_to(options.threads.max(1)).count()),
            timed: None,
            gathering: Duration::ZERO,
            array_sizes: graph.arrays().iter().map(|array| (array.name.to_owned(), array.nodes.len())).collect(),
            shared: Arc::new(Shared::new(&graph, executor, properties, options.observe.clone())?),
            options,
            memory,
            graph,
        })
    }

    /// Builds every component of `graph`, and so finds the mistakes that only a timed launch would.
    pub fn check(graph: impl Into<Arc<Graph>>) -> Result<Properties, GpuError> {
        let mut gpu = Self::new(graph, Arc::new(Memory::new(0)), GpuOptions::default())?;
        gpu.timed()?;
        Ok(gpu.properties().clone())
    }

    /// Its data sheet.
    pub fn properties(&self) -> &Properties {
        &self.shared.properties
    }

    /// The device's time.
    pub fn now(&self) -> Time {
        self.schedule.now
    }

    /// Whether every launch is complete, and has been reported.
    pub fn is_idle(&self) -> bool {
        self.launches.is_empty() && self.schedule.events.is_empty()
    }

    /// How long a copy engine takes over `bytes`.
    pub fn copy_time(&self, bytes: u64, kind: CopyKind) -> Time {
        self.device.copy_time(self.properties(), bytes, kind)
    }

    /// Starts a launch now, or as soon as the launches of the other mode are complete. Launches share the SMs.
    pub fn launch(&mut self, info: Arc<KernelInfo>, options: LaunchOptions) -> Result<LaunchId, GpuError> {
        let id = self.admit(info, options, None)?;
        self.start_what_may()?;
        Ok(id)
    }

    /// Runs until there is something to report or `until` has come, which it may pass by an epoch or a functional
    /// round. Where the calls fall changes no cycle. Memory may be read and written between them.
    pub fn advance(&mut self, until: Time) -> Result<Vec<GpuEvent>, GpuError> {
        while self.schedule.events.is_empty() && self.now() < until {
            match (self.schedule.running, self.schedule.mode) {
                (0, _) if until == Time::NEVER => break,
                (0, _) => self.schedule.now = until,
                (_, Mode::Timed) => self.advance_timed(until)?,
                (_, Mode::Functional) => self.advance_functional()?,
            }
            self.start_what_may()?;
        }
        Ok(std::mem::take(&mut self.schedule.events))
    }

    /// How far each running launch has got.
    pub fn progress(&self) -> Vec<Progress> {
        let placement = match self.schedule.mode {
            Mode::Timed => self.timed.as_ref().and_then(timed::Timed::placement),
            Mode::Functional => Some(self.functional.placement()),
        };
        let running = self.launches.iter().filter(|(_, launch)| launch.state.is_running);
        let progress = |(&id, launch::Launch { state, .. }): (&LaunchId, &launch::Launch)| {
            let grid = placement.and_then(|placement| placement.grids().iter().find(|grid| grid.id() == id));
            Progress {
                id,
                name: state.record.name.clone(),
                blocks_done: grid.map_or(0, |grid| grid.blocks_finished()),
                blocks: state.shape.blocks,
                cycles: self.clock.cycle_at(self.now() - state.started_at.unwrap_or_default()),
                warp_instructions: grid.map_or(0, |grid| grid.warp_instructions()),
            }
        };
        running.map(progress).collect()
    }

    /// Where the run is: each launch's progress, and where its warps are.
    pub fn describe(&self) -> String {
        let launches = self.progress().into_iter().map(|Progress { name, blocks_done, blocks, cycles, .. }| {
            format!("kernel {name}: {blocks_done} of {blocks} blocks done after {cycles} cycles")
        });
        let lines: Vec<_> = launches.chain(self.shared.executor.describe_waits()).collect();
        if lines.is_empty() { "no kernel is running".into() } else { lines.join("\n  ") }
    }

    /// Where warps spin, as far as this look and those before it tell. Looking changes no cycle.
    pub fn look_for_spins(&self) -> Vec<Place> {
        self.shared.executor.look_for_spins()
    }

    /// Each component's and link's totals since the start.
    pub fn statistics(&mut self) -> DeviceRecord {
        let (now, began) = (self.now(), Instant::now());
        let mut record =
            DeviceRecord { properties: self.properties().clone(), components: Named::new(), links: Named::new() };
        if let Some(timed::Timed { simulation, .. }) =
            self.timed.as_mut().filter(|_| !self.options.observe.omit_counters)
        {
            record.components = metrics::components(simulation.totals_in_turn(), |_| 1);
            record.links = simulation.link_statistics().iter().map(|link| LinkRecord::of(link, now)).collect();
        }
        self.gathering += began.elapsed();
        record
    }

    /// Where the host's time went in the timed mode. Unlike all other statistics, it differs from run to run.
    pub fn host_statistics(&self) -> HostStatistics {
        let mut host = self.timed.as_ref().map(|timed| timed.simulation.host_statistics()).unwrap_or_default();
        host.statistics_seconds = self.gathering.as_secs_f64();
        host
    }

    fn timed(&mut self) -> Result<&mut timed::Timed, GpuError> {
        let timed = match self.timed.take() {
            Some(timed) => timed,
            None => {
                timed::Timed::new(&self.graph, &self.shared, &self.memory, Threads::up_to(self.options.threads.max(1)))?
            }
        };
        Ok(self.timed.insert(timed))
    }
}
