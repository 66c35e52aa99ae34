//! Kernels in PTX on a whole GPU: the SM's timing, the dispatcher, checkpoints and diagnosis.

mod checkpoint;
mod diagnosis;
mod sm;
mod statistics;
mod topologies;

use std::sync::Arc;

use heddle_components::TOPOLOGIES;
use heddle_components::gpu::{Gpu, GpuError, GpuEvent, GpuOptions, KernelRecord, LaunchOptions};
use heddle_engine::{Time, Topology};
use heddle_ptx::link::Program;
use heddle_ptx::memory::Memory;
use heddle_ptx::{KernelInfo, LoadOptions, LoadedModule, syntax};

const BUFFER_BYTES: u64 = 1 << 20;

/// A `tiny` GPU with one buffer of zeros, which every kernel gets as its argument.
struct Bench {
    gpu: Gpu,
    memory: Arc<Memory>,
    buffer: u64,
}

impl Bench {
    fn new(changes: &[&str]) -> Self {
        Self::with(changes, |_| {})
    }

    fn with(changes: &[&str], choose: impl FnOnce(&mut GpuOptions)) -> Self {
        let mut topology = Topology::load("tiny", TOPOLOGIES).unwrap();
        changes.iter().for_each(|change| topology.set(change).unwrap());
        let (memory, mut options) = (Arc::new(Memory::new(1 << 30)), GpuOptions::default());
        choose(&mut options);
        let buffer = memory.allocate(BUFFER_BYTES).unwrap();
        Self { gpu: Gpu::new(topology.expand().unwrap(), memory.clone(), options).unwrap(), memory, buffer }
    }

    /// A launch of `body`, in which `%tid`'s index is in `%t`, the grid's in `%i` and the buffer's address in `%buffer`.
    fn kernel(&self, blocks: u32, threads: u32, body: &str) -> Arc<KernelInfo> {
        let text = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 buffer) {{\n\
             .reg .b32 %t, %i, %r<9>; .reg .f32 %f<9>; .reg .f64 %d<9>; .reg .b64 %buffer, %a<9>; .reg .pred %p<4>;\n\
             .shared .align 16 .b8 tile[8192];\n\
             ld.param.u64 %buffer, [buffer]; mov.u32 %t, %tid.x; mov.u32 %i, %ctaid.x; mad.lo.u32 %i, %i, {threads}, %t;\n\
             {body}\nret;\n}}"
        );
        let program = Program::link(vec![syntax::parse("test.ptx", text).unwrap()]).unwrap();
        let module = LoadedModule::load(program, self.memory.clone(), LoadOptions::default()).unwrap();
        let arguments = self.buffer.to_le_bytes().into();
        Arc::new(KernelInfo::new(module.kernel("k").unwrap(), [blocks, 1, 1], [threads, 1, 1], arguments))
    }

    /// Runs all launches to their end, and gives their records in order of completion.
    fn finish(&mut self) -> Result<Vec<KernelRecord>, GpuError> {
        let mut records = Vec::new();
        while !self.gpu.is_idle() {
            records.extend(self.gpu.advance(Time::NEVER)?.into_iter().map(finished));
        }
        Ok(records)
    }

    fn run(&mut self, blocks: u32, threads: u32, body: &str) -> KernelRecord {
        self.gpu.launch(self.kernel(blocks, threads, body), LaunchOptions::default()).unwrap();
        self.finish().unwrap().remove(0)
    }

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; BUFFER_BYTES as usize];
        self.memory.read(self.buffer, &mut bytes).unwrap();
        bytes
    }
}

fn finished(event: GpuEvent) -> KernelRecord {
    match event {
        GpuEvent::Finished { record, .. } => *record,
        other => panic!("{other:?}"),
    }
}

fn counter(record: &KernelRecord, component: &str, name: &str) -> u64 {
    record.components[component].counters[name]
}

/// Loads, shared memory, barriers, divergence, atomics whose results are used, and stores.
const BUSY: &str = "
    mul.wide.u32 %a0, %i, 4; add.u64 %a0, %a0, %buffer; ld.global.u32 %r0, [%a0 + 4096];
    shl.b32 %r1, %t, 3; mov.u32 %r2, tile; add.u32 %r1, %r1, %r2; st.shared.u32 [%r1], %i; bar.sync 0;
    xor.b32 %r1, %r1, 264; ld.shared.u32 %r3, [%r1]; and.b32 %r4, %t, 7;
again:
    atom.global.add.u32 %r5, [%buffer], 1; mad.lo.u32 %r3, %r3, 31, %r5;
    sub.u32 %r4, %r4, 1; setp.ge.s32 %p0, %r4, 0; @%p0 bra again;
    fence.acq_rel.gpu; add.u32 %r3, %r3, %r0; st.global.u32 [%a0 + 65536], %r3;";
