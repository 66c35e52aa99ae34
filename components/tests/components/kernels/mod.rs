//! PTX kernels on a whole GPU: every way to run one gives the same results.

mod generator;
mod producers;
mod random;

use std::sync::Arc;

use heddle_components::TOPOLOGIES;
use heddle_components::gpu::{Gpu, GpuEvent, GpuOptions, LaunchOptions, Mode};
use heddle_engine::{Time, Topology};
use heddle_ptx::link::Program;
use heddle_ptx::memory::Memory;
use heddle_ptx::{KernelInfo, LoadOptions, LoadedModule, syntax};

/// Whether to optimise, and in which mode to run.
const WAYS: [(bool, Mode); 3] = [(false, Mode::Functional), (true, Mode::Functional), (true, Mode::Timed)];

enum Argument {
    Buffer(Vec<u32>),
    Value(u64),
}

/// A launch of a module's only kernel.
struct Job<'a> {
    ptx: &'a str,
    blocks: u32,
    threads: u32,
    shared_bytes: u32,
    arguments: Vec<Argument>,
}

impl Job<'_> {
    /// The buffers afterwards.
    fn run(&self, (optimize, mode): (bool, Mode)) -> Result<Vec<Vec<u32>>, Box<dyn std::error::Error>> {
        let memory = Arc::new(Memory::new(1 << 30));
        let mut load = LoadOptions::default();
        load.optimize = optimize;
        let module =
            LoadedModule::load(Program::link(vec![syntax::parse("test.ptx", self.ptx)?])?, memory.clone(), load)?;
        let kernel = module.kernels().next().ok_or("no kernel")?;

        let (mut bytes, mut buffers) = (vec![0; kernel.argument_bytes()], Vec::new());
        for (argument, parameter) in self.arguments.iter().zip(kernel.parameters()) {
            let value = match argument {
                Argument::Value(value) => *value,
                Argument::Buffer(words) => {
                    let address = memory.allocate(4 * words.len() as u64)?;
                    memory.write(address, bytemuck::cast_slice(words))?;
                    buffers.push((address, words.clone()));
                    address
                }
            };
            let size = parameter.bytes;
            bytes[parameter.offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        let mut info = KernelInfo::new(kernel, [self.blocks, 1, 1], [self.threads, 1, 1], bytes);
        (info.dynamic_shared_bytes, info.stack_bytes) = (self.shared_bytes, 8192);

        let mut gpu = Gpu::new(Topology::load("tiny", TOPOLOGIES)?.expand()?, memory.clone(), GpuOptions::default())?;
        let mut options = LaunchOptions::default();
        options.mode = mode;
        gpu.launch(Arc::new(info), options)?;
        while !gpu.is_idle() {
            for event in gpu.advance(Time::NEVER)? {
                if let GpuEvent::Faulted { fault, .. } = event {
                    return Err(fault.to_string().into());
                }
            }
        }
        for (address, words) in &mut buffers {
            memory.read(*address, bytemuck::cast_slice_mut(words))?;
        }
        Ok(buffers.into_iter().map(|(_, words)| words).collect())
    }
}
