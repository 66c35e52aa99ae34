//! Everything that a CUDA driver holds for one process, and the thread that runs its devices.
//!
//! One lock guards the [`State`]. A host call holds it as a [`Host`], adds tasks to the timeline, and lets go of it
//! only to wait. The devices run only while a call waits or polls, or the host has gone quiet, so the speed of the
//! host cannot move a cycle.

mod command;
mod context;
mod device_thread;
mod event;
mod host;
mod host_function;
mod ranges;
mod reporter;
mod step;
#[expect(unsafe_code, reason = "it ends the process through libc")]
mod stop;
mod stream;

use std::sync::Arc;
use std::thread::JoinHandle;

use heddle_components::gpu::Properties;
use heddle_engine::Topology;
use heddle_ptx::memory::Memory;
use parking_lot::{Condvar, Mutex};

pub(crate) use command::{Command, Comparison, Origin, ValueWait, Work};
pub(crate) use context::{Context, ContextId, Limit};
pub(crate) use event::{Event, EventId, Recorded};
pub(crate) use host::Host;
pub(crate) use host_function::HostFunction;
pub(crate) use ranges::{RangeKey, Region};
pub(crate) use reporter::{Console, say};
pub(crate) use stop::end_process;
pub(crate) use stream::{PRIORITIES, Stream, StreamId, ThreadKey};

use crate::Settings;
use crate::error::{Code, Result};
use crate::graph::Graphs;
use crate::graphics::Buffer;
use crate::handle::Table;
use crate::hardware::{self, Hardware};
use crate::memory::{Allocations, Pool, PoolId};
use crate::module::Modules;
use crate::selection::Selector;
use crate::texture::Textures;
use crate::time::Time;
use crate::timeline::Timeline;

/// One simulated machine. Dropping it abandons unfinished work.
pub(crate) struct Driver {
    shared: Arc<Shared>,
    device_thread: Option<JoinHandle<()>>,
}

/// What host threads, the device thread and host functions share.
struct Shared {
    state: Mutex<State>,
    /// Tells the device thread that there may be something to do.
    device: Condvar,
    /// Tells waiting host calls that a goal is met.
    hosts: Condvar,
}

/// One GPU, as the host sees it.
pub(crate) struct Device {
    pub properties: Properties,
    pub memory: Arc<Memory>,
    pub primary: ContextId,
    pub default_pool: PoolId,
    pub current_pool: PoolId,
}

/// All that changes as a program runs.
pub(crate) struct State {
    pub settings: Settings,
    pub devices: Vec<Device>,
    pub contexts: Table<Context>,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub allocations: Allocations,
    pub pools: Table<Pool>,
    pub modules: Modules,
    pub graphs: Graphs,
    pub textures: Textures,
    pub buffers: Table<Buffer>,
    /// The host's clock. It leads the devices', which catch up when the host waits.
    pub host_time: Time,
    pub reporter: reporter::Reporter,
    ranges: ranges::Ranges,
    selector: Selector,
    hardware: Box<dyn Hardware>,
    timeline: Timeline<command::Task>,
    activity: step::Activity,
    host_functions: host_function::HostFunctions,
    demand: device_thread::Demand,
}

impl Driver {
    /// `topology` takes the place of the one that `settings` name.
    pub(crate) fn new(settings: Settings, topology: Option<Topology>, console: Console) -> Result<Self> {
        let mut reporter = reporter::Reporter::new(&settings, console)?;
        let (hardware, gpus) = hardware::build(&settings, topology).inspect_err(|error| reporter.explain(error))?;
        let selector = Selector::new(&settings).inspect_err(|error| reporter.explain(error))?;
        let shared = Arc::new_cyclic(|shared| {
            let mut state = State {
                settings,
                devices: Vec::new(),
                contexts: Table::default(),
                streams: Table::default(),
                events: Table::default(),
                allocations: Allocations::default(),
                pools: Table::default(),
                modules: Modules::default(),
                graphs: Graphs::default(),
                textures: Textures::default(),
                buffers: Table::default(),
                host_time: Time::default(),
                reporter,
                ranges: ranges::Ranges::default(),
                selector,
                hardware,
                timeline: Timeline::default(),
                activity: step::Activity::default(),
                host_functions: host_function::HostFunctions::new(shared.clone()),
                demand: device_thread::Demand::default(),
            };
            for (properties, memory) in gpus {
                state.add_device(properties, memory);
            }
            Shared { state: Mutex::new(state), device: Condvar::new(), hosts: Condvar::new() }
        });
        let device_thread = device_thread::spawn(Arc::clone(&shared))
            .map_err(|error| Code::OperatingSystem.because(format!("cannot start the device's thread: {error}")))?;
        Ok(Self { shared, device_thread: Some(device_thread) })
    }

    /// Begins a host call.
    pub(crate) fn enter(&self) -> Host<'_> {
        let mut host = self.inspect();
        host.count_call();
        host
    }

    /// Takes the state without the time that a call costs.
    pub(crate) fn inspect(&self) -> Host<'_> {
        Host::new(&self.shared)
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.state.lock().demand.closing = true;
        self.shared.device.notify_one();
        // The thread catches its own panics, so joining cannot fail.
        drop(self.device_thread.take().map(JoinHandle::join));
    }
}

impl State {
    fn add_device(&mut self, properties: Properties, memory: Arc<Memory>) {
        let device = self.devices.len();
        let primary = self.add_primary_context(device);
        let pool = self.pools.insert(Pool::new(device));
        self.devices.push(Device { properties, memory, primary, default_pool: pool, current_pool: pool });
    }

    /// Checks a device number that a program gave.
    pub(crate) fn ordinal(&self, device: i32) -> Result<usize> {
        let ordinal = usize::try_from(device).ok().filter(|&ordinal| ordinal < self.devices.len());
        ordinal.ok_or_else(|| Code::InvalidDevice.into())
    }

    /// The device that a program's number names.
    pub(crate) fn device(&self, device: i32) -> Result<&Device> {
        Ok(&self.devices[self.ordinal(device)?])
    }

    /// The device of a context.
    pub(crate) fn device_of(&self, context: ContextId) -> Result<&Device> {
        Ok(&self.devices[self.contexts.get(context)?.device])
    }

    /// The unified address space, for what is the same from every device.
    pub(crate) fn address_space(&self) -> &Memory {
        &self.devices[0].memory
    }
}
