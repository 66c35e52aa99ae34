//! Machines to try the examples on.

use std::path::Path;
use std::sync::Arc;

use heddle_components::TOPOLOGIES;
use heddle_components::gpu::{Gpu, GpuEvent, KernelRecord};
use heddle_engine::{Graph, Outcome, Services, Simulation, Statistics, Threads, Time, Topology};
use heddle_ptx::link::Program;
use heddle_ptx::memory::Memory;
use heddle_ptx::{KernelInfo, LoadedModule, syntax};

/// A built-in GPU or a file of `topologies/`, with `changes`.
pub fn graph(name: &str, changes: &[&str]) -> Graph {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("topologies").join(name);
    let mut topology = Topology::load(if file.is_file() { file.to_str().unwrap() } else { name }, TOPOLOGIES).unwrap();
    changes.iter().for_each(|change| topology.set(change).unwrap());
    topology.expand().unwrap()
}

/// Each component's counters after traffic generators, in the places of the SMs, have run to their end.
pub fn traffic(name: &str, changes: &[&str]) -> Statistics {
    let graph = graph(name, &[&["sm=Traffic", "dispatcher=Remove", "blocks=Remove"], changes].concat());
    let mut simulation = Simulation::new(graph, Services::default(), Threads::up_to(1)).unwrap();
    assert_eq!(simulation.run(Time::NEVER).unwrap(), Outcome::Idle);
    assert!(simulation.deadlock().is_none(), "{:?}", simulation.deadlock());
    simulation.totals()
}

/// A GPU with one module of PTX, and 16 MiB of zeroes at the address that each kernel gets as its argument.
pub struct Device {
    gpu: Gpu,
    module: LoadedModule,
    memory: Arc<Memory>,
    data: u64,
}

impl Device {
    pub fn new(graph: Graph, kernels: &str) -> Self {
        let memory = Arc::new(Memory::new(1 << 30));
        let text = format!(".version 8.0\n.target sm_80\n.address_size 64\n{kernels}");
        let program = Program::link(vec![syntax::parse("test.ptx", text).unwrap()]).unwrap();
        let module = LoadedModule::load(program, memory.clone(), Default::default()).unwrap();
        let data = memory.allocate(16 << 20).unwrap();
        Self { gpu: Gpu::new(graph, memory.clone(), Default::default()).unwrap(), module, memory, data }
    }

    /// Runs kernels at once, each given by its name, blocks and threads. Returns their records as they finish.
    pub fn run(&mut self, launches: &[(&str, u32, u32)]) -> Vec<KernelRecord> {
        for &(name, blocks, threads) in launches {
            let (kernel, arguments) = (self.module.kernel(name).unwrap(), self.data.to_le_bytes().into());
            let info = KernelInfo::new(kernel, [blocks, 1, 1], [threads, 1, 1], arguments);
            self.gpu.launch(Arc::new(info), Default::default()).unwrap();
        }
        let mut records = Vec::new();
        while !self.gpu.is_idle() {
            for event in self.gpu.advance(Time::NEVER).unwrap() {
                let GpuEvent::Finished { record, .. } = event else { panic!("{event:?}") };
                records.push(*record);
            }
        }
        records
    }

    /// The first words of the data.
    pub fn words<const N: usize>(&self) -> [u32; N] {
        let mut words = [[0; 4]; N];
        self.memory.read(self.data, words.as_flattened_mut()).unwrap();
        words.map(u32::from_le_bytes)
    }
}
