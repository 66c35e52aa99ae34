//! What a GPU shares with its SMs and its dispatcher.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use heddle_engine::{Graph, NodeId, Time};
use heddle_ptx::exec::{Executor, Launch};
use heddle_ptx::machine::{LaunchId, MachineCode};
use parking_lot::{Mutex, RwLock};

use super::observe::LineProfile;
use super::tracer::Tracer;
use super::{BlockNeeds, GpuError, Observe, Properties};
use crate::sm::{Pipes, Program, Sm};

/// The kernels whose timing is kept worked out. A program rarely alternates between more.
const PROGRAMS_KEPT: usize = 64;

/// A launch that has been started and has not ended.
pub(crate) struct ActiveLaunch {
    pub launch: Arc<Launch>,
    pub needs: BlockNeeds,
    /// Equal for consecutive launches of one kernel.
    pub kernel_number: u32,
    pub profile: Option<LineProfile>,
    /// When it started, if it is traced.
    pub traced_from: Option<Time>,
}

/// Launches come and go only between runs of the engine.
pub(crate) struct Shared {
    pub executor: Executor,
    pub properties: Properties,
    pub observe: Observe,
    pub instruction_trace: Option<Tracer>,
    pub memory_trace: Option<Tracer>,
    /// In the order of the graph.
    pub sm_nodes: Vec<NodeId>,
    launches: RwLock<BTreeMap<LaunchId, Arc<ActiveLaunch>>>,
    /// The latest last.
    programs: Mutex<Vec<(Arc<MachineCode>, Pipes, Program)>>,
}

impl Shared {
    pub fn new(graph: &Graph, executor: Executor, properties: Properties, observe: Observe) -> Result<Self, GpuError> {
        let sm_nodes = graph.nodes_of::<Sm>().map(|node| node.id()).collect();
        let open = |path: Option<&Path>| {
            path.map(|path| Tracer::open(path, properties.sms as usize)).transpose().map_err(GpuError::Trace)
        };
        Ok(Self {
            instruction_trace: open(observe.trace.instructions.as_deref())?,
            memory_trace: open(observe.trace.memory.as_deref())?,
            executor,
            properties,
            observe,
            sm_nodes,
            launches: RwLock::default(),
            programs: Mutex::default(),
        })
    }

    pub fn sm_index(&self, node: NodeId) -> usize {
        self.sm_nodes.partition_point(|&other| other < node)
    }

    pub fn launch(&self, id: LaunchId) -> Option<Arc<ActiveLaunch>> {
        self.launches.read().get(&id).cloned()
    }

    pub fn add_launch(&self, id: LaunchId, launch: ActiveLaunch) {
        self.launches.write().insert(id, Arc::new(launch));
    }

    pub fn remove_launch(&self, id: LaunchId) -> Option<Arc<ActiveLaunch>> {
        self.executor.end_launch(id);
        self.launches.write().remove(&id)
    }

    /// The launch's kernel as an SM with these pipes issues it.
    pub fn program(&self, launch: &Launch, pipes: &Pipes) -> Result<Program, GpuError> {
        let (code, mut programs) = (launch.code(), self.programs.lock());
        if let Some((.., program)) = programs.iter().rfind(|known| Arc::ptr_eq(&known.0, code) && known.1 == *pipes) {
            return Ok(program.clone());
        }
        let program = Program::new(code.clone(), pipes).map_err(|(unit, line)| {
            let (kernel, gpu) = (launch.info().kernel.name(), &self.properties.name);
            GpuError::MissingUnit(format!(
                "kernel {kernel} needs a {unit} at line {line} of its PTX, and {gpu} has none"
            ))
        })?;
        if programs.len() == PROGRAMS_KEPT {
            programs.remove(0);
        }
        programs.push((code.clone(), pipes.clone(), program.clone()));
        Ok(program)
    }
}
